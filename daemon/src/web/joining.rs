//! The routes that give a browser its cookie: pairing, and signing in again with an enrolled passkey.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use approvald_log::passkey::Ceremony;
use approvald_schema::approver::{ApproverKey, Proof};
use approvald_schema::wire::Applicant;
use approvald_schema::{Bytes, Digest};
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::task::block_in_place;

use super::device::Device;
use super::failure::Failure;
use super::gate::Origin;
use super::{Inbox, address, link};

/// For a person to answer a prompt, in the terminal or from their passkey.
const PATIENCE: Duration = Duration::from_secs(120);

/// How soon it is noticed that `pair` has been interrupted, which nothing announces.
const GLANCE: Duration = Duration::from_millis(250);

/// Sign-in challenges that have not been answered, oldest first. The strangers' rate bounds their number.
#[derive(Default)]
pub struct Challenges(Mutex<VecDeque<(Instant, Digest)>>);

impl Challenges {
    fn fresh(&self) -> parking_lot::MutexGuard<'_, VecDeque<(Instant, Digest)>> {
        let mut open = self.0.lock();
        open.retain(|(made, _)| made.elapsed() < PATIENCE);
        open
    }

    fn take(&self, challenge: Digest) -> bool {
        let mut open = self.fresh();
        open.iter().position(|(_, it)| *it == challenge).and_then(|at| open.remove(at)).is_some()
    }
}

/// One answer for a link that is unknown, used, expired or abandoned.
fn dead_link(inbox: &Inbox) -> Failure {
    inbox.turn_down(Failure::new(StatusCode::GONE, "this link has been used or has expired."))
}

fn with_cookie(cookie: String) -> Response {
    ([(SET_COOKIE, cookie)], Json(())).into_response()
}

#[derive(Deserialize)]
pub struct Invitation {
    pub token: Digest,
}

/// Spares the person a passkey that could not be enrolled.
pub async fn invitation(State(inbox): State<Arc<Inbox>>, Json(asked): Json<Invitation>) -> Result<Json<()>, Failure> {
    if inbox.invitations.is_open(link::invite_of(asked.token)) { Ok(Json(())) } else { Err(dead_link(&inbox)) }
}

#[derive(Deserialize)]
pub struct Application {
    pub token: Digest,
    pub applicant: Applicant,
}

/// Answers once `approvald pair` has signed the enrolment, or has refused to.
pub async fn pair(
    State(inbox): State<Arc<Inbox>>,
    Extension(Origin(origin)): Extension<Origin>,
    Json(Application { token, applicant }): Json<Application>,
) -> Result<Response, Failure> {
    let (invite, ledger) = (link::invite_of(token), &inbox.daemon.ledger);
    if !inbox.invitations.is_open(invite) {
        return Err(dead_link(&inbox));
    }
    let id = link::approver(&applicant, invite, &address::origin(&origin))?.key.id();
    let enrolled = || block_in_place(|| ledger.read(|_, state| state.roster.get(&id).is_some()));
    // An enrolled key is public, so offering one shows nothing and must earn no cookie.
    if enrolled() {
        return Err(Failure::new(StatusCode::CONFLICT, "this passkey has been enrolled before"));
    }
    let mut changes = ledger.changes();
    if !inbox.invitations.apply(invite, applicant) {
        return Err(dead_link(&inbox));
    }
    let decided = async {
        while !enrolled() && inbox.invitations.is_considered(invite) {
            _ = tokio::time::timeout(GLANCE, changes.changed()).await;
        }
    };
    _ = tokio::time::timeout(PATIENCE, decided).await;
    if !enrolled() {
        inbox.invitations.end(invite);
        return Err(Failure::new(StatusCode::FORBIDDEN, "the terminal did not enrol this device."));
    }
    Ok(with_cookie(block_in_place(|| inbox.cookies.issue(id, &origin))?))
}

pub async fn challenge(State(inbox): State<Arc<Inbox>>) -> Result<Json<Digest>, Failure> {
    if !inbox.strangers.allows(Instant::now()) {
        return Err(Failure::too_many());
    }
    let challenge = approvald_log::random()?;
    inbox.challenges.fresh().push_back((Instant::now(), challenge));
    Ok(Json(challenge))
}

#[derive(Deserialize)]
pub struct SignIn {
    pub challenge: Digest,
    pub credential: Bytes,
    proof: Proof,
}

impl SignIn {
    /// What is signed is no statement, so this proof can never pass for an approval.
    pub fn is_by(&self, approver: &ApproverKey) -> bool {
        let ApproverKey::Passkey { credential, key, rp_id, origin, .. } = approver else { return false };
        let Proof::Passkey { authenticator_data, client_data, signature } = &self.proof else { return false };
        let challenge = &Digest::of(format!("approvald sign-in v1\n{}", self.challenge)).0;
        *credential == self.credential
            && Ceremony { challenge, rp_id, origin }.verify(key, authenticator_data, client_data, signature).is_ok()
    }
}

pub async fn sign_in(
    State(inbox): State<Arc<Inbox>>,
    Extension(Origin(origin)): Extension<Origin>,
    Json(attempt): Json<SignIn>,
) -> Result<Response, Failure> {
    let refused = |why| inbox.turn_down(Failure::new(StatusCode::FORBIDDEN, why));
    if !inbox.challenges.take(attempt.challenge) {
        return Err(refused("that sign-in has expired; try again."));
    }
    block_in_place(|| {
        let roster = inbox.daemon.ledger.read(|_, state| state.roster.clone());
        let approver = roster.approvers().into_iter().find(|approver| attempt.is_by(&approver.key));
        let approver = approver.ok_or_else(|| refused("that passkey is not enrolled at this address."))?;
        Ok(with_cookie(inbox.cookies.issue(approver.key.id(), &origin)?))
    })
}

pub async fn sign_out(
    State(inbox): State<Arc<Inbox>>,
    Extension(Origin(origin)): Extension<Origin>,
    Extension(device): Extension<Device>,
) -> Result<Response, Failure> {
    let cookie = block_in_place(|| inbox.cookies.end(device.cookie, &origin))?;
    block_in_place(|| inbox.notifiers.unsubscribe(device.id))?;
    inbox.daemon.ledger.touch();
    Ok(with_cookie(cookie))
}
