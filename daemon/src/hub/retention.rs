//! Forgets what has had its time.

use std::sync::Arc;
use std::time::Duration;

use super::Hub;
use super::failure::Failure;

const EVERY: Duration = Duration::from_secs(3600);

const EXPIRED: [&str; 3] = [
    "DELETE FROM invitations WHERE until < now()",
    "DELETE FROM challenges WHERE until < now()",
    "DELETE FROM logins WHERE until < now()",
];

/// `$1` is the retention in seconds. A log keeps its records for as long as its machine is known, so it still verifies.
const AGED: [&str; 4] = [
    "DELETE FROM machines WHERE seen < now() - make_interval(secs => $1)",
    "DELETE FROM requests WHERE NOT is_open AND changed < now() - make_interval(secs => $1)",
    "DELETE FROM proposals WHERE made < now() - make_interval(secs => $1)",
    "UPDATE entries SET content = NULL WHERE content IS NOT NULL AND stored < now() - make_interval(secs => $1)
     AND NOT EXISTS (SELECT FROM requests WHERE team = entries.team AND log = entries.log AND is_open
                     AND entries.seq IN ((report::json ->> 'seq')::bigint, (report::json ->> 'quorum_seq')::bigint))",
];

pub(super) async fn keep_tidy(hub: Arc<Hub>, retain: Option<Duration>) {
    loop {
        // A failure has been logged, and the next round makes up for it.
        _ = tidy(&hub, retain).await;
        tokio::time::sleep(EVERY).await;
    }
}

async fn tidy(hub: &Hub, retain: Option<Duration>) -> Result<(), Failure> {
    for sql in EXPIRED {
        hub.database.rows(sql, &[]).await?;
    }
    for (sql, retain) in AGED.into_iter().zip(retain.into_iter().cycle()) {
        hub.database.rows(sql, &[&retain.as_secs_f64()]).await?;
    }
    Ok(())
}
