//! `approvald serve`: owns the home, and answers on its socket until told to stop.

mod connection;
mod exit;
mod fatal;
mod frames;
mod news;
mod peer;
mod premises;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use approvald_core::Home;
use parking_lot::Mutex;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

pub use self::premises::Premises;
use crate::daemon::Daemon;
use crate::notify::Notifiers;
use crate::team::Link;
use crate::web::Inbox;

/// Held calls each keep a connection. One past this is told that the daemon is busy.
const MAX_CONNECTIONS: usize = 8192;

/// All that answers a query.
struct Server {
    daemon: Arc<Daemon>,
    notifiers: Arc<Notifiers>,
    inbox: Arc<Inbox>,
    link: Arc<Link>,
    frames: frames::Budget,
    /// The hosts whose end is awaited, by process id and start. Each takes a descriptor.
    hosts: Mutex<HashSet<(u32, u64)>>,
}

pub fn serve(home: Home, user_home: &Path) -> anyhow::Result<()> {
    let premises = Premises::take(&home)?;
    fatal::exit_on_panic(home.clone());
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        // From here on a hook waits in the socket's queue, so no call falls between the journal and the first event.
        let listener = premises.listen()?;
        let daemon = Arc::new(Daemon::open(home, user_home)?);
        daemon.anchors.start();
        let link = Link::start(&daemon)?;
        let notifiers = Notifiers::start(&daemon, &link)?;
        let inbox = Inbox::start(Arc::clone(&daemon), Arc::clone(&notifiers)).await;
        let server = Arc::new(Server {
            daemon: Arc::clone(&daemon),
            notifiers,
            inbox,
            link,
            frames: frames::Budget::default(),
            hosts: Mutex::default(),
        });
        for host in daemon.agents.live().iter().filter_map(|live| daemon.agents.host_of(&live.agent.session)) {
            tokio::spawn(connection::see_out(Arc::clone(&server), host));
        }
        tokio::spawn(accept(listener, server));
        tracing::info!(home = %daemon.home.dir().display(), version = env!("CARGO_PKG_VERSION"), "serving");
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        daemon.guard.stop();
        daemon.broker.record_passes();
        tracing::info!("stopping");
        Ok(())
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    result.inspect_err(|error| premises.leave_word(error))
}

async fn accept(listener: UnixListener, server: Arc<Server>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let place = Arc::clone(&places).try_acquire_owned().ok();
                tokio::spawn(connection::serve(Arc::clone(&server), stream, place));
            }
            Err(error) => {
                // Out of descriptors, as a rule. Some must close before another try can work.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}
