//! A model's second opinion on a command. It comes after the card, and nothing that decides ever reads it.

mod model;
mod prompt;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use approvald_schema::Digest;
use approvald_schema::config::{AdviceConfig, Detail};
use approvald_schema::request::{Shown, Topic};
use approvald_schema::wire::{Advice, Opinion};
use parking_lot::Mutex;

use self::prompt::Question;
use super::desk::Desk;
use super::failure::{Failure, Trouble};
use super::notice;
use crate::card::Card;

/// How many commands are with the model at once.
const MAX_WORKERS: usize = 2;

const MAX_CACHED: usize = 512;

pub struct Adviser {
    desk: Arc<Desk>,
    work: Mutex<Work>,
    /// Oldest first.
    cache: Mutex<VecDeque<(Digest, Opinion)>>,
    trouble: Trouble,
}

#[derive(Default)]
struct Work {
    config: Option<AdviceConfig>,
    /// For each open request that has been looked at, its advice, unless it is no command.
    advice: BTreeMap<Digest, Option<Advice>>,
    queue: VecDeque<Card>,
    workers: usize,
}

impl Adviser {
    pub fn new(desk: Arc<Desk>) -> Self {
        Self { desk, work: Mutex::default(), cache: Mutex::default(), trouble: Trouble::new("The second opinion") }
    }

    pub fn of(&self, request: &Digest) -> Option<Advice> {
        self.work.lock().advice.get(request).cloned().flatten()
    }

    pub fn problem(&self) -> Option<String> {
        let config = self.desk.config().advice.clone()?;
        self.trouble.problem(config.key_file.map_or(Ok(()), |file| self.desk.token(&file).map(drop)))
    }

    /// Starts on the requests that are new, and forgets those that are settled. A new setting starts all afresh.
    pub fn look(self: &Arc<Self>) {
        let config = self.desk.config().advice.clone();
        let open = config.as_ref().map(|_| self.desk.open()).unwrap_or_default();
        let mut work = self.work.lock();
        let is_changed = work.config != config;
        if is_changed {
            *work = Work { config, workers: work.workers, ..Work::default() };
            self.trouble.clear();
        }
        work.advice.retain(|request, _| open.contains(request));
        work.queue.retain(|card| open.contains(&card.id));
        let fresh: Vec<Digest> = open.into_iter().filter(|request| !work.advice.contains_key(request)).collect();
        work.advice.extend(fresh.iter().map(|request| (*request, None)));
        drop(work);

        let mut cards = if fresh.is_empty() { Vec::new() } else { self.desk.cards(&fresh).unwrap_or_default() };
        cards.retain(is_command);
        if is_changed || !cards.is_empty() {
            cards.into_iter().for_each(|card| self.enqueue(card));
            self.desk.wake();
        }
    }

    fn enqueue(self: &Arc<Self>, card: Card) {
        let (mut work, adviser) = (self.work.lock(), self.clone());
        work.advice.insert(card.id, Some(Advice::Waiting));
        work.queue.push_back(card);
        if work.workers < MAX_WORKERS && self.trouble.spawn(move || adviser.work_off()) {
            work.workers += 1;
        }
    }

    fn work_off(&self) {
        loop {
            let mut work = self.work.lock();
            let Some((card, config)) = work.queue.pop_front().zip(work.config.clone()) else {
                work.workers -= 1;
                return;
            };
            drop(work);
            let advice = self.opinion(&card, &config).map_or(Advice::Unavailable, Advice::Given);
            let mut work = self.work.lock();
            if work.config == Some(config) {
                work.advice.entry(card.id).and_modify(|held| *held = Some(advice));
            }
            drop(work);
            self.desk.wake();
        }
    }

    /// Nothing unless every part has been answered, since the one that is missing may be the worst.
    fn opinion(&self, card: &Card, config: &AdviceConfig) -> Option<Opinion> {
        let session = card.request.origin.agent.as_ref().map(|agent| (agent.host, &agent.session));
        let scope = serde_json::to_vec(&(session, config.api, &config.url, &config.model)).ok()?;
        let mut opinions = Vec::new();
        for question in prompt::questions(&card.shown)? {
            // Nobody is billed for the rest of a request that has been settled.
            self.of(&card.id)?;
            let key = Digest::of_parts(&[&scope, &question.likeness.0]);
            let cached = self.cache.lock().iter().find(|(held, _)| *held == key).map(|(_, opinion)| opinion.clone());
            opinions.push(cached.or_else(|| {
                let opinion = self.ask(config, &question).inspect_err(|failure| _ = self.trouble.note(failure)).ok()?;
                let mut cache = self.cache.lock();
                if cache.len() == MAX_CACHED {
                    cache.pop_front();
                }
                cache.push_back((key, opinion.clone()));
                Some(opinion)
            })?);
        }
        prompt::merge(&opinions)
    }

    fn ask(&self, config: &AdviceConfig, question: &Question) -> Result<Opinion, Failure> {
        let opinion = prompt::read(&config.model, &model::ask(&self.desk, config, prompt::SYSTEM, &question.text)?)?;
        self.trouble.clear();
        Ok(opinion)
    }

    pub fn test(&self, config: &AdviceConfig) -> Result<String, Failure> {
        let shown = Shown { command: "git push --force origin main".to_owned(), ..Shown::default() };
        let opinion = self.ask(config, &prompt::question(&shown, &shown.command, &[]))?;
        Ok(format!("{} rates a forced push {}: {}", opinion.model, opinion.risk.name(), opinion.summary))
    }
}

/// Neither a relayed prompt about an edit nor a command that spells out a secret file is for a model.
fn is_command(card: &Card) -> bool {
    match card.request.topic {
        Topic::Command => notice::command_detail(card).is_some(),
        Topic::Prompt => notice::command_detail(card) == Some(Detail::Command),
        Topic::Edit | Topic::Breach | Topic::Unattributed | Topic::Vouch => false,
    }
}
