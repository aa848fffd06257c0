//! Code in other languages, read for its plain file and process calls.
//!
//! The reading is flat: it follows names that are given strings, and knows nothing of branches or functions. What it
//! cannot work out is left to the tree guard, like any unknown program.

mod calls;
mod files;
pub mod sed;
pub mod sql;
mod tokens;
mod values;

use approvald_schema::effect::{Hazard, Writing};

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
        values::Reader::new(run, language, &tokens, arguments).read();
    }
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
