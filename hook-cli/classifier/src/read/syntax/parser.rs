//! Calls shuck, within bounds that it does not keep itself.
//!
//! Its lexer recurses without limit on nested `$((`, and takes more than linear time on nested braces. So source
//! with many brackets is parsed on a thread whose stack has room for all of them, and is given up on after a while.

use std::cell::Cell;
use std::sync::mpsc;
use std::thread;

use shuck_ast::StmtSeq;
use shuck_parser::parser::Parser;
use shuck_parser::{ShellDialect, ShellProfile};

use super::Unreadable;
use crate::read::limits::{BRACKETS, Budget, NESTING, PARSE_TIME, TOKENS};

/// Up to this many expansions, this many levels into the reading, the caller's own stack will do.
const FEW: usize = 24;
const STACK_BYTES: usize = 4 << 20;
const STACK_BYTES_PER_EXPANSION: usize = 16 << 10;

/// shuck follows a chain of about this many operators.
const LONGEST_CHAIN: usize = 1_000;

thread_local! {
    static PARSING: Cell<bool> = const { Cell::new(false) };
}

/// For a panic hook: whether a panic on this thread is the shell parser's, which is caught and makes the call ask.
pub fn is_parsing() -> bool {
    PARSING.get()
}

/// Why source gave no statements.
pub enum Unparsed {
    /// It is past a limit that is checked here, so no other dialect would fare better.
    PastLimit,
    /// shuck turned it down, and it is large enough that one of shuck's own limits may be why.
    Large,
    /// shuck turned it down, with these words.
    Rejected(String),
    Crashed,
}

impl From<Unparsed> for Unreadable {
    fn from(unparsed: Unparsed) -> Self {
        match unparsed {
            Unparsed::PastLimit | Unparsed::Large => "is too long or intricate to read".to_owned(),
            Unparsed::Rejected(error) => format!("cannot be read as shell ({error})"),
            Unparsed::Crashed => "cannot be read as shell (the parser failed)".to_owned(),
        }
    }
}

pub fn statements(source: &str, dialect: ShellDialect, depth: usize, budget: &mut Budget) -> Result<StmtSeq, Unparsed> {
    let bytes = source.as_bytes();
    let (mut open, mut deepest, mut brackets, mut expansions) = (0_usize, 0, 0, 0);
    for at in memchr::memchr3_iter(b'(', b'{', b'[', bytes) {
        brackets += 1;
        expansions += usize::from(bytes[..at].ends_with(b"$"));
    }
    for byte in bytes.iter().filter(|_| brackets > BRACKETS) {
        open = (open + usize::from(b"({[".contains(byte))).saturating_sub(usize::from(b")}]".contains(byte)));
        deepest = deepest.max(open);
    }
    // Parsing a byte costs more than copying one, and a parse has a fixed cost too.
    if deepest > BRACKETS || !budget.spend(8 * source.len() + 256) {
        return Err(Unparsed::PastLimit);
    }
    if expansions <= FEW && depth <= FEW && brackets <= FEW * FEW {
        return parse(source, dialect);
    }
    let (source, (sender, receiver)) = (source.to_owned(), mpsc::channel());
    let worker = thread::Builder::new().stack_size(STACK_BYTES + expansions * STACK_BYTES_PER_EXPANSION);
    let parsed = worker.spawn(move || sender.send(parse(&source, dialect)).is_ok()).ok();
    parsed.and_then(|_| receiver.recv_timeout(PARSE_TIME).ok()).unwrap_or_else(|| {
        budget.exhaust();
        Err(Unparsed::PastLimit)
    })
}

fn parse(source: &str, dialect: ShellDialect) -> Result<StmtSeq, Unparsed> {
    let fuel = TOKENS.min(10_000 + 16 * source.len());
    let parse = || Parser::with_limits_and_profile(source, NESTING, fuel, ShellProfile::native(dialect)).parse();
    // It can cut a character in two, as in backticks that follow an escaped quote.
    PARSING.set(true);
    let parsed = std::panic::catch_unwind(parse);
    PARSING.set(false);
    let parsed = parsed.map_err(|_| Unparsed::Crashed)?;
    if parsed.is_ok() {
        return Ok(parsed.file.body);
    }
    Err(if is_large(source) { Unparsed::Large } else { Unparsed::Rejected(parsed.strict_error().to_string()) })
}

/// shuck reports its limits only in the words of an error, so the source is measured instead.
fn is_large(source: &str) -> bool {
    let operators = source.bytes().filter(|byte| b"&|;,+".contains(byte)).count();
    let words = source.split_ascii_whitespace().count();
    // A word can be a whole command, which takes four steps.
    operators >= LONGEST_CHAIN || 4 * words >= TOKENS
}
