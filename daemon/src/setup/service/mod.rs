//! Starts and stops the daemon, through the system's service manager where there is one.

mod definition;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, bail, ensure};
use approvald_core::process::Process;
use approvald_core::settings::{self, Service};
use approvald_core::situation::StateFile;
use approvald_core::{Home, client};
use approvald_schema::Digest;
use approvald_schema::state::Shared;
use approvald_schema::wire::{Query, Status};
use rustix::process::{Pid, Signal};

use super::change::Change;
use super::hook::VERSION;
use super::lasting;

/// How long the daemon may take to start or to stop.
const PATIENCE: Duration = Duration::from_secs(60);

/// How long launchd may take to unload the service.
const UNLOADING: Duration = Duration::from_secs(10);

const POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Manager {
    /// A systemd user unit
    Systemd,
    /// A launchd agent
    Launchd,
    /// A background process, which lasts until the machine restarts
    Detached,
}

impl Manager {
    pub fn detect() -> Self {
        if cfg!(target_os = "macos") {
            Self::Launchd
        } else if systemctl(&["show-environment"]).is_ok() {
            Self::Systemd
        } else {
            Self::Detached
        }
    }

    /// Each home has a service of its own.
    pub fn service(self, home: &Home, user_home: &Path) -> Service {
        let digest = Digest::of(home.dir().as_os_str().as_encoded_bytes()).short();
        let name = if *home == Home::usual(user_home) { "approvald".to_owned() } else { format!("approvald-{digest}") };
        match self {
            Self::Systemd => Service::Systemd { unit: user_home.join(format!(".config/systemd/user/{name}.service")) },
            Self::Launchd => Service::Launchd { plist: user_home.join(format!("Library/LaunchAgents/{name}.plist")) },
            Self::Detached => Service::Detached,
        }
    }
}

/// Where a daemon that systemd does not run writes its log.
pub fn log_file(home: &Home) -> PathBuf {
    home.dir().join("daemon.log")
}

/// The file that defines `service` as it should be, with what it now holds.
pub fn definition(service: &Service, home: &Home) -> anyhow::Result<Option<Change>> {
    let (path, text) = match service {
        Service::Systemd { unit } => (unit, definition::unit(&lasting::daemon(home)?, home)?),
        Service::Launchd { plist } => (plist, definition::plist(name(plist), &lasting::daemon(home)?, home)?),
        Service::Detached => return Ok(None),
    };
    let before = settings::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some(Change { path: path.clone(), before, after: Some(text.into_bytes()), managed: false }))
}

/// A daemon that takes this long over its status is wedged.
pub fn status(home: &Home) -> Result<Status, client::Error> {
    let deadline = Instant::now() + Duration::from_secs(10);
    client::Connection::send(home, &Query::Status, None, deadline)?.answer(Some(deadline))
}

/// Whether the daemon runs this very program, and not one that it has replaced.
pub fn is_current(home: &Home, status: &Status) -> bool {
    let written = lasting::daemon(home).ok().and_then(|path| path.metadata().ok()?.modified().ok());
    let (started, now) = (UNIX_EPOCH + Duration::from_millis(status.started.0 + 1), SystemTime::now());
    let is_copied = lasting::outdated(home).is_ok_and(|outdated| outdated.is_empty());
    status.version == VERSION && is_copied && written.is_none_or(|written| written < started || written > now)
}

/// Leaves the daemon of this release running under `service`. Returns whether it had to be started.
pub fn ensure_running(service: &Service, home: &Home) -> anyhow::Result<bool> {
    let definition = definition(service, home)?;
    let defined = definition.as_ref().is_none_or(|change| change.before == change.after);
    if defined && status(home).is_ok_and(|status| is_current(home, &status)) && is_active(service) {
        return Ok(false);
    }
    // A daemon that works is not stopped for a manager that does not.
    if let Service::Systemd { .. } = service {
        systemctl(&["show-environment"])?;
    }
    restart(service, home).map(|()| true)
}

/// Whether the hook knows every one of the guard's files that is not in its usual place.
pub fn knows_displaced(home: &Home, user_home: &Path) -> bool {
    let published = StateFile::shared(home).read::<Shared>().ok().flatten().unwrap_or_default().displaced;
    settings::displaced(home, user_home).iter().all(|file| published.contains(file))
}

pub fn restart(service: &Service, home: &Home) -> anyhow::Result<()> {
    stop(service, home)?;
    definition(service, home)?.as_ref().map(Change::apply).transpose()?;
    let mut child = None;
    let see = match service {
        Service::Systemd { unit } => {
            systemctl(&["daemon-reload"])?;
            systemctl(&["enable", "--now", name(unit)])?;
            format!("`journalctl --user -u {}`", name(unit))
        }
        Service::Launchd { plist } => {
            bootstrap(plist)?;
            log_file(home).display().to_string()
        }
        Service::Detached => {
            child = Some(detach(home)?);
            log_file(home).display().to_string()
        }
    };
    let deadline = Instant::now() + PATIENCE;
    while status(home).is_err() {
        if child.as_mut().is_some_and(|child| !matches!(child.try_wait(), Ok(None))) {
            let log = std::fs::read_to_string(log_file(home)).unwrap_or_default();
            bail!("the daemon stopped at once, saying \"{}\"; see {see}", log.lines().last().unwrap_or_default());
        }
        ensure!(Instant::now() < deadline, "the daemon was started but does not answer; see {see}");
        std::thread::sleep(POLL);
    }
    Ok(())
}

