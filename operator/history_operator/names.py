"""The names and labels of what the operator creates."""

from history_operator.resource import GROUP

MANAGER = "history-operator"
MAX_NAME_LENGTH = 50
CONTAINER = "worker"
PORT_NAME = "metrics"

WRITER_LABEL = f"{GROUP}/writer"
APPLIED_HASH = f"{GROUP}/applied-hash"
MAPPING_HASH = f"{GROUP}/mapping-hash"
RESYNC_REQUESTED = f"{GROUP}/resync-requested"


def child_name(writer: str) -> str:
    return f"{writer}-writer"


def labels(writer: str) -> dict[str, str]:
    return {
        "app.kubernetes.io/name": "history-writer",
        "app.kubernetes.io/component": "worker",
        "app.kubernetes.io/instance": writer,
        "app.kubernetes.io/managed-by": MANAGER,
        WRITER_LABEL: writer,
    }
