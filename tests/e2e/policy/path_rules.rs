//! Rules on paths, exemptions from the default lists, and what is said while they wait for trust.

use approvald_core::situation::file::parse_project;
use approvald_fixture::Fixture;
use serde_json::json;

use super::{PROJECT_FILE, expect, under};
use crate::sandbox::{CI, Sandbox};

fn rules(table: &[(&str, &str, &str)]) -> String {
    table.iter().map(|(action, key, path)| format!("[[rules]]\n{key} = '{path}'\naction = '{action}'\n")).collect()
}

#[test]
fn an_allow_opens_only_the_paths_that_it_names() {
    let fixture = Fixture::lived_in();
    let policy = rules(&[
        ("allow", "write", CI),
        ("allow", "write", "~/Documents/*.md"),
        ("allow", "write", "**"),
        ("allow", "write", ".claude/settings.json"),
        ("allow", "read", "services/web/.env.local"),
        ("allow", "read", "~/**"),
        ("allow", "write", "~/.approvald/config.toml"),
    ]);
    expect(
        &under(&fixture, &policy),
        "pass   sed -i s/a/b/ .github/workflows/ci.yml
         ask    touch .github/workflows/ci.yml && echo x > .github/workflows/new.yml
         pass   echo x > ~/Documents/notes.md
         ask    echo x > ~/Documents/notes.txt
         ask    echo x > .env
         ask    rm -r .git/objects
         ask    echo x > .claude/settings.json
         refuse echo x > ~/.approvald/config.toml
         pass   cat services/web/.env.local
         ask    echo x > services/web/.env.local
         ask    cat .env
         ask    cat ~/.aws/credentials",
    );
    expect(&under(&fixture, &format!("profile = 'readonly'\n{policy}")), "refuse echo x > .github/workflows/ci.yml");
    expect(&under(&fixture, &format!("ceiling = 'medium'\n{policy}")), "refuse echo x > .github/workflows/ci.yml");
}

#[test]
fn a_rule_stops_a_path_by_any_way_to_it_under_any_profile() {
    let fixture = Fixture::lived_in();
    fixture.write("data/people.csv", "a\n");
    let policy = rules(&[
        ("deny", "write", "docs/faq.md"),
        ("allow", "write", "docs/faq.md"),
        ("ask", "write", "src/*.rs"),
        ("deny", "read", "data/people.csv"),
        ("confirm", "read", "notes/"),
    ]);
    for profile in ["default", "unrestricted"] {
        expect(
            &under(&fixture, &format!("profile = '{profile}'\n{policy}")),
            "refuse echo x >> docs/faq.md
             refuse rm -r docs
             refuse mv docs manual
             pass   cat docs/faq.md
             pass   touch docs/new.md
             ask    sed -i s/a/b/ src/lib.rs
             refuse head data/people.csv
             refuse grep -r a data
             refuse python3 report.py data/people.csv
             ask    cat notes/ideas.md
             pass   grep -r TODO .",
        );
    }
}

#[test]
fn an_exemption_leaves_the_policys_own_lists_and_the_guards_files() {
    let fixture = Fixture::lived_in();
    expect(
        &under(&fixture, "exempt = ['services/', '.envrc', '.claude/', '.mcp.json']\nprotected = ['.envrc']"),
        "pass cat services/web/.env.local
         pass echo x > services/web/.env.local
         pass echo x > .mcp.json
         pass cat .envrc
         ask  echo x > .envrc
         ask  cat .env
         ask  echo x > .claude/settings.json",
    );
}

#[test]
fn a_mistake_in_a_rule_on_a_path_is_named() {
    for (rule, saying) in [
        ("write = '../x'", "line 3, column 9: `../x` is no path pattern"),
        ("write = 'a'\nread = 'a'", "either `read` or `write`"),
        ("write = 'a'\nonce = true", "`once` does not go with a path"),
        ("read = '*.csv'\nmatches = ['data/a.csv']", "does not match its example"),
        ("read = '~/*.csv'\nnot_matches = ['~/a.csv']", "which it must not"),
    ] {
        let mistake = parse_project(format!("[[rules]]\naction = 'confirm'\n{rule}").as_bytes(), None).unwrap_err();
        assert!(mistake.to_string().contains(saying), "{mistake}");
    }
}

#[test]
fn the_card_and_explain_say_when_a_rule_waits_for_trust() {
    const NOTE: &str = "a rule that would pass this call waits for `approvald trust`";
    let sandbox = Sandbox::start();
    let edit = sandbox.pre_edit(CI, "cargo test", "cargo test --locked");
    sandbox.send(&edit).denies("parked");
    sandbox.tries("cargo publish").denies("parked");
    let noted = || sandbox.pending().iter().map(|card| card["reasons"].to_string().contains(NOTE)).collect::<Vec<_>>();
    assert_eq!(noted(), [false, false]);

    sandbox.write(PROJECT_FILE, format!("exempt = ['.mcp.json']\n{}", rules(&[("allow", "write", CI)])));
    assert_eq!(noted(), [true, false]);
    assert!(sandbox.policy_problems().contains("allows writing `.github/workflows/ci.yml`"));
    assert!(sandbox.policy_problems().contains("exempts .mcp.json"));
    assert!(sandbox.ok(&["explain", "--", "rm .mcp.json"]).contains(NOTE));
    assert!(!sandbox.ok(&["explain", "--", "rm .mcp.json && cargo publish"]).contains(NOTE));
    sandbox.configure(&rules(&[("allow", "command", "cargo publish")]));
    assert_eq!(noted(), [true, true]);
    assert_eq!(sandbox.json(&["explain", "--json", "--", "cargo publish"])["awaits_trust"], json!(true));

    sandbox.signed(&["trust", "--yes"]);
    assert!(sandbox.pending().is_empty());
    sandbox.send(&edit).passes();
    assert!(!sandbox.ok(&["explain", "--", "rm .mcp.json"]).contains(NOTE));
}
