//! `saved list`, `saved show` and `saved diff`.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::bail;
use approvald_core::saved::{Entry, SavedFile};
use console::style;
use indicatif::HumanBytes;

use super::{holds, locate, locate_in};
use crate::cli::{print_json, render, say};
use crate::saved::{self, Restoration, SavedWork, versions};
use crate::text::{escape, mask_secret_file};

/// How much of a command a line shows.
const COMMAND_WIDTH: usize = 100;

pub fn list(saved: &SavedWork, path: Option<&Path>, json: bool) -> anyhow::Result<ExitCode> {
    let mut entries = saved.entries()?;
    if let Some(top) = path.map(|path| locate(saved, path)).transpose()? {
        entries.retain(|entry| holds(entry, &top));
    }
    if json {
        return print_json(&entries);
    }
    if entries.is_empty() {
        say!("Nothing is saved{}.", if path.is_some() { " for that path" } else { "" })?;
    }
    for entry in &entries {
        say!("{}\n    {}", heading(entry), saved::summary(entry))?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn describe(entry: &Entry) -> anyhow::Result<ExitCode> {
    say!("{}", heading(entry))?;
    if let Some(agent) = &entry.agent {
        say!("    by {} in the session {}", agent.host, escape(&agent.session))?;
    }
    for file in &entry.files {
        say!("    {:>10}  {}", HumanBytes(file.size).to_string(), name(entry, file))?;
    }
    for tip in &entry.tips {
        say!("    {} was at {}", escape(&tip.reference), escape(&tip.object))?;
    }
    say!("To bring it back, run `approvald saved restore {}`.", entry.id.short())?;
    Ok(ExitCode::SUCCESS)
}

pub fn print(saved: &SavedWork, entry: &Entry, path: &Path, staged: bool, reveal: bool) -> anyhow::Result<ExitCode> {
    let top = locate_in(saved, entry, path)?;
    let [file] = versions(entry.files.iter().filter(|file| file.path.0.starts_with(&top)).collect(), staged)[..] else {
        bail!("{} is a folder; name one file in it", path.display());
    };
    let bytes = saved.store.load(file.blob)?;
    let text = String::from_utf8_lossy(&bytes);
    if file.secret && !reveal {
        mask_secret_file(&text).lines().try_for_each(|line| say!("{}", escape(line)))?;
        writeln!(io::stderr(), "approvald: this file is a secret, so its values are masked; add --reveal to see them")?;
    } else if io::stdout().is_terminal() {
        text.lines().try_for_each(|line| say!("{}", escape(line)))?;
    } else {
        io::stdout().write_all(&bytes)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn diff(saved: &SavedWork, restoration: &Restoration, reveal: bool) -> anyhow::Result<ExitCode> {
    let mut differences = saved.differences(restoration, reveal).peekable();
    if differences.peek().is_none() {
        say!("No file differs from its saved copy.")?;
    }
    for file in differences {
        let heading = |what: &str| style(format!("{}: {what}", file.path)).cyan().to_string();
        file.remark.iter().try_for_each(|remark| say!("{}", heading(remark)))?;
        file.hunks.iter().try_for_each(|hunk| say!("{}", render::hunk_under(heading(&hunk.title), hunk)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn heading(entry: &Entry) -> String {
    let why = saved::occasion(entry.cause);
    let (age, worktree) = (render::ago(entry.time), escape(&entry.worktree.0.to_string_lossy()));
    format!("{}  {age} in {worktree}, {why}: {}", style(entry.id.short()).bold(), brief(&escape(&entry.command)))
}

pub fn brief(command: &str) -> String {
    console::truncate_str(command, COMMAND_WIDTH, "…").into_owned()
}

fn name(entry: &Entry, file: &SavedFile) -> String {
    saved::name(&entry.worktree.0, &file.path.0, file.staged)
}
