//! A host's own file tools.

use std::path::Path;

use approvald_schema::call::{EditOp, FileEdit};
use approvald_schema::effect::{Effect, Part, Writing};

use super::search::{Search, Test};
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
