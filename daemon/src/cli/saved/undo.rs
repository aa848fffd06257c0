//! `saved undo`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use approvald_schema::Time;
use console::style;

use super::{locate, report, show};
use crate::cli::log::filter::time;
use crate::cli::{COULD_NOT, print_json, render, review, say};
use crate::saved::{SavedWork, Session, State, Undo, UndoView};
use crate::text::escape;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Only these files or folders
    paths: Vec<PathBuf>,
    /// An agent session's id, or the start of it [default: the only one that destroyed anything here]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// From this time: an age such as 20m, or a local date such as '2026-05-01 14:30' [default: the session's start]
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Time>,
    /// Do not ask before putting it back
    #[arg(long)]
    yes: bool,
    /// Only show what would be put back
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Print that as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
}

impl Arguments {
    pub fn run(self, saved: &SavedWork) -> anyhow::Result<ExitCode> {
        let since = self.since.unwrap_or_default();
        let within = self.paths.iter().map(|path| locate(saved, path)).collect::<Result<Vec<_>, _>>()?;
        let Some(session) = self.session(saved, since)? else { return self.nothing(&UndoView::default()) };
        let Undo { restoration, view } = saved.undo(&session.id, since, &within)?;
        if view.is_empty() || self.json {
            return self.nothing(&view);
        }
        describe(&session, &view)?;
        if self.dry_run {
            return warn(&view, ExitCode::SUCCESS);
        }
        if !self.yes {
            ensure!(io::stdin().is_terminal(), "nothing was put back; add --yes to do so without a terminal");
            if review::yes_or_no("Put it back?")? != Some(true) {
                say!("Nothing was put back.")?;
                return Ok(ExitCode::FAILURE);
            }
        }
        warn(&view, report(&saved.restore(restoration, format!("approvald saved undo --session {}", session.id))?)?)
    }

    /// Ends a run that puts nothing back.
    fn nothing(&self, view: &UndoView) -> anyhow::Result<ExitCode> {
        if self.json {
            return print_json(view);
        }
        if view.problems.is_empty() {
            say!("There is nothing to put back.")?;
        }
        warn(view, ExitCode::SUCCESS)
    }

    /// `None` if no session destroyed anything in that time.
    fn session(&self, saved: &SavedWork, since: Time) -> anyhow::Result<Option<Session>> {
        let mut sessions = saved.sessions(since)?;
        if let Some(start) = &self.session {
            let is_named = |session: &Session| session.id.starts_with(start);
            let is_known = saved.sessions(Time::default())?.iter().any(is_named);
            ensure!(
                is_known,
                "no work is saved for a session whose id starts with {start:?}; leave out --session to see those that have some"
            );
            narrow(&mut sessions, |session| session.id == *start);
            sessions.retain(is_named);
        } else {
            let here = locate(saved, Path::new("."))?;
            let is_here = |session: &Session| here.starts_with(&session.worktree);
            if !sessions.is_empty() && !sessions.iter().any(is_here) {
                bail!("no agent session destroyed work here; choose one with --session:{}", listing(&sessions));
            }
            sessions.retain(is_here);
        }
        ensure!(
            sessions.len() < 2,
            "several agent sessions destroyed work; choose one with --session:{}",
            listing(&sessions)
        );
        Ok(sessions.pop())
    }
}

/// Keeps those that pass `test`, if any does.
fn narrow(sessions: &mut Vec<Session>, test: impl Fn(&Session) -> bool) {
    if sessions.iter().any(&test) {
        sessions.retain(test);
    }
}

fn listing(sessions: &[Session]) -> String {
    let line = |Session { id, host, worktree, time, calls }: &Session| {
        let (id, worktree) = (escape(id), escape(&worktree.to_string_lossy()));
        format!("\n  {id}  {host} in {worktree}: {}, the last {}", render::count(*calls, "call"), render::ago(*time))
    };
    sessions.iter().map(line).collect()
}

fn describe(session: &Session, view: &UndoView) -> io::Result<()> {
    let (id, worktree) = (escape(&session.id), escape(&session.worktree.to_string_lossy()));
    say!("{}", style(format!("{} in {worktree}, session {id}, ran:", session.host)).bold())?;
    for call in &view.calls {
        say!("  {:>11}  {}", render::ago(call.time), show::brief(&call.command))?;
    }
    say!("{}", style("This would be put back:").bold())?;
    for file in &view.files {
        let state = match file.state {
            State::Missing => "missing",
            State::Overwritten => "overwritten",
            State::EditedSince => "edited since",
        };
        let later = match file.later_versions {
            0 => String::new(),
            count => format!(" (the store also has {})", render::count(count, "later version")),
        };
        say!("  {state:<12} {}{later}", file.path)?;
    }
    view.tips.iter().try_for_each(|tip| say!("  {:<12} {tip}", "commits"))?;
    if view.files.iter().any(|file| file.state != State::Missing) {
        say!("What those files hold now is saved first.")?;
    }
    Ok(())
}

/// Says what cannot be put back. If there is any, the command has not done all of its work.
fn warn(view: &UndoView, otherwise: ExitCode) -> anyhow::Result<ExitCode> {
    view.problems.iter().try_for_each(|problem| writeln!(io::stderr(), "approvald: {problem}"))?;
    Ok(if view.problems.is_empty() { otherwise } else { ExitCode::from(COULD_NOT) })
}