/// launchd goes on unloading a service after `bootout` has returned, and until then refuses to load it again.
fn bootstrap(plist: &Path) -> anyhow::Result<()> {
    let deadline = Instant::now() + UNLOADING;
    loop {
        match run("launchctl", &["bootstrap", &launchd_domain(), super::text_of(plist)?]) {
            Err(_) if Instant::now() < deadline => std::thread::sleep(POLL * 10),
            result => return result.map(drop),
        }
    }
}

/// Stops the daemon and takes its service away.
pub fn remove(service: &Service, home: &Home) -> anyhow::Result<()> {
    stop(service, home)?;
    let Some(definition) = definition(service, home)?.filter(|change| change.before.is_some()) else { return Ok(()) };
    // Where the manager cannot be reached, removing the file is all that there is to do.
    if let Service::Systemd { unit } = service {
        _ = systemctl(&["disable", name(unit)]);
    }
    Change { after: None, ..definition }.apply()?;
    if let Service::Systemd { .. } = service {
        _ = systemctl(&["daemon-reload"]);
    }
    Ok(())
}

/// Whether the manager runs the service now and will start it again at the next login.
pub fn is_active(service: &Service) -> bool {
    match service {
        Service::Systemd { unit } => {
            ["is-active", "is-enabled"].iter().all(|verb| systemctl(&[verb, name(unit)]).is_ok())
        }
        Service::Launchd { plist } => run("launchctl", &["print", &launchd_target(plist)]).is_ok(),
        Service::Detached => true,
    }
}

/// Whether systemd keeps the person's services running after they log out. `None` if it does not say.
pub fn lingers() -> Option<bool> {
    let user = rustix::process::getuid().as_raw().to_string();
    Some(run("loginctl", &["show-user", &user, "--property=Linger", "--value"]).ok()?.trim() == "yes")
}

pub fn stop(service: &Service, home: &Home) -> anyhow::Result<()> {
    let running = listener(home);
    // These fail if the service is not loaded, and the signal then reaches a daemon that was started by hand.
    match service {
        Service::Systemd { unit } => _ = systemctl(&["stop", name(unit)]),
        Service::Launchd { plist } => _ = run("launchctl", &["bootout", &launchd_target(plist)]),
        Service::Detached => {}
    }
    let Some(daemon) = running.filter(Process::is_alive) else { return Ok(()) };
    let pid = i32::try_from(daemon.pid).ok().and_then(Pid::from_raw).context("the daemon has no process id")?;
    // A daemon that was suspended hears nothing until it is continued.
    [Signal::TERM, Signal::CONT].into_iter().for_each(|signal| _ = rustix::process::kill_process(pid, signal));
    let deadline = Instant::now() + PATIENCE;
    while daemon.is_alive() {
        ensure!(Instant::now() < deadline, "the daemon does not stop; end it with `kill -9 {}`", daemon.pid);
        std::thread::sleep(POLL);
    }
    Ok(())
}

/// The process behind the socket. The kernel names it, so it may speak any version of the protocol, or be wedged.
fn listener(home: &Home) -> Option<Process> {
    let (address, _dir) = client::socket_address(home).ok()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().ok()?;
    let peer = runtime.block_on(async { tokio::net::UnixStream::connect(address).await?.peer_cred() }).ok()?;
    Process::find(peer.pid()?.try_into().ok()?)
}

#[expect(unsafe_code, reason = "the standard library has no stable way to start a process in a session of its own")]
fn detach(home: &Home) -> anyhow::Result<Child> {
    let path = log_file(home);
    let log = File::options().create(true).append(true).mode(0o600).open(&path);
    let log = log.with_context(|| format!("cannot write {}", path.display()))?;
    let mut command = Command::new(lasting::daemon(home)?);
    command.arg("--home").arg(home.dir()).arg("serve").current_dir("/");
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    // SAFETY: setsid is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    command.spawn().context("cannot start the daemon")
}

/// The unit's or label's name, from its file's.
fn name(definition: &Path) -> &str {
    definition.file_stem().and_then(|name| name.to_str()).unwrap_or_default()
}

fn launchd_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn launchd_target(plist: &Path) -> String {
    format!("{}/{}", launchd_domain(), name(plist))
}

fn systemctl(args: &[&str]) -> anyhow::Result<String> {
    run("systemctl", &[&["--user"], args].concat())
}

fn run(program: &str, args: &[&str]) -> anyhow::Result<String> {
    let failed = |why: &str| {
        anyhow::anyhow!("`{program} {}` failed ({}); `--service detached` does without it", args.join(" "), why.trim())
    };
    let output =
        Command::new(program).args(args).stdin(Stdio::null()).output().map_err(|error| failed(&error.to_string()))?;
    ensure!(output.status.success(), failed(&String::from_utf8_lossy(&output.stderr)));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
