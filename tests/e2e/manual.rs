//! The guided pages of the manual show real output. `UPDATE_MANUAL=1` writes it into them again.
//!
//! A `console` block's commands are run. What happens between blocks stands in comments: `agent edits: OLD => NEW` for
//! the workflow, `agent tries: COMMAND` for one that is stopped, `agent runs: COMMAND` and `person runs: COMMAND`.

use std::path::Path;

use approvald_fixture::Fixture;
use approvald_schema::Digest;
use serde_json::{Value, json};

use crate::sandbox::{CI, Sandbox, text, with};
use crate::steady::announce;

const SESSION: &str = "3f2a9c10";
const SHORTEST_ID: usize = 10;

struct Reader {
    sandbox: Sandbox,
    /// The real ids, in the order in which they were first printed.
    ids: Vec<String>,
    /// The stand-in for the last record's number that was printed.
    records: u32,
}

impl Reader {
    fn new() -> Self {
        let sandbox = Sandbox::start_with(Fixture::clean(), "wait = '0s'");
        std::fs::copy(&sandbox.key, sandbox.state.join("keys/approver")).unwrap();
        Self { sandbox, ids: Vec::new(), records: 11 }
    }

    /// The page, with the output that its commands give.
    fn follow(&mut self, page: &str) -> String {
        let (mut written, mut is_in_block) = (String::new(), false);
        for line in page.lines() {
            is_in_block &= line != "```";
            if let Some(command) = line.strip_prefix("$ ").filter(|_| is_in_block) {
                written += &format!("{line}\n{}", self.output_of(command));
            } else if !is_in_block {
                line.strip_prefix("<!-- ")
                    .and_then(|it| it.strip_suffix(" -->"))
                    .into_iter()
                    .for_each(|it| self.play(it));
                written += &format!("{line}\n");
                is_in_block = line == "```console";
            }
        }
        written
    }

    fn play(&self, step: &str) {
        let sandbox = &self.sandbox;
        match step.split_once(": ").unwrap() {
            ("person runs", command) => _ = sandbox.sh(command),
            ("agent runs", command) => self.call(&sandbox.pre_bash(command), || _ = sandbox.sh(command)),
            ("agent tries", command) => self.call(&sandbox.pre_bash(command), || panic!("{command} was let through")),
            ("agent edits", edit) => {
                let (old, new) = edit.split_once(" => ").unwrap();
                self.call(&sandbox.pre_edit(CI, old, new), || sandbox.write(CI, sandbox.read(CI).replace(old, new)));
            }
            _ => panic!("no such step: {step}"),
        }
    }

    fn call(&self, call: &Value, run: impl FnOnce()) {
        let call = with(call, json!({"session_id": SESSION}));
        match self.sandbox.send(&call).decision.as_str() {
            "deny" => return,
            "pass" => announce(&self.sandbox, &call),
            _ => {}
        }
        run();
        announce(&self.sandbox, &with(&call, json!({"hook_event_name": "PostToolUse", "tool_response": {}})));
    }

    fn output_of(&mut self, command: &str) -> String {
        let words: Vec<String> = shlex::split(command).unwrap().into_iter().skip(1).map(|it| self.real(it)).collect();
        let output = self.sandbox.run(&words.iter().map(String::as_str).collect::<Vec<_>>());
        assert!(output.status.success(), "{command}: {}{}", text(&output.stdout), text(&output.stderr));
        let said = text(&output.stdout).replace(self.sandbox.project.to_str().unwrap(), "/home/dev/shop");
        let said = said.replace(self.sandbox.state.to_str().unwrap(), "/home/dev/.local/share/approvald");
        said.lines().map(|line| self.steadied(line).trim_end().to_owned() + "\n").collect()
    }

    /// For the start of an id on the page.
    fn real(&self, word: String) -> String {
        let index = (0..self.ids.len()).find(|index| word.len() == 4 && stand_in(*index).starts_with(&word));
        index.map_or(word, |index| self.ids[index].clone())
    }

    /// With what differs from run to run replaced.
    fn steadied(&mut self, line: &str) -> String {
        let words: Vec<&str> = line.split(' ').collect();
        let mut steady = Vec::new();
        for (at, word) in words.iter().enumerate() {
            let core = word.trim_matches(|letter: char| !letter.is_alphanumeric());
            let replacement = if words.get(at + 1) == Some(&"s") && core.parse::<u32>().is_ok() {
                // A column of ages is aligned to the right.
                steady.extend((core.len() > 1 && at > 0 && words[at - 1].is_empty()).then(String::new));
                "4".to_owned()
            } else if core.len() >= SHORTEST_ID && core.chars().all(|letter| letter.is_ascii_hexdigit()) {
                stand_in(self.index_of(core))[..core.len()].to_owned()
            } else if at > 0 && words[at - 1] == "record" && core.parse::<u32>().is_ok() {
                self.records += 1;
                self.records.to_string()
            } else if core.starts_with("20") && core.contains('T') && core.ends_with('Z') {
                "2026-05-01T09:12:44Z".to_owned()
            } else {
                core.to_owned()
            };
            steady.push(word.replacen(core, &replacement, 1));
        }
        steady.join(" ")
    }

    fn index_of(&mut self, id: &str) -> usize {
        let id = &id[..SHORTEST_ID];
        self.ids.iter().position(|known| known == id).unwrap_or_else(|| {
            self.ids.push(id.to_owned());
            self.ids.len() - 1
        })
    }
}

fn stand_in(index: usize) -> String {
    Digest::of(index.to_string()).to_string()
}

fn is_current(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name);
    let page = std::fs::read_to_string(&path).unwrap();
    let real = Reader::new().follow(&page);
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        return std::fs::write(&path, &real).unwrap();
    }
    assert!(real == page, "{name} is out of date; UPDATE_MANUAL=1 writes it again, as:\n{real}");
}

#[test]
fn the_first_hour_shows_real_output() {
    is_current("first-hour.md");
}

#[test]
fn the_recipe_for_debugging_ci_shows_real_output() {
    is_current("debugging-ci.md");
}
