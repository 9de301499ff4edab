"""One HistoryWriter's loop: look, decide, record the decision, and then act on it."""

import asyncio
import contextlib
import math
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from http import HTTPStatus

import aiohttp
import structlog
from pydantic import ValidationError

from history_operator import manifests, names
from history_operator.conditions import MAX_MESSAGE_LENGTH, Observation, describe
from history_operator.controller import metrics
from history_operator.controller.api import DEPLOYMENTS, EVENTS, WRITERS, Api, ApiError
from history_operator.controller.cache import Cache
from history_operator.controller.children import Children
from history_operator.controller.survey import Survey
from history_operator.manifests import Owner
from history_operator.resource.fields import Json
from history_operator.resource.spec import Spec, parse_spec
from history_operator.resource.status import Status
from history_operator.rollout import Memory, advance
from history_operator.settings import OperatorSettings
from history_operator.workers import Finding
from history_writer.errors import UserError

# Changes come in bursts, and one pass serves them all.
_SETTLE_SECONDS = 0.1
_TURN_SECONDS = 0.01
_MAX_BACKOFF_SECONDS = 30
# Lag and latency differ at every poll. By themselves they are written at one poll in so many.
_POLLS_PER_GAUGE_WRITE = 3
_GAUGES = {"lag", "flush_p99"}


@dataclass(frozen=True)
class Context:
    """What all reconcilers share."""

    settings: OperatorSettings
    api: Api
    cache: Cache
    session: aiohttp.ClientSession
    _turnstile: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def wait_for_turn(self) -> None:
        """Let passes start one at a time, however long they then wait for the network.

        Short of CPU, they queue here. Started all at once, they would hold up the event loop until
        scrapes timed out and the Lease was lost.
        """
        async with self._turnstile:
            await asyncio.sleep(_TURN_SECONDS)


