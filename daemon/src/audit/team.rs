//! Holds each piece of evidence to the team's roster of its time. The machine's word on what needed a quorum, and on
//! whether it got one, counts for nothing.

use std::collections::BTreeSet;
use std::path::Path;

use approvald_classifier::Repo;
use approvald_classifier::policy::glob::Subject;
use approvald_classifier::policy::{guarded_by, team};
use approvald_core::RealMachine;
use approvald_core::situation::ProtectedSet;
use approvald_log::team::{Edition, Team};
use approvald_schema::standing::Access;
use approvald_schema::{Digest, Time};

use super::evidence::Item;
use super::row::Votes;
use crate::policy::policy_of;

pub struct TeamRules {
    pub team: Team,
    /// A machine can backdate its records, but not the range's base. So nothing counts as older than this.
    floor: Time,
    /// The keys that are trusted besides the roster's.
    approvers: Vec<Digest>,
    /// By version, from the first: what is protected under it, and its entries that apply in this repository.
    versions: Vec<(ProtectedSet, Vec<usize>)>,
}

impl TeamRules {
    /// `protected` is the base's own, and `folder` lies in the repository.
    pub fn new(
        team: Team,
        floor: Time,
        protected: &ProtectedSet,
        approvers: Vec<Digest>,
        folder: &Path,
    ) -> anyhow::Result<Self> {
        let machine = RealMachine::new("/nowhere");
        let repo = Repo::holding(&machine, folder);
        let version = |edition: &Edition| {
            let mut roster = edition.roster.clone();
            let rules = (0..roster.approvals.len())
                .filter(|rule| team::applies_in(&roster.approvals[*rule], &machine, repo.as_ref()));
            let rules: Vec<usize> = rules.collect();
            roster.approvals = rules.iter().map(|rule| roster.approvals[*rule].clone()).collect();
            let policy = policy_of(&roster)?;
            anyhow::Ok((protected.clone().and(guarded_by(&policy, Access::Write).cloned()), rules))
        };
        let versions = team.editions().map(version).collect::<anyhow::Result<_>>()?;
        Ok(Self { team, floor, approvers, versions })
    }

    /// What any version since the base protects.
    pub fn ever_protected(&self) -> ProtectedSet {
        let since = self.versions.iter().skip(index(self.at(Time::default())));
        since.fold(ProtectedSet::default(), |all, (protected, _)| all.and(protected.patterns().to_vec()))
    }

    pub fn protects(&self, path: &str, time: Time) -> bool {
        self.versions[index(self.at(time))].0.contains(path)
    }

    /// Whether the item may account for a change to this path.
    pub fn admits(&self, item: &Item, path: &str) -> bool {
        let Some(votes) = &item.account.votes else {
            let edition = self.at(item.account.time.unwrap_or(item.time));
            let is_trusted = |key: &Digest| self.approvers.contains(key) || edition.holder(key).is_some();
            return self.rules(edition, path).is_empty()
                && item.account.trusted_through.as_ref().is_none_or(is_trusted);
        };
        let Some(signed_under) = self.team.editions().find(|edition| edition.digest == votes.roster) else {
            return false;
        };
        let then = self.at(votes.time);
        let edition = if then.number > signed_under.number { then } else { signed_under };
        let rules = self.rules(edition, path);
        votes.machine.holds_under(edition)
            && item.hunks.iter().all(|hunk| {
                let signers = signers(votes, edition, &hunk.id);
                let needs = edition.needs(&rules, &votes.machine.owner).unwrap_or_default();
                !signers.is_empty() && (rules.is_empty() || needs.iter().all(|need| need.lacks(&signers) == 0))
            })
    }

    /// What a change to the path takes, if that is a quorum.
    pub fn demands(&self, path: &str, time: Time) -> Option<String> {
        let edition = self.at(time);
        let required = self.rules(edition, path).into_iter().flat_map(|rule| &edition.roster.approvals[rule].require);
        let required: Vec<String> = required.map(|it| format!("{} of {}", it.count, it.of)).collect();
        (!required.is_empty()).then(|| format!("the quorum is missing: it takes {}", required.join(" and ")))
    }

    fn at(&self, time: Time) -> &Edition {
        self.team.at(time.max(self.floor))
    }

    fn rules(&self, edition: &Edition, path: &str) -> Vec<usize> {
        let ((protected, rules), top) = (&self.versions[index(edition)], Path::new("/worktree"));
        let whole = top.join(path);
        let subject = Subject::new(&whole, Path::new("/nowhere"), &[top], false);
        let covers =
            |rule: &usize| team::covers(&edition.roster.approvals[*rule], &subject, || protected.contains(path));
        rules.iter().copied().filter(covers).collect()
    }
}

fn index(edition: &Edition) -> usize {
    usize::try_from(edition.number - 1).unwrap_or_default()
}

/// Those who said yes to the hunk, or to the command that made it, and are still in this version.
fn signers<'a>(votes: &'a Votes, edition: &Edition, hunk: &Digest) -> BTreeSet<&'a str> {
    let standing = votes.for_hunk(hunk).filter(|ballot| edition.speaker(&ballot.signature) == Some(&ballot.person));
    standing.map(|ballot| ballot.person.as_str()).collect()
}
