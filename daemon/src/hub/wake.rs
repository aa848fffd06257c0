//! Wakes the polls that wait for news, on every copy of the hub. A notification carries nothing but its topic: whoever
//! wakes reads the database, so one that is lost delays an answer and loses none.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use approvald_schema::Digest;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_postgres::AsyncMessage;

use super::Hub;

const PAUSE: Duration = Duration::from_millis(250);

/// What there can be news of. A statement announces it with `pg_notify('approvald', name)`.
#[derive(Clone, Copy)]
pub enum Topic {
    Roster { team: Digest },
    Requests { team: Digest },
    Mail { log: Digest },
    Result { vote: Digest },
    Pairing { invite: Digest },
}

impl Topic {
    pub fn name(self) -> String {
        match self {
            Self::Roster { team } => format!("roster {team}"),
            Self::Requests { team } => format!("requests {team}"),
            Self::Mail { log } => format!("mail {log}"),
            Self::Result { vote } => format!("result {vote}"),
            Self::Pairing { invite } => format!("pairing {invite}"),
        }
    }
}

/// By topic: only those that somebody waits for.
#[derive(Default)]
pub struct Bells(Mutex<HashMap<String, watch::Sender<()>>>);

/// Hears whatever is announced from its making on, so make it before reading the database.
pub struct Ear<'a> {
    bells: &'a Bells,
    name: String,
    bell: watch::Receiver<()>,
}

impl Bells {
    pub fn ear(&self, topic: Topic) -> Ear<'_> {
        let name = topic.name();
        let bell = self.0.lock().entry(name.clone()).or_default().subscribe();
        Ear { bells: self, name, bell }
    }

    pub fn topics(&self) -> usize {
        self.0.lock().len()
    }

    fn ring(&self, name: &str) {
        self.0.lock().get(name).into_iter().for_each(|bell| bell.send_replace(()));
    }

    fn ring_all(&self) {
        self.0.lock().values().for_each(|bell| bell.send_replace(()));
    }
}

impl Ear<'_> {
    /// False if the deadline comes first.
    pub async fn hears(&mut self, deadline: Instant) -> bool {
        Instant::now() < deadline && tokio::time::timeout_at(deadline, self.bell.changed()).await.is_ok()
    }
}

impl Drop for Ear<'_> {
    fn drop(&mut self) {
        let mut bells = self.bells.0.lock();
        // Its own receiver goes under the lock, so that of two last ears one sees that it is the last.
        self.bell = watch::channel(()).1;
        if bells.get(&self.name).is_some_and(|bell| bell.receiver_count() == 0) {
            bells.remove(&self.name);
        }
    }
}

pub(super) async fn listen(hub: Arc<Hub>) {
    loop {
        if let Err(error) = relay(&hub).await {
            tracing::debug!("cannot listen to PostgreSQL: {error}");
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Until the connection ends.
async fn relay(hub: &Hub) -> Result<(), tokio_postgres::Error> {
    let location = &hub.database.location;
    let (client, mut connection) = location.config.connect(location.tls.clone()).await?;
    let subscribe = async {
        client.batch_execute("LISTEN approvald").await?;
        // For whatever was announced while nobody listened.
        hub.bells.ring_all();
        std::future::pending().await
    };
    let relay = async {
        while let Some(message) = std::future::poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(notification) = message? {
                hub.bells.ring(notification.payload());
            }
        }
        Ok(())
    };
    tokio::select! {
        ended = subscribe => ended,
        ended = relay => ended,
    }
}
