//! Receipts travel with the commits, from several machines to a checkout that has no daemon, log or key.

use approvald_fixture::Fixture;

use super::{NAME, TEST, ci};
use crate::sandbox::{CI, Sandbox};

fn cloned(remote: &str) -> Fixture {
    let fixture = Fixture::clean();
    fixture.sh(&format!("cd .. && rm -rf project && git clone -q {remote} project"));
    fixture
}

#[test]
fn two_machines_account_for_one_range() {
    let hub = Fixture::clean();
    hub.sh("git clone -q --bare . ../shop.git");
    let remote = hub.home.join("shop.git").display().to_string();
    let mut machines = [(); 2].map(|()| Sandbox::start_with(cloned(&remote), "wait = \"0s\""));
    let keys = machines.each_ref().map(|machine| machine.read(machine.public_key()).trim().to_owned());
    hub.write(".approvald.toml", format!("approvers = {keys:?}\n"));
    hub.sh("git add -A && git commit -qm policy && git tag base && git push -q --tags ../shop.git main");

    for (machine, (subject, change)) in machines.iter_mut().zip([("name", NAME), ("test", TEST)]) {
        machine.send(&machine.pre_write("CODEOWNERS", "private draft\n")).denies("parked");
        machine.signed(&["deny", machine.request()["id"].as_str().unwrap()]);
        machine.write_approved(CI, &ci(&[change]));
        machine.ok(&["log", "rotate"]);
        machine.kill();
        machine.commit(subject);
        machine.sh("git pull -q --rebase");
        machine.exits(0, &["log", "receipts", "origin/main..HEAD", "--push", "origin"], "Stored a receipt for 1 hunk");
        machine.exits(0, &["log", "receipts", "HEAD..HEAD"], "no receipt to make");
        machine.sh("git push -q");
    }

    let runner = Sandbox::idle(cloned(&remote));
    runner.exits(1, &["audit", "base..HEAD"], "git fetch origin 'refs/approvald/receipts/*:refs/approvald/receipts/*'");
    runner.sh("git fetch -q origin 'refs/approvald/receipts/*:refs/approvald/receipts/*'");
    runner.audits(&["--strict"], &["name: approved", "test: approved"]);
    runner.audits(&["--approver", &machines[0].public_key()], &["name: approved", "test: unaccounted"]);
    runner.exits(2, &["audit", "base^..HEAD"], "must be told whom to trust");
    assert!(!runner.state.exists());

    let refs = runner.sh("git for-each-ref --format='%(refname)' refs/approvald");
    let name = refs.lines().next().unwrap();
    let receipt = runner.sh(&format!("git show {name}:receipt.json"));
    assert!(receipt.contains("workflows/ci.yml") && !receipt.contains("CODEOWNERS"), "{receipt}");
    runner.write("../receipt.json", receipt.replace("workflows/ci.yml", "workflows/cd.yml"));
    runner.sh(&format!(
        "tree=$(printf '100644 blob %s\\treceipt.json' $(git hash-object -w ../receipt.json) | git mktree)
         git update-ref {name} $(git commit-tree -m forged $tree)"
    ));
    runner.exits(1, &["audit", "base..HEAD"], "was left out: record");
    runner.exits(1, &["audit", "base..HEAD"], "1 approved, 1 unaccounted");
}

#[test]
fn one_record_is_proved_with_its_answer() {
    let sandbox = Sandbox::tagged();
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.commit("it");
    let request = sandbox.json(&["log", "show", "--outcome", "approved", "--json"])[0]["seq"].to_string();
    let (receipt, key) = (sandbox.save("receipt.json", &["log", "prove", &request]), sandbox.public_key());
    sandbox.exits(0, &["log", "verify", &receipt, "--approver", &key], "a receipt for 5 records");
    sandbox.audits(&["--log", &receipt, "--approver", &key, "--strict"], &["it: approved"]);
    sandbox.write(&receipt, sandbox.read(&receipt).replace("\\\"high\\\"", "\\\"low\\\""));
    sandbox.exits(1, &["log", "verify", &receipt], &format!("record {request} is not proved"));
    sandbox.exits(2, &["log", "prove", "999"], "the log has no record 999");
}
