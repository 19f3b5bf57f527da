//! Edits take effect whole, or not at all.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use jiff::ZonedDateTime;
use recoup::{Code, Dispatcher, Failure, History};
use serde_json::json;

use crate::guests;
use crate::scratch::{HASTY, Scratch, eventually};

fn delay(dispatcher: &Dispatcher) -> u128 {
    let assessment = dispatcher.assess(&Failure::declared(Code::STALLED), &ZonedDateTime::now());
    assessment.decide(History::new(0)).delay.as_millis()
}

#[test]
fn edits_renames_and_half_copies() {
    let scratch = Scratch::with_policy("recipes.STALLED.base = 1");
    let (dispatcher, file) = (scratch.dispatcher(), scratch.path("recipes.toml"));
    scratch.write("recipes.toml", "recipes.STALLED.base = 3\n# more\n");
    eventually(|| delay(&dispatcher) == 3000);

    fs::rename(&file, scratch.path("recipes.toml~")).unwrap();
    eventually(|| delay(&dispatcher) == 3000 && dispatcher.reloads().error.is_some());
    let mut half = File::create(&file).unwrap();
    for part in ["", "recipes.STALLED.base = 4"] {
        half.write_all(part.as_bytes()).unwrap();
        (0..3).for_each(|_| assert_eq!(delay(&dispatcher), 3000));
    }
    half.write_all(b"5\n").unwrap();
    drop(half);
    eventually(|| delay(&dispatcher) == 45_000);

    scratch.write("plugins/own.wasm", guests::steady(5));
    scratch.write("recipes.toml", "recipes.STALLED.plugin = 'own'\n");
    eventually(|| delay(&dispatcher) == 5);
    scratch.write("plugins/own.wasm", &guests::steady(6)[..100]);
    eventually(|| delay(&dispatcher) == 5 && dispatcher.reloads().error.is_some());
    scratch.write("plugins/own.wasm", guests::steady(6));
    eventually(|| delay(&dispatcher) == 6);
    assert_eq!(
        (dispatcher.reloads().accepted, dispatcher.reloads().refused),
        (4, 2)
    );
}

#[test]
fn the_beginning_of_the_last_file_is_used_only_once_it_has_stayed_so() {
    let scratch = Scratch::with_policy("# mine\nrecipes.STALLED.base = 9\n");
    let dispatcher = scratch.dispatcher();
    let saved = std::time::Instant::now();
    scratch.write("recipes.toml", "# mine\n");
    eventually(|| delay(&dispatcher) != 9000);
    assert!(saved.elapsed().as_millis() > 1900);
}

#[test]
fn a_running_job_obeys_an_edit_and_survives_a_bad_one() {
    let scratch = Scratch::with_policy("# to be replaced");
    scratch.write(
        "first.toml",
        format!("{HASTY}recipes.EXECUTION_FAILED.max_retries = 2"),
    );
    let job = "case $RECOUP_ATTEMPT in 1) cp first.toml recipes.toml;; 2) echo '[' > recipes.toml;; esac; exit 3";
    scratch
        .run(&[], job)
        .exits(3)
        .says("keeping the last good policy");
    assert_eq!(scratch.attempts("delay_ms"), json!([0, 0, 0]));
}

/// Each version's rule gives a code that only that version has a recipe for, so a mixture shows.
#[test]
fn swaps_under_load_give_no_failed_or_mixed_decision() {
    let swaps = std::env::var("RECOUP_TEST_SWAPS").map_or(60, |count| count.parse().unwrap());
    let scratch = Scratch::new();
    let publish = |version: u64| {
        let plugin = if version % 5 == 4 {
            b"torn".to_vec()
        } else {
            guests::steady(version)
        };
        let tail = if version % 7 == 6 { "[" } else { "" };
        scratch.write(&format!("{version}/plugins/own.wasm"), plugin);
        let policy = format!(
            "[[rules]]\ncode = 'V{version}'\nstatus = 500\n[recipes.V{version}]\nplugin = 'own'\n{tail}"
        );
        scratch.write(&format!("{version}/recipes.toml"), policy);
        symlink(format!("{version}/recipes.toml"), scratch.path("next")).unwrap();
        fs::rename(scratch.path("next"), scratch.path("recipes.toml")).unwrap();
    };
    publish(0);
    let (dispatcher, done) = (scratch.dispatcher(), AtomicBool::new(false));
    let first = std::sync::Arc::downgrade(
        dispatcher.policy().recipes()[&"V0".parse().unwrap()]
            .plugin()
            .unwrap(),
    );
    let decide = || {
        while !done.load(Relaxed) {
            let failure = Failure {
                status: Some(500),
                ..Failure::default()
            };
            let decision = dispatcher
                .assess(&failure, &ZonedDateTime::now())
                .decide(History::new(0));
            assert!(decision.action.is_retry(), "{decision:?}");
            assert_eq!(
                decision.code.as_str(),
                format!("V{}", decision.delay.as_millis())
            );
            std::thread::yield_now();
        }
    };
    std::thread::scope(|scope| {
        let deciders = [scope.spawn(decide), scope.spawn(decide)];
        for version in 1..=swaps {
            publish(version);
            eventually(|| {
                dispatcher.reloads().accepted + dispatcher.reloads().refused == version
                    || deciders.iter().all(|thread| thread.is_finished())
            });
        }
        done.store(true, Relaxed);
    });
    let broken = (1..=swaps)
        .filter(|version| version % 5 == 4 || version % 7 == 6)
        .count();
    assert_eq!(dispatcher.reloads().refused, broken as u64);
    assert!(
        first.upgrade().is_none(),
        "a replaced plugin is still in memory"
    );
}
