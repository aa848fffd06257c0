//! Reads the evidence off the windows, the tree and the file.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use approvald_core::settings::Installed;
use approvald_schema::Time;
use approvald_schema::config::OnBreach;
use approvald_schema::effect::Effect;
use approvald_schema::event::PROBE_SESSION;
use approvald_schema::standing::Standing;

use crate::guard::approval::{Fit, Write};
use crate::guard::changed::Changed;
use crate::guard::finding::{Approved, Evidence, Finding, RunWitness, Witness};
use crate::guard::pending::Pending;
use crate::guard::services::Services;
use crate::guard::snapshot::{Snapshot, content};
use crate::guard::tree::Tree;
use crate::guard::window::{Run, Window};
use crate::guard::{expected, meaning};

/// A write this long after an approved command went into the background is as likely someone else's.
const SOON: Duration = Duration::from_secs(60);

pub struct Gatherer<'a> {
    pub services: &'a Services,
    pub tree: &'a Tree,
    pub pending: &'a Pending,
    pub changed: &'a Changed,
    /// The approved part that the change follows on.
    pub approved: Option<&'a Changed>,
}

/// When the first of its windows, or the time without watching, began.
pub fn began(pending: &Pending) -> Time {
    pending.windows.iter().map(|window| window.opened).chain(pending.gap).min().unwrap_or_default()
}

