//! Two agents and a person make random changes. Each change must be in the log, and no content may be lost.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use approvald_log::Reader;
use approvald_schema::hunk::{FileData, Mode, apply};
use approvald_schema::record::{Body, Outcome};

use super::*;

const FILES: [&str; 4] = [CI, ".github/workflows/deep/cd.yml", ".git/hooks/pre-push", "web/.env"];

type Content = Option<String>;

struct Model {
    sandbox: Sandbox,
    random: fastrand::Rng,
    /// Each agent's running call, and the file that it was handed.
    calls: [Option<(Value, Option<&'static str>)>; 2],
    /// For each file, the last write to it, until the guard must have judged that.
    unjudged: BTreeMap<&'static str, String>,
    /// Every write that no other write overtook before the guard had to judge it.
    judged: BTreeSet<String>,
    /// For each file, what a person wrote while no call was running, until anyone writes or answers again.
    persons: BTreeMap<&'static str, Content>,
    story: Vec<String>,
}

impl Model {
    fn now(&self, file: &str) -> Content {
        fs::read_to_string(self.sandbox.project.join(file)).ok()
    }

    fn write(&mut self, who: &str, file: &'static str) -> Content {
        let content = (self.random.u8(..5) > 0).then(|| format!("{who} wrote {file} at step {}\n", self.story.len()));
        self.story.push(format!("{who}: {file} = {content:?}"));
        self.unjudged.remove(file);
        self.persons.remove(file);
        // Replaced in one step, so that the guard never sees half of it.
        let (path, draft) = (self.sandbox.project.join(file), self.sandbox.home.join("draft"));
        match &content {
            Some(text) => {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(&draft, text).and_then(|()| fs::rename(draft, path)).unwrap();
                self.unjudged.insert(file, text.clone());
            }
            None => _ = fs::remove_file(path),
        }
        content
    }

    fn step(&mut self) {
        let (agent, file) = (self.random.usize(..2), FILES[self.random.usize(..FILES.len())]);
        match (self.random.u8(..10), self.calls[agent].clone()) {
            (0..=1, _) => {
                let content = self.write("the person", file);
                if self.calls.iter().all(Option::is_none) {
                    self.persons.insert(file, content);
                }
            }
            (2, _) => self.answer(),
            (_, None) => {
                let handed = self.random.bool().then_some(file);
                let command = handed.map_or(OPAQUE.to_owned(), |file| format!("./fix {file}"));
                self.story.push(format!("agent {agent} begins {command}"));
                let pre = with(&self.sandbox.pre_bash(&command), json!({"session_id": format!("agent-{agent}")}));
                self.calls[agent] = Some((self.sandbox.begin(pre), handed));
            }
            (3..=6, Some((_, handed))) => _ = self.write(&format!("agent {agent}"), handed.unwrap_or(file)),
            (_, Some(_)) => self.end(agent),
        }
        for (file, content) in &self.persons {
            assert_eq!(&self.now(file), content, "a person's edit was reverted: {:#?}", self.story);
        }
    }

    fn end(&mut self, agent: usize) {
        let Some((pre, _)) = self.calls[agent].take() else { return };
        self.story.push(format!("agent {agent} ends"));
        self.sandbox.post(&pre);
        if self.calls.iter().all(Option::is_none) {
            self.judged.extend(std::mem::take(&mut self.unjudged).into_values());
        }
    }

    fn answer(&mut self) {
        let Some(request) = self.random.choice(self.sandbox.pending()) else { return };
        let verb = if self.random.bool() { "approve" } else { "deny" };
        self.story.push(format!("the person: {verb} {}", request["headline"]));
        let answered =
            self.sandbox.run(&[verb, request["id"].as_str().unwrap(), "--key", self.sandbox.key.to_str().unwrap()]);
        let said = text(&answered.stdout) + &text(&answered.stderr);
        assert_eq!(answered.status.success(), !said.contains("changed again"), "{said}");
        self.persons.clear();
    }

    /// Replays the log's changes over `files`. Returns all the content that they pass through.
    fn replay(&self, files: &mut BTreeMap<String, Option<FileData>>) -> BTreeSet<String> {
        let log = Reader::open(&self.sandbox.state.join("approvald.db")).unwrap();
        let mut seen = BTreeSet::new();
        for seq in 0..log.head().unwrap().size {
            let Body::Change(change) = log.get(seq).unwrap().record.body else { continue };
            for file in change.files.iter().filter(|file| FILES.iter().any(|name| file.path.ends_with(name))) {
                let hunks: Vec<_> = file.hunks.iter().map(|hunk| log.unseal(hunk).unwrap().unwrap().0.change).collect();
                let state = files.get_mut(&file.path).unwrap();
                match apply(state.as_ref(), &hunks) {
                    Some(next) => *state = next,
                    // Keeping what is already in place records it again, from where the question began.
                    None => assert_eq!(change.outcome, Outcome::Kept, "record {seq} skips a change: {:#?}", self.story),
                }
                let text = state.as_ref().map(|data| String::from_utf8(data.bytes.clone()).unwrap());
                seen.extend(text);
            }
        }
        seen
    }
}

fn play(seed: u64, policy: &str) {
    let (sandbox, random) = (configured(policy), fastrand::Rng::with_seed(seed));
    let (calls, unjudged, judged, persons, story) = Default::default();
    let mut model = Model { sandbox, random, calls, unjudged, judged, persons, story };
    let picture = |model: &Model| -> BTreeMap<String, Option<FileData>> {
        let data = |path: &std::path::Path| {
            let mode = Mode(std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).ok()?));
            Some(FileData { bytes: fs::read(path).ok()?, mode })
        };
        FILES
            .iter()
            .map(|file| model.sandbox.project.join(file))
            .map(|path| (path.display().to_string(), data(&path)))
            .collect()
    };
    let mut files = picture(&model);
    model.sandbox.look();
    (0..120).for_each(|_| model.step());
    (0..2).for_each(|agent| model.end(agent));
    model.sandbox.look();

