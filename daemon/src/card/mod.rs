//! A request as a person meets it, in a terminal, a browser or a notification.

mod name;
mod team;
mod view;

use std::time::Duration;

use anyhow::{Context, ensure};
use approvald_log::cases::Outcome;
use approvald_log::{Reader, Sealer, Stored};
use approvald_schema::assessment::Level;
use approvald_schema::call::{Action, Call};
use approvald_schema::hunk::{Change, Hunk};
use approvald_schema::record::{self, Body, Judgement};
use approvald_schema::request::{Form, Request, Shown, Topic};
use approvald_schema::sealed::Sealed;
use approvald_schema::statement::Decision;
use approvald_schema::wire::{Delivery, Open, Pending};
use approvald_schema::{Digest, Time};

pub use self::name::agent_name;
pub use self::team::{Asked, Elsewhere, Tally, TeamView};
pub use self::view::{HunkView, Line, Sign, View};

pub const AWAITS_TRUST: &str = "a rule that would pass this call waits for `approvald trust`";

/// Raw: show it only through [`Card::view`].
#[derive(Clone, Debug)]
pub struct Card {
    pub id: Digest,
    pub time: Time,
    pub delivery: Delivery,
    pub request: Request,
    pub shown: Shown,
    /// The command's text holds a credential, or the content of a secret file.
    pub secret: bool,
    pub hunks: Vec<CardHunk>,
    /// Why the last answer to it could not be carried out.
    pub failure: Option<String>,
    /// The command that takes its agent up again, if that has exited.
    pub resume: Option<String>,
    /// The call would pass if a policy file were trusted as it stands.
    pub awaits_trust: bool,
    pub team: Option<TeamView>,
}

#[derive(Clone, Debug)]
pub struct CardHunk {
    pub id: Digest,
    pub hunk: Hunk,
    pub secret: bool,
}

impl Card {
    /// Everything on the card is checked against the id, so signing the id signs what is shown.
    pub fn load(log: &Reader, Open { id, seq, delivery, awaits_trust }: Open) -> anyhow::Result<Self> {
        let stored = log.get(seq)?;
        ensure!(stored.hash == id, "record {seq} is not request {}; run `approvald log verify`", id.short());
        ensure!(matches!(stored.record.body, Body::Request(_)), "record {seq} is not a request");
        Ok(Self { delivery, awaits_trust, ..Self::of_record(log, stored)? })
    }

    /// One of the `pending` requests, with what the daemon knows of its agent.
    pub fn among(log: &Reader, pending: &Pending, open: Open) -> anyhow::Result<Self> {
        Ok(Self { resume: pending.resume.get(&open.id).cloned(), ..Self::load(log, open)? })
    }

    /// A request, refusal or change in the log, to look at. Its `delivery` means nothing.
    pub fn of_record(log: &Reader, Stored { record, hash: id }: Stored) -> anyhow::Result<Self> {
        let erased = || format!("the content of record {} has been erased", record.seq);
        let unseal = |request: Request| anyhow::Ok((log.unseal(&request.shown)?.with_context(erased)?, request));
        let ((shown, secret), request) = match record.body {
            Body::Request(request) => unseal(request)?,
            Body::Judgement(Judgement { origin, level, shown, .. }) => {
                unseal(Request { origin, topic: Topic::Command, level, shown, files: Vec::new() })?
            }
            Body::Change(record::Change { origin, files, .. }) => {
                let (level, shown) = (Level::Low, Digest::default().into());
                (Default::default(), Request { origin, topic: Topic::Edit, level, shown, files })
            }
            _ => anyhow::bail!("record {} has no command or change to show", record.seq),
        };
        let mut hunks = Vec::new();
        for sealed in request.files.iter().flat_map(|file| &file.hunks) {
            let (hunk, secret) = log.unseal(sealed)?.with_context(erased)?;
            hunks.push(CardHunk { id: sealed.digest, hunk, secret });
        }
        let case = log.answered_case(id)?;
        let team = case.as_ref().and_then(|case| TeamView::of(log.id(), case));
        let failure = case.and_then(|case| match case.outcome(record.time) {
            Outcome::Reopened(why) => Some(why.to_owned()),
            _ => None,
        });
        Ok(Self {
            id,
            time: record.time,
            delivery: Delivery::Retry,
            request,
            shown,
            secret,
            hunks,
            failure,
            resume: None,
            awaits_trust: false,
            team,
        })
    }

