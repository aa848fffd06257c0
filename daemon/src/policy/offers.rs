//! The standing decisions that fit a request.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use approvald_classifier::judge::{OUTSIDE, is_coverable};
use approvald_classifier::policy::CommandPattern;
use approvald_schema::Time;
use approvald_schema::assessment::{Reason, Verdict};
use approvald_schema::effect::{Effect, Part};
use approvald_schema::request::{Origin, Shown};
use approvald_schema::standing::Standing;
use approvald_schema::statement::Decision;

use crate::text::mask;

const ELEVATION_MINUTES: u64 = 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// Holds an agent's words, so escape it.
    pub label: String,
    pub standing: Vec<Standing>,
}

impl Offer {
    fn of(standing: Vec<Standing>) -> Self {
        Self { label: standing.iter().map(describe).collect::<Vec<_>>().join("; "), standing }
    }

    /// To sign beside the approval of the request itself.
    pub fn decisions(self) -> anyhow::Result<Vec<Decision>> {
        self.standing
            .into_iter()
            .map(|standing| Ok(Decision::Standing { id: approvald_log::random()?, standing }))
            .collect()
    }
}

pub fn describe(standing: &Standing) -> String {
    match standing {
        Standing::Allow { worktree, pattern } => format!("Always allow `{pattern}` in {worktree}"),
        Standing::Ask { worktree, pattern } => format!("Always ask about `{pattern}` in {worktree}"),
        Standing::Folder { session, path } => format!("Let the agent session {session} write in {path}"),
        Standing::Elevate { session, until } => {
            format!("Pass the high calls of the agent session {session} until {until}")
        }
    }
}

/// Those that would spare the person the next request like this one, the narrowest first, and last the one that makes
/// sure of it. None if the request asks for a reason that no standing decision covers.
pub fn offers(shown: &Shown, origin: &Origin) -> Vec<Offer> {
    let asking: Vec<&Reason> = shown.reasons.iter().filter(|reason| reason.verdict > Verdict::Pass).collect();
    let indexes: Option<BTreeSet<usize>> =
        asking.iter().map(|reason| reason.part.filter(|_| is_coverable(reason))).collect();
    let parts: Vec<&Part> = indexes.into_iter().flatten().filter_map(|index| shown.parts.get(index)).collect();
    let Some(agent) = origin.agent.as_ref().filter(|_| !parts.is_empty()) else { return Vec::new() };
    let (session, worktree) = (agent.session.clone(), &origin.worktree);

    let outside = |reason: &&Reason| reason.what.contains(OUTSIDE);
    let redirects = asking.iter().any(outside) && parts.iter().any(|part| part.text.contains('>'));
    // A statement is public for good, so a command with a credential in it gets no offer.
    let patterns = |of: fn(&[String]) -> Option<String>| -> Option<Vec<String>> {
        let is_fit = |pattern: &String| !pattern.is_empty() && !redirects && mask(pattern) == *pattern;
        parts.iter().map(|part| of(&part.words).filter(is_fit)).collect()
    };
    let (exact, similar) = (patterns(|words| Some(CommandPattern::exactly(words))), patterns(subcommand));
    let ask = |pattern| Standing::Ask { worktree: worktree.clone(), pattern };
    let asks = similar.clone().or(exact.clone()).map(|patterns| patterns.into_iter().map(ask).collect());
    let allow = |pattern| Standing::Allow { worktree: worktree.clone(), pattern };
    let [exact, similar] = [exact, similar].map(|patterns| Some(patterns?.into_iter().map(allow).collect()));
    let folder = folder(&parts, Path::new(worktree)).filter(|_| asking.iter().all(outside));
    let folder = folder.map(|path| vec![Standing::Folder { session: session.clone(), path }]);
    let mut offers: Vec<Offer> = [exact, similar, folder].into_iter().flatten().map(Offer::of).collect();

    let until = Time::now().plus(Duration::from_secs(ELEVATION_MINUTES * 60));
    let label =
        format!("Pass this agent session's high calls for {ELEVATION_MINUTES} minutes, except on protected paths");
    offers.push(Offer { label, standing: vec![Standing::Elevate { session, until }] });
    offers.extend(asks.map(Offer::of));
    offers
}

/// `fly deploy *` for `fly deploy --remote-only`. A program's name alone would take in too much.
fn subcommand(words: &[String]) -> Option<String> {
    let is_verb = |word: &&String| word.starts_with(char::is_alphabetic) && !word.contains(['/', '.', ' ', '=']);
    let verbs = words.iter().skip(1).take(2).take_while(is_verb).count();
    (verbs > 0).then(|| CommandPattern::exactly(&words[..=verbs]) + " *")
}

/// The innermost folder that holds all that the parts change outside the worktree, unless it holds the worktree too.
fn folder(parts: &[&Part], worktree: &Path) -> Option<String> {
    let changed = parts.iter().flat_map(|part| &part.effects).filter_map(|effect| match effect {
        Effect::Write { path, tree: true, .. } | Effect::Delete { path, tree: true } => Some(path.as_path()),
        Effect::Write { path, .. } | Effect::Delete { path, .. } => path.parent(),
        _ => None,
    });
    let outside: Vec<&Path> = changed.filter(|dir| !dir.starts_with(worktree) && !dir.starts_with("/dev")).collect();
    let common = outside.first()?.ancestors().find(|dir| outside.iter().all(|path| path.starts_with(dir)))?;
    common.to_str().filter(|_| !worktree.starts_with(common)).map(str::to_owned)
}
