//! The commands that hand out the log, or parts of it.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};

use anyhow::{Context, ensure};
use approvald_log::{Demands, Receipt, Source};
use approvald_schema::sealed::Content;

use super::filter::requests_of;
use crate::audit::{Audit, Status, Trust, receipts};
use crate::cli::render::count;
use crate::cli::{Cli, say};

/// By default, all content but what is secret.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Disclosure {
    /// Withhold all command text and file content
    #[arg(long, conflicts_with = "reveal")]
    no_content: bool,
    /// Include secret files' content, and commands that hold credentials
    #[arg(long)]
    reveal: bool,
}

impl Disclosure {
    fn allows(self, content: &Content) -> bool {
        !self.no_content && (self.reveal || !content.secret)
    }
}

pub fn export(cli: &Cli, from: u64, disclosure: Disclosure) -> anyhow::Result<()> {
    let log = cli.log()?;
    let size = log.size()?;
    ensure!(
        from <= size,
        "cannot resume from record {from}: the log has only {size}, so it is another or an older log"
    );
    let mut out = BufWriter::new(io::stdout().lock());
    log.scan(from..size, |mut entry| {
        entry.content.retain(|content| disclosure.allows(content));
        anyhow::Ok(writeln!(out, "{}", serde_json::to_string(&entry)?)?)
    })?;
    Ok(out.flush()?)
}

pub fn prove(cli: &Cli, seq: u64, disclosure: Disclosure) -> anyhow::Result<()> {
    let log = cli.log()?;
    let mut seqs = BTreeSet::from([seq]);
    for request in requests_of(&log, &log.get(seq)?)? {
        seqs.extend(log.answers(request.hash)?.iter().chain([&request]).map(|stored| stored.record.seq));
    }
    let receipt = Receipt::new(&log, &cli.home.keys(), &seqs, |content| disclosure.allows(content))?;
    Ok(say!("{}", serde_json::to_string(&receipt)?)?)
}

/// The receipt holds only the records that the audit rests on, and of their content only the hunks that it used.
pub fn receipts(cli: &Cli, range: &str, remote: Option<&str>) -> anyhow::Result<()> {
    let (log, git) = (cli.log()?, super::git(cli));
    let mut audit = Audit::open(git.clone(), range)?;
    let roster = log.roster()?;
    if let Some(team) = roster.membership().team().filter(|team| audit.protected.team == Some(team.id())) {
        let own = roster.approvers().iter().map(|approver| approver.key.id()).collect();
        audit.go_by(team.clone(), own, &std::env::current_dir()?)?;
    }
    let mut evidence = audit.evidence();
    let mut signature = None;
    _ = evidence.add(Source::Database(&log), &Demands::default(), Trust::First, |checked| {
        signature = signature.or(checked.statement.map(|_| checked.stored.record.seq));
    })?;
    let mut outcome = audit.run(evidence)?;
    let missing = outcome.rows.iter().filter(|finding| finding.account.status == Status::Unaccounted).count();
    if missing > 0 {
        say!("This log does not account for {}; see `approvald audit {range}`.", count(missing, "protected hunk"))?;
    }
    if outcome.records.is_empty() {
        return Ok(say!("No record of this log bears on {range}, so there is no receipt to make.")?);
    }
    // An audit believes a receipt only if an approver has signed in its log, and the first signature is the first approver's.
    outcome.records.extend(signature);
    let used = |content: &Content| !content.secret && outcome.content.contains(&content.digest());
    let name = receipts::store(&git, log.id(), &Receipt::new(&log, &cli.home.keys(), &outcome.records, used)?)?;
    say!("Stored a receipt for {} in {name}.", count(outcome.rows.len() - missing, "hunk"))?;
    let Some(remote) = remote else { return Ok(say!("Push it with: git push origin {name}")?) };
    // The person's own git, since pushing may need their environment and their terminal. A pre-push hook may be what runs this.
    let mut push = std::process::Command::new("git");
    let pushed =
        push.args(["push", "--quiet", "--no-verify", "--", remote, &name]).status().context("cannot run git")?;
    ensure!(pushed.success(), "git could not push the receipt to {remote}; try again with: git push {remote} {name}");
    Ok(say!("Pushed it to {remote}.")?)
}
