//! What a command leaves in the files that it writes, where its text settles that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use approvald_schema::effect::{Effect, Part, Writing};

use super::disk::Made;
use super::holes::{self, Hole};
use super::limits;
use super::shell::Shell;
use crate::{Machine, NotLive};

/// What the file `start` held before the command, and then `text`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    pub start: Option<PathBuf>,
    pub text: String,
}

/// By resolved path. A file whose content is in any doubt is left out.
pub fn contents(command: &str, cwd: &Path, machine: &dyn Machine) -> BTreeMap<PathBuf, Content> {
    if command.len() > limits::COMMAND_BYTES {
        return BTreeMap::new();
    }
    let mut shell = Shell::new(machine, &|_| false, &NotLive, cwd);
    shell.program(&holes::disarmed(command), shell.start(cwd));
    let known = |(path, made): (&PathBuf, &Made)| {
        let Made::File(content) = made else { return None };
        let (head, rest) = content.split_at(content.chars().next()?.len_utf8());
        let (start, text) = match shell.holes.sole(head) {
            Some(Hole::Content(start)) => (Some(start.clone()), rest),
            _ => (None, content.as_str()),
        };
        let start_stays = start.as_ref().is_none_or(|start| start == path || is_left_alone(&shell.parts, start));
        (holes::is_known(text) && start_stays && is_written_plainly(&shell.parts, path))
            .then(|| (path.clone(), Content { start, text: text.to_owned() }))
    };
    shell.disk.made.iter().filter_map(known).collect()
}

fn writes(part: &Part, file: &Path) -> bool {
    part.effects.iter().any(|effect| match effect {
        Effect::Write { how: Writing::Create | Writing::Metadata, .. } => false,
        Effect::Write { path, tree, .. } => path == file || (*tree && file.starts_with(path)),
        _ => false,
    })
}

fn is_left_alone(parts: &[Part], file: &Path) -> bool {
    let runs_code = |part: &Part| part.effects.iter().any(|effect| matches!(effect, Effect::Run { .. }));
    !parts.iter().any(|part| writes(part, file) || runs_code(part))
}

/// Whether each part that writes the file, and all that is piped into it, prints just what it is given.
fn is_written_plainly(parts: &[Part], file: &Path) -> bool {
    let mut feeds_a_writer = false;
    parts.iter().rev().all(|part| {
        let matters = feeds_a_writer || writes(part, file);
        feeds_a_writer = matters && part.after.as_deref() == Some("|");
        !matters || is_plain(&part.words)
    })
}

fn is_plain(words: &[String]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    match program.as_str() {
        // Shells differ in what `echo` makes of a backslash.
        "echo" => !arguments.iter().any(|word| word.contains('\\')),
        "printf" => arguments.first().is_some_and(|format| !format.replace("%s", "").contains('%')),
        "cat" | "cp" | "mv" | "tee" => arguments.iter().all(|word| !word.starts_with('-') || word == "-a"),
        _ => false,
    }
}
