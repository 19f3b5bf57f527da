//! The rows of the table in docs/reconcilers.md, and the settings.

use super::*;

#[test]
fn done_rescues() {
    for (front, section) in [
        (Some("done"), Some("done")),
        (Some("done"), None),
        (Some(""), Some("done")),
        (Some("''"), Some("done")),
        (Some("null"), Some("done")),
        (None, Some("done")),
    ] {
        assert_rescues(file(spec(front, section)));
    }
    assert_rescues(file("---\nstatus: done\n---"));
    assert_rescues(file("---\n---\n## Auto Run Result\nStatus: done"));
}

#[test]
fn a_section_with_no_status_line_defers_to_the_front_matter_unless_it_looks_torn() {
    let with = |front, section| file(spec(front, None) + "## Auto Run Result\n" + section);
    assert_rescues(with(Some("done"), "All tests pass.\n"));
    assert_keeps(with(None, "All tests pass.\n"), "no status");
    for torn in ["", "\n", "Stat", "Status:", "Status:\n", "Notes.\nSta"] {
        assert_keeps(with(Some("done"), torn), "cut short");
    }
}

#[test]
fn a_finished_plan_rescues_only_with_plan_halt() {
    let planned = Some("ready-for-dev");
    let halts = |front, section| {
        reconcile(r#"{"plan_halt": true}"#, &[file(spec(front, section))]).is_rescue()
    };
    for section in [planned, None] {
        assert_keeps(file(spec(planned, section)), "plan_halt");
        assert!(halts(planned, section));
    }
    assert!(halts(Some("done"), None));
    assert!(!halts(None, planned));
    assert!(!halts(planned, Some("done")));
}

#[test]
fn disagreement_keeps() {
    for (front, section) in [
        ("in-progress", "done"),
        ("done", "in-progress"),
        ("done", "do"),
        ("done", "blocked"),
        ("blocked", "done"),
        ("[done]", "done"),
    ] {
        assert_keeps(file(spec(Some(front), Some(section))), "disagree");
    }
}

#[test]
fn blocked_and_unfinished_keep() {
    let blocked = Some("blocked");
    for (front, section) in [(blocked, blocked), (blocked, None), (None, blocked)] {
        assert_keeps(file(spec(front, section)), "a person is needed");
    }
    assert_keeps(file(spec(Some("in-progress"), None)), "not \"done\"");
    assert_keeps(file(""), "no result");
    for status in ["not done", "done?", "done...", "done (mostly)", "~~done~~"] {
        assert_keeps(file(spec(None, Some(status))), "not \"done\"");
    }
}

#[test]
fn escalations_keep_unless_empty() {
    let with = |value| file(format!("---\nstatus: done\nescalations: {value}\n---\n"));
    for value in ["[need a key]", "\n  - why: no access", "ask Sam", "2"] {
        assert_keeps(with(value), "escalations");
    }
    for value in ["", "[]", "{}", "~", "''"] {
        assert_rescues(with(value));
    }
}

#[test]
fn malformed_front_matter_keeps() {
    for front in [
        "---\nstatus: done\n",
        "---\nstatus: done\ntitle: [open\n---\n",
        "---\nstatus: blocked\nstatus: done\n---\n",
        "---\nStatus: blocked\nstatus: done\n---\n",
        "---\n- status: done\n---\n",
        "---\nstatus: *nowhere\n---\n",
    ] {
        assert_keeps(
            file(front.to_owned() + &spec(None, Some("done"))),
            "front matter",
        );
    }
}

#[test]
fn front_matter_is_real_yaml() {
    assert_rescues(file("---\n\"status\": 'done' # at last\n...\n"));
    assert_rescues(file("---\n{title: x, status: done}\n---\n"));
    assert_rescues(file(
        "---\nnotes: |\n  ---\n  status: blocked\nstatus: >\n  done\n---\n",
    ));
    assert_keeps(file("---\ntask:\n  status: done\n---\n"), "no result");
}

#[test]
fn hostile_yaml_is_refused() {
    let mut bomb = String::from("---\nstatus: done\na0: &a0 [x, x]\n");
    for level in 1..40 {
        bomb += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    assert_keeps(file(bomb + "---\n"), "malformed");
    let deep = format!("---\nstatus: done\na: {}\n---\n", "[".repeat(100_000));
    assert_keeps(file(deep), "malformed");
}

#[test]
fn an_old_result_keeps() {
    let old = |now: &str, before: &str| assert_keeps(file(now).with_before(before), "already");
    old(DONE, DONE);
    old(&DONE.replace("Story", "Tale"), DONE);
    old(&DONE.replace('\n', "\r\n"), DONE);
    old(&DONE.replace("done", "DONE"), DONE);
    old(&format!("{DONE}\nMore notes.\n"), DONE);
    old(&format!("{DONE}\n## Auto Run Result\n\nStarting.\n"), DONE);
    old(&spec(Some("done"), None), DONE);
    let section = spec(None, Some("done"));
    old(&(spec(None, Some("blocked")) + &section), &section);
    old(&section, &spec(Some("in-progress"), Some("done")));
    old(&section, &(section.clone() + &spec(None, Some("blocked"))));
}

#[test]
fn a_new_result_in_an_old_file_rescues() {
    for before in [
        &spec(Some("in-progress"), None),
        &spec(Some("blocked"), Some("blocked")),
        &spec(Some("done"), None),
        "---\nstatus: do",
        "",
    ] {
        assert_rescues(file(DONE).with_before(before));
    }
    assert_rescues(file(DONE.to_owned() + &spec(None, Some("done"))).with_before(DONE));
}

#[test]
fn an_undecodable_earlier_version_keeps() {
    assert_keeps(
        file(DONE).with_before([DONE.as_bytes(), b"\xe2"].concat()),
        "may be old",
    );
}

#[test]
fn only_one_of_several_files_may_hold_a_result() {
    let beside = |other: &[u8]| reconcile("{}", &[file(DONE), Artifact::new("other.md", other)]);
    assert_eq!(
        beside(DONE.as_bytes()),
        Outcome::keep("several files hold a result: story.md, other.md")
    );
    for status in ["blocked", "in-progress"] {
        assert!(!beside(spec(Some(status), None).as_bytes()).is_rescue());
    }
    assert!(beside(b"- [x] all\n").is_rescue());
    assert!(beside(b"# Notes\n").is_rescue());
    assert!(!beside(b"# Notes \xe2\x9c").is_rescue());
}

#[test]
fn the_words_and_the_heading_are_settings() {
    let json =
        r####"{"heading": "### Résultat", "done": ["fini", "in review"], "blocked": "bloqué"}"####;
    let rescues = |text: &str| reconcile(json, &[file(text)]).is_rescue();
    assert!(rescues(
        "---\nstatus: In_Review\n---\n### RÉSULTAT\nStatus: fini\n"
    ));
    assert!(!rescues("## Résultat\nStatus: fini\n"));
    assert!(!rescues(
        "---\nstatus: fini\n---\n### Résultat\nStatus: bloqué\n"
    ));
    assert!(!rescues(DONE));
}

#[test]
fn bad_settings_are_named() {
    for (json, name) in [
        (r#"{"done": []}"#, "`done`"),
        (r#"{"done": " "}"#, "`done`"),
        (r#"{"planned": 3}"#, "`planned`"),
        (r#"{"blocked": "Done"}"#, "`blocked`"),
        (r###"{"heading": "##"}"###, "`heading`"),
        (r#"{"planhalt": true}"#, "`planhalt`"),
    ] {
        let error = settings::<SpecStatus>(json)
            .and_then(|plugin| plugin.check())
            .unwrap_err();
        assert!(error.contains(name), "{error}");
    }
}
