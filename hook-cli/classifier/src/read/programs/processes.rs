//! Finding processes and killing them. An agent may stop what it started itself.

use std::path::Path;

use approvald_schema::effect::Hazard::{KillByName, Unguard};

use super::table::Does::{Code, Opaque};
use super::table::{Program, act, asks_for_help, program};
use crate::read::args::{Args, is_any};
use crate::read::holes::{Hole, is_known};
use crate::read::run::Run;
use crate::read::{glob, regex};
use crate::{Listed, Machine, PortUse};

const KILLS_GUARD: &str = "kills approvald, which guards this machine";

/// A database's server is the person's, and may be up by the time that the command runs.
const SERVICE_PORTS: [u16; 6] = [3306, 5432, 5672, 6379, 9200, 27017];

/// How many characters of a program's name the kernel keeps.
const NAME_CHARS: usize = 15;

pub const PROGRAMS: &[Program] = &[
    program("kill", Code(kill))
        .stops(
            "kill -9 -1 ;; kill $(pgrep node) ;; kill 1 ;; ps aux | grep vite | awk '{print $2}' | xargs kill -9 ;; \
             kill $PPID",
        )
        .passes(
            "kill 4242 ;; sleep 9 & kill $! ;; kill %1 ;; kill -0 $(pgrep node) ;; kill $(cat app.pid) ;; kill -1 4242",
        ),
    program("pkill killall killall5 skill", Code(kill_by_name))
        .stops("pkill -f vite ;; killall -9 node ;; pkill approvald ;; pkill -STOP node ;; pkill -HUP nginx")
        .passes("pkill -0 node ;; pkill -P $$ ;; killall -l"),
    program("pgrep pidof", Code(|run, _| print_found(run, by_name(&run.name, &without_signal(run.arguments())))))
        .passes("pgrep -fl node ;; cat /proc/$(pgrep -n node)/status"),
    program("lsof", Code(lsof)).options("-i? -s? -p= -c= -u= -d=").passes("lsof -i :3000"),
    program("fuser", Code(fuser))
        .options("-n|--namespace=")
        .stops("fuser -k 3000/tcp ;; fuser -k app.log")
        .passes("fuser 3000/tcp ;; fuser -k 43117/tcp"),
    program("kill-port fkill taskkill", Code(kill_ports))
        .stops("npx kill-port 3000 ;; fkill node")
        .passes("npx kill-port 43117 43118 ;; fkill :43117"),
    program("ps", Code(ps)).options("-o|-O|--format= -p|--pid= -u|-U= -C= --sort=").stops("ps eww").passes("ps -ef"),
    program("top htop pstree netstat ss", Code(|run, _| print_found(run, ProcessSearch::Anyone))).passes("ss -ltnp"),
    program("pm2 supervisorctl", Opaque)
        .rules(&[
            act("kill|shutdown", KillByName, "stops every managed process"),
            act("delete|stop ?all", KillByName, "stops every managed process"),
        ])
        .stops("pm2 delete all")
        .passes("pm2 restart web ;; pm2 list"),
];

/// How a command picks processes. It is carried out only if something goes on to kill them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProcessSearch {
    Ports(Vec<u16>, PortUse),
    /// By these patterns on the program's name.
    Names(Vec<String>),
    /// By these patterns on the program and its arguments.
    CommandLines(Vec<String>),
    /// The lines of `ps`, which a filter may narrow.
    Listing,
    Anyone,
}

impl ProcessSearch {
    /// What is left of it after `grep PATTERN`.
    pub fn narrowed(&self, run: &Run, pattern: &str) -> Self {
        match self {
            Self::Ports(ports, _) if pattern == "LISTEN" => Self::Ports(ports.clone(), PortUse::Serving),
            Self::Listing => {
                // A line also has the user's name, and numbers.
                let user = run.shell.disk.home().file_name().unwrap_or_default().to_string_lossy();
                let is_about_command = |glob: &String| glob.starts_with('*') && glob.contains(char::is_alphabetic);
                let globs = regex::as_globs(pattern).filter(|globs| globs.iter().all(is_about_command));
                globs.filter(|globs| !regex::any_matches(globs, &user)).map_or(Self::Anyone, Self::CommandLines)
            }
            _ => self.clone(),
        }
    }

