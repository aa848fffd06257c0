//! One client: its query in, its answer out.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use approvald_core::hosts;
use approvald_core::process::Process;
use approvald_schema::approver::Proof;
use approvald_schema::event::{Agent, Event};
use approvald_schema::statement::Signed;
use approvald_schema::wire::{Need, NightQuery, Query, Reply, Report, Ruling};
use serde_json::{Value, to_value};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::block_in_place;

use super::peer::Peer;
use super::{Server, exit, frames, news};
use crate::broker::{Handled, Incoming, Mail};
use crate::daemon::Daemon;
use crate::story;

pub(super) type Stream = BufReader<UnixStream>;

/// How long the first call in a workspace is asked to wait. What it changes before the guard has read it is lost to
/// every check.
const FIRST_LOOK_MS: u64 = 5000;

pub async fn serve(server: Arc<Server>, stream: UnixStream, place: Option<OwnedSemaphorePermit>) {
    let mut stream = BufReader::with_capacity(4096, stream);
    let result = match place {
        Some(_) => converse(&server, &mut stream).await,
        None => Err(anyhow!("the daemon has too many connections; try again shortly")),
    };
    if let Err(error) = result {
        tracing::debug!("a query failed: {error:#}");
        frames::answer::<()>(&mut stream, Err(error)).await;
    }
}

async fn converse(server: &Arc<Server>, stream: &mut Stream) -> anyhow::Result<()> {
    let peer = Peer::of(stream.get_ref())?;
    ensure!(peer.uid == rustix::process::geteuid().as_raw(), "this daemon serves only the user who runs it");
    let pid = peer.pid.unwrap_or(0);
    let query = serde_json::from_slice(&server.frames.read(stream).await?.bytes).context(
        "the daemon does not know this query; if approvald was upgraded, run `approvald setup` to restart it",
    )?;
    match query {
        Query::Event(report) => return event(server, stream, report, pid).await,
        Query::News { host, blocks } => return news::serve(server, stream, host, blocks, pid).await,
        // The kernel's word goes first. A client that has gone gains nothing by its own, since it gets no ruling.
        Query::EventFrom { hook, report } => return event(server, stream, report, peer.pid.unwrap_or(hook)).await,
        Query::Pending { after: Some(version) } => {
            let mut changes = server.daemon.ledger.changes();
            tokio::select! {
                _ = changes.wait_for(|now| *now != version) => {}
                () = hang_up(stream) => return Ok(()),
            }
        }
        _ => {}
    }
    let answer = block_in_place(|| answer(server, query, pid))?;
    frames::answer(stream, Ok(answer)).await;
    Ok(())
}

/// `peer` is the client's process id.
fn answer(server: &Server, query: Query, peer: u32) -> anyhow::Result<Value> {
    let daemon = &server.daemon;
    // The one is a hook's sign of life, and the other cannot wait.
    if !matches!(query, Query::Status | Query::Freeze { .. }) {
        daemon.guard.await_begun(None);
    }
    Ok(match query {
        Query::Event(_) | Query::EventFrom { .. } | Query::News { .. } => bail!("an event has no single answer"),
        Query::Status => to_value(server.inbox.status()?)?,
        Query::Pending { .. } => to_value(daemon.broker.pending())?,
        // A tap is only the daemon's word, so the daemon must have seen it itself.
        Query::Decide(Signed { proof: Proof::Telegram { .. }, .. }) => {
            bail!("a tap counts only if it comes from Telegram")
        }
        Query::Decide(signed) => to_value(daemon.broker.decide(signed)?)?,
        Query::EnrolFirst(approver) => to_value(daemon.broker.enrol_first(approver)?)?,
        Query::Approvers => daemon.ledger.read(|_, state| to_value(state.roster.approvers()))?,
        Query::Grants => to_value(daemon.broker.grants()?)?,
        Query::Freeze { session } => to_value(daemon.broker.freeze(session)?)?,
        Query::Vouch(vouching) => to_value(daemon.broker.ask_to_vouch(vouching)?)?,
        Query::Policy(query) => daemon.policies.answer(query)?,
        Query::Guard(query) => daemon.guard.answer(query, peer)?,
        Query::Confine(query) => daemon.broker.answer_supervisor(query, peer)?,
        Query::Log(query) => to_value(daemon.anchors.answer(query)?)?,
        Query::Night(NightQuery::Away { until }) => to_value(daemon.broker.go_away(until)?)?,
        Query::Night(NightQuery::Back) => to_value(daemon.broker.come_back()?)?,
        Query::Night(NightQuery::Summary { since }) => to_value(story::summary(daemon, since)?)?,
        Query::Team(query) => server.link.answer(query)?,
        Query::Web(query) => server.inbox.answer(query, peer)?,
        Query::Notify(query) => server.notifiers.answer(query)?,
    })
}

