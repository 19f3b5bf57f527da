//! `recoup run`: the four actions, exit codes, signals and hooks.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use rustix::process::Signal;
use serde_json::json;

use crate::guests;
use crate::scratch::{HASTY, Scratch, eventually, ran, signal};

#[test]
fn counts_are_kept_for_each_code() {
    let scratch = Scratch::with_policy(HASTY);
    let job = r#"echo "$RECOUP_ATTEMPT:$RECOUP_LAST_CODE" >> seen
        case $RECOUP_ATTEMPT in 1|3) echo 'HTTP 429' >&2; exit 1;; 2) exit 7;; esac"#;
    scratch.run(&[], job).exits(0);
    assert_eq!(
        scratch.read("seen"),
        "1:\n2:RATE_LIMITED\n3:EXECUTION_FAILED\n4:RATE_LIMITED\n"
    );
    assert_eq!(scratch.attempts("attempts"), json!([0, 0, 1, null]));
    assert_eq!(scratch.attempts("exit_code"), json!([1, 7, 1, 0]));
}

#[test]
fn each_ending_has_its_exit_code() {
    let scratch = Scratch::with_policy(HASTY);
    for (flags, job, code, status, attempts) in [
        (&[][..], "true", 0, "succeeded", 1),
        (&[], "exit 9", 9, "failed", 2),
        (&[], "kill -9 $$", 137, "failed", 2),
        (&[], "echo 'HTTP 401 Unauthorized'; exit 1", 75, "paused", 1),
        (
            &["--max-wait", "0"],
            "echo 'HTTP 429'; exit 1",
            75,
            "paused",
            4,
        ),
        (
            &["--max-attempts", "2"],
            "echo 'HTTP 429'; exit 4",
            4,
            "failed",
            2,
        ),
        (
            &["--deadline", "1h"],
            "echo 'HTTP 429, try again in 2h'; exit 1",
            124,
            "failed",
            1,
        ),
        (
            &["--max-wait", "1h"],
            "echo 'HTTP 429, try again in 2h'; exit 1",
            1,
            "failed",
            1,
        ),
        (&["--verify", "false"], "true", 1, "failed", 2),
    ] {
        scratch.run(flags, job).exits(code);
        let report = scratch.json("report.json");
        assert_eq!(
            (
                &report["status"],
                report["attempts"].as_array().unwrap().len()
            ),
            (&json!(status), attempts),
            "{job}"
        );
    }
    scratch.recoup("run -- no-such-program").exits(127);
    scratch.recoup("run -- ./recipes.toml").exits(126);
    scratch.recoup("run --stall soon -- true").exits(125);
    scratch
        .recoup("run --report no/such/dir -- touch started")
        .exits(125);
    assert!(!scratch.path("started").exists());
}

#[test]
fn a_broken_recipe_pauses() {
    let scratch = Scratch::with_policy("recipes.EXECUTION_FAILED.plugin = 'bad'");
    scratch.write("plugins/bad.wasm", guests::recipe("", "unreachable"));
    scratch
        .run(&[], "false")
        .exits(75)
        .says("plugin \"bad\" trapped");
}

#[test]
fn compaction_comes_before_the_retry_and_may_fail() {
    for hook in [
        "echo compact >> log",
        "echo compact >> log; exit 1",
        "echo compact >> log; sleep 600",
    ] {
        let scratch = Scratch::new();
        let job = "echo job >> log; echo 'prompt is too long: 9 tokens > 8 maximum'; exit 1";
        scratch
            .run(
                &[
                    "--compact",
                    hook,
                    "--hook-timeout",
                    "1s",
                    "--retry-with",
                    "echo $RECOUP_CODE >> log",
                ],
                job,
            )
            .exits(0);
        assert_eq!(
            scratch.read("log"),
            "job\ncompact\nCONTEXT_LENGTH_EXCEEDED\n"
        );
    }
}

