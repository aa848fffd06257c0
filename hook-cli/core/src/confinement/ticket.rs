//! What the hook judged, and the person approved, for one shell call.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use approvald_schema::assessment::Assessment;
use approvald_schema::call::Call;
use approvald_schema::effect::{Effect, Hazard, Part};
use approvald_schema::event::Agent;
use approvald_schema::{Digest, Time};
use serde::{Deserialize, Serialize};

use super::{Trace, folder, with_folder};
use crate::Home;

/// A host's own prompt may stand between the hook and the call for a night.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// Enough of a command's words to find its subcommand.
const MOST_WORDS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub agent: Agent,
    /// The call's key.
    pub key: String,
    pub command: String,
    /// The first words of each of the command's parts.
    pub programs: Vec<Vec<String>>,
    pub effects: Vec<Effect>,
    /// A person approved this very call. Otherwise policy passed it.
    pub approved: bool,
    pub runs_free: bool,
}

impl Ticket {
    /// For a call that is being let through.
    pub fn new(agent: &Agent, call: &Call, command: &str, assessment: &Assessment, approved: bool) -> Self {
        let first_words = |words: &[String]| words.iter().take(MOST_WORDS).cloned().collect();
        Self {
            agent: agent.clone(),
            key: call.key.clone(),
            command: command.to_owned(),
            programs: assessment.parts.iter().map(|part| first_words(&part.words)).collect(),
            effects: assessment.effects().cloned().collect(),
            approved,
            runs_free: runs_free(assessment, approved),
        }
    }

    pub fn has_hazard(&self, wanted: Hazard) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::Act { hazard, .. } if *hazard == wanted))
    }

    /// Leaves it for the wrapper, and returns its name.
    pub fn issue(&self, home: &Home) -> io::Result<String> {
        // Where a key is the digest of the input, an earlier call had it too, and its trace says nothing of this one.
        Trace::discard(home, &self.agent.session, &self.key);
        let name = format!("{}-{}-{}", stem(&self.agent.session, &self.command), Time::now().0, std::process::id());
        let path = tickets(home).join(&name);
        let mut file = with_folder(&path, || File::options().write(true).create_new(true).mode(0o600).open(&path))?;
        file.write_all(&serde_json::to_vec(self)?)?;
        Ok(name)
    }

    /// The name of the newest ticket for this command, for a host that cannot hand the name on. Clears out old ones.
    pub fn find(home: &Home, session: &str, command: &str) -> Option<String> {
        let wanted = stem(session, command);
        waiting(home).into_iter().filter(|(_, name)| name.starts_with(&wanted)).max().map(|(_, name)| name)
    }

    /// Uses it up. Of two that try, one gets it.
    pub fn claim(home: &Home, name: &str) -> io::Result<(Self, Option<Trace>)> {
        issued(name).ok_or_else(|| io::Error::other("that is not the name of a ticket"))?;
        let path = tickets(home).join(name);
        let ticket: Self = serde_json::from_slice(&fs::read(&path)?)?;
        match Trace::from_ticket(home, &ticket, &path) {
            Ok(trace) => Ok((ticket, Some(trace))),
            // A host's own sandbox may show the home read-only. With no trace, the call counts as not confined.
            Err(error) if error.kind() == io::ErrorKind::ReadOnlyFilesystem => Ok((ticket, None)),
            Err(error) => Err(error),
        }
    }

    /// Removes the tickets of calls that never ran.
    pub fn clear_out(home: &Home) {
        waiting(home);
    }
}

/// Whether a call that is let through does what cannot work confined: it gains rights, changes the system, or is
/// one of approvald's own commands that a person approved.
pub fn runs_free(assessment: &Assessment, approved: bool) -> bool {
    let needs_rights =
        |effect: &Effect| matches!(effect, Effect::Act { hazard: Hazard::Privilege | Hazard::System, .. });
    let is_approvald = |part: &Part| part.words.first().is_some_and(|word| Path::new(word).ends_with("approvald"));
    assessment.effects().any(needs_rights) || (approved && assessment.parts.iter().any(is_approvald))
}

fn tickets(home: &Home) -> PathBuf {
    folder(home, "tickets")
}

fn stem(session: &str, command: &str) -> String {
    Digest::of_parts(&[session.as_bytes(), b"\0", command.as_bytes()]).to_string()[..32].to_owned()
}

fn issued(name: &str) -> Option<Time> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    name.split('-').nth(1).filter(|_| is_plain)?.parse().ok().map(Time)
}

/// The tickets that are still good, with the time of each. The others are removed.
fn waiting(home: &Home) -> Vec<(Time, String)> {
    let mut good = Vec::new();
    for entry in fs::read_dir(tickets(home)).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        match issued(&name).filter(|time| Time::now().since(*time) < LIFETIME) {
            Some(time) => good.push((time, name)),
            None => _ = fs::remove_file(entry.path()),
        }
    }
    good
}
