//! Who counts, and what cannot stand in for them.

use approvald_fixture::{CI_YML, Fixture};
use serde_json::json;

use super::{Crew, PARK, TWO_FOR_WORKFLOWS, renamed, says};
use crate::inbox::phone::Phone;
use crate::sandbox::{CI, Heard, Sandbox, eventually, with};

const TWO_FOR_PUBLISHING: &str = "[[approvals]]\nclasses = [\"publish\"]\nrequire = [{ count = 2, of = \"all\" }]\n";

#[test]
fn two_colleagues_release_a_held_edit_once_and_neither_its_owner_nor_a_second_key_counts() {
    let mut crew = Crew::start_with(TWO_FOR_WORKFLOWS, "wait = \"5m\"");
    let call = crew.edit();
    let mut held = crew.dev.hold(&call);
    let id = crew.newest();

    let card = crew.backend.request();
    assert_eq!((&card["id"], &card["hunks"]), (&json!(id), &crew.dev.request()["hunks"]));
    assert_eq!((&card["team"]["machine"], &card["team"]["owner"]), (&json!("dev-laptop"), &json!("dev")));
    says(&crew.dev.refused(&["approve", &id]), "dev owns the machine, so their yes does not count");
    says(&crew.backend.fails(&["approve", &id, "--key", crew.dev.key.to_str().unwrap()]), "does not count");
    says(&crew.backend.signed(&["approve", &id[..8]]), "It still needs 1 more of all (lead)");
    says(&crew.backend.fails(&["approve", &id, "--key", &crew.second_key]), "a person counts once");
    says(&crew.lead.ok(&["pending"]), "Signed      backend");
    assert_eq!(held.try_wait().unwrap(), None);

    says(&crew.lead.signed(&["approve", &id]), "The agent was waiting, and has its answer");
    Heard::from(held).allows();
    crew.dev.write(CI, renamed());
    crew.dev.post(&call).passes();
    says(&crew.backend.refused(&["approve", &id]), "no longer open. Approved");
    assert!(crew.backend.pending().is_empty());

    crew.dev.restart();
    assert_eq!((crew.dev.records("grant").len(), crew.dev.json(&["grants", "--json"])), (1, json!([])));
    says(&crew.dev.ok(&["log", "show"]), "backend (SSH key) approved 1 hunk");
    crew.dev.verifies();
}

#[test]
fn votes_outlast_a_restart_and_one_denial_ends_the_request() {
    let mut crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.dev.send(&crew.edit()).denies("it needs 2 of all (backend, lead)");
    let id = crew.newest();
    crew.backend.signed(&["approve", &id]);
    crew.dev.restart();
    assert_eq!(crew.dev.request()["team"]["signed"], json!(["backend"]));
    says(&crew.lead.signed(&["deny", &id, "--note", "pin it first"]), "Denied");
    crew.dev.send(&crew.edit()).denies("pin it first");

    // The owner's yes does not count, but their no does.
    let id = crew.park(&crew.dev.pre_edit(CI, "name: ci", "name: other"));
    says(&crew.dev.signed(&["deny", &id]), "Denied");
    eventually("colleagues no longer see it", || crew.lead.pending().is_empty().then_some(()));
    assert!(crew.dev.records("grant").is_empty());
    crew.dev.verifies();
}

#[test]
fn a_hunk_is_granted_only_if_enough_people_approved_that_hunk() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    let both = crew.dev.pre_write(CI, &renamed().replace("cargo test", "true"));
    let id = crew.park(&both);
    let first = crew.dev.request()["hunks"][0]["id"].as_str().unwrap().to_owned();
    crew.backend.signed(&["approve", &id, "--hunk", &first]);
    crew.lead.signed(&["approve", &id]);
    assert_eq!(crew.dev.records("grant")[0]["hunks"], json!([first]));
    crew.dev.send(&both).denies("1 of the 2 hunks");
    crew.make_edit();

    let id = crew.park(&crew.dev.pre_write(CI, &CI_YML.replace("cargo test", "false")));
    let hunks = crew.dev.request()["hunks"].clone();
    crew.backend.signed(&["approve", &id, "--hunk", hunks[0]["id"].as_str().unwrap()]);
    says(
        &crew.lead.signed(&["approve", &id, "--hunk", hunks[1]["id"].as_str().unwrap()]),
        "too few of them can still say yes",
    );
    assert_eq!(crew.dev.records("grant").len(), 1);
    crew.dev.verifies();
}

