//! What a site has yet to take in: file events, and between them the opening and closing of windows.
//!
//! The order is kept, so a site that is busy for a while still knows in whose window each file was touched, and
//! nobody needs its lock to tell it something.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use approvald_core::marks;
use approvald_schema::wire::Mark;
use approvald_schema::{Digest, Time};
use parking_lot::{Condvar, Mutex};

use super::watcher::{Barrier, Listener, MARK_PATIENCE, News};
use super::window::Window;

/// How long events gather before a site takes them in unasked.
pub const GATHER: Duration = Duration::from_millis(25);

/// More paths than this between two letters count as an overflow.
const MAX_NEWS: usize = 200_000;

/// In a flood of events, how often runs are checked for being alive.
const PULSE: Duration = Duration::from_millis(1);

pub enum Message {
    /// The daemon has started, and these calls may have been running meanwhile.
    Start(Vec<Arc<Window>>),
    /// With `late`, the hook had given up waiting, so the news before it may be the call's doing.
    Open {
        window: Arc<Window>,
        late: bool,
    },
    /// A call has begun here. The site reads no further until [`Mailbox::open_at`] has put its window in this place.
    Mark(Mark),
    /// No window has come for the mark, so the call may be running unseen.
    Unheard(Mark),
    /// These have closed, or go on in the background.
    End(Vec<Arc<Window>>),
    /// The run was killed. It answers for the news so far, and for none after.
    Abandon(Arc<Window>),
    /// The guard is about to write these paths.
    Write(Vec<PathBuf>),
    Look,
    Stop,
}

impl Message {
    pub fn windows(&self) -> &[Arc<Window>] {
        match self {
            Self::Start(windows) | Self::End(windows) => windows,
            Self::Open { window, .. } | Self::Abandon(window) => std::slice::from_ref(window),
            Self::Mark(_) | Self::Unheard(_) | Self::Write(_) | Self::Look | Self::Stop => &[],
        }
    }
}

pub struct Letter {
    /// What was heard since the letter before.
    pub news: News,
    pub barrier: Option<Barrier>,
    pub message: Message,
}

#[derive(Default)]
pub struct Mailbox {
    queue: Mutex<Queue>,
    /// Wakes the site's worker, and whoever reads its letters.
    bell: Condvar,
    /// Wakes those who wait for the site.
    progress: Condvar,
}

#[derive(Default)]
struct Queue {
    letters: VecDeque<Letter>,
    news: News,
    /// When the worker should look by itself.
    alarm: Option<Instant>,
    last_heard: Time,
    runs: Vec<Arc<Window>>,
    last_pulse: Option<Instant>,
    /// Letters are numbered from 1. These count the ones that were posted, taken out, and wholly dealt with.
    posted: u64,
    taken: u64,
    done: u64,
    /// Changed files are being judged, which may take long.
    checking: bool,
    /// The workspaces whose marks concern the site. `None` stands for all.
    marked_in: HashSet<Option<Digest>>,
}

impl Queue {
    fn post(&mut self, barrier: Option<Barrier>, message: Message) {
        self.letters.push_back(Letter { news: std::mem::take(&mut self.news), barrier, message });
        self.posted += 1;
    }

    fn abandon_dead_runs(&mut self) {
        self.last_pulse = Some(Instant::now());
        self.runs.retain(|window| !window.closed.is_up() || window.run().is_some_and(|run| !run.process.is_alive()));
        let is_dead = |window: &mut Arc<Window>| window.run().is_some_and(|run| !run.process.is_alive());
        for window in self.runs.extract_if(.., is_dead).collect::<Vec<_>>() {
            self.post(None, Message::Abandon(window));
        }
    }

    fn takes(&self, mark: &Mark) -> bool {
        self.marked_in.contains(&None) || self.marked_in.contains(&Some(mark.workspace))
    }

    fn letter_at(&mut self, mark: Mark) -> Option<&mut Letter> {
        self.letters.iter_mut().find(|letter| matches!(letter.message, Message::Mark(it) if it == mark))
    }

    fn is_at_a_mark(&self) -> bool {
        self.letters.front().is_some_and(|letter| matches!(letter.message, Message::Mark(_)))
    }

    fn is_due(&self) -> bool {
        !self.letters.is_empty() || self.alarm.is_some_and(|alarm| alarm <= Instant::now())
    }
}

impl Mailbox {
    pub fn post(&self, barrier: Barrier, message: Message) {
        let mut queue = self.queue.lock();
        if let Message::Open { window, .. } = &message {
            queue.runs.extend(window.run().map(|_| Arc::clone(window)));
        }
        queue.abandon_dead_runs();
        queue.post(Some(barrier), message);
        self.bell.notify_all();
    }

    /// From now on the site takes in the marks of this workspace, or of all.
    pub fn take_marks_in(&self, workspace: Option<&Path>) {
        self.queue.lock().marked_in.insert(workspace.map(marks::workspace_digest));
    }

    pub fn takes(&self, mark: &Mark) -> bool {
        self.queue.lock().takes(mark)
    }

