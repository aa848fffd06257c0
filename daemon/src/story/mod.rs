//! What each agent did in some period: from the log, the saved work and the count of routine calls.

mod happenings;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use approvald_log::Reader;
use approvald_schema::Time;
use approvald_schema::event::{Agent, PROBE_SESSION};
use approvald_schema::wire::{HappeningKind, Routine, Story, Summary};

use self::happenings::Placed;
use crate::agents::Activity;
use crate::card::relative;
use crate::daemon::Daemon;
use crate::text::{escape, mask};

/// A story keeps this many of its latest happenings, and all that wait.
const MAX_HAPPENINGS: usize = 200;

/// Whose story something belongs to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Session(String),
    NobodyIn(String),
}

#[derive(Default)]
struct Stories(BTreeMap<Owner, Story>);

pub fn summary(daemon: &Daemon, since: Time) -> anyhow::Result<Summary> {
    let open = daemon.broker.pending().requests;
    let log = Reader::open(&daemon.home.database())?;
    let mut stories = Stories::default();
    for activity in daemon.agents.activity.since(since) {
        let story = stories.of(Some(&activity.agent), &activity.worktree);
        (story.last_seen, story.routine) = (activity.last_seen, routine(&activity, since));
    }
    let logged = happenings::in_the_log(&log, since, open.iter().map(|open| open.id))?;
    for Placed { agent, worktree, happening } in logged.into_iter().chain(happenings::saved(&daemon.saved, since)?) {
        let story = stories.of(agent.as_ref(), &worktree);
        story.last_seen = story.last_seen.max(happening.time);
        story.happenings.push(happening);
    }

    let live: BTreeSet<String> = daemon.agents.live().into_iter().map(|live| live.agent.session).collect();
    let is_probe = |story: &Story| story.agent.as_ref().is_some_and(|agent| agent.session.starts_with(PROBE_SESSION));
    let stories = stories.0.into_values().filter(|story| !is_probe(story));
    let mut stories: Vec<Story> = stories.map(|story| finished(daemon, &live, story)).collect();
    stories.sort_by_key(|story| Reverse(story.last_seen));
    Ok(Summary { since, stories })
}

impl Stories {
    fn of(&mut self, agent: Option<&Agent>, worktree: &str) -> &mut Story {
        let owner = agent.map_or_else(|| Owner::NobodyIn(worktree.to_owned()), |it| Owner::Session(it.session.clone()));
        self.0.entry(owner).or_insert_with(|| Story {
            agent: agent.map(|agent| Agent { subagent: None, agent_type: None, ..agent.clone() }),
            host: agent.map(|agent| agent.host.to_string()),
            worktree: worktree.to_owned(),
            ..Story::default()
        })
    }
}

fn finished(daemon: &Daemon, live: &BTreeSet<String>, mut story: Story) -> Story {
    if let Some(agent) = &story.agent {
        story.live = live.contains(&agent.session);
        let has_exited = !story.live && !daemon.agents.may_be_running(&agent.session);
        story.resume = daemon.agents.resume_command(agent, &story.worktree).filter(|_| has_exited);
    }
    story.happenings.sort_by_key(|happening| (happening.time, happening.record));
    let earlier = story.happenings.len().saturating_sub(MAX_HAPPENINGS);
    story.omitted = story.happenings.extract_if(..earlier, |it| it.kind != HappeningKind::Waits).count();
    Story { worktree: escape(&story.worktree), ..story }
}

fn routine(activity: &Activity, since: Time) -> Routine {
    let (mut routine, mut programs, mut files) = (Routine::default(), BTreeMap::new(), BTreeSet::new());
    for stretch in activity.stretches.iter().filter(|stretch| stretch.last >= since) {
        routine.commands += stretch.commands;
        routine.edits += stretch.edits;
        routine.others += stretch.others;
        stretch.programs.iter().for_each(|(name, runs)| *programs.entry(shown(name)).or_default() += runs);
        files.extend(stretch.files.iter().map(|file| shown(relative(&activity.worktree, file))));
    }
    (routine.programs, routine.files) = (programs.into_iter().collect(), files.into_iter().collect());
    routine.programs.sort_by_key(|(_, runs)| Reverse(*runs));
    routine
}

fn shown(text: &str) -> String {
    escape(&mask(text))
}