class Reconciler:
    def __init__(self, owner: Owner, context: Context) -> None:
        self.owner = owner
        self.wake = asyncio.Event()
        self._settings, self._api, self._cache = context.settings, context.api, context.cache
        self._wait_for_turn = context.wait_for_turn
        self._children = Children(owner, context.api, context.cache)
        self._survey = Survey(owner, context.api, context.cache, context.session)
        self._log = structlog.get_logger().bind(namespace=owner.namespace, name=owner.name)
        self._parsed: tuple[int, Spec | Finding] | None = None
        self._memory: Memory | None = None
        self._tuning: Json | None = None
        self._refusal: Finding | None = None
        self._status_written_at = -math.inf
        self._poll_seconds = context.settings.poll_seconds

    async def run(self) -> None:
        failures = 0
        while True:
            await self._wait_for_turn()
            self.wake.clear()
            with metrics.RECONCILE_DURATION.time():
                failures = 0 if await self._try_to_reconcile() else failures + 1
            metrics.RECONCILES.labels("error" if failures else "success").inc()
            next_poll = self._survey.polled_at + self._poll_seconds - time.monotonic()
            backoff = min(2 ** (failures - 1), _MAX_BACKOFF_SECONDS)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(backoff if failures else next_poll):
                    await self.wake.wait()
            await asyncio.sleep(_SETTLE_SECONDS)

    async def _try_to_reconcile(self) -> bool:
        try:
            await self._reconcile()
        except ApiError as error:
            if error.status == HTTPStatus.CONFLICT:  # an edit came first, and will wake us
                return True
            self._log.warning("cannot reconcile; will retry", error=str(error))
        except Exception:
            self._log.exception("cannot reconcile; will retry")
        else:
            return True
        return False

    async def _reconcile(self) -> None:
        workers = await self._survey.workers(self._poll_seconds)
        writer = self._cache.get(WRITERS, (self.owner.namespace, self.owner.name))
        if writer is None:
            return
        spec = self._spec_of(writer)
        seen = Observation(
            name=self.owner.name,
            generation=writer["metadata"]["generation"],
            wanted_workers=writer["spec"]["workers"],
            workers=workers,
            deployment=self._deployment(),
            rollout=_status_of(writer).rollout,
            refusal=self._refusal,
            partitions=self._survey.partitions if "kafka" in writer["spec"]["source"] else None,
        )
        if isinstance(spec, Finding):  # whatever runs is left running
            await self._record(writer, replace(seen, refusal=spec))
            return

        self._poll_seconds = min(self._settings.poll_seconds, spec.policy.sample_every_s)
        samples = [worker.sample for worker in workers]
        outcome = advance(spec.policy, seen.rollout, self._memory, samples, time.time())
        if outcome.state != seen.rollout:
            # Saved before it is acted on: a successor must know of every size that workers got.
            # The conditions wait, so that they never describe a spec that has not been applied.
            status = _status_of(writer).model_copy(
                update={"rollout": outcome.state, "batch_size": outcome.batch_size}
            )
            writer = await self._write_status(writer, status)
        self._memory = outcome.memory
        if decision := outcome.decision:
            metrics.DECISIONS.labels(self.owner.namespace, self.owner.name, decision.action).inc()
            message = f"{decision.reason}: {decision.message}"
            await self._announce(Finding(decision.action, message), decision.is_warning)

        wanted = manifests.build(self.owner, spec, self._settings, outcome.mode, outcome.batch_size)
        self._refusal = await self._children.converge(wanted)
        if not self._refusal:
            is_new = self._tuning not in (None, wanted[0]["data"])
            self._tuning = wanted[0]["data"]
            await self._survey.hasten(workers, outcome.batch_size, is_new)
        seen = replace(seen, deployment=self._deployment(), refusal=self._refusal)
        await self._record(
            writer, replace(seen, rollout=outcome.state, lag=outcome.lag, p99_ms=outcome.p99_ms)
        )

    def _spec_of(self, writer: Json) -> Spec | Finding:
        generation = writer["metadata"]["generation"]
        if self._parsed is None or self._parsed[0] != generation:
            try:
                self._parsed = (generation, parse_spec(writer["spec"]))
            except UserError as error:
                self._parsed = (generation, Finding("InvalidSpec", str(error)))
        return self._parsed[1]

    def _deployment(self) -> Json | None:
        key = (self.owner.namespace, names.child_name(self.owner.name))
        return self._cache.get(DEPLOYMENTS, key)

    async def _record(self, writer: Json, seen: Observation) -> None:
        old = _status_of(writer)
        new = describe(seen, old, time.time())
        metrics.report(self.owner, new)
        age = time.monotonic() - self._status_written_at
        ignored = _GAUGES if age < _POLLS_PER_GAUGE_WRITE * self._poll_seconds else None
        if new.model_dump(exclude=ignored) == old.model_dump(exclude=ignored):
            return
        await self._write_status(writer, new)
        for now in new.conditions:
            before = old.condition(now.type)
            is_news = before is None or before.reason != now.reason
            if is_news and now.status == "True" and now.type != "Progressing":
                await self._announce(Finding(now.reason, now.message), now.type == "Degraded")

    async def _write_status(self, writer: Json, status: Status) -> Json:
        writer = await self._api.replace_status(writer, status.document())
        self._status_written_at = time.monotonic()
        self._cache.put(WRITERS, writer)
        return writer

    async def _announce(self, finding: Finding, is_warning: bool) -> None:
        (self._log.warning if is_warning else self._log.info)(
            finding.message, reason=finding.reason
        )
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        event = {
            "metadata": {
                "namespace": self.owner.namespace,
                # Sorts by time, where the timestamps have only whole seconds.
                "name": f"{self.owner.name}.{time.time_ns():x}",
            },
            "involvedObject": self.owner.reference | {"namespace": self.owner.namespace},
            "type": "Warning" if is_warning else "Normal",
            "reason": finding.reason,
            "message": finding.message[:MAX_MESSAGE_LENGTH],
            "source": {"component": names.MANAGER},
            "reportingComponent": names.MANAGER,
            "reportingInstance": self._settings.identity,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._api.create(EVENTS, event)
        except ApiError as error:
            self._log.warning("cannot post an Event", error=str(error))


def _status_of(writer: Json) -> Status:
    try:
        return Status.model_validate(writer.get("status", {}))
    except ValidationError:  # written by a later version; start over rather than stall for good
        return Status()
