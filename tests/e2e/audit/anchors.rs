//! A daemon whose log is damaged or behind an anchor.

use approvald_fixture::Fixture;
use approvald_log::Log;
use approvald_schema::record::Body;

use super::{NAME, TEST, ci};
use crate::sandbox::{CI, Sandbox, eventually};

impl Sandbox {
    fn problem(&self, saying: &str) -> Option<String> {
        let problems: Vec<String> =
            serde_json::from_value(self.json(&["status", "--json"])["problems"].clone()).unwrap();
        problems.into_iter().find(|problem| problem.contains(saying))
    }

    fn sql(&self, sql: &str) {
        rusqlite::Connection::open(self.state.join("approvald.db")).unwrap().execute_batch(sql).unwrap();
    }

    /// Waits until the checkpoint that `script` prints covers all the records that there are now.
    fn checkpointed(&self, script: &str) {
        let size = self.json(&["status", "--json"])["records"].as_u64().unwrap();
        let anchored = || self.sh(&format!("{script} || true")).lines().nth(1)?.parse::<u64>().ok();
        eventually("the checkpoint is up to date", || anchored().filter(|anchored| *anchored >= size));
    }

    /// The open request cannot be approved, nothing new can be asked, and routine calls go on.
    #[track_caller]
    fn grants_nothing(&self, why: &str) {
        let problem = eventually("the daemon finds the fault", || self.problem(why));
        assert!(problem.contains("approvald log recover"), "{problem}");
        let approve =
            ["approve", "--key", self.key.to_str().unwrap(), self.request()["id"].as_str().unwrap()].map(str::to_owned);
        self.exits(2, &approve.each_ref().map(String::as_str), "nothing is granted");
        self.send(&self.pre_write("CODEOWNERS", "* @a\n")).denies("not sound");
        self.send(&self.pre_bash("ls")).passes();
    }

    /// Returns what `log recover` said.
    fn recovers(&mut self) -> String {
        let said = self.signed(&["log", "recover"]);
        self.serve_anew();
        self.write_approved("CODEOWNERS", "* @a\n");
        self.ok(&["log", "verify", "--approver", &self.public_key()]);
        said
    }

    fn serve_anew(&mut self) {
        self.restart();
        assert_eq!(self.problem("not sound"), None);
    }
}

fn with_request(fixture: Fixture, config: &str) -> Sandbox {
    let sandbox = Sandbox::start_with(fixture, &format!("wait = \"0s\"\n{config}"));
    sandbox.send(&sandbox.pre_write(CI, &ci(&[NAME]))).denies("parked");
    sandbox
}

fn deny(sandbox: &Sandbox) {
    sandbox.signed(&["deny", sandbox.request()["id"].as_str().unwrap()]);
}

#[test]
fn damage_deep_in_a_long_log_is_found_and_kept_as_evidence() {
    let mut sandbox = with_request(Fixture::clean(), "");
    sandbox.kill();
    let mut log = Log::open(&sandbox.state.join("approvald.db"), &sandbox.state.join("keys")).unwrap();
    let (size, live) = (log.size().unwrap(), log.live().unwrap().iter().map(|stored| stored.record.seq).collect());
    (0..1200).for_each(|count| drop(log.append(Body::Passes { count }, Vec::new()).unwrap()));
    log.keep_live(&live).unwrap();
    log.commit().unwrap();
    drop(log);
    sandbox.sql(
        r#"DROP TRIGGER records_never_change; UPDATE records SET record = replace(record, '"count":7}', '"count":8}')"#,
    );
    sandbox.serve();
    let why = format!("record {} is not what the daemon's key signed", size + 7);
    sandbox.grants_nothing(&why);

    sandbox.exits(2, &["log", "recover", "--key", &sandbox.spare_key("stranger")], "this key is not an approver's");
    assert!(sandbox.recovers().contains("A new log has begun"));
    sandbox.exits(0, &["log", "verify"], &format!("was set aside: {why}"));
    sandbox.exits(1, &["log", "verify", sandbox.sh("echo ~/.approvald/set-aside-*/approvald.db").trim()], &why);
    sandbox.exits(0, &["log", "recover"], "nothing was changed");
}

#[test]
fn a_damaged_index_is_rebuilt_and_the_log_goes_on() {
    let mut sandbox = Sandbox::start();
    sandbox.write_approved(CI, &ci(&[TEST]));
    let checkpoint = sandbox.save("checkpoint", &["log", "checkpoint"]);
    sandbox.kill();
    sandbox.sql("UPDATE tree SET hashes = randomblob(length(hashes))");
    sandbox.exits(1, &["log", "verify"], "the index of their tree");
    assert!(sandbox.recovers().contains("no record was lost"));
    sandbox.ok(&["log", "verify", "--checkpoint", &checkpoint]);
}

#[test]
fn a_log_that_cannot_be_opened_or_is_gone_is_not_quietly_replaced() {
    let mut sandbox = Sandbox::start();
    sandbox.kill();
    sandbox.sh("cd ~/.approvald && rm approvald.db* && yes | head -c 9000 > approvald.db");
    sandbox.exits(2, &["serve"], "approvald log recover");
    assert!(sandbox.recovers().contains("A new log has begun"));

    sandbox.kill();
    sandbox.sh("rm ~/.approvald/approvald.db*");
    sandbox.serve();
    assert!(sandbox.problem("the checkpoint is of log").is_some());
    sandbox.exits(2, &["approver", "add", &format!("{}.pub", sandbox.spare_key("thief"))], "nothing is granted");
}

