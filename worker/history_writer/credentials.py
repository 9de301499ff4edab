"""Secrets that may be rotated on disk, and never show in a repr."""

from dataclasses import dataclass, field
from pathlib import Path

from history_writer.errors import UserError


@dataclass(frozen=True)
class Secret:
    value: str = field(repr=False)
    file: Path | None = None

    def read(self) -> str:
        """The current value. A file wins, less the line end that editors add."""
        if self.file is None:
            return self.value
        try:
            return self.file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise UserError(f"cannot read the secret in {self.file}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise UserError(f"the secret in {self.file} is not UTF-8 text") from None
