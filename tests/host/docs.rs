//! The manual's examples are run.
//!
//! Going down a page in one directory: a block whose fence names a file is saved there, any other
//! TOML block must pass `recoup check`, and each `$` line of a `console` block is run and must print
//! the lines under it, in which `…` stands for anything.

use crate::scratch::{ROOT, Scratch};

fn follow(page: &str) {
    let text = std::fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(format!("{ROOT}/examples"), scratch.path("examples")).unwrap();
    for block in text.split("\n```").skip(1).step_by(2) {
        let (fence, body) = block.split_once('\n').unwrap();
        match fence.split_once(' ') {
            Some((_, file)) => scratch.write(file, format!("{body}\n")),
            None if fence == "toml" => {
                scratch.write("snippet.toml", body);
                let checked = scratch.recoup("check --config snippet.toml");
                assert!(checked.status.success(), "{page}: {}", checked.err);
            }
            None if fence == "console" => format!("\n{body}")
                .split("\n$ ")
                .skip(1)
                .for_each(|step| take(&scratch, page, step)),
            None => {}
        }
    }
}

fn take(scratch: &Scratch, page: &str, step: &str) {
    let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
    let ran = scratch.shell(&format!("exec 2>&1; {command}"));
    assert!(
        ran.status.success() || !expected.is_empty(),
        "{page}: {command}\n{}",
        ran.out
    );
    let mut rest = &*ran.out;
    for piece in expected.split(['\n', '…']) {
        let found = rest.split_once(piece);
        rest = found
            .unwrap_or_else(|| panic!("{page}: no {piece:?} from {command}:\n{}", ran.out))
            .1;
    }
}

#[test]
fn the_manual() {
    let pages = std::fs::read_dir(format!("{ROOT}/docs"))
        .unwrap()
        .map(|page| page.unwrap().file_name());
    let pages = pages
        .map(|name| format!("docs/{}", name.display()))
        .filter(|page| page.ends_with(".md") && page != "docs/authoring.md");
    pages
        .chain(["README.md".into()])
        .for_each(|page| follow(&page));
}

#[test]
#[ignore = "needs the wasm32-unknown-unknown target"]
fn the_authors_guide() {
    follow("docs/authoring.md");
}
