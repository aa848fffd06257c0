//! What a revocation takes with it. The daemon, the verifier and the audit agree.

use serde_json::json;

use super::{after_one_edit, id, one_edit};
use crate::sandbox::{CI, Sandbox};

fn revoke_second_approver(sandbox: &Sandbox) {
    sandbox.signed(&["approver", "revoke", id(&sandbox.json(&["approver", "list", "--json"])[1])]);
}

fn with_second_approver() -> (Sandbox, String) {
    let sandbox = Sandbox::start();
    let second = sandbox.keygen("second");
    sandbox.signed(&["approver", "add", &format!("{second}.pub")]);
    (sandbox, second)
}

#[test]
fn a_revoked_approvers_standing_allows_end_for_good_and_what_they_tightened_stays() {
    let (mut sandbox, second) = with_second_approver();
    sandbox.ok(&["standing", "allow", "fly deploy *", "--key", &second]);
    sandbox.ok(&["standing", "ask", "npm install", "--key", &second]);
    sandbox.signed(&["standing", "allow", "cargo publish"]);
    sandbox.send(&sandbox.pre_bash("fly deploy")).passes();
    revoke_second_approver(&sandbox);
    sandbox.send(&sandbox.pre_bash("fly deploy")).denies("parked");

    sandbox.signed(&["approver", "add", &format!("{second}.pub")]);
    sandbox.restart();
    sandbox.send(&sandbox.pre_bash("fly deploy")).denies("parked");
    sandbox.send(&sandbox.pre_bash("npm install")).denies("parked");
    sandbox.send(&sandbox.pre_bash("cargo publish")).passes();
}

#[test]
fn revoking_an_allow_that_came_from_a_card_ends_that_cards_grant() {
    let mut sandbox = Sandbox::start();
    sandbox.send(&sandbox.pre_bash("fly deploy")).denies("parked");
    sandbox.take_offer(1, "Always allow");
    sandbox.send(&sandbox.pre_bash("fly deploy")).passes();
    sandbox.signed(&["standing", "revoke", id(&sandbox.json(&["standing", "--json"])[0])]);
    assert_eq!(sandbox.json(&["grants", "--json"]), json!([]));
    sandbox.send(&sandbox.pre_bash("fly deploy")).denies("parked");
    sandbox.restart();
    sandbox.send(&sandbox.pre_bash("fly deploy")).denies("parked");
}

#[test]
fn an_agent_is_not_promised_a_grant_that_has_been_revoked() {
    let sandbox = Sandbox::start();
    super::grant(&sandbox, &one_edit(&sandbox));
    sandbox.signed(&["grants", "revoke", id(&sandbox.json(&["grants", "--json"])[0])]);
    sandbox.send(&sandbox.pre_bash("ls")).passes().says("took back their approval");
}

#[test]
fn an_audit_counts_what_a_revoked_approvers_grant_had_spent_and_no_more() {
    for spent in [true, false] {
        let (sandbox, second) = with_second_approver();
        let call = one_edit(&sandbox);
        sandbox.send(&call).denies("parked");
        sandbox.ok(&["approve", id(&sandbox.request()), "--key", &second]);
        if !spent {
            revoke_second_approver(&sandbox);
        }
        assert_eq!(sandbox.send(&call).decision == "allow", spent);
        sandbox.write(CI, after_one_edit());
        sandbox.post(&call);
        if spent {
            revoke_second_approver(&sandbox);
        }
        sandbox.sh("git commit -qam ci");
        assert_eq!(sandbox.strict_audit("HEAD~..HEAD").status.code(), Some(if spent { 0 } else { 1 }));
    }
}
