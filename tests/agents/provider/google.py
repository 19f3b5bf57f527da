"""Google's Gemini API."""

from provider.replies import Call, Fault, Refusal, Say, Throttle, WindowClosed
from provider.request import Request
from provider.wire import Json, Response, document, events

RPC = "type.googleapis.com/google.rpc"


def _generated(request: Request, body: Json) -> Response:
    return events([body]) if request.stream else document(200, body)


def answer(request: Request, reply: Say | Call) -> Response:
    part: Json
    if isinstance(reply, Say):
        part = {"text": reply.text}
    else:
        part = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    billed = request.usage()
    thoughts = billed.output_tokens // 5
    usage = {
        "promptTokenCount": billed.prompt_tokens,
        "cachedContentTokenCount": billed.cache_read_tokens,
        "candidatesTokenCount": billed.output_tokens - thoughts,
        "thoughtsTokenCount": thoughts,
        "totalTokenCount": billed.tokens,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return _generated(
        request, {"candidates": [candidate], "usageMetadata": usage, "modelVersion": request.model}
    )


def refuse(request: Request, refusal: Refusal) -> Response:
    def error(code: int, status: str, text: str, *details: Json) -> Response:
        body = {"code": code, "status": status, "message": text, "details": details}
        return document(code, {"error": body})

    def delay(seconds: int) -> Json:
        return {"@type": f"{RPC}.RetryInfo", "retryDelay": f"{seconds}s"}

    match refusal:
        case Throttle(None):
            return error(429, "RESOURCE_EXHAUSTED", "Resource exhausted. Please try again later.")
        case Throttle(int(seconds)):
            violation = {"quotaId": "GenerateRequestsPerMinutePerProjectPerModel"}
            quota = {"@type": f"{RPC}.QuotaFailure", "violations": [violation]}
            text = (
                "You exceeded your current quota, please check your plan and billing details. "
                f"Please retry in {seconds}s."
            )
            return error(429, "RESOURCE_EXHAUSTED", text, quota, delay(seconds))
        case WindowClosed(resets_at):
            wait = resets_at - int(request.time)
            text = (
                "You have exhausted your capacity on this model. Your quota will reset after "
                f"{wait // 3600}h{wait // 60 % 60}m{wait % 60}s."
            )
            return error(429, "RESOURCE_EXHAUSTED", text, delay(wait))
        case Fault.BAD_KEY:
            reason = {"@type": f"{RPC}.ErrorInfo", "reason": "API_KEY_INVALID"}
            text = "API key not valid. Please pass a valid API key."
            return error(400, "INVALID_ARGUMENT", text, reason)
        case Fault.OVERFLOW:
            text = (
                "The input token count (1100000) exceeds the maximum number of tokens "
                "allowed (1048576)."
            )
            return error(400, "INVALID_ARGUMENT", text)
        case Fault.NO_SUCH_MODEL:
            text = f"models/{request.model} is not found for API version v1beta."
            return error(404, "NOT_FOUND", text)
        case Fault.BROKEN_HISTORY:
            text = (
                "Please ensure that function response turn comes right after a function call turn."
            )
            return error(400, "INVALID_ARGUMENT", text)
        case Fault.CONTENT_REFUSED:
            return _generated(request, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})
        case _:
            return error(503, "UNAVAILABLE", "The model is overloaded. Please try again later.")
