"""Which faults are blamed on the batch size, and which only hold the rollout."""

import math

import pytest

from history_operator.rollout import Action, Phase, Reason
from tests.rollout.rig import INTERVAL, FakePod, Rig


def crash(rig):
    rig.pods[0].crash()


def crash_not_yet_counted(rig):
    rig.pods[0].reset_counters()


def writer_crash(rig):
    rig.pods[0].writer_crashes += 1


def timeout(rig):
    rig.pods[0].timeouts += 1


def hang(rig):
    rig.pods[0].ready = rig.pods[0].answers = False


FAULTS = [
    (crash, Reason.WORKERS_CRASHED),
    (crash_not_yet_counted, Reason.WORKERS_CRASHED),
    (writer_crash, Reason.WORKERS_CRASHED),
    (timeout, Reason.WRITE_TIMEOUTS),
]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        *FAULTS,
        (hang, Reason.WORKERS_UNREADY),
        (Rig.store_down, Reason.WORKERS_UNREADY),
        (lambda rig: rig.store_down(hangs=True), Reason.WRITE_TIMEOUTS),
    ],
)
def test_a_fault_that_begins_with_a_step_rolls_back_at_once(fault, reason):
    rig = Rig().step_to(350)
    rig.run(10)
    fault(rig)
    rig.tick()
    assert (rig.size, rig.last) == (100, (Action.ROLL_BACK, reason))
    assert [(each.size, each.reason) for each in rig.state.cooldowns] == [(350, reason)]


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize(("fault", "reason"), FAULTS)
def test_guards_stay_on_at_the_top_step(fault, reason, paused):
    rig = Rig().settle_at(500)
    rig.edit(paused=paused)
    fault(rig)
    rig.tick()
    assert (rig.size, rig.last) == (100, (Action.ROLL_BACK, reason))


def test_a_paused_rollout_still_rolls_back_on_latency():
    rig = Rig().step_to(350)
    rig.edit(paused=True)
    rig.run(3 * INTERVAL)
    assert rig.size == 350
    rig.flush_ms = lambda rows: rows * 3
    rig.run(10 * INTERVAL)
    assert (rig.sizes, rig.state.phase) == ([100, 200, 350, 100], Phase.PAUSED)


def test_a_step_that_kills_a_worker_before_it_reports_the_size_is_blamed():
    rig = Rig().step_to(350)
    rig.set_pods(takes_config=False)
    rig.pods[0].restarts, rig.pods[0].ready, rig.pods[0].answers = 1, False, False
    rig.tick()
    assert rig.last == (Action.ROLL_BACK, Reason.WORKERS_CRASHED)


@pytest.mark.parametrize("counted_first", [False, True])
def test_a_proven_size_survives_one_crash_but_not_a_second(counted_first):
    rig = Rig().settle_at(500)
    rig.run(600)
    pod = rig.pods[0]
    signs = [pod.reset_counters, lambda: setattr(pod, "restarts", 1)]
    for sign in reversed(signs) if counted_first else signs:
        sign()
        rig.run(10)
    assert (rig.size, rig.last) == (500, (Action.HOLD, rig.last[1]))
    assert Reason.WORKERS_CRASHED in [each.reason for each in rig.decisions]
    rig.pods[1].crash()
    rig.tick()
    assert rig.last == (Action.ROLL_BACK, Reason.WORKERS_CRASHED)


def test_timeouts_between_good_writes_roll_back_though_the_pod_turns_unready():
    rig = Rig().settle_at(500)
    for expected in (500, 100):
        rig.store_down(hangs=True)
        rig.tick()
        assert rig.size == expected
        rig.store_up()
        rig.run(15)
    assert rig.retreats[0].reason is Reason.WRITE_TIMEOUTS


@pytest.mark.parametrize("hangs", [False, True])
@pytest.mark.parametrize("when", ["at the top", "before the step arrives"])
def test_an_outage_that_did_not_begin_with_a_step_only_holds(when, hangs):
    rig = Rig().settle_at(500) if when == "at the top" else Rig().step_to(500)
    rig.set_pods(takes_config=False)
    for _ in range(100):
        rig.store_down(hangs)
        rig.tick()
        rig.set_pods(takes_config=True)
    assert rig.last == (Action.HOLD, Reason.STORE_UNAVAILABLE)
    assert rig.outcome.lag == pytest.approx(rig.lag)
    rig.store_down(hangs)  # The last failure is seen together with the recovery.
    rig.store_up()
    rig.run(15)
    assert rig.state.phase is Phase.MEASURING
    rig.run(2 * INTERVAL)
    assert (rig.retreats, rig.state.reason) == ([], Reason.AT_CEILING)


def test_a_store_that_goes_away_well_into_a_step_is_not_blamed_on_it():
    rig = Rig().step_to(200)
    rig.run(60)
    rig.store_down()
    rig.run(INTERVAL)
    assert (rig.size, rig.last) == (200, (Action.HOLD, Reason.STORE_UNAVAILABLE))


@pytest.mark.parametrize("cause", ["AuthenticationFailed", "SourceUnavailable", "SchemaMismatch"])
def test_a_worker_that_names_another_cause_only_holds(cause):
    rig = Rig().step_to(200)
    rig.pods[0].ready, rig.pods[0].reason = False, cause
    rig.run(10)
    rig.pods[0].crash()
    rig.run(3 * INTERVAL)
    assert (rig.size, rig.last) == (200, (Action.HOLD, Reason.WORKERS_UNREADY))
    assert cause in rig.state.message


