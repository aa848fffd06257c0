//! Signs decisions with an approver's OpenSSH key.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail, ensure};
use approvald_log::ssh;
use approvald_schema::statement::Decision;
use approvald_schema::wire::{Decided, Query};
use console::Term;
use ssh_key::PrivateKey;

use super::{Cli, say};
use crate::ledger;
use crate::text::escape;

const PASSPHRASE_TRIES: usize = 3;

#[derive(Clone, Debug, clap::Args)]
pub struct KeyArgument {
    /// Your OpenSSH private key [default: the one that setup made]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
}

impl KeyArgument {
    pub fn unlock(&self, cli: &Cli) -> anyhow::Result<Signer> {
        let default = default_key(cli);
        ensure!(
            self.key.is_some() || default.exists(),
            "there is no key at {}; give yours with --key",
            default.display()
        );
        Signer::unlock(self.key.as_deref().unwrap_or(&default))
    }
}

pub fn default_key(cli: &Cli) -> PathBuf {
    cli.home.keys().join("approver")
}

/// Still encrypted, if it has a passphrase.
pub fn read_private_key(path: &Path) -> anyhow::Result<PrivateKey> {
    let name = path.display();
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read the key {name}"))?;
    let advice = match text.contains("PRIVATE KEY-----") {
        true => "`ssh-keygen -p -f FILE` converts a key from an older format",
        false => "give the file without `.pub`",
    };
    PrivateKey::from_openssh(text.trim())
        .map_err(|error| anyhow!("{name} is not an OpenSSH private key ({error}); {advice}"))
}

/// Holds a decrypted key.
pub struct Signer(pub PrivateKey);

impl Signer {
    /// Asks at the terminal for the passphrase, if the key has one.
    pub fn unlock(path: &Path) -> anyhow::Result<Self> {
        let name = path.display();
        let key = read_private_key(path)?;
        if !key.is_encrypted() {
            return Ok(Self(key));
        }
        let term = Term::stderr();
        ensure!(term.is_term(), "{name} has a passphrase, and there is no terminal to ask for it at");
        for _ in 0..PASSPHRASE_TRIES {
            term.write_str(&format!("Passphrase for {name}: "))?;
            match key.decrypt(term.read_secure_line()?) {
                Ok(key) => return Ok(Self(key)),
                Err(_) => term.write_line("That passphrase is wrong.")?,
            }
        }
        bail!("{name} stays locked, so nothing was signed")
    }

    /// Signs one statement, made here from the log itself. Returns what came of each decision.
    pub fn submit(&self, cli: &Cli, decisions: Vec<Decision>) -> anyhow::Result<Vec<Decided>> {
        let signed = ssh::sign(&self.0, ledger::draft(&cli.log()?, decisions)?)?;
        cli.ask(&Query::Decide(signed))
    }

    /// Submits, and prints what came of it.
    pub fn decide(&self, cli: &Cli, decisions: Vec<Decision>) -> anyhow::Result<ExitCode> {
        let decided = self.submit(cli, decisions)?;
        decided.iter().try_for_each(|each| say!("{}", escape(&each.text)))?;
        Ok(if decided.iter().any(|each| each.failed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
