"""A run leaves a closed route for another agent, model or key, and later comes back."""

import shlex
import time

import clis
from harness import AgentTest, full_length
from provider.models import for_model, on_api, script, unless, with_key
from provider.replies import Fault, Refusal, Throttle, WindowClosed
from routes import FOUR_HOURS, SMALL, SPARE, TO_CODEX, RouteTest
from work import ANSWER, DONE, MID_TASK, SONNET, TASK, steps, story


class OtherAgent(RouteTest):
    def test_codex_finishes_claudes_task(self) -> None:
        self.close_claudes_window(FOUR_HOURS)
        self.wrap(clis.CODEX)
        outcome = self.run_agent(clis.CLAUDE.command(story(1)), *TO_CODEX)
        self.assert_ended(outcome, "succeeded", ["USAGE_LIMIT_BLOCKED", None])
        self.assertEqual(outcome.each("route"), ["claude", "codex"])
        self.assert_codex_took_over(stories=1)
        self.assertNotRegex(self.starts(clis.CODEX)[0], "--permission-mode|--allowedTools")

    def test_codex_gets_a_task_that_came_on_stdin(self) -> None:
        self.close_claudes_window(FOUR_HOURS)
        outcome = self.run_agent(clis.CLAUDE.headless, *TO_CODEX, stdin=story(1))
        self.assert_ended(outcome, "succeeded", ["USAGE_LIMIT_BLOCKED", None])
        self.assert_codex_took_over(stories=1)

    def test_every_other_agent_can_take_over(self) -> None:
        others = (clis.GEMINI, clis.OPENCODE, clis.COPILOT, clis.PI, clis.QWEN, clis.AIDER)
        self.model = unless(script(DONE), Fault.BAD_KEY, on_api("messages"))
        for cli in others:
            with self.subTest(cli.name):
                fallback = ("--fallback", shlex.join(cli.headless))
                outcome = self.run_agent(clis.CLAUDE.command(TASK), *fallback)
                self.assert_ended(outcome, "succeeded", ["AUTH_FAILED", None])
                self.assertIn(ANSWER, outcome.stdout)
                self.assert_last_request(the_task=1)

    def test_later_stories_go_back_to_claude_after_the_reset(self) -> None:
        # A route that opens within two minutes is waited for.
        reset = self.close_claudes_window(140)

        def run(number: int) -> None:
            outcome = self.run_agent(clis.CLAUDE.command(story(number)), *TO_CODEX)
            self.assert_ended(outcome, "succeeded")

        run(1)
        run(2)
        self.assert_codex_took_over(stories=2)
        time.sleep(max(0, reset - time.time()))
        # The route stays closed for a margin after the stated reset.
        for number in range(3, 23):
            run(number)
            if set(self.apis(number)) == {"messages"}:
                return
            time.sleep(15)
        self.fail("five minutes after the reset, stories still go to Codex")

    def test_window_beyond_max_wait_is_asked_once(self) -> None:
        self.close_claudes_window(3 * 24 * 3600)
        for number, status, exit_code in ((1, "failed", 1), (2, "paused", 75), (3, "paused", 75)):
            outcome = self.run_agent(clis.CLAUDE.command(story(number)))
            self.assert_ended(outcome, status, exit_code=exit_code)
            self.assertIsNotNone(outcome.report["resume_at"])
        self.assertEqual(self.apis(2) + self.apis(3), [])

    def test_safety_refusal_is_sent_nowhere_again(self) -> None:
        self.model = unless(steps(), Fault.CONTENT_REFUSED, MID_TASK)
        self.wrap(clis.CLAUDE)
        outcome = self.run_agent(clis.CLAUDE.command(TASK), *TO_CODEX)
        self.assert_ended(outcome, "paused", ["CONTENT_REFUSED"], 75)
        self.assertEqual(len(self.starts(clis.CLAUDE)), 1)
        self.assertEqual(set(self.apis(1)), {"messages"})


class SameConversation(AgentTest):
    def change_model(self, cli: clis.Cli, refusal: Refusal, large: str, small: str) -> None:
        self.use_defaults()
        self.env.update(clis.CLAUDE_SUBSCRIPTION)
        self.model = unless(steps(), refusal, for_model(large), MID_TASK)
        command = cli.command(TASK, "--model", large)
        outcome = self.run_agent(command, "--fallback", f"--model {small}")
        self.assert_ended(outcome, "succeeded")
        self.assertEqual(outcome.each("route")[-1], f"{cli.name} {small}")
        self.assertEqual(self.log[-1].request.model, small)
        self.assert_last_request(the_task=1, step_1_done=1)
        self.assert_steps_ran_once()

    def test_claude_changes_model_on_a_window(self) -> None:
        window = WindowClosed(int(time.time()) + FOUR_HOURS)
        self.change_model(clis.CLAUDE, window, SONNET, SMALL)

    def test_codex_changes_model_when_one_is_retired(self) -> None:
        self.change_model(clis.CODEX, Fault.NO_SUCH_MODEL, "large", "small")

    def test_codexs_own_long_wait_is_cut_short(self) -> None:
        self.time_limit = 240
        self.change_model(clis.CODEX, Throttle(retry_after=600), "large", "small")

    @full_length
    def test_full_length_claude_changes_model_in_an_overload(self) -> None:
        self.time_limit = 240
        self.change_model(clis.CLAUDE, Fault.OVERLOAD, SONNET, SMALL)

    def change_key(self, cli: clis.Cli, variable: str) -> None:
        self.model = unless(steps(), Fault.BAD_KEY, with_key(clis.KEY), MID_TASK)
        self.env["SPARE"] = SPARE
        outcome = self.run_agent(cli.command(TASK), "--fallback", f"{variable}=$SPARE")
        self.assert_ended(outcome, "succeeded", ["AUTH_FAILED", None])
        self.assertEqual(self.log[-1].request.key, SPARE)
        self.assert_last_request(the_task=1, step_1_done=1)
        self.assert_steps_ran_once()
        for path in filter(lambda path: path.is_file(), (self.root / "state").rglob("*")):
            self.assertFalse(clis.KEY.encode() in path.read_bytes(), f"a key is in {path}")

    def test_claude_changes_key(self) -> None:
        self.change_key(clis.CLAUDE, "ANTHROPIC_API_KEY")

    def test_codex_changes_key(self) -> None:
        self.change_key(clis.CODEX, "MOCK_API_KEY")
