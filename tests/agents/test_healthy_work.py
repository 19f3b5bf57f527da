"""Work that is slow or silent, and must not be killed."""

import time

import clis
from harness import STALL, AgentTest, full_length
from provider.models import first, script, unless
from provider.replies import Throttle
from work import ANSWER, DONE, MID_TASK, TASK, delegating, slow_call, steps

# Seconds: over twice `STALL`, and under the 30 for which Codex holds a call open.
SLOW = 26


class Scripts(AgentTest):
    def work_in_a_script(self, count: int, latency: int, *flags: str) -> None:
        self.model = steps(count)
        self.provider.latency = latency
        outcome = self.run_agent(self.shell_script(clis.CLAUDE.command(TASK)), *flags)
        self.assert_ended(outcome, "succeeded", [None])
        self.assert_steps_ran_once(count)

    def test_claude_in_a_script(self) -> None:
        self.work_in_a_script(8, 3, "--stall", STALL)

    @full_length
    def test_full_length_claude_in_a_script(self) -> None:
        self.use_defaults()
        self.time_limit = 900
        self.work_in_a_script(35, 20)

    def test_codex_waits_for_a_stdin_that_never_ends(self) -> None:
        self.model = script(DONE)
        with self.running("run", "--stall", STALL, "--", *clis.CODEX.command(TASK)) as process:
            self.assertEqual(process.wait(self.time_limit), 0)


class LongCalls(AgentTest):
    def call(self, cli: clis.Cli, seconds: int, limit: int, *flags: str) -> None:
        self.model = slow_call(seconds, limit)
        self.env["BASH_MAX_TIMEOUT_MS"] = str(limit * 1000)
        outcome = self.run_agent(cli.command(TASK), *flags)
        self.assert_ended(outcome, "succeeded", [None])
        self.assert_steps_ran_once(1)

    def test_claude(self) -> None:
        self.call(clis.CLAUDE, SLOW, 120, "--stall", STALL)

    def test_codex(self) -> None:
        self.call(clis.CODEX, SLOW, 120, "--stall", STALL)

    def test_opencode(self) -> None:
        self.call(clis.OPENCODE, SLOW, 120, "--stall", STALL)

    def test_copilot(self) -> None:
        self.call(clis.COPILOT, SLOW, 120, "--stall", STALL)

    def test_pi(self) -> None:
        self.call(clis.PI, SLOW, 120, "--stall", STALL)

    def test_qwen(self) -> None:
        self.call(clis.QWEN, SLOW, 120, "--stall", STALL)

    @full_length
    def test_full_length_claude(self) -> None:
        self.use_defaults()
        self.time_limit = 900
        self.call(clis.CLAUDE, 700, 1800)


class Waits(AgentTest):
    def wait_out(self, cli: clis.Cli, *flags: str) -> None:
        self.use_defaults()
        self.model = unless(steps(), Throttle(retry_after=SLOW), MID_TASK, first(1))
        outcome = self.run_agent(cli.command(TASK, *flags), "--stall", STALL)
        self.assert_ended(outcome, "succeeded", [None])
        self.assert_steps_ran_once()

    def test_codex_waits_out_a_retry_after(self) -> None:
        self.wait_out(clis.CODEX)

    def test_claude_waits_out_a_retry_after(self) -> None:
        self.wait_out(clis.CLAUDE, *clis.CLAUDE.stream_flags)

    def test_claude_waits_for_its_background_subagent(self) -> None:
        self.model = delegating(slow_call(SLOW, 120))
        started = time.monotonic()
        command = clis.CLAUDE.command(TASK, *clis.CLAUDE.stream_flags)
        outcome = self.run_agent(command, "--stall", STALL)
        self.assert_ended(outcome, "succeeded", [None])
        self.assertGreater(time.monotonic() - started, SLOW)
        self.assertIn(ANSWER, outcome.stdout.splitlines()[-1])
        self.assert_steps_ran_once(1)
