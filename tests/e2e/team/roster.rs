//! Publishing, co-signing, joining, leaving and being removed.

use serde_json::json;

use super::{Crew, TWO_FOR_WORKFLOWS, first_id, public, says};
use crate::sandbox::{Sandbox, eventually};

#[test]
fn a_mistake_in_the_file_is_named_with_its_line_and_column_before_any_hub_is_asked() {
    let sandbox = Sandbox::start();
    let key = public(sandbox.key.to_str().unwrap());
    let start = format!("admins = {{ count = 1, of = \"me\" }}\n[people]\nme = [{key:?}]\n");
    let entry = |rest: &str| format!("{start}[[approvals]]\n{rest}\n");
    for (file, expected) in [
        (
            start.replace("count = 1", "count = 2"),
            "line 1, column 20: the count must be at least 1, and `me` has only 1",
        ),
        (start.replace("of = \"me\"", "of = \"us\""), "line 1, column 28: `us` is neither a group nor a person"),
        (format!("{start}twin = [{key:?}]\n"), "line 4, column 9: this key is also me's, and would count twice"),
        (format!("{start}you = [\"ssh-ed25519 nonsense\"]\n"), "line 4, column 8: it is not an OpenSSH public key"),
        (format!("{start}[groups]\nall = [\"me\", \"you\"]\n"), "line 5, column 14: `you` is not in [people]"),
        (entry("path = [\"a\"]"), "line 5, column 1: unknown key `path`; did you mean `paths`?"),
        (entry("classes = [\"publsh\"]"), "line 5, column 12: unknown value `publsh`; did you mean `publish`?"),
        (entry("paths = [\"a\"]\nrequire = []"), "line 6, column 11: it asks for nobody"),
        (
            entry("paths = [\" a\"]\nrequire = [{ count = 1, of = \"me\" }]"),
            "line 5, column 10: the pattern ` a` cannot be used",
        ),
        (entry("require = [{ count = 1, of = \"me\" }]"), "it matches nothing"),
        (
            format!("\u{feff}{start}[policy]\nprofile = \"lax\"\n").replace('\n', "\r\n"),
            "line 5, column 11: unknown profile `lax`",
        ),
        (format!("{start}[policy]\nwait = \"1m\"\n"), "line 5, column 1: `wait` is not a key of a team's policy"),
    ] {
        sandbox.write("../team.toml", file);
        says(&sandbox.refused(&["team", "publish", "../team.toml", "--hub", "http://hub.invalid", "--yes"]), expected);
    }
    sandbox.write("../team.toml", start);
    let id = "0".repeat(64);
    for command in
        [&["publish", "../team.toml", "--hub", "http://hub.invalid"][..], &["join", "http://hub.invalid", "--id", &id]]
    {
        says(&sandbox.refused(&[&["team"], command, &["--yes"]].concat()), "plain HTTP is accepted only for localhost");
    }
    assert_eq!(sandbox.json(&["team", "schema"])["title"], "team.toml");
}

#[test]
fn a_single_user_notices_nothing() {
    let sandbox = Sandbox::start();
    let heard = sandbox.send(&sandbox.pre_bash("npm publish"));
    assert!(!heard.denies("parked").text.contains("team") && sandbox.request().get("team").is_none());
    sandbox.approve();
    assert!(sandbox.records("quorum").is_empty() && !sandbox.state.join("keys/team.json").exists());
    assert_eq!(sandbox.json(&["team", "show", "--json"]), json!({"team": null}));
}

#[test]
fn a_version_is_in_force_once_the_admins_of_the_one_before_have_signed() {
    let crew = Crew::start("");
    let two_admins = |rules| crew.roster(rules).replace("count = 1, of = \"leads\"", "count = 2, of = \"all\"");
    crew.backend.write("../team.toml", two_admins(""));
    says(&crew.backend.refused(&["team", "publish", "../team.toml", "--yes"]), "backend is not in leads");
    crew.lead.write("../team.toml", two_admins(""));
    says(&crew.lead.refused(&["team", "publish", "../team.toml"]), "nothing was signed; add --yes");
    let said = crew.publish(&two_admins(""));
    assert_eq!(first_id(&said), crew.id);
    ["- The next version needs 1 of leads", "+ The next version needs 2 of all", "Version 2 is in force"]
        .iter()
        .for_each(|it| says(&said, it));

    let third = two_admins(&format!("{TWO_FOR_WORKFLOWS}[policy]\nprofile = \"permissive\"\n"));
    crew.backend.write("../team.toml", &third);
    let said = crew.backend.signed(&["team", "publish", "../team.toml", "--yes"]);
    says(&said, "+ It takes 2 of all for a change to .github/workflows/, and the machine's owner does not count");
    says(&said, "! On every joined machine, the policy relaxes");
    says(&said, "It needs 1 more of all");
    says(&crew.backend.ok(&["team", "sign", "--yes", "--key", &crew.second_key]), "It needs 1 more of all");
    crew.dev.await_version(2);
    let shown = crew.dev.json(&["team", "show", "--json"]);
    assert_eq!((&shown["version"], &shown["proposals"][0]["signed"]), (&json!(2), &json!(["backend"])));
    assert_eq!(shown["machines"].as_array().unwrap().len(), 3);

    let said = crew.dev.signed(&["team", "sign", "--yes"]);
    ["Signed so far by backend", "Version 3 is in force"].iter().for_each(|words| says(&said, words));
    crew.lead.await_version(3);
    says(&crew.publish(&crew.lead.ok(&["team", "show", "--toml"])), "Version 3 says this already");
    crew.dev.send(&crew.edit()).denies("it needs 2 of all");
    crew.dev.verifies();
}

