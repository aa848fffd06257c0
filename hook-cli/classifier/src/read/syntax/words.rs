//! The inside of a word: quotes, escapes, parameters and substitutions.

use super::statements::{Lowering, parse, parse_substitution};
use super::{Node, Parameter, Piece, Unreadable, Word};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// One word, in which a bare space or operator means that its extent was misjudged.
    Word,
    /// Quotes count, and anything else is text: patterns and the inside of `[[ … ]]`.
    Loose,
    /// Between double quotes.
    Quoted,
    /// Quotes are text: here-documents, arithmetic and subscripts.
    Here,
    /// What follows the operator in `${…}`, outside double quotes or inside them.
    Operand { quoted: bool },
}

/// Longest first, so that `%%` is not taken for `%`.
const OPERATORS: [&str; 14] = [":-", ":=", ":+", ":?", "##", "%%", "//", "-", "=", "+", "?", "#", "%", "/"];

/// How many `)` are tried as the end of a substitution.
const TRIED_ENDS: usize = 32;

pub(super) struct Scanner<'s, 'l, 'a> {
    text: &'s str,
    at: usize,
    /// Where shuck saw substitutions start and end, in order.
    hints: Vec<(usize, usize)>,
    lowering: &'l mut Lowering<'a>,
}

impl<'s, 'l, 'a> Scanner<'s, 'l, 'a> {
    pub fn new(text: &'s str, hints: Vec<(usize, usize)>, lowering: &'l mut Lowering<'a>) -> Self {
        Self { text, at: 0, hints, lowering }
    }

    fn rest(&self) -> &'s str {
        &self.text[self.at..]
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest().chars().next()?;
        self.at += next.len_utf8();
        Some(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'s str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|next| !keep(next)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    /// Reads to the end of the text, or past the character that closes `mode`.
    pub fn word(&mut self, mode: Mode) -> Result<Word, Unreadable> {
        // Most words are one piece, and a command may have thousands.
        let mut word = Word::with_capacity(1);
        let quoted = matches!(mode, Mode::Quoted | Mode::Here | Mode::Operand { quoted: true });
        loop {
            let plain = self.take_while(|next| !"\\'\"$`<>()};&| \t\n".contains(next));
            if !plain.is_empty() {
                push_text(&mut word, plain, quoted);
            }
            let Some(next) = self.next() else {
                return if matches!(mode, Mode::Quoted | Mode::Operand { .. }) { Err(unclosed()) } else { Ok(word) };
            };
            match next {
                '"' if mode == Mode::Quoted => return Ok(word),
                '}' if matches!(mode, Mode::Operand { .. }) => return Ok(word),
                '\\' => self.escape(&mut word, mode, quoted),
                '\'' if !quoted => {
                    push_text(&mut word, self.take_while(|next| next != '\''), true);
                    self.next().ok_or_else(unclosed)?;
                }
                '"' if mode != Mode::Here => self.double_quoted(&mut word)?,
                '$' => self.dollar(&mut word, quoted)?,
                '`' => word.push(Piece::Command { body: self.backticks(mode == Mode::Quoted)?, quoted }),
                '<' | '>' if !quoted && self.eat("(") => {
                    word.push(Piece::Process { body: self.substitution()?, input: next == '<' });
                }
                '(' if mode == Mode::Word => self.group(&mut word)?,
                ')' | ';' | '&' | '|' | ' ' | '\t' | '\n' if mode == Mode::Word => {
                    return Err("has a word whose end is uncertain".to_owned());
                }
                _ => push_text(&mut word, next.encode_utf8(&mut [0; 4]), quoted),
            }
        }
    }

    fn inner(&mut self, mode: Mode) -> Result<Word, Unreadable> {
        self.lowering.nested(|_| Ok(()))?;
        self.lowering.depth += 1;
        let word = self.word(mode);
        self.lowering.depth -= 1;
        word
    }

    fn escape(&mut self, word: &mut Word, mode: Mode, quoted: bool) {
        match self.next() {
            Some('\n') => {}
            Some(next) => {
                if quoted && !(matches!(next, '$' | '`' | '\\') || (next == '"' && mode != Mode::Here)) {
                    push_text(word, "\\", true);
                }
                push_text(word, next.encode_utf8(&mut [0; 4]), true);
            }
            None => push_text(word, "\\", true),
        }
    }

    fn double_quoted(&mut self, word: &mut Word) -> Result<(), Unreadable> {
        let inside = self.inner(Mode::Quoted)?;
        if inside.is_empty() {
            push_text(word, "", true);
        }
        word.extend(inside);
        Ok(())
    }

    fn dollar(&mut self, word: &mut Word, quoted: bool) -> Result<(), Unreadable> {
        while self.eat("\\\n") {}
        if let Some(inside) = self.arithmetic() {
            let scan = |lowering: &mut Lowering| Scanner::new(inside, Vec::new(), lowering).word(Mode::Here);
            word.push(Piece::Arithmetic(self.lowering.nested(scan)?));
        } else if self.eat("(") {
            word.push(Piece::Command { body: self.substitution()?, quoted });
        } else if self.eat("{") {
            word.push(Piece::Parameter { parameter: Box::new(self.braced(quoted)?), quoted });
        } else if !quoted && self.eat("'") {
            push_text(word, &unescape(self.up_to('\'')?), true);
        } else if !quoted && self.eat("\"") {
            self.double_quoted(word)?;
        } else {
            match self.name(false) {
                "" => push_text(word, "$", quoted),
                name => {
                    let parameter = Box::new(Parameter { name: name.to_owned(), ..Parameter::default() });
                    word.push(Piece::Parameter { parameter, quoted });
                }
            }
        }
        Ok(())
    }

    fn name(&mut self, braced: bool) -> &'s str {
        let rest = self.rest();
        match rest.chars().next() {
            Some('0'..='9') if braced => self.take_while(|next| next.is_ascii_digit()),
            Some('0'..='9' | '@' | '*' | '#' | '?' | '$' | '!' | '-') => {
                self.at += 1;
                &rest[..1]
            }
            _ => self.take_while(|next| next.is_ascii_alphanumeric() || next == '_'),
        }
    }

