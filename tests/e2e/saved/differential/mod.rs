//! Judges generated commands in generated repositories, saves as the hook does, and then really runs them. All that
//! existed only there must afterwards be in a file, in git or in the store.
//!
//! A command that asks is run too, as if approved, and being named on its card excuses nothing. Every path that a
//! command names lies in the scratch project. `APPROVALD_CASES` sets how many are run, and `APPROVALD_SEED` the first
//! repository.

mod commands;
mod repository;
mod snapshot;
mod survivors;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use approvald_core::Home;
use approvald_core::saved::{self, Store};
use approvald_core::situation::{Situation, SituationBuilder};
use approvald_schema::assessment::Verdict;
use approvald_schema::call::Call;
use approvald_schema::config::SavedConfig;
use approvald_schema::state::Shared;
use fastrand::Rng;

use self::repository::Repository;
use self::snapshot::Snapshot;

const USUAL_CASES: u64 = 400;

/// A short run spreads its cases over more repositories.
const MOST_PER_REPOSITORY: u64 = 100;
const FEWEST_REPOSITORIES: u64 = 10;

/// A scratch home with one project, in memory where the machine allows.
struct Desk {
    home: PathBuf,
    project: PathBuf,
    _dir: tempfile::TempDir,
}

#[derive(Debug, Default)]
struct Tally {
    run: u64,
    refused: u64,
    asked: u64,
    /// Something was gone from the project, and in the store.
    destroyed_work: u64,
    from_the_store: usize,
}

impl Desk {
    fn new() -> Self {
        let dir = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let home = dir.path().canonicalize().unwrap().join("home");
        let desk = Self { project: home.join("project"), home, _dir: dir };
        std::fs::create_dir_all(&desk.project).unwrap();
        std::fs::write(desk.home.join(".gitconfig"), repository::GIT_CONFIG).unwrap();
        desk
    }

    fn command(&self, program: &str, dir: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(dir).env_clear().env("HOME", &self.home).env("TMPDIR", &self.home).env("LANG", "C.UTF-8");
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("GIT_CEILING_DIRECTORIES", &self.home);
        command.env("GIT_EDITOR", "true").stdin(Stdio::null());
        command
    }

    fn state(&self) -> Home {
        Home::new(self.home.join(".approvald"))
    }

    fn situation(&self) -> Situation {
        let builder = SituationBuilder::at(&self.state(), &self.project);
        let shared = Arc::new(Shared { user_home: self.home.clone(), ..Shared::clone(&builder.shared) });
        Situation::new(&self.state(), SituationBuilder { shared, ..builder })
    }

    /// Returns what the command lost, and leaves the project as it was.
    fn try_command(&self, repository: &Repository, command: &str, tally: &mut Tally) -> Vec<String> {
        let (situation, call) = (self.situation(), Call::shell(command, &self.project));
        let assessment = situation.assess(&call);
        if assessment.verdict() == Verdict::Refuse {
            tally.refused += 1;
            return Vec::new();
        }
        saved::before(&self.state(), &situation, &call, &assessment).unwrap_or_else(|why| panic!("{command}: {why}"));
        let mut shell = self.command("bash", &self.project);
        shell.args(["-c", command]).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();

        let after = Snapshot::take(&self.project);
        let found = survivors::check(self, repository, &after, &Store::new(&self.state(), SavedConfig::default()));
        tally.run += 1;
        tally.asked += u64::from(assessment.verdict() == Verdict::Ask);
        tally.destroyed_work += u64::from(found.from_the_store > 0);
        tally.from_the_store += found.from_the_store;
        repository.snapshot.put_back(&after);
        _ = std::fs::remove_dir_all(self.state().saved());
        found.lost
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

#[test]
fn no_generated_command_destroys_the_only_copy_of_anything() {
    let cases = setting("APPROVALD_CASES").unwrap_or(USUAL_CASES);
    let each = (cases / FEWEST_REPOSITORIES).clamp(1, MOST_PER_REPOSITORY);
    let (mut tally, mut losses) = (Tally::default(), Vec::new());
    for seed in (setting("APPROVALD_SEED").unwrap_or(0)..).take(cases.div_ceil(each).try_into().unwrap()) {
        let (desk, mut rng) = (Desk::new(), Rng::with_seed(seed));
        let repository = Repository::generate(&desk, seed, &mut rng);
        for _ in 0..each {
            let command = commands::generate(&repository, &mut rng);
            let lost = desk.try_command(&repository, &command, &mut tally);
            losses.extend((!lost.is_empty()).then(|| format!("seed {seed}: {command}\n    lost {lost:?}")));
        }
    }
    println!("{tally:?}");
    assert!(losses.is_empty(), "{} commands lost work:\n{}", losses.len(), losses.join("\n"));
    assert!(tally.destroyed_work * 4 > cases, "too few commands destroy anything: {tally:?}");
}
