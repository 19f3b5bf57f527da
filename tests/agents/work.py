"""The work that the scripted models give an agent, and the markers that trace it."""

import json
import re
import sys
from pathlib import Path

from provider.models import checklist, mentions, unless
from provider.replies import Call, Fault, Reply, Say, Shell
from provider.request import Request, Usage
from provider.server import Model

# Markers that show which parts of a conversation a request carries. The tool's output differs
# from its command, so it is there only if the tool ran.
TASK, EVIDENCE, SUMMARY, ANSWER = "the_task", "the_evidence", "the_summary", "the_answer"
ERRAND = "the_errand"
WORK = Shell("printf 'the_%s' evidence")
DONE = Say(ANSWER)
FAILING = Shell("ls /missing")

LEDGER = "steps"
MID_TASK = mentions("step_1_done")

# A model whose price is known, to the agent and in `dollars`.
SONNET = "claude-sonnet-4-6"

_DEAD_SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("dead_mcp.py"))]}
DEAD_MCP_FLAGS = (
    f"--mcp-config={json.dumps({'mcpServers': {'db': _DEAD_SERVER}})}",
    "--allowedTools=mcp__db__query",
)
DEAD_CALL = Call("mcp__db__query", {})


def dollars(usage: Usage) -> float:
    """Anthropic's price for `SONNET`."""
    return (
        3 * usage.input_tokens
        + 15 * usage.output_tokens
        + 0.3 * usage.cache_read_tokens
        + 3.75 * usage.cache_write_tokens
    ) / 1e6


def story(number: int) -> str:
    """The prompt of one of several tasks."""
    return f"{TASK} story_{number}"


def story_of(request: Request) -> int:
    found = re.search(r"story_(\d+)", request.body)
    return int(found[1]) if found else 1


def steps(total: int = 3) -> Model:
    """Numbered steps, each of which adds a line to `LEDGER`."""

    def model(request: Request) -> Reply:
        note = f"echo {story_of(request)}.%d >>{LEDGER}; printf 'step_%%s_done' %d"
        plan = {f"step_{n}_done": Shell(note % (n, n)) for n in range(1, total + 1)}
        return checklist(plan, DONE)(request)

    return model


def parts(folder: Path) -> Model:
    """Three files for each story, which any agent can write and another can be told about."""

    def model(request: Request) -> Reply:
        plan: dict[str, Reply] = {}
        for part in "abc":
            name = f"part-{story_of(request)}{part}.txt"
            write = Call("Write", {"file_path": str(folder / name), "content": "done\n"})
            plan[name] = write if write.tool in request.tools else Shell(f"echo done >>{name}")
        return checklist(plan, DONE)(request)

    return model


def slow_call(seconds: int, limit: int) -> Model:
    """One silent call. Qwen Code refuses to run `sleep`."""
    command = f"timeout {seconds} tail -f /dev/null; echo 1.1 >>{LEDGER}; {WORK.command}"
    return checklist({EVIDENCE: Shell(command, limit)}, DONE)


def overflowing() -> Model:
    """Overflows after two steps, and finishes once it has been asked for a summary."""

    def model(request: Request) -> Reply:
        # The words of Claude Code and of Codex.
        asks = ("create a detailed summary", "CONTEXT CHECKPOINT COMPACTION")
        if any(words in request.body for words in asks):
            return Say(f"<summary>{SUMMARY}</summary>")
        if SUMMARY in request.body:
            return DONE
        return Fault.OVERFLOW if request.body.count(EVIDENCE) == 2 else WORK

    return model


def delegating(subagent: Model) -> Model:
    """Has Claude Code start a background subagent, end its turn, and answer when that is back."""
    errand = {"description": "Run an errand", "prompt": ERRAND, "run_in_background": True}
    waiting = checklist({ERRAND: Call("Agent", errand)}, Say("Waiting for the subagent."))
    parent = unless(waiting, DONE, mentions("<status>completed</status>"))
    return lambda request: (parent if TASK in request.body else subagent)(request)
