//! What tells one agent session from another on screen: its name, its colour and its task.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use approvald_core::Home;
use approvald_schema::{Digest, Time};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::card::agent_name;
use crate::store;
use crate::text::{escape, mask};

/// As many as the inbox's style sheet has.
const COLOURS: u8 = 8;

/// Past either, a session keeps only its name, and a colour that follows from its id.
const MAX_SESSIONS: usize = 1000;
const MAX_SILENCE: Duration = Duration::from_secs(30 * 24 * 3600);

const MAX_TASK_CHARS: usize = 140;

/// How much of a prompt is searched for secrets before its start is kept.
const MAX_PROMPT_CHARS: usize = 4000;

/// A prompt of fewer words, such as a greeting, gives way to the next.
const MIN_TASK_WORDS: usize = 3;

#[derive(Clone, Debug, Serialize)]
pub struct Label {
    /// Exact, to filter or freeze by, and so never to be shown.
    session: String,
    pub name: String,
    colour: u8,
    /// The start of what the person first asked of it, masked and escaped.
    pub task: Option<String>,
}

impl Label {
    /// For a session of which nothing but its id is known, as on another machine.
    pub fn unknown(session: &str) -> Self {
        Self {
            session: session.to_owned(),
            name: agent_name(session),
            colour: own_colour(Digest::of(session)),
            task: None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Known {
    colour: u8,
    task: Option<String>,
    heard: Time,
}

pub struct Labels {
    file: PathBuf,
    known: Mutex<BTreeMap<Digest, Known>>,
    /// Keeps an older copy from overwriting a newer one.
    saving: Mutex<()>,
}

impl Labels {
    /// A file that cannot be read costs the sessions their colours and tasks, and nothing else.
    pub fn open(home: &Home) -> Self {
        let file = home.dir().join("agent-labels.json");
        let known = store::load(&file).inspect_err(|error| tracing::warn!("{error:#}")).ok().flatten();
        Self { file, known: Mutex::new(known.unwrap_or_default()), saving: Mutex::default() }
    }

    pub fn of(&self, session: &str) -> Label {
        let id = Digest::of(session);
        let known = self.known.lock().get(&id).cloned();
        let (colour, task) = known.map_or((own_colour(id), None), |known| (known.colour, known.task));
        Label { session: session.to_owned(), name: agent_name(session), colour, task }
    }

    /// Notes an event, with the person's prompt if it has one. Tells whether there is something new to [`Self::save`].
    pub fn hear(&self, session: &str, prompt: Option<&str>) -> bool {
        let (id, task) = (Digest::of(session), prompt.and_then(task_in));
        let mut sessions = self.known.lock();
        let Some(known) = sessions.get_mut(&id) else {
            make_room(&mut sessions);
            let colour = idlest_colour(&sessions, own_colour(id));
            sessions.insert(id, Known { colour, task, heard: Time::now() });
            return true;
        };
        known.heard = Time::now();
        let is_settled = known.task.as_ref().is_some_and(|task| task.split(' ').count() >= MIN_TASK_WORDS);
        let is_news = task.is_some() && !is_settled;
        if is_news {
            known.task = task;
        }
        is_news
    }

    pub fn save(&self) {
        let _turn = self.saving.lock();
        let sessions = self.known.lock().clone();
        if let Err(error) = store::save(&self.file, &sessions) {
            tracing::warn!("{error:#}");
        }
    }
}

fn own_colour(Digest([.., last]): Digest) -> u8 {
    last % COLOURS
}

/// The one that has gone unused for longest, so that agents which work side by side differ.
fn idlest_colour(sessions: &BTreeMap<Digest, Known>, preferred: u8) -> u8 {
    let last_used = |colour: &u8| sessions.values().filter(|it| it.colour == *colour).map(|it| it.heard).max();
    (0..COLOURS).map(|step| (preferred + step) % COLOURS).min_by_key(last_used).unwrap_or(preferred)
}

fn make_room(sessions: &mut BTreeMap<Digest, Known>) {
    let now = Time::now();
    sessions.retain(|_, known| now.since(known.heard) < MAX_SILENCE);
    if sessions.len() >= MAX_SESSIONS
        && let Some(quietest) = sessions.iter().min_by_key(|(_, known)| known.heard).map(|(id, _)| *id)
    {
        sessions.remove(&quietest);
    }
}

fn task_in(prompt: &str) -> Option<String> {
    let masked = mask(&prompt.trim_start().chars().take(MAX_PROMPT_CHARS).collect::<String>());
    let words = masked.split_whitespace().collect::<Vec<_>>().join(" ");
    let task = match words.char_indices().nth(MAX_TASK_CHARS) {
        Some((end, _)) => format!("{}…", &words[..end]),
        None => words,
    };
    (!task.is_empty()).then(|| escape(&task))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agents_side_by_side_differ_in_colour_and_keep_it_across_a_restart() {
        let dir = tempfile::tempdir().unwrap();
        let labels = Labels::open(&Home::new(dir.path()));
        let sessions: Vec<String> = (0..COLOURS).map(|number| format!("session {number}")).collect();
        assert!(sessions.iter().all(|session| labels.hear(session, None) && !labels.hear(session, None)));
        let colours = |labels: &Labels| sessions.iter().map(|session| labels.of(session).colour).collect::<Vec<_>>();
        assert_eq!(BTreeSet::from_iter(colours(&labels)).len(), sessions.len());
        labels.save();
        assert_eq!(colours(&Labels::open(&Home::new(dir.path()))), colours(&labels));
    }

    #[test]
    fn the_task_is_the_first_prompt_that_says_something() {
        let dir = tempfile::tempdir().unwrap();
        let labels = Labels::open(&Home::new(dir.path()));
        for prompt in [" \n", "hello", "Deploy with\nNPM_TOKEN=b7Qx2mK9vLp4Zr8Tn3Wc \u{202e}", "Now do something else"]
        {
            labels.hear("s", Some(prompt));
        }
        assert_eq!(labels.of("s").task.unwrap(), r"Deploy with NPM_TOKEN=•••••• \u{202e}");
        assert_eq!(task_in(&"é".repeat(9000)).unwrap().chars().count(), MAX_TASK_CHARS + 1);
    }
}