#[test]
fn every_matching_entry_must_be_met_and_the_owner_counts_where_an_entry_says_so() {
    let crew = Crew::start(
        "[[approvals]]\npaths = [\".github/\"]\nrequire = [{ count = 2, of = \"all\" }]\nself = true\n\
         [[approvals]]\npaths = [\"**/ci.yml\"]\nrequire = [{ count = 1, of = \"leads\" }]\n",
    );
    let id = crew.park_edit();
    says(&crew.dev.signed(&["approve", &id]), "1 more of all (backend, lead) and 1 of leads (lead)");
    says(&crew.backend.signed(&["approve", &id]), "It still needs 1 of leads (lead).");
    crew.dev.send(&crew.edit()).denies("parked");
    crew.lead.signed(&["approve", &id]);
    assert_eq!(crew.dev.json(&["grants", "--json"])[0]["approver"], "dev and backend and lead");
    crew.make_edit();
    crew.dev.verifies();
}

#[test]
fn a_request_that_no_entry_matches_is_its_owners_alone_from_any_machine_of_theirs() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    let publish = |tag: &str| crew.dev.pre_bash(&format!("npm publish --tag {tag}"));
    let id = crew.park(&publish("one"));
    assert!(crew.lead.pending().is_empty());
    says(&crew.lead.refused(&["approve", &id]), "is not for lead to answer");
    says(&crew.lead.refused(&["deny", &id]), "is not for lead to answer");
    crew.dev.signed(&["approve", &id]);
    crew.dev.send(&publish("one")).allows();

    let other = Sandbox::start();
    let key = crew.dev.key.to_str().unwrap();
    says(
        &other.fails(&["team", "join", &crew.hubs[1].url, "--id", &crew.id, "--yes", "--key", key]),
        "one of its own approvers must sign",
    );
    other.signed(&["approver", "add", &format!("{key}.pub")]);
    other.ok(&["team", "join", &crew.hubs[1].url, "--id", &crew.id, "--yes", "--key", key]);
    let id = crew.park(&publish("two"));
    assert_eq!(other.request()["id"], id);
    other.ok(&["approve", &id, "--key", key]);
    crew.dev.send(&publish("two")).allows();
    crew.dev.verifies();
}

#[test]
fn no_standing_decision_elevation_role_profile_or_mode_gets_around_a_quorum() {
    let lax = "profile = \"unrestricted\"\nmode = \"observe\"\nalways_writable = [\"infra/\"]\n\
               [[rules]]\nwrite = \"infra/\"\naction = \"allow\"\n\
               [[rules]]\ncommand = \"npm publish *\"\naction = \"allow\"\n\
               [roles.ci]\nwrites = [\".github/\", \"infra/\"]\n";
    let infra = "[[approvals]]\npaths = [\"infra/\"]\nrequire = [{ count = 1, of = \"lead\" }]\n";
    for config in [PARK.to_owned(), format!("{PARK}\n{lax}")] {
        let crew = Crew::apart(&format!("{TWO_FOR_WORKFLOWS}{TWO_FOR_PUBLISHING}{infra}"), &config);
        let dev = &crew.dev;
        dev.write("infra/main.tf", "a\n");
        dev.send(&dev.pre_bash("ls")).passes();
        dev.signed(&["standing", "allow", "npm publish *"]);
        dev.signed(&["standing", "elevate", "--session", "s1", "--for", "1h"]);
        dev.signed(&["standing", "path", CI, "--write"]);
        let calls = [
            dev.pre_bash("npm publish --tag next"),
            crew.edit(),
            with(&dev.pre_edit(CI, "name: ci", "name: by-role"), json!({"agent_id": "a1", "agent_type": "ci"})),
            dev.pre_bash("sed -i s/ci/cd/ .github/workflows/ci.yml"),
            dev.pre_write("infra/main.tf", "b\n"),
            dev.pre_bash("rm -r infra"),
        ];
        for call in &calls[..2] {
            dev.send(call).passes();
            dev.post(call);
        }
        crew.join(dev, "dev", &crew.hubs[0].url);
        for call in calls
            .iter()
            .chain([&dev.pre_bash("rm -rf .github"), &dev.pre_bash("git mv .github/workflows/ci.yml ci.yml")])
        {
            dev.send(call).denies("parked").says("The team's roster says that it needs");
        }
        dev.send(&dev.pre_bash("cargo test")).passes();
    }
}

