//! A hub that lies never yields a grant. Each test ends by showing that the honest answer would have.

use approvald_schema::Digest;
use approvald_schema::sealed::Content;
use serde_json::{Value, json};

use super::double::Double;
use super::{Crew, PARK, TWO_FOR_WORKFLOWS, call, says};
use crate::sandbox::{CI, Sandbox};

/// `dev` and the colleagues each reach the hub through a double. The colleagues' double keeps their votes.
struct Plot {
    crew: Crew,
    before_dev: Double,
    before_colleagues: Double,
}

impl Plot {
    fn new() -> Self {
        let crew = Crew::apart(TWO_FOR_WORKFLOWS, PARK);
        let [before_dev, before_colleagues] = [(); 2].map(|()| Double::before(&[&crew.hubs[0].url]));
        crew.join(&crew.dev, "dev", &before_dev.url);
        for (machine, owner) in [(&crew.lead, "lead"), (&crew.backend, "backend")] {
            machine.signed(&["team", "leave"]);
            crew.join(machine, owner, &before_colleagues.url);
        }
        before_colleagues.hoard_votes();
        Self { crew, before_dev, before_colleagues }
    }

    fn vote(&self, colleague: &Sandbox, id: &str) -> Value {
        says(&colleague.signed(&["approve", id]), "has not collected it yet");
        self.before_colleagues.posted("votes").pop().unwrap()
    }

    fn both_vote(&self, id: &str) -> Value {
        json!([self.vote(&self.crew.backend, id), self.vote(&self.crew.lead, id)])
    }

    /// The machine refuses the last of these votes, saying so, and has as many grants as before.
    #[track_caller]
    fn is_refused(&self, votes: Value, saying: &str) {
        let grants = self.crew.dev.records("grant").len();
        self.before_dev.deliver("votes", votes);
        let upload = self.before_dev.posted("log").into_iter().rfind(|upload| upload["results"] != json!([])).unwrap();
        says(&upload["results"].as_array().unwrap().last().unwrap()["result"].to_string(), saying);
        assert_eq!(self.crew.dev.records("grant").len(), grants);
    }

    #[track_caller]
    fn honest_votes_pass(&self, id: &str) {
        self.before_colleagues.be_honest();
        self.before_dev.deliver("votes", self.both_vote(id));
        self.crew.make_edit();
        self.crew.dev.verifies();
    }

    fn versions(&self) -> Value {
        let url = format!("{}/v1/teams/{}/versions", self.crew.hubs[0].url, self.crew.id);
        serde_json::from_str(&call(&url, &self.crew.lead.authorization(), None).unwrap().1).unwrap()
    }
}

fn replace(text: &mut Value, old: &str, new: &str) {
    says(text.as_str().unwrap(), old);
    *text = json!(text.as_str().unwrap().replace(old, new));
}

#[test]
fn an_altered_request_is_not_signed_or_its_signatures_are_worthless() {
    let plot = Plot::new();
    let (crew, id) = (&plot.crew, plot.crew.park_edit());
    let harmless = crew.park(&crew.dev.pre_edit(CI, "cargo build", "cargo build --locked"));
    let url = format!("{}/v1/teams/{}/requests/{harmless}", crew.hubs[0].url, crew.id);
    let other: Value = serde_json::from_str(&call(&url, &crew.lead.authorization(), None).unwrap().1).unwrap();

    type Alter = fn(&mut Value, &Value);
    let alterations: [(&str, Alter); 5] = [
        ("content that is not what it sealed", |card, other| {
            card["request"]["content"] = other["request"]["content"].clone()
        }),
        ("some of its content is missing", |card, _| _ = card["request"]["content"].as_array_mut().unwrap().pop()),
        ("another request's", |card, other| card["request"] = other["request"].clone()),
        ("in place of", |card, other| *card = other.clone()),
        ("did not sign", |card, _| replace(&mut card["enrolment"]["statement"], "dev-laptop", "lead-laptop")),
    ];
    for (saying, alter) in alterations {
        let other = other.clone();
        plot.before_colleagues.lie(move |_, answer| {
            if answer.get("quorum").is_some() {
                alter(answer, &other);
            }
        });
        says(&crew.lead.refused(&["approve", &id]), saying);
    }
    assert!(plot.before_colleagues.posted("votes").is_empty());

    // It can show a stand-in of its own making, but then the signatures bind its own record and not the machine's.
    plot.before_colleagues.lie(move |_, card| {
        if card.get("quorum").is_some() {
            let record = |card: &Value, name: &str| {
                serde_json::from_str::<Value>(card[name]["record"].as_str().unwrap()).unwrap()
            };
            let hunk_of = |card: &Value| record(card, "request")["body"]["files"][0]["hunks"][0].clone();
            let mut quorum = record(card, "quorum");
            quorum["body"]["masked"] = json!([{"original": hunk_of(card), "shown": hunk_of(&other)}]);
            let contents: Vec<Content> = serde_json::from_value(other["request"]["content"].clone()).unwrap();
            let stand_in: Vec<Content> =
                contents.into_iter().filter(|it| json!(it.digest()) == hunk_of(&other)).collect();
            (card["quorum"]["record"], card["quorum"]["content"]) = (json!(quorum.to_string()), json!(stand_in));
        }
    });
    says(&crew.lead.ok(&["pending", &id]), "--locked");
    plot.is_refused(plot.both_vote(&id), "signed for another showing");
    plot.honest_votes_pass(&id);
}

