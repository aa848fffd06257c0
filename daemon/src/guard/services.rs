//! What all sites share. None of its locks is held during git, a scan or an fsync.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use approvald_core::Home;
use approvald_core::saved::Store;
use approvald_core::situation::Situation;
use approvald_schema::record::{Accounting, Body, Change};
use approvald_schema::state::Hold;
use approvald_schema::{Digest, Time};
use parking_lot::Mutex;

use super::holds::{self, HeldFor};
use super::tree::{SiteId, Territories, Tree};
use super::unseen::{self, Unseen};
use super::watcher::Watcher;
use super::window::Window;
use super::windows::Windows;
use super::words;
use crate::agents::Agents;
use crate::ledger::Ledger;
use crate::policy::Policies;
use crate::worktrees::Worktrees;

pub struct Services {
    pub home: Home,
    pub ledger: Arc<Ledger>,
    pub policies: Arc<Policies>,
    pub agents: Arc<Agents>,
    pub worktrees: Arc<Worktrees>,
    pub watcher: Arc<Watcher>,
    pub territories: Arc<Territories>,
    pub windows: Windows,
    /// The site that has each request's dispute.
    pub disputed: Mutex<HashMap<Digest, SiteId>>,
    pub health: Mutex<BTreeMap<SiteId, Health>>,
    pub holds: Mutex<BTreeMap<(SiteId, HeldFor), Vec<Hold>>>,
    pub unseen: Unseen,
    /// Until then no site says that it is ready, so the daemon rules on each call before it begins.
    pub calls_wait_until: Mutex<Time>,
}

/// What `status` says of a site, without waiting for it.
#[derive(Default)]
pub struct Health {
    /// Why a check has failed, until it has been made.
    pub failure: Option<String>,
    pub unwatched_folders: usize,
}

impl Services {
    pub fn store(&self) -> Store {
        Store::new(&self.home, self.policies.config().saved.clone())
    }

    /// The policy that holds for a path when no agent is at work.
    pub fn situation_at(&self, tree: &Tree, path: &Path) -> Situation {
        self.policies.situation_at(tree.top_of(path), None)
    }

    /// Each file comes with whether it is a breach that has reached git.
    pub fn set_holds<'a>(&self, site: SiteId, why: HeldFor, files: impl Iterator<Item = (&'a Path, bool)>) {
        let holds = holds::by_worktree(&self.worktrees, files);
        let mut all = self.holds.lock();
        if all.get(&(site, why)).map_or(&[][..], Vec::as_slice) != holds {
            all.insert((site, why), holds);
            self.policies.set_holds(all.values().flatten().cloned().collect());
        }
    }

    /// Replaces those from before this start, even if there are none now.
    pub fn publish_holds(&self) {
        self.policies.set_holds(self.holds.lock().values().flatten().cloned().collect());
    }

    /// Says that nothing is known of what these windows changed.
    pub fn report_failure(&self, affected: &[Arc<Window>], why: &str) {
        tracing::error!("the tree could not be checked: {why}");
        for window in affected {
            window.agent().inspect(|agent| self.agents.tell(agent, words::check_failed(why)));
            window.run().inspect(|run| run.note_unchecked(why.to_owned()));
            let (origin, note) = (window.origin(), Some(why.to_owned()));
            let change = Change { origin, outcome: Accounting::Unchecked, files: Vec::new(), under: Vec::new(), note };
            // The log may be the very thing that failed, and `status` says so then.
            _ = self.ledger.write(|tx| tx.note(Body::Change(change)));
        }
    }

    /// Why the daemon cannot see the workspace of a call that is being made, if it cannot.
    pub fn cannot_see(&self, situation: &Situation) -> Option<String> {
        let top = situation.has_workspace().then(|| situation.workspace())?;
        let why = unseen::why(&self.worktrees, &self.territories, top)?;
        if self.unseen.note(top)
            && let Err(error) = self.note_unwatched(Some(top), Time::now(), &why)
        {
            tracing::error!("cannot log that {why}: {error:#}");
        }
        Some(why)
    }

    pub fn problems(&self) -> Vec<String> {
        let why_unseen = |top: &PathBuf| unseen::why(&self.worktrees, &self.territories, top);
        let unseen: Vec<String> = self.unseen.recent().iter().filter_map(why_unseen).collect();
        let health = self.health.lock();
        let mut problems: Vec<String> =
            health.values().filter_map(|site| site.failure.as_deref()).map(words::check_failed).collect();
        problems.dedup();
        let unwatched: usize = health.values().map(|site| site.unwatched_folders).sum();
        problems.extend((unwatched > 0).then(|| words::out_of_watches(unwatched)));
        problems.extend(unseen.iter().map(|why| words::unseen(why)));
        problems
    }

    /// Logs that from then until now, changes may have been missed.
    pub fn note_unwatched(&self, worktree: Option<&Path>, from: Time, cause: &str) -> Result<()> {
        let (worktree, to) = (worktree.map(|top| top.to_string_lossy().into_owned()), Time::now());
        self.windows.note_unwatched(from);
        tracing::info!(worktree, "unwatched since {from}: {cause}");
        self.ledger.write(|tx| tx.note(Body::Unwatched { worktree, from, to, cause: cause.to_owned() })).map(drop)
    }
}
