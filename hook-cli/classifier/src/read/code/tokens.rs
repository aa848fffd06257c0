//! Source code as names, strings and signs: enough to see plain calls, and never to take a string or comment for one.

use crate::read::holes::{UNKNOWN, is_hole};
use crate::read::run::Language;
use crate::read::syntax::unescape;

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    Text(String),
    /// Backticks in Ruby, Perl and PHP.
    Command(String),
    /// Any other character, a line's end included.
    Sign(char),
}

/// Marks off a name that a string interpolates.
pub const SLOT: char = '\0';

pub fn tokens(source: &str, language: Language) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::new(), source);
    let (is_script, is_perl) = (language == Language::JavaScript, language == Language::Perl);
    while let Some(next) = rest.chars().next() {
        if let Some(length) = quote_like(rest, language, &mut tokens) {
            rest = &rest[length..];
            continue;
        }
        let length = match next {
            // Perl's signs are spelt as other languages spell them.
            '-' if is_perl && rest.starts_with("->") => {
                tokens.push(Token::Sign('.'));
                2
            }
            '.' if is_perl => {
                tokens.push(Token::Sign('+'));
                1
            }
            '@' if is_perl => 1,
            '#' if !is_script => rest.find('\n').unwrap_or(rest.len()),
            '/' if is_script && rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if is_script && rest.starts_with("/*") => rest.find("*/").map_or(rest.len(), |end| end + 2),
            '/' if language != Language::Python
                && matches!(tokens.last(), None | Some(Token::Sign('(' | ',' | '=' | '~' | ':' | '!' | '\n'))) =>
            {
                closing(&rest[1..], "/", false).map_or(1, |end| end + 2)
            }
            '"' | '\'' | '`' => string(rest, language, &mut tokens),
            _ if is_word(next) => {
                let length = rest.find(|next| !is_word(next)).unwrap_or(rest.len());
                tokens.push(Token::Name(&rest[..length]));
                length
            }
            _ => {
                match next {
                    _ if is_hole(next) => tokens.push(Token::Text(next.to_string())),
                    ' ' | '\t' | '\r' => {}
                    _ => tokens.push(Token::Sign(next)),
                }
                next.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    tokens
}

fn is_word(next: char) -> bool {
    next.is_alphanumeric() || next == '_' || next == '$'
}

/// Reads Perl's `s/a/b/`, `qw(a)` and `<*.txt>`, or Ruby's `%x(a)`, if `rest` starts with one. Returns its length.
fn quote_like<'a>(rest: &'a str, language: Language, tokens: &mut Vec<Token<'a>>) -> Option<usize> {
    let operators: &[&str] = match language {
        Language::Perl if tokens.last() == Some(&Token::Sign('.')) => return None,
        Language::Perl => &["qq", "qw", "qx", "qr", "q", "s", "m", "tr", "y", "<"],
        Language::Ruby => &["%x", "%w", "%q", "%Q"],
        _ => return None,
    };
    let operator = *operators.iter().find(|operator| rest.starts_with(**operator))?;
    let (inside, mut after) = delimited(&rest[if operator == "<" { 0 } else { operator.len() }..])?;
    let inside = &inside.replace(SLOT, "");
    let text = || Token::Text(interpolating(inside, language));
    match operator {
        "<" if inside.contains('*') && !inside.contains(' ') => {
            tokens.extend([Token::Name("glob"), Token::Sign('('), text(), Token::Sign(')')]);
        }
        "<" => return None,
        "s" | "tr" | "y" => {
            // Unless it is a bracket, the sign that ends the first half starts the second.
            let shared = &rest[rest.len() - after.len() - 1..];
            after = delimited(if shared.starts_with([')', ']', '}', '>']) { after.trim_start() } else { shared })?.1;
        }
        "qx" | "%x" => tokens.push(Token::Command(interpolating(inside, language))),
        "qw" | "%w" => {
            tokens.push(Token::Sign('('));
            tokens.extend(inside.split_whitespace().flat_map(|word| [Token::Text(word.to_owned()), Token::Sign(',')]));
            tokens.push(Token::Sign(')'));
        }
        "m" | "qr" => {}
        _ => tokens.push(text()),
    }
    Some(rest.len() - after.len())
}

/// What lies between the sign that `text` starts with and its partner, and what follows.
fn delimited(text: &str) -> Option<(&str, &str)> {
    const PAIRS: [&str; 10] = ["()", "[]", "{}", "<>", "//", "||", "##", "!!", "~~", "@@"];
    let pair = PAIRS.iter().find(|pair| text.starts_with(&pair[..1]))?;
    // The bound keeps signs without partners from taking quadratic time.
    let near = Some(&text[1..text.floor_char_boundary(1024)]).filter(|near| near.contains(&pair[1..]))?;
    let end = closing(near, &pair[1..], true)?;
    Some((&text[1..=end], &text[end + 2..]))
}

/// Reads the string that `rest` starts with, and returns its length.
fn string(rest: &str, language: Language, tokens: &mut Vec<Token>) -> usize {
    let is_triple = language == Language::Python && (rest.starts_with("\"\"\"") || rest.starts_with("'''"));
    let quote = &rest[..if is_triple { 3 } else { 1 }];
    let spans_lines = is_triple || quote == "`" || language.is_shell_like();
    let Some(end) = closing(&rest[quote.len()..], quote, spans_lines) else { return quote.len() };
    let inside = &rest[quote.len()..quote.len() + end];
    let is_letters = |name: &str| name.len() <= 2 && name.chars().all(|letter| "rRfFbBu".contains(letter));
    let is_prefix = |token: &mut Token| matches!(token, Token::Name(name) if is_letters(name));
    let prefix = if language == Language::Python { tokens.pop_if(is_prefix) } else { None };
    let has = |letter: char| matches!(&prefix, Some(Token::Name(name)) if name.to_lowercase().contains(letter));
    let text = if has('r') { inside.to_owned() } else { unescape(inside) }.replace(SLOT, "");
    tokens.push(match language {
        Language::Python if has('f') => Token::Text(slotted(&text, "{")),
        Language::JavaScript if quote == "`" => Token::Text(slotted(&text, "${")),
        Language::Ruby | Language::Perl if quote == "`" => Token::Command(interpolating(&text, language)),
        Language::Ruby | Language::Perl if quote == "\"" => Token::Text(interpolating(&text, language)),
        _ => Token::Text(text),
    });
    end + 2 * quote.len()
}

/// The offset of the next `quote` that no backslash escapes.
fn closing(text: &str, quote: &str, spans_lines: bool) -> Option<usize> {
    let mut chars = text.char_indices();
    while let Some((at, next)) = chars.next() {
        match next {
            '\\' => _ = chars.next(),
            '\n' if !spans_lines => return None,
            _ if text[at..].starts_with(quote) => return Some(at),
            _ => {}
        }
    }
    None
}

/// With slots for Ruby's `#{name}`, or for Perl's `$name` and `$ENV{NAME}`.
fn interpolating(text: &str, language: Language) -> String {
    if language != Language::Perl {
        return slotted(text, "#{");
    }
    let mut pieces = text.split('$');
    let mut marked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, after) = piece.split_at(piece.find(|next| !is_word(next)).unwrap_or(piece.len()));
        marked += &match after.strip_prefix('{').and_then(|after| after.split_once('}')) {
            Some((key, after)) if name.is_empty() => format!("{SLOT}${key}{SLOT}{after}"),
            Some((key, after)) => format!("{SLOT}{name}.{}{SLOT}{after}", key.trim_matches('\'')),
            None if name.is_empty() => format!("${after}"),
            None => format!("{SLOT}${name}{SLOT}{after}"),
        };
    }
    marked
}

fn slotted(text: &str, opening: &str) -> String {
    let mut pieces = text.split(opening);
    let mut marked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}') {
            Some((name, after)) => marked.extend([&SLOT.to_string(), name, &SLOT.to_string(), after]),
            None => marked.push_str(UNKNOWN),
        }
    }
    marked
}
