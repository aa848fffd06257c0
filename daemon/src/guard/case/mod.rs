//! Changes that a person must settle: raising them, holding back what contains them, and letting them go.

mod answer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use approvald_core::saved::RawPath;
use approvald_log::Sealer;
use approvald_schema::Digest;
use approvald_schema::assessment::Level;
use approvald_schema::record::Body;
use approvald_schema::request::{Close, Closing, Origin, Request, Shown, Topic};
use approvald_schema::state::Hold;
use serde::{Deserialize, Serialize};

use super::memory::Fact;
use super::plan::{Failures, Plan};
use super::record::Group;
use super::snapshot::{Version, version};
use super::watch::Watch;
use super::words;
use crate::card;
use crate::ledger::{self, Tx};
use crate::worktrees::Inventory;

/// What the guard needs of an open request beyond what the log holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    topic: Topic,
    origin: Origin,
    /// In the order of the request's files.
    files: Vec<Contested>,
    /// The plan that puts a breach back.
    plan: Option<Digest>,
}

impl Fact for Case {
    const KIND: &'static str = "case";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Contested {
    path: RawPath,
    before: Option<Version>,
    after: Option<Version>,
    secret: bool,
    /// The guard left `before` in the worktree.
    restored: bool,
    /// `after` is in git's index or in a commit.
    reached: bool,
    #[serde(default)]
    answered: Option<Answered>,
}

/// An answer that failed on another file was carried out on this one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Answered {
    left: Option<Version>,
}

impl Contested {
    fn change(&self) -> (&Path, Option<Version>, Option<Version>) {
        (&self.path.0, self.before, self.after)
    }
}

impl Case {
    fn has_same_changes(&self, other: &Self) -> bool {
        self.files.iter().map(Contested::change).eq(other.files.iter().map(Contested::change))
    }

    fn is_put_back(&self) -> bool {
        self.files.iter().all(|file| file.restored)
    }

    pub fn contents(&self) -> impl Iterator<Item = Digest> {
        self.files
            .iter()
            .flat_map(|file| [file.before, file.after, file.answered.and_then(|answered| answered.left)])
            .flatten()
            .map(|version| version.digest)
    }
}

impl Watch {
    /// A case whose request never reached the log, or has been settled, is dropped.
    pub fn load_cases(&mut self) -> Result<()> {
        for (key, case) in self.tree.memory.all::<Case>()? {
            let id: Option<Digest> = key.to_str().and_then(|id| id.parse().ok());
            match id.filter(|id| {
                self.services.ledger.read(|_, state| state.cases.get(id).is_some_and(ledger::Case::is_unsettled))
            }) {
                Some(id) => _ = self.cases.insert(id, case),
                None => self.tree.memory.forget::<Case>(key)?,
            }
        }
        Ok(())
    }

    fn is_unanswered(&self, request: &Digest) -> bool {
        self.services.ledger.read(|_, state| state.cases.get(request).is_some_and(ledger::Case::is_open))
    }

    /// Whether the file holds a change that nobody has settled.
    pub fn is_contested(&self, path: &Path) -> bool {
        self.cases.values().flat_map(|case| &case.files).any(|file| file.path.0 == path && !file.restored)
    }

    /// Logs `record` and asks a person, in one transaction. Returns the request, unless nothing is left to ask.
    pub fn raise(
        &mut self,
        group: &Group,
        topic: Topic,
        record: (Body, Sealer),
        plan: Option<&mut Plan>,
    ) -> Result<Option<Digest>> {
        let mut files = Vec::new();
        for found in &group.findings {
            self.account_for_contested(found)?;
            [&found.before, &found.after]
                .into_iter()
                .flatten()
                .try_for_each(|snapshot| self.tree.memory.keep(snapshot))?;
            let planned = plan.as_ref().is_some_and(|plan| plan.steps.iter().any(|step| step.path.0 == found.path));
            files.push(Contested {
                path: RawPath(found.path.clone()),
                before: version(found.before.as_ref()),
                after: version(found.after.as_ref()),
                secret: group.is_secret(&found.path),
                restored: planned || found.smuggled,
                reached: found.reach.is_some(),
                answered: None,
            });
        }
        let mut case = Case { topic, origin: group.origin.clone(), files, plan: plan.as_ref().map(|plan| plan.id) };
        let shown = group.by.as_ref().map(|by| by.shown.clone()).unwrap_or_default();
        let superseded = self.absorb(&mut case);
        self.open_case(case, shown, &superseded, Some(record), plan)
    }

