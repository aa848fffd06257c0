//! `approvald replay`. Past calls are judged against the machine as it is today. Nothing is run or recorded.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use approvald_core::settings::Places;
use approvald_core::situation::{Situation, SituationBuilder};
use approvald_schema::assessment::{Assessment, Verdict};
use approvald_schema::call::Call;
use approvald_schema::config::Policy;
use approvald_schema::event::Host;
use approvald_schema::state::InForce;
use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::check;
use super::transcripts::Transcript;
use crate::cli::render::count;
use crate::cli::{Cli, print_json, say};
use crate::text::{escape, mask};

const EXAMPLE_WIDTH: usize = 100;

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
    /// Print JSON, with every cause
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report {
    transcripts: usize,
    calls: usize,
    unreadable: usize,
    /// Transcripts that were left out.
    compressed: usize,
    current: Tally,
    candidate: Option<Tally>,
    causes: Vec<Cause>,
}

#[derive(Default, Serialize)]
struct Tally {
    pass: usize,
    ask: usize,
    refuse: usize,
}

/// The stops of one command or tool under one rule.
#[derive(Serialize)]
struct Cause {
    subject: String,
    source: String,
    verdict: Verdict,
    current: usize,
    candidate: usize,
    /// From the first of them.
    example: String,
}

type Causes = BTreeMap<(String, String, Verdict), Cause>;

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let load = |path: &PathBuf| check::load(cli, path)?.with_context(|| path.display().to_string());
        let candidate = self.candidate.as_ref().map(load).transpose()?;
        let (compressed, files): (Vec<_>, Vec<_>) =
            self.files(cli)?.into_iter().partition(|(path, _)| is_compressed(path));
        let progress = ProgressBar::new(files.iter().map(|(_, size)| size).sum());
        progress.set_style(ProgressStyle::with_template("Replaying {wide_bar} {percent}%, {eta} left")?);

        let mut report = Report { candidate: candidate.as_ref().map(|_| Tally::default()), ..Report::default() };
        report.compressed = compressed.len();
        let (mut seen, mut causes) = (HashSet::new(), Causes::new());
        for (path, size) in &files {
            let read = File::open(path).and_then(|file| Transcript::read(BufReader::new(file), &mut seen));
            let transcript = read.with_context(|| format!("cannot read {}", path.display()))?;
            let end = progress.position() + size;
            report.unreadable += transcript.unreadable;
            if let Some(start) = transcript.start.as_ref().filter(|_| !transcript.calls.is_empty()) {
                let (mut today, mut instead) = self.situations(cli, start, candidate.as_ref());
                let mut moved = false;
                report.transcripts += 1;
                report.calls += transcript.calls.len();
                for call in &transcript.calls {
                    if std::mem::replace(&mut moved, matches!(&*call.tool, "EnterWorktree" | "ExitWorktree")) {
                        (today, instead) = self.situations(cli, &call.cwd, candidate.as_ref());
                    }
                    report.current.add(call, &today.assess(call), &mut causes, |cause| &mut cause.current);
                    if let (Some(tally), Some(instead)) = (&mut report.candidate, &instead) {
                        tally.add(call, &instead.assess(call), &mut causes, |cause| &mut cause.candidate);
                    }
                    progress.inc(size / transcript.calls.len() as u64);
                }
            }
            progress.set_position(end);
        }
        progress.finish_and_clear();
        report.causes = causes.into_values().collect();
        report.causes.sort_by_key(|cause| std::cmp::Reverse(cause.current.max(cause.candidate)));
        if self.json {
            return print_json(&report);
        }
        say!("{}", report.render(self.top))?;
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
        ensure!(!files.is_empty(), "there is no transcript in {}; name the folder that has them", places.join(", "));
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

impl Tally {
    fn add(&mut self, call: &Call, assessment: &Assessment, causes: &mut Causes, column: fn(&mut Cause) -> &mut usize) {
        let verdict = assessment.verdict();
        *match verdict {
            Verdict::Pass => &mut self.pass,
            Verdict::Ask => &mut self.ask,
            Verdict::Refuse => &mut self.refuse,
        } += 1;
        let deciding = assessment.deciding();
        let Some(reason) = deciding.first().filter(|_| verdict > Verdict::Pass) else { return };
        let words = reason.part.and_then(|index| assessment.parts.get(index)).map_or(&[][..], |part| &part.words);
        let subject = match words {
            [program, verb, ..] if verb.chars().all(char::is_lowercase) => format!("{program} {verb}"),
            [program, ..] => program.clone(),
            [] => call.tool.clone(),
        };
        let (subject, source) = (mask(&subject), reason.source.clone());
        let cause = causes.entry((subject.clone(), source.clone(), verdict));
        let example = || mask(&reason.what);
        *column(cause.or_insert_with(|| Cause {
            subject,
            source,
            verdict,
            current: 0,
            candidate: 0,
            example: example(),
        })) += 1;
    }
}

impl Report {
    fn render(&self, top: usize) -> String {
        let mut lines = vec![format!("{} in {}.", count(self.calls, "call"), count(self.transcripts, "transcript"))];
        if self.unreadable > 0 {
            lines.push(format!("{} that could not be read had to be left out.", count(self.unreadable, "item")));
        }
        if self.compressed > 0 {
            let left_out = count(self.compressed, "compressed transcript");
            lines.push(format!("{left_out} had to be left out; unpack copies with `zstd -d` and name their folder."));
        }
        let row = |current: String, candidate: Option<String>, rest: &str| {
            format!("{current:>14}{}  {rest}", candidate.map(|text| format!("{text:>16}")).unwrap_or_default())
        };
        let share = |number: usize| format!("{number} ({:.1}%)", 100.0 * number as f64 / self.calls.max(1) as f64);
        let compared = self.candidate.as_ref();
        lines.push(format!("\n{}", style(row("today".into(), compared.map(|_| "candidate".into()), "")).bold()));
        let counts = |tally: &Tally| [tally.pass, tally.ask, tally.refuse].map(share);
        for (index, name) in ["pass", "ask", "refuse"].into_iter().enumerate() {
            let of = |tally: &Tally| counts(tally)[index].clone();
            lines.push(row(of(&self.current), compared.map(of), name));
        }
        lines.extend((!self.causes.is_empty()).then(String::new));
        for cause in self.causes.iter().take(top) {
            let title = escape(&format!("{}: {} [{}]", cause.verdict.name(), cause.subject, cause.source));
            lines.push(row(cause.current.to_string(), compared.map(|_| cause.candidate.to_string()), &title));
            let example = escape(&cause.example);
            let example = style(console::truncate_str(&example, EXAMPLE_WIDTH, "…")).dim().to_string();
            lines.push(row(String::new(), compared.map(|_| String::new()), &format!("  {example}")));
        }
        lines.extend((self.causes.len() > top).then(|| format!("and {} more; raise --top", self.causes.len() - top)));
        lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
    }
}
