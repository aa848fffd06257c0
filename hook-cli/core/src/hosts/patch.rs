//! Splits the text of an `apply_patch` call by file.
//!
//! Each host has its own parser, and they are lenient in different ways. So only a patch in the plain form, which all
//! read alike, gets edits that can be predicted. Of any other, every line that some host could take for a header
//! counts as a change to that file.

use std::collections::BTreeSet;

use approvald_schema::call::{Action, EditOp, FileEdit};

use super::BadEvent;
use super::tool::Tool;

const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";
pub const END_OF_FILE: &str = "*** End of File";

const ODD_FORM: &str = "The patch is not in the plain form (LF line ends, no header indented, each file named once, \
                        nothing outside Begin Patch and End Patch)";

pub fn action(tool: &Tool, patch: &str) -> Result<Action, BadEvent> {
    let edits = match plain(tool, patch) {
        Some(edits) => edits,
        None => loose(tool, patch)?,
    };
    if edits.is_empty() {
        return Err(BadEvent("the patch names no file".to_owned()));
    }
    Ok(Action::Edit { edits })
}

fn plain(tool: &Tool, patch: &str) -> Option<Vec<FileEdit>> {
    let body = patch.trim_ascii().strip_prefix("*** Begin Patch\n")?.strip_suffix("\n*** End Patch")?;
    if body.contains('\r') {
        return None;
    }
    let mut named = BTreeSet::new();
    let mut path = |line: &str, header: &str| {
        let path = line.strip_prefix(header)?.strip_prefix(' ').filter(|path| trim(path) == *path)?;
        tool.locate(path).ok().filter(|path| named.insert(path.clone()))
    };
    let mut lines = body.split('\n').peekable();
    let mut edits = Vec::new();
    while let Some(header) = lines.next() {
        let mut text = String::new();
        edits.push(if let Some(path) = path(header, ADD) {
            while let Some(line) = lines.next_if(|line| line.starts_with('+')) {
                text.extend([&line[1..], "\n"]);
            }
            FileEdit { path, op: EditOp::Write { content: text } }
        } else if let Some(path) = path(header, DELETE) {
            FileEdit { path, op: EditOp::Delete }
        } else {
            let source = path(header, UPDATE)?;
            let move_to = match lines.next_if(|line| line.starts_with(MOVE)) {
                Some(line) => Some(path(line, MOVE)?),
                None => None,
            };
            while let Some(line) = lines.next_if(|line| *line == END_OF_FILE || !trim(line).starts_with("*** ")) {
                text.extend([line, "\n"]);
            }
            FileEdit { path: source, op: EditOp::Patch { chunks: text, move_to } }
        });
    }
    Some(edits)
}

fn loose(tool: &Tool, patch: &str) -> Result<Vec<FileEdit>, BadEvent> {
    let header = |line: &'_ str| {
        [ADD, DELETE, UPDATE, MOVE]
            .iter()
            .find_map(|header| line.strip_prefix(header).map(|path| trim(path).to_owned()))
    };
    let lines = patch.split('\n').flat_map(|line| [line].into_iter().chain(line.split('\r')));
    let paths: BTreeSet<String> = lines.filter_map(|line| header(trim(line))).collect();
    let edit = |path: &String| Ok(FileEdit { path: tool.locate(path)?, op: EditOp::Opaque { why: ODD_FORM.into() } });
    paths.iter().map(edit).collect()
}

/// JavaScript also counts a byte order mark as white space.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}
