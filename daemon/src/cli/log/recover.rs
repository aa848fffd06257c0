//! The command log recover.

use anyhow::Context;
use approvald_core::settings::Service;
use approvald_log::ssh;
use approvald_schema::approver::Approver;

use crate::anchor::{self, Recovered};
use crate::cli::sign::KeyArgument;
use crate::cli::{Cli, say};
use crate::server::Premises;
use crate::setup::{self, service};
use crate::text::escape;

pub fn run(cli: &Cli, key: &KeyArgument) -> anyhow::Result<()> {
    let Some(found) = anchor::diagnose(&cli.home)? else {
        return Ok(say!("The log is sound, so nothing was changed. If the daemon says otherwise, restart it.")?);
    };
    say!("The log is not sound: {}.", escape(&found.why))?;
    let signer = key.unlock(cli).context("an approver must unlock their key to go on")?;
    let key = ssh::approver_key(signer.public_key())?;
    let approver = match &found.roster.approvers()[..] {
        [] => Approver { name: signer.public_key().comment().to_string(), key },
        enrolled => enrolled.iter().copied().find(|approver| approver.key == key).cloned().context(
            "this key is not an approver's in the part of the log that is sound; give the first approver's, or the recovery key",
        )?,
    };

    let service = setup::installed(&cli.home)?.map_or(Service::Detached, |installed| installed.service);
    service::stop(&service, &cli.home)?;
    let _premises = Premises::take(&cli.home).context("stop the daemon, then try again")?;
    let name = escape(&approver.name);
    let Recovered { evidence, began_anew } = anchor::recover(&cli.home, &found.why, approver)?;
    say!("It is kept as it was in {}.", evidence.display())?;
    if began_anew {
        say!(
            "A new log has begun, with {name} as its only approver. Open requests, grants and standing decisions are gone."
        )?;
        say!("Enrol your other keys and devices again, and tell whoever keeps your checkpoints.")?;
    } else {
        say!("Only its indexes were damaged. They have been rebuilt, and no record was lost.")?;
    }
    Ok(say!("Run `approvald setup` to start the daemon.")?)
}
