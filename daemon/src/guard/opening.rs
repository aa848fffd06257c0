//! A call that is about to run, and the window that it gets.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use approvald_core::situation::Situation;
use approvald_schema::Digest;
use approvald_schema::assessment::Assessment;
use approvald_schema::event::Agent;
use approvald_schema::hunk::FileData;
use approvald_schema::request::Shown;
use approvald_schema::wire::Mark;

use super::approval::{Approval, Reserved, ShownWrites};
use super::ground::Ground;
use super::services::Services;
use super::window::{Actor, Window};
use super::words;
use crate::hunks;

pub struct Opening {
    pub agent: Agent,
    pub key: String,
    pub background: bool,
    /// The process id of the hook, which waits only a moment for the window to open.
    pub hook: u32,
    /// Set if the hook has not waited at all.
    pub mark: Option<Mark>,
    pub shown: Shown,
    pub situation: Situation,
    pub assessment: Assessment,
    /// Set if a person approved the call.
    pub granted: Option<Granted>,
}

pub struct Granted {
    pub grants: Vec<Digest>,
    /// What an approved edit leaves at each path. Empty for a command, which may write what its effects name.
    pub files: Vec<(PathBuf, Option<FileData>)>,
}

impl Opening {
    pub(super) fn into_window(self, services: &Services) -> Window {
        let approval = self.approval(services).unwrap_or_else(|error| {
            services.agents.tell(&self.agent, words::check_failed(&format!("{error:#}")));
            Approval::default()
        });
        let Self { agent, key, background, hook, mark, shown, situation, assessment, granted } = self;
        let ground = match services.cannot_see(&situation) {
            Some(_) => Ground::unseen(),
            None => Ground::of(&services.worktrees, &situation, Path::new(&shown.cwd), &assessment, granted.is_some()),
        };
        let window = Window::new(Actor::Call { agent, key }, shown, situation, assessment, ground);
        background.then(|| window.background.raise());
        let opened = mark.map_or(window.opened, |mark| mark.time.min(window.opened));
        Window { opened, hook: Some(hook), is_unawaited: mark.is_some(), approval, ..window }
    }

    fn approval(&self, services: &Services) -> Result<Approval> {
        let Some(Granted { grants, files }) = &self.granted else { return Ok(Approval::default()) };
        let worktrees = &services.worktrees;
        if files.is_empty() {
            let shown = ShownWrites::new(worktrees, &self.shown, &self.situation, &self.assessment);
            return Ok(Approval::of_command(grants.clone(), shown));
        }
        let reserved = services.ledger.read(|log, state| {
            let all = state.reservations(log)?.into_iter();
            let own = all.filter(|(_, it, call)| it.session == self.agent.session && call.key == self.key);
            anyhow::Ok(own.map(|(_, reservation, call)| Reserved::now(worktrees, reservation.clone(), &call)).collect())
        })?;
        // A file that cannot be read is reported as unchecked if it changes.
        let readable = files.iter().filter_map(|(path, after)| Some((path, worktrees.read(path).ok()?, after)));
        let edits: HashMap<_, _> = readable
            .map(|(path, before, after)| (path.clone(), hunks::diff(before.as_ref(), after.as_ref())))
            .collect();
        Ok(Approval::of_edit(grants.clone(), reserved, edits))
    }
}
