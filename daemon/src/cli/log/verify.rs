//! The command log verify.

use std::path::PathBuf;
use std::process::ExitCode;

use approvald_log::{Demands, Error, Reader, Source, Verification};
use console::style;
use serde_json::json;

use super::{conclude, input};
use crate::anchor;
use crate::cli::Cli;
use crate::cli::render::count;
use crate::text::escape;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// An export, a receipt or a database; - is standard input [default: this machine's log]
    file: Option<PathBuf>,
    /// Demand that the log extends this checkpoint
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// Demand that the first approver has this key
    #[arg(long, value_name = "KEY.pub")]
    approver: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let demands = Demands {
            checkpoints: input::checkpoints(&self.checkpoint)?,
            approvers: input::approvers(&self.approver)?,
            other_logs: false,
        };
        // Read first, since the daemon moves it on. It lies beside the log, so it does not count as an anchor.
        let own = anchor::own_checkpoint(&cli.home).filter(|_| self.file.is_none());
        let path = match self.file {
            Some(path) => path,
            None if cli.home.database().exists() => cli.home.database(),
            None => return Err(Error::NoLog(cli.home.database()).into()),
        };
        let checked = input::with_source(&path, |source, bar| {
            let is_receipt = matches!(source, Source::Receipt(_));
            let verdict = source.verify(&demands, |_| bar.inc(1))?;
            own.iter().try_for_each(|own| Reader::open(&path)?.extends(own))?;
            Ok((verdict, is_receipt))
        });
        let pinned = !demands.approvers.is_empty();
        match checked {
            Ok((verdict, is_receipt)) if self.json => {
                conclude(&format!("{:#}", to_json(&verdict, is_receipt, pinned)), true)
            }
            Ok((verdict, is_receipt)) => conclude(&describe(&verdict, is_receipt, pinned), true),
            Err(error) if !error.is_unsound() => Err(error.into()),
            Err(error) if self.json => {
                let record = if let Error::Record { seq, .. } = error { Some(seq) } else { None };
                conclude(&format!("{:#}", json!({"sound": false, "record": record, "why": error.to_string()})), false)
            }
            Err(error) => conclude(&unsound(&path, &error), false),
        }
    }
}

fn unsound(path: &std::path::Path, error: &Error) -> String {
    format!("{} {}", style("Not sound:").red().bold(), escape(&format!("{}: {error}", path.display())))
}

fn to_json(verdict: &Verification, is_receipt: bool, pinned: bool) -> serde_json::Value {
    json!({
        "sound": true, "receipt": is_receipt, "log": verdict.log, "size": verdict.head.size, "root": verdict.head.root,
        "checked": verdict.checked, "decisions": verdict.decisions, "attested": verdict.attested,
        "anchored": verdict.anchored, "countersigned": verdict.countersigned,
        "first_approver": verdict.first_approver, "pinned": pinned, "recovery": verdict.recovery,
    })
}

fn describe(verdict: &Verification, is_receipt: bool, pinned: bool) -> String {
    let (size, log, decisions) =
        (verdict.head.size, verdict.log.short(), count(verdict.decisions as usize, "decision"));
    let records = count(verdict.checked as usize, "record");
    let what = if is_receipt {
        format!("a receipt for {records} of the {size} in log {log}")
    } else {
        format!("log {log} has {records}")
    };
    let mut lines = vec![format!("{} {what}, with {decisions}.", style("Sound:").green().bold())];
    let mut field = |name: &str, value: String| lines.push(format!("  {} {value}", style(format!("{name:<15}")).dim()));
    let span = |from: u64, to: u64, meaning: &str, otherwise: &str| match to - from {
        0 => otherwise.to_owned(),
        1 => format!("record {from}: {meaning}"),
        _ => format!("records {from} to {}: {meaning}", to - 1),
    };
    field(
        "Anchored",
        span(0, verdict.anchored, "as in the checkpoint", "none: give --checkpoint to detect a cut tail"),
    );
    if !is_receipt {
        field("Countersigned", span(0, verdict.countersigned, "an approver signed over them", "none"));
        let vouched = verdict.anchored.max(verdict.countersigned);
        field("Only signed", span(vouched, size, "the daemon's key could rewrite or drop them", "none"));
    }
    field(
        "First approver",
        match verdict.first_approver.as_ref().map(|approver| escape(&approver.name)) {
            Some(name) if pinned => format!("{name}, who has the key that was given"),
            Some(name) => format!("{name}, on the log's own word: give --approver to check the key"),
            None => "none".to_owned(),
        },
    );
    if verdict.attested > 0 {
        field(
            "Unsigned",
            format!("{} by Telegram tap, on the daemon's word", count(verdict.attested as usize, "decision")),
        );
    }
    if let Some(why) = &verdict.recovery {
        field("Began anew", escape(why));
    }
    lines.join("\n")
}
