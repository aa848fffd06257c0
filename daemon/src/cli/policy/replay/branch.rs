//! Today's machine, with the branch checked out that a transcript records.

use std::path::{Path, PathBuf};

use approvald_classifier::paths::resolve;
use approvald_classifier::{FileKind, Machine, Repo};
use approvald_core::situation::Situation;
use approvald_schema::assessment::Assessment;
use approvald_schema::call::Call;
use approvald_schema::effect::Effect;

/// What a transcript records for a detached `HEAD`.
const DETACHED: &str = "HEAD";

struct OnBranch<'a> {
    real: &'a dyn Machine,
    git_dir: PathBuf,
    branch: &'a str,
}

pub fn assess(situation: &Situation, call: &Call, branch: Option<&str>) -> Assessment {
    let Some(branch) = branch else { return situation.assess(call) };
    let real = situation.machine();
    let on_branch = |git_dir| situation.assess_on(&OnBranch { real, git_dir, branch }, call);
    if let Some(repo) = Repo::holding(real, &resolve(real, &call.cwd)) {
        return on_branch(repo.git_dir);
    }
    // The repository has gone. Where a push went can still be told, and nothing else about it.
    let assessment = situation.assess(call);
    let pushes = assessment.effects().any(|effect| matches!(effect, Effect::Push { .. }));
    if pushes { on_branch(situation.workspace().join(".git")) } else { assessment }
}

/// The branch that the call plainly leaves checked out, if it changes that.
pub fn switched_to(situation: &Situation, assessment: &Assessment) -> Option<String> {
    assessment.parts.iter().rev().find_map(|part| {
        let words: Vec<&str> = part.words.iter().map(String::as_str).filter(|word| *word != "-q").collect();
        let is_file = |name: &str| situation.machine().kind(&situation.workspace().join(name)).is_some();
        match words[..] {
            ["git", "checkout" | "switch", "-b" | "-B" | "-c" | "-C" | "--create", name, ..] => Some(name.to_owned()),
            ["git", "checkout" | "switch", name] if !name.starts_with('-') && !is_file(name) => Some(name.to_owned()),
            _ => None,
        }
    })
}

impl Machine for OnBranch<'_> {
    fn home(&self) -> &Path {
        self.real.home()
    }

    fn kind(&self, path: &Path) -> Option<FileKind> {
        self.real.kind(path).or_else(|| self.git_dir.starts_with(path).then_some(FileKind::Dir))
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.real.read_link(path)
    }

    fn read(&self, path: &Path, limit: u64) -> Option<Vec<u8>> {
        match (path == self.git_dir.join("HEAD"), self.branch) {
            (false, _) => self.real.read(path, limit),
            (true, DETACHED) => Some(vec![b'0'; 40]),
            (true, branch) => Some(format!("ref: refs/heads/{branch}\n").into_bytes()),
        }
    }

    fn list(&self, dir: &Path) -> Option<Vec<String>> {
        self.real.list(dir)
    }

    fn git(&self, dir: &Path, args: &[&str]) -> Option<Vec<u8>> {
        self.real.git(dir, args)
    }

    fn folds_case(&self, dir: &Path) -> bool {
        self.real.folds_case(dir)
    }
}
