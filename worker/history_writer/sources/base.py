"""What a source does. Batching, failure classes and backoff are the pipeline's."""

import ssl
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from history_writer.errors import Problem, UserError
from history_writer.settings import TlsSection

# Publishes (vehicle id, message) pairs to a topic, and returns when the broker has them.
Publish = Callable[[str, Sequence[tuple[str, bytes]]], Awaitable[None]]


class Source(Protocol):
    """Submits deliveries to a pipeline, and acknowledges only what its receipts name."""

    @property
    def problem(self) -> Problem | None:
        """Why it cannot read, if it cannot."""

    @property
    def healthy(self) -> bool:
        """False if only a restart may help. A broker that is down does not count."""

    async def run(self) -> None:
        """Deliver and acknowledge. Returns only at the end of a finite source."""

    def stop_intake(self) -> None:
        """Take no more messages. `run` goes on acknowledging."""

    async def close(self) -> None:
        """After `run` is cancelled: acknowledge what is stored, give back the rest, and leave."""


def tls_context(settings: TlsSection) -> ssl.SSLContext | None:
    """A context that verifies the server. The files are read anew each time."""
    if not settings.uses_tls:
        return None
    variable = "TLS_CA_FILE"
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file)
        if settings.tls_cert_file:
            variable = "TLS_CERT_FILE or its key"
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password="")
    except OSError as error:
        prefix = settings.model_config["env_prefix"]
        raise UserError(f"cannot load {prefix}{variable}: {error.strerror}") from None
    return context
