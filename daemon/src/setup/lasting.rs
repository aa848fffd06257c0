//! Keeps the programs at a path that outlasts an upgrade.
//!
//! npm's folders move with each version of Node or of the package, and npx's vanish. Hosts block every call while
//! their hook is missing, so programs that came that way are copied into approvald's home, and run from there.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use approvald_classifier::policy::defaults::BINARIES;
use approvald_core::Home;

use super::hook::this_program;

/// Where `program`, which was installed with this one, is to be run from.
pub fn path(home: &Home, program: &Path) -> PathBuf {
    let is_from_npm = program.iter().any(|name| name == "node_modules");
    match program.file_name().filter(|_| is_from_npm) {
        Some(name) => home.dir().join("bin").join(name),
        None => program.to_owned(),
    }
}

/// The `approvald` that serves.
pub fn daemon(home: &Home) -> anyhow::Result<PathBuf> {
    Ok(path(home, &this_program()?))
}

/// Each program whose copy is missing or different, with that copy's path.
pub fn outdated(home: &Home) -> anyhow::Result<Vec<(PathBuf, PathBuf)>> {
    let this = this_program()?;
    let pairs = BINARIES.map(|name| this.with_file_name(name)).map(|program| (path(home, &program), program));
    let differs =
        |(copy, program): &(PathBuf, PathBuf)| copy != program && fs::read(copy).ok() != fs::read(program).ok();
    Ok(pairs.into_iter().filter(differs).map(|(copy, program)| (program, copy)).collect())
}

/// Replaces each copy in one step, since an agent may be starting it.
pub fn renew_copies(home: &Home) -> anyhow::Result<()> {
    for (program, copy) in outdated(home)? {
        let replace = || {
            let draft = copy.with_extension("new");
            DirBuilder::new().recursive(true).mode(0o700).create(home.dir().join("bin"))?;
            fs::copy(&program, &draft).and_then(|_| fs::rename(&draft, &copy))
        };
        replace().with_context(|| format!("cannot copy {} to {}", program.display(), copy.display()))?;
    }
    Ok(())
}
