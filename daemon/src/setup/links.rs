//! The two links by which a portable registration finds this machine's hook and home.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, ensure};
use approvald_core::Home;
use approvald_core::settings::{self, portable};

use super::hook::Hook;
use super::plan::is_another_home;
use crate::guard;

pub fn make(hook: &Hook) -> anyhow::Result<()> {
    let to_home = portable::expand(portable::HOME);
    ensure!(
        !is_another_home(&to_home, &hook.home),
        "{0} leads to another home. Run `approvald --home {0} uninstall`, and then this again",
        to_home.display()
    );
    point(&hook.home, &portable::expand(portable::PROGRAM), &hook.program)?;
    point(&hook.home, &to_home, hook.home.dir())
}

/// Unless they are another home's.
pub fn remove(home: &Home) -> anyhow::Result<()> {
    let links = [portable::PROGRAM, portable::HOME].map(portable::expand);
    let is_ours = settings::same_file(&links[1], home.dir());
    for link in links.iter().filter(|link| is_ours && link.is_symlink()) {
        guard::expect(home, link, None)?;
        fs::remove_file(link).with_context(|| format!("cannot remove {}", link.display()))?;
    }
    Ok(())
}

fn point(home: &Home, link: &Path, target: &Path) -> anyhow::Result<()> {
    if fs::read_link(link).is_ok_and(|now| now == target) {
        return Ok(());
    }
    guard::expect(home, link, Some(target.as_os_str().as_bytes()))?;
    _ = fs::remove_file(link);
    fs::create_dir_all(link.parent().unwrap_or(link))
        .and_then(|()| std::os::unix::fs::symlink(target, link))
        .with_context(|| format!("cannot make the link {}", link.display()))
}
