//! `recoup serve`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::Duration;

use jiff::ZonedDateTime;
use recoup::service::{Listener, Options};
use recoup::wire::Request;
use recoup::{Recoup, Store};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::guests;
use crate::scratch::{Scratch, eventually, signal};

struct Server {
    child: Child,
    address: String,
}

fn exchange(mut stream: impl Read + Write, request: &str) -> (u16, String) {
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    _ = stream.read_to_string(&mut response);
    (
        response
            .get(9..12)
            .map_or(0, |status| status.parse().unwrap()),
        response,
    )
}

/// The page of metrics, from a service on this state.
pub fn metrics(scratch: &Scratch) -> String {
    let server = Server::start(scratch, "");
    server.raw("GET /metrics", "Host: localhost", "").1
}

impl Server {
    fn start(scratch: &Scratch, flags: &str) -> Server {
        let listen = if flags.contains("--listen") {
            ""
        } else {
            "--listen 127.0.0.1:0"
        };
        let mut child = scratch
            .command(&format!("serve {listen} {flags}"))
            .spawn()
            .unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
        let first: Value = serde_json::from_str(&log.next().unwrap().unwrap()).unwrap();
        std::thread::spawn(move || log.count());
        Server {
            child,
            address: first["address"].as_str().unwrap().into(),
        }
    }

    fn raw(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let request = format!("{line} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n{body}");
        exchange(TcpStream::connect(&self.address).unwrap(), &request)
    }

    fn call(&self, line: &str, body: Value) -> (u16, Value) {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let headers = format!(
            "Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {}",
            body.len()
        );
        let (status, response) = self.raw(line, &headers, &body);
        (
            status,
            serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap_or_default(),
        )
    }

    fn decide(&self, body: Value) -> Value {
        self.call("POST /v1/decide", body).1
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn callers_share_a_route() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, "");
    let ask = |names: Value| {
        server.call(
            "POST /v1/route",
            json!({ "run": "r", "node": "b", "route_names": names }),
        )
    };
    assert_eq!(ask(json!(["large"])).1["wait_ms"], Value::Null);
    let node = json!({ "run": "r", "node": "a", "route_name": "large", "status": 429, "headers": { "retry-after": "600" } });
    assert_eq!(
        server.call("POST /v1/decide", node.clone()).1["blame"],
        "route"
    );
    assert_eq!(ask(json!(["large"])).1["code"], "RATE_LIMITED");
    assert_eq!(ask(json!(["large", "small"])).1["route_name"], "small");
    server.call("POST /v1/clear", node);
    assert_eq!(ask(json!(["large", "small"])).1["route_name"], "large");
    assert_eq!(ask(json!([])).0, 400);
}

#[test]
fn the_library_the_command_and_the_service_agree() {
    let scratch = Scratch::with_policy("");
    let (server, dispatcher, mut random) = (
        Server::start(&scratch, ""),
        scratch.dispatcher(),
        fastrand::Rng::with_seed(3),
    );
    let messages = [
        "",
        "try again in 7.5s",
        "overloaded",
        "connection reset by peer",
        "insufficient_quota",
    ];
    let request = |_| {
        let (status, message) = (random.choice([200, 401, 429, 503]), random.choice(messages));
        json!({ "status": status, "message": message, "attempts": random.u32(..5), "seed": random.u64(..) })
    };
    let requests: Vec<Value> = (0..60).map(request).collect();
    let by_command = scratch
        .piped(
            "decide --jsonl",
            String::from_iter(requests.iter().map(|json| format!("{json}\n"))),
        )
        .lines();
    for (index, json) in requests.into_iter().enumerate() {
        let request: Request = serde_json::from_str(&json.to_string()).unwrap();
        let assessment = dispatcher.assess(&request.failure, &ZonedDateTime::now());
        let by_library = json!(recoup::wire::Decision::from(
            &assessment.decide(request.history(assessment.code()))
        ));
        assert_eq!(
            (&by_library, &by_library),
            (&by_command[index], &server.decide(json))
        );
    }
    assert_eq!(
        server.decide(json!({ "status": 429, "counts": { "rate_limited": 3, "X": 1 } }))["action"],
        "pause-for-human"
    );
}

