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
    let is_script = language == Language::JavaScript;
    while let Some(next) = rest.chars().next() {
        let length = match next {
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

/// Reads the string that `rest` starts with, and returns its length.
fn string(rest: &str, language: Language, tokens: &mut Vec<Token>) -> usize {
    let is_triple = language == Language::Python && (rest.starts_with("\"\"\"") || rest.starts_with("'''"));
    let quote = &rest[..if is_triple { 3 } else { 1 }];
    let spans_lines = is_triple || quote == "`" || language == Language::Scripting;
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
        Language::Scripting if quote == "`" => Token::Command(slotted(&text, "#{")),
        Language::Scripting if quote == "\"" => Token::Text(slotted(&text, "#{")),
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
