//! Proposes the narrowest rules for what was asked or approved again and again, and tries each on those calls.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use approvald_classifier::Machine;
use approvald_classifier::policy::{CommandPattern, check, pattern_of};
use approvald_core::situation::Situation;
use approvald_core::situation::file::PROJECT_FILE;
use approvald_log::Reader;
use approvald_log::cases::Answer;
use approvald_schema::assessment::{Assessment, Ground, Reason, Verdict};
use approvald_schema::call::{Action, Call};
use approvald_schema::config::{Class, Policy, Rule, RuleAction};
use approvald_schema::effect::{Effect, Part};
use approvald_schema::request::Topic;
use approvald_schema::standing::Access;
use console::style;
use serde::Serialize;

use super::report::{brief, command_of};
use crate::card::call_to_judge;
use crate::cli::render::count;
use crate::text::{escape, mask};

/// How often is again and again.
const OFTEN: usize = 3;
const EXAMPLES: usize = 3;

/// How it is known that a call asked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    FromTranscript,
    Approved,
    Denied,
}

struct Asked {
    known: Known,
    /// Without its content.
    call: Call,
    parts: Vec<Part>,
    command: String,
}

/// The calls that asked, by project.
#[derive(Default)]
pub struct History(BTreeMap<PathBuf, Vec<Asked>>);

#[derive(Serialize)]
pub struct Suggestion {
    /// The file that the rules belong in.
    file: String,
    rules: Vec<Rule>,
    /// The rules as that file takes them.
    toml: String,
    /// How many calls in the transcripts they would have passed.
    asked: usize,
    /// How many of the log's approved requests they would have spared.
    approved: usize,
    /// The distinct calls among those.
    commands: BTreeSet<String>,
}

/// One thing that a call needs a rule for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Path(Access, PathBuf),
    Tool(String),
    /// With the classes that it asks for.
    Command(Vec<String>, BTreeSet<Class>),
}

impl History {
    pub fn add(&mut self, project: &Path, call: &Call, assessment: Assessment) {
        let command = command_of(call, &assessment);
        let action = match &call.action {
            Action::Mcp { name, .. } => Action::Mcp { name: name.clone(), input: String::new() },
            _ => Action::Unknown,
        };
        let call = Call { action, ..Call::shell("", &call.cwd) };
        let asked = Asked { known: Known::FromTranscript, call, parts: assessment.parts, command };
        self.0.entry(project.to_owned()).or_default().push(asked);
    }

    /// Takes in the requests that a person has answered.
    pub fn add_log(&mut self, log: &Reader) -> anyhow::Result<()> {
        for (id, _) in log.ids()? {
            let Some(case) = log.answered_case(id)? else { continue };
            let known = match (case.request.topic, case.answer()) {
                (Topic::Command | Topic::Edit, _) if case.was_denied() => Known::Denied,
                (Topic::Command | Topic::Edit, Some(Answer::Approved { .. })) => Known::Approved,
                _ => continue,
            };
            let shown = case.shown(log)?;
            let Some(call) = call_to_judge(&shown) else { continue };
            let command = mask(if shown.command.is_empty() { &shown.headline } else { &shown.command });
            let asked = Asked { known, call, parts: shown.parts, command };
            self.0.entry(case.request.origin.worktree.into()).or_default().push(asked);
        }
        Ok(())
    }

    /// Those that spare the most come first.
    pub fn suggestions(&self, situation_in: impl Fn(&Path) -> Situation) -> Vec<Suggestion> {
        let of_project = |(project, asked): (&PathBuf, &Vec<Asked>)| suggest(&situation_in(project), asked);
        let mut found: Vec<Suggestion> = self.0.iter().flat_map(of_project).collect();
        found.sort_by_key(|it| std::cmp::Reverse(it.asked.max(it.approved)));
        found
    }
}

