//! Finds the secrets outside the workspace that the fence must hide.
//!
//! That is those whose place a pattern spells out, and those at the top of the home. One that is known only by its
//! name, deep in another folder, cannot be found in time. The supervisor refuses it when it is opened.

use std::path::{Path, PathBuf};

use approvald_schema::confinement::Access;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::names::{self, Names};
use super::{Policy, within};

/// How many entries are looked at below a pattern's first wildcard.
const MOST_VISITS: usize = 2000;

/// File permissions keep these from all but root, and hiding them would cost a rule for every other entry.
const NOT_FENCED: [&str; 2] = ["/etc", "/proc"];

#[derive(Default)]
pub struct Secrets {
    /// With approvald's home, and without what the ticket opens. The supervisor opens what policy allows of it.
    pub hidden: Vec<PathBuf>,
    /// Where a pattern says that a secret is, whether or not it is there now.
    spelled_out: Vec<PathBuf>,
    /// Those of them that are behind a symlink: where each really is, and where the pattern has it.
    linked: Vec<(PathBuf, PathBuf)>,
    /// What the other patterns end in.
    names: Names,
}

impl Secrets {
    pub fn find(policy: &Policy<'_>) -> Self {
        let home = policy.user_home();
        let (mut secrets, mut by_name, mut wild_starts) = (Self::default(), Vec::new(), Vec::new());
        for pattern in policy.situation.secret_patterns() {
            let start = match pattern.strip_prefix("~/") {
                Some(rest) => Some(names::fixed_start(rest).map_or(home.to_owned(), |start| home.join(start))),
                None => pattern.strip_prefix('/').and_then(names::fixed_start).map(|start| Path::new("/").join(start)),
            };
            match start {
                Some(start) if !names::is_wild(pattern) => secrets.spelled_out.push(start),
                start => {
                    by_name.push(pattern);
                    wild_starts.extend(start.filter(|start| is_fenced(start)));
                }
            }
        }
        secrets.names = Names::ending(by_name.into_iter());
        let at_the_top = entries(home).filter(|path| path.file_name().is_some_and(|name| secrets.names.includes(name)));
        let candidates =
            at_the_top.filter(|path| !path.is_dir()).chain(wild_starts.iter().flat_map(|start| below(start)));
        let found: Vec<PathBuf> = candidates.filter(|path| policy.situation.is_secret(path)).collect();
        secrets.spelled_out.extend(found);

        for path in secrets.spelled_out.clone().into_iter().filter(|path| is_fenced(path)) {
            let Some(real) = real_path(&path) else { continue };
            if policy.is_in_workspace(&real) || policy.user_home().starts_with(&real) {
                continue;
            }
            if !policy.leaves.covers(Access::Read, &real) {
                secrets.hidden.push(real.clone());
            }
            if real != path {
                secrets.spelled_out.push(real.clone());
                secrets.linked.push((real, path));
            }
        }
        secrets.hidden.push(policy.situation.state_folder().to_owned());
        secrets
    }

    pub fn is_spelled_out(&self, path: &Path) -> bool {
        self.spelled_out.iter().any(|secret| within(path, secret))
    }

    pub fn as_spelled(&self, path: &Path) -> PathBuf {
        let mut spelled = self
            .linked
            .iter()
            .filter_map(|(real, spelled)| Some(spelled.iter().chain(path.strip_prefix(real).ok()?).collect()));
        spelled.next().unwrap_or_else(|| path.to_owned())
    }

    /// If not, there is no need to ask the judge.
    pub fn might_include(&self, path: &Path) -> bool {
        self.is_spelled_out(path) || path.file_name().is_some_and(|name| self.names.includes(name))
    }
}

/// `None` if nothing is there. One system call settles it unless a symlink is on the way.
fn real_path(path: &Path) -> Option<PathBuf> {
    match rustix::fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Ok(_) => Some(path.to_owned()),
        Err(Errno::NOENT) => None,
        Err(_) => path.canonicalize().ok(),
    }
}

fn is_fenced(path: &Path) -> bool {
    !NOT_FENCED.iter().any(|dir| within(path, Path::new(dir)))
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Nearest first.
fn below(start: &Path) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> = entries(start).collect();
    let mut next = 0;
    while let Some(path) = found.get(next).cloned().filter(|_| found.len() < MOST_VISITS) {
        found.extend(entries(&path).filter(|_| !path.is_symlink()));
        next += 1;
    }
    found
}
