//! Records written straight into the log with the daemon's key, as a daemon that lies would write them.

use approvald_fixture::CI_YML;
use approvald_log::{Log, Sealer, ssh};
use approvald_schema::approver::{Approver, ApproverKey, Proof};
use approvald_schema::assessment::Level;
use approvald_schema::hunk::{Change, Hunk, Lines};
use approvald_schema::record::{self, Accounting, Body};
use approvald_schema::request::{FileChange, GitFacts, Origin, Request, Shown, Topic};
use approvald_schema::statement::{Decision, Signed, Statement};
use approvald_schema::{Digest, Time};

use super::{NAME, TEST, ci};
use crate::sandbox::{CI, Sandbox};

struct Forge {
    sandbox: Sandbox,
    log: Log,
}

impl Forge {
    /// [`NAME`] has been approved and committed before `base`, and [`TEST`] is committed after it.
    fn new() -> Self {
        let mut sandbox = Sandbox::start();
        sandbox.write_approved(CI, &ci(&[NAME]));
        sandbox.kill();
        sandbox.sh("git commit -qam before && git tag base");
        sandbox.commit_ci(&ci(&[NAME, TEST]), "it");
        Self { log: Log::open(&sandbox.state.join("approvald.db"), &sandbox.state.join("keys")).unwrap(), sandbox }
    }

    fn origin(&self) -> Origin {
        Origin { agent: None, worktree: self.sandbox.project.display().to_string(), branch: None, roles: Vec::new() }
    }

    /// With the blob ids of the commit, whatever the hunks are.
    fn file(&self, sealer: &mut Sealer, changes: Vec<Change>) -> Vec<FileChange> {
        let id = |name: String| self.sandbox.sh(&format!("git rev-parse -q --verify {name} || true")).trim().to_owned();
        let [before, after] =
            ["base", "HEAD"].map(|commit| Some(id(format!("{commit}:{CI}"))).filter(|id| !id.is_empty()));
        let path = self.sandbox.project.join(CI).display().to_string();
        let hunks = changes.into_iter().map(|change| sealer.seal(&Hunk { path: path.clone(), change }, false).unwrap());
        let git = GitFacts { repository: id("base^".into()), path: CI.into(), before, after };
        vec![FileChange { hunks: hunks.collect(), path, git: Some(git) }]
    }

    fn add(&mut self, body: Body, sealer: Sealer) -> Digest {
        let id = self.log.append(body, sealer.contents).unwrap().hash;
        self.log.commit().unwrap();
        id
    }

    fn claim(&mut self, outcome: Accounting, under: Vec<Digest>) {
        let mut sealer = Sealer::default();
        let files = self.file(&mut sealer, vec![last_line(TEST.1)]);
        self.add(
            Body::Change(record::Change { origin: self.origin(), outcome, files, under, note: Some("role ci".into()) }),
            sealer,
        );
    }

    /// Makes a request, and returns the text of a statement that approves it.
    fn ask(&mut self, changes: Vec<Change>) -> String {
        let mut sealer = Sealer::default();
        let (files, shown) = (self.file(&mut sealer, changes), sealer.seal(&Shown::default(), false).unwrap());
        let hunks = files[0].hunks.iter().map(|hunk| hunk.digest).collect();
        let request = Request { origin: self.origin(), topic: Topic::Edit, level: Level::High, shown, files };
        let request = self.add(Body::Request(request), sealer);
        self.draft(Decision::Approve { request, hunks, until: Time::now() })
    }

    fn draft(&self, decision: Decision) -> String {
        let (head, log, nonce) = (self.log.head().unwrap(), self.log.id(), approvald_log::random().unwrap());
        let (size, root, decisions) = (head.size, head.root, vec![decision]);
        serde_json::to_string(&Statement { approvald_statement: 1, log, size, root, nonce, decisions }).unwrap()
    }

    fn sign(&mut self, statement: String) {
        let key = self.sandbox.read(&self.sandbox.key).parse().unwrap();
        self.add(Body::Decision(ssh::sign(&key, statement).unwrap()), Sealer::default());
    }
}

fn last_line(command: &str) -> Change {
    let step = |command| format!("      - run: {command}\n").as_bytes().into();
    assert!(CI_YML.ends_with("      - run: cargo build\n      - run: cargo test\n"));
    Change::Lines(Lines {
        line: 9,
        before: step("cargo build"),
        removed: step(TEST.0),
        added: step(command),
        after: Default::default(),
    })
}