    /// One file has one open question. Folds into `case` the open cases that it overtakes, and returns them.
    fn absorb(&self, case: &mut Case) -> Vec<Digest> {
        let mut superseded = Vec::new();
        for (id, earlier) in self.cases.iter().filter(|(_, earlier)| earlier.topic == case.topic) {
            let overtaken = match case.topic {
                Topic::Breach => earlier.has_same_changes(case),
                _ => earlier.files.iter().any(|old| case.files.iter().any(|new| new.path == old.path)),
            };
            if !overtaken || !self.is_unanswered(id) {
                continue;
            }
            superseded.push(*id);
            for old in &earlier.files {
                match case.files.iter_mut().find(|new| new.path == old.path) {
                    // The file is back as it was, but a commit still holds the change.
                    Some(new) if old.reached && new.after == old.before => {
                        *new = Contested { restored: true, ..old.clone() }
                    }
                    Some(new) => (new.before, new.reached) = (old.before, new.reached || old.reached),
                    None => case.files.push(old.clone()),
                }
            }
        }
        case.files.retain(|file| file.before != file.after);
        superseded
    }

    fn open_case(
        &mut self,
        case: Case,
        shown: Shown,
        superseded: &[Digest],
        record: Option<(Body, Sealer)>,
        plan: Option<&mut Plan>,
    ) -> Result<Option<Digest>> {
        // The same change made again is the same question, and the person is not called a second time.
        let is_same = |earlier: &Case| earlier.has_same_changes(&case) && earlier.is_put_back() == case.is_put_back();
        let repeats = |id: &&Digest| self.cases.get(id).is_some_and(is_same);
        let repeated = superseded.iter().find(repeats).copied();
        let request = (repeated.is_none() && !case.files.is_empty()).then(|| self.request(&case, shown)).transpose()?;
        let why = if case.files.is_empty() { Closing::Withdrawn } else { Closing::Stale };
        let closed: Vec<Digest> = superseded.iter().copied().filter(|id| Some(*id) != repeated).collect();
        let id = self.services.ledger.write(|tx| {
            let logged = record.map(|(body, sealer)| tx.append(body, sealer)).transpose()?;
            closed.iter().try_for_each(|request| close(tx, *request, why.clone()))?;
            let id = request
                .map(|(body, sealer)| tx.append(body, sealer))
                .transpose()?
                .map(|stored| stored.hash)
                .or(repeated);
            id.map(|id| self.tree.memory.put(id.to_string(), &case)).transpose()?;
            plan.map_or_else(|| self.tree.memory.flush(), |plan| self.commit_to(plan, logged.as_ref()))?;
            Ok(id)
        })?;
        closed.iter().try_for_each(|request| self.drop_case(request))?;
        self.cases.extend(id.map(|id| (id, case)));
        Ok(id)
    }

    fn request(&self, case: &Case, shown: Shown) -> Result<(Body, Sealer)> {
        let (mut sealer, mut files) = (Sealer::default(), Vec::new());
        let inventory = Inventory::new(&self.services.worktrees, case.files.iter().map(|file| &file.path.0));
        for file in &case.files {
            let (before, after) = (self.tree.memory.recall(file.before)?, self.tree.memory.recall(file.after)?);
            files.push(self.seal_file(
                &mut sealer,
                &inventory,
                &file.path.0,
                before.as_ref(),
                after.as_ref(),
                file.secret,
            )?);
        }
        let changes: Vec<_> = case.files.iter().map(Contested::change).collect();
        let reached = case.files.iter().any(|file| file.reached);
        let headline = words::headline(&case.origin, case.topic, &changes, case.is_put_back(), reached);
        let shown = Shown { headline, parts: Vec::new(), reasons: Vec::new(), ..shown };
        let shown = card::seal_shown(&mut sealer, &shown, case.files.iter().any(|file| file.secret))?;
        Ok((
            Body::Request(Request { origin: case.origin.clone(), topic: case.topic, level: Level::High, shown, files }),
            sealer,
        ))
    }

