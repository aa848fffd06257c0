//! Where an audit's evidence comes from, and whose word counts in it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use approvald_log::team::Team;
use approvald_log::{Checkpoint, Demands, Entry, Error, Source};
use approvald_schema::Digest;
use approvald_schema::team::{SignedVersion, TokenUse};
use tempfile::NamedTempFile;

use super::input;
use super::report::Report;
use crate::audit::{Audit, Evidence, Trust, receipts};
use crate::cli::Cli;
use crate::git::Git;
use crate::team::protocol::Machine;
use crate::team::{Account, Address, Client, Token};

#[derive(Debug, Default, clap::Args)]
pub struct Sources {
    /// An export, a receipt or a database; give one for each machine [default: the receipts in this repository, this
    /// machine's log, and its hub's logs]
    #[arg(long, value_name = "FILE")]
    log: Vec<PathBuf>,
    /// Trust this key, in place of `approvers` in .approvald.toml
    #[arg(long, value_name = "KEY.pub")]
    approver: Vec<PathBuf>,
    /// Demand that the log which this checkpoint names extends it
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// Go by this team's roster, in place of `team` in .approvald.toml
    #[arg(long, value_name = "ID")]
    team: Option<Digest>,
    /// Fetch the team's logs from this hub, as this machine or with the token in APPROVALD_TOKEN
    #[arg(long, value_name = "URL")]
    hub: Option<String>,
}

/// The sources, at hand and yet to be verified.
pub struct Collected {
    /// Each with the name that it was given by.
    files: Vec<(String, PathBuf)>,
    checkpoints: Vec<Checkpoint>,
    /// Whoever can push can add a receipt, and a hub can send anything. So a bad one is left out and fails no audit.
    supplied: Vec<(String, Supplied)>,
    keys: Vec<Digest>,
    /// Standard input, which has to be read twice.
    piped: Option<NamedTempFile>,
}

enum Supplied {
    Receipt(Git),
    FromHub(File),
}

impl Sources {
    pub fn names_whom_to_trust(&self, audit: &Audit) -> anyhow::Result<bool> {
        Ok(self.team.or(audit.protected.team).is_some() || !self.keys(audit)?.is_empty())
    }

    fn keys(&self, audit: &Audit) -> anyhow::Result<Vec<Digest>> {
        if self.approver.is_empty() { audit.approvers() } else { input::approvers(&self.approver) }
    }

    /// Also has the audit go by the team's roster, as far as any source knows it.
    pub fn collect(&self, cli: &Cli, audit: &mut Audit, report: &mut Report) -> anyhow::Result<Collected> {
        let own = Some(cli.home.database()).filter(|own| self.log.is_empty() && own.exists());
        let mut collected = Collected {
            files: self.log.iter().chain(&own).map(|path| (path.display().to_string(), path.clone())).collect(),
            checkpoints: input::checkpoints(&self.checkpoint)?,
            supplied: Vec::new(),
            keys: self.keys(audit)?,
            piped: None,
        };
        let (git, team) = (super::git(cli), self.team.or(audit.protected.team));
        if self.log.is_empty() {
            collected
                .supplied
                .extend(receipts::names(&git)?.into_iter().map(|name| (name, Supplied::Receipt(git.clone()))));
        }
        let Some(id) = team else {
            ensure!(
                self.hub.is_none(),
                "--hub needs a team: give --team, or name it as `team` in .approvald.toml at the base of the range"
            );
            return collected.without_team(self.log.is_empty() && own.is_none(), report);
        };

        let mut rosters = Vec::new();
        if let Some(client) = self.client(cli, id)? {
            match collected.fetch(&client, audit) {
                Ok(team) => rosters.push(team),
                Err(error) if self.hub.is_none() => {
                    report.notes.push(format!("the hub's logs were left out: {error:#}"))
                }
                Err(error) => return Err(error),
            }
        }
        collected.keep_input()?;
        rosters.extend(collected.rosters().into_iter().filter(|team| team.id() == id));
        match newest(rosters) {
            Ok(team) => {
                let approvers = collected.keys.clone();
                collected.keys.extend(team.editions().flat_map(|edition| edition.key_ids()));
                audit.go_by(team, approvers, &std::env::current_dir()?)?;
            }
            Err(fault) => {
                report.faults.push(format!("the roster of team {} {fault}", id.short()));
                (collected.files, collected.supplied, collected.checkpoints) = Default::default();
            }
        }
        Ok(collected)
    }