#[test]
fn the_daemons_word_that_a_change_was_granted_is_worth_nothing() {
    let mut forge = Forge::new();
    let grant =
        forge.log.records(0..u64::MAX).unwrap().flatten().find(|stored| matches!(stored.record.body, Body::Grant(_)));
    let grant = grant.unwrap().hash;
    for outcome in [
        Accounting::Granted,
        Accounting::Kept,
        Accounting::Git,
        Accounting::Unattributed,
        Accounting::Breach,
        Accounting::Restored,
    ] {
        forge.claim(outcome, vec![grant]);
    }
    forge.ask(vec![last_line(TEST.1)]);
    forge.sandbox.audits(&[], &["it: unaccounted"]);
    forge.claim(Accounting::Permitted, Vec::new());
    assert_eq!(forge.sandbox.audits(&[], &["it: permitted"])["findings"][0]["note"], "role ci");
    forge.sandbox.exits(
        1,
        &["audit", "base..HEAD", "--strict", "--approver", &forge.sandbox.public_key()],
        "1 unsigned",
    );
}

#[test]
fn blob_ids_do_not_outweigh_the_hunks_that_were_shown() {
    let mut forge = Forge::new();
    let statement = forge.ask(vec![last_line("cargo test --locked")]);
    forge.sign(statement);
    forge.sandbox.audits(&[], &["it: unaccounted"]);
}

#[test]
fn a_telegram_tap_is_an_approval_that_nobody_signed() {
    let mut forge = Forge::new();
    let approver = Approver { name: "chat".into(), key: ApproverKey::Telegram { user: 1, chat: 2 } };
    forge.sign(forge.draft(Decision::Enrol { approver: approver.clone() }));
    let (statement, proof) = (forge.ask(vec![last_line(TEST.1)]), Proof::Telegram { user: 1, chat: 2, message: 3 });
    forge.add(Body::Decision(Signed { statement, approver: approver.key.id(), proof }), Sealer::default());
    let key = forge.sandbox.public_key();
    forge.sandbox.exits(0, &["audit", "base..HEAD", "--approver", &key], "by chat (Telegram tap, unsigned)");
    forge.sandbox.exits(1, &["audit", "base..HEAD", "--approver", &key, "--strict"], "1 unsigned");
    forge.sandbox.exits(0, &["log", "verify"], "1 decision by Telegram tap");
}

#[test]
fn a_rename_hunk_accounts_for_the_move_that_it_names_and_no_other() {
    let mut forge = Forge::new();
    forge.sandbox.sh(&format!("git mv {CI} docs/old.yml && git commit -q --amend --no-edit"));
    let to = forge.sandbox.project.join("docs/old.yml").display().to_string();
    let statement = forge.ask(vec![last_line(TEST.1), Change::Rename { to }]);
    forge.sign(statement);
    forge.sandbox.audits(&[], &["it: approved"; 2]);
    forge.sandbox.sh("git mv docs/old.yml docs/other.yml && git commit -q --amend --no-edit");
    forge.sandbox.audits(&[], &["it: unaccounted"]);
}

#[test]
fn naming_a_trusted_key_as_first_approver_does_not_make_a_receipt_count() {
    let mut forge = Forge::new();
    let (sandbox, key) = (&forge.sandbox, forge.sandbox.public_key());
    let first = Approver { name: "approver".into(), key: ssh::parse_key(&sandbox.read(&key)).unwrap() };
    sandbox.sh("mv ~/.approvald ~/real && mkdir ~/.approvald");
    forge.log = Log::open(&sandbox.state.join("approvald.db"), &sandbox.state.join("keys")).unwrap();
    forge.add(Body::FirstApprover(first), Sealer::default());
    forge.claim(Accounting::Adopted, Vec::new());
    forge.sandbox.ok(&["log", "receipts", "base..HEAD"]);
    forge.sandbox.sh("rm -r ~/.approvald");
    let report = forge.sandbox.audits(&["--approver", &key], &["it: unaccounted"]);
    assert!(report["notes"][0].as_str().unwrap().starts_with("no trusted approver has signed"), "{report}");
}
