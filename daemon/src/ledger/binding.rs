//! What makes a later call the same as the one that a person was shown. It comes from content, so it stays in memory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use approvald_schema::Digest;
use approvald_schema::assessment::{Ground, Reason, Verdict};
use approvald_schema::effect::Effect;
use approvald_schema::hunk::{Change, Hunk};
use approvald_schema::request::{Form, Origin, Shown, Topic};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    /// The call as the agent made it, in one worktree and under the same roles.
    pub call: Digest,
    /// The call together with what it would do.
    effects: Digest,
    /// Why a command asks.
    reasons: BTreeSet<Digest>,
    /// The worktrees from which it would commit or push a change that nobody has settled.
    pub(super) carries_from: Vec<PathBuf>,
}

impl Binding {
    pub fn of<'a>(
        origin: &Origin,
        topic: Topic,
        shown: &Shown,
        hunks: impl IntoIterator<Item = &'a Hunk>,
    ) -> anyhow::Result<Self> {
        let place = serde_json::to_vec(&(&origin.worktree, &origin.roles, topic))?;
        match topic {
            Topic::Command if shown.form == Some(Form::Attempt) => Self::of_attempts(&place, shown),
            Topic::Command | Topic::Prompt => Self::of_command(&place, shown),
            Topic::Edit | Topic::Breach | Topic::Unattributed => Self::of_hunks(place, hunks),
            Topic::Vouch => Self::of_hunks([place, shown.commits.concat().into_bytes()].concat(), hunks),
        }
    }

    /// Whether showing this has shown all of `call`. A reason may have gone since, and none may have come.
    pub fn includes(&self, call: &Self) -> bool {
        self.effects == call.effects && call.reasons.is_subset(&self.reasons)
    }

    fn of_command(place: &[u8], shown: &Shown) -> anyhow::Result<Self> {
        let call = Digest::of_parts(&[place, &serde_json::to_vec(&(&shown.command, &shown.cwd))?]);
        // The rest of a part follows from the command's text.
        let parts: Vec<_> =
            shown.parts.iter().map(|part| (&part.text, &part.words, &part.within, &part.effects)).collect();
        let asking = || shown.reasons.iter().filter(|reason| reason.verdict == Verdict::Ask);
        let carries = asking().any(|reason| reason.ground == Ground::UnsettledChange);
        let effects = shown.parts.iter().flat_map(|part| &part.effects);
        Ok(Self {
            call,
            effects: Digest::of_parts(&[&call.0, &serde_json::to_vec(&parts)?]),
            reasons: asking().filter(|reason| reason.ground != Ground::StandingAsk).map(identity).collect(),
            carries_from: effects.filter(|_| carries).filter_map(carried_from).map(Path::to_owned).collect(),
        })
    }

    /// All of one command's attempts are the same call, and none is the command itself.
    fn of_attempts(place: &[u8], shown: &Shown) -> anyhow::Result<Self> {
        let call = Digest::of_parts(&[place, &serde_json::to_vec(&(Form::Attempt, &shown.command, &shown.cwd))?]);
        let effects = Digest::of_parts(&[&call.0, &serde_json::to_vec(&shown.parts)?]);
        Ok(Self { call, effects, reasons: BTreeSet::new(), carries_from: Vec::new() })
    }

    fn of_hunks<'a>(mut bytes: Vec<u8>, hunks: impl IntoIterator<Item = &'a Hunk>) -> anyhow::Result<Self> {
        for hunk in hunks {
            match &hunk.change {
                // Without the line number, which a change elsewhere in the file moves.
                Change::Lines(lines) => {
                    let place = (&hunk.path, &lines.before, &lines.removed, &lines.added, &lines.after);
                    serde_json::to_writer(&mut bytes, &place)?;
                }
                _ => serde_json::to_writer(&mut bytes, hunk)?,
            }
        }
        let call = Digest::of(bytes);
        Ok(Self { call, effects: call, reasons: BTreeSet::new(), carries_from: Vec::new() })
    }
}

/// A warning about the whole call, such as that its losses cannot be saved, is the same whatever figures it quotes.
fn identity(reason: &Reason) -> Digest {
    let what = if reason.part.is_some() { reason.what.as_str() } else { "" };
    Digest::of(serde_json::json!([reason.part, reason.source, what]).to_string())
}

fn carried_from(effect: &Effect) -> Option<&Path> {
    match effect {
        Effect::Commit { worktree } | Effect::Push { worktree, .. } => Some(worktree),
        _ => None,
    }
}
