"""Log lines on standard error: JSON for a service, and plain for a command in a terminal."""

import logging
import sys
import time
from collections.abc import Callable, Hashable

import structlog


class Seldom:
    """Says yes to each key at most once in a while, so that an outage cannot flood the log."""

    def __init__(self, seconds: float = 30, clock: Callable[[], float] = time.monotonic) -> None:
        self._seconds = seconds
        self._clock = clock
        self._said: dict[Hashable, float] = {}

    def __call__(self, key: Hashable) -> bool:
        now = self._clock()
        if key in self._said and now - self._said[key] < self._seconds:
            return False
        self._said[key] = now
        return True


def configure_logs(level: str, as_json: bool = True) -> None:
    shared: list[structlog.typing.Processor] = [structlog.stdlib.add_log_level]
    renderer: structlog.typing.Processor = structlog.dev.ConsoleRenderer(
        colors=False, sort_keys=False, pad_event_to=0, pad_level=False, repr_native_str=True
    )
    if as_json:
        shared.append(structlog.processors.TimeStamper(fmt="iso", utc=True))
        renderer = structlog.processors.JSONRenderer(ensure_ascii=False)
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[*shared, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        formatter(
            foreign_pre_chain=[*shared, structlog.stdlib.add_logger_name],
            # Tracebacks are plain text: the richer ones show variables, which may be passwords.
            processors=[
                formatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                renderer,
            ],
        )
    )
    seldom = Seldom()
    handler.addFilter(
        lambda record: (
            record.name.startswith("history_")
            or (as_json and seldom((record.pathname, record.lineno)))
        )
    )
    # Libraries stay at warning even when the worker is at debug: theirs would print requests.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("history_writer").setLevel(level.upper())
