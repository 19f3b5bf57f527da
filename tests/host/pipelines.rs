//! A healthy job gives the same result under recoup as without it.

use fastrand::Rng;

use crate::scratch::Scratch;

/// Each reads a part of its input that does not depend on timing.
const READERS: [&str; 7] = [
    "true",
    "cat",
    "read -r line; echo \"<$line>\"",
    "for i in 1 2 3; do read -r line && echo \"$i $line\"; done",
    "dd bs=1 count=37 status=none",
    "dd bs=70000 count=1 iflag=fullblock status=none | cksum",
    "wc -c",
];

const FILTERS: [&str; 5] = [
    "",
    "exec > >(sort -n)",
    "exec > >(tac | tr 0-9 a-j)",
    "exec > >(sleep 0.3; cat)",
    "exec 2> >(cat > /dev/null) > >(cksum)",
];

const WRITERS: [&str; 5] = [
    "true",
    "seq 150000",
    "printf 'no newline'",
    "head -c 3000 /dev/zero",
    "{ sleep 0.2; seq 40; } &",
];

/// How the input reaches a `{ … }` group. The rest of it is read by the same group afterwards.
const SOURCES: [&str; 5] = [
    "{ GROUP; } < input",
    "cat input | { GROUP; }",
    "{ head -c 100 input; sleep 0.1; tail -c +101 input; } | { GROUP; }",
    "{ read -r first; GROUP; } < input",
    "{ GROUP; } < <(cat input)",
];

fn compare(seed: u64) {
    let (scratch, mut random) = (
        Scratch::with_policy("recipes.EXECUTION_FAILED.max_retries = 0"),
        Rng::with_seed(seed),
    );
    let lines = *random.choice(&[0, 1, 30, 2000, 300_000]).unwrap();
    scratch.write(
        "input",
        (0..lines)
            .map(|_| format!("{}\n", random.u32(..)))
            .collect::<String>(),
    );
    let [filter, reader, writer, source] = [&FILTERS[..], &READERS, &WRITERS, &SOURCES]
        .map(|choices| *random.choice(choices).unwrap());
    // What a failed job leaves in the background is killed.
    let code = if writer.ends_with('&') {
        0
    } else {
        *random.choice(&[0, 0, 3]).unwrap()
    };
    let job = format!("{filter}\n{reader}\n{writer}\nexit {code}");
    scratch.write("job", &job);
    let outcome = |prefix: &str| {
        let group = format!("{{ {prefix} bash job; echo $? > code; }} | cksum; cat code; cksum");
        let script = source.replace("GROUP", &group);
        scratch.bash(&script).exits(0).out
    };
    let supervised = *random
        .choice(&["recoup run --", "recoup run --stream --"])
        .unwrap();
    assert_eq!(
        outcome(supervised),
        outcome(""),
        "seed {seed}: {supervised} with {lines} lines, {source}\n{job}"
    );
}

#[test]
fn stdout_the_exit_code_and_the_unread_input_are_those_of_the_bare_job() {
    let seeds: u64 =
        std::env::var("RECOUP_TEST_PIPELINES").map_or(48, |count| count.parse().unwrap());
    std::thread::scope(|scope| {
        for lane in 0..4 {
            scope.spawn(move || (lane..seeds).step_by(4).for_each(compare));
        }
    });
}