#[test]
fn a_key_counts_once_under_concurrency_and_across_a_restart() {
    let scratch = Scratch::new();
    let failure =
        |key: u32| json!({ "status": 503, "run": "r", "node": "n", "idempotency_key": key });
    let replicas = [Server::start(&scratch, ""), Server::start(&scratch, "")];
    let answers: Vec<Value> = std::thread::scope(|scope| {
        let ask = |index: u32| {
            let server = &replicas[index as usize % 2];
            scope.spawn(move || server.decide(failure(index / 6)))
        };
        Vec::from_iter((0..30).map(ask))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    assert!(
        answers
            .chunks(6)
            .all(|same| same.iter().all(|answer| *answer == same[0]))
    );
    let mut counts: Vec<_> = answers
        .iter()
        .step_by(6)
        .map(|answer| answer["attempts"].as_u64().unwrap())
        .collect();
    counts.sort();
    assert_eq!(counts, [0, 1, 2, 3, 4]);

    drop(replicas);
    let server = Server::start(&scratch, "");
    assert_eq!(
        (
            server.decide(failure(0)),
            &server.decide(failure(5))["attempts"]
        ),
        (answers[0].clone(), &json!(5))
    );
    assert_eq!(
        server
            .call("POST /v1/clear", json!({ "run": "r", "node": "n" }))
            .0,
        204
    );
    assert_eq!(server.decide(failure(6))["attempts"], 0);
    assert_eq!(server.call("POST /v1/decide", json!({ "run": "r" })).0, 400);
}

#[test]
fn turns_open_beat_abort_and_close() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "--max-turns 2");
    let open = |body| {
        format!(
            "/v1/turns/{}",
            server.call("POST /v1/turns", body).1["id"]
                .as_str()
                .unwrap()
        )
    };
    let (silent, working) = (open(json!({ "stall_ms": 50 })), open(Value::Null));
    assert_eq!(server.call("POST /v1/turns", json!({})).0, 503);
    assert_eq!(
        server
            .call(&format!("GET {silent}?wait_ms=30000"), Value::Null)
            .1["code"],
        "STALLED"
    );
    for (turn, aborted) in [(&silent, true), (&working, false)] {
        assert_eq!(
            server
                .call(&format!("POST {turn}/beat"), json!({ "for_ms": 1000 }))
                .1["aborted"],
            aborted
        );
    }
    assert_eq!(
        server.call(&format!("DELETE {silent}"), Value::Null).1["aborted"],
        true
    );
    assert_eq!(server.call(&format!("GET {silent}"), Value::Null).0, 404);

    let mut poll = TcpStream::connect(&server.address).unwrap();
    write!(
        poll,
        "GET {working}?wait_ms=60000 HTTP/1.1\r\nHost: localhost\r\n\r\n"
    )
    .unwrap();
    (0..5).for_each(|_| assert_eq!(server.call("GET /healthz", Value::Null).0, 200));
    signal(&server.child, Signal::TERM);
    assert_eq!(exchange(poll, "").0, 200);
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn artifacts_come_in_the_body() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, "");
    let done = r#"{"status":"done"}"#;
    for (verdict, artifact, rescued) in [
        (
            "STALLED",
            json!({ "name": "r.json", "content": done }),
            true,
        ),
        (
            "timeout",
            json!({ "name": "r.json", "content": "eyJzdGF0dXMiOiJkb25lIn0=", "base64": true }),
            true,
        ),
        (
            "STALLED",
            json!({ "name": "r.json", "content": done, "before": done }),
            false,
        ),
        (
            "AUTH_FAILED",
            json!({ "name": "r.json", "content": done }),
            false,
        ),
    ] {
        let answer = server
            .call(
                "POST /v1/reconcile",
                json!({ "verdict": verdict, "artifacts": [artifact] }),
            )
            .1;
        assert_eq!(answer["post_kill_reconciled"], rescued, "{answer}");
    }
    assert_eq!(
        server
            .call(
                "POST /v1/reconcile",
                json!({ "verdict": "STALLED", "artifacts": [{ "path": "r.json" }] })
            )
            .0,
        400
    );
}

#[test]
fn web_pages_strangers_and_bad_requests_are_refused() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, "");
    let json = "Host: localhost\r\nContent-Type: application/json";
    for (line, headers, body, status) in [
        ("GET /metrics", "Host: rebound.example".into(), "", 403),
        ("GET /metrics", "Host: 127.0.0.1.example".into(), "", 403),
        (
            "POST /v1/decide",
            format!("{json}\r\nOrigin: null"),
            "",
            403,
        ),
        (
            "POST /v1/decide",
            "Host: [::1]:1\r\nContent-Type: text/plain\r\nContent-Length: 2".into(),
            "{}",
            415,
        ),
        (
            "POST /v1/decide",
            format!("{json}\r\nContent-Length: 99999999999"),
            "",
            413,
        ),
        (
            "POST /v1/decide",
            format!("{json}\r\nContent-Length: 1"),
            "{",
            400,
        ),
        ("GET /v1/decide", json.into(), "", 405),
        ("GET /nothing", json.into(), "", 404),
    ] {
        let (got, response) = server.raw(line, &headers, body);
        assert!(
            got == status && response.contains("application/problem+json"),
            "{headers}: {response}"
        );
    }
    scratch
        .recoup("serve --listen 0.0.0.0:0")
        .exits(125)
        .says("needs a token");

    scratch.write("token", "\u{feff}open-sesame\r\n");
    let guarded = Server::start(&scratch, "--token-file token");
    for (line, token, status) in [
        ("GET /metrics", "open-sesame", 200),
        ("GET /metrics", "open", 401),
        ("GET /healthz", "", 200),
    ] {
        assert_eq!(
            guarded
                .raw(
                    line,
                    &format!("Host: replica\r\nAuthorization: bearer {token}"),
                    ""
                )
                .0,
            status
        );
    }
}

