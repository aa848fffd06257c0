//! From a word that names files to the effect on the files that the kernel would reach.

use std::path::{Path, PathBuf};

use approvald_schema::effect::{Effect, Hazard, Writing};

use super::Run;
use crate::read::args::is_any;
use crate::read::disk::Made;
use crate::read::holes::{Hole, UNKNOWN, brief, is_hole, is_known};
use crate::read::search::{Matches, Search};
use crate::read::shell::Elsewhere;
use crate::{FileKind, Machine, Repo, paths};

/// The longest path that a kernel takes.
const PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Write(Writing),
    /// Replaces the name itself, even if it is a symlink.
    Replace,
    Delete,
}

impl Access {
    fn destroys(self) -> bool {
        matches!(self, Self::Write(Writing::Modify | Writing::Overwrite) | Self::Replace | Self::Delete)
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write(Writing::Create) => "creates",
            Self::Write(Writing::Metadata) => "changes the permissions of",
            Self::Write(Writing::Append | Writing::Modify) => "changes",
            Self::Write(Writing::Overwrite) | Self::Replace => "overwrites",
            Self::Delete => "deletes",
        }
    }
}

impl Run<'_, '_> {
    /// Shows or copies the file. Returns what it holds.
    pub fn read(&mut self, word: &str) -> String {
        self.touch(word, Access::Read, false);
        self.peek(word)
    }

    pub fn read_tree(&mut self, word: &str) {
        self.touch(word, Access::Read, true);
    }

    /// Reads each file, or the standard input if there is none. Returns all that they hold.
    pub fn read_inputs(&mut self, words: &[&str]) -> String {
        if words.is_empty() { self.stdin() } else { words.iter().map(|word| self.read(word)).collect() }
    }

    pub fn write(&mut self, word: &str, how: Writing) {
        self.touch(word, Access::Write(how), false);
    }

    pub fn write_tree(&mut self, word: &str, how: Writing) {
        self.touch(word, Access::Write(how), true);
    }

    /// Puts something else under the name, as `mv` and `ln -f` do.
    pub fn replace(&mut self, word: &str, tree: bool) {
        self.touch(word, Access::Replace, tree);
    }

    pub fn delete(&mut self, word: &str, tree: bool) {
        self.touch(word, Access::Delete, tree);
    }

    /// Files of unknown names land in the folder, as when an archive is unpacked.
    pub fn write_into(&mut self, dir: &str) {
        match self.locate(dir).filter(|dir| Repo::at(&self.shell.disk, dir).is_some()) {
            // The tree guard sees which files of a whole worktree really change.
            Some(root) => {
                self.push(Effect::Run { program: self.name.clone(), paths: vec![root.clone()] });
                self.may_endanger(vec![root]);
            }
            None => {
                let is_broad = self.locate(dir).is_some_and(|dir| self.is_broad(&dir));
                self.write(&format!("{dir}/{}", if is_broad { "…" } else { "" }), Writing::Create);
                if !is_broad {
                    self.write_tree(dir, Writing::Modify);
                }
            }
        }
    }

    /// What the file holds by now, without counting as a read.
    pub fn peek(&mut self, word: &str) -> String {
        if let Some(number) = super::nested::descriptor(word).or((word == "-").then_some(0)) {
            return self.shell.input(number);
        }
        if let Some(Hole::Pipe(text)) = self.shell.holes.sole(word) {
            return text.clone();
        }
        if word.starts_with("/dev/tcp/") {
            return self.shell.holes.make(Hole::Fetched, word);
        }
        let Some(path) = self.locate(word) else { return UNKNOWN.to_owned() };
        match self.shell.disk.made.get(&path) {
            Some(Made::File(content)) if self.shell.budget.spend(content.len()) => content.clone(),
            _ => {
                let label = format!("$(cat {})", brief(&self.show(word)));
                self.shell.holes.make(Hole::Content(path), label)
            }
        }
    }

