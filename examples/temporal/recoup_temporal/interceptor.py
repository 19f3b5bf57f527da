"""The activity interceptor. It asks and obeys; the policy is recoup's."""

import time
from collections.abc import Awaitable, Callable
from concurrent.futures import BrokenExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, CancelledError
from temporalio.worker import (
    ActivityInboundInterceptor,
    ActivityOutboundInterceptor,
    ExecuteActivityInput,
    Interceptor,
)

from .evidence import evidence
from .ledger import Ledger
from .replicas import Replicas

Compact = Callable[[ExecuteActivityInput], Awaitable[None]]
"""Shrinks what the activity will send. It runs in the activity's context, before the retry."""

_current: ContextVar["_Attempt"] = ContextVar("recoup_attempt")


def progress() -> None:
    """Says that the calling activity has done new work, which refills its budgets and its patience.

    Outside an intercepted activity it does nothing.
    """
    if attempt := _current.get(None):
        attempt.note_progress()


@dataclass
class _Shared:
    replicas: Replicas
    compact: Compact | None
    max_wait: timedelta
    succeeded: set[str] = field(default_factory=set)
    """The types of activity that have worked on this worker."""


class RecoupInterceptor(Interceptor):
    """Puts each failure of a worker's activities to recoup.

    `max_wait` is how long an activity may go without progress. Zero asks for quick retries only.
    """

    def __init__(
        self,
        replicas: Replicas,
        *,
        compact: Compact | None = None,
        max_wait: timedelta = timedelta(0),
    ) -> None:
        if max_wait < timedelta(0):
            raise ValueError(f"max_wait must be zero or more, not {max_wait}")
        self._shared = _Shared(replicas, compact, max_wait)

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        # A local activity has no heartbeats to carry counts, so its budgets would never run out.
        return next if activity.info().is_local else _Attempt(next, self._shared)


class _Attempt(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, shared: _Shared) -> None:
        super().__init__(next)
        self._shared = shared
        self._progressed = False
        self._began = time.monotonic()

    def init(self, outbound: ActivityOutboundInterceptor) -> None:
        self._ledger = Ledger(outbound)
        super().init(self._ledger)

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        _current.set(self)
        if self._ledger.compaction_due:
            await self._run_compaction(input)
        try:
            result = await super().execute_activity(input)
        except Exception as error:
            if _is_settled(error):
                raise
            failure = evidence(error)
            history = self._history(refused="status" in failure)
            decision = await self._shared.replicas.decide(failure | history)
            if decision is None:
                activity.logger.warning("no recoup replica answered; the retry policy applies")
                raise
            self._ledger.record(decision)
            raise decision.to_error() from error
        self._shared.succeeded.add(activity.info().activity_type)
        return result

    def note_progress(self) -> None:
        self._progressed = True
        self._ledger.note_progress(self._elapsed_ms())

    def _history(self, *, refused: bool) -> dict[str, object]:
        ledger, elapsed_ms = self._ledger, self._elapsed_ms()
        succeeded = activity.info().activity_type in self._shared.succeeded
        return {
            "counts": ledger.counts,
            "elapsed_ms": elapsed_ms,
            "counts_since_progress": ledger.counts_since_progress,
            "ms_since_progress": max(elapsed_ms - (ledger.progress_ms or 0), 0),
            "max_wait_ms": self._shared.max_wait // timedelta(milliseconds=1),
            "route_has_worked": succeeded or ledger.progress_ms is not None,
            "did_work": self._progressed or not refused,
        }

    async def _run_compaction(self, input: ExecuteActivityInput) -> None:
        self._ledger.begin_compaction()
        if self._shared.compact is None:
            return
        try:
            await self._shared.compact(input)
        except Exception:
            if activity.is_cancelled():
                raise
            activity.logger.exception("the compaction failed; this is a plain retry")
        self._ledger.show_latest()

    def _elapsed_ms(self) -> int:
        # Both times are the server's, so a worker whose clock is wrong does no harm.
        info = activity.info()
        earlier = max((info.started_time - info.scheduled_time).total_seconds(), 0)
        return round((earlier + time.monotonic() - self._began) * 1000)


def _is_settled(error: Exception) -> bool:
    """Whether the SDK, the activity or its retry policy has already said what follows."""
    if activity.is_cancelled() or isinstance(error, CancelledError | BrokenExecutor):
        return True
    name: str | None = type(error).__name__
    if isinstance(error, ApplicationError):
        if error.non_retryable or error.next_retry_delay:
            return True
        name = error.type
    policy = activity.info().retry_policy
    return policy is not None and name in (policy.non_retryable_error_types or ())