    /// Whether it takes more than one of this machine's approvers to say yes: a quorum, or another machine.
    pub fn is_the_teams(&self) -> bool {
        self.team.as_ref().is_some_and(|team| team.tally.needs_quorum || team.elsewhere.is_some())
    }

    /// Whose it is, if it is another machine's.
    pub fn elsewhere(&self) -> Option<&Elsewhere> {
        self.team.as_ref()?.elsewhere.as_ref()
    }

    /// Yes to the `chosen` hunks, or to everything. For a change that has happened, that is keeping them.
    pub fn approval(&self, chosen: Option<&[Digest]>, lifetime: Duration) -> Decision {
        let hunks = self.hunks.iter().map(|hunk| hunk.id).filter(|id| chosen.is_none_or(|chosen| chosen.contains(id)));
        let (request, hunks) = (self.id, hunks.collect());
        if self.request.topic.is_change() {
            Decision::Keep { request, hunks }
        } else {
            Decision::Approve { request, hunks, until: Time::now().plus(lifetime) }
        }
    }

    /// No. For a change that has happened, that is restoring the file. `parts` are the rejected parts of a chain.
    pub fn denial(&self, note: Option<String>, parts: Vec<usize>) -> Decision {
        let (request, note) = (self.id, note.filter(|note| !note.trim().is_empty()));
        if self.request.topic.is_change() {
            Decision::Restore { request, note }
        } else {
            Decision::Deny { request, note, parts }
        }
    }
}

/// Sealed as a secret if it holds a credential, or a command that `writes_a_secret` file and so may spell it out.
pub fn seal_shown(sealer: &mut Sealer, shown: &Shown, writes_a_secret: bool) -> anyhow::Result<Sealed<Shown>> {
    // A part can come from a script, and so hold what the command does not.
    let parts = shown.parts.iter().flat_map(|part| [part.text.clone(), part.words.join(" ")]);
    let texts: Vec<String> = parts.collect();
    let secret = shown.holds_secret_file
        || (writes_a_secret && !shown.command.is_empty())
        || texts.iter().chain([&shown.command]).chain(&shown.description).any(|text| crate::text::mask(text) != *text);
    Ok(sealer.seal(shown, secret)?)
}

/// Enough of the call to judge the shown parts again. `None` for a request that does not say what kind it was.
pub fn call_to_judge(shown: &Shown) -> Option<Call> {
    let action = match (shown.form?, shown.parts.first().and_then(|part| part.words.first())) {
        (Form::Mcp, Some(name)) => Action::Mcp { name: name.clone(), input: String::new() },
        _ => Action::Unknown,
    };
    Some(Call { action, ..Call::shell("", &shown.cwd) })
}

/// A path as a person knows it: from the top of the worktree, if it lies there.
pub fn relative<'a>(worktree: &str, path: &'a str) -> &'a str {
    path.strip_prefix(worktree).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
}

/// The consequence of some hunks in plain words: "edits ci.yml".
pub fn edit_headline<'a>(worktree: &str, hunks: impl IntoIterator<Item = &'a Hunk>) -> String {
    let mut firsts: Vec<&Hunk> = hunks.into_iter().collect();
    firsts.dedup_by_key(|hunk| &hunk.path);
    let Some(Hunk { path, change }) = firsts.first() else { return "changes nothing".to_owned() };
    let path = relative(worktree, path);
    let first = match change {
        Change::Lines(_) => format!("edits {path}"),
        Change::Create { .. } => format!("creates {path}"),
        Change::Delete { .. } => format!("deletes {path}"),
        Change::Rename { to } => format!("moves {path} to {}", relative(worktree, to)),
        Change::Mode { .. } => format!("changes the mode of {path}"),
    };
    match firsts.len() - 1 {
        0 => first,
        1 => format!("{first} and changes 1 more file"),
        more => format!("{first} and changes {more} more files"),
    }
}
