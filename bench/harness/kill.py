"""The end of a hung job: killing a large tree, and rescuing by a large artifact."""

import json
import signal
import time

from . import processes, tools
from .report import Cost, Row
from .scratch import Command, Scratch, expect, median, tenfold, wait, wait_until

# Half of them start a session of their own. All end by themselves if the kill misses them.
TREE = """
for i in $(seq $(($1 / 2))); do
  sleep 180 & echo $! >> pids
  setsid sleep 180 & echo $! >> pids
done
touch ready
wait
"""

TIMEOUT = 0.5


def tree() -> list[Row]:
    return [*tenfold(100, _tree, "100 and 1,000 processes")]


def _tree(here: Scratch, count: int) -> dict[str, Cost]:
    costs, ready, pids = [], here.dir / "ready", here.dir / "pids"
    for _ in range(3):
        with here.start([tools.recoup(), "run", "--", "sh", "-c", TREE, "sh", str(count)]) as child:
            wait_until(ready.exists, "the tree to grow")
            time.sleep(0.5)
            members = [int(pid) for pid in pids.read_text().split()]
            expect(sum(map(processes.is_alive, members)), count, "processes before the kill")
            started = time.perf_counter()
            child.terminate()
            expect(wait(child), -signal.SIGTERM, "recoup's exit")
            costs.append(Cost(time.perf_counter() - started))
        expect(sum(map(processes.is_alive, members)), 0, "processes after the kill")
        ready.unlink()
        pids.unlink()
    return {"cancel a run and kill its tree": median(costs)}


def artifact() -> list[Row]:
    return [*tenfold(2 * 2**20 // 10, _artifact, "0.2 and 2 MiB")]


def _markdown(status: str, length: int) -> str:
    task = "## Task\n\n- [x] Read `src/lib.rs` and *summarise* it.\n\nIt has [notes](notes.md).\n\n"
    body = task * ((length - 100) // len(task))
    return f"---\nstatus: {status}\n---\n{body}## Auto Run Result\n\nStatus: {status}\n"


def _json(status: str, length: int) -> str:
    task = {"file": "src/lib.rs", "lines": 212, "summary": "Reads the settings and checks them."}
    count = (length - 100) // (len(json.dumps(task)) + 2)
    return json.dumps({"tasks": [task] * count, "status": status})


def _artifact(here: Scratch, length: int) -> dict[str, Cost]:
    costs = {}
    for kind, name, text in (("Markdown", "spec.md", _markdown), ("JSON", "spec.json", _json)):
        here.write("finished", text("done", length))
        flags = [f"--timeout={TIMEOUT}", f"--artifact={name}", "--report=report"]
        job = f"cp finished {name}; exec sleep 60"
        command: Command = [tools.recoup(), "run", *flags, "--", "sh", "-c", job]
        rounds = []
        for _ in range(4):
            here.write(name, text("in-progress", length))
            cost = here.cost(command)
            status = json.loads((here.dir / "report").read_text())["status"]
            expect(status, "rescued", "the run's status")
            rounds.append(Cost(cost.seconds - TIMEOUT, cost.peak_bytes))
        # The first round compiles the reconciler.
        costs[f"rescue by a {kind} artifact"] = median(rounds[1:])
    return costs
