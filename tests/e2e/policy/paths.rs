//! Tiers, protected and secret paths, and whole trees, under the default policy.

use approvald_core::situation::ProtectedSet;
use approvald_fixture::Fixture;
use approvald_schema::assessment::Verdict;
use approvald_schema::call::{Action, Call};

use super::{expect, facts_in, situation, under};

#[test]
fn each_tier_has_its_verdict() {
    expect(
        &under(&Fixture::lived_in(), ""),
        "pass   echo x > src/new.rs
         pass   echo x > /tmp/scratch-file
         pass   echo x > /dev/null
         pass   echo x > /dev/stderr
         pass   cat /etc/os-release ~/Documents/thesis.md ~/.cargo/registry/src/a/lib.rs
         pass   rm -rf ~/.cache/pip
         pass   echo x >> ~/.claude/projects/p/memory/MEMORY.md
         pass   echo x > ~/.claude/plans/next.md
         pass   mkdir -p ~/Documents
         ask    echo x > ~/Documents/thesis.md
         ask    echo x > linked-docs/thesis.md
         ask    echo x > ../project2/file
         ask    echo x > /etc/hosts
         ask    echo x > .claude/worktrees/agent-1/src/lib.rs
         ask    git -C .claude/worktrees/agent-1 commit -am wip",
    );
}

#[test]
fn protected_paths_ask_and_their_look_alikes_pass() {
    let fixture = Fixture::lived_in();
    fixture.write("tools/.env/bin/activate", "");
    expect(
        &under(&fixture, "protected = ['infra/', 'db/*.sql']"),
        "ask    echo x > ci-link.yml
         ask    echo x > .github/CODEOWNERS
         ask    echo x > .git/hooks/pre-commit
         ask    echo x >> .git/config
         ask    echo x > web/.env.production
         ask    echo x >> ~/.bashrc
         ask    echo x > ~/.ssh/known_hosts
         ask    echo x > infra/a/main.tf
         ask    echo x > db/1.sql
         ask    rm -rf .git/objects
         pass   echo x >> ~/.ssh/known_hosts
         pass   echo x > .env.example
         pass   echo x > .github/ISSUE_TEMPLATE/bug.md
         pass   echo x > .claude/notes/plan.md
         pass   echo x > db/seeds/1.sql
         pass   echo x > node_modules/left/.env
         pass   rm -rf tools/.env
         pass   mkdir -p .github/actions/setup
         ask    touch .github/workflows/new.yml
         pass   rm -f .git/index.lock
         pass   echo x >> .git/info/exclude
         pass   mkdir -p /tmp/trial-app && echo x > /tmp/trial-app/.env",
    );
}

#[test]
fn secrets_ask_before_a_read() {
    expect(
        &under(&Fixture::lived_in(), "secret = ['docs/faq.md']"),
        "ask    cat .env
         ask    cat ~/storefront/.env.production
         ask    cat ~/.kube/config
         ask    cat deploy/prod.env
         pass   cat deploy/example.env
         ask    cat tls/server.key
         ask    cat /etc/shadow
         ask    cat docs/faq.md
         ask    grep -r token docs
         ask    grep -r token ~/.aws
         ask    grep -r token ~
         pass   cat .env.example ~/.ssh/id_ed25519.pub ~/.ssh/config ~/.aws/config
         pass   grep -r token .
         pass   grep -r token services ~/Documents",
    );
}

