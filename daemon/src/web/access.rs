//! Who and what has leave to act, and what revoking each would take with it.

use std::collections::HashMap;

use approvald_log::Reader;
use approvald_schema::approver::{Approver, ApproverKey};
use approvald_schema::record::Body;
use approvald_schema::standing::{Scope, Standing};
use approvald_schema::wire::LiveGrant;
use approvald_schema::{Digest, Time};
use serde::Serialize;

use super::Inbox;
use crate::agents::Label;
use crate::card::Card;
use crate::ledger::State;
use crate::policy::describe;
use crate::text::escape;

#[derive(Serialize)]
pub struct Access {
    grants: Vec<GrantRow>,
    standing: Vec<StandingRow>,
    approvers: Vec<ApproverRow>,
}

#[derive(Serialize)]
struct GrantRow {
    #[serde(flatten)]
    grant: LiveGrant,
    /// Empty for an edit.
    command: String,
    agent: Option<Label>,
    signed: Option<Time>,
}

#[derive(Serialize)]
struct StandingRow {
    id: Digest,
    summary: String,
    approver: String,
    agent: Option<Label>,
    /// The ids of the grants and standing decisions that end with it.
    takes: Vec<Digest>,
}

#[derive(Serialize)]
struct ApproverRow {
    id: Digest,
    name: String,
    kind: String,
    enrolled: Option<Time>,
    last_signed: Option<Time>,
    /// When it last had the inbox open.
    last_seen: Option<Time>,
    /// Without it nothing can be signed in a terminal, and so no device can be paired.
    last_ssh_key: bool,
    takes: Vec<Digest>,
}

struct Lister<'a> {
    inbox: &'a Inbox,
    log: &'a Reader,
    state: &'a State,
}

pub fn list(inbox: &Inbox) -> anyhow::Result<Access> {
    let grants = inbox.daemon.broker.grants()?;
    inbox.daemon.ledger.read(|log, state| {
        let lister = Lister { inbox, log, state };
        let standing = state.cases.standing().filter(|(_, standing)| standing.is_live(Time::now()));
        Ok(Access {
            grants: grants.into_iter().map(|grant| lister.grant(grant)).collect(),
            standing: standing.map(|(id, standing)| lister.standing(id, standing)).collect(),
            approvers: lister.approvers(),
        })
    })
}

/// What cannot be read is left out of a row, so that a damaged log still shows who has access.
impl Lister<'_> {
    fn grant(&self, grant: LiveGrant) -> GrantRow {
        let case = self.state.cases.get(&grant.request);
        let card = case.and_then(|case| Card::of_record(self.log, self.log.get(case.seq).ok()?).ok());
        let [headline, worktree, approver] = [&grant.headline, &grant.worktree, &grant.approver].map(|it| escape(it));
        GrantRow {
            grant: LiveGrant { headline, worktree, approver, ..grant },
            command: card.map(|card| card.view(false).command).unwrap_or_default(),
            agent: case.and_then(|case| case.session()).map(|session| self.inbox.daemon.labels.of(session)),
            signed: case.and_then(|case| case.grant.as_ref()).map(|held| held.minted),
        }
    }

    fn standing(&self, id: Digest, standing: &Standing) -> StandingRow {
        let signer = self.state.cases.signer_of(&id).and_then(|signer| self.state.roster.get(&signer));
        let agent = match standing.scope() {
            Scope::Session(session) => Some(self.inbox.daemon.labels.of(session)),
            _ => None,
        };
        let approver = signer.map(|signer| escape(&signer.name)).unwrap_or_default();
        StandingRow { id, summary: escape(&describe(standing)), approver, agent, takes: self.taken_with(id) }
    }

    fn approvers(&self) -> Vec<ApproverRow> {
        let approvers = self.state.roster.approvers();
        let is_ssh = |approver: &Approver| matches!(approver.key, ApproverKey::Ssh { .. });
        let ssh_keys = approvers.iter().filter(|approver| is_ssh(approver)).count();
        let last_signed = self.last_signatures(&approvers);
        let row = |approver: &&Approver| {
            let id = approver.key.id();
            ApproverRow {
                id,
                name: escape(&approver.name),
                kind: kind(&approver.key),
                enrolled: self.log.enrolment(id).ok().flatten().map(|stored| stored.record.time),
                last_signed: last_signed.get(&id).copied(),
                last_seen: self.inbox.cookies.last_use(id),
                last_ssh_key: is_ssh(approver) && ssh_keys == 1,
                takes: self.taken_with(id),
            }
        };
        approvers.iter().map(row).collect()
    }

    fn last_signatures(&self, approvers: &[&Approver]) -> HashMap<Digest, Time> {
        let ids: Vec<Digest> = approvers.iter().map(|approver| approver.key.id()).collect();
        let mut times = HashMap::new();
        for stored in self.log.decisions().into_iter().flatten().flatten() {
            if let Body::Decision(signed) = stored.record.body
                && ids.contains(&signed.approver)
            {
                times.entry(signed.approver).or_insert(stored.record.time);
            }
            if times.len() == ids.len() {
                break;
            }
        }
        times
    }

    fn taken_with(&self, id: Digest) -> Vec<Digest> {
        let ended = self.state.cases.ended_by(&id);
        let grants = ended.grants.iter().filter_map(|(request, _)| self.state.cases.get(request)?.grant.as_ref());
        grants.map(|held| held.id).chain(ended.standing).filter(|other| *other != id).collect()
    }
}

fn kind(key: &ApproverKey) -> String {
    match key {
        ApproverKey::Ssh { .. } => "SSH key".to_owned(),
        ApproverKey::Passkey { rp_id, .. } => format!("Passkey for {}", escape(rp_id)),
        ApproverKey::Telegram { .. } => "Telegram, weaker proof".to_owned(),
    }
}
