//! Reads a policy file, and says where it is wrong.

use std::fmt;
use std::path::Path;

use approvald_classifier::policy::{Flaw, Step, check};
use approvald_classifier::{FileKind, Machine};
use approvald_schema::config::{Config, Policy};
use approvald_schema::team::Roster;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

/// The name of a project's policy file, at the top of its worktree.
pub const PROJECT_FILE: &str = ".approvald.toml";

const MAX_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Mistake {
    /// The line and column, from 1.
    pub at: Option<(usize, usize)>,
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.at {
            Some((line, column)) => write!(f, "line {line}, column {column}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// `None` if there is no such file.
pub fn read(machine: &dyn Machine, path: &Path) -> Option<Result<Vec<u8>, Mistake>> {
    let kind = machine.kind(path)?;
    Some(machine.read(path, MAX_BYTES).ok_or_else(|| {
        let message = match kind {
            FileKind::File { len } if len > MAX_BYTES => format!("it has {len} bytes, and the limit is {MAX_BYTES}"),
            _ => "it is not a file that this user can read".to_owned(),
        };
        Mistake { at: None, message }
    }))
}

/// A project's file. `inherited` names the user's custom profiles; without it, profile names are not checked.
pub fn parse_project(bytes: &[u8], inherited: Option<&[String]>) -> Result<Policy, Mistake> {
    let source = Source::new(bytes)?;
    let table = source.table()?;
    if let Some(key) = table.get_ref().keys().find(|key| is_setting(key.get_ref())) {
        return Err(source.mistake(key.span().start, format!("`{}` belongs in your config.toml", key.get_ref())));
    }
    source.policy(table, inherited)
}

/// The user's `config.toml`.
pub fn parse_user(bytes: &[u8]) -> Result<(Config, Policy), Mistake> {
    let source = Source::new(bytes)?;
    let table = source.table()?;
    if let Some(key) = table.get_ref().keys().find(|key| key.get_ref() == "approvers") {
        let message = format!("`approvers` belongs in a project's {PROJECT_FILE}; enrol with `approvald approver add`");
        return Err(source.mistake(key.span().start, message));
    }
    if let Some(key) = table.get_ref().keys().find(|key| key.get_ref() == "team") {
        let message = format!("`team` belongs in a project's {PROJECT_FILE}; join with `approvald team join`");
        return Err(source.mistake(key.span().start, message));
    }
    let span = table.span();
    let (policy, config) =
        table.into_inner().into_iter().partition(|(key, _)| Policy::KEYS.contains(&&**key.get_ref()));
    let config = source.typed(Spanned::new(span.clone(), config), &Policy::KEYS)?;
    Ok((config, source.policy(Spanned::new(span, policy), Some(&[]))?))
}

/// A team's `team.toml`. `check` finds what is wrong with it, its `[policy]` aside.
pub fn parse_team(bytes: &[u8], check: impl FnOnce(&Roster) -> Result<(), Flaw>) -> Result<Roster, Mistake> {
    let source = Source::new(bytes)?;
    let table = source.table()?;
    if let Some(policy) = table.get_ref().get("policy")
        && let DeValue::Table(keys) = policy.get_ref()
    {
        if let Some(key) =
            keys.keys().find(|key| ["approvers", "team"].contains(&&**key.get_ref()) || is_setting(key.get_ref()))
        {
            return Err(
                source.mistake(key.span().start, format!("`{}` is not a key of a team's policy", key.get_ref()))
            );
        }
        source.policy(Spanned::new(policy.span(), keys.clone()), Some(&[]))?;
    }
    let roster = source.typed(table.clone(), &[])?;
    check(&roster).map_err(|flaw| source.locate(table, flaw))?;
    Ok(roster)
}

fn is_setting(key: &str) -> bool {
    !Policy::KEYS.contains(&key) && serde_json::json!(Config::default()).get(key).is_some()
}

/// With LF for CRLF, which the parser would keep inside a string of several lines.
struct Source(String);

impl Source {
    fn new(bytes: &[u8]) -> Result<Self, Mistake> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        std::str::from_utf8(bytes).map(|text| Self(text.replace("\r\n", "\n"))).map_err(|error| {
            let readable = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            Self(readable.to_string()).mistake(readable.len(), "this is not UTF-8; save the file as UTF-8".to_owned())
        })
    }

    fn table(&self) -> Result<Spanned<DeTable<'_>>, Mistake> {
        DeTable::parse(&self.0).map_err(|error| {
            let mut mistake = self.explain(&error, &[]);
            let line = mistake.at.and_then(|(line, _)| self.0.lines().nth(line - 1)).unwrap_or_default();
            if line.contains(|c: char| "‘’“”".contains(c) || c.is_whitespace() && !c.is_ascii()) {
                mistake.message += "; the line has a curly quote or a no-break space, as pasted text does";
            }
            mistake
        })
    }

    fn typed<T: DeserializeOwned>(&self, table: Spanned<DeTable<'_>>, also: &[&str]) -> Result<T, Mistake> {
        T::deserialize(Deserializer::from(table)).map_err(|error| self.explain(&error, also))
    }

    fn policy(&self, table: Spanned<DeTable<'_>>, inherited: Option<&[String]>) -> Result<Policy, Mistake> {
        let policy = self.typed(table.clone(), &[])?;
        check(&policy, inherited).map_err(|flaw| self.locate(table, flaw))?;
        Ok(policy)
    }

    fn locate(&self, table: Spanned<DeTable<'_>>, Flaw { at, message, unknown }: Flaw) -> Mistake {
        let top = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        let value = at.iter().try_fold(&top, |value, step| match step {
            Step::Key(key) => value.get_ref().get(key.as_str()),
            Step::Index(index) => value.get_ref().get(*index),
        });
        let hint = unknown.map(|(word, known)| hint(&word, known.iter().map(String::as_str).collect(), &[]));
        self.mistake(value.unwrap_or(&top).span().start, message + &hint.unwrap_or_default())
    }

    /// `also` are keys that the same file takes, though not the table that failed.
    fn explain(&self, error: &toml::de::Error, also: &[&str]) -> Mistake {
        let text = error.message().trim_end();
        let mut quoted = text.split('`').skip(1).step_by(2);
        let message = match (text.strip_prefix("unknown "), quoted.next()) {
            (Some(rest), Some(word)) => {
                let kind = if rest.starts_with("field") { "key" } else { "value" };
                format!("unknown {kind} `{word}`{}", hint(word, quoted.collect(), also))
            }
            _ => in_toml_terms(text),
        };
        self.mistake(error.span().map_or(0, |span| span.start), message)
    }

    fn mistake(&self, offset: usize, message: String) -> Mistake {
        let before = self.0.get(..offset).unwrap_or(&self.0);
        let column = before.rsplit('\n').next().map_or(0, |line| line.chars().count());
        Mistake { at: Some((before.matches('\n').count() + 1, column + 1)), message }
    }
}

/// The deserializer speaks of its own types, which a person who writes TOML does not know.
fn in_toml_terms(message: &str) -> String {
    let types = message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "));
    match types {
        Some(("map", "a sequence")) => "expected a list; a list of tables has double brackets, as in [[rules]]",
        Some((_, "a sequence")) => r#"expected a list in brackets, such as ["a", "b"]"#,
        Some((_, "a string")) => r#"expected text in quotes, such as "5m" for a length of time"#,
        Some((_, "a boolean")) => "expected true or false, without quotes",
        Some((_, "u8" | "u16" | "u32" | "u64" | "usize")) => "expected a whole number, without quotes",
        Some((_, wanted)) if wanted == "a map" || wanted.starts_with("struct ") => "expected a [table] of keys",
        None if message == "wanted string or table" => r#"expected a word in quotes, such as "ask""#,
        _ => message,
    }
    .to_owned()
}

fn hint(word: &str, known: Vec<&str>, also: &[&str]) -> String {
    let lower = word.to_lowercase();
    // A key that is right, but stands below a table's header and so has become part of that table.
    if Policy::KEYS.contains(&word) || is_setting(word) {
        return "; it belongs at the top of the file, before any [table]".to_owned();
    }
    let scored = known.iter().chain(also).map(|known| (strsim::jaro_winkler(&lower, known), known));
    match scored.max_by(|one, other| one.0.total_cmp(&other.0)).filter(|(likeness, _)| *likeness > 0.8) {
        Some((_, nearest)) => format!("; did you mean `{nearest}`?"),
        None => format!("; expected one of {}", known.join(", ")),
    }
}
