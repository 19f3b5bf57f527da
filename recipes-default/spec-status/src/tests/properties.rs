//! Seeded property tests. For a longer search, set `PROPTEST_CASES` and `PROPTEST_RNG_SEED`.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "\n", "\n", "\n", "\n\n", " ", "  ", "    ", "\t",
    "```", "````", "~~~", "`", "# ", "## ", "- ", "* ", "2. ", "> ", "---", "===",
    "**", "_", "\\", "&amp;", "<!--", "-->", "<div>", "<pre>", "</pre>", "<x>", "é", "text",
    "Status: ", "done", "blocked", "status: done\n", "\nStatus: done\n",
    "Auto Run Result", "\n## Auto Run Result\n",
];

fn config() -> ProptestConfig {
    let mut config = ProptestConfig::default();
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config.failure_persistence = None;
    config
}

fn markdown() -> impl Strategy<Value = String> {
    prop::collection::vec(select(FRAGMENTS), 0..60).prop_map(|parts| parts.concat())
}

/// A good spec with fragments and raw bytes spliced in.
fn mutant() -> impl Strategy<Value = Vec<u8>> {
    let patch = prop_oneof![
        4 => select(FRAGMENTS).prop_map(Vec::from),
        2 => "[\\[\\]():!&*\"'{}|\r\x0b\x0c]{1,4}".prop_map(Vec::from),
        1 => prop::collection::vec(any::<u8>(), 0..2),
    ];
    prop::collection::vec((any::<Index>(), 0..4_usize, patch), 1..12).prop_map(|edits| {
        let mut bytes = Vec::from(DONE);
        for (index, removed, patch) in edits {
            let start = index.index(bytes.len() + 1);
            bytes.splice(start..bytes.len().min(start + removed), patch);
        }
        bytes
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_part_of_an_unfinished_checklist_is_rescued(
        ticks in prop::collection::vec(any::<bool>(), 0..8),
        cut in any::<Index>(),
    ) {
        let item = |tick: &bool| if *tick { "- [x] a\n" } else { "- [ ] a\n" };
        let now: String = ticks.iter().chain(&[false]).map(item).collect();
        let before = now.replace('x', " ");
        let torn = file(&now[..cut.index(now.len() + 1)]).with_before(before);
        assert!(!reconcile("{}", &[torn]).is_rescue());
    }

    #[test]
    fn an_unchanged_file_is_never_rescued(bytes in mutant()) {
        assert!(!reconcile("{}", &[file(bytes.clone()).with_before(bytes)]).is_rescue());
    }

    #[test]
    fn nothing_in_a_fence_is_a_result(text in markdown()) {
        let fence = "`".repeat(300);
        assert_keeps(file(format!("{fence}\n{text}\n{fence}\n")), "no result");
    }

    #[test]
    fn line_ends_do_not_matter(text in markdown()) {
        let outcome = |text: String| reconcile("{}", &[file(text)]);
        prop_assert_eq!(outcome(text.replace('\n', "\r\n")), outcome(text));
    }

    #[test]
    fn no_part_of_a_blocked_spec_is_rescued(body in markdown(), cut in any::<Index>()) {
        let bytes = Vec::from(spec(Some("blocked"), None) + &body);
        assert!(!reconcile("{}", &[file(&bytes[..cut.index(bytes.len())])]).is_rescue());
    }
}
