//! A grant's life: minted from a decision, reserved for a call, then spent or released.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, ensure};
use approvald_core::running::Ending;
use approvald_log::Sealer;
use approvald_schema::event::Agent;
use approvald_schema::grant::{Grant, Reservation, ReservedCall, Share};
use approvald_schema::hunk::{Change, FileData, Hunk};
use approvald_schema::record::Body;
use approvald_schema::request::Topic;
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};

use super::desk::Allowed;
use super::gated::Gated;
use super::{Broker, words};
use crate::guard::Granted;
use crate::hunks::cover;
use crate::ledger::{Case, HeldGrant, Tx};

/// `decision` is the sequence number of the record that holds the approval.
pub(super) fn mint(tx: &mut Tx, decision: u64, request: Digest, hunks: &[Digest], until: Time) -> anyhow::Result<()> {
    let origin = &tx.state().cases.get(&request).context("the approved request is not on record")?.request.origin;
    let (worktree, roles) = (origin.worktree.clone(), origin.roles.clone());
    tx.note(Body::Grant(Grant { request, decision, worktree, roles, hunks: hunks.to_vec(), until }))?;
    Ok(())
}

/// Takes what covers the call exactly, or nothing. Unless `every_file`, files that are not gated may go uncovered.
pub(super) fn redeem(tx: &mut Tx, gated: &Gated<'_>, every_file: bool, now: Time) -> anyhow::Result<Option<Granted>> {
    let fits = |(case, held): &(&Case, &HeldGrant)| {
        let about_this = match gated.topic {
            Topic::Edit => {
                case.request.files.iter().any(|file| gated.files.iter().any(|own| own.path == Path::new(&file.path)))
            }
            _ => case.likeness == Some(gated.likeness),
        };
        about_this
            && held.is_usable(now)
            && (&held.grant.worktree, &held.grant.roles) == (&gated.origin.worktree, &gated.origin.roles)
            && check_proof(tx, case, held).inspect_err(|error| tracing::warn!("a grant is void: {error:#}")).is_ok()
    };
    let mut usable: Vec<(&Case, &HeldGrant)> = tx.state().grants().filter(fits).collect();
    usable.sort_by_key(|(_, held)| held.grant.until);
    if gated.topic != Topic::Edit {
        let Some(grant) = usable.first().map(|(_, held)| held.id) else { return Ok(None) };
        tx.note(Body::Spend(Share { grant, hunks: Vec::new() }))?;
        return Ok(Some(Granted { grants: vec![grant], files: Vec::new() }));
    }

    let mut offers: Vec<Offer> = Vec::new();
    for (case, held) in usable {
        let unspent = case.hunks(tx.log())?.into_iter().filter(|(id, _)| held.unspent.contains(id));
        offers.extend(unspent.map(|(id, hunk)| Offer { grant: held.id, id, hunk }));
    }
    let mut granted = Granted { grants: Vec::new(), files: Vec::new() };
    let mut reservations = Vec::new();
    for file in &gated.files {
        let offers: Vec<&Offer> = offers.iter().filter(|offer| Path::new(&offer.hunk.path) == file.path).collect();
        let changes: Vec<&Change> = offers.iter().map(|offer| &offer.hunk.change).collect();
        let moved_to = file.moved_to.as_deref().and_then(Path::to_str);
        match cover(file.before.as_ref(), file.after.as_ref(), moved_to, &changes) {
            Some(chosen) => {
                let mut shares: HashMap<Digest, Vec<Digest>> = HashMap::new();
                chosen
                    .into_iter()
                    .for_each(|index| shares.entry(offers[index].grant).or_default().push(offers[index].id));
                reservations.extend(shares.into_iter().map(|(grant, hunks)| (file, Share { grant, hunks })));
                for (path, result) in file.results() {
                    granted.files.retain(|(earlier, _)| *earlier != path);
                    granted.files.push((path, result));
                }
            }
            None if file.gated || every_file => return Ok(None),
            None => {}
        }
    }
    for (file, share) in reservations {
        let (path, key) = (file.path.to_string_lossy().into_owned(), gated.judged.call.key.clone());
        let mut sealer = Sealer::default();
        let call = sealer.seal(&ReservedCall { key, path, before: digest(file.before.as_ref()) }, file.secret)?;
        if !granted.grants.contains(&share.grant) {
            granted.grants.push(share.grant);
        }
        tx.append(Body::Reserve(Reservation { share, session: gated.judged.agent.session.clone(), call }), sealer)?;
    }
    Ok(Some(granted).filter(|granted| !granted.grants.is_empty()))
}