    /// The text before the next `end` that no backslash escapes, moving past it.
    fn up_to(&mut self, end: char) -> Result<&'s str, Unreadable> {
        let start = self.at;
        loop {
            match self.next().ok_or_else(unclosed)? {
                '\\' => _ = self.next(),
                next if next == end => return Ok(&self.text[start..self.at - 1]),
                _ => {}
            }
        }
    }

    /// The inside of `((…))` or `[…]`, moving past it. `((a) b)` is a subshell in a substitution instead.
    fn arithmetic(&mut self) -> Option<&'s str> {
        let rest = self.rest();
        let (inside, length) = if rest.starts_with("((") {
            let inside = bracketed(&rest[1..], '(', ')')?;
            rest[inside.len() + 3..].starts_with(')').then_some((inside, inside.len() + 4))?
        } else {
            bracketed(rest, '[', ']').map(|inside| (inside, inside.len() + 2))?
        };
        self.at += length;
        Some(inside)
    }

    /// After `$(`. The body ends at the first `)` before which it is a whole program.
    fn substitution(&mut self) -> Result<Node, Unreadable> {
        let (start, rest) = (self.at, self.rest());
        let hint = self.hints.binary_search_by_key(&start.saturating_sub(2), |hint| hint.0).ok();
        let hint = hint.and_then(|index| self.hints[index].1.checked_sub(start + 1));
        let hint = hint.filter(|&length| rest.as_bytes().get(length) == Some(&b')'));
        for length in hint.into_iter().chain(rest.match_indices(')').map(|(length, _)| length).take(TRIED_ENDS)) {
            if let Some(body) = parse_substitution(&rest[..length], self.lowering) {
                self.at += length + 1;
                return body;
            }
            if self.lowering.budget.is_spent() {
                break;
            }
        }
        Err("has a substitution that cannot be read as shell".to_owned())
    }

    fn backticks(&mut self, in_double_quotes: bool) -> Result<Node, Unreadable> {
        let mut source = String::new();
        let mut chars = self.up_to('`')?.chars().peekable();
        while let Some(next) = chars.next() {
            let is_escaped = |after: &char| matches!(after, '$' | '`' | '\\') || (in_double_quotes && *after == '"');
            source.push(if next == '\\' { chars.next_if(is_escaped).unwrap_or(next) } else { next });
        }
        parse(&source, self.lowering.depth + 1, self.lowering.budget)
    }

    /// After `${`.
    fn braced(&mut self, quoted: bool) -> Result<Parameter, Unreadable> {
        let flags = bracketed(self.rest(), '(', ')');
        if flags.is_some_and(|flags| flags.contains('e')) || self.rest().starts_with([' ', '\t', '\n', '|']) {
            return Err("has an expansion that runs its own text".to_owned());
        }
        let prefixed = !self.rest().get(1..).is_some_and(|rest| rest.starts_with('}'));
        let form = if prefixed && self.eat("#") {
            "length"
        } else if prefixed && self.eat("!") {
            "other"
        } else {
            ""
        };
        let name = self.name(true).to_owned();
        let mut subscript = None;
        if let Some(inside) = bracketed(self.rest(), '[', ']') {
            self.at += inside.len() + 2;
            subscript =
                Some(self.lowering.nested(|lowering| Scanner::new(inside, Vec::new(), lowering).word(Mode::Here))?);
        }
        if self.rest().starts_with("@P") {
            return Err("has an expansion that runs its own text".to_owned());
        }
        let operator = match OPERATORS.into_iter().find(|operator| form.is_empty() && self.eat(operator)) {
            Some(operator) => operator,
            None if self.rest().starts_with('}') => form,
            None => "other",
        };
        // A pattern is not quoted by the double quotes around its expansion.
        let quoted = quoted && !operator.starts_with(['#', '%', '/']);
        Ok(Parameter { name, subscript, operator, operand: self.inner(Mode::Operand { quoted })? })
    }

    /// After a `(` inside a word: zsh's `=(…)`, or an extended glob or glob qualifier, which stands as `*` does.
    fn group(&mut self, word: &mut Word) -> Result<(), Unreadable> {
        if &self.text[..self.at] == "=(" {
            *word = vec![Piece::Process { body: self.substitution()?, input: true }];
            return Ok(());
        }
        let inside = bracketed(&self.text[self.at - 1..], '(', ')').ok_or_else(unclosed)?;
        if inside.contains(['\'', '"', '$', '`', ':', '{', '+', '<', '>', ' ', ';', '\\']) {
            return Err("has a glob qualifier that may run code".to_owned());
        }
        self.at += inside.len() + 1;
        match word.last_mut() {
            Some(Piece::Text { text, quoted: false }) if text.ends_with(['?', '*', '+', '@', '!']) => {
                text.pop();
                text.push('*');
            }
            // Qualifiers only narrow the pattern before them.
            Some(_) if self.rest().is_empty() && !inside.contains('|') => {}
            _ => push_text(word, "*", false),
        }
        Ok(())
    }
}

