//! A record in one plain line.

use approvald_schema::Digest;
use approvald_schema::approver::{ApproverKey, Proof};
use approvald_schema::grant::Share;
use approvald_schema::progress::Step;
use approvald_schema::record::{Accounting, Body, Change, PolicyStatus};
use approvald_schema::request::{Closing, FileChange, Origin, Shown, Topic};
use approvald_schema::sealed::Sealed;
use approvald_schema::standing::Standing;
use approvald_schema::statement::{Decision, Lost, Signed};
use approvald_schema::team::{Signature, Vote};

use crate::roster::read_statement;
use crate::{Error, Reader, team};

/// The record's `kind`, as it is stored.
pub fn kind(body: &Body) -> &'static str {
    match body {
        Body::Start { .. } => "start",
        Body::Rotate { .. } => "rotate",
        Body::FirstApprover { .. } => "first_approver",
        Body::Request { .. } => "request",
        Body::Decision { .. } => "decision",
        Body::Close { .. } => "close",
        Body::Progress { .. } => "progress",
        Body::Grant { .. } => "grant",
        Body::Reserve { .. } => "reserve",
        Body::Release { .. } => "release",
        Body::Spend { .. } => "spend",
        Body::Judgement { .. } => "judgement",
        Body::Change { .. } => "change",
        Body::Unwatched { .. } => "unwatched",
        Body::Policy { .. } => "policy",
        Body::Freeze { .. } => "freeze",
        Body::Passes { .. } => "passes",
        Body::Confinement { .. } => "confinement",
        Body::Erase { .. } => "erase",
        Body::TeamVersion { .. } => "team_version",
        Body::TeamJoin { .. } => "team_join",
        Body::Quorum { .. } => "quorum",
        Body::Vote { .. } => "vote",
    }
}

/// What happened, without the time. It leaves out content that is sealed as secret. It quotes what agents and
/// people wrote as it is, so the caller must escape it for wherever it is shown.
pub fn summary(log: &Reader, body: &Body) -> Result<String, Error> {
    Ok(match body {
        Body::Start { recovery: None, .. } => "the log began".to_owned(),
        Body::Start { recovery: Some(why), .. } => format!("the log began anew: {why}"),
        Body::Rotate { .. } => "the daemon's signing key was replaced".to_owned(),
        Body::FirstApprover(approver) => format!("{} became the first approver", approver.name),
        Body::Request(request) if request.topic.is_change() => {
            format!("asked whether to keep a change to {}", paths(&request.origin, &request.files))
        }
        Body::Request(request) if request.topic == Topic::Vouch => {
            format!("asked to vouch for commits that changed {}", paths(&request.origin, &request.files))
        }
        Body::Request(request) => {
            format!("{} asked: {}", who(&request.origin), call(log, &request.origin, &request.shown, &request.files)?)
        }
        Body::Decision(signed) => decided(log, signed)?,
        Body::Close(close) => {
            let request = subject(log, close.request)?;
            match &close.why {
                Closing::Dismissed { device, note } => format!("{device} dismissed {request}{}", noted(note)),
                Closing::Stale => format!("{request} went stale"),
                Closing::Withdrawn => format!("{request} was withdrawn"),
            }
        }
        Body::Progress(progress) => progressed(&subject(log, progress.request)?, &progress.step),
        Body::Grant(grant) => format!("granted {} until {}", subject(log, grant.request)?, grant.until),
        Body::Reserve(reservation) => format!("reserved {}", share(&reservation.share)),
        Body::Release(released) => format!("released {}", share(released)),
        Body::Spend(spent) => format!("spent {}", share(spent)),
        Body::Judgement(judgement) => {
            let what = call(log, &judgement.origin, &judgement.shown, &[])?;
            if judgement.observed {
                format!(
                    "let {} through in observe mode, in place of {}: {what}",
                    who(&judgement.origin),
                    judgement.verdict.name()
                )
            } else {
                format!("refused {}: {what}", who(&judgement.origin))
            }
        }
        Body::Change(change) => changed(change),
        Body::Unwatched { worktree, from, to, cause } => {
            format!("{} went unwatched from {from} to {to}: {cause}", worktree.as_deref().unwrap_or("every worktree"))
        }
        Body::Policy { path, status, .. } => match status {
            PolicyStatus::Applied => format!("the policy in {path} came into force"),
            PolicyStatus::Untrusted => format!("the policy in {path} changed, and waits to be trusted"),
            PolicyStatus::Broken => format!("the policy in {path} could not be read"),
            PolicyStatus::Deleted => format!("the policy file {path} was deleted"),
        },
        Body::Freeze { session } => format!("froze {}", sessions(session)),
        Body::Passes { count } => format!("{} passed", counted(*count, "routine call")),
        Body::Confinement { origin, level } => format!("a shell call of {} was {}", who(origin), level.words()),
        Body::Erase { before } => format!("erased the content of settled records from before {before}"),
        Body::TeamVersion(version) => {
            format!("took in version {} of the team's roster", team::Edition::read(version, None)?.number)
        }
        Body::TeamJoin(signature) => format!("joined team {}", team::read_statement(&signature.signed)?.team.short()),
        Body::Quorum(quorum) if quorum.rules.is_empty() => {
            format!("{} is the owner's alone", subject(log, quorum.request)?)
        }
        Body::Quorum(quorum) => {
            let needs: Vec<String> = quorum.needs.iter().map(|need| format!("{} of {}", need.count, need.of)).collect();
            format!("{} needs {}", subject(log, quorum.request)?, needs.join(" and "))
        }
        Body::Vote(Vote { person, signature: Signature { signed, .. } }) => {
            let decision = team::read_statement(signed)?.decision().cloned();
            said(log, person, &signed.proof, decision.as_slice())?
        }
    })
}

