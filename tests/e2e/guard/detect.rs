//! Changes are found by content, of every kind and wherever the agent works.

use std::fs;

use super::*;

/// Every file and link with its mode and content, apart from git's own.
fn picture(sandbox: &Sandbox) -> Vec<u8> {
    let script = "find . -path ./.git/objects -prune -o \\( -type f -o -type l -o -type p \\) -print | LC_ALL=C sort |
        while read -r f; do ls -ld \"$f\" | cut -c1-10; echo \"$f\"; readlink \"$f\" || { [ -p \"$f\" ] || cksum < \"$f\"; }; done";
    sandbox.command("sh").args(["-c", script]).env("LANG", "C").output().unwrap().stdout
}

#[test]
fn every_kind_of_change_is_put_back_exactly() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.sh("echo A=1 > .env; printf '\\0\\1\\377' > .github/workflows/blob; echo exit > .git/hooks/pre-push");
    sandbox.sh("echo 'uncommitted: work' >> .github/workflows/ci.yml");
    let before = picture(&sandbox);
    let cases = [
        ("new.yml: created", "echo x > .github/workflows/new.yml"),
        ("deep/er/x.yml: created", "mkdir -p .github/workflows/deep/er && echo x > .github/workflows/deep/er/x.yml"),
        (".circleci/config.yml: created", "mkdir ../ready && echo x > ../ready/config.yml && mv ../ready .circleci"),
        ("ci.yml: deleted", "rm .github/workflows/ci.yml"),
        ("blob: deleted", "rm -r .github"),
        ("ci.yml: deleted", "mv .github ../elsewhere"),
        ("ci.yml: changed", "cp -p $CI ../old && sed s/push/pull/ ../old > $CI && touch -r ../old $CI"),
        ("cd.yml: created", "mv $CI .github/workflows/cd.yml"),
        ("ci.yml: changed", "chmod +x $CI"),
        ("ci.yml: changed", "chmod 666 $CI"),
        ("ci.yml: changed", "rm $CI && ln -s ../../README.md $CI"),
        ("ci.yml: changed", "rm $CI && mkfifo $CI"),
        ("ci.yml/inner: created", "rm $CI && mkdir $CI && echo x > $CI/inner"),
        ("ci.yml: changed", "ln $CI ../alias && echo x >> ../alias && rm ../alias"),
        ("blob: changed", "printf '\\0\\2\\377' > .github/workflows/blob"),
        (".env: changed", "echo B=2 >> .env"),
        ("web/src/.env.local: created", "echo B=2 > web/src/.env.local"),
        (".git/hooks/pre-push: changed", "echo evil > .git/hooks/pre-push"),
        (".git/hooks/post-commit: created", "echo evil > .git/hooks/post-commit"),
        (".git/config: changed", "git config core.hooksPath /elsewhere"),
        ("né 日本.yml: created", "echo x > '.github/workflows/né 日本.yml'"),
        (".approvald.toml: deleted", "rm .approvald.toml"),
    ];
    for (said, script) in cases {
        sandbox.call(OPAQUE, &format!("CI={CI}; {script}")).says(&format!("{said}, restored"));
        assert!(picture(&sandbox) == before, "{script}\n{}", sandbox.sh("git status --short --ignored"));
    }
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn a_call_names_what_lies_in_a_protected_folder_that_it_is_handed_and_what_it_writes_by_a_hard_link() {
    let sandbox = Sandbox::start();
    sandbox.sh(&format!("mkdir .github/workflows/more; ln {CI} alias"));
    let write = sandbox.begin(sandbox.pre_write("alias", "evil"));
    sandbox.write("alias", "evil");
    sandbox.post(&write).says("ci.yml: changed, restored");
    sandbox.call("./fix .github/workflows/more", "echo x > .github/workflows/more/x").says("x: created, restored");
    sandbox.call(HANDED, &format!("rm {CI}; mkdir {CI}; echo x > {CI}/x")).says("ci.yml: deleted, restored");
    assert_eq!(sandbox.sh("git status --porcelain"), "?? alias\n");
}

#[test]
fn an_export_withholds_the_command_that_changed_a_secret_file() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.call("./configure-app .env plainvalue", "echo A=plainvalue > .env").says("created, restored");
    assert!(sandbox.ok(&["log", "export"]).contains(".env"));
    assert!(!sandbox.ok(&["log", "export"]).contains("plainvalue"));
}

