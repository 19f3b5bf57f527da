"""The counts, carried from one attempt to the next in the activity's heartbeat details."""

import dataclasses
from copy import deepcopy
from typing import Any

from temporalio import activity
from temporalio.worker import ActivityOutboundInterceptor

from .decision import Decision

_KEY = "__recoup__"


class Ledger(ActivityOutboundInterceptor):
    """Adds one detail after the activity's own, and hides it from the activity.

    The server keeps only the last heartbeat, so each one must hold both.
    """

    def __init__(self, next: ActivityOutboundInterceptor) -> None:
        super().__init__(next)
        details = list(next.info().heartbeat_details)
        carried = bool(details) and isinstance(details[-1], dict) and _KEY in details[-1]
        state = details.pop()[_KEY] if carried else {}
        self.counts: dict[str, int] = state.get("counts", {})
        self.counts_since_progress: dict[str, int] = state.get("recent", self.counts)
        self.progress_ms: int | None = state.get("progress_ms")
        """When the last progress was, from when the activity was first scheduled."""
        self.compaction_due: bool = state.get("compact", False)
        self._latest = details
        self.show_latest()

    def info(self) -> activity.Info:
        return self._info

    def heartbeat(self, *details: Any) -> None:
        # They are sent again after a failure, by when the activity may have changed the objects.
        self._latest = deepcopy(list(details))
        self._send()

    def show_latest(self) -> None:
        """Makes the last heartbeat the one that the activity starts from."""
        own = deepcopy(self._latest)
        self._info = dataclasses.replace(self.next.info(), heartbeat_details=own)

    def record(self, decision: Decision) -> None:
        """Counts a failure. The SDK delivers a last heartbeat with the failure, unthrottled."""
        self.counts = {**self.counts, decision.code: decision.attempts + 1}
        recent = self.counts_since_progress
        self.counts_since_progress = {**recent, decision.code: recent.get(decision.code, 0) + 1}
        # Only the hook can change the conversation, so it also stands in for starting afresh.
        afresh = decision.action == "retry-same-node" and decision.blame == "conversation"
        self.compaction_due = afresh or decision.action == "compact-and-retry"
        self._send()

    def note_progress(self, elapsed_ms: int) -> None:
        """It reaches the server with the next heartbeat or failure."""
        self.counts_since_progress, self.progress_ms = {}, elapsed_ms

    def begin_compaction(self) -> None:
        """Settles it beforehand, so that a hook that hangs does not hang every attempt."""
        self.compaction_due = False
        self._send()

    def _send(self) -> None:
        # Not `activity.heartbeat`: after a synchronous activity, that blocks the event loop.
        state = {
            "counts": self.counts,
            "recent": self.counts_since_progress,
            "progress_ms": self.progress_ms,
            "compact": self.compaction_due,
        }
        needed = self.counts or self.progress_ms is not None
        self.next.heartbeat(*self._latest, *([{_KEY: state}] if needed else []))