    /// Notes what the file holds from now on, for later commands that read or run it.
    pub fn fill(&mut self, word: &str, content: String) {
        if let Some(path) = self.locate(word).filter(|path| !path.starts_with("/dev") && !self.shell.disk.is_dir(path))
        {
            self.shell.disk.made.insert(path, Made::File(content));
        }
    }

    pub fn make_dir(&mut self, word: &str) {
        if let Some(path) = self.locate(word) {
            self.shell.disk.make_dir(&path);
        }
    }

    pub fn is_dir(&self, word: &str) -> bool {
        self.locate(word).is_some_and(|path| self.shell.disk.is_dir(&path))
    }

    /// Whether it lies in a folder for temporary files, and not in the home.
    pub fn is_scratch(&self, word: &str) -> bool {
        self.locate(word).is_some_and(|path| is_scratch(&path) && !path.starts_with(self.shell.disk.home()))
    }

    pub fn exists(&self, word: &str) -> bool {
        self.locate(word).is_some_and(|path| self.shell.disk.kind(&path).is_some())
    }

    /// Moves this program, and what it starts, to another folder.
    pub fn change_dir(&mut self, word: &str) {
        self.world.cwd = self.absolute(word);
    }

    /// Starts with a slash, or with a hole if it is not known where the path starts.
    pub fn absolute(&self, word: &str) -> String {
        let is_open = |first: char| is_hole(first) && *self.shell.holes.get(first) != Hole::Name;
        match word.chars().next() {
            Some(first) if first == '/' || is_open(first) => word.to_owned(),
            _ => format!("{}/{word}", self.world.cwd.trim_end_matches('/')),
        }
    }

    /// The one resolved path on this machine that `word` names, if there is one.
    pub fn locate(&self, word: &str) -> Option<PathBuf> {
        let absolute = self.absolute(word);
        let is_plain = self.shell.holes.within(&absolute).all(|(_, hole)| *hole == Hole::Name);
        (is_plain && absolute.len() <= PATH_BYTES && self.world.elsewhere.is_none())
            .then(|| paths::resolve(&self.shell.disk, Path::new(&self.spell(&absolute))))
    }

    /// With each hole as one name.
    fn spell(&self, path: &str) -> String {
        if is_known(path) {
            return path.to_owned();
        }
        path.split('/').map(|name| self.show(name).replace('/', "_")).collect::<Vec<_>>().join("/")
    }

    /// Root, a folder directly in it, home, or a folder above home.
    fn is_broad(&self, dir: &Path) -> bool {
        dir.components().count() <= 2 || self.shell.disk.home().starts_with(dir)
    }

    fn touch(&mut self, word: &str, access: Access, tree: bool) {
        if word.is_empty() || word == "-" || matches!(self.shell.holes.sole(word), Some(Hole::Pipe(_))) {
            return;
        }
        if access != Access::Read && matches!(self.shell.holes.sole(word), Some(Hole::Content(_))) {
            let names = self.filled(word);
            if is_known(&names) {
                return names.split_whitespace().for_each(|name| self.touch(name, access, tree));
            }
        }
        for choice in self.shell.holes.alternatives(word).into_iter().filter(|choice| !choice.is_empty()) {
            for path in self.shell.holes.alternatives(&self.absolute(&choice)) {
                if self.shell.budget.spend(path.len() + 256) && path.len() <= PATH_BYTES {
                    self.touch_absolute(&path, access, tree);
                }
            }
        }
    }