fn decided(log: &Reader, signed: &Signed) -> Result<String, Error> {
    let who = log.approver(signed.approver)?.map_or_else(|| signed.approver.short(), |approver| approver.name);
    said(log, &who, &signed.proof, &read_statement(signed)?.decisions)
}

fn said(log: &Reader, who: &str, proof: &Proof, decisions: &[Decision]) -> Result<String, Error> {
    let name = |id: Digest| Ok::<_, Error>(log.approver(id)?.map_or_else(|| id.short(), |approver| approver.name));
    let some = |hunks: &[Digest]| match hunks.len() {
        0 => String::new(),
        count => format!("{} of ", counted(count as u64, "hunk")),
    };
    let describe = |decision: &Decision| {
        Ok(match decision {
            Decision::Approve { request, hunks, .. } => format!("approved {}{}", some(hunks), subject(log, *request)?),
            Decision::Deny { request, note, .. } => format!("denied {}{}", subject(log, *request)?, noted(note)),
            Decision::Keep { request, hunks } => format!("kept {}{}", some(hunks), subject(log, *request)?),
            Decision::Restore { request, note } => format!("restored {}{}", subject(log, *request)?, noted(note)),
            Decision::Enrol { approver } => match approver.key {
                ApproverKey::Ssh { .. } => format!("enrolled the SSH key {}", approver.name),
                ApproverKey::Passkey { .. } => format!("enrolled the passkey {}", approver.name),
                ApproverKey::Telegram { .. } => format!("enrolled the Telegram user {}", approver.name),
            },
            Decision::Invite { until, .. } => format!("opened pairing until {until}"),
            Decision::Revoke { id } => format!("revoked {}", name(*id)?),
            Decision::Trust { path, .. } => format!("trusted {path}"),
            Decision::Thaw { session } => format!("thawed {}", sessions(session)),
            Decision::PutBack { lost: Lost::Session { session, since }, .. } => {
                format!("chose to put back what session {session} destroyed since {since}")
            }
            Decision::PutBack { lost: Lost::Entry { entry }, .. } => {
                format!("chose to put back the saved work {}", entry.short())
            }
            Decision::Standing { standing, .. } => match standing {
                Standing::Allow { worktree, pattern } => format!("always allows `{pattern}` in {worktree}"),
                Standing::AllowAgain { worktree, pattern, .. } => {
                    format!("always allows `{pattern}` in {worktree}, within what its card showed")
                }
                Standing::Ask { worktree, pattern } => format!("always asks for `{pattern}` in {worktree}"),
                Standing::Folder { session, path } => format!("opened {path} to session {session}"),
                Standing::Reach { worktree, attempt } => format!("always lets {attempt} in {worktree}"),
                Standing::Unconfined { request, .. } => {
                    format!("lets the command of {} run unconfined once", request.short())
                }
                Standing::Elevate { session, until } => format!("elevated session {session} until {until}"),
                Standing::Path(allowance) => {
                    let (whom, verb) = (sessions(&allowance.session), allowance.access.verb());
                    format!(
                        "let {whom} {verb} {} in {} until {}",
                        allowance.pattern(),
                        allowance.worktree,
                        allowance.until
                    )
                }
            },
            Decision::Endorse { changes } => {
                format!("signed for {}", counted(changes.len() as u64, "permitted change"))
            }
        })
    };
    let decisions = decisions.iter().map(describe).collect::<Result<Vec<_>, Error>>()?;
    let proof = match proof {
        Proof::Ssh { .. } => "SSH key",
        Proof::Passkey { .. } => "passkey",
        Proof::Telegram { .. } => "Telegram tap, unsigned",
    };
    Ok(format!("{who} ({proof}) {}", decisions.join("; ")))
}

