//! The home's files, and what the system must allow.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use approvald_core::situation::{Situation, SituationBuilder};

use super::{Patient, Report, State};
use crate::setup::git;
use crate::setup::hook::this_program;

pub fn check(report: &mut Report, patient: &Patient) {
    match &patient.config {
        Ok(_) if !patient.home.config().exists() => {
            report.ok("config", "there is no config.toml, so the defaults apply")
        }
        Ok(_) => report.ok("config", format!("no error in {}", patient.home.config().display())),
        Err(error) => report.fail("config", format!("{error:#}"), "correct it; the last good settings stay in force"),
    }
    if Situation::new(patient.home, SituationBuilder::at(patient.home, patient.here())).is_observing() {
        let detail = "observe mode is on here, so a call that would ask is recorded and runs";
        report.note(State::Warn, "mode", detail, "when you are ready, remove `mode` from the policy file that sets it");
    }
    modes(report, patient);
    watches(report, patient);
    git_works(report, patient);
}

fn git_works(report: &mut Report, patient: &Patient) {
    let (program, (major, minor)) = (approvald_core::git::program(), git::OLDEST);
    let fix = format!("put git {major}.{minor} or later on your PATH, and run `approvald setup`");
    match git::version(&program, patient.user_home) {
        Ok(version) if git::is_too_old(&version) => {
            let detail = format!("{} is version {version}, with which checks may fail", program.display());
            report.note(State::Warn, "git", detail, fix);
        }
        Ok(version) => report.ok("git", format!("version {version}, at {}", program.display())),
        Err(failure) => report.fail("git", failure.to_string(), fix),
    }
}

fn modes(report: &mut Report, patient: &Patient) {
    let home = patient.home;
    let secrets = home.keys().read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let secrets = secrets.filter(|path| path.extension().is_none_or(|extension| extension != "pub"));
    let private = [home.dir().to_owned(), home.keys()].into_iter().chain(secrets);
    let settings = patient.installed.iter().flat_map(|installed| &installed.hosts).map(|host| host.file.clone());
    let steady = [home.config(), home.database(), patient.hook.program.clone()].into_iter().chain(this_program());
    let steady = steady.chain(patient.hook.program.parent().map(Path::to_owned));
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let all = private.map(|path| (path, true)).chain(steady.chain(settings).map(|path| (path, false)));
    let all: Vec<(PathBuf, bool)> = all.collect();
    report.ok_unless("modes", "only you can read the home, and no other user can change the hook", |report| {
        for (path, private) in all {
            let Ok(file) = fs::metadata(&path) else { continue };
            let (shown, mode) = (path.display(), file.mode() & 0o777);
            // Many systems give each user a group of their own, with the user's number.
            let others_write = if file.gid() == group && group == user { 0o002 } else { 0o022 };
            if file.uid() != user && (private || file.uid() != 0) {
                report.fail(
                    "modes",
                    format!("{shown} belongs to user {}", file.uid()),
                    format!("sudo chown {user} {}", quoted(&path)),
                );
            } else if mode & if private { 0o077 } else { others_write } != 0 {
                let fix = format!("chmod {} {}", if private { "go-rwx" } else { "go-w" }, quoted(&path));
                report.fail("modes", format!("{shown} is open to other users (mode {mode:o})"), fix);
            }
        }
    });
}

pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

fn watches(report: &mut Report, patient: &Patient) {
    let limit =
        fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok().and_then(|text| text.trim().parse().ok());
    let used = patient.status.as_ref().ok().and_then(|status| watches_of(status.pid));
    let (state, detail) = judge_watches(limit, used);
    match state {
        State::Ok => report.ok("watches", detail),
        State::Unchecked => {
            report.note(state, "watches", detail, "`approvald status` reports any folder that cannot be watched")
        }
        State::Warn | State::Fail => {
            report.note(state, "watches", detail, "sudo sysctl fs.inotify.max_user_watches=524288")
        }
    }
}

fn watches_of(pid: u32) -> Option<usize> {
    let infos =
        fs::read_dir(format!("/proc/{pid}/fdinfo")).ok()?.flatten().flat_map(|fd| fs::read_to_string(fd.path()));
    Some(infos.map(|info| info.lines().filter(|line| line.starts_with("inotify wd:")).count()).sum())
}

/// The limit is shared with editors and build tools, so half of it is already much.
fn judge_watches(limit: Option<usize>, used: Option<usize>) -> (State, String) {
    let Some((limit, used)) = limit.zip(used) else {
        return (State::Unchecked, "the daemon's inotify watches cannot be counted here".to_owned());
    };
    let state = if used >= limit / 2 || limit <= 8192 { State::Warn } else { State::Ok };
    (state, format!("the daemon holds {used} of the {limit} inotify watches that you may have"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn watches_are_sound_only_when_counted_and_far_from_the_limit() {
        let state = |limit, used| judge_watches(limit, used).0;
        assert_eq!(state(Some(65_536), Some(40)), State::Ok);
        assert_eq!([state(Some(65_536), Some(40_000)), state(Some(8192), Some(40))], [State::Warn; 2]);
        assert_eq!([state(None, Some(1)), state(Some(65_536), None)], [State::Unchecked; 2]);
    }
}
