//! What a call's text says that it could write.

use std::path::Path;

use approvald_schema::assessment::Assessment;
use approvald_schema::effect::{Effect, Hazard, Part};

/// Whether it is git's own work on a repository, with no unknown code beside it.
pub fn is_git(part: &Part) -> bool {
    use Hazard::{GitAmend, GitConfig, GitDrop, GitHistory, GitRebase, GitStash, GitWrite};
    let by_git = |effect: &Effect| match effect {
        Effect::Act { hazard, .. } => {
            [GitWrite, GitRebase, GitStash, GitAmend, GitDrop, GitHistory, GitConfig].contains(hazard)
        }
        _ => matches!(
            effect,
            Effect::Discard { .. } | Effect::Rewrite { .. } | Effect::Commit { .. } | Effect::Push { .. }
        ),
    };
    part.effects.iter().any(by_git) && !runs_code(part)
}

pub fn runs_code(part: &Part) -> bool {
    part.effects.iter().any(|effect| matches!(effect, Effect::Run { .. }))
}

/// Whether a program other than git could write anything.
pub fn is_opaque(assessment: &Assessment) -> bool {
    let is_unknown = |effect: &Effect| match effect {
        Effect::Run { .. } => true,
        Effect::Write { tree, .. } | Effect::Delete { tree, .. } => *tree,
        Effect::Act { hazard, .. } => matches!(hazard, Hazard::RemoteCode | Hazard::Unresolved | Hazard::Unreadable),
        _ => false,
    };
    assessment.parts.iter().filter(|part| !is_git(part)).flat_map(|part| &part.effects).any(is_unknown)
}

pub fn writes(effect: &Effect, path: &Path, workspace: &Path) -> bool {
    match effect {
        Effect::Write { path: given, tree, .. } | Effect::Delete { path: given, tree } => {
            given == path || (*tree && singles_out(given, path, workspace))
        }
        Effect::Discard { paths, .. } => paths.iter().any(|given| singles_out(given, path, workspace)),
        _ => false,
    }
}

/// A command that works on the whole workspace shows nothing about who changed one file in it.
pub fn singles_out(given: &Path, path: &Path, workspace: &Path) -> bool {
    path.starts_with(given) && !workspace.starts_with(given)
}

/// Whether an argument holds the path. Effects name only files that were there, and none that is inside a longer
/// word such as inline code.
pub fn spells(part: &Part, path: &Path, cwd: &Path) -> bool {
    let mut spellings = [path.strip_prefix(cwd).ok(), Some(path)].into_iter().flatten().filter_map(Path::to_str);
    spellings.any(|path| part.words.iter().skip(1).any(|word| holds_whole(word, path)))
}

/// Whether `word` holds all of `path`, and not just the start or end of a longer one.
fn holds_whole(word: &str, path: &str) -> bool {
    let in_a_name = |c: char| c.is_alphanumeric() || "/._-".contains(c);
    word.match_indices(path).any(|(at, _)| {
        let before = &word[..at];
        !before.strip_suffix("./").unwrap_or(before).ends_with(in_a_name)
            && !word[at + path.len()..].starts_with(in_a_name)
    })
}