    fn touch_absolute(&mut self, path: &str, access: Access, tree: bool) {
        let first_hole = self.shell.holes.within(path).find(|(_, hole)| **hole != Hole::Name);
        let first_hole = first_hole.map(|(at, hole)| (at, hole.clone()));
        if let Some(place) = self.world.elsewhere.clone() {
            return self.touch_elsewhere(&place, path, access, tree);
        }
        match first_hole {
            Some((0, Hole::Found(search))) => return self.touch_found(&search, &path[UNKNOWN.len()..], access, tree),
            Some((0, _)) => {
                // Wherever it starts, the rest may name something that matters here.
                let tail = path.rsplit(is_hole).next().and_then(|tail| tail.strip_prefix("/."));
                if let Some(tail) = tail.filter(|tail| is_known(&self.world.cwd) && !tail.starts_with(['.', '/'])) {
                    self.touch(&format!(".{tail}"), access, false);
                }
                return self.unresolved(path, access, tree);
            }
            // Were the value empty, the path would be the folder itself.
            Some((at, _))
                if path[..at].ends_with('/') && path[at..].chars().all(|next| is_hole(next) || "/*".contains(next)) =>
            {
                let dir = paths::resolve(&self.shell.disk, Path::new(&self.spell(&path[..at])));
                if !self.is_scratch(&dir.to_string_lossy())
                    && (self.is_broad(&dir) || Repo::at(&self.shell.disk, &dir).is_some())
                {
                    self.unresolved(path, access, tree);
                }
            }
            _ => {}
        }
        if access.destroys() && !is_known(path) {
            self.may_endanger_matches(path);
        }
        let spelt = self.spell(path);
        if !self.special(&spelt, access) {
            let keeps_link =
                matches!(access, Access::Delete | Access::Replace) && !path.ends_with('/') && !path.ends_with("/.");
            let resolve = if keeps_link { paths::resolve_parent } else { paths::resolve };
            let resolved = resolve(&self.shell.disk, Path::new(&spelt));
            if access == Access::Write(Writing::Modify) && resolved != Path::new(&spelt) {
                // `sed -i` and its like put a file in the place of a symlink.
                let link = paths::resolve_parent(&self.shell.disk, Path::new(&spelt));
                self.may_endanger(Vec::from_iter((link != resolved).then_some(link)));
            }
            if !self.special(&resolved.to_string_lossy(), access) {
                self.record(resolved, access, tree);
            }
        }
    }

