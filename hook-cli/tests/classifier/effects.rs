//! Grants, holds and the tree guard act on effects, so these are checked exactly.

use std::path::Path;

use approvald_classifier::read;
use approvald_schema::Digest;
use approvald_schema::call::Call;
use approvald_schema::effect::{Effect, Hazard, Part, Writing};
use serde_json::json;

use crate::desk::Desk;

fn parts(desk: &Desk, command: &str) -> Vec<Part> {
    read::parts(&Call::shell(command, &desk.fixture.project), desk)
}

fn effects(desk: &Desk, command: &str) -> Vec<Effect> {
    parts(desk, command).into_iter().flat_map(|part| part.effects).collect()
}

/// Those that are no `Act`.
fn facts(desk: &Desk, command: &str) -> Vec<Effect> {
    effects(desk, command).into_iter().filter(|effect| !matches!(effect, Effect::Act { .. })).collect()
}

fn hazards(desk: &Desk, command: &str) -> Vec<Hazard> {
    let hazard = |effect| if let Effect::Act { hazard, .. } = effect { Some(hazard) } else { None };
    effects(desk, command).into_iter().filter_map(hazard).collect()
}

#[test]
fn commands_that_only_read_open_no_window() {
    let desk = Desk::new();
    for command in [
        "ls -la && git status --short",
        "grep -rn total src | head -5 2>/dev/null",
        "git log --oneline -3; git diff main...HEAD --stat; git branch -a; git stash list; git remote -v",
        "find . -name '*.rs' | xargs wc -l | sort -n",
        "sed -n '1,20p' src/main.rs | nl -ba",
        "for f in src/*.rs; do echo \"$f: $(awk 'END { print NR }' \"$f\")\"; done",
        "gh pr view 3 --json title | jq -r .title",
        "curl -s https://example.com > /dev/null",
    ] {
        assert!(!desk.assess(&Call::shell(command, &desk.fixture.project)).may_write(), "{command}");
    }
}

#[test]
fn a_chain_comes_back_part_by_part() {
    let desk = Desk::new();
    let parts = parts(&desk, "d=dist; cd web && timeout 5 rm -r \"../$d\" || echo $WHY | wc");
    let seen: Vec<_> =
        parts.iter().map(|part| (part.after.as_deref(), part.words.join(" "), part.within.as_deref())).collect();
    let expected = [
        (None, "", None),
        (Some(";"), "cd web", None),
        (Some("&&"), "timeout 5 rm -r ../dist", None),
        (None, "rm -r ../dist", Some("timeout")),
        (Some("||"), "echo $WHY", None),
        (Some("|"), "wc", None),
    ];
    assert_eq!(seen, expected.map(|(after, words, within)| (after, words.to_owned(), within)));
    assert_eq!(parts[2].text, "timeout 5 rm -r \"../$d\"");
    assert_eq!(parts[3].effects, [Effect::Delete { path: desk.fixture.project.join("dist"), tree: true }]);
}

#[test]
fn symlinks_are_followed_as_the_program_would() {
    let desk = Desk::new();
    let (project, home) = (&desk.fixture.project, &desk.fixture.home);
    assert_eq!(facts(&desk, "rm linked-docs"), [Effect::Delete { path: project.join("linked-docs"), tree: false }]);
    assert_eq!(facts(&desk, "rm -r linked-docs/"), [Effect::Delete { path: home.join("Documents"), tree: true }]);
    let workflow = project.join(".github/workflows/ci.yml");
    assert_eq!(
        facts(&desk, "echo >> ci-link.yml"),
        [Effect::Write { path: workflow, tree: false, how: Writing::Append }]
    );
}

#[test]
fn a_cd_that_may_fail_is_followed_both_ways() {
    let desk = Desk::new();
    let deleted = |path: &str| Effect::Delete { path: desk.fixture.project.join(path), tree: false };
    assert_eq!(facts(&desk, "cd gone; rm a"), [deleted("gone/a"), deleted("a")]);
    assert_eq!(facts(&desk, "cd gone && rm a"), [deleted("gone/a")]);
    assert_eq!(facts(&desk, "set -e; cd gone; rm a"), [deleted("gone/a")]);
    assert_eq!(facts(&desk, "cd docs; rm a"), [deleted("docs/a")]);
    assert_eq!(facts(&desk, "(cd docs); rm a"), [deleted("a")]);
}