    /// Whether all that it finds is the agent's own.
    fn finds_only_own(&self, run: &Run) -> bool {
        let live = run.shell.live;
        let all_own = |pids: &[u32]| pids.iter().all(|pid| live.is_agents(*pid));
        let by_patterns = |globs: &[String], text: fn(&Listed) -> &str| {
            let Some(processes) = live.processes() else { return false };
            let found = processes.iter().filter(|process| regex::any_matches(globs, text(process)));
            let pids: Vec<u32> = found.map(|process| process.pid).collect();
            // A bare name that finds nothing now is still aimed at every program of that name.
            let is_aimed_at_own = || run.shell.has_background || globs.iter().all(|glob| is_particular(glob));
            all_own(&pids) && (!pids.is_empty() || is_aimed_at_own())
        };
        match self {
            _ if run.world.elsewhere.is_some() => false,
            Self::Ports(ports, how) => ports.iter().all(|port| {
                let may_be_free = *port >= 1024 && !SERVICE_PORTS.contains(port);
                live.port_users(*port, *how).is_some_and(|pids| all_own(&pids) && (may_be_free || !pids.is_empty()))
            }),
            Self::Names(globs) => by_patterns(globs, |process| &process.name),
            Self::CommandLines(globs) => by_patterns(globs, |process| &process.command_line),
            Self::Listing | Self::Anyone => false,
        }
    }
}

/// Whether the pattern names a file or a port, as `node dist/server.js` and `http.server 8123` do.
fn is_particular(glob: &str) -> bool {
    let has_port = glob.split(|next: char| !next.is_ascii_digit()).any(|digits| digits.len() >= 4);
    has_port || glob.contains('/') || is_any("*[.?]js*|*[.?]mjs*|*[.?]ts*|*[.?]py*|*[.?]rb*|*[.?]sh*|*[.?]jar*", glob)
}

fn print_found(run: &mut Run, search: ProcessSearch) {
    run.print_hole(Hole::Processes(search.into()));
}

fn kill_found(run: &mut Run, search: &ProcessSearch, what: String) {
    if search.finds_only_own(run) { run.opaque_with(&[""; 0]) } else { run.act(KillByName, what) }
}

fn kill(run: &mut Run, _: &Args) {
    let words = run.arguments();
    let skip = match words.first().map(String::as_str) {
        Some("-0" | "-l" | "-L") => return,
        Some("-s" | "-n") => 2,
        Some(signal) if signal.starts_with('-') => 1,
        _ => 0,
    };
    for target in words.iter().skip(skip).flat_map(|word| run.shell.holes.alternatives(word)).collect::<Vec<_>>() {
        match (run.show(&target).as_str(), run.shell.holes.taint(&target)) {
            ("-1", _) => run.act(KillByName, "kills every process of this user"),
            ("0", _) if run.shell.script_depth == 0 && run.shell.within.is_none() => {
                run.act(KillByName, "kills every process of its group, which may take in the agent")
            }
            ("1", _) => run.act(KillByName, "signals the system's first process"),
            ("$PPID", _) => run.act(KillByName, "kills the agent that runs it"),
            _ if is_approvald(run, &target) => run.act(Unguard, KILLS_GUARD),
            (_, Some(Hole::Processes(search))) => {
                // With a minus before it, an id names a whole group.
                let search = if target.starts_with('-') { &ProcessSearch::Anyone } else { &*search };
                kill_found(run, search, "kills the processes that a search finds, whoever started them".to_owned());
            }
            _ => {}
        }
    }
}

/// Whether the process is approvald's, or was found by a command that names it.
fn is_approvald(run: &Run, target: &str) -> bool {
    if target.parse::<u32>().is_ok() {
        let program = run.shell.disk.read_link(Path::new(&format!("/proc/{target}/exe")));
        return program.is_some_and(|program| program.ends_with("approvald") || program.ends_with("approvald-hook"));
    }
    let looks_it_up = |words: &[String]| {
        words.first().is_some_and(|first| first != "cd") && words.iter().any(|word| word.contains("approvald"))
    };
    run.show(target).starts_with("$(") && run.shell.parts.iter().rev().take(8).any(|part| looks_it_up(&part.words))
}

/// The options of `pkill` and its kin. A signal such as `-STOP` is no cluster of them.
fn without_signal(words: &[String]) -> Vec<&str> {
    let is_signal = |word: &str| {
        word.strip_prefix('-').is_some_and(|name| name.len() > 2 && !name.contains(char::is_lowercase))
            && !word.starts_with("-P")
    };
    words.iter().map(String::as_str).filter(|word| !is_signal(word)).collect()
}

const NAME_OPTIONS: &str = "-u|-U|--euid|--uid|--user= -g|-G= -P|--parent= -F|--pidfile= -t= -s|--signal= -d=";

