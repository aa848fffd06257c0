//! The command audit.

use std::process::ExitCode;

use anyhow::ensure;

use super::conclude;
use super::report::{Format, Report};
use super::sources::Sources;
use crate::audit::Audit;
use crate::cli::Cli;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The commits, as BASE..TIP. The protected paths and the approvers are those of BASE. TIP alone is its whole history
    range: String,
    #[command(flatten)]
    sources: Sources,
    /// Also fail on any change that an approver's key did not sign for, hunk by hunk
    #[arg(long)]
    strict: bool,
    /// Show each hunk: for an approval, as its approver saw it
    #[arg(long)]
    diff: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let mut audit = Audit::open(super::git(cli), &self.range)?;
        ensure!(
            !self.strict || self.sources.names_whom_to_trust(&audit)?,
            "a strict audit must be told whom to trust: give --approver, or list `approvers` or name a `team` in .approvald.toml at the base of the range"
        );
        let mut report = Report { strict: self.strict, commits: audit.history.commits.len(), ..Report::default() };
        if report.commits == 0 && audit.history.base != audit.history.tip {
            report.notes.push(format!("{} holds no commits; a range is OLDER..NEWER", self.range));
        }
        let evidence = self.sources.collect(cli, &mut audit, &mut report)?.read(&audit, &mut report)?;
        report.rows = audit.run(evidence)?.rows;
        conclude(&report.render(if self.json { Format::Json } else { self.format }, self.diff), report.passes())
    }
}
