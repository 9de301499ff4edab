"""The HistoryWriter resource: its model, and the CRD and reference page generated from it."""

GROUP = "historywriter.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "HistoryWriter"
PLURAL = "historywriters"
