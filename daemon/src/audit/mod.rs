//! Matches each protected change in a range of commits to what a log says of it. `docs/audit.md` gives the method.

mod evidence;
mod fit;
mod history;
pub mod receipts;
mod row;
mod search;
mod tally;
mod team;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Context;
use approvald_core::situation::ProtectedSet;
use approvald_log::team::Team;
use approvald_schema::Digest;
use approvald_schema::request::GitFacts;
use approvald_schema::wire::CommittedFile;

pub use self::evidence::{Evidence, Trust};
pub use self::history::History;
pub use self::row::{Row, Status};
use self::tally::{Counting, Tally};
use self::team::TeamRules;
use crate::git::Git;

const PROJECT_FILE: &str = ".approvald.toml";

/// A range of commits, with the policy at its base.
pub struct Audit {
    pub history: History,
    pub protected: ProtectedSet,
    team: Option<TeamRules>,
}

/// The rows, and what of a log they rest on.
#[derive(Default)]
pub struct AuditReport {
    pub rows: Vec<Row>,
    pub records: BTreeSet<u64>,
    pub content: BTreeSet<Digest>,
}

impl Audit {
    pub fn open(git: Git, range: &str) -> anyhow::Result<Self> {
        let history = History::open(git, range)?;
        let protected = match history.file(&history.base, PROJECT_FILE)? {
            Some(file) => ProtectedSet::parse(&file.data.bytes)
                .map_err(|mistake| anyhow::anyhow!("{PROJECT_FILE} at the base of the range is broken: {mistake}"))?,
            None => ProtectedSet::default(),
        };
        Ok(Self { history, protected, team: None })
    }

    /// Goes by this team's roster too. `approvers` are trusted besides its people, and `folder` lies in the repository.
    pub fn go_by(&mut self, team: Team, approvers: Vec<Digest>, folder: &Path) -> anyhow::Result<()> {
        let rules = TeamRules::new(team, self.history.base_time, &self.protected, approvers, folder)?;
        self.protected = self.protected.clone().and(rules.ever_protected().patterns().to_vec());
        self.team = Some(rules);
        Ok(())
    }

    pub fn team(&self) -> Option<&Team> {
        self.team.as_ref().map(|rules| &rules.team)
    }

    /// The ids of the keys that the base of the range trusts.
    pub fn approvers(&self) -> anyhow::Result<Vec<Digest>> {
        let id = |line: &String| {
            let key = approvald_log::ssh::parse_key(line);
            key.map(|key| key.id()).with_context(|| format!("the approver {line:?} in {PROJECT_FILE} cannot be used"))
        };
        self.protected.approvers.iter().map(id).collect()
    }

    pub fn evidence(&self) -> Evidence<'_> {
        Evidence::new(&self.history.lineage, &self.protected, self.team().map(Team::id))
    }

    pub fn run(&self, evidence: Evidence<'_>) -> anyhow::Result<AuditReport> {
        self.tally(evidence, Counting::Everything)
    }

    /// The protected hunks that a strict audit would fail, cut so that signing for them mends that.
    pub fn unsigned(&self, evidence: Evidence<'_>) -> anyhow::Result<Vec<CommittedFile>> {
        let mut rows = self.tally(evidence, Counting::OnlySigned)?.rows;
        rows.retain(|row| row.account.status == Status::Unaccounted);
        let file = |rows: &[Row]| {
            let Row { commit, subject, path, blobs: (before, after), .. } = rows.first()?.clone();
            let git = GitFacts { repository: self.history.root.clone(), path, before, after };
            Some(CommittedFile {
                commit,
                subject,
                git,
                changes: rows.iter().filter_map(|row| row.change.clone()).collect(),
            })
        };
        Ok(rows.chunk_by(|a, b| (&a.commit, &a.path) == (&b.commit, &b.path)).filter_map(file).collect())
    }

    fn tally(&self, evidence: Evidence<'_>, counting: Counting) -> anyhow::Result<AuditReport> {
        let mut tally = Tally::new(self, evidence.into_items(), counting);
        let mut range = Vec::new();
        let mut paths = BTreeSet::new();
        for commit in &self.history.commits {
            let deltas = self.history.deltas(commit)?;
            paths.extend(deltas.iter().map(|delta| &delta.path).filter(|path| self.protected.contains(path)).cloned());
            range.push((commit, deltas));
        }
        // What the commits before the range used is not there to be used again.
        if let Some(since) = tally.earliest(&paths) {
            for commit in &self.history.earlier(&paths)? {
                if commit.time >= since || tally.has_vouch_for(commit) {
                    tally.replay(commit, self.history.deltas(commit)?)?;
                }
            }
        }
        let mut outcome = AuditReport::default();
        for (commit, deltas) in range {
            tally.account(commit, deltas, &mut outcome)?;
        }
        Ok(outcome)
    }
}