#[test]
fn removing_a_person_ends_their_votes_their_unspent_grants_and_their_machines() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.both_approve(&crew.park_edit());
    let open = crew.park(&crew.dev.pre_write(".github/workflows/new.yml", "name: new\n"));
    crew.backend.signed(&["approve", &open]);
    crew.backend.send(&crew.backend.pre_bash("npm publish")).denies("parked");
    crew.backend.signed(&["approve", crew.backend.pending()[0]["id"].as_str().unwrap()]);
    assert_eq!([&crew.dev, &crew.backend].map(|it| it.json(&["grants", "--json"]).as_array().unwrap().len()), [1, 1]);

    says(&crew.publish(&crew.roster_without_backend(TWO_FOR_WORKFLOWS)), "- backend is in all");
    crew.dev.await_version(2);
    crew.backend.await_problem("has removed this machine");
    assert_eq!([&crew.dev, &crew.backend].map(|it| it.json(&["grants", "--json"])), [json!([]), json!([])]);
    assert_eq!(crew.dev.request()["team"]["signed"], json!([]));
    crew.dev.send(&crew.edit()).denies("parked");
    says(&crew.dev.fails(&["approve", &open, "--key", &crew.second_key]), "is not in version 2 of the team's roster");
    says(&crew.backend.refused(&["approve", &open]), "has removed this machine");

    // Being removed is no way out of the rules, and later versions are no longer its business.
    crew.publish(&crew.roster_without_backend(""));
    crew.dev.await_version(3);
    let edit = crew.backend.pre_edit(crate::sandbox::CI, "name: ci", "name: mine");
    crew.backend.send(&edit).denies("has removed this machine");
    assert_eq!(crew.backend.records("team_version").len(), 2);
    [&crew.dev, &crew.backend].iter().for_each(|it| it.verifies());
}

#[test]
fn revoking_a_machine_ends_its_grants_and_hides_its_requests() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.both_approve(&crew.park_edit());
    let open = crew.park(&crew.dev.pre_write(".github/workflows/new.yml", "name: new\n"));
    let machine = crew.dev.json(&["team", "show", "--json"])["machine"]["id"].clone();
    crew.publish(&format!("revoked = [{machine}]\n{}", crew.roster(TWO_FOR_WORKFLOWS)));
    crew.dev.await_problem("has removed this machine");
    crew.dev.send(&crew.edit()).denies("parked");
    assert!(crew.lead.pending().is_empty());
    says(&crew.lead.refused(&["approve", &open]), "no longer in the team");
    says(&crew.lead.ok(&["team", "show"]), "removed");

    crew.dev.signed(&["team", "leave"]);
    says(
        &crew.dev.refused(&["team", "join", &crew.hubs[0].url, "--id", &crew.id, "--yes"]),
        "has revoked this machine",
    );
    crew.dev.verifies();
}

#[test]
fn leaving_takes_a_signature_and_a_machine_can_come_back() {
    let mut crew = Crew::start(TWO_FOR_WORKFLOWS);
    let id = crew.park_edit();
    says(&crew.dev.fails(&["team", "leave", "--key", &crew.second_key]), "not enrolled as an approver");
    for command in
        ["team leave", "team invite", "team publish team.toml --yes", "team join https://hub.example.com --id 1"]
    {
        crew.dev.send(&crew.dev.pre_bash(&format!("approvald {command}"))).denies("for a person alone");
    }
    crew.dev.signed(&["team", "leave"]);
    assert!(crew.lead.pending().is_empty());
    crew.dev.restart();
    crew.dev.signed(&["approve", &id]);
    assert_eq!(crew.dev.problems(), "[]");

    crew.join(&crew.dev, "dev", &crew.hubs[1].url);
    says(&crew.dev.signed(&["team", "join", &crew.hubs[1].url, "--id", &crew.id, "--yes"]), "in that team already");
    crew.both_approve(&crew.park_edit());
    crew.make_edit();
    eventually("the link is sound", || (crew.dev.problems() == "[]").then_some(()));
    crew.dev.verifies();
}
