"""Loopback ports for the servers that tests start."""

import random
import socket

LOOPBACK = "127.0.0.1"
# Below the range that outgoing connections draw on, so a port stays free across a restart.
_PORTS = range(20_000, 32_768)
_handed_out = set()
# A test may seed the shared generator, and two runs must not then pick the same ports.
_random = random.SystemRandom()


def free_port():
    while True:
        port = _random.choice(_PORTS)
        if port not in _handed_out and _can_bind(port):
            _handed_out.add(port)
            return port


def _can_bind(port):
    with socket.socket() as probe:
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
        return True


def is_listening(port, host=LOOPBACK):
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return False
    return True
