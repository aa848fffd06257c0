//! What reading or changing one path comes to.

use std::path::Path;

use approvald_schema::assessment::{Level, Verdict};
use approvald_schema::config::Class;
use approvald_schema::effect::Writing;
use approvald_schema::standing::Access;

use super::concern::{Concern, Cover, OWN_FILES};
use super::{Judge, Place, Tier};
use crate::policy::defaults;
use crate::{FileKind, Repo};

/// Ends the words of a reason that concerns an external path. Its ground says the same to a program.
pub const OUTSIDE: &str = "outside the workspace";

/// How the names start under which git keeps history and settings. Other tools keep files of their own beside them.
const GIT_KEEPS: [&str; 15] = [
    "objects",
    "ref",
    "packed-refs",
    "head",
    "index",
    "sharedindex",
    "logs",
    "worktrees",
    "modules",
    "config",
    "commondir",
    "hooks",
    "shallow",
    "lfs",
    "annex",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Write(Writing),
    Delete,
    Revert,
}

impl Change {
    fn is_an_edit(self) -> bool {
        matches!(self, Self::Write(how) if how != Writing::Metadata)
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Write(Writing::Create) => "creates",
            Self::Write(Writing::Append) => "appends to",
            Self::Write(Writing::Modify) => "changes",
            Self::Write(Writing::Overwrite) => "writes",
            Self::Write(Writing::Metadata) => "changes the mode or owner of",
            Self::Delete => "deletes",
            Self::Revert => "reverts",
        }
    }
}

