//! The standing decisions that fit a request.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use approvald_classifier::judge::{Breadth, bounds};
use approvald_classifier::policy::CommandPattern;
use approvald_schema::assessment::{FileUse, Ground, Verdict};
use approvald_schema::config::Class;
use approvald_schema::confinement::Attempt;
use approvald_schema::effect::{Effect, Part};
use approvald_schema::event::Agent;
use approvald_schema::request::{Origin, Shown};
use approvald_schema::standing::{Allowance, Standing};
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};

use crate::text::mask;

/// Every host's MCP tools are named as Claude Code names them.
const MCP_PREFIX: &str = "mcp__";

const ELEVATION_MINUTES: u64 = 30;
const ALLOWANCE_MINUTES: u64 = 60;

/// The request's grant must still be good too.
const UNCONFINED_WITHIN: Duration = Duration::from_secs(24 * 60 * 60);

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
        Standing::AllowAgain { worktree, pattern, within } => {
            let bound = match (within.effects, within.setting) {
                (Some(_), _) => "with the same effects, folder, environment and input",
                (None, Some(_)) => "for effects of the same kind, with the same folder, environment and input",
                (None, None) => "with any arguments, for effects of the same kind",
            };
            format!("Always allow `{pattern}` in {worktree}, {bound}")
        }
        Standing::Ask { worktree, pattern } => format!("Always ask about `{pattern}` in {worktree}"),
        Standing::Folder { session, path } => format!("Let the agent session {session} write in {path}"),
        Standing::Reach { worktree, attempt } => format!("Always let {attempt}, in {worktree}"),
        Standing::Unconfined { request, .. } => {
            format!("Run the command of request {} unconfined, once", request.short())
        }
        Standing::Elevate { session, until } => {
            format!("Pass the high calls of the agent session {session} until {until}")
        }
        Standing::Path(allowance @ Allowance { worktree, session, access, until, .. }) => {
            let whom = match session {
                Some(session) => format!("the agent session {session}"),
                None => format!("every agent in {worktree}"),
            };
            format!("Let {whom} {} {} until {until}", access.verb(), allowance.pattern())
        }
    }
}

/// All that can be signed beside the approval of the request `id`.
pub fn offers_on(id: Digest, shown: &Shown, origin: &Origin) -> Vec<Offer> {
    let Some(attempt) = Attempt::all_in(shown).into_iter().next() else { return offers(shown, origin) };
    let (worktree, until) = (origin.worktree.clone(), Time::now().plus(UNCONFINED_WITHIN));
    let command = Digest::of(shown.command.as_bytes());
    let always = Standing::Reach { worktree: worktree.clone(), attempt };
    vec![Offer::of(vec![always]), Offer::of(vec![Standing::Unconfined { worktree, request: id, command, until }])]
}

/// Those that would spare the person the next request like this one, the narrowest first, and last the one that makes
/// sure of it. None if the request asks for a reason that no standing decision covers.
pub fn offers(shown: &Shown, origin: &Origin) -> Vec<Offer> {
    let Some(Agent { session, .. }) = &origin.agent else { return Vec::new() };
    let mut offers = Vec::from_iter(allowances(shown, &origin.worktree, session));
    let Some(asking) = Asking::of(shown, &origin.worktree) else { return offers };
    let narrow = [asking.same_effects(), asking.same_class(), asking.folder(session)];
    offers.extend(narrow.into_iter().flatten().map(Offer::of));

    let until = Time::now().plus(Duration::from_secs(ELEVATION_MINUTES * 60));
    let label =
        format!("Pass this agent session's high calls for {ELEVATION_MINUTES} minutes, except on protected paths");
    offers.push(Offer { label, standing: vec![Standing::Elevate { session: session.clone(), until }] });
    offers.extend(asking.always().map(Offer::of));
    offers
}

