//! Setup's first approver and recovery key.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use approvald_log::ssh;
use approvald_schema::approver::Approver;
use approvald_schema::statement::Decision;
use approvald_schema::wire::Query;
use console::Term;
use ssh_key::PublicKey;

use super::{Cli, aside, at_terminal, step};
use crate::cli::approvers::read_public_key;
use crate::cli::sign::{self, Signer, default_key};
use crate::setup::keys::{self, RECOVERY};

const TRIES: usize = 3;

#[derive(Debug, clap::Args)]
pub struct Enrolment {
    /// Approve with this OpenSSH private key [default: a new one, keys/approver in the home]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Read the key's passphrase from the first line of this file, not from the terminal
    #[arg(long, value_name = "FILE", conflicts_with = "no_passphrase")]
    passphrase_file: Option<PathBuf>,
    /// Give the new key no passphrase. Any program that can read it can then approve
    #[arg(long, conflicts_with = "key")]
    no_passphrase: bool,
    /// Enrol this public key for recovery [default: a new key, to be moved off the machine]
    #[arg(long, value_name = "KEY.pub", conflicts_with = "no_recovery")]
    recovery_key: Option<PathBuf>,
    /// Enrol no recovery key
    #[arg(long)]
    no_recovery: bool,
}

/// All that enrolling needs from the person, gathered before anything is changed.
pub struct Prepared<'a> {
    options: &'a Enrolment,
    path: PathBuf,
    key: Key,
    recovery: Recovery,
}

enum Key {
    Unlocked(Box<Signer>),
    New {
        passphrase: Option<String>,
    },
    /// There is nothing to sign.
    NotNeeded,
}

enum Recovery {
    Given(PublicKey),
    New,
    None,
}

impl Enrolment {
    pub fn prepare(&self, cli: &Cli, enrolled: &[Approver]) -> anyhow::Result<Prepared<'_>> {
        let path = self.key.clone().unwrap_or_else(|| default_key(cli));
        // A home that has lost its log still has its recovery key.
        let earlier = keys::public_path(&keys::recovery_path(&cli.home));
        let earlier = Some(&earlier).filter(|path| enrolled.is_empty() && !self.no_recovery && path.exists());
        let recovery = match self.recovery_key.as_ref().or(earlier) {
            Some(path) => {
                Some(read_public_key(path)?).filter(|key| !holds(enrolled, key)).map_or(Recovery::None, Recovery::Given)
            }
            None if enrolled.is_empty() && !self.no_recovery => Recovery::New,
            None => Recovery::None,
        };
        let key = if !enrolled.is_empty() && matches!(recovery, Recovery::None) {
            Key::NotNeeded
        } else if self.key.is_some() || path.exists() || !enrolled.is_empty() {
            let signer = self.unlock(&path)?;
            ssh::approver_key(signer.0.public_key()).with_context(|| format!("{} cannot approve", path.display()))?;
            Key::Unlocked(Box::new(signer))
        } else {
            Key::New { passphrase: self.new_passphrase()? }
        };
        Ok(Prepared { options: self, path, key, recovery })
    }

    fn unlock(&self, path: &Path) -> anyhow::Result<Signer> {
        let Some(passphrase) = self.given_passphrase()? else { return Signer::unlock(path) };
        let key = sign::read_private_key(path)?;
        let unlocked = if key.is_encrypted() { key.decrypt(passphrase) } else { Ok(key) };
        unlocked
            .map(Signer)
            .map_err(|_| anyhow!("the passphrase in --passphrase-file does not unlock {}", path.display()))
    }

    fn given_passphrase(&self) -> anyhow::Result<Option<String>> {
        let Some(path) = &self.passphrase_file else { return Ok(None) };
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read the passphrase in {}", path.display()))?;
        let line = text.trim_start_matches('\u{feff}').lines().next().filter(|line| !line.is_empty());
        let line = line.with_context(|| {
            format!("{} starts with no passphrase; for a key without one, give --no-passphrase", path.display())
        })?;
        Ok(Some(line.to_owned()))
    }

    fn new_passphrase(&self) -> anyhow::Result<Option<String>> {
        if self.no_passphrase || self.passphrase_file.is_some() {
            return self.given_passphrase();
        }
        let term = Term::stderr();
        ensure!(
            at_terminal() && term.is_term(),
            "there is no terminal to ask for a passphrase at; give --passphrase-file FILE, --key FILE or --no-passphrase"
        );
        term.write_line("You approve with a key. Its passphrase is what keeps an agent from approving for you.")?;
        let ask = |question: &str| term.write_str(question).and_then(|()| term.read_secure_line());
        for _ in 0..TRIES {
            let passphrase = ask("New passphrase: ")?;
            if passphrase.is_empty() {
                term.write_line("It cannot be empty. To do without one, run `approvald setup --no-passphrase`.")?;
            } else if passphrase == ask("Once more: ")? {
                return Ok(Some(passphrase));
            } else {
                term.write_line("The two differ.")?;
            }
        }
        bail!("no passphrase was chosen, and nothing was changed; run `approvald setup` again")
    }
}

