//! Rules from `recipes.toml`.

use recoup::{Classification, Classifier, Code, Failure, Rule, RuleError};
use serde::Deserialize;

use crate::cases::{messages, outputs};
use crate::now;

#[derive(Debug, Deserialize)]
struct File {
    rules: Vec<Rule>,
}

/// Loads rules that are written as inline tables.
fn load(rules: &str) -> Result<Classifier, RuleError> {
    Classifier::new(parse(rules).unwrap().rules)
}

fn parse(rules: &str) -> Result<File, toml::de::Error> {
    toml::from_str(&format!("rules = [{rules}]"))
}

fn apply(rules: &str, failure: Failure) -> Classification {
    load(rules).unwrap().classify(&failure, &now())
}

fn matches(keys: &str, message: &str) -> bool {
    let got = apply(
        &format!("{{ code = 'mine', {keys} }}"),
        Failure::message(message),
    );
    got.code.as_str() == "MINE"
}

#[test]
fn the_first_matching_rule_beats_the_built_in_ones() {
    let rules = "{ code = 'a', pattern = 'absent' }, { code = 'b', pattern = 'TOO many' },
                 { code = 'c', status = 429, name = 'last' }";
    let got = apply(
        rules,
        Failure::message("one\nHTTP 429 Too Many Requests\ntwo"),
    );
    assert_eq!((got.code.as_str(), &*got.rule), ("B", "rule-2"));
    assert_eq!(got.excerpt, "HTTP 429 Too Many Requests");
    assert_eq!(&*apply(rules, Failure::message("HTTP 429")).rule, "last");
    assert_eq!(
        apply(rules, Failure::message("HTTP 401")).code,
        Code::AUTH_FAILED
    );
}

#[test]
fn a_declared_code_beats_every_rule() {
    let got = apply(
        "{ code = 'a', pattern = '^' }",
        Failure {
            code: Some(Code::TIMEOUT),
            ..Failure::message("x")
        },
    );
    assert_eq!(got.code, Code::TIMEOUT);
}

#[test]
fn all_conditions_must_hold() {
    let rule = "{ code = 'a', pattern = '^disk full$', exit_code = [3, 4] }";
    let failure = |exit_code, stdout: &str| Failure {
        exit_code: Some(exit_code),
        stdout: stdout.into(),
        ..Failure::default()
    };
    assert_eq!(
        &*apply(rule, failure(4, "x\r\n\x1b[1mDisk\x1b[0m full\r\n")).rule,
        "rule-1"
    );
    assert_ne!(&*apply(rule, failure(5, "disk full")).rule, "rule-1");
    assert_ne!(&*apply(rule, failure(4, "disk fullish")).rule, "rule-1");
}

#[test]
fn patterns_are_regular_expressions_in_any_case() {
    assert!(matches(r"pattern = '\d{4}'", "code 1234"));
    assert!(matches("pattern = '(foo|ba+r)?baz|qux'", "QUX"));
    assert!(matches("pattern = 'größe ÜBER'", "GRÖßE über"));
    assert!(matches("pattern = '磁盘已满'", "错误：磁盘已满"));
    assert!(!matches("pattern = '(?-i)Full'", "full"));
}

#[test]
fn word_patterns_follow_their_operators() {
    assert!(matches("says = 'seat_pool'", "SeatPoolError"));
    assert!(matches(
        "says = 'seat|licence expire*'",
        "The licence has expired"
    ));
    assert!(matches(
        "says = 'seats .. @used_up'",
        "seats for the team are exhausted"
    ));
    assert!(!matches("says = 'seats .. @used_up'", "out of seats"));
    assert!(matches("says = 'seats ~ @used_up'", "out of seats"));
    assert!(!matches(
        "says = 'seats ~ @used_up'",
        "Check seats. Tea is used up"
    ));
    assert!(matches(
        "says = 'seats & @used_up'",
        "Check seats. Tea is used up"
    ));
    assert!(!matches(
        "says = 'seats', unless = 'not_need'",
        "we don't need seats"
    ));
}

#[test]
fn a_rule_can_depend_on_the_wait_or_be_a_last_resort() {
    assert!(matches("wait = 'long'", "try again in 16 minutes"));
    assert!(!matches("wait = 'long'", "try again in 15 minutes"));
    assert!(matches("pattern = 'acme', vague = true", "acme: it broke"));
    assert!(!matches(
        "pattern = 'acme', vague = true",
        "acme: invalid API key"
    ));
}

#[test]
fn a_bad_rule_is_refused_by_position_and_key() {
    for (keys, key) in [
        ("name = 'x'", ""),
        ("pattern = ''", "pattern"),
        ("pattern = '(open'", "pattern"),
        (r"pattern = '(\w{999}){999}'", "pattern"),
        ("status = []", "status"),
        ("status = 42", "status"),
        ("says = '@nothing'", "says"),
        ("says = 'disk ~'", "says"),
        ("says = 'the'", "says"),
        ("header = []", "header"),
        ("status = 500, zone = 'Mars/Olympus'", "zone"),
        ("status = 500, default_wait = 'soon'", "default_wait"),
        ("status = 500, vague = true, rank = 'guess'", "vague"),
        ("status = 500, unless = '& x'", "unless"),
    ] {
        let error = load(&format!(
            "{{ code = 'a', status = 500 }}, {{ code = 'b', {keys} }}"
        ))
        .unwrap_err();
        assert_eq!((error.index, error.key), (1, key), "{keys}");
        assert!(!error.message.contains('\n'), "{}", error.message);
    }
    for keys in [
        "patern = 'x'",
        "status = '429'",
        "status = -1",
        "wait = 'soon'",
    ] {
        assert!(
            parse(&format!("{{ code = 'a', {keys} }}")).is_err(),
            "{keys}"
        );
    }
}