    /// Puts the window in the place of its call's mark. Returns whether that has been heard of.
    pub fn open_at(&self, mark: Mark, window: &Arc<Window>) -> bool {
        let mut queue = self.queue.lock();
        let Some(letter) = queue.letter_at(mark) else { return false };
        letter.message = Message::Open { window: Arc::clone(window), late: false };
        self.bell.notify_all();
        true
    }

    /// Has the worker look by then, unless it is to look sooner.
    pub fn set_alarm(&self, time: Instant) {
        self.ring_at(&mut self.queue.lock(), time);
    }

    fn ring_at(&self, queue: &mut Queue, time: Instant) {
        if queue.alarm.is_none_or(|alarm| time < alarm) {
            queue.alarm = Some(time);
            self.bell.notify_all();
        }
    }

    /// Sleeps until there is a letter, or until the alarm. Returns whether there is a letter.
    pub fn sleep(&self) -> bool {
        let mut queue = self.queue.lock();
        while !queue.is_due() {
            match queue.alarm {
                Some(alarm) => _ = self.bell.wait_until(&mut queue, alarm),
                None => self.bell.wait(&mut queue),
            }
        }
        !queue.letters.is_empty()
    }

    pub fn is_due(&self) -> bool {
        self.queue.lock().is_due()
    }

    pub fn has_letters(&self) -> bool {
        !self.queue.lock().letters.is_empty()
    }

    /// Begins a round, which has this many letters.
    pub fn begin_round(&self) -> usize {
        let mut queue = self.queue.lock();
        let has_news = !queue.news.paths.is_empty() || queue.news.lost.is_some();
        queue.alarm = has_news.then(|| Instant::now() + GATHER);
        queue.letters.len()
    }

    /// It is a mark only if no window has come for that in time.
    pub fn take(&self) -> Option<Letter> {
        let mut queue = self.queue.lock();
        self.bell.wait_while_for(&mut queue, |queue| queue.is_at_a_mark(), MARK_PATIENCE);
        queue.letters.pop_front().inspect(|_| queue.taken += 1)
    }

    pub fn begin_check(&self) {
        self.queue.lock().checking = true;
        self.progress.notify_all();
    }

    pub fn end_round(&self) {
        let mut queue = self.queue.lock();
        (queue.done, queue.checking) = (queue.taken, false);
        self.progress.notify_all();
    }

    /// Waits until all letters so far have been dealt with. With `unless_checking`, it does not wait behind a check
    /// that they have no part in.
    pub fn wait(&self, deadline: Instant, unless_checking: bool) {
        let mut queue = self.queue.lock();
        let last = queue.posted;
        while queue.done < last && !(unless_checking && queue.checking && queue.taken < last) {
            if self.progress.wait_until(&mut queue, deadline).timed_out() {
                return;
            }
        }
    }

    pub fn has_heard_since(&self, time: Time) -> bool {
        self.queue.lock().last_heard >= time
    }

    /// The windows that the site has yet to learn of.
    pub fn upcoming(&self) -> Vec<Arc<Window>> {
        let queue = self.queue.lock();
        let opened = queue.letters.iter().filter_map(|letter| match &letter.message {
            Message::Open { window, .. } => Some(Arc::clone(window)),
            _ => None,
        });
        opened.collect()
    }

    /// Whether news that the site has yet to take in may be about `path`.
    pub fn has_news_of(&self, path: &Path) -> bool {
        let queue = self.queue.lock();
        let tells = |news: &News| {
            let is_replaced = |above: &Path| news.paths.get(above) == Some(&true);
            news.lost.is_some() || news.paths.contains_key(path) || path.ancestors().any(is_replaced)
        };
        queue.letters.iter().map(|letter| &letter.news).chain([&queue.news]).any(tells)
    }
}

impl Listener for Mailbox {
    fn hear(&self, path: &Path, structural: bool) {
        let mut queue = self.queue.lock();
        if !queue.runs.is_empty() && queue.last_pulse.is_none_or(|pulse| pulse.elapsed() >= PULSE) {
            queue.abandon_dead_runs();
        }
        if queue.news.paths.len() < MAX_NEWS {
            *queue.news.paths.entry(path.into()).or_default() |= structural;
        } else {
            queue.news.lost.get_or_insert_with(|| "the queue of file events overflowed".to_owned());
        }
        queue.last_heard = Time::now();
        self.ring_at(&mut queue, Instant::now() + GATHER);
    }

    fn lose(&self, why: &str) {
        let mut queue = self.queue.lock();
        (queue.news.lost, queue.last_heard) = (Some(why.to_owned()), Time::now());
        self.ring_at(&mut queue, Instant::now() + GATHER);
    }

    fn marked(&self, mark: Mark) {
        let mut queue = self.queue.lock();
        if queue.takes(&mark) {
            queue.abandon_dead_runs();
            queue.post(Some(Barrier(mark.time.min(Time::now()))), Message::Mark(mark));
            self.bell.notify_all();
        }
    }

    fn unmarked(&self, mark: Mark) {
        if let Some(letter) = self.queue.lock().letter_at(mark) {
            letter.message = Message::Unheard(mark);
            self.bell.notify_all();
        }
    }
}
