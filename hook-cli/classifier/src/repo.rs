//! Finds a git worktree from its files alone, without starting git.

use std::path::{Path, PathBuf};

use crate::paths::resolve;
use crate::{FileKind, Machine};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repo {
    /// The top of the worktree.
    pub root: PathBuf,
    /// Holds this worktree's `HEAD` and index.
    pub git_dir: PathBuf,
    /// Holds the objects, refs, hooks and config that all of a repository's worktrees share.
    pub common_dir: PathBuf,
}

impl Repo {
    /// The innermost worktree that holds the resolved `path`.
    pub fn holding(machine: &dyn Machine, path: &Path) -> Option<Self> {
        path.ancestors().find_map(|dir| Self::at(machine, dir))
    }

    /// The worktree whose top is `root`.
    pub fn at(machine: &dyn Machine, root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let git_dir = match machine.kind(&dot_git)? {
            FileKind::Dir => return Some(Self { root: root.into(), git_dir: dot_git.clone(), common_dir: dot_git }),
            FileKind::File { .. } => root.join(first_line(machine, &dot_git)?.strip_prefix("gitdir: ")?),
            FileKind::Symlink => dot_git,
            FileKind::Special => return None,
        };
        let git_dir = resolve(machine, &git_dir);
        let common = first_line(machine, &git_dir.join("commondir"));
        let common_dir = common.map_or_else(|| git_dir.clone(), |common| resolve(machine, &git_dir.join(common)));
        Some(Self { root: root.into(), git_dir, common_dir })
    }

    /// `None` on a detached `HEAD`.
    pub fn branch(&self, machine: &dyn Machine) -> Option<String> {
        let head = first_line(machine, &self.git_dir.join("HEAD"))?;
        match head.strip_prefix("ref: refs/heads/")? {
            // What the file says when the refs are in a reftable.
            ".invalid" => {
                let name = machine.git(&self.root, &["symbolic-ref", "--short", "HEAD"])?;
                Some(String::from_utf8_lossy(&name).trim_end().to_owned())
            }
            name => Some(name.to_owned()),
        }
    }
}

fn first_line(machine: &dyn Machine, path: &Path) -> Option<String> {
    Some(String::from_utf8(machine.read(path, 8192)?).ok()?.lines().next()?.to_owned())
}
