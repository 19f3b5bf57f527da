"""The HTTP service: stateless decisions against /healthz, and counted ones."""

import json
import re
import statistics
import time
from typing import Any

from . import processes, tools
from .report import MB, Cost, Row, Versus, size
from .scratch import Scratch, expect, scratch, tenfold
from .server import Server, serve

FAILURE: dict[str, Any] = {
    "status": 429,
    "headers": {"retry-after": "12"},
    "message": "Rate limit reached for requests. Please slow down.",
}
REQUESTS = 1_000_000
MOST_ROUNDS = 100


def run() -> list[Row]:
    body = json.dumps(FAILURE | {"attempts": 1})
    with scratch() as here, serve(here) as server:
        delay = server.decide(**FAILURE, attempts=1)["delay_ms"]
        expect(12_000 <= delay <= 13_200, True, "a delay of the stated wait and its jitter")
        server.connection.close()
        _load(here, server, "/v1/decide", body)
        before = processes.resident_bytes(server.pid)
        sent, rates, peer_rates = 0, list[float](), list[float]()
        while (sent < REQUESTS or len(rates) < 3) and len(rates) < MOST_ROUNDS:
            if len(peer_rates) < 3:
                peer_rates.append(_load(here, server, "/healthz")[1])
            count, rate = _load(here, server, "/v1/decide", body)
            sent += count
            rates.append(rate)
        after = processes.resident_bytes(server.pid)
        counts = re.findall(
            r"^\w*decisions_total\{.*retry-same-node.* (\d+)$", server.ask("/metrics"), re.M
        )
    expect(sum(map(int, counts)) >= sent >= REQUESTS, True, f"{sent} requests, {counts} decisions")
    ours, peer = statistics.median(rates[:3]), statistics.median(peer_rates)
    return [
        Versus(
            "stateless `/v1/decide`",
            f"{ours:,.0f} a second",
            f"`/healthz`: {peer:,.0f} a second",
            "at least half",
            ours * 2 >= peer,
        ),
        Versus(
            f"its memory over {sent:,} requests",
            f"from {size(before)} to {size(after)}",
            "",
            "grows under 2 MB",
            after - before < 2 * MB,
        ),
    ]


def _load(here: Scratch, server: Server, path: str, *body: str) -> tuple[int, float]:
    """The requests that were answered, and their rate."""
    flags = ["--threads=1", "--connections=32", "--duration=5s", "--timeout=5s"]
    url, script = f"http://127.0.0.1:{server.port}{path}", tools.BENCH / "load.lua"
    here.run([tools.find("wrk"), *flags, "--script", script, url, "--", *body])
    summary = json.loads(here.stdout().splitlines()[-1])
    expect(summary["errors"], 0, f"failed requests to {path}")
    return summary["requests"], summary["requests"] / summary["micros"] * 1e6


def counted() -> list[Row]:
    return [*tenfold(1000, _counted, "1,000 and 10,000 requests")]


def _counted(here: Scratch, count: int) -> dict[str, Cost]:
    with serve(here) as server:
        server.decide(**FAILURE)
        started = time.perf_counter()
        for number in range(count):
            answer = server.decide(**FAILURE, run="run", node="node", idempotency_key=str(number))
            expect(answer["attempts"], number, "the service's count")
        return {"counted `/v1/decide`, one at a time": Cost(time.perf_counter() - started)}
