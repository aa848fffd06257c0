//! A request's recorded outcome in words. The terminal, its exit code, the inbox, the notifiers and the agent's notice
//! all come from here, so none can say what the log does not.

pub mod agent;
pub mod person;
pub mod recap;

use approvald_log::cases::Case;
use approvald_schema::progress::Written;

use crate::card::relative;
use crate::text::escape;

/// Past this many, files are counted and not named.
const MAX_NAMED: usize = 5;

fn what_was_written(case: &Case, written: Option<&Written>) -> String {
    let Some(Written { paths, saved, still_in_git }) = written else {
        return "approvald has carried it out.".to_owned();
    };
    let names: Vec<String> = paths.iter().map(|path| escape(relative(&case.request.origin.worktree, path))).collect();
    let mut sentences = vec![match names.len() {
        0 => "No file was changed.".to_owned(),
        1..=MAX_NAMED => format!("approvald wrote {}.", names.join(", ")),
        count => format!("approvald wrote {count} files."),
    }];
    sentences.extend(saved.map(|id| format!("What that replaced is saved as {}.", id.short())));
    if *still_in_git {
        sentences
            .push("Git's index or a commit may still hold what was rejected: take it out before pushing.".to_owned());
    }
    sentences.join(" ")
}