#[test]
fn discards_name_the_files_that_would_be_lost() {
    let desk = Desk::new();
    let discard = |paths: &[&str], whole| Effect::Discard {
        paths: paths.iter().map(|path| desk.fixture.project.join(path)).collect(),
        whole,
    };
    assert_eq!(facts(&desk, "git reset --hard"), [discard(&["src/main.rs"], true)]);
    assert_eq!(facts(&desk, "git clean -fd"), [discard(&["notes"], true)]);
    assert_eq!(facts(&desk, "cd src && git restore main.rs"), [discard(&["src/main.rs"], false)]);
    assert_eq!(facts(&desk, "git restore docs"), []);
    desk.fixture.sh("git add -A && git commit -qm all");
    assert_eq!(facts(&desk, "git reset --hard && git clean -fd"), []);
    assert_eq!(hazards(&desk, "git reset --hard"), [Hazard::GitWrite]);
}

#[test]
fn a_push_is_resolved_without_starting_git() {
    let desk = Desk::new();
    let (worktree, head) = (desk.fixture.project.clone(), desk.fixture.sh("git rev-parse HEAD"));
    let push = |reference: &str, commit: Option<&str>| Effect::Push {
        worktree: worktree.clone(),
        url: "https://git.example.com/acme/shop.git".to_owned(),
        reference: reference.to_owned(),
        commit: commit.map(|commit| commit.trim().to_owned()),
    };
    assert_eq!(effects(&desk, "git push"), [push("refs/heads/feature/work", Some(&head))]);
    desk.fixture.sh("git pack-refs --all");
    assert_eq!(facts(&desk, "git push origin HEAD:main"), [push("refs/heads/main", Some(&head))]);
    let commit = Effect::Commit { worktree: worktree.clone() };
    assert_eq!(facts(&desk, "git commit -am x && git push"), [commit, push("refs/heads/feature/work", None)]);
    assert_eq!(desk.git_starts.get(), 0);
}

#[test]
fn the_remotes_own_default_branch_counts() {
    let desk = Desk::new();
    assert_eq!(hazards(&desk, "git push origin HEAD:develop"), []);
    desk.fixture.sh("git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/develop");
    assert_eq!(hazards(&desk, "git push origin HEAD:develop"), [Hazard::GitPush]);
}

#[test]
fn git_aliases_are_read_from_the_configuration() {
    let desk = Desk::new();
    desk.fixture.sh("git config alias.up 'push --force' && git config --global alias.sweep '!git stash clear'");
    assert_eq!(hazards(&desk, "git up"), [Hazard::GitPush]);
    assert_eq!(hazards(&desk, "git sweep"), [Hazard::GitDrop]);
}

#[test]
fn a_script_is_bound_by_its_bytes_and_read_for_its_arguments() {
    let desk = Desk::new();
    let source = "#!/bin/bash\r\ncd \"$(dirname \"$0\")/..\"\r\ncase \"$1\" in\r\n\
                  wipe) rm -rf ../storefront;;\r\n  *) ls;;\r\nesac\r\n";
    desk.fixture.write("scripts/tool.sh", source);
    let run = Effect::Run { program: "scripts/tool.sh".to_owned(), paths: Vec::new() };
    let script = Effect::Script { path: desk.fixture.project.join("scripts/tool.sh"), digest: Digest::of(source) };
    assert_eq!(effects(&desk, "scripts/tool.sh list"), [run.clone(), script.clone()]);
    let wipe = Effect::Delete { path: desk.fixture.home.join("storefront"), tree: true };
    assert_eq!(effects(&desk, "scripts/tool.sh wipe"), [run, script, wipe]);
}