impl Gatherer<'_> {
    /// Without what only git can say.
    pub fn evidence(&self) -> Result<Evidence> {
        let Changed { path, before, after, .. } = self.changed;
        let [old, new] =
            [before, after].map(|side| side.as_ref().filter(|_| self.has_command_approvals()).map(Snapshot::whole));
        let write = Write { path, before: old.as_ref(), after: new.as_ref() };
        let mut shown = self.pending.windows.iter().filter_map(|window| window.approval.shown.as_ref());
        let switches_off = content(before.as_ref()).and_then(|before| {
            meaning::switches_off(&self.services.home, path, before, content(after.as_ref()).flatten())
        });
        let mut evidence = Evidence {
            witnesses: self.pending.windows.iter().map(|window| self.witness(window, &write)).collect::<Result<_>>()?,
            protected: self.tree.is_protected(path) && !self.is_exempt(),
            unwatched: self.pending.gap.is_some(),
            touched_between_calls: self.pending.between_calls,
            workspace_has_gone: after.is_none() && self.tree.has_gone(self.tree.top_of(path)),
            moved_here: shown.any(|shown| shown.moves(&write)),
            an_agent_is_live: switches_off.is_some() && self.is_an_agent_live(),
            switches_off,
            ..Evidence::default()
        };
        if evidence.protected {
            evidence.excuse = self.excuse(&evidence)?;
        }
        Ok(evidence)
    }

    /// The tree keeps to the default lists, whatever a policy takes out of them.
    fn is_exempt(&self) -> bool {
        let path = &self.changed.path;
        self.pending.windows.iter().any(|window| window.situation.is_exempt(path))
            || self.services.situation_at(self.tree, path).is_exempt(path)
    }

    fn has_command_approvals(&self) -> bool {
        self.pending.windows.iter().any(|window| window.approval.shown.is_some())
    }

    fn is_an_agent_live(&self) -> bool {
        self.services.agents.live().iter().any(|live| !live.agent.session.starts_with(PROBE_SESSION))
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.pending.windows.iter().filter_map(|window| window.run())
    }

    fn witness(&self, window: &Arc<Window>, write: &Write<'_>) -> Result<Witness> {
        let path = write.path;
        let made_its_part = self.approved.is_some_and(|part| part.granted_to.iter().any(|to| Arc::ptr_eq(to, window)));
        let fit = match &window.approval.shown {
            Some(_) if made_its_part => Fit::OtherContent,
            Some(shown) => shown.fit(&self.services.worktrees, write)?,
            None => Fit::No,
        };
        let approved = match fit {
            Fit::No if made_its_part => Approved::Exceeded,
            Fit::Exact => Approved::Yes,
            Fit::InKind if self.is_in_doubt(window) => Approved::Perhaps,
            Fit::InKind => Approved::Yes,
            Fit::Again if !window.background.is_up() => Approved::Perhaps,
            Fit::No | Fit::UpTo(_) | Fit::OtherContent | Fit::Again => Approved::No,
        };
        let outside_role = window.situation.judge().place(path).outside_role().is_some();
        Ok(Witness {
            barred: false,
            grants: window.approval.grants.clone(),
            approved,
            // A command that names the file for an approved write says nothing by that of a different one.
            names: fit == Fit::No && window.names(self.tree, path),
            names_to_git: fit == Fit::No && window.names_to_git(path),
            writes_unseen: window.is_opaque() || window.runs_git(),
            never_ran: window.is_edit() && window.closed.is_up() && !window.ran.is_up(),
            permitted_by: self.permit_of(window).filter(|_| self.runs().all(|run| self.may_permit(run))),
            bound: outside_role && (window.run().is_some() || !self.lies_apart_from(window)),
            free: !outside_role && window.run().is_none() && !self.runs().any(|run| run.was_started_by(window)),
            run: window
                .run()
                .map(|run| RunWitness { report_only: run.report_only, is_here: window.ground.holds(path) }),
            strict: window.situation.on_breach() >= OnBreach::Restore,
            observing: window.assessment.observing,
        })
    }

    /// A write that the call showed passed when the call did. Any other takes an allowance that still holds.
    fn permit_of(&self, window: &Window) -> Option<String> {
        let (path, state) = (self.changed.path.as_path(), self.services.ledger.state());
        let was_shown =
            window.assessment.effects().any(|it| matches!(it, Effect::Write { path: named, .. } if named == path));
        let holds = |allowance: &Standing| {
            was_shown || allowance.is_live(Time::now()) && state.cases.standing().any(|(_, held)| held == allowance)
        };
        window.situation.with_allowances(holds).permitted_by(path)
    }

    /// Whether a write of the kind that the window's command showed may well be another's.
    fn is_in_doubt(&self, approved: &Window) -> bool {
        let could_write = |other: &Window| {
            other.names(self.tree, &self.changed.path) || (other.is_opaque() && !other.background.is_up())
        };
        let is_late = approved.background.is_up() && self.pending.first.since(approved.opened) > SOON;
        is_late || self.pending.windows.iter().any(|other| other.is_rival_of(approved) && could_write(other))
    }

    /// An agent gains nothing by starting a run that nobody saw.
    fn may_permit(&self, run: &Run) -> bool {
        let path = self.changed.path.as_path();
        run.limits.is_empty()
            || run.limits.iter().any(|limit| {
                let is_ordinary = !self.tree.is_protected(path) && limit.judge().place(path).outside_role().is_none();
                is_ordinary || limit.permitted_by(path).is_some()
            })
    }

    /// A linked worktree inside the workspace belongs to whoever works there.
    fn lies_apart_from(&self, window: &Window) -> bool {
        let repo = self.services.worktrees.repo(&self.changed.path);
        repo.is_some_and(|repo| repo.git_dir != repo.common_dir && !window.ground.has_top(&repo.root))
    }

    /// The finding for a change to a protected file that needs no approval whoever made it.
    fn excuse(&self, evidence: &Evidence) -> Result<Option<Finding>> {
        let (Changed { path, before, after, .. }, windows) = (self.changed, &self.pending.windows);
        let permitted = |why: &str| Finding::Permitted(why.to_owned());
        if expected::is_announced(&self.services.home, path, after.as_ref().map(|after| after.version.digest)) {
            return Ok(Some(permitted("announced by approvald setup or uninstall")));
        }
        if windows.is_empty() && self.is_the_hook() {
            return Ok(Some(Finding::Adopted));
        }
        if before.is_none() && self.came_with_its_repository() && !evidence.a_role_forbids_it() {
            return Ok(Some(Finding::Unremarkable));
        }
        let is_own = |top: &Path| windows.iter().any(|window| window.situation.workspace() == top);
        if after.is_none() && self.tree.removed_worktree(path, is_own).is_some() {
            return Ok(Some(permitted("its whole worktree was removed")));
        }
        let (Some(before), Some(after)) = (content(before.as_ref()), content(after.as_ref())) else { return Ok(None) };
        let by_git = windows.is_empty() || windows.iter().any(|window| window.runs_git());
        Ok(meaning::harmless(&self.services.worktrees, path, before, after, by_git)?.map(permitted))
    }

    fn is_the_hook(&self) -> bool {
        let installed = Installed::read(&self.services.home).ok().flatten();
        installed.is_some_and(|installed| self.services.worktrees.resolve(&installed.hook) == self.changed.path)
    }

    fn came_with_its_repository(&self) -> bool {
        let scope = &self.tree.scope;
        let area = scope.protecting(&self.changed.path).and_then(|rule| scope.areas().get(&rule.top));
        area.and_then(|area| area.appeared).is_some_and(|appeared| appeared >= began(self.pending))
    }
}
