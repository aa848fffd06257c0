//! Tells the agent and the daemon what was refused or diverted.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use approvald_core::client::{Connection, Error};
use approvald_core::confinement::{self, Copies};
use approvald_core::situation::Situation;
use approvald_schema::Digest;
use approvald_schema::confinement::{Attempt, ConfineQuery, ConfinedCall, Leave};
use approvald_schema::wire::{Query, Touch};
use rustix::io::Errno;
use serde::de::DeserializeOwned;

use crate::invocation::Job;
use crate::say;

/// For the daemon to write one record. The whole call waits meanwhile.
const PATIENCE: Duration = Duration::from_secs(15);

/// One call makes no more cards than this, however many files it tries.
const MOST_QUESTIONS: usize = 5;
const MOST_OBSERVED: usize = 50;
const MOST_NAMED: usize = 5;

/// A long-running server that was refused asks again after this long, so that an approval reaches it.
const ASK_AGAIN: Duration = Duration::from_secs(5);

const NO_WAY_ROUND: &str = "Do not try to get the same result another way.";

pub struct Reporter<'a> {
    job: &'a Job,
    call: ConfinedCall,
    situation: &'a Situation,
    /// Whether each attempt was allowed, and when that was last asked.
    answered: HashMap<Attempt, (bool, Instant)>,
    /// What the daemon has allowed this call.
    given: Vec<Attempt>,
    said: Vec<String>,
    /// The daemon has let a query run out of time.
    is_wedged: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(job: &'a Job, call: ConfinedCall, situation: &'a Situation) -> Self {
        Self { job, call, situation, answered: HashMap::new(), given: Vec::new(), said: Vec::new(), is_wedged: false }
    }

    pub fn is_observing(&self) -> bool {
        self.situation.is_observing()
    }

    /// Whether a person has said to run this command unconfined once. Asking the daemon uses that up.
    pub fn is_lifted(&mut self) -> bool {
        self.situation.may_lift(&self.call.command)
            && self.query(ConfineQuery::Lift { call: self.call.clone() }).unwrap_or(false)
    }

    /// Puts it to a person, and returns whether it may go ahead now.
    pub(super) fn ask(&mut self, attempt: &Attempt) -> bool {
        if self.situation.always_allows(attempt) || self.given.iter().any(|given| given.covers(attempt)) {
            return true;
        }
        let most = if self.is_observing() { MOST_OBSERVED } else { MOST_QUESTIONS };
        match self.answered.get(attempt) {
            Some((allowed, when)) if *allowed || when.elapsed() < ASK_AGAIN => return *allowed,
            None if self.answered.len() >= most + self.given.len() => {
                self.say_once(
                    "more is being refused, and is not put to the user. Stop, and tell them what you need".to_owned(),
                );
                return false;
            }
            _ => {}
        }
        let leave = self.query(ConfineQuery::Attempt {
            call: self.call.clone(),
            attempt: attempt.clone(),
            given: self.given.clone(),
        });
        let next = match leave {
            Ok(Leave::Given(given)) => {
                self.given.extend(given);
                None
            }
            _ if self.is_observing() => None,
            Ok(Leave::Asked(request)) => Some(format!(
                "The user has been asked (request {}). {NO_WAY_ROUND} Go on with other work, and run the same command \
                 again once they approve.",
                request.short()
            )),
            Ok(Leave::Denied(text)) => Some(text),
            Err(cause) => Some(format!("Nobody can be asked: {cause}. {NO_WAY_ROUND} Tell the user.")),
        };
        self.answered.insert(attempt.clone(), (next.is_none(), Instant::now()));
        let Some(next) = next else { return true };
        self.say_once(format!("{}, since this call is confined. {next}", self.refused(attempt)));
        false
    }

    /// For what no approval can allow.
    pub(super) fn never(&mut self, attempt: &Attempt) {
        if self.is_observing() {
            self.ask(attempt);
        }
        self.say_once(format!(
            "{}: it is approvald's own. No approval can allow that. {NO_WAY_ROUND} If you need one of approvald's \
             commands, ask the user to run it.",
            self.refused(attempt)
        ));
    }

    pub(super) fn is_an_alias(&mut self, program: &Path, path: &Path) {
        self.say_once(format!(
            "{} may not change {}, since it is a hard link to a protected file. Change that file by its own name",
            name_of(program),
            self.show(path)
        ));
    }

    pub(super) fn cannot_move(&mut self, folder: &Path, held: &Path) {
        self.say_once(format!(
            "{} cannot be moved in one step, since that would move or make {}, which needs approval. Its files can \
             be moved one by one, as `mv` does by itself",
            self.show(folder),
            self.show(held)
        ));
    }

    pub(super) fn cannot_divert(&mut self, path: &Path, cause: Errno) {
        self.say_once(format!(
            "{} needs approval to change, and no private copy of it could be made ({cause}). {NO_WAY_ROUND} Tell the user.",
            self.show(path)
        ));
    }

    pub(super) fn diverted(&mut self, copies: &Copies, paths: &[(&Path, Touch)], last: bool) {
        let request = self.query::<Option<Digest>>(ConfineQuery::Diverted { folder: copies.name.clone(), last });
        if paths.is_empty() {
            return;
        }
        if let Some(trace) = &self.job.trace {
            let request = request.as_ref().ok().copied().flatten();
            paths.iter().for_each(|(path, change)| _ = trace.diverted(path, *change, request));
        }
        let mut named: Vec<String> = paths.iter().take(MOST_NAMED).map(|(path, _)| self.show(path)).collect();
        named.extend((paths.len() > MOST_NAMED).then(|| format!("and {} more", paths.len() - MOST_NAMED)));
        let next = match request {
            Ok(Some(request)) => {
                format!("The user has been asked (request {}), and approving writes them.", request.short())
            }
            Ok(None) => return,
            Err(Error::Declined(cause)) => format!("They cannot be put to the user: {cause}. Tell the user."),
            Err(_) => "The daemon does not answer. They are kept, and it asks the user when it is back.".to_owned(),
        };
        say(format_args!(
            "this call's changes to {} need approval and were not written. {next} {NO_WAY_ROUND} Go on with other work.",
            named.join(", ")
        ));
    }

    pub(super) fn writes(&self, path: &Path) -> io::Result<()> {
        self.job.trace.as_ref().map_or(Ok(()), |trace| trace.writes(path))
    }

    pub(super) fn new_copies(&self) -> io::Result<Copies> {
        Copies::create(&self.job.home, &self.call, self.situation.roles())
    }

    /// Lists the sockets that the agent session has made.
    pub(super) fn sockets_file(&self) -> PathBuf {
        confinement::sockets_file(&self.job.home, self.session())
    }

    /// The lock by which the workspace's supervisors take turns.
    pub(super) fn turns_file(&self) -> PathBuf {
        let workspace = Digest::of(self.situation.workspace().as_os_str().as_encoded_bytes());
        confinement::folder(&self.job.home, "turns").join(workspace.to_string())
    }

    /// Calls by hand in one workspace count as one session.
    pub fn session(&self) -> &[u8] {
        match &self.job.agent {
            Some(agent) => agent.session.as_bytes(),
            None => self.situation.workspace().as_os_str().as_encoded_bytes(),
        }
    }

    fn refused(&self, attempt: &Attempt) -> String {
        format!("{} may not {} {}", name_of(&attempt.program), attempt.access.verb(), self.show(&attempt.path))
    }

    fn show(&self, path: &Path) -> String {
        self.situation.judge().show(path)
    }

    /// A program may try the same thing in a loop.
    fn say_once(&mut self, text: String) {
        if !self.is_observing() && self.said.len() < 2 * MOST_QUESTIONS && !self.said.contains(&text) {
            say(&text);
            self.said.push(text);
        }
    }

    fn query<T: DeserializeOwned>(&mut self, query: ConfineQuery) -> Result<T, Error> {
        if self.is_wedged {
            return Err(Error::Silent);
        }
        let deadline = Instant::now() + PATIENCE;
        let sent = Connection::send(&self.job.home, &Query::Confine(query), None, deadline);
        let answer = sent.and_then(|mut connection| connection.answer(Some(deadline)));
        self.is_wedged = matches!(answer, Err(Error::Silent));
        answer
    }
}

fn name_of(program: &Path) -> String {
    program.file_name().unwrap_or(program.as_os_str()).to_string_lossy().into_owned()
}
