//! Replaces one file, all at once.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use approvald_core::settings;

/// As [`write`] does, for a file that only root may write.
const WRITE_AS_ROOT: &str = r#"umask 022 && mkdir -p "${1%/*}" && { [ ! -e "$1" ] || cp -p "$1" "$1.new"; } && cat >"$1.new" && mv "$1.new" "$1""#;

#[derive(Debug)]
pub struct Change {
    pub path: PathBuf,
    /// `None` where there is no file.
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// The file is the administrator's: everyone may read it, and writing it may take `sudo`.
    pub managed: bool,
}

impl Change {
    /// The file that is really written. A symlinked dotfile stays a symlink, even one that dangles.
    pub fn target(&self) -> PathBuf {
        let next = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
        let last = std::iter::successors(Some(self.path.clone()), next).take(40).last().unwrap_or_default();
        let resolved = |dir: &Path| Some(dir.canonicalize().ok()?.join(last.strip_prefix(dir).ok()?));
        last.ancestors().skip(1).find_map(resolved).unwrap_or(last)
    }

    /// Whether a tool such as home-manager keeps the person's file where they cannot replace it.
    pub fn is_read_only(&self) -> bool {
        let target = self.target();
        let is_locked = |path: &Path| fs::metadata(path).is_ok_and(|it| it.permissions().readonly());
        let folder = target.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&target);
        let is_closed = is_locked(folder) || rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_err();
        !self.managed && (is_closed || self.path.is_symlink() && is_locked(&target))
    }

    pub fn apply(&self) -> anyhow::Result<()> {
        if self.before == self.after {
            return Ok(());
        }
        let (path, target) = (self.path.display(), self.target());
        let now = settings::read(&target).with_context(|| format!("cannot read {path}"))?;
        ensure!(now == self.before, "{path} changed in the meantime and was left alone; run the command again");
        let done = match &self.after {
            Some(content) => write(&target, content, self.managed),
            None => fs::remove_file(&target),
        };
        match done {
            Err(error) if self.managed && error.kind() == io::ErrorKind::PermissionDenied => {
                let sudo = super::find_program("sudo");
                self.apply_with(&sudo.with_context(|| format!("only root may write {path}, and sudo is not on PATH"))?)
            }
            done => done.with_context(|| {
                format!(
                    "cannot write {}; make its folder writable, or leave this host out with --host",
                    target.display()
                )
            }),
        }
    }

    fn apply_with(&self, sudo: &Path) -> anyhow::Result<()> {
        let script = if self.after.is_some() { WRITE_AS_ROOT } else { r#"rm -f "$1""# };
        let mut command = Command::new(sudo);
        command.args(["--", "/bin/sh", "-c", script, "sh"]).arg(self.target()).stdin(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot start {}", sudo.display()))?;
        let sent = child.stdin.take().map(|mut input| input.write_all(self.after.as_deref().unwrap_or_default()));
        let done = child.wait()?.success() && matches!(sent, Some(Ok(())));
        ensure!(done, "sudo did not write {}; ask an administrator, or leave out --managed", self.path.display());
        Ok(())
    }
}

fn write(path: &Path, content: &[u8], public: bool) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    let missing: Vec<&Path> = dir.ancestors().take_while(|dir| !dir.exists()).collect();
    fs::create_dir_all(dir)?;
    for dir in missing.into_iter().filter(|_| public) {
        fs::set_permissions(dir, Permissions::from_mode(0o755))?;
    }
    let mut file = tempfile::Builder::new().prefix(".approvald").tempfile_in(dir)?;
    file.write_all(content)?;
    let mode = match fs::metadata(path) {
        Ok(old) => {
            // Only root may give a file away, and only root would otherwise take one over.
            _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
            old.mode()
        }
        Err(_) if public => 0o644,
        Err(_) => 0o600,
    };
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(path: &Path, after: Option<&str>) -> Change {
        Change { path: path.to_owned(), before: fs::read(path).ok(), after: after.map(Vec::from), managed: true }
    }

    #[test]
    fn a_file_that_changed_since_it_was_read_is_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("settings.json");
        let planned = change(&path, Some("ours"));
        fs::write(&path, "theirs").unwrap();
        assert!(planned.apply().unwrap_err().to_string().contains("changed in the meantime"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "theirs");
    }

    #[test]
    fn the_script_for_sudo_creates_replaces_and_removes() {
        // `env --` runs the command as it is, as sudo would for root.
        let (dir, sudo) = (tempfile::tempdir().unwrap(), Path::new("/usr/bin/env"));
        let path = dir.path().join("it's $new/policy.json");
        let mode = || fs::metadata(&path).unwrap().mode() & 0o777;
        change(&path, Some("one")).apply_with(sudo).unwrap();
        assert_eq!(mode(), 0o644);
        fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
        change(&path, Some("two")).apply_with(sudo).unwrap();
        assert_eq!((fs::read_to_string(&path).unwrap().as_str(), mode()), ("two", 0o640));
        let refused = change(&path, None).apply_with(&crate::setup::find_program("false").unwrap());
        assert!(refused.unwrap_err().to_string().contains("sudo did not write"));
        change(&path, None).apply_with(sudo).unwrap();
        assert!(!path.exists());
    }
}
