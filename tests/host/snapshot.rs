//! What the files show: beside the result, across a kill, and after a crash.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use recoup::{Code, Globs, Reconciled, Snapshot};

use self::Expect::{Abstains, Objects, Rescues};
use crate::guests;
use crate::scratch::{HASTY, Scratch};

/// `story FILE STATUS` writes a story, and `finish FILE` marks one done.
const TOOLS: &str = r#"set -e; mkdir -p s
    story() { printf -- '---\nstatus: %s\n---\n# %s\n' $2 $1 > $1; }
    finish() { sed -i s/draft/done/ $1; }
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Expect {
    Rescues,
    Objects,
    Abstains,
}

fn globs() -> Globs {
    Globs::inside(&["s"]).unwrap()
}

/// Runs `script`, and lets the file system's clock move on.
fn act(scratch: &Scratch, script: &str) {
    scratch.shell(&format!("{TOOLS}{script}")).exits(0);
    std::thread::sleep(Duration::from_millis(60));
}

#[track_caller]
fn check(scratch: &Scratch, snapshot: &Snapshot, expect: Expect, reason: &str) {
    let answer = snapshot.reconcile(&scratch.dispatcher().policy(), &Code::TIMEOUT);
    let got = match answer {
        Reconciled { rescued: true, .. } => Rescues,
        Reconciled { objects: true, .. } => Objects,
        _ => Abstains,
    };
    assert!(
        got == expect && answer.reason.contains(reason),
        "expected {expect:?} {reason:?}: {answer:?}"
    );
}

fn check_all(policy: &str, cases: &[(&str, &str, Expect, &str)]) {
    for &(before, attempt, expect, reason) in cases {
        println!("{before} | {attempt}");
        let scratch = Scratch::with_policy(policy);
        scratch.write("plugins/own.wasm", guests::reconciler(""));
        act(&scratch, before);
        let snapshot = Snapshot::take(&scratch.path(""), globs());
        act(&scratch, attempt);
        check(&scratch, &snapshot, expect, reason);
    }
}