fn by_name(program: &str, words: &[&str]) -> ProcessSearch {
    let args = Args::parse(NAME_OPTIONS, words);
    let takes_regex = matches!(program, "pkill" | "pgrep");
    let exact = |name: &&str| {
        glob::escape(&name.rsplit('/').next().unwrap_or(name).chars().take(NAME_CHARS).collect::<String>())
    };
    match args.operands.as_slice() {
        [] => ProcessSearch::Anyone,
        names if !names.iter().all(|name| is_known(name)) => ProcessSearch::Anyone,
        [pattern] if takes_regex && !args.has("-v|--inverse") => match regex::as_globs(pattern) {
            Some(globs) if args.has("-f|--full") => ProcessSearch::CommandLines(globs),
            Some(globs) => ProcessSearch::Names(globs),
            None => ProcessSearch::Anyone,
        },
        names if matches!(program, "killall" | "pidof") && !args.has("-r|--regexp|-m|-g|--process-group") => {
            ProcessSearch::Names(names.iter().map(exact).collect())
        }
        _ => ProcessSearch::Anyone,
    }
}

fn kill_by_name(run: &mut Run, _: &Args) {
    let words = without_signal(run.arguments());
    let args = Args::parse(NAME_OPTIONS, &words);
    let only_lists = args.has("--list") || (args.has("-l") && args.operands.is_empty());
    if only_lists || words.contains(&"-0") || asks_for_help(&args) {
        return;
    }
    if args.operands.iter().any(|pattern| pattern.contains("approval")) {
        run.act(Unguard, KILLS_GUARD);
    } else if !args.has("-P|--parent|-F|--pidfile") {
        let what = format!("kills every process that matches, whoever started it: {}", run.listing(&args.operands));
        kill_found(run, &by_name(&run.name, &words), what.trim_end_matches([' ', ':']).to_owned());
    }
}

/// Each of `words` is a port or a list of them, as in `3000,3001`.
fn by_ports<'a>(words: impl Iterator<Item = &'a str>, how: PortUse) -> ProcessSearch {
    let ports: Option<Vec<u16>> = words.flat_map(|word| word.split(',')).map(|port| port.parse().ok()).collect();
    ports.filter(|ports| !ports.is_empty()).map_or(ProcessSearch::Anyone, |ports| ProcessSearch::Ports(ports, how))
}

fn lsof(run: &mut Run, args: &Args) {
    let is_state = |word: &&str| word.to_uppercase().ends_with(":LISTEN");
    let how =
        if args.values("-s").iter().chain(&args.operands).any(is_state) { PortUse::Serving } else { PortUse::Any };
    let addresses = args.values("-i").into_iter().chain(args.operands.iter().copied()).filter(|word| !is_state(word));
    let ports = addresses.map(|address| address.rsplit_once(':').map_or("", |(_, port)| port));
    // Each further selection adds to what is listed.
    let lists_more = args.has("-p|-c|-u|-d|-U|-R") || args.given("-i").count() > ports.clone().count();
    print_found(run, if lists_more { ProcessSearch::Anyone } else { by_ports(ports, how) });
}

fn fuser(run: &mut Run, args: &Args) {
    let is_network = args.value("-n|--namespace").is_some_and(|space| is_any("tcp|udp", space));
    let ports = args.operands.iter().map(|word| match word.rsplit_once('/') {
        Some((port, "tcp" | "udp")) => port,
        _ if is_network => word,
        _ => "",
    });
    let search = by_ports(ports, PortUse::Serving);
    if args.has("-k|--kill") && !asks_for_help(args) {
        kill_found(run, &search, format!("kills whatever is using {}", run.listing(&args.operands)));
    }
    print_found(run, search);
}

fn kill_ports(run: &mut Run, args: &Args) {
    // To `fkill`, a bare number is a process's id.
    let mark = if run.name == "kill-port" { "" } else { ":" };
    let search =
        by_ports(args.operands.iter().map(|word| word.strip_prefix(mark).unwrap_or_default()), PortUse::Serving);
    if !asks_for_help(args) {
        kill_found(run, &search, format!("kills whatever is using {}", run.listing(&args.operands)));
    }
}

fn ps(run: &mut Run, args: &Args) {
    let is_bsd_flags = |word: &&str| word.chars().all(|letter| "auxwefh".contains(letter));
    if args.has("-E") || args.first().filter(is_bsd_flags).is_some_and(|flags| flags.contains('e')) {
        return run.print_environment();
    }
    let shows_relatives = run.arguments().iter().any(|word| word.contains("ppid") || word.contains("pgid"));
    print_found(run, if shows_relatives { ProcessSearch::Anyone } else { ProcessSearch::Listing });
}
