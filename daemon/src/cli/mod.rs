//! The command line.

mod approvers;
mod blame;
mod confine;
mod guard;
mod hub;
mod log;
mod night;
mod notify;
mod passphrase;
mod policy;
mod render;
mod requests;
mod review;
mod saved;
mod serve;
mod setup;
mod sign;
mod ssh_agent;
mod team;
mod web;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use approvald_core::{Home, client};
use approvald_log::Reader;
use approvald_schema::Digest;
use approvald_schema::config::Span;
use approvald_schema::wire::Query;
use clap::Parser;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::text::escape;

/// The exit code of a command that could not do its work. 1 is for one that did, and found that the answer is no.
const COULD_NOT: u8 = 2;

const EXAMPLES: &str = "\
Exits 0 for yes, 1 for no, and 2 if it could not do its work.

Examples:
  approvald setup
  approvald review
  approvald doctor";

/// Holds a coding agent's risky calls until a person signs for them
#[derive(Debug, Parser)]
#[command(name = "approvald", version, after_help = EXAMPLES)]
struct Arguments {
    /// The folder with config.toml, the log, the keys and the socket
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Setup(setup::Command),
    #[command(flatten)]
    Serve(serve::Command),
    #[command(flatten)]
    Requests(requests::Command),
    #[command(flatten)]
    Night(night::Command),
    /// Enrol, list and revoke the people and devices that may approve
    #[command(subcommand)]
    Approver(approvers::Command),
    #[command(flatten)]
    Web(web::Command),
    #[command(flatten)]
    Notify(notify::Command),
    #[command(flatten)]
    Policy(policy::Command),
    #[command(flatten)]
    Guard(guard::Command),
    #[command(flatten)]
    Confine(confine::Command),
    #[command(flatten)]
    Log(log::Command),
    #[command(flatten)]
    Blame(blame::Command),
    /// Share one inbox and one policy between machines, and have some requests need several people
    #[command(subcommand)]
    Team(team::Command),
    /// Run the mailbox that a team's machines connect to
    #[command(subcommand)]
    Hub(hub::Command),
}

/// What every command starts from.
pub struct Cli {
    pub home: Home,
    /// With symlinks resolved.
    pub user_home: PathBuf,
}

impl Cli {
    fn new(home: Option<PathBuf>) -> anyhow::Result<Self> {
        let user_home = std::env::home_dir().context("HOME is not set; set it to your home directory")?;
        let user_home = user_home.canonicalize().unwrap_or(user_home);
        let home = match home {
            Some(dir) => Home::new(std::path::absolute(dir).context("cannot use the folder given as --home")?),
            None => Home::usual(&user_home),
        };
        approvald_core::git::use_recorded(&home);
        Ok(Self { home, user_home })
    }

    fn ask<T: DeserializeOwned>(&self, query: &Query) -> anyhow::Result<T> {
        Ok(client::ask(&self.home, query)?)
    }

    fn log(&self) -> anyhow::Result<Reader> {
        Ok(Reader::open(&self.home.database())?)
    }
}

pub fn main() -> ExitCode {
    let Arguments { home, command } = Arguments::parse();
    choose_tls_library();
    let result = Cli::new(home).and_then(|cli| match command {
        Command::Setup(command) => command.run(&cli),
        Command::Serve(command) => command.run(&cli),
        Command::Requests(command) => command.run(&cli),
        Command::Night(command) => command.run(&cli),
        Command::Approver(command) => command.run(&cli),
        Command::Web(command) => command.run(&cli),
        Command::Notify(command) => command.run(&cli),
        Command::Policy(command) => command.run(&cli),
        Command::Guard(command) => command.run(&cli),
        Command::Confine(command) => command.run(&cli),
        Command::Log(command) => command.run(&cli),
        Command::Blame(command) => command.run(&cli),
        Command::Team(command) => command.run(&cli),
        Command::Hub(command) => command.run(),
    });
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        let message: Vec<String> = format!("{error:#}").lines().map(escape).collect();
        _ = writeln!(io::stderr(), "approvald: {}", message.join("\n"));
        ExitCode::from(COULD_NOT)
    })
}

/// For every TLS client and server in the program.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the other library takes minutes to build")]
fn choose_tls_library() {
    // It fails only if one has been chosen already.
    _ = rustls::crypto::ring::default_provider().install_default();
}

/// Like `println!`, but it does not panic. A closed pipe is no error, so that it never turns a no into exit 0.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        $crate::cli::unless_closed(writeln!(std::io::stdout(), $($argument)*))
    }};
}
pub(crate) use say;

fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// serde escapes only the first 32 characters, and a terminal obeys others too.
fn print_json(value: &impl Serialize) -> anyhow::Result<ExitCode> {
    let mut json = String::new();
    for c in serde_json::to_string_pretty(value)?.chars() {
        if c <= '~' || escape(c.encode_utf8(&mut [0; 4])).starts_with(c) {
            json.push(c);
        } else {
            json.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    say!("{json}")?;
    Ok(ExitCode::SUCCESS)
}

/// The value of `--for`.
fn lifetime(text: &str) -> Result<Span, String> {
    let span = Span::try_from(text.to_owned())?;
    if span.0.is_zero() { Err("it must be longer than nothing".to_owned()) } else { Ok(span) }
}

/// The one item whose id starts with `prefix`. `listing` is the command that lists them all.
fn pick<T>(
    items: impl IntoIterator<Item = T>,
    id: impl Fn(&T) -> Digest,
    prefix: &str,
    (what, listing): (&str, &str),
) -> anyhow::Result<T> {
    let wanted = prefix.trim().to_ascii_lowercase();
    anyhow::ensure!(!wanted.is_empty(), "the {what}'s id is empty; see `approvald {listing}`");
    let mut found: Vec<T> = items.into_iter().filter(|item| id(item).to_string().starts_with(&wanted)).collect();
    if found.len() > 1 {
        let ids: Vec<String> = found.iter().take(10).map(|item| id(item).short()).collect();
        anyhow::bail!("{prefix} is ambiguous: it starts the ids {}; give more digits", ids.join(", "));
    }
    found.pop().with_context(|| format!("no {what} has an id that starts with {prefix}; see `approvald {listing}`"))
}
