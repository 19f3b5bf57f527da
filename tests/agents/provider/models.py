"""Scripted models, and outages to put in front of them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count

from provider.replies import Reply
from provider.request import Request
from provider.server import Model

Condition = Callable[[Request], bool]


def script(*replies: Reply) -> Model:
    """Gives these replies in order, and then repeats the last. One reply alone is a loop."""
    pending = list(replies)
    return lambda _request: pending.pop(0) if len(pending) > 1 else pending[0]


def checklist(steps: Mapping[str, Reply], done: Reply) -> Model:
    """Takes the first step whose key the request does not mention.

    Like a real model it knows only what it is sent, so a lost conversation repeats its steps.
    """
    return lambda request: next((steps[key] for key in steps if key not in request.body), done)


def unless(model: Model, reply: Reply, *conditions: Condition) -> Model:
    """Gives `reply` when every condition holds. They are tried in order, until one fails."""
    return lambda request: reply if all(holds(request) for holds in conditions) else model(request)


def mentions(text: str) -> Condition:
    return lambda request: text in request.body


def with_key(key: str) -> Condition:
    return lambda request: request.key == key


def for_model(name: str) -> Condition:
    return lambda request: request.model == name


def on_api(api: str) -> Condition:
    return lambda request: request.api == api


def between(start: float, end: float) -> Condition:
    """Holds from one Unix time to another."""
    return lambda request: start <= request.time < end


def first(times: int) -> Condition:
    """Holds the first few times that it is tried."""
    tried = count(1)
    return lambda _request: next(tried) <= times


def every(nth: int) -> Condition:
    """Holds each nth time that it is tried."""
    tried = count(1)
    return lambda _request: next(tried) % nth == 0


@dataclass
class Period:
    """Holds for all requests for some seconds, from the first that meets `trigger`."""

    seconds: float
    trigger: Condition
    start: float = math.inf

    @property
    def end(self) -> float:
        return self.start + self.seconds

    def __call__(self, request: Request) -> bool:
        if self.start == math.inf and self.trigger(request):
            self.start = request.time
        return self.start <= request.time < self.end
