"""What a scripted model can answer, independent of any vendor's wire format."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True)
class Say:
    """End the turn with this text."""

    text: str


@dataclass(frozen=True)
class Call:
    """Ask the agent to use the tool of this name."""

    tool: str
    arguments: Mapping[str, object] | str
    """Text is for a tool that takes no JSON."""


@dataclass(frozen=True)
class Shell:
    """Ask the agent to run a command, with whichever shell tool it offers."""

    command: str
    limit: int | None = None
    """The time limit to declare, in seconds."""


class Fault(Enum):
    """The request fails."""

    OVERLOAD = auto()
    BAD_KEY = auto()
    OVERFLOW = auto()
    NO_SUCH_MODEL = auto()
    BROKEN_HISTORY = auto()
    CONTENT_REFUSED = auto()
    SILENCE = auto()
    """The connection stays open and nothing is ever sent."""


@dataclass(frozen=True)
class Throttle:
    """A 429 of a per-minute limit."""

    retry_after: int | None = None
    """Seconds."""


@dataclass(frozen=True)
class WindowClosed:
    """The account's usage window is spent until this Unix time."""

    resets_at: int


Answer = Say | Call | Shell
Refusal = Fault | Throttle | WindowClosed
Reply = Answer | Refusal
