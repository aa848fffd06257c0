//! The commands log, audit and vouch.

mod audit;
pub(super) mod filter;
pub(super) mod input;
mod recover;
mod report;
mod share;
mod show;
mod sources;
mod verify;
mod vouch;

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use approvald_schema::wire::{LogQuery, Query};

use super::sign::KeyArgument;
use super::{Cli, say};
use crate::anchor;
use crate::git::Git;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Read, check and share the signed record
    #[command(subcommand)]
    Log(LogCommand),
    /// Match each protected change in a range of commits to the approval that covers it
    #[command(
        after_help = "Exits 0 if every change is accounted for, 1 if one is not or a log is not sound, and 2 if it \
                            could not check.\n\nExamples:\n  approvald audit origin/main..HEAD\n  \
                            approvald audit v1.0..v1.1 --log log.jsonl --approver dev.pub --strict"
    )]
    Audit(audit::Arguments),
    /// Sign for the protected hunks of existing commits that nobody has signed for, such as a bot's or your own
    #[command(after_help = vouch::EXAMPLES)]
    Vouch(vouch::Arguments),
}

#[derive(Debug, clap::Subcommand)]
pub enum LogCommand {
    /// Check the chain, the signatures, each approver's proof, and each grant against its approval
    #[command(
        after_help = "Exits 0 if the log is sound, 1 if it is not, and 2 if it could not check.\n\nExamples:\n  \
                            approvald log verify\n  approvald log verify log.jsonl --checkpoint checkpoint --approver dev.pub"
    )]
    Verify(verify::Arguments),
    /// List records, or show one in full
    #[command(after_help = "Examples:\n  approvald log show --since 2h --path .github\n  \
                            approvald log show --last 10 --follow\n  approvald log show 3fa2c1")]
    Show(show::Arguments),
    /// Print the log as JSON Lines that verify without this machine
    #[command(
        after_help = "Examples:\n  approvald log export > log.jsonl\n  approvald log export --from 1200 --no-content >> log.jsonl"
    )]
    Export {
        /// Start at this record, to resume an earlier export
        #[arg(long, value_name = "SEQ", default_value_t = 0)]
        from: u64,
        #[command(flatten)]
        content: share::Disclosure,
    },
    /// Print a signed note of the log's size and root, for someone else to keep
    #[command(after_help = "Example:\n  approvald log checkpoint > checkpoint")]
    Checkpoint,
    /// Print a receipt: one record and its answer, with the proof that the log holds them
    #[command(after_help = "Example:\n  approvald log prove 41 > receipt.json && approvald log verify receipt.json")]
    Prove {
        /// The record's number
        seq: u64,
        #[command(flatten)]
        content: share::Disclosure,
    },
    /// Put what an audit of some commits needs into a git ref, to push along with them
    #[command(after_help = "Example:\n  approvald log receipts origin/main..HEAD --push origin")]
    Receipts {
        /// The commits, as BASE..TIP
        range: String,
        /// Push the receipt to this remote
        #[arg(long, value_name = "REMOTE")]
        push: Option<String>,
    },
    /// Erase command text and file content from old, settled records. The log still verifies
    #[command(after_help = "Example:\n  approvald log erase --older-than 90d")]
    Erase {
        /// Such as 90d or 12h
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        older_than: Duration,
    },
    /// Replace the daemon's signing key. Earlier records still verify
    #[command(after_help = "Example:\n  approvald log rotate")]
    Rotate,
    /// Go on from a log that is damaged or behind an anchor, and keep it as evidence
    #[command(
        after_help = "Stops the daemon, and copies the log to a folder beside it. If rebuilding its indexes does not \
                            make it sound, a new log begins with your key as its first approver.\n\nExample:\n  approvald log recover"
    )]
    Recover {
        #[command(flatten)]
        key: KeyArgument,
    },
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {
            Self::Log(command) => command.run(cli),
            Self::Audit(arguments) => arguments.run(cli),
            Self::Vouch(arguments) => arguments.run(cli),
        }
    }
}

impl LogCommand {
    fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let change = |query| anyhow::Ok(say!("{}", cli.ask::<String>(&Query::Log(query))?)?);
        match self {
            Self::Verify(arguments) => return arguments.run(cli),
            Self::Show(arguments) => arguments.run(cli)?,
            Self::Export { from, content } => share::export(cli, from, content)?,
            Self::Checkpoint => say!("{}", cli.log()?.checkpoint(&cli.home.keys())?.to_string().trim_end())?,
            Self::Prove { seq, content } => share::prove(cli, seq, content)?,
            Self::Receipts { range, push } => share::receipts(cli, &range, push.as_deref())?,
            Self::Erase { older_than } => change(LogQuery::Erase { before: anchor::ago(older_than) })?,
            Self::Rotate => change(LogQuery::Rotate)?,
            Self::Recover { key } => recover::run(cli, &key)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The repository that the command runs in.
fn git(cli: &Cli) -> Git {
    Git::new(&cli.user_home, Path::new("."))
}

fn conclude(text: &str, yes: bool) -> anyhow::Result<ExitCode> {
    say!("{text}")?;
    Ok(if yes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
