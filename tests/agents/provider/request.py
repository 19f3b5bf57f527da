"""What an agent asked for, and what it is billed."""

import json
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import Any

from provider.replies import Call, Shell

SHELL_TOOLS = ("Bash", "bash", "exec_command", "run_shell_command")


@dataclass(frozen=True)
class Usage:
    """Tokens of four kinds that do not overlap."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def tokens(self) -> int:
        return sum(astuple(self))

    @property
    def prompt_tokens(self) -> int:
        return self.tokens - self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Request:
    """One request for a generation."""

    time: float
    """The Unix time of its arrival."""
    api: str
    """`messages`, `responses`, `chat` or `gemini`."""
    key: str
    model: str
    stream: bool
    body: str = field(repr=False)

    @cached_property
    def tools(self) -> dict[str, dict[str, Any]]:
        """The parameters of each tool on offer."""
        found = {}
        fields = json.loads(self.body)
        # Codex lists the tools of its newer models among the input, in namespaces.
        added = [tool for item in fields.get("input", []) for tool in item.get("tools", [])]
        for entry in (fields.get("tools") or []) + added:
            group = entry.get("functionDeclarations") or entry.get("tools")
            for tool in group or [entry.get("function", entry)]:
                names = ("input_schema", "parameters", "parametersJsonSchema")
                schema: dict[str, Any] = next((tool[name] for name in names if name in tool), {})
                found[tool.get("name", "")] = schema.get("properties", {})
        return found

    def usage(self) -> Usage:
        """The bill for an answer. Each kind has its own count, so that a mix-up shows."""
        prompt = len(self.body) // 4
        read = prompt // 2
        written = prompt // 8 if self.api == "messages" else 0
        return Usage(prompt - read - written, 50, read, written)

    def shell_call(self, shell: Shell) -> Call:
        """The command in the terms of this agent's shell tool."""
        if "exec" in self.tools:
            return Call("exec", _script(shell))
        tool = next((name for name in SHELL_TOOLS if name in self.tools), None)
        if tool is None:
            raise LookupError(f"no shell tool among {sorted(self.tools)}")
        parameters = self.tools[tool]
        arguments: dict[str, object] = {
            "command": shell.command,
            "cmd": shell.command,
            "description": "Run a step",
            "login": False,
            "is_background": False,
        }
        if shell.limit is not None:
            in_seconds = "in seconds" in parameters.get("timeout", {}).get("description", "")
            arguments |= {
                "timeout": shell.limit * (1 if in_seconds else 1000),
                "yield_time_ms": shell.limit * 1000,
                "initial_wait": shell.limit,
            }
        return Call(tool, {name: arguments[name] for name in arguments if name in parameters})


def _script(shell: Shell) -> str:
    """Codex's newer models reach their tools from JavaScript."""
    lines = [
        f"let r = await tools.exec_command({json.dumps({'cmd': shell.command, 'login': False})});"
    ]
    if shell.limit is not None:
        lines.insert(0, f"// @exec: {json.dumps({'yield_time_ms': shell.limit * 1000})}")
        lines.append(
            "while (r.session_id) r = await tools.write_stdin({session_id: r.session_id});"
        )
    return "\n".join([*lines, "text(r);"])
