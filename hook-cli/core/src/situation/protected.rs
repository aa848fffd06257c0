//! What a project's file protects in a commit, where there is no machine to ask.

use std::path::Path;

use approvald_classifier::policy::glob::Subject;
use approvald_classifier::policy::{defaults, guarded_by};
use approvald_schema::Digest;
use approvald_schema::standing::Access;

use super::file::{self, Mistake};

/// The default patterns but for a project's `exempt`, the guard's own files, and what the project protects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProtectedSet {
    patterns: Vec<String>,
    exempt: Vec<String>,
    /// The keys that the file says an audit may trust.
    pub approvers: Vec<String>,
    /// The team that it names.
    pub team: Option<Digest>,
}

impl ProtectedSet {
    /// The default is the set of a project with no file.
    pub fn parse(project_file: &[u8]) -> Result<Self, Mistake> {
        let policy = file::parse_project(project_file, None)?;
        let patterns = guarded_by(&policy, Access::Write).cloned().collect();
        Ok(Self { patterns, exempt: policy.exempt, approvers: policy.approvers, team: policy.team })
    }

    /// Those beside the default ones.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// With these patterns too.
    pub fn and(mut self, patterns: impl IntoIterator<Item = String>) -> Self {
        self.patterns.extend(patterns);
        self
    }

    /// `path` starts at the top of the worktree.
    pub fn contains(&self, path: &str) -> bool {
        let top = Path::new("/worktree");
        let path = top.join(path);
        let subject = Subject::new(&path, Path::new("/nowhere"), &[top], false);
        let by_default = |list: &[&str]| list.iter().any(|pattern| defaults::guards(pattern, &subject));
        let by_project = |list: &[String]| list.iter().any(|pattern| subject.matches(pattern));
        by_default(defaults::OWN)
            || by_default(defaults::PROTECTED) && !by_project(&self.exempt)
            || by_project(&self.patterns)
    }
}
