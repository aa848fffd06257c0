//! Finds the part of a change that is known, byte for byte, to have been approved.

use std::sync::Arc;

use anyhow::Result;
use approvald_schema::Digest;
use approvald_schema::hunk::FileData;

use crate::guard::approval::{Fit, Write};
use crate::guard::changed::Changed;
use crate::guard::finding::Finding;
use crate::guard::pending::Pending;
use crate::guard::services::Services;
use crate::guard::snapshot::{Snapshot, content};
use crate::guard::window::Window;

/// What the approvals of these windows make of the file.
struct Expected {
    windows: Vec<Arc<Window>>,
    file: Option<FileData>,
}

/// If approved edits made all of the change, that is its finding. If an approval made a part, the part is returned,
/// and `changed` is left with the rest.
pub fn take_approved_part(services: &Services, pending: &Pending, changed: &mut Changed) -> Result<Option<Changed>> {
    let expected = match by_edits(services, pending, changed)? {
        Some(expected) => Some(expected),
        None => by_a_command(services, pending, changed)?,
    };
    let Some(Expected { windows, file }) = expected else { return Ok(None) };
    let grants = windows.iter().flat_map(|window| window.approval.grants.clone()).collect();
    let (finding, by) = (Finding::Granted(grants), windows.last().cloned());
    let granted = Changed { finding, by, granted_to: windows, ..changed.clone() };
    if is_there(changed, file.as_ref()) {
        *changed = granted;
        return Ok(None);
    }
    changed.before = file.map(Snapshot::from);
    Ok(Some(Changed { after: changed.before.clone(), ..granted }))
}

fn by_edits(services: &Services, pending: &Pending, changed: &Changed) -> Result<Option<Expected>> {
    let Some(start) = content(changed.before.as_ref()) else { return Ok(None) };
    for window in &pending.windows {
        let edited = window.approval.edited(&services.ledger, &changed.path, start)?;
        if let Some(file) = edited.filter(|file| is_there(changed, file.as_ref())) {
            return Ok(Some(Expected { windows: vec![Arc::clone(window)], file }));
        }
    }
    let mut together = Expected { windows: Vec::new(), file: start.cloned() };
    for window in &pending.windows {
        if let Some(file) = window.approval.edited(&services.ledger, &changed.path, together.file.as_ref())? {
            together.windows.push(Arc::clone(window));
            together.file = file;
        }
    }
    // A tool that never ran wrote nothing, and the difference is someone else's.
    let were_made =
        is_there(changed, together.file.as_ref()) || together.windows.iter().all(|window| window.ran.is_up());
    Ok((were_made && !together.windows.is_empty()).then_some(together))
}

fn by_a_command(services: &Services, pending: &Pending, changed: &Changed) -> Result<Option<Expected>> {
    let (Some(before), Some(after)) = (content(changed.before.as_ref()), content(changed.after.as_ref())) else {
        return Ok(None);
    };
    for window in &pending.windows {
        if let Some(shown) = &window.approval.shown
            && let Fit::UpTo(file) = shown.fit(&services.worktrees, &Write { path: &changed.path, before, after })?
        {
            return Ok(Some(Expected { windows: vec![Arc::clone(window)], file: Some(file) }));
        }
    }
    Ok(None)
}

/// A new file's mode depends on the umask, so only what git records of it counts.
fn is_there(changed: &Changed, expected: Option<&FileData>) -> bool {
    let (Some(expected), Some(Snapshot { version, .. })) = (expected, &changed.after) else {
        return expected.is_none() && changed.after.is_none();
    };
    let has_mode =
        version.mode == expected.mode || (changed.before.is_none() && version.mode.git() == expected.mode.git());
    has_mode && version.digest == Digest::of(&expected.bytes)
}
