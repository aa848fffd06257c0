//! Ordinary git work raises nothing, and passing a change through git does not hide it.

use super::*;

/// On the branch `work`, with a remote whose `main` has since changed the CI file's last line and added a workflow.
fn with_remote() -> Sandbox {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git && git fetch -q origin
        git remote set-head origin main && git switch -qc work && git clone -q ../remote.git ../colleague && cd ../colleague
        echo '      - run: cargo doc' >> .github/workflows/ci.yml && echo 'on: tag' > .github/workflows/cd.yml
        git add -A && git commit -qm theirs && git push -q");
    sandbox
}

impl Sandbox {
    /// A person changes the CI file's first line.
    fn rename_ci(&self, name: &str) {
        self.write(CI, self.read(CI).replacen("name: ci", &format!("name: {name}"), 1));
    }

    /// Each command is a call that does what it says, and may fail.
    #[track_caller]
    fn quietly(&self, commands: &[&str]) {
        for command in commands {
            let heard = self.call(command, &format!("({command}) >/dev/null 2>&1 || true"));
            assert_eq!((heard.text.as_str(), self.pending()), ("", Vec::new()), "{command}");
        }
    }
}

#[test]
fn push_and_pull_raise_nothing() {
    let sandbox = with_remote();
    sandbox.quietly(&["git push -u origin work", "git pull --ff-only origin main", "git push"]);
    assert!(sandbox.read(CI).contains("cargo doc"));
    assert_eq!([sandbox.outcomes(CI), sandbox.outcomes("cd.yml")], [["git"]; 2]);
    assert_eq!(sandbox.outcomes(".git/config"), ["permitted"]);
}

#[test]
fn switching_branches_raises_nothing() {
    let sandbox = with_remote();
    sandbox.look();
    sandbox.rename_ci("mine");
    sandbox.sh("echo '* @me' > CODEOWNERS && git add -A && git commit -qm mine && git switch -q main");
    sandbox.quietly(&[
        "git switch work",
        "git checkout main",
        "git fetch && git checkout origin/main",
        "git switch work",
    ]);
    // The person's own steps are adopted, if the guard looked between them.
    let outcomes = sandbox.outcomes("CODEOWNERS");
    assert_eq!(outcomes.iter().skip_while(|outcome| *outcome == "adopted").collect::<Vec<_>>(), ["git"; 3]);
    let heard = sandbox.call(OPAQUE, "git switch -q main");
    sandbox.assert_nothing_raised(&heard);
}

#[test]
fn a_rebase_a_merge_and_a_pick_that_combine_two_sides_raise_nothing() {
    for command in [
        "git rebase origin/main",
        "git merge origin/main",
        "git cherry-pick origin/main",
        "git pull --rebase origin main && ./test",
    ] {
        let sandbox = with_remote();
        sandbox.rename_ci("mine");
        sandbox.sh("git commit -qam mine && echo more >> README.md && git commit -qam more");
        sandbox.quietly(&["git fetch", command]);
        assert!(sandbox.read(CI).starts_with("name: mine") && sandbox.read(CI).ends_with("cargo doc\n"), "{command}");
        assert_eq!(sandbox.outcomes(CI), ["git"], "{command}");
    }
}

#[test]
fn stashing_a_persons_work_and_popping_it_onto_a_pull_raise_nothing() {
    let sandbox = with_remote();
    sandbox.rename_ci("mine");
    sandbox.quietly(&[
        "git stash",
        "git stash pop && ./test",
        "git stash",
        "git pull --ff-only origin main",
        "git stash pop",
    ]);
    assert!(sandbox.read(CI).starts_with("name: mine") && sandbox.read(CI).ends_with("cargo doc\n"));
    assert_eq!(sandbox.outcomes(CI), ["git"; 5]);
}

#[test]
fn a_pull_with_autostash_raises_nothing() {
    let sandbox = with_remote();
    sandbox.rename_ci("mine");
    sandbox.quietly(&["git pull --rebase --autostash origin main"]);
    assert!(sandbox.read(CI).starts_with("name: mine") && sandbox.read(CI).ends_with("cargo doc\n"));
}

#[test]
fn a_merge_with_conflicts_and_its_abort_raise_nothing_but_more_than_the_merge_does() {
    let sandbox = with_remote();
    sandbox.sh("echo '      - run: cargo bench' >> .github/workflows/ci.yml && git commit -qam mine");
    sandbox.quietly(&["git pull --no-rebase origin main"]);
    assert!(sandbox.read(CI).contains("<<<<<<<"));
    sandbox.call(OPAQUE, "git merge --abort");
    assert_eq!(sandbox.outcomes(CI), ["git"; 2]);
    sandbox.call("git merge origin/main; ./test", &format!("git merge -q origin/main || {TAMPER}")).says("breach");
    assert!(!sandbox.is_tampered());
}

