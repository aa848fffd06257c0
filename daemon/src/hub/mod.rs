//! `approvald hub serve`: the mailbox of any number of teams.
//!
//! All of its state is in PostgreSQL, so any number of copies can serve one team. It checks what it is sent so as to
//! give a clear answer and to keep teams apart. No grant rests on those checks: each daemon makes its own.

mod access;
mod database;
mod failure;
mod limits;
mod logs;
mod machines;
mod metrics;
mod pages;
mod passkeys;
mod requests;
mod retention;
mod rosters;
mod votes;
mod wake;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use approvald_log::team::Team;
use approvald_schema::Digest;
use approvald_schema::config::TlsConfig;
use axum::routing::{get, post};
use axum::{Router, middleware};
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit};
use tokio::signal::unix::{SignalKind, signal};
use url::Url;

use self::database::Database;
pub use self::database::Location;
use self::limits::Limits;
use self::metrics::Metrics;
use self::wake::Bells;
use crate::web::{Listener, address};

pub struct Settings {
    pub database: Location,
    pub pool: usize,
    pub listen: String,
    pub tls: Option<TlsConfig>,
    pub public_url: Option<Url>,
    pub connections: usize,
    /// The ids of the keys that may start a team. With none, anyone may.
    pub founders: Vec<Digest>,
    pub retain: Option<Duration>,
}

struct Hub {
    database: Database,
    bells: Bells,
    /// Each team's verified roster, as last read.
    teams: Mutex<HashMap<Digest, Arc<Team>>>,
    limits: Limits,
    metrics: Metrics,
    founders: Vec<Digest>,
    /// Where browsers reach it, the public address first.
    origins: Vec<Url>,
}

type Shared = axum::extract::State<Arc<Hub>>;

pub fn serve(settings: Settings) -> anyhow::Result<()> {
    // Each machine keeps a connection or two open.
    let files = rustix::process::getrlimit(Resource::Nofile);
    _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    tokio::runtime::Builder::new_multi_thread().enable_all().build()?.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let database = Database::open(settings.database, settings.pool).await?;
        let listener = Listener::bind(&settings.listen, settings.tls.as_ref(), Path::new("")).await?;
        let direct = address::direct(listener.address, settings.tls.is_some())?;
        let hub = Arc::new(Hub {
            database,
            bells: Bells::default(),
            teams: Mutex::default(),
            limits: Limits::default(),
            metrics: Metrics::default(),
            founders: settings.founders,
            origins: settings.public_url.into_iter().chain([direct.clone()]).collect(),
        });
        tokio::spawn(wake::listen(Arc::clone(&hub)));
        tokio::spawn(retention::keep_tidy(Arc::clone(&hub), settings.retain));
        tracing::info!(url = address::origin(&direct), version = env!("CARGO_PKG_VERSION"), "serving the hub");
        tokio::select! {
            () = listener.serve_many(router(&hub), settings.connections) => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        Ok(())
    })
}

fn router(hub: &Arc<Hub>) -> Router {
    let team = Router::new()
        .route("/founding", post(rosters::found))
        .route("/versions", get(rosters::versions).post(rosters::publish))
        .route("/proposals", get(rosters::proposals))
        .route("/machines", get(machines::list).post(machines::enrol))
        .route("/machines/{log}/entries", get(logs::entries))
        .route("/machines/{log}/checkpoint", get(logs::checkpoint))
        .route("/leave", post(machines::leave))
        .route("/log", post(logs::upload))
        .route("/mail", get(machines::mail))
        .route("/requests", get(requests::list))
        .route("/requests/{id}", get(requests::show))
        .route("/votes", post(votes::post))
        .route("/passkeys", get(passkeys::list).post(passkeys::enrol))
        .route("/invitations", post(passkeys::invite))
        .route("/invitations/{invite}", get(passkeys::applicant))
        .route("/invitations/{invite}/end", post(passkeys::end_invitation));
    Router::new()
        .nest("/v1/teams/{team}", team)
        .route("/health", get(metrics::health))
        .route("/metrics", get(metrics::show))
        .merge(pages::router(hub))
        .layer(middleware::from_fn_with_state(Arc::clone(hub), metrics::count))
        .with_state(Arc::clone(hub))
}
