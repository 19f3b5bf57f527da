//! Files as agents and editors really write them.

use super::*;

fn section(body: &str) -> Artifact {
    file(format!("# Story\n\n## Auto Run Result\n{body}\n"))
}

#[test]
fn the_status_line_may_be_dressed_up() {
    for line in [
        "STATUS: Done",
        "status:done",
        "- Status: done",
        "1. **Status:** done",
        "* **Status**: `done`",
        "**Status: done**",
        "`Status: done`",
        "__Status:__ _done_.",
        "Status: ✅ done",
        "Status: done <!-- or blocked -->",
        "### Status: done",
        "Status: done\n---",
        "Summary: fine  \nStatus: done\nTests: 12",
        "- Outcome\n  - Status: done",
        "Status: done\n\nStatus: blocked",
    ] {
        assert_rescues(section(line));
    }
}

#[test]
fn the_heading_and_front_matter_may_be_in_any_case() {
    assert_rescues(file(DONE.to_uppercase()));
    for heading in [
        "## auto run result ##",
        "## **Auto-Run Result:**",
        "Auto Run Result\n---",
    ] {
        assert_rescues(file(format!("{heading}\nStatus: done\n")));
    }
}

#[test]
fn other_status_lines_do_not_count() {
    for body in [
        "Status: blocked\n\nStatus: done",
        "Build status: done",
        "## Next\nStatus: done",
        "#\nStatus: done",
        "> Status: done",
        "<!--\n\nStatus: done\n\n-->",
        "Status: <del>done</del>",
        "Status: done\n\n## Auto Run Result\nStatus: blocked",
        "Status: done\n\n</details>\n## Auto Run Result\nStatus: blocked",
    ] {
        assert_keeps(section(body), "story.md");
    }
    for heading in ["### Auto Run Result", "## Auto Run Results"] {
        assert_keeps(file(format!("{heading}\n\nStatus: done\n")), "no result");
    }
}

#[test]
fn code_does_not_count() {
    for code in [
        "```\nX\n```",
        "~~~md\nX\n~~~",
        "````\n```\nX\n```\n````",
        "```\n~~~\nX\n```",
    ] {
        let example = |status| code.replace('X', &spec(None, Some(status)));
        assert_keeps(file(example("done")), "no result");
        assert_rescues(file(format!("{DONE}\n{}", example("blocked"))));
        let line = code.replace('X', "Status: blocked");
        assert_rescues(section(&format!("{line}\nStatus: done")));
    }
    assert_keeps(section("\n    Status: done"), "status");
    assert_keeps(
        section("- Example:\n  ```\n  Status: done\n  ```"),
        "status",
    );
}

#[test]
fn an_open_fence_is_a_torn_file() {
    assert_keeps(file(format!("{DONE}\n```\ntest a ... ok\n")), "not closed");
    assert_rescues(file(format!("{DONE}\n<details>\n</details>")));
}

#[test]
fn windows_encodings_and_line_ends_are_read() {
    for text in [DONE, &spec(None, Some("done")), &spec(Some("done"), None)] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 =
            |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        assert_rescues(file(text.replace('\n', "\r\n")));
        assert_rescues(file(text.replace('\n', "\r")));
        assert_rescues(file(marked.clone()));
        assert_rescues(file(utf16(u16::to_le_bytes)));
        assert_rescues(file(utf16(u16::to_be_bytes)));
        assert_keeps(file(text).with_before(utf16(u16::to_le_bytes)), "already");
        assert_keeps(file(&utf16(u16::to_le_bytes)[2..]), "not UTF-8");
    }
}

#[test]
fn a_file_cut_inside_a_character_keeps() {
    let text = format!("{DONE}✅");
    for cut in 1..3 {
        assert_keeps(
            file(&text.as_bytes()[..text.len() - cut]),
            "cut inside a character",
        );
    }
}

#[test]
fn long_blocks_are_followed() {
    for filler in [
        "prose\n",
        "- `item`\n",
        "| a | <b> |\n",
        "> quoted\n",
        "  indented\n",
        "\n",
        "x",
    ] {
        let filler = filler.repeat(150_000 / filler.len());
        assert_rescues(file(format!("{filler}\n{}", spec(None, Some("done")))));
        for (open, close) in [("````", "````"), ("<!--", "-->")] {
            let example = spec(None, Some("blocked"));
            assert_rescues(file(format!(
                "{DONE}{open}\n{filler}\n```\n{example}{close}\n"
            )));
        }
    }
}

#[test]
fn a_fence_may_hold_any_amount_of_markup() {
    let data = "  [\"é_\", \"<b>\"],\n".repeat(100_000);
    assert_rescues(section(&format!("```json\n[\n{data}]\n```\nStatus: done")));
}

#[test]
fn a_status_in_almost_the_right_form_can_object_but_not_rescue() {
    for body in [
        "## Auto Run Result\n❌ Status: WORD",
        "## Auto Run Result\n-\u{a0}**Status:** WORD",
        "## Auto Run Result\nFinal status - WORD",
        "## Auto Run Result\n| Status | WORD |",
        "## Auto Run Result\n### Status\nWORD",
        "### Auto Run Result\nStatus: WORD",
        "## 🚫 Auto Run Results (attempt 2)\nStatus: WORD",
        "##\u{a0}Auto Run Result\n\nStatus: WORD",
    ] {
        let with = |front, word| {
            file(format!(
                "{}{}\n",
                spec(front, None),
                body.replace("WORD", word)
            ))
        };
        assert_keeps(with(Some("done"), "blocked"), "looks like a result");
        assert_rescues(with(Some("done"), "done"));
        assert_keeps(with(None, "done"), "");
    }
}
