//! What must hold of a policy beyond its shape.

use std::path::{Path, PathBuf};

use approvald_schema::call::Call;
use approvald_schema::config::{Policy, Rule, RuleAction};

use super::glob::Subject;
use super::{BUILT_IN, CommandPattern, applies, glob, pattern_of, subjects};
use crate::{FileKind, Machine, read};

/// Rules and patterns are tried one by one on every call.
const MAX_ENTRIES: usize = 1000;

const EXAMPLE_WORKSPACE: &str = "/project";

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
    each("exempt", &policy.exempt, |pattern| path(pattern))?;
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
    if subjects(rule).into_iter().flatten().count() != 1 {
        return Err(flaw("a rule needs either `command` or `mcp`, or for a path either `read` or `write`"));
    }
    let pattern = pattern_of(rule);
    let is_on_path = rule.read.is_some() || rule.write.is_some();
    if is_on_path {
        path(pattern).map_err(|flaw| flaw.under(if rule.read.is_some() { "read" } else { "write" }))?;
    } else if let Err(why) = CommandPattern::parse(pattern) {
        let key = if rule.mcp.is_some() { "mcp" } else { "command" };
        return Err(flaw(format!("`{pattern}` is no pattern: {why}")).under(key));
    }
    if rule.once && rule.action != RuleAction::Confirm {
        return Err(flaw("`once` goes only with action = \"confirm\"").under("once"));
    }
    if rule.once && is_on_path {
        return Err(
            flaw("`once` does not go with a path; `approvald standing path` opens one for a time").under("once")
        );
    }
    let example = |text: &String, wanted: bool| match if is_on_path {
        matches_path(pattern, text)
    } else {
        matches_call(rule, text)
    } {
        false if wanted => Err(flaw(format!("the rule `{pattern}` does not match its example `{text}`"))),
        true if !wanted => Err(flaw(format!("the rule `{pattern}` matches `{text}`, which it must not"))),
        _ => Ok(()),
    };
    each("matches", &rule.matches, |text| example(text, true))?;
    each("not_matches", &rule.not_matches, |text| example(text, false))
}

fn matches_call(rule: &Rule, example: &str) -> bool {
    if rule.mcp.is_some() {
        return applies(rule, &[example.to_owned()], true);
    }
    let parts = read::parts(&Call::shell(example, EXAMPLE_WORKSPACE), &Bare { folds_case: false });
    parts.iter().any(|part| applies(rule, &part.words, false))
}

fn matches_path(pattern: &str, example: &str) -> bool {
    let (machine, top) = (Bare { folds_case: false }, Path::new(EXAMPLE_WORKSPACE));
    let path = example.strip_prefix("~/").map_or_else(|| top.join(example), |rest| machine.home().join(rest));
    Subject::new(&path, machine.home(), &[top], false).matches(pattern)
}

/// A machine with no files, so that an example means the same everywhere.
pub struct Bare {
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
