//! How each process backend finds what a job has left, and where the portable one differs.

use crate::scratch::{HASTY, PORTABLE, Scratch, eventually};

/// Starts a daemon in the given disguise, whose parent lives for `parent_lasts` seconds.
fn orphan_is_killed(disguise: &str, parent_lasts: f64) -> bool {
    let scratch = Scratch::with_policy("recipes.EXECUTION_FAILED.max_retries = 0");
    scratch.write(
        "daemon",
        "echo $$ > pid; for i in $(seq 3000); do [ -e go ] && exit; sleep 0.02; done",
    );
    scratch.write(
        "job",
        format!(
            "(({disguise} /bin/sh daemon) >/dev/null 2>&1 & sleep {parent_lasts})
            until [ -s pid ]; do sleep 0.02; done; exit 1"
        ),
    );
    scratch.recoup("run -- bash job").exits(1);
    let is_killed = !scratch.is_alive("pid");
    scratch.write("go", "");
    eventually(|| !scratch.is_alive("pid"));
    is_killed
}

#[test]
fn any_one_trace_is_enough_to_find_an_orphan() {
    for (disguise, parent_lasts) in [
        ("exec 200<&-; exec env -i", 0.0),
        ("exec 200<&-; exec setsid", 0.0),
        ("exec env -i setsid", 0.0),
        ("exec 200<&-; exec env -i setsid", 2.0),
    ] {
        assert!(orphan_is_killed(disguise, parent_lasts), "{disguise}");
    }
}

#[test]
fn a_bystander_that_has_the_slot_open_is_spared() {
    let script = "recoup run --timeout 2s -- sh -c 'touch up; sleep 600' & run=$!
        until [ -e up ]; do sleep 0.02; done
        tail -f $RECOUP_STATE_DIR/runs/*/attempt* >/dev/null 2>&1 & bystander=$!
        wait $run; echo $?; kill -USR1 $bystander; wait $bystander; kill -l $?";
    assert_eq!(Scratch::new().bash(script).out, "124\nUSR1\n");
}

#[test]
fn a_pipe_that_the_caller_holds_is_never_replayed_in_part() {
    let scratch = Scratch::with_policy(HASTY);
    scratch.write(
        "job",
        "read -r line; echo $line >> got; [ $RECOUP_ATTEMPT = 2 ]",
    );
    let ran =
        scratch.bash("seq 3 | { sleep 0.2; recoup run -- sh job; code=$?; cat; exit $code; }");
    assert_eq!(ran.out, "2\n3\n");
    if PORTABLE {
        ran.exits(75).says("pipe straight into recoup");
        assert_eq!(scratch.read("got"), "1\n");
    } else {
        ran.exits(0);
        assert_eq!(scratch.read("got"), "1\n1\n");
    }
}

#[test]
#[cfg(any(feature = "portable", target_os = "macos"))]
fn the_machine_is_kept_awake_from_the_first_attempt_to_the_last() {
    let scratch = Scratch::with_policy(HASTY);
    scratch.write(
        "bin/caffeinate",
        "#!/bin/sh\necho $* > words; echo $$ >> pid; exec sleep 600",
    );
    scratch.write(
        "job",
        "until [ -s pid ]; do sleep 0.02; done; kill -0 $(cat pid) && [ $RECOUP_ATTEMPT = 2 ]",
    );
    let run = "chmod +x bin/*; echo $$; PATH=$PWD/bin:$PATH exec recoup run -- sh job";
    let own = scratch.shell(run).exits(0).out;
    assert_eq!(scratch.read("words"), format!("-i -w {own}"));
    assert!(!scratch.is_alive("pid"));
}
