//! What every command owes its user. The commands are found by walking `--help`.

use std::io::Write;
use std::process::Stdio;

use super::machine::{Machine, Said};
use crate::pty::Terminal;
use crate::sandbox::{CI, eventually, text};

/// Every command that does something itself, with its help.
fn commands(machine: &Machine) -> Vec<(Vec<String>, String)> {
    let (mut leaves, mut open) = (Vec::new(), vec![Vec::<String>::new()]);
    while let Some(words) = open.pop() {
        let help = machine.ok(&words.iter().map(String::as_str).chain(["--help"]).collect::<Vec<_>>());
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        let below: Vec<Vec<String>> =
            names.filter(|name| *name != "help").map(|name| [&words[..], &[name.into()]].concat()).collect();
        let runs_alone = help.lines().any(|line| line.starts_with("Usage:") && !line.contains("<COMMAND>"));
        if below.is_empty() || runs_alone {
            leaves.push((words, help));
        }
        open.extend(below);
    }
    assert!(leaves.len() > 20, "{leaves:?}");
    leaves
}

/// The commands that take `--json` and need no argument.
fn listings(machine: &Machine) -> Vec<Vec<String>> {
    let needs_argument = |help: &str| help.lines().any(|line| line.starts_with("Usage:") && line.contains(" <"));
    let listings = commands(machine).into_iter().filter(|(_, help)| help.contains("--json") && !needs_argument(help));
    listings.map(|(words, _)| words).collect()
}

fn is_coloured(output: &str) -> bool {
    output
        .split("\x1b[")
        .skip(1)
        .any(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m'))
}

fn closed_pipe() -> std::io::PipeWriter {
    let (reader, mut writer) = std::io::pipe().unwrap();
    drop(reader);
    // Another test's child holds a copy of the reader until it has started its program.
    eventually("the pipe is closed", || writer.write(b".").err());
    writer
}

fn strs(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

#[test]
fn every_command_has_an_example_of_itself_with_real_options_and_a_row_in_the_manual() {
    let (machine, mut faults) = (Machine::new(), Vec::new());
    for (words, help) in commands(&machine) {
        let name = format!("approvald {}", words.join(" "));
        let (options, examples) = help.split_once("\nExample").unwrap_or((&help, ""));
        let own: Vec<&str> = examples.lines().filter_map(|line| Some(line.split_once(&name)?.1)).collect();
        let arguments = own.iter().flat_map(|rest| {
            rest.split(' ').take_while(|word| !["--", "|", "&&", "#"].contains(word) && !word.starts_with(['\'', '"']))
        });
        let unknown =
            arguments.filter(|word| word.starts_with("--") && !options.contains(word.split('=').next().unwrap()));
        faults.extend(unknown.map(|option| format!("{name} has no {option}")));
        faults.extend(own.is_empty().then(|| format!("{name} has no example")));
        let row =
            |end: &str| include_str!("../../../docs/commands.md").contains(&format!("| `{}{end}", words.join(" ")));
        faults.extend((!row("`") && !row(" ")).then(|| format!("{name} is not in docs/commands.md")));
        let lists = help.starts_with("List") || ["list", "show", "status"].contains(&words.last().unwrap().as_str());
        faults.extend((lists && !options.contains("--json")).then(|| format!("{name} has no --json")));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_listing_prints_json_drops_its_colour_and_is_quiet_on_a_closed_pipe() {
    let machine = Machine::set_up(&[]);
    machine.send(&machine.pre_edit(CI, "on: push", "on: fork")).denies("parked");
    let listings = listings(&machine);
    assert!(listings.len() > 5, "{listings:?}");
    for words in &listings {
        let json = machine.cli(&strs(words)).arg("--json").output().unwrap();
        let mut values = serde_json::Deserializer::from_slice(&json.stdout).into_iter::<serde_json::Value>();
        assert!(
            json.status.code() == Some(2) || values.next().is_some_and(|first| first.is_ok()),
            "{words:?}: {json:?}"
        );
        assert!(values.all(|value| value.is_ok()), "{words:?}: {json:?}");

        let mut plain = machine.cli(&strs(words));
        plain.env("NO_COLOR", "1");
        assert!(!is_coloured(&Terminal::run(plain).output()), "{words:?} is coloured");
    }
    assert!(is_coloured(&Terminal::run(machine.cli(&["doctor"])).output()));

    let others = [vec!["--help"], vec!["completions", "zsh"], vec!["log", "export"], vec!["explain", "--", "ls"]];
    for words in listings.iter().map(|words| strs(words)).chain(others) {
        let open = machine.cli(&words).output().unwrap();
        let closed = machine.cli(&words).stdout(closed_pipe()).stderr(Stdio::piped()).output().unwrap();
        assert!(text(&closed.stderr).len() <= open.stderr.len(), "{words:?}: {}", text(&closed.stderr));
        assert_eq!(closed.status.code(), open.status.code(), "{words:?}: a closed pipe must not change the answer");
    }
}

#[test]
fn before_setup_every_listing_works_or_names_the_next_step() {
    let machine = Machine::new();
    for words in listings(&machine) {
        let said = machine.call(&strs(&words));
        assert!(
            said.code == Some(0)
                || (said.code <= Some(2) && ["`approvald ", "; name "].iter().any(|next| said.text.contains(next))),
            "{words:?}: {said:?}"
        );
    }
    machine.call(&["status"]).exits(1);
    machine.call(&["pending"]).exits(2).says(machine.state.to_str().unwrap());
    machine.call(&["pendign"]).exits(2).says("pending");
    machine.write(".approvald.toml", "protected = 3");
    for no in [&["status"][..], &["doctor"], &["policy", "check"]] {
        Said::from(machine.cli(no).stdout(closed_pipe()).output().unwrap()).exits(1);
    }
}

#[test]
fn completions_load_and_every_command_has_a_man_page() {
    let machine = Machine::new();
    machine.put("completions", machine.ok(&["completions", "bash"]));
    let offered = machine.sh(
        "bash -c '. ~/completions; COMP_WORDS=(approvald doctor --j); COMP_CWORD=2; _approvald approvald --j doctor; echo $COMPREPLY'",
    );
    assert_eq!(offered.trim(), "--json");
    machine.ok(&["man", machine.home.join("man/man1").to_str().unwrap()]);
    for (words, _) in commands(&machine) {
        assert!(machine.get(&format!("man/man1/approvald-{}.1", words.join("-"))).contains("Example"), "{words:?}");
    }
}

#[test]
fn a_listing_that_follows_ends_when_its_reader_has_left() {
    let machine = Machine::set_up(&[]);
    let mut follower = machine.cli(&["log", "show", "--follow"]).stdout(closed_pipe()).spawn().unwrap();
    assert!(eventually("it exits", || follower.try_wait().unwrap()).success());
}