#[test]
fn a_signature_cannot_be_repeated_moved_or_replayed() {
    let plot = Plot::new();
    let (crew, id) = (&plot.crew, plot.crew.park_edit());
    let harmless = crew.park(&crew.dev.pre_write(".github/workflows/new.yml", "name: new\n"));
    let [backends, leads] = [&crew.backend, &crew.lead].map(|colleague| plot.vote(colleague, &harmless));

    plot.is_refused(json!([backends, backends, backends]), "It still needs 1 more");
    assert_eq!(crew.dev.records("vote").len(), 1);
    let mut moved = leads.clone();
    replace(&mut moved["statement"], &harmless, &id);
    plot.is_refused(json!([moved]), "did not sign this statement");
    let mut renamed = backends.clone();
    renamed["approver"] = leads["approver"].clone();
    plot.is_refused(json!([renamed]), "did not sign this statement");

    // Votes for the same edit on a colleague's machine.
    crew.backend.send(&crew.backend.pre_edit(CI, "name: ci", "name: checks")).denies("parked");
    crew.backend.ok(&["team", "sync"]);
    let elsewhere = plot.vote(&crew.lead, crew.backend.pending()[0]["id"].as_str().unwrap());
    plot.is_refused(json!([elsewhere]), "signed for another machine");

    // Once the grant is used, the same edit is a new request, for which the old votes do nothing.
    let votes = plot.both_vote(&id);
    plot.before_dev.deliver("votes", votes.clone());
    crew.make_edit();
    crew.dev.sh(&format!("git checkout -q {CI}"));
    let again = crew.park_edit();
    plot.is_refused(votes, "Approved");
    crew.dev.send(&crew.edit()).denies("parked");
    plot.honest_votes_pass(&again);
}

#[test]
fn an_old_roster_is_not_gone_back_to_and_a_person_cannot_be_added() {
    let plot = Plot::new();
    let (crew, id) = (&plot.crew, plot.crew.park_edit());
    let (old_votes, first) = (plot.both_vote(&id), plot.versions());
    crew.publish(&crew.roster_without_backend(TWO_FOR_WORKFLOWS));
    crew.dev.await_version(2);

    plot.before_dev.deliver("versions", first.clone());
    plot.is_refused(json!([old_votes[0]]), "not in version 2");
    plot.is_refused(json!([old_votes[1]]), "signed under another version");
    let old = first.clone();
    plot.before_colleagues.lie(move |route, answer| {
        if route == "versions" {
            *answer = old.clone();
        }
    });
    says(
        &crew.lead.refused(&["team", "invite"]),
        "the hub sent version 1 of the roster, and this machine has seen version 2",
    );

    // A third version that brings `backend` back: unsigned, with the second's signatures, and signed by the newcomer.
    let second = plot.versions()[1].clone();
    let mut text: Value = serde_json::from_str(first[0]["version"].as_str().unwrap()).unwrap();
    (text["number"], text["prev"]) = (json!(3), json!(Digest::of(second["version"].as_str().unwrap())));
    let mut statement: Value = serde_json::from_str(second["signatures"][0]["statement"].as_str().unwrap()).unwrap();
    statement["act"]["version"] = json!(Digest::of(text.to_string()));
    let sign = |machine: &Sandbox| {
        let key = ssh_key::PrivateKey::from_openssh(machine.read(&machine.key)).unwrap();
        json!([approvald_log::ssh::sign(&key, statement.to_string()).unwrap()])
    };
    for signatures in [json!([]), second["signatures"].clone(), sign(&crew.backend), sign(&crew.dev)] {
        plot.before_dev.deliver("versions", json!([{"version": text.to_string(), "signatures": signatures}]));
        assert_eq!(crew.dev.records("team_version").len(), 2);
    }
    says(&crew.dev.daemon_log(), "the hub sent a roster that cannot be believed");
    crew.dev.send(&crew.edit()).denies("parked");

    plot.before_dev.deliver("versions", json!([{"version": text.to_string(), "signatures": sign(&crew.lead)}]));
    crew.dev.await_version(3);
    crew.dev.verifies();
}

#[test]
fn a_forked_log_grants_nothing_and_passes_no_audit() {
    let plot = Plot::new();
    let (crew, id) = (&plot.crew, plot.crew.park_edit());
    crew.name_in_project();
    plot.before_dev.lie(|route, answer| {
        if route == "log" {
            *answer = json!({"stored": false, "size": 9999, "unfinished": []});
        }
    });
    crew.dev.send(&crew.dev.pre_bash("npm publish")).denies("parked");
    crew.dev.await_problem("the hub holds 9999 records");
    crew.dev.signed(&["approve", crew.dev.pending()[1]["id"].as_str().unwrap()]);
    crew.dev.send(&crew.dev.pre_bash("npm publish")).allows();
    assert!(crew.dev.send(&crew.edit()).denies("parked").text.contains("9999"));
    plot.before_dev.be_honest();
    plot.honest_votes_pass(&id);

    let (checkout, liar) = (crew.checkout(), Double::before(&[&crew.hubs[0].url]));
    checkout.exits(0, &["--strict", "--hub", &liar.url], "1 approved");
    liar.lie(|_, answer| {
        let entries = answer.as_array_mut().into_iter().flatten();
        for entry in
            entries.filter(|entry| entry["record"].as_str().is_some_and(|it| it.contains("\"kind\":\"request\"")))
        {
            replace(&mut entry["record"], "\"s1\"", "\"s2\"");
        }
    });
    checkout.exits(1, &["--strict", "--hub", &liar.url], "was left out: record");
}
