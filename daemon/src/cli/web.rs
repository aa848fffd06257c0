//! The command pair.

use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use approvald_schema::Time;
use approvald_schema::statement::Decision;
use approvald_schema::wire::{Addresses, Applicant, Query, WebQuery};
use console::style;
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};

use super::render::roughly;
use super::sign::{KeyArgument, Signer};
use super::{Cli, say};
use crate::web::{address, link};

const LIFETIME: &str = "5m";

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Pair a phone or browser with the inbox, by a QR code or link that works once
    #[command(after_help = "It keeps running until the device has made its passkey, and then signs that passkey's \
                            enrolment.\nExits 0 if a device was paired, and 1 if none was.\n\n\
                            Examples:\n  approvald pair\n  approvald pair --local --open")]
    Pair {
        /// Pair a browser on this machine, at localhost, although public_url is set
        #[arg(long)]
        local: bool,
        /// Open the link in this machine's browser
        #[arg(long)]
        open: bool,
        /// How long the link lasts, up to an hour
        #[arg(long, value_name = "TIME", default_value = LIFETIME, value_parser = humantime::parse_duration)]
        expires: Duration,
        #[command(flatten)]
        key: KeyArgument,
    },
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let Self::Pair { local, open, expires, key } = self;
        ensure!(expires <= link::LONGEST, "--expires is more than an hour, which is the longest that a link may last");
        let origin = origin(cli, local)?;
        let paired = Pairing { origin, lifetime: expires, open }.run(cli, &key.unlock(cli)?)?;
        Ok(if paired { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Opens a pairing link in this machine's browser, and waits for its passkey. False if none was enrolled.
pub fn pair_local_browser(cli: &Cli, signer: &Signer) -> anyhow::Result<bool> {
    Pairing { origin: origin(cli, true)?, lifetime: humantime::parse_duration(LIFETIME)?, open: true }.run(cli, signer)
}

fn origin(cli: &Cli, local: bool) -> anyhow::Result<String> {
    let Addresses { direct, public } = cli.ask(&Query::Web(WebQuery::Addresses))?;
    let origin = public.filter(|_| !local).unwrap_or(direct);
    address::carries_passkeys(&origin).map_err(|why| {
        let config = cli.home.config();
        anyhow::anyhow!(
            "{why}.\nPut the inbox behind an HTTPS proxy, such as `tailscale serve`, and set public_url in {} to its \
             address.\nWith no HTTPS address, use Telegram: see `approvald notify --help`.",
            config.display()
        )
    })?;
    Ok(origin)
}

pub struct Pairing {
    pub origin: String,
    pub lifetime: Duration,
    pub open: bool,
}

impl Pairing {
    fn run(&self, cli: &Cli, signer: &Signer) -> anyhow::Result<bool> {
        let secret = link::Secret::random()?;
        let (invite, until) = (secret.invite(), Time::now().plus(self.lifetime));
        signer.submit(cli, vec![Decision::Invite { token: invite, until }])?;
        let ask = || cli.ask::<Option<Applicant>>(&Query::Web(WebQuery::Applicant { invite }));
        let mut applicant = ask()?;
        self.show(&secret.link(&self.origin))?;
        while applicant.is_none() && Time::now() < until {
            applicant = ask()?;
        }
        let enrolled = match applicant {
            Some(applicant) => self.enrol(cli, signer, &secret, &applicant),
            None => refuse("The link has expired; run `approvald pair` for another."),
        };
        cli.ask::<()>(&Query::Web(WebQuery::TurnAway { invite }))?;
        enrolled
    }

    pub fn show(&self, link: &str) -> anyhow::Result<()> {
        if !self.open {
            say!("{}\n", qr_code(link)?)?;
        }
        say!("{}\n", style(link).bold())?;
        say!(
            "The link works once, for {}. Whoever opens it can approve, so keep it to yourself.",
            roughly(self.lifetime)
        )?;
        if !self.open && url::Url::parse(link)?.host_str() == Some("localhost") {
            say!(
                "It is for a browser on this machine. A phone needs an HTTPS address, set as public_url in config.toml."
            )?;
        }
        if self.open {
            let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
            let mut command = std::process::Command::new(opener);
            match command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
                // An opener may last as long as the browser does.
                Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
                Err(error) => say!("Open it yourself, since {opener} did not start: {error}")?,
            }
        }
        Ok(say!("Waiting for the device's passkey…")?)
    }

    fn enrol(&self, cli: &Cli, signer: &Signer, secret: &link::Secret, applicant: &Applicant) -> anyhow::Result<bool> {
        if !secret.vouches_for(applicant) {
            return refuse("The passkey that arrived did not come from this link: something on the way changed it.");
        }
        let approver = link::approver(applicant, secret.invite(), &self.origin)?;
        // An opened link has been on a command line, where any program of this user's could read it and be first.
        if self.open && !confirm(&hex::encode(applicant.mac.first_chunk::<3>().context("the MAC is too short")?))? {
            return refuse("If that was not your browser, another program on this machine used the link.");
        }
        let (name, id) = (approver.name.clone(), approver.key.id().short());
        signer.submit(cli, vec![Decision::Enrol { approver }])?;
        say!("{} {name} as {id}. Its inbox is {}", style("Paired").green().bold(), self.origin)?;
        Ok(true)
    }
}

pub fn refuse(why: &str) -> anyhow::Result<bool> {
    say!("{} {why}", style("Not paired.").red().bold())?;
    Ok(false)
}

fn confirm(code: &str) -> anyhow::Result<bool> {
    say!("Does your browser show the code {}? [y/N]", style(code).bold())?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// The blocks are the light modules. Colour makes that true on a light terminal too.
fn qr_code(link: &str) -> anyhow::Result<String> {
    let code =
        QrCode::with_error_correction_level(link, EcLevel::L).ok().context("the link is too long for a QR code")?;
    let blocks = code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    let lines: Vec<String> = blocks.lines().map(|line| style(line).color256(231).on_color256(16).to_string()).collect();
    Ok(lines.join("\n"))
}
