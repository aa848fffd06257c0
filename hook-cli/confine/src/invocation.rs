//! The wrapper's command line, as each host and `approvald confine` give it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use approvald_core::Home;
use approvald_core::confinement::{self, Ticket, Trace};
use approvald_schema::confinement::Confinement;
use approvald_schema::event::{Agent, Host};

const HELP: &str = "\
Runs a command confined. `approvald setup` has agents start it, and `approvald confine` starts it by hand.

Usage: approvald-confine --home DIR [--landlock VERSION] [--no-supervisor] [--run] -- COMMAND...
       HOME/approvald-confine --ticket NAME
       HOME/approvald-confine --shell TEXT
       HOME/approvald-confine TEXT

Options:
  --home DIR           approvald's folder [default: the one that holds the link to this program]
  --ticket NAME        Run the shell command that the hook left under this name
  --shell TEXT         Run this shell command, for which the hook could leave no ticket
  --landlock VERSION   Use only the rights of this Landlock version, as an older kernel would
  --no-supervisor      Use Landlock alone, as where another program holds the seccomp listener
  --run                Leave a trace for the `approvald run` that started this
  --landlock-version   Print this kernel's Landlock version, or 0
  -h, --help           Print help
  -V, --version        Print version

A lone TEXT is what Claude Code hands to CLAUDE_CODE_SHELL_PREFIX.
";

pub enum Invocation {
    Print(String),
    Landlock,
    /// Not one of the agent's calls, or confinement is off.
    Free(Job),
    Confined(Job),
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux confines"))]
pub struct Job {
    pub home: Home,
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// The command as a person is shown it.
    pub command: String,
    /// Absent by hand.
    pub agent: Option<Agent>,
    pub ticket: Option<Ticket>,
    pub trace: Option<Trace>,
    /// The host has the shell write its last folder here.
    pub folder_file: Option<PathBuf>,
    pub most_landlock: u32,
    pub supervised: bool,
}

impl Job {
    fn new(home: Home, words: Vec<OsString>, command: String) -> Self {
        let (agent, ticket, trace, folder_file) = Default::default();
        Self { home, words, command, agent, ticket, trace, folder_file, most_landlock: u32::MAX, supervised: true }
    }

    fn of_shell(home: Home, shell: OsString, text: &OsStr) -> Self {
        Self::new(home, vec![shell, "-c".into(), text.to_owned()], text.to_string_lossy().into_owned())
    }

    fn with_ticket(self, (ticket, trace): (Ticket, Option<Trace>)) -> Self {
        Self { agent: Some(ticket.agent.clone()), ticket: Some(ticket), trace, ..self }
    }

    /// If this cannot be noted, the call counts as not confined, which claims too little and never too much.
    pub fn began(&self, level: Confinement) {
        _ = self.trace.as_ref().map(|trace| trace.began(level));
    }
}

pub fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Invocation, String> {
    let link = PathBuf::from(words.next().unwrap_or_default());
    let absolute = |dir: &Path| Home::new(std::path::absolute(dir).unwrap_or_else(|_| dir.to_owned()));
    let mut home = absolute(link.parent().unwrap_or(&link));
    let (mut most_landlock, mut supervised, mut trace) = (u32::MAX, true, None);
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or_else(|| format!("{} needs a value", word.display()));
        match word.to_str().unwrap_or_default() {
            "-h" | "--help" => return Ok(Invocation::Print(HELP.to_owned())),
            "-V" | "--version" => {
                return Ok(Invocation::Print(format!("approvald-confine {}\n", env!("CARGO_PKG_VERSION"))));
            }
            "--landlock-version" => return Ok(Invocation::Landlock),
            "--home" => home = absolute(value()?.as_ref()),
            "--landlock" => {
                most_landlock = value()?.to_string_lossy().parse().map_err(|_| "--landlock takes a whole number")?;
            }
            "--no-supervisor" => supervised = false,
            "--run" => {
                let begun = Trace::of_run(&home, std::os::unix::process::parent_id());
                trace = Some(begun.map_err(|error| format!("the command was not started: {error}"))?);
            }
            "--ticket" => return by_ticket(home, &value()?.to_string_lossy()).map(Invocation::Confined),
            "--shell" => return Ok(Invocation::Confined(Job::of_shell(home, users_shell(), &value()?))),
            "--" => {
                let words: Vec<OsString> = words.collect();
                let job = Job::new(home, words.clone(), quoted(&words).ok_or("no command was given")?);
                return Ok(Invocation::Confined(Job { most_landlock, supervised, trace, ..job }));
            }
            flag if flag.starts_with('-') => return Err(format!("unknown option {flag}; see --help")),
            _ if words.next().is_some() => return Err("put `--` before the command; see --help".to_owned()),
            _ => return Ok(from_claude(home, &word)),
        }
    }
    Err("no command was given; see --help".to_owned())
}

