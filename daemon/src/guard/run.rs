//! `approvald run`: one long window that answers for the whole worktree.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use approvald_core::process::Process;
use approvald_schema::Time;
use approvald_schema::assessment::Assessment;
use approvald_schema::effect::Effect;
use approvald_schema::request::Shown;
use approvald_schema::wire::{RunReport, Touched};
use parking_lot::Mutex;

use super::ground::Ground;
use super::prepare::prepare;
use super::services::Services;
use super::sites::Sites;
use super::tree::SiteId;
use super::window::{Actor, Run, Window};
use crate::card::relative;

/// A run's report must be whole, so it waits for its checks far longer than a call does.
const PATIENCE: Duration = Duration::from_secs(3600);

/// Held from seeing that a run is alone until its window is open.
static ADMISSION: Mutex<()> = Mutex::new(());

pub struct Asked<'a> {
    pub role: String,
    pub cwd: &'a Path,
    pub command: String,
    pub report_only: bool,
    /// The process id of the `approvald run` that asks.
    pub peer: u32,
}

/// Reads the whole worktree and opens the window. Returns the number by which the run is ended.
pub fn start(services: &Arc<Services>, sites: &Arc<Sites>, asked: Asked<'_>) -> Result<u64> {
    let mut window = window_for(services, asked)?;
    check_alone(services, &window)?;
    let handles = sites.join(&window.ground, true)?;
    window.sites = handles.iter().map(|handle| handle.id).collect();
    for handle in handles.iter().filter(|handle| handle.id != SiteId::Home) {
        prepare(services, &mut sites.lock_to_write(handle, Vec::new())?.tree, &window)?;
        while handle.lock(services)?.scan() {}
        ensure!(!handle.lock(services)?.tree.is_scanning(), "the worktree could not be read; see `approvald status`");
    }
    window.opened = Time::now();
    let window = Arc::new(window);
    {
        let _admission = ADMISSION.lock();
        check_alone(services, &window)?;
        services.windows.add(&window);
    }
    sites.open(&handles, &window, PATIENCE);
    Ok(window.opened.0)
}

fn window_for(services: &Services, Asked { role, cwd, command, report_only, peer }: Asked<'_>) -> Result<Window> {
    let process = Process::find(peer).context("the daemon cannot see the process that asks")?;
    let situation = services.policies.situation_at(cwd, None);
    let workspace = situation.workspace().display();
    ensure!(situation.has_workspace(), "{workspace} is the home or above it; run this in a project");
    let defined = situation.defined_roles();
    ensure!(
        defined.contains(&role),
        "{workspace} has no role {role:?}{}; define it as [roles.NAME] in .approvald.toml or config.toml",
        if defined.is_empty() { String::new() } else { format!(", only {}", defined.join(", ")) }
    );
    let above = calls_above(services, peer);
    let was_judged = above.iter().any(|window| assumes(window, &role));
    let limits = above.iter().filter(|_| !was_judged).map(|window| window.situation.clone()).collect();
    let callers = above.iter().filter(|window| mentions_approvald(window)).filter_map(|window| match &window.actor {
        Actor::Call { agent, key } => Some((agent.session.clone(), key.clone())),
        Actor::Run(_) => None,
    });
    // The role binds the process for as long as it lives, and it ends at once if the run is refused.
    services.policies.start_run(&process, &role);
    let (situation, assessment) = (services.policies.situation_at(cwd, Some(peer)), Assessment::default());
    let (touched, unchecked) = Default::default();
    let run = Run { report_only, process, callers: callers.collect(), limits, touched, unchecked };
    let mut ground = Ground::of(&services.worktrees, &situation, cwd, &assessment, false);
    ground.areas.iter_mut().take(1).for_each(|workspace| workspace.whole = true);
    let (tool, cwd) = ("approvald run".to_owned(), cwd.to_string_lossy().into_owned());
    Ok(Window::new(Actor::Run(run), Shown { tool, command, cwd, ..Shown::default() }, situation, assessment, ground))
}

/// The open calls of the agents below whose hosts the process lies.
fn calls_above(services: &Services, pid: u32) -> Vec<Arc<Window>> {
    let hosted: Vec<_> = Process::ancestry(pid).flat_map(|process| services.agents.hosted_by(&process)).collect();
    let mut windows = services.windows.open();
    windows.retain(|window| window.agent().is_some_and(|agent| hosted.iter().any(|it| it.session == agent.session)));
    windows
}

/// Whether the call was seen to take the role, so that policy or a person has let it.
fn assumes(window: &Window, wanted: &str) -> bool {
    window.assessment.effects().any(|effect| matches!(effect, Effect::AssumeRole { role } if role == wanted))
}

fn mentions_approvald(window: &Window) -> bool {
    window.assessment.parts.iter().flat_map(|part| &part.words).any(|word| Path::new(word).ends_with("approvald"))
}

/// A run puts back whatever falls outside its role, so another agent's work would go too.
fn check_alone(services: &Services, window: &Window) -> Result<()> {
    let Some(run) = window.run().filter(|run| !run.report_only) else { return Ok(()) };
    let workspace = window.situation.workspace();
    let advice = "wait for it, use another worktree, or add --report-only";
    let is_caller = |session: &str| run.callers.iter().any(|(caller, _)| caller == session);
    let mut live = services.agents.live().into_iter();
    if let Some(other) = live.find(|live| Path::new(&live.worktree) == workspace && !is_caller(&live.agent.session)) {
        let (host, session) = (other.agent.host, other.agent.session);
        bail!("another agent is live in {} ({host}, session {session}); {advice}", workspace.display());
    }
    let open = services.windows.open();
    let there = open.iter().filter(|other| other.situation.workspace() == workspace).filter_map(|other| other.run());
    let is_above = |other: &Run| Process::ancestry(run.process.pid).any(|above| above.pid == other.process.pid);
    if let Some(other) = there.filter(|other| other.process.is_alive()).find(|other| !is_above(other)) {
        bail!("another run is live in {} (process {}); {advice}", workspace.display(), other.process.pid);
    }
    Ok(())
}

pub fn end(services: &Services, sites: &Sites, number: u64, peer: u32) -> Result<RunReport> {
    let is_it =
        |window: &Arc<Window>| window.opened.0 == number && window.run().is_some_and(|run| run.process.pid == peer);
    let window = services.windows.open().into_iter().find(is_it);
    let window = window.context("the daemon has restarted since it began; see `approvald pending`")?;
    services.windows.shut(&window);
    sites.end(std::slice::from_ref(&window), PATIENCE);
    services.policies.end_run(peer);
    let (run, worktree) = (window.run().context("it is no run")?, window.situation.workspace().to_string_lossy());
    let name = |touched: &Touched| Touched { path: relative(&worktree, &touched.path).to_owned(), ..touched.clone() };
    let (touched, unchecked) = (run.touched.lock().values().map(name).collect(), run.unchecked.lock().clone());
    Ok(RunReport { worktree: worktree.into_owned(), touched, unchecked })
}
