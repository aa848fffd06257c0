//! The exact bytes that a host's edit tool will leave.

use approvald_schema::call::EditOp;
use approvald_schema::event::Host;
use approvald_schema::hunk::FileData;

/// Why the result is not certain, and how to word an edit whose result is. The text is for the agent.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Inexact(pub String);

/// What `op` makes of `before`, where `None` is no file. A moved file's result is what arrives at its new path.
pub fn predict(_host: Host, _op: &EditOp, _before: Option<&FileData>) -> Result<Option<FileData>, Inexact> {
    todo!()
}
