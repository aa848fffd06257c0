//! `approvald saved`. It works with the daemon stopped.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use approvald_core::saved::{Cause, Entry, SavedFile, SavedTip, Store};
use approvald_schema::Digest;
use approvald_schema::config::{SavedConfig, Span};
use approvald_schema::hunk::FileData;
use indicatif::HumanBytes;

use crate::cli::{COULD_NOT, Cli, print_json, render, say};
use crate::text::{escape, mask, mask_secret_file};
use crate::worktrees::Worktrees;

/// How many of an entry's paths a listing names.
const NAMED: usize = 3;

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
    /// Put an entry's files back, and give its commits a branch. Whatever that replaces is saved first
    #[command(
        after_help = "Examples:\n  approvald saved restore 3fa9\n  approvald saved restore 3fa9 notes src/main.rs"
    )]
    Restore {
        /// An entry's id, or the start of it
        id: String,
        /// Only these files or folders
        paths: Vec<PathBuf>,
        /// The versions that were in git's index, where the entry has them
        #[arg(long)]
        staged: bool,
    },
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        // Looking for lost work must not be what makes an entry expire.
        let unbounded = SavedConfig { keep: Span(Duration::MAX), max_store_mib: u64::MAX, ..SavedConfig::default() };
        let saved = Saved { store: Store::new(&cli.home, unbounded), worktrees: Worktrees::new(&cli.user_home) };
        match self {
            Self::List { path, json } => saved.list(path.as_deref(), json),
            Self::Show { id, path: Some(path), staged, reveal, .. } => {
                saved.print(&saved.find(&id)?, &path, staged, reveal)
            }
            Self::Show { id, json: true, .. } => print_json(&saved.find(&id)?),
            Self::Show { id, .. } => describe(&saved.find(&id)?),
            Self::Restore { id, paths, staged } => saved.restore(&saved.find(&id)?, &paths, staged),
        }
    }
}

struct Saved {
    store: Store,
    worktrees: Worktrees,
}

impl Saved {
    /// Newest first, with credentials in their commands masked.
    fn entries(&self) -> anyhow::Result<Vec<Entry>> {
        let entries = self.store.entries().context("cannot read the store of saved work")?;
        Ok(entries.into_iter().map(|entry| Entry { command: mask(&entry.command), ..entry }).collect())
    }

    fn find(&self, prefix: &str) -> anyhow::Result<Entry> {
        let mut found = self.entries()?;
        found.retain(|entry| entry.id.to_string().starts_with(&prefix.to_ascii_lowercase()));
        ensure!(
            found.len() < 2,
            "{} saved entries have an id that starts with {prefix:?}; give more of it",
            found.len()
        );
        found.pop().with_context(|| format!("no saved entry has the id {prefix:?}; see `approvald saved list`"))
    }

