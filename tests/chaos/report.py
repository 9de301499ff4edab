"""A run's result as Markdown."""

from collections import defaultdict
from statistics import median

from tests.chaos.ledger import TABLES

_FINDINGS = ("lost", "duplicated", "altered", "wrongly dead-lettered", "unexpected")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def describe(result):
    verdict = result.verdict
    faults = sum(len(step) for step, _ in result.recoveries)
    parts = [f"{verdict.messages:,} messages, {faults} faults", _rows(verdict)]
    if result.recoveries:
        parts.append(_recoveries(result.recoveries))
        parts.append(
            f"Load average: median {median(result.loads):.1f}, most {max(result.loads):.1f}"
        )
    parts += verdict.examples + result.mishaps
    parts += [f"A worker crashed, with {crash}" for crash in result.crashes]
    return "\n\n".join([*parts, "PASSED" if result.passed else "FAILED"])


def _rows(verdict):
    rows = []
    for name in TABLES:
        wrong = [verdict.wrong[finding, name] for finding in _FINDINGS]
        rows.append(
            [name, *(f"{n:,}" for n in (verdict.compared[name], verdict.dropped[name], *wrong))]
        )
    return table(["table", "compared", "of those, before a drop", *_FINDINGS], rows)


def _recoveries(recoveries):
    by_kind = defaultdict(list)
    for step, seconds in recoveries:
        by_kind[step[0] if len(step) == 1 else "two at once"].append(seconds)
    rows = [
        [kind, len(times), f"{median(times):.1f}", f"{max(times):.1f}"]
        for kind, times in sorted(by_kind.items())
    ]
    return table(["fault", "times", "median recovery, s", "longest, s"], rows)
