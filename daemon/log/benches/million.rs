//! How appending, opening and verifying behave as a log grows to 1,000,000 records, 1% of them approvals.
//!
//! `cargo bench -p approvald-log`. It needs about 2 GB in the temporary folder.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a benchmark that cannot run should stop")]

#[path = "../tests/format/story.rs"]
mod story;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use approvald_log::{Demands, Error, Log, Reader, Sealer, Source};
use approvald_schema::record::{Accounting, Body, Change};
use approvald_schema::request::Topic;
use story::{Story, files, origin};

const HUNK: &str =
    "name: ci\non: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: cargo test\n";

fn main() {
    if let Some(path) = std::env::args().skip_while(|arg| arg != "--verify").nth(1) {
        return verify(Path::new(&path));
    }
    let mut story = Story::new();
    let (database, export) = (story.path("approvald.db"), story.path("export.jsonl"));
    for size in [10_000, 100_000, 1_000_000] {
        grow(&mut story, size);
        let append = median(|| {
            story.add(Body::Passes { count: 1 });
            story.log.commit().unwrap();
        });
        story.log.keep_live(&BTreeSet::from([1])).unwrap();
        story.log.commit().unwrap();
        let open = median(|| drop(Log::open(&database, &story.path("keys")).unwrap().live().unwrap()));
        println!("{size} records: append and commit {append:.2?}, open {open:.2?} (medians)");

        let mut file = BufWriter::new(File::create(&export).unwrap());
        let write = |entry| writeln!(file, "{}", serde_json::to_string(&entry).unwrap()).map_err(Error::Read);
        story.log.scan(0..u64::MAX, write).unwrap();
        file.flush().unwrap();
        // In a process of its own, so that the peak of memory is the verifier's.
        for path in [&database, &export] {
            assert!(
                Command::new(std::env::current_exe().unwrap()).arg("--verify").arg(path).status().unwrap().success()
            );
        }
    }
}

/// Of each 100 records, four are a request with its approval, grant and use. Half of the rest are changes with a hunk.
fn grow(story: &mut Story, size: u64) {
    while story.log.size().unwrap() < size {
        let asked = story.ask(Topic::Edit, &[HUNK]);
        let share = story.grant(&asked);
        story.add(Body::Spend(share));
        for count in 0..48 {
            let mut sealer = Sealer::default();
            let files = files(&mut sealer, &[HUNK]);
            let change =
                Change { origin: origin(), outcome: Accounting::Permitted, files, under: Vec::new(), note: None };
            story.log.append(Body::Change(change), sealer.contents).unwrap();
            story.add(Body::Passes { count });
        }
    }
    story.log.commit().unwrap();
}

fn median(mut work: impl FnMut()) -> Duration {
    let mut times = [(); 101].map(|()| {
        let start = Instant::now();
        work();
        start.elapsed()
    });
    times.sort();
    times[times.len() / 2]
}

fn verify(path: &Path) {
    let start = Instant::now();
    let (what, verdict) = if path.ends_with("approvald.db") {
        ("database", Source::Database(&Reader::open(path).unwrap()).verify(&Demands::default(), |_| {}))
    } else {
        let source = Source::text(BufReader::new(File::open(path).unwrap())).unwrap();
        ("export", source.verify(&Demands::default(), |_| {}))
    };
    let (verdict, elapsed, megabytes) = (verdict.unwrap(), start.elapsed(), fs::metadata(path).unwrap().len() >> 20);
    print!("  verify the {what} ({megabytes} MB, {} approvals): {elapsed:.2?}", verdict.decisions);
    // Only Linux has these.
    if let (Ok(status), Ok(times)) = (fs::read_to_string("/proc/self/status"), fs::read_to_string("/proc/self/stat")) {
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim();
        // User and system time, in hundredths of a second.
        let ticks =
            times.rsplit(") ").next().unwrap().split(' ').skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap());
        let cpu = Duration::from_millis(10 * ticks.sum::<u64>());
        print!(", CPU {cpu:.2?}, peak memory {peak}");
    }
    println!();
}
