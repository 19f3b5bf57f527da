//! Compiling is bounded, and deciding works where threads and address space are rationed.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use jiff::ZonedDateTime;
use recoup::{Code, Failure, History};

use crate::guests;
use crate::scratch::{RECOUP, SANDBOX, Scratch, ran};

/// A few KiB that stand for a billion instances.
fn bomb() -> Vec<u8> {
    let level = |n: u32| {
        let inner = n - 1;
        let instance = "(instance (instantiate $inner))";
        format!(
            "(component $c{n} (alias outer $top $c{inner} (component $inner)) {instance} {instance})"
        )
    };
    let levels: String = (1..=30).map(level).collect();
    let first = "(component $c0 (core module $m) (core instance (instantiate $m)))";
    wat::parse_str(format!(
        "(component $top {first} {levels} (instance (instantiate $c30)))"
    ))
    .unwrap()
}

#[test]
fn a_component_that_explodes_is_refused_and_the_next_one_loads() {
    let refusal = SANDBOX.load(&bomb()).unwrap_err().to_string();
    assert!(
        refusal.starts_with("takes more than") && refusal.ends_with("to compile"),
        "{refusal}"
    );
    let uncached = recoup::plugin::Sandbox::default().with_cache_dir(None);
    uncached.load(&guests::steady(1)).unwrap();
}

#[test]
fn a_recipe_decides_with_little_address_space() {
    let scratch = Scratch::with_policy("recipes.TIMEOUT.plugin = 'own'");
    scratch.write(
        "plugins/own.wasm",
        guests::recipe("", "(drop (memory.grow (i32.const 1000)))"),
    );
    for code in ["STALLED", "TIMEOUT"] {
        let script =
            format!("ulimit -v 2000000; RECOUP_CACHE_DIR=cache recoup decide --code {code}");
        let decision = scratch.shell(&script).exits(0).json();
        assert_eq!(decision["action"], "retry-same-node", "{decision}");
    }
}

#[test]
fn a_built_in_decides_with_no_thread_to_spare() {
    let dir = tempfile::tempdir().unwrap();
    fs::set_permissions(dir.path(), Permissions::from_mode(0o755)).unwrap();
    fs::copy(RECOUP, dir.path().join("recoup")).unwrap();
    let script = "ulimit -u 1; exec ./recoup decide --code STALLED";
    let scratch = Scratch::new();
    let mut command = scratch.program("bash", &["-c", script]);
    command
        .current_dir(dir.path())
        .env("RECOUP_CACHE_DIR", "/dev/null/none");
    // The limit does not bind root.
    if rustix::process::geteuid().is_root() {
        command.uid(54321).gid(54321);
    }
    let decision = ran(command.spawn().unwrap()).exits(0).json();
    assert_eq!(decision["action"], "retry-same-node", "{decision}");
}

#[tokio::test]
async fn an_endless_recipe_shares_its_thread_and_can_be_cancelled() {
    let scratch = Scratch::with_policy("limits.time = '1m'\nrecipes.TIMEOUT.plugin = 'endless'");
    scratch.write("plugins/endless.wasm", guests::endless());
    let dispatcher = scratch.dispatcher();
    let decide = async |code| {
        let assessment = dispatcher.assess(&Failure::declared(code), &ZonedDateTime::now());
        assessment.decide_async(History::new(0)).await
    };
    // More than can run at once, so a cancelled call must give back what it held.
    for _ in 0..40 {
        tokio::select! {
            biased;
            decision = decide(Code::TIMEOUT) => panic!("{decision:?}"),
            decision = async {
                tokio::time::sleep(Duration::from_millis(1)).await;
                decide(Code::STALLED).await
            } => assert!(decision.action.is_retry()),
        }
    }
}