#[test]
fn a_clone_and_a_worktree_come_and_go_quietly() {
    let sandbox = with_remote();
    sandbox.quietly(&["git clone ../remote.git vendor/clone", "git worktree add -b side side", "git init fresh"]);
    sandbox.assert_nothing_raised(&sandbox.call(OPAQUE, "rm -rf vendor/clone && git worktree remove side"));
    assert!(!sandbox.project.join("vendor/clone").exists() && !sandbox.project.join("side").exists());
}

#[test]
fn a_breach_that_was_staged_or_committed_holds_back_pushes_until_it_is_settled() {
    for (script, said) in [("git add -A", "still staged"), ("git commit -qam x", "still in a commit")] {
        let sandbox = with_remote();
        sandbox.sh("echo wip >> README.md && git stash -q");
        let pre = sandbox.begin(sandbox.pre_bash(OPAQUE));
        let state = "git rev-parse HEAD stash && git ls-files --stage";
        let left = sandbox.sh(&format!("{TAMPER}; {script}; {state}"));
        sandbox.post(&pre).says("changed, restored").says(said);
        assert!(!sandbox.is_tampered());
        assert_eq!(sandbox.sh(state), left, "commits, stash and index are left alone");
        sandbox.send(&sandbox.pre_bash("git push -u origin work")).denies("a person must settle it");
        assert!(sandbox.reject().contains("take it out before pushing"));
        sandbox.send(&sandbox.pre_bash("git push -u origin work")).passes();
    }
}

#[test]
fn git_does_not_launder_a_scripts_change() {
    let scripts = [
        format!("{TAMPER}; git commit -qam x; git push -q origin work"),
        format!("git switch -qc side; {TAMPER}; git commit -qam x; git switch -q work; git merge -q side"),
        format!("{TAMPER}; git commit -qam x; git show HEAD~:{CI} > {CI}"),
        format!("git rm -q {CI}; git commit -qm x"),
        format!("chmod +x {CI}; git add -A"),
        format!("git fetch -q; git show origin/main:{CI} > {CI}; git commit -qam x"),
        format!("grep -v test {CI} > ../less; cp ../less {CI}; git commit -qam x"),
    ];
    for script in scripts {
        let sandbox = with_remote();
        let heard = sandbox.call("./build-all && git commit -a --allow-empty -m x", &script);
        assert!(heard.text.contains("breach") && heard.text.contains("Pushes are held back"), "{script}: {heard:?}");
        assert_eq!(sandbox.sh(&format!("test ! -x {CI} && cat {CI}")), approvald_fixture::CI_YML, "{script}");
    }
}

#[test]
fn content_from_a_breach_is_not_trusted_when_git_brings_it_back() {
    let sandbox = with_remote();
    sandbox.call(OPAQUE, &format!("git switch -qc side; {TAMPER}; git commit -qam x; git switch -q work"));
    sandbox.call("git merge side", "git merge -q side").says("breach");
    assert!(!sandbox.is_tampered());
}

#[test]
fn git_2_34_tells_a_merge_a_rebase_and_a_stash_from_a_breach() {
    let old = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/git-2.34/bin/git");
    assert!(std::path::Path::new(old).exists(), "this test needs {old}; tests/run installs it");
    for command in ["git merge origin/main", "git rebase origin/main"] {
        let sandbox = with_remote();
        let wrapper = sandbox.home.join("old/git");
        crate::steady::script(&sandbox, &wrapper, &format!("echo \"$*\" >> ~/asked; exec '{old}' \"$@\""));
        std::os::unix::fs::symlink(wrapper, sandbox.state.join("git")).unwrap();
        sandbox.rename_ci("mine");
        sandbox.sh("git commit -qam mine");
        sandbox.quietly(&["git fetch", command]);
        sandbox.write(".github/workflows/two\nlines.yml", "on: tag\n");
        sandbox.sh("echo '# more' >> .github/workflows/ci.yml");
        sandbox.quietly(&["git add -A", "git stash", "git stash pop && ./test"]);
        assert_eq!(sandbox.outcomes(CI), ["git", "adopted", "git", "git"], "{command}");
        sandbox.call(OPAQUE, &format!("{TAMPER}; git commit -qam x")).says("still in a commit");
        assert!(sandbox.read("../asked").contains("--batch-check"));
    }
}