    /// Stops asking about changes that have been undone, unless git still holds them.
    pub fn withdraw_undone(&mut self) -> Result<()> {
        let undone = |file: &Contested| {
            !file.restored && !file.reached && self.tree.known(&file.path.0).map(|known| known.version) == file.before
        };
        let affected = self.cases.iter().filter(|(id, case)| case.files.iter().any(undone) && self.is_unanswered(id));
        let rest = |(id, case): (&Digest, &Case)| {
            (*id, Case { files: case.files.iter().filter(|file| !undone(file)).cloned().collect(), ..case.clone() })
        };
        for (id, case) in affected.map(rest).collect::<Vec<_>>() {
            self.ask_again(id, case)?;
            self.publish_holds();
        }
        Ok(())
    }

    /// Corrects the case that expected this plan to put all of its files back, since its request says that it did.
    pub fn note_steps_taken(&mut self, plan: Digest, failures: &Failures) -> Result<()> {
        let failed = |file: &Contested| file.restored && failures.contains_key(&file.path.0);
        let Some((id, case)) = self.case_of(plan).filter(|(_, case)| case.files.iter().any(failed)) else {
            return Ok(());
        };
        let (id, mut case) = (*id, case.clone());
        case.files.iter_mut().filter(|file| failed(file)).for_each(|file| file.restored = false);
        if self.is_unanswered(&id) {
            return self.ask_again(id, case);
        }
        self.tree.memory.put(id.to_string(), &case)?;
        self.cases.insert(id, case);
        Ok(())
    }

    pub fn case_of(&self, plan: Digest) -> Option<(&Digest, &Case)> {
        self.cases.iter().find(|(_, case)| case.plan == Some(plan))
    }

    /// Puts `case` to the person in the place of the request `id`.
    fn ask_again(&mut self, id: Digest, case: Case) -> Result<()> {
        let shown = self.services.ledger.read(|log, state| state.cases.get(&id).map(|case| case.shown(log)));
        self.open_case(case, shown.transpose()?.unwrap_or_default(), &[id], None, None).map(drop)
    }

    pub fn drop_case(&mut self, request: &Digest) -> Result<()> {
        self.cases.remove(request).map_or(Ok(()), |_| self.tree.memory.forget::<Case>(request.to_string()))
    }

    pub fn publish_holds(&self) {
        let mut holds: BTreeMap<(PathBuf, bool), Vec<PathBuf>> = BTreeMap::new();
        for case in self.cases.values() {
            for file in case.files.iter().filter(|file| file.reached || !file.restored) {
                let Some(repo) = file.path.0.parent().and_then(|dir| self.services.worktrees.repo(dir)) else {
                    continue;
                };
                // The state file is JSON. The folder above a name that is not UTF-8 stands in for it.
                let path = file.path.0.ancestors().find(|path| path.to_str().is_some()).map(Path::to_owned);
                holds.entry((repo.root, case.topic == Topic::Breach && file.reached)).or_default().extend(path);
            }
        }
        let holds = holds.into_iter().map(|((worktree, breach), paths)| Hold { worktree, paths, breach });
        self.services.policies.set_holds(holds.collect());
    }
}

fn close(tx: &mut Tx, request: Digest, why: Closing) -> Result<()> {
    // A person may have answered it in the meantime, and then it is theirs.
    if tx.state().cases.get(&request).is_some_and(ledger::Case::is_open) {
        tx.note(Body::Close(Close { request, why }))?;
    }
    Ok(())
}
