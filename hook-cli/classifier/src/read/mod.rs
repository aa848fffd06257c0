//! From a call to its effects. No policy applies here.

use approvald_schema::call::Call;
use approvald_schema::effect::Part;

use crate::Machine;

/// What cannot be read with certainty comes back as an effect that says so, never as nothing.
pub fn parts(_call: &Call, _machine: &dyn Machine) -> Vec<Part> {
    todo!()
}
