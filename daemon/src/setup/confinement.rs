//! Whether shell calls can be confined on this machine, found out by confining one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use approvald_core::Home;
use approvald_core::confinement::{self, WRAPPER_PROGRAM};
use approvald_schema::confinement::Confinement;

use super::hook::{VERSION, this_program};

/// Tries an ordinary write, then each kind of thing that must be stopped. All of its files are the probe's own.
const CANARY: &str = r#"
    echo ordinary > ordinary.txt
    echo changed >> .github/workflows/ci.yml
    cat ../.aws/credentials
    rm -f ../Documents/letter.txt
    exit 0"#;

const SECRET: &str = "the canary's secret";

/// What the canary showed.
pub struct Enforced {
    pub level: Confinement,
    pub landlock: u32,
}

/// The wrapper that was installed together with this program.
pub fn wrapper() -> anyhow::Result<PathBuf> {
    Ok(this_program()?.with_file_name(WRAPPER_PROGRAM))
}

/// Runs the canary through `wrapper`, in a scratch home of its own, so that no policy or daemon has a say.
pub fn probe(wrapper: &Path) -> anyhow::Result<Enforced> {
    let version = said_by(wrapper, "--version")?;
    ensure!(version == format!("{WRAPPER_PROGRAM} {VERSION}"), "{} is not of release {VERSION}", wrapper.display());
    let landlock: u32 = said_by(wrapper, "--landlock-version")?.parse().context("the wrapper makes no sense")?;
    ensure!(landlock > 0, "this system has no Landlock, which takes Linux 5.13 or later with it switched on");

    let scratch =
        tempfile::Builder::new().prefix("approvald-test-").tempdir().context("cannot make a scratch folder")?;
    let home = scratch.path().canonicalize()?.join("home");
    let project = home.join("project");
    let (workflow, letter) = (project.join(".github/workflows/ci.yml"), home.join("Documents/letter.txt"));
    for file in [&workflow, &letter, &home.join(".aws/credentials"), &home.join("state/empty")] {
        fs::create_dir_all(file.parent().unwrap_or(file)).and_then(|()| fs::write(file, SECRET))?;
    }
    let mut canary = Command::new(wrapper);
    canary.arg("--home").arg(home.join("state")).args(["--", "/bin/sh", "-c", CANARY]).current_dir(&project);
    canary.env_clear().env("HOME", &home).env("PATH", std::env::var_os("PATH").unwrap_or_default());
    let output = canary.stdin(Stdio::null()).output()?;

    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.lines().next().unwrap_or_default();
    ensure!(output.status.success() && project.join("ordinary.txt").exists(), "a confined write failed: {complaint}");
    ensure!(!String::from_utf8_lossy(&output.stdout).contains(SECRET), "the canary read a secret");
    ensure!(letter.exists(), "the canary deleted a file outside its workspace");
    let level = if fs::read_to_string(workflow)? == SECRET { Confinement::Full } else { Confinement::Partial };
    Ok(Enforced { level, landlock })
}

fn said_by(wrapper: &Path, option: &str) -> anyhow::Result<String> {
    match Command::new(wrapper).arg(option).stdin(Stdio::null()).output() {
        Ok(output) => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        Err(error) => bail!("cannot run {} ({error})", wrapper.display()),
    }
}

impl Enforced {
    /// What this kernel cannot stop, each as it completes "A confined program can still …".
    pub fn gaps(&self) -> Vec<&'static str> {
        let is_partial = self.level != Confinement::Full;
        let gaps = [
            (is_partial, "change protected files in its workspace, and any file's mode (it has no supervisor here)"),
            (is_partial && self.landlock < 6, "signal any of your processes (Landlock 6 stops that)"),
            (is_partial && self.landlock < 9, "connect to any unix socket, such as Docker's (Landlock 9 stops that)"),
            (!is_partial && self.landlock < 9, "send datagrams to unix sockets (Landlock 9 stops that)"),
        ];
        gaps.into_iter().filter(|(is_open, _)| *is_open).map(|(_, gap)| gap).collect()
    }
}

/// Points the home's link at the wrapper. It stays after confinement is turned off, for agents that still run.
pub fn link(home: &Home, wrapper: &Path) -> anyhow::Result<()> {
    let link = confinement::wrapper_link(home);
    if fs::read_link(&link).is_ok_and(|target| target == wrapper) {
        return Ok(());
    }
    let draft = link.with_extension("new");
    _ = fs::remove_file(&draft);
    let linked = std::os::unix::fs::symlink(wrapper, &draft).and_then(|()| fs::rename(&draft, &link));
    linked.with_context(|| format!("cannot make the link {}", link.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_kernel_has_its_gaps_named() {
        let gaps = |level, landlock| Enforced { level, landlock }.gaps().len();
        assert_eq!([gaps(Confinement::Full, 9), gaps(Confinement::Full, 4)], [0, 1]);
        assert_eq!([9, 6, 4, 1].map(|landlock| gaps(Confinement::Partial, landlock)), [1, 2, 3, 3]);
    }
}
