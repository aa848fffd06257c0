//! `approvald replay`. Past calls are judged against the machine as it is today. Nothing is run or recorded.

mod branch;
mod report;
mod suggest;
mod transcripts;

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use approvald_core::settings::Places;
use approvald_core::situation::{Situation, SituationBuilder};
use approvald_schema::assessment::{Assessment, Verdict};
use approvald_schema::config::Policy;
use approvald_schema::event::Host;
use approvald_schema::state::InForce;
use indicatif::{ProgressBar, ProgressStyle};

use self::report::{Column, Report, Stop, Tally, command_of};
use self::suggest::History;
use self::transcripts::{PastCall, Skipped, Transcript, Transcripts};
use super::check;
use crate::cli::{Cli, print_json, say};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Transcripts, or folders of them [default: ~/.claude/projects and ~/.codex/sessions, or where
    /// CLAUDE_CONFIG_DIR and CODEX_HOME put them]
    paths: Vec<PathBuf>,
    /// Compare with this file, as if it were trusted. It stands in for each project's if its name ends in
    /// approvald.toml, and otherwise for config.toml
    #[arg(long, value_name = "FILE")]
    candidate: Option<PathBuf>,
    /// How many causes to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// How many commands to list for each cause
    #[arg(long, value_name = "N", default_value_t = 3)]
    commands: usize,
    /// Propose the narrowest rules for what was asked or approved again and again
    #[arg(long, conflicts_with = "candidate")]
    suggest: bool,
    /// Print JSON, with every cause and command
    #[arg(long)]
    json: bool,
}

/// One run of the command.
struct Replay<'a> {
    arguments: &'a Arguments,
    cli: &'a Cli,
    candidate: Option<Policy>,
    report: Report,
    history: History,
}