#[test]
fn hooks_get_the_failure_as_data() {
    let scratch = Scratch::new();
    let message = "401 Unauthorized: $(touch a) `touch b`; touch c";
    scratch.write("message", message);
    let notify = r#"cat > input.json; printf '%s|%s' "$RECOUP_STATUS" "$RECOUP_MESSAGE" > variables; echo noise"#;
    assert_eq!(
        scratch
            .run(&["--notify", notify], "cat message >&2; exit 1")
            .exits(75)
            .out,
        ""
    );
    assert_eq!(scratch.read("variables"), format!("paused|{message}"));
    let input = scratch.json("input.json");
    assert_eq!(
        (&input["code"], &input["message"]),
        (&json!("AUTH_FAILED"), &json!(message))
    );
    assert!(
        ["a", "b", "c"]
            .iter()
            .all(|name| !scratch.path(name).exists())
    );

    let checked = scratch.run(
        &[
            "--notify",
            "touch a",
            "--verify",
            "grep -q fine $RECOUP_STDOUT",
        ],
        "echo fine",
    );
    assert!(checked.exits(0).out == "fine\n" && !scratch.path("a").exists());
}

#[test]
fn a_signal_is_forwarded_recorded_and_raised_again() {
    for (sent, name) in [
        (Signal::INT, "INT"),
        (Signal::TERM, "TERM"),
        (Signal::HUP, "HUP"),
    ] {
        let scratch = Scratch::with_policy(HASTY);
        let job = format!(
            "trap 'echo {name} > got; exit 1' {name}; echo $$ > pid; while :; do sleep 0.05; done"
        );
        let child = scratch.job(&[], &job).spawn().unwrap();
        eventually(|| scratch.read("pid").ends_with('\n'));
        signal(&child, sent);
        assert_eq!(ran(child).status.signal(), Some(sent.as_raw()));
        assert_eq!(
            (scratch.read("got").trim(), scratch.attempts("attempt")),
            (name, json!([1]))
        );
        assert!(scratch.json("report.json")["status"] == "cancelled" && !scratch.is_alive("pid"));
    }
}

#[test]
fn a_usage_window_is_waited_for_until_a_signal() {
    let scratch = Scratch::new();
    let child = scratch
        .job(
            &["--name", "night"],
            "echo 'Usage limit reached, try again in 2 hours'; exit 1",
        )
        .spawn()
        .unwrap();
    eventually(|| {
        scratch
            .recoup("show night")
            .out
            .contains("the next attempt is at")
    });
    signal(&child, Signal::TERM);
    assert_eq!(ran(child).status.signal(), Some(15));
    let due: jiff::Timestamp = scratch.json("report.json")["resume_at"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!((7200..=7500).contains(&due.duration_since(jiff::Timestamp::now()).as_secs()));
}

#[test]
fn nohup_is_respected() {
    let scratch = Scratch::new();
    let script =
        "trap '' HUP; recoup run -- sh -c 'touch up; until [ -e go ]; do sleep 0.02; done' &
        until [ -e up ]; do sleep 0.02; done; kill -HUP $!; sleep 0.1; touch go; wait $!";
    scratch.shell(script).exits(0);
}

#[test]
#[ignore = "needs curl and python3"]
fn real_clients_do_not_retry_early() {
    let python = "import sys, urllib.request as r
try: print(r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read().decode())
except r.HTTPError as e: print(e.headers, file=sys.stderr); raise";
    for client in [
        "curl --noproxy '*' --fail -sS -D /dev/stderr",
        "python3 client.py",
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let job = format!("{client} http://{}/", listener.local_addr().unwrap());
        let server = std::thread::spawn(move || {
            [
                "429 Too Many Requests\r\nRetry-After: 1",
                "200 OK",
                "401 Unauthorized",
            ]
            .map(|status| {
                let (mut stream, _) = listener.accept().unwrap();
                BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .find(String::is_empty);
                let at = Instant::now();
                write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 2\r\n\r\nok").unwrap();
                at
            })
        });
        let scratch = Scratch::with_policy(HASTY);
        scratch.write("client.py", python);
        assert_eq!(scratch.run(&[], &job).exits(0).out.trim(), "ok");
        scratch.run(&[], &job).exits(75);
        let [throttled, retried, _] = server.join().unwrap();
        assert!((retried - throttled).as_millis() >= 1000);
    }
}
