//! Which entries of the team's roster a request falls under. Whether its votes meet them is the state machine's to say.

use std::path::{Path, PathBuf};

use anyhow::Context;
use approvald_classifier::policy::glob::Subject;
use approvald_classifier::policy::{defaults, team};
use approvald_classifier::{Machine, Repo};
use approvald_core::RealMachine;
use approvald_log::{Reader, Sealer};
use approvald_schema::Digest;
use approvald_schema::assessment::Ground;
use approvald_schema::hunk::Change;
use approvald_schema::record::Body;
use approvald_schema::request::Topic;
use approvald_schema::team::{Approval, Quorum};

use super::{Case, Tx, masking};

impl Tx {
    /// Records who must say yes to the request, under the roster in force.
    pub(super) fn set_quorum(&mut self, request: Digest) -> anyhow::Result<()> {
        let case = self.state.cases.get(&request).context("the request is not on record")?;
        let (membership, mut sealer) = (self.state.roster.membership(), Sealer::default());
        let (rules, masked) = match membership.joined() {
            Some((team, _)) => (
                matching(&self.log, case, &team.latest().roster.approvals)?,
                masking::stand_ins(&self.log, &case.request, &mut sealer)?,
            ),
            None => Default::default(),
        };
        let (roster, needs) = membership.needs(&rules).context("the roster has no such entry")?;
        self.append(Body::Quorum(Quorum { request, roster, rules, needs, masked }), sealer).map(drop)
    }

    /// After joining, leaving or a new roster: for each request that is open or has a grant left.
    pub fn renew_quorums(&mut self) -> anyhow::Result<()> {
        let is_live =
            |case: &&Case| case.is_open() || case.grant.as_ref().is_some_and(|held| self.state.is_usable(held));
        let requests: Vec<Digest> = self.state.cases.values().filter(is_live).map(|case| case.id).collect();
        requests.into_iter().try_for_each(|request| self.set_quorum(request))
    }
}

/// A call's reasons name the entries that it falls under. Files are matched here too, since no call need be behind them.
fn matching(log: &Reader, case: &Case, entries: &[Approval]) -> anyhow::Result<Vec<usize>> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let reasons = case.shown(log)?.reasons;
    let mut paths: Vec<PathBuf> = case.request.files.iter().map(|file| file.path.clone().into()).collect();
    for (_, hunk) in case.shown_hunks(log)? {
        if let Change::Rename { to } = hunk.change {
            paths.push(to.into());
        }
    }
    let user_home = std::env::home_dir().unwrap_or_default();
    let machine = RealMachine::new(user_home.canonicalize().unwrap_or(user_home));
    let matches = |entry: &Approval| {
        reasons.iter().any(|reason| reason.ground == Ground::Team(entry.selector()))
            || paths.iter().any(|path| covers(entry, &machine, case, path))
    };
    Ok((0..entries.len()).filter(|index| matches(&entries[*index])).collect())
}

fn covers(entry: &Approval, machine: &RealMachine, case: &Case, path: &Path) -> bool {
    let (workspace, repo) = (Path::new(&case.request.origin.worktree), Repo::holding(machine, path));
    let tops: Vec<&Path> = repo.iter().map(|repo| repo.root.as_path()).chain([workspace]).collect();
    let subject = Subject::new(path, machine.home(), &tops, machine.folds_case(workspace));
    // Only an edit can hold files that nothing guards, and its reasons tell which of them are protected.
    let is_protected = || {
        case.request.topic != Topic::Edit
            || defaults::OWN.iter().chain(defaults::PROTECTED).any(|pattern| defaults::guards(pattern, &subject))
    };
    team::covers(entry, &subject, is_protected) && team::applies_in(entry, machine, repo.as_ref())
}
