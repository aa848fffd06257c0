//! Git commands that reach into submodules.

use std::path::{Path, PathBuf};

use approvald_schema::effect::Hazard::GitDrop;

use super::repository::Git;
use super::{CHANGES, worktree};
use crate::read::args::Args;
use crate::read::holes::{Hole, disarmed};
use crate::read::limits::{NESTING, SCRIPT_BYTES};
use crate::read::run::Run;
use crate::{Machine, Repo, paths};

/// The submodules that are checked out in the worktree at `root`, down to `depth` levels.
fn checked_out(run: &Run, root: &Path, depth: usize) -> Vec<PathBuf> {
    let disk = &run.shell.disk;
    let listing = disk.read(&root.join(".gitmodules"), SCRIPT_BYTES).filter(|_| depth > 0).unwrap_or_default();
    let mut found = Vec::new();
    for (key, value) in String::from_utf8_lossy(&listing).lines().filter_map(|line| line.split_once('=')) {
        let dir = || paths::resolve(disk, &root.join(value.trim().trim_matches('"')));
        let Some(dir) = key.trim().eq_ignore_ascii_case("path").then(dir) else { continue };
        if dir != root && dir.starts_with(root) && !found.contains(&dir) && Repo::at(disk, &dir).is_some() {
            let inner = checked_out(run, &dir, depth - 1);
            found.push(dir);
            found.extend(inner);
        }
    }
    found
}

/// Those that the command's operands and `--recursive` choose.
fn chosen(run: &Run, args: &Args) -> Vec<PathBuf> {
    let mut found = checked_out(run, &Git::here(run).root, if args.has("--recursive") { NESTING } else { 1 });
    let place = |word: &&str| run.locate(word).filter(|_| run.exists(word));
    // An operand that is no plain path may match any of them.
    if let Some(named) = args.operands.iter().map(place).collect::<Option<Vec<_>>>().filter(|named| !named.is_empty()) {
        found.retain(|dir| named.iter().any(|named| dir.starts_with(named)));
    }
    found
}

/// The subcommand's own options, which `git submodule` leaves among its operands.
fn own_arguments<'a>(args: &'a Args) -> Args<'a> {
    Args::parse("-j|--jobs= --depth= --reference= --filter=", &args.operands)
}

pub fn each(run: &mut Run, args: &Args) {
    let (options, code) = args.operands.split_at(args.operands.iter().take_while(|word| word.starts_with('-')).count());
    let dirs = chosen(run, &Args::parse("", options));
    let mut dirs: Vec<String> = dirs.iter().map(|dir| disarmed(&dir.to_string_lossy()).into_owned()).collect();
    if dirs.is_empty() {
        // The command may be about to check some out.
        dirs.push(run.shell.holes.make(Hole::Unknown, "each submodule"));
    }
    for dir in dirs {
        run.world.cwd = dir;
        run.shell_code(&code.join(" "), &[]);
    }
}

pub fn update(run: &mut Run, args: &Args) {
    CHANGES.apply(run, args);
    let args = own_arguments(args);
    if args.has("-f|--force") {
        for dir in chosen(run, &args) {
            let git = Git::at(run, &disarmed(&dir.to_string_lossy()));
            worktree::discard_all_in(run, &git);
            // The commit that it moves to may not have been fetched yet.
            git.endangers(run, None);
        }
    }
}

/// Empties the submodules' folders. Even without force, their ignored files go.
pub fn deinit(run: &mut Run, args: &Args) {
    let own = own_arguments(args);
    if own.has("-f|--force") {
        run.act(GitDrop, "throws away the uncommitted work in submodules");
    } else {
        CHANGES.apply(run, args);
    }
    run.endanger(chosen(run, &own));
}

/// The submodules that a checkout or reset also acts on.
pub fn recursed_into(run: &Run, git: &Git) -> Vec<PathBuf> {
    let found = checked_out(run, &git.root, NESTING);
    let is_asked = || run.words.iter().any(|word| word.starts_with("--recu"));
    let is_configured = || git.config(run).get("submodule.recurse").is_some_and(|value| value != "false");
    if !found.is_empty() && (is_asked() || is_configured()) { found } else { Vec::new() }
}