#[test]
#[rustfmt::skip]
fn no_file_that_holds_a_status_may_be_left_unfinished() {
    let two = "story s/a.md draft; story s/b.md draft";
    check_all(HASTY, &[
        (two, "finish s/a.md", Objects, "s/b.md: the status is \"draft\""),
        (two, "finish s/a.md; echo x >> s/b.md", Objects, "s/b.md"),
        (two, "finish s/a.md; rm s/b.md", Objects, "(deleted)"),
        (two, "finish s/a.md; mv s/b.md s/b.txt", Objects, "s/b.md"),
        (two, "finish s/a.md; : > s/b.md", Objects, "its status is gone"),
        (two, "", Objects, "(not changed)"),
        (two, "finish s/a.md; finish s/b.md", Abstains, "several"),
        ("story s/a.md draft; story s/b.md done", "finish s/a.md", Rescues, "s/a.md"),
        ("story s/a.md draft; story s/b.md done", "finish s/a.md; rm s/b.md", Rescues, "s/a.md"),
        ("echo hi > s/README.md; echo {} > s/c.json", "story s/a.md done", Rescues, "s/a.md"),
        ("", r#"echo hi > s/README.md; echo '{"status": "done"}' > s/r.json"#, Rescues, "r.json"),
        ("echo '{' > s/c.json", "story s/a.md done", Objects, "malformed"),
        ("", "echo hi > s/README.md", Abstains, "no result"),
        ("", "", Abstains, "changed no declared artifact"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_renamed_or_copied_result_is_not_new() {
    let old = "story s/a.md done";
    let markers = r#"echo '{"status": "done"}' > s/a.json; echo '{"status": "draft"}' > s/b.json"#;
    check_all(HASTY, &[
        (old, "mv s/a.md s/b.md", Abstains, "changed no"),
        (old, "cp s/a.md s/b.md", Abstains, "changed no"),
        (old, "touch s/a.md; cp s/a.md new; mv new s/a.md", Abstains, "changed no"),
        (old, "mv s/a.md s/b.md; echo x >> s/b.md", Abstains, "already"),
        (old, "mkdir s/old; mv s/a.md s/old; sed -i 's/#/##/' s/old/a.md", Abstains, "already"),
        (old, "rm s/a.md; story s/b.md done", Rescues, "s/b.md"),
        ("story a.md done", "mv a.md s", Abstains, "changed no"),
        ("story a.md done", "ln -s ../a.md s/a.md", Abstains, "changed no"),
        ("", "story a.md done; ln -s ../a.md s/a.md", Rescues, "s/a.md"),
        ("story s/a.md done; story s/b.md draft", "cp s/a.md s/b.md", Objects, "s/b.md"),
        ("story s/a.md draft", "mv s/a.md s/b.md; story s/b.md done", Rescues, "s/b.md"),
        ("story s/a.md draft", "story s/a.md done; touch -t 200101010000 s/a.md", Rescues, "a.md"),
        (markers, "finish s/b.json", Rescues, "s/b.json"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_file_that_cannot_be_trusted_keeps_the_verdict() {
    let (done, large) = ("story s/a.md done", "head -c 9000000 /dev/zero > s/b.md");
    check_all(HASTY, &[
        ("mkfifo s/b.md; head -c 9000000 /dev/zero > s/b.bin", done, Rescues, "s/a.md"),
        ("", r"story s/a.md done; printf 'caf\303' >> s/a.md", Objects, "s/a.md"),
        ("", "mkfifo s/a.md", Objects, "not a regular file"),
        ("", "story ../out done; ln -s ../../out s/a.md", Objects, "leads out"),
        ("", large, Objects, "larger than 8 MiB"),
        (large, done, Objects, "larger than 8 MiB"),
        (large, "story s/b.md done", Objects, "earlier content is unknown"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_plugin_that_rescues_whatever_it_is_shown_is_not_rescued_by_old_files() {
    check_all("[[reconcilers]]\nplugin = 'own'\nartifacts = ['s']", &[
        ("echo x > s/a.txt", "", Abstains, "changed no"),
        ("echo x > s/a.txt", "cp s/a.txt s/b.txt", Abstains, "changed no"),
        ("echo x > s/a.txt", "echo y > s/b.txt", Rescues, ""),
        ("story s/a.md shipped", "", Abstains, "changed no"),
        ("story s/a.md shipped", "story s/b.md shipped", Rescues, ""),
    ]);
}

#[test]
fn what_is_written_after_the_kill_began_is_no_result() {
    let late = "changed after the kill began";
    for (attempt, cleanup, expect, reason) in [
        ("", "finish s/a.md", Objects, late),
        ("finish s/a.md", "echo x >> s/a.md", Objects, late),
        (
            "finish s/a.md",
            "echo 'Status: failed' > s/b.md",
            Objects,
            late,
        ),
        ("finish s/a.md", "echo bye > s/log.md", Rescues, "s/a.md"),
        (
            "mkdir t; story t/a.md done",
            "rm -r s; mv t s",
            Objects,
            late,
        ),
    ] {
        println!("{attempt} | {cleanup}");
        let scratch = Scratch::with_policy(HASTY);
        let (dir, file) = (scratch.path(""), scratch.path("saved"));
        act(&scratch, "story s/a.md draft");
        let marked = Snapshot::take_saved(&dir, globs(), &file);
        let crashed = scratch.path("crashed");
        drop(Snapshot::take_saved(&dir, globs(), &crashed));
        act(&scratch, attempt);
        let began = SystemTime::now();
        marked.mark_kill();
        act(&scratch, cleanup);
        marked.mark_kill();
        let load = |file, began| Snapshot::load(&dir, globs(), file, began).unwrap();
        for snapshot in [marked, load(&file, None), load(&crashed, Some(began))] {
            check(&scratch, &snapshot, expect, reason);
        }
    }
}

#[test]
fn a_list_that_only_its_earlier_version_shows_to_be_new_is_late_too() {
    let scratch = Scratch::with_policy(HASTY);
    let list = r#"{"tasks": [{"status": "cancelled"}, {"status": "draft"}]}"#;
    act(&scratch, &format!("echo '{list}' > s/a.json"));
    let [unmarked, marked] = [(); 2].map(|()| Snapshot::take(&scratch.path(""), globs()));
    marked.mark_kill();
    act(&scratch, "finish s/a.json");
    check(&scratch, &unmarked, Rescues, "s/a.json");
    check(&scratch, &marked, Objects, "changed after the kill began");
}

#[test]
fn an_unfinished_file_that_the_cleanup_removes_still_objects() {
    let scratch = Scratch::with_policy(HASTY);
    let snapshot = Snapshot::take(&scratch.path(""), globs());
    act(&scratch, "story s/a.md done; story s/b.md draft");
    snapshot.mark_kill();
    act(&scratch, "rm s/b.md");
    check(&scratch, &snapshot, Objects, "s/b.md changed after");
}

#[test]
fn a_saved_snapshot_is_private_and_never_misread() {
    let scratch = Scratch::with_policy(HASTY);
    let (dir, file) = (scratch.path(""), scratch.path("saved"));
    act(&scratch, "story s/a.md done; touch $(printf 's/\\377')");
    drop(Snapshot::take_saved(&dir, globs(), &file));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o77, 0);
    let other = Globs::inside(&["s", "t"]).unwrap();
    assert!(Snapshot::load(&dir, other, &file, None).is_err());

    act(&scratch, "echo x >> s/a.md");
    let (whole, policy) = (std::fs::read(&file).unwrap(), scratch.dispatcher().policy());
    check(
        &scratch,
        &Snapshot::load(&dir, globs(), &file, None).unwrap(),
        Abstains,
        "already",
    );
    for at in 0..whole.len().min(100) {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x41;
        for damaged in [&flipped, &whole[..at]] {
            scratch.write("saved", damaged);
            let loaded = Snapshot::load(&dir, globs(), &file, None);
            assert!(!loaded.is_ok_and(|s| s.reconcile(&policy, &Code::STALLED).rescued));
        }
    }
}

#[test]
fn only_other_content_is_a_change() {
    for (attempt, changed) in [
        ("touch s/a.md; ln -s nowhere s/link", false),
        ("finish s/a.md", true),
        ("rm s/a.md", true),
        ("touch s/b.txt", true),
    ] {
        let scratch = Scratch::new();
        act(&scratch, "story s/a.md draft");
        let snapshot = Snapshot::take(&scratch.path(""), globs());
        act(&scratch, attempt);
        assert_eq!(snapshot.has_changed(), changed, "{attempt}");
    }
}
