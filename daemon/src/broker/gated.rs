//! A call that needs a person, described once: what they see and what a grant binds both come from here.

use std::fmt::Write;

use approvald_core::confinement;
use approvald_core::situation::Situation;
use approvald_log::Sealer;
use approvald_schema::Digest;
use approvald_schema::assessment::{Assessment, Ground, Reason};
use approvald_schema::call::{Action, Call, EditOp};
use approvald_schema::effect::Effect;
use approvald_schema::event::Agent;
use approvald_schema::request::{Form, Origin, Request, Shown, Topic};
use approvald_schema::sealed::Sealed;

use super::proposal::{Proposal, propose, seal_files};
use crate::card::{self, seal_shown};
use crate::ledger::Binding;
use crate::worktrees::Worktrees;

/// A call with the daemon's own assessment of it.
pub struct Judged<'a> {
    pub agent: &'a Agent,
    pub call: &'a Call,
    pub situation: Situation,
    pub assessment: Assessment,
    /// The hook's process id.
    pub hook: u32,
}

pub struct Gated<'a> {
    pub judged: Judged<'a>,
    pub origin: Origin,
    pub topic: Topic,
    pub shown: Shown,
    pub files: Vec<Proposal>,
    pub binding: Binding,
}

impl Judged<'_> {
    pub fn origin(&self) -> Origin {
        self.situation.origin(Some(self.agent))
    }

    /// Without the content of an edit.
    pub fn shown(&self) -> Shown {
        let mut consequences: Vec<&str> = Vec::new();
        for reason in self.assessment.deciding() {
            if !consequences.contains(&reason.what.as_str()) {
                consequences.push(&reason.what);
            }
        }
        let headline = match consequences.as_slice() {
            [] => format!("uses {}", self.call.tool),
            [one] => (*one).to_owned(),
            [first, second] => format!("{first}, and {second}"),
            [first, rest @ ..] => format!("{first}, and does {} more things", rest.len()),
        };
        let is_edit = matches!(self.call.action, Action::Edit { .. });
        Shown {
            headline,
            tool: self.call.tool.clone(),
            command: if is_edit { String::new() } else { spelled_out(self.call) },
            cwd: self.call.cwd.to_string_lossy().into_owned(),
            description: self.call.description.clone(),
            parts: self.assessment.parts.clone(),
            reasons: self.assessment.reasons.clone(),
            holds_secret_file: false,
            form: Some(match self.call.action {
                Action::Shell { .. } => Form::Shell,
                Action::Mcp { .. } => Form::Mcp,
                _ => Form::Other,
            }),
            ..Shown::default()
        }
    }

    /// The same for a call and for the host's own prompt about it.
    pub fn text_digest(&self) -> Digest {
        let (text, beyond_sandbox) = (spelled_out(self.call), self.call.beyond_sandbox.join("\n"));
        let cwd = self.call.cwd.as_os_str().as_encoded_bytes();
        Digest::of_parts(&[cwd, b"\0", beyond_sandbox.as_bytes(), b"\0", text.as_bytes()])
    }

    pub fn seal(&self, sealer: &mut Sealer, shown: &Shown) -> anyhow::Result<Sealed<Shown>> {
        let fills = |effect: &Effect| matches!(effect, Effect::Write { path, .. } if self.situation.is_secret(path));
        seal_shown(sealer, shown, self.assessment.effects().any(fills))
    }

    fn touches_a_secret(&self) -> bool {
        let Action::Edit { edits } = &self.call.action else { return false };
        let resolved = |path| approvald_classifier::paths::resolve(self.situation.machine(), path);
        edits.iter().any(|edit| self.situation.is_secret(&resolved(&edit.path)))
    }
}

impl<'a> Gated<'a> {
    /// The error is the whole text for the agent.
    pub fn new(worktrees: &Worktrees, mut judged: Judged<'a>, relayed: bool) -> Result<Self, String> {
        // An approval makes the host skip its own question, so ours must show this.
        for argument in &judged.call.beyond_sandbox {
            let reason = Reason::asks("reaches beyond the agent's own sandbox", argument);
            judged.assessment.reasons.push(Reason { ground: Ground::BeyondSandbox, ..reason });
        }
        let (origin, mut shown) = (judged.origin(), judged.shown());
        let (topic, files) = match &judged.call.action {
            _ if relayed => {
                shown.headline = format!("{} asks for its own permission: {}", judged.agent.host, shown.headline);
                shown.command = spelled_out(judged.call);
                shown.holds_secret_file = judged.touches_a_secret();
                (Topic::Prompt, Vec::new())
            }
            Action::Edit { edits } => {
                let files = propose(worktrees, &judged, edits)?;
                shown.headline = card::edit_headline(&origin.worktree, files.iter().flat_map(|file| &file.hunks));
                (Topic::Edit, files)
            }
            _ => {
                if confinement::runs_free(&judged.assessment, true) && judged.situation.confines(judged.agent.host) {
                    shown.headline += "; all of the command would run unconfined";
                }
                (Topic::Command, Vec::new())
            }
        };
        let binding = Binding::of(&origin, topic, &shown, files.iter().flat_map(|file| &file.hunks));
        Ok(Self {
            binding: binding.map_err(|error| super::words::failed(&error))?,
            judged,
            origin,
            topic,
            shown,
            files,
        })
    }

    /// With its sealed content.
    pub fn request(&self, worktrees: &Worktrees) -> anyhow::Result<(Request, Sealer)> {
        let mut sealer = Sealer::default();
        let files = seal_files(worktrees, &self.files, &mut sealer)?;
        let (shown, level) = (self.judged.seal(&mut sealer, &self.shown)?, self.judged.assessment.level());
        Ok((Request { origin: self.origin.clone(), topic: self.topic, level, shown, files }, sealer))
    }
}

fn spelled_out(call: &Call) -> String {
    match &call.action {
        Action::Shell { command } => command.clone(),
        Action::Unreadable { text, .. } => text.clone(),
        Action::Read { path } => format!("{} {}", call.tool, path.display()),
        Action::Search { root, glob } => format!("{} {} {}", call.tool, root.display(), glob.as_deref().unwrap_or("")),
        Action::Mcp { name, input } => format!("{name} {input}"),
        Action::Unknown | Action::Inert => call.tool.clone(),
        Action::Edit { edits } => edits.iter().fold(String::new(), |mut text, edit| {
            let path = edit.path.display();
            _ = match &edit.op {
                EditOp::Write { content } => writeln!(text, "write {path}:\n{content}"),
                EditOp::Replace { old, new, all } => {
                    writeln!(text, "in {path}, replace{}:\n{old}\nwith:\n{new}", if *all { " every" } else { "" })
                }
                EditOp::Patch { chunks, move_to: None } => writeln!(text, "patch {path}:\n{chunks}"),
                EditOp::Patch { chunks, move_to: Some(to) } => {
                    writeln!(text, "move {path} to {}:\n{chunks}", to.display())
                }
                EditOp::Delete => writeln!(text, "delete {path}"),
                EditOp::Opaque { why } => writeln!(text, "change {path} ({why})"),
            };
            text
        }),
    }
}
