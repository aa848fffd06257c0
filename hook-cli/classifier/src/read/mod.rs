//! From a call to its effects. No policy applies here.
//!
//! A command is parsed into a [`syntax`] tree, which the [`shell`] follows along every path. Each program that it
//! would start is a [`run`], whose effects come from the table of [`programs`]. What cannot be known beforehand
//! travels as [`holes`].

mod args;
mod arguments;
mod code;
mod disk;
mod dotenv;
mod glob;
mod holes;
pub mod limits;
mod mcp;
mod programs;
mod regex;
mod run;
mod search;
mod shell;
mod syntax;
mod tools;
pub mod written;

use std::path::Path;

use approvald_schema::call::{Action, Call};
use approvald_schema::effect::{Effect, Hazard, Part};

pub use mcp::is_upload;
pub use programs::{Examples, examples};
pub use run::is_dotenv;
pub use syntax::is_parsing;

use crate::{Live, Machine, NotLive};
use shell::Shell;

/// What cannot be read with certainty comes back as an effect that says so, never as nothing.
pub fn parts(call: &Call, machine: &dyn Machine) -> Vec<Part> {
    parts_sparing(call, machine, &|_| false)
}

/// Like [`parts`], but nothing of a file that `is_secret` picks reaches a part's words.
/// A command that would run such a file, or take names from it, reads it.
pub fn parts_sparing(call: &Call, machine: &dyn Machine, is_secret: &dyn Fn(&Path) -> bool) -> Vec<Part> {
    parts_now(call, machine, is_secret, &NotLive)
}

/// Like [`parts_sparing`], for a call that is about to run among the processes that `live` sees.
pub fn parts_now(call: &Call, machine: &dyn Machine, is_secret: &dyn Fn(&Path) -> bool, live: &dyn Live) -> Vec<Part> {
    let shell = || Shell::new(machine, is_secret, live, &call.cwd);
    let opaque = || Effect::Run { program: call.tool.clone(), paths: Vec::new() };
    match &call.action {
        Action::Shell { command } => command_parts(command, &call.cwd, shell()),
        Action::Unreadable { text, why } => vec![unreadable(text, why.clone())],
        Action::Edit { edits } => edits.iter().map(|edit| tools::edit(&call.tool, edit, machine)).collect(),
        Action::Read { path } => vec![tools::read(&call.tool, path, None, machine)],
        Action::Search { root, glob } => vec![tools::read(&call.tool, root, glob.as_deref(), machine)],
        Action::Mcp { name, input } => mcp::parts(name, input, &call.cwd, shell()),
        Action::Unknown => vec![Part { text: call.tool.clone(), effects: vec![opaque()], ..Part::default() }],
        Action::Inert => vec![Part { text: call.tool.clone(), ..Part::default() }],
    }
}

/// Whether `command` parses. If not, why, completing "This command …".
pub fn check_syntax(command: &str) -> Result<(), String> {
    syntax::parse(command, 0, &mut limits::Budget::default()).map(drop)
}

fn command_parts(command: &str, cwd: &Path, mut shell: Shell) -> Vec<Part> {
    let start = holes::brief(command);
    if command.len() > limits::COMMAND_BYTES {
        return vec![unreadable(&start, format!("is longer than the {} bytes that are read", limits::COMMAND_BYTES))];
    }
    shell.program(&holes::disarmed(command), shell.start(cwd));
    shell.finish(&start)
}

fn unreadable(text: &str, what: String) -> Part {
    Part { text: text.to_owned(), effects: vec![Effect::Act { hazard: Hazard::Unreadable, what }], ..Part::default() }
}
