//! What each release stored still opens. `tests/stored` has one directory for each, never edited.

use serde_json::json;

use crate::scratch::{ROOT, Scratch, each};

#[test]
fn a_run_that_schema_1_paused_is_shown_replayed_and_resumed() {
    let scratch = Scratch::new();
    scratch
        .shell(&format!(
            "cp -r '{ROOT}/tests/stored/1' \"$RECOUP_STATE_DIR\""
        ))
        .exits(0);
    let dump = std::fs::read_to_string(scratch.state().join("state.sql")).unwrap();
    let database = rusqlite::Connection::open(scratch.state().join("state.db")).unwrap();
    database
        .execute_batch(&format!("PRAGMA journal_mode = WAL; {dump}"))
        .unwrap();

    let decisions = scratch
        .events("paused")
        .into_iter()
        .filter(|entry| entry["event"] == "decision");
    assert_eq!(
        each(&decisions.collect(), "code"),
        json!(["STALLED", "AUTH_FAILED"])
    );
    scratch
        .recoup("replay")
        .says("no difference in 2 recorded decisions");
    assert_eq!(scratch.recoup("resume paused").exits(0).out, "the prompt\n");
}

#[test]
fn a_plugin_built_for_interface_0_1_0_decides() {
    let scratch = Scratch::with_policy(&format!(
        "plugin_dir = '{ROOT}/tests/stored/1'\nrecipes.X.plugin = 'plugin'"
    ));
    assert_eq!(
        scratch.recoup("decide --code X").json()["action"],
        "compact-and-retry"
    );
}

fn unmerged() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .shell(&format!(
            "cp -r '{ROOT}/tests/stored/1-unmerged' \"$RECOUP_STATE_DIR\""
        ))
        .exits(0);
    scratch
}

fn assert_whole(scratch: &Scratch) {
    let statuses = each(&scratch.recoup("runs --json").json(), "status");
    assert_eq!(
        statuses,
        json!(["crashed", "crashed", "paused", "succeeded"])
    );
    assert_eq!(
        scratch
            .recoup("replay")
            .says("no difference in 3 recorded decisions")
            .err,
        ""
    );
}

#[test]
fn paused_and_crashed_runs_in_an_unmerged_log_of_schema_1_resume() {
    let scratch = unmerged();
    assert_whole(&scratch);
    assert_eq!(scratch.recoup("resume paused").exits(0).out, "the prompt\n");
    assert_eq!(
        scratch.recoup("resume crashed-waiting --now").exits(0).out,
        "woke\n"
    );
    // Its one retry was spent before the crash.
    assert_eq!(
        scratch.recoup("resume crashed-working").exits(3).out,
        "half done\n"
    );
}

#[test]
fn a_migration_that_is_killed_halfway_loses_nothing() {
    let log = std::fs::metadata(format!("{ROOT}/tests/stored/1-unmerged/state.db-wal"))
        .unwrap()
        .len()
        >> 10;
    // The kernel kills the process in the write that takes the log past this many KiB.
    let killed = (log + 1..log + 40).step_by(5).filter(|limit| {
        let scratch = unmerged();
        let ended = scratch
            .bash(&format!("ulimit -c 0 -f {limit}; exec recoup runs"))
            .status;
        assert_whole(&scratch);
        ended.code().is_none()
    });
    assert!((2..8).contains(&killed.count()));
}
