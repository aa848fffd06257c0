//! The approver commands.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use approvald_schema::approver::{Approver, ApproverKey};
use approvald_schema::statement::Decision;
use approvald_schema::wire::Query;
use serde_json::json;
use ssh_key::PublicKey;

use super::sign::KeyArgument;
use super::{Cli, pick, print_json, say};
use crate::text::escape;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Enrol an OpenSSH key. An existing approver signs for all but the first
    #[command(after_help = "Example:\n  approvald approver add ~/.ssh/laptop.pub --key ~/.ssh/approver")]
    Add {
        /// The new approver's public key
        #[arg(value_name = "KEY.pub")]
        public_key: PathBuf,
        /// What the log calls this approver [default: the key's comment]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        key: KeyArgument,
    },
    /// List the keys and devices that may approve
    #[command(after_help = "Example:\n  approvald approver list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End an approver's rights, and their unspent grants. Their past approvals still verify
    #[command(after_help = "Example:\n  approvald approver revoke 3fa2")]
    Revoke {
        /// The approver's id, or its start
        id: String,
        #[command(flatten)]
        key: KeyArgument,
    },
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let enrolled: Vec<Approver> = cli.ask(&Query::Approvers)?;
        match self {
            Self::Add { public_key, name, key } => {
                let public = read_public_key(&public_key)?;
                let comment = Some(public.comment().to_string()).filter(|comment| !comment.is_empty());
                let name = name
                    .or(comment)
                    .unwrap_or_else(|| public_key.file_stem().unwrap_or_default().display().to_string());
                let approver = Approver { name, key: approvald_log::ssh::approver_key(&public)? };
                let id = approver.key.id().short();
                if let Some(known) = enrolled.iter().find(|known| known.key == approver.key) {
                    say!("{} is already enrolled as {id}.", escape(&known.name))?;
                } else if enrolled.is_empty() {
                    cli.ask::<()>(&Query::EnrolFirst(approver.clone()))?;
                    say!("Enrolled {} as {id}, the first approver.", escape(&approver.name))?;
                } else {
                    let signer = key.unlock(cli).context("an existing approver must sign for a new one")?;
                    signer.decide(cli, vec![Decision::Enrol { approver }])?;
                }
                Ok(ExitCode::SUCCESS)
            }
            Self::List { json: true } => {
                let with_id = |approver: &Approver| {
                    let mut entry = json!(approver);
                    entry["id"] = json!(approver.key.id());
                    entry
                };
                print_json(&enrolled.iter().map(with_id).collect::<Vec<_>>())
            }
            Self::List { json: false } => {
                for Approver { name, key } in &enrolled {
                    let kind = match key {
                        ApproverKey::Ssh { key } => key.split(' ').next().unwrap_or_default().to_owned(),
                        ApproverKey::Passkey { rp_id, .. } => format!("passkey for {rp_id}"),
                        ApproverKey::Telegram { .. } => "Telegram, attested by the daemon".to_owned(),
                    };
                    say!("{}  {}  ({})", key.id().short(), escape(name), escape(&kind))?;
                }
                Ok(ExitCode::SUCCESS)
            }
            Self::Revoke { id, key } => {
                let id = pick(enrolled, |approver| approver.key.id(), &id, ("approver", "approver list"))?.key.id();
                key.unlock(cli)?.decide(cli, vec![Decision::Revoke { id }])
            }
        }
    }
}

pub fn read_public_key(path: &Path) -> anyhow::Result<PublicKey> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read the key {}", path.display()))?;
    // OpenSSH takes any run of blanks between the fields.
    let fields: Vec<&str> = text.trim_start_matches('\u{feff}').split_whitespace().collect();
    let lines = text.trim().lines().count();
    ensure!(
        lines <= 1,
        "{} has {lines} lines, and a public key has one; give the `.pub` file of one key",
        path.display()
    );
    PublicKey::from_openssh(&fields.join(" "))
        .map_err(|error| anyhow!("{} is not an OpenSSH public key ({error}); give the `.pub` file", path.display()))
}
