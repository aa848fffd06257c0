//! A freeze holds whatever state the log is in, and a thaw lifts only what it says.

use serde_json::json;

use crate::inbox::phone::Phone;
use crate::sandbox::{Sandbox, eventually, with};
use crate::steady::announce;

fn with_two_agents() -> Sandbox {
    let sandbox = Sandbox::start();
    for session in ["one", "two"] {
        announce(&sandbox, &with(&sandbox.pre_bash("ls"), json!({"session_id": session})));
    }
    sandbox
}

#[test]
fn a_freeze_holds_once_the_log_has_been_found_unsound() {
    let mut sandbox = with_two_agents();
    sandbox.stop();
    // Past 1,000 records the log is verified in the background. Records that a start skips can then be damaged unseen.
    let database = sandbox.state.join("approvald.db");
    let mut log = approvald_log::Log::open(&database, &sandbox.state.join("keys")).unwrap();
    let live = log.live().unwrap().iter().map(|stored| stored.record.seq).collect();
    (0..1100).for_each(|_| _ = log.append(approvald_schema::record::Body::Passes { count: 1 }, Vec::new()).unwrap());
    log.keep_live(&live).and_then(|()| log.commit()).unwrap();
    drop(log);
    let damage =
        "DROP TRIGGER records_never_change; UPDATE records SET record = replace(record, ':1}', ':2}') WHERE seq = 500";
    rusqlite::Connection::open(&database).unwrap().execute_batch(damage).unwrap();
    sandbox.serve();
    eventually("the daemon finds that", || sandbox.policy_problems().contains("not sound").then_some(()));

    announce(&sandbox, &with(&sandbox.pre_bash("ls"), json!({"session_id": "one"})));
    sandbox.ok(&["freeze", "one"]);
    sandbox.tries_in("one", "ls").denies("frozen");
    sandbox.tries_in("two", "ls").passes();
    sandbox.ok(&["freeze"]);
    sandbox.tries_in("two", "ls").denies("frozen");
    assert_eq!(sandbox.json(&["status", "--json"])["frozen"], true);
    sandbox.restart();
    sandbox.tries_in("two", "ls").denies("frozen");
    assert!(sandbox.records("freeze").contains(&json!({"session": "one"})));
}

#[test]
fn thawing_all_leaves_those_frozen_one_by_one_and_says_so() {
    let mut sandbox = with_two_agents();
    let phone = Phone::paired(&sandbox);
    sandbox.ok(&["freeze", "one"]);
    sandbox.ok(&["freeze"]);
    let decisions = sandbox.records("decision").len();
    let thaw_one = json!({"decisions": [{"decision": "thaw", "session": "two"}]});
    phone.post("draft", thaw_one).is(409, "every agent is frozen");
    assert_eq!(sandbox.records("decision").len(), decisions);

    assert!(sandbox.signed(&["thaw"]).contains("stay frozen until each is thawed: one."));
    sandbox.restart();
    sandbox.tries_in("one", "ls").denies("frozen");
    sandbox.tries_in("two", "ls").passes();
    sandbox.signed(&["thaw", "one"]);
    sandbox.tries_in("one", "ls").passes();
}
