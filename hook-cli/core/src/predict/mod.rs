//! The exact bytes that a host's edit tool will leave. Where a host's behaviour has not been measured, the answer
//! is [`Inexact`], never a guess.

mod claude;
mod patch;
mod plain;
#[cfg(test)]
mod tests;
mod text;

use approvald_schema::call::EditOp;
use approvald_schema::event::Host;
use approvald_schema::hunk::{FileData, Mode};

/// Why the result is not certain, and how to word an edit whose result is. The text is for the agent.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Inexact(pub String);

impl Inexact {
    /// For a case that no wording of the same edit makes certain.
    fn rewrite(why: &str) -> Self {
        Self(format!("{why}. Write the whole file instead, or change it with a shell command."))
    }
}

/// What `op` makes of `before`, where `None` is no file. A moved file's result is what arrives at its new path.
pub fn predict(host: Host, op: &EditOp, before: Option<&FileData>) -> Result<Option<FileData>, Inexact> {
    let mode = before.map_or(Mode::FILE, |file| file.mode);
    let old_bytes = before.map(|file| file.bytes.as_slice());
    let bytes = match (host, op) {
        (_, EditOp::Delete) => return Ok(None),
        (_, EditOp::Opaque { why }) => return Err(Inexact::rewrite(why)),
        _ if mode.git() == Mode::SYMLINK => {
            return Err(Inexact("The path is a symlink. Edit the file that it points to.".to_owned()));
        }
        (Host::Claude, EditOp::Write { content }) => claude::write(old_bytes, content)?,
        (Host::Claude, EditOp::Replace { old, new, all }) => claude::replace(old_bytes, old, new, *all)?,
        (Host::Gemini, EditOp::Write { content }) => plain::gemini_write(old_bytes, content)?,
        (Host::Gemini, EditOp::Replace { old, new, all }) => plain::gemini_replace(old_bytes, old, new, *all)?,
        (Host::Copilot, EditOp::Write { content }) => plain::copilot_write(old_bytes, content)?,
        (Host::Copilot, EditOp::Replace { old, new, .. }) => plain::copilot_replace(old_bytes, old, new)?,
        (Host::OpenCode, EditOp::Write { content }) => plain::opencode_write(old_bytes, content)?,
        (Host::OpenCode, EditOp::Replace { old, new, all }) => plain::opencode_replace(old_bytes, old, new, *all)?,
        (Host::Cursor, EditOp::Write { content }) => plain::cursor_write(old_bytes, content)?,
        (Host::Codex, EditOp::Write { content }) => content.clone().into_bytes(),
        (_, EditOp::Patch { move_to: Some(_), .. }) if mode.git() != Mode::FILE => {
            return Err(Inexact("A patch may not keep the file executable. Move it with `git mv`.".to_owned()));
        }
        (Host::Codex | Host::Copilot | Host::OpenCode, EditOp::Patch { chunks, .. }) => {
            patch::apply(host, old_bytes, chunks)?
        }
        _ => {
            return Err(Inexact::rewrite(&format!("approvald cannot tell which bytes this tool of {host} will leave")));
        }
    };
    Ok(Some(FileData { bytes, mode }))
}