    fn client(&self, cli: &Cli, team: Digest) -> anyhow::Result<Option<Client>> {
        let account = Account::load(&cli.home)?.filter(|account| account.team == team);
        let Some(url) = &self.hub else {
            return account.filter(|_| self.log.is_empty()).map(|it| it.client()).transpose();
        };
        let url = Address::new(url, None)?.url;
        match (Token::from_environment(TokenUse::Audit)?, account) {
            (Some(token), _) => {
                ensure!(token.team == team, "the token in {} is another team's", Token::VARIABLE);
                token.client(Address { url, ..token.hub.clone() }).map(Some)
            }
            (None, Some(account)) => {
                Account { hub: Address { url, ..account.hub.clone() }, ..account }.client().map(Some)
            }
            (None, None) => bail!(
                "only members can read the hub; set {} to what `approvald team invite --audit` prints",
                Token::VARIABLE
            ),
        }
    }
}

/// The longest chain of versions, which all others must be a start of. The error ends "the roster of team T …".
fn newest(mut rosters: Vec<Team>) -> Result<Team, &'static str> {
    rosters.sort_by_key(|team| team.latest().number);
    let newest =
        rosters.pop().ok_or("is in none of the sources; give --hub, or --log with a log of one of its machines")?;
    let leads_there = |team: &Team| newest.editions().any(|edition| edition.digest == team.latest().digest);
    if !rosters.iter().all(leads_there) {
        return Err("has forked: admins have signed two different versions with one number");
    }
    Ok(newest)
}

impl Collected {
    /// `alone` says that the receipts are all there could be.
    fn without_team(mut self, alone: bool, report: &mut Report) -> anyhow::Result<Self> {
        if self.supplied.is_empty() {
            let fetch = format!("git fetch origin '{0}/*:{0}/*'", receipts::REFS);
            report
                .notes
                .extend(alone.then(|| format!("there is no log and no receipt here; give --log, or run: {fetch}")));
        } else if self.keys.is_empty() {
            let how = "give --approver, or list `approvers` in .approvald.toml at the base of the range";
            ensure!(!alone, "anybody who can push can add a receipt, so the audit must be told whom to trust: {how}");
            report.notes.push(format!("the receipts were left out, since nothing says whom to trust: {how}"));
            self.supplied.clear();
        }
        Ok(self)
    }

    /// Takes the logs that name this repository, and returns the hub's roster.
    fn fetch(&mut self, client: &Client, audit: &Audit) -> anyhow::Result<Team> {
        let team = Team::of(client.team, &client.get::<Vec<SignedVersion>>("versions")?)?;
        let bears_on_it = |id: &String| id.is_empty() || audit.history.lineage.contains(id);
        for machine in
            client.get::<Vec<Machine>>("machines")?.iter().filter(|it| it.repositories.iter().any(bears_on_it))
        {
            let (mut file, mut from) = (BufWriter::new(tempfile::tempfile()?), 0);
            while from < machine.records {
                let page: Vec<Entry> = client.get(&format!("machines/{}/entries?from={from}", machine.log))?;
                ensure!(!page.is_empty(), "the hub lacks records of log {}", machine.log.short());
                page.iter().try_for_each(|entry| anyhow::Ok(writeln!(file, "{}", serde_json::to_string(entry)?)?))?;
                from += page.len() as u64;
            }
            self.supplied
                .push((format!("the hub's log {}", machine.log.short()), Supplied::FromHub(file.into_inner()?)));
        }
        Ok(team)
    }

    fn keep_input(&mut self) -> anyhow::Result<()> {
        if let Some((_, path)) = self.files.iter_mut().find(|(_, path)| path == "-") {
            let copy = self.piped.insert(NamedTempFile::new()?);
            io::copy(&mut io::stdin().lock(), copy).context("cannot read standard input")?;
            *path = copy.path().to_owned();
        }
        Ok(())
    }

