//! Crashes, rivals and bad disks lose nothing.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::guests;
use crate::scratch::{HASTY, Scratch, crash, each, eventually, ran, signal};

const NEEDS_A_KEY: &str = "[ -e key ] || { echo '401 Unauthorized' >&2; exit 1; }; cat";

fn assert_intact(scratch: &Scratch) {
    assert_eq!(
        scratch
            .database()
            .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))
            .unwrap(),
        "ok"
    );
}

#[test]
fn resume_works_from_anywhere_with_the_original_stdin() {
    let scratch = Scratch::new();
    scratch.write("job", NEEDS_A_KEY);
    scratch
        .piped(
            "run --name night --report report.json -- sh job",
            "the prompt",
        )
        .exits(75);
    scratch.write("key", "");
    assert_eq!(
        scratch
            .shell("cd /; echo other | recoup resume night")
            .exits(0)
            .out,
        "the prompt"
    );
    assert_eq!(scratch.attempts("exit_code"), json!([1, 0]));
    scratch
        .recoup("resume night")
        .exits(125)
        .says("nothing to resume");
    assert_eq!(scratch.state().join("runs").read_dir().unwrap().count(), 0);
}

#[test]
fn half_a_stdin_is_not_replayed_unasked() {
    let scratch = Scratch::new();
    let mut child = scratch
        .job(&["--name", "n"], NEEDS_A_KEY)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut open = child.stdin.take().unwrap();
    open.write_all(b"half").unwrap();
    ran(child).exits(75);
    scratch.recoup("resume n --stdin key").exits(125);
    assert_eq!(scratch.recoup("show n --json").json()["status"], "paused");
    scratch.write("key", "whole");
    scratch
        .recoup("resume n")
        .exits(125)
        .says("before its stdin had ended");
    assert_eq!(scratch.recoup("resume n --stdin key").exits(0).out, "whole");
}

#[test]
fn a_failure_refills_the_budget_and_a_crash_keeps_it_and_the_wait() {
    let scratch = Scratch::with_policy(HASTY);
    scratch.run(&["--name", "a"], "exit 3").exits(3);
    scratch.recoup("resume a").exits(3);
    assert_eq!(scratch.attempts("attempts"), json!([0, 1, 0, 1]));

    scratch.write("recipes.toml", "recipes.EXECUTION_FAILED.base = '1h'");
    let waits = |child: Child, events| {
        eventually(|| {
            scratch
                .recoup("show b")
                .out
                .contains("the next attempt is at")
                && scratch.events("b").len() == events
        });
        crash(child);
    };
    waits(scratch.job(&["--name", "b"], "exit 3").spawn().unwrap(), 3);
    assert_eq!(scratch.recoup("runs --json").json()[0]["status"], "crashed");
    waits(scratch.command("resume b").spawn().unwrap(), 4);
    scratch.recoup("resume b --now").exits(3);
    assert_eq!(scratch.attempts("attempts"), json!([0, 1]));
}

#[test]
fn a_live_run_is_refused_and_a_dead_ones_survivors_are_killed_first() {
    let job = "[ -s pid ] && { ! grep -q ') [RS]' /proc/$(cat pid)/stat; exit; }; trap '' TERM; echo $$ > pid; exec env -i sleep 600";
    let flags = ["--name", "n", "--grace", "3s"];
    for resumes in [true, false] {
        let scratch = Scratch::with_policy("recipes.EXECUTION_FAILED.max_retries = 0");
        let child = scratch.job(&flags, job).spawn().unwrap();
        eventually(|| scratch.read("pid").ends_with('\n'));
        scratch.recoup("resume n").exits(125).says("still running");
        scratch.run(&flags, "true").exits(125).says("still running");
        crash(child);
        assert!(scratch.is_alive("pid"));
        scratch
            .recoup("prune --older-than 0 --unfinished")
            .says("forgot 0 runs");
        let second = if resumes {
            scratch.recoup("resume n")
        } else {
            scratch.run(&flags, job)
        };
        second
            .exits(0)
            .says("stopping what an earlier attempt left running");
        assert!(!scratch.recoup("runs").out.contains("crashed"));
    }
}

