//! Hubs, the database and the network fail.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use super::double::{Double, Line};
use super::{Crew, PARK, TWO_FOR_WORKFLOWS, says};
use crate::sandbox::{Heard, eventually, text};

/// Stops the other threads, also when the test fails.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn with_the_hub_down_routine_work_passes_the_owner_answers_and_the_rest_parks_with_the_cause() {
    let mut crew = Crew::start_with(TWO_FOR_WORKFLOWS, "wait = \"5m\"");
    crew.hubs[0].kill();
    crew.dev.await_problem("cannot be reached");
    crew.dev.restart();
    crew.dev.await_problem("cannot be reached");
    let dev = &crew.dev;
    assert_eq!(dev.send(&dev.pre_bash("cargo test")).passes().text, "");

    let held = dev.hold(&dev.pre_bash("npm publish"));
    dev.approve();
    Heard::from(held).allows();
    dev.send(&crew.edit())
        .denies("parked")
        .says(&format!("cannot see it yet: the hub at {} cannot be reached", crew.hubs[0].url));
    says(&text(&dev.run(&["pending"]).stderr), "the team's requests are not listed");

    crew.hubs[0].resume();
    crew.both_approve(&crew.newest());
    crew.make_edit();
    eventually("the problem is gone", || (crew.dev.problems() == "[]").then_some(()));
}

#[test]
fn an_answer_waits_at_the_hub_for_a_machine_that_is_off() {
    let mut crew = Crew::start(TWO_FOR_WORKFLOWS);
    let id = crew.park_edit();
    crew.dev.stop();
    std::thread::scope(|scope| {
        for colleague in [&crew.backend, &crew.lead] {
            scope.spawn(|| says(&colleague.signed(&["approve", &id]), "dev-laptop has not collected it yet"));
        }
    });
    assert_eq!(crew.lead.request()["team"]["signed"], json!(["backend", "lead"]));
    crew.postgres.crash();
    crew.postgres.resume();
    crew.dev.serve();
    eventually("the votes are collected", || crew.dev.records("grant").pop());
    crew.make_edit();
}

#[test]
fn no_acknowledged_answer_is_lost_and_none_counts_twice_while_things_fail_at_random() {
    const ROUNDS: usize = 9;
    let Crew { lead, backend, mut dev, mut hubs, mut postgres, id, .. } = Crew::apart(TWO_FOR_WORKFLOWS, PARK);
    let line = Double::before(&[&hubs[0].url, &hubs[1].url]);
    dev.signed(&["team", "join", &line.url, "--id", &id, "--yes"]);
    let edit = |number: usize| dev.pre_write(&format!(".github/workflows/{number}.yml"), "name: new\n");
    let is_over = AtomicBool::new(false);

    let (count, acknowledged) = std::thread::scope(|scope| {
        let asking = scope.spawn(|| {
            let going = (0..).take_while(|_| !is_over.load(Ordering::Relaxed));
            going
                .map(|number| {
                    _ = (dev.send(&edit(number)).denies("parked"), std::thread::sleep(Duration::from_millis(400)))
                })
                .count()
        });
        // Each answers a request again unless the hub has acknowledged their answer.
        let answering = [(&lead, "lead"), (&backend, "backend")].map(|(colleague, name)| {
            let is_over = &is_over;
            scope.spawn(move || {
                let mut acknowledged = Vec::new();
                while !is_over.load(Ordering::Relaxed) {
                    let mut open = colleague.pending().into_iter().map(|card| card["id"].as_str().unwrap().to_owned());
                    let next = open.find(|id| !acknowledged.contains(&(id.clone(), name)));
                    let approves = |id: &String| {
                        colleague.run(&["approve", id, "--key", colleague.key.to_str().unwrap()]).status.success()
                    };
                    acknowledged.extend(next.filter(approves).map(|id| (id, name)));
                }
                acknowledged
            })
        });
        let ending = Ending(&is_over);
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..ROUNDS / 3 {
            let mut faults = [0, 1, 2];
            random.shuffle(&mut faults);
            for fault in faults {
                // The faults go on for as long as it takes for votes to arrive between them.
                let votes = dev.records("vote").len();
                eventually("another vote arrives", || (dev.records("vote").len() > votes).then_some(()));
                let (hub, outage) = (&mut hubs[random.usize(..2)], Duration::from_millis(random.u64(50..700)));
                match fault {
                    0 => hub.kill(),
                    1 => postgres.crash(),
                    _ => line.set(if random.bool() { Line::Cut } else { Line::OneWay }),
                }
                std::thread::sleep(outage);
                match fault {
                    0 => hub.resume(),
                    1 => postgres.resume(),
                    _ => line.set(Line::Open),
                }
            }
        }
        drop(ending);
        (asking.join().unwrap(), answering.map(|thread| thread.join().unwrap()).concat())
    });

    dev.restart();
    eventually("every vote is collected", || {
        (postgres.sql("SELECT count(*) FROM votes WHERE result IS NULL") == "0").then_some(())
    });
    let mut counted: BTreeMap<(String, String), usize> = BTreeMap::new();
    for vote in dev.records("vote") {
        let statement: serde_json::Value =
            serde_json::from_str(vote["signature"]["statement"].as_str().unwrap()).unwrap();
        let (request, person) = (&statement["act"]["decision"]["request"], &vote["person"]);
        *counted.entry((request.as_str().unwrap().into(), person.as_str().unwrap().into())).or_default() += 1;
    }
    println!("{count} requests, {} acknowledged answers, {} counted", acknowledged.len(), counted.len());
    assert!(counted.len() >= ROUNDS && counted.values().all(|times| *times == 1), "{counted:#?}");
    for (request, person) in acknowledged {
        assert!(counted.contains_key(&(request.clone(), person.to_owned())), "{person}'s answer to {request} is lost");
    }
    let complete = counted
        .keys()
        .filter(|(request, person)| person == "lead" && counted.contains_key(&(request.clone(), "backend".into())));
    assert_eq!(dev.records("grant").len(), complete.count());
    dev.ok(&["team", "sync"]);
    let status = dev.json(&["status", "--json"]);
    let held = postgres.sql(&format!("SELECT count(*) FROM entries WHERE log = '{}'", status["log"].as_str().unwrap()));
    assert_eq!(held, status["records"].to_string());
    dev.verifies();
}
