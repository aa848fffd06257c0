//! The hook's command line.

use std::ffi::OsString;
use std::time::Duration;

use approvald_schema::event::Host;

use approvald_core::Home;

const HELP: &str = "\
Judges one event of a coding agent, read as JSON from standard input. `approvald setup` installs it.

Usage: approvald-hook [--home DIR] [--host NAME] [--timeout SECONDS] [--event NAME] [--wake yes]

Options:
  --home DIR         approvald's folder [default: the platform's usual one]
  --host NAME        claude, codex, gemini, copilot, opencode or cursor [default: claude]
  --timeout SECONDS  The host's timeout for this hook, which answers before it [default: the host's own]
  --event NAME       The host's name for the event, where its payload does not say
  --wake yes         At the end of a turn, wait for the answer to a parked call, then exit with 2 to wake the agent
  -h, --help         Print help
  -V, --version      Print version

Example:
  approvald-hook --home ~/.local/share/approvald --host gemini --timeout 600 < event.json
";

pub enum Invocation {
    Print(String),
    Run(Args),
}

pub struct Args {
    pub home: Home,
    pub host: Host,
    pub timeout: Option<Duration>,
    pub event: Option<String>,
    /// The host runs the hook in the background at the end of a turn, and starts a new turn if it exits with 2.
    pub wakes: bool,
    /// Neither `--home` nor `--host` was given, as setup always does.
    pub are_absent: bool,
    /// What is wrong with the command line. The event is still read, since only some events may be blocked.
    pub mistake: Option<String>,
}

pub fn parse(mut words: impl Iterator<Item = OsString>) -> Invocation {
    let (mut home, mut host, mut timeout, mut event, mut mistake) = (None, None, None, None, None);
    let mut wakes = None;
    while let Some(word) = words.next() {
        let word = word.to_string_lossy();
        let (flag, attached) = word.split_once('=').map_or((&*word, None), |(flag, value)| (flag, Some(value.into())));
        let value = || attached.or_else(|| words.next());
        let understood = match flag {
            "-h" | "--help" => return Invocation::Print(HELP.to_owned()),
            "-V" | "--version" => return Invocation::Print(format!("approvald-hook {}\n", env!("CARGO_PKG_VERSION"))),
            "--home" => set(&mut home, value().map(Home::new)),
            "--host" => set(&mut host, value().and_then(|name| Host::named(name.to_str()?))),
            "--timeout" => set(&mut timeout, value().and_then(|text| seconds(text.to_str()?))),
            "--event" => set(&mut event, value().and_then(|name| name.into_string().ok())),
            "--wake" => set(&mut wakes, value().filter(|value| value == "yes")),
            _ => false,
        };
        if !understood {
            mistake.get_or_insert(format!("the hook's option `{flag}` is unknown or has a wrong value"));
        }
    }
    let are_absent = home.is_none() && host.is_none();
    let home = home.unwrap_or_else(|| Home::usual(&std::env::home_dir().unwrap_or_else(|| "/".into())));
    Invocation::Run(Args {
        home,
        host: host.unwrap_or(Host::Claude),
        timeout,
        event,
        wakes: wakes.is_some(),
        are_absent,
        mistake,
    })
}

fn set<T>(option: &mut Option<T>, value: Option<T>) -> bool {
    *option = value;
    option.is_some()
}

fn seconds(text: &str) -> Option<Duration> {
    text.parse().ok().filter(|seconds| *seconds > 0).map(|seconds: u32| Duration::from_secs(seconds.into()))
}
