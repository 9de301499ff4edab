"""Follows `HISTORY_TUNING_FILE`, so that the batch size changes without a restart."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import structlog
from pydantic import ValidationError

from history_writer.errors import UserError
from history_writer.settings import HistorySettings, Tuning, explain

log = structlog.get_logger()


def read_tuning(settings: HistorySettings) -> Tuning:
    """The environment's batch settings, with the file's laid over them."""
    values = settings.model_dump(include=set(Tuning.model_fields))
    if settings.tuning_file:
        values |= _read(settings.tuning_file).model_dump(exclude_unset=True)
    return Tuning(**values)


def _read(path: Path) -> Tuning:
    try:
        return Tuning.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        complaint = error.strerror
    except UnicodeDecodeError:
        complaint = "it is not UTF-8 text"
    except ValidationError as error:
        complaint = explain(error)
    raise UserError(f"cannot use HISTORY_TUNING_FILE {path}: {complaint}")


async def follow_tuning(
    settings: HistorySettings, current: Tuning, apply: Callable[[Tuning], None]
) -> None:
    complaint = ""
    while settings.tuning_file:
        await asyncio.sleep(1)
        try:
            latest, complaint = read_tuning(settings), ""
        except UserError as error:
            if complaint != (complaint := str(error)):
                log.warning("keeping the batch settings in force", error=complaint)
            continue
        if latest != current:
            apply(current := latest)
            log.info("batch settings changed", **current.model_dump())
