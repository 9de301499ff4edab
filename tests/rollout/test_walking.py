"""How `Auto` judges an interval."""

from itertools import pairwise

import pytest

from history_operator.rollout import Action, Phase, Reason
from history_operator.rollout.state import HISTORY_LENGTH
from tests.rollout.rig import INTERVAL, FakePod, Rig


def slower_from(size, factor):
    """Throughput rises up to the step before `size`; from there on it is `factor` times that."""
    last = {200: 100, 350: 200, 500: 350}[size]
    return lambda rows: 20 + rows / 10 if rows < size else (20 + last / 10) * rows / last / factor


@pytest.mark.parametrize("interval", [3, 120, 3600])
def test_a_backlog_walks_every_step_at_one_an_interval(interval):
    rig = Rig(interval_s=interval)
    seconds = rig.until(lambda: rig.state.reason is Reason.AT_CEILING)
    assert rig.sizes == [100, 200, 350, 500]
    assert 3.8 * interval <= seconds <= 4.1 * interval + 4 * rig.policy.sample_every_s
    assert rig.state.phase is Phase.STEADY


def test_a_decision_carries_its_figures():
    rig = Rig().step_to(200)
    decision = rig.decisions[-1]
    assert (decision.from_size, decision.to_size, decision.is_warning) == (100, 200, False)
    assert decision.figures.rows_per_second == pytest.approx(10_000, abs=1)
    assert decision.figures.lag_per_second == pytest.approx(3000, abs=1)
    assert decision.figures.ms_per_row == pytest.approx(0.3)
    assert 25 < decision.figures.p99_ms <= 35
    assert "10,000 frames/s" in decision.message
    assert rig.state.history[-1] == decision


@pytest.mark.parametrize(("seconds_of_traffic", "size"), [(4, 100), (6, 200)])
def test_a_backlog_is_lag_worth_five_seconds_of_traffic(seconds_of_traffic, size):
    rig = Rig()
    rig.lag, rig.lag_per_second = seconds_of_traffic * 10_000, 0
    rig.run(1.5 * INTERVAL)
    assert rig.size == size


def test_a_trickle_waiting_to_be_committed_is_no_backlog():
    rig = Rig()
    rig.fill, rig.busy, rig.lag, rig.lag_per_second = 0.01, 0.005, 50, 0
    rig.run(3 * INTERVAL)
    assert rig.last == (Action.HOLD, Reason.NO_BACKLOG)


def test_a_surge_is_answered_one_interval_after_it_begins():
    rig = Rig()
    rig.no_backlog()
    rig.run(2.3 * INTERVAL)
    rig.lag = 1e7
    assert rig.until(lambda: rig.size == 200) == pytest.approx(INTERVAL, abs=5)


def test_a_step_that_clears_the_backlog_stays_though_it_stores_less():
    rig = Rig().step_to(200)
    rig.no_backlog()
    rig.fill, rig.busy = 0.2, 0.5
    rig.run(5 * INTERVAL)
    assert (rig.sizes, rig.state.reason) == ([100, 200], Reason.NO_BACKLOG)


def test_lag_that_rises_with_traffic_is_no_regression():
    rig = Rig().step_to(200)
    rig.lag_per_second = 500_000
    rig.settle_at(500)
    assert rig.retreats == []


def test_a_step_that_gains_nothing_goes_back_one():
    rig = Rig()
    rig.flush_ms = slower_from(500, 1.0)
    rig.until(lambda: rig.state.phase is Phase.COOLING_DOWN)
    assert rig.sizes == [100, 200, 350, 500, 350]
    [retreat] = rig.retreats
    assert (retreat.action, retreat.reason) == (Action.STEP_BACK, Reason.NO_GAIN)
    assert retreat.baseline.rows_per_second == pytest.approx(retreat.figures.rows_per_second)


@pytest.mark.parametrize(("factor", "size"), [(1.0, 500), (0.85, 350)])
def test_a_falling_backlog_excuses_no_gain_but_not_a_loss(factor, size):
    rig = Rig()
    rig.flush_ms, rig.lag_per_second = slower_from(500, factor), -5000
    rig.run(7 * INTERVAL)
    assert rig.size == size


@pytest.mark.parametrize(("factor", "size"), [(1.04, 350), (1.1, 500)])
def test_a_step_that_once_gained_nothing_must_gain_clearly(factor, size):
    rig = Rig()
    rig.flush_ms = slower_from(500, 0.9)
    rig.until(lambda: rig.retreats)
    rig.flush_ms = slower_from(500, factor)
    rig.step_to(500).run(3 * INTERVAL)
    assert rig.size == size


