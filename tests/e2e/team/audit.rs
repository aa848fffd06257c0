//! `audit` and `vouch` under a team.

use approvald_fixture::Fixture;
use serde_json::Value;

use super::{Crew, TWO_FOR_WORKFLOWS, renamed, says};
use crate::sandbox::{APPROVALD, CI, Sandbox, text};

/// A fresh clone, on a machine that has nothing of approvald's.
pub struct Checkout {
    pub fixture: Fixture,
    pub token: String,
}

impl Checkout {
    pub fn of(machine: &Sandbox) -> Self {
        let fixture = Fixture::clean();
        fixture.sh(&format!("git clone -q '{}' ~/clone", machine.project.display()));
        Self { fixture, token: String::new() }
    }

    /// The exit code and all the output of an audit of `base..HEAD`.
    pub fn audit(&self, options: &[&str]) -> (i32, String) {
        let mut audit = self.fixture.command(APPROVALD);
        audit.current_dir(self.fixture.home.join("clone")).env("APPROVALD_TOKEN", &self.token);
        let output = audit.args(["audit", "base..HEAD"]).args(options).output().unwrap();
        (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
    }

    #[track_caller]
    pub fn exits(&self, code: i32, options: &[&str], saying: &str) {
        let (exit, output) = self.audit(options);
        assert!(
            exit == code && output.contains(saying),
            "{options:?} exited {exit}, and should say {saying:?}:\n{output}"
        );
    }

    /// Passes with the receipt whole, and fails with any one vote taken out of it.
    #[track_caller]
    pub fn needs_each_vote(&self, machine: &Sandbox) {
        machine.ok(&["log", "receipts", "base..HEAD"]);
        let receipt =
            machine.sh("git show $(git for-each-ref --format='%(refname)' refs/approvald/receipts):receipt.json");
        let receipt: Value = serde_json::from_str(&receipt).unwrap();
        self.fixture.write("../whole.json", receipt.to_string());
        self.exits(0, &["--strict", "--log", "../whole.json"], "Passed");
        let is_vote = |record: &Value| record["entry"]["record"].as_str().unwrap().contains("\"kind\":\"vote\"");
        let votes: Vec<usize> =
            (0..).zip(receipt["records"].as_array().unwrap()).filter(|it| is_vote(it.1)).map(|it| it.0).collect();
        assert_eq!(votes.len(), 2);
        for vote in votes {
            let mut partial = receipt.clone();
            partial["records"].as_array_mut().unwrap().remove(vote);
            self.fixture.write("../partial.json", partial.to_string());
            self.exits(1, &["--strict", "--log", "../partial.json"], "the quorum is missing: it takes 2 of all");
        }
    }
}

impl Crew {
    /// A fresh clone of `dev`'s project with all of its work committed, and a token to audit it with.
    pub fn checkout(&self) -> Checkout {
        self.dev.sh("git diff --quiet || git commit -qam change");
        _ = self.dev.run(&["team", "sync"]);
        Checkout { token: self.lead.signed(&["team", "invite", "--audit"]), ..Checkout::of(&self.dev) }
    }
}

#[test]
fn a_fresh_clone_names_both_signers_from_the_hub_under_the_roster_of_that_time() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.name_in_project();
    crew.both_approve(&crew.park_edit());
    crew.make_edit();
    let mut checkout = crew.checkout();
    let from_hub = ["--strict", "--hub", &crew.hubs[1].url];
    checkout.exits(0, &from_hub, "by backend (SSH key) and lead (SSH key)");
    let report: Value = serde_json::from_str(&checkout.audit(&[&from_hub[..], &["--json"]].concat()).1).unwrap();
    assert_eq!(report["findings"][0]["signers"][1]["person"], "lead");
    checkout.needs_each_vote(&crew.dev);
    checkout.exits(1, &["--strict"], "is in none of the sources");

    // A colleague's machine asks its own hub.
    crew.backend.sh(&format!("git clone -q '{}' ~/clone", crew.dev.project.display()));
    let audit = crew
        .backend
        .approvald(&["audit", "base..HEAD", "--strict"])
        .current_dir(crew.backend.home.join("clone"))
        .output();
    assert!(audit.as_ref().unwrap().status.success(), "{audit:?}");

    crew.publish(&crew.roster_without_backend(TWO_FOR_WORKFLOWS));
    checkout.exits(0, &from_hub, "by backend (SSH key) and lead (SSH key)");

    checkout.token = crew.lead.signed(&["team", "invite"]);
    checkout.exits(2, &from_hub, "is for something else");
    checkout.token.clear();
    checkout.exits(2, &from_hub, "only members can read the hub");
}