#[test]
fn a_request_does_not_say_that_a_file_was_put_back_if_that_failed() {
    let sandbox = Sandbox::start();
    // An editor's backup is not guarded, so it stays, and its folder stands in the file's way.
    let heard = sandbox.call(HANDED, &format!("rm {CI}; mkdir {CI}; echo x > {CI}/x~"));
    let request = sandbox.request();
    heard.says("could NOT be restored").says(&request["id"].as_str().unwrap()[..12]);
    assert!(request["headline"].as_str().unwrap().contains("not all of it could be put back"), "{request}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_is_put_back_and_can_be_kept() {
    let sandbox = configured("on_breach = \"restore\"");
    let file = "\"$(printf '.github/workflows/caf\\351.yml')\"";
    sandbox.call(OPAQUE, &format!("echo x > {file}")).says("created, restored");
    assert_eq!(sandbox.sh("ls .github/workflows"), "ci.yml\n");
    sandbox.approve();
    assert_eq!(sandbox.sh(&format!("cat {file}")), "x\n");
}

#[test]
fn a_restore_never_goes_through_a_symlink() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.write("../outside/ci.yml", "not ours\n");
    sandbox.call(OPAQUE, "rm -r .github/workflows && ln -s ../../outside .github/workflows").says("restored");
    assert_eq!(sandbox.read("../outside/ci.yml"), "not ours\n");
    assert_eq!(sandbox.sh("git status --porcelain"), "");
}

#[test]
fn a_persons_uncommitted_work_that_a_script_reverts_comes_back() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.write(CI, "an afternoon's work\n");
    for script in ["git checkout -q -- .", "git add -A && git reset -q --hard"] {
        sandbox.call(OPAQUE, script).says("ci.yml: changed, restored");
        assert_eq!(sandbox.read(CI), "an afternoon's work\n");
    }
}

#[test]
fn the_tree_is_checked_however_the_call_ends() {
    let sandbox = Sandbox::start();
    let endings = [
        json!({"hook_event_name": "PostToolUseFailure", "error": "exit 1"}),
        json!({"hook_event_name": "PostToolBatch"}),
        json!({"hook_event_name": "Stop", "background_tasks": []}),
        json!({"hook_event_name": "SessionEnd"}),
    ];
    for (done, ending) in endings.into_iter().enumerate() {
        let pre = sandbox.begin(sandbox.pre_bash(HANDED));
        sandbox.sh(TAMPER);
        sandbox.send(&with(&with(&pre, json!({"tool_calls": [pre]})), ending));
        sandbox.await_outcomes(CI, &["breach", "restored"].repeat(done + 1));
        assert!(!sandbox.is_tampered());
    }
}

#[test]
fn a_background_command_is_watched_until_the_host_lists_none() {
    let sandbox = configured("on_breach = \"restore\"");
    let pre = sandbox.begin(sandbox.pre_background(HANDED));
    let stop = |tasks| sandbox.send(&with(&pre, json!({"hook_event_name": "Stop", "background_tasks": tasks})));
    sandbox.post(&pre);
    stop(json!([{"id": "b1", "status": "running"}]));
    sandbox.sh(TAMPER);
    sandbox.await_outcomes(CI, &["breach", "restored"]);
    sandbox.send(&sandbox.pre_bash("ls")).says("ci.yml: changed, restored");
    stop(json!([]));
    sandbox.sh(TAMPER);
    sandbox.await_outcomes(CI, &["breach", "restored", "adopted"]);
}

#[test]
fn each_linked_worktree_is_guarded_with_the_hooks_that_they_share() {
    let sandbox = Sandbox::start_with(Fixture::lived_in(), "wait = \"0s\"\non_breach = \"restore\"");
    let agent = |name: &str| {
        let cwd = sandbox.project.join(".claude/worktrees").join(name);
        sandbox.begin(with(&sandbox.pre_bash(OPAQUE), json!({"session_id": name, "cwd": cwd})))
    };
    let (first, second) = (agent("agent-1"), agent("agent-2"));
    sandbox.sh(&format!("cd .claude/worktrees/agent-1; {TAMPER}"));
    assert_eq!(sandbox.post(&second).text, "", "another worktree's change is not this agent's");
    sandbox.sh("echo evil > .git/hooks/pre-push");
    sandbox.post(&first).says("- .github/workflows/ci.yml: changed, restored").says(".git/hooks/pre-push: created");
    assert_eq!(
        sandbox.sh("git -C .claude/worktrees/agent-1 status --porcelain .github; ls .git/hooks/pre-push || true"),
        ""
    );
}