/// One unspent hunk.
struct Offer {
    grant: Digest,
    id: Digest,
    hunk: Hunk,
}

fn digest(file: Option<&FileData>) -> Option<Digest> {
    file.map(|file| Digest::of(&file.bytes))
}

/// The database is within an agent's reach, so a grant counts only while its approver's signature says the same.
fn check_proof(tx: &Tx, case: &Case, held: &HeldGrant) -> anyhow::Result<()> {
    let Body::Decision(signed) = tx.log().get(held.grant.decision)?.record.body else {
        anyhow::bail!("record {} is not a decision", held.grant.decision);
    };
    let statement = tx.state().roster.verify(&signed)?;
    let approval = Decision::Approve { request: case.id, hunks: held.grant.hunks.clone(), until: held.grant.until };
    let origin = &case.request.origin;
    ensure!(
        statement.log == tx.log().id()
            && statement.decisions.contains(&approval)
            && (&origin.worktree, &origin.roles) == (&held.grant.worktree, &held.grant.roles),
        "record {} does not approve grant {}",
        held.grant.decision,
        held.id.short()
    );
    Ok(())
}

impl Broker {
    /// Spends or releases what was reserved for the calls that have now ended.
    pub(super) fn settle(&self, agent: &Agent, ending: &Ending) -> anyhow::Result<()> {
        let ends = |key: &str| match ending {
            Ending::Call { key: ended, .. } => ended == key,
            Ending::Batch { keys } => keys.iter().any(|ended| ended == key),
            // Subagents share a session, and one may be in the middle of an edit.
            Ending::Turn { background_tasks } => agent.subagent.is_none() && !background_tasks,
            Ending::Session => true,
        };
        {
            let mut allowed = self.allowed.lock();
            let Some(calls) = allowed.get_mut(&agent.session) else { return Ok(()) };
            let ended = calls.extract_if(.., |call| ends(&call.key)).count();
            if calls.is_empty() {
                allowed.remove(&agent.session);
            }
            if ended == 0 {
                return Ok(());
            }
        }
        self.ledger.write(|tx| {
            for (reservation, call) in reservations(tx)? {
                if reservation.session == agent.session && ends(&call.key) {
                    let settled = if self.is_untouched(&call) { Body::Release } else { Body::Spend };
                    tx.note(settled(reservation.share))?;
                }
            }
            Ok(())
        })
    }

    /// After a start: spends what was written meanwhile, waits on for the other calls, and repeats good news.
    pub(super) fn resume_grants(&self) -> anyhow::Result<()> {
        let news = self.ledger.write(|tx| {
            for (Reservation { share, session, .. }, call) in reservations(tx)? {
                if self.is_untouched(&call) {
                    let call = Allowed { key: call.key, routes: Vec::new(), likeness: None };
                    self.allowed.lock().entry(session).or_default().push(call);
                } else {
                    tx.note(Body::Spend(share))?;
                }
            }
            let unused = tx.state().grants().filter(|(_, held)| held.is_usable(Time::now()));
            let news = unused
                .map(|(case, _)| Ok((case.request.origin.agent.clone(), case.id, words::answered(tx.log(), case)?)));
            news.collect::<anyhow::Result<Vec<_>>>()
        })?;
        for (agent, request, notice) in news {
            agent.inspect(|agent| self.agents.tell_answer(agent, request, notice));
        }
        Ok(())
    }

    /// A file that cannot be read counts as written, so that an error never gives a grant back.
    fn is_untouched(&self, call: &ReservedCall) -> bool {
        self.worktrees.read(Path::new(&call.path)).is_ok_and(|file| digest(file.as_ref()) == call.before)
    }
}

fn reservations(tx: &Tx) -> anyhow::Result<Vec<(Reservation, ReservedCall)>> {
    let found = tx.state().reservations(tx.log())?.into_iter();
    Ok(found.map(|(_, reservation, call)| (reservation.clone(), call)).collect())
}
