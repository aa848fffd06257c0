//! Hard links to guarded files that were there before the call. A confined call can make none.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use approvald_classifier::policy::defaults;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::caller::Caller;
use super::locate::Entry;
use super::{Result, Supervisor};
use crate::system::policy::Policy;
use crate::system::process;

/// How many entries are looked at below one guarded place, such as a browser's profile.
const MOST_BELOW_A_PLACE: usize = 500;
const MOST_IN_THE_WORKSPACE: usize = 200_000;

/// The devices and inodes of the guarded files that have several names. They are looked for when a call first
/// changes any file that has several.
#[derive(Default)]
pub struct Aliases(OnceCell<HashSet<(u64, u64)>>);

impl Aliases {
    pub fn includes(&self, policy: &Policy<'_>, entry: &Entry) -> bool {
        let Some(stat) = entry.found.filter(|stat| stat.st_nlink > 1 && entry.is(FileType::RegularFile)) else {
            return false;
        };
        self.0.get_or_init(|| find(policy)).contains(&(stat.st_dev, stat.st_ino))
    }
}

impl Supervisor<'_> {
    /// Call it once `entry` may be changed under its own name.
    pub(super) fn refuse_alias(&mut self, caller: Caller, entry: &Entry) -> Result<()> {
        if !self.aliases.includes(&self.policy, entry) || !self.policy.is_free(&entry.path) {
            return Ok(());
        }
        self.reporter.is_an_alias(&process::program(caller.0 as i32), &entry.path);
        Err(Errno::ACCESS)
    }
}

fn find(policy: &Policy<'_>) -> HashSet<(u64, u64)> {
    let mut candidates = Vec::new();
    for place in policy.guarded_places() {
        candidates.extend(files_below(&place, MOST_BELOW_A_PLACE));
        candidates.push(place);
    }
    if let Some(workspace) = policy.workspace() {
        let named = files_below(workspace, MOST_IN_THE_WORKSPACE).into_iter();
        candidates.extend(named.filter(|path| path.file_name().is_some_and(|name| !policy.is_ordinary(name))));
    }
    let linked = |path: &PathBuf| {
        let file = path.metadata().ok().filter(|file| file.is_file() && file.nlink() > 1)?;
        (!policy.is_free(path)).then(|| (file.dev(), file.ino()))
    };
    candidates.iter().filter_map(linked).collect()
}

/// Without git's objects and what builds fill.
fn files_below(top: &Path, most: usize) -> Vec<PathBuf> {
    let (mut files, mut folders, mut visits) = (Vec::new(), vec![top.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten().take(most - visits) {
            visits += 1;
            let name = entry.file_name();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.push(entry.path());
            } else if name != ".git" && !defaults::GENERATED.iter().any(|generated| name == *generated) {
                folders.push(entry.path());
            }
        }
    }
    files
}
