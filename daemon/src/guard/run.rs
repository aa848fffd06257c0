//! `approvald run`: one long window that answers for the whole worktree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use approvald_core::process::Process;
use approvald_schema::assessment::Assessment;
use approvald_schema::request::Shown;
use approvald_schema::wire::{Fate, RunReport, Touch, Touched};
use approvald_schema::{Digest, Time};
use parking_lot::Mutex;

use super::pending::Occasion;
use super::verdict::Finding;
use super::watch::Watch;
use super::window::{Actor, Suspect};
use crate::card::relative;

pub struct Run {
    pub report_only: bool,
    process: Process,
    /// The calls in which an agent started it.
    callers: Vec<Arc<Suspect>>,
    touched: Mutex<BTreeMap<PathBuf, Touched>>,
    unchecked: Mutex<Vec<String>>,
}

impl Run {
    pub fn was_started_by(&self, suspect: &Suspect) -> bool {
        self.callers.iter().any(|caller| std::ptr::eq(Arc::as_ptr(caller), suspect))
    }

    pub fn unchecked(&self, why: String) {
        let mut unchecked = self.unchecked.lock();
        if !unchecked.contains(&why) {
            unchecked.push(why);
        }
    }
}

impl Finding {
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.suspects.iter().filter_map(|suspect| suspect.run())
    }

    /// Adds it to the reports of the runs that it happened in. Of a path's several changes, the gravest counts.
    pub fn report(&self, outcome: Fate, note: Option<String>, request: Option<Digest>) {
        let change = match (&self.before, &self.after) {
            (None, _) => Touch::Created,
            (_, None) => Touch::Deleted,
            _ => Touch::Modified,
        };
        for run in self.runs() {
            let mut touched = run.touched.lock();
            let earlier = touched.get(&self.path);
            if earlier.is_none_or(|earlier| earlier.outcome <= outcome) {
                let created =
                    earlier.is_some_and(|earlier| earlier.change == Touch::Created) && change == Touch::Modified;
                let (path, change) =
                    (self.path.to_string_lossy().into_owned(), if created { Touch::Created } else { change });
                touched.insert(self.path.clone(), Touched { path, change, outcome, note: note.clone(), request });
            }
        }
    }
}

impl Watch {
    /// Checks that the run may start, and begins to read its tree.
    pub fn prepare_run(
        &mut self,
        role: String,
        cwd: &Path,
        command: String,
        report_only: bool,
        peer: u32,
    ) -> Result<Suspect> {
        let process = Process::find(peer).context("the daemon cannot see the process that asks")?;
        let situation = self.services.policies.situation_at(cwd, None);
        let workspace = situation.workspace().to_owned();
        ensure!(situation.has_workspace(), "{} is the home or above it; run this in a project", workspace.display());
        let defined = situation.defined_roles();
        ensure!(
            defined.contains(&role),
            "{} has no role {role:?}{}; define it as [roles.NAME] in .approvald.toml or config.toml",
            workspace.display(),
            if defined.is_empty() { String::new() } else { format!(", only {}", defined.join(", ")) }
        );
        let above: Vec<Process> = Process::ancestry(peer).collect();
        let hosted: Vec<_> = above.iter().flat_map(|process| self.services.agents.hosted_by(process)).collect();
        let starts_it = |window: &&Arc<Suspect>| {
            let mut words = window.assessment.parts.iter().flat_map(|part| &part.words);
            let is_above = window.agent().is_some_and(|agent| hosted.iter().any(|host| host.session == agent.session));
            is_above && words.any(|word| Path::new(word).ends_with("approvald"))
        };
        let callers = self.windows.iter().filter(starts_it).cloned().collect();
        // The role binds the process for as long as it lives, and it ends at once if the run is refused.
        self.services.policies.start_run(&process, &role);
        let situation = self.services.policies.situation_at(cwd, Some(peer));
        let run = Run { report_only, process, callers, touched: Mutex::default(), unchecked: Mutex::default() };
        let shown = Shown {
            tool: "approvald run".to_owned(),
            command,
            cwd: cwd.to_string_lossy().into_owned(),
            ..Shown::default()
        };
        let mut suspect = Suspect::new(Actor::Run(run), shown, situation, Assessment::default());
        self.check_alone(&suspect)?;
        self.catch_up()?;
        self.prepare(&mut suspect)?;
        Ok(suspect)
    }

    /// A run puts back whatever falls outside its role, so another agent's work would go too.
    fn check_alone(&self, suspect: &Suspect) -> Result<()> {
        let Some(run) = suspect.run().filter(|run| !run.report_only) else { return Ok(()) };
        let workspace = suspect.situation.workspace();
        let advice = "wait for it, use another worktree, or add --report-only";
        let is_caller = |session: &str| {
            run.callers.iter().filter_map(|caller| caller.agent()).any(|agent| agent.session == session)
        };
        let mut live = self.services.agents.live().into_iter();
        if let Some(other) = live.find(|live| Path::new(&live.worktree) == workspace && !is_caller(&live.agent.session))
        {
            let (host, session) = (other.agent.host, other.agent.session);
            bail!("another agent is live in {} ({host}, session {session}); {advice}", workspace.display());
        }
        let there = self.windows.iter().filter(|window| window.situation.workspace() == workspace);
        let is_above = |other: &&Run| Process::ancestry(run.process.pid).any(|above| above.pid == other.process.pid);
        if let Some(other) = there.filter_map(|window| window.run()).find(|other| !is_above(other)) {
            bail!("another run is live in {} (process {}); {advice}", workspace.display(), other.process.pid);
        }
        Ok(())
    }

    /// Returns the number by which the run is ended.
    pub fn start_run(&mut self, mut suspect: Suspect) -> Result<u64> {
        ensure!(!self.tree.is_scanning(), "the worktree could not be read; see `approvald status`");
        self.check_alone(&suspect)?;
        self.catch_up()?;
        self.settle(Occasion::Opening(&suspect))?;
        self.tree.memory.commit()?;
        suspect.opened = Time::now();
        let number = suspect.opened.0;
        self.windows.push(Arc::new(suspect));
        self.services.inbox.ring();
        Ok(number)
    }

    pub fn end_run(&mut self, number: u64, peer: u32) -> Result<RunReport> {
        let is_it = |window: &&Arc<Suspect>| {
            window.opened.0 == number && window.run().is_some_and(|run| run.process.pid == peer)
        };
        let window = self.windows.iter().find(is_it).cloned();
        let window = window.context("the daemon has restarted since it began; see `approvald pending`")?;
        self.tree.compare_stamps(window.situation.workspace());
        self.end(std::slice::from_ref(&window), &[], Instant::now());
        self.services.policies.end_run(peer);
        let (run, worktree) = (window.run().context("it is no run")?, window.situation.workspace().to_string_lossy());
        let name =
            |touched: &Touched| Touched { path: relative(&worktree, &touched.path).to_owned(), ..touched.clone() };
        let (touched, unchecked) = (run.touched.lock().values().map(name).collect(), run.unchecked.lock().clone());
        Ok(RunReport { worktree: worktree.into_owned(), touched, unchecked })
    }

    /// A run that was killed answers for what has been seen so far, and for nothing after.
    pub fn drop_dead_runs(&mut self) {
        let dead = self.windows.iter().filter(|window| window.run().is_some_and(|run| !run.process.is_alive()));
        let dead: Vec<Arc<Suspect>> = dead.cloned().collect();
        if !dead.is_empty() {
            self.shut(&dead);
            dead.iter()
                .filter_map(|window| window.run())
                .for_each(|run| self.services.policies.end_run(run.process.pid));
        }
    }
}