    /// A path as the store spells it. The last component may itself be a saved symlink.
    fn locate(&self, path: &Path) -> anyhow::Result<PathBuf> {
        let path = std::path::absolute(path).with_context(|| format!("cannot use the path {}", path.display()))?;
        Ok(match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => self.worktrees.resolve(parent).join(name),
            _ => self.worktrees.resolve(&path),
        })
    }

    /// The entry's files at or below `path`, which starts at the current folder or at the entry's worktree.
    fn select<'a>(&self, entry: &'a Entry, path: &Path) -> anyhow::Result<Vec<&'a SavedFile>> {
        let below = |top: PathBuf| entry.files.iter().filter(|file| file.path.0.starts_with(&top)).collect::<Vec<_>>();
        let found =
            [self.locate(path)?, entry.worktree.0.join(path)].into_iter().map(below).find(|found| !found.is_empty());
        let id = entry.id.short();
        found.with_context(|| format!("{id} does not hold {}; see `approvald saved show {id}`", path.display()))
    }

    fn list(&self, path: Option<&Path>, json: bool) -> anyhow::Result<ExitCode> {
        let mut entries = self.entries()?;
        if let Some(top) = path.map(|path| self.locate(path)).transpose()? {
            entries.retain(|entry| entry.files.iter().any(|file| file.path.0.starts_with(&top)));
        }
        if json {
            return print_json(&entries);
        }
        if entries.is_empty() {
            say!("Nothing is saved{}.", if path.is_some() { " for that path" } else { "" })?;
        }
        for entry in &entries {
            let files = entry.files.iter().map(|file| name(entry, file));
            let mut names: Vec<String> = files.chain(entry.tips.iter().map(|tip| escape(&tip.reference))).collect();
            let more = names.len().saturating_sub(NAMED);
            names.truncate(NAMED);
            names.extend((more > 0).then(|| format!("and {more} more")));
            say!("{}\n    {}", heading(entry), names.join(", "))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn print(&self, entry: &Entry, path: &Path, staged: bool, reveal: bool) -> anyhow::Result<ExitCode> {
        let [file] = versions(self.select(entry, path)?, staged)[..] else {
            bail!("{} is a folder; name one file in it", path.display());
        };
        let bytes = self.store.load(file.blob)?;
        let text = String::from_utf8_lossy(&bytes);
        if file.secret && !reveal {
            mask_secret_file(&text).lines().try_for_each(|line| say!("{}", escape(line)))?;
            writeln!(
                io::stderr(),
                "approvald: this file is a secret, so its values are masked; add --reveal to see them"
            )?;
        } else if io::stdout().is_terminal() {
            text.lines().try_for_each(|line| say!("{}", escape(line)))?;
        } else {
            io::stdout().write_all(&bytes)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn restore(&self, entry: &Entry, paths: &[PathBuf], staged: bool) -> anyhow::Result<ExitCode> {
        let chosen = paths.iter().map(|path| self.select(entry, path)).collect::<anyhow::Result<Vec<_>>>()?;
        let files = versions(if paths.is_empty() { entry.files.iter().collect() } else { chosen.concat() }, staged);
        let replaced = self
            .save_replaced(entry, &files)
            .context("nothing was restored, since what it would replace cannot be saved")?;
        let mut results: Vec<anyhow::Result<String>> = Vec::new();
        for file in files {
            let put = self
                .store
                .load(file.blob)
                .and_then(|bytes| self.worktrees.write(&file.path.0, Some(&FileData { bytes, mode: file.mode })));
            results.push(put.map(|()| format!("Restored {}", name(entry, file))).map_err(Into::into));
        }
        results.extend(entry.tips.iter().filter(|_| paths.is_empty()).map(|tip| self.restore_tip(tip)));
        for result in &results {
            match result {
                Ok(line) => say!("{line}")?,
                Err(error) => writeln!(io::stderr(), "approvald: {}", escape(&format!("{error:#}")))?,
            }
        }
        if let Some(id) = replaced {
            say!("To undo this, run `approvald saved restore {}`.", id.short())?;
        }
        Ok(if results.iter().all(Result::is_ok) { ExitCode::SUCCESS } else { ExitCode::from(COULD_NOT) })
    }

    fn save_replaced(&self, entry: &Entry, files: &[&SavedFile]) -> io::Result<Option<Digest>> {
        let command = format!("approvald saved restore {}", entry.id.short());
        let mut saving = self.store.begin(Cause::Replaced, &entry.worktree.0, command)?;
        for file in files {
            let same = |now: FileData| Digest::of(now.bytes) == file.blob;
            if !self.worktrees.read(&file.path.0).is_ok_and(|now| now.is_some_and(same)) {
                saving.file(&file.path.0, file.secret)?;
            }
        }
        saving.finish()
    }

    /// Gives the commit a new branch. No existing branch, tag or stash is moved.
    fn restore_tip(&self, tip: &SavedTip) -> anyhow::Result<String> {
        let (worktree, reference) = (&tip.worktree.0, escape(&tip.reference));
        if let Some(pack) = tip.pack {
            let (unpacked, _) = self.worktrees.git(worktree, &["index-pack", "--stdin"], &self.store.load(pack)?)?;
            ensure!(unpacked, "git cannot take the commits of {reference} into {}", worktree.display());
        }
        let branch = format!("saved/{}", tip.object.get(..12).context("the entry is damaged")?);
        let commit = format!("{}^{{commit}}", tip.object);
        let commit =
            self.worktrees.git_text(worktree, &["rev-parse", "--verify", "--quiet", "--end-of-options", &commit]);
        let commit =
            commit.with_context(|| format!("{} no longer has the commit {}", worktree.display(), tip.object))?;
        if self.worktrees.git_text(worktree, &["rev-parse", "--verify", "--quiet", &branch]).as_ref() != Some(&commit) {
            let made = self.worktrees.git_text(worktree, &["branch", &branch, &commit]);
            made.with_context(|| format!("git cannot make the branch {branch} in {}", worktree.display()))?;
        }
        let next = if reference.contains("stash") {
            format!("; apply it with `git stash apply {branch}`")
        } else {
            String::new()
        };
        Ok(format!("What {reference} was is now the branch {branch}{next}"))
    }
}

/// One version of each path: the staged one or the worktree's as asked, where there are both.
fn versions(mut files: Vec<&SavedFile>, staged: bool) -> Vec<&SavedFile> {
    files.sort_by_key(|file| (&file.path.0, file.staged != staged));
    files.dedup_by_key(|file| &file.path);
    files
}

fn describe(entry: &Entry) -> anyhow::Result<ExitCode> {
    say!("{}", heading(entry))?;
    for file in &entry.files {
        say!("    {:>10}  {}", HumanBytes(file.size).to_string(), name(entry, file))?;
    }
    for tip in &entry.tips {
        say!("    {} was at {}", escape(&tip.reference), escape(&tip.object))?;
    }
    say!("To bring it back, run `approvald saved restore {}`.", entry.id.short())?;
    Ok(ExitCode::SUCCESS)
}

fn heading(entry: &Entry) -> String {
    let why = match entry.cause {
        Cause::Discard => "before",
        Cause::Breach => "undone after",
        Cause::Replaced => "replaced by",
    };
    let (age, worktree) = (render::ago(entry.time), escape(&entry.worktree.0.to_string_lossy()));
    let command = escape(&entry.command);
    let command = console::truncate_str(&command, 100, "…");
    format!("{}  {age} in {worktree}, {why}: {command}", console::style(entry.id.short()).bold())
}

fn name(entry: &Entry, file: &SavedFile) -> String {
    let path = file.path.0.strip_prefix(&entry.worktree.0).unwrap_or(&file.path.0);
    escape(&path.to_string_lossy()) + if file.staged { " (staged)" } else { "" }
}
