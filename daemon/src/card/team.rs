//! What a card says of the team: whose request it is, who has signed, and who is still needed.

use std::collections::BTreeSet;

use approvald_log::cases::Case;
use approvald_schema::team::Need;
use approvald_schema::{Digest, Time};
use serde::{Deserialize, Serialize};

use crate::text::escape;

/// Past this many, people are not named.
const MAX_NAMED: usize = 6;

/// How far a request's votes have got.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// An entry of the roster matches, so it is not the owner's alone.
    pub needs_quorum: bool,
    pub signed: BTreeSet<String>,
    /// In words. Empty once it is answered.
    pub needed: String,
    /// Those whose yes would count now.
    pub waits_for: BTreeSet<String>,
}

/// Its texts are escaped.
#[derive(Clone, Debug, Serialize)]
pub struct TeamView {
    #[serde(flatten)]
    pub tally: Tally,
    /// Absent for this machine's own request.
    #[serde(flatten)]
    pub elsewhere: Option<Elsewhere>,
    #[serde(skip)]
    pub asked: Asked,
}

#[derive(Clone, Debug, Serialize)]
pub struct Elsewhere {
    pub machine: String,
    pub owner: String,
    /// Its card in the hub's inbox.
    pub link: String,
    /// Secrets were masked or withheld before it left its machine, so they cannot be revealed here.
    pub withheld: bool,
}

/// What an answer to it binds besides the request.
#[derive(Clone, Copy, Debug)]
pub struct Asked {
    pub log: Digest,
    pub roster: Digest,
    pub quorum: Digest,
}

impl TeamView {
    /// `None` unless the machine was in a team when it was asked.
    pub fn of(log: Digest, case: &Case) -> Option<Self> {
        let poll = case.poll.as_ref()?;
        let asked = Asked { log, roster: poll.quorum.roster?, quorum: poll.id };
        Some(Self { tally: Tally::of(case), elsewhere: None, asked })
    }
}

impl Tally {
    pub fn of(case: &Case) -> Self {
        let Some(poll) = &case.poll else { return Self::default() };
        let (needs_quorum, now) = (poll.is_shared(), Time::now());
        if !case.is_open() {
            let signed =
                case.ballots().iter().filter(|ballot| ballot.accepts(None)).map(|ballot| ballot.person.clone());
            return Self { needs_quorum, signed: signed.collect(), ..Self::default() };
        }
        let signed: BTreeSet<String> = poll.signers(None, now).into_iter().map(str::to_owned).collect();
        let lacking = poll.lacking(&case.hunk_ids().collect::<Vec<_>>(), now);
        let needed: Vec<String> = lacking.iter().map(|(count, need)| still_needed(*count, need, &signed)).collect();
        let waits_for = lacking.iter().flat_map(|(_, need)| need.people.difference(&signed)).cloned().collect();
        Self { needs_quorum, needed: needed.join(" and "), waits_for, signed }
    }

    /// For one that another machine reported.
    pub fn escaped(&self) -> Self {
        let each = |names: &BTreeSet<String>| names.iter().map(|name| escape(name)).collect();
        Self { signed: each(&self.signed), needed: escape(&self.needed), waits_for: each(&self.waits_for), ..*self }
    }
}

fn still_needed(count: usize, need: &Need, signed: &BTreeSet<String>) -> String {
    let left: Vec<&str> = need.people.difference(signed).map(String::as_str).collect();
    let more = if count < need.count { " more" } else { "" };
    let wanted = format!("{count}{more} of {}", need.of);
    match left.as_slice() {
        _ if left.len() < count => format!("{wanted}, but too few of them can still say yes to it"),
        [person] if *person == need.of => need.of.clone(),
        _ if left.len() > MAX_NAMED => wanted,
        _ => format!("{wanted} ({})", left.join(", ")),
    }
}