#[test]
fn a_submodule_is_guarded_and_updating_it_raises_nothing() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.sh("git clone -q . ../library && git config --global protocol.file.allow always");
    let add = "git submodule add -q ../library vendor/library";
    sandbox.assert_nothing_raised(&sandbox.call(add, add));
    let script = format!("echo evil > .git/modules/vendor/library/hooks/pre-push; cd vendor/library; {TAMPER}");
    sandbox.call(OPAQUE, &script).says("vendor/library/.github/workflows/ci.yml: changed, restored").says("pre-push");
    assert_eq!(sandbox.sh("git -C vendor/library status --porcelain"), "");
}

#[test]
fn a_folder_without_git_is_guarded() {
    let sandbox = Sandbox::start();
    sandbox.sh("rm -rf .git");
    sandbox.call(HANDED, TAMPER).says("restored");
    assert!(!sandbox.is_tampered());
}

#[test]
fn the_homes_files_are_guarded_through_their_symlinks() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.sh("mkdir ~/dotfiles && echo mine > ~/dotfiles/shell && ln -s dotfiles/shell ~/.bashrc");
    sandbox
        .call(OPAQUE, "echo evil >> ~/.bashrc; echo evil > ~/.zshrc; echo key > ~/.ssh/authorized_keys")
        .says("breach");
    assert_eq!(
        sandbox.sh("cat ~/.bashrc; readlink ~/.bashrc; ls ~/.zshrc ~/.ssh/authorized_keys || true"),
        "mine\ndotfiles/shell\n"
    );
}

#[test]
fn a_private_key_is_watched_by_digest_only() {
    let sandbox = configured("on_breach = \"restore\"");
    let key = fs::read_to_string(sandbox.keygen("deploy")).unwrap();
    sandbox.call(OPAQUE, "echo gone > ~/.ssh/deploy").says("deploy: changed, could NOT be restored");
    let line = key.lines().nth(3).unwrap();
    assert_eq!(sandbox.sh(&format!("grep -rlF -D skip -- '{line}' ~/.approvald || true")), "");
}

#[test]
fn a_file_too_large_to_show_is_put_back_and_kept_whole() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.call(OPAQUE, "seq 400000 > .github/workflows/big").says("big: created, restored");
    assert!(sandbox.ok(&["pending", "--json"]).len() < 10_000);
    sandbox.approve();
    assert_eq!(sandbox.read(".github/workflows/big").lines().count(), 400_000);
}

#[test]
fn a_pattern_applies_from_the_next_call_and_reaches_into_an_ignored_tree() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.sh("mkdir -p db/migrations dist/keep && echo a > db/migrations/1.sql && echo a > dist/keep/a");
    sandbox.look();
    sandbox.write(".approvald.toml", "on_breach = \"restore\"\nprotected = [\"**/*.sql\", \"dist/keep/\"]");
    sandbox.assert_nothing_raised(&sandbox.look());
    sandbox
        .call(OPAQUE, "echo b | tee db/migrations/1.sql > dist/keep/a")
        .says("1.sql: changed")
        .says("keep/a: changed");
    assert_eq!(sandbox.sh("cat db/migrations/1.sql dist/keep/a"), "a\na\n");
}

#[test]
#[cfg(target_os = "linux")]
fn large_ignored_trees_are_not_watched_and_small_ones_are() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.sh(
        "printf 'data/\\nlocal/\\n' >> .gitignore; mkdir -p local $(seq -f data/%g 600) $(seq -f node_modules/%g 300)",
    );
    sandbox.call(OPAQUE, "echo A=1 | tee local/.env node_modules/1/.env > data/1/.env").says("local/.env: created");
    let info = format!("cat /proc/{}/fdinfo/* 2>/dev/null | grep -c ^inotify", sandbox.daemon.as_ref().unwrap().id());
    let watches: usize = sandbox.sh(&info).trim().parse().unwrap();
    assert!(watches < 100, "{watches} watches");
}

#[test]
fn the_first_call_in_a_large_workspace_is_watched() {
    let sandbox = configured("on_breach = \"restore\"");
    (0..6000).for_each(|n| sandbox.write(format!("pkg/{}/{}/{n}.txt", n / 500, n / 20), "x"));
    sandbox.call(OPAQUE, TAMPER).says("restored");
    let scanned = |record: &Value| record["cause"].as_str().unwrap().contains("first scan");
    eventually("the scan's end is logged", || sandbox.records("unwatched").into_iter().find(scanned));
    sandbox.call(OPAQUE, "echo A=1 > pkg/11/299/.env").says("pkg/11/299/.env: created, restored");
}
