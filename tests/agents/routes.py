"""What the scenarios of fallbacks and of --intercept share."""

import shlex
import time

import clis
from harness import AgentTest
from provider.models import Period, between, mentions, on_api, unless
from provider.replies import WindowClosed
from work import parts, story, story_of

TO_CODEX = ("--fallback", shlex.join(clis.CODEX.headless))
FOUR_HOURS = 4 * 3600
SMALL = "claude-haiku-4-5"
SPARE = "spare-fake-key"


class RouteTest(AgentTest):
    def close_claudes_window(self, seconds: int) -> int:
        """Closes it once the first story has written two of its files. Returns the reset."""
        self.use_defaults()
        self.env.update(clis.CLAUDE_SUBSCRIPTION)
        reset = int(time.time()) + seconds
        closed = Period(seconds, mentions("part-1b.txt"))
        conditions = (on_api("messages"), closed, between(0, reset))
        self.model = unless(parts(self.work), WindowClosed(reset), *conditions)
        return reset

    def apis(self, number: int) -> list[str]:
        """Where each request of a story went."""
        return [entry.request.api for entry in self.log if story_of(entry.request) == number]

    def assert_codex_took_over(self, stories: int) -> None:
        # Claude: two files and the refusal. Codex: the third file and the answer.
        self.assertEqual(self.apis(1), ["messages"] * 3 + ["responses"] * 2)
        self.assertLess(self.log[3].request.time - self.log[2].request.time, 15)
        self.assertIn(story(1), self.log[3].request.body)
        for number in range(2, stories + 1):
            self.assertEqual(self.apis(number), ["responses"] * 4)
        self.assert_parts_written_once(stories)
