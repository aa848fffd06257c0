//! The files that verify and audit are given.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use approvald_log::{Checkpoint, Error, Reader, Source, ssh};
use approvald_schema::Digest;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The most that a file of keys or a checkpoint may hold.
const SMALL: u64 = 1 << 20;

/// Hands over a database, an export or a receipt, with a progress bar that is drawn only on a terminal. `-` is
/// standard input. For a database, it is for `check` to move the bar, by records.
pub fn with_source<T>(
    path: &Path,
    check: impl FnOnce(Source<'_>, &ProgressBar) -> Result<T, Error>,
) -> Result<T, Error> {
    let unreadable = |cause| Error::File { path: path.to_owned(), cause };
    let bar = |length| {
        let style = ProgressStyle::with_template("Verifying {wide_bar} {percent}%")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
    };
    if path == "-" {
        return check(Source::text(std::io::stdin().lock())?, &ProgressBar::hidden());
    }
    let file = File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    let mut file = BufReader::with_capacity(1 << 16, file);
    if file.fill_buf().map_err(unreadable)?.starts_with(b"SQLite format 3\0") {
        // Closing it later would drop SQLite's locks.
        drop(file);
        let log = Reader::open(path)?;
        return check(Source::Database(&log), &bar(log.size()?));
    }
    check(Source::text(bar(length).wrap_read(file))?, &ProgressBar::hidden())
}

/// The ids of the keys in `.pub` files, each of which may hold several.
pub fn approvers(paths: &[PathBuf]) -> anyhow::Result<Vec<Digest>> {
    let mut ids = Vec::new();
    for path in paths {
        let (text, known) = (read_small(path)?, ids.len());
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            ids.push(
                ssh::parse_key(line)
                    .with_context(|| format!("cannot use {}; give a `.pub` file", path.display()))?
                    .id(),
            );
        }
        ensure!(ids.len() > known, "{} holds no key; give a `.pub` file", path.display());
    }
    Ok(ids)
}

pub fn checkpoints(paths: &[PathBuf]) -> anyhow::Result<Vec<Checkpoint>> {
    let read = |path: &PathBuf| {
        let checkpoint = Checkpoint::parse(&read_small(path)?);
        checkpoint
            .with_context(|| format!("cannot use {}; give what `approvald log checkpoint` printed", path.display()))
    };
    paths.iter().map(read).collect()
}

fn read_small(path: &Path) -> anyhow::Result<String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(SMALL + 1).read_to_string(&mut text));
    ensure!(
        read.with_context(|| format!("cannot read {}", path.display()))? as u64 <= SMALL,
        "{} is over {SMALL} bytes",
        path.display()
    );
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
