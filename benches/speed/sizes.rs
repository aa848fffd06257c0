//! How time and memory grow with the input, and what input past a limit costs.

use serde_json::{Value, json};

use crate::Options;
use crate::calls::machine;
use crate::sandbox::{CI, Sandbox};
use crate::timing::{Subject, median};

type Input = (&'static str, &'static [usize], fn(&Sandbox, usize) -> Value);

const INPUTS: [Input; 8] = [
    ("ordinary write, KB", &[10, 100, 1000, 10_000, 70_000], |sandbox, n| sandbox.pre_write("big.txt", &lines(n * 25))),
    ("protected write, KB", &[10, 100, 1000, 10_000], |sandbox, n| sandbox.pre_write(CI, &lines(n * 25))),
    ("heredoc, KB", &[10, 100, 1000, 10_000], |sandbox, n| {
        sandbox.pre_bash(&format!("cat > big.txt <<'E'\n{}E", lines(n * 25)))
    }),
    ("commands in a chain", &[10, 100, 1000, 100_000], |sandbox, n| sandbox.pre_bash(&vec!["ls src"; n].join(" && "))),
    ("MCP input in small objects, KB", &[10, 100, 1000, 10_000], |sandbox, n| {
        sandbox.pre("mcp__db__insert", json!({"rows": vec![json!({"a": 1}); n * 125]}))
    }),
    ("`cd` to a missing folder", &[10, 100, 1000], |sandbox, n| sandbox.pre_bash(&"cd a || true; ".repeat(n))),
    ("words in a command", &[100, 1000, 10_000, 1_000_000], |sandbox, n| {
        sandbox.pre_bash(&format!("echo{}", " word".repeat(n)))
    }),
    ("nested substitutions", &[2, 20, 200, 20_000], |sandbox, n| {
        sandbox.pre_bash(&format!("{}ls{}", "echo $(".repeat(n), ")".repeat(n)))
    }),
];

/// 40 bytes each.
fn lines(count: usize) -> String {
    (0..count).map(|n| format!("the quick brown fox, number {n:11}\n")).collect()
}

pub fn growth(options: &Options) {
    let sandbox = machine(options, "wait = \"0s\"");
    let hook = Subject::hook(&sandbox);
    let peak = sandbox.home.with_file_name("peak");
    let gnu_time = ["/usr/bin/time", "-q", "-f", "%M", "-o", peak.to_str().unwrap()].map(str::to_owned);
    let weighed = Subject { argv: [&gnu_time[..], &hook.argv].concat(), ..Subject::hook(&sandbox) };
    for (name, sizes, make) in INPUTS {
        println!("{name}");
        for size in sizes {
            let event = make(&sandbox, *size);
            let said = weighed.run(&sandbox, &event).1;
            let outcome = ["parked", "over the limit", "refused", "deny"].into_iter().find(|word| said.contains(word));
            let ms = median(&mut [(); 5].map(|()| hook.run(&sandbox, &event).0));
            let megabytes = std::fs::read_to_string(&peak).unwrap().trim().parse::<f64>().unwrap() / 1000.0;
            let allowed = 8.0 + 3.0 * event.to_string().len() as f64 / 1e6;
            println!("{size:10}{ms:9.2} ms{megabytes:7.1} MB of {allowed:5.1}  {}", outcome.unwrap_or("passed"));
        }
    }
}
