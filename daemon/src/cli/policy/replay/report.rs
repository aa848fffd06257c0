//! What a replay found, as JSON and as text.

use std::collections::BTreeMap;

use approvald_schema::assessment::{Assessment, Verdict};
use approvald_schema::call::{Action, Call};
use console::style;
use serde::Serialize;

use super::suggest::Suggestion;
use super::transcripts::Skipped;
use crate::cli::render::count;
use crate::text::{escape, mask};

const WIDTH: usize = 100;

#[derive(Default, Serialize)]
pub struct Report {
    pub transcripts: usize,
    pub calls: usize,
    /// This and the next are also in `skipped`.
    pub unreadable: usize,
    pub compressed: usize,
    pub skipped: Skipped,
    pub current: Tally,
    pub candidate: Option<Tally>,
    pub causes: Vec<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestions: Option<Vec<Suggestion>>,
    /// Where in `causes` each subject, source and verdict stands.
    #[serde(skip)]
    pub places: BTreeMap<(String, String, Verdict), usize>,
}

#[derive(Default, Serialize)]
pub struct Tally {
    pass: usize,
    ask: usize,
    refuse: usize,
}

/// The stops of one command or tool under one rule.
#[derive(Serialize)]
pub struct Cause {
    subject: String,
    source: String,
    verdict: Verdict,
    current: usize,
    candidate: usize,
    /// From the first of them.
    example: String,
    commands: Vec<Stop>,
}

/// One call that would have been stopped.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Stop {
    /// For another tool, its name and the paths that it is about.
    pub command: String,
    pub project: String,
    pub branch: Option<String>,
    pub transcript: String,
    pub line: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Current,
    Candidate,
}

/// The call as a person would look for it, without the content of an edit.
pub fn command_of(call: &Call, assessment: &Assessment) -> String {
    match &call.action {
        Action::Shell { command } => mask(command),
        _ => mask(&assessment.parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join("; ")),
    }
}

impl Report {
    pub fn add(&mut self, column: Column, call: &Call, assessment: &Assessment, stop: impl FnOnce() -> Stop) {
        let verdict = assessment.verdict();
        let tally = if column == Column::Current { &mut self.current } else { self.candidate.get_or_insert_default() };
        *match verdict {
            Verdict::Pass => &mut tally.pass,
            Verdict::Ask => &mut tally.ask,
            Verdict::Refuse => &mut tally.refuse,
        } += 1;
        let deciding = assessment.deciding();
        let Some(reason) = deciding.first().filter(|_| verdict > Verdict::Pass) else { return };
        let words = reason.part.and_then(|index| assessment.parts.get(index)).map_or(&[][..], |part| &part.words);
        let subject = mask(&match words {
            [program, verb, ..] if verb.chars().all(char::is_lowercase) => format!("{program} {verb}"),
            [program, ..] => program.clone(),
            [] => call.tool.clone(),
        });
        let source = reason.source.clone();
        let place = *self.places.entry((subject.clone(), source.clone(), verdict)).or_insert(self.causes.len());
        if place == self.causes.len() {
            let (example, commands) = (mask(&reason.what), Vec::new());
            self.causes.push(Cause { subject, source, verdict, current: 0, candidate: 0, example, commands });
        }
        let (cause, stop) = (&mut self.causes[place], stop());
        *if column == Column::Current { &mut cause.current } else { &mut cause.candidate } += 1;
        if column == Column::Current || cause.commands.last() != Some(&stop) {
            cause.commands.push(stop);
        }
    }

    pub fn finish(&mut self, skipped: Skipped) {
        (self.skipped, self.unreadable, self.compressed) = (skipped, skipped.unreadable, skipped.compressed);
        self.places.clear();
        self.causes.sort_by_key(|cause| std::cmp::Reverse(cause.current.max(cause.candidate)));
    }

    /// With the `top` causes, and as many `commands` of each.
    pub fn render(&self, top: usize, commands: usize) -> String {
        let mut lines = vec![format!("{} in {}.", count(self.calls, "call"), count(self.transcripts, "transcript"))];
        lines.extend(self.skipped_lines());
        let row = |current: String, candidate: Option<String>, rest: &str| {
            format!("{current:>14}{}  {rest}", candidate.map(|text| format!("{text:>16}")).unwrap_or_default())
        };
        let share = |number: usize| format!("{number} ({:.1}%)", 100.0 * number as f64 / self.calls.max(1) as f64);
        let compared = self.candidate.as_ref();
        lines.push(format!("\n{}", style(row("today".into(), compared.map(|_| "candidate".into()), "")).bold()));
        let counts = |tally: &Tally| [tally.pass, tally.ask, tally.refuse].map(share);
        for (index, name) in ["pass", "ask", "refuse"].into_iter().enumerate() {
            let of = |tally: &Tally| counts(tally)[index].clone();
            lines.push(row(of(&self.current), compared.map(of), name));
        }
        lines.extend((!self.causes.is_empty()).then(String::new));
        for cause in self.causes.iter().take(top) {
            let title = escape(&format!("{}: {} [{}]", cause.verdict.name(), cause.subject, cause.source));
            lines.push(row(cause.current.to_string(), compared.map(|_| cause.candidate.to_string()), &title));
            let below = |text: String| row(String::new(), compared.map(|_| String::new()), &format!("  {text}"));
            lines.extend(cause.details(commands).into_iter().map(below));
        }
        lines.extend((self.causes.len() > top).then(|| format!("and {} more; raise --top", self.causes.len() - top)));
        lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
    }

    fn skipped_lines(&self) -> impl Iterator<Item = String> {
        let Skipped { unreadable, repeated, hosted, unknown, compressed } = self.skipped;
        let kinds = [
            (unreadable, "item", "that could not be read had to be left out."),
            (unknown, "call", "in a kind of record that is not known had to be left out."),
            (
                compressed,
                "compressed transcript",
                "had to be left out; unpack copies with `zstd -d` and name their folder.",
            ),
            (repeated, "repeat", "of calls that were already counted had to be skipped."),
            (hosted, "call", "ran on the model's servers, where no hook sees a call."),
        ];
        kinds
            .into_iter()
            .filter(|kind| kind.0 > 0)
            .map(|(number, noun, rest)| format!("{} {rest}", count(number, noun)))
    }
}

impl Cause {
    /// Its commonest commands, each with where it was last met.
    fn details(&self, limit: usize) -> Vec<String> {
        let mut alike: BTreeMap<(&str, &str), (usize, &Stop)> = BTreeMap::new();
        for stop in &self.commands {
            let times = alike.get(&(&stop.command, &stop.project)).map_or(0, |(times, _)| *times);
            alike.insert((&stop.command, &stop.project), (times + 1, stop));
        }
        let mut alike: Vec<(usize, &Stop)> = alike.into_values().collect();
        alike.sort_by_key(|(times, _)| std::cmp::Reverse(*times));
        let mut lines = vec![style(brief(&self.example)).dim().to_string()];
        for (times, Stop { command, project, branch, transcript, line }) in alike.iter().take(limit) {
            let branch = branch.as_ref().map(|branch| format!(" on {branch}")).unwrap_or_default();
            lines.push(format!("{times} × {}", brief(command)));
            lines.push(style(escape(&format!("    in {project}{branch}, {transcript}:{line}"))).dim().to_string());
        }
        lines.extend((alike.len() > limit).then(|| format!("and {} more; raise --commands", alike.len() - limit)));
        lines
    }
}

/// On one line.
pub fn brief(text: &str) -> String {
    console::truncate_str(&escape(text), WIDTH, "…").into_owned()
}
