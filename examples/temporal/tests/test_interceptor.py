"""Each mapping, with a worker in this process, a real server and a real replica."""

import asyncio
import contextlib
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from processes import PATIENCE, TOKEN, soon, until
from temporalio import activity, workflow
from temporalio.client import WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError, CancelledError, RetryState
from temporalio.worker import Worker

from recoup_temporal import Pauses, RecoupInterceptor, Replicas, progress

THROTTLE = "429 Too Many Requests"
OVERFLOW = "prompt is too long: 210000 tokens > 200000 maximum"
BAD_KEY = "401 Unauthorized: invalid API key"


@workflow.defn(sandboxed=False)
class OneStep:
    def __init__(self):
        self.pauses = Pauses()

    @workflow.run
    async def run(self, local, policy):
        execute = workflow.execute_local_activity if local else workflow.execute_activity
        return await self.pauses.run(
            lambda: execute(
                "step",
                start_to_close_timeout=timedelta(seconds=PATIENCE),
                retry_policy=RetryPolicy(initial_interval=timedelta(seconds=0.1), **policy),
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        )


class Recording(Replicas):
    def __init__(self, url):
        super().__init__(url, token=TOKEN, timeout=PATIENCE)
        self.requests = []

    async def decide(self, request):
        self.requests.append(request)
        return await super().decide(request)


@pytest.fixture
def running(client, replica):
    """Runs `step` as a workflow's one activity. The handle has the `requests` put to recoup."""

    @contextlib.asynccontextmanager
    async def running(step, *, url=replica, compact=None, local=False, hours=0, **policy):
        name = str(uuid.uuid4())
        with ThreadPoolExecutor(1) as threads:
            async with (
                Recording(url) as replicas,
                Worker(
                    client,
                    task_queue=name,
                    workflows=[OneStep],
                    activities=[activity.defn(name="step")(step)],
                    activity_executor=threads,
                    max_concurrent_activities=1,
                    # Cancellation arrives with a heartbeat's answer.
                    default_heartbeat_throttle_interval=timedelta(seconds=1),
                    interceptors=[
                        RecoupInterceptor(
                            replicas, compact=compact, max_wait=timedelta(hours=hours)
                        )
                    ],
                ),
            ):
                run = await client.start_workflow(
                    OneStep.run, args=[local, policy], id=name, task_queue=name
                )
                run.requests = replicas.requests
                yield run

    return running


def failing(*errors):
    """An activity that raises each of `errors` in turn, then returns its attempt's number."""
    left = [RuntimeError(error) if isinstance(error, str) else error for error in errors]

    async def step():
        if left:
            raise left.pop(0)
        return activity.info().attempt

    return step


async def failure_of(run):
    with pytest.raises(WorkflowFailureError) as caught:
        await soon(run.result())
    return caught.value.cause


async def test_each_code_has_its_own_count_and_time_adds_up(running):
    async with running(failing(f"{THROTTLE}; retry after 1 second", "odd", THROTTLE)) as run:
        assert await soon(run.result()) == 4
    assert [request["counts"] for request in run.requests] == [
        {},
        {"RATE_LIMITED": 1},
        {"RATE_LIMITED": 1, "EXECUTION_FAILED": 1},
    ]
    assert run.requests[-1]["elapsed_ms"] >= 1000


async def test_progress_refills_the_budget_even_from_a_thread(running):
    def step():
        attempt = activity.info().attempt
        if attempt == 3:
            progress()
        if attempt < 6:
            raise RuntimeError(THROTTLE)

    async with running(step) as run:
        await soon(run.result())
    recent = [request["counts_since_progress"].get("RATE_LIMITED") for request in run.requests]
    assert recent == [None, 1, None, 1, 2]
    last = run.requests[-1]
    assert last["route_has_worked"] and 0 < last["ms_since_progress"] < last["elapsed_ms"]


async def test_a_usage_window_is_waited_out_by_the_server(running):
    async def next_attempt():
        pending = (await run.describe()).raw_description.pending_activities
        return next((one for one in pending if one.attempt == 2), None)

    spent = RuntimeError("Weekly limit reached. Try again in 2 hours.")
    spent.status_code = 429
    async with running(failing(spent), hours=6) as run:
        await until(next_attempt)
    # The worker has gone, and the timer has not.
    pending = await next_attempt()
    wait = pending.next_attempt_schedule_time.seconds - pending.last_attempt_complete_time.seconds
    assert 7200 <= wait <= 7261
    assert [request["did_work"] for request in run.requests] == [False]
    await run.terminate()


async def test_a_spent_budget_fails_for_good_and_keeps_the_cause(running):
    async with running(failing(*[KeyError("odd")] * 3)) as run:
        failure = await failure_of(run)
    assert failure.retry_state == RetryState.NON_RETRYABLE_FAILURE
    assert (failure.cause.type, failure.cause.cause.type) == ("EXECUTION_FAILED", "KeyError")
    [decision] = failure.cause.details
    assert (decision["action"], decision["attempts"]) == ("fail-terminal", 1)


async def test_the_activity_sees_its_own_details_and_only_those(running):
    seen = []

    async def step():
        info = activity.info()
        seen.append(repr(info.heartbeat_details))
        if info.attempt == 1:
            progress = {"page": 1}
            activity.heartbeat("throttles the next one")
            await asyncio.sleep(0.05)
            activity.heartbeat(progress, "more")
            progress["page"] = "never sent"
        elif info.attempt == 2:
            info.heartbeat_details[0]["page"] = "never sent"
        elif info.attempt == 3:
            activity.heartbeat()
        else:
            return
        raise RuntimeError(THROTTLE)

    async with running(step) as run:
        await soon(run.result())
    assert seen == ["[]", "[{'page': 1}, 'more']", "[{'page': 1}, 'more']", "[]"]
    assert run.requests[-1]["counts"] == {"RATE_LIMITED": 2}


async def test_compaction_runs_once_for_each_overflow_even_for_a_threaded_activity(running):
    async def compact(_):
        activity.heartbeat(*activity.info().heartbeat_details, "compacted")

    def step():
        info = activity.info()
        if info.attempt < 4:
            activity.heartbeat(*info.heartbeat_details, info.attempt)
            raise RuntimeError(THROTTLE if info.attempt == 2 else OVERFLOW)
        return info.heartbeat_details

    async with running(step, compact=compact) as run:
        assert await soon(run.result()) == [1, "compacted", 2, 3, "compacted"]


async def broken_compaction(_):
    raise OSError("no summary")


@pytest.mark.parametrize("compact", [None, broken_compaction])
async def test_without_a_working_hook_compaction_is_a_plain_retry(running, compact):
    async with running(failing(OVERFLOW), compact=compact) as run:
        assert await soon(run.result()) == 2


async def test_with_no_replica_the_retry_policy_applies(running, dead_replica):
    # recoup would pause at the first of these.
    async with running(failing(*[BAD_KEY] * 9), url=dead_replica, maximum_attempts=3) as run:
        failure = await failure_of(run)
    assert failure.retry_state == RetryState.MAXIMUM_ATTEMPTS_REACHED
    assert (failure.cause.type, failure.cause.message) == ("RuntimeError", BAD_KEY)
    assert len(run.requests) == 3


async def test_the_retry_policy_still_caps_the_attempts(running):
    async with running(failing(*[THROTTLE] * 3), maximum_attempts=2) as run:
        failure = await failure_of(run)
    assert failure.retry_state == RetryState.MAXIMUM_ATTEMPTS_REACHED
    assert failure.cause.type == "RATE_LIMITED"


async def test_what_the_activity_or_its_policy_has_settled_stands(running):
    own_delay = ApplicationError(BAD_KEY, next_retry_delay=timedelta(seconds=0.1))
    final = ApplicationError(THROTTLE, type="Final", non_retryable=True)
    for last, name in [(final, "Final"), (KeyError(THROTTLE), "KeyError")]:
        async with running(failing(own_delay, last), non_retryable_error_types=["KeyError"]) as run:
            assert (await failure_of(run)).cause.type == name
        assert run.requests == []


async def test_a_local_activity_is_left_to_temporal(running):
    async with running(failing(BAD_KEY), local=True) as run:
        assert await soon(run.result()) == 2
    assert run.requests == []


@pytest.mark.parametrize("threaded", [False, True])
async def test_cancellation_passes_through(running, threaded):
    began = []

    async def on_the_loop():
        began.append(True)
        while True:
            activity.heartbeat()
            await asyncio.sleep(0.05)

    def in_a_thread():
        began.append(True)
        while True:
            activity.heartbeat()
            time.sleep(0.05)

    async with running(in_a_thread if threaded else on_the_loop) as run:
        await until(lambda: asyncio.sleep(0, began))
        await run.cancel()
        assert isinstance(await failure_of(run), CancelledError)
    assert run.requests == []


async def test_a_spent_throttle_pauses_and_a_paused_workflow_can_be_cancelled(running):
    async with running(failing(*[THROTTLE] * 9)) as run:
        [pause] = await until(lambda: run.query("paused"))
        assert (pause["code"], pause["attempts"]) == ("RATE_LIMITED", 3)
        await run.cancel()
        assert isinstance(await failure_of(run), CancelledError)
    assert len(run.requests) == 4


async def test_a_signal_that_beats_the_pause_is_not_lost(running):
    began, signalled = asyncio.Event(), asyncio.Event()

    async def step():
        if not began.is_set():
            began.set()
            await signalled.wait()
            raise RuntimeError(BAD_KEY)
        return "done"

    async with running(step) as run:
        await soon(began.wait())
        await run.signal("resume")
        signalled.set()
        assert await soon(run.result()) == "done"
