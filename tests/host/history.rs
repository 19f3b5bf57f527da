//! `recoup runs`, `show`, `prune` and `replay`.

use serde_json::json;

use crate::scratch::{HASTY, Scratch, each};

#[test]
fn replay_shows_only_what_a_candidate_changes() {
    let policy = "recipes.RATE_LIMITED.base = '20ms'\nrecipes.EXECUTION_FAILED.base = 0\n";
    let scratch = Scratch::with_policy(policy);
    scratch
        .run(&["--max-wait", "0"], "echo 'HTTP 429'; exit 1")
        .exits(75);
    scratch
        .run(
            &["--name", "odd"],
            "[ $RECOUP_ATTEMPT = 2 ] && echo gremlins; exit 1",
        )
        .exits(1);
    // Hiding this secret removes the only evidence, which must not change the replay.
    scratch
        .shell("A_PASSWORD='401 Unauthorized' recoup run -- sh -c 'echo $A_PASSWORD; exit 1'")
        .exits(75);
    scratch
        .recoup("replay")
        .exits(0)
        .says("no difference in 7 recorded decisions");

    scratch.write("new.toml", format!("{policy}recipes.PEST.plugin = 'backoff'\n[[rules]]\ncode = 'PEST'\npattern = 'gremlins'"));
    for only in ["", "odd"] {
        let replayed = scratch
            .recoup(&format!("replay {only} --config new.toml --json"))
            .json();
        let after = &replayed["changes"][0]["after"];
        assert_eq!(
            (&replayed["changed"], &after["code"], &after["attempts"]),
            (&json!(1), &json!("PEST"), &json!(0))
        );
        assert_eq!(replayed["decisions"], if only.is_empty() { 7 } else { 2 });
    }
}

#[test]
fn prune_keeps_what_is_recent_or_waits_for_a_person() {
    let scratch = Scratch::with_policy(HASTY);
    for job in ["true", "false", "echo '401 Unauthorized'; false"] {
        scratch.run(&[], job);
    }
    for (flags, left) in [
        ("", json!(["paused", "failed", "succeeded"])),
        ("--older-than 0", json!(["paused"])),
        ("--older-than 0 --unfinished", json!([])),
    ] {
        scratch.recoup(&format!("prune {flags}")).exits(0);
        assert_eq!(each(&scratch.recoup("runs --json").json(), "status"), left);
    }
    assert_eq!(scratch.state().join("runs").read_dir().unwrap().count(), 0);
    let foreign = "cd \"$RECOUP_STATE_DIR\"; mkdir runs/mine; touch -d 2000-01-01 runs/mine; recoup prune; test -d runs/mine";
    scratch.shell(foreign).exits(0);
    scratch.recoup("replay").says("in 0 recorded");
}

#[test]
fn a_jobs_text_cannot_steer_the_terminal() {
    let scratch = Scratch::new();
    scratch
        .run(
            &["--name", "it's; DROP TABLE runs"],
            "echo '401 Unauthorized \x1b]0;title\x07 \u{9b}2J'; exit 1",
        )
        .exits(75);
    let shown = scratch
        .shell(r#"export CLICOLOR_FORCE=1; recoup runs; recoup show "it's; DROP TABLE runs""#)
        .exits(0)
        .says("AUTH_FAILED")
        .out;
    assert!(
        shown.contains("\x1b[1m")
            && !shown.contains("\x1b]")
            && !shown.contains(['\x07', '\u{9b}'])
    );
    assert!(
        !scratch
            .shell("CLICOLOR_FORCE=1 NO_COLOR=1 recoup runs")
            .out
            .contains('\x1b')
    );
    scratch
        .recoup("show nothing")
        .exits(125)
        .says("there is no run");
}
