//! The socket protocol. A connection carries one [`Query`] and its [`Answer`], each a frame: the protocol's
//! version and the length, both four bytes and big-endian, then that many bytes of JSON.

mod guard;
mod log;
mod night;
mod notify;
mod policy;
mod team;
mod vouch;
mod web;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::guard::*;
pub use self::log::*;
pub use self::night::*;
pub use self::notify::*;
pub use self::policy::*;
pub use self::team::*;
pub use self::vouch::*;
pub use self::web::*;
use crate::approver::Approver;
use crate::config::Span;
use crate::confinement::{ConfineQuery, Confinement};
use crate::event::{Agent, Host};
use crate::statement::Signed;
use crate::{Digest, Time};

pub const VERSION: u32 = 1;

/// The most that a frame, and so a host's event, may hold.
pub const MAX_FRAME: usize = 64 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error(
        "the other side speaks protocol {0} and this program speaks {VERSION}: install both binaries from one \
         release, then run `approvald setup` to restart the daemon"
    )]
    Version(u32),
    #[error("a message of {0} bytes is over the limit of {MAX_FRAME}")]
    TooLarge(usize),
}

/// The bytes that go before a frame of `len` bytes.
pub fn header(len: usize) -> Result<[u8; 8], FrameError> {
    if len > MAX_FRAME {
        return Err(FrameError::TooLarge(len));
    }
    Ok((u64::from(VERSION) << 32 | len as u64).to_be_bytes())
}

/// The length of the frame that follows `header`.
pub fn frame_len(header: [u8; 8]) -> Result<usize, FrameError> {
    let value = u64::from_be_bytes(header);
    match ((value >> 32) as u32, value as u32 as usize) {
        (VERSION, len @ ..=MAX_FRAME) => Ok(len),
        (VERSION, len) => Err(FrameError::TooLarge(len)),
        (version, _) => Err(FrameError::Version(version)),
    }
}

/// The query's own type of result, or a message for the person or agent.
pub type Answer<T> = Result<T, String>;

/// Each variant names what its answer holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    /// [`Reply`]. A second frame follows with the host's event, byte for byte.
    Event(Report),
    /// [`Reply`], with the notices of an idle agent once one of its parked calls is answered, or with none once there
    /// is nothing to wait for. If that takes time, [`Ruling::Held`] comes first. A second frame follows with the event
    /// that ended its turn.
    News {
        host: Host,
        /// The host stands still meanwhile, so this lasts no longer than `wait`.
        blocks: bool,
    },
    /// The same with the hook's process id, where the kernel forgets that once the hook has closed its socket.
    EventFrom {
        hook: u32,
        report: Report,
    },
    /// [`Status`].
    Status,
    /// [`Pending`], oldest first. With `after`, only once the daemon's state has moved past that version.
    Pending {
        after: Option<u64>,
    },
    /// A [`Decided`] for each decision.
    Decide(Signed),
    /// Nothing.
    EnrolFirst(Approver),
    /// A list of [`Approver`].
    Approvers,
    /// A list of [`LiveGrant`].
    Grants,
    /// Nothing.
    Freeze {
        session: Option<String>,
    },
    /// The [`Open`] request.
    Vouch(Vouching),
    Policy(PolicyQuery),
    Guard(GuardQuery),
    Web(WebQuery),
    Notify(NotifyQuery),
    Log(LogQuery),
    Night(NightQuery),
    Confine(ConfineQuery),
    Team(TeamQuery),
}

/// What a hook says beside an event. The daemon reads the event itself, and lets none of this lower its verdict.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub host: Host,
    pub need: Need,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// The hook has decided and will not read a reply.
    Nothing,
    /// The hook has let a routine call begin, and will not read a reply. The daemon opens the call's window at the
    /// mark. `host` is the id of the host's process, which the daemon can no longer find from the hook's.
    Begun { mark: Mark, host: u32 },
    /// The hook finds no reason to stop the call, or has yet to judge it. If it passes and may write, the daemon
    /// opens its window and replies as to `Moment`. Otherwise it does not gate the call, and the reply
    /// is [`Ruling::Undecided`].
    Ahead,
    /// The hook has decided, and waits a bounded moment for a reply.
    Moment,
    /// The hook holds the call, for `wait` or `limit_ms`, whichever is less. `unsaved` tells why work that the
    /// call would destroy cannot be saved, which is a reason to ask. The daemon answers at once, and if that is
    /// [`Ruling::Held`], once more. So a wedged daemon is told from a person who takes their time.
    Decision { limit_ms: u64, unsaved: Option<String> },
}

/// A file that a hook makes just before its call begins. Its event tells the writes before the call from those in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Mark {
    /// Of the workspace's path.
    pub workspace: Digest,
    /// Of the agent session's id.
    pub session: Digest,
    pub time: Time,
    /// The hook's process id.
    pub hook: u32,
}

#[must_use]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    pub ruling: Ruling,
    /// What the agent should be told, whatever the ruling.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    /// No opinion: the host's own permissions apply.
    #[default]
    Pass,
    /// A person approved exactly this.
    Allow,
    /// The whole text for the agent: which outcome it was, and what to do next.
    Deny(String),
    /// Nothing was done about the call.
    Undecided,
    /// The call is with a person, and another reply follows within this long.
    Held { wait_ms: u64 },
}

/// What came of one decision, which is on record either way.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Decided {
    pub text: String,
    /// It could not be carried out.
    pub failed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    /// The inbox. Absent if it could not be served.
    pub url: Option<String>,
    pub started: Time,
    pub log: Digest,
    pub records: u64,
    pub approvers: usize,
    /// How long an approval should last.
    pub grant_lifetime: Span,
    pub pending: usize,
    pub grants: usize,
    /// Every agent is frozen.
    pub frozen: bool,
    #[serde(default)]
    pub away: Option<Away>,
    pub agents: Vec<LiveAgent>,
    /// When each host's hook last reached the daemon.
    pub last_fired: Vec<(Host, Time)>,
    /// Whatever keeps approvald from doing its whole job, each with its next step.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LiveAgent {
    pub agent: Agent,
    pub worktree: String,
    pub last_seen: Time,
    pub frozen: bool,
    /// Of its latest shell call. Absent if none has been seen to run since confinement was first turned on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confinement: Option<Confinement>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pending {
    pub version: u64,
    pub requests: Vec<Open>,
    /// By request, where its agent has exited: the shell command that takes the session up again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resume: BTreeMap<Digest, String>,
}

/// An open request. Its content is read from the log, so that what is shown is what its id binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Open {
    pub id: Digest,
    pub seq: u64,
    pub delivery: Delivery,
    /// The call would pass if a policy file were trusted as it stands.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_trust: bool,
}

/// What approving would do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// An agent is waiting, and goes on at once.
    Releases,
    /// approvald writes the change itself.
    Applies,
    /// The call passes when the agent tries it again.
    Retry,
    /// The change is in place, and stays.
    Stays,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LiveGrant {
    pub id: Digest,
    pub request: Digest,
    pub headline: String,
    pub worktree: String,
    pub approver: String,
    pub until: Time,
    /// Hunks that are neither spent nor reserved.
    pub unspent: usize,
    pub reserved: usize,
}
