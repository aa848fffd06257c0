//! The commands `notify test` and `notify telegram`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::ensure;
use approvald_core::client::Connection;
use approvald_schema::Digest;
use approvald_schema::approver::Approver;
use approvald_schema::config::Span;
use approvald_schema::statement::Decision;
use approvald_schema::wire::{Advice, NotifyQuery, Opinion, Query, Trial};
use console::{Term, style};
use serde::de::DeserializeOwned;

use super::sign::KeyArgument;
use super::{Cli, print_json, review, say};
use crate::notify;
use crate::text::escape;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Try the routes by which you are told of requests, or add Telegram
    #[command(subcommand, after_help = "Examples:\n  approvald notify test\n  approvald notify telegram")]
    Notify(NotifyCommand),
}

#[derive(Debug, clap::Subcommand)]
pub enum NotifyCommand {
    /// Send a test message by each route that is set up. Exits 1 if one fails, or if there is none
    #[command(after_help = "Examples:\n  approvald notify test\n  approvald notify test --wait 0s --json")]
    Test {
        /// How long to wait for your tap in Telegram
        #[arg(long, value_name = "TIME", default_value = "1m", value_parser = span)]
        wait: Span,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Enrol a Telegram chat, in which a tap approves or denies
    ///
    /// Make a bot with @BotFather first. Its token is asked for, or read from standard input. A tap is weaker proof
    /// than a signature: only the daemon vouches for it, and the log says so.
    #[command(
        after_help = "Examples:\n  approvald notify telegram\n  approvald notify telegram --key FILE < token.txt"
    )]
    Telegram {
        /// How long the link lasts, up to 10m
        #[arg(long, value_name = "TIME", default_value = "5m", value_parser = span)]
        wait: Span,
        #[command(flatten)]
        key: KeyArgument,
    },
}

fn span(text: &str) -> Result<Span, String> {
    Span::try_from(text.to_owned())
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {
            Self::Notify(NotifyCommand::Test { wait, json }) => test(cli, wait.0, json),
            Self::Notify(NotifyCommand::Telegram { wait, key }) => telegram(cli, wait.0, &key),
        }
    }
}

/// The second opinion on a request, to go below its card. Nothing if there is none to come.
pub fn advice(cli: &Cli, request: Digest) -> Option<String> {
    let advice: Option<Advice> = cli.ask(&Query::Notify(NotifyQuery::Advice { request })).ok()?;
    let label = style("Advice").dim();
    Some(match advice? {
        Advice::Waiting => format!("  {label} is on its way; look again in a moment\n"),
        Advice::Unavailable => format!("  {label} is unavailable\n"),
        Advice::Given(Opinion { model, summary, modifies, risk, recommendation }) => {
            let (gutter, verdict) = (style("│").dim(), format!("{} risk, {}", risk.name(), recommendation.name()));
            let modifies = if modifies.is_empty() { "nothing".to_owned() } else { modifies.join(", ") };
            format!(
                "  {label} from {model}, which may be wrong: {verdict}\n  {gutter} {summary}\n  {gutter} Modifies {modifies}\n"
            )
        }
    })
}

/// For a query whose answer waits on a person or a relay. The daemon bounds that wait.
fn ask_patiently<T: DeserializeOwned>(cli: &Cli, query: NotifyQuery) -> anyhow::Result<T> {
    let deadline = Instant::now() + Duration::from_secs(30);
    Ok(Connection::send(&cli.home, &Query::Notify(query), None, deadline)?.answer(None)?)
}

fn test(cli: &Cli, wait: Duration, json: bool) -> anyhow::Result<ExitCode> {
    let term = Term::stderr();
    if term.is_term() {
        term.write_line("Sending. If a message arrives in Telegram, tap its button.")?;
    }
    let trials: Vec<Trial> = ask_patiently(cli, NotifyQuery::Test { wait_ms: wait.as_millis().try_into()? })?;
    if json {
        print_json(&trials)?;
    } else if trials.is_empty() {
        say!("No route is set up. Any of these will do:")?;
        say!("  push      pair a device with `approvald pair`, then turn notifications on in its inbox")?;
        say!("  Telegram  run `approvald notify telegram`")?;
        say!("  ntfy      set `notify.ntfy.url` in {}", cli.home.config().display())?;
        say!("  desktop   set `notify.desktop = true` there")?;
    } else {
        for Trial { route, ok, outcome } in &trials {
            let mark = if *ok { style("ok    ").green() } else { style("failed").red() };
            say!("{mark}  {}: {}", escape(route), escape(outcome))?;
        }
    }
    Ok(if !trials.is_empty() && trials.iter().all(|trial| trial.ok) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn telegram(cli: &Cli, wait: Duration, key: &KeyArgument) -> anyhow::Result<ExitCode> {
    let approvers: Vec<Approver> = cli.ask(&Query::Approvers)?;
    let signer = key.unlock(cli)?;
    let token = read_token()?;
    let bot: String = ask_patiently(cli, NotifyQuery::TelegramBot { token: token.clone() })?;
    notify::keep_telegram_token(&cli.home, &token)?;

    let code = hex::encode(&approvald_log::random()?.0[..16]);
    say!("Open this link in Telegram and press Start:\n\n  https://t.me/{bot}?start={code}\n")?;
    say!("Or send @{bot} the message: /start {code}")?;
    let approver: Approver =
        ask_patiently(cli, NotifyQuery::TelegramChat { code, wait_ms: wait.as_millis().try_into()? })?;
    if approvers.iter().any(|enrolled| enrolled.key == approver.key) {
        say!("{} is enrolled already, and now hears from @{bot}.", escape(&approver.name))?;
        return Ok(ExitCode::SUCCESS);
    }
    // Whoever saw the link could have opened it first.
    let question = format!("Let {} approve requests?", escape(&approver.name));
    if io::stdin().is_terminal() && review::yes_or_no(&question)? != Some(true) {
        say!("Nobody was enrolled.")?;
        return Ok(ExitCode::FAILURE);
    }
    signer.decide(cli, vec![Decision::Enrol { approver }])?;
    say!("Telegram can read what it is sent, and only the daemon vouches for a tap. Try `approvald notify test`.")?;
    Ok(ExitCode::SUCCESS)
}

/// Never from an argument, which other processes can see.
fn read_token() -> anyhow::Result<String> {
    let typed = if io::stdin().is_terminal() {
        super::passphrase::ask("The bot's token, from @BotFather: ")?
    } else {
        io::read_to_string(io::stdin())?
    };
    let token = typed.trim_start_matches('\u{feff}').trim();
    let is_token = token.split_once(':').is_some_and(|(bot, secret)| {
        bot.parse::<u64>().is_ok() && secret.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    });
    ensure!(is_token, "that is no bot token, which looks like 123456:ABC-def; send /newbot to @BotFather to get one");
    Ok(token.to_owned())
}