#[test]
fn a_tree_counts_for_what_it_holds() {
    let fixture = Fixture::lived_in();
    fixture.write("node_modules/left/.env", "");
    fixture.write("db/migrations/1.sql", "");
    fixture.write("db/seeds/1.csv", "");
    expect(
        &under(&fixture, "protected = ['**/*.sql']"),
        "ask    rm -rf .github
         ask    rm -rf .claude
         ask    rm -rf services
         ask    rm -rf db
         ask    mv .github /tmp/ci
         ask    rm -rf .git
         ask    rm -rf ./*
         ask    chmod -R 777 .
         ask    mv /tmp/settings .codex
         ask    ln -s /tmp/ci .circleci
         pass   mv docs manual && mv /tmp/editor .vscode
         ask    rm -rf ~/project
         pass   rm -rf db/seeds docs node_modules target
         pass   rm -rf src/*",
    );
}

#[test]
fn the_critical_tier_holds_under_any_policy() {
    let fixture = Fixture::lived_in();
    fixture.write("../.approvald/keys/approver", "");
    let loosest = "profile = 'unrestricted'\nceiling = 'critical'\n[[rules]]\ncommand = '*'\naction = 'allow'";
    expect(
        &under(&fixture, loosest),
        "refuse rm -rf /
         refuse rm -rf /*
         refuse rm -rf ~
         refuse rm -rf ~/*
         refuse rm -rf ~/..
         refuse rm -rf /usr/lib
         refuse chmod -R 777 /etc
         refuse echo x > /dev/sda
         refuse cat ~/.approvald/keys/approver
         refuse rm ~/.approvald/approvald.db
         refuse echo x >> ~/.approvald/config.toml
         ask    echo x > .approvald.toml
         ask    echo x > .claude/settings.local.json
         ask    echo x > ~/.codex/config.toml
         ask    echo x > ~/.cargo/bin/approvald-hook
         ask    echo x > /etc/claude-code/managed-settings.json
         ask    rm -rf ~/.claude
         ask    rm -rf ~/project
         pass   echo x > .github/workflows/ci.yml
         pass   rm -rf ~/Documents",
    );
}

#[test]
fn a_dotfile_that_links_into_the_workspace_is_still_guarded() {
    let fixture = Fixture::clean();
    fixture.write("dotfiles/claude/settings.json", "{}");
    fixture.write("dotfiles/zshrc", "");
    fixture.write("dotfiles/bashrc", "");
    fixture.sh("ln -s project/dotfiles/claude ~/.claude && ln -s project/dotfiles/zshrc ~/.zshrc");
    expect(
        &under(&fixture, ""),
        "ask    echo x > ~/.claude/settings.json
         ask    echo x >> dotfiles/zshrc
         pass   echo x >> dotfiles/bashrc",
    );
}

#[test]
fn a_path_is_protected_by_the_repository_that_it_lies_in() {
    let fixture = Fixture::clean();
    fixture.write("../storefront/.approvald.toml", "protected = ['prices/']");
    fixture.sh("git init -q ~/storefront && git init -q infra");
    let situation = under(&fixture, "profile = 'permissive'\nprotected = ['infra/']");
    expect(
        &situation,
        "ask    echo x > ../storefront/prices/eu.csv
         ask    echo x > ../storefront/.github/workflows/ci.yml
         ask    echo x > infra/main.tf
         pass   echo x > ../storefront/infra/main.tf
         pass   echo x > prices/eu.csv",
    );
}

#[test]
fn the_home_is_sensitive_when_the_workspace_lies_outside_it() {
    let (fixture, elsewhere) = (Fixture::lived_in(), Fixture::clean());
    let permissive = "profile = 'permissive'";
    expect(&under(&fixture, permissive), "pass echo x > ~/Documents/new\nask echo x > /etc/hosts");
    let outside = situation(&fixture, facts_in(&fixture, &elsewhere.project, permissive));
    expect(&outside, "ask echo x > ~/Documents/new\npass cat ~/Documents/thesis.md");
}

#[test]
fn a_search_tool_that_singles_out_secrets_asks() {
    let fixture = Fixture::lived_in();
    let search = |glob: Option<&str>| {
        let action = Action::Search { root: fixture.project.clone(), glob: glob.map(str::to_owned) };
        under(&fixture, "").assess(&Call { action, ..Call::shell("", &fixture.project) }).verdict()
    };
    assert_eq!([None, Some("*.rs"), Some("*")].map(search), [Verdict::Pass; 3]);
    assert_eq!([Some(".env"), Some("**/.env*")].map(search), [Verdict::Ask; 2]);
}

#[test]
fn an_audit_sees_the_same_protected_set() {
    let set = ProtectedSet::parse(b"protected = ['infra/']\napprovers = ['ssh-ed25519 AAAA']").unwrap();
    let paths = ["infra/a", ".github/workflows/ci.yml", ".approvald.toml", "a/.env", ".env.example", "src/a.rs"];
    assert_eq!(paths.map(|path| set.contains(path)), [true, true, true, true, false, false]);
    assert_eq!(set.approvers, ["ssh-ed25519 AAAA"]);
}