#[test]
fn no_exemption_gets_around_a_quorum() {
    let by_class = TWO_FOR_PUBLISHING.replace("publish", "write_protected");
    for rules in [TWO_FOR_WORKFLOWS, &by_class] {
        let crew = Crew::start_with(rules, &format!("{PARK}\nexempt = [\".github/workflows/\"]"));
        crew.dev.send(&crew.edit()).denies("it needs 2 of all");
        crew.dev.call("./fix .github/workflows/ci.yml", &format!("echo '      - run: more' >> {CI}"));
        assert_eq!(crew.dev.read(CI), CI_YML);
    }
}

#[test]
fn the_machines_own_passkey_and_an_approval_from_before_the_rule_do_not_count() {
    let crew = Crew::start("");
    let id = crew.park_edit();
    crew.dev.signed(&["approve", &id]);
    crew.publish(&crew.roster(TWO_FOR_WORKFLOWS));
    crew.dev.await_version(2);
    let id = crew.park_edit();

    let phone = Phone::paired(&crew.dev);
    let hunks = [crew.dev.request()["hunks"][0]["id"].clone()];
    let decision = json!({"decision": "approve", "request": id, "hunks": hunks, "until": approvald_schema::Time::now().0 + 600_000});
    phone.post("draft", json!({"decisions": [decision]})).is(409, "needs 2 of all");
    let mut statement: serde_json::Value =
        serde_json::from_str(&phone.draft(json!({"decision": "thaw", "session": null}))).unwrap();
    statement["decisions"] = json!([decision]);
    let statement = statement.to_string();
    phone
        .post("decide", json!({"statement": statement, "proof": phone.prove(&statement, 5)}))
        .is(409, "needs 2 of all");
    crew.dev.send(&crew.edit()).denies("parked");
    crew.dev.verifies();
}

#[test]
fn keeping_a_change_that_the_tree_guard_found_takes_the_quorum_and_restoring_it_does_not() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    let (dev, tampered) = (&crew.dev, format!("{CI_YML}      - run: more\n"));
    dev.write("../tampered", &tampered);
    dev.call("./fix .github/workflows/ci.yml", &format!("cat ../tampered > {CI}"));
    let id = crew.newest();
    assert_eq!((dev.request()["topic"].clone(), dev.read(CI)), (json!("breach"), CI_YML.to_owned()));
    says(&dev.refused(&["approve", &id]), "does not count");
    crew.backend.signed(&["approve", &id]);
    assert_eq!(dev.read(CI), CI_YML);
    says(&crew.lead.signed(&["approve", &id]), "approvald wrote .github/workflows/ci.yml");
    assert_eq!(dev.read(CI), tampered);

    dev.call("./build-all", &format!("echo '      - run: yet more' >> {CI}"));
    let id = crew.newest();
    says(&dev.refused(&["approve", &id]), "does not count");
    dev.signed(&["deny", &id]);
    assert_eq!(dev.read(CI), tampered);
    dev.verifies();
}

