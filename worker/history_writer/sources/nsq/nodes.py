"""Where an nsqd is, and what its failures mean to the user."""

import os
import ssl
from dataclasses import dataclass, field

from history_writer.errors import Cause, Problem, UserError
from history_writer.settings import NsqSettings, split_address
from history_writer.sources.nsq.wire import NotNsqdError


class RefusedError(Exception):
    """An error frame. Its text starts with a code, such as E_UNAUTHORIZED."""


NSQD_FAILURES = (OSError, RefusedError, NotNsqdError, UserError)
_CHECK_SECRET = "check NSQ_AUTH_SECRET, and what the auth server grants it"


@dataclass(frozen=True, order=True)
class Node:
    host: str
    port: int
    http_port: int = field(compare=False)
    discovered: bool = field(default=False, compare=False)

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def direct_nodes(settings: NsqSettings) -> list[Node]:
    addresses = map(split_address, settings.nsqd)
    return [Node(host, port, settings.http_port or port + 1) for host, port in addresses]


def describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return str(error) or "no answer in time"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return str(error) or type(error).__name__


def diagnose(node: Node, error: Exception) -> Problem:
    nsqd, text = f"nsqd {node.address}", describe(error)
    if mistake := _mistake(error, text):
        return Problem(Cause.SOURCE_MISCONFIGURED, f"{nsqd}: {mistake}")
    if isinstance(error, RefusedError):
        message = f"{nsqd} says {text}"
    elif node.discovered:
        message = (
            f"the broadcast address {node.address}, which nsqlookupd gave, is unreachable: {text}: "
            "if that nsqd is up, give it a --broadcast-address that workers can reach"
        )
    else:
        message = f"{nsqd} is unreachable: {text}: check NSQ_NSQD"
    return Problem(Cause.SOURCE_UNAVAILABLE, message)


def _mistake(error: Exception, text: str) -> str | None:
    """What is set up wrongly, if waiting will not mend this error."""
    match error:
        case UserError():
            return text
        case NotNsqdError():
            return "this is not the TCP port of an nsqd, which is 4150 by default"
        case ssl.SSLCertVerificationError():
            remedy = "check NSQ_TLS_CA_FILE, and that the certificate names this address"
            return f"TLS failed: {error.verify_message}: {remedy}"
        case ssl.SSLError() if "ALERT" in text:
            return f"TLS failed: {text}: check NSQ_TLS_CERT_FILE"
        case RefusedError() if text.startswith(("E_AUTH", "E_UNAUTHORIZED")):
            return f"{text}: {_CHECK_SECRET}"
        case RefusedError() if "TLS required" in text:
            return "it requires TLS: set NSQ_TLS=true"
    return None
