//! The daemon: how soon it releases a call, what it costs when idle, and how it bears a crowd.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use approvald_core::Home;
use approvald_core::client::ask;
use approvald_log::{Reader, random, ssh};
use approvald_schema::statement::{self, Decision, Signed, Statement};
use approvald_schema::wire::{Decided, Delivery, Pending, Query};
use approvald_schema::{Digest, Time};
use serde_json::json;

use crate::Options;
use crate::calls::{machine, routine_calls};
use crate::sandbox::{Heard, Sandbox, eventually, with};
use crate::timing::{Subject, median, percentile};

const AGENTS: usize = 64;
const OPEN: usize = 1000;

fn pending(sandbox: &Sandbox) -> Pending {
    ask(&Home::new(&sandbox.state), &Query::Pending { after: None }).unwrap()
}

fn approval(sandbox: &Sandbox, requests: &[Digest]) -> Signed {
    let log = Reader::open(&sandbox.state.join("approvald.db")).unwrap();
    let (head, until) = (log.head().unwrap(), Time::now().plus(Duration::from_secs(600)));
    let decisions =
        requests.iter().map(|request| Decision::Approve { request: *request, hunks: Vec::new(), until }).collect();
    let (approvald_statement, nonce) = (statement::VERSION, random().unwrap());
    let statement =
        Statement { approvald_statement, log: log.id(), size: head.size, root: head.root, nonce, decisions };
    ssh::sign(&ssh_key::PrivateKey::from_openssh(sandbox.read(&sandbox.key)).unwrap(), json!(statement).to_string())
        .unwrap()
}

fn decide(sandbox: &Sandbox, signed: Signed) {
    ask::<Vec<Decided>>(&Home::new(&sandbox.state), &Query::Decide(signed)).unwrap();
}

/// From sending a signed decision to the first byte of the hook's reply.
pub fn release(options: &Options) {
    let sandbox = machine(options, "wait = \"4m\"");
    let mut probe = std::fs::File::create(sandbox.state.join("probe")).unwrap();
    let (mut releases, mut syncs) = (Vec::new(), Vec::new());
    for round in 0..options.rounds.min(100) {
        let call = sandbox.pre_bash(&format!("gh release create v{round}"));
        let mut hook = sandbox.hold(&call);
        let held = eventually("it is held", || {
            pending(&sandbox).requests.pop().filter(|open| open.delivery == Delivery::Releases)
        });
        let signed = approval(&sandbox, &[held.id]);
        let mut reply = vec![0];
        std::thread::scope(|scope| {
            let start = Instant::now();
            scope.spawn(|| decide(&sandbox, signed));
            hook.stdout.as_mut().unwrap().read_exact(&mut reply).unwrap();
            releases.push(start.elapsed().as_secs_f64() * 1000.0);
        });
        reply.extend(hook.wait_with_output().unwrap().stdout);
        assert!(String::from_utf8(reply).unwrap().contains("\"allow\""));
        sandbox.post(&call);

        let start = Instant::now();
        probe.write_all(&[0; 4096]).and_then(|()| probe.sync_all()).unwrap();
        syncs.push(start.elapsed().as_secs_f64() * 1000.0);
    }
    let (middle, worst) = (median(&mut releases), percentile(&mut releases, 99));
    println!("released in {middle:.2} ms, p99 {worst:.2} ms; one fsync takes {:.2} ms", median(&mut syncs));
}

/// The sum of a field of `/proc`'s status over some of the daemon's files.
fn kernel_count(sandbox: &Sandbox, files: &str, field: &str) -> u64 {
    let pid = sandbox.daemon.as_ref().unwrap().id();
    let lines = sandbox.sh(&format!("grep -h '{field}' /proc/{pid}/{files}"));
    lines.lines().map(|line| line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()).sum()
}

fn resident_megabytes(sandbox: &Sandbox) -> f64 {
    kernel_count(sandbox, "status", "^VmRSS") as f64 / 1000.0
}

pub fn idle(options: &Options) {
    let sandbox = machine(options, "wait = \"0s\"");
    for _ in 0..options.rounds {
        routine_calls(&sandbox).iter().for_each(|(_, call)| _ = Subject::hook(&sandbox).routine(&sandbox, call));
    }
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    // Long enough for the runtime's spare threads to end.
    std::thread::sleep(Duration::from_secs(15));
    let wakeups = || kernel_count(&sandbox, "task/*/status", "ctxt_switches");
    let before = wakeups();
    std::thread::sleep(Duration::from_secs(30));
    println!("{:.1} MB resident, {} wake-ups in 30 s", resident_megabytes(&sandbox), wakeups().abs_diff(before));
}

/// Every agent makes routine calls as fast as it can, first with the daemon stopped and then with requests open.
pub fn crowd(options: &Options) {
    let mut sandbox = machine(options, "wait = \"4m\"");
    let rush = |sandbox: &Sandbox| {
        let agent = |number: usize| {
            let calls = (0..options.rounds.div_ceil(20)).flat_map(|_| routine_calls(sandbox));
            let calls = calls.map(|(_, call)| with(&call, json!({"session_id": format!("agent-{number}")})));
            calls.map(|call| Subject::hook(sandbox).routine(sandbox, &call).0).collect::<Vec<f64>>()
        };
        let start = Instant::now();
        let mut times: Vec<f64> = std::thread::scope(|scope| {
            let agents: Vec<_> = (0..AGENTS).map(|number| scope.spawn(move || agent(number))).collect();
            agents.into_iter().flat_map(|agent| agent.join().unwrap()).collect()
        });
        let mean = times.iter().sum::<f64>() / times.len() as f64;
        [median(&mut times), mean, percentile(&mut times, 99), start.elapsed().as_secs_f64() * 1000.0]
    };
    sandbox.kill();
    let alone = rush(&sandbox);
    sandbox.serve();

    let call = |n: usize| {
        with(
            &sandbox.pre_bash(&format!("gh release create v{n}")),
            json!({"session_id": format!("agent-{}", n % AGENTS)}),
        )
    };
    let held: Vec<_> = (0..OPEN).map(|n| sandbox.hold(&call(n))).collect();
    let open = eventually("all are open", || Some(pending(&sandbox).requests).filter(|open| open.len() == OPEN));
    let crowded = rush(&sandbox);
    for ((name, alone), crowded) in ["median", "mean", "p99", "whole run"].iter().zip(alone).zip(crowded) {
        println!("{name:10}{crowded:8.1} ms, and {alone:7.1} ms without the daemon: {:.2}x", crowded / alone);
    }
    println!("the daemon holds {:.1} MB", resident_megabytes(&sandbox));

    for batch in open.chunks(50) {
        decide(&sandbox, approval(&sandbox, &batch.iter().map(|open| open.id).collect::<Vec<_>>()));
    }
    let allowed = held.into_iter().map(Heard::from).filter(|heard| heard.decision == "allow").count();
    sandbox.ok(&["log", "verify"]);
    println!(
        "{allowed} of {OPEN} held calls were released by their approvals; {} unwatched periods",
        sandbox.records("unwatched").len()
    );
}