/// First the rules that match one thing each. Only what is left after those is tried with wider ones.
fn suggest(situation: &Situation, asked: &[Asked]) -> Vec<Suggestion> {
    // An agent that was started in the home has no project for a rule to belong to.
    if !situation.has_workspace() {
        return Vec::new();
    }
    let mut left: Vec<&Asked> = asked.iter().filter(|it| it.assess(situation).verdict() == Verdict::Ask).collect();
    let mut found = Vec::new();
    for is_wide in [false, true] {
        let mut groups: BTreeMap<BTreeSet<Need>, Vec<Need>> = BTreeMap::new();
        for needs in left.iter().filter_map(|it| it.needs(situation)) {
            let kinds = needs.iter().map(|need| if is_wide { need.kind() } else { need.clone() });
            groups.entry(kinds.collect()).or_default().extend(needs);
        }
        for (kinds, needs) in groups.into_iter().filter(|(_, needs)| needs.len() >= OFTEN) {
            let rule_for = |kind: &Need| {
                let alike = needs.iter().filter(|need| *need == kind || is_wide && need.kind() == *kind);
                narrowest(situation, &alike.collect())
            };
            let Some(rules) = kinds.iter().map(rule_for).collect::<Option<Vec<Rule>>>() else { continue };
            let with_rules = situation.allowing(&rules);
            let (passed, rest): (Vec<&Asked>, Vec<&Asked>) =
                left.iter().partition(|it| it.assess(&with_rules).verdict() == Verdict::Pass);
            if let Some(suggestion) = Suggestion::of(situation, rules, &passed) {
                found.push(suggestion);
                left = rest;
            }
        }
    }
    found
}

impl Asked {
    fn assess(&self, situation: &Situation) -> Assessment {
        situation.judge().assess(&self.call, self.parts.clone())
    }

    /// `None` if it asks for something that no rule should settle.
    fn needs(&self, situation: &Situation) -> Option<BTreeSet<Need>> {
        let asking = |part: &Part, effects: Vec<Effect>| -> Vec<Reason> {
            let alone = situation.judge().assess(&self.call, vec![Part { effects, ..part.clone() }]);
            alone.reasons.into_iter().filter(|reason| reason.verdict > Verdict::Pass).collect()
        };
        if let Action::Mcp { name, .. } = &self.call.action {
            return Some(BTreeSet::from([Need::Tool(name.clone())]));
        }
        let whole = self.assess(situation);
        let gated: Option<BTreeSet<usize>> = whole.deciding().iter().map(|reason| reason.part).collect();
        let mut needs = BTreeSet::new();
        for part in gated?.into_iter().map(|index| &self.parts[index]) {
            let (on_paths, others): (Vec<Effect>, Vec<Effect>) =
                part.effects.iter().cloned().partition(|effect| path_of(effect).is_some());
            let on_paths = on_paths.iter().filter(|effect| !asking(part, vec![(*effect).clone()]).is_empty());
            needs.extend(on_paths.filter_map(path_of).map(|(access, path)| Need::Path(access, path.to_owned())));
            let classes: BTreeSet<Class> = asking(part, others).iter().map(class_to_allow).collect::<Option<_>>()?;
            needs.extend((!classes.is_empty()).then(|| Need::Command(part.words.clone(), classes)));
        }
        Some(needs)
    }
}

fn path_of(effect: &Effect) -> Option<(Access, &Path)> {
    match effect {
        Effect::Read { path, .. } => Some((Access::Read, path)),
        Effect::Write { path, .. } | Effect::Delete { path, .. } => Some((Access::Write, path)),
        _ => None,
    }
}

/// Not one for which the command's words do not say what it would do.
fn class_to_allow(reason: &Reason) -> Option<Class> {
    match reason.ground {
        Ground::Class(Class::RemoteCode | Class::Unresolved | Class::Unreadable) => None,
        Ground::Class(class) => Some(class),
        _ => None,
    }
}

impl Need {
    /// What it shares with those that one wider rule could cover: their folder, or their program and subcommand. Where
    /// other arguments could do much more harm, that is the need itself.
    fn kind(&self) -> Self {
        let may_vary =
            |class: &Class| matches!(class, Class::Publish | Class::RemoteWrite | Class::Run | Class::GitWrite);
        match self {
            Self::Path(Access::Write, path) => Self::Path(Access::Write, path.parent().unwrap_or(path).join("*")),
            Self::Command(words, classes) if words.len() >= 2 && classes.iter().all(may_vary) => {
                Self::Command(words[..2].to_vec(), classes.clone())
            }
            _ => self.clone(),
        }
    }
}