/// For the files that a request asks about.
fn allowances(shown: &Shown, worktree: &str, session: &str) -> Option<Offer> {
    let files: BTreeSet<&FileUse> = shown.reasons.iter().filter_map(|reason| reason.file.as_ref()).collect();
    let until = Time::now().plus(Duration::from_secs(ALLOWANCE_MINUTES * 60));
    let allowance = |FileUse { path, access }: &FileUse| Allowance {
        worktree: worktree.to_owned(),
        session: Some(session.to_owned()),
        path: path.clone(),
        glob: None,
        access: *access,
        until,
    };
    let allowances: Vec<Allowance> = files.into_iter().map(allowance).collect();
    let uses: Vec<String> = allowances.iter().map(|it| format!("{} {}", it.access.verb(), it.pattern())).collect();
    let label = format!("Let this agent session {} for {ALLOWANCE_MINUTES} minutes", uses.join(" and "));
    (!uses.is_empty()).then(|| Offer { label, standing: allowances.into_iter().map(Standing::Path).collect() })
}

/// The parts of a request that ask.
struct Asking<'a> {
    shown: &'a Shown,
    worktree: &'a str,
    /// By the part's index.
    grounds: BTreeMap<usize, BTreeSet<Ground>>,
}

impl<'a> Asking<'a> {
    /// `None` unless a standing decision could lift each reason.
    fn of(shown: &'a Shown, worktree: &'a str) -> Option<Self> {
        let mut grounds: BTreeMap<usize, BTreeSet<Ground>> = BTreeMap::new();
        for reason in shown.reasons.iter().filter(|reason| reason.verdict > Verdict::Pass) {
            let index = reason.part.filter(|index| *index < shown.parts.len() && reason.ground.is_liftable())?;
            grounds.entry(index).or_default().insert(reason.ground);
        }
        (!grounds.is_empty()).then_some(Self { shown, worktree, grounds })
    }

    fn same_effects(&self) -> Option<Vec<Standing>> {
        self.allows(|part| Some((CommandPattern::exactly(&part.words), Breadth::SameEffects)))
    }

    /// Not where it asks because of a path, since other arguments would be any other path.
    fn same_class(&self) -> Option<Vec<Standing>> {
        use Class::{ReadSecret, ReadSensitive, WriteExternal, WriteSensitive};
        if [ReadSecret, ReadSensitive, WriteExternal, WriteSensitive].into_iter().any(|class| self.asks_for(class)) {
            return None;
        }
        self.allows(|part| match part.words.as_slice() {
            [tool] if tool.starts_with(MCP_PREFIX) => Some((CommandPattern::exactly(&part.words), Breadth::AnyInput)),
            words => Some((subcommand(words)?, Breadth::SameClass)),
        })
    }

    fn allows(&self, pattern_for: impl Fn(&Part) -> Option<(String, Breadth)>) -> Option<Vec<Standing>> {
        let mut allows = Vec::new();
        for (index, grounds) in &self.grounds {
            let (pattern, breadth) = pattern_for(&self.shown.parts[*index]).filter(|(it, _)| self.may_publish(it))?;
            let within = bounds(&self.shown.parts, *index, grounds.clone(), breadth);
            allows.push(Standing::AllowAgain { worktree: self.worktree.to_owned(), pattern, within });
        }
        Some(allows)
    }

    fn folder(&self, session: &str) -> Option<Vec<Standing>> {
        let only_external = self.grounds.values().flatten().all(|it| *it == Ground::Class(Class::WriteExternal));
        let path = folder(&self.parts().collect::<Vec<_>>(), Path::new(self.worktree)).filter(|_| only_external)?;
        Some(vec![Standing::Folder { session: session.to_owned(), path }])
    }

    fn always(&self) -> Option<Vec<Standing>> {
        let ask = |part: &Part| {
            let pattern = subcommand(&part.words).unwrap_or_else(|| CommandPattern::exactly(&part.words));
            self.may_publish(&pattern).then(|| Standing::Ask { worktree: self.worktree.to_owned(), pattern })
        };
        self.parts().map(ask).collect()
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.grounds.keys().map(|index| &self.shown.parts[*index])
    }

    fn asks_for(&self, class: Class) -> bool {
        self.grounds.values().any(|grounds| grounds.contains(&Ground::Class(class)))
    }

    /// A statement is public for good, so neither a credential nor the digest of one may enter it.
    fn may_publish(&self, pattern: &str) -> bool {
        let texts = self.shown.parts.iter().map(|part| part.text.as_str()).chain([pattern, &self.shown.command]);
        !pattern.is_empty() && texts.into_iter().all(|text| mask(text) == text)
    }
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
