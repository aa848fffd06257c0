//! The command team pair.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use approvald_schema::Time;
use approvald_schema::team::Act;
use approvald_schema::wire::Applicant;
use console::style;

use super::{Which, sign};
use crate::cli::sign::{KeyArgument, Signer};
use crate::cli::web::{Pairing, refuse};
use crate::cli::{Cli, say};
use crate::team::Client;
use crate::team::protocol::{self, Invitation};
use crate::web::{address, link};

const LIFETIME: Duration = Duration::from_secs(300);

pub const EXAMPLES: &str = "\
It keeps running until the device has made its passkey, and then signs that the passkey is yours.
Exits 0 if a device was paired, and 1 if none was.

Example:
  approvald team pair";

#[derive(Debug, clap::Args)]
pub struct Pair {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    key: KeyArgument,
}

impl Pair {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let signer = self.key.unlock(cli)?;
        let (client, _) = self.which.visit(cli, &signer)?;
        let (secret, until) = (link::Secret::random()?, Time::now().plus(LIFETIME));
        let invite = secret.invite();
        let protocol::Pairing { origin, mut applicant } = client.post("invitations", &Invitation { invite, until })?;
        let origin = address::origin(&address::public(&origin)?);
        address::carries_passkeys(&origin)
            .context("start the hub with --public-url, as the HTTPS address of its inbox")?;
        Pairing { origin: origin.clone(), lifetime: LIFETIME, open: false }.show(&secret.link(&origin))?;
        while applicant.is_none() && Time::now() < until {
            applicant = client.poll::<protocol::Pairing>(&format!("invitations/{invite}"))?.applicant;
        }
        let enrolled = match applicant {
            Some(applicant) => enrol(&client, &signer, &secret, &applicant, &origin),
            None => refuse("The link has expired; run `approvald team pair` for another."),
        };
        client.post::<()>(&format!("invitations/{invite}/end"), &())?;
        Ok(if enrolled? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn enrol(
    client: &Client,
    signer: &Signer,
    secret: &link::Secret,
    applicant: &Applicant,
    origin: &str,
) -> anyhow::Result<bool> {
    if !secret.vouches_for(applicant) {
        return refuse("The passkey that arrived did not come from this link: something on the way changed it.");
    }
    let approver = link::approver(applicant, secret.invite(), origin)?;
    let (name, id) = (approver.name.clone(), approver.key.id().short());
    client.post::<()>("passkeys", &sign(signer, client.team, Act::Passkey { approver })?.signed)?;
    say!("{} {name} as {id}. Its inbox is {origin}", style("Paired").green().bold())?;
    Ok(true)
}
