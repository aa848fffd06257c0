use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use approvald_fixture::Fixture;
use approvald_schema::config::Span;
use approvald_schema::effect::{Effect, Hazard, Part};

use super::*;

struct Bench {
    fixture: Fixture,
    config: SavedConfig,
}

impl Bench {
    fn new() -> Self {
        Self { fixture: Fixture::lived_in(), config: SavedConfig::default() }
    }

    fn home(&self) -> Home {
        Home::new(self.fixture.home.join(".approvald"))
    }

    fn store(&self) -> Store {
        Store::new(&self.home(), self.config.clone())
    }

    fn save(&self, effects: Vec<Effect>) -> Result<(), Unsaved> {
        let (home, machine, workspace) = (&self.home(), &RealMachine::new(&self.fixture.home), &self.fixture.project);
        let saver = Saver { home, machine, workspace, config: &self.config, is_secret: &|path| path.ends_with(".env") };
        let assessment = Assessment { parts: vec![Part { effects, ..Part::default() }], ..Assessment::default() };
        saver.save(&Call::shell("a command", workspace), &assessment)
    }

    fn delete(&self, paths: &[&str]) -> Result<(), Unsaved> {
        self.save(
            paths.iter().map(|path| Effect::Delete { path: self.fixture.project.join(path), tree: true }).collect(),
        )
    }

    /// Of every entry, sorted.
    fn saved(&self) -> Vec<String> {
        let files = self.store().entries().unwrap().into_iter().flat_map(|entry| entry.files);
        let name = |file: SavedFile| file.path.0.strip_prefix(&self.fixture.project).unwrap().display().to_string();
        let mut names: Vec<String> = files.map(name).collect();
        names.sort();
        names
    }
}

#[test]
fn of_a_tree_only_what_git_cannot_bring_back_is_saved() {
    let bench = Bench::new();
    bench.delete(&["src", "notes", "services", "docs", "target", "node_modules", "dist/app.js", "missing"]).unwrap();
    assert_eq!(bench.saved(), ["notes/ideas.md", "services/web/.env.local", "src/main.rs"]);
}

#[test]
fn build_output_alone_makes_no_store() {
    let bench = Bench::new();
    bench.delete(&["target/debug", "node_modules/left/index.js", "src/__pycache__"]).unwrap();
    assert!(!bench.home().saved().exists());
}

#[test]
fn a_small_ignored_folder_is_saved_and_a_large_one_is_not() {
    let bench = Bench::new();
    bench.fixture.sh("printf 'mine/\\nbulk/\\n' >> .git/info/exclude; mkdir -p mine/deep bulk; echo a > mine/deep/a");
    bench.fixture.sh("cd bulk && touch $(seq 201)");
    bench.delete(&["mine/deep", "bulk"]).unwrap();
    assert_eq!(bench.saved(), ["mine/deep/a"]);
}

#[test]
fn a_linked_worktree_and_a_nested_repository_keep_their_work() {
    let bench = Bench::new();
    bench.fixture.sh("git init -q --template= inner && cd inner && echo a > a && git add a && git commit -qm a");
    bench.delete(&[".claude/worktrees/agent-1", "inner"]).unwrap();
    let saved = bench.saved();
    assert_eq!(saved[..2], [".claude/worktrees/agent-1/src/lib.rs", "inner/.git/COMMIT_EDITMSG"]);
    assert!(saved.contains(&"inner/a".to_owned()));
}

#[test]
fn a_discard_saves_the_staged_version_too() {
    let bench = Bench::new();
    bench.fixture.sh("echo staged > README.md && git add README.md && echo later > README.md");
    bench.save(vec![Effect::Discard { paths: vec![bench.fixture.project.join("README.md")], whole: true }]).unwrap();
    let files = bench.store().entries().unwrap().remove(0).files;
    let found: Vec<_> = files.iter().map(|file| (bench.store().load(file.blob).unwrap(), file.staged)).collect();
    assert_eq!(found, [(b"later\n".to_vec(), false), (b"staged\n".to_vec(), true)]);
}

#[test]
fn a_dropped_branch_is_packed_and_a_moved_one_is_only_noted() {
    let bench = Bench::new();
    let rewrite = |name: &str| Effect::Rewrite { worktree: bench.fixture.project.clone(), reference: name.into() };
    bench.save(vec![rewrite("HEAD"), rewrite("refs/heads/missing")]).unwrap();
    bench.save(vec![rewrite("refs/stash"), Effect::Act { hazard: Hazard::GitDrop, what: String::new() }]).unwrap();
    let tips: Vec<SavedTip> = bench.store().entries().unwrap().into_iter().flat_map(|entry| entry.tips).collect();
    assert_eq!(format!("{}\n{}\n", tips[0].object, tips[1].object), bench.fixture.sh("git rev-parse stash HEAD"));
    assert!(bench.store().load(tips[0].pack.unwrap()).unwrap().starts_with(b"PACK"));
    assert_eq!((tips.len(), tips[1].pack), (2, None));
}

#[test]
fn too_large_a_loss_is_refused_unless_git_holds_it() {
    let mut bench = Bench::new();
    bench.config.max_call_mib = 1;
    bench.fixture.write("big", vec![1; 2 << 20]);
    assert!(bench.delete(&["big"]).unwrap_err().0.ends_with("too large, at over 1 MiB"));
    bench.fixture.sh("git add big && git commit -qm big");
    bench.delete(&["big"]).unwrap();
}

#[test]
fn the_store_is_private_and_holds_equal_content_once() {
    let bench = Bench::new();
    for paths in [&[".env", ".envrc"][..], &[".env", ".envrc"], &[".dev.vars"]] {
        bench.delete(paths).unwrap();
    }
    assert_eq!(bench.saved(), [".dev.vars", ".env", ".envrc"]);
    let blobs: Vec<_> = fs::read_dir(bench.home().saved().join("blobs")).unwrap().map(Result::unwrap).collect();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((blobs.len(), mode(&blobs[0].path()), mode(&bench.home().saved())), (1, 0o600, 0o700));
}

#[test]
fn the_oldest_entries_go_when_the_store_is_full_or_they_are_too_old() {
    let mut bench = Bench::new();
    bench.config.max_store_mib = 1;
    for name in ["a", "b", "c"] {
        bench.fixture.write(name, name.repeat(400 << 10));
        bench.delete(&[name]).unwrap();
        std::thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(bench.saved(), ["b", "c"]);
    bench.config.keep = Span(Duration::ZERO);
    bench.delete(&[".env"]).unwrap();
    assert_eq!(bench.saved(), [".env"]);
    assert_eq!(fs::read_dir(bench.home().saved().join("blobs")).unwrap().count(), 1);
}

#[test]
fn a_name_that_is_not_utf8_survives_json() {
    use std::os::unix::ffi::OsStrExt;
    let path = RawPath(std::ffi::OsStr::from_bytes(b"/caf\xe9").into());
    assert_eq!(serde_json::from_str::<RawPath>(&serde_json::to_string(&path).unwrap()).unwrap(), path);
}
