"""What holds after any sequence of faults, edits and operator restarts."""

import math

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from history_operator.rollout import Action, RolloutState, Stage, advance
from history_operator.rollout.state import HISTORY_LENGTH
from tests.rollout.rig import FakePod, Rig

SIZES = st.sampled_from([1, 50, 100, 200, 350, 500, 800])
POD_TROUBLE = st.sampled_from(
    [
        {"answers": False},
        {"takes_config": False},
        {"terminating": True},
        {"ready": False},
        {"ready": False, "reason": "StoreUnavailable"},
        {"ready": False, "reason": "Starting"},
        {"reports": {"lag": math.nan}},
        {"reports": {"flush_buckets": ()}},
        {"reports": {"flush_buckets": ((10, 9), (math.inf, 1))}},
        {"reports": {"rows": 0, "full_batch_ms": 0}},
    ]
)
EDITS = st.fixed_dictionaries(
    {},
    optional={
        "stage": st.sampled_from([Stage.AUTO] * 5 + list(Stage)),
        "steps": st.lists(SIZES, min_size=1, max_size=4).map(tuple),
        "ceiling": SIZES,
        "max_flush_latency_ms": st.sampled_from([30, 500, 30_000]),
        "paused": st.booleans(),
    },
)


class Rollout(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.rig = Rig(interval_s=3)
        self.added = 0

    def run(self, ticks):
        for _ in range(ticks):
            before = self.rig.state
            self.rig.tick()
            self.check(before)

    def check(self, before):
        rig = self.rig
        state, decision, ladder = rig.state, rig.outcome.decision, rig.policy.ladder
        allowed = {Stage.FALLBACK: [1], Stage.CANARY: ladder[:1], Stage.FULL: ladder[-1:]}
        assert state.batch_size in allowed.get(rig.policy.stage, ladder)
        assert len(state.history) <= HISTORY_LENGTH
        assert decision or state.batch_size == before.batch_size
        assert rig.outcome.p99_ms is None or math.isfinite(rig.outcome.p99_ms)
        if state != before:
            stored = state.model_dump_json(by_alias=True, exclude_none=True)
            assert RolloutState.model_validate_json(stored) == state
        if decision and decision.action is Action.STEP_UP:
            assert not rig.policy.paused
            assert ladder.index(decision.to_size) == ladder.index(decision.from_size) + 1
            assert decision.figures.flushes >= 20
            assert decision.figures.p99_ms <= rig.policy.max_flush_latency_ms
            for pod in (pod for pod in rig.pods if pod.ready and not pod.terminating):
                assert pod.answers
                assert pod.size == decision.from_size
                assert "lag" not in pod.reports
            for cooldown in (each for each in state.cooldowns if each.size <= decision.to_size):
                assert cooldown.until <= decision.time

    @rule(ticks=st.integers(1, 12))
    def time_passes(self, ticks):
        self.run(ticks)

    @rule(trouble=POD_TROUBLE, ticks=st.integers(1, 8), everyone=st.booleans())
    def pods_misbehave(self, trouble, ticks, everyone):
        for pod in self.rig.pods if everyone else self.rig.pods[:1]:
            vars(pod).update(trouble)
        self.run(ticks)
        self.rig.store_up()
        self.rig.set_pods(answers=True, takes_config=True, terminating=False, reports={})

    @rule(counter=st.sampled_from(["restarts", "timeouts", "writer_crashes", "rebalances"]))
    def a_counter_rises(self, counter):
        for pod in self.rig.pods[:1]:
            vars(pod)[counter] += 1
        self.run(1)

    @rule(kept=st.integers(0, 3), added=st.integers(0, 2))
    def pods_come_and_go(self, kept, added):
        del self.rig.pods[kept:]
        for _ in range(added):
            self.added += 1
            self.rig.pods.append(FakePod(f"new-{self.added}", self.rig.size))
        self.run(1)

    @rule(fixed=st.sampled_from([1, 20, 900]), lag=st.sampled_from([0, 1e9]))
    def the_load_changes(self, fixed, lag):
        self.rig.flush_ms = lambda rows: fixed + rows / 10
        self.rig.lag = lag
        self.run(4)

    @rule(edit=EDITS)
    def the_spec_is_edited(self, edit):
        before = self.rig.state
        self.rig.edit(**edit)
        self.check(before)

    @rule()
    def the_operator_restarts(self):
        self.rig.restart_operator()
        self.run(1)

    @rule()
    def a_status_write_fails_and_the_call_is_repeated(self):
        rig = self.rig
        arguments = (rig.policy, rig.state, rig.memory, rig.samples(), rig.now + 1)
        before = repr(arguments)
        assert repr(advance(*arguments)) == repr(advance(*arguments))
        assert repr(arguments) == before

    def teardown(self):
        """Nothing leaves the rule stuck: a healthy fleet with a backlog reaches the ceiling."""
        rig = self.rig
        rig.pods = [FakePod("healthy", rig.size)]
        rig.flush_ms, rig.lag = lambda rows: 20, 1e9
        rig.edit(stage=Stage.AUTO, paused=False)
        rig.step_to(rig.policy.ceiling)


TestRollout = Rollout.TestCase
TestRollout.settings = settings(max_examples=100, stateful_step_count=30)