    let logged = model.replay(&mut files);
    assert_eq!(files, picture(&model), "the log does not lead to the tree: {:#?}", model.story);
    assert!(
        model.judged.len() > 3 && model.judged.is_subset(&logged),
        "a change is not in the log: {:#?}",
        model.story
    );

    // Whatever approvald replaced is in the store: each of its writes starts from content that is saved.
    let log = Reader::open(&model.sandbox.state.join("approvald.db")).unwrap();
    let blobs = fs::read_dir(model.sandbox.state.join("saved/blobs")).unwrap();
    let saved: BTreeSet<Vec<u8>> = blobs.map(|blob| fs::read(blob.unwrap().path()).unwrap()).collect();
    let mut displaced = 0;
    for seq in 0..log.head().unwrap().size {
        let Body::Change(change) = log.get(seq).unwrap().record.body else { continue };
        for hunk in change.files.iter().flat_map(|file| &file.hunks).filter(|_| change.outcome == Outcome::Restored) {
            let gone = match log.unseal(hunk).unwrap().unwrap().0.change {
                approvald_schema::hunk::Change::Lines(lines) => lines.removed,
                approvald_schema::hunk::Change::Delete { content, .. } => content,
                _ => continue,
            };
            assert!(saved.contains(&gone.0), "record {seq} displaced bytes that are not saved: {:#?}", model.story);
            displaced += 1;
        }
    }
    assert!(displaced > 0);
    model.sandbox.ok(&["log", "verify"]);
}

#[test]
fn every_change_is_accounted_for_and_every_displaced_byte_is_recoverable() {
    for seed in 0..4 {
        play(seed, if seed % 2 == 0 { "" } else { "on_breach = \"restore\"" });
    }
}
