//! Accounts for commits one by one, and uses each logged hunk once.

use std::collections::BTreeSet;
use std::time::Duration;

use approvald_core::situation::ProtectedSet;
use approvald_schema::hunk::Change;
use approvald_schema::{Digest, Time};

use super::evidence::{Item, Piece};
use super::history::{Blob, Commit, Delta, History, Versions, data};
use super::row::{Account, Row, Signer, Status, line_in};
use super::search::{Route, Use};
use super::team::TeamRules;
use super::{Audit, AuditReport};
use crate::hunks;

/// How long the daemon may take to log a change that was committed at once.
pub const NOTICING: Duration = Duration::from_secs(60);

pub struct Tally<'a> {
    history: &'a History,
    protected: &'a ProtectedSet,
    team: Option<&'a TeamRules>,
    items: Vec<Item>,
    counting: Counting,
}

/// Which items may account for a hunk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counting {
    Everything,
    /// Those that a strict audit passes, so that all else is left unaccounted for.
    OnlySigned,
}

/// A file that a commit changed, under each name that the log gives it.
struct Moved {
    delta: Delta,
    /// The present one first.
    names: Vec<String>,
    renames: Vec<Use>,
    /// The commit deletes the file under its first name, so `delta.old` is from there.
    paired: bool,
}

struct Matched {
    path: String,
    names: Vec<String>,
    route: Route,
    /// The id of the blob from which the route starts.
    old: Option<String>,
    new: Option<Blob>,
}

impl<'a> Tally<'a> {
    pub fn new(audit: &'a Audit, mut items: Vec<Item>, counting: Counting) -> Self {
        let team = audit.team.as_ref();
        if let Some(team) = team {
            items.retain(|item| item.renamed_to.iter().chain([&item.facts.path]).all(|path| team.admits(item, path)));
        }
        Self { history: &audit.history, protected: &audit.protected, team, items, counting }
    }

    pub fn has_vouch_for(&self, commit: &Commit) -> bool {
        self.items.iter().any(|item| item.vouches_for(&commit.id))
    }

    /// The time of the first item about any of `paths`.
    pub fn earliest(&self, paths: &BTreeSet<String>) -> Option<Time> {
        self.items.iter().filter(|item| paths.contains(&item.facts.path)).map(|item| item.time).min()
    }

    /// Lets a commit from before the range use what had been logged by its time.
    pub fn replay(&mut self, commit: &Commit, deltas: Vec<Delta>) -> anyhow::Result<()> {
        self.settle(commit, deltas, commit.time).map(drop)
    }

    pub fn account(&mut self, commit: &Commit, deltas: Vec<Delta>, outcome: &mut AuditReport) -> anyhow::Result<()> {
        for Matched { path, names, route, old, new } in self.settle(commit, deltas, Time(u64::MAX))? {
            let row = |account: Account, hunk: Option<Digest>, change: Option<Change>| Row {
                signers: account
                    .votes
                    .iter()
                    .zip(hunk.as_ref())
                    .flat_map(|(votes, hunk)| votes.for_hunk(hunk))
                    .map(Signer::of)
                    .collect(),
                commit: commit.id.clone(),
                subject: commit.subject.clone(),
                path: path.clone(),
                line: change.as_ref().and_then(|change| line_in(data(&new), change)),
                hunk,
                account,
                change,
                blobs: (old.clone().filter(|_| route.uses.is_empty()), new.as_ref().map(|blob| blob.id.clone())),
            };
            for &(item, hunk) in &route.uses {
                let (item, hunk) = (&self.items[item], &self.items[item].hunks[hunk]);
                let mut account = item.account.clone();
                if route.blind && account.signed {
                    (account.signed, account.note) =
                        (false, Some("content is withheld, so only blob ids tie it".into()));
                }
                // Later audits would not see that this commit has used the approval up.
                if !is_asked_in_time(item, commit) && account.signed {
                    (account.signed, account.note) = (false, Some("the commit is dated before the request".into()));
                }
                if let Some(vouch) = &item.vouch {
                    account.note = account.note.or_else(|| Some("vouched for".into()));
                    outcome.content.insert(vouch.content);
                }
                outcome.rows.push(row(account, Some(hunk.id), hunk.change.clone()));
                outcome.records.extend(&item.records);
                outcome.content.insert(hunk.id);
            }
            if self.team.map_or_else(|| self.protected.contains(&path), |team| team.protects(&path, commit.began())) {
                let hunks =
                    || self.items.iter().filter(|item| names.contains(&item.facts.path)).flat_map(|item| &item.hunks);
                let withheld = hunks().any(|hunk| !hunk.used && hunk.change.is_none());
                let note =
                    withheld.then(|| "the content of some logged hunks of this file is withheld or erased".to_owned());
                let note = note.or_else(|| self.team?.demands(&path, commit.began()));
                let rest = hunks::diff(route.reached.as_ref(), data(&new));
                outcome
                    .rows
                    .extend(rest.into_iter().map(|change| row(Account::unaccounted(note.clone()), None, Some(change))));
            }
        }
        Ok(())
    }