#[test]
fn an_entry_leaves_out_repositories_with_other_addresses_and_the_teams_policy_holds_everywhere() {
    let rules = format!(
        "{TWO_FOR_WORKFLOWS}repositories = [\"acme/shop\"]\n[policy]\nprotected = [\"docs/\"]\n\
                         [[policy.rules]]\ncommand = \"npm publish --dry *\"\naction = \"allow\"\n"
    );
    let crew = Crew::start(&rules);
    let dev = &crew.dev;
    dev.send(&dev.pre_write("docs/faq.md", "x\n")).denies("parked");
    dev.send(&dev.pre_bash("npm publish --dry now")).passes();
    for (number, (remote, needs_quorum)) in [
        ("", true),
        ("git@git.example.com:Acme/shop.git", true),
        ("https://git.example.com/acme/shop/", true),
        ("https://git.example.com/not-acme/shop.git", false),
    ]
    .into_iter()
    .enumerate()
    {
        let other = Fixture::clean();
        let top = dev.home.join(format!("clone-{number}"));
        dev.sh(&format!(
            "git clone -q '{}' '{}' && cd '{1}' && git remote remove origin",
            other.project.display(),
            top.display()
        ));
        if !remote.is_empty() {
            dev.sh(&format!("git -C '{}' remote add origin {remote}", top.display()));
        }
        let edit =
            dev.pre("Edit", json!({"file_path": top.join(CI), "old_string": "name: ci", "new_string": "name: x"}));
        let heard = dev.send(&with(&edit, json!({"cwd": top, "session_id": format!("in-{number}")})));
        assert_eq!(heard.denies("parked").text.contains("The team's roster"), needs_quorum, "{remote}");
    }
}

#[test]
fn secrets_stay_on_their_machine_and_colleagues_are_told_so() {
    let crew = Crew::start(&format!(
        "{TWO_FOR_PUBLISHING}[[approvals]]\npaths = [\".env\", \".github/\"]\nrequire = [{{ count = 1, of = \"lead\" }}]\n"
    ));
    let (dev, token) = (&crew.dev, format!("ghp_{}", "Zx9Qk2".repeat(6)));
    let secrets = [&token, "unguessable-value", "spelled-out-value"];
    for call in [
        dev.pre_bash(&format!("NPM_TOKEN={token} npm publish --otp {token}")),
        dev.pre_edit(CI, "cargo build", &format!("deploy {token}")),
        dev.pre_write(".env", "COLOUR=unguessable-value\n"),
        dev.pre_bash("echo COLOUR=spelled-out-value > .env"),
    ] {
        let id = crew.park(&call);
        let shown = crew.lead.ok(&["pending", &id, "--reveal"]);
        says(&shown, "masked or withheld on that machine");
        assert!(secrets.iter().all(|secret| !shown.contains(secret)), "{shown}");
    }
    crew.lead.signed(&["approve", dev.pending()[1]["id"].as_str().unwrap()]);
    dev.send(&dev.pre_edit(CI, "cargo build", &format!("deploy {token}"))).allows();

    dev.ok(&["team", "sync"]);
    let mut stored =
        crew.postgres.sql("SELECT entry, content FROM entries") + &crew.postgres.sql("SELECT report FROM requests");
    // Hunks hold their lines in base64.
    let words = stored.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c));
    let decoded: Vec<u8> =
        words.filter_map(|word| approvald_schema::Bytes::try_from(word.to_owned()).ok()).flat_map(|it| it.0).collect();
    stored += &String::from_utf8_lossy(&decoded);
    says(&stored, "- run: deploy ");
    secrets.iter().for_each(|secret| assert!(!stored.contains(secret), "{secret} is at the hub"));
    dev.verifies();
}

#[test]
fn review_shows_a_colleagues_request_and_moves_on_once_it_is_signed() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.park_edit();
    crew.lead.write("../keys.txt", "y\nq\n");
    let typed = std::fs::File::open(crew.lead.home.join("keys.txt")).unwrap();
    let output =
        crew.lead.approvald(&["review", "--key", crew.lead.key.to_str().unwrap()]).stdin(typed).output().unwrap();
    let shown = crate::sandbox::text(&output.stdout);
    for words in [
        "dev-laptop, whose owner is dev",
        "+ name: checks",
        "It still needs 1 more of all (backend)",
        "Waiting for requests",
    ] {
        says(&shown, words);
    }
}
