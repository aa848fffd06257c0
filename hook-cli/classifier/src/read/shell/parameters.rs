//! The values of `$name` and `${…}`.

use super::{Shell, World};
use crate::Machine;
use crate::read::holes::{Hole, is_known};
use crate::read::syntax::Parameter;
use crate::read::{dotenv, glob};

/// Values longer than this are not trimmed or replaced in, since each try costs a match.
const PATTERN_BYTES: usize = 1024;

impl Shell<'_> {
    pub(super) fn parameter(&mut self, parameter: &Parameter, world: &mut World) -> Vec<String> {
        let Parameter { name, subscript, operator, operand } = parameter;
        let subscript = subscript.as_ref().map(|subscript| self.text(subscript, world));
        let label = format!("${name}");
        let values = self.lookup(name, world).map(|values| match (subscript.as_deref(), name.as_str()) {
            (Some("@"), _) | (None, "@" | "*") => values,
            (Some("*"), _) => vec![values.join(" ")],
            (Some("0") | None, _) => values.into_iter().take(1).collect(),
            // zsh counts from one and bash from zero.
            (Some(_), _) => vec![self.holes.one_of(values)],
        });
        let is_inherited = values.is_none();
        let values = values.unwrap_or_else(|| vec![self.inherited(name)]);
        let is_set = values.iter().any(|value| !value.is_empty() || !operator.starts_with(':'));
        let is_certain = values.iter().all(|value| self.holes.sole(value).is_none());
        match operator.trim_start_matches(':') {
            "" if values.is_empty() && name != "@" && subscript.is_none() => vec![String::new()],
            "" => values,
            "length" if name == "@" || subscript.as_deref() == Some("@") => vec![values.len().to_string()],
            "length" => vec![self.holes.make(Hole::Name, format!("${{#{name}}}"))],
            "?" => {
                self.text(operand, world);
                values
            }
            "-" | "=" => {
                let default = self.text(operand, world);
                // A script's own default is what it was written to work with.
                let value = if !is_set || (is_inherited && self.script_depth > 0 && !default.is_empty()) {
                    default
                } else if is_certain || default.is_empty() || is_secret_name(name) {
                    return values;
                } else {
                    self.holes.one_of([values, vec![default]].concat())
                };
                if operator.ends_with('=') {
                    world.set(name, &value);
                }
                vec![value]
            }
            "+" => Some(self.text(operand, world)).filter(|_| is_set).map_or(vec![String::new()], |text| vec![text]),
            operator => {
                let pattern = self.pattern(operand, world);
                let edit = |value: &String| {
                    let found = matches!(self.holes.sole(value), Some(Hole::Found(_))) && operator.starts_with('%');
                    let edited = if found { Some(value.clone()) } else { edit(operator, value, &pattern) };
                    // A few characters of a credential, as `${KEY:0:4}` shows, give nothing away.
                    let source = if operator == "other" && self.holes.has(value, &Hole::Secret) { "" } else { value };
                    edited.unwrap_or_else(|| self.holes.derived(source, &label))
                };
                values.iter().map(edit).collect()
            }
        }
    }

    /// The value of a variable, as a program that is asked for it finds it.
    pub fn variable(&mut self, name: &str, world: &World) -> String {
        world.get(name).map_or_else(|| self.inherited(name), str::to_owned)
    }

    /// The value of a variable that the command line does not set.
    fn inherited(&mut self, name: &str) -> String {
        let is_loaded_secret = self.dotenvs.iter().any(|file| dotenv::may_be_credential(self.disk.real, file, name));
        self.holes.make(
            if is_loaded_secret || is_secret_name(name) { Hole::Secret } else { Hole::Unknown },
            format!("${name}"),
        )
    }

    /// `None` if it is inherited, and so unknown.
    fn lookup(&mut self, name: &str, world: &World) -> Option<Vec<String>> {
        if let Some(variable) = world.variables.get(name) {
            return Some(variable.values.to_vec());
        }
        let given = world.arguments.get(1..).unwrap_or_default();
        if let Ok(index) = name.parse::<usize>() {
            // An unknown argument may have been several.
            let spilt = given.last().filter(|last| self.holes.sole(last).is_some());
            return Some(world.arguments.get(index).or(spilt).cloned().into_iter().collect());
        }
        let value = match name {
            "@" | "*" => return Some(given.to_vec()),
            "#" if given.iter().all(|argument| is_known(argument)) => given.len().to_string(),
            "#" | "?" | "$" | "!" | "RANDOM" | "PPID" | "BASHPID" | "UID" | "EUID" | "SECONDS" | "LINENO" => {
                self.holes.make(Hole::Name, format!("${name}"))
            }
            "PWD" => world.cwd.clone(),
            "IFS" => " \t\n".to_owned(),
            "TMPDIR" => "/tmp/".to_owned(),
            "BASH_SOURCE" => world.arguments.first()?.clone(),
            "USER" | "LOGNAME" => self.disk.home().file_name()?.to_string_lossy().into_owned(),
            "SHELL" | "BASH" => "/bin/bash".to_owned(),
            _ => return None,
        };
        Some(vec![value])
    }
}

fn edit(operator: &str, value: &str, pattern: &str) -> Option<String> {
    if !is_known(pattern) || value.len() > PATTERN_BYTES || value.starts_with(crate::read::holes::is_hole) {
        return None;
    }
    let mut cuts = value.char_indices().map(|(at, _)| at).chain([value.len()]);
    let is_prefix = |at: &usize| glob::matches(pattern, &value[..*at]);
    let is_suffix = |at: &usize| glob::matches(pattern, &value[*at..]);
    let kept = match operator {
        "#" => &value[cuts.find(is_prefix).unwrap_or(0)..],
        "##" => &value[cuts.rfind(is_prefix).unwrap_or(0)..],
        "%" => &value[..cuts.rfind(is_suffix).unwrap_or(value.len())],
        "%%" => &value[..cuts.find(is_suffix).unwrap_or(value.len())],
        "/" | "//" if !pattern.contains(['*', '?', '[', '\\', '#', '%']) && pattern.len() <= PATTERN_BYTES => {
            let (old, new) = pattern.split_once('/').unwrap_or((pattern, ""));
            return (!old.is_empty()).then(|| value.replacen(old, new, if operator == "/" { 1 } else { usize::MAX }));
        }
        _ => return None,
    };
    Some(kept.to_owned())
}

/// Whether a variable of this name is likely to hold a credential.
pub fn is_secret_name(name: &str) -> bool {
    let mut words = name.rsplit('_');
    let (last, before) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let qualified =
        matches!(before, "API" | "ACCESS" | "SECRET" | "PRIVATE" | "SIGNING" | "DEPLOY" | "MASTER" | "ROLE");
    matches!(last, "TOKEN" | "SECRET" | "PASSWORD" | "PASSWD" | "PASS" | "PASSPHRASE" | "APIKEY" | "PAT" | "PGPASSWORD")
        || (last == "KEY"
            && (qualified || ["STRIPE", "OPENAI", "ANTHROPIC", "ENCRYPTION"].iter().any(|it| name.contains(it))))
        || name.ends_with("SECRET_KEY_BASE")
}
