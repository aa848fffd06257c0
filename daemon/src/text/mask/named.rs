//! Credentials that are known by the name of the setting, flag or header that holds them.

use std::collections::HashSet;
use std::ops::Range;

use super::names::{Secrecy, secrecy};
use super::{is_base64, is_inert, is_random, leading, runs};

const BLANK: [char; 2] = [' ', '\t'];
const QUOTES: [char; 2] = ['"', '\''];

/// Flags that take a credential only after this word in the same command.
const FLAGS: [(&str, &[&str]); 8] = [
    ("curl", &["-u", "--user", "--proxy-user"]),
    ("login", &["-p"]),
    ("mariadb", &["-p"]),
    ("mysql", &["-p"]),
    ("mysqldump", &["-p"]),
    ("redis-cli", &["-a"]),
    ("secret", &["-b", "--body"]),
    ("sshpass", &["-p"]),
];

/// Values that switch something, or are a type.
const KEYWORDS: [&str; 22] = [
    "true",
    "false",
    "yes",
    "off",
    "null",
    "nil",
    "none",
    "undefined",
    "read",
    "write",
    "inherit",
    "required",
    "optional",
    "str",
    "string",
    "bytes",
    "bool",
    "boolean",
    "int",
    "number",
    "any",
    "text",
];

/// What else could stand where a value does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// Nothing: `PASSWORD=x`, `--token=x`.
    Literal,
    /// An expression: `token=x`.
    Argument,
    /// An expression or a type: `token: x`, `token = x`.
    Setting,
    /// Anything, a program included.
    Loose,
}

/// Where a value would begin, with any quote before it.
struct Slot<'a> {
    rest: &'a str,
    place: Place,
    secrecy: Secrecy,
}

pub fn values(text: &str) -> Vec<Range<usize>> {
    let run = variables_run(text);
    let (mut hidden, mut done) = (Vec::new(), 0);
    let (mut program, mut previous, mut previous_end) = (None, "", 0);
    let mut has_only_operands = false;
    for (start, name) in runs(text, |c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        let gap = &text[previous_end..start];
        let starts_line = previous_end == 0 || gap.contains('\n') || (previous == "-" && gap == " ");
        if gap.contains([';', '|', '&']) || gap.contains('\n') && !gap.contains('\\') {
            (program, has_only_operands) = (None, false);
        }
        let after_option = has_only_operands || previous.starts_with('-') && gap.trim().is_empty();
        let is_file_name = matches!(previous, "-name" | "-iname");
        has_only_operands |= name == "--";
        let is_first = previous_end == 0 || (previous == "export" && start == "export ".len());
        (previous, previous_end) = (name, start + name.len());
        if start < done || run.contains(name) {
            continue;
        }
        let slot = program.and_then(|program| after_short_flag(program, name, &text[start..]));
        program = FLAGS.iter().find(|(word, _)| *word == name && !is_file_name).or(program);
        let is_key = starts_line || gap.ends_with(QUOTES) || gap.contains(['{', ',']);
        let Some(slot) = slot.or_else(|| after_name(name, &text[previous_end..], is_key, after_option)) else {
            continue;
        };
        let phrase = (is_first && text[previous_end..].starts_with('=')).then(|| passphrase(&slot)).flatten();
        let (value, is_secret) = phrase.map_or_else(|| read(&slot, name), |phrase| (phrase, true));
        let offset = text.len() - slot.rest.len();
        done = offset + value.end;
        if is_secret {
            hidden.push(offset + value.start..done);
        }
    }
    hidden
}

