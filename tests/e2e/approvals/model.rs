//! Two agents and a person act in random order against the real daemon, which is restarted and killed among them.
//!
//! After each step a plain model of what was approved is held against three promises: an approval covers exactly what
//! was shown, once; every change to the guarded file is in the log; and what is said to have happened, happened.
//! `MODEL_SEEDS=100..200 cargo test --test e2e approvals::model` plays other seeds.

use std::cell::Cell;
use std::collections::BTreeSet;

use approvald_fixture::Fixture;
use approvald_log::Reader;
use approvald_schema::hunk::{FileData, Mode, apply};
use approvald_schema::record::{Accounting, Body};
use serde_json::{Value, json};

use super::id;
use crate::sandbox::{CI, Heard, Sandbox, text, with};
use crate::steady::announce;

const STEPS: usize = 60;
const LINES: usize = 8;
const PUBLISH: &str = "cargo publish";
const PUSH: &str = "git push --force origin main";

#[derive(Clone, Debug, PartialEq)]
enum Act {
    Command(&'static str),
    /// Every line that is ever written is unique.
    Edit {
        old: String,
        new: String,
    },
}

/// Leave to do one thing once.
#[derive(Debug)]
struct Approval {
    act: Act,
    request: String,
    /// The commit that the card showed, for a push.
    head: Option<String>,
    by_second: bool,
    /// A running edit holds it.
    reserved: bool,
}

#[derive(Default)]
struct Agent {
    /// What it has been denied, and may try again.
    wishes: Vec<Act>,
    /// An allowed edit that has not ended.
    running: Option<(Value, Act)>,
    /// How often the file had been written when that began.
    writes_before: usize,
    /// The notes of denials that it has yet to hear.
    owed: BTreeSet<String>,
}

struct World {
    sandbox: Sandbox,
    second: String,
    random: fastrand::Rng,
    agents: [Agent; 2],
    approvals: Vec<Approval>,
    /// Who signed the standing allow of `PUBLISH`, if there is one: true for the second approver.
    standing: Option<bool>,
    /// The lines that agents and approvald wrote under grants.
    granted: BTreeSet<String>,
    /// How often the file has been written.
    writes: Cell<usize>,
    story: Vec<String>,
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.story.join("\n"));
        }
    }
}

fn first_content() -> String {
    (0..LINES).map(|line| format!("key{line}: first;\n")).collect()
}

impl World {
    fn new(seed: u64) -> Self {
        let fixture = Fixture::clean();
        fixture.write(CI, first_content());
        fixture.sh("git commit -qam lines && git remote add origin https://git.example.com/shop.git");
        let sandbox = Sandbox::start_with(fixture, "wait = '0s'");
        let second = sandbox.keygen("second");
        sandbox.signed(&["approver", "add", &format!("{second}.pub")]);
        let (random, story) = (fastrand::Rng::with_seed(seed), vec![format!("seed {seed}")]);
        let (agents, approvals, standing, granted, writes) = Default::default();
        let world = Self { sandbox, second, random, agents, approvals, standing, granted, writes, story };
        world.let_the_guard_look();
        world
    }

    fn step(&mut self) {
        let agent = self.random.usize(..2);
        let is_quiet = self.agents.iter().all(|agent| agent.running.is_none());
        match self.random.u8(..40) {
            0..14 if self.agents[agent].running.is_some() => self.finish_edit(agent),
            0..14 => {
                let act = self.next_wish(agent);
                self.attempt(agent, &act);
            }
            14..25 => self.answer(),
            25..27 => self.revoke_grant(),
            27 => self.revoke_second_approver(),
            28 => self.toggle_standing(),
            29..31 if is_quiet => self.person_edits(),
            31..33 if is_quiet => self.script_edits(),
            33 => self.person_commits(),
            34..36 if self.agents[agent].running.is_none() => self.leave(agent),
            36 => self.restart("restart", Sandbox::stop),
            37..40 => self.restart("kill", Sandbox::kill),
            _ => self.listen(agent),
        }
        self.check_grants();
        if self.agents.iter().all(|agent| agent.running.is_none()) {
            self.check_changes();
        }
    }

    fn event(&self, agent: usize, event: &Value) -> Value {
        with(event, json!({"session_id": format!("agent-{agent}")}))
    }

    fn new_edit(&mut self, who: &str) -> (String, String) {
        let line = self.random.usize(..LINES);
        let old = self.sandbox.read(CI).lines().nth(line).unwrap().to_owned();
        (old, format!("key{line}: {who} at {};", self.story.len()))
    }

    fn is_possible(&self, act: &Act) -> bool {
        !matches!(act, Act::Edit { old, .. } if !self.sandbox.read(CI).contains(old))
    }

