"""Runs history-writer workers on Kubernetes and finds their batch size."""