impl Judge<'_> {
    pub(super) fn read(&self, path: &Path, tree: bool, found: &mut Vec<Concern>) {
        let (place, shown) = (self.place(path), self.show(path));
        found.extend(place.stopped_by_rules(Access::Read, &format!("reads {shown}")));
        if tree {
            found.extend(place.stopped_reads_below());
        }
        found.push(self.read_of(&place, tree, &shown));
    }

    fn read_of(&self, place: &Place<'_>, tree: bool, shown: &str) -> Concern {
        let path = place.path;
        if let Some(concern) = self.read_secret(place, "reads") {
            return concern;
        }
        if tree && let Some(secret) = place.secret_below() {
            let what = format!("reads all of {shown}, with the secret {}", self.show(&secret));
            return Concern::of(Class::ReadSecret, what).cover(Cover::Spelled(path.into()));
        }
        let class = match place.tier {
            Tier::Workspace => Class::ReadWorkspace,
            Tier::Scratch => Class::ReadScratch,
            Tier::External => Class::ReadExternal,
            Tier::Sensitive if device(path).is_some_and(is_harmless) => Class::ReadScratch,
            Tier::Sensitive => Class::ReadSensitive,
        };
        let concern = Concern::of(class, format!("reads {shown}")).allowed_by(place.allowed_by(Access::Read, &[]));
        if tree { concern } else { concern.using(path, Access::Read) }
    }

    /// A project's own secrets are handed to its programs all day, so only those from elsewhere count.
    pub(super) fn handed(&self, program: &str, path: &Path, found: &mut Vec<Concern>) {
        let place = self.place(path);
        found.extend(place.stopped_by_rules(Access::Read, &format!("hands {program} {}", self.show(path))));
        let elsewhere = place.is_state() || matches!(place.tier, Tier::External | Tier::Sensitive);
        found.extend(elsewhere.then(|| self.read_secret(&place, &format!("hands {program}"))).flatten());
    }

    fn read_secret(&self, place: &Place<'_>, verb: &str) -> Option<Concern> {
        let (path, shown) = (place.path, self.show(place.path));
        let is_state = place.is_state() && !place.is_public();
        let readable = || path.extension().is_some_and(|ending| ending == "toml" || ending == "log");
        if is_state && !readable() {
            return Some(Concern::critical(format!("{verb} {shown}, which holds approvald's keys or state")));
        }
        let pattern = if is_state { "approvald's home" } else { place.secret_by()? };
        // A Python environment is often a folder called `.env`.
        if pattern.starts_with("**") && self.machine.kind(path) == Some(FileKind::Dir) {
            return None;
        }
        let allowed = place.allowed_by(Access::Read, &[pattern]).filter(|_| !is_state);
        let concern = Concern::of(Class::ReadSecret, format!("{verb} the secret {shown}")).allowed_by(allowed);
        let concern = concern.by(format!("secret `{pattern}`")).cover(Cover::Spelled(path.into()));
        Some(if is_state || place.is_own() { concern } else { concern.using(path, Access::Read) })
    }

    pub(super) fn change(&self, path: &Path, tree: bool, change: Change, found: &mut Vec<Concern>) {
        let does = format!("{} {}", change.verb(), self.show(path));
        match device(path) {
            Some(name) if is_harmless(name) && change != Change::Delete => return,
            Some(name) if defaults::RAW_DEVICES.iter().any(|start| name.starts_with(start)) => {
                return found.push(Concern::critical(format!("{does}, a raw device")));
            }
            _ => {}
        }
        let creates = change == Change::Write(Writing::Create);
        if creates && self.machine.kind(path) == Some(FileKind::Dir) {
            return;
        }
        let place = self.place(path);
        if place.is_state() {
            return found.push(Concern::critical(format!("{does}, which holds approvald's keys or state")));
        }
        // `/bin` and `/lib` are often links into `/usr`, and the system is lost without them all the same.
        let unlinks_a_top_folder = change == Change::Delete && path.parent() == Some(Path::new("/"));
        if (tree || unlinks_a_top_folder) && !creates {
            found.extend(place.whole_tree(change));
        }
        if matches!(change, Change::Write(Writing::Overwrite | Writing::Modify)) && place.subject.name() != ".git" {
            found.extend(place.planted());
        }
        if !(creates && tree) {
            found.extend(place.team_paths(tree, change, &does));
        }
        if let Some(role) = place.outside_role() {
            found.push(Concern::always_asks(format!("{does}, which the role may not write"), format!("role {role}")));
        }
        found.extend(place.stopped_by_rules(Access::Write, &does));
        found.push(if place.is_own() {
            Concern::always_asks(format!("{does}, which the guard itself depends on"), OWN_FILES)
        } else {
            let concern = self.change_of(&place, change, creates && tree, does).allowed_by(place.write_allowed_by());
            if change.is_an_edit() && !tree && self.in_git_dir(&place) != Some(false) {
                concern.using(path, Access::Write)
            } else {
                concern
            }
        });
    }

    fn change_of(&self, place: &Place<'_>, change: Change, makes_folder: bool, does: String) -> Concern {
        let path = place.path;
        if change == Change::Write(Writing::Append)
            && place.subject.matches("~/.ssh/known_hosts")
            && path.starts_with(self.machine.home())
        {
            return Concern::of(Class::WriteWorkspace, does);
        }
        let mut protected = place.protected_by();
        protected.retain(|pattern| !pattern.ends_with(".env") || self.machine.kind(path) != Some(FileKind::Dir));
        // An empty folder in the workspace does nothing, and what goes into it is judged in its turn.
        if let Some(pattern) = protected.first().filter(|_| !makes_folder || place.tier != Tier::Workspace) {
            return match place.unlocked_by(&protected) {
                Some(roles) => Concern::fixed(Verdict::Pass, Level::Medium, does, roles),
                None => {
                    let what = format!("{} the protected {}", change.verb(), self.show(path));
                    Concern::of(Class::WriteProtected, what).by(format!("protected `{pattern}`")).cover(Cover::Never)
                }
            };
        }
        if place.is_always_writable() {
            return Concern::fixed(Verdict::Pass, Level::Low, does, "always_writable");
        }
        let argument = Cover::Argument(path.into());
        match (place.tier, self.in_git_dir(place)) {
            (Tier::Scratch, _) => Concern::of(Class::WriteScratch, does),
            (_, Some(true)) => Concern::of(Class::GitWrite, does),
            (Tier::Workspace, Some(false)) => {
                Concern::of(Class::GitDrop, format!("{does}, where git keeps the repository's history")).cover(argument)
            }
            (Tier::Workspace, _) if place.is_generated() => Concern::of(Class::WriteWorkspace, does).level(Level::Low),
            (Tier::Workspace, _) => Concern::of(Class::WriteWorkspace, does),
            (Tier::External, _) => Concern::of(Class::WriteExternal, format!("{does}, {OUTSIDE}")).cover(argument),
            (Tier::Sensitive, _) => Concern::of(Class::WriteSensitive, format!("{does}, in a sensitive folder"))
                .cover(Cover::Spelled(path.into())),
        }
    }

    /// Within a `.git`: whether it is a file of this agent's repository that people tend by hand.
    fn in_git_dir(&self, place: &Place<'_>) -> Option<bool> {
        let names = place.subject.inside();
        let below = &names[names.iter().position(|name| name == ".git")? + 1..];
        if place.is_generated() && place.repo.is_some() && place.tier == Tier::Workspace {
            return None;
        }
        let name = place.subject.name().to_ascii_lowercase();
        let tended = [".lock", "msg", "_head", ".log", ".pid", ".txt", ".md"].iter().any(|end| name.ends_with(end))
            || below
                .first()
                .is_some_and(|first| !GIT_KEEPS.iter().any(|kept| first.to_ascii_lowercase().starts_with(kept)));
        let shared = || {
            let repo = self.rulebook.workspace.as_deref().and_then(|workspace| Repo::at(self.machine, workspace));
            repo.is_some_and(|repo| place.path.starts_with(repo.common_dir))
        };
        Some(tended && !below.is_empty() && (place.tier == Tier::Workspace || shared()))
    }
}

fn device(path: &Path) -> Option<&str> {
    // `/dev/stdout` and its kin resolve to the descriptors of whichever process looks.
    let descriptor = path.starts_with("/proc") && path.iter().nth(3).is_some_and(|name| name == "fd");
    if descriptor { Some("fd") } else { path.strip_prefix("/dev").ok()?.iter().next()?.to_str() }
}

fn is_harmless(device: &str) -> bool {
    defaults::HARMLESS_DEVICES.contains(&device)
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