    fn next_wish(&mut self, agent: usize) -> Act {
        let wishes: Vec<Act> =
            self.agents.iter().flat_map(|it| &it.wishes).filter(|act| self.is_possible(act)).cloned().collect();
        match self.random.u8(..10) {
            0..4 if !wishes.is_empty() => self.random.choice(wishes).unwrap(),
            0..5 => Act::Command(PUBLISH),
            5 => Act::Command(PUSH),
            _ => {
                let (old, new) = self.new_edit(&format!("agent {agent}"));
                Act::Edit { old, new }
            }
        }
    }

    fn head(&self) -> String {
        self.sandbox.read(".git/refs/heads/main")[..12].to_owned()
    }

    /// Returns the hook's decision.
    fn attempt(&mut self, agent: usize, act: &Act) -> String {
        let call = self.event(
            agent,
            &match act {
                Act::Command(command) => self.sandbox.pre_bash(command),
                Act::Edit { old, new } => self.sandbox.pre_edit(CI, old, new),
            },
        );
        let heard = self.sandbox.send(&call);
        self.story.push(format!("agent {agent} tries {act:?}: {}: {}", heard.decision, heard.text));
        self.take_in(agent, &heard);

        let head = self.head();
        let covers =
            |it: &Approval| it.act == *act && !it.reserved && it.head.as_ref().is_none_or(|shown| *shown == head);
        // Of two approvals for one act the daemon may take either, as when the person has edited beside the first.
        let free = self.free_grants();
        let taken = self.approvals.iter().position(|it| covers(it) && !free.contains(&it.request));
        let approval = taken.or_else(|| self.approvals.iter().position(covers));
        let is_standing = *act == Act::Command(PUBLISH) && self.standing.is_some();
        assert_eq!(heard.decision == "pass", is_standing, "only a standing allow passes a gated call");
        match (heard.decision.as_str(), act, approval) {
            ("allow", _, None) => panic!("allowed with no approval"),
            ("allow", Act::Edit { .. }, Some(index)) => {
                self.approvals[index].reserved = true;
                self.agents[agent].writes_before = self.writes.get();
                self.agents[agent].running = Some((call, act.clone()));
                return heard.decision;
            }
            ("allow", _, Some(index)) => _ = self.approvals.remove(index),
            // An unsettled change is a reason that the card did not show.
            ("deny", Act::Command(PUSH), Some(_)) if self.has_unsettled_change() => return heard.decision,
            ("deny", Act::Command(_), Some(_)) => panic!("an approved command was denied"),
            ("deny", ..) => {
                self.agents[agent].wishes.push(act.clone());
                return heard.decision;
            }
            _ => {}
        }
        let after = self.sandbox.post(&call);
        self.take_in(agent, &after);
        heard.decision
    }

    fn has_unsettled_change(&self) -> bool {
        self.sandbox.pending().iter().any(|card| card["topic"] == "unattributed")
    }

    fn finish_edit(&mut self, agent: usize) {
        let Some((call, act @ Act::Edit { .. })) = self.agents[agent].running.take() else { return };
        let writes = self.is_possible(&act) && self.random.u8(..5) > 0;
        self.story.push(format!("agent {agent} ends {act:?}, written: {writes}"));
        let held = self.approvals.iter().position(|it| it.act == act && it.reserved);
        if let (true, Act::Edit { old, new }) = (writes, &act) {
            self.replace(old, new);
            self.granted.insert(new.clone());
            held.map(|index| self.approvals.remove(index));
        } else if let Some(index) = held.filter(|_| self.agents[agent].writes_before != self.writes.get()) {
            // A grant is given back only if nothing touched the file meanwhile.
            self.approvals.remove(index);
        } else if let Some(index) = held {
            self.approvals[index].reserved = false;
        }
        let event = if writes { "PostToolUse" } else { "PostToolUseFailure" };
        let heard = self.sandbox.send(&with(&call, json!({"hook_event_name": event, "tool_response": {}})));
        self.take_in(agent, &heard);
    }

    /// In one step, so that the guard never sees half of it.
    fn replace(&self, old: &str, new: &str) {
        self.writes.set(self.writes.get() + 1);
        self.sandbox.write("../draft", self.sandbox.read(CI).replace(old, new));
        std::fs::rename(self.sandbox.home.join("draft"), self.sandbox.project.join(CI)).unwrap();
    }

    /// Each promise in a reply must be backed by an approval.
    fn take_in(&mut self, agent: usize, heard: &Heard) {
        self.agents[agent].owed.retain(|note| !heard.text.contains(note));
        assert!(!heard.text.contains("breach"), "{}", heard.text);
        for notice in heard.text.lines().filter(|line| line.contains("it will pass, once")) {
            let is_backed = |it: &Approval| {
                notice.contains(&it.request[..12]) && it.head.as_ref().is_none_or(|shown| *shown == self.head())
            };
            assert!(self.approvals.iter().any(is_backed), "an empty promise: {notice}");
        }
    }

