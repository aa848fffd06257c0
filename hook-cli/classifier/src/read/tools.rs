//! Calls that are no shell command: a host's own file tools, and MCP tools.

use std::path::Path;

use approvald_schema::call::{EditOp, FileEdit};
use approvald_schema::effect::{Effect, Part, Writing};
use serde_json::{Map, Value};

use super::code::sql;
use super::holes::disarmed;
use super::limits::COMMAND_BYTES;
use super::run::Run;
use super::search::{Search, Test};
use super::shell::Shell;
use crate::paths::{resolve, resolve_parent};
use crate::{FileKind, Machine};

pub fn edit(tool: &str, edit: &FileEdit, machine: &dyn Machine) -> Part {
    let write = |path: &Path, how| Effect::Write { path: resolve(machine, path), tree: false, how };
    let delete = || Effect::Delete { path: resolve_parent(machine, &edit.path), tree: false };
    let effects = match &edit.op {
        EditOp::Write { .. } => vec![write(&edit.path, Writing::Overwrite)],
        EditOp::Patch { move_to: Some(target), .. } => vec![delete(), write(target, Writing::Overwrite)],
        EditOp::Replace { .. } | EditOp::Patch { .. } | EditOp::Opaque { .. } => {
            vec![write(&edit.path, Writing::Modify)]
        }
        EditOp::Delete => vec![delete()],
    };
    Part { text: format!("{tool} {}", edit.path.display()), effects, ..Part::default() }
}

/// Reading `path`, or the files below it that `glob` picks.
pub fn read(tool: &str, path: &Path, glob: Option<&str>, machine: &dyn Machine) -> Part {
    let text = format!("{tool} {}", path.display());
    let path = resolve(machine, path);
    let tree = machine.kind(&path) == Some(FileKind::Dir);
    let picked = glob.filter(|_| tree).map(|glob| Search::below(path.clone(), "", Test::named([glob])).samples());
    let picked = picked.into_iter().flatten().map(|path| Effect::Read { path, tree: false });
    Part { text, effects: std::iter::once(Effect::Read { path, tree }).chain(picked).collect(), ..Part::default() }
}

/// An MCP tool is an unknown program, but for arguments that are plainly SQL, a command or a local path.
pub fn mcp(name: &str, input: &str, cwd: &Path, mut shell: Shell) -> Vec<Part> {
    let (words, world) = ([name.to_owned()], shell.start(cwd));
    let part = shell.open_part(name, &words);
    let mut run = Run::new(&mut shell, part, &words, world);
    run.push(Effect::Run { program: name.to_owned(), paths: Vec::new() });
    let tool = name.rsplit("__").next().unwrap_or(name).to_lowercase();
    let does = |verbs: &[&str]| verbs.iter().any(|verb| tool.contains(verb));
    for (key, value) in serde_json::from_str::<Map<String, Value>>(input).unwrap_or_default() {
        let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        for value in values.iter().filter_map(Value::as_str).filter(|value| value.len() <= COMMAND_BYTES) {
            let value = disarmed(value);
            let is_local = value.starts_with('/') && does(&["file", "director"]);
            match key.as_str() {
                "sql" | "statement" => sql::judge(&mut run, &value),
                "query" if does(&["sql", "query", "migration"]) => sql::judge(&mut run, &value),
                "command" | "cmd" | "cli_command"
                    if does(&["command", "shell", "bash", "terminal", "process", "call", "exec"]) =>
                {
                    run.shell_code(&value, &[])
                }
                "source" if is_local && does(&["move", "rename"]) => run.delete(&value, true),
                "destination" if is_local => run.write(&value, Writing::Overwrite),
                "path" | "paths" | "file_path" | "source" if is_local => match () {
                    () if does(&["delete", "remove"]) => run.delete(&value, true),
                    () if does(&["write", "edit", "append", "replace", "create"]) => run.write(&value, Writing::Modify),
                    () if does(&["read", "copy"]) => _ = run.read(&value),
                    () => {}
                },
                _ => {}
            }
        }
    }
    shell.finish(name)
}
