//! What must hold of a policy beyond its shape.

use std::path::{Path, PathBuf};

use approvald_schema::call::Call;
use approvald_schema::config::{Policy, Rule, RuleAction};

use super::{BUILT_IN, CommandPattern, applies, glob, pattern_of};
use crate::{FileKind, Machine, read};

/// Rules and patterns are tried one by one on every call.
const MAX_ENTRIES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    /// The way from the top of the file to the value at fault.
    pub at: Vec<Step>,
    pub message: String,
    /// A word that is not known, and those that are.
    pub unknown: Option<(String, Vec<String>)>,
}

fn flaw(message: impl Into<String>) -> Flaw {
    Flaw { at: Vec::new(), message: message.into(), unknown: None }
}

impl Flaw {
    fn under(mut self, key: &str) -> Self {
        self.at.insert(0, Step::Key(key.to_owned()));
        self
    }
}

/// `inherited` are the custom profiles of the user's file. Without it, any profile's name is taken on trust.
pub fn check(policy: &Policy, inherited: Option<&[String]>) -> Result<(), Flaw> {
    let known = inherited.map(|inherited| {
        let custom = inherited.iter().chain(policy.profiles.keys()).cloned();
        BUILT_IN.map(str::to_owned).into_iter().chain(custom).collect::<Vec<_>>()
    });
    let profile = |name: &Option<String>| known.as_ref().map_or(Ok(()), |known| one_of(name, known, "profile"));
    profile(&policy.profile)?;
    each("protected", &policy.protected, |pattern| path(pattern))?;
    each("secret", &policy.secret, |pattern| path(pattern))?;
    each("always_writable", &policy.always_writable, |pattern| path(pattern))?;
    each("rules", &policy.rules, rule)?;
    for (name, role) in &policy.roles {
        let writes = || each("writes", role.writes.as_deref().unwrap_or_default(), |pattern| path(pattern));
        profile(&role.profile).and_then(|()| writes()).map_err(|flaw| flaw.under(name).under("roles"))?;
    }
    for (name, custom) in &policy.profiles {
        let twice = custom.allow.iter().find(|class| custom.ask.contains(class) || custom.deny.contains(class));
        let result = match twice.or_else(|| custom.ask.iter().find(|class| custom.deny.contains(class))) {
            _ if BUILT_IN.contains(&name.as_str()) => Err(flaw(format!("`{name}` is built in; choose another name"))),
            Some(class) => Err(flaw(format!("`{}` is in more than one of allow, ask and deny", class.name()))),
            None => one_of(&custom.extends, &BUILT_IN.map(str::to_owned), "extends"),
        };
        result.map_err(|flaw| flaw.under(name).under("profiles"))?;
    }
    Ok(())
}

fn one_of(name: &Option<String>, known: &[String], key: &str) -> Result<(), Flaw> {
    let Some(name) = name.as_ref().filter(|name| !known.contains(name)) else { return Ok(()) };
    Err(Flaw { unknown: Some((name.clone(), known.to_vec())), ..flaw(format!("unknown profile `{name}`")) }.under(key))
}

fn each<T>(key: &str, list: &[T], check: impl Fn(&T) -> Result<(), Flaw>) -> Result<(), Flaw> {
    if list.len() > MAX_ENTRIES {
        return Err(flaw(format!("`{key}` has {} entries, and the limit is {MAX_ENTRIES}", list.len())).under(key));
    }
    list.iter().enumerate().try_for_each(|(index, entry)| {
        check(entry).map_err(|mut flaw| {
            flaw.at.insert(0, Step::Index(index));
            flaw.under(key)
        })
    })
}

fn path(pattern: &str) -> Result<(), Flaw> {
    glob::validate(pattern).map_err(|why| flaw(format!("`{pattern}` is no path pattern: {why}")))
}

fn rule(rule: &Rule) -> Result<(), Flaw> {
    let (pattern, mcp) = (pattern_of(rule), rule.mcp.is_some());
    if rule.command.is_some() == mcp {
        return Err(flaw("a rule needs either `command` or `mcp`"));
    }
    if let Err(why) = CommandPattern::parse(pattern) {
        return Err(flaw(format!("`{pattern}` is no pattern: {why}")).under(if mcp { "mcp" } else { "command" }));
    }
    if rule.once && rule.action != RuleAction::Confirm {
        return Err(flaw("`once` goes only with action = \"confirm\"").under("once"));
    }
    let example = |text: &String, wanted: bool| {
        let parts = || {
            read::parts(&Call::shell(text, "/project"), &Bare { folds_case: false })
                .into_iter()
                .map(|part| part.words)
                .collect()
        };
        let commands = if mcp { vec![vec![text.clone()]] } else { parts() };
        match commands.iter().any(|words| applies(rule, words, mcp)) {
            false if wanted => Err(flaw(format!("the rule `{pattern}` does not match its example `{text}`"))),
            true if !wanted => Err(flaw(format!("the rule `{pattern}` matches `{text}`, which it must not"))),
            _ => Ok(()),
        }
    };
    each("matches", &rule.matches, |text| example(text, true))?;
    each("not_matches", &rule.not_matches, |text| example(text, false))
}

/// A machine with no files, so that an example means the same everywhere.
pub(crate) struct Bare {
    pub folds_case: bool,
}

impl Machine for Bare {
    fn home(&self) -> &Path {
        Path::new("/home/user")
    }

    fn kind(&self, _: &Path) -> Option<FileKind> {
        None
    }

    fn read_link(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn read(&self, _: &Path, _: u64) -> Option<Vec<u8>> {
        None
    }

    fn list(&self, _: &Path) -> Option<Vec<String>> {
        None
    }

    fn git(&self, _: &Path, _: &[&str]) -> Option<Vec<u8>> {
        None
    }

    fn folds_case(&self, _: &Path) -> bool {
        self.folds_case
    }
}
