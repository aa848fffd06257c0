//! What git knows of some paths in one worktree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use approvald_schema::hunk::Mode;

use crate::git::{Failure, Git};

/// Past this many, git is asked about the whole worktree.
const MAX_PATHSPECS: usize = 100;

const SUBMODULE: &[u8] = b"160000";

/// Paths are absolute. They may lie above or beside those that were asked about.
#[derive(Debug, Default)]
pub struct Survey {
    /// Absent before the first commit.
    pub head: Option<String>,
    /// Tracked, and perhaps not what `HEAD` has.
    pub changed: Vec<PathBuf>,
    /// The versions in the index that are neither in `HEAD` nor in the worktree.
    pub staged: Vec<Staged>,
    /// Files, and folders without a tracked file.
    pub untracked: Vec<PathBuf>,
    /// The files and folders that match a pattern.
    pub ignored: Vec<PathBuf>,
    pub tracked: Vec<PathBuf>,
    pub submodules: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Staged {
    pub path: PathBuf,
    pub mode: Mode,
    pub object: String,
}

impl Survey {
    pub fn take(user_home: &Path, root: &Path, paths: &[&Path]) -> Result<Self, Failure> {
        let pathspecs = if paths.len() <= MAX_PATHSPECS { paths } else { &[] };
        // If the repository is damaged, git must not answer for one further up.
        let ceiling = [("GIT_CEILING_DIRECTORIES", root.parent().unwrap_or(root))];
        let git = |args: &[&str]| Git::new(user_home, root).envs(ceiling).args(["--literal-pathspecs"]).args(args);
        let status = git(&["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"]).args([
            "--untracked-files=normal",
            "--ignored=matching",
            "--ignore-submodules=all",
            "--",
        ]);
        let mut survey = Self::default();
        for line in status.args(pathspecs).bytes()?.split(|byte| *byte == 0) {
            survey.read_status(root, line);
        }
        if !survey.accounts_for(paths) {
            for line in
                git(&["ls-files", "--stage", "-v", "-z", "--"]).args(pathspecs).bytes()?.split(|byte| *byte == 0)
            {
                survey.read_index(root, line);
            }
        }
        Ok(survey)
    }

    /// The folders from `root` down that lead to a tracked file.
    pub fn tracked_folders(&self, root: &Path) -> BTreeSet<&Path> {
        let parents: BTreeSet<&Path> = self.tracked.iter().filter_map(|file| file.parent()).collect();
        parents.into_iter().flat_map(|dir| dir.ancestors().take_while(|above| above.starts_with(root))).collect()
    }

    /// Those of `paths` at, above and below which git lists nothing.
    pub fn unmentioned<'p>(&self, paths: &[&'p Path]) -> Vec<&'p Path> {
        let lists = [&self.changed, &self.untracked, &self.ignored, &self.tracked, &self.submodules];
        let listed: BTreeSet<&Path> = lists.into_iter().flatten().map(PathBuf::as_path).collect();
        let is_mentioned = |path: &'p Path| {
            path.ancestors().any(|above| listed.contains(above))
                || listed.range(path..).next().is_some_and(|next| next.starts_with(path))
        };
        paths.iter().copied().filter(|path| !is_mentioned(path)).collect()
    }

    /// Whether the status says all that there is to say of `paths`.
    fn accounts_for(&self, paths: &[&Path]) -> bool {
        let is_reported = |path: &&Path| {
            self.changed.iter().any(|changed| changed == path)
                || self.untracked.iter().chain(&self.ignored).any(|top| path.starts_with(top))
        };
        paths.len() <= MAX_PATHSPECS && paths.iter().all(is_reported)
    }

    /// The lines are described in git-status(1), under "Porcelain Format Version 2".
    fn read_status(&mut self, root: &Path, line: &[u8]) {
        let count = match line.first() {
            Some(b'1') => 9,
            Some(b'u') => 11,
            Some(b'#') => 3,
            _ => 2,
        };
        match line.splitn(count, |byte| *byte == b' ').collect::<Vec<_>>()[..] {
            [b"#", b"branch.oid", commit] if commit != b"(initial)" => self.head = Some(text(commit)),
            [b"1", &[index, file], _, _, mode, _, _, object, name] => {
                self.changed.push(below(root, name));
                if b"MAT".contains(&index) && file != b'.' && mode != SUBMODULE {
                    let mode = u32::from_str_radix(&text(mode), 8).map_or(Mode::FILE, Mode);
                    self.staged.push(Staged { path: below(root, name), mode, object: text(object) });
                }
            }
            [b"u", .., name] => self.changed.push(below(root, name)),
            [b"?", name] => self.untracked.push(below(root, name)),
            [b"!", name] => self.ignored.push(below(root, name)),
            _ => {}
        }
    }

    /// A line is `TAG MODE OBJECT STAGE`, a tab and the name.
    fn read_index(&mut self, root: &Path, line: &[u8]) {
        let Some(tab) = memchr::memchr(b'\t', line) else { return };
        let ([tag, b' ', rest @ ..], path) = (&line[..tab], below(root, &line[tab + 1..])) else { return };
        if rest.starts_with(SUBMODULE) {
            return self.submodules.push(path);
        }
        // The status never looks at a file that is marked skip-worktree or assume-unchanged.
        if *tag == b'S' || tag.is_ascii_lowercase() {
            self.changed.push(path.clone());
        }
        self.tracked.push(path);
    }
}

/// Without the slash that ends a folder's name.
fn below(root: &Path, name: &[u8]) -> PathBuf {
    root.join(OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(name)))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