@pytest.mark.parametrize(
    "fields",
    [
        {"answers": False},
        {"reports": {"lag": math.nan}},
        {"reports": {"lag": math.inf}},
        {"reports": {"rows": math.nan}},
        {"reports": {"full_batch_ms": -1}},
        {"reports": {"flush_buckets": ((math.inf, math.nan),)}},
    ],
    ids=str,
)
def test_nan_or_no_data_from_one_pod_never_advances(fields):
    rig = Rig()
    rig.run(INTERVAL - 10)
    vars(rig.pods[0]).update(fields)
    rig.run(10 * INTERVAL)
    assert (rig.size, rig.last) == (100, (Action.HOLD, Reason.METRICS_MISSING))
    assert rig.outcome.lag is None
    rig.set_pods(answers=True, reports={})
    assert rig.until(lambda: rig.size == 200) >= INTERVAL - 5


def test_samples_that_stop_changing_are_stale():
    rig = Rig()
    rig.run(INTERVAL - 10)
    cached = rig.samples()
    for _ in range(100):
        rig.now += 5
        rig.call(cached)
    assert (rig.size, rig.last) == (100, (Action.HOLD, Reason.METRICS_MISSING))


def test_lag_without_flushes_is_too_little_data():
    rig = Rig()
    rig.busy = 0
    rig.run(10 * INTERVAL)
    assert (rig.size, rig.last) == (100, (Action.HOLD, Reason.TOO_FEW_SAMPLES))
    assert rig.outcome.p99_ms is None


def test_no_pods_hold():
    rig = Rig()
    rig.pods = []
    rig.run(3 * INTERVAL)
    assert (rig.size, rig.last, rig.outcome.lag) == (100, (Action.HOLD, Reason.NO_WORKERS), None)


def test_a_missed_scrape_costs_no_time():
    rig = Rig()
    for tick in range(25):
        rig.pods[0].answers = tick % 5 != 2
        rig.tick()
    assert [each.action for each in rig.decisions] == [Action.SET, Action.STEP_UP]
    assert rig.decisions[-1].figures.rows_per_second == pytest.approx(10_000, abs=1)


@pytest.mark.parametrize(
    "disturb",
    [
        lambda rig: rig.pods.pop(),
        lambda rig: rig.pods.append(FakePod("new", 100)),
        lambda rig: setattr(rig.pods[0], "rebalances", 1),
        lambda rig: setattr(rig.pods[0], "terminating", True),
    ],
)
def test_a_rebalance_starts_the_interval_again(disturb):
    rig = Rig()
    rig.run(INTERVAL - 20)
    disturb(rig)
    rig.tick()
    assert rig.last == (Action.HOLD, Reason.REBALANCING)
    rig.pods = [pod for pod in rig.pods if not pod.terminating]
    assert rig.until(lambda: rig.size == 200) >= INTERVAL - 5


@pytest.mark.parametrize("terminating", [False, True])
def test_a_pod_stuck_pending_or_terminating_does_not_stop_the_rollout(terminating):
    rig = Rig()
    rig.pods.append(FakePod("stuck", 100, terminating, answers=False, terminating=terminating))
    rig.settle_at(500)
    assert rig.retreats == []


def test_latency_is_guarded_even_if_no_interval_can_finish():
    rig = Rig().settle_at(500)
    rig.pods[0].answers = False
    rig.flush_ms = lambda rows: 900
    rig.run(4 * INTERVAL)
    assert [each.reason for each in rig.retreats] == [Reason.LATENCY_OVER_BOUND]


@pytest.mark.parametrize("interval", [3, 120])
def test_an_interval_counts_from_when_the_last_pod_has_the_size(interval):
    rig = Rig(interval_s=interval).step_to(200)
    rig.pods[2].takes_config = False
    rig.run(90)
    assert (rig.last, rig.state.phase) == ((Action.STEP_UP, Reason.BACKLOG), Phase.DELIVERING)
    rig.pods[2].takes_config = True
    assert rig.until(lambda: rig.size == 350) >= interval


def test_a_step_that_never_arrives_is_reported():
    rig = Rig().step_to(200)
    rig.pods[2].takes_config = False
    rig.run(10 * INTERVAL)
    assert (rig.size, rig.last) == (200, (Action.HOLD, Reason.STEP_NOT_DELIVERED))
    assert "1 of 3 workers" in rig.state.message
    rig.pods[2].takes_config = True
    rig.step_to(350)
    assert rig.retreats == []


@pytest.mark.parametrize(("fault", "reason"), [FAULTS[0], *FAULTS[2:]])
def test_a_fault_while_the_operator_was_away_is_found(fault, reason):
    rig = Rig().step_to(350)
    rig.run(10)
    rig.restart_operator()
    fault(rig)
    rig.tick()
    assert rig.last == (Action.ROLL_BACK, reason)


def test_a_restarted_operator_keeps_the_baseline_and_the_cooldown():
    rig = Rig()
    rig.pods[0].restarts = rig.pods[0].timeouts = 7  # Long ago.
    rig.flush_ms = lambda rows: rows * 0.3
    rig.step_to(200).run(60)
    rig.restart_operator()
    rig.step_to(100)
    assert rig.last == (Action.STEP_BACK, Reason.NO_GAIN)
    rig.restart_operator()
    assert rig.until(lambda: rig.size == 200) >= 5 * INTERVAL


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_a_jump_of_the_clock_starts_the_interval_again(jump):
    rig = Rig()
    rig.run(60)
    rig.now += jump
    assert rig.until(lambda: rig.size == 200) == pytest.approx(INTERVAL, abs=5)
    assert rig.decisions[-1].figures.rows_per_second == pytest.approx(10_000, abs=1)