#[test]
fn someone_who_leaves_the_team_gains_nothing_and_a_vouch_takes_the_same_quorum() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.name_in_project();
    crew.dev.signed(&["team", "leave"]);
    crew.dev.send(&crew.edit()).denies("parked");
    crew.dev.approve();
    crew.make_edit();
    let checkout = crew.checkout();
    checkout.fixture.write("../log.jsonl", crew.dev.ok(&["log", "export"]));
    let owner = format!("{}.pub", crew.dev.key.display());
    checkout.exits(1, &["--log", "../log.jsonl", "--approver", &owner], "the quorum is missing");
    crew.dev.signed(&["vouch", "base..HEAD", "--yes"]);
    says(&crew.dev.fails(&["audit", "base..HEAD"]), "the quorum is missing");

    crew.join(&crew.dev, "dev", &crew.hubs[0].url);
    let from_hub = ["--strict", "--hub", &crew.hubs[1].url];
    says(&crew.dev.refused(&["vouch", "base..HEAD", "--yes"]), "Needs       2 of all (backend, lead)");
    let id = crew.newest();
    says(&crew.backend.ok(&["pending"]), "Vouches for a commit that edits .github/workflows/ci.yml");
    crew.backend.signed(&["approve", &id]);
    checkout.exits(1, &from_hub, "the quorum is missing");
    says(&crew.lead.signed(&["approve", &id]), "An audit now accepts");
    checkout.exits(0, &from_hub, "vouched for");
    crew.dev.verifies();
}

#[test]
fn a_rule_holds_from_its_publishing_on_also_for_a_hand_edit_and_a_machine_that_never_heard_of_it() {
    let mut crew = Crew::start("");
    crew.name_in_project();
    crew.dev.send(&crew.edit()).denies("parked");
    crew.dev.approve();
    crew.make_edit();
    let early = crew.checkout();

    // The machine's copy of the hub is down, so it goes on under the old roster.
    crew.hubs[0].kill();
    crew.publish(&crew.roster(&format!("{TWO_FOR_WORKFLOWS}[policy]\nprotected = [\"docs/\"]\n")));
    let call = crew.dev.pre_edit(CI, "cargo test", "true");
    crew.dev.send(&call).denies("parked");
    crew.dev.approve();
    crew.dev.send(&call).allows();
    crew.dev.write(CI, renamed().replace("cargo test", "true"));
    crew.dev.post(&call).passes();
    crew.dev.sh("git commit -qam late");
    crew.hubs[0].resume();
    crew.dev.await_version(2);
    crew.dev.sh("echo more >> docs/faq.md && git commit -qam docs --date=now && GIT_COMMITTER_DATE='2099-01-01T00:00:00Z' git commit -q --amend --no-edit");

    let from_hub = ["--hub", &crew.hubs[1].url];
    early.exits(0, &[&from_hub[..], &["--strict"]].concat(), "1 approved");
    let (code, said) = crew.checkout().audit(&[&from_hub[..], &["--strict"]].concat());
    assert_eq!(code, 1, "{said}");
    ["approved     .github/workflows/ci.yml:1 ", "unaccounted  .github/workflows/ci.yml:9 ", "docs/faq.md"]
        .iter()
        .for_each(|it| says(&said, it));
}

#[test]
fn another_teams_quorum_counts_for_nothing() {
    let mut crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.name_in_project();
    let named = crew.checkout();
    crew.dev.signed(&["team", "leave"]);
    crew.dev.write(
        "../team.toml",
        crew.roster(&format!("{}self = true\n", TWO_FOR_WORKFLOWS.replace('2', "1")))
            .replace("\"leads\" }", "\"dev\" }"),
    );
    crew.id = super::first_id(&crew.dev.signed(&[
        "team",
        "publish",
        "../team.toml",
        "--new",
        "--hub",
        &crew.hubs[0].url,
        "--yes",
    ]));
    crew.join(&crew.dev, "dev", &crew.hubs[0].url);
    crew.dev.send(&crew.edit()).denies("parked");
    crew.dev.approve();
    crew.make_edit();
    crew.dev.sh("git commit -qam change");

    let checkout = Checkout { token: named.token, ..Checkout::of(&crew.dev) };
    checkout.fixture.write("../log.jsonl", crew.dev.ok(&["log", "export"]));
    checkout.exits(1, &["--log", "../log.jsonl"], "the quorum is missing");
    checkout.exits(0, &["--log", "../log.jsonl", "--strict", "--team", &crew.id], "by dev (SSH key)");
}
