//! The command blame.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use approvald_schema::Time;
use approvald_schema::record::Accounting;
use console::{Alignment, measure_text_width, pad_str, style};
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::json;

use super::render::count;
use super::{Cli, print_json, say};
use crate::blame::{Blame, Source, blame};
use crate::outcome::recap::Recap;
use crate::text::{escape, mask, mask_secret_file};

const MAX_SIZE: u64 = 16 << 20;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show, for each line of a file, the request that brought it and who answered
    #[command(after_help = "Exits 0 if the log accounts for some line, and 1 if for none.\n\nExample:\n  \
                            approvald blame .github/workflows/ci.yml")]
    Blame {
        file: PathBuf,
        /// Show secret values
        #[arg(long)]
        reveal: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Serialize)]
struct Line {
    number: usize,
    text: String,
    /// An index into `sources`.
    source: Option<usize>,
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let Self::Blame { file, reveal, json } = self;
        let (path, content) = read(&file).with_context(|| format!("cannot blame {}", file.display()))?;
        let Blame { lines, sources, is_plain } = blame(&cli.log()?, &path, &content)?;
        let text = String::from_utf8_lossy(&content);
        let text = match (reveal, is_plain) {
            (true, _) => text.into_owned(),
            (false, true) => mask(&text),
            (false, false) => mask_secret_file(&text),
        };
        let line = |((text, source), number): ((&str, _), _)| Line { number, text: escape(text), source };
        // Agents may run this, so it must be no way to read a file that the log has nothing to say about.
        let lines: Vec<Line> = text.lines().zip(lines).zip(1..).map(line).filter(|_| !sources.is_empty()).collect();
        if json {
            print_json(&json!({"path": path, "lines": lines, "sources": sources}))?;
        } else if sources.is_empty() {
            say!("The log has no change that wrote a line of {}.", escape(&path))?;
        } else {
            print(&lines, &sources)?;
        }
        Ok(if sources.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

/// The path as the log has it, and the content.
fn read(file: &Path) -> anyhow::Result<(String, Vec<u8>)> {
    let path = file.canonicalize()?;
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "it is not a file");
    ensure!(metadata.len() <= MAX_SIZE, "it is larger than {} MiB", MAX_SIZE >> 20);
    Ok((path.to_string_lossy().into_owned(), std::fs::read(&path)?))
}

fn print(lines: &[Line], sources: &[Source]) -> anyhow::Result<()> {
    const UNKNOWN: &str = "no record";
    let margins: Vec<String> = sources.iter().map(|source| format!("{:<12} {}", id(source), answer(source))).collect();
    let width = margins.iter().map(|margin| measure_text_width(margin)).max().unwrap_or_default();
    let digits = lines.len().to_string().len();
    for Line { number, text, source } in lines {
        let margin = source.map_or(UNKNOWN, |index| &margins[index]);
        let margin = style(pad_str(margin, width, Alignment::Left, None));
        say!("{} {number:>digits$} │ {text}", if source.is_some() { margin.cyan() } else { margin.dim() })?;
    }
    sources.iter().try_for_each(|source| Ok(say!("\n{}", details(source))?))
}

/// What `log show` takes.
fn id(source: &Source) -> String {
    source.request.as_ref().map_or_else(|| format!("record {}", source.record), |recap| recap.id.short())
}

fn answer(source: &Source) -> String {
    if let Some(endorsement) = &source.endorsement {
        return format!("Signed afterwards by {}", endorsement.by);
    }
    match source.request.as_ref().map(|recap| &recap.receipt) {
        Some(Some(receipt)) => {
            receipt.by.as_ref().map_or(receipt.verdict.to_owned(), |by| format!("{} by {by}", receipt.verdict))
        }
        Some(None) => "Waiting for an answer".to_owned(),
        None => match source.outcome {
            Accounting::Granted | Accounting::Kept => "Granted",
            Accounting::Permitted => "Permitted",
            Accounting::Adopted => "No agent seen",
            Accounting::Git => "Through git",
            Accounting::Breach => "Breach",
            Accounting::Unattributed => "Unattributed",
            Accounting::Restored => "Put back",
            Accounting::Unchecked => "Unchecked",
        }
        .to_owned(),
    }
}

fn details(source: &Source) -> String {
    let mut lines = vec![format!("{}  {}", style(id(source)).cyan(), source.summary)];
    let mut field = |name: &str, value: &str| lines.push(format!("  {} {value}", style(format!("{name:<8}")).dim()));
    source.agent.iter().for_each(|agent| field("Agent", agent));
    if let Some(recap @ Recap { receipt: Some(receipt), proof, answered, .. }) = &source.request {
        let how = proof.zip(*answered).map(|(proof, time)| format!(" ({proof}), {}", local(time)));
        field("Answer", &(answer(source) + &how.unwrap_or_default()));
        if recap.hunks() > 0 {
            field("Hunks", &format!("{} of {}", receipt.hunks.len(), count(recap.hunks(), "hunk")));
        }
        field("Outcome", &receipt.progress);
    }
    source.endorsement.iter().for_each(|it| field("Signed", &format!("by {}, {}", it.by, local(it.time))));
    field("Written", &local(source.time));
    lines.join("\n")
}

fn local(time: Time) -> String {
    let moment = i64::try_from(time.0).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    moment.map_or(time.to_string(), |it| {
        it.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M %Z").to_string()
    })
}
