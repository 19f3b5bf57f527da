"""One recipe call, against Extism."""

from . import tools
from .report import Row, Versus, span
from .scratch import expect, scratch


def run() -> list[Row]:
    host, guest = tools.extism()
    with scratch() as here:
        ours = here.json([tools.library(), "recipe"])
        peers = here.json([host, guest, ours["settings"]])
    for name, peer in peers.items():
        expect(peer["sum"], ours["fresh"]["sum"], f"the sum of Extism's answers ({name})")
    seconds = ours["fresh"]["seconds"]

    def row(key: str, peer: str, target: str = "", factor: int = 1) -> Versus:
        theirs = peers[key]["seconds"]
        met = seconds * factor <= theirs if target else None
        figure = f"Extism, {peer}: {span(theirs)}"
        return Versus("one recipe call, fresh instance", span(seconds), figure, target, met)

    return [
        row("fresh", "fresh instance", "20 times faster", 20),
        row("fresh_pooled", "fresh instance from a pool"),
        row("reused", "reused instance", "no slower"),
        row("reused_limited", "reused instance with a time limit"),
    ]
