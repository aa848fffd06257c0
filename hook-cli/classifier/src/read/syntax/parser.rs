//! Calls shuck, within bounds that it does not keep itself.
//!
//! Its lexer recurses without limit on nested `$((`, and takes more than linear time on nested braces. So source
//! with many brackets is parsed on a thread whose stack has room for all of them, and is given up on after a while.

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

/// Why source past a limit is not read. No other dialect would fare better.
pub const INTRICATE: &str = "is too long or intricate to read";

pub fn statements(
    source: &str,
    dialect: ShellDialect,
    depth: usize,
    budget: &mut Budget,
) -> Result<StmtSeq, Unreadable> {
    let intricate = || INTRICATE.to_owned();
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
        return Err(intricate());
    }
    if expansions <= FEW && depth <= FEW && brackets <= FEW * FEW {
        return parse(source, dialect);
    }
    let (source, (sender, receiver)) = (source.to_owned(), mpsc::channel());
    let worker = thread::Builder::new().stack_size(STACK_BYTES + expansions * STACK_BYTES_PER_EXPANSION);
    let parsed = worker.spawn(move || sender.send(parse(&source, dialect)).is_ok()).ok();
    parsed.and_then(|_| receiver.recv_timeout(PARSE_TIME).ok()).unwrap_or_else(|| {
        budget.exhaust();
        Err(intricate())
    })
}

fn parse(source: &str, dialect: ShellDialect) -> Result<StmtSeq, Unreadable> {
    let fuel = TOKENS.min(10_000 + 16 * source.len());
    let parse = || Parser::with_limits_and_profile(source, NESTING, fuel, ShellProfile::native(dialect)).parse();
    // It can cut a character in two, as in backticks that follow an escaped quote.
    let parsed = std::panic::catch_unwind(parse).map_err(|_| "cannot be read as shell (the parser failed)")?;
    if parsed.is_ok() {
        return Ok(parsed.file.body);
    }
    let error = parsed.strict_error().to_string();
    let is_past_limit = error.contains("fuel exhausted") || error.contains("too long");
    Err(if is_past_limit { INTRICATE.to_owned() } else { format!("cannot be read as shell ({error})") })
}
