//! Turns the private copies of a confined call into a request with exact hunks, which approving writes.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use approvald_core::confinement::{Copies, Copy};
use approvald_core::situation::Situation;
use approvald_log::Sealer;
use approvald_schema::assessment::{FileUse, Level, Reason};
use approvald_schema::hunk::{Change, FileData};
use approvald_schema::progress::Step;
use approvald_schema::record::Body;
use approvald_schema::request::{Origin, Request, Shown, Topic};
use approvald_schema::standing::Access;
use approvald_schema::{Digest, confinement};

use crate::broker::Broker;
use crate::broker::ask::is_full;
use crate::broker::proposal::{MAX_BYTES, Proposal, seal_files};
use crate::ledger::{Binding, Tx};
use crate::{card, hunks};

impl Broker {
    /// Takes up the copies of supervisors that were killed, or that found no daemon.
    pub(in crate::broker) fn collect_abandoned(&self) {
        for copies in Copies::abandoned(&self.home) {
            let agent = copies.call.agent.clone();
            let notice = match self.collect(copies, true) {
                Ok(None) => continue,
                Ok(Some(request)) => format!(
                    "approvald: an earlier call's changes to guarded files were not written. The user has been asked \
                     (request {}), and approving writes them.",
                    request.short()
                ),
                Err(error) => {
                    tracing::warn!("cannot ask about a confined call's changes: {error:#}");
                    format!("approvald: an earlier call's changes to guarded files were not written: {error:#}")
                }
            };
            agent.inspect(|agent| self.agents.tell(agent, notice));
        }
    }

    /// The request for what has changed in the copies since they were last collected. With `last`, they then go.
    pub(super) fn collect(&self, copies: Copies, last: bool) -> anyhow::Result<Option<Digest>> {
        let situation = self.situation_of_call(&copies.call, None);
        let (mut files, mut seen) = (Vec::new(), Vec::new());
        let read = copies.list()?.into_iter().try_for_each(|copy| {
            let after = self.worktrees.read(&copy.after())?;
            let stamp =
                after.as_ref().map(|file| format!("{} {}", file.mode.0, Digest::of(&file.bytes))).unwrap_or_default();
            if fs::read_to_string(copy.reported()).ok() != Some(stamp.clone()) {
                files.extend(self.proposal_from(&copy, after, &situation)?);
                seen.push((copy.reported(), stamp));
            }
            let size =
                |file: &Proposal| [&file.before, &file.after].into_iter().flatten().map(|it| it.bytes.len()).max();
            ensure!(
                files.iter().filter_map(size).sum::<usize>() <= MAX_BYTES,
                "they are over the limit of {} MiB",
                MAX_BYTES >> 20
            );
            Ok(())
        });
        let request = match read.and_then(|()| self.ask_about_diverted(&copies, &files, &situation)) {
            Ok(request) => request,
            Err(error) if last => bail!("{error:#}. They are kept in {}", copies.set_aside()?.display()),
            Err(error) => return Err(error),
        };
        if last {
            copies.remove()?;
        } else {
            seen.into_iter().try_for_each(|(file, stamp)| fs::write(file, stamp))?;
        }
        Ok(request)
    }

    /// What the program did to its copy, done to the file as it now is, so that a person's edit meanwhile stays.
    /// Where both changed the same lines, the hunks show the person's going.
    fn proposal_from(
        &self,
        copy: &Copy,
        after: Option<FileData>,
        situation: &Situation,
    ) -> anyhow::Result<Option<Proposal>> {
        let (before, now) = (self.worktrees.read(&copy.before())?, self.worktrees.read(&copy.path)?);
        if after == before || after == now {
            return Ok(None);
        }
        let wanted =
            approvald_schema::hunk::apply(now.as_ref(), &hunks::diff(before.as_ref(), after.as_ref())).unwrap_or(after);
        let changes: Vec<Change> = hunks::diff(now.as_ref(), wanted.as_ref());
        let proposal = Proposal::carried_over(
            &copy.path,
            now,
            &changes.iter().collect::<Vec<_>>(),
            situation.is_secret(&copy.path),
        );
        let proposal = proposal.with_context(|| format!("the change to {} cannot be shown", copy.path.display()))?;
        Ok(Some(proposal).filter(|proposal| !proposal.hunks.is_empty()))
    }

    fn ask_about_diverted(
        &self,
        copies: &Copies,
        files: &[Proposal],
        situation: &Situation,
    ) -> anyhow::Result<Option<Digest>> {
        if files.is_empty() {
            return Ok(None);
        }
        let origin = Origin { roles: copies.roles.clone(), ..situation.origin(copies.call.agent.as_ref()) };
        let all_hunks = || files.iter().flat_map(|file| &file.hunks);
        let of_the_team = files.iter().flat_map(|file| situation.team_reasons(confinement::Access::Write, &file.path));
        let shown = Shown {
            headline: card::edit_headline(&origin.worktree, all_hunks()),
            reasons: files.iter().map(|file| reason(&file.path, &origin, situation)).chain(of_the_team).collect(),
            ..super::shown(&copies.call)
        };
        let (binding, mut sealer) = (Binding::of(&origin, Topic::Edit, &shown, all_hunks())?, Sealer::default());
        let sealed = seal_files(&self.worktrees, files, &mut sealer)?;
        let shown = card::seal_shown(&mut sealer, &shown, files.iter().any(|file| file.secret))?;
        let request = Request { origin, topic: Topic::Edit, level: Level::High, shown, files: sealed };
        let id = self.ledger.write(|tx| place(tx, request, sealer, &binding))?;
        copies.call.agent.iter().for_each(|agent| self.agents.keep(agent));
        Ok(Some(id))
    }
}

/// A build that is run again and again makes one request, and none once a person has said no.
fn place(tx: &mut Tx, request: Request, sealer: Sealer, binding: &Binding) -> anyhow::Result<Digest> {
    let agent = request.origin.agent.clone();
    let session = agent.as_ref().map_or("", |agent| &agent.session);
    let same: Vec<_> = tx.state().cases.values().filter(|case| tx.state().has_shown(case, binding)).collect();
    if let Some(denied) = same.iter().find(|case| case.was_denied() && case.was_asked_by(session)) {
        bail!("a person denied the same changes in request {}", denied.id.short());
    }
    if let Some(open) = same.iter().find(|case| case.is_open() && case.is_diverted()).map(|case| case.id) {
        return agent.iter().try_for_each(|agent| tx.join(open, agent)).map(|()| open);
    }
    ensure!(!is_full(tx.state(), session), "too many requests are open already");
    let id = tx.append(Body::Request(request), sealer)?.hash;
    tx.progress(id, Step::Diverted).map(|()| id)
}

fn reason(path: &Path, origin: &Origin, situation: &Situation) -> Reason {
    let judge = situation.judge();
    let place = judge.place(path);
    let source = match place.protected_by().first() {
        _ if place.is_own() => "the guard's own files".to_owned(),
        Some(pattern) => format!("protected `{pattern}`"),
        None if origin.roles.is_empty() => "confinement".to_owned(),
        None => format!("role {}", origin.roles.join(" and ")),
    };
    let is_allowable = !place.is_own() && place.outside_role().is_none() && !place.protected_by().is_empty();
    let file = is_allowable.then(|| FileUse { path: path.to_string_lossy().into_owned(), access: Access::Write });
    Reason { file, ..Reason::asks(format!("changes {}, which the command could not write", judge.show(path)), source) }
}
