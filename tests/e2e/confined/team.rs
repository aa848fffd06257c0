//! What a confined program tries falls under a team's roster as a call's own words do.

use super::*;
use crate::team::{Crew, PARK, public, says};

#[test]
fn a_diverted_write_and_a_refused_read_take_the_quorum_whatever_was_allowed_before() {
    let rules = "[[approvals]]\nclasses = ['write_protected', 'read_secret']\nrequire = [{ count = 1, of = 'lead' }]\n";
    let (crew, sandbox) = (Crew::apart(rules, PARK), set_up("protected = ['docs/']"));
    let read = "cat ~/.aws/credentials";
    sandbox.runs_unread(read);
    sandbox.take_offer(1, "Always let ");
    assert_eq!(sandbox.runs_unread(read).out, KEY);

    let [placeholder, owner] = [&crew.dev.key, &sandbox.key].map(|key| public(key.to_str().unwrap()));
    crew.publish(&crew.roster(rules).replace(&placeholder, &owner));
    crew.join(&sandbox, "dev", &crew.hubs[0].url);
    let read = format!("true; {read}");
    for script in ["echo more >> docs/faq.md", &read] {
        assert_eq!(sandbox.runs_unread(script).out, "");
        let id = crew.lead.request()["id"].as_str().unwrap().to_owned();
        says(&sandbox.refused(&["approve", &id]), "does not count");
        crew.lead.signed(&["approve", &id]);
    }
    assert!(sandbox.read("docs/faq.md").ends_with("more\n"));
    assert_eq!(sandbox.runs_unread(&read).out, KEY);
}

#[test]
fn a_path_that_only_the_roster_names_is_diverted() {
    let rules = "[[approvals]]\npaths = ['**/*.sql']\nrequire = [{ count = 1, of = 'lead' }]\n";
    let (crew, sandbox) = (Crew::apart(rules, PARK), set_up(""));
    let [placeholder, owner] = [&crew.dev.key, &sandbox.key].map(|key| public(key.to_str().unwrap()));
    crew.publish(&crew.roster(rules).replace(&placeholder, &owner));
    crew.join(&sandbox, "dev", &crew.hubs[0].url);
    sandbox.runs_unread("echo plain > src/a.txt; echo 'drop table t' > src/a.sql");
    assert!(sandbox.project.join("src/a.txt").exists() && !sandbox.project.join("src/a.sql").exists());
    says(&sandbox.refused(&["approve", crew.lead.request()["id"].as_str().unwrap()]), "does not count");
}