/// What lies between the `open` that `text` starts with and its partner.
fn bracketed(text: &str, open: char, close: char) -> Option<&str> {
    let inside = text.strip_prefix(open)?;
    let mut depth = 1;
    let end = inside.find(|next| {
        depth += i32::from(next == open) - i32::from(next == close);
        depth == 0
    })?;
    Some(&inside[..end])
}

fn push_text(word: &mut Word, more: &str, quoted: bool) {
    match word.last_mut() {
        Some(Piece::Text { text, quoted: last }) if *last == quoted => text.push_str(more),
        _ => word.push(Piece::Text { text: more.to_owned(), quoted }),
    }
}

fn unclosed() -> Unreadable {
    "has a quote or bracket that is not closed".to_owned()
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
}

/// Replaces C's backslash escapes, as `$'…'`, `printf` and string literals do. Bytes that are not UTF-8 become U+FFFD,
/// as they do in the name of a file.
pub fn unescape(text: &str) -> String {
    let mut plain = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.extend(before.bytes());
        let (skip, radix, most) = match after.chars().next() {
            Some('x') => (1, 16, 2),
            Some('u') => (1, 16, 4),
            Some('U') => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let digits = after[skip..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let code = u32::from_str_radix(&after[skip..skip + digits], radix).ok().and_then(char::from_u32);
        let named = after.get(..1).and_then(|name| "ntrabefv\\'\"".find(name));
        let named = named.and_then(|index| "\n\t\r\x07\x08\x1b\x0c\x0b\\'\"".chars().nth(index));
        let (meant, length) =
            code.map(|code| (code, skip + digits)).or(named.map(|named| (named, 1))).unwrap_or(('\\', 0));
        match u8::try_from(meant).ok().filter(|_| !after.starts_with(['u', 'U'])) {
            // With this byte, escapes could spell a hole.
            Some(0xF4) => plain.extend(crate::read::holes::UNKNOWN.bytes()),
            Some(byte) => plain.push(byte),
            None => plain.extend(crate::read::holes::disarm(meant).encode_utf8(&mut [0; 4]).bytes()),
        }
        rest = &after[length..];
    }
    plain.extend(rest.bytes());
    String::from_utf8_lossy(&plain).into_owned()
}
