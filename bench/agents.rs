//! What it costs to follow an agent whose transcript grows to 100 MB.
//!
//! The transcript is written over a virtual hour and polled ten times a second. Only the time
//! inside the observer counts.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use recoup::agent::{Agent, Opening, Profiles, Settings};
use serde_json::json;

const ID: &str = "01a2d475-4309-71a2-972e-3ca87333510f";
const POLL: Duration = Duration::from_millis(100);
const POLLS: u32 = 36_000;
const BYTES: usize = 100_000_000;

/// A call and 8 kB of test output.
fn step(number: u64) -> String {
    let input = json!({"command": format!("make test-{number}")});
    let call = json!({"type": "assistant", "message": {
        "id": number, "model": "claude-sonnet-4-5", "usage": {"input_tokens": 1},
        "content": [{"type": "tool_use", "id": number, "name": "Bash", "input": input}],
    }});
    let output = "test parser::reads_a_table_of_prices ... ok (12 ms)\n".repeat(150);
    let block = json!({"type": "tool_result", "tool_use_id": number, "content": output});
    let result = json!({"type": "user", "message": {"content": [block]}});
    format!("{call}\n{result}\n")
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let home = tempfile::tempdir()?;
    let folder = home.path().join(".claude/projects/-");
    fs::create_dir_all(&folder)?;
    let mut transcript = File::create(folder.join(format!("{ID}.jsonl")))?;
    let profiles = Profiles::with_config(None);
    let command = ["claude", "-p", "task"].map(OsString::from).into();
    let variable = |name: &str| (name == "HOME").then(|| home.path().into());
    let profile = profiles.named("claude")?;
    let mut agent = Agent::new(profile, command, Path::new("/"), variable, Some(ID.into()));
    let settings = Settings {
        started: SystemTime::now(),
        stall: None,
        repeats: 8,
    };

    let mut observer = agent.observer(&profiles, settings);
    let (mut steps, mut written, mut busy) = (0, 0, Duration::ZERO);
    for poll in 1..=POLLS {
        while written < BYTES / POLLS as usize * poll as usize {
            let text = step(steps);
            transcript.write_all(text.as_bytes())?;
            (steps, written) = (steps + 1, written + text.len());
        }
        let began = Instant::now();
        observer.poll(POLL * poll);
        busy += began.elapsed();
    }
    assert_eq!(observer.finish(Some(1)).spend.tokens(), steps);
    let share = 100.0 * busy.div_duration_f64(POLL * POLLS);
    println!("following {steps} steps: {busy:.2?}, {share:.3}% of a core");

    let began = Instant::now();
    agent.launch(&Opening::default());
    agent.observer(&profiles, settings).poll(POLL);
    println!("resuming it: {:.2?}", began.elapsed());
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("peak memory: {}", peak.trim());
    }
    Ok(())
}
