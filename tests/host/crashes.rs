//! What becomes of a job, and of its output, when recoup itself is killed or hindered.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::scratch::{HASTY, PORTABLE, Scratch, crash, each, eventually, ran, signal};

fn started(scratch: &Scratch, flags: &[&str], job: &str) -> Child {
    let mut command = scratch.job(&[&["--name", "n", "--grace", "300ms"], flags].concat(), job);
    let child = command.stdin(Stdio::piped()).spawn().unwrap();
    eventually(|| scratch.read("pid").ends_with('\n'));
    child
}

/// Kills the keeper that the test's own recoup started, whose id the job wrote down.
fn kill_keeper(scratch: &Scratch) {
    kill_process(
        Pid::from_raw(scratch.read("keeper").trim().parse().unwrap()).unwrap(),
        Signal::KILL,
    )
    .unwrap();
}

#[test]
fn the_keeper_stops_the_tree_before_its_stdin_closes() {
    let scratch = Scratch::new();
    let job = "trap '' TERM; cat /proc/$PPID/cmdline > title; read -r first; echo $$ > pid; cat > /dev/null; touch committed";
    let mut child = scratch
        .job(&["--grace", "300ms"], job)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"half\n").unwrap();
    eventually(|| scratch.read("pid").ends_with('\n'));
    crash(child);
    eventually(|| !scratch.is_alive("pid"));
    assert!(!scratch.path("committed").exists());
    assert_eq!(scratch.read("title").trim_end_matches('\0'), "job-keeper");
}

#[test]
fn a_survivor_of_the_keeper_is_killed_or_keeps_the_resume_from_starting() {
    // Only Linux kills the first process with its keeper, and so cuts the line to the survivor.
    let untraced = if PORTABLE { 0 } else { 75 };
    for (disguise, code) in [("env -i setsid", 0), ("exec 200<&-; env -i", untraced)] {
        let scratch = Scratch::new();
        scratch.write(
            "survivor",
            "echo $$ > pid; for i in $(seq 3000); do [ -e go ] && exit; sleep 0.02; done",
        );
        scratch.write(
            "job",
            format!("[ -e pid ] && exit; echo $PPID > keeper; {disguise} /bin/sh survivor; true"),
        );
        let child = started(&scratch, &[], "exec bash job");
        signal(&child, Signal::STOP);
        kill_keeper(&scratch);
        crash(child);
        scratch.recoup("resume n").exits(code);
        assert_eq!(scratch.is_alive("pid"), code == 75);
        scratch.write("go", "");
    }
}

#[test]
fn a_resume_rescues_only_what_was_finished_before_the_crash() {
    let finish = "echo '{\"status\": \"done\"}' > result.json";
    for (work, status, out) in [
        (format!("{finish}; sleep 0.2"), "rescued", "1\n"),
        ("trap finish TERM".into(), "succeeded", "2\n"),
    ] {
        let scratch = Scratch::new();
        let job = format!(
            "finish() {{ {finish}; }}; echo $RECOUP_ATTEMPT; [ -e pid ] && exit; {work}; sleep 0.1; echo $$ > pid; sleep 600 & wait"
        );
        crash(started(&scratch, &["--artifact", "result.json"], &job));
        assert_eq!(scratch.recoup("resume n").exits(0).out, out);
        assert_eq!(scratch.json("report.json")["status"], status);
    }
}

#[test]
fn a_crash_during_the_check_repeats_the_work_only_if_its_output_is_lost() {
    for (lose, out) in [
        ("true", "1\n"),
        ("rm $RECOUP_STATE_DIR/runs/*/stdout-1", "2\n"),
    ] {
        let scratch = Scratch::new();
        crash(started(
            &scratch,
            &["--verify", "[ -e pid ] || { echo $$ > pid; sleep 600; }"],
            "echo $RECOUP_ATTEMPT",
        ));
        scratch.shell(lose).exits(0);
        assert_eq!(scratch.recoup("resume n").exits(0).out, out);
    }
}

#[test]
fn held_output_outlives_its_file() {
    let job = "echo before; rm -r $RECOUP_STATE_DIR/runs/*/stdout-1; echo after";
    let kept = Scratch::new().run(&["--verify", "grep -q before $RECOUP_STDOUT"], job);
    assert_eq!(kept.exits(0).out, "before\nafter\n");
}

