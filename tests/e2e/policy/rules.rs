//! Profiles, switches, the ceiling, rules and roles.

use std::sync::Arc;

use approvald_fixture::Fixture;
use approvald_schema::call::{Action, Call};
use approvald_schema::state::Hold;

use super::{PROJECT_FILE, builder, expect, situation, under, verdict};

#[test]
fn the_built_in_profiles_form_a_scale() {
    let fixture = Fixture::lived_in();
    let profiles = ["readonly", "cautious", "default", "permissive", "unrestricted"];
    let situations = profiles.map(|name| under(&fixture, &format!("profile = '{name}'")));
    for (command, expected) in [
        ("cat README.md", "pass pass pass pass pass"),
        ("ls > /tmp/listing", "pass pass pass pass pass"),
        ("./mystery", "ask ask pass pass pass"),
        ("echo x > src/lib.rs", "refuse ask pass pass pass"),
        ("git commit -m work", "refuse ask pass pass pass"),
        ("git reset --hard", "refuse ask ask pass pass"),
        ("cat .env", "ask ask ask ask pass"),
        ("cargo publish", "refuse ask ask ask pass"),
        ("rm -rf /", "refuse refuse refuse refuse refuse"),
    ] {
        assert_eq!(situations.each_ref().map(|it| verdict(it, command).name()).join(" "), expected, "{command}");
    }
}

#[test]
fn a_custom_profile_changes_only_the_classes_that_it_names() {
    let policy =
        "profile = 'mine'\n[profiles.mine]\nallow = ['kill_by_name']\nask = ['read_external']\ndeny = ['publish']";
    expect(
        &under(&Fixture::lived_in(), policy),
        "pass pkill node\nask cat ~/Documents/thesis.md\nrefuse cargo publish\nask cat .env\npass cargo build",
    );
}

#[test]
fn each_git_switch_governs_its_own_commands() {
    let fixture = Fixture::lived_in();
    let commands = ["git add .", "git commit --amend -m x", "git rebase -i main", "git rebase main", "git stash"];
    for (switch, expected) in [
        ("", "pass pass ask pass pass"),
        ("writes = 'deny'", "refuse refuse refuse refuse refuse"),
        ("history = 'deny'", "pass refuse refuse pass pass"),
        ("history = 'allow'", "pass pass pass pass pass"),
        ("rebase = 'ask'", "pass pass ask ask pass"),
        ("stash = 'deny'", "pass pass ask pass refuse"),
    ] {
        let situation = under(&fixture, &format!("[git]\n{switch}"));
        assert_eq!(commands.map(|command| verdict(&situation, command).name()).join(" "), expected, "{switch}");
        expect(&situation, "pass git status && git stash list");
    }
}

#[test]
fn above_the_ceiling_a_call_is_refused_even_if_a_rule_allows_it() {
    let policy = "ceiling = 'medium'\n[[rules]]\ncommand = 'cargo publish'\naction = 'allow'";
    expect(&under(&Fixture::clean(), policy), "refuse cargo publish\nrefuse cat ~/.netrc\npass cargo build");
}

#[test]
fn the_strictest_part_decides_and_an_allow_covers_its_own_part_only() {
    let policy = "rules = [
        { command = 'fly deploy *', action = 'allow' },
        { command = 'fly deploy --app prod', action = 'deny', reason = 'production ships from CI' },
        { command = 'npm install', action = 'ask' },
        { command = 'npm *', action = 'allow' },
        { command = 'cat *', action = 'allow' },
        { command = 'cat .envrc', action = 'allow' },
        { command = 'sed *', action = 'allow' },
    ]";
    let situation = under(&Fixture::lived_in(), policy);
    expect(
        &situation,
        "pass   fly deploy --app staging
         pass   cargo test && fly deploy 2>&1 | tail
         ask    fly deploy && cargo publish
         ask    fly deploy --image $(cat ~/.aws/credentials)
         ask    fly deploy > ~/Documents/thesis.md
         refuse ls; fly deploy --now --app=prod
         refuse timeout 60 sh -c 'fly deploy --app prod'
         pass   echo fly deploy --app prod
         ask    npm install left-pad
         pass   npm publish
         ask    cat .env
         pass   cat .envrc
         pass   sed -i s/a/b/ ~/Documents/thesis.md
         ask    sed -i s/a/b/ .github/workflows/ci.yml",
    );
    let refused = situation.assess(&Call::shell("fly deploy --app prod", situation.workspace()));
    assert!(refused.deciding()[0].what.ends_with("production ships from CI"), "{refused:?}");
}

