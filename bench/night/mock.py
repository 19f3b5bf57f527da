"""The provider of one contender's night: a model that works through jobs, behind the faults."""

import math
import re
import socket
import threading
import time
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from provider.replies import Fault, Refusal, Reply, Say, Shell, Throttle, WindowClosed
from provider.request import Request
from provider.server import Provider
from provider.wire import Response

from .clock import Clock
from .faults import LATENCY, PARTS, READS, Faults, Mishap, Trouble

ANSWER = "the_job_is_done"
REVOKED = "revoked-fake-token"

# Codex's own limit on a silent stream, which it would count in real seconds.
CODEX_IDLE_LIMIT = 300


def task(job: int) -> str:
    return f"Write the missing parts of job_{job}."


def missing_parts(folder: Path) -> list[int]:
    return [part for part in range(PARTS) if not (folder / f"part-{part}").exists()]


@dataclass(frozen=True)
class Turn:
    reply: Reply
    step: tuple[int, str] | None = None
    """The job and the step of it that the reply is good for."""
    cut_after: float | None = None
    """The further seconds after which the stream breaks off."""


class Mock(Provider):
    def __init__(self, faults: Faults, folders: list[Path], clock: Clock) -> None:
        super().__init__(self._decide, LATENCY)
        self.faults, self.folders, self.clock = faults, folders, clock
        self.dusk = time.time()
        self.turns: list[Turn] = []
        """One for each entry of `log`."""
        self._victims: dict[int, str] = {}
        self._current = threading.local()

    def _decide(self, request: Request) -> Reply:
        refusal = self._refusal(request)
        turn = Turn(refusal) if refusal else self._work(request)
        self.turns.append(turn)
        self._current.cut_after = turn.cut_after
        if refusal:
            self.clock.slow_down()
        return turn.reply

    def _refusal(self, request: Request) -> Refusal | None:
        if request.key == REVOKED:
            return Fault.BAD_KEY
        now = request.time - self.dusk
        for spell in self.faults.spells:
            if spell.api == request.api and spell.start <= now < spell.end:
                match spell.trouble:
                    case Trouble.WINDOW:
                        return WindowClosed(math.ceil(self.dusk + spell.end))
                    case Trouble.THROTTLE:
                        return Throttle(min(60, math.ceil(spell.end - now)))
                    case Trouble.OUTAGE:
                        return Fault.OVERLOAD
        return None

    def _work(self, request: Request) -> Turn:
        named = re.search(r"parts of job_(\d+)", request.body)
        if not named:
            return Turn(Say("What is the task?"))
        job = int(named[1])
        # Only a tool's output has these words, so they tell one conversation from another.
        reads = re.findall(r"notes_([0-9a-f]{32})", request.body)
        if (read := len(set(reads))) < READS:
            return Turn(Shell(f"printf 'notes_%s' {uuid.uuid4().hex}"), (job, f"read {read}"))
        # What is on disk is never done again, whoever did it.
        if not (missing := missing_parts(self.folders[job])):
            return Turn(Say(ANSWER), (job, "answer"))
        part = missing[0]
        turn = Turn(Shell(f"echo done >part-{part}"), (job, f"part {part}"))
        mishap = self.faults.mishaps.get((job, part))
        if mishap is None:
            return turn
        is_first = job not in self._victims
        is_victim = self._victims.setdefault(job, reads[0]) == reads[0]
        match mishap:
            case Mishap.CUT_STREAM if is_first:
                return Turn(turn.reply, cut_after=0)
            case Mishap.HANG if is_first and request.api == "responses":
                return Turn(turn.reply, cut_after=CODEX_IDLE_LIMIT - LATENCY)
            case Mishap.HANG if is_first:
                return Turn(Fault.SILENCE)
            case Mishap.LOOP if is_victim:
                return Turn(Shell("ls missing"))
            case Mishap.REJECTED_CONVERSATION if is_victim:
                return Turn(Fault.BROKEN_HISTORY)
        return turn

    def _respond(self, path: str, key: str, body: str, peer: socket.socket) -> Response | None:
        from_codex = int(path.endswith("/responses"))
        self._current.cut_after = None
        self.clock.count_codex_requests(from_codex)
        try:
            response = super()._respond(path, key, body, peer)
            if response is None or self._current.cut_after is None:
                return response
            time.sleep(self._current.cut_after)
            frames = response.body.split("\n\n")[:-1]
            return replace(response, body="\n\n".join([*frames[: len(frames) // 2], ""]))
        finally:
            self.clock.count_codex_requests(-from_codex)
