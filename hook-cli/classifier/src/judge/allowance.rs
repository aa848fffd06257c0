//! How far an allowance for a path reaches.

use std::path::Path;

use approvald_schema::assessment::{Reason, Verdict};
use approvald_schema::effect::{Part, Writing};
use approvald_schema::standing::{Access, Allowance, Standing};

use super::Judge;
use super::files::Change;
use crate::policy::glob::Subject;

impl Judge<'_> {
    /// The allowance that lets this agent use the file, named as a reason's source. The caller rules out the guard's
    /// own files.
    pub(super) fn allowance_for(&self, path: &Path, access: Access) -> Option<String> {
        self.rulebook.standing.iter().find_map(|standing| match standing {
            Standing::Path(allowance) if allowance.access == access => {
                self.takes_in(allowance, path).then(|| format!("standing path `{}`", allowance.pattern()))
            }
            _ => None,
        })
    }

    /// Why an edit of the file asks, if an allowance is all that it lacks.
    pub fn reason_to_allow(&self, path: &Path) -> Option<Reason> {
        let mut concerns = Vec::new();
        self.change(path, false, Change::Write(Writing::Modify), &mut concerns);
        let reasons = self.weigh(&[Part::default()], 0, false, concerns);
        let mut asking = reasons.into_iter().filter(|reason| reason.verdict > Verdict::Pass);
        let only = asking.next().filter(|reason| reason.file.is_some() && asking.next().is_none())?;
        Some(Reason { part: None, ..only })
    }

    fn takes_in(&self, allowance: &Allowance, path: &Path) -> bool {
        let top = Path::new(&allowance.path);
        let matches = |glob: &str| Subject::new(path, self.machine.home(), &[top], self.folds_case()).matches(glob);
        self.within(path, top) && allowance.glob.as_deref().is_none_or(matches)
    }
}