#[test]
fn a_restored_database_is_behind_the_homes_own_checkpoint() {
    let mut sandbox = with_request(Fixture::clean(), "");
    sandbox.kill();
    sandbox.sh("mkdir ~/old ~/new && cp ~/.approvald/approvald.db* ~/old");
    sandbox.serve();
    deny(&sandbox);
    sandbox.checkpointed("cat ~/.approvald/checkpoint");
    sandbox.kill();
    sandbox.sh("mv ~/.approvald/approvald.db* ~/new && cp ~/old/* ~/.approvald");
    sandbox.exits(1, &["log", "verify"], "it is an older copy");
    sandbox.serve();
    sandbox.grants_nothing("the checkpoint");

    sandbox.kill();
    sandbox.sh("rm ~/.approvald/approvald.db* && cp ~/new/* ~/.approvald");
    sandbox.serve_anew();
    sandbox.write_approved("CODEOWNERS", "* @a\n");
}

#[test]
fn a_restored_home_is_behind_the_remotes_anchor_which_only_moves_forward() {
    let fixture = Fixture::clean();
    let remote = fixture.home.join("anchors.git").display().to_string();
    let mut sandbox = with_request(fixture, &format!("[log]\nanchor = {remote:?}\nanchor_every = \"1ms\""));
    eventually("the missing remote is reported", || sandbox.problem("is not being anchored"));
    sandbox.sh("git init -q --bare ~/anchors.git && git -C ~/anchors.git config receive.denyNonFastForwards true");
    let name = format!("refs/approvald/anchors/{}", sandbox.json(&["status", "--json"])["log"].as_str().unwrap());
    let latest = format!("git -C ~/anchors.git show {name}:checkpoint");
    sandbox.checkpointed(&latest);
    eventually("the problem clears", || sandbox.problem("is not being anchored").is_none().then_some(()));

    sandbox.kill();
    sandbox.sh("mkdir ~/old && cp ~/.approvald/approvald.db* ~/.approvald/checkpoint ~/old");
    sandbox.serve();
    deny(&sandbox);
    sandbox.checkpointed(&latest);
    sandbox.kill();
    assert!(sandbox.sh(&format!("git -C ~/anchors.git rev-list {name}")).lines().count() > 1);
    sandbox.write("../anchor", sandbox.sh(&latest));
    sandbox.ok(&["log", "verify", "--checkpoint", "../anchor"]);

    // The killed daemon's git may still be writing in `anchors.git`, or pushing, so that folder is only moved.
    sandbox.sh("mkdir ~/new && cd ~/.approvald && mv approvald.db* anchors.git ~/new && cp ~/old/* .");
    sandbox.serve();
    sandbox.grants_nothing("the checkpoint");
    sandbox.exits(1, &["log", "verify", "--checkpoint", "../anchor"], "the checkpoint");
    assert!(sandbox.recovers().contains("A new log has begun"));
    sandbox.write("../last", sandbox.sh(&latest));
    let anchored = |name| {
        sandbox.json(&["log", "verify", "../new/approvald.db", "--json", "--checkpoint", name])["anchored"].as_u64()
    };
    assert!(anchored("../last").unwrap() >= anchored("../anchor").unwrap());
}

#[test]
fn the_anchor_lies_where_the_remotes_protections_hold_and_follows_on_the_old_ref() {
    let fixture = Fixture::clean();
    fixture.sh("git init -q --bare ~/anchors.git && cd ~/anchors.git && git config receive.denyNonFastForwards true \
                && git config receive.denyDeletes true");
    let remote = fixture.home.join("anchors.git").display().to_string();
    let mut sandbox = with_request(fixture, &format!("[log]\nanchor = {remote:?}\nanchor_every = \"1ms\""));
    let id = sandbox.json(&["status", "--json"])["log"].as_str().unwrap().to_owned();
    let [branch, old_ref] = ["refs/heads/approvald", "refs/approvald"].map(|below| format!("{below}/anchors/{id}"));
    let latest = format!("git -C ~/anchors.git show {branch}:checkpoint");
    sandbox.checkpointed(&latest);
    sandbox.checkpointed(&format!("git -C ~/anchors.git show {old_ref}:checkpoint"));

    // As the first release left the remote.
    sandbox.stop();
    let first = sandbox.sh(&format!("cd ~/anchors.git && git update-ref -d {branch} && git rev-parse {old_ref}"));
    sandbox.serve();
    sandbox.checkpointed(&latest);
    sandbox.sh(&format!("git -C ~/anchors.git merge-base --is-ancestor {} {branch}", first.trim()));

    sandbox.sh(&format!("! git push -q ~/anchors.git +HEAD:{branch} && ! git push -q ~/anchors.git :{branch}"));
    sandbox.sh(&format!("git push -q ~/anchors.git +HEAD:{old_ref}"));
    deny(&sandbox);
    sandbox.checkpointed(&latest);
    eventually("nothing is wrong", || sandbox.problem("is not being anchored").is_none().then_some(()));
}