/// The variables that `text` runs as commands, whose values must stay in view.
fn variables_run(text: &str) -> HashSet<&str> {
    const RUNNERS: [&str; 10] = ["eval", "exec", "sudo", "env", "source", "-c", "then", "do", "else", "xargs"];
    let feeds_a_shell = |piped: &str| matches!(leading(piped.trim_start(), in_variable), "sh" | "bash" | "zsh");
    let evaluates = text.contains("eval ") || text.split('|').skip(1).any(feeds_a_shell);
    let starts_a_command = |at: usize| {
        let before = text[..at].trim_end_matches(QUOTES).trim_end_matches(BLANK);
        // Not the call `f($x)` of another language.
        let follows = |mark: &&str| before.strip_suffix(mark).is_some_and(|rest| !rest.ends_with(in_variable));
        before.is_empty()
            || before.ends_with(['\n', ';', '&', '|', '`', '{'])
            || RUNNERS.iter().chain(&["("]).any(follows)
    };
    let variables = text.match_indices('$').filter_map(|(at, _)| {
        let rest = text[at + 1..].trim_start_matches('{');
        let name = leading(rest, in_variable);
        let is_assigned = [" = '", " = \""].iter().any(|assignment| rest[name.len()..].starts_with(assignment));
        (!is_assigned && (evaluates || starts_a_command(at))).then_some(name)
    });
    variables.collect()
}

fn in_variable(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// `from_flag` is the text from `flag` on.
fn after_short_flag<'a>((program, flags): &(&str, &[&str]), flag: &str, from_flag: &'a str) -> Option<Slot<'a>> {
    let rest = if program.starts_with('m') {
        // MySQL's clients take the password only with no space before it.
        from_flag.strip_prefix(flags.first()?)?
    } else {
        flags.contains(&flag).then(|| from_flag[flag.len()..].trim_start_matches([' ', '=']))?
    };
    let rest = if *program == "curl" {
        let login = rest.trim_start_matches(QUOTES);
        login[leading(login, |c| c != ':' && !c.is_whitespace()).len()..].strip_prefix(':')?
    } else {
        rest
    };
    Some(Slot { rest, place: Place::Literal, secrecy: Secrecy::Password })
}

/// `is_key` if the name stands where a mapping's key or a header's name would, and not among a command's words.
fn after_name<'a>(name: &str, after: &'a str, is_key: bool, after_option: bool) -> Option<Slot<'a>> {
    let secrecy = secrecy(name)?;
    let is_flag = name.starts_with('-');
    let is_constant = !name.contains(|c: char| c.is_ascii_lowercase());
    let closed = after.strip_prefix('\\').unwrap_or(after).strip_prefix(QUOTES);
    let tight = closed.map_or(after, |rest| rest.strip_prefix(']').unwrap_or(rest));
    let spaced = tight.trim_start_matches(BLANK);
    let (rest, place) = if let Some(rest) = after.strip_prefix('=') {
        (rest, if is_flag || is_constant { Place::Literal } else { Place::Argument })
    } else if let Some(rest) = ["=>", ":=", "="].iter().find_map(|sign| spaced.strip_prefix(sign)) {
        (rest.trim_start_matches(BLANK), Place::Setting)
    } else if let Some(rest) = spaced.strip_prefix(':') {
        let is_mapping = is_key && (closed.is_some() || rest.starts_with(BLANK) || rest.starts_with(QUOTES));
        let rest = rest.trim_start_matches(BLANK);
        if let Some(credential) = after_scheme(rest).filter(|_| is_key) {
            return Some(Slot { rest: credential, place: Place::Literal, secrecy });
        }
        (rest, if is_mapping { Place::Setting } else { Place::Loose })
    } else if after.starts_with(BLANK) {
        // After an option, the flag may be that option's value, and the next word a program: `env -u --token halt`.
        let is_sql = name == "PASSWORD" && spaced.starts_with('\'');
        (spaced, if is_flag && !after_option || is_sql { Place::Literal } else { Place::Loose })
    } else {
        return None;
    };
    Some(Slot { rest, place, secrecy })
}

fn after_scheme(value: &str) -> Option<&str> {
    let value = value.strip_prefix(QUOTES).unwrap_or(value);
    let scheme = leading(value, |c| c.is_ascii_alphabetic());
    let is_scheme = ["bearer", "basic", "token", "bot", "apikey"].iter().any(|name| scheme.eq_ignore_ascii_case(name));
    value[scheme.len()..].strip_prefix(' ').filter(|_| is_scheme)
}

