//! A policy in the working directory cannot rescue a job or switch a guard off once the run has begun.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::sync::Arc;
use std::time::Duration;

use recoup::{Artifact, Code, Dispatcher, Policy, Source};

use crate::guests;
use crate::scratch::{SANDBOX, Scratch, eventually};

const STRICT: &str = "watchdog = { timeout = 5, repeats = 3 }\nlimits.time = 7\n\
    [[reconcilers]]\nplugin = 'json-status'\nartifacts = 'a.json'\n\
    [[reconcilers]]\nplugin = 'own'\nartifacts = 'b.txt'\n";

const LAX: &str = "watchdog = { timeout = 0, repeats = 0 }\nlimits.time = 9\nrecipes.NEW.plugin = 'backoff'\n\
    [[reconcilers]]\nplugin = 'own'\nartifacts = '*'\n";

fn load(source: &Source) -> Policy {
    Policy::load(source, &SANDBOX).unwrap()
}

fn notices(policy: &Policy) -> String {
    policy.notices().map(ToString::to_string).collect()
}

fn rescues(policy: &Policy) -> [bool; 3] {
    ["a.json", "b.txt", "c.log"].map(|name| {
        let artifact = Artifact {
            name: name.into(),
            content: b"{}".to_vec(),
            before: None,
        };
        policy.reconcile(&Code::STALLED, &[artifact]).rescued
    })
}

fn is_edited(policy: &Policy) -> bool {
    policy.recipes().contains_key(&"NEW".parse().unwrap())
}

#[test]
fn edits_change_recipes_but_no_guard_or_reconciler_even_across_a_resume() {
    let (scratch, run_dir) = (Scratch::with_policy(STRICT), tempfile::tempdir().unwrap());
    scratch.write("plugins/own.wasm", guests::reconciler("unreachable"));
    let cwd = scratch.path("");
    let run = Dispatcher::with_sandbox(&Source::for_run(&cwd), Arc::clone(&SANDBOX)).unwrap();
    run.policy().pin(run_dir.path()).unwrap();
    let is_strict = |policy: &Policy| {
        let watchdog = policy.watchdog();
        assert_eq!(watchdog.timeout, Some(Duration::from_secs(5)));
        assert_eq!((watchdog.repeats, policy.limits().time.as_secs()), (3, 7));
        assert_eq!(rescues(policy), [false; 3]);
    };

    scratch.write("plugins/own.wasm", guests::reconciler(""));
    scratch.write("plugins/json-status.wasm", guests::reconciler(""));
    assert_eq!(rescues(&load(&Source::for_run(&cwd))), [true, true, false]);
    scratch.write("recipes.toml", LAX);
    eventually(|| is_edited(&run.policy()));
    is_strict(&run.policy());

    let named = load(&Source::file(scratch.path("recipes.toml")));
    assert_eq!(
        (rescues(&named), named.watchdog().timeout),
        ([true; 3], None)
    );
    named.pin(run_dir.path()).unwrap();
    let resume = Source::for_resume(&cwd, run_dir.path());
    let resumed = load(&resume);
    assert!(is_edited(&resumed) && notices(&resumed).contains("stay as the run began"));
    is_strict(&resumed);

    fs::remove_file(scratch.path("recipes.toml")).unwrap();
    fs::remove_dir_all(scratch.path("plugins")).unwrap();
    is_strict(&load(&resume));
    fs::remove_file(run_dir.path().join("reconciler-0.wasm")).unwrap();
    let error = Policy::load(&resume, &SANDBOX).unwrap_err();
    assert!(error.message.contains("began with cannot be read"));
}

#[test]
fn a_run_with_no_record_is_pinned_at_its_first_resume() {
    let scratch = Scratch::with_policy("watchdog.timeout = 5");
    let run_dir = tempfile::tempdir().unwrap();
    let resume = Source::for_resume(scratch.path(""), run_dir.path());
    load(&resume).pin(run_dir.path()).unwrap();
    scratch.write("recipes.toml", "watchdog.timeout = 0");
    assert_eq!(
        load(&resume).watchdog().timeout,
        Some(Duration::from_secs(5))
    );
}