    fn settle(&mut self, commit: &Commit, deltas: Vec<Delta>, until: Time) -> anyhow::Result<Vec<Matched>> {
        let mut matched = Vec::new();
        for Moved { delta, mut names, renames, paired } in self.follow_renames(commit, deltas, until) {
            let audited = self.protected.contains(&delta.path)
                || paired && names.iter().any(|name| self.protected.contains(name));
            if !audited {
                continue;
            }
            let versions = self.history.versions(commit, &delta)?;
            let mut route = self.route(&versions, &names, commit, until);
            let crosses = |route: &Route| route.uses.iter().any(|(item, _)| self.items[*item].facts.path != delta.path);
            let renamed = paired || crosses(&route);
            // A rebase carries an edit over to a file that was renamed meanwhile.
            if !versions.arrives(&route) && versions.old.is_some() && !self.items.is_empty() {
                names.extend(self.history.former_names(commit, &delta.path)?);
                route = self.route(&versions, &names, commit, until);
            }
            if renamed {
                route.uses.extend(renames);
            }
            route.uses.iter().for_each(|&(item, hunk)| self.items[item].hunks[hunk].used = true);
            let old = versions.old.map(|blob| blob.id);
            matched.push(Matched { path: delta.path, names, route, old, new: versions.new });
        }
        Ok(matched)
    }

    /// The items that this commit may use, with their indexes.
    fn usable(&self, commit: &Commit, until: Time) -> impl DoubleEndedIterator<Item = (usize, &Item)> {
        let is_root = commit.id == self.history.root;
        let latest = commit.time.plus(NOTICING);
        let usable = move |item: &Item| {
            // A change that was seen after the commit was made is no account of it: it is that commit being checked out.
            let timely = item.account.status == Status::Approved || item.account.time <= Some(latest);
            // A vouch is for its own commit, and for what a rebase or a squash later makes of that.
            let is_due = match item.vouch {
                Some(_) => is_asked_in_time(item, commit),
                None => item.time <= until,
            };
            timely && is_due && (is_root || !item.facts.repository.is_empty())
        };
        self.items.iter().enumerate().filter(move |(_, item)| usable(item))
    }

    /// A vouch makes up for what a strict audit would fail, so it must not lose its place to that.
    fn route(&self, versions: &Versions, names: &[String], commit: &Commit, until: Time) -> Route {
        let items: Vec<_> = self.usable(commit, until).filter(|(_, item)| names.contains(&item.facts.path)).collect();
        // An edit follows its file to a new name, which may need more people than the old one did.
        let is_admitted = |item: &Item| self.team.is_none_or(|team| names.iter().all(|name| team.admits(item, name)));
        let items: Vec<_> = items.into_iter().filter(|(_, item)| is_admitted(item)).collect();
        if self.counting == Counting::OnlySigned || items.iter().any(|(_, item)| item.vouch.is_some()) {
            let signed: Vec<_> = items.iter().copied().filter(|(_, item)| is_strict(item, commit)).collect();
            let route = versions.best(&signed);
            if self.counting == Counting::OnlySigned || versions.arrives(&route) {
                return route;
            }
        }
        versions.best(&items)
    }

    /// Joins each added file to the deleted one that logged renames lead from. Git's own guess plays no part.
    fn follow_renames(&self, commit: &Commit, deltas: Vec<Delta>, until: Time) -> Vec<Moved> {
        let (mut deleted, others): (Vec<Delta>, Vec<Delta>) = deltas.into_iter().partition(|delta| delta.new.is_none());
        let unmoved =
            |delta: Delta| Moved { names: vec![delta.path.clone()], delta, renames: Vec::new(), paired: false };
        let mut files: Vec<Moved> = others.into_iter().map(unmoved).collect();
        for file in files.iter_mut().filter(|file| file.delta.old.is_none()) {
            for (index, item) in self.usable(commit, until).rev() {
                let is_rename = |hunk: &Piece| !hunk.used && matches!(hunk.change, Some(Change::Rename { .. }));
                if item.renamed_to.as_ref() == file.names.last()
                    && let Some(hunk) = item.hunks.iter().position(is_rename)
                {
                    file.names.push(item.facts.path.clone());
                    file.renames.push((index, hunk));
                    if let Some(source) = deleted.iter().position(|delta| delta.path == item.facts.path) {
                        (file.delta.old, file.paired) = (deleted.remove(source).old, true);
                        break;
                    }
                }
            }
        }
        files.extend(deleted.into_iter().map(unmoved));
        files.sort_by(|a, b| a.delta.path.cmp(&b.delta.path));
        files
    }
}

/// Whether a later audit will see that this commit has used the item.
fn is_asked_in_time(item: &Item, commit: &Commit) -> bool {
    item.time <= commit.time || item.vouches_for(&commit.id)
}

/// Whether a strict audit passes a hunk of this commit that the item accounts for.
fn is_strict(item: &Item, commit: &Commit) -> bool {
    item.account.signed && is_asked_in_time(item, commit) && item.hunks.iter().all(|hunk| hunk.change.is_some())
}
