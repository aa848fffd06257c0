//! `approvald setup`.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use approvald_core::settings::{Installed, InstalledHost, Layer, Places, Scope, Service};
use approvald_schema::approver::{Approver, ApproverKey};
use approvald_schema::event::Host;
use approvald_schema::wire::Query;

use super::confine;
use super::enrol::Enrolment;
use super::{Cli, apply, aside, at_terminal, host_name, rehearsal, step};
use crate::cli::sign::Signer;
use crate::cli::{review, say, web};
use crate::setup::change::Change;
use crate::setup::hook::Hook;
use crate::setup::plan::{CLAUDE_WRAPPER, CODEX_TTY, Plan};
use crate::setup::probe::Probe;
use crate::setup::service::{self, Manager};
use crate::setup::{self, doctor, moved};

pub const EXAMPLES: &str = "\
Examples:
  approvald setup
  approvald setup --host claude --host codex
  approvald setup --key ~/.ssh/id_ed25519
  approvald setup --managed
  approvald setup --print --portable --host claude
  approvald setup --confine
  approvald setup --passphrase-file secret.txt --service detached </dev/null";

const NEW_CONFIG: &str = "\
# approvald's settings. The defaults are shown.

# How long a call is held for your answer before it is parked.
# wait = \"5m\"

# Where the browser inbox listens.
# listen = \"127.0.0.1:7457\"
";

#[derive(Debug, Default, clap::Args)]
pub struct Setup {
    /// Guard this agent; may be repeated [default: every one that is found]
    #[arg(long = "host", value_name = "NAME", value_parser = host_name(), value_delimiter = ',')]
    hosts: Vec<Host>,
    /// Use the agents' administrator-owned settings, which neither a project nor a flag can override. Asks for sudo
    #[arg(long)]
    managed: bool,
    /// Register the hook by names that are the same on every machine, for settings that machines share
    #[arg(long, conflicts_with = "managed")]
    portable: bool,
    /// Print what would go into each agent's settings, and change nothing
    #[arg(long)]
    print: bool,
    /// Treat this folder as / for administrator-owned settings
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// What runs the daemon [default: what ran it before, or else what this system has]
    #[arg(long, value_name = "KIND")]
    service: Option<Manager>,
    #[command(flatten)]
    enrolment: Enrolment,
    #[command(flatten)]
    confinement: confine::Flags,
    /// Skip the checks and the test request at the end
    #[arg(long)]
    no_test: bool,
    /// The machine is to join a team with a token, and so gets no approver.
    #[arg(skip)]
    unattended: bool,
}

/// Starts the daemon and installs the hook. An error unless the hook is then on.
pub fn without_approver(cli: &Cli, hosts: Vec<Host>) -> anyhow::Result<()> {
    let setup = Setup { hosts, service: Some(Manager::Detached), unattended: true, ..Setup::default() };
    ensure!(setup.run(cli)? == ExitCode::SUCCESS, "the hook is not on, so nothing was run");
    Ok(())
}

struct Planned {
    hosts: Vec<InstalledHost>,
    changes: Vec<Change>,
    /// The hosts that are left as they are, each with the file that cannot be written.
    read_only: Vec<(Host, PathBuf)>,
    /// Files whose hook named a home that is not on this machine.
    inherited: Vec<PathBuf>,
}

impl Setup {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        // Everything that can be refused is, before anything is changed.
        refuse_sudo(cli)?;
        let program = Hook::beside_this_program()?;
        Hook::check(&program).map_err(|error| anyhow!("{error}; {}", Hook::REINSTALL))?;
        let mut hook = Hook::new(program, &cli.home, setup::config(&cli.home)?.wait.0);
        hook.portable = self.portable;
        let mut earlier = setup::installed(&cli.home)?;
        let root = self.root.as_deref().or(earlier.as_ref().map(|earlier| earlier.root.as_path()));
        let root = std::path::absolute(root.unwrap_or(Path::new("/")))?;
        let places = setup::places(&cli.user_home, &root);
        earlier.iter_mut().for_each(|earlier| moved::follow(earlier, &cli.home, &cli.user_home, &places));
        let records = earlier.as_ref().map_or(&[][..], |earlier| &earlier.hosts);
        if self.print {
            hook.confines = self.confinement.would_be_on(cli, earlier.as_ref())?;
            return print(&hook, &self.layers(&places, records), records);
        }
        self.plan(&hook, &places, records)?;
        let choice = self.confinement.choose(cli, earlier.as_ref())?;
        hook.confines = choice.is_on();
        self.plan(&hook, &places, records)?;
        let first = (!self.unattended && !cli.home.database().exists())
            .then(|| self.enrolment.prepare(cli, &[]))
            .transpose()?;

