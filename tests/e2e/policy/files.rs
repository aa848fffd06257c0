//! Policy files as people save and mistype them.

use approvald_core::situation::file::{parse_project, parse_user};
use approvald_fixture::Fixture;

use super::PROJECT_FILE;
use crate::sandbox::{Sandbox, text};

#[test]
fn a_mistake_is_named_with_its_place_and_its_remedy() {
    for (file, expected) in [
        ("\nprotectd = []", "line 2, column 1: unknown key `protectd`; did you mean `protected`?"),
        ("on-breach = 'stop'", "did you mean `on_breach`?"),
        ("[roles.docs]\n  write = []", "line 2, column 3: unknown key `write`; did you mean `writes`?"),
        ("[roles.docs]\nprotected = []", "belongs at the top of the file"),
        ("mode = 'obsrve'", "line 1, column 8: unknown value `obsrve`; did you mean `observe`?"),
        ("profile = 'catious'", "line 1, column 11: unknown profile `catious`; did you mean `cautious`?"),
        ("zzz = 1", "expected one of profile, mode"),
        ("wait = '5m'", "`wait` belongs in your config.toml"),
        ("protected = 'infra/'", "line 1, column 13: expected a list in brackets"),
        ("[rules]\ncommand = 'a'", "as in [[rules]]"),
        ("[git]\nrebase = false", "line 2, column 10: expected a word in quotes"),
        ("[roles]\ndocs = 'docs/'", "expected a [table] of keys"),
        ("protected = ['é', 'a/[b']", "line 1, column 19: `a/[b` is no path pattern"),
        ("mode =\u{a0}'observe'", "no-break space"),
        ("protected = [", "line 1, column 14"),
        ("[[rules]]\naction = 'ask'", "a rule needs either `command` or `mcp`"),
        ("[[rules]]\ncommand = 'a | b'\naction = 'ask'", "line 2, column 11: `a | b` is no pattern"),
        ("[[rules]]\ncommand = 'a'\naction = 'ask'\nonce = true", "line 4, column 8: `once` goes only with"),
        (
            "[[rules]]\ncommand = 'git push'\naction = 'allow'\nmatches = ['git push', 'git push -f']",
            "line 4, column 24: the rule `git push` does not match its example `git push -f`",
        ),
        ("[[rules]]\ncommand = 'git push'\naction = 'deny'\nnot_matches = ['ls && git push -n']", "which it must not"),
        ("[profiles.default]", "`default` is built in"),
        ("[profiles.a]\nallow = ['run']\ndeny = ['run']", "`run` is in more than one"),
        ("[profiles.a]\nallow = ['publsh']", "did you mean `publish`?"),
    ] {
        let found = parse_project(file.as_bytes(), Some(&[])).unwrap_err().to_string();
        assert!(found.contains(expected), "{file}\n{found}");
    }
    for (file, expected) in [
        ("wait = '5M'", "write `m` for minutes"),
        ("wiat = '5m'", "did you mean `wait`?"),
        ("wait = '5m'\nprofil = 'default'", "line 2, column 1: unknown key `profil`; did you mean `profile`?"),
        ("wait = 'soon'", "line 1, column 8: \"soon\" is not a length of time"),
        ("wait = 30", "line 1, column 8: expected text in quotes"),
        ("relay_prompts = 'yes'", "expected true or false"),
        ("[saved]\nmax_call_mib = '8'", "expected a whole number"),
        ("approvers = []", "belongs in a project's .approvald.toml"),
    ] {
        let found = parse_user(file.as_bytes()).unwrap_err().to_string();
        assert!(found.contains(expected), "{file}\n{found}");
    }
}

#[test]
fn crlf_and_a_byte_order_mark_read_the_same() {
    let clean =
        "# Ours.\nprotected = [\n  'infra/',\n]\n[[rules]]\ncommand = 'a'\naction = 'ask'\nreason = '''\nb\nc'''\n";
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    assert_eq!(parse_project(&saved(clean), None).unwrap(), parse_project(clean.as_bytes(), None).unwrap());
    assert_eq!(parse_user(&saved(clean)).unwrap(), parse_user(clean.as_bytes()).unwrap());
    for broken in ["x = 1", "\n\nmode = 3"] {
        assert_eq!(parse_user(&saved(broken)).unwrap_err(), parse_user(broken.as_bytes()).unwrap_err());
    }
    assert!(parse_user(b"\xff\xfem\0").unwrap_err().to_string().contains("save the file as UTF-8"));
}

#[test]
fn policy_check_needs_no_daemon_and_refuses_what_is_past_a_limit() {
    let sandbox = Sandbox::idle(Fixture::clean());
    assert!(sandbox.ok(&["policy", "check"]).contains("the defaults apply"));
    sandbox.write(PROJECT_FILE, "protected = ['infra/']");
    assert!(sandbox.ok(&["policy", "check"]).contains(".approvald.toml: no mistakes"));
    assert_eq!(sandbox.ok(&["policy", "check", "."]), "./.approvald.toml: no mistakes\n");
    for (content, expected) in [
        ("secrets = []".to_owned(), "line 1, column 1: unknown key `secrets`; did you mean `secret`?"),
        ("approvers = ['~/.ssh/me.pub']".to_owned(), "the approver `~/.ssh/me.pub` cannot be used"),
        ("#".repeat(300_000), "the limit is 262144"),
        (format!("secret = [{}]", "'a',".repeat(1001)), "the limit is 1000"),
    ] {
        sandbox.write(PROJECT_FILE, content);
        let output = sandbox.run(&["policy", "check"]);
        assert_eq!(output.status.code(), Some(1));
        assert!(text(&output.stdout).contains(expected), "{output:?}");
    }
    assert_eq!(sandbox.run(&["policy", "check", "missing.toml"]).status.code(), Some(2));
}
