//! Choosing a profile, and writing one.

use recoup::agent::Profiles;

use super::stage::*;
use crate::scratch::{Scratch, each};

#[test]
fn wrappers_are_seen_through_and_arguments_are_not() {
    let profiles = Profiles::with_config(None);
    for (line, name) in [
        ("/opt/bin/codex exec claude", "codex"),
        (
            "env -u A B=c nice -n 5 timeout -k 1 9m nohup stdbuf -oL claude -p",
            "claude",
        ),
        ("npx -y @openai/codex@latest exec", "codex"),
        ("pnpm dlx opencode-ai run", "opencode"),
        (
            "node --no-warnings /x/node_modules/@qwen-code/qwen-code/cli.js",
            "qwen",
        ),
        ("/v/bin/python3.12 -m aider", "aider"),
        ("uvx --from aider-chat aider", "aider"),
        ("/x/node_modules/@openai/codex/vendor/rg a", ""),
        ("npm install claude", ""),
        ("sh -ec claude", ""),
        ("echo claude", ""),
        ("claude-monitor", ""),
        ("claude/run.sh", ""),
        ("env", ""),
    ] {
        let profile = profiles.for_command(&words(line)).unwrap();
        assert_eq!(profile.as_ref().map_or("", |p| p.name()), name, "{line}");
    }
}

#[test]
fn a_mistake_is_reported_by_line_and_only_to_those_who_use_the_profile() {
    for (text, line, cause) in [
        ("# to do", 1, "the profile is empty"),
        ("titel = 'x'", 1, "did you mean `title`"),
        ("[syntax]\n\nheadless = 3", 3, "expected a sequence"),
        ("[route]\nkey = ['KEY']", 2, "is no --flag"),
        ("\n[[events]]\nkind = 'replay'", 3, "unknown variant"),
        (
            "[[events]]\nkind = 'reply'\ntext = 'a/b'",
            3,
            "start it with /",
        ),
        (
            "[[events]]\r\nkind = 'reply'\r\nline = '('",
            3,
            "unclosed group",
        ),
        (
            "\n[[events]]\nkind = 'call'\nfrom = ['stdout']",
            2,
            "needs the key id",
        ),
    ] {
        let stage = Stage::new();
        stage.append("agents/mine.toml", text);
        let profiles = Profiles::with_config(Some(&stage.path("")));
        assert!(profiles.for_command(&words("claude -p")).is_ok());
        let error = profiles
            .for_command(&words("mine"))
            .unwrap_err()
            .to_string();
        assert!(error.contains(&format!("mine.toml:{line}: ")), "{error}");
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_list_has_the_users_profiles_and_none_from_the_working_directory() {
    let scratch = Scratch::new();
    let listed = scratch.shell(
        "mkdir -p agents c/recoup/agents; echo [syntax] | tee agents/here.toml >c/recoup/agents/mine.toml
         XDG_CONFIG_HOME=$PWD/c recoup agents --json",
    );
    let names = "aider claude codex copilot gemini mine opencode pi qwen".split(' ');
    assert_eq!(
        each(&listed.json(), "name"),
        names.collect::<serde_json::Value>()
    );
    scratch.recoup("agents here").says("there is no agent");
}
