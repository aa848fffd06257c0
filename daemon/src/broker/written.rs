//! Has the guard carry out an answer, and says what it wrote.

use anyhow::Context;
use approvald_schema::Digest;
use approvald_schema::request::Origin;

use super::Broker;
use crate::card::relative;
use crate::guard::Written;
use crate::ledger::Answer;
use crate::text::{escape, mask};

impl Broker {
    /// Carries out the decisions that were recorded just before the daemon died.
    pub(super) fn resume_decisions(&self) {
        let answered: Vec<Digest> = self.ledger.read(|_, state| {
            let answered = state.cases.values().filter(|case| case.request.topic.is_change() && !case.is_open());
            answered.map(|case| case.id).collect()
        });
        for request in answered {
            if let Err(error) = self.carry_out(request) {
                tracing::error!("cannot carry out the answer to request {}: {error:#}", request.short());
            }
        }
    }

    pub(super) fn carry_out(&self, request: Digest) -> anyhow::Result<String> {
        let case = self.ledger.read(|_, state| {
            let case = state.cases.get(&request)?;
            Some((case.request.origin.clone(), case.answer.clone(), case.hunk_ids().count()))
        });
        let (origin, answer, count) = case.context("it has been carried out already")?;
        let outcome = describe(&origin, &self.guard.carry_out(request)?);
        let (choice, note) = match answer {
            Some(Answer::Keep { hunks }) if hunks.len() == count => ("kept the change", None),
            Some(Answer::Restore { note }) => ("rejected the change", note),
            _ => ("kept part of the change", None),
        };
        if let Some(agent) = &origin.agent {
            let note = note.map(|note| format!(" Their note: {}", mask(&note))).unwrap_or_default();
            let notice = format!("approvald: a person {choice} in request {}.{note} {outcome}", request.short());
            self.agents.tell_answer(agent, request, notice);
        }
        Ok(outcome)
    }

    pub(super) fn apply(&self, request: Digest) -> anyhow::Result<String> {
        let origin = self.ledger.read(|_, state| state.cases.get(&request).map(|case| case.request.origin.clone()));
        let origin = origin.context("its grant has gone")?;
        Ok(format!("Its agent has gone. {}", describe(&origin, &self.guard.apply(request)?)))
    }
}

fn describe(origin: &Origin, Written { paths, saved, still_in_git }: &Written) -> String {
    let names: Vec<String> =
        paths.iter().map(|path| escape(relative(&origin.worktree, &path.to_string_lossy()))).collect();
    let mut sentences = vec![match names.as_slice() {
        [] => "No file was changed.".to_owned(),
        [_, _, _, _, _, _, ..] => format!("approvald wrote {} files.", names.len()),
        few => format!("approvald wrote {}.", few.join(", ")),
    }];
    sentences.extend(saved.map(|id| format!("What that replaced is saved as {}.", id.short())));
    if *still_in_git {
        sentences
            .push("Git's index or a commit may still hold what was rejected: take it out before pushing.".to_owned());
    }
    sentences.join(" ")
}