    fn listen(&mut self, agent: usize) {
        if self.agents[agent].running.is_none() {
            let stop = json!({"hook_event_name": "Stop", "stop_hook_active": false, "background_tasks": []});
            let heard = self.sandbox.send(&self.event(agent, &with(&self.sandbox.pre_bash("ls"), stop)));
            self.story.push(format!("agent {agent} hears: {}", heard.text));
            self.take_in(agent, &heard);
            assert_eq!(self.agents[agent].owed, BTreeSet::new(), "a denial's note was lost");
        }
    }

    fn leave(&mut self, agent: usize) {
        self.story.push(format!("agent {agent} leaves"));
        let end = with(&self.sandbox.pre_bash("ls"), json!({"hook_event_name": "SessionEnd"}));
        announce(&self.sandbox, &self.event(agent, &end));
    }

    fn answer(&mut self) {
        let Some(card) = self.random.choice(self.sandbox.pending()) else { return };
        let (yes, by_second, note) =
            (self.random.u8(..4) > 0, self.random.bool(), format!("note {};", self.story.len()));
        let key = if by_second { self.second.clone() } else { self.sandbox.key.display().to_string() };
        let before = self.sandbox.read(CI);
        let output = match yes {
            true => self.sandbox.run(&["approve", id(&card), "--key", &key]),
            false => self.sandbox.run(&["deny", id(&card), "--key", &key, "--note", &note]),
        };
        let said = text(&output.stdout) + &text(&output.stderr);
        self.story.push(format!(
            "the person says {yes} to {} {:?}{:?}: {said}",
            card["topic"],
            lines(&card, "added"),
            card["command"]
        ));
        assert_eq!(said.contains("approvald wrote"), self.sandbox.read(CI) != before, "what was said of the file");
        self.writes.set(self.writes.get() + usize::from(said.contains("approvald wrote")));
        assert_eq!(output.status.success(), !said.contains("failed"), "the exit code");
        let is_open = self.sandbox.pending().iter().any(|open| open["id"] == card["id"]);
        assert_eq!(is_open, said.contains("stays open"), "what was said of the request");
        if card["topic"] == "unattributed" || card["topic"] == "breach" {
            let unwanted = lines(&card, "added").into_iter().filter(|_| !yes && output.status.success());
            return unwanted
                .for_each(|line| assert!(!self.sandbox.read(CI).contains(&line), "{line} was not restored"));
        }
        assert!(output.status.success(), "a listed request can be answered");
        let agent = usize::from(card["session"] == "agent-1");
        let act = act_of(&card);
        assert!(act != Act::Command(PUBLISH) || self.standing.is_none(), "a card asked about a call that passes");
        if yes { self.approved(&card, agent, act, by_second, &said) } else { _ = self.agents[agent].owed.insert(note) }
    }

    fn approved(&mut self, card: &Value, agent: usize, act: Act, by_second: bool, said: &str) {
        if let (Act::Edit { new, .. }, true) = (&act, said.contains("approvald wrote")) {
            assert!(self.sandbox.read(CI).contains(new));
            self.granted.insert(new.clone());
            return;
        }
        let head = (act == Act::Command(PUSH)).then(|| self.head());
        assert!(head.as_ref().is_none_or(|head| card["parts"].to_string().contains(head)), "the card was out of date");
        self.approvals.push(Approval {
            act: act.clone(),
            request: id(card).to_owned(),
            head,
            by_second,
            reserved: false,
        });
        if said.contains("passes when it retries") && self.agents[agent].running.is_none() && self.random.bool() {
            assert_eq!(self.attempt(agent, &act), "allow", "the person was promised that it would pass");
        }
    }

    fn revoke_grant(&mut self) {
        let grants: Vec<Value> = serde_json::from_value(self.sandbox.json(&["grants", "--json"])).unwrap();
        let Some(grant) = self.random.choice(grants) else { return };
        self.story.push(format!("the person revokes the grant of {}", grant["request"]));
        self.sandbox.signed(&["grants", "revoke", id(&grant)]);
        self.approvals.retain(|approval| grant["request"] != approval.request);
    }

    fn revoke_second_approver(&mut self) {
        self.story.push("the second approver is revoked, and enrolled again".to_owned());
        self.sandbox.signed(&["approver", "revoke", id(&self.sandbox.json(&["approver", "list", "--json"])[1])]);
        self.sandbox.signed(&["approver", "add", &format!("{}.pub", self.second)]);
        self.approvals.retain(|approval| !approval.by_second);
        self.standing = self.standing.filter(|by_second| !by_second);
    }

