//! A card's text, with secrets masked and misleading characters spelled out. It is what `pending --json` prints.

use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use approvald_schema::assessment::{Level, Verdict};
use approvald_schema::effect::Effect;
use approvald_schema::hunk::{Change, Hunk, Lines, Mode};
use approvald_schema::request::Topic;
use approvald_schema::wire::Delivery;
use approvald_schema::{Digest, Time};
use serde::Serialize;
use similar::{Algorithm, ChangeTag, capture_diff_slices_deadline};

use super::{AWAITS_TRUST, Card, TeamView, agent_name, relative};
use crate::text::{escape, mask, mask_secret_file};

#[derive(Clone, Debug, Serialize)]
pub struct View {
    pub id: Digest,
    pub time: Time,
    pub topic: Topic,
    pub level: Level,
    pub delivery: Delivery,
    pub headline: String,
    /// The host, with the subagent's type if there is one.
    pub agent: Option<String>,
    pub session: Option<String>,
    /// The session's short name.
    pub agent_name: Option<String>,
    pub worktree: String,
    pub branch: Option<String>,
    pub roles: Vec<String>,
    /// Why it was gated.
    pub reasons: Vec<String>,
    /// The agent's own words.
    pub description: Option<String>,
    pub tool: String,
    /// Its line ends are real ones.
    pub command: String,
    pub cwd: String,
    pub parts: Vec<PartView>,
    pub hunks: Vec<HunkView>,
    /// Why the last answer to it could not be carried out.
    pub failure: Option<String>,
    /// The command that takes its agent up again, if that has exited.
    pub resume: Option<String>,
    /// Revealing would show more.
    pub masked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<TeamView>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PartView {
    pub text: String,
    pub after: Option<String>,
    pub within: Option<String>,
    pub level: Level,
    /// What it does that needs a person. Empty for a part that would pass.
    pub risks: Vec<String>,
    /// For a part that needs a person: the paths and refs that it changes, which its grant binds.
    pub targets: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct HunkView {
    pub id: Digest,
    /// From the top of the worktree, if it lies there.
    pub path: String,
    /// "line 12", "new file" and the like.
    pub title: String,
    /// The number of the first of `lines`, in the file as it was.
    pub first_line: usize,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Line {
    pub sign: Sign,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Context,
    Removed,
    Added,
    /// A remark of approvald's on the line before.
    Remark,
}

/// Masks unless it reveals, and remembers whether anything was masked.
struct Veil {
    reveal: bool,
    masked: bool,
}

impl Veil {
    fn text(&mut self, text: &str, secret_file: bool) -> String {
        let shown = match (self.reveal, secret_file) {
            (true, _) => return text.to_owned(),
            (false, true) => mask_secret_file(text),
            (false, false) => mask(text),
        };
        self.masked |= shown != text;
        shown
    }

    fn line(&mut self, text: &str) -> String {
        escape(&self.text(text, false))
    }

    /// Each line as it is shown, beside its real bytes.
    fn lines<'a>(&mut self, bytes: &'a [u8], secret_file: bool) -> Vec<(&'a [u8], String)> {
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            text += chunk.valid();
            chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
        }
        let text = self.text(&text, secret_file);
        let shown = text.split('\n').map(escape).chain(std::iter::repeat(String::new()));
        bytes.split_inclusive(|byte| *byte == b'\n').zip(shown).collect()
    }
}

impl Card {
    pub fn view(&self, reveal: bool) -> View {
        let (origin, shown) = (&self.request.origin, &self.shown);
        let mut veil = Veil { reveal, masked: false };
        let gating = || shown.reasons.iter().filter(|reason| reason.verdict > Verdict::Pass);
        let mut reasons: Vec<String> =
            gating().map(|reason| veil.line(&format!("{} ({})", reason.what, reason.source))).collect();
        reasons.dedup();
        reasons.extend(self.awaits_trust.then(|| AWAITS_TRUST.to_owned()));

        let has_command = !shown.command.is_empty();
        let mut parts = Vec::new();
        for (index, part) in shown.parts.iter().enumerate().filter(|_| has_command) {
            let own = shown.reasons.iter().filter(|reason| reason.part == Some(index));
            let is_gated = gating().any(|reason| reason.part == Some(index));
            let changes = part.effects.iter().filter(|_| is_gated).flat_map(|effect| targets(&origin.worktree, effect));
            parts.push(PartView {
                targets: changes.map(|target| veil.line(&target)).collect(),
                text: veil.line(&part.text),
                after: part.after.as_deref().map(escape),
                within: part.within.as_deref().map(|within| veil.line(within)),
                level: own.map(|reason| reason.level).max().unwrap_or_default(),
                risks: gating()
                    .filter(|reason| reason.part == Some(index))
                    .map(|reason| veil.line(&reason.what))
                    .collect(),
            });
        }
        let command: Vec<String> = veil.text(&shown.command, shown.holds_secret_file).split('\n').map(escape).collect();
        let hunks =
            self.hunks.iter().map(|it| hunk_view(&mut veil, &origin.worktree, it.id, &it.hunk, it.secret)).collect();

        View {
            id: self.id,
            time: self.time,
            topic: self.request.topic,
            level: self.request.level,
            delivery: self.delivery,
            headline: veil.line(&shown.headline),
            agent: origin.agent.as_ref().map(|agent| match &agent.agent_type {
                Some(kind) => format!("{} ({})", agent.host, escape(kind)),
                None => agent.host.to_string(),
            }),
            session: origin.agent.as_ref().map(|agent| escape(&agent.session)),
            agent_name: origin.agent.as_ref().map(|agent| agent_name(&agent.session)),
            worktree: escape(&origin.worktree),
            branch: origin.branch.as_deref().map(escape),
            roles: origin.roles.iter().map(|role| escape(role)).collect(),
            reasons,
            description: shown.description.as_deref().map(|description| veil.line(description)),
            tool: escape(&shown.tool),
            command: command.join("\n"),
            cwd: escape(&shown.cwd),
            parts,
            hunks,
            failure: self.failure.as_deref().map(escape),
            resume: self.resume.as_deref().map(escape),
            masked: veil.masked,
            team: self.team.clone(),
        }
    }
}

fn targets(worktree: &str, effect: &Effect) -> Vec<String> {
    let at = |verb: &str, path: &Path| format!("{verb} {}", relative(worktree, &path.to_string_lossy()));
    match effect {
        Effect::Write { path, .. } => vec![at("writes", path)],
        Effect::Delete { path, .. } => vec![at("deletes", path)],
        Effect::Discard { paths, .. } => paths.iter().map(|path| at("discards", path)).collect(),
        Effect::Rewrite { reference, .. } => vec![format!("moves {reference}")],
        Effect::Push { url, reference, commit, .. } => {
            let commit = commit.as_ref().map(|commit| format!(" {commit:.12}")).unwrap_or_default();
            vec![format!("pushes{commit} to {reference} of {url}")]
        }
        _ => Vec::new(),
    }
}

impl HunkView {
    /// A hunk that is on no card, such as one in the log's history.
    pub fn new(worktree: &str, id: Digest, hunk: &Hunk, secret: bool, reveal: bool) -> Self {
        hunk_view(&mut Veil { reveal, masked: false }, worktree, id, hunk, secret)
    }
}

fn hunk_view(veil: &mut Veil, worktree: &str, id: Digest, hunk: &Hunk, secret: bool) -> HunkView {
    let kind = |mode: Mode| match mode.git() {
        Mode::SYMLINK => "symlink",
        Mode::EXECUTABLE => "executable file",
        _ => "file",
    };
    let (mut lines, mut first_line) = (Vec::new(), 1);
    let title = match &hunk.change {
        Change::Lines(change) => {
            lines = changed_lines(veil, change, secret);
            first_line = change.line.saturating_sub(memchr::memchr_iter(b'\n', &change.before).count());
            format!("line {}", change.line)
        }
        Change::Create { content, mode } => {
            veil.lines(content, secret).iter().for_each(|line| push(&mut lines, Sign::Added, line));
            format!("new {}", kind(*mode))
        }
        Change::Delete { content, mode } => {
            veil.lines(content, secret).iter().for_each(|line| push(&mut lines, Sign::Removed, line));
            format!("deleted {}", kind(*mode))
        }
        Change::Rename { to } => format!("moved to {}", escape(relative(worktree, to))),
        Change::Mode { from, to } => {
            format!("{} {:o} becomes {} {:o}", kind(*from), from.0 & 0o7777, kind(*to), to.0 & 0o7777)
        }
    };
    HunkView { id, path: escape(relative(worktree, &hunk.path)), title, first_line, lines }
}

/// A hunk can span unchanged lines. They are told apart by their real bytes, so masking cannot hide a change.
fn changed_lines(veil: &mut Veil, change: &Lines, secret: bool) -> Vec<Line> {
    let whole = |middle: &[u8]| [&*change.before, middle, &change.after].concat();
    let (old, new) = (whole(&change.removed), whole(&change.added));
    let (old, new) = (veil.lines(&old, secret), veil.lines(&new, secret));
    let bytes = |lines: &[(&[u8], String)]| lines.iter().map(|(bytes, _)| bytes.to_vec()).collect::<Vec<_>>();
    let deadline = Instant::now() + Duration::from_millis(200);
    let (old_bytes, new_bytes) = (bytes(&old), bytes(&new));
    let mut lines = Vec::new();
    for op in capture_diff_slices_deadline(Algorithm::Myers, &old_bytes, &new_bytes, Some(deadline)) {
        for (tag, run) in op.iter_slices(&old[..], &new[..]) {
            let sign = match tag {
                ChangeTag::Equal => Sign::Context,
                ChangeTag::Delete => Sign::Removed,
                ChangeTag::Insert => Sign::Added,
            };
            run.iter().for_each(|line| push(&mut lines, sign, line));
        }
    }
    lines
}

fn push(lines: &mut Vec<Line>, sign: Sign, (bytes, text): &(&[u8], String)) {
    lines.push(Line { sign, text: text.clone() });
    if sign != Sign::Context && !bytes.ends_with(b"\n") {
        lines.push(Line { sign: Sign::Remark, text: "no line end here".to_owned() });
    }
}
