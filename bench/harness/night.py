"""The night's backlog, which bench/night runs inside the isolation of tests/agents/run."""

import json
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import tools
from .report import Row, Standing, Versus
from .scratch import scratch
from .tools import BenchError

SEEDS = [201, 202, 203, 204]


@dataclass(frozen=True)
class Score:
    name: str
    fallback: bool
    jobs: int
    finished: int
    false_successes: int
    wasted_tokens: int
    refused: int
    seconds_lost: float


def _night(seed: int, at_once: int, folder: Path) -> list[Score]:
    command = [str(tools.ROOT / "tests/agents/run"), "--python", "-m", "night"]
    done = subprocess.run(
        [*command, str(seed), str(at_once), folder / f"seed-{seed}"],
        cwd=tools.BENCH,
        env=os.environ | {"RECOUP": str(tools.recoup())},
        stdout=subprocess.PIPE,
        text=True,
    )
    if done.returncode != 0:
        raise BenchError(f"the night of seed {seed} did not run to its end")
    # A first run also prints what npm installs.
    lines = [line for line in done.stdout.splitlines() if line.startswith("{")]
    return [Score(**json.loads(line)) for line in lines]


def _total(nights: tuple[Score, ...]) -> Score:
    return Score(
        nights[0].name,
        nights[0].fallback,
        sum(night.jobs for night in nights),
        sum(night.finished for night in nights),
        sum(night.false_successes for night in nights),
        sum(night.wasted_tokens for night in nights),
        sum(night.refused for night in nights),
        sum(night.seconds_lost for night in nights) / len(nights),
    )


def _standing(nights: tuple[Score, ...]) -> Standing:
    total = _total(nights)
    each = ", ".join(str(night.finished) for night in nights)
    return Standing(
        total.name,
        total.fallback,
        f"{total.finished} of {total.jobs} ({each})",
        total.false_successes,
        total.wasted_tokens,
        total.refused,
        total.seconds_lost,
    )


def _targets(scores: list[Score]) -> list[Row]:
    ours, *peers = scores
    best = min(peers, key=lambda peer: (-peer.finished, peer.seconds_lost))
    setting = "with a fallback" if ours.fallback else "with no fallback"
    measures: dict[str, Callable[[Score], int]] = {
        "unfinished jobs": lambda score: score.jobs - score.finished,
        "wasted tokens": lambda score: score.wasted_tokens,
        "refused requests": lambda score: score.refused,
    }
    rows: list[Row] = [
        Versus(
            f"{what} {setting}",
            f"{of(ours):,}",
            f"{best.name}: {of(best):,}",
            "at most half",
            2 * of(ours) <= of(best),
        )
        for what, of in measures.items()
    ]
    false = ours.false_successes
    return [*rows, Versus(f"false successes {setting}", str(false), "", "none", false == 0)]


def run(seeds: list[int], at_once: int, keep: Path | None) -> list[Row]:
    tools.find("retry")
    with scratch() as here:
        nights = [_night(seed, at_once, (keep or here.dir).resolve()) for seed in seeds]
    contenders = list(zip(*nights, strict=True))
    rows: list[Row] = []
    for fallback in (False, True):
        alike = [one for one in contenders if one[0].fallback == fallback]
        rows += [*map(_standing, alike), *_targets([*map(_total, alike)])]
    return rows