    fn toggle_standing(&mut self) {
        if self.standing.take().is_some() {
            self.sandbox.signed(&["standing", "revoke", id(&self.sandbox.json(&["standing", "--json"])[0])]);
        } else {
            let by_second = *self.standing.insert(self.random.bool());
            let key = if by_second { self.second.as_str() } else { self.sandbox.key.to_str().unwrap() };
            self.sandbox.ok(&["standing", "allow", PUBLISH, "--key", key]);
        }
        self.story.push(format!("the standing allow is now {:?}", self.standing));
    }

    fn person_edits(&mut self) {
        let (old, new) = self.new_edit("the person");
        self.story.push(format!("the person writes {new}"));
        self.replace(&old, &new);
        self.let_the_guard_look();
        assert!(self.sandbox.read(CI).contains(&new), "the person's edit was reverted");
    }

    fn script_edits(&mut self) {
        let (old, new) = self.new_edit("a script");
        self.story.push(format!("a script writes {new}"));
        self.during_a_call(|| self.replace(&old, &new));
    }

    fn person_commits(&mut self) {
        self.story.push("the person commits".to_owned());
        self.sandbox.sh(&format!("git commit -q --allow-empty -m {}", self.story.len()));
    }

    fn restart(&mut self, how: &str, end: fn(&mut Sandbox)) {
        self.story.push(how.to_owned());
        end(&mut self.sandbox);
        self.sandbox.serve();
    }

    fn during_a_call(&self, act: impl FnOnce()) {
        let call = with(&self.sandbox.pre_bash("./build-all"), json!({"session_id": "bystander"}));
        announce(&self.sandbox, &call);
        act();
        announce(&self.sandbox, &with(&call, json!({"hook_event_name": "PostToolUse", "tool_response": {}})));
    }

    fn let_the_guard_look(&self) {
        self.during_a_call(|| {});
    }

    /// The requests whose grants no call has taken.
    fn free_grants(&self) -> BTreeSet<String> {
        let listed = self.sandbox.json(&["grants", "--json"]);
        let free = listed.as_array().unwrap().iter().filter(|grant| grant["reserved"] == 0);
        free.map(|grant| grant["request"].as_str().unwrap().to_owned()).collect()
    }

    /// The daemon holds no usable grant that the model lacks, and has lost none.
    fn check_grants(&self) {
        let expected = self.approvals.iter().filter(|it| !it.reserved).map(|it| it.request.clone());
        assert_eq!(self.free_grants(), expected.collect(), "{:#?}", self.approvals);
    }

    /// The log's changes lead to the file as it is, and exactly the lines that were written under grants are granted.
    fn check_changes(&self) {
        let log = Reader::open(&self.sandbox.state.join("approvald.db")).unwrap();
        let mut file = FileData { bytes: first_content().into_bytes(), mode: Mode::FILE };
        let mut granted = BTreeSet::new();
        for stored in log.records(0..u64::MAX).unwrap() {
            let Body::Change(change) = stored.unwrap().record.body else { continue };
            let hunks = change.files.iter().filter(|file| file.path.ends_with(CI)).flat_map(|file| &file.hunks);
            let hunks: Vec<_> = hunks.map(|hunk| log.unseal(hunk).unwrap().unwrap().0.change).collect();
            let Some(Some(next)) = apply(Some(&file), &hunks) else {
                // Keeping what is in place records it again, from where the question began.
                assert_eq!(change.outcome, Accounting::Kept, "a change is missing from the log");
                continue;
            };
            if change.outcome == Accounting::Granted {
                let (old, new) = (text(&file.bytes), text(&next.bytes));
                granted.extend(new.lines().filter(|line| !old.contains(line)).map(str::to_owned));
            }
            file = next;
        }
        assert_eq!(text(&file.bytes), self.sandbox.read(CI), "the log does not lead to the file");
        assert_eq!(granted, self.granted);
    }
}

fn lines(card: &Value, sign: &str) -> Vec<String> {
    let all = card["hunks"].as_array().unwrap().iter().flat_map(|hunk| hunk["lines"].as_array().unwrap());
    all.filter(|line| line["sign"] == sign).map(|line| line["text"].as_str().unwrap().to_owned()).collect()
}

fn act_of(card: &Value) -> Act {
    match [PUBLISH, PUSH].into_iter().find(|command| card["command"] == *command) {
        Some(command) => Act::Command(command),
        None => Act::Edit { old: lines(card, "removed").concat(), new: lines(card, "added").concat() },
    }
}

#[test]
fn approvals_changes_and_messages_hold_in_any_order_of_events() {
    let seeds = std::env::var("MODEL_SEEDS").unwrap_or_else(|_| "0..4".to_owned());
    let (first, end) = seeds.split_once("..").expect("MODEL_SEEDS is a range such as 100..200");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        for agent in 0..2 {
            world.finish_edit(agent);
            world.listen(agent);
        }
        world.check_changes();
        world.sandbox.ok(&["log", "verify"]);
    }
}
