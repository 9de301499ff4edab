"""Writes the tables of settings and metrics into the docs. `make generate` runs it."""

import re
from typing import Literal, get_args, get_origin

from pydantic import SecretStr

from history_writer import settings
from history_writer.metrics import Metrics
from tests.harness.process import CHECKOUT

SECTIONS = (
    settings.HistorySettings,
    settings.KafkaSettings,
    settings.NsqSettings,
    settings.TDengineSettings,
)


def _default(field):
    if field.is_required():
        return "required"
    if field.default in (None, [], {}) or isinstance(field.default, SecretStr):
        return ""
    return f"`{str(field.default).lower() if isinstance(field.default, bool) else field.default}`"


def _allowed(field):
    for annotation in (field.annotation, *get_args(field.annotation)):
        if get_origin(annotation) is Literal:
            return ", ".join(f"`{choice}`" for choice in get_args(annotation))
    bounds = [
        getattr(rule, end) for rule in field.metadata for end in ("ge", "le") if hasattr(rule, end)
    ]
    return " to ".join(f"{bound:,}" for bound in bounds)


def _settings_table(section):
    prefix = section.model_config["env_prefix"]
    fields = sorted(section.model_fields.items(), key=lambda item: item[0].startswith("tls"))
    return ["| variable | default | values | meaning |", "|---|---|---|---|"] + [
        f"| `{prefix}{name.upper()}` | {_default(it)} | {_allowed(it)} | {it.description} |"
        for name, it in fields
    ]


def _metrics_table():
    lines = ["| `vehicle_history_`... | type | meaning |", "|---|---|---|"]
    for collector in vars(Metrics()).values():
        for family in collector.describe() if hasattr(collector, "describe") else ():
            name = family.name.removeprefix("vehicle_history_")
            name += "_total" if family.type == "counter" else ""
            name += f"{{{','.join(collector._labelnames)}}}" if collector._labelnames else ""
            lines.append(f"| `{name}` | {family.type} | {family.documentation} |")
    return lines


def pages():
    """Each page, with what lies between its markers made anew."""
    tables = {section.__name__: _settings_table(section) for section in SECTIONS}
    tables["Metrics"] = _metrics_table()

    def fill(match):
        return "\n".join([f"<!-- generated: {match[1]} -->", *tables[match[1]], "<!-- end -->"])

    paths = [CHECKOUT / "docs" / name for name in ("configuration.md", "worker.md")]
    marked = re.compile(r"<!-- generated: (\w+) -->.*?<!-- end -->", re.DOTALL)
    return {path: marked.sub(fill, path.read_text(encoding="utf-8")) for path in paths}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
