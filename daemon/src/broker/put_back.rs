//! Puts saved work back on a signed decision.

use anyhow::ensure;
use approvald_schema::Digest;
use approvald_schema::statement::{Decision, Lost};
use approvald_schema::wire::Decided;

use super::Broker;
use crate::saved::{Restored, Undo};

/// How many failures the answer spells out.
const NAMED_FAILURES: usize = 3;

impl Broker {
    /// Refuses, before anything is on record, if the files are no longer as they were shown.
    pub(super) fn check_put_backs(&self, decisions: &[Decision]) -> anyhow::Result<()> {
        for decision in decisions {
            if let Decision::PutBack { lost, plan } = decision {
                self.as_shown(lost, *plan)?;
            }
        }
        Ok(())
    }

    pub(super) fn put_back(&self, lost: &Lost, plan: Digest) -> Decided {
        let command = "putting saved work back from the inbox".to_owned();
        match self.as_shown(lost, plan).and_then(|undo| self.saved.restore(undo.restoration, command)) {
            Ok(restored) => Decided { text: describe(&restored), failed: !restored.failures.is_empty() },
            Err(error) => Decided { text: format!("Nothing was put back: {error:#}"), failed: true },
        }
    }

    fn as_shown(&self, lost: &Lost, plan: Digest) -> anyhow::Result<Undo> {
        let undo = self.saved.plan(lost)?;
        ensure!(undo.view.plan == plan, "the files have changed since they were shown; look at them again");
        ensure!(!undo.view.is_empty(), "there is nothing to put back");
        Ok(undo)
    }
}

fn describe(Restored { done, failures, replaced }: &Restored) -> String {
    let mut text = format!("Put back {} of {}.", done.len(), done.len() + failures.len());
    text.extend(failures.iter().take(NAMED_FAILURES).map(|failure| format!(" Failed: {failure}.")));
    text.extend(replaced.map(|entry| format!(" What that replaced is saved as {}.", entry.short())));
    text
}
