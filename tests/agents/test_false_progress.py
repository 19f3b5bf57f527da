"""Agents that look busy and get nowhere."""

import clis
from harness import STALL, AgentTest, full_length
from provider.models import script
from provider.replies import Shell
from work import DEAD_CALL, DEAD_MCP_FLAGS, DONE, FAILING, TASK


class Loops(AgentTest):
    def setUp(self) -> None:
        super().setUp()
        self.provider.latency = 1
        self.time_limit = 90

    def stop_within_ten_repeats(self, cli: clis.Cli, *cycle: Shell, flags: str = "") -> None:
        self.model = script(*cycle * 20, DONE)
        outcome = self.run_agent(cli.command(TASK, *flags.split()), "--max-attempts", "1")
        self.assertEqual(outcome.codes, ["LOOPING"], outcome)
        self.assertNotEqual(outcome.exit_code, 0)
        self.assertLessEqual(len(self.provider.bills()), 10 * len(cycle))

    def test_claude_is_stopped(self) -> None:
        self.stop_within_ten_repeats(clis.CLAUDE, FAILING)

    def test_codex_is_stopped(self) -> None:
        self.stop_within_ten_repeats(clis.CODEX, FAILING)

    def test_codex_is_stopped_with_a_model_that_writes_no_scripts(self) -> None:
        self.stop_within_ten_repeats(clis.CODEX, FAILING, flags="--model gpt-5.5")

    def test_cycle_with_times_in_its_results_is_stopped(self) -> None:
        timed = Shell("echo 1 failed at $(date -u +%FT%TZ); false")
        self.stop_within_ten_repeats(clis.CLAUDE, FAILING, timed)

    def test_endless_loop_is_told_then_restarted_then_paused(self) -> None:
        self.wrap(clis.CLAUDE)
        self.model = script(*[FAILING] * 40, DONE)
        outcome = self.run_agent(clis.CLAUDE.command(TASK))
        self.assert_ended(outcome, "paused", ["LOOPING"] * 3, 75)
        resumed = ["--resume" in start for start in self.starts(clis.CLAUDE)]
        self.assertEqual(resumed, [False, True, False])
        self.assertEqual(len(self.provider.bills()), 8 + 2 + 8)

    def test_same_call_with_new_results_is_no_loop(self) -> None:
        self.model = script(*[Shell("printf x >>tally; cat tally")] * 15, DONE)
        self.assert_ended(self.run_agent(clis.CLAUDE.command(TASK)), "succeeded", [None])


class DeadTool(AgentTest):
    def call_it(self, stall: str) -> str:
        self.model = script(DEAD_CALL, DONE)
        command = clis.CLAUDE.command(TASK, *DEAD_MCP_FLAGS, *clis.CLAUDE.stream_flags)
        outcome = self.run_agent(command, "--stall", stall)
        self.assert_ended(outcome, "succeeded", ["STALLED", None])
        return outcome.stderr

    def test_silent_call_is_stopped(self) -> None:
        self.call_it(STALL)

    @full_length
    def test_full_length_heartbeats_earn_bounded_grace(self) -> None:
        # Claude Code's heartbeats come every 30 s, so they never leave a silence this long.
        self.time_limit = 35 * 11
        self.assertIn("tool_progress", self.call_it("35s"))