        create_home(cli)?;
        setup::git::record(&cli.home, &cli.user_home)?;
        setup::lasting::renew_copies(&cli.home)?;
        let service = self.start(cli, earlier.as_ref().map(|earlier| &earlier.service))?;
        let mut installed = Installed {
            version: Installed::VERSION,
            hook: hook.program.clone(),
            root,
            service,
            hosts: records.to_vec(),
            confined: earlier.as_ref().and_then(|earlier| earlier.confined.clone()),
        };
        setup::record(&cli.home, Some(&installed))?;
        let mut enrolment = match first {
            None if self.unattended
                || cli.log()?.roster()?.membership().joined().is_some_and(|(_, own)| own.by_token) =>
            {
                None
            }
            None => Some(self.enrolment.prepare(cli, &cli.ask::<Vec<Approver>>(&Query::Approvers)?)?),
            prepared => prepared,
        };
        enrolment.iter_mut().try_for_each(|enrolment| enrolment.finish(cli))?;

        // Planned again, since a running agent may have written its settings while the person typed.
        let Planned { hosts, changes, read_only, inherited } = self.plan(&hook, &places, records)?;
        installed.hosts = hosts;
        if !read_only.is_empty() || installed.hosts.iter().any(|record| hook.in_layer(&record.layer()).portable) {
            setup::links::make(&hook)?;
        }
        if choice.is_on() {
            setup::confinement::link(&cli.home, &setup::lasting::path(&cli.home, &setup::confinement::wrapper()?))?;
        } else {
            approvald_core::confinement::Trace::discard_all(&cli.home);
        }
        installed.confined = choice.is_made().then(|| confined_hosts(&hook, &installed.hosts));
        setup::record(&cli.home, Some(&installed))?;
        apply(cli, &changes)?;
        if !service::knows_displaced(&cli.home, &cli.user_home) {
            service::restart(&installed.service, &cli.home)?;
        }
        let is_current = |record: &&InstalledHost| read_only.iter().all(|(host, _)| *host != record.host);
        installed.hosts.iter().filter(is_current).for_each(|record| describe(record, &changes));
        for file in inherited {
            aside(format!("{} named a home that is not here. If machines share it, use --portable.", file.display()));
        }
        self.caveats(&installed, &places);
        choice.describe(&installed);
        if !read_only.is_empty() {
            read_only.iter().for_each(|(host, file)| advise_on_read_only(*host, file));
            return Ok(ExitCode::FAILURE);
        }
        self.confinement.check(&installed)?;
        if self.no_test {
            return Ok(ExitCode::SUCCESS);
        }
        if !prove(cli, &installed)? {
            return Ok(ExitCode::FAILURE);
        }
        let Some(enrolment) = enrolment else { return Ok(ExitCode::SUCCESS) };
        match installed.hosts.first().filter(|_| at_terminal()) {
            Some(record) if enrolment.is_unlocked() || confirm("Answer a test request?")? => {
                let signer = enrolment.into_signer()?;
                rehearsal::run(cli, &Probe::new(&record.layer(), &hook)?, &signer)?;
                offer_browser(cli, &signer)?;
            }
            Some(_) => {}
            None => aside("Run `approvald setup` in a terminal to answer a test request."),
        }
        step("Next", "Restart your agents. Answer them in `approvald review`, or run `approvald pair` for a phone.");
        Ok(ExitCode::SUCCESS)
    }

    /// The files that are to hold the hook. Whatever was set up before stays so.
    fn layers(&self, places: &Places, records: &[InstalledHost]) -> Vec<Layer> {
        let mut hosts = if self.hosts.is_empty() { setup::detect(places) } else { self.hosts.clone() };
        if self.hosts.is_empty() {
            hosts.extend(records.iter().map(|record| record.host).filter(|_| self.managed));
        }
        if hosts.is_empty() && records.is_empty() {
            hosts.push(Host::Claude);
        }
        let was_managed = |host: Host| records.iter().any(|record| record.host == host && record.managed);
        let target = |host: Host| places.target(host, self.managed || was_managed(host)).or(places.target(host, false));
        let mut layers: Vec<Layer> = hosts.into_iter().filter_map(target).collect();
        // Left beside a managed one, the hook would fire twice.
        let is_replaced = |record: &InstalledHost| {
            !record.managed
                && layers.iter().any(|layer| layer.kind.host() == record.host && layer.scope == Scope::Managed)
        };
        let kept: Vec<Layer> = records.iter().filter(|record| !is_replaced(record)).map(InstalledHost::layer).collect();
        layers.extend(kept);
        layers.sort_by_key(|layer| (layer.kind.host(), layer.path.clone()));
        layers.dedup();
        layers
    }

    fn plan(&self, hook: &Hook, places: &Places, records: &[InstalledHost]) -> anyhow::Result<Planned> {
        let (layers, mut plan) = (self.layers(places, records), Plan::default());
        for record in records.iter().filter(|record| !layers.contains(&record.layer())) {
            plan.remove(&hook.home, &record.layer(), Some(record))?;
        }
        let (mut hosts, mut read_only) = (Vec::new(), Vec::new());
        for layer in &layers {
            let (earlier, mut trial) = (records.iter().find(|record| record.file == layer.path), Plan::default());
            trial.install(hook, layer, earlier)?;
            match trial.changes()?.into_iter().find(Change::is_read_only) {
                Some(change) => {
                    read_only.push((layer.kind.host(), change.path));
                    hosts.extend(earlier.cloned());
                }
                None => hosts.push(plan.install(hook, layer, earlier)?),
            }
        }
        let inherited = std::mem::take(&mut plan.inherited);
        let mut changes = plan.changes()?;
        // The old hook goes only once the new one is in place.
        changes.sort_by_key(|change| !change.managed);
        Ok(Planned { hosts, changes, read_only, inherited })
    }

    fn start(&self, cli: &Cli, earlier: Option<&Service>) -> anyhow::Result<Service> {
        let service = match (self.service, earlier) {
            (None, Some(earlier)) => earlier.clone(),
            (manager, _) => manager.unwrap_or_else(Manager::detect).service(&cli.home, &cli.user_home),
        };
        if let Some(earlier) = earlier.filter(|earlier| **earlier != service) {
            service::remove(earlier, &cli.home)?;
        }
        if moved::has_daemon_from_before(&cli.home) {
            service::stop(&service, &cli.home)?;
        }
        let state = if service::ensure_running(&service, &cli.home)? { "started" } else { "already running" };
        match &service {
            Service::Systemd { unit } => {
                step("Daemon", format!("{state}, as {}", unit.display()));
                if service::lingers() != Some(true) {
                    aside("It stops when you log out. To keep it running: loginctl enable-linger");
                }
            }
            Service::Launchd { plist } => step("Daemon", format!("{state}, as {}", plist.display())),
            Service::Detached => {
                step("Daemon", format!("{state}, in the background"));
                aside("Nothing starts it after a reboot: run `approvald setup` then.");
            }
        }
        Ok(service)
    }

    fn caveats(&self, installed: &Installed, places: &Places) {
        if self.hosts.is_empty() && setup::detect(places).iter().all(|host| *host == Host::Claude) {
            aside("No other agent was found. Run `approvald setup` again after installing one.");
        }
        if self.managed {
            step("Managed", "These settings apply to every account on this machine, and name your home.");
            if installed.hosts.iter().any(|record| record.host == Host::OpenCode) {
                aside("OpenCode has no managed hooks, so its plugin stays in your own folder.");
            }
        }
    }
}

