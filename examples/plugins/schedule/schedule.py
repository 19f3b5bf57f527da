"""A recipe that retries on a timetable which the operator writes out, such as 10 s, 1 min, 1 h."""

import json
import re
from dataclasses import dataclass

import wit_world
from componentize_py_types import Err
from wit_world.imports import context
from wit_world.imports.types import Action, ActionKind

UNIT_MS = {"ms": 1, "s": 1_000, "m": 60_000, "h": 3_600_000}
PART = r"(\d+(?:\.\d+)?) ?(ms|s|m|h) ?"
# The host treats a longer delay as a fault.
LONGEST_MS = 24 * UNIT_MS["h"]
ENDINGS = {"pause": ActionKind.PAUSE_FOR_HUMAN, "fail": ActionKind.FAIL_TERMINAL}


@dataclass(frozen=True)
class Settings:
    delays_ms: list[int]
    then: ActionKind


def parse_delay(written: object) -> int:
    """Reads "1h 30m", "90s" or a number of seconds."""
    text = written.strip().lower() if isinstance(written, str) else f"{written}s"
    if not re.fullmatch(f"({PART})+", text):
        raise ValueError(f'`delays`: {json.dumps(written)} is not a duration such as "90s"')
    millis = sum(float(number) * UNIT_MS[unit] for number, unit in re.findall(PART, text))
    if millis > LONGEST_MS:
        raise ValueError(f"`delays`: {json.dumps(written)} is more than 24 h")
    return round(millis)


def read_settings() -> Settings:
    table: dict[str, object] = json.loads(context.settings())
    delays = table.pop("delays", None)
    then = ENDINGS.get(str(table.pop("then", "pause")).lower())
    if table:
        raise ValueError(f"`{min(table)}` is not a setting of this plugin")
    if not isinstance(delays, list):
        raise ValueError('`delays` must be a list such as ["10s", "1m", "1h"]')
    if then is None:
        raise ValueError('`then` must be "pause" or "fail"')
    return Settings([parse_delay(delay) for delay in delays], then)


# componentize-py finds the exports by this class's name.
class WitWorld(wit_world.WitWorld):
    def describe(self) -> str:
        return "Retries after each delay of a list, never sooner than the server asked"

    def check_settings(self) -> None:
        try:
            read_settings()
        except ValueError as error:
            raise Err(str(error)) from None

    def apply(self, code: str, attempts: int) -> Action:
        settings = read_settings()
        retries = len(settings.delays_ms)
        # Unlike `attempts`, this starts again whenever the job gets further.
        count = context.attempts_since_progress()
        context.blame(context.Culprit.ROUTE)
        if count >= retries:
            return Action(settings.then, 0, 0, "the schedule ran out; fix the cause, then resume")
        delay_ms = max(settings.delays_ms[count], context.stated_wait_ms() or 0)
        if 0 < context.max_wait_ms() < context.ms_since_progress() + delay_ms:
            return Action(settings.then, 0, 0, "the next wait outlasts --max-wait; resume later")
        return Action(
            kind=ActionKind.RETRY_SAME_NODE,
            delay_ms=delay_ms,
            attempts_left=retries - count - 1,
            reason=f"retry {count + 1} of {retries} on the schedule; no action needed",
        )
