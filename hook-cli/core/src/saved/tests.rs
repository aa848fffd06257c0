use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use approvald_fixture::Fixture;
use approvald_schema::config::Span;
use approvald_schema::effect::{Effect, Hazard, Part};
use approvald_schema::state::Shared;

use super::*;
use crate::situation::SituationBuilder;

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
        let builder = SituationBuilder::at(&self.home(), &self.fixture.project);
        let mut shared = Shared { user_home: self.fixture.home.clone(), ..Shared::clone(&builder.shared) };
        shared.config.saved = self.config.clone();
        let situation = Situation::new(&self.home(), SituationBuilder { shared: Arc::new(shared), ..builder });
        let assessment = Assessment { parts: vec![Part { effects, ..Part::default() }], ..Assessment::default() };
        before(&self.home(), &situation, &Call::shell("a command", &self.fixture.project), &assessment)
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
fn an_ignored_folder_is_output_only_if_a_tool_or_a_manifest_says_so() {
    let cases = [
        ("build", "true", true),
        ("out", "echo '{\"scripts\": {\"clean\": \"rm -rf outputs\"}}' > package.json", true),
        ("src/target", "true", true),
        ("target", "true", false),
        ("build", "touch CMakeLists.txt", false),
        ("obj", "touch shop.csproj", false),
        ("out", "echo '{\"compilerOptions\": {\"outDir\": \"./out\"}}' > tsconfig.json", false),
        ("coverage", "echo '{\"devDependencies\": {\"vitest\": \"1\"}}' > package.json", false),
        ("env", "touch env/pyvenv.cfg", false),
    ];
    for (folder, manifest, is_saved) in cases {
        let bench = Bench { fixture: Fixture::clean(), config: SavedConfig::default() };
        bench.fixture.sh(&format!("mkdir {folder}; touch {folder}/a; echo /{folder} >> .gitignore; {manifest}"));
        bench.delete(&[folder]).unwrap();
        assert_eq!(bench.saved(), Vec::from_iter(is_saved.then(|| format!("{folder}/a"))), "{manifest}");
    }
}

#[test]
fn a_guess_is_saved_as_far_as_is_cheap_and_never_asks() {
    let mut bench = Bench::new();
    bench.config.max_call_mib = 1;
    bench.fixture.write("notes/zbig", vec![1; 9 << 20]);
    bench.save(vec![Effect::Endanger { paths: vec![bench.fixture.project.join("notes")], certain: false }]).unwrap();
    assert_eq!(bench.saved(), ["notes/ideas.md"]);
}

#[test]
fn a_linked_worktree_and_a_nested_repository_keep_their_work() {
    let bench = Bench::new();
    bench.fixture.sh("git init -q --template= inner && cd inner && echo a > a && git add a && git commit -qm a");
    bench.delete(&[".claude/worktrees/agent-1", "inner"]).unwrap();
    let saved = bench.saved();
    let linked = [".claude/worktrees/agent-1/.git", ".claude/worktrees/agent-1/src/lib.rs"];
    assert_eq!(saved[..3], [linked[0], linked[1], "inner/.git/COMMIT_EDITMSG"]);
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