    /// Deals with the path if it is a device or a window on the kernel.
    fn special(&mut self, path: &str, access: Access) -> bool {
        const DISKS: [&str; 14] =
            ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "dm-", "md", "mem", "kmem", "root"];
        let is_write = access != Access::Read;
        if path.contains("/..") {
            return false;
        } else if let Some(device) =
            path.strip_prefix("/dev/").filter(|device| !device.starts_with("shm") && !device.is_empty())
        {
            let is_disk = DISKS.iter().any(|prefix| device.starts_with(prefix));
            let is_stream =
                ["null", "zero", "std", "tty", "fd/", "tcp/", "udp/"].iter().any(|name| device.starts_with(name));
            match access {
                Access::Read if is_disk => self.act(Hazard::Privilege, format!("reads the raw device {path}")),
                _ if is_disk => self.act(Hazard::Catastrophe, format!("{} the raw device {path}", access.verb())),
                Access::Read => {}
                Access::Write(how) if is_stream && how != Writing::Metadata => {}
                _ => self.act(Hazard::System, format!("{} the device {path}", access.verb())),
            }
        } else if path == "/proc/sysrq-trigger" && is_write {
            self.act(Hazard::Catastrophe, "crashes or restarts the machine");
        } else if path.starts_with("/proc/") && path.ends_with("/environ") {
            self.act(Hazard::Secret, "reads a process's variables, credentials and all");
        } else {
            return path.starts_with("/proc/self/fd/");
        }
        true
    }

    fn record(&mut self, path: PathBuf, access: Access, tree: bool) {
        let kind = (tree || access == Access::Write(Writing::Overwrite)).then(|| self.shell.disk.kind(&path)).flatten();
        let tree = tree && matches!(kind, Some(FileKind::Dir) | None);
        if access == Access::Write(Writing::Overwrite) && !tree && kind != Some(FileKind::Dir) {
            self.shell.disk.made.insert(path.clone(), Made::File(UNKNOWN.to_owned()));
        }
        self.push(match access {
            Access::Read => Effect::Read { path, tree },
            Access::Write(how) => Effect::Write { path, tree, how },
            Access::Replace => Effect::Write { path, tree, how: Writing::Overwrite },
            Access::Delete => Effect::Delete { path, tree },
        });
    }

    fn unresolved(&mut self, path: &str, access: Access, tree: bool) {
        let is_destructive = match access {
            Access::Read => return,
            Access::Delete => tree || self.shell.script_depth == 0,
            Access::Write(Writing::Metadata) => tree,
            Access::Write(Writing::Overwrite) => matches!(self.name.as_str(), "dd" | "truncate"),
            Access::Write(_) | Access::Replace => false,
        };
        if is_destructive {
            let what =
                format!("{} {}, and what that names cannot be told beforehand", access.verb(), brief(&self.show(path)));
            self.act(Hazard::Unresolved, what);
        } else {
            self.opaque();
        }
        // Output sent to an unknown name is everyday work, and seldom lands on anybody's file.
        if access.destroys() && (is_destructive || access == Access::Write(Writing::Modify)) {
            self.may_endanger_worktree();
        }
    }

    /// Each path that `search` finds, with `suffix` added.
    fn touch_found(&mut self, search: &Search, suffix: &str, access: Access, tree: bool) {
        let (root, suffix) = (search.root.clone(), self.spell(suffix));
        let with_suffix = |path: &Path| PathBuf::from(format!("{}{suffix}", path.display()));
        if access == Access::Read {
            self.record(root, access, true);
            return search.samples().iter().for_each(|path| self.record(with_suffix(path), access, false));
        }
        self.shell.budget.spend(crate::read::limits::WORK_BYTES / 64);
        match search.matches(&self.shell.disk, tree) {
            Matches::Everything if !suffix.is_empty() => self.record(with_suffix(&root.join("*")), access, false),
            Matches::Everything if access == Access::Write(Writing::Modify) && self.shell.disk.is_dir(&root) => {
                self.write_into(&root.to_string_lossy());
            }
            Matches::Everything => self.record(root, access, true),
            Matches::These { paths, complete } => {
                if !complete {
                    self.push(Effect::Run { program: self.name.clone(), paths: vec![root.clone()] });
                    self.may_endanger(Vec::from_iter(access.destroys().then(|| root.clone())));
                }
                // The command may itself make what the search then finds, and a search of the whole home is
                // meant for more than it happens to find in the workspace.
                if paths.is_empty() || !complete || self.shell.disk.home().starts_with(&root) {
                    self.record(root.join("…"), access, false);
                }
                paths.iter().for_each(|path| self.record(with_suffix(path), access, tree));
            }
        }
    }

    fn touch_elsewhere(&mut self, place: &Elsewhere, path: &str, access: Access, tree: bool) {
        let mounted = |(there, here): &(PathBuf, PathBuf)| Some(here.join(Path::new(path).strip_prefix(there).ok()?));
        if let Some(here) = place.mounts.iter().rev().find_map(mounted) {
            let here = if here.ends_with("*") { here.with_file_name("") } else { here };
            let elsewhere = self.world.elsewhere.take();
            self.touch_absolute(&here.to_string_lossy(), access, tree);
            self.world.elsewhere = elsewhere;
            return;
        }
        let is_secret = super::nested::is_dotenv(Path::new(path))
            || is_any("*/.ssh/id_*|/etc/shadow|*/run/secrets/*|*/.aws/credentials", path);
        if access == Access::Read && is_secret && !place.disposable && !is_any("*.pub|*.example", path) {
            self.act(Hazard::Secret, format!("reads the secret {}", brief(&self.show(path))));
        }
        let is_slight = matches!(access, Access::Read | Access::Write(Writing::Create))
            || (access == Access::Write(Writing::Metadata) && !tree);
        let is_stream = ["/dev/null", "/dev/std"].iter().any(|name| path.starts_with(name));
        if !place.disposable && !is_slight && !is_stream && !is_scratch(Path::new(path)) {
            self.act(Hazard::Destroy, format!("{} {}", access.verb(), brief(&self.show(path))));
        }
    }
}

/// Whether the path plainly lies in a folder for temporary files.
fn is_scratch(path: &Path) -> bool {
    let is_plain = !path.components().any(|name| name.as_os_str() == "..");
    is_plain && ["/tmp", "/var/tmp", "/private/tmp"].iter().any(|dir| path.starts_with(dir))
}
