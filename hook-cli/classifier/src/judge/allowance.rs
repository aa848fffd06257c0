//! How far an allowance for a path reaches.

use std::path::Path;

use approvald_schema::Time;
use approvald_schema::standing::{Access, Allowance, Standing};

use super::Judge;
use crate::policy::glob::Subject;

impl Judge<'_> {
    /// The allowance that lets this agent use the file, named as a reason's source. The caller rules out the guard's
    /// own files.
    pub(super) fn allowance_for(&self, path: &Path, access: Access) -> Option<String> {
        self.rulebook.standing.iter().find_map(|standing| match standing {
            // A background command keeps its rulebook for as long as it runs.
            Standing::Path(allowance) if allowance.access == access && standing.is_live(Time::now()) => {
                self.takes_in(allowance, path).then(|| format!("standing path `{}`", allowance.pattern()))
            }
            _ => None,
        })
    }

    fn takes_in(&self, allowance: &Allowance, path: &Path) -> bool {
        let top = Path::new(&allowance.path);
        let matches = |glob: &str| Subject::new(path, self.machine.home(), &[top], self.folds_case()).matches(glob);
        self.within(path, top) && allowance.glob.as_deref().is_none_or(matches)
    }
}
