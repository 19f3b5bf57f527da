//! Counting tokens and dollars.

use recoup::agent::Profiles;
use serde_json::{Value, json};

use super::stage::*;

const CLAUDE: &str = "claude -p --resume ID task";

fn micros(dollars: f64) -> i64 {
    (dollars * 1e6).round() as i64
}

#[test]
fn each_call_counts_once_at_its_last_figure_and_subagents_count() {
    let stage = Stage::new();
    let model = "claude-sonnet-4-5-20250929";
    stage.claude(ID, &[usage("old", model, 99)]);
    let mut attempt = stage.start(CLAUDE);
    let mut cached = usage("b", model, 0);
    cached["message"]["usage"] = json!({
        "cache_read_input_tokens": 100, "cache_creation_input_tokens": 30,
        "cache_creation": {"ephemeral_1h_input_tokens": 10},
    });
    stage.claude(ID, &[usage("a", model, 1), usage("a", model, 10), cached]);
    attempt.out(usage("a", model, 1));
    stage.claude(&format!("{ID}/subagents/agent-1"), &[usage("c", model, 10)]);
    let spend = attempt.exits(0).spend;
    assert_eq!((spend.tokens(), spend.turns), (2150, 2));
    assert_eq!(micros(spend.dollars), 6000 + 300 + 30 + 75 + 60);
}

#[test]
fn the_agents_own_total_counts_from_what_it_carried_over() {
    let total = |dollars: f64, tokens: u64| {
        let models = json!({"m": {"inputTokens": tokens}});
        json!({"type": "cost-state", "totalCostUSD": dollars, "modelUsage": models})
    };
    let stage = Stage::new();
    // An attempt that was killed leaves no total, and the next does not include it.
    stage.claude(ID, &[total(5.0, 7000), usage("killed", "m", 0)]);
    let mut attempt = stage.start(CLAUDE);
    stage.claude(ID, &[usage("a", "m", 0)]);
    assert_eq!(attempt.at(1).spend.unpriced_model.as_deref(), Some("m"));
    stage.claude(ID, &[total(5.25, 8500)]);
    let spend = attempt.exits(0).spend;
    assert_eq!(
        (spend.dollars, spend.tokens(), spend.unpriced_model),
        (0.25, 1500, None)
    );

    let stage = Stage::new();
    for _ in 0..2 {
        let mut attempt = stage.start(CLAUDE);
        stage.claude(ID, &step("make", "ok"));
        attempt.out(result(json!({"total_cost_usd": 0.9})));
        assert_eq!(attempt.exits(1).spend.dollars, 0.9);
    }
}

#[test]
fn codex_counts_only_what_is_new_and_not_what_a_fork_replays() {
    let tokens = |n: u64| json!({"input_tokens": n, "cached_input_tokens": n / 2});
    let total = |n| {
        let count = json!({"type": "token_count", "info": {"total_token_usage": tokens(n)}});
        ("event_msg", count)
    };
    let one = |id: &str| -> (&str, Value) {
        let usage = json!({"response_id": id, "model": "gpt-5", "usage": tokens(1000)});
        ("token_usage_record", usage)
    };
    let stage = Stage::new();
    stage.codex(ID, &[one("old"), total(1000)]);
    let mut attempt = stage.start("codex exec resume ID task");
    stage.codex(ID, &[one("new"), total(2000)]);
    let fork = json!({"id": "child", "session_id": ID, "subagent_history_start_ordinal": 2});
    stage.codex(
        "child",
        &[
            ("session_meta", fork),
            one("old"),
            one("child's"),
            total(9000),
        ],
    );
    stage.codex(
        OTHER,
        &[("session_meta", json!({"session_id": OTHER})), one("other")],
    );
    let spend = attempt.exits(0).spend;
    assert_eq!((spend.input_tokens, spend.cache_read_tokens), (1000, 1000));
    assert_eq!(micros(spend.dollars), 1250 + 125);
}

#[test]
fn the_operator_can_price_a_model() {
    let mut stage = Stage::new();
    stage.append(
        "config/prices.toml",
        "\u{feff}[Mine]\r\nInput = 2\r\noutput = 8\r\n",
    );
    stage.profiles = Profiles::with_config(Some(&stage.path("config")));
    let mut attempt = stage.start(CLAUDE);
    stage.claude(
        ID,
        &[usage("a", "acme/mine", 10), usage("b", "gpt-5-huge", 0)],
    );
    let spend = attempt.exits(0).spend;
    assert_eq!(micros(spend.dollars), 2080);
    assert_eq!(spend.unpriced_model.as_deref(), Some("gpt-5-huge"));
}

#[test]
fn a_call_with_a_long_prompt_costs_its_surcharge() {
    for (cached, expected) in [
        (271_000, 8000 + 108_400 + 400),
        (272_000, 16_000 + 217_600 + 600),
    ] {
        let stage = Stage::new();
        let mut attempt = stage.start(CLAUDE);
        let mut call = usage("a", "gpt-6.3-astra", 10);
        call["message"]["usage"]["cache_read_input_tokens"] = cached.into();
        stage.claude(ID, &[call]);
        assert_eq!(micros(attempt.exits(0).spend.dollars), expected);
    }
}