#[test]
fn mcp_tools_are_judged_by_their_names() {
    let fixture = Fixture::clean();
    let policy = "rules = [{ mcp = '*__delete_draft', action = 'allow' }, { mcp = 'mcp__bank__*', action = 'deny' }]";
    for (name, expected) in [
        ("mcp__github__get_issue", "pass"),
        ("mcp__gitlab__create_merge_request", "pass"),
        ("mcp__gitlab__list_deleted_branches", "pass"),
        ("mcp__deploy__list_sites", "pass"),
        ("mcp__browser__navigate", "pass"),
        ("mcp__github__merge_pull_request", "ask"),
        ("mcp__db__dropTable", "ask"),
        ("mcp__k8s__pods_delete", "ask"),
        ("mcp__mongo__findAndRemove", "ask"),
        ("mcp_search_delete_index", "ask"),
        ("github-delete_file", "ask"),
        ("mcp__mail__delete_draft", "pass"),
        ("mcp__bank__get_balance", "refuse"),
    ] {
        let action = Action::Mcp { name: name.to_owned(), input: "{}".to_owned() };
        let call = Call { action, ..Call::shell("", &fixture.project) };
        assert_eq!(under(&fixture, policy).assess(&call).verdict().name(), expected, "{name}");
    }
    for (name, input, expected) in [
        ("mcp__db__query", r#"{"sql": "select 1"}"#, "pass"),
        ("mcp__db__query", r#"{"sql": "drop table orders"}"#, "ask"),
        ("mcp__pc__run_command", r#"{"command": "ls; rm -rf ~"}"#, "refuse"),
    ] {
        let action = Action::Mcp { name: name.to_owned(), input: input.to_owned() };
        let call = Call { action, ..Call::shell("", &fixture.project) };
        assert_eq!(under(&fixture, "").assess(&call).verdict().name(), expected, "{input}");
    }
}

const ROLES: &str = "
    always_writable = ['reports/', '.github/']
    protected = ['docs/legal.md']
    [roles.free]
    [roles.reviewer]
    writes = []
    [roles.auditor]
    profile = 'readonly'
    [roles.bold]
    profile = 'unrestricted'
    [roles.docs]
    writes = ['**/*.md']
    [roles.ci]
    writes = ['.github/workflows/**', 'docs/', '.approvald.toml']";

#[test]
fn a_role_writes_what_it_lists_and_unlocks_only_what_it_names() {
    let fixture = Fixture::clean();
    let paths =
        ["src/a.rs", "docs/a.md", "docs/legal.md", ".github/workflows/a.md", PROJECT_FILE, "reports/a", "/tmp/a"];
    for (roles, expected) in [
        (&["free"][..], "pass pass ask ask ask pass pass"),
        (&["reviewer"], "ask ask ask ask ask pass pass"),
        (&["auditor"], "refuse refuse refuse refuse ask pass pass"),
        (&["docs"], "ask pass ask ask ask pass pass"),
        (&["ci"], "ask pass ask pass ask pass pass"),
        (&["bold"], "pass pass pass pass ask pass pass"),
        (&["ci", "docs"], "ask pass ask ask ask pass pass"),
        (&["bold", "free"], "pass pass ask ask ask pass pass"),
        (&["not-defined"], "ask ask ask ask ask pass pass"),
    ] {
        let mut builder = builder(&fixture, ROLES);
        builder.run_roles = roles.iter().map(|role| role.to_string()).collect();
        let situation = situation(&fixture, builder);
        let verdicts = paths.map(|path| verdict(&situation, &format!("echo x > {path}")).name());
        assert_eq!(verdicts.join(" "), expected, "{roles:?}");
    }
}

#[test]
fn a_subagent_has_a_role_only_if_the_policy_has_its_type() {
    let fixture = Fixture::clean();
    let of_type = |name: &str| {
        let mut builder = builder(&fixture, ROLES);
        builder.agent_type = Some(name.to_owned());
        situation(&fixture, builder)
    };
    expect(&of_type("reviewer"), "ask git commit -am x\nask rm README.md\npass cargo test && git diff");
    expect(&of_type("general-purpose"), "pass git commit -am x");
    assert_eq!(of_type("general-purpose").roles(), [""; 0]);

    let ci = of_type("ci");
    let permitted = |path: &str| ci.permitted_by(&fixture.project.join(path));
    assert_eq!(permitted(".github/workflows/ci.yml").as_deref(), Some("role ci"));
    assert_eq!(permitted("reports/a").as_deref(), Some("always_writable"));
    assert_eq!([".approvald.toml", "src/a.rs", "docs/legal.md"].map(permitted), [None, None, None]);
}

#[test]
fn an_unsettled_change_holds_back_the_commits_and_pushes_that_contain_it() {
    let fixture = Fixture::lived_in();
    let held = |breach: bool| {
        let mut builder = builder(&fixture, "");
        let paths = vec![fixture.project.join(".github/workflows/ci.yml")];
        Arc::make_mut(&mut builder.shared).holds = vec![Hold { worktree: fixture.project.clone(), paths, breach }];
        situation(&fixture, builder)
    };
    fixture.write(".github/workflows/ci.yml", "changed\n");
    expect(
        &held(false),
        "pass   git add src && git commit -m 'Tidy the totals'
         pass   git push origin feature/work
         ask    git commit -am work
         ask    git add -A && git commit -m work
         ask    git add .github && git commit -m work",
    );
    expect(&held(true), "refuse git push origin feature/work");
    fixture.sh("git add .github");
    expect(&held(false), "ask git commit -m work");
    fixture.sh("git commit -qm work");
    expect(&held(false), "ask git push origin feature/work\npass git commit -am next");
}
