//! Leads from each line of a file to the change that wrote it, and to who answers for that.

mod lines;

use std::collections::{HashMap, HashSet};

use approvald_log::cases::{Case, Outcome};
use approvald_log::{Reader, Stored};
use approvald_schema::grant::Share;
use approvald_schema::hunk::{Change, Hunk};
use approvald_schema::record::{self, Accounting, Body};
use approvald_schema::request::{FileChange, GitFacts, Origin};
use approvald_schema::{Digest, Time};
use serde::Serialize;

use self::lines::{Authorship, Tracer};
use crate::card::agent_name;
use crate::outcome::recap::{Endorsement, Recap, endorsements};
use crate::text::{escape, mask};

/// Where some lines came from. Its text is masked and escaped.
#[derive(Serialize)]
pub struct Source {
    /// The number of the change's record.
    pub record: u64,
    pub time: Time,
    pub outcome: Accounting,
    /// The host and the session's short name.
    pub agent: Option<String>,
    /// What was asked, or else what the record says.
    pub summary: String,
    pub request: Option<Recap>,
    pub endorsement: Option<Endorsement>,
}

pub struct Blame {
    /// For each line, its index in `sources`. Absent where the log has no change that wrote it.
    pub lines: Vec<Option<usize>>,
    /// Newest first.
    pub sources: Vec<Source>,
    /// Whether the log has any hunk of the file that is not sealed as secret, and none that is.
    pub is_plain: bool,
}

/// A change to the file, before it is known whether any of its lines are left.
struct Candidate {
    stored: Stored,
    origin: Origin,
    outcome: Accounting,
    request: Option<Digest>,
}

struct Search<'a> {
    log: &'a Reader,
    path: &'a str,
    tracer: Tracer,
    candidates: Vec<Candidate>,
    /// The nearest later question about the file that was not overtaken by another.
    question: Option<Digest>,
    /// The file's repository and its path there, by which it is known in other worktrees.
    in_git: Option<(String, String)>,
    /// The grants whose hunks in the file have been undone.
    undone: HashSet<Digest>,
    secrecies: HashSet<bool>,
}

/// `path` is absolute, with symlinks resolved, and `content` is what it holds now.
pub fn blame(log: &Reader, path: &str, content: &[u8]) -> anyhow::Result<Blame> {
    let (candidates, question, in_git, undone, secrecies) = Default::default();
    let mut search =
        Search { log, path, tracer: Tracer::new(content), candidates, question, in_git, undone, secrecies };
    for stored in log.records(0..u64::MAX)?.rev() {
        if search.tracer.is_done() {
            break;
        }
        search.take(stored?)?;
    }
    search.finish()
}

