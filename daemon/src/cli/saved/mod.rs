//! `approvald saved`. It works with the daemon stopped.

mod show;
mod undo;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use approvald_core::saved::Entry;

use crate::cli::{COULD_NOT, Cli, print_json, say};
use crate::saved::{Restoration, Restored, SavedWork, move_entry};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List what is saved, newest first
    #[command(after_help = "Examples:\n  approvald saved list\n  approvald saved list src/main.rs --json")]
    List {
        /// Only entries that hold this file, or something in this folder
        path: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what an entry holds, or print one of its files
    #[command(after_help = "Examples:\n  approvald saved show 3fa9\n  approvald saved show 3fa9 src/main.rs > old.rs")]
    Show {
        /// An entry's id, or the start of it
        id: String,
        /// The file to print
        path: Option<PathBuf>,
        /// The version that was in git's index, where the entry has one
        #[arg(long, requires = "path")]
        staged: bool,
        /// Print a secret file without masking it
        #[arg(long, requires = "path")]
        reveal: bool,
        /// Print JSON
        #[arg(long, conflicts_with = "path")]
        json: bool,
    },
    /// Show what restoring an entry would change: `-` is the file as it is now, and `+` the saved one
    #[command(after_help = "Examples:\n  approvald saved diff 3fa9\n  approvald saved diff 3fa9 src/main.rs")]
    Diff {
        #[command(flatten)]
        choice: Choice,
        /// Show secrets without masking them
        #[arg(long)]
        reveal: bool,
    },
    /// Put an entry's files back, and give its commits a branch. Whatever that replaces is saved first
    #[command(
        after_help = "Examples:\n  approvald saved restore 3fa9\n  approvald saved restore 3fa9 notes src/main.rs"
    )]
    Restore(Choice),
    /// Show and then put back everything that one agent session destroyed. Whatever that replaces is saved first
    #[command(after_help = "Examples:
  approvald saved undo --since 20m
  approvald saved undo --session 7c1e --since '2026-05-01 14:30' --yes
  approvald saved undo --dry-run src")]
    Undo(undo::Arguments),
}

/// Some or all of an entry.
#[derive(Debug, clap::Args)]
pub struct Choice {
    /// An entry's id, or the start of it
    id: String,
    /// Only these files or folders
    paths: Vec<PathBuf>,
    /// The versions that were in git's index, where the entry has them
    #[arg(long)]
    staged: bool,
    /// The project's folder, if it has moved and is not found
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let saved = SavedWork::new(&cli.home, &cli.user_home, std::env::current_dir().ok());
        match self {
            Self::List { path, json } => show::list(&saved, path.as_deref(), json),
            Self::Show { id, path: Some(path), staged, reveal, .. } => {
                show::print(&saved, &saved.find(&id)?, &path, staged, reveal)
            }
            Self::Show { id, json: true, .. } => print_json(&saved.find(&id)?),
            Self::Show { id, .. } => show::describe(&saved.find(&id)?),
            Self::Diff { choice, reveal } => show::diff(&saved, &choice.resolve(&saved)?.1, reveal),
            Self::Restore(choice) => {
                let (entry, restoration) = choice.resolve(&saved)?;
                report(&saved.restore(restoration, format!("approvald saved restore {}", entry.id.short()))?)
            }
            Self::Undo(arguments) => arguments.run(&saved),
        }
    }
}

impl Choice {
    fn resolve(&self, saved: &SavedWork) -> anyhow::Result<(Entry, Restoration)> {
        let mut entry = saved.find(&self.id)?;
        if let Some(dir) = &self.into {
            let dir = saved.worktrees.resolve(&locate(saved, dir)?);
            ensure!(saved.worktrees.stat(&dir)?.is_some_and(|found| found.is_dir()), "{} is no folder", dir.display());
            move_entry(&mut entry, &dir);
        }
        let within = self.paths.iter().map(|path| locate_in(saved, &entry, path)).collect::<Result<Vec<_>, _>>()?;
        let restoration = saved.restoration(&entry, &within, self.staged)?;
        Ok((entry, restoration))
    }
}

/// A path as the store spells it. The last component may itself be a saved symlink.
fn locate(saved: &SavedWork, path: &Path) -> anyhow::Result<PathBuf> {
    let path = std::path::absolute(path).with_context(|| format!("cannot use the path {}", path.display()))?;
    Ok(match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => saved.worktrees.resolve(parent).join(name),
        _ => saved.worktrees.resolve(&path),
    })
}

/// A path at or below which the entry has a file. It starts at the current folder, or at the entry's worktree.
fn locate_in(saved: &SavedWork, entry: &Entry, path: &Path) -> anyhow::Result<PathBuf> {
    let found = [locate(saved, path)?, entry.worktree.0.join(path)].into_iter().find(|top| holds(entry, top));
    let id = entry.id.short();
    found.with_context(|| format!("{id} does not hold {}; see `approvald saved show {id}`", path.display()))
}

fn holds(entry: &Entry, top: &Path) -> bool {
    entry.files.iter().any(|file| file.path.0.starts_with(top))
}

fn report(Restored { done, failures, replaced }: &Restored) -> anyhow::Result<ExitCode> {
    done.iter().try_for_each(|line| say!("{line}"))?;
    failures.iter().try_for_each(|failure| writeln!(io::stderr(), "approvald: {failure}"))?;
    if let Some(id) = replaced {
        say!("To undo this, run `approvald saved restore {}`.", id.short())?;
    }
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(COULD_NOT) })
}