async fn event(server: &Arc<Server>, stream: &mut Stream, report: Report, hook: u32) -> anyhow::Result<()> {
    let daemon = &server.daemon;
    let payload = server.frames.read(stream).await?;
    let (incoming, (handled, host)) = block_in_place(|| {
        let incoming =
            Arc::new(Incoming { event: hosts::parse(report.host, &payload.bytes)?, need: report.need, hook });
        if incoming.need == Need::Ahead && !daemon.guard.has_met(&incoming.event.cwd) {
            let ruling = Ruling::Held { wait_ms: FIRST_LOOK_MS };
            frames::answer_first(stream.get_ref(), Reply { ruling, notices: Vec::new() });
        }
        label(server, &incoming.event, &payload.bytes);
        anyhow::Ok((Arc::clone(&incoming), daemon.broker.event(&incoming)))
    })?;
    drop(payload);
    watch_host(server, host);
    if matches!(incoming.need, Need::Nothing | Need::Begun { .. }) {
        return Ok(());
    }

    let ruling = match handled {
        Handled::Ruled(ruling) => ruling,
        Handled::Held { ticket, wait, mut ruling } => {
            let held = Ruling::Held { wait_ms: u64::try_from(wait.as_millis())? };
            frames::answer(stream, Ok(Reply { ruling: held, notices: Vec::new() })).await;
            tokio::select! {
                ruling = &mut ruling => ruling?,
                () = tokio::time::sleep(wait) => match block_in_place(|| daemon.broker.give_up(ticket, true)) {
                    Some(parked) => parked,
                    None => ruling.await?,
                },
                () = hang_up(stream) => {
                    block_in_place(|| daemon.broker.give_up(ticket, false));
                    return Ok(());
                }
            }
        }
    };
    if incoming.event.hears && ruling != Ruling::Undecided {
        reply_with_mail(daemon, stream, &incoming.event.agent, ruling).await;
    } else {
        frames::answer(stream, Ok(Reply { ruling, notices: Vec::new() })).await;
    }
    Ok(())
}

pub(super) async fn reply_with_mail(daemon: &Daemon, stream: &mut Stream, agent: &Agent, ruling: Ruling) {
    let has_mail = daemon.agents.has_mail(agent);
    let mail = if has_mail { block_in_place(|| daemon.broker.take_mail(agent)) } else { Mail::default() };
    let sent = frames::answer(stream, Ok(Reply { ruling, notices: mail.notices.clone() })).await;
    if has_mail {
        block_in_place(|| if sent { daemon.broker.mail_sent(agent, mail) } else { daemon.broker.mail_lost(mail) });
    }
}

/// `host` is that of an agent session, if it has just been found.
pub(super) fn watch_host(server: &Arc<Server>, host: Option<Process>) {
    if let Some(host) = host {
        server.daemon.ledger.touch();
        tokio::spawn(see_out(Arc::clone(server), host));
    }
}

/// The agent never waits for its label to be saved.
fn label(server: &Arc<Server>, event: &Event, payload: &[u8]) {
    if server.daemon.labels.hear(&event.agent.session, hosts::typed_prompt(event, payload).as_deref()) {
        let daemon = Arc::clone(&server.daemon);
        tokio::task::spawn_blocking(move || {
            daemon.ledger.touch();
            daemon.labels.save();
        });
    }
}

/// A client sends nothing after its query, so anything that can be read means that it has gone or gone wrong.
pub(super) async fn hang_up(stream: &mut Stream) {
    _ = stream.read_u8().await;
}

/// Ends the sessions of a host when it exits. One wait serves them all.
pub async fn see_out(server: Arc<Server>, host: Process) {
    if !server.hosts.lock().insert((host.pid, host.started)) {
        return;
    }
    let exited = exit::of(&host).await;
    server.hosts.lock().remove(&(host.pid, host.started));
    match exited {
        Ok(()) => block_in_place(|| server.daemon.broker.host_exited(&host)),
        Err(error) => tracing::warn!("cannot watch for the end of process {}: {error}", host.pid),
    }
}
