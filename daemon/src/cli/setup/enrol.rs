//! Setup's first approver and recovery key.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use approvald_core::git::Git;
use approvald_log::ssh;
use approvald_schema::approver::Approver;
use approvald_schema::statement::Decision;
use approvald_schema::wire::Query;
use console::Term;
use ssh_key::PublicKey;

use super::{Cli, aside, at_terminal, step};
use crate::cli::approvers::read_public_key;
use crate::cli::passphrase::ask;
use crate::cli::say;
use crate::cli::sign::{Signer, default_key};
use crate::setup::keys::{self, RECOVERY};
use crate::text::escape;

const TRIES: usize = 3;
const NAME_CHARS: usize = 100;

#[derive(Debug, Default, clap::Args)]
pub struct Enrolment {
    /// What the log calls you [default: your key's comment, or git's user.name and this machine's name]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    name: Option<String>,
    /// Approve with this OpenSSH private key, or through ssh-agent with this .pub file [default: a new key,
    /// keys/approver in the home]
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
    /// For the first approver.
    name: String,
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
        let (key, name) = if !enrolled.is_empty() && matches!(recovery, Recovery::None) {
            (Key::NotNeeded, String::new())
        } else if self.key.is_some() || path.exists() || !enrolled.is_empty() {
            let signer = self.unlock(&path)?;
            ssh::approver_key(signer.public_key()).with_context(|| format!("{} cannot approve", path.display()))?;
            let comment = signer.public_key().comment().to_string();
            let name = if enrolled.is_empty() { self.name(cli, &comment)? } else { comment };
            (Key::Unlocked(Box::new(signer)), name)
        } else {
            let name = self.name(cli, "")?;
            (Key::New { passphrase: self.new_passphrase()? }, name)
        };
        Ok(Prepared { options: self, path, name, key, recovery })
    }

    /// Asks, if there is a terminal. `comment` is that of a key which the person already has.
    fn name(&self, cli: &Cli, comment: &str) -> anyhow::Result<String> {
        if let Some(name) = &self.name {
            return Ok(name.clone());
        }
        let usual = parse_name(comment).unwrap_or_else(|_| own_name(cli));
        let term = Term::stderr();
        if !at_terminal() || !term.is_term() {
            return Ok(usual);
        }
        for _ in 0..TRIES {
            term.write_str(&format!("Your name, as the log and audits will show it [{}]: ", escape(&usual)))?;
            let mut typed = String::new();
            std::io::stdin().read_line(&mut typed)?;
            match parse_name(&typed) {
                _ if typed.trim().is_empty() => return Ok(usual),
                Ok(name) => return Ok(name),
                Err(why) => term.write_line(&format!("That will not do: {why}."))?,
            }
        }
        bail!("no name was chosen, and nothing was changed; run `approvald setup` again")
    }

    fn unlock(&self, path: &Path) -> anyhow::Result<Signer> {
        let Some(passphrase) = self.given_passphrase()? else { return Signer::unlock(path) };
        Signer::unlock_by(path, |key| {
            key.decrypt(passphrase)
                .map_err(|_| anyhow!("the passphrase in --passphrase-file does not unlock {}", path.display()))
        })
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
            let key = keys::generate(&self.path, &self.name, passphrase.as_deref())?;
            self.key = Key::Unlocked(Box::new(Signer::Key(Box::new(key))));
        }
        let enrolled: Vec<Approver> = cli.ask(&Query::Approvers)?;
        let Key::Unlocked(signer) = &self.key else {
            let names: Vec<&str> = enrolled.iter().map(|approver| approver.name.as_str()).collect();
            step("Approvers", format!("already enrolled: {}", names.join(", ")));
            return Ok(());
        };
        if enrolled.is_empty() {
            let (public, name) = (signer.public_key(), &self.name);
            cli.ask::<()>(&Query::EnrolFirst(Approver { name: name.clone(), key: ssh::approver_key(public)? }))?;
            step("Approver", format!("{name}, with the key {shown}"));
            if self.options.key.is_some() {
                aside(format!("Name it when you answer: approvald review --key {shown}"));
            } else if self.options.no_passphrase {
                aside("It has no passphrase, so a program that reads it can approve.");
            }
            if signer.signs_unseen() {
                aside("An agent can reach ssh-agent too. Add the key with `ssh-add -c`, so that each use asks you.");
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
                step("Recovery", format!("{}, with this passphrase:", path.display()));
                _ = say!("\n{passphrase}\n");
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

fn parse_name(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("it is empty".to_owned()),
        RECOVERY => Err("that is the recovery key's name".to_owned()),
        name if name.chars().count() > NAME_CHARS || name.contains(char::is_control) => {
            Err(format!("a name is one line of at most {NAME_CHARS} characters"))
        }
        name => Ok(name.to_owned()),
    }
}

/// Such as "Dev on laptop", since one person has a key on each of their machines.
fn own_name(cli: &Cli) -> String {
    let by_git = Git::new(&cli.user_home, &cli.user_home).args(["config", "--get", "user.name"]).text().ok();
    let person = by_git.into_iter().chain(std::env::var("USER").ok()).find_map(|name| parse_name(&name).ok());
    let person = person.unwrap_or_else(|| "approver".to_owned());
    let by_uname = || std::process::Command::new("/usr/bin/uname").arg("-n").output().map(|output| output.stdout);
    let node = std::fs::read("/proc/sys/kernel/hostname").or_else(|_| by_uname()).unwrap_or_default();
    match String::from_utf8_lossy(&node).trim().split('.').next() {
        None | Some("") => person,
        Some(machine) => format!("{person} on {machine}"),
    }
}
