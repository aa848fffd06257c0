//! `setup`'s choice of confinement.

use anyhow::{Context, ensure};
use approvald_core::confinement::{CLAUDE_PREFIX, HOSTS};
use approvald_core::settings::Installed;
use approvald_schema::confinement::Confinement;
use approvald_schema::event::Host;

use super::{Cli, aside, at_terminal, step};
use crate::cli::review;
use crate::setup::confinement::{self, Enforced};

const QUESTION: &str = "Confine your agents' shell calls, so that the kernel stops what no hook can read?";

#[derive(Debug, Default, clap::Args)]
pub struct Flags {
    /// Run the agents' shell calls confined [default: in a new home, wherever it works]
    #[arg(long)]
    confine: bool,
    /// Run them unconfined
    #[arg(long, conflicts_with = "confine")]
    no_confine: bool,
}

pub enum Choice {
    /// With what the probe found, which may have failed since it was turned on.
    On(anyhow::Result<Enforced>),
    Off,
    /// It works here, and the person has not said.
    Offered,
    Impossible(anyhow::Error),
}

impl Flags {
    /// Changes nothing.
    pub fn choose(&self, cli: &Cli, earlier: Option<&Installed>) -> anyhow::Result<Choice> {
        self.choose_asking(cli, earlier, at_terminal())
    }

    /// What an unattended setup would choose.
    pub fn would_be_on(&self, cli: &Cli, earlier: Option<&Installed>) -> anyhow::Result<bool> {
        Ok(self.choose_asking(cli, earlier, false)?.is_on())
    }

    fn choose_asking(&self, cli: &Cli, earlier: Option<&Installed>, may_ask: bool) -> anyhow::Result<Choice> {
        let was_on = earlier.and_then(|earlier| earlier.confined.as_ref()).map(|hosts| !hosts.is_empty());
        if self.no_confine || (was_on == Some(false) && !self.confine) {
            return Ok(Choice::Off);
        }
        let probed = confinement::wrapper().and_then(|wrapper| confinement::probe(&wrapper));
        if self.confine {
            return Ok(Choice::On(Ok(probed.context("shell calls cannot be confined here. Nothing was changed")?)));
        }
        Ok(match probed {
            probed if was_on == Some(true) => Choice::On(probed),
            Err(cause) => Choice::Impossible(cause),
            Ok(enforced) if !cli.home.database().exists() && enforced.level == Confinement::Full => {
                Choice::On(Ok(enforced))
            }
            Ok(enforced) if may_ask => match review::yes_or_no(QUESTION)? {
                Some(true) => Choice::On(Ok(enforced)),
                Some(false) => Choice::Off,
                None => Choice::Offered,
            },
            Ok(_) => Choice::Offered,
        })
    }

    /// Fails if the person asked for it and no host got it.
    pub fn check(&self, installed: &Installed) -> anyhow::Result<()> {
        let is_met = !self.confine || HOSTS.into_iter().any(|host| installed.confines(host));
        ensure!(is_met, "the hook is installed, but none of these agents' shell calls can be confined");
        Ok(())
    }
}

impl Choice {
    pub fn is_on(&self) -> bool {
        matches!(self, Self::On(_))
    }

    pub fn is_made(&self) -> bool {
        matches!(self, Self::On(_) | Self::Off)
    }

    pub fn describe(&self, installed: &Installed) {
        const WHAT: &str = "Confinement";
        let enforced = match self {
            Self::Off => return step(WHAT, "off; `approvald setup --confine` turns it on"),
            Self::Offered => return step(WHAT, "off, and it works here: run `approvald setup --confine`"),
            Self::Impossible(cause) => return step(WHAT, format!("off, since {cause:#}")),
            Self::On(Err(cause)) => return step(WHAT, format!("turned on, but it does not work: {cause:#}")),
            Self::On(Ok(enforced)) => enforced,
        };
        let mut hosts: Vec<_> = installed.hosts.iter().map(|record| record.host).collect();
        hosts.dedup();
        let (confined, free): (Vec<_>, Vec<_>) = hosts.into_iter().partition(|host| installed.confines(*host));
        match confined.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => step(WHAT, "off"),
            names => step(WHAT, format!("the shell calls of {names} are {}", enforced.level.words())),
        }
        for gap in enforced.gaps().into_iter().filter(|_| !confined.is_empty()) {
            aside(format!("A confined program can still {gap}."));
        }
        for host in confined.iter().filter(|host| **host != Host::Claude) {
            aside(format!("A list of allowed commands in {host} needs one more entry: see docs/confinement.md#hosts."));
        }
        for host in free {
            aside(match HOSTS.contains(&host) {
                true => format!(
                    "{host} is not confined: it has a `{CLAUDE_PREFIX}` of yours, its settings are portable, or the \
                     home's path holds ` -`."
                ),
                false => format!("{host} is not confined, since it has no sound way to wrap a call."),
            });
        }
    }
}
