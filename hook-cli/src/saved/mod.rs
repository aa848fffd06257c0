//! The store of work that would otherwise be lost.

use approvald_schema::assessment::Assessment;
use approvald_schema::call::Call;

use crate::Home;
use crate::situation::Situation;

/// Why the work could not be saved, in words for the person who is then asked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsaved(pub String);

/// Saves what the call would destroy. Costs nothing for a call that destroys nothing.
pub fn before(_home: &Home, _situation: &Situation, _call: &Call, _assessment: &Assessment) -> Result<(), Unsaved> {
    todo!()
}
