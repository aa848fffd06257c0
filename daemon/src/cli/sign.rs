//! Signs decisions with an approver's OpenSSH key.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, anyhow, bail, ensure};
use approvald_log::ssh;
use approvald_schema::statement::{Decision, Signed};
use approvald_schema::wire::{Decided, Query};
use console::Term;
use ssh_key::{Algorithm, PrivateKey, PublicKey, SshSig};

use super::approvers::read_public_key;
use super::{Cli, passphrase, say, ssh_agent};
use crate::ledger;
use crate::text::escape;

const PASSPHRASE_TRIES: usize = 3;

#[derive(Clone, Debug, clap::Args)]
pub struct KeyArgument {
    /// Your OpenSSH private key, or its .pub file to sign through ssh-agent [default: the one that setup made]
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
        false => "give a private key, or the `.pub` file of a key that ssh-agent holds",
    };
    PrivateKey::from_openssh(text.trim())
        .map_err(|error| anyhow!("{name} is not an OpenSSH private key ({error}); {advice}"))
}

/// A key that is ready to sign.
pub enum Signer {
    /// Decrypted.
    Key(Box<PrivateKey>),
    InAgent(PublicKey),
    /// The file holds only a handle to a key in a device, which `ssh-keygen` knows how to reach.
    Hardware {
        handle: PathBuf,
        public: PublicKey,
    },
}

impl Signer {
    /// Asks at the terminal for the passphrase, if the key has one.
    pub fn unlock(path: &Path) -> anyhow::Result<Self> {
        Self::unlock_by(path, |key| ask_for_passphrase(path, key))
    }

    /// `decrypt` is called for a private key that has a passphrase.
    pub fn unlock_by(
        path: &Path,
        decrypt: impl FnOnce(&PrivateKey) -> anyhow::Result<PrivateKey>,
    ) -> anyhow::Result<Self> {
        if let Ok(public) = read_public_key(path) {
            return Self::in_agent(path, public);
        }
        let key = read_private_key(path)?;
        Ok(match key.is_encrypted() {
            _ if is_hardware(key.public_key()) => {
                Self::Hardware { handle: path.to_owned(), public: key.public_key().clone() }
            }
            true => Self::Key(Box::new(decrypt(&key)?)),
            false => Self::Key(Box::new(key)),
        })
    }

    fn in_agent(path: &Path, public: PublicKey) -> anyhow::Result<Self> {
        let advice = || {
            format!(
                "{} is a public key, so it signs through ssh-agent; or give the file without `.pub`",
                path.display()
            )
        };
        let private = path.with_extension("");
        let is_held = ssh_agent::holds(&public).with_context(advice)?;
        ensure!(
            is_held,
            "ssh-agent does not hold {}; run `ssh-add -c {}`, or give the file without `.pub`",
            path.display(),
            private.display()
        );
        Ok(Self::InAgent(public))
    }

    pub fn public_key(&self) -> &PublicKey {
        match self {
            Self::Key(key) => key.public_key(),
            Self::InAgent(public) | Self::Hardware { public, .. } => public,
        }
    }

    /// Whether any program that reaches ssh-agent can have it sign, unless the agent asks first.
    pub fn signs_unseen(&self) -> bool {
        matches!(self, Self::InAgent(public) if !is_hardware(public))
    }

    pub fn sign(&self, statement: String) -> anyhow::Result<Signed> {
        let signature = match self {
            Self::Key(key) => return Ok(ssh::sign(key, statement)?),
            Self::InAgent(public) => {
                if is_hardware(public) {
                    Term::stderr().write_line("Touch your hardware key.")?;
                }
                ssh_agent::sign(public, &ssh::message(&statement)?)?
            }
            Self::Hardware { handle, .. } => sign_by_keygen(handle, &statement)?.signature().clone(),
        };
        Ok(ssh::signed_elsewhere(self.public_key(), statement, signature)?)
    }

    /// Signs one statement, made here from the log itself. Returns what came of each decision.
    pub fn submit(&self, cli: &Cli, decisions: Vec<Decision>) -> anyhow::Result<Vec<Decided>> {
        cli.ask(&Query::Decide(self.sign(ledger::draft(&cli.log()?, decisions)?)?))
    }

    /// Submits, and prints what came of it.
    pub fn decide(&self, cli: &Cli, decisions: Vec<Decision>) -> anyhow::Result<ExitCode> {
        report(&self.submit(cli, decisions)?)
    }
}

/// Prints what came of some decisions.
pub fn report(decided: &[Decided]) -> anyhow::Result<ExitCode> {
    decided.iter().try_for_each(|each| say!("{}", escape(&each.text)))?;
    Ok(if decided.iter().any(|each| each.failed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn is_hardware(key: &PublicKey) -> bool {
    matches!(key.algorithm(), Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256)
}

fn ask_for_passphrase(path: &Path, key: &PrivateKey) -> anyhow::Result<PrivateKey> {
    let (name, term) = (path.display(), Term::stderr());
    ensure!(term.is_term(), "{name} has a passphrase, and there is no terminal to ask for it at");
    for _ in 0..PASSPHRASE_TRIES {
        match key.decrypt(passphrase::ask(&format!("Passphrase for {name}: "))?) {
            Ok(key) => return Ok(key),
            Err(_) => term.write_line("That passphrase is wrong.")?,
        }
    }
    bail!("{name} stays locked, so nothing was signed")
}

/// `ssh-keygen` asks at the terminal for the passphrase, the PIN and the touch.
fn sign_by_keygen(handle: &Path, statement: &str) -> anyhow::Result<SshSig> {
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-Y", "sign", "-n", ssh::NAMESPACE, "-f"]).arg(handle).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut keygen = keygen.spawn().context("a hardware key signs through ssh-keygen, which cannot be started")?;
    let handed = keygen.stdin.take().map(|mut input| input.write_all(statement.as_bytes()));
    let output = keygen.wait_with_output()?;
    ensure!(output.status.success(), "ssh-keygen did not sign with {}, so nothing was decided", handle.display());
    handed.transpose()?;
    SshSig::from_pem(output.stdout).map_err(|error| anyhow!("ssh-keygen's signature cannot be read ({error})"))
}