fn print(hook: &Hook, layers: &[Layer], records: &[InstalledHost]) -> anyhow::Result<ExitCode> {
    for layer in layers {
        let mut plan = Plan::default();
        let record = plan.install(hook, layer, records.iter().find(|record| record.file == layer.path))?;
        for (file, excerpt) in plan.excerpts(&record)? {
            say!("# {}: {}\n{excerpt}", record.host, crate::text::escape(&file.to_string_lossy()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn advise_on_read_only(host: Host, file: &Path) {
    step(host, format!("not set up, since {} is read-only", file.display()));
    aside(format!(
        "Put what `approvald setup --print --portable --host {}` prints where that file is made,",
        host.name()
    ));
    aside("and run `approvald setup` again. Or use `approvald setup --managed`.");
}

/// Claude Code is confined only if each of its settings files got the wrapper.
fn confined_hosts(hook: &Hook, records: &[InstalledHost]) -> Vec<Host> {
    let is_wrapped = |record: &InstalledHost| {
        record.host != Host::Claude || record.added.iter().any(|added| added.key == CLAUDE_WRAPPER)
    };
    let is_confined = |host: &Host| {
        let mut own = records.iter().filter(|record| record.host == *host).peekable();
        hook.confines && own.peek().is_some() && own.all(is_wrapped)
    };
    approvald_core::confinement::HOSTS.into_iter().filter(is_confined).collect()
}

/// Under sudo the home and keys would become root's, out of the person's reach.
pub fn refuse_sudo(cli: &Cli) -> anyhow::Result<()> {
    let through_sudo =
        std::env::var_os("SUDO_UID").is_some_and(|user| user != "0") && rustix::process::geteuid().is_root();
    ensure!(
        !through_sudo || cli.home.dir().metadata().is_ok_and(|home| std::os::unix::fs::MetadataExt::uid(&home) == 0),
        "run this as yourself, without sudo: it asks for sudo where it needs it. To guard root's own agents, create {} first",
        cli.home.dir().display()
    );
    Ok(())
}

fn confirm(question: &str) -> std::io::Result<bool> {
    Ok(review::yes_or_no(question)? == Some(true))
}

/// Setup has succeeded whatever comes of this.
fn offer_browser(cli: &Cli, signer: &Signer) -> anyhow::Result<()> {
    let enrolled: Vec<Approver> = cli.ask(&Query::Approvers)?;
    let paired = enrolled.iter().any(|approver| matches!(approver.key, ApproverKey::Passkey { .. }));
    if !paired
        && confirm("Pair a browser on this machine, to answer there too?")?
        && let Err(error) = web::pair_local_browser(cli, signer)
    {
        step("Browser", format!("not paired: {error:#}"));
    }
    Ok(())
}

fn create_home(cli: &Cli) -> anyhow::Result<()> {
    let dir = cli.home.dir();
    let created = fs::create_dir_all(dir.parent().unwrap_or(dir))
        .and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(cli.home.keys()))
        .and_then(|()| fs::set_permissions(dir, Permissions::from_mode(0o700)));
    created.with_context(|| format!("cannot create {}; choose another folder with --home", dir.display()))?;
    // Later, a new config.toml would have to be trusted.
    if !cli.home.database().exists() && !cli.home.config().exists() {
        Change { path: cli.home.config(), before: None, after: Some(NEW_CONFIG.into()), managed: false }.apply()?;
    }
    step("Home", dir.display());
    Ok(())
}

fn describe(record: &InstalledHost, changes: &[Change]) {
    let changed = |path: &Path| changes.iter().any(|change| change.path == path);
    let state = if changed(&record.file) { "hook written to" } else { "hook already in" };
    step(record.host, format!("{state} {}", record.file.display()));
    if let Some(added) = record.added.iter().find(|added| added.key == CODEX_TTY && changed(&added.file)) {
        aside(format!(
            "Terminal sessions are off in {}, since no hook sees what is typed into one.",
            added.file.display()
        ));
    }
}

/// Sends each host's canary, and shows whatever else would keep its hook from running.
fn prove(cli: &Cli, installed: &Installed) -> anyhow::Result<bool> {
    let mut checks = doctor::examine_hosts(&cli.home, &cli.user_home, installed)?;
    checks.retain(|check| matches!(check.state, doctor::State::Warn | doctor::State::Fail));
    let sound = checks.iter().all(|check| check.state != doctor::State::Fail);
    step("Check", if sound { "each installed hook denied a canary" } else { "the hook is installed, but not on:" });
    for check in checks {
        aside(check.detail);
        aside(format!("  next: {}", check.fix.unwrap_or_default()));
    }
    Ok(sound)
}
