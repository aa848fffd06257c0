//! Gathers from logs and receipts the changes that someone answers for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use approvald_core::situation::ProtectedSet;
use approvald_log::cases::{Answerer, Case, Cases};
use approvald_log::team::{self, Enrolment};
use approvald_log::{Checked, Demands, Error, Source, Stored, Verification};
use approvald_schema::approver::Proof;
use approvald_schema::hunk::{Change, Hunk};
use approvald_schema::progress::{Progress, Step};
use approvald_schema::record::{self, Accounting, Body};
use approvald_schema::request::{FileChange, GitFacts, Request, Shown, Topic};
use approvald_schema::sealed::Content;
use approvald_schema::statement::{Decision, Signed};
use approvald_schema::team::Vote;
use approvald_schema::{Digest, Time};

use super::row::{Account, Approval, Status, Votes, proof_name};
use super::tally::NOTICING;
use crate::text::mask;

/// Whose word counts. Whoever a trusted approver enrols is trusted too, in that log.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// The log's own first approver.
    First,
    /// These keys. The daemon's word counts if one of them is the log's first approver, or has signed in it.
    Keys(&'a [Digest]),
    /// For a source that anybody could have supplied. Anybody can name a key as a first approver, so the daemon's
    /// word counts only if one of these has signed in its log.
    Signers(&'a [Digest]),
}

/// One file's part of a request or a change.
pub struct Item {
    pub facts: GitFacts,
    /// Those that are accounted for.
    pub hunks: Vec<Piece>,
    /// None of the file's hunks is left out, so together they lead to the blob `facts.after`.
    pub whole: bool,
    pub renamed_to: Option<String>,
    pub account: Account,
    /// When it was asked or seen.
    pub time: Time,
    /// The latest time in its log so far, which keeps that log's order whatever the clock did.
    order: Time,
    /// The records that a receipt for it needs.
    pub records: Vec<u64>,
    /// The hash of its request or change.
    id: Digest,
    /// Its index among that record's files.
    place: usize,
    pub vouch: Option<Vouch>,
}

/// Ties an item to the commit that it was cut from.
#[derive(Clone)]
pub struct Vouch {
    pub commit: String,
    /// The sealed content that says so.
    pub content: Digest,
}

impl Item {
    pub fn vouches_for(&self, commit: &str) -> bool {
        self.vouch.as_ref().is_some_and(|vouch| vouch.commit == commit)
    }

    /// A person has signed for a permitted change, in the record `decision`.
    fn endorse(&mut self, approval: Account, decision: u64) {
        self.account = Account { note: self.account.note.take(), afterwards: true, ..approval };
        self.records.push(decision);
        // A request comes before its commit, but a change that is committed at once is logged after it.
        self.time = self.time.minus(NOTICING);
    }
}

pub struct Piece {
    pub id: Digest,
    /// Absent if withheld or erased.
    pub change: Option<Change>,
    pub used: bool,
}

pub struct Evidence<'a> {
    lineage: &'a HashSet<String>,
    protected: &'a ProtectedSet,
    /// The id of the team that the audit goes by.
    team: Option<Digest>,
    items: Vec<Item>,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(lineage: &'a HashSet<String>, protected: &'a ProtectedSet, team: Option<Digest>) -> Self {
        Self { lineage, protected, team, items: Vec::new() }
    }

    /// Verifies a source and takes in what it says. Also tells whether a trusted approver stands behind it: if none
    /// does, nothing is taken.
    pub fn add(
        &mut self,
        source: Source<'_>,
        demands: &Demands,
        trust: Trust<'_>,
        mut visit: impl FnMut(&Checked<'_>),
    ) -> Result<(Verification, bool), Error> {
        let mut reading = Reading { evidence: self, trust, seen: Seen::default() };
        if let Trust::Keys(keys) | Trust::Signers(keys) = trust {
            reading.seen.trusted.extend(keys.iter().map(|key| (*key, *key)));
        }
        let verdict = source.verify(demands, |checked| {
            visit(&checked);
            reading.take(&checked);
        })?;
        let Seen { vouched, mut items, cases, asked, trusted, .. } = reading.seen;
        if vouched {
            for (request, asked) in asked {
                items.extend(cases.get(&request).map(|case| asked.into_items(case)).unwrap_or_default());
            }
            for Item { account, .. } in &mut items {
                account.log = Some(verdict.log);
                account.trusted_through =
                    account.approval.as_ref().and_then(|it| trusted.get(&it.approver_id)).copied();
            }
            self.items.append(&mut items);
        }
        Ok((verdict, vouched))
    }

    /// Oldest first. What several sources hold counts once, with all the content that any of them has.
    pub(super) fn into_items(mut self) -> Vec<Item> {
        // One source may be from before a change was signed for, so the best account comes first.
        self.items.sort_by_key(|item| (item.id, item.place, item.account.status));
        self.items.dedup_by(|twin, kept| {
            let same = (twin.id, twin.place) == (kept.id, kept.place);
            if same {
                kept.vouch = kept.vouch.take().or(twin.vouch.take());
                kept.renamed_to = kept.renamed_to.take().or(twin.renamed_to.take());
                for piece in kept.hunks.iter_mut().filter(|piece| piece.change.is_none()) {
                    piece.change =
                        twin.hunks.iter_mut().find(|other| other.id == piece.id).and_then(|other| other.change.take());
                }
            }
            same
        });
        self.items.sort_by_key(|item| (item.order, item.account.record));
        self.items
    }
}

/// What an audit needs of a request besides its case.
struct Asked {
    /// Those that it would yield if all of it were approved.
    items: Vec<Item>,
    /// For a request with no hunks: its command, if that is at hand.
    command: Option<Option<String>>,
    /// By the number of the decision: each answer of a trusted approver.
    accounts: HashMap<u64, Account>,
    /// The records that narrowed the context of its hunks.
    narrowings: Vec<u64>,
}

impl Asked {
    /// With the number of its decision, if the answer that stands is a trusted approver's yes.
    fn account(&self, case: &Case) -> Option<(&Account, u64)> {
        let (Some(Answerer::Approver { record, .. }), Some(_)) = (case.answerer(), case.accepted()) else {
            return None;
        };
        Some((self.accounts.get(record)?, *record))
    }

    fn into_items(self, case: &Case) -> Vec<Item> {
        let Some((account, decision)) = self.account(case).map(|(account, seq)| (account.clone(), seq)) else {
            return Vec::new();
        };
        let mut items = self.items;
        for item in &mut items {
            let count = item.hunks.len();
            item.hunks.retain(|hunk| is_approved(case, &hunk.id));
            item.hunks.iter_mut().for_each(|hunk| hunk.change = hunk.change.take().map(|it| case.placed(&hunk.id, it)));
            (item.whole, item.account) = (item.hunks.len() == count, account.clone());
            item.records = [&[case.seq, decision][..], &self.narrowings, &voting_records(case)].concat();
        }
        items.retain(|item| !item.hunks.is_empty());
        items
    }
}

/// The quorum and the votes that met it, if a team answered.
fn voting_records(case: &Case) -> Vec<u64> {
    case.poll.iter().map(|poll| poll.seq).chain(case.ballots().iter().map(|ballot| ballot.record)).collect()
}

/// Revoking a grant, or its approver, takes back the approval of what had not been spent.
fn is_approved(case: &Case, hunk: &Digest) -> bool {
    case.accepted().is_some_and(|accepted| accepted.contains(hunk))
        && case.grant.as_ref().is_none_or(|held| held.revoked.is_none() || held.has_spent(hunk))
}

#[derive(Default)]
struct Seen {
    /// Each trusted approver, with the key that their enrolment leads back to.
    trusted: HashMap<Digest, Digest>,
    /// The votes of the team that the machine has joined count.
    trusts_team: bool,
    vouched: bool,
    time: Time,
    /// Of the requests in `asked`.
    cases: Cases,
    /// The requests that may bear on this repository.
    asked: HashMap<Digest, Asked>,
    /// Changes on the daemon's word.
    items: Vec<Item>,
}

impl Seen {
    /// The account of a trusted approver's command grant, and the records behind it.
    fn command_under(&self, grant: &Digest) -> Option<(Account, Vec<u64>)> {
        let case = self.cases.of_grant(grant)?;
        let asked = self.asked.get(&case.id)?;
        let ((approval, decision), note) = (asked.account(case)?, asked.command.clone()?);
        let account = Account { status: Status::Command, signed: false, note, ..approval.clone() };
        Some((account, [vec![case.seq, decision, case.grant.as_ref()?.seq], voting_records(case)].concat()))
    }
}

struct Reading<'a> {
    evidence: &'a Evidence<'a>,
    trust: Trust<'a>,
    seen: Seen,
}

