//! Opens a request about the hunks of commits that exist already.

use std::path::Path;

use anyhow::ensure;
use approvald_log::Sealer;
use approvald_schema::assessment::{Level, Reason};
use approvald_schema::hunk::Hunk;
use approvald_schema::record::Body;
use approvald_schema::request::{FileChange, Request, Shown, Topic};
use approvald_schema::wire::{CommittedFile, Delivery, Open, Vouching};

use super::Broker;
use crate::card::{self, seal_shown};
use crate::hunks;
use crate::ledger::Binding;
use crate::text::mask;

/// Past this many, commits are counted and not named.
const MAX_NAMED: usize = 20;

impl Broker {
    /// Asking again for the same hunks gives the request that is open already.
    pub fn ask_to_vouch(&self, Vouching { worktree, files }: Vouching) -> anyhow::Result<Open> {
        let top = Path::new(&worktree);
        ensure!(
            top.is_absolute() && files.iter().any(|file| !file.changes.is_empty()),
            "there is nothing to vouch for"
        );
        let situation = self.policies.situation_at(top, None);
        let path_of = |file: &CommittedFile| top.join(&file.git.path).to_string_lossy().into_owned();

        let (mut sealer, mut sealed, mut hunks) = (Sealer::default(), Vec::new(), Vec::new());
        for file in &files {
            let path = path_of(file);
            let secret = situation.is_secret(Path::new(&path));
            let change = hunks::seal(&mut sealer, &path, file.changes.clone(), secret, None)?;
            // The blob ids of a secret file give nothing away once it is committed.
            sealed.push(FileChange { git: Some(file.git.clone()), ..change });
            hunks.extend(file.changes.iter().map(|change| Hunk { path: path.clone(), change: change.clone() }));
        }
        let (origin, shown) = (situation.origin(None), shown(&worktree, &files, &hunks));
        let binding = Binding::of(&origin, Topic::Vouch, &shown, &hunks)?;
        let shown = seal_shown(&mut sealer, &shown, false)?;
        let request = Request { origin, topic: Topic::Vouch, level: Level::High, shown, files: sealed };
        let (id, seq) = self.ledger.write(|tx| {
            let asked = tx.state().open_cases().find(|case| tx.state().has_shown(case, &binding));
            match asked.map(|case| (case.id, case.seq)) {
                Some(open) => Ok(open),
                None => tx.append(Body::Request(request), sealer).map(|stored| (stored.hash, stored.record.seq)),
            }
        })?;
        Ok(Open { id, seq, delivery: Delivery::Stays, awaits_trust: false })
    }
}

fn shown(worktree: &str, files: &[CommittedFile], hunks: &[Hunk]) -> Shown {
    let mut commits: Vec<&CommittedFile> = files.iter().collect();
    commits.dedup_by_key(|file| &file.commit);
    let named = |file: &&CommittedFile| Reason::asks(mask(&file.subject), format!("commit {:.10}", file.commit));
    let mut reasons: Vec<Reason> = commits.iter().take(MAX_NAMED).map(named).collect();
    if commits.len() > MAX_NAMED {
        reasons.push(Reason::asks(format!("and {} more", commits.len() - MAX_NAMED), "commits"));
    }
    let history = match commits.len() {
        1 => "a commit that".to_owned(),
        count => format!("{count} commits, a history that"),
    };
    Shown {
        headline: format!("vouches for {history} {}", card::edit_headline(worktree, hunks)),
        tool: "vouch".to_owned(),
        cwd: worktree.to_owned(),
        reasons,
        commits: files.iter().map(|file| file.commit.clone()).collect(),
        ..Shown::default()
    }
}
