//! What a project's file protects in a commit, where there is no machine to ask.

use std::path::Path;

use approvald_classifier::policy::defaults;
use approvald_classifier::policy::glob::Subject;

use super::file::{self, Mistake};

/// The default patterns, the guard's own files and a project's `protected`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProtectedSet {
    patterns: Vec<String>,
    /// The keys that the file says an audit may trust.
    pub approvers: Vec<String>,
}

impl ProtectedSet {
    /// The default is the set of a project with no file.
    pub fn parse(project_file: &[u8]) -> Result<Self, Mistake> {
        let policy = file::parse_project(project_file, None)?;
        Ok(Self { patterns: policy.protected, approvers: policy.approvers })
    }

    /// `path` starts at the top of the worktree.
    pub fn contains(&self, path: &str) -> bool {
        let top = Path::new("/worktree");
        let path = top.join(path);
        let subject = Subject::new(&path, Path::new("/nowhere"), &[top], false);
        defaults::OWN.iter().chain(defaults::PROTECTED).any(|pattern| defaults::guards(pattern, &subject))
            || self.patterns.iter().any(|pattern| subject.matches(pattern))
    }
}
