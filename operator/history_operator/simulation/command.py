"""`history-operator simulate`: try a policy on modelled traffic before a fleet depends on it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel, ValidationError
from rich.console import Console
from rich.progress import track

from history_operator.duration import milliseconds, spell
from history_operator.resource.spec import Batch, Rollout
from history_operator.rollout import Policy, Stage
from history_operator.simulation import plot, report
from history_operator.simulation.run import play
from history_operator.simulation.scenarios import DURATION_S, Kind, draw
from history_operator.simulation.score import Score, score

_MOST_SAMPLES = 200_000
_ROLLOUT, _BATCH = Rollout(), Batch()


def _option(help_text: str, panel: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=help_text, rich_help_panel=panel, **details)


def simulate(
    stage: Annotated[
        Stage,
        _option("Fallback, Canary, Auto or Full", "Policy", case_sensitive=False, metavar="STAGE"),
    ] = _ROLLOUT.stage,
    steps: Annotated[
        str, _option("rollout.steps, separated by commas", "Policy", metavar="SIZES")
    ] = ",".join(map(str, _ROLLOUT.steps)),
    batch_size: Annotated[int, _option("batch.size: the ceiling", "Policy")] = _BATCH.size,
    interval: Annotated[
        str, _option("rollout.interval", "Policy", metavar="DURATION")
    ] = _ROLLOUT.interval,
    max_flush_latency: Annotated[
        str, _option("rollout.maxFlushLatency", "Policy", metavar="DURATION")
    ] = _ROLLOUT.max_flush_latency,
    scenario: Annotated[
        list[Kind] | None,
        _option(
            f"{', '.join(Kind)}. Repeat it for several.",
            "Model",
            metavar="NAME",
            show_default=Kind.SURGE.value,
        ),
    ] = None,
    seed: Annotated[int, _option("Draws the store, traffic and noise.", "Model", min=0)] = 0,
    runs: Annotated[
        int, _option("Seeds to run, from --seed up. Several give a summary.", "Model", min=1)
    ] = 1,
    duration: Annotated[
        str | None,
        _option("Length of a run.", "Model", metavar="DURATION", show_default="2h or 60 intervals"),
    ] = None,
    workers: Annotated[
        int | None, _option("Pods.", "Model", min=1, max=100, show_default="2 to 5")
    ] = None,
    flush_latency: Annotated[
        str | None,
        _option(
            "Your store's mean time for 100 frames.",
            "Model",
            metavar="DURATION",
            show_default="10ms to 80ms",
        ),
    ] = None,
    as_json: Annotated[bool, _option("Print JSON.", "Output", "--json")] = False,
    picture: Annotated[
        Path | None,
        _option("Draw one run to an .svg, .png or .pdf file.", "Output", "--plot", dir_okay=False),
    ] = None,
) -> None:
    """Run the rollout rule on modelled traffic, to try its thresholds."""
    sizes = _checked("--steps", _sizes, steps)
    policy = Policy(
        stage=stage,
        steps=tuple(_field("--steps", Rollout, "steps", sizes)),
        ceiling=_field("--batch-size", Batch, "size", batch_size),
        interval_s=milliseconds(_field("--interval", Rollout, "interval", interval)) / 1000,
        max_flush_latency_ms=milliseconds(
            _field("--max-flush-latency", Rollout, "max_flush_latency", max_flush_latency)
        ),
    )
    duration_s = _duration_s(duration, policy)
    ms_at_100 = None if flush_latency is None else _ms("--flush-latency", flush_latency, 1, 5000)
    kinds = list(dict.fromkeys(scenario or [Kind.SURGE]))
    scenarios = (
        draw(kind, each, duration_s, workers, ms_at_100)
        for kind in kinds
        for each in range(seed, seed + runs)
    )
    count = len(kinds) * runs
    if picture:
        if count > 1:
            raise typer.BadParameter("draws one run, not several", param_hint="--plot")
        _checked("--plot", plot.check, picture)

    console = Console(highlight=False, markup=False)
    if count == 1:
        run = play(policy, next(scenarios))
        if picture:
            plot.save(run, picture)
        if as_json:
            print(json.dumps(report.run_document(run), indent=2))
        else:
            report.print_run(run, console)
        return

    scores: dict[str, list[Score]] = {kind: [] for kind in kinds}
    errors = Console(stderr=True)
    for each in track(
        scenarios,
        "Simulating",
        count,
        console=errors,
        transient=True,
        disable=not errors.is_terminal,
    ):
        scores[each.kind].append(score(play(policy, each)))
    if as_json:
        print(json.dumps(report.summary(scores), indent=2))
    else:
        report.print_summary(scores, console)


def _checked(option: str, check: Callable[[Any], Any], value: object) -> Any:
    try:
        return check(value)
    except ValidationError as error:
        message = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise typer.BadParameter(message, param_hint=option) from None
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def _field(option: str, model: type[BaseModel], name: str, value: object) -> Any:
    """Accept exactly what the resource accepts."""
    return getattr(_checked(option, model.model_validate, {name: value}), name)


def _sizes(text: str) -> list[int]:
    try:
        sizes = [int(part) for part in text.split(",")]
    except ValueError:
        raise ValueError("must be whole numbers separated by commas, such as 100,200") from None
    if sizes != sorted(set(sizes)):
        raise ValueError("each step must be larger than the one before")
    return sizes


def _ms(option: str, text: str, least: int, most: int) -> int:
    value: int = _checked(option, milliseconds, text)
    if not least <= value <= most:
        raise typer.BadParameter(f"must be from {spell(least)} to {spell(most)}", param_hint=option)
    return value


def _duration_s(text: str | None, policy: Policy) -> float:
    longest_s = _MOST_SAMPLES * policy.sample_every_s
    if text is None:
        return min(longest_s, max(DURATION_S, 60 * policy.interval_s))
    return _ms("--duration", text, round(policy.interval_s * 3000), round(longest_s) * 1000) / 1000
