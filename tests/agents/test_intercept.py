"""An unchanged loop script, recovered call by call with --intercept."""

import shlex
import time

import clis
from harness import full_length
from provider.models import Condition, every, for_model, unless, with_key
from provider.replies import Fault, Refusal
from routes import FOUR_HOURS, SMALL, SPARE, TO_CODEX, RouteTest
from work import ANSWER, MID_TASK, SONNET, steps, story

STORIES = 3


class LoopScript(RouteTest):
    def loop(self, *last: str | list[str]) -> list[str]:
        calls = (clis.CLAUDE.command(story(n), "--model", SONNET) for n in range(1, STORIES + 1))
        return self.shell_script("echo started >>starts", *calls, *last)

    def finish(self, loop: list[str], *flags: str) -> None:
        outcome = self.run_agent(loop, "--intercept", *flags)
        self.assert_ended(outcome, "succeeded", [None])
        self.assertEqual(set(outcome.stdout.split()), {ANSWER})
        self.assertEqual((self.work / "starts").read_text(), "started\n")

    def finish_despite(self, refusal: Refusal, condition: Condition, *flags: str) -> None:
        self.model = unless(steps(), refusal, MID_TASK, condition)
        self.finish(self.loop(), *flags)
        self.assert_steps_ran_once(stories=STORIES)

    def test_each_call_is_continued(self) -> None:
        self.finish_despite(Fault.OVERLOAD, every(3))

    def test_piped_prompt_and_captured_answer(self) -> None:
        self.model = unless(steps(), Fault.OVERLOAD, MID_TASK, every(3))
        call = 'answer=$(echo {} | {}); echo "$answer"'
        agents = enumerate((clis.CLAUDE, clis.CODEX, clis.PI), 1)
        calls = (call.format(story(n), shlex.join(cli.headless)) for n, cli in agents)
        self.finish(self.shell_script("echo started >>starts", *calls))
        self.assert_steps_ran_once(stories=STORIES)

    def test_calls_change_model(self) -> None:
        fallback = ("--fallback", f"--model {SMALL}")
        self.finish_despite(Fault.NO_SUCH_MODEL, for_model(SONNET), *fallback)

    def test_calls_change_key(self) -> None:
        self.env["SPARE"] = SPARE
        fallback = ("--fallback", "ANTHROPIC_API_KEY=$SPARE")
        self.finish_despite(Fault.BAD_KEY, with_key(clis.KEY), *fallback)

    def test_codex_takes_over_on_a_window(self) -> None:
        self.close_claudes_window(FOUR_HOURS)
        self.finish(self.loop(), *TO_CODEX)
        self.assert_codex_took_over(STORIES)

    @full_length
    def test_full_length_return_to_claude_after_the_reset(self) -> None:
        reset = self.close_claudes_window(180)
        self.time_limit = 600
        # Silent for less than the default stall timeout, and past any margin after the reset.
        pause = f"sleep {reset + 300 - int(time.time())}"
        last = clis.CLAUDE.command(story(STORIES + 1), "--model", SONNET)
        self.finish(self.loop(pause, last), *TO_CODEX)
        self.assertEqual(self.apis(STORIES), ["responses"] * 4)
        self.assertEqual(self.apis(STORIES + 1), ["messages"] * 4)

    def test_pause_of_a_call_pauses_the_script(self) -> None:
        self.model = unless(steps(), Fault.BAD_KEY, MID_TASK)
        # This loop ignores failures, and would burn through every story.
        calls = (clis.CLAUDE.command(story(n)) for n in range(1, STORIES + 1))
        outcome = self.run_agent(self.shell_script("set +e", *calls, "true"), "--intercept")
        self.assert_ended(outcome, "paused", exit_code=75)
        self.assertEqual(self.apis(STORIES), [])
