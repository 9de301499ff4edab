"""The stages, and edits of the spec in mid-rollout."""

import pytest

from history_operator.rollout import Action, Phase, Policy, Reason, Stage
from tests.rollout.rig import INTERVAL, Rig


@pytest.mark.parametrize(
    ("steps", "ceiling", "ladder"),
    [
        ((100, 200, 350, 500), 300, [100, 200, 300]),
        ((100, 200), 1000, [100, 200, 1000]),
        ((100, 200), 50, [50]),
        ((200, 100, 200), 200, [100, 200]),
    ],
)
def test_the_ceiling_is_always_the_last_step(steps, ceiling, ladder):
    assert Policy(steps=steps, ceiling=ceiling).ladder == ladder


@pytest.mark.parametrize(
    ("stage", "mode", "size"),
    [(Stage.FALLBACK, "single", 1), (Stage.CANARY, "batch", 100), (Stage.FULL, "batch", 500)],
)
def test_a_fixed_stage_keeps_its_size_whatever_happens(stage, mode, size):
    rig = Rig(stage=stage)
    rig.run(3 * INTERVAL)
    rig.flush_ms = lambda rows: 900
    rig.pods[0].crash()
    rig.run(5 * INTERVAL)
    assert (rig.outcome.mode, rig.sizes, rig.state.phase) == (mode, [size], Phase.FIXED)
    assert 750 < rig.outcome.p99_ms <= 1000
    assert rig.outcome.lag == pytest.approx(rig.lag)


def test_a_fixed_stage_that_never_arrives_is_reported():
    rig = Rig()
    rig.set_pods(takes_config=False)
    rig.edit(stage=Stage.FULL)
    rig.run(2 * INTERVAL)
    assert rig.state.reason is Reason.STEP_NOT_DELIVERED
    rig.set_pods(takes_config=True)
    rig.tick()
    assert (rig.state.phase, rig.state.reason) == (Phase.FIXED, Reason.RESUMED)


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize(
    ("edit", "size"),
    [
        ({"stage": Stage.FALLBACK}, 1),
        ({"stage": Stage.CANARY}, 100),
        ({"stage": Stage.FULL}, 500),
        ({"ceiling": 300}, 300),
        ({"ceiling": 50}, 50),
        ({"ceiling": 1000}, 350),
        ({"steps": (50, 250, 400)}, 250),
        ({"steps": (400,)}, 400),
        ({"interval_s": 30}, 350),
    ],
    ids=str,
)
def test_an_edit_at_350_applies_at_once(edit, size, paused):
    rig = Rig().step_to(350)
    rig.edit(paused=paused)
    rig.edit(**edit)
    assert rig.outcome.batch_size == size
    assert (rig.retreats, rig.state.cooldowns) == ([], [])


@pytest.mark.parametrize(
    ("stage", "size"), [(Stage.FALLBACK, 100), (Stage.CANARY, 100), (Stage.FULL, 500)]
)
def test_auto_carries_on_from_the_stage_before(stage, size):
    rig = Rig(stage=stage)
    rig.run(INTERVAL)
    rig.edit(stage=Stage.AUTO)
    assert (rig.outcome.mode, rig.size) == ("batch", size)
    assert rig.last == (Action.SET, Reason.STAGE_CHANGED)
    rig.until(lambda: rig.state.reason is Reason.AT_CEILING)
    assert rig.retreats == []


def test_a_raised_ceiling_is_walked_to():
    rig = Rig(ceiling=200).settle_at(200)
    rig.edit(ceiling=800)
    rig.settle_at(800)
    assert rig.sizes == [100, 200, 350, 500, 800]


def test_an_edit_elsewhere_does_not_excuse_the_step_on_trial():
    rig = Rig()
    rig.flush_ms = lambda rows: rows * 0.3
    rig.step_to(200).edit(ceiling=800)
    rig.step_to(100)
    assert rig.last == (Action.STEP_BACK, Reason.NO_GAIN)


def test_a_crash_seen_together_with_an_edit_is_not_lost():
    rig = Rig().settle_at(500)
    rig.pods[0].crash()
    rig.edit(ceiling=800)
    rig.tick()
    assert rig.last == (Action.ROLL_BACK, Reason.WORKERS_CRASHED)


def test_a_lowered_ceiling_is_not_blamed_for_what_the_old_size_does():
    rig = Rig().settle_at(500)
    rig.set_pods(takes_config=False)
    rig.edit(ceiling=200)
    rig.pods[0].writer_crashes = rig.pods[1].timeouts = 1
    rig.tick()
    assert (rig.size, rig.retreats) == (200, [])


@pytest.mark.parametrize(
    ("edit", "forgiven"),
    [
        ({"max_flush_latency_ms": 2000}, True),
        ({"stage": Stage.CANARY}, True),
        ({"interval_s": 3}, True),
        ({"max_flush_latency_ms": 400}, False),
        ({"ceiling": 800}, False),
    ],
    ids=str,
)
def test_which_edits_end_a_cooldown(edit, forgiven):
    rig = Rig()
    rig.flush_ms = lambda rows: rows * 4
    rig.until(lambda: rig.state.cooldowns)
    rig.edit(**edit)
    assert (rig.state.cooldowns == []) is forgiven


def test_a_tighter_bound_applies_to_the_size_in_force():
    rig = Rig().settle_at(500)
    rig.edit(max_flush_latency_ms=50)
    rig.run(INTERVAL)
    assert rig.last == (Action.ROLL_BACK, Reason.LATENCY_OVER_BOUND)


def test_a_pause_stops_the_climb_until_it_is_lifted():
    rig = Rig().step_to(200)
    rig.edit(paused=True)
    rig.run(10 * INTERVAL)
    assert (rig.size, rig.state.phase) == (200, Phase.PAUSED)
    rig.edit(paused=False)
    assert rig.until(lambda: rig.size == 350) <= INTERVAL
    reasons = [each.reason for each in rig.decisions[2:]]
    assert reasons == [Reason.PAUSED, Reason.RESUMED, Reason.BACKLOG]
