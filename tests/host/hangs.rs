//! A hung job is killed whole, and a working one is left alone.

use serde_json::json;

use crate::scratch::{HASTY, Scratch, eventually};

const NO_RETRY: &str = "recipes.STALLED.max_retries = 0\nwatchdog.ignore = ['^still here']";

#[test]
fn each_sign_of_life_outlives_the_timeout() {
    let repeat = |sign: &str| format!("for i in $(seq 16); do {sign}; sleep 0.15; done");
    let jobs = [
        repeat("echo working"),
        repeat("printf . >&2"),
        repeat("mkdir -p out/deep; touch out/deep/file"),
        repeat("echo $i > spec.md"),
        repeat("recoup beat"),
        "test -n \"$PYTHONUNBUFFERED\"".into(),
        "recoup beat --for 3s; echo waiting; sleep 2.5".into(),
        "timeout 2.5 sh -c 'while :; do :; done'; true".into(),
    ];
    std::thread::scope(|scope| {
        for job in &jobs {
            scope.spawn(|| {
                Scratch::with_policy(NO_RETRY)
                    .run(
                        &["--stall", "1s", "--watch", "out/**", "--artifact", "*.md"],
                        job,
                    )
                    .exits(0)
            });
        }
    });
}

#[test]
fn what_is_no_progress_is_stopped() {
    let forever = |noise: &str| format!("while :; do {noise}; sleep 0.1; done");
    let jobs = [
        "sleep 600".into(),
        "kill -STOP $$".into(),
        "while :; do :; done".into(),
        forever("echo 'Reconnecting... 2/5' >&2"),
        forever("echo Still here"),
    ];
    std::thread::scope(|scope| {
        for job in &jobs {
            scope.spawn(move || {
                let scratch = Scratch::with_policy(NO_RETRY);
                scratch.write("job", job);
                // The log is watched too, and must not count.
                scratch.shell("recoup run --stall 400ms --watch '*' --report report.json -- sh job > log 2>&1").exits(124);
                assert_eq!(scratch.attempts("code"), json!(["STALLED"]), "{job}");
            });
        }
    });
}

#[test]
fn a_timeout_or_a_deadline_ends_a_job_that_is_still_talking() {
    for flag in ["--timeout", "--deadline"] {
        let scratch = Scratch::new();
        scratch
            .run(&[flag, "500ms"], "while :; do echo busy; sleep 0.05; done")
            .exits(124);
        assert_eq!(scratch.attempts("code"), json!(["TIMEOUT"]));
        scratch
            .run(&[flag, "100ms", "--name", "n"], "sleep 0.7")
            .exits(124);
        scratch.recoup(&format!("resume n {flag} 1m")).exits(0);
    }
}

#[test]
fn an_escaped_grandchild_is_dead_before_the_retry_and_a_stranger_is_not() {
    for ending in ["sleep 600", "exit 1"] {
        let scratch = Scratch::with_policy(HASTY);
        let mut stranger = scratch.program("sleep", &["600"]).spawn().unwrap();
        scratch.write("escape", "trap '' TERM HUP; echo $$ > pid; exec sleep 600");
        let job = format!(
            "if [ $RECOUP_ATTEMPT = 2 ]; then ! grep -qs ') [RSD]' /proc/$(cat pid)/stat; exit; fi
             (env -i setsid sh escape < /dev/null > /dev/null 2>&1 &)
             until [ -s pid ]; do echo waiting; sleep 0.02; done; {ending}"
        );
        scratch
            .run(&["--stall", "700ms", "--grace", "200ms"], &job)
            .exits(0);
        assert!(stranger.try_wait().unwrap().is_none());
        stranger.kill().unwrap();
        stranger.wait().unwrap();
    }
}

#[test]
fn a_tree_that_cannot_be_accounted_for_pauses_and_is_not_rescued() {
    let scratch = Scratch::with_policy(HASTY);
    // The job's parent is the keeper that recoup started for it.
    let job = "sleep 600 & echo $! > pid; printf -- '---\nstatus: done\n---\n' > s.md; trap 'kill -9 $PPID' TERM; trap '' HUP; wait";
    scratch
        .run(&["--stall", "700ms", "--artifact", "s.md"], job)
        .exits(75)
        .says("cannot all be accounted for");
    assert!(scratch.attempts("post_kill_reconciled") == json!([false]) && !scratch.is_alive("pid"));
}

#[test]
fn a_success_leaves_its_daemon_running_and_able_to_write() {
    let scratch = Scratch::new();
    scratch.write("daemon", "for i in $(seq 3000); do [ -e go ] && break; sleep 0.02; done; echo late; echo late >&2; touch survived");
    assert_eq!(
        scratch.run(&[], "sh daemon & echo started").exits(0).out,
        "started\n"
    );
    scratch.write("go", "");
    eventually(|| scratch.path("survived").exists());
}

#[test]
fn beats_arrive_from_a_deep_state_directory_and_do_no_harm_outside_a_run() {
    let scratch = Scratch::with_policy(NO_RETRY);
    let deep = "d".repeat(150);
    scratch.shell(&format!("RECOUP_STATE_DIR={deep} recoup run --stall 1s -- sh -c 'recoup beat --for 1m; sleep 1.5'")).exits(0);
    scratch.recoup("beat").exits(0);
}

#[test]
fn nothing_that_recoup_writes_counts_as_progress() {
    let scratch = Scratch::with_policy(NO_RETRY);
    let run = "RECOUP_STATE_DIR=$PWD/link/state recoup run --stall 400ms --timeout 30 --artifact . -- sleep 600";
    scratch
        .shell(&format!("ln -s . link; {run} 2>&1 | tee log"))
        .says("STALLED")
        .says("not rescued");
}

#[test]
fn a_wait_that_a_stalled_job_once_printed_is_not_waited_for() {
    let scratch = Scratch::with_policy(HASTY);
    scratch
        .run(
            &["--stall", "300ms", "--deadline", "1m"],
            "echo 'Rate limited. Try again in 10 hours.'; echo on; sleep 600",
        )
        .exits(124);
    assert_eq!(scratch.attempts("delay_ms"), json!([0, 0]));
}

#[test]
fn a_daemon_can_write_while_verify_waits_for_it() {
    let flags = [
        "--max-attempts",
        "1",
        "--hook-timeout",
        "30",
        "--verify",
        "touch go; until [ -e ready ]; do sleep 0.02; done",
    ];
    Scratch::new()
        .run(
            &flags,
            "(until [ -e go ]; do sleep 0.02; done; seq 300000; touch ready) &",
        )
        .exits(0);
}
