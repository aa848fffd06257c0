//! The few words that an alert holds.

use approvald_schema::config::Detail;
use approvald_schema::effect::{Effect, Part, Writing};
use approvald_schema::request::Topic;

use crate::card::{Card, HunkView, Sign, View};

/// In bytes. Even with every byte escaped in JSON, a notice fits the 4 KB of ntfy and of a push.
const MAX_BODY: usize = 1200;

/// How many requests of a burst are named.
const MAX_LISTED: usize = 5;

/// Programs whose arguments hold what they write.
const SPELLERS: [&str; 7] = ["echo", "printf", "sed", "perl", "awk", "jq", "yq"];

/// Plain text, masked and escaped.
pub struct Notice {
    /// Names it for withdrawing: the id of its first request.
    pub tag: String,
    pub title: String,
    pub body: String,
    /// Its card in the inbox.
    pub path: String,
}

impl Notice {
    pub fn of(cards: &[Card], detail: Detail) -> Self {
        let (title, lines) = match cards {
            _ if detail == Detail::None => (waiting(cards.len()), vec!["Open approvald to see more.".to_owned()]),
            [card] => {
                let view = card.view(false);
                let title = format!("{} in {}", subject(&view), project(&view));
                let may_send = command_detail(card).is_some_and(|least| detail >= least);
                let command = (may_send && !view.command.is_empty()).then_some(view.command);
                let hunks = view.hunks.iter().filter(|_| detail == Detail::Diff).map(diff);
                (title, std::iter::once(view.headline).chain(command).chain(hunks).collect())
            }
            _ => {
                let line = |view: View| format!("{}: {}", project(&view), clip(&view.headline, 160));
                let listed = cards.iter().take(MAX_LISTED).map(|card| line(card.view(false)));
                let more = (cards.len() > MAX_LISTED).then(|| format!("and {} more", cards.len() - MAX_LISTED));
                (waiting(cards.len()), listed.chain(more).collect())
            }
        };
        let tag = cards.first().map(|card| card.id.to_string()).unwrap_or_default();
        Self { path: format!("/#{tag}"), tag, title, body: clip(&lines.join("\n"), MAX_BODY) }
    }

    pub fn test() -> Self {
        let (title, body) = ("approvald test".to_owned(), "Requests will reach you here.".to_owned());
        Self { tag: "test".to_owned(), title, body, path: "/".to_owned() }
    }
}

pub fn waiting(count: usize) -> String {
    if count == 1 { "A request waits for you".to_owned() } else { format!("{count} requests wait for you") }
}

/// Who asks, or what happened.
pub fn subject(view: &View) -> String {
    match (view.topic, &view.agent) {
        (Topic::Breach, _) => "A change was put back".to_owned(),
        (Topic::Unattributed, _) => "A change has no approval".to_owned(),
        (Topic::Vouch, _) => "Commits need a signature".to_owned(),
        (_, agent) => format!("{} asks", clip(agent.as_deref().unwrap_or("An agent"), 60)),
    }
}

pub fn project(view: &View) -> String {
    let name = clip(view.worktree.rsplit('/').next().unwrap_or_default(), 60);
    match view.team.as_ref().and_then(|team| team.elsewhere.as_ref()) {
        Some(elsewhere) => format!("{name} on {}", clip(&elsewhere.machine, 60)),
        None => name,
    }
}

/// The least detail at which a card's command may be sent. One that spells out a file's content counts as a diff.
/// One that may spell out a secret file's is never sent, since masking goes only by shape and name.
pub fn command_detail(card: &Card) -> Option<Detail> {
    let (command, parts) = (&card.shown.command, &card.shown.parts);
    let spells = |part: &Part| {
        part.words.first().and_then(|program| program.rsplit('/').next()).is_some_and(|name| SPELLERS.contains(&name))
    };
    // A part without words is the redirection of a group.
    let has_pipe = parts.iter().any(|part| part.after.as_deref().is_some_and(|after| matches!(after, "|" | "|&")));
    let is_fed = |part: &Part| fills_a_file(part) && (spells(part) || part.words.is_empty() || has_pipe);
    let is_relayed_edit = card.request.topic == Topic::Prompt && command.contains('\n');
    // An MCP tool's arguments are JSON, in which a file's content shows by its escaped line ends.
    let is_given_lines = command.starts_with("mcp__") && command.contains(r"\n");
    let spells_out = command.contains("<<")
        || is_relayed_edit
        || is_given_lines
        || (parts.iter().any(spells) && parts.iter().any(is_fed));
    let changed_a_secret = !command.is_empty() && card.hunks.iter().any(|hunk| hunk.secret);
    if changed_a_secret || (card.secret && (spells_out || parts.iter().any(fills_a_file))) {
        return None;
    }
    Some(if spells_out { Detail::Diff } else { Detail::Command })
}

fn fills_a_file(part: &Part) -> bool {
    part.effects.iter().any(|effect| {
        matches!(effect, Effect::Write { path, how: Writing::Append | Writing::Modify | Writing::Overwrite, .. }
            if !path.starts_with("/dev"))
    })
}

pub fn diff(hunk: &HunkView) -> String {
    let lines = hunk.lines.iter().map(|line| match line.sign {
        Sign::Context => format!("  {}", line.text),
        Sign::Removed => format!("- {}", line.text),
        Sign::Added => format!("+ {}", line.text),
        Sign::Remark => format!("\\ {}", line.text),
    });
    std::iter::once(format!("{}, {}", hunk.path, hunk.title)).chain(lines).collect::<Vec<_>>().join("\n")
}

/// At most `limit` bytes, ending in an ellipsis if any were left out.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()))])
}