impl Search<'_> {
    fn take(&mut self, stored: Stored) -> anyhow::Result<()> {
        match &stored.record.body {
            Body::Request(request) if request.topic.is_change() && self.own(&request.files).is_some() => {
                let case = self.log.answered_case(stored.hash)?;
                if case.is_some_and(|case| !matches!(case.outcome(Time::now()), Outcome::Closed(_))) {
                    self.question = Some(stored.hash);
                }
                Ok(())
            }
            Body::Change(change) => self.take_change(&stored, change),
            Body::Spend(share) if !share.hunks.is_empty() => self.take_spending(&stored, share),
            _ => Ok(()),
        }
    }

    fn take_change(&mut self, stored: &Stored, change: &record::Change) -> anyhow::Result<()> {
        let authorship = match change.outcome {
            Accounting::Git | Accounting::Restored => Authorship::Carried,
            _ => Authorship::Wrote,
        };
        let own = self.own(&change.files);
        let is_twin = |file: &&FileChange| self.in_git.is_some() && file.git.as_ref().map(git_name) == self.in_git;
        let twin = || change.files.iter().find(is_twin).filter(|_| authorship == Authorship::Wrote);
        let Some(file) = own.or_else(twin) else { return Ok(()) };
        if own.is_some() {
            self.in_git = self.in_git.take().or(file.git.as_ref().map(git_name));
            if !change.under.is_empty() && change.under.iter().all(|grant| self.undone.contains(grant)) {
                return Ok(());
            }
            self.undone.extend(change.under.iter().filter(|_| change.outcome == Accounting::Granted));
        }
        for hunk in self.unseal(file, |_| true)? {
            let request = self.request_behind(stored, change, file, &hunk)?;
            let source = self.candidate(stored, &change.origin, change.outcome, request);
            match own {
                Some(_) => self.tracer.undo(&hunk, source, authorship),
                None => self.tracer.claim_carried(&hunk, source),
            }
        }
        Ok(())
    }

    /// An approved edit of a file that the tree guard does not watch has no change record.
    fn take_spending(&mut self, stored: &Stored, share: &Share) -> anyhow::Result<()> {
        let Some(case) = self.case_of_grant(share.grant)? else { return Ok(()) };
        let Some(file) = self.own(&case.request.files).filter(|_| !self.undone.contains(&share.grant)) else {
            return Ok(());
        };
        for hunk in self.unseal(file, |id| share.hunks.contains(id))? {
            let source = self.candidate(stored, &case.request.origin, Accounting::Granted, Some(case.id));
            self.tracer.undo(&hunk, source, Authorship::Wrote);
        }
        Ok(())
    }

    fn own<'a>(&self, files: &'a [FileChange]) -> Option<&'a FileChange> {
        files.iter().find(|file| file.path == self.path)
    }

    /// Those that have been erased are left out.
    fn unseal(&mut self, file: &FileChange, wanted: impl Fn(&Digest) -> bool) -> anyhow::Result<Vec<Change>> {
        let mut hunks = Vec::new();
        for sealed in file.hunks.iter().filter(|sealed| wanted(&sealed.digest)) {
            if let Some((Hunk { change, .. }, secret)) = self.log.unseal(sealed)? {
                self.secrecies.insert(secret);
                hunks.push(change);
            }
        }
        Ok(hunks)
    }

    fn request_behind(
        &self,
        stored: &Stored,
        change: &record::Change,
        file: &FileChange,
        hunk: &Change,
    ) -> anyhow::Result<Option<Digest>> {
        Ok(match change.outcome {
            Accounting::Kept => change.under.first().copied(),
            Accounting::Breach | Accounting::Unattributed if file.path == self.path => {
                self.log.question_after(stored.record.seq)?.map(|first| self.question.unwrap_or(first))
            }
            Accounting::Granted => self.approval_of(&change.under, &file.path, hunk)?,
            _ => None,
        })
    }

    /// Of the grants behind a change, the request that showed this hunk, or else the first.
    fn approval_of(&self, grants: &[Digest], path: &str, hunk: &Change) -> anyhow::Result<Option<Digest>> {
        let mut first = None;
        for grant in grants {
            let Some(case) = self.case_of_grant(*grant)? else { continue };
            let is_approved = |id: &Digest| case.accepted().is_some_and(|accepted| accepted.contains(id));
            let shows =
                |(id, shown): &(Digest, Hunk)| is_approved(id) && shown.path == path && adds(hunk, &shown.change);
            if case.shown_hunks(self.log)?.iter().any(shows) {
                return Ok(Some(case.id));
            }
            first.get_or_insert(case.id);
        }
        Ok(first)
    }

    fn case_of_grant(&self, grant: Digest) -> anyhow::Result<Option<Case>> {
        match self.log.find(grant)?.map(|stored| stored.record.body) {
            Some(Body::Grant(grant)) => Ok(self.log.answered_case(grant.request)?),
            _ => Ok(None),
        }
    }

    /// One request is one source, in however many steps its hunks were made.
    fn candidate(&mut self, stored: &Stored, origin: &Origin, outcome: Accounting, request: Option<Digest>) -> usize {
        let is_same = |it: &Candidate| it.request == request && (request.is_some() || it.stored.hash == stored.hash);
        self.candidates.iter().rposition(is_same).unwrap_or_else(|| {
            self.candidates.push(Candidate { stored: stored.clone(), origin: origin.clone(), outcome, request });
            self.candidates.len() - 1
        })
    }

    fn finish(self) -> anyhow::Result<Blame> {
        let endorsed = endorsements(self.log)?;
        let mut used: Vec<usize> = self.tracer.sources.iter().flatten().copied().collect();
        used.sort_unstable();
        used.dedup();
        let lines = self.tracer.sources.iter().map(|source| used.binary_search(source.as_ref()?).ok()).collect();
        let sources = used
            .iter()
            .map(|index| self.describe(&self.candidates[*index], &endorsed))
            .collect::<anyhow::Result<_>>()?;
        Ok(Blame { lines, sources, is_plain: self.secrecies == HashSet::from([false]) })
    }

    fn describe(
        &self,
        Candidate { stored, origin, outcome, request }: &Candidate,
        endorsed: &HashMap<Digest, Endorsement>,
    ) -> anyhow::Result<Source> {
        let case = request.map(|id| self.log.whole_case(id)).transpose()?.flatten();
        let told = case.as_ref().map_or(Ok(stored.clone()), |case| self.log.get(case.seq))?;
        Ok(Source {
            record: stored.record.seq,
            time: stored.record.time,
            outcome: *outcome,
            agent: origin.agent.as_ref().map(|agent| format!("{} {}", agent.host, agent_name(&agent.session))),
            summary: escape(&mask(&approvald_log::summary(self.log, &told.record.body)?)),
            endorsement: endorsed.get(&stored.hash).cloned(),
            request: case.map(|case| Recap::of(self.log, &case)).transpose()?,
        })
    }
}

fn git_name(facts: &GitFacts) -> (String, String) {
    (facts.repository.clone(), facts.path.clone())
}

/// Whether a hunk that was made holds the lines that one which was shown adds.
fn adds(made: &Change, shown: &Change) -> bool {
    fn added(change: &Change) -> &[u8] {
        match change {
            Change::Lines(lines) => &lines.added,
            Change::Create { content, .. } => content,
            _ => &[],
        }
    }
    !added(shown).is_empty() && memchr::memmem::find(added(made), added(shown)).is_some()
}
