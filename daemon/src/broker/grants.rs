//! Mints a grant from a decision, and takes it for a call. The guard sees whether reserved hunks were made.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::ensure;
use approvald_log::Sealer;
use approvald_log::cases::{Answer, Answerer};
use approvald_schema::Digest;
use approvald_schema::grant::{Grant, Reservation, ReservedCall, Share};
use approvald_schema::hunk::{Change, Hunk};
use approvald_schema::record::Body;
use approvald_schema::request::Topic;
use approvald_schema::statement::Decision;

use super::gated::Gated;
use super::neighbours;
use super::proposal::Proposal;
use crate::guard::Granted;
use crate::hunks::cover;
use crate::ledger::{Case, HeldGrant, Tx};

/// Does nothing unless the request has just been approved, and that calls for a grant.
pub(super) fn mint(tx: &mut Tx, request: Digest) -> anyhow::Result<()> {
    let Some(case) = tx.state().cases.get(&request).filter(|case| case.awaits_grant()) else { return Ok(()) };
    let (Some(Answer::Approved { hunks, until }), Some(Answerer::Approver { record, .. })) =
        (case.answer(), case.answerer())
    else {
        return Ok(());
    };
    let (worktree, roles) = (case.request.origin.worktree.clone(), case.request.origin.roles.clone());
    let grant = Grant { request, decision: *record, worktree, roles, hunks: hunks.clone(), until: *until };
    tx.note(Body::Grant(grant)).map(drop)
}

/// Takes what covers the call exactly, or nothing. Unless `every_file`, files that are not gated may go uncovered.
pub(super) fn redeem(tx: &mut Tx, gated: &Gated<'_>, every_file: bool) -> anyhow::Result<Option<Granted>> {
    let usable = usable_for(tx, gated);
    if gated.topic != Topic::Edit {
        let Some(grant) = usable.first().map(|(_, held)| held.id) else { return Ok(None) };
        tx.note(Body::Spend(Share { grant, hunks: Vec::new() }))?;
        return Ok(Some(Granted { grants: vec![grant], files: Vec::new() }));
    }

    let mut free: Vec<FreeHunk> = Vec::new();
    for (case, held) in usable {
        let hunks = case.hunks(tx.log())?.into_iter().filter(|(id, _)| held.is_free(id));
        free.extend(hunks.map(|(id, hunk)| FreeHunk { grant: held.id, id, hunk }));
    }
    let mut covered = Vec::new();
    for file in &gated.files {
        match covering(file, &free) {
            Some(hunks) => covered.push((file, hunks)),
            None if file.gated || every_file => return Ok(None),
            None => {}
        }
    }
    let mut granted = Granted { grants: Vec::new(), files: Vec::new() };
    for (file, hunks) in covered {
        reserve(tx, gated, file, &hunks)?;
        granted.grants.extend(hunks.iter().map(|hunk| hunk.grant));
        for (path, result) in file.results() {
            granted.files.retain(|(earlier, _)| *earlier != path);
            granted.files.push((path, result));
        }
    }
    granted.grants.sort();
    granted.grants.dedup();
    Ok(Some(granted).filter(|granted| !granted.grants.is_empty()))
}

/// The grants that this call could take from. The first to expire comes first.
fn usable_for<'a>(tx: &'a Tx, gated: &Gated<'_>) -> Vec<(&'a Case, &'a HeldGrant)> {
    let state = tx.state();
    let is_about_it = |case: &Case| match gated.topic {
        Topic::Edit => {
            case.request.files.iter().any(|file| gated.files.iter().any(|own| own.path == Path::new(&file.path)))
        }
        _ => state.has_shown(case, &gated.binding),
    };
    let fits = |(case, held): &(&Case, &HeldGrant)| {
        state.is_usable(held)
            && is_about_it(case)
            && (&held.grant.worktree, &held.grant.roles) == (&gated.origin.worktree, &gated.origin.roles)
            && check_proof(tx, case, held).inspect_err(|error| tracing::warn!("a grant is void: {error:#}")).is_ok()
    };
    let mut usable: Vec<_> = state.grants().filter(fits).collect();
    usable.sort_by_key(|(_, held)| held.grant.until);
    usable
}

/// Those of the hunks that together make exactly the file's change, if some do.
fn covering<'a>(file: &Proposal, free: &'a [FreeHunk]) -> Option<Vec<&'a FreeHunk>> {
    let own: Vec<&FreeHunk> = free.iter().filter(|free| Path::new(&free.hunk.path) == file.path).collect();
    let changes: Vec<&Change> = own.iter().map(|free| &free.hunk.change).collect();
    let moved_to = file.moved_to.as_deref().and_then(Path::to_str);
    let chosen = cover(file.before.as_ref(), file.after.as_ref(), moved_to, &changes)?;
    Some(chosen.into_iter().map(|index| own[index]).collect())
}

fn reserve(tx: &mut Tx, gated: &Gated<'_>, file: &Proposal, hunks: &[&FreeHunk]) -> anyhow::Result<()> {
    let (path, key) = (file.path.to_string_lossy().into_owned(), gated.judged.call.key.clone());
    let taken: Vec<Digest> = hunks.iter().map(|free| free.id).collect();
    neighbours::make_room(tx, &path, file.before.as_ref(), &taken)?;

    let call = ReservedCall { key, path, before: file.before.as_ref().map(|file| Digest::of(&file.bytes)) };
    let mut shares: BTreeMap<Digest, Vec<Digest>> = BTreeMap::new();
    hunks.iter().for_each(|free| shares.entry(free.grant).or_default().push(free.id));
    for (grant, hunks) in shares {
        let (mut sealer, session) = (Sealer::default(), gated.judged.agent.session.clone());
        let call = sealer.seal(&call, file.secret)?;
        tx.append(Body::Reserve(Reservation { share: Share { grant, hunks }, session, call }), sealer)?;
    }
    Ok(())
}

/// A granted hunk that is neither reserved nor spent.
struct FreeHunk {
    grant: Digest,
    id: Digest,
    hunk: Hunk,
}

/// The database is within an agent's reach, so a grant counts only while its approver's signature says the same.
pub(super) fn check_proof(tx: &Tx, case: &Case, held: &HeldGrant) -> anyhow::Result<()> {
    if !case.ballots().is_empty() {
        // Each vote was verified when the state took it in, and a roster that drops a signer ends the grant.
        return Ok(());
    }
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
