//! A client that does not take its answer cannot hold the service's memory.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use recoup::service::{Address, Listener, Options};
use recoup::{Recoup, Store};

use crate::scratch::{Scratch, eventually};

/// The `id` comes back in the answer.
const LARGE: usize = 4_000_000;

async fn serve(read_timeout: Duration, client: fn(&Path)) {
    let scratch = Scratch::with_policy("");
    let path = scratch.path("socket");
    let options = Options {
        read_timeout,
        ..Options::default()
    };
    let listener = Listener::bind(&Address::Unix(path.clone()), options)
        .await
        .unwrap();
    let client = tokio::task::spawn_blocking(move || client(&path));
    let recoup = Recoup::new(scratch.dispatcher(), Store::in_memory());
    recoup::service::serve(listener, recoup, async { client.await.unwrap() }).await;
}

/// Reads no further than the status.
fn ask(path: &Path, size: usize) -> (u16, UnixStream) {
    let mut stream = UnixStream::connect(path).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    let body = format!(r#"{{"status":429,"id":"{}"}}"#, "a".repeat(size));
    let head = "POST /v1/classify HTTP/1.1\r\nConnection: close\r\nContent-Type: application/json";
    // A refusal can come before all of it is sent.
    _ = write!(
        stream,
        "{head}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    (
        str::from_utf8(&start[9..]).unwrap().parse().unwrap(),
        stream,
    )
}

#[tokio::test]
async fn unread_answers_use_up_the_budget_until_their_clients_go() {
    serve(Duration::from_secs(600), |path| {
        let asked = (0..40).map(|_| ask(path, LARGE));
        let held: Vec<_> = asked.take_while(|(status, _)| *status == 200).collect();
        assert_eq!(held.len(), (128 << 20) / LARGE);
        assert_eq!((ask(path, LARGE).0, ask(path, 10).0), (503, 200));
        drop(held);
        eventually(|| ask(path, LARGE).0 == 200);
    })
    .await;
}

#[tokio::test]
async fn a_client_that_reads_a_little_at_a_time_is_dropped() {
    serve(Duration::from_secs(2), |path| {
        let whole = std::io::copy(&mut ask(path, LARGE).1, &mut std::io::sink());
        assert!(whole.unwrap() > LARGE as u64);
        let (mut stream, mut taken) = (ask(path, LARGE).1, 0);
        while let Ok(count @ 1..) = stream.read(&mut [0; 32 << 10]) {
            taken += count;
            std::thread::sleep(Duration::from_millis(50));
        }
        assert!(taken < LARGE);
    })
    .await;
}
