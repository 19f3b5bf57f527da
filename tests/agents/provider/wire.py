"""The HTTP responses that the vendors' dialects are made of."""

import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

Json = Mapping[str, object]


@dataclass(frozen=True)
class Response:
    status: int
    content_type: str
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)


def document(status: int, body: Json, headers: Mapping[str, str] | None = None) -> Response:
    return Response(status, "application/json", json.dumps(body), headers or {})


def events(frames: Iterable[Json], end: str = "") -> Response:
    """A stream of server-sent events."""
    lines = (
        (f"event: {frame['type']}\n" if "type" in frame else "") + f"data: {json.dumps(frame)}\n\n"
        for frame in frames
    )
    return Response(200, "text/event-stream", "".join(lines) + end)


def retry_after(seconds: int | None) -> dict[str, str]:
    return {} if seconds is None else {"retry-after": str(seconds)}


def fresh_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"
