//! Keeps an idle agent's hook waiting until there is an answer to wake the agent with.

use std::sync::Arc;
use std::time::Duration;

use approvald_core::hosts;
use approvald_core::process::Process;
use approvald_schema::event::Host;
use approvald_schema::wire::{Reply, Ruling};
use tokio::task::block_in_place;

use super::connection::{Stream, hang_up, reply_with_mail, watch_host};
use super::{Server, frames};
use crate::broker::Expected;

/// As good as no limit. The hook has its own, and leaves with its host.
const UNBOUNDED: Duration = Duration::from_secs(365 * 24 * 3600);

pub async fn serve(
    server: &Arc<Server>,
    stream: &mut Stream,
    host: Host,
    blocks: bool,
    hook: u32,
) -> anyhow::Result<()> {
    let daemon = &server.daemon;
    let payload = server.frames.read(stream).await?;
    let event = block_in_place(|| hosts::parse(host, &payload.bytes))?;
    drop(payload);
    let agent = &event.agent;
    // After a restart this is the first that the daemon hears of the agent.
    let hear = || daemon.agents.heard(agent, &daemon.policies.pin(&event).workspace, || Process::host_of(hook));
    watch_host(server, block_in_place(hear));

    let wait = if blocks { daemon.policies.config().wait.0.min(UNBOUNDED) } else { UNBOUNDED };
    let (bell, mut changes) = (daemon.agents.listen(agent), daemon.ledger.changes());
    let (mut out_of_time, mut is_told_to_wait) = (std::pin::pin!(tokio::time::sleep(wait)), false);
    while daemon.agents.is_listener(&agent.session, &bell) {
        match block_in_place(|| daemon.broker.expected_by(agent)) {
            Expected::Nothing => break,
            Expected::Now => {
                reply_with_mail(daemon, stream, agent, Ruling::Pass).await;
                return Ok(());
            }
            Expected::Later => {}
        }
        if !std::mem::replace(&mut is_told_to_wait, true) {
            tracing::info!(session = agent.session, "an idle agent waits for an answer");
            let ruling = Ruling::Held { wait_ms: u64::try_from(wait.as_millis())? };
            frames::answer(stream, Ok(Reply { ruling, notices: Vec::new() })).await;
        }
        tokio::select! {
            () = bell.rung() => {}
            changed = changes.changed() => changed?,
            () = &mut out_of_time => break,
            () = hang_up(stream) => return Ok(()),
        }
    }
    frames::answer(stream, Ok(Reply::default())).await;
    Ok(())
}