#[test]
fn output_that_a_crash_left_behind_is_spared_by_prune_and_delivered_by_resume() {
    let scratch = Scratch::new();
    let mut child = scratch.job(&["--name", "n"], "seq 900000").spawn().unwrap();
    let _unread = child.stdout.take();
    eventually(|| scratch.recoup("runs").out.contains("succeeded"));
    scratch
        .recoup("prune --older-than 0 --unfinished")
        .says("forgot 0 runs");
    scratch.recoup("resume n").exits(125);
    crash(child);
    scratch.recoup("prune --older-than 0").says("forgot 0 runs");
    assert_eq!(
        scratch.recoup("resume n").exits(0).out.lines().count(),
        900_000
    );
    scratch
        .recoup("resume n")
        .exits(125)
        .says("nothing to resume");
}

#[test]
fn a_locked_database_hinders_neither_a_timeout_nor_a_signal() {
    for flags in [&["--timeout", "1s"][..], &[]] {
        let scratch = Scratch::new();
        let child = started(
            &scratch,
            flags,
            "echo $$ > pid; while :; do recoup beat --progress; sleep 0.05; done",
        );
        let database = scratch.database();
        database.execute_batch("BEGIN IMMEDIATE").unwrap();
        if !flags.is_empty() {
            eventually(|| !scratch.is_alive("pid"));
        }
        signal(&child, Signal::TERM);
        let ended = ran(child).says("holding the database");
        assert!(ended.status.signal() == Some(15) && !scratch.is_alive("pid"));
    }
}

#[test]
fn a_damaged_or_unknown_row_costs_only_itself() {
    let scratch = Scratch::with_policy(HASTY);
    for name in ["a", "b"] {
        scratch.run(&["--name", name], "exit 1").exits(1);
    }
    let damage = "UPDATE runs SET progress = '{\"att' WHERE name = 'a';
        UPDATE journal SET event = '{\"event\": \"of-a-later-release\"}' WHERE id IN (1, 3)";
    scratch.database().execute_batch(damage).unwrap();
    assert_eq!(
        each(
            &scratch.recoup("runs --json").says("is damaged").json(),
            "name"
        ),
        json!(["b", "a"])
    );
    scratch
        .recoup("show a")
        .exits(0)
        .says("is damaged")
        .says("attempt 2 started");
    scratch
        .recoup("replay")
        .exits(0)
        .says("is damaged")
        .says("in 3 recorded");
    scratch
        .recoup("prune --older-than 0")
        .exits(0)
        .says("forgot 2 runs");
}

#[test]
fn events_are_journalled_in_the_order_in_which_they_happened() {
    let scratch = Scratch::with_policy(HASTY);
    scratch
        .run(
            &[
                "--name",
                "n",
                "--verify",
                "sleep 0.05; [ $RECOUP_ATTEMPT = 2 ]",
            ],
            "true",
        )
        .exits(0);
    let events = json!(scratch.events("n"));
    let attempt = ["attempt-started", "attempt-ended", "hook"];
    assert_eq!(
        each(&events, "event"),
        json!([&attempt[..], &["decision"], &attempt, &["run-ended"]].concat())
    );
    let times: Vec<jiff::Timestamp> = serde_json::from_value(each(&events, "at")).unwrap();
    assert!(times.is_sorted() && times[2].duration_since(times[1]).as_millis() >= 50);
}

#[test]
#[cfg(all(target_os = "linux", not(feature = "portable")))]
#[ignore = "needs unshare, and root or user namespaces"]
fn the_kill_works_without_proc() {
    let scratch = Scratch::new();
    scratch.write(
        "job",
        "(trap '' TERM; exec setsid sh -c 'sleep 20; touch survived') & sleep 20; touch survived",
    );
    let run = "mount -t tmpfs none /proc; exec recoup run --timeout 0.5s --grace 0.2s -- sh job";
    scratch
        .shell(&format!("unshare -rm sh -c '{run}'"))
        .exits(124)
        .says("TIMEOUT");
    assert!(!scratch.path("survived").exists());
}
