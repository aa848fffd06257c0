//! The paired device behind a request.

use std::sync::Arc;
use std::time::Instant;

use approvald_schema::approver::ApproverKey;
use approvald_schema::{Bytes, Digest};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use tokio::task::block_in_place;

use super::Inbox;
use super::cookies::Cookies;
use super::failure::Failure;

#[derive(Clone)]
pub struct Device {
    /// Its id as an approver.
    pub id: Digest,
    pub name: String,
    pub credential: Bytes,
    pub cookie: Digest,
}

impl Inbox {
    /// The roster is asked every time, so a cookie ends the moment that its device is revoked.
    pub(super) fn device(&self, cookie: Digest) -> Option<Device> {
        let id = self.cookies.device(cookie)?;
        self.cookies.note_use(cookie);
        self.daemon.ledger.read(|_, state| {
            let approver = state.roster.approvers().into_iter().find(|approver| approver.key.id() == id)?;
            let ApproverKey::Passkey { credential, .. } = &approver.key else { return None };
            Some(Device { id, name: approver.name.clone(), credential: credential.clone(), cookie })
        })
    }

    /// `failure`, unless strangers have had too many answers of late.
    pub(super) fn turn_down(&self, failure: Failure) -> Failure {
        if self.strangers.allows(Instant::now()) { failure } else { Failure::too_many() }
    }
}

/// Lets a request on only with its [`Device`].
pub async fn identify(State(inbox): State<Arc<Inbox>>, mut request: Request, next: Next) -> Result<Response, Failure> {
    let mut offered = Cookies::offered(request.headers()).into_iter();
    let device = block_in_place(|| offered.find_map(|cookie| inbox.device(cookie)));
    let device = device.ok_or_else(|| inbox.turn_down(Failure::unpaired()))?;
    if !inbox.devices.allows(Instant::now()) {
        return Err(Failure::too_many());
    }
    request.extensions_mut().insert(device);
    Ok(next.run(request).await)
}
