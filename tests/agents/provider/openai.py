"""OpenAI's Responses and Chat Completions APIs."""

import json

from provider.replies import Call, Fault, Refusal, Say, Throttle, WindowClosed
from provider.request import Request
from provider.wire import Json, Response, document, events, fresh_id, retry_after


def answer(request: Request, reply: Say | Call) -> Response:
    return _response(request, reply) if request.api == "responses" else _chat(request, reply)


def _usage(request: Request, prompt: str, output: str) -> Json:
    billed = request.usage()
    return {
        f"{prompt}_tokens": billed.prompt_tokens,
        f"{prompt}_tokens_details": {"cached_tokens": billed.cache_read_tokens},
        f"{output}_tokens": billed.output_tokens,
        f"{output}_tokens_details": {"reasoning_tokens": billed.output_tokens // 5},
        "total_tokens": billed.tokens,
    }


def _function(call: Call) -> Json:
    return {"name": call.tool, "arguments": json.dumps(call.arguments)}


def _response(request: Request, reply: Say | Call) -> Response:
    item: Json
    if isinstance(reply, Say):
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "id": fresh_id("msg"), "role": "assistant", "content": content}
    elif isinstance(reply.arguments, str):
        call = {"call_id": fresh_id("call"), "name": reply.tool, "input": reply.arguments}
        item = {"type": "custom_tool_call", **call}
    else:
        item = {"type": "function_call", "call_id": fresh_id("call"), **_function(reply)}
    response = {"id": fresh_id("resp"), "model": request.model}
    usage = _usage(request, "input", "output")
    return events(
        [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {**response, "usage": usage}},
        ]
    )


def _chat(request: Request, reply: Say | Call) -> Response:
    message: Json
    if isinstance(reply, Say):
        message, stop = {"role": "assistant", "content": reply.text}, "stop"
    else:
        call = {"index": 0, "id": fresh_id("call"), "type": "function"}
        calls = [{**call, "function": _function(reply)}]
        message, stop = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
    head = {"id": fresh_id("chatcmpl"), "created": int(request.time), "model": request.model}
    usage = _usage(request, "prompt", "completion")
    if not request.stream:
        choices = [{"index": 0, "message": message, "finish_reason": stop}]
        return document(
            200, {**head, "object": "chat.completion", "choices": choices, "usage": usage}
        )
    head["object"] = "chat.completion.chunk"
    return events(
        [
            {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}]},
            {**head, "choices": [], "usage": usage},
        ],
        end="data: [DONE]\n\n",
    )


def refuse(request: Request, refusal: Refusal) -> Response:
    def error(status: int, code: str, text: str, headers: dict[str, str] | None = None) -> Response:
        kind = {429: "requests", 503: "server_error"}.get(status, "invalid_request_error")
        body = {"message": text, "type": kind, "param": None, "code": code}
        return document(status, {"error": body}, headers)

    def failed(status: int, code: str, text: str) -> Response:
        """The Responses API reports these inside a stream that has begun."""
        if request.api != "responses":
            return error(status, code, text)
        response = {"id": fresh_id("resp")}
        failure = {**response, "error": {"code": code, "message": text}}
        return events(
            [
                {"type": "response.created", "response": response},
                {"type": "response.failed", "response": failure},
            ]
        )

    match refusal:
        case Throttle(seconds):
            text = f"Rate limit reached for {request.model} on requests per min (RPM): Limit 500."
            text += "" if seconds is None else f" Please try again in {seconds}s."
            return error(429, "rate_limit_exceeded", text, retry_after(seconds))
        case WindowClosed(resets_at):
            spent = {
                "type": "usage_limit_reached",
                "message": "The usage limit has been reached",
                "plan_type": "plus",
                "resets_at": resets_at,
                "resets_in_seconds": resets_at - int(request.time),
            }
            headers = {
                "x-codex-primary-used-percent": "100",
                "x-codex-primary-window-minutes": "300",
                "x-codex-primary-reset-at": str(resets_at),
            }
            return document(429, {"error": spent}, headers)
        case Fault.BAD_KEY:
            return error(401, "invalid_api_key", "Incorrect API key provided")
        case Fault.OVERFLOW:
            text = (
                "Your input exceeds the context window of this model."
                if request.api == "responses"
                else "This model's maximum context length is 128000 tokens. However, your messages "
                "resulted in 130000 tokens. Please reduce the length of the messages."
            )
            return failed(400, "context_length_exceeded", text)
        case Fault.NO_SUCH_MODEL:
            text = f"The model `{request.model}` does not exist or you do not have access to it."
            return error(404, "model_not_found", text)
        case Fault.BROKEN_HISTORY:
            return error(400, "invalid_value", "No tool output found for function call call_1.")
        case Fault.CONTENT_REFUSED:
            text = (
                "Invalid prompt: your prompt was flagged as potentially violating our usage policy."
            )
            return failed(400, "invalid_prompt", text)
        case _:
            return failed(503, "server_is_overloaded", "The server is overloaded.")
