//! Stories with their status in the body, plans and checklists.

use recoup_ledger::Finding;

use super::*;

fn finding(artifact: &Artifact) -> Result<Finding, String> {
    let plugin: SpecStatus = settings("{}").unwrap();
    plugin.0.judge(artifact).map(|(finding, _)| finding)
}

#[test]
fn a_status_in_the_body_is_read() {
    for story in [
        "# Story 1.2\n\nStatus: WORD\n\n## Story\n\nText.\n",
        "Status: WORD",
        "# Story\n**Epic:** 1  \n**Status:** WORD\n",
        "# Story\n\n- Owner: a\n- **Status**: WORD\n",
        "# Story\n\n> Status: WORD\n",
        "# Story\n\n## Status\n\nWORD\n\n## QA Results\n\nStatus: CONCERNS\n",
        "# Story\n\n## Status\n**WORD**\n---\n",
        "# Story\n\n## Status: WORD\n\n## Story\n",
        "# Story\n\n## Story\n\nText.\n\n## 📌 Status\n\nStatus: WORD\n",
        "---\ntitle: a\n---\n# Story\n\n## Metadata\n\n- Status: WORD\n",
        "# Plan\n\n## Stage 1\nStatus: Complete\n\n## Stage 2\nStatus: WORD\n",
        "## Stage 1\nStatus: Complete\n\n## Stage 2\nStatus: WORD\n",
        "# Plan\n## One\n### Status\nDone\n## Two\n### Status\nWORD\n",
    ] {
        let with = |word| story.replace("WORD", word);
        for done in ["done", "Done", "passed", "✅ Complete"] {
            assert_rescues(file(with(done)).with_before(with("In Progress")));
            assert_keeps(
                file(with(done) + "\n\nMore.\n").with_before(with(done)),
                "already",
            );
        }
        for open in ["InProgress", "Ready for Review", "done (mostly)", "blocked"] {
            assert!(finding(&file(with(open))).is_err(), "{}", with(open));
        }
        assert!(
            finding(&file(with("")).with_before(with("draft"))).is_err(),
            "{story}"
        );
    }
}

#[test]
fn the_body_must_agree_with_the_rest() {
    assert_keeps(
        file(spec(Some("done"), None) + "Status: in-progress\n"),
        "disagree",
    );
    assert_keeps(
        file(spec(Some("draft"), None) + "Status: done\n"),
        "disagree",
    );
    for other in [
        "## Status\n\nReady for Review\n",
        "## Stage 2\nStatus: pending\n",
    ] {
        assert_keeps(file(format!("Status: done\n{other}")), "not finished");
    }
    let story = "# Story\n\nStatus: done\n\n## Tasks\n\n- [x] a\n- [ ] b\n";
    assert_keeps(file(story), "1 of 2 items");
    assert_keeps(file(story).with_before("Status: draft"), "1 of 2 items");
    assert_rescues(file(story.replace("[ ]", "[x]")).with_before(story));
}

#[test]
fn a_checklist_is_finished_when_every_box_is_ticked() {
    for list in [
        "# Tasks\n\n- [X] T001 [P] a\n- [?] T002 [US1] b\n",
        "1. [x] a\n\n2. [?] b\n",
        "* [x] a\n  * [?] **b**\n",
        "## One\n+ [?] a\n## Two\n+ [x] b\n\n```\n- [ ] an example\n```\n",
    ] {
        let with = |mark| list.replace('?', mark);
        assert_rescues(file(with("x")).with_before(with(" ")));
        for open in [" ", "", "~", "-", "/"] {
            assert_keeps(file(with(open)), "1 of 2 items");
        }
    }
    assert_keeps(
        file("- [x] a\n").with_before("- [ ] a\n- [ ] b\n"),
        "removed",
    );
    assert_keeps(
        file("- [x] a\n- [x] b\n").with_before("- [x] a\n"),
        "already",
    );
    assert_keeps(file("- [x] a\n\n```\n- [ ] b\n"), "not closed");
    assert_keeps(
        file("- [x] a\n").with_before("Status: draft\n- [ ] a\n"),
        "gone",
    );
}

#[test]
fn prose_holds_no_status() {
    for readme in [
        "# Specs\n\nSet `Status: done` when a story is finished.\n",
        "# Specs\n\n```\nStatus: draft\n- [ ] a\n```\n",
        "# Specs\n\n## Status\n\nThis folder is kept up by the whole team.\n",
        "# API\n\n## Replies\n\nStatus: 200 OK\n",
        "# Links\n\n- [1] a\n- [x](x.md)\n- [P] b\n",
        "---\ntitle: a\n---\n",
    ] {
        assert_eq!(finding(&file(readme)), Ok(Finding::Nothing), "{readme}");
    }
    assert_keeps(
        file("").with_before("Status: draft\n"),
        "its status is gone",
    );
}

#[test]
fn explicit_settings_keep_their_meaning() {
    let rescues = |json, text: &str| reconcile(json, &[file(text)]).is_rescue();
    let (done, heading) = (r#"{"done": "shipped"}"#, r#"{"heading": "Result"}"#);
    assert!(rescues(done, "Status: shipped\n"));
    assert!(!rescues(done, "Status: passed\n") && !rescues(done, "- [x] a\n"));
    assert!(!rescues(heading, "Status: done\n") && !rescues(heading, "- [x] a\n"));
    assert!(!rescues(r#"{"planned": "passed"}"#, "Status: passed\n"));
}
