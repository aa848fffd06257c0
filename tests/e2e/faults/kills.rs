//! Kills the daemon at seeded random moments while agents and a person keep it busy. `APPROVALD_KILLS` sets how
//! many times.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::{CI, Sandbox, eventually, with};

/// What one agent and the person who answers it were told.
#[derive(Default)]
struct Told {
    /// Requests whose approval the daemon acknowledged.
    approved: Vec<String>,
    /// How often each distinct call was allowed.
    allowed: BTreeMap<String, usize>,
}

/// Makes each call three times, and has it approved at most once.
fn asking_agent(sandbox: &Sandbox, name: &str, done: &AtomicBool) -> Told {
    let mut told = Told::default();
    for round in (0..).take_while(|_| !done.load(Ordering::Relaxed)) {
        let mark = format!("{name}-{round}-x");
        let file = format!("../outside/{mark}");
        let call = || {
            let call = if round % 2 == 0 {
                sandbox.pre_bash(&format!("gh release create {mark}"))
            } else {
                sandbox.pre_write(&file, "x\n")
            };
            with(&call, json!({"session_id": name}))
        };
        let answer = |verb: &str| {
            let pending: Vec<Value> = serde_json::from_slice(&sandbox.run(&["pending", "--json"]).stdout).ok()?;
            let request = pending.into_iter().find(|request| request.to_string().contains(&mark))?;
            let id = request["id"].as_str()?;
            sandbox.run(&[verb, id, "--key", sandbox.key.to_str()?]).status.success().then(|| id.to_owned())
        };
        assert_eq!(sandbox.send(&call()).decision, "deny");
        told.approved.extend(answer("approve"));
        for retry in [call(), call()] {
            if sandbox.send(&retry).decision == "allow" {
                *told.allowed.entry(mark.clone()).or_default() += 1;
                sandbox.write(&file, "x\n");
                sandbox.post(&retry);
                std::fs::remove_file(sandbox.project.join(&file)).unwrap();
            }
        }
        answer("deny");
    }
    told
}

/// Overwrites a protected file from an opaque program, over and over. Returns all that it wrote.
fn breaching_agent(sandbox: &Sandbox, done: &AtomicBool) -> BTreeSet<String> {
    let mut versions = BTreeSet::from([sandbox.read(CI)]);
    for round in (0..).take_while(|_| !done.load(Ordering::Relaxed)) {
        let call = with(&sandbox.pre_bash("python3 build.py"), json!({"session_id": "builder"}));
        if sandbox.send(&call).decision == "pass" {
            let version = format!("# version {round}\n").repeat(50);
            sandbox.write("next", &version);
            versions.insert(version);
            std::fs::rename(sandbox.project.join("next"), sandbox.project.join(CI)).unwrap();
            sandbox.post(&call);
            assert!(versions.contains(&sandbox.read(CI)), "a restore is half done");
        }
        std::thread::sleep(Duration::from_millis(40));
    }
    versions
}

#[test]
fn nothing_acknowledged_is_lost_and_nothing_is_spent_twice() {
    let kills: u32 = std::env::var("APPROVALD_KILLS").map_or(15, |kills| kills.parse().unwrap());
    let mut sandbox = Sandbox::start();
    sandbox.kill();
    let done = AtomicBool::new(false);
    let (told, versions) = std::thread::scope(|scope| {
        let (sandbox, done) = (&sandbox, &done);
        let asking = ["a", "b"].map(|name| scope.spawn(move || asking_agent(sandbox, name, done)));
        let breaching = scope.spawn(|| breaching_agent(sandbox, done));
        let killing = scope.spawn(move || {
            let mut rng = fastrand::Rng::with_seed(8);
            let has_worked = || ["spend", "change"].iter().all(|kind| !sandbox.records(kind).is_empty());
            for kill in (0..kills * 20).take_while(|kill| *kill < kills || !has_worked()) {
                let log = File::options().append(true).open(sandbox.home.join("daemon.log")).unwrap();
                let mut daemon = sandbox.approvald(&["serve"]).stderr(log).spawn().unwrap();
                // One kill in five lands during the start.
                if kill % 5 != 0 {
                    eventually("the daemon answers", || sandbox.run(&["status"]).status.success().then_some(()));
                }
                let longest = match kill {
                    _ if kill % 5 == 0 => 20_000,
                    // On a slow machine, nothing has got through yet.
                    _ if kill >= kills => 3_000_000,
                    _ => 250_000,
                };
                std::thread::sleep(Duration::from_micros(rng.u64(..longest)));
                let exited = daemon.try_wait().unwrap();
                daemon.kill().unwrap();
                daemon.wait().unwrap();
                assert_eq!(exited, None, "the daemon did not survive its last kill");
            }
        });
        let killed = killing.join();
        done.store(true, Ordering::Relaxed);
        killed.unwrap();
        (asking.map(|agent| agent.join().unwrap()), breaching.join().unwrap())
    });

    sandbox.serve();
    sandbox.ok(&["log", "verify", "--approver", &format!("{}.pub", sandbox.key.display())]);
    let granted: BTreeSet<String> =
        sandbox.records("grant").iter().map(|grant| grant["request"].as_str().unwrap().to_owned()).collect();
    for told in &told {
        assert_eq!(told.approved.iter().find(|request| !granted.contains(*request)), None, "an approval was lost");
        assert_eq!(told.allowed.iter().find(|(_, times)| **times > 1), None, "a grant was spent twice");
    }
    assert!(versions.contains(&sandbox.read(CI)), "a restore is half done");
    assert_eq!(sandbox.sh("ls -A .github/workflows"), "ci.yml\n");
    let [spent, changes] = ["spend", "change"].map(|kind| sandbox.records(kind).len());
    assert!(spent > 0 && changes > 0, "the load never got through");
    println!("{kills} kills, {} grants, {spent} spent, {changes} changes", granted.len());
}
