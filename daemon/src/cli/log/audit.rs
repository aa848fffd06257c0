//! The command audit.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use approvald_log::{Checkpoint, Demands, Error, Source};
use approvald_schema::Digest;

use super::report::{Format, Report};
use super::{conclude, input};
use crate::audit::{Audit, Evidence, Trust, receipts};
use crate::cli::Cli;
use crate::git::Git;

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

/// Where the evidence comes from, and whose word counts in it.
#[derive(Debug, Default, clap::Args)]
pub struct Sources {
    /// An export, a receipt or a database; give one for each machine [default: the receipts in this repository, and
    /// this machine's log]
    #[arg(long, value_name = "FILE")]
    log: Vec<PathBuf>,
    /// Trust this key, in place of `approvers` in .approvald.toml
    #[arg(long, value_name = "KEY.pub")]
    approver: Vec<PathBuf>,
    /// Demand that the log which this checkpoint names extends it
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let audit = Audit::open(super::git(cli), &self.range)?;
        ensure!(
            !self.strict || !self.sources.keys(&audit)?.is_empty(),
            "a strict audit must be told whom to trust: give --approver, or list `approvers` in .approvald.toml at the base of the range"
        );
        let mut report = Report { strict: self.strict, commits: audit.history.commits.len(), ..Report::default() };
        if report.commits == 0 && audit.history.base != audit.history.tip {
            report.notes.push(format!("{} holds no commits; a range is OLDER..NEWER", self.range));
        }
        let evidence = self.sources.gather(cli, &audit, &mut report)?;
        report.rows = audit.run(evidence)?.rows;
        conclude(&report.render(if self.json { Format::Json } else { self.format }, self.diff), report.passes())
    }
}

impl Sources {
    fn keys(&self, audit: &Audit) -> anyhow::Result<Vec<Digest>> {
        if self.approver.is_empty() { audit.approvers() } else { input::approvers(&self.approver) }
    }

    /// What is wrong with a source goes into the report.
    pub fn gather<'a>(&self, cli: &Cli, audit: &'a Audit, report: &mut Report) -> anyhow::Result<Evidence<'a>> {
        let keys = self.keys(audit)?;
        let mut gathering = Gathering { evidence: audit.evidence(), keys: &keys, report };
        let own = Some(cli.home.database()).filter(|own| self.log.is_empty() && own.exists());
        gathering.logs(&[&self.log[..], own.as_slice()].concat(), &input::checkpoints(&self.checkpoint)?)?;
        if self.log.is_empty() {
            gathering.receipts(&super::git(cli), own.is_none())?;
        }
        Ok(gathering.evidence)
    }
}

struct Gathering<'a, 'b> {
    evidence: Evidence<'a>,
    keys: &'b [Digest],
    report: &'b mut Report,
}

impl Gathering<'_, '_> {
    fn logs(&mut self, paths: &[PathBuf], checkpoints: &[Checkpoint]) -> anyhow::Result<()> {
        let trust = if self.keys.is_empty() { Trust::First } else { Trust::Keys(self.keys) };
        let demands = Demands { checkpoints: checkpoints.to_vec(), other_logs: true, approvers: Vec::new() };
        let mut seen = BTreeSet::new();
        for path in paths {
            let name = path.display();
            match input::with_source(path, |source, bar| self.evidence.add(source, &demands, trust, |_| bar.inc(1))) {
                Ok((verdict, vouched)) => {
                    seen.insert(verdict.log);
                    match verdict.first_approver {
                        _ if !vouched => self
                            .report
                            .notes
                            .push(format!("no trusted approver stands behind {name}, so it was left out")),
                        Some(first) if self.keys.is_empty() => self.report.notes.push(format!(
                            "{name} is trusted on its own word that its first approver is {}; give --approver, or list \
                             `approvers` in .approvald.toml",
                            first.name
                        )),
                        _ => {}
                    }
                }
                Err(error) if error.is_unsound() => self.report.faults.push(format!("{name} is not sound: {error}")),
                Err(error @ Error::File { .. }) => return Err(error.into()),
                Err(error) => bail!("cannot check {name}: {error}"),
            }
        }
        if let Some(stray) = checkpoints.iter().find(|known| !seen.contains(&known.log)) {
            self.report
                .faults
                .push(format!("a checkpoint is of log {}, and no such log was given and is sound", stray.log.short()));
        }
        Ok(())
    }

    /// Whoever can push can add a receipt, so a bad one is left out and does not fail every audit.
    fn receipts(&mut self, git: &Git, alone: bool) -> anyhow::Result<()> {
        let (names, notes) = (receipts::names(git)?, &mut self.report.notes);
        if names.is_empty() {
            let fetch = format!("git fetch origin '{0}/*:{0}/*'", receipts::REFS);
            notes.extend(alone.then(|| format!("there is no log and no receipt here; give --log, or run: {fetch}")));
            return Ok(());
        }
        if self.keys.is_empty() {
            let how = "give --approver, or list `approvers` in .approvald.toml at the base of the range";
            ensure!(!alone, "anybody who can push can add a receipt, so the audit must be told whom to trust: {how}");
            notes.push(format!("the receipts were left out, since nothing says whom to trust: {how}"));
            return Ok(());
        }
        for name in names {
            let mut add = || {
                let bytes = receipts::read(git, &name)?;
                let source = Source::text(bytes.as_slice())?;
                anyhow::Ok(self.evidence.add(source, &Demands::default(), Trust::Signers(self.keys), |_| {})?.1)
            };
            match add() {
                Ok(true) => {}
                Ok(false) => notes.push(format!("no trusted approver has signed in {name}, so it was left out")),
                Err(error) => notes.push(format!("{name} was left out: {error:#}")),
            }
        }
        Ok(())
    }
}