fn quoted(words: &[OsString]) -> Option<String> {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).ok().filter(|_| !words.is_empty())
}

fn by_ticket(home: Home, name: &str) -> Result<Job, String> {
    let claimed = Ticket::claim(&home, name).map_err(|error| {
        format!("this call did not run, since its ticket cannot be used ({error}). Send the command alone, again")
    })?;
    let shell = if claimed.0.agent.host == Host::Gemini { "bash".into() } else { users_shell() };
    Ok(Job::of_shell(home, shell, claimed.0.command.as_ref()).with_ticket(claimed))
}

/// Claude Code starts the person's hooks and MCP servers through the prefix too. Those are no calls of the agent's.
fn from_claude(home: Home, text: &OsStr) -> Invocation {
    let whole = text.to_string_lossy();
    let call = ClaudeCall::within(&whole);
    // Should a release word its calls otherwise, they are still confined, though with no ticket.
    if call.is_none() && !whole.contains("/shell-snapshots/snapshot-") && !whole.contains(" && pwd -P >| ") {
        return Invocation::Free(Job::of_shell(home, "/bin/sh".into(), text));
    }
    let shell = std::env::var_os("CLAUDE_CODE_SHELL").filter(is_usable_shell).unwrap_or_else(users_shell);
    let session = std::env::var("CLAUDE_CODE_SESSION_ID").unwrap_or_default();
    let mut job = Job::of_shell(home, shell, text);
    if let Some(ClaudeCall { command, folder_file }) = call {
        (job.command, job.folder_file) = (command, Some(folder_file));
    }
    let name = Ticket::find(&job.home, &session, &job.command);
    if let Some(claimed) = name.and_then(|name| Ticket::claim(&job.home, &name).ok()) {
        return Invocation::Confined(job.with_ticket(claimed));
    }
    job.agent = Some(Agent { host: Host::Claude, session, subagent: None, agent_type: None });
    if confinement::is_on(&job.home, Host::Claude) { Invocation::Confined(job) } else { Invocation::Free(job) }
}

fn users_shell() -> OsString {
    std::env::var_os("SHELL").filter(is_usable_shell).unwrap_or_else(|| "bash".into())
}

/// The hosts run commands with no other.
fn is_usable_shell(shell: &OsString) -> bool {
    Path::new(shell).file_name().is_some_and(|name| name == "bash" || name == "zsh")
}

/// What Claude Code's own text holds, which ends `eval COMMAND [< /dev/null] && pwd -P >| FILE`.
#[derive(Debug, PartialEq, Eq)]
struct ClaudeCall {
    command: String,
    folder_file: PathBuf,
}

impl ClaudeCall {
    fn within(text: &str) -> Option<Self> {
        let words = shlex::split(text)?;
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let [before @ .., "&&", "pwd", "-P", ">|", file] = words.as_slice() else { return None };
        let ([.., "eval", command, "<", "/dev/null"] | [.., "eval", command]) = before else { return None };
        Some(Self { command: (*command).to_owned(), folder_file: file.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_is_found_in_claudes_text_whatever_it_holds() {
        for command in ["ls", "echo 'a b' \"$HOME\" ! # c", "cat <<'E'\nit's\nE", "x && eval y && pwd -P >| z", "eval"]
        {
            for input in ["", " < /dev/null"] {
                let quoted = command.replace('\'', r#"'"'"'"#);
                let text = format!(
                    "source /s.sh 2>/dev/null || true && {{ 'eval' 'a ${{#b}}'; }} && eval '{quoted}'{input} && pwd -P >| \
                     '/t m/claude-1-cwd'"
                );
                let expected = ClaudeCall { command: command.to_owned(), folder_file: "/t m/claude-1-cwd".into() };
                assert_eq!(ClaudeCall::within(&text), Some(expected));
            }
        }
        assert_eq!(ClaudeCall::within("node server.js"), None);
    }
}
