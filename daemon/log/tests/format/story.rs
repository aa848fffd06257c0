//! Writes logs as the daemon would, or as it must not.

use std::path::PathBuf;
use std::time::Duration;

use approvald_log::{Log, Sealer, Stored, random, ssh};
use approvald_schema::approver::Approver;
use approvald_schema::assessment::Level;
use approvald_schema::grant::{Grant, Share};
use approvald_schema::hunk::{Change, Hunk, Mode};
use approvald_schema::record::Body;
use approvald_schema::request::{FileChange, GitFacts, Origin, Request, Shown, Topic};
use approvald_schema::statement::{Decision, Statement};
use approvald_schema::{Digest, Time};
use ssh_key::PrivateKey;
use ssh_key::private::Ed25519Keypair;
use tempfile::TempDir;

pub struct Story {
    pub log: Log,
    pub owner: PrivateKey,
    pub dir: TempDir,
}

pub fn ssh_key(seed: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[seed; 32]).into()
}

pub fn approver(name: &str, key: &PrivateKey) -> Approver {
    Approver { name: name.into(), key: ssh::approver_key(key.public_key()).unwrap() }
}

pub fn origin() -> Origin {
    let agent = serde_json::from_str(r#"{"host": "claude", "session": "s1"}"#).unwrap();
    Origin { agent, worktree: "/home/dev/shop".into(), branch: Some("main".into()), roles: vec!["builder".into()] }
}

pub fn shown(command: &str) -> Shown {
    Shown { headline: "does something risky".into(), tool: "Bash".into(), command: command.into(), ..Shown::default() }
}

pub fn files(sealer: &mut Sealer, contents: &[&str]) -> Vec<FileChange> {
    let file = |content: &&str| {
        let path = format!("/home/dev/shop/.github/{}.yml", content.len());
        let change = Change::Create { content: content.as_bytes().into(), mode: Mode::FILE };
        let hunks = vec![sealer.seal(&Hunk { path: path.clone(), change }, content.contains("KEY")).unwrap()];
        let git =
            GitFacts { repository: "1".repeat(40), path: path[15..].into(), before: None, after: Some("2".repeat(40)) };
        FileChange { path, hunks, git: Some(git) }
    };
    contents.iter().map(file).collect()
}

/// A request, and the ids of its hunks.
pub struct Asked {
    pub id: Digest,
    pub hunks: Vec<Digest>,
}

impl Asked {
    pub fn approval(&self) -> Decision {
        let until = Time::now().plus(Duration::from_secs(3600));
        Decision::Approve { request: self.id, hunks: self.hunks.clone(), until }
    }
}

/// What the daemon mints for an approval in the record `decision`.
pub fn grant_for(approval: &Decision, decision: u64) -> Grant {
    let Decision::Approve { request, hunks, until } = approval.clone() else { panic!("not an approval") };
    Grant { request, decision, worktree: origin().worktree, roles: origin().roles, hunks, until }
}

impl Story {
    /// A log with its first approver.
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let log = Log::open(&dir.path().join("approvald.db"), &dir.path().join("keys")).unwrap();
        let mut story = Self { log, owner: ssh_key(1), dir };
        story.add(Body::FirstApprover(approver("owner", &story.owner)));
        story
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn add(&mut self, body: Body) -> Stored {
        self.log.append(body, Vec::new()).unwrap()
    }

    pub fn ask(&mut self, topic: Topic, contents: &[&str]) -> Asked {
        let mut sealer = Sealer::default();
        let files = files(&mut sealer, contents);
        let hunks = files.iter().map(|file| file.hunks[0].digest).collect();
        let shown = sealer.seal(&shown(if contents.is_empty() { "git push --force" } else { "" }), false).unwrap();
        let request = Request { origin: origin(), topic, level: Level::High, shown, files };
        Asked { id: self.log.append(Body::Request(request), sealer.contents).unwrap().hash, hunks }
    }

    pub fn draft(&self, decisions: Vec<Decision>) -> String {
        let (head, nonce) = (self.log.head().unwrap(), random().unwrap());
        let statement = Statement {
            approvald_statement: 1,
            log: self.log.id(),
            size: head.size,
            root: head.root,
            nonce,
            decisions,
        };
        serde_json::to_string(&statement).unwrap()
    }

    /// As the first approver. Returns the record's number.
    pub fn decide(&mut self, decision: Decision) -> u64 {
        self.add(Body::Decision(ssh::sign(&self.owner, self.draft(vec![decision])).unwrap())).record.seq
    }

    /// Approves and grants all of a request.
    pub fn grant(&mut self, asked: &Asked) -> Share {
        let approval = asked.approval();
        let decision = self.decide(approval.clone());
        Share { grant: self.add(Body::Grant(grant_for(&approval, decision))).hash, hunks: asked.hunks.clone() }
    }
}