    /// A roster proves itself, so it is taken from a source whatever else is wrong with that.
    fn rosters(&self) -> Vec<Team> {
        let mut found = Vec::new();
        let mut look = |source: Source<'_>| match source {
            Source::Database(log) => {
                found.extend(log.roster().ok().and_then(|roster| roster.membership().team().cloned()))
            }
            source => {
                _ = source.verify(&Demands::default(), |checked| {
                    if matches!(checked.stored.record.body, approvald_schema::record::Body::TeamVersion(_)) {
                        found.extend(checked.roster.membership().team().cloned());
                    }
                });
            }
        };
        for (_, path) in &self.files {
            _ = input::with_source(path, |source, _| {
                look(source);
                Ok(())
            });
        }
        self.supplied.iter().for_each(|(name, supplied)| _ = supplied.open(name).map(&mut look));
        found
    }

    /// Verifies each source. What is wrong with one goes into the report.
    pub fn read<'a>(self, audit: &'a Audit, report: &mut Report) -> anyhow::Result<Evidence<'a>> {
        let (mut evidence, mut seen) = (audit.evidence(), BTreeSet::new());
        let demands = Demands { checkpoints: self.checkpoints.clone(), other_logs: true, approvers: Vec::new() };
        for (name, path) in &self.files {
            seen.extend(self.read_file(name, path, &demands, &mut evidence, report)?);
        }
        for (name, supplied) in &self.supplied {
            let is_whole = matches!(supplied, Supplied::FromHub(_));
            let demands = if is_whole { demands.clone() } else { Demands::default() };
            let added = supplied
                .open(name)
                .and_then(|source| Ok(evidence.add(source, &demands, Trust::Signers(&self.keys), |_| {})?));
            match added {
                Ok((verdict, true)) => seen.extend(is_whole.then_some(verdict.log)),
                Ok((_, false)) => {
                    report.notes.push(format!("no trusted approver has signed in {name}, so it was left out"))
                }
                Err(error) => report.notes.push(format!("{name} was left out: {error:#}")),
            }
        }
        if let Some(stray) = self.checkpoints.iter().find(|known| !seen.contains(&known.log)) {
            report
                .faults
                .push(format!("a checkpoint is of log {}, and no such log was given and is sound", stray.log.short()));
        }
        Ok(evidence)
    }

    /// The log's id, if it is sound.
    fn read_file(
        &self,
        name: &str,
        path: &Path,
        demands: &Demands,
        evidence: &mut Evidence<'_>,
        report: &mut Report,
    ) -> anyhow::Result<Option<Digest>> {
        let trust = if self.keys.is_empty() { Trust::First } else { Trust::Keys(&self.keys) };
        let (verdict, vouched) =
            match input::with_source(path, |source, bar| evidence.add(source, demands, trust, |_| bar.inc(1))) {
                Ok(added) => added,
                Err(error) if error.is_unsound() => {
                    report.faults.push(format!("{name} is not sound: {error}"));
                    return Ok(None);
                }
                Err(error @ Error::File { .. }) => return Err(error.into()),
                Err(error) => bail!("cannot check {name}: {error}"),
            };
        match verdict.first_approver {
            _ if !vouched => report.notes.push(format!("no trusted approver stands behind {name}, so it was left out")),
            Some(first) if self.keys.is_empty() => report.notes.push(format!(
                "{name} is trusted on its own word that its first approver is {}; give --approver, or list `approvers` in \
                 .approvald.toml",
                first.name
            )),
            None if self.keys.is_empty() => report.notes.push(format!("{name} is trusted on its own word about its team; give --team")),
            _ => {}
        }
        Ok(Some(verdict.log))
    }
}

impl Supplied {
    fn open(&self, name: &str) -> anyhow::Result<Source<'_>> {
        Ok(match self {
            Self::Receipt(git) => Source::text(io::Cursor::new(receipts::read(git, name)?))?,
            Self::FromHub(file) => {
                let mut reader = BufReader::new(file);
                reader.rewind()?;
                Source::text(reader)?
            }
        })
    }
}
