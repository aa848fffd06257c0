//! Checks that approvald is on, and says what it could not check.

mod confinement;
mod daemon;
mod files;
mod host;
mod off_switches;

use std::path::{Path, PathBuf};

use approvald_core::settings::{Installed, Places};
use approvald_core::{Home, client};
use approvald_schema::config::Config;
use approvald_schema::event::Host;
use approvald_schema::wire::Status;
use serde::Serialize;

use super::hook::Hook;

const SETUP: &str = "run `approvald setup`";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Checked, and sound.
    Ok,
    /// Nothing is known either way.
    Unchecked,
    /// approvald is on, with a weakness.
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Check {
    /// `approvald`, or a value of `--host`.
    pub subject: &'static str,
    pub check: &'static str,
    pub state: State,
    pub detail: String,
    /// The next step, for every state but `Ok`.
    pub fix: Option<String>,
}

/// Collects the checks of one subject after another.
struct Report {
    subject: &'static str,
    checks: Vec<Check>,
}

impl Report {
    fn ok(&mut self, check: &'static str, detail: impl Into<String>) {
        self.checks.push(Check { subject: self.subject, check, state: State::Ok, detail: detail.into(), fix: None });
    }

    fn note(&mut self, state: State, check: &'static str, detail: impl Into<String>, fix: impl Into<String>) {
        self.checks.push(Check { subject: self.subject, check, state, detail: detail.into(), fix: Some(fix.into()) });
    }

    fn fail(&mut self, check: &'static str, detail: impl Into<String>, fix: impl Into<String>) {
        self.note(State::Fail, check, detail, fix);
    }

    /// Adds `Ok` if `look` finds nothing to note, and returns whether it found nothing.
    fn ok_unless(&mut self, check: &'static str, detail: impl Into<String>, look: impl FnOnce(&mut Self)) -> bool {
        let before = self.checks.len();
        look(self);
        let clean = self.checks.len() == before;
        if clean {
            self.ok(check, detail);
        }
        clean
    }
}

/// What every check may look at.
struct Patient<'a> {
    home: &'a Home,
    user_home: &'a Path,
    places: Places,
    /// The current folder and those above it, up to its repository's root.
    projects: Vec<PathBuf>,
    installed: Option<Installed>,
    status: Result<Status, client::Error>,
    config: anyhow::Result<Config>,
    hook: Hook,
}

impl<'a> Patient<'a> {
    fn here(&self) -> &Path {
        self.projects.first().map_or(self.user_home, |dir| dir)
    }

    fn new(
        home: &'a Home,
        user_home: &'a Path,
        root: Option<&Path>,
        installed: Option<Installed>,
    ) -> anyhow::Result<Self> {
        let root = root.or(installed.as_ref().map(|installed| installed.root.as_path())).unwrap_or(Path::new("/"));
        let config = super::config(home);
        let wait = config.as_ref().map_or_else(|_| Config::default().wait, |config| config.wait).0;
        Ok(Self {
            home,
            user_home,
            places: super::places(user_home, root),
            projects: projects(&std::env::current_dir().unwrap_or_default()),
            status: super::service::status(home),
            hook: Hook::new(Hook::beside_this_program()?, home, wait),
            installed,
            config,
        })
    }
}

/// The hosts that are set up, apart from any project.
pub fn examine_hosts(home: &Home, user_home: &Path, installed: &Installed) -> anyhow::Result<Vec<Check>> {
    let patient = Patient { projects: Vec::new(), ..Patient::new(home, user_home, None, Some(installed.clone()))? };
    let mut report = Report { subject: "approvald", checks: Vec::new() };
    let hosts = Host::ALL.into_iter().filter(|host| installed.hosts.iter().any(|record| record.host == *host));
    hosts.for_each(|host| host::check(&mut report, &patient, host));
    Ok(report.checks)
}

/// Without `only`, every host that is set up or found on this machine.
pub fn examine(home: &Home, user_home: &Path, root: Option<&Path>, only: &[Host]) -> anyhow::Result<Vec<Check>> {
    let mut report = Report { subject: "approvald", checks: Vec::new() };
    let installed = super::installed(home).unwrap_or_else(|error| {
        report.fail("record", error.root_cause().to_string(), error.to_string());
        None
    });
    let patient = Patient::new(home, user_home, root, installed)?;
    if home.dir().is_dir() {
        daemon::check(&mut report, &patient);
        files::check(&mut report, &patient);
        confinement::check(&mut report, &patient);
    } else {
        report.fail("home", format!("{} does not exist", home.dir().display()), format!("{SETUP}, or give --home"));
    }

    let found = super::detect(&patient.places);
    let set_up = |host: &Host| patient.installed.iter().flat_map(|all| &all.hosts).any(|one| one.host == *host);
    let wanted = |host: &Host| if only.is_empty() { found.contains(host) || set_up(host) } else { only.contains(host) };
    let hosts: Vec<Host> = Host::ALL.into_iter().filter(wanted).collect();
    if hosts.is_empty() {
        report.fail("hosts", "no coding agent is set up, and none was found", "run `approvald setup --host NAME`");
    }
    for host in hosts {
        host::check(&mut report, &patient, host);
    }
    Ok(report.checks)
}

fn projects(cwd: &Path) -> Vec<PathBuf> {
    let depth = cwd.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
    cwd.ancestors().take(depth + 1).map(Path::to_owned).collect()
}
