"""A large journal, filled with copies of one real run."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from . import tools
from .report import Cost, Row
from .scratch import Scratch, expect, tenfold

DECISIONS_A_RUN = 10

CONFIG = f"""
[recipes.PROVIDER_UNAVAILABLE]
max_retries = {DECISIONS_A_RUN - 1}
base = 0
"""

JOB = 'echo \'API Error: 529 {"type":"overloaded_error","message":"Overloaded"}\' >&2; exit 3'

# Just under the 4 MiB of a log, at a pace at which all of it is kept.
LONG_JOB = (
    "for i in $(seq 8); do seq -f 'line %g of the output of a long job' 12000; sleep 0.3; done"
)


def run() -> list[Row]:
    return [*tenfold(100_000, _measure, "100,000 and a million decisions")]


def copy_run(database: Path, copies: int) -> None:
    # Real ids are random, so the copies' ids are scattered too.
    new_id = "printf('%012x', (n * 25214903917) % (1 << 48))"
    changes = {
        "runs": {"id": new_id, "name": "'copy-' || n", "number": "NULL"},
        "counts": {"run": new_id},
        "journal": {"id": "NULL", "run": new_id},
    }
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000")
        for table, changed in changes.items():
            columns = [column[1] for column in db.execute(f"PRAGMA table_info({table})")]
            db.executescript(f"""
                CREATE TEMP TABLE real AS SELECT * FROM {table};
                WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy LIMIT {copies})
                INSERT INTO {table}
                SELECT {", ".join(changed.get(column, column) for column in columns)}
                FROM copy CROSS JOIN real;
                DROP TABLE real;
            """)
        db.executescript("PRAGMA journal_mode = WAL")
    os.sync()


def _measure(here: Scratch, decisions: int) -> dict[str, Cost]:
    recoup, runs = tools.recoup(), decisions // DECISIONS_A_RUN
    here.write("recipes.toml", CONFIG)
    here.run([recoup, "run", "--name=real", "--", "sh", "-c", JOB], code=3)
    copy_run(here.dir / "state/state.db", runs - 1)
    costs = {}

    costs["`runs`"] = here.cost([recoup, "runs"], repeats=11)
    expect(here.stdout().count("PROVIDER_UNAVAILABLE"), 50, "the latest runs")
    costs["`runs --json`, all of them"] = here.cost([recoup, "runs", "--json"], repeats=3)
    expect(len(json.loads(here.stdout())), runs, "the runs")
    costs["`show`"] = here.cost([recoup, "show", f"copy-{runs // 2}"], repeats=11)
    expect(here.stdout().count("PROVIDER_UNAVAILABLE →"), DECISIONS_A_RUN, "a run's decisions")
    costs["`logs`"] = here.cost([recoup, "logs", "real"], repeats=11)
    expect(here.stdout().count("Overloaded"), DECISIONS_A_RUN, "a run's attempts")
    here.run([recoup, "run", "--name=long", "--", "sh", "-c", LONG_JOB])
    costs["`logs`, a full one"] = here.cost([recoup, "logs", "long"], repeats=11)
    expect(len(here.stdout()) > 3 << 20, True, "whether the log is full")
    costs["`replay`"] = here.cost([recoup, "replay", "--json"])
    replayed = json.loads(here.stdout())
    expect([replayed["decisions"], replayed["changed"]], [decisions, 0], "replayed and changed")
    costs["`run -- true`"] = here.cost([recoup, "run", "--", "true"], repeats=11)
    costs["`prune`, nothing old"] = here.cost([recoup, "prune", "--json"])
    expect(json.loads(here.stdout())["runs"], 0, "pruned runs")
    costs["`prune` everything"] = here.cost([recoup, "prune", "--older-than=0s", "--json"])
    expect(json.loads(here.stdout())["runs"], runs + 12, "pruned runs")
    return costs
