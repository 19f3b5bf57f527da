"""recoup's answer, and its form as a Temporal error."""

from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Any, Self

from temporalio.exceptions import ApplicationError

PAUSED = "RecoupPaused"
"""The type of the error that asks the workflow to wait for a person."""


@dataclass(frozen=True)
class Decision:
    """What to do about one failure."""

    code: str
    action: str
    delay_ms: int
    reason: str
    attempts: int
    """Earlier failures of this code."""
    seed: int
    blame: str = "job"
    """`job`, `route` or `conversation`. A pause in an older workflow's history has none."""

    @classmethod
    def from_json(cls, answer: Any) -> Self:
        """Ignores fields that it does not know. Raises ValueError for anything but a decision."""
        given = answer if isinstance(answer, dict) else {}
        values = {field.name: given.get(field.name, field.default) for field in fields(cls)}
        for field in fields(cls):
            if type(values[field.name]) is not field.type:
                raise ValueError(f"the answer has no valid `{field.name}`")
        return cls(**values)

    def to_error(self) -> ApplicationError:
        """The error that makes Temporal carry this out. Its one detail is the decision."""
        match self.action:
            case "retry-same-node" | "compact-and-retry":
                # The SDK takes a zero delay for none, which would mean the retry policy's.
                delay = timedelta(milliseconds=max(self.delay_ms, 1))
                return ApplicationError(self.reason, self, type=self.code, next_retry_delay=delay)
            case "fail-terminal":
                return ApplicationError(self.reason, self, type=self.code, non_retryable=True)
            case _:
                # Also an action from a newer recoup: in doubt, hold still.
                message = f"{self.code}: {self.reason}"
                return ApplicationError(message, self, type=PAUSED, non_retryable=True)
