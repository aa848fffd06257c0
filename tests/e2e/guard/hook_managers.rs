//! The real husky and lefthook, from `tests/hook-managers`, in the scratch project.

use std::path::Path;

use serde_json::json;

use crate::sandbox::{Sandbox, with};

impl Sandbox {
    /// Really runs the command in `folder`, approving it if it asks. Returns how many questions it raised in all.
    #[track_caller]
    fn questions_in(&self, folder: &str, command: &str) -> usize {
        let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hook-managers/node_modules/.bin");
        assert!(programs.exists(), "run tests/install.d/hook-managers");
        let (before, cwd) = (self.records("request").len(), self.project.join(folder).canonicalize().unwrap());
        let event = || with(&self.pre_bash(command), json!({"cwd": cwd, "session_id": format!("s{folder}")}));
        let asks = self.json(&["explain", "--json", "--cwd", cwd.to_str().unwrap(), "--", command])["verdict"] == "ask";
        let pre = if asks { self.begin_approved(event()) } else { self.begin(event()) };
        self.sh(&format!("PATH='{}':$PATH && cd {folder} && {command}", programs.display()));
        assert_eq!(self.post(&pre).text, "", "{command}");
        self.records("request").len() - before
    }

    #[track_caller]
    fn questions(&self, command: &str) -> usize {
        self.questions_in(".", command)
    }
}

#[test]
fn lefthook_asks_once_to_install_and_once_to_uninstall() {
    let sandbox = Sandbox::start();
    let job = "\n  jobs:\n    - run: touch ../ran\n";
    sandbox.write("lefthook.yml", format!("pre-commit:{job}pre-push:{job}commit-msg:{job}"));
    sandbox.write("package.json", r#"{"scripts": {"prepare": "lefthook install"}}"#);
    sandbox.sh("printf '#!/bin/sh\\n' > .git/hooks/pre-push && git add -A && git commit -qm hooks");
    sandbox.look();
    assert_eq!(sandbox.questions("lefthook install"), 1);
    assert_eq!(sandbox.questions("npm install --offline --no-audit"), 0);
    assert_eq!(sandbox.questions("git add -A && git commit -qm lock"), 0);
    assert!(sandbox.home.join("ran").exists());
    assert_eq!(sandbox.questions("lefthook uninstall"), 1);
    assert_eq!(sandbox.read(".git/hooks/pre-push"), "#!/bin/sh\n");
    assert!(!sandbox.project.join(".git/hooks/pre-commit").exists() && sandbox.pending().is_empty());
    sandbox.send(&sandbox.pre_write("lefthook.yml", "")).denies("parked");
}

#[test]
fn lefthooks_first_settings_come_with_its_install() {
    let sandbox = Sandbox::start();
    sandbox.look();
    assert_eq!(sandbox.questions("lefthook install"), 1);
    assert_eq!(sandbox.outcomes("lefthook.yml"), ["granted"]);
}

#[test]
fn huskys_prepare_asks_once_in_a_repository_and_all_its_worktrees() {
    const INSTALL: &str = "npm install --offline --no-audit";
    let sandbox = Sandbox::start();
    sandbox.write("package.json", r#"{"scripts": {"prepare": "husky"}}"#);
    sandbox.write(".husky/pre-commit", "touch ../ran\n");
    sandbox.sh("git add -A && git commit -qm hooks && git worktree add -q ../second");
    sandbox.look();
    assert_eq!(sandbox.questions(INSTALL), 1);
    assert_eq!(sandbox.outcomes(".git/config"), ["granted"]);
    assert_eq!(sandbox.questions(INSTALL), 0);
    assert_eq!(sandbox.questions("git add -A && git commit -qm lock"), 0);
    assert!(sandbox.home.join("ran").exists());
    assert_eq!(sandbox.questions_in("../second", INSTALL), 0);
    assert!(sandbox.home.join("second/.husky/_/pre-commit").exists() && sandbox.pending().is_empty());
    assert_eq!(sandbox.questions("git config --unset core.hooksPath && rm -r .husky"), 1);
}

#[test]
fn huskys_init_asks_once_and_its_scripts_are_protected() {
    let sandbox = Sandbox::start();
    sandbox.look();
    assert_eq!(sandbox.questions("husky init"), 1);
    for path in [".husky/pre-commit", ".husky/_/h", ".mcp.json"] {
        sandbox.send(&sandbox.pre_write(path, "exit 0\n")).denies("parked");
    }
}