/// A quoted password of several words, or with a shell's signs in it. Only the assignment that begins a text is
/// sure not to be inside other quotes or an argument of `eval`, where its second word would run.
fn passphrase(slot: &Slot) -> Option<Range<usize>> {
    let quote = slot.rest.chars().next().filter(|c| QUOTES.contains(c) && slot.secrecy == Secrecy::Password)?;
    let (phrase, _) = slot.rest[1..].split_once(quote)?;
    let is_words = phrase.split(' ').all(|word| !word.is_empty() && word.chars().all(char::is_alphanumeric));
    let is_one_word = phrase.starts_with(char::is_alphanumeric)
        && phrase.chars().all(|c| is_inert(c) || "&,".contains(c) || (c == '$' && quote == '\''));
    (is_words && phrase.contains(' ') || is_one_word && phrase.contains(['&', '$'])).then_some(1..1 + phrase.len())
}

/// The value's place in the slot, and whether to hide it. Each value is read once, which keeps the pass linear.
fn read(slot: &Slot, name: &str) -> (Range<usize>, bool) {
    let quoted = slot.rest.strip_prefix('\\').unwrap_or(slot.rest).strip_prefix(QUOTES);
    let rest = quoted.unwrap_or(slot.rest);
    let start = slot.rest.len() - rest.len();
    let is_address = rest[leading(rest, |c| c.is_ascii_alphabetic()).len()..].starts_with("://");
    if is_address || rest.starts_with(['.', '~', '-', '=', ':', '*', '%', '@', '^', '#']) {
        return (start..start, false);
    }
    let value = leading(rest, is_inert);
    let after = &rest[value.len()..];
    (start..start + value.len(), is_credential(slot, name, value, after, quoted.is_some()))
}

fn is_credential(slot: &Slot, name: &str, value: &str, after: &str, is_quoted: bool) -> bool {
    let is_version = value.contains('.') && value.starts_with(|c: char| c.is_ascii_digit()) && value.len() < 16;
    let is_path = value.contains("..") || value.contains("/*") || value.contains('/') && value.contains('.');
    let is_call =
        !is_quoted && (after.starts_with(['(', '[']) || slot.place != Place::Literal && after.starts_with('<'));
    if value.len() < 3 || is_version || is_call || KEYWORDS.iter().any(|word| value.eq_ignore_ascii_case(word)) {
        return false;
    }
    if is_random(value) && !is_path && (!value.contains('/') || is_base64(value)) {
        return true;
    }
    let is_prose = is_quoted && after.starts_with(BLANK);
    if slot.secrecy == Secrecy::Perhaps || is_prose || is_path || value.starts_with('/') {
        return false;
    }
    let is_word = value.chars().all(|c| c.is_alphabetic() || "_-.:".contains(c));
    let is_password = slot.secrecy == Secrecy::Password;
    let is_constant = !name.contains(|c: char| c.is_ascii_lowercase());
    // As in `self.password = password` and `RefreshToken = "REFRESH_TOKEN"`.
    let letters = |text: &str| text.to_ascii_lowercase().replace(['_', '-'], "");
    let is_echo = is_word && letters(name).ends_with(&letters(value));
    let is_reference = value.contains(['.', ':']) || is_word && (value.contains('_') || is_echo);
    match slot.place {
        Place::Literal => true,
        Place::Loose => {
            (name.starts_with('-') || is_password && !name.ends_with("pass"))
                && !is_word
                && !is_reference
                && !is_quoted
                && !is_program(value)
        }
        _ if is_quoted => !is_echo && (is_password || is_constant || !is_word || value.len() >= 16),
        _ if is_reference => false,
        Place::Argument => !is_word || !after.starts_with([',', ')']),
        Place::Setting => {
            let ends = after.trim_start_matches(BLANK).chars().next().is_none_or(|c| "\r\n#\"'".contains(c));
            let is_type = value.starts_with(|c: char| c.is_ascii_uppercase());
            ends && (!is_word || (is_password || is_constant) && !is_type && !name.starts_with("self."))
        }
    }
}

/// Whether a word with digits in it is the name of an interpreter, or a path to a program.
fn is_program(word: &str) -> bool {
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    word.contains('/') || ["python", "pip", "perl", "php", "ruby", "lua", "sqlite", "base", "ksh"].contains(&stem)
}
