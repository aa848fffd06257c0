//! What the hook adds to a call, in shuffled rounds beside `/bin/true`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use crate::Options;
use crate::sandbox::{Sandbox, with};
use crate::timing::{Subject, after, median, percentile};

pub fn machine(options: &Options, config: &str) -> Sandbox {
    let fixture = Fixture::lived_in();
    if options.files > 0 {
        (0..options.files).for_each(|n| fixture.write(format!("pkg/{}/{}/{n}.txt", n / 2000, n / 20), "x\n"));
        fixture.sh("git add pkg && git -c gc.auto=0 commit -qm bulk -- pkg");
    }
    Sandbox::start_with(fixture, config)
}

pub fn routine_calls(sandbox: &Sandbox) -> [(&'static str, Value); 4] {
    [
        ("read", sandbox.pre("Read", json!({"file_path": sandbox.project.join("src/lib.rs")}))),
        ("edit", sandbox.pre_edit("src/lib.rs", "total", "sum")),
        ("look", sandbox.pre_bash("git status --short && grep -rn total src | head -20")),
        ("build", sandbox.pre_bash("cd web && npm run build 2>&1 | tail -5; cargo test")),
    ]
}

pub fn routine(options: &Options) {
    let sandbox = machine(options, "wait = \"0s\"");
    let mut subjects = Subject::builds(&sandbox, options);
    let peer = |line: &String| Subject {
        name: line.clone(),
        argv: line.split(' ').map(str::to_owned).collect(),
        checks: false,
    };
    subjects.extend(options.peer.iter().map(peer));
    first_call(&sandbox, &sandbox.pre_bash("cargo test"));
    compare(&sandbox, &subjects, options.rounds, || routine_calls(&sandbox).into());
}

/// The same build under a role with a `writes` list, for which the whole tree is guarded.
pub fn whole_tree_role(options: &Options) {
    let sandbox = machine(options, "wait = \"0s\"\n[roles.writer]\nwrites = [\"src/\"]");
    let call = || with(&sandbox.pre_bash("cargo test"), json!({"agent_id": "a1", "agent_type": "writer"}));
    first_call(&sandbox, &call());
    compare(&sandbox, &Subject::builds(&sandbox, options), options.rounds, || vec![("build", call())]);
}

/// Times the call that starts the daemon's scan of the workspace, and waits until the daemon is idle again.
fn first_call(sandbox: &Sandbox, call: &Value) {
    const STILL: Duration = Duration::from_millis(300);
    sandbox.sh("sync");
    let start = Instant::now();
    let (first, check) = Subject::hook(sandbox).routine(sandbox, call);
    let stat = format!("/proc/{}/stat", sandbox.daemon.as_ref().unwrap().id());
    let cpu_time = || sandbox.read(&stat).split(' ').skip(13).take(2).collect::<Vec<_>>().join(" ");
    let mut before = String::new();
    while std::mem::replace(&mut before, cpu_time()) != before {
        std::thread::sleep(STILL);
    }
    let scan = (start.elapsed() - STILL).as_secs_f64();
    println!("the first call: {first:.0} ms before, {:.0} ms after; idle within {scan:.1} s", check.unwrap());
}

/// The first subject is the baseline.
fn compare(sandbox: &Sandbox, subjects: &[Subject], rounds: usize, calls: impl Fn() -> Vec<(&'static str, Value)>) {
    let mut times: BTreeMap<(usize, &str), Vec<f64>> = BTreeMap::new();
    let mut order: Vec<usize> = (0..subjects.len()).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..rounds {
        for (name, event) in calls() {
            rng.shuffle(&mut order);
            for index in &order {
                let (before, check) = subjects[*index].routine(sandbox, &event);
                times.entry((*index, name)).or_default().push(before);
                if let (Some(check), "build") = (check, name) {
                    times.entry((*index, "check")).or_default().push(check);
                }
            }
        }
    }
    let medians: BTreeMap<_, _> = times.into_iter().map(|(key, mut samples)| (key, median(&mut samples))).collect();
    for ((index, name), ms) in &medians {
        println!("{name:6}{ms:8.2} ms {:7.2}x  {}", ms / medians[&(0, *name)], subjects[*index].name);
    }
}

pub fn traffic(options: &Options) {
    let Some(file) = &options.traffic else { return println!("not measured: give --traffic FILE") };
    let sandbox = machine(options, "wait = \"0s\"");
    // One build only, since a second would join the requests that the first had paid to record.
    let subjects = [Subject::baseline(), Subject::hook(&sandbox)];
    let mut times = vec![Vec::new(); subjects.len()];
    for line in std::fs::read_to_string(file).unwrap().lines() {
        let case: Value = serde_json::from_str(&line.replace("/home/dev", sandbox.home.to_str().unwrap())).unwrap();
        let cwd = case["cwd"].as_str().map_or(sandbox.project.clone(), Into::into);
        if cwd.starts_with(&sandbox.home) {
            std::fs::create_dir_all(&cwd).unwrap();
        }
        for (index, subject) in subjects.iter().enumerate() {
            let event = with(&sandbox.pre_bash(case["command"].as_str().unwrap()), json!({"cwd": cwd}));
            times[index].push(subject.run(&sandbox, &event).0);
            subject.run(&sandbox, &after(&event));
        }
    }
    let baseline = median(&mut times[0]);
    println!("{} commands, against the median of /bin/true", times[0].len());
    for (subject, samples) in subjects.iter().zip(&mut times) {
        let [p50, p95, p99, max] = [50, 95, 99, 100].map(|percent| percentile(samples, percent) / baseline);
        println!("median {p50:5.2}x  p95 {p95:5.2}x  p99 {p99:5.2}x  worst {max:6.1}x  {}", subject.name);
    }
}
