"""The size of the night, and the faults that a seed puts in it. Times are seconds from dusk."""

import math
import random
from dataclasses import dataclass
from enum import StrEnum, auto

MINUTE, HOUR = 60, 3600

NIGHT = 8 * HOUR

# For each job that runs at once.
JOBS = 12

# A conversation reads before it writes, so that is what starting afresh costs.
READS, PARTS = 2, 7
LATENCY = 2 * MINUTE
JOB_TIME = (READS + PARTS + 1) * LATENCY


class Trouble(StrEnum):
    """It meets every request to one provider for a time."""

    WINDOW = auto()
    OUTAGE = auto()
    THROTTLE = auto()


class Mishap(StrEnum):
    """It meets one job, at one of its parts."""

    CUT_STREAM = auto()
    HANG = auto()
    LOOP = auto()
    REJECTED_CONVERSATION = auto()


@dataclass(frozen=True)
class Spell:
    trouble: Trouble
    api: str
    start: float
    end: float


@dataclass(frozen=True)
class Faults:
    spells: list[Spell]
    """Where two overlap, the first holds."""
    mishaps: dict[tuple[int, int], Mishap]
    """By job and part."""
    bad_keys: set[int]
    """The jobs whose key for Claude Code is revoked."""


def draw(seed: int, at_once: int) -> Faults:
    chance = random.Random(seed)

    def spell(trouble: Trouble, length: float, api: str = "messages") -> Spell:
        start = chance.uniform(0, JOBS * JOB_TIME)
        return Spell(trouble, api, start, start + length)

    def outage(api: str) -> Spell:
        length = chance.lognormvariate(math.log(40 * MINUTE), 0.8)
        return spell(Trouble.OUTAGE, min(length, 3 * HOUR), api)

    spells = [spell(Trouble.WINDOW, chance.uniform(1, 3) * HOUR)]
    spells += [outage(api) for api in ("messages", "messages", "responses")]
    spells += [spell(Trouble.THROTTLE, chance.uniform(1, 6) * MINUTE) for _ in range(3)]
    faults = Faults(spells, {}, set())
    for first in range(0, JOBS * at_once, JOBS):
        bad_key, *jobs = chance.sample(range(first, first + JOBS), len(Mishap) + 1)
        places = [(job, chance.randrange(PARTS)) for job in jobs]
        faults.mishaps.update(zip(places, Mishap, strict=True))
        faults.bad_keys.add(bad_key)
    return faults