impl Prepared<'_> {
    /// The daemon must be running. Afterwards the approver's key is unlocked, if it had to be.
    pub fn finish(&mut self, cli: &Cli) -> anyhow::Result<()> {
        let shown = self.path.display();
        if let Key::New { passphrase } = &self.key {
            let key = keys::generate(&self.path, &own_name(), passphrase.as_deref())?;
            self.key = Key::Unlocked(Box::new(Signer(key)));
        }
        let enrolled: Vec<Approver> = cli.ask(&Query::Approvers)?;
        let Key::Unlocked(signer) = &self.key else {
            let names: Vec<&str> = enrolled.iter().map(|approver| approver.name.as_str()).collect();
            step("Approvers", format!("already enrolled: {}", names.join(", ")));
            return Ok(());
        };
        if enrolled.is_empty() {
            let public = signer.0.public_key();
            let name = Some(public.comment().to_string()).filter(|name| !name.is_empty()).unwrap_or_else(own_name);
            cli.ask::<()>(&Query::EnrolFirst(Approver { name: name.clone(), key: ssh::approver_key(public)? }))?;
            step("Approver", format!("{name}, with the key {shown}"));
            if self.options.key.is_some() {
                aside(format!("Name it when you answer: approvald review --key {shown}"));
            } else if self.options.no_passphrase {
                aside("It has no passphrase, so a program that reads it can approve.");
            }
        }
        let enrol = |public: &PublicKey| {
            let approver = Approver { name: RECOVERY.to_owned(), key: ssh::approver_key(public)? };
            signer.submit(cli, vec![Decision::Enrol { approver }]).context("the recovery key was not enrolled")
        };
        match &self.recovery {
            Recovery::Given(public) => enrol(public).map(|_| step("Recovery", "your key is enrolled"))?,
            Recovery::New => {
                let (path, passphrase) = (keys::recovery_path(&cli.home), keys::recovery_passphrase()?);
                enrol(keys::generate(&path, RECOVERY, Some(&passphrase))?.public_key())?;
                step("Recovery", format!("{}, with the passphrase {passphrase}", path.display()));
                aside("Write that down, since it is stored nowhere, and move the key off this machine.");
            }
            Recovery::None => {}
        }
        Ok(())
    }

    pub fn into_signer(self) -> anyhow::Result<Signer> {
        match self.key {
            Key::Unlocked(signer) => Ok(*signer),
            Key::New { .. } | Key::NotNeeded => self.options.unlock(&self.path),
        }
    }

    pub fn is_unlocked(&self) -> bool {
        matches!(self.key, Key::Unlocked(_))
    }
}

fn holds(enrolled: &[Approver], key: &PublicKey) -> bool {
    ssh::approver_key(key).is_ok_and(|key| enrolled.iter().any(|approver| approver.key == key))
}

fn own_name() -> String {
    std::env::var("USER").ok().filter(|name| !name.is_empty()).unwrap_or_else(|| "approver".to_owned())
}
