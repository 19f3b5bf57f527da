"""A contender's clock, which jumps ahead whenever all of its processes sleep."""

import mmap
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# The nanoseconds of one jump, which is also how late a timer can be. After a refusal the jumps
# start short and grow, since retries and the watching of them use timers of under a second.
SHORTEST_JUMP, LONGEST_JUMP, GROWTH = 50 * 10**6, 5 * 10**9, 1.3

# The real seconds between jumps, in which every sleeper looks at the clock.
PAUSE = 0.04

_AHEAD, _CODEX_REQUESTS, _JUMP = range(3)


def build(folder: Path) -> Path:
    library = folder / "clock.so"
    source = Path(__file__).with_name("clock.c")
    flags = ["-O2", "-Wall", "-Wextra", "-shared", "-fPIC", "-pthread"]
    subprocess.run(["cc", *flags, "-o", library, source, "-ldl"], check=True)
    return library


def _read(path: str) -> bytes:
    file = os.open(path, os.O_RDONLY)
    try:
        return os.read(file, 4096)
    finally:
        os.close(file)


def threads(pid: int) -> Iterator[tuple[int, bytes, bytes]]:
    """The process, name and state of each thread of a process and of its descendants."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(FileNotFoundError, ProcessLookupError):
                head, _, rest = _read(f"/proc/{pid}/task/{thread}/stat").rpartition(b") ")
                yield pid, head.partition(b"(")[2], rest[:1]
                for child in _read(f"/proc/{pid}/task/{thread}/children").split():
                    yield from threads(int(child))


class Clock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._counting = threading.Lock()
        with path.open("a+b") as file:
            file.truncate(24)
            self._cells = memoryview(mmap.mmap(file.fileno(), 24)).cast("q")

    def environment(self, library: Path) -> dict[str, str]:
        return {
            "LD_PRELOAD": str(library),
            "NIGHT_CLOCK": str(self.path),
            # Claude Code's runtime otherwise waits with a system call of its own.
            "BUN_FEATURE_FLAG_DISABLE_EPOLL_PWAIT2": "1",
        }

    def count_codex_requests(self, change: int) -> None:
        with self._counting:
            self._cells[_CODEX_REQUESTS] += change

    def slow_down(self) -> None:
        self._cells[_JUMP] = SHORTEST_JUMP

    def jump_if_idle(self, pid: int) -> None:
        codexes = set()
        for process, name, state in threads(pid):
            if state in b"RD":
                return
            if name == b"codex":
                codexes.add(process)
        # Codex is linked statically, so its own timers have to be sat out in real time.
        if len(codexes) <= self._cells[_CODEX_REQUESTS]:
            jump = max(self._cells[_JUMP], SHORTEST_JUMP)
            self._cells[_AHEAD] += jump
            self._cells[_JUMP] = min(int(jump * GROWTH), LONGEST_JUMP)
