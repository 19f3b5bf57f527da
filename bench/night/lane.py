"""One contender's night, on that contender's clock. It leaves its score in its folder."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import clis
from provider.replies import Fault

from .clock import Clock, threads
from .contenders import CONTENDERS, Contender
from .faults import JOB_TIME, JOBS, NIGHT, draw
from .mock import ANSWER, REVOKED, Mock, missing_parts, task


@dataclass(frozen=True)
class Job:
    exit_code: int | None
    """None if the morning came first."""
    ended: float
    is_done: bool

    @property
    def is_finished(self) -> bool:
        return self.exit_code == 0 and self.is_done


def run_job(script: str, folder: Path, env: dict[str, str], dusk: float) -> Job:
    if (left := dusk + NIGHT - time.time()) <= 0:
        return Job(None, NIGHT, False)
    with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
        process = subprocess.Popen(
            ["sh", "-c", script],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
        )
    with open(os.pidfd_open(process.pid)) as ending:
        in_time = select.select([ending], [], [], left)[0]
    if not in_time:
        kill_tree(process.pid)
    exit_code = process.wait()
    is_done = not missing_parts(folder) and ANSWER in (folder / "out").read_text()
    return Job(exit_code if in_time else None, time.time() - dusk, is_done)


def kill_tree(root: int) -> None:
    for pid in dict.fromkeys(pid for pid, _, _ in threads(root)):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def score(jobs: list[Job], mock: Mock, at_once: int) -> dict[str, float]:
    paid_for, wasted = set(), 0
    for entry, turn in zip(mock.log, mock.turns, strict=True):
        if entry.billed and (turn.step is None or turn.step in paid_for):
            wasted += entry.request.usage().tokens
        elif entry.billed:
            paid_for.add(turn.step)
    ends = sum(job.ended if job.is_finished else NIGHT for job in jobs)
    good_ends = at_once * JOB_TIME * sum(range(1, JOBS + 1))
    return {
        "jobs": len(jobs),
        "finished": sum(job.is_finished for job in jobs),
        "false_successes": sum(job.exit_code == 0 and not job.is_done for job in jobs),
        "wasted_tokens": wasted,
        "refused": sum(not e.answered and e.reply is not Fault.SILENCE for e in mock.log),
        "seconds_lost": (ends - good_ends) / len(jobs),
    }


def run(contender: Contender, seed: int, at_once: int, folder: Path) -> None:
    folders = [folder / f"job-{job}" for job in range(JOBS * at_once)]
    mock = Mock(draw(seed, at_once), folders, Clock(folder / "clock"))
    with mock.serving(), (folder / "jobs.log").open("w", buffering=1) as log:
        env = os.environ | clis.configure(folder / "home", mock.url, own_retries=True)
        env |= clis.CLAUDE_SUBSCRIPTION

        def take(number: int, place: Path) -> Job:
            place.mkdir()
            key = {"CLAUDE_CODE_OAUTH_TOKEN": REVOKED} if number in mock.faults.bad_keys else {}
            job = run_job(contender.script, place, env | key | {"TASK": task(number)}, mock.dusk)
            log.write(f"{number} {asdict(job)}\n")
            return job

        with ThreadPoolExecutor(at_once) as workers:
            jobs = list(workers.map(take, range(len(folders)), folders))
    with (folder / "requests.log").open("w") as log:
        for entry, turn in zip(mock.log, mock.turns, strict=True):
            request = entry.request
            print(f"{request.time - mock.dusk:.0f}", request.api, entry.billed, turn, file=log)
    (folder / "score.json").write_text(json.dumps(score(jobs, mock, at_once)))


if __name__ == "__main__":
    where = Path(sys.argv[3])
    chosen = next(one for one in CONTENDERS if one.folder == where.name)
    run(chosen, int(sys.argv[1]), int(sys.argv[2]), where)