#[test]
fn a_wedged_holder_is_fenced_off_once_its_lease_has_run_out() {
    let scratch = Scratch::with_policy(HASTY);
    let wedged = scratch
        .job(&["--name", "n"], "[ -e up ] && exit; touch up; sleep 600")
        .spawn()
        .unwrap();
    eventually(|| scratch.path("up").exists());
    signal(&wedged, Signal::STOP);
    scratch
        .database()
        .execute("UPDATE runs SET lease_until = 0", [])
        .unwrap();
    scratch.recoup("resume n").exits(0);
    signal(&wedged, Signal::CONT);
    ran(wedged).exits(125).says("taken over");
    assert_eq!(
        scratch.recoup("show n --json").json()["status"],
        "succeeded"
    );
}

#[test]
fn kills_at_random_moments_lose_nothing() {
    let kills = std::env::var("RECOUP_TEST_KILLS").map_or(25, |count| count.parse().unwrap());
    let scratch = Scratch::with_policy(
        "[recipes.EXECUTION_FAILED]\nmax_retries = 100000\nbase = '5ms'\ngrowth = 1",
    );
    // The lock is inherited by the whole tree, so failing to take it means that two attempts overlap.
    let job =
        "exec 9> lock; flock -n 9 || echo overlap >> overlaps; echo $RECOUP_ATTEMPT >> attempts
        [ -e enough ] && exit; (setsid sleep 600 &); sleep 0.02; exit 1";
    let mut child = scratch
        .job(&["--name", "n", "--max-attempts", "100000"], job)
        .spawn()
        .unwrap();
    eventually(|| scratch.read("attempts").lines().count() > 1);
    let (mut random, mut announced) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..kills {
        std::thread::sleep(Duration::from_millis(random.u64(..400)));
        child.kill().unwrap();
        let killed = ran(child);
        assert_eq!(killed.status.code(), None, "{}", killed.err);
        announced += killed.err.matches(" failed: ").count();
        child = scratch.command("resume n").spawn().unwrap();
    }
    scratch.write("enough", "");
    ran(child).exits(0);

    let decisions = scratch
        .events("n")
        .into_iter()
        .filter(|entry| entry["event"] == "decision");
    let counts: Vec<u64> = decisions
        .map(|entry| entry["attempts"].as_u64().unwrap())
        .collect();
    assert!(
        counts.len() >= announced.max(1) && counts.iter().copied().eq(0..counts.len() as u64),
        "{counts:?}"
    );
    let attempts: Vec<u32> = scratch
        .read("attempts")
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert!(attempts.is_sorted_by(|a, b| a < b) && scratch.read("overlaps").is_empty());
    assert_intact(&scratch);
}

#[test]
fn fifty_runs_share_a_new_state_directory() {
    let scratch = Scratch::with_policy(HASTY);
    scratch.write("job", "[ $RECOUP_ATTEMPT = 2 ]");
    let children: Vec<Child> = (0..50)
        .map(|_| scratch.command("run -q -- sh job").spawn().unwrap())
        .collect();
    children
        .into_iter()
        .for_each(|child| assert_eq!(ran(child).exits(0).err, ""));
    assert_eq!(
        each(&scratch.recoup("runs --json").json(), "status"),
        json!(vec!["succeeded"; 50])
    );
    for (name, mode) in [("", 0o700), ("state.db", 0o600), ("state.db-wal", 0o600)] {
        assert_eq!(
            scratch
                .state()
                .join(name)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            mode
        );
    }
}

