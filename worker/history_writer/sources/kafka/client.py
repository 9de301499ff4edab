"""How to reach Kafka, and what its failures mean to the user."""

import logging
from collections import deque
from contextvars import ContextVar
from typing import Any

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, CloseReason

from history_writer.errors import Cause, Problem, UserError
from history_writer.settings import KafkaSettings
from history_writer.sources.base import tls_context

KAFKA_FAILURES = (errors.KafkaError, OSError, UserError)
_FORBIDDEN = (errors.TopicAuthorizationFailedError, errors.GroupAuthorizationFailedError)
_causes: ContextVar[deque[Exception] | None] = ContextVar("causes", default=None)
_send = AIOKafkaConnection.send


def _send_or_close(connection: Any, *arguments: Any, **options: Any) -> Any:
    """On a socket that was just reset, uvloop raises RuntimeError where aiokafka expects OSError.

    That would silently end whichever of aiokafka's tasks was sending, and the consumer would
    never rejoin its group.
    """
    try:
        return _send(connection, *arguments, **options)
    except RuntimeError as error:
        connection.close(reason=CloseReason.CONNECTION_BROKEN)
        raise errors.KafkaConnectionError(f"the connection is broken: {error}") from error


AIOKafkaConnection.send = _send_or_close


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    """Arguments for any aiokafka client. Secrets are read anew each time."""
    options: dict[str, Any] = {
        "bootstrap_servers": settings.brokers,
        "client_id": "history-writer",
        "ssl_context": tls_context(settings),
        "security_protocol": "SSL" if settings.uses_tls else "PLAINTEXT",
    }
    if secret := settings.sasl_secret:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": secret.read(),
        }
    return options


def _note_cause(record: logging.LogRecord) -> bool:
    causes = _causes.get()
    arguments = record.args if isinstance(record.args, tuple) else ()
    if causes is not None:
        causes.extend(item for item in arguments if isinstance(item, Exception))
    return True


async def connect(client: Any) -> None:
    """aiokafka only logs why it could not reach any broker. This raises that cause instead."""
    logging.getLogger("aiokafka").addFilter(_note_cause)
    causes: deque[Exception] = deque(maxlen=1)  # the client's own tasks inherit it
    _causes.set(causes)
    try:
        await client.start()
    except errors.KafkaConnectionError as error:
        raise (causes[-1] if causes else error) from None
    finally:
        _causes.set(None)


def missing_topic(topic: str) -> Problem:
    remedy = "create it, let the user describe it, or check KAFKA_TOPICS"
    return Problem(Cause.SOURCE_MISCONFIGURED, f"the topic {topic} is not there: {remedy}")


def diagnose(error: Exception) -> Problem:
    text = str(error) or type(error).__name__
    if isinstance(error, UserError):
        return Problem(Cause.SOURCE_MISCONFIGURED, text)
    if isinstance(error, _FORBIDDEN):
        remedy = "allow the user to read and describe its topics and its group"
        return Problem(Cause.SOURCE_MISCONFIGURED, f"Kafka says {text}: {remedy}")
    if "SASL" in text.upper():
        remedy = "check KAFKA_SASL_MECHANISM, KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD"
        return Problem(Cause.SOURCE_MISCONFIGURED, f"Kafka says {text}: {remedy}")
    if "CERTIFICATE" in text.upper():
        remedy = "check KAFKA_TLS_CA_FILE and the names in KAFKA_BROKERS"
        return Problem(Cause.SOURCE_MISCONFIGURED, f"TLS to Kafka failed: {text}: {remedy}")
    remedy = "check KAFKA_BROKERS, and whether the listener needs TLS or SASL"
    return Problem(Cause.SOURCE_UNAVAILABLE, f"Kafka is unavailable: {text}: {remedy}")
