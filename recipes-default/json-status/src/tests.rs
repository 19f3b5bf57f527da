use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use recoup_sdk::settings;

use super::*;

const DONE: &str = r#"{"status": "done", "note": "✅"}"#;
const PRESENT: &str = r#"{"pointer": "/result", "present": true}"#;

fn file(content: impl Into<Vec<u8>>) -> Artifact {
    Artifact::new("result.json", content)
}

fn reconcile(json: &str, artifacts: &[Artifact]) -> Outcome {
    let plugin: JsonStatus = settings(json).unwrap();
    plugin.check().unwrap();
    plugin.reconcile("STALLED", artifacts)
}

fn rescues(json: &str, artifact: Artifact) -> bool {
    reconcile(json, &[artifact]).is_rescue()
}

#[track_caller]
fn assert_keeps(json: &str, artifact: Artifact, cause: &str) {
    match reconcile(json, &[artifact]) {
        Outcome::Keep(reason) if reason.contains(cause) => {}
        outcome => panic!("{outcome:?}"),
    }
}

#[test]
fn the_default_words_rescue_in_any_case() {
    let with = |value| file(format!(r#"{{"status": {value}}}"#));
    for value in [
        r#""done""#,
        r#""Completed""#,
        r#""SUCCESS""#,
        r#""d\u006fne""#,
    ] {
        assert!(rescues("{}", with(value)), "{value}");
    }
    for value in [
        r#""blocked""#,
        r#""not done""#,
        r#""""#,
        "true",
        r#"["done"]"#,
    ] {
        assert_keeps("{}", with(value), "not one of");
    }
    for json in [
        r#"{"status": null}"#,
        r#"{"a": {"status": "done"}}"#,
        "[]",
        "3",
    ] {
        assert_keeps("{}", file(json), "no result");
    }
}

#[test]
fn accepted_values_keep_their_type() {
    let json = r#"{"pointer": "/runs/1/a~1b", "accept": [0, true, "Prêt"]}"#;
    let with = |value| file(format!(r#"{{"runs": [1, {{"a/b": {value}}}, 2]}}"#));
    for value in ["0", "0.0", "true", r#""PRÊT""#] {
        assert!(rescues(json, with(value)), "{value}");
    }
    for value in [r#""0""#, "false", r#""true""#, r#""done""#, "1e999"] {
        assert!(!rescues(json, with(value)), "{value}");
    }
    assert!(rescues(
        r#"{"pointer": "", "accept": "ok"}"#,
        file(r#""ok""#)
    ));
}

#[test]
fn present_accepts_any_new_value_but_null() {
    let with = |value: &str| format!(r#"{{"result": {value}}}"#);
    for value in ["false", "0", r#""""#, r#"{"a": 1}"#] {
        assert!(rescues(
            PRESENT,
            file(with(value)).with_before(with("null"))
        ));
        assert!(rescues(PRESENT, file(with(value)).with_before(with("7"))));
    }
    assert_keeps(PRESENT, file(with("null")), "no result");
    for padding in ["x", &"x".repeat(100_000)] {
        let old = with(&format!(r#"{{"a":1,"b":"\" {padding}"}}"#));
        let reordered = with(&format!(r#"{{ "b": "\" {padding}", "a": 1 }}"#));
        assert_keeps(PRESENT, file(reordered).with_before(old.clone()), "already");
        assert!(rescues(
            PRESENT,
            file(old.replace('1', "2")).with_before(old)
        ));
    }
}

#[test]
fn an_old_result_keeps() {
    for before in [
        DONE,
        r#"{"status":"DONE","n":1}"#,
        r#"{"status": "success"}"#,
    ] {
        assert_keeps("{}", file(DONE).with_before(before), "already");
    }
    assert_keeps("{}", file(DONE).with_before(b"\xff"), "may be old");
    for before in [r#"{"status": "running"}"#, r#"{"status": "do"#, "{}", ""] {
        assert!(rescues("{}", file(DONE).with_before(before)), "{before}");
    }
}

#[test]
fn a_torn_or_ambiguous_file_keeps() {
    for cut in 0..DONE.len() {
        assert_keeps("{}", file(&DONE.as_bytes()[..cut]), "cut");
    }
    assert_keeps("{}", file(format!("{DONE}\n{DONE}")), "trailing");
    assert_keeps(
        "{}",
        file(r#"{"status": "failed", "status": "done"}"#),
        "twice",
    );
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    let json = format!(r#"{{"result": {deep}, "status": "done"}}"#);
    assert!(rescues("{}", file(json.clone())));
    assert!(rescues(PRESENT, file(json)));
}

#[test]
fn windows_encodings_are_read() {
    let marked = format!("\u{feff}{DONE}\r\n");
    assert!(rescues("{}", file(marked.clone())));
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<_> = marked.encode_utf16().flat_map(bytes).collect();
        assert!(rescues("{}", file(utf16.clone())));
        assert_keeps("{}", file(DONE).with_before(utf16), "already");
    }
}

#[test]
fn only_one_of_several_files_may_hold_a_result() {
    let beside = |other| reconcile("{}", &[file(DONE), Artifact::new("other.json", other)]);
    assert_eq!(
        beside(r#"{"status": "passed"}"#),
        Outcome::keep("several files hold a result: result.json, other.json")
    );
    assert!(!beside(r#"{"status": "failed"}"#).is_rescue());
    assert!(beside("{}").is_rescue());
    assert!(!beside("{").is_rescue());
}

/// Ledgers with `?` for the state of one item, and that state when finished and when not.
const LEDGERS: [(&str, &str, &str); 6] = [
    (
        r#"{"branchName": "b", "userStories": [{"passes": true}, {"id": "B", "passes": ?}]}"#,
        "true",
        "false",
    ),
    (
        r#"[{"steps": ["a"], "passes": true}, {"passes": ?}]"#,
        "true",
        "false",
    ),
    (
        r#"{"tasks": [{"status": "done"}, {"status": ?, "subtasks": []}]}"#,
        r#""done""#,
        r#""review""#,
    ),
    (
        r#"{"master": {"tasks": [{"status": "done", "subtasks": [{"status": ?}]}], "metadata": {}}}"#,
        r#""Done""#,
        r#""deferred""#,
    ),
    (
        r#"{"master": {"tasks": [{"status": "cancelled"}]}, "b": {"tasks": [{"status": ?}]}}"#,
        r#""completed""#,
        r#""pending""#,
    ),
    (
        r#"{"status": "done", "stories": {"a": {"passes": true}, "b": {"passes": ?}}}"#,
        "true",
        "false",
    ),
];

#[test]
fn a_list_is_finished_only_when_every_item_is() {
    for (ledger, done, open) in LEDGERS {
        let (done, open) = (ledger.replace('?', done), ledger.replace('?', open));
        assert!(rescues("{}", file(&*done).with_before(&*open)), "{done}");
        assert_keeps("{}", file(&*open), "not finished");
        assert_keeps("{}", file(ledger.replace('?', "null")), "");
        assert_keeps("{}", file(format!("{done}\n")).with_before(done), "already");
    }
}

#[test]
fn dropping_an_item_does_not_finish_it() {
    let before = r#"{"tasks": [{"status": "done"}, {"status": "pending"}]}"#;
    for (now, cause) in [
        (r#"{"tasks": [{"status": "done"}]}"#, "removed or cancelled"),
        (
            &before.replace("pending", "cancelled"),
            "removed or cancelled",
        ),
        (
            r#"{"tasks": [{"status": "done"}, {"id": 2}]}"#,
            "not finished",
        ),
        (r#"{"tasks": []}"#, "its status is gone"),
    ] {
        assert_keeps("{}", file(now).with_before(before), cause);
    }
}

#[test]
fn other_lists_and_explicit_settings_read_no_items() {
    for json in [
        r#"[{"status": "success"}]"#,
        r#"{"tasks": [{"label": "build"}], "features": {"a": true}}"#,
        r#"{"results": [{"status": "done"}]}"#,
    ] {
        assert_keeps("{}", file(json), "no result");
    }
    for settings in [r#"{"pointer": "/status"}"#, r#"{"accept": "done"}"#] {
        assert_keeps(
            settings,
            file(r#"{"tasks": [{"passes": true}]}"#),
            "no result",
        );
        let beside = r#"{"status": "done", "tasks": [{"passes": false}]}"#;
        assert!(rescues(settings, file(beside)));
    }
    assert_keeps(
        r#"{"accept": "done"}"#,
        file(r#"{"status": "passed"}"#),
        "not one of",
    );
}

#[test]
fn bad_settings_are_named() {
    for (json, name) in [
        (r#"{"pointer": "status"}"#, "`pointer`"),
        (r#"{"pointer": "/a~b"}"#, "`pointer`"),
        (r#"{"accept": []}"#, "`accept`"),
        (r#"{"accept": [1], "present": true}"#, "`accept`"),
        (r#"{"present": "yes"}"#, "`present`"),
    ] {
        let error = settings::<JsonStatus>(json)
            .and_then(|plugin| plugin.check())
            .unwrap_err();
        assert!(error.contains(name), "{error}");
    }
}

fn document() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[a \"\\\\é]{0,4}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[a01/]", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_search_agrees_with_a_tree(value in document(), path in "(/(a|0|1|01|~1)){0,3}") {
        let text = format!("{value:#}");
        let found = Pointer::try_from(path.clone()).unwrap().find(&text).unwrap();
        let found: Option<Value> = found.map(|raw| serde_json::from_str(raw.get()).unwrap());
        prop_assert_eq!(found.as_ref(), value.pointer(&path));
    }

    #[test]
    fn reformatting_is_no_new_result(value in document()) {
        let json = serde_json::json!({"result": value});
        assert!(!rescues(PRESENT, file(format!("{json:#}")).with_before(json.to_string())));
    }

    #[test]
    fn no_part_of_a_file_is_rescued(value in document(), cut in any::<Index>()) {
        let bytes = Vec::from(format!(r#"{{"status": "done", "log": {value}}}"#));
        assert!(!rescues("{}", file(&bytes[..cut.index(bytes.len())])));
    }
}
