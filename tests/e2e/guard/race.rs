//! A person saves from vim and from a slow program while two agents make calls without pause. `APPROVALD_SAVES` sets
//! how many saves there are in all.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::*;

/// Makes the script that saves a file with one more line.
type Save = fn(&str, &mut fastrand::Rng) -> String;

/// Adds the line to the CI file. Vim renames the old file away, or with `backupcopy` writes it in place.
///
/// If the file changes after vim has read it, vim asks, and here exits 0 without writing. So 7 stands for a save.
fn vim(line: &str, random: &mut fastrand::Rng) -> String {
    let backupcopy = if random.bool() { "yes" } else { "no" };
    format!(
        "vim -u NONE -i NONE -N -es -c 'set writebackup backupskip= backupcopy={backupcopy}' \
         -c \"call append('\\$', '{line}')\" -c 'autocmd BufWritePost * cquit 7' -c 'wq!' {CI} && exit 1; \
         test $? = 7"
    )
}

/// Adds the line to `.env`, which it empties a while before it writes it in two steps.
fn slow_writer(line: &str, random: &mut fastrand::Rng) -> String {
    let [first, second] = [(); 2].map(|()| random.f32() / 10.0);
    format!("old=$(cat .env); (sleep {first}; echo \"$old\"; sleep {second}; echo '{line}') > .env")
}

/// Returns the lines of the saves that reported success.
fn person(sandbox: &Sandbox, name: &str, count: usize, save: Save, ended: &AtomicUsize) -> Vec<String> {
    let (mut random, mut saved) = (fastrand::Rng::with_seed(12), Vec::new());
    for attempt in 0..count * 2 {
        let line = format!("# save {attempt} from {name}");
        let done = sandbox.command("sh").args(["-ec", &save(&line, &mut random)]).output().unwrap();
        saved.extend(done.status.success().then_some(line));
        if saved.len() == count {
            break;
        }
        // The pause is counted in calls, so that on a slow machine too some checks end before the next save.
        let until = ended.load(Ordering::Relaxed) + random.usize(..4);
        eventually("the agents go on", || (ended.load(Ordering::Relaxed) >= until).then_some(()));
    }
    assert_eq!(saved.len(), count, "most saves fail; is vim installed?");
    saved
}

/// Its calls do nothing. An agent that is frozen gives way to a new one.
fn agent(sandbox: &Sandbox, seed: u64, ended: &AtomicUsize, done: &AtomicBool) {
    let (mut random, mut session) = (fastrand::Rng::with_seed(seed), 0);
    while !done.load(Ordering::Relaxed) {
        let command = [OPAQUE, HANDED, "node --env-file=.env server.js"][random.usize(..3)];
        let pre = with(&sandbox.pre_bash(command), json!({"session_id": format!("agent-{seed}-{session}")}));
        if sandbox.send(&pre).decision == "pass" {
            std::thread::sleep(Duration::from_millis(random.u64(..80)));
            sandbox.post(&pre);
            ended.fetch_add(1, Ordering::Relaxed);
        } else {
            session += 1;
        }
    }
}

#[test]
fn no_save_is_lost_in_a_race_with_two_agents() {
    let saves: usize = std::env::var("APPROVALD_SAVES").map_or(60, |saves| saves.parse().unwrap());
    let mut put_back = 0;
    for policy in ON_BREACH {
        let mut sandbox = configured(policy);
        sandbox.write(".env", "A=1\n");
        sandbox.look();
        let (ended, done) = (AtomicUsize::new(0), AtomicBool::new(false));
        let lines = std::thread::scope(|scope| {
            let (sandbox, ended, done) = (&sandbox, &ended, &done);
            for seed in 0..2 {
                scope.spawn(move || agent(sandbox, seed, ended, done));
            }
            let ways: [(&str, Save); 2] = [("vim", vim), ("a program", slow_writer)];
            let persons =
                ways.map(|(name, save)| scope.spawn(move || person(sandbox, name, saves.div_ceil(6), save, ended)));
            let lines = persons.map(|person| person.join());
            done.store(true, Ordering::Relaxed);
            lines.map(Result::unwrap).concat()
        });
        sandbox.look();

        // Stopping saves whatever has reached a displaced file.
        sandbox.stop();
        let in_place = [CI, ".env"].map(|file| std::fs::read_to_string(sandbox.project.join(file)).unwrap_or_default());
        let everything = in_place.concat() + &sandbox.saved_contents().concat();
        let lost: Vec<&String> = lines.iter().filter(|line| !everything.contains(*line)).collect();
        let mut logged = BTreeMap::<String, usize>::new();
        for change in sandbox.records("change") {
            *logged.entry(change["outcome"].as_str().unwrap().to_owned()).or_default() += 1;
        }
        println!("{policy}: {} saves, {} lost; logged as {logged:?}", lines.len(), lost.len());
        assert_eq!(lost, [""; 0], "{policy}");
        sandbox.ok(&["log", "verify"]);
        put_back += logged.get("restored").unwrap_or(&0);
    }
    assert!(put_back > 0, "the guard never got in the person's way");
}
