//! An audit's result as text, JSON or GitHub's annotations.

use std::collections::BTreeMap;
use std::path::Path;

use approvald_classifier::policy::defaults;
use approvald_classifier::policy::glob::Subject;
use approvald_schema::hunk::{Change, Hunk};
use console::style;
use serde_json::json;

use crate::audit::{Finding, Status};
use crate::card::HunkView;
use crate::cli::render::{self, count};
use crate::text::escape;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// Workflow commands, which GitHub Actions shows beside the changed lines
    Github,
}

#[derive(Default)]
pub struct Report {
    pub strict: bool,
    pub commits: usize,
    pub findings: Vec<Finding>,
    /// Logs that are not sound.
    pub faults: Vec<String>,
    pub notes: Vec<String>,
}

impl Report {
    pub fn passes(&self) -> bool {
        self.faults.is_empty() && !self.findings.iter().any(|finding| self.fails(finding))
    }

    fn fails(&self, finding: &Finding) -> bool {
        finding.account.status == Status::Unaccounted || self.strict && !finding.account.signed
    }

    pub fn render(&self, format: Format, diff: bool) -> String {
        match format {
            Format::Text => self.text(diff),
            Format::Json => format!("{:#}", self.json(diff)),
            Format::Github => self.annotations(),
        }
    }

    fn text(&self, diff: bool) -> String {
        let mut lines = Vec::new();
        for findings in self.findings.chunk_by(|a, b| a.commit == b.commit) {
            lines.extend(
                findings.first().map(|first| format!("{} {}", style(short(first)).yellow(), escape(&first.subject))),
            );
            for (index, finding) in findings.iter().enumerate() {
                let label = style(format!("{:<11}", label(finding.account.status)));
                let label = match finding {
                    _ if self.fails(finding) => label.red().bold(),
                    _ if finding.account.signed => label.green(),
                    _ => label.yellow(),
                };
                let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
                lines.push(format!("  {label}  {}{line}  {}", escape(&finding.path), escape(&reason(finding))));
                lines
                    .extend(view(finding).filter(|_| diff).map(|view| format!("{}\n", render::hunk(index + 1, &view))));
            }
        }
        lines.extend(self.notes.iter().map(|note| format!("{} {}", style("Note:").yellow(), escape(note))));
        lines.extend(self.faults.iter().map(|fault| format!("{} {}", style("Fault:").red().bold(), escape(fault))));
        let word = if self.passes() { style("Passed:").green() } else { style("Failed:").red() };
        lines.push(format!("{} {}", word.bold(), self.summary()));
        lines.join("\n")
    }

    fn json(&self, diff: bool) -> serde_json::Value {
        let finding = |finding: &Finding| {
            let mut value = json!(finding);
            value["fails"] = json!(self.fails(finding));
            if diff {
                value["diff"] = json!(view(finding));
            }
            value
        };
        json!({
            "passed": self.passes(), "strict": self.strict, "commits": self.commits,
            "findings": self.findings.iter().map(finding).collect::<Vec<_>>(), "faults": self.faults, "notes": self.notes,
        })
    }

    /// Failures come first, since GitHub shows only the first few annotations.
    fn annotations(&self) -> String {
        let data = |text: &str| escape(text).replace('%', "%25");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let mut lines: Vec<String> = self.faults.iter().map(|fault| format!("::error::{}", data(fault))).collect();
        let mut findings: Vec<&Finding> = self.findings.iter().collect();
        findings.sort_by_key(|finding| (!self.fails(finding), finding.account.signed));
        for finding in findings {
            let level = match finding {
                _ if self.fails(finding) => "error",
                _ if finding.account.signed => "notice",
                _ => "warning",
            };
            let (file, line, title) =
                (property(&finding.path), finding.line.unwrap_or(1), label(finding.account.status));
            lines.push(format!(
                "::{level} file={file},line={line},title={title}::{}: {}",
                short(finding),
                data(&reason(finding))
            ));
        }
        lines.extend(self.notes.iter().map(|note| format!("::warning::{}", data(note))));
        lines.push(format!("{}: {}", if self.passes() { "Passed" } else { "Failed" }, self.summary()));
        lines.join("\n")
    }

    fn summary(&self) -> String {
        let commits = count(self.commits, "commit");
        let mut counts = BTreeMap::new();
        self.findings.iter().for_each(|finding| *counts.entry(finding.account.status).or_insert(0) += 1);
        let mut counts: Vec<String> =
            counts.into_iter().map(|(status, number)| format!("{number} {}", label(status))).collect();
        match self.findings.iter().filter(|finding| self.strict && !finding.account.signed).count() {
            _ if counts.is_empty() => return format!("no protected path changed in {commits}."),
            0 => {}
            unsigned => counts.push(format!("of which {unsigned} unsigned")),
        }
        format!("{} in {commits}: {}.", count(self.findings.len(), "protected hunk"), counts.join(", "))
    }
}

fn label(status: Status) -> &'static str {
    match status {
        Status::Approved => "approved",
        Status::Command => "by command",
        Status::Permitted => "permitted",
        Status::Adopted => "adopted",
        Status::Unaccounted => "unaccounted",
    }
}

fn short(finding: &Finding) -> &str {
    finding.commit.get(..10).unwrap_or(&finding.commit)
}

fn view(finding: &Finding) -> Option<HunkView> {
    let hunk = Hunk { path: finding.path.clone(), change: finding.change.clone()? };
    // A committed secret is in no log, and must not reach a CI job's output.
    let top = Path::new("/worktree");
    let path = top.join(&finding.path);
    let subject = Subject::new(&path, Path::new("/nowhere"), &[top], false);
    let secret =
        defaults::SECRET.iter().chain(defaults::PRIVATE_KEYS).any(|pattern| defaults::guards(pattern, &subject));
    Some(HunkView::new("", finding.hunk.unwrap_or_default(), &hunk, secret, false))
}

fn reason(finding: &Finding) -> String {
    let account = &finding.account;
    let mut parts = Vec::new();
    if let Some(approval) = &account.approval {
        let proof = match approval.proof {
            "ssh" => "SSH key",
            "telegram" => "Telegram tap, unsigned",
            other => other,
        };
        let what = if account.status == Status::Command { "a command approved " } else { "" };
        parts.push(format!("{what}by {} ({proof}), request {}", approval.approver, approval.request.short()));
    }
    match account.status {
        Status::Adopted => parts.push("no agent call seen".to_owned()),
        Status::Unaccounted => parts.push(format!("{}, and no approval or record covers it", what(finding))),
        _ => {}
    }
    parts.extend(account.time.map(|time| time.to_string()));
    parts.extend(account.note.clone());
    parts.join(", ")
}

fn what(finding: &Finding) -> String {
    let lines = |bytes: &[u8]| bytes.split_inclusive(|byte| *byte == b'\n').count();
    match &finding.change {
        Some(Change::Lines(change)) => {
            format!("adds {} and removes {}", count(lines(&change.added), "line"), lines(&change.removed))
        }
        Some(Change::Create { .. }) => "creates the file".to_owned(),
        Some(Change::Delete { .. }) => "deletes the file".to_owned(),
        Some(Change::Mode { to, .. }) => format!("changes its mode to {:o}", to.0),
        Some(Change::Rename { .. }) | None => "changes the file".to_owned(),
    }
}
