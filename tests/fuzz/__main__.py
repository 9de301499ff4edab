"""Fuzzes a target with atheris: `python -m tests.fuzz decoder|renderer DIRECTORY [-flag=value]`.

The directory keeps the corpus, and any input that fails. The flags are libFuzzer's.
"""

import random
import re
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["history_writer"]):
    from tests.fuzz import targets

_JSON_VALUE = re.compile(rb'(?<=: )(?:"[^"]*"|[-\w.]+|\{[^{}]*\}|\[[^][]*\])')
_ODD_VALUES = rb"""
    null true false 0 -1 -0.0 1 2 3 254 255 65535 4294967295 0.5 1e-320 1e308 1e999 NaN -Infinity
    9223372036854775808 1799049600 1799049600.25 1799049600250000000 [] {} [[]] [null] {"a":{}}
    "" "\u0020" "0" "-1e999" "nan" "\u0000" "\ud800" "\u0663" "\u00b2" "'\\"
    "0001-01-01T00:00:00+23:59" "9999-12-31T23:59:60Z" "2026-10-25T01:30:00" "20270104160000"
""".split()
_ODD_VALUES += [b"9" * 500, b'"%s"' % (b"9" * 500), b"[" * 499 + b"]" * 499]


def keep_json_whole(data, most_bytes, seed):
    """Mostly change one value. Changes of random bytes seldom get past the JSON parser."""
    chance = random.Random(seed)
    values = list(_JSON_VALUE.finditer(data))
    if not values or chance.random() < 0.3:
        return atheris.Mutate(data, most_bytes)
    old = chance.choice(values)
    new = chance.choice(_ODD_VALUES)
    if chance.random() < 0.5:
        new = atheris.Mutate(old[0], len(old[0]) + 16)
    return (data[: old.start()] + new + data[old.end() :])[:most_bytes]


def main():
    by_name = {target.__name__: target for target in targets.SEEDS}
    if len(sys.argv) < 3 or sys.argv[1] not in by_name:
        sys.exit(__doc__)
    target, corpus = by_name[sys.argv[1]], Path(sys.argv[2])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(targets.SEEDS[target]):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = ["-max_total_time=240", "-max_len=4096", "-timeout=10", f"-artifact_prefix={corpus}/"]
    arguments = [sys.argv[0], *flags, *sys.argv[3:], str(corpus)]
    atheris.Setup(arguments, target, custom_mutator=keep_json_whole)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
