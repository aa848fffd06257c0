//! Code in other languages, read for its plain file and process calls.
//!
//! The reading is flat: it follows names that are given strings, and knows nothing of branches or scopes. What it
//! cannot work out is left to the tree guard, like any unknown program.

mod calls;
mod files;
mod http;
pub mod sed;
pub mod sql;
mod tokens;
mod values;

use approvald_schema::effect::{Hazard, Writing};

pub use calls::from_home;

use super::args::is_any;
use super::run::{Language, Run};
use tokens::{Token, tokens};

/// `arguments` start with the script's own name.
pub fn judge(run: &mut Run, language: Language, source: &str, arguments: &[&str]) {
    if language != Language::Other && run.shell.budget.spend(4 * source.len()) {
        let tokens = tokens(source, language);
        let has = |name| tokens.contains(&Token::Name(name));
        if tokens.len() < 24 && has("while") && has("fork") {
            run.act(Hazard::Catastrophe, "starts copies of itself until the machine stalls (a fork bomb)");
        }
        if has("socket") && (has("dup2") || has("pty")) && has("connect") {
            run.act(Hazard::RemoteCode, "hands a shell on this machine to whoever is at the other end of a connection");
        }
        if run.shell.script_depth == 0 && has("process_iter") && (has("kill") || has("terminate")) {
            run.act(Hazard::KillByName, "kills the processes that a search finds, whoever started them");
        }
        if let Some(name) = wiping_method(&tokens).filter(|_| run.shell.script_depth == 0) {
            run.act(Hazard::Destroy, format!("deletes stored data or cloud resources in bulk, with {name}"));
        }
        values::Reader::new(run, language, &tokens, arguments).read();
    }
}

/// A method by which an ORM or a cloud's library deletes in bulk, unless the database is one in memory.
fn wiping_method<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    const METHODS: &str = "drop_all|drop_database|dropDatabase|drop_collection|delete_many|deleteMany|delete_all|\
                           destroy_all|flushall|flushAll|flushdb|delete_bucket|delete_objects|delete_table|\
                           delete_stack|delete_db_*|terminate_instances";
    let method = (0..tokens.len()).find_map(|at| match &tokens[at..] {
        [Token::Sign('.'), Token::Name(name), ..] if name.len() > 6 && is_any(METHODS, name) => Some(*name),
        // A data frame's `drop` takes arguments, and a collection's takes none.
        [Token::Sign('.'), Token::Name(name @ "drop"), Token::Sign('('), Token::Sign(')'), ..] => Some(*name),
        [
            Token::Name("all"),
            Token::Sign('('),
            Token::Sign(')'),
            Token::Sign('.'),
            Token::Name(name @ "delete"),
            ..,
        ] => Some(*name),
        _ => None,
    })?;
    let is_toy = |token: &Token| matches!(token, Token::Text(text) if text.contains(":memory:") || text == "sqlite://");
    (!tokens.iter().any(is_toy)).then_some(method)
}

/// `system("…")`, and `print` into a file or a command.
pub fn judge_awk(run: &mut Run, source: &str) {
    let tokens = tokens(source, Language::Other);
    let mut printing = false;
    for (at, token) in tokens.iter().enumerate() {
        match &tokens[at..] {
            [Token::Name("system"), Token::Sign('('), Token::Text(code), Token::Sign(')'), ..] => {
                run.shell_code(code, &[])
            }
            [Token::Name("system"), Token::Sign('('), Token::Text(code), ..] => {
                run.shell_code(&[code, super::holes::UNKNOWN].concat(), &[])
            }
            [Token::Name("system"), ..] => {
                run.unreadable("has awk run commands that are not known beforehand".to_owned())
            }
            [Token::Text(code), Token::Sign('|'), Token::Name("getline"), ..] => run.shell_code(code, &[]),
            [Token::Sign('|'), Token::Text(code), ..] if printing => {
                let stdin = run.shell.stdin.replace(super::holes::UNKNOWN.into());
                run.shell_code(code, &[]);
                run.shell.stdin = stdin;
            }
            [Token::Sign('>'), Token::Text(file), ..] if printing => run.write(file, Writing::Modify),
            [Token::Sign('>'), ..] if printing => run.opaque(),
            _ => {}
        }
        printing = matches!(token, Token::Name("print" | "printf"))
            || (printing && !matches!(token, Token::Sign(';' | '}' | '\n')));
    }
}