#[test]
fn a_full_or_unwritable_disk_gives_a_message_and_no_orphan() {
    let scratch = Scratch::with_policy("[recipes.EXECUTION_FAILED]\nmax_retries = 999\nbase = 0");
    scratch
        .shell("RECOUP_STATE_DIR=/proc/none recoup run -- touch started")
        .exits(125)
        .says("cannot use the state in /proc/none");
    assert!(!scratch.path("started").exists());
    for ending in ["exit 1", "head -c 9000000 /dev/zero; sleep 600"] {
        let scratch = Scratch::with_policy(&scratch.read("recipes.toml"));
        scratch.write("job", format!("sleep 600 & echo $! > pid; {ending}"));
        scratch
            .shell("ulimit -f 400; recoup run --name n --max-attempts 999 -- sh job > out")
            .exits(125)
            .says("recoup: error: cannot");
        assert!(!scratch.is_alive("pid"));
        assert_intact(&scratch);
        scratch.write("job", "true");
        scratch.recoup("resume n").exits(0);
    }
}

#[test]
fn a_newer_schema_is_refused_and_left_alone() {
    let scratch = Scratch::new();
    scratch.run(&[], "true").exits(0);
    scratch
        .database()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    let before = std::fs::read(scratch.state().join("state.db")).unwrap();
    for command in ["run -- true", "runs", "prune --older-than 0"] {
        scratch.recoup(command).exits(125).says("schema version 99");
    }
    assert!(before == std::fs::read(scratch.state().join("state.db")).unwrap());
}

#[test]
fn a_printed_key_is_in_no_journal_report_hook_or_plugin() {
    let (shaped, opaque) = (
        format!("sk-ant-{}", "Xy7".repeat(12)),
        "c0rrect.horse.battery",
    );
    let scratch = Scratch::with_policy("recipes.AUTH_FAILED.plugin = 'echo'");
    // Its reason is the message that it was given.
    scratch.write(
        "plugins/echo.wasm",
        guests::recipe(
            "",
            "(call $message (i32.const 20)) (i32.store (i32.const 0) (i32.const 2))",
        ),
    );
    scratch.write("key", &shaped);
    let job = r#"echo "401 Unauthorized: $(cat key) and $MY_API_KEY" | tee /dev/stderr; exit 1"#;
    let mut command = scratch.job(&["--notify", "cat > hook; env | grep RECOUP_ >> hook"], job);
    assert!(
        ran(command.env("MY_API_KEY", opaque).spawn().unwrap())
            .exits(75)
            .out
            .contains(&shaped)
    );
    assert_eq!(
        scratch.attempts("reason"),
        json!(["401 Unauthorized: REDACTED and REDACTED"])
    );
    let search =
        format!("grep -rlF -e {shaped} -e {opaque} \"$RECOUP_STATE_DIR\" report.json hook");
    assert_eq!(scratch.shell(&search).exits(1).out, "");
}

#[test]
fn no_piece_of_a_long_secret_survives_in_the_excerpt() {
    let scratch = Scratch::with_policy(HASTY);
    let lines = "Zq7/".repeat(16) + "\n";
    let pem = format!(
        "-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----\n",
        lines.repeat(50)
    );
    let keys = format!("Error: {}", format!("sk-{} ", "Zq7".repeat(15)).repeat(400));
    for (printed, secret) in [
        (&*pem, ""),
        (&keys, ""),
        ("cannot sign with /Zq7Zq7Zq7", "/Zq7Zq7Zq7"),
    ] {
        scratch.write("printed", printed);
        let mut command = scratch.job(&["--notify", "cat > hook"], "cat printed >&2; exit 1");
        ran(command
            .env("AWS_SECRET_ACCESS_KEY", secret)
            .spawn()
            .unwrap())
        .exits(1);
        assert_eq!(
            scratch
                .shell("grep -rl Zq7 \"$RECOUP_STATE_DIR\" report.json hook")
                .out,
            ""
        );
    }
}

#[test]
fn a_result_that_cannot_be_delivered_is_kept_and_not_made_again() {
    let scratch = Scratch::new();
    scratch
        .shell("recoup run --name n -- echo result > /dev/full")
        .exits(125)
        .says("is kept in");
    assert_eq!(
        scratch
            .shell("cat \"$RECOUP_STATE_DIR\"/runs/*/stdout-1")
            .out,
        "result\n"
    );
    assert_eq!(scratch.recoup("resume n").exits(0).out, "result\n");
    assert_eq!(scratch.events("n").len(), 3);
}
