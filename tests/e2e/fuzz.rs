//! The fuzz targets on seeded mutations, so that they keep building and holding. `MUTATIONS` sets the number of rounds.

#[expect(dead_code, reason = "only libFuzzer needs its hook for panics replaced")]
#[path = "../fuzz/targets.rs"]
mod targets;

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use approvald_schema::wire::{self, Query};

use self::targets::{TARGETS, Target};
use crate::sandbox::{Sandbox, text};

/// The seeds, and then mutations of them.
fn inputs(target: &Target) -> Vec<Vec<u8>> {
    let (seeds, mut random) = ((target.seeds)(), fastrand::Rng::with_seed(11));
    let rounds = std::env::var("MUTATIONS").map_or(200, |rounds| rounds.parse().unwrap());
    let mutation = |_| {
        let [input, other] = [(); 2].map(|()| &seeds[random.usize(..seeds.len())]);
        let (mut input, start) = (input.clone(), random.usize(..input.len()));
        let end = (start + random.usize(..4)).min(input.len());
        let piece: Vec<u8> = match random.u8(..3) {
            0 => (start..end).map(|_| random.u8(..)).collect(),
            1 => (start..end).map(|_| random.alphanumeric() as u8).collect(),
            _ => other.iter().skip(random.usize(..other.len())).take(random.usize(..40)).copied().collect(),
        };
        input.splice(start..end, piece);
        input
    };
    let mutations: Vec<Vec<u8>> = (0..rounds).map(mutation).collect();
    [seeds, mutations].concat()
}

#[test]
fn every_target_holds() {
    for target in &TARGETS {
        for input in inputs(target) {
            assert!(std::panic::catch_unwind(|| (target.run)(&input)).is_ok(), "{}: {:?}", target.name, text(&input));
        }
    }
}

#[test]
fn the_daemon_outlives_every_frame_and_grants_nothing() {
    let (sandbox, target) = (Sandbox::start(), TARGETS.iter().find(|target| target.name == "socket").unwrap());
    for seed in (target.seeds)() {
        let (header, rest) = seed.split_first_chunk().unwrap();
        serde_json::from_slice::<Query>(&rest[..wire::frame_len(*header).unwrap()]).unwrap();
    }
    for input in inputs(target) {
        let mut stream = UnixStream::connect(sandbox.state.join("approvald.sock")).unwrap();
        // The daemon may hang up at any point, or take the frame for a query that waits for news.
        stream.set_read_timeout(Some(std::time::Duration::from_secs(1))).unwrap();
        _ = stream.write_all(&input).and_then(|()| stream.shutdown(std::net::Shutdown::Write));
        _ = stream.read(&mut [0]);
    }
    sandbox.ok(&["status"]);
    sandbox.ok(&["log", "verify"]);
    assert_eq!((sandbox.records("grant").len(), sandbox.records("decision").len()), (0, 0));
}