def test_a_step_within_the_noise_is_measured_twice_as_long():
    rig = Rig().step_to(200)
    rig.flush_ms = lambda rows: 60 * (0.7 if rig.now // 20 % 2 else 1.7)
    assert rig.until(lambda: rig.size != 200) >= 2 * INTERVAL


def test_a_much_slower_row_goes_back_to_the_first_step():
    rig = Rig()
    rig.flush_ms = slower_from(350, 0.5)
    rig.until(lambda: rig.retreats)
    assert (rig.size, rig.last) == (100, (Action.ROLL_BACK, Reason.ROW_LATENCY_ROSE))


def test_partial_batches_are_not_compared_with_full_ones():
    rig = Rig().step_to(200)
    rig.no_backlog()
    rig.fill = 0.05  # Seven times the cost per row.
    rig.settle_at(200)
    assert rig.retreats == []


def test_a_step_is_tried_afresh_if_the_fleet_was_scaled_under_it():
    rig = Rig().step_to(200)
    rig.pods.append(FakePod("added", 200))
    rig.settle_at(500)
    assert rig.sizes == [100, 200, 100, 200, 350, 500]
    assert [each.reason for each in rig.retreats] == [Reason.NOT_COMPARABLE]
    assert rig.state.cooldowns == []


@pytest.mark.parametrize("interval", [3, 120])
@pytest.mark.parametrize("ms", [600, 4000, 60_000])
def test_latency_over_the_bound_rolls_back_from_the_top(interval, ms):
    rig = Rig(interval_s=interval).settle_at(500)
    rig.flush_ms, rig.busy = lambda rows: ms, max(1, ms / 2000)
    assert rig.until(lambda: rig.size == 100) <= 2 * interval
    assert rig.last == (Action.ROLL_BACK, Reason.LATENCY_OVER_BOUND)
    assert rig.decisions[-1].is_warning


def test_latency_over_the_bound_on_the_first_step_holds_and_says_so():
    rig = Rig().step_to(200)
    rig.flush_ms = lambda rows: 600
    rig.run(20 * INTERVAL)
    assert rig.sizes == [100, 200, 100]
    assert rig.last == (Action.HOLD, Reason.LATENCY_OVER_BOUND)
    assert (rig.state.phase, rig.state.reason) == (Phase.HOLDING, Reason.LATENCY_OVER_BOUND)


def test_one_hiccup_on_a_quiet_night_rolls_nothing_back():
    rig = Rig().settle_at(500)
    rig.no_backlog()
    rig.fill, rig.busy = 0.002, 0.002
    rig.run(2 * INTERVAL)
    rig.pods[0].flush(2, rows=1, ms=3000)
    rig.run(6 * INTERVAL)
    assert (rig.size, rig.state.phase) == (500, Phase.STEADY)


@pytest.mark.parametrize(("slow_intervals", "size"), [(1, 500), (2, 100)])
def test_a_narrow_breach_must_last_two_intervals(slow_intervals, size):
    rig = Rig().settle_at(500)
    for _ in range(24 * slow_intervals + 1):
        rig.pods[0].flush(3.3, rows=1, ms=700)  # 1.5% of all flushes.
        rig.tick()
    rig.run(INTERVAL / 2 if size == 100 else 3 * INTERVAL)
    assert rig.size == size


def test_the_failed_step_waits_twice_as_long_each_time_up_to_a_cap():
    rig = Rig(interval_s=3)
    rig.flush_ms = lambda rows: 20 + rows / 10 if rows < 500 else 900
    waits = []
    for _ in range(6):
        rig.step_to(500).step_to(100)
        [cooldown] = rig.state.cooldowns
        waits.append((cooldown.until.timestamp() - rig.now) / 3)
        rig.step_to(500)
        assert rig.now >= cooldown.until.timestamp()
    assert waits == [5, 10, 20, 40, 60, 60]
    assert rig.sizes[:8] == [100, 200, 350, 500, 100, 200, 350, 500]


def test_a_failure_is_forgotten_once_the_step_has_run_well():
    rig = Rig().step_to(500)
    rig.pods[0].crash()
    rig.step_to(100).settle_at(500)
    assert rig.state.cooldowns
    rig.run(31 * INTERVAL)
    assert rig.state.cooldowns == []


def test_a_steady_rollout_leaves_its_state_alone():
    rig = Rig().settle_at(500)
    state, decisions = rig.state, len(rig.decisions)
    for _ in range(100):
        rig.tick()
        assert (rig.state, len(rig.decisions)) == (state, decisions)


def test_holds_do_not_push_the_steps_out_of_the_history():
    rig = Rig(interval_s=3).settle_at(500)
    for _ in range(30):
        rig.pods[0].rebalances += 1
        rig.run(6)
    history = rig.state.history
    assert len(rig.decisions) > 2 * len(history) == 2 * HISTORY_LENGTH
    assert [each.to_size for each in history[:4]] == [100, 200, 350, 500]
    assert all(a.time <= b.time for a, b in pairwise(history))
    assert history[-1] == rig.decisions[-1]
