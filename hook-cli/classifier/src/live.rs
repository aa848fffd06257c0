//! What the classifier may ask of the running system, beyond its files. Each answer costs time, so it asks only when
//! a verdict depends on one.

/// A process, as `ps` lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub pid: u32,
    pub name: String,
    /// The program and its arguments, joined by spaces.
    pub command_line: String,
}

/// Which users of a port a tool finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PortUse {
    Serving,
    /// Also those connected to it, such as the person's browser.
    Any,
}

/// By default nothing is known, which never lets a call pass.
pub trait Live {
    fn processes(&self) -> Option<Vec<Listed>> {
        None
    }

    /// The ids of the processes that use the port. `None` if one of them cannot be told.
    fn port_users(&self, _port: u16, _how: PortUse) -> Option<Vec<u32>> {
        None
    }

    /// Whether the agent whose call is being read started this process.
    fn is_agents(&self, _pid: u32) -> bool {
        false
    }

    /// Whether this machine's shells find a syntax error in `source`.
    fn shells_reject(&self, _source: &str) -> bool {
        false
    }
}

/// For a call that is not about to run here and now.
pub struct NotLive;

impl Live for NotLive {}
