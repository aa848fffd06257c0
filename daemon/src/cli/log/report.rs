//! An audit's result as text, JSON or GitHub's annotations.

use std::collections::BTreeMap;
use std::path::Path;

use approvald_classifier::policy::defaults;
use approvald_classifier::policy::glob::Subject;
use approvald_schema::hunk::{Change, Hunk};
use console::style;
use serde_json::json;

use crate::audit::{Row, Status};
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
    pub rows: Vec<Row>,
    /// Logs that are not sound.
    pub faults: Vec<String>,
    pub notes: Vec<String>,
}

impl Report {
    pub fn passes(&self) -> bool {
        self.faults.is_empty() && !self.rows.iter().any(|row| self.fails(row))
    }

    fn fails(&self, row: &Row) -> bool {
        row.account.status == Status::Unaccounted || self.strict && !row.account.signed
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
        for rows in self.rows.chunk_by(|a, b| a.commit == b.commit) {
            lines.extend(
                rows.first().map(|first| format!("{} {}", style(short(first)).yellow(), escape(&first.subject))),
            );
            for (index, row) in rows.iter().enumerate() {
                let label = style(format!("{:<11}", label(row.account.status)));
                let label = match row {
                    _ if self.fails(row) => label.red().bold(),
                    _ if row.account.signed => label.green(),
                    _ => label.yellow(),
                };
                let line = row.line.map(|line| format!(":{line}")).unwrap_or_default();
                lines.push(format!("  {label}  {}{line}  {}", escape(&row.path), escape(&reason(row))));
                lines.extend(view(row).filter(|_| diff).map(|view| format!("{}\n", render::hunk(index + 1, &view))));
            }
        }
        lines.extend(self.notes.iter().map(|note| format!("{} {}", style("Note:").yellow(), escape(note))));
        lines.extend(self.faults.iter().map(|fault| format!("{} {}", style("Fault:").red().bold(), escape(fault))));
        let word = if self.passes() { style("Passed:").green() } else { style("Failed:").red() };
        lines.push(format!("{} {}", word.bold(), self.summary()));
        lines.join("\n")
    }

    fn json(&self, diff: bool) -> serde_json::Value {
        let row = |row: &Row| {
            let mut value = json!(row);
            value["fails"] = json!(self.fails(row));
            if diff {
                value["diff"] = json!(view(row));
            }
            value
        };
        json!({
            "passed": self.passes(), "strict": self.strict, "commits": self.commits,
            "findings": self.rows.iter().map(row).collect::<Vec<_>>(), "faults": self.faults, "notes": self.notes,
        })
    }

    /// Failures come first, since GitHub shows only the first few annotations.
    fn annotations(&self) -> String {
        let data = |text: &str| escape(text).replace('%', "%25");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let mut lines: Vec<String> = self.faults.iter().map(|fault| format!("::error::{}", data(fault))).collect();
        let mut rows: Vec<&Row> = self.rows.iter().collect();
        rows.sort_by_key(|row| (!self.fails(row), row.account.signed));
        for row in rows {
            let level = match row {
                _ if self.fails(row) => "error",
                _ if row.account.signed => "notice",
                _ => "warning",
            };
            let (file, line, title) = (property(&row.path), row.line.unwrap_or(1), label(row.account.status));
            lines.push(format!(
                "::{level} file={file},line={line},title={title}::{}: {}",
                short(row),
                data(&reason(row))
            ));
        }
        lines.extend(self.notes.iter().map(|note| format!("::warning::{}", data(note))));
        lines.push(format!("{}: {}", if self.passes() { "Passed" } else { "Failed" }, self.summary()));
        lines.join("\n")
    }

    fn summary(&self) -> String {
        let commits = count(self.commits, "commit");
        let mut counts = BTreeMap::new();
        self.rows.iter().for_each(|row| *counts.entry(row.account.status).or_insert(0) += 1);
        let mut counts: Vec<String> =
            counts.into_iter().map(|(status, number)| format!("{number} {}", label(status))).collect();
        match self.rows.iter().filter(|row| self.strict && !row.account.signed).count() {
            _ if counts.is_empty() => return format!("no protected path changed in {commits}."),
            0 => {}
            unsigned => counts.push(format!("of which {unsigned} unsigned")),
        }
        format!("{} in {commits}: {}.", count(self.rows.len(), "protected hunk"), counts.join(", "))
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

fn short(row: &Row) -> &str {
    row.commit.get(..10).unwrap_or(&row.commit)
}

fn view(row: &Row) -> Option<HunkView> {
    let hunk = Hunk { path: row.path.clone(), change: row.change.clone()? };
    // A committed secret is in no log, and must not reach a CI job's output.
    let top = Path::new("/worktree");
    let path = top.join(&row.path);
    let subject = Subject::new(&path, Path::new("/nowhere"), &[top], false);
    let secret =
        defaults::SECRET.iter().chain(defaults::PRIVATE_KEYS).any(|pattern| defaults::guards(pattern, &subject));
    Some(HunkView::new("", row.hunk.unwrap_or_default(), &hunk, secret, false))
}

fn reason(row: &Row) -> String {
    let account = &row.account;
    let mut parts = Vec::new();
    if let Some(approval) = &account.approval {
        let named = |name: &str, proof| match proof {
            "ssh" => format!("{name} (SSH key)"),
            "telegram" => format!("{name} (Telegram tap, unsigned)"),
            other => format!("{name} ({other})"),
        };
        let who = match row.signers.as_slice() {
            [] => named(&approval.approver, approval.proof),
            signers => signers.iter().map(|it| named(&it.person, it.proof)).collect::<Vec<_>>().join(" and "),
        };
        let what = if account.status == Status::Command { "a command approved " } else { "" };
        let subject = match account.record.filter(|_| account.afterwards) {
            Some(record) => format!("afterwards, record {record}"),
            None => format!("request {}", approval.request.short()),
        };
        parts.push(format!("{what}by {who}, {subject}"));
    }
    match account.status {
        Status::Adopted => parts.push("no agent call seen".to_owned()),
        Status::Unaccounted => parts.push(format!("{}, and no approval or record covers it", what(row))),
        _ => {}
    }
    parts.extend(account.time.map(|time| time.to_string()));
    parts.extend(account.note.clone());
    parts.join(", ")
}

fn what(row: &Row) -> String {
    let lines = |bytes: &[u8]| bytes.split_inclusive(|byte| *byte == b'\n').count();
    match &row.change {
        Some(Change::Lines(change)) => {
            format!("adds {} and removes {}", count(lines(&change.added), "line"), lines(&change.removed))
        }
        Some(Change::Create { .. }) => "creates the file".to_owned(),
        Some(Change::Delete { .. }) => "deletes the file".to_owned(),
        Some(Change::Mode { to, .. }) => format!("changes its mode to {:o}", to.0),
        Some(Change::Rename { .. }) | None => "changes the file".to_owned(),
    }
}