#[tokio::test]
async fn slow_requests_are_cut_off() {
    let options = Options {
        read_timeout: Duration::from_millis(100),
        ..Options::default()
    };
    let listener = Listener::bind(&"127.0.0.1:0".parse().unwrap(), options)
        .await
        .unwrap();
    let address = listener.address().to_string();
    let client = tokio::task::spawn_blocking(move || {
        let start = "POST /v1/decide HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9";
        ["", "\r\n\r\n{"].map(|more| {
            exchange(
                TcpStream::connect(&address).unwrap(),
                &format!("{start}{more}"),
            )
            .0
        })
    });
    let recoup = Recoup::new(Scratch::with_policy("").dispatcher(), Store::in_memory());
    recoup::service::serve(listener, recoup, async {
        assert_eq!(client.await.unwrap(), [0, 408])
    })
    .await;
}

#[test]
fn a_slow_recipe_starves_nothing_else() {
    let scratch =
        Scratch::with_policy(&(0..9).fold("limits.time = '1m'".to_owned(), |policy, n| {
            format!("{policy}\nrecipes.SLO{n}.plugin = 'endless'")
        }));
    scratch.write("plugins/endless.wasm", guests::endless());
    let server = Server::start(&scratch, "");
    let slow = |index: u32| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        let head = "POST /v1/decide HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 15";
        write!(stream, "{head}\r\n\r\n{{\"code\":\"SLO{}\"}}", index % 9).unwrap();
        stream
    };
    let waiting: Vec<TcpStream> = (0..100).map(slow).collect();
    assert_eq!(
        server.decide(json!({ "status": 429 }))["action"],
        "retry-same-node"
    );
    assert_eq!(
        (
            server.call("GET /healthz", Value::Null).0,
            server.call("POST /v1/turns", Value::Null).0
        ),
        (200, 201)
    );
    waiting[0].set_nonblocking(true).unwrap();
    assert!(
        waiting[0].peek(&mut [0]).is_err(),
        "the others were answered only after a slow call"
    );
}

#[test]
fn edits_show_in_decisions_and_metrics_with_bounded_labels() {
    let scratch = Scratch::with_policy("recipes.STALLED.base = 1");
    let server = Server::start(&scratch, "");
    let metrics = || server.raw("GET /metrics", "Host: localhost", "").1;
    scratch.write("recipes.toml", "recipes.STALLED.base = 9");
    eventually(|| server.decide(json!({ "code": "STALLED" }))["delay_ms"] == 9000);
    scratch.write("recipes.toml", "[");
    eventually(|| metrics().contains("recoup_policy_current 0"));
    assert_eq!(
        server.decide(json!({ "code": "STALLED" }))["delay_ms"],
        9000
    );
    server.decide(json!({ "code": "MADE_UP" }));
    server.call("GET /v1/turns/MADE_UP", Value::Null);
    assert!(
        metrics().contains(r#"recoup_decisions_total{code="OTHER",action="fail-terminal"} 1"#)
            && !metrics().contains("MADE_UP")
    );
    assert!(
        server.call("GET /openapi.json", Value::Null).1["paths"]["/v1/decide"]["post"].is_object()
    );
}

#[test]
fn a_unix_socket_is_served_and_a_stale_one_replaced() {
    let scratch = Scratch::new();
    for _ in 0..2 {
        let _killed_later = Server::start(&scratch, "--listen unix:socket");
        let stream = UnixStream::connect(scratch.path("socket")).unwrap();
        assert_eq!(
            exchange(
                stream,
                "GET /healthz HTTP/1.1\r\nHost: any\r\nConnection: close\r\n\r\n"
            )
            .0,
            200
        );
    }
    scratch.write("file", "kept");
    scratch.recoup("serve --listen ./file").exits(125);
    assert_eq!(scratch.read("file"), "kept");
}