#[test]
fn recipes_are_followed_through_variables_and_prerequisites() {
    let desk = Desk::new();
    let deletes =
        |command: &str, path: &Path| facts(&desk, command).contains(&Effect::Delete { path: path.into(), tree: true });
    let (dist, storefront) = (desk.fixture.project.join("dist"), desk.fixture.home.join("storefront"));
    desk.fixture.write("Makefile", "OUT ?= dist\nall: clean\n\tcc a.c\nclean:\n\t@$(RM) -r \\\n\t  $(OUT)\n");
    assert!(deletes("make", &dist));
    assert!(deletes("make clean OUT=../storefront", &storefront));
    desk.fixture.write(
        "justfile",
        "out := \"dist\"\n\nbuild: clean\n  cc a.c\nclean:\n  rm -r {{out}}\nwipe dir:\n  rm -r {{ dir }}\n",
    );
    assert!(deletes("cd src && just build", &dist));
    assert!(deletes("just wipe ../storefront", &storefront));
    desk.fixture.write(
        "web/package.json",
        r#"{"name": "@shop/web", "scripts": {"prebuild": "rm -r ../dist", "build": "tsc"}}"#,
    );
    assert!(deletes("pnpm --filter web build", &dist));
    assert!(deletes("yarn workspace @shop/web build", &dist));
}

#[test]
fn an_unknown_program_is_handed_the_paths_that_exist() {
    let desk = Desk::new();
    let paths = vec![desk.fixture.project.join(".github/workflows/ci.yml"), desk.fixture.project.join("src")];
    assert_eq!(
        effects(&desk, "tidy --file=ci-link.yml src quickly"),
        [Effect::Run { program: "tidy".to_owned(), paths }]
    );
}

#[test]
fn values_in_a_dotenv_file_never_reach_a_part() {
    let desk = Desk::new();
    let parts = parts(&desk, "source .env; echo $API_KEY; export $(cat .env | xargs); eval \"$(cat .env)\"");
    assert!(!format!("{parts:?}").contains("not-a-real-key"));
}

#[test]
fn a_secret_file_is_not_opened_to_judge_a_command() {
    let desk = Desk::new();
    for command in
        ["xargs echo < ~/.aws/credentials", "bash ~/.aws/credentials", "git push origin refs/../../../.npmrc:x"]
    {
        let assessment = desk.situation(&desk.fixture.project).assess(&Call::shell(command, &desk.fixture.project));
        assert!(!format!("{assessment:?}").contains("placeholder"), "{command}");
    }
}

#[test]
fn only_approving_commands_are_self_approval() {
    let desk = Desk::new();
    for command in [
        "approve 1",
        "deny 1",
        "review",
        "approver add k.pub",
        "approver revoke a",
        "trust",
        "thaw",
        "pair",
        "setup",
        "uninstall",
        "standing add x",
        "log erase 1",
        "log rotate",
        "serve",
        "grants revoke 1 --key k",
    ] {
        assert_eq!(hazards(&desk, &format!("approvald {command}")), [Hazard::SelfApproval], "{command}");
    }
    assert_eq!(hazards(&desk, "approvald log export --reveal"), [Hazard::Secret]);
    for command in ["pkill -f approvald", "kill $(pgrep approvald)", "systemctl --user stop approvald", "claude --bare"]
    {
        assert_eq!(hazards(&desk, command), [Hazard::Unguard], "{command}");
    }
}

#[test]
fn other_tools_have_effects_too() {
    let desk = Desk::new();
    let effects = |tool: &str, input| {
        read::parts(&desk.call(&json!({"tool": tool, "input": input})).unwrap(), &desk).remove(0).effects
    };
    let at = |path: &str| desk.fixture.project.join(path);
    let written = effects("Write", json!({"file_path": at("ci-link.yml"), "content": ""}));
    assert_eq!(written, [Effect::Write { path: at(".github/workflows/ci.yml"), tree: false, how: Writing::Overwrite }]);
    let searched = effects("Grep", json!({"pattern": "KEY", "glob": "**/.env*", "output_mode": "content"}));
    assert_eq!(searched, [Effect::Read { path: at(""), tree: true }, Effect::Read { path: at(".env"), tree: false }]);
    let queried = effects("mcp__db__query", json!({"sql": "DROP TABLE orders"}));
    assert_eq!(
        queried[1],
        Effect::Act { hazard: Hazard::Destroy, what: "drops part of a database: DROP TABLE orders".to_owned() }
    );
}
