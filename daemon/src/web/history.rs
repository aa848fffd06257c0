//! The log's entries, searched page by page.

use std::path::Path;
use std::time::{Duration, Instant};

use approvald_log::Stored;
use approvald_schema::record::Body;
use approvald_schema::request::FileChange;
use serde::Serialize;

use super::entries::{Entries, Entry, origin};
use crate::card::{Card, View};
use crate::text::escape;

const PAGE: usize = 40;

/// How long one search reads before it hands back where to go on.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize)]
pub struct Page {
    entries: Vec<Entry>,
    /// The `before` of the next page.
    next: Option<u64>,
}

/// The newest entries before the record `before` that hold every word of `search`, in any case.
pub fn page(source: &Entries<'_>, search: &str, before: u64) -> anyhow::Result<Page> {
    let words: Vec<String> = search.split_whitespace().map(str::to_lowercase).collect();
    let (mut entries, mut next, started) = (Vec::new(), None, Instant::now());
    for seq in (0..before.min(source.log.size()?)).rev() {
        next = Some(seq).filter(|seq| *seq > 0);
        // What cannot be read may be what was searched for.
        entries.extend(matching(source, seq, &words).unwrap_or_else(|error| Some(source.unreadable(seq, &error))));
        if entries.len() == PAGE || started.elapsed() > PATIENCE {
            break;
        }
    }
    Ok(Page { entries, next })
}

fn matching(source: &Entries<'_>, seq: u64, words: &[String]) -> anyhow::Result<Option<Entry>> {
    let stored = source.log.get(seq)?;
    let is_routine = matches!(stored.record.body, Body::Passes { .. }) && words.is_empty();
    if is_routine || source.is_told_by_a_request(&stored)? {
        return Ok(None);
    }
    let entry = source.of(&stored)?;
    if words.is_empty() {
        return Ok(Some(entry));
    }
    // Erased content leaves the entry's own words to search.
    let card = Card::of_record(&source.log, stored.clone()).ok();
    let on_card = card.into_iter().flat_map(|card| texts_of_card(card.view(false)));
    let texts: Vec<String> = texts_of_entry(&entry).into_iter().chain(places(&stored)).chain(on_card).collect();
    let text = texts.join("\n").to_lowercase();
    Ok(words.iter().all(|word| text.contains(word)).then_some(entry))
}

fn texts_of_entry(entry: &Entry) -> Vec<String> {
    let mut texts = vec![entry.label.to_owned(), entry.summary.clone(), from_home(&entry.summary)];
    texts.extend(entry.endorsement.iter().map(|endorsement| endorsement.by.clone()));
    if let Some(agent) = &entry.agent {
        texts.push(agent.name.clone());
        texts.extend(agent.task.clone());
    }
    if let Some(recap) = &entry.request {
        texts.push(recap.id.to_string());
        texts.extend(recap.note.clone().into_iter().chain(recap.proof.map(str::to_owned)));
        if let Some(receipt) = &recap.receipt {
            texts.extend([receipt.verdict.to_owned(), receipt.progress.clone()].into_iter().chain(receipt.by.clone()));
        }
    }
    texts
}

/// With secrets masked, so that a search cannot guess at them.
fn texts_of_card(view: View) -> impl Iterator<Item = String> {
    let own = [Some(view.headline), Some(view.command), view.description, view.agent, view.session, view.branch];
    let targets = view.parts.into_iter().flat_map(|part| part.targets);
    let hunks =
        view.hunks.into_iter().flat_map(|hunk| hunk.lines.into_iter().map(|line| line.text).chain([hunk.title]));
    own.into_iter().flatten().chain(targets).chain(hunks)
}

/// The record's id, and each of its paths both in full and as the page prints it.
fn places(Stored { record, hash }: &Stored) -> Vec<String> {
    let files: &[FileChange] = match &record.body {
        Body::Request(request) => &request.files,
        Body::Change(change) => &change.files,
        _ => &[],
    };
    let paths = origin(&record.body).map(|it| &it.worktree).into_iter().chain(files.iter().map(|file| &file.path));
    paths.map(|path| escape(path)).flat_map(|path| [from_home(&path), path]).chain([hash.short()]).collect()
}

fn from_home(text: &str) -> String {
    match std::env::home_dir().as_deref().and_then(Path::to_str) {
        Some(home) => text.replace(&format!("{}/", home.trim_end_matches('/')), "~/"),
        None => text.to_owned(),
    }
}
