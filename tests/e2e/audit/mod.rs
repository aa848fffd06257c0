//! The log's commands, its anchors, and the audit of a repository against it.

mod anchors;
mod commands;
mod forgeries;
mod history;
mod ranges;
mod receipts;
mod vouching;

use approvald_fixture::CI_YML;
use serde_json::Value;

use crate::sandbox::{CI, Sandbox, text};

/// The fixture's workflow with some of its text replaced.
fn ci(replacements: &[(&str, &str)]) -> String {
    replacements.iter().fold(CI_YML.to_owned(), |text, (old, new)| text.replace(old, new))
}

const NAME: (&str, &str) = ("name: ci", "name: checks");
const TEST: (&str, &str) = ("cargo test", "cargo nextest run");

impl Sandbox {
    /// A running daemon, and the tag `base` on the only commit.
    fn tagged() -> Self {
        let sandbox = Self::start();
        sandbox.sh("git tag base");
        sandbox
    }

    /// An agent writes a file, with approval.
    fn write_approved(&self, path: &str, content: &str) {
        self.send(&self.pre_write(path, content)).denies("parked");
        self.approve();
        self.write_granted(path, content);
    }

    fn write_granted(&self, path: &str, content: &str) {
        let call = self.pre_write(path, content);
        self.send(&call).allows();
        self.write(path, content);
        self.post(&call).passes();
    }

    fn commit(&self, subject: &str) {
        self.sh(&format!("git add -A && git commit -qm '{subject}'"));
    }

    fn commit_ci(&self, content: &str, subject: &str) {
        self.write(CI, content);
        self.commit(subject);
    }

    /// Makes a key where the tree guard has nothing to say of it, and returns its path.
    fn spare_key(&self, name: &str) -> String {
        self.sh(&format!("ssh-keygen -q -t ed25519 -N '' -C {name} -f ~/{name}"));
        self.home.join(name).display().to_string()
    }

    fn public_key(&self) -> String {
        format!("{}.pub", self.key.display())
    }

    /// Saves a command's output in the scratch home, and returns the file's path.
    fn save(&self, name: &str, args: &[&str]) -> String {
        let path = self.home.join(name);
        self.write(&path, self.ok(args));
        path.display().to_string()
    }

    /// The exit code and all the output.
    fn outcome(&self, args: &[&str]) -> (i32, String) {
        let output = self.run(args);
        (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
    }

    #[track_caller]
    fn exits(&self, code: i32, args: &[&str], saying: &str) {
        let (exit, output) = self.outcome(args);
        assert!(
            exit == code && output.contains(saying),
            "{args:?} exited {exit}, and should say {saying:?}:\n{output}"
        );
    }

    /// Audits `base..HEAD` unless `args` start with a range, and demands findings of the form `subject: status`.
    #[track_caller]
    fn audits(&self, args: &[&str], expected: &[&str]) -> Value {
        let range = if args.first().is_some_and(|first| first.contains("..")) { &[][..] } else { &["base..HEAD"] };
        let output = self.run(&[&["audit", "--json"], range, args].concat());
        let report: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
        let describe = |finding: &Value| format!("{}: {}", finding["subject"], finding["status"]).replace('"', "");
        let mut found: Vec<String> = report["findings"].as_array().unwrap().iter().map(describe).collect();
        let mut expected = expected.to_vec();
        found.sort();
        expected.sort_unstable();
        assert_eq!(found, expected, "{report:#}");
        let fails = expected.iter().any(|finding| finding.ends_with("unaccounted"));
        assert_eq!(output.status.code(), Some(fails.into()), "{report:#}");
        report
    }
}