/// The one rule for these needs, which are of one kind.
fn narrowest(situation: &Situation, needs: &BTreeSet<&Need>) -> Option<Rule> {
    let mut rule = Rule {
        command: None,
        mcp: None,
        read: None,
        write: None,
        action: RuleAction::Allow,
        reason: None,
        once: false,
        matches: Vec::new(),
        not_matches: Vec::new(),
    };
    match needs.first()? {
        Need::Tool(name) => rule.mcp = Some(CommandPattern::exactly(std::slice::from_ref(name))),
        Need::Command(words, _) if needs.len() == 1 => rule.command = Some(CommandPattern::exactly(words)),
        Need::Command(words, _) => {
            let shares =
                |start: &[String]| needs.iter().all(|it| matches!(it, Need::Command(all, _) if all.starts_with(start)));
            let start = (2..=words.len()).rev().map(|length| &words[..length]).find(|start| shares(start))?;
            start.iter().skip(1).find(|word| !word.starts_with('-'))?;
            rule.command = Some(CommandPattern::exactly(start) + " *");
        }
        Need::Path(Access::Read, path) => rule.read = Some(path_pattern(situation, path)?),
        Need::Path(Access::Write, path) if needs.len() == 1 => rule.write = Some(path_pattern(situation, path)?),
        Need::Path(Access::Write, path) => {
            let ending = path.extension().filter(|ending| {
                needs.iter().all(|it| matches!(it, Need::Path(_, other) if other.extension() == Some(ending)))
            });
            // Without an ending, the pattern would take in whole folders.
            rule.write = Some(format!("{}/*.{}", path_pattern(situation, path.parent()?)?, ending?.to_str()?));
        }
    }
    let (pattern, policy) = (pattern_of(&rule), Policy { rules: vec![rule.clone()], ..Policy::default() });
    let is_plain = mask(pattern) == pattern && escape(pattern) == pattern;
    (is_plain && check(&policy, None).is_ok()).then_some(rule)
}

/// `None` for a path that a pattern would not take literally, and for one that holds the workspace or the home.
fn path_pattern(situation: &Situation, path: &Path) -> Option<String> {
    let (workspace, home) = (situation.workspace(), situation.machine().home());
    if workspace.starts_with(path) || home.starts_with(path) {
        return None;
    }
    let text = match (path.strip_prefix(workspace), path.strip_prefix(home)) {
        (Ok(inside), _) => inside.to_str()?.to_owned(),
        (_, Ok(inside)) => format!("~/{}", inside.to_str()?),
        _ => path.to_str()?.to_owned(),
    };
    Some(text).filter(|text| !text.contains(['*', '?', '[', '{', '\\', '$', '…']))
}

impl Suggestion {
    /// `None` unless the rules spare many questions, and none that a person has answered with no.
    fn of(situation: &Situation, rules: Vec<Rule>, passed: &[&Asked]) -> Option<Self> {
        let times = |known: Known| passed.iter().filter(|it| it.known == known).count();
        let (asked, approved) = (times(Known::FromTranscript), times(Known::Approved));
        (asked.max(approved) >= OFTEN && times(Known::Denied) == 0).then(|| Self {
            file: situation.workspace().join(PROJECT_FILE).to_string_lossy().into_owned(),
            toml: rules.iter().map(as_toml).collect::<Vec<_>>().join("\n"),
            rules,
            asked,
            approved,
            commands: passed.iter().map(|it| it.command.clone()).collect(),
        })
    }

    /// As TOML, with its effect in comments.
    fn render(&self) -> String {
        let spared = [(self.asked, "past call"), (self.approved, "approved request")];
        let spared = spared.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun));
        let spared = spared.collect::<Vec<_>>().join(" and ");
        let mut comments = vec![format!("In {}, this would have passed {spared}:", escape(&self.file))];
        comments.extend(self.commands.iter().take(EXAMPLES).map(|command| format!("  {}", brief(command))));
        comments
            .extend((self.commands.len() > EXAMPLES).then(|| format!("  and {} more", self.commands.len() - EXAMPLES)));
        if self.rules.iter().any(|rule| rule.command.as_ref().is_some_and(|pattern| pattern.ends_with(" *"))) {
            comments.push("The `*` also passes arguments and options that none of them had.".to_owned());
        }
        let comments: Vec<String> = comments.iter().map(|line| style(format!("# {line}")).dim().to_string()).collect();
        format!("{}\n{}", comments.join("\n"), self.toml)
    }
}

fn as_toml(rule: &Rule) -> String {
    let keys = [("command", &rule.command), ("mcp", &rule.mcp), ("read", &rule.read), ("write", &rule.write)];
    let key = keys.iter().find(|(_, value)| value.is_some()).map_or("", |(key, _)| key);
    format!("[[rules]]\n{key} = {}\naction = \"allow\"\n", toml::Value::from(pattern_of(rule)))
}

/// Valid TOML, so that it can be appended to a policy file or tried with `--candidate`.
pub fn render(suggestions: &[Suggestion]) -> String {
    if suggestions.is_empty() {
        return format!("# Nothing that a rule can settle was asked or approved {OFTEN} times.");
    }
    let rules: Vec<String> = suggestions.iter().map(Suggestion::render).collect();
    format!(
        "{}\n# Add the rules that you want to the file that each names, and run `approvald trust` there.",
        rules.join("\n")
    )
}
