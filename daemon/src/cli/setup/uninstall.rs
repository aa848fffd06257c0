//! `approvald uninstall`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use approvald_core::settings::{Layer, Service};
use approvald_schema::event::Host;

use super::install::refuse_sudo;
use super::{Cli, apply, aside, host_name, step};
use crate::setup;
use crate::setup::plan::Plan;
use crate::setup::service::{self, Manager};

pub const EXAMPLES: &str = "\
Examples:
  approvald uninstall
  approvald uninstall --host cursor";

#[derive(Debug, clap::Args)]
pub struct Uninstall {
    /// Only take the hook out of this agent, and leave the daemon running; may be repeated
    #[arg(long = "host", value_name = "NAME", value_parser = host_name(), value_delimiter = ',')]
    hosts: Vec<Host>,
    /// Treat this folder as / for administrator-owned settings [default: the one given to setup]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

impl Uninstall {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        refuse_sudo(cli)?;
        let mut installed = setup::installed(&cli.home)?;
        let root = self.root.as_deref().or(installed.as_ref().map(|installed| installed.root.as_path()));
        let places = setup::places(&cli.user_home, root.unwrap_or(Path::new("/")));
        let records = installed.as_ref().map_or(&[][..], |installed| &installed.hosts);
        let chosen = |host: Host| self.hosts.is_empty() || self.hosts.contains(&host);

        // The usual files are searched too, for a hook that the record has lost or never had.
        let usual = Host::ALL.into_iter().flat_map(|host| [true, false].map(|managed| places.target(host, managed)));
        let mut layers: Vec<Layer> = usual.flatten().chain(records.iter().map(|record| record.layer())).collect();
        layers.retain(|layer| chosen(layer.kind.host()));
        layers.sort_by_key(|layer| layer.path.clone());
        layers.dedup();
        let mut plan = Plan::default();
        for layer in &layers {
            plan.remove(&cli.home, layer, records.iter().find(|record| record.file == layer.path))?;
        }
        let mut changes = plan.changes()?;
        if let Some(change) = changes.iter().find(|change| change.is_read_only()) {
            let file = change.path.display();
            anyhow::bail!(
                "{file} is read-only. Nothing was changed. Take the hook out where that file is made, then run this again"
            );
        }
        // sudo may take a while, and a running Claude Code keeps its hook if it reloads while the record names it.
        changes.sort_by_key(|change| !change.managed);
        apply(cli, &changes)?;
        if let Some(installed) = &mut installed {
            installed.hosts.retain(|record| !chosen(record.host));
            // With no host left, it is offered again and not taken for turned off.
            installed.confined.take_if(|hosts| !hosts.is_empty() && hosts.iter().all(|host| chosen(*host)));
            installed.confined.iter_mut().for_each(|hosts| hosts.retain(|host| !chosen(*host)));
            setup::record(&cli.home, Some(installed))?;
        }
        for layer in layers.iter().filter(|layer| changes.iter().any(|change| change.path == layer.path)) {
            step(layer.kind.host(), format!("hook removed from {}", layer.path.display()));
        }
        if changes.is_empty() {
            step("Hooks", "none was installed for this home");
        }
        if !self.hosts.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }

        let defined = |service: &Service| {
            service::definition(service, &cli.home).is_ok_and(|file| file.is_some_and(|file| file.before.is_some()))
        };
        let found = [Manager::Systemd, Manager::Launchd].map(|manager| manager.service(&cli.home, &cli.user_home));
        let service = installed.map(|installed| installed.service).or(found.into_iter().find(defined));
        service::remove(&service.unwrap_or(Service::Detached), &cli.home)?;
        setup::links::remove(&cli.home)?;
        setup::record(&cli.home, None)?;
        step("Daemon", "stopped");
        if cli.home.dir().exists() {
            step("Kept", format!("the log, keys and saved work in {}", cli.home.dir().display()));
        }
        aside("Restart your agents: one that is running may keep the hook, and is then denied whatever needs you.");
        Ok(ExitCode::SUCCESS)
    }
}
