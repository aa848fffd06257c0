//! Gathers from logs and receipts the changes that someone answers for.

use std::collections::{HashMap, HashSet};

use approvald_core::situation::ProtectedSet;
use approvald_log::{Checked, Demands, Error, Source, Stored, Verification};
use approvald_schema::approver::Proof;
use approvald_schema::hunk::{Change, Hunk};
use approvald_schema::record::{self, Accounting, Body};
use approvald_schema::request::{FileChange, GitFacts, Request, Shown};
use approvald_schema::sealed::Content;
use approvald_schema::statement::{Decision, Signed};
use approvald_schema::{Digest, Time};

use super::row::{Account, Approval, Status};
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
    items: Vec<Item>,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(lineage: &'a HashSet<String>, protected: &'a ProtectedSet) -> Self {
        Self { lineage, protected, items: Vec::new() }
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
            reading.seen.trusted.extend(keys);
        }
        let verdict = source.verify(demands, |checked| {
            visit(&checked);
            reading.take(&checked);
        })?;
        let Seen { vouched, mut items, answered, .. } = reading.seen;
        if vouched {
            items.extend(answered.into_values().flat_map(Answered::into_items));
            items.iter_mut().for_each(|item| item.account.log = Some(verdict.log));
            self.items.append(&mut items);
        }
        Ok((verdict, vouched))
    }

    /// Oldest first. What several sources hold counts once, with all the content that any of them has.
    pub(super) fn into_items(mut self) -> Vec<Item> {
        self.items.sort_by(|a, b| (a.id, &a.facts.path).cmp(&(b.id, &b.facts.path)));
        self.items.dedup_by(|twin, kept| {
            let same = (twin.id, &twin.facts.path) == (kept.id, &kept.facts.path);
            if same {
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

/// A request, and the items that it would yield if all of it were approved.
struct Asked {
    seq: u64,
    items: Vec<Item>,
    /// For a request with no hunks: its command, if that is at hand.
    command: Option<Option<String>>,
}

struct Answered {
    asked: Asked,
    account: Account,
    /// The request, the decision and the grant.
    records: Vec<u64>,
    approved: HashSet<Digest>,
    spent: HashSet<Digest>,
    revoked: bool,
}

impl Answered {
    /// Revoking a grant takes back the approval of what had not been spent.
    fn into_items(self) -> impl Iterator<Item = Item> {
        self.asked.items.into_iter().filter_map(move |mut item| {
            let count = item.hunks.len();
            item.hunks
                .retain(|hunk| self.approved.contains(&hunk.id) && (!self.revoked || self.spent.contains(&hunk.id)));
            let records = self.records.iter().copied().take(2).collect();
            (!item.hunks.is_empty()).then(|| Item {
                whole: item.hunks.len() == count,
                account: self.account.clone(),
                records,
                ..item
            })
        })
    }
}

#[derive(Default)]
struct Seen {
    trusted: HashSet<Digest>,
    vouched: bool,
    time: Time,
    open: HashMap<Digest, Asked>,
    /// Requests that a trusted approver said yes to.
    answered: HashMap<Digest, Answered>,
    /// Each grant's request.
    grants: HashMap<Digest, Digest>,
    /// Changes on the daemon's word.
    items: Vec<Item>,
}

impl Seen {
    fn behind(&mut self, grant: &Digest) -> Option<&mut Answered> {
        self.answered.get_mut(self.grants.get(grant)?)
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
                Trust::First => seen.vouched = seen.trusted.insert(approver.key.id()),
                Trust::Keys(keys) => seen.vouched = keys.contains(&approver.key.id()),
                Trust::Signers(_) => {}
            },
            Body::Request(request) => self.ask(checked, request),
            Body::Close(close) => _ = seen.open.remove(&close.request),
            Body::Decision(signed) => {
                for decision in checked.statement.iter().flat_map(|statement| &statement.decisions) {
                    self.decide(checked, signed, decision);
                }
            }
            Body::Grant(grant) => {
                if let Some(answered) = seen.answered.get_mut(&grant.request) {
                    answered.records.push(record.seq);
                    seen.grants.insert(checked.stored.hash, grant.request);
                }
            }
            Body::Spend(share) => {
                seen.behind(&share.grant).into_iter().for_each(|answered| answered.spent.extend(&share.hunks))
            }
            Body::Change(change) => self.observe(checked, change),
            _ => {}
        }
    }

    fn ask(&mut self, checked: &Checked<'_>, request: &Request) {
        let items = self.items(checked, &request.files);
        let shown = || unseal::<Shown>(checked.content, request.shown.digest).map(|shown| mask(&shown.command));
        let asked = Asked { seq: checked.stored.record.seq, items, command: request.files.is_empty().then(shown) };
        if asked.command.is_some() || !asked.items.is_empty() {
            self.seen.open.insert(checked.stored.hash, asked);
        }
    }

    fn decide(&mut self, checked: &Checked<'_>, signed: &Signed, decision: &Decision) {
        let (record, seen) = (&checked.stored.record, &mut self.seen);
        let proof = match signed.proof {
            Proof::Ssh { .. } => "ssh",
            Proof::Passkey { .. } => "passkey",
            Proof::Telegram { .. } => "telegram",
        };
        let trusted = seen.trusted.contains(&signed.approver);
        seen.vouched |= trusted;
        match (decision, decision.request().and_then(|request| seen.open.remove(&request))) {
            (Decision::Approve { request, hunks, .. } | Decision::Keep { request, hunks }, Some(asked)) if trusted => {
                let approver =
                    checked.roster.get(&signed.approver).map(|approver| approver.name.clone()).unwrap_or_default();
                let account = Account {
                    status: Status::Approved,
                    signed: !matches!(signed.proof, Proof::Telegram { .. }),
                    approval: Some(Approval { approver, approver_id: signed.approver, proof, request: *request }),
                    record: Some(asked.seq),
                    time: Some(record.time),
                    ..Account::unaccounted(None)
                };
                let (records, approved) = (vec![asked.seq, record.seq], hunks.iter().copied().collect());
                let answered = Answered { asked, account, records, approved, spent: HashSet::new(), revoked: false };
                seen.answered.insert(*request, answered);
            }
            (Decision::Enrol { approver }, _) if trusted => _ = seen.trusted.insert(approver.key.id()),
            (Decision::Revoke { id }, _) => seen.behind(id).into_iter().for_each(|answered| answered.revoked = true),
            _ => {}
        }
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
                let mut behind =
                    change.under.iter().filter_map(|grant| self.seen.answered.get(self.seen.grants.get(grant)?));
                let Some((command, note)) =
                    behind.find_map(|answered| Some((answered, answered.asked.command.clone()?)))
                else {
                    return;
                };
                let account = Account { status: Status::Command, signed: false, note, ..command.account.clone() };
                (account, [&command.records[..], &[seq]].concat())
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
        files.iter().filter_map(|file| self.item(checked.stored, file, &contents)).collect()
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
        Some(Item { facts, hunks, whole: true, renamed_to, account, time, order, records: Vec::new(), id })
    }
}

fn unseal<T: serde::de::DeserializeOwned>(contents: &[Content], digest: Digest) -> Option<T> {
    serde_json::from_str(&contents.iter().find(|content| content.digest() == digest)?.text).ok()
}