fn progressed(request: &str, step: &Step) -> String {
    match step {
        Step::Joined { agent } => format!("session {} of {} joined {request}", agent.session, agent.host),
        Step::Narrowed { hunk, .. } => format!("an approved change moved in beside hunk {} of {request}", hunk.short()),
        Step::Superseded { by } => format!("request {} took the place of {request}", by.short()),
        Step::Covered => format!("{request} no longer needs an answer"),
        Step::Diverted => format!("the changes of {request} were diverted from a confined call"),
        Step::AgentGone => format!("the agent of {request} had gone"),
        Step::Written(written) => format!("wrote {} for {request}", counted(written.paths.len() as u64, "file")),
        Step::Failed { why } => format!("the answer to {request} could not be carried out: {why}"),
        Step::Told { session } => format!("told session {session} how {request} ended"),
    }
}

fn changed(change: &Change) -> String {
    let files = paths(&change.origin, &change.files);
    let what = match change.outcome {
        Accounting::Granted => format!("{files} changed as granted"),
        Accounting::Permitted => format!("{files} changed as permitted"),
        Accounting::Adopted => return format!("{files} changed with no agent call seen"),
        Accounting::Git => format!("{files} changed through git"),
        Accounting::Breach => format!("breach: {} changed {files} with no grant", who(&change.origin)),
        Accounting::Unattributed => format!("{files} changed, and nothing shows who did it"),
        Accounting::Kept => format!("the change to {files} was kept"),
        Accounting::Restored => format!("{files} was put back"),
        Accounting::Unchecked => format!("{files} could not be checked"),
    };
    what + &noted(&change.note)
}

/// A request's id, and what it is about.
fn subject(log: &Reader, id: Digest) -> Result<String, Error> {
    let about = match log.find(id)?.map(|stored| stored.record.body) {
        Some(Body::Request(request)) if request.files.is_empty() => call(log, &request.origin, &request.shown, &[])?,
        Some(Body::Request(request)) => paths(&request.origin, &request.files),
        _ => "unknown".to_owned(),
    };
    Ok(format!("request {} ({about})", id.short()))
}

fn call(log: &Reader, origin: &Origin, shown: &Sealed<Shown>, files: &[FileChange]) -> Result<String, Error> {
    const LONGEST: usize = 100;
    Ok(match log.unseal(shown)? {
        Some((shown, false)) if shown.command.is_empty() => shown.headline,
        Some((Shown { headline, command, .. }, false)) => match command.char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{headline}: `{}…`", &command[..end]),
            None => format!("{headline}: `{command}`"),
        },
        _ if !files.is_empty() => format!("changes {}", paths(origin, files)),
        Some(_) => "a call that holds a secret".to_owned(),
        None => "a call whose text was erased".to_owned(),
    })
}

fn paths(origin: &Origin, files: &[FileChange]) -> String {
    let Some(FileChange { path, .. }) = files.first() else { return origin.worktree.clone() };
    let first = path.strip_prefix(&origin.worktree).and_then(|path| path.strip_prefix('/')).unwrap_or(path);
    match files.len() as u64 - 1 {
        0 => first.to_owned(),
        more => format!("{first} and {}", counted(more, "other file")),
    }
}

fn share(share: &Share) -> String {
    match share.hunks.len() {
        0 => format!("grant {}", share.grant.short()),
        count => format!("{} of grant {}", counted(count as u64, "hunk"), share.grant.short()),
    }
}

fn who(origin: &Origin) -> String {
    origin.agent.as_ref().map_or_else(|| "a program".to_owned(), |agent| agent.host.to_string())
}

fn sessions(session: &Option<String>) -> String {
    session.as_ref().map_or_else(|| "every agent".to_owned(), |session| format!("session {session}"))
}

fn noted(note: &Option<String>) -> String {
    note.as_ref().map(|note| format!(": {note}")).unwrap_or_default()
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
