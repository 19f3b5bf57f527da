"""Anthropic's Messages API."""

import json
from dataclasses import replace

from provider.replies import Call, Fault, Refusal, Say, Throttle, WindowClosed
from provider.request import Request
from provider.wire import Json, Response, document, events, fresh_id, retry_after


def answer(request: Request, reply: Say | Call) -> Response:
    block: Json
    if isinstance(reply, Say):
        block, stop = {"type": "text", "text": reply.text}, "end_turn"
        empty: Json = {"text": ""}
        delta = {"type": "text_delta", "text": reply.text}
    else:
        call = {"id": fresh_id("toolu"), "name": reply.tool, "input": reply.arguments}
        block, stop, empty = {"type": "tool_use", **call}, "tool_use", {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}

    billed = request.usage()
    usage = {
        "input_tokens": billed.input_tokens,
        "output_tokens": billed.output_tokens,
        "cache_read_input_tokens": billed.cache_read_tokens,
        "cache_creation_input_tokens": billed.cache_write_tokens,
    }
    message = {"id": fresh_id("msg"), "type": "message", "role": "assistant"}
    message["model"] = request.model
    if request.stream:
        # The count of output tokens is final only in the last event.
        opening = {**message, "content": [], "usage": {**usage, "output_tokens": 1}}
        response = events(
            [
                {"type": "message_start", "message": opening},
                {"type": "content_block_start", "index": 0, "content_block": {**block, **empty}},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
                {"type": "message_stop"},
            ]
        )
    else:
        whole = {**message, "content": [block], "stop_reason": stop, "usage": usage}
        response = document(200, whole)
    return replace(response, headers={"request-id": fresh_id("req")})


def refuse(request: Request, refusal: Refusal) -> Response:
    def error(status: int, kind: str, text: str, headers: dict[str, str] | None = None) -> Response:
        body = {"type": "error", "error": {"type": kind, "message": text}}
        return document(status, body, headers)

    match refusal:
        case Throttle(seconds):
            text = "This request would exceed your rate limit of 50 requests per minute."
            return error(429, "rate_limit_error", text, retry_after(seconds))
        case WindowClosed(resets_at):
            headers = {
                "anthropic-ratelimit-unified-status": "rejected",
                "anthropic-ratelimit-unified-reset": str(resets_at),
                "anthropic-ratelimit-unified-representative-claim": "five_hour",
                "anthropic-ratelimit-unified-5h-status": "rejected",
                "anthropic-ratelimit-unified-5h-reset": str(resets_at),
                "anthropic-ratelimit-unified-5h-utilization": "1.0",
                **retry_after(resets_at - int(request.time)),
            }
            text = "This request would exceed your account's rate limit. Please try again later."
            return error(429, "rate_limit_error", text, headers)
        case Fault.BAD_KEY:
            return error(401, "authentication_error", "invalid x-api-key")
        case Fault.OVERFLOW:
            text = "prompt is too long: 210000 tokens > 200000 maximum"
            return error(400, "invalid_request_error", text)
        case Fault.NO_SUCH_MODEL:
            return error(404, "not_found_error", f"model: {request.model}")
        case Fault.BROKEN_HISTORY:
            text = (
                "messages.2: `tool_use` ids were found without `tool_result` blocks "
                "immediately after: toolu_1."
            )
            return error(400, "invalid_request_error", text)
        case Fault.CONTENT_REFUSED:
            return error(400, "invalid_request_error", "Output blocked by content filtering policy")
        case _:
            return error(529, "overloaded_error", "Overloaded")
