//! Two real hubs and a real PostgreSQL under simulated machines, all on this computer.
//!
//! `cargo bench --bench hub [-- SECONDS RATE MACHINES…]`, by default `30 100 100 1000`. It reads `/proc`, so it needs
//! Linux. It exits 1 if a target is missed.
#![expect(clippy::unwrap_used, reason = "a benchmark's failure is a panic")]

mod http;
mod machine;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use approvald_fixture::postgres::{Postgres, lasting_port};
use approvald_log::{random, ssh};
use approvald_schema::{Digest, Time};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rustix::process::{Resource, Rlimit};
use serde_json::{Value, json};
use ssh_key::PrivateKey;
use ssh_key::private::Ed25519Keypair;
use tokio::sync::Mutex as AsyncMutex;

use self::http::Line;
use self::machine::Machine;

const TARGET_MS: f64 = 250.0;
const TARGET_MB: f64 = 200.0;

/// Linux's clock ticks in a second.
const TICKS: f64 = 100.0;

struct Hub(Child, u16);

impl Hub {
    fn start(postgres: &Postgres) -> Self {
        let (port, mut serve) = (lasting_port(), Command::new(env!("CARGO_BIN_EXE_approvald")));
        serve.args(["hub", "serve", "--database", &postgres.url(), "--listen", &format!("127.0.0.1:{port}")]);
        let mut hub = Self(serve.stderr(Stdio::null()).spawn().unwrap(), port);
        while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(hub.0.try_wait().unwrap(), None, "the hub did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
        hub
    }

    fn peak_megabytes(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1000.0
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Of a process and those that it has started.
fn cpu_seconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let own: f64 =
        stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(4).map(|it| it.parse::<f64>().unwrap()).sum();
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    own / TICKS + children.split_whitespace().map(|child| cpu_seconds(child.parse().unwrap())).sum::<f64>()
}

/// An owner of every machine, and the two people whose signatures each request needs.
struct Team {
    id: Digest,
    keys: [PrivateKey; 3],
}

impl Team {
    async fn found(port: u16) -> Self {
        let keys = [(); 3].map(|()| PrivateKey::from(Ed25519Keypair::from_seed(&random().unwrap().0)));
        let [owner, first, second] = keys.each_ref().map(|key| [key.public_key().to_openssh().unwrap()]);
        let roster = json!({
            "admins": {"count": 1, "of": "owner"}, "people": {"owner": owner, "first": first, "second": second},
            "groups": {"all": ["first", "second"]}, "approvals": [{"paths": [".github/"], "require": [{"count": 2, "of": "all"}]}],
        });
        let version =
            json!({"approvald_team": 1, "number": 1, "prev": random().unwrap(), "roster": roster}).to_string();
        let team = Self { id: Digest::of(&version), keys };
        let signatures = [team.sign(0, json!({"type": "publish", "version": team.id}))];
        Line::new(port, team.id, "None".into())
            .call("founding", Some(json!({"version": version, "signatures": signatures})))
            .await;
        team
    }

    fn sign(&self, person: usize, act: Value) -> Value {
        let (time, nonce) = (Time::now(), random().unwrap());
        let statement = json!({"approvald_statement": 2, "team": self.id, "time": time, "until": time.0 + 600_000, "nonce": nonce, "act": act});
        json!(ssh::sign(&self.keys[person], statement.to_string()).unwrap())
    }

    /// Returns the machine's own line to the hub.
    async fn enrol(&self, log: Digest, port: u16) -> Line {
        let (secret, visit) = (random().unwrap(), self.sign(0, json!({"type": "visit"})).to_string());
        let enrolment =
            self.sign(0, json!({"type": "machine", "log": log, "name": log.short(), "secret": Digest::of(secret.0)}));
        Line::new(port, self.id, format!("Bearer visit.{}", BASE64_URL_SAFE_NO_PAD.encode(visit)))
            .call("machines", Some(enrolment))
            .await;
        Line::new(port, self.id, format!("Bearer machine.{log}.{secret}"))
    }
}

/// By request: when each step happened.
#[derive(Default)]
struct Times {
    asked: HashMap<Digest, Instant>,
    shown: HashMap<Digest, Instant>,
    last_signed: HashMap<Digest, Instant>,
    collected: HashMap<Digest, Instant>,
}

type Shared = Arc<Mutex<Times>>;
type Seat = Arc<AsyncMutex<(Machine, Line)>>;

/// A machine's standing poll for votes.
async fn collect(seat: Seat, mut line: Line, times: Shared) {
    loop {
        let votes = line.call("mail?roster=1&wait=true", None).await["votes"].take();
        let (arrived, (machine, line)) = (Instant::now(), &mut *seat.lock().await);
        let (mut requests, mut results) = (Vec::new(), Vec::new());
        for vote in votes.as_array().unwrap() {
            let (request, is_last) = machine.take(vote);
            times.lock().unwrap().collected.extend(is_last.then_some((request, arrived)));
            requests.push(request);
            let id = Digest::of(vote["statement"].as_str().unwrap());
            results.push(json!({"vote": id, "result": {"Ok": {"text": "Signed.", "failed": false}}}));
        }
        if !results.is_empty() {
            machine.upload(line, &requests, results).await;
        }
    }
}

/// An open inbox. Each new card in it is answered at once.
async fn watch(team: Arc<Team>, mut line: Line, people: Arc<Mutex<Vec<Line>>>, times: Shared) {
    let (mut after, mut seen) = (String::new(), HashSet::new());
    loop {
        let listing = line.call(&format!("requests{after}"), None).await;
        after = format!("?after={}", listing["version"]);
        for listed in listing["requests"].as_array().unwrap() {
            let id: Digest = serde_json::from_value(listed["report"]["id"].clone()).unwrap();
            if seen.insert(id) {
                tokio::spawn(answer(team.clone(), id, people.clone(), times.clone()));
            }
        }
    }
}

/// Loads the card, then signs it as one person and as the other.
async fn answer(team: Arc<Team>, request: Digest, people: Arc<Mutex<Vec<Line>>>, times: Shared) {
    let mut line = people.lock().unwrap().remove(0);
    people.lock().unwrap().push(line.another());
    let card = line.call(&format!("requests/{request}"), None).await;
    times.lock().unwrap().shown.insert(request, Instant::now());
    let (log, quorum) = (&card["listed"]["log"], Digest::of(card["quorum"]["record"].as_str().unwrap()));
    let decision = json!({"decision": "approve", "request": request, "hunks": [], "until": Time::now()});
    for person in [1, 2] {
        let vote = team.sign(
            person,
            json!({"type": "answer", "log": log, "roster": team.id, "quorum": quorum, "decision": decision}),
        );
        times.lock().unwrap().last_signed.insert(request, Instant::now());
        line.call("votes", Some(vote)).await;
    }
}

/// The median and the 99th percentile in milliseconds. What never happened counts as endless.
fn percentiles(
    requests: &HashMap<Digest, Instant>,
    from: &HashMap<Digest, Instant>,
    to: &HashMap<Digest, Instant>,
) -> [f64; 2] {
    let took = |id| Some(to.get(id)?.duration_since(*from.get(id)?).as_secs_f64() * 1000.0);
    let mut spans: Vec<f64> = requests.keys().map(|id| took(id).unwrap_or(f64::INFINITY)).collect();
    spans.sort_by(f64::total_cmp);
    [50, 99].map(|percent| spans[(spans.len() * percent).div_ceil(100) - 1])
}

/// Prints one row of the table, and tells whether it meets the targets.
async fn measure(postgres: &Postgres, hubs: &[Hub; 2], seconds: u32, rate: u32, count: usize) -> bool {
    let (team, times) = (Arc::new(Team::found(hubs[0].1).await), Shared::default());
    let (mut seats, mut lines) = (Vec::new(), Vec::new());
    for number in 0..count {
        let machine = Machine::new();
        let line = team.enrol(machine.log, hubs[number % 2].1).await;
        let seat = Arc::new(AsyncMutex::new((machine, line.another())));
        tokio::spawn(collect(seat.clone(), line.another(), times.clone()));
        seats.push(seat);
        lines.push(line);
        // One person enrols them all, and must stay within a member's rate.
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    // People vote through both hubs, whichever a request's machine uses.
    let inbox = lines[0].another();
    tokio::spawn(watch(team.clone(), inbox, Arc::new(Mutex::new(lines)), times.clone()));

    let cpu = || [cpu_seconds(hubs[0].0.id()) + cpu_seconds(hubs[1].0.id()), cpu_seconds(postgres.pid())];
    let (before, started, mut random) = (cpu(), tokio::time::Instant::now(), fastrand::Rng::with_seed(1));
    for number in 0..seconds * rate {
        // On a schedule, so that a slow hub cannot slow the load down.
        let due = started + Duration::from_secs(1) * number / rate;
        tokio::time::sleep_until(due).await;
        let (seat, times, roster) = (seats[random.usize(..count)].clone(), times.clone(), team.id);
        tokio::spawn(async move {
            let (machine, line) = &mut *seat.lock().await;
            let request = machine.ask(roster);
            times.lock().unwrap().asked.insert(request, due.into_std());
            machine.upload(line, &[request], Vec::new()).await;
        });
    }
    let (total, deadline) = ((seconds * rate) as usize, Instant::now() + Duration::from_secs(20));
    while times.lock().unwrap().collected.len() < total && Instant::now() < deadline {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }

    let (after, times) = (cpu(), times.lock().unwrap());
    let [hub_ms, database_ms] = [0, 1].map(|which| (after[which] - before[which]) * 1000.0 / total as f64);
    let inbox = percentiles(&times.asked, &times.asked, &times.shown);
    let daemon = percentiles(&times.asked, &times.last_signed, &times.collected);
    let memory = hubs.iter().map(Hub::peak_megabytes).fold(0.0, f64::max);
    println!(
        "| {count} | {} of {total} | {:.0} / {:.0} ms | {:.0} / {:.0} ms | {memory:.0} MB | {hub_ms:.1} ms | {database_ms:.1} ms |",
        times.collected.len(),
        inbox[0],
        inbox[1],
        daemon[0],
        daemon[1]
    );
    times.collected.len() == total && inbox[1] <= TARGET_MS && daemon[1] <= TARGET_MS && memory <= TARGET_MB
}

fn main() -> ExitCode {
    let given: Vec<u32> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    let numbers = if given.len() < 3 { vec![30, 100, 100, 1000] } else { given };
    let files = rustix::process::getrlimit(Resource::Nofile);
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();

    println!(
        "{} requests a second for {} s, on two hubs. Times are the median and the 99th percentile.",
        numbers[1], numbers[0]
    );
    println!("Targets: {TARGET_MS} ms at the 99th percentile, and {TARGET_MB} MB a hub.\n");
    println!(
        "| Machines | Answered | To the inbox | To the daemon | A hub's peak memory | Hubs' CPU a request | PostgreSQL's |"
    );
    println!("|---|---|---|---|---|---|---|");
    let run = |count: &u32| {
        let postgres = Postgres::start();
        let hubs = [(); 2].map(|()| Hub::start(&postgres));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(measure(&postgres, &hubs, numbers[0], numbers[1], *count as usize))
    };
    let missed = numbers[2..].iter().filter(|count| !run(count)).count();
    if missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