#[test]
fn a_thousand_rules_find_the_right_one() {
    let rules: Vec<String> = (0..1000)
        .map(|n| format!("{{ code = 'c{n}', pattern = 'widget {n} .* jammed' }}"))
        .collect();
    let output = "a line of ordinary output\n".repeat(3000) + "Widget 987 is badly jammed";
    assert_eq!(
        apply(&rules.join(","), Failure::message(output))
            .code
            .as_str(),
        "C987"
    );
}

#[test]
fn a_rule_can_spell_out_a_phrase_that_others_do_not_see() {
    for says in ["retry_limit", "retry limit", "retry|attempt ~ limit"] {
        assert!(
            matches(&format!("says = '{says}'"), "Retry limit hit"),
            "{says}"
        );
    }
    assert!(!matches("says = 'limit'", "Retry limit hit"));
}

#[test]
fn what_one_rule_spells_out_does_not_hide_it_from_another() {
    let rules = "{ code = 'a', says = ['fault_42', 'seatpool_full'] },
                 { code = 'b', says = ['shard_#_offline', 'seat ~ empty'] }";
    for (message, code) in [
        ("shard 42 offline", "B"),
        ("SeatPool is empty", "B"),
        ("fault 42", "A"),
        ("SeatPool is full", "A"),
    ] {
        let got = apply(rules, Failure::message(message));
        assert_eq!(got.code.as_str(), code, "{message}");
    }
}

#[test]
fn a_guess_gives_way_to_any_match_and_cannot_stop_a_job() {
    assert!(matches("says = 'acme', rank = 'guess'", "acme: it broke"));
    assert!(!matches("says = 'acme', rank = 'guess'", "acme: HTTP 500"));
    assert!(matches("says = 'acme', rank = 'vague'", "acme: HTTP 500"));
    let refused = load("{ code = 'AUTH_FAILED', says = 'acme', rank = 'guess' }");
    assert_eq!(refused.unwrap_err().key, "rank");
}

/// A rule made of words that stand together in one of `cases`, written in one of several ways.
fn random_rule(rng: &mut fastrand::Rng, cases: &[Failure], name: &str) -> String {
    loop {
        let case = rng.choice(cases).unwrap();
        let text = [&*case.message, &case.stderr].concat();
        let words: Vec<&str> = (text.split(|c: char| !c.is_ascii_alphanumeric()))
            .filter(|word| !word.is_empty())
            .collect();
        let Some(pair) = rng.choice(words.windows(2)) else {
            continue;
        };
        let mut says = pair.join(rng.choice(["_", "", " ", " ~ ", " & ", "|"]).unwrap());
        if rng.bool() {
            says = says
                .replace(|c: char| c.is_ascii_digit(), "#")
                .replace("###", "#")
                .replace("##", "#");
        }
        let rank = rng.choice(["specific", "vague", "guess"]).unwrap();
        let rule =
            format!("{{ code = 'mine', name = '{name}', says = '{says}', rank = '{rank}' }}");
        if load(&rule).is_ok() {
            return rule;
        }
    }
}

#[test]
fn adding_a_rule_never_changes_a_case_that_it_does_not_match() {
    let cases = messages().into_iter().chain(outputs());
    let cases: Vec<Failure> = cases.map(|(_, failure)| failure).collect();
    let (mut taken, mut kept) = (0, 0);
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        // Rules drawn from a few cases share words, which is where they could interfere.
        let few: Vec<Failure> = rng.choose_multiple(cases.iter().cloned(), 6);
        let mut rules: Vec<String> = (0..4)
            .map(|n| random_rule(&mut rng, &few, &format!("old-{n}")))
            .collect();
        let before = load(&rules.join(",")).unwrap();
        for _ in 0..8 {
            rules.insert(
                rng.usize(..=rules.len()),
                random_rule(&mut rng, &few, "new"),
            );
            let after = load(&rules.join(",")).unwrap();
            for case in &few {
                let got = after.classify(case, &now());
                if &*got.rule == "new" {
                    taken += 1;
                } else {
                    assert_eq!(got, before.classify(case, &now()), "{rules:?} on {case:?}");
                    kept += usize::from(got.rule.starts_with("old"));
                }
            }
            rules.retain(|rule| !rule.contains("name = 'new'"));
        }
    }
    assert!(taken > 50 && kept > 50, "{taken} taken, {kept} kept");
}

#[test]
fn a_rules_name_changes_only_the_name() {
    let failure = || Failure::message("ValueError: column seats is empty");
    let named = |name| {
        apply(
            &format!("{{ code = 'a', name = '{name}', says = 'seats' }}"),
            failure(),
        )
    };
    for name in ["seats-type", "no-distribution", "declared"] {
        assert_eq!(
            Classification {
                rule: "x".into(),
                ..named(name)
            },
            named("x")
        );
    }
}
