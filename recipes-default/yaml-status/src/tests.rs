use super::*;

const BOARD: &str = "# status: as the scrum master left it
generated: 2026-03-01
project: notes
development_status:
  epic-1: EPIC
  1-1-list: done # merged
  1-2-rename: STORY
  epic-1-retrospective: optional
";

fn board(epic: &str, story: &str) -> String {
    BOARD.replace("EPIC", epic).replace("STORY", story)
}

fn finding(now: &str, before: Option<&str>) -> Result<Finding, String> {
    let artifact = Artifact {
        before: before.map(Into::into),
        ..Artifact::new("a.yaml", now)
    };
    judge(&artifact).map(|(finding, _)| finding)
}

fn is_new(now: &str, before: Option<&str>) -> bool {
    matches!(finding(now, before), Ok(Finding::New(_)))
}

#[test]
fn a_board_is_finished_when_every_item_is() {
    let before = board("in-progress", "review");
    for epic in ["done", "'Done'", "contexted"] {
        assert!(is_new(&board(epic, "done"), Some(&board(epic, "review"))));
    }
    for (epic, story) in [
        ("done", "review"),
        ("backlog", "done"),
        ("done", ""),
        ("done", "optional"),
        ("done", "{status: blocked}"),
    ] {
        assert!(
            finding(&board(epic, story), Some(&before)).is_err(),
            "{story}"
        );
    }
    assert!(is_new(&board("done", "{status: done}"), Some(&before)));
    let done = board("done", "done");
    assert!(!is_new(&format!("{done}# note\n"), Some(&done)));
    let windows = format!("\u{feff}{}", done.replace('\n', "\r\n"));
    assert!(is_new(&windows, Some(&before)));
}

#[test]
fn no_part_of_an_unfinished_board_is_finished() {
    let (now, before) = (board("done", "review"), board("backlog", "backlog"));
    for cut in 0..now.len() {
        assert!(finding(&now[..cut], Some(&before)).is_err(), "{cut}");
    }
}

#[test]
fn a_status_counts_only_at_the_top_and_in_every_document() {
    assert!(is_new("status: passed\n", Some("status: running\n")));
    assert!(!is_new("status: passed\nn: 2\n", Some("status: passed\n")));
    for unfinished in [
        "status: running\n",
        "status: failed\n---\nstatus: done\n",
        "status: done\ntasks:\n- completed: false\n",
        "status: failed\nstatus: done\n",
    ] {
        assert!(finding(unfinished, None).is_err(), "{unfinished}");
    }
    for other in [
        "job:\n  status: done\n",
        "a: {{ .b }\n",
        "",
        "- status: done\n",
    ] {
        assert_eq!(finding(other, None), Ok(Finding::Nothing), "{other}");
    }
}