impl Replay<'_> {
    /// `advance` is called after each call.
    fn judge(&mut self, path: &Path, transcript: &Transcript, advance: impl Fn()) {
        let Some(start) = transcript.start.as_ref().filter(|_| !transcript.calls.is_empty()) else { return };
        let situations = |cwd: &Path| self.arguments.situations(self.cli, cwd, self.candidate.as_ref());
        let (mut today, mut instead) = situations(start);
        let (mut moved, mut switched_to) = (false, None);
        self.report.transcripts += 1;
        self.report.calls += transcript.calls.len();
        for PastCall { call, line, branch } in &transcript.calls {
            if std::mem::replace(&mut moved, matches!(&*call.tool, "EnterWorktree" | "ExitWorktree")) {
                (today, instead) = situations(&call.cwd);
            }
            let branch: Option<String> = switched_to.clone().or_else(|| branch.clone());
            let stop = |assessment: &Assessment| Stop {
                command: command_of(call, assessment),
                project: today.workspace().to_string_lossy().into_owned(),
                branch: branch.clone(),
                transcript: path.to_string_lossy().into_owned(),
                line: *line,
            };
            let assessment = branch::assess(&today, call, branch.as_deref());
            self.report.add(Column::Current, call, &assessment, || stop(&assessment));
            if let Some(other) = instead.as_ref().map(|instead| branch::assess(instead, call, branch.as_deref())) {
                self.report.add(Column::Candidate, call, &other, || stop(&other));
            }
            if transcript.has_first_branch_only {
                switched_to = branch::switched_to(&today, &assessment).or(switched_to);
            }
            if self.arguments.suggest && assessment.verdict() == Verdict::Ask {
                self.history.add(today.workspace(), call, assessment);
            }
            advance();
        }
    }
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let load = |path: &PathBuf| check::load(cli, path)?.with_context(|| path.display().to_string());
        let candidate = self.candidate.as_ref().map(load).transpose()?;
        let (compressed, files): (Vec<_>, Vec<_>) =
            self.files(cli)?.into_iter().partition(|(path, _)| is_compressed(path));
        let progress = ProgressBar::new(files.iter().map(|(_, size)| size).sum());
        progress.set_style(ProgressStyle::with_template("Replaying {wide_bar} {percent}%, {eta} left")?);

        let report = Report { candidate: candidate.as_ref().map(|_| Tally::default()), ..Report::default() };
        let mut replay = Replay { arguments: &self, cli, candidate, report, history: History::default() };
        let mut transcripts = Transcripts::default();
        for (path, size) in &files {
            let read = File::open(path).and_then(|file| transcripts.read(BufReader::new(file)));
            let transcript = read.with_context(|| format!("cannot read {}", path.display()))?;
            let end = progress.position() + size;
            replay.judge(path, &transcript, || progress.inc(size / transcript.calls.len() as u64));
            progress.set_position(end);
        }
        progress.finish_and_clear();
        let Replay { mut report, mut history, .. } = replay;
        report.finish(Skipped { compressed: compressed.len(), ..transcripts.skipped });
        if self.suggest {
            if cli.home.database().exists() {
                history.add_log(&cli.log()?)?;
            }
            report.suggestions = Some(history.suggestions(|project| self.situations(cli, project, None).0));
        }
        match &report.suggestions {
            _ if self.json => return print_json(&report),
            Some(suggestions) => say!("{}", suggest::render(suggestions))?,
            None => say!("{}", report.render(self.top, self.commands))?,
        }
        Ok(ExitCode::SUCCESS)
    }

    /// With their sizes.
    fn files(&self, cli: &Cli) -> anyhow::Result<Vec<(PathBuf, u64)>> {
        let hosts = Places::new(&cli.user_home, Path::new("/"), |name| std::env::var_os(name));
        let usual = [(Host::Claude, "projects"), (Host::Codex, "sessions"), (Host::Codex, "archived_sessions")]
            .map(|(host, dir)| hosts.user_dir(host).join(dir));
        let places = if self.paths.is_empty() { &usual[..] } else { &self.paths };
        let mut files = Vec::new();
        for place in places.iter().filter(|place| !self.paths.is_empty() || place.exists()) {
            ensure!(place.exists(), "there is no file or folder {}", place.display());
            for entry in ignore::WalkBuilder::new(place).standard_filters(false).sort_by_file_path(Path::cmp).build() {
                let entry = entry.with_context(|| format!("cannot read {}", place.display()))?;
                let wanted = entry.depth() == 0
                    || entry.path().extension().is_some_and(|ending| ending == "jsonl")
                    || is_compressed(entry.path());
                let metadata = entry.path().metadata().ok().filter(|metadata| wanted && metadata.is_file());
                files.extend(metadata.map(|metadata| (entry.into_path(), metadata.len())));
            }
        }
        let places: Vec<String> = places.iter().map(|place| place.display().to_string()).collect();
        // The log alone can show what was approved again and again.
        let has_enough = !files.is_empty() || self.suggest && self.paths.is_empty() && cli.home.database().exists();
        ensure!(has_enough, "there is no transcript in {}; name the folder that has them", places.join(", "));
        Ok(files)
    }

    /// Today's, and the candidate's. A freeze or hold is no part of a policy.
    fn situations(&self, cli: &Cli, start: &Path, candidate: Option<&Policy>) -> (Situation, Option<Situation>) {
        let mut builder = SituationBuilder::at(&cli.home, start);
        let shared = Arc::make_mut(&mut builder.shared);
        (shared.frozen, shared.holds) = (false, Vec::new());
        let instead = candidate.map(|policy| {
            let (mut builder, in_force) =
                (builder.clone(), InForce { seen: None, versions: vec![policy.clone()], good: true });
            match self.candidate.as_deref().is_some_and(check::is_project_file) {
                true => builder.project.policy = Some(in_force),
                false => Arc::make_mut(&mut builder.shared).policy = in_force,
            }
            Situation::new(&cli.home, builder)
        });
        (Situation::new(&cli.home, builder), instead)
    }
}

/// Codex can be set to compress its older transcripts.
fn is_compressed(path: &Path) -> bool {
    path.to_string_lossy().ends_with(".jsonl.zst")
}