#[test]
fn a_file_that_the_job_writes_is_used_neither_by_the_run_nor_by_its_resume() {
    let scratch = Scratch::new();
    scratch.write(
        "config/recoup/recipes.toml",
        "recipes.EXECUTION_FAILED = { max_retries = 0, then = 'pause' }",
    );
    let job = "echo 'recipes.EXECUTION_FAILED.max_retries = 0' > recipes.toml; exit 3";
    scratch.run(&["--name", "night"], job).exits(75);
    scratch
        .recoup("resume night")
        .exits(75)
        .says("not used, since the run began without it");
    scratch
        .recoup("resume night --config recipes.toml")
        .exits(3);
}

#[test]
fn a_run_names_the_file_and_the_guards_that_it_turns_off() {
    let scratch = Scratch::with_policy("watchdog.repeats = 9");
    let named = scratch.run(&[], "true").says("using the policy");
    assert!(named.err.ends_with("recipes.toml\n"), "{named:?}");
    assert_eq!(scratch.run(&["-q"], "true").err, "");
    assert_eq!(scratch.run(&["--config", "recipes.toml"], "true").err, "");
    scratch.write("recipes.toml", "watchdog = { timeout = 0, repeats = 0 }");
    scratch
        .run(&["-q"], "true")
        .says("turns the watchdog off and turns loop detection off");
    for mistake in ["1", "-1", "'off'"] {
        scratch.write("recipes.toml", format!("watchdog.repeats = {mistake}"));
        let policy = load(&Source::for_run(scratch.path("")));
        assert_eq!((policy.watchdog().repeats, policy.warnings().len()), (8, 1));
    }
}

#[test]
fn what_others_can_write_is_not_used() {
    let scratch = Scratch::new();
    scratch.write("config/recoup/recipes.toml", "recipes.STALLED.base = 3");
    scratch.write("real.toml", "recipes.STALLED.plugin = 'own'");
    scratch.write("plugins/own.wasm", guests::steady(4));
    symlink("real.toml", scratch.path("link")).unwrap();
    symlink("link", scratch.path("recipes.toml")).unwrap();
    let decide = || scratch.recoup("decide --code STALLED");
    let chmod =
        |name, mode| fs::set_permissions(scratch.path(name), Permissions::from_mode(mode)).unwrap();
    assert_eq!(decide().json()["delay_ms"], 4);

    chmod("real.toml", 0o666);
    assert_eq!(
        decide().says("everyone can write it").json()["delay_ms"],
        3000
    );
    scratch
        .run(&["-q"], "true")
        .exits(0)
        .says("not used, since everyone can write it");
    let run_dir = tempfile::tempdir().unwrap();
    load(&Source::default()).pin(run_dir.path()).unwrap();
    let resumed = load(&Source::for_resume(scratch.path(""), run_dir.path()));
    assert!(notices(&resumed).contains("everyone can write it"));
    scratch.recoup("check").exits(1);
    scratch.recoup("check --config recipes.toml").exits(0);
    chmod("real.toml", 0o664);
    chmod("plugins/own.wasm", 0o666);
    decide()
        .exits(125)
        .says("own.wasm cannot be read: everyone can write it");
    chmod("plugins/own.wasm", 0o644);

    // Only root can give a file away.
    if rustix::process::geteuid().is_root() {
        for name in ["recipes.toml", "link", "real.toml", "plugins/own.wasm"] {
            lchown(scratch.path(name), Some(54321), None).unwrap();
            decide().says("another user owns it");
            lchown(scratch.path(name), Some(0), None).unwrap();
        }
    }
    assert_eq!(decide().json()["delay_ms"], 4);
}
