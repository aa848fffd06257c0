//! The command log show.

use std::io::Write;
use std::time::Duration;

use approvald_log::{Reader, Stored, kind, summary};
use approvald_schema::record::Body;
use console::style;
use serde_json::{Value, json};

use super::filter::Filter;
use crate::card::Card;
use crate::cli::{Cli, pick, print_json, render, say};
use crate::text::{escape, mask};

const POLL: Duration = Duration::from_millis(200);

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A record's number, or the start of a request's or a grant's id
    #[arg(conflicts_with_all = ["Filter", "last", "follow"])]
    record: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// Only the newest this many
    #[arg(long, short = 'n', value_name = "COUNT")]
    last: Option<usize>,
    /// Go on printing records as they are written
    #[arg(long, short)]
    follow: bool,
    /// Print JSON: a list, or with --follow a record a line
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<()> {
        let log = cli.log()?;
        match &self.record {
            Some(name) => self.one(&log, find(&log, name.trim())?),
            None => self.list(&log),
        }
    }

    fn list(&self, log: &Reader) -> anyhow::Result<()> {
        let (mut next, mut opened) = (self.first(log)?, false);
        loop {
            for stored in log.records(next..u64::MAX)? {
                let stored = stored?;
                next += 1;
                if !self.filter.admits(log, &stored)? {
                    continue;
                }
                let text = match (self.json, self.follow) {
                    (false, _) => line(log, &stored)?,
                    (true, true) => to_json(log, &stored)?.to_string(),
                    (true, false) => format!("{}{}", if opened { ',' } else { '[' }, to_json(log, &stored)?),
                };
                // Unlike `say!`, this ends the listing when its reader leaves.
                writeln!(std::io::stdout(), "{text}")?;
                opened = true;
            }
            if !self.follow {
                break;
            }
            std::thread::sleep(POLL);
        }
        if self.json {
            say!("{}", if opened { "]" } else { "[]" })?;
        }
        Ok(())
    }

    /// The number of the record to start from.
    fn first(&self, log: &Reader) -> anyhow::Result<u64> {
        let Some(mut wanted) = self.last else { return Ok(0) };
        for stored in log.records(0..u64::MAX)?.rev() {
            let stored = stored?;
            if wanted == 0 {
                return Ok(stored.record.seq + 1);
            }
            wanted -= usize::from(self.filter.admits(log, &stored)?);
        }
        Ok(0)
    }

    fn one(&self, log: &Reader, stored: Stored) -> anyhow::Result<()> {
        let answers = log.answers(stored.hash)?;
        let has_card = matches!(stored.record.body, Body::Request(_) | Body::Judgement(_) | Body::Change(_));
        let view = has_card.then(|| Card::of_record(log, stored.clone()).map(|card| card.view(false)));
        if self.json {
            let mut value = to_json(log, &stored)?;
            value["shown"] = json!(view.and_then(Result::ok));
            value["answers"] = answers.iter().map(|answer| to_json(log, answer)).collect::<anyhow::Result<_>>()?;
            return print_json(&value).map(drop);
        }
        say!("{}", line(log, &stored)?)?;
        match view {
            Some(Ok(view)) => say!("{}", render::past(&view).trim_start_matches('\n'))?,
            Some(Err(error)) => say!("  {}", escape(&format!("{error:#}")))?,
            None => {}
        }
        answers.iter().try_for_each(|answer| Ok(say!("{}", line(log, answer)?)?))
    }
}

/// A number is a record's if there is such a record, and otherwise the start of an id.
fn find(log: &Reader, name: &str) -> anyhow::Result<Stored> {
    let seq = match name.parse().ok().filter(|seq| log.size().is_ok_and(|size| *seq < size)) {
        Some(seq) => seq,
        None => pick(log.ids()?, |(id, _)| *id, name, ("request or grant", "log show"))?.1,
    };
    Ok(log.get(seq)?)
}

fn line(log: &Reader, Stored { record, hash }: &Stored) -> anyhow::Result<String> {
    let id = if matches!(record.body, Body::Request(_) | Body::Grant(_)) {
        format!(" [{}]", hash.short())
    } else {
        String::new()
    };
    let (place, what) = (format!("{:>5}  {}", record.seq, record.time), escape(&mask(&summary(log, &record.body)?)));
    Ok(format!(
        "{}  {} {what}{}",
        style(place).dim(),
        style(format!("{:<14}", kind(&record.body))).cyan(),
        style(id).dim()
    ))
}

fn to_json(log: &Reader, stored: &Stored) -> anyhow::Result<Value> {
    let mut value = json!(stored.record);
    (value["id"], value["summary"]) = (json!(stored.hash), json!(mask(&summary(log, &stored.record.body)?)));
    Ok(value)
}
