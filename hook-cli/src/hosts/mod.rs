//! One adapter for each host: its events in, its replies out.

use approvald_schema::event::{Event, Host};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadEvent(pub String);

/// `host` is the one that the hook was installed for. The event names the one that really sent it.
pub fn parse(_host: Host, _payload: &[u8]) -> Result<Event, BadEvent> {
    todo!()
}