impl Reading<'_> {
    fn take(&mut self, checked: &Checked<'_>) {
        let (record, seen) = (&checked.stored.record, &mut self.seen);
        seen.time = seen.time.max(record.time);
        match &record.body {
            Body::FirstApprover(approver) => match self.trust {
                Trust::First => seen.vouched = seen.trusted.insert(approver.key.id(), approver.key.id()).is_none(),
                Trust::Keys(keys) => seen.vouched = keys.contains(&approver.key.id()),
                Trust::Signers(_) => {}
            },
            Body::Request(request) => match self.asked(checked, request) {
                Some(asked) => _ = self.seen.asked.insert(checked.stored.hash, asked),
                None => return,
            },
            Body::Decision(signed) => {
                for decision in checked.statement.iter().flat_map(|statement| &statement.decisions) {
                    self.decide(checked, signed, decision);
                }
            }
            Body::Progress(Progress { request, step: Step::Narrowed { .. } }) => {
                seen.asked.get_mut(request).into_iter().for_each(|asked| asked.narrowings.push(record.seq));
            }
            Body::Change(change) => self.observe(checked, change),
            Body::TeamJoin(_) => self.join(checked),
            _ => {}
        }
        // The verifier has checked a whole log for violations, and a receipt leaves records out.
        _ = self.seen.cases.apply(checked.stored, checked.statement);
        if let Body::Vote(vote) = &record.body {
            self.count(checked, vote);
        }
    }

    /// Where the audit goes by no team, an approver who signs for a machine thereby trusts that team's people.
    fn join(&mut self, checked: &Checked<'_>) {
        let Some((team, Enrolment { signature, .. })) = checked.roster.membership().joined() else { return };
        self.seen.trusts_team = match (self.evidence.team, self.trust) {
            (Some(id), _) => id == team.id(),
            (None, Trust::First) => true,
            (None, _) => self.seen.trusted.contains_key(&signature.via.as_ref().unwrap_or(&signature.signed).approver),
        };
        self.seen.vouched |= self.seen.trusts_team;
    }

    /// Notes whose votes have answered a request, if this one has completed them.
    fn count(&mut self, checked: &Checked<'_>, Vote { signature, .. }: &Vote) -> Option<()> {
        let (record, seen) = (&checked.stored.record, &mut self.seen);
        let (team, machine) = checked.roster.membership().joined().filter(|_| seen.trusts_team)?;
        let case = seen.cases.get(&team::read_statement(&signature.signed).ok()?.request()?)?;
        let ballots = Some(case.ballots().to_vec()).filter(|ballots| !ballots.is_empty())?;
        let people: Vec<&str> = ballots.iter().map(|ballot| ballot.person.as_str()).collect();
        let (approver_id, proof) = (signature.signed.approver, proof_name(&signature.signed.proof));
        let approval = Some(Approval { approver: people.join(" and "), approver_id, proof, request: case.id });
        let time = ballots.iter().map(|ballot| ballot.signed).fold(record.time, Time::max);
        let account = Account {
            status: Status::Approved,
            signed: true,
            approval,
            record: Some(case.seq),
            time: Some(record.time),
            votes: Some(Arc::new(Votes { machine: machine.clone(), roster: team.latest().digest, time, ballots })),
            ..Account::unaccounted(None)
        };
        seen.asked.get_mut(&case.id)?.accounts.insert(record.seq, account);
        Some(())
    }

    /// `None` for an edit of files elsewhere.
    fn asked(&self, checked: &Checked<'_>, request: &Request) -> Option<Asked> {
        let (mut items, content) = (self.items(checked, &request.files), request.shown.digest);
        let shown = || unseal::<Shown>(checked.content, content);
        let command = request.files.is_empty().then(|| shown().map(|shown| mask(&shown.command)));
        if request.topic == Topic::Vouch {
            let commits = shown().unwrap_or_default().commits;
            for item in &mut items {
                item.vouch = commits.get(item.place).map(|commit| Vouch { commit: commit.clone(), content });
            }
        }
        let (accounts, narrowings) = Default::default();
        (command.is_some() || !items.is_empty()).then_some(Asked { items, command, accounts, narrowings })
    }

    /// Notes whose word a decision is. What it does to its request is the state machine's business.
    fn decide(&mut self, checked: &Checked<'_>, signed: &Signed, decision: &Decision) {
        let (record, seen) = (&checked.stored.record, &mut self.seen);
        let Some(&root) = seen.trusted.get(&signed.approver) else { return };
        seen.vouched = true;
        if let Decision::Enrol { approver } = decision {
            seen.trusted.entry(approver.key.id()).or_insert(root);
        }
        let proof = proof_name(&signed.proof);
        let approver = checked.roster.get(&signed.approver).map(|approver| approver.name.clone()).unwrap_or_default();
        let approval_of = |request: Digest, seq: Option<u64>| Account {
            status: Status::Approved,
            signed: !matches!(signed.proof, Proof::Telegram { .. }),
            approval: Some(Approval { approver: approver.clone(), approver_id: signed.approver, proof, request }),
            record: seq,
            time: Some(record.time),
            ..Account::unaccounted(None)
        };
        if let Decision::Endorse { changes } = decision {
            let changes: HashSet<&Digest> = changes.iter().collect();
            let is_endorsed = |item: &&mut Item| item.account.status == Status::Permitted && changes.contains(&item.id);
            for item in seen.items.iter_mut().filter(is_endorsed) {
                item.endorse(approval_of(item.id, item.account.record), record.seq);
            }
        }
        let Some(case) = decision.request().and_then(|request| seen.cases.get(&request)) else { return };
        let account = approval_of(case.id, Some(case.seq));
        seen.asked.entry(case.id).and_modify(|asked| _ = asked.accounts.insert(record.seq, account));
    }

    /// A change that is said to be a granted edit counts for nothing: its request does, or nothing does.
    fn observe(&mut self, checked: &Checked<'_>, change: &record::Change) {
        let (seq, time) = (checked.stored.record.seq, checked.stored.record.time);
        let own = |status| Account {
            status,
            record: Some(seq),
            time: Some(time),
            ..Account::unaccounted(change.note.clone())
        };
        let (account, records) = match change.outcome {
            Accounting::Permitted => (own(Status::Permitted), vec![seq]),
            Accounting::Adopted => (Account { note: None, ..own(Status::Adopted) }, vec![seq]),
            Accounting::Granted => {
                let command = change.under.iter().find_map(|grant| self.seen.command_under(grant));
                let Some((account, records)) = command else { return };
                (account, [records, vec![seq]].concat())
            }
            _ => return,
        };
        let protected = |item: &Item| {
            item.renamed_to.iter().chain([&item.facts.path]).any(|path| self.evidence.protected.contains(path))
        };
        let items = self.items(checked, &change.files).into_iter().filter(protected);
        self.seen.items.extend(items.map(|item| Item { account: account.clone(), records: records.clone(), ..item }));
    }

    fn items(&self, checked: &Checked<'_>, files: &[FileChange]) -> Vec<Item> {
        let contents = checked.content.iter().map(|content| (content.digest(), content)).collect();
        let item = |(place, file)| Some(Item { place, ..self.item(checked.stored, file, &contents)? });
        files.iter().enumerate().filter_map(item).collect()
    }

    /// If the file is in this repository. A repository has no id before its first commit.
    fn item(&self, stored: &Stored, file: &FileChange, contents: &HashMap<Digest, &Content>) -> Option<Item> {
        let facts = file
            .git
            .clone()
            .filter(|facts| facts.repository.is_empty() || self.evidence.lineage.contains(&facts.repository))?;
        let change =
            |id| serde_json::from_str::<Hunk>(&contents.get(&id)?.text).ok().filter(|hunk| hunk.path == file.path);
        let piece = |id| Piece { id, change: change(id).map(|hunk| hunk.change), used: false };
        let hunks: Vec<Piece> = file.hunks.iter().map(|hunk| piece(hunk.digest)).collect();
        // A person sees the absolute path, so the relative one must be its end.
        let top = file.path.strip_suffix(&facts.path).filter(|top| top.ends_with('/'))?;
        let renamed_to = hunks.iter().find_map(|hunk| match &hunk.change {
            Some(Change::Rename { to }) => to.strip_prefix(top).map(str::to_owned),
            _ => None,
        });
        let (account, id) = (Account::unaccounted(None), stored.hash);
        let (time, order) = (stored.record.time, self.seen.time);
        Some(Item {
            facts,
            hunks,
            whole: true,
            renamed_to,
            account,
            time,
            order,
            records: Vec::new(),
            id,
            place: 0,
            vouch: None,
        })
    }
}

fn unseal<T: serde::de::DeserializeOwned>(contents: &[Content], digest: Digest) -> Option<T> {
    serde_json::from_str(&contents.iter().find(|content| content.digest() == digest)?.text).ok()
}
