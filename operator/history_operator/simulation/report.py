"""Runs and their scores, as tables for people and documents for programs."""

from dataclasses import asdict
from datetime import timedelta
from statistics import median
from typing import Any

from pydantic.alias_generators import to_camel
from rich import box
from rich.console import Console
from rich.table import Column, Table

from history_operator.rollout import Stage
from history_operator.simulation.run import Run
from history_operator.simulation.score import Score, score

NEAR_BEST = 0.9
_COUNTS = (
    *("steps_up", "steps_up_without_data", "rollbacks"),
    *("needless_rollbacks", "steps_back", "needless_steps_back"),
)


def run_document(run: Run) -> dict[str, Any]:
    return {
        "scenario": run.scenario.kind,
        "seed": run.scenario.seed,
        "policy": _camel(asdict(run.policy)),
        "score": _camel(asdict(score(run))),
        "decisions": [
            {"seconds": time}
            | decision.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"time"})
            for time, decision in run.decisions
        ],
        "samples": [
            {
                "seconds": moment.time,
                "batchSize": moment.batch_size,
                "lag": round(moment.lag),
                "arrivalsPerSecond": round(moment.arrivals, 1),
                "rowsPerSecond": round(moment.throughput, 1),
                "p99Ms": moment.p99_ms,
            }
            for moment in run.moments
        ],
    }


def print_run(run: Run, console: Console) -> None:
    scenario, marks = run.scenario, score(run)
    console.print(f"{scenario.kind}, seed {scenario.seed}: {scenario.workers} workers can store")
    for size in run.policy.ladder:
        rate = scenario.workers * scenario.store.rows_per_second(size)
        flush_ms = scenario.store.flush_ms(size)
        console.print(f"  {rate:>9,.0f} frames/s in batches of {size}, {flush_ms:,.0f} ms each")

    table = _table(("time", "decision", "reason"), ("size", "frames/s", "lag", "p99 ms"))
    for time, decision in run.decisions:
        figures = decision.figures
        numbers = (figures.rows_per_second, figures.lag, figures.p99_ms) if figures else ()
        table.add_row(
            str(timedelta(seconds=round(time))),
            decision.action,
            decision.reason,
            str(decision.to_size),
            *("" if number is None else f"{number:,.0f}" for number in numbers),
            style="yellow" if decision.is_warning else None,
        )
    console.print(table)

    console.print(f"In the last third it mostly used {marks.settled_size}.")
    if marks.throughput_ratio is None:
        console.print("No backlog lasted through that third.")
    else:
        console.print(
            f"It stored {marks.throughput_ratio:.0%} of what the best step within the bound "
            f"({marks.best_size}) would have."
        )
    if run.policy.stage is Stage.AUTO:
        console.print(
            f"Rollbacks: {marks.rollbacks}, of them needless: {marks.needless_rollbacks}."
        )


def summary(scores: dict[str, list[Score]]) -> dict[str, dict[str, Any]]:
    """A row for each scenario, and one for all."""
    everything = [each for group in scores.values() for each in group]
    return {name: _camel(_tally(group)) for name, group in (scores | {"all": everything}).items()}


def print_summary(scores: dict[str, list[Score]], console: Console) -> None:
    headings = ("runs", "lasting\nbacklog", "within 10%\nof the best", "blind\nsteps up")
    table = _table(("scenario",), (*headings, "needless\nrollbacks", "needless\nsteps back"))
    for name, row in summary(scores).items():
        lasting, near = row["lastingBacklog"], row["nearBest"]
        table.add_row(
            name,
            str(row["runs"]),
            str(lasting),
            f"{near} ({near / lasting:.1%})" if lasting else "",
            f"{row['stepsUpWithoutData']}/{row['stepsUp']}",
            f"{row['needlessRollbacks']}/{row['rollbacks']}",
            f"{row['needlessStepsBack']}/{row['stepsBack']}",
        )
    console.print(table)


def _tally(scores: list[Score]) -> dict[str, Any]:
    ratios = [each.throughput_ratio for each in scores if each.throughput_ratio is not None]
    return {
        "runs": len(scores),
        "lasting_backlog": len(ratios),
        "near_best": sum(ratio >= NEAR_BEST for ratio in ratios),
        "median_throughput_ratio": median(ratios) if ratios else None,
        "worst_throughput_ratio": min(ratios, default=None),
        **{name: sum(getattr(each, name) for each in scores) for name in _COUNTS},
        "runs_with_needless_rollback": sum(each.needless_rollbacks > 0 for each in scores),
    }


def _table(words: tuple[str, ...], numbers: tuple[str, ...]) -> Table:
    return Table(
        *(Column(heading, no_wrap=True) for heading in words),
        *(Column(heading, justify="right", overflow="fold") for heading in numbers),
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
    )


def _camel(fields: dict[str, Any]) -> dict[str, Any]:
    return {to_camel(name): value for name, value in fields.items()}
