//! What an operator watches. None of it names a team, a person or a machine.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Shared;
use super::failure::Failure;

#[derive(Default)]
pub struct Metrics {
    /// By the first digit of their status, from 1.
    answers: [AtomicU64; 5],
    in_flight: AtomicU64,
    records: AtomicU64,
    votes: AtomicU64,
    forks: AtomicU64,
}

impl Metrics {
    pub fn note_records(&self, count: usize) {
        self.records.fetch_add(count as u64, Relaxed);
    }

    pub fn note_votes(&self, count: usize) {
        self.votes.fetch_add(count as u64, Relaxed);
    }

    pub fn note_fork(&self) {
        self.forks.fetch_add(1, Relaxed);
    }
}

/// A request that is being answered. A client that hangs up drops it.
struct InFlight<'a>(&'a AtomicU64);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

pub async fn count(State(hub): Shared, request: Request, next: Next) -> Response {
    hub.metrics.in_flight.fetch_add(1, Relaxed);
    let _in_flight = InFlight(&hub.metrics.in_flight);
    let response = next.run(request).await;
    let class = usize::from(response.status().as_u16() / 100).saturating_sub(1);
    hub.metrics.answers.get(class).into_iter().for_each(|count| _ = count.fetch_add(1, Relaxed));
    response
}

pub async fn health(State(hub): Shared) -> Result<&'static str, Failure> {
    hub.database.rows("SELECT 1", &[]).await.map(|_| "ok\n")
}

/// In Prometheus's text format.
pub async fn show(State(hub): Shared) -> impl IntoResponse {
    let (metrics, (open, idle), mut text) = (&hub.metrics, hub.database.usage(), String::new());
    let mut metric = |name: &str, kind: &str, help: &str, values: &[(String, u64)]| {
        _ = writeln!(text, "# HELP approvald_hub_{name} {help}\n# TYPE approvald_hub_{name} {kind}");
        values.iter().for_each(|(labels, value)| _ = writeln!(text, "approvald_hub_{name}{labels} {value}"));
    };
    let one = |value: &AtomicU64| [(String::new(), value.load(Relaxed))];
    let by_status =
        (1..).zip(&metrics.answers).map(|(class, count)| (format!("{{status=\"{class}xx\"}}"), count.load(Relaxed)));
    metric("http_requests_total", "counter", "Requests answered.", &by_status.collect::<Vec<_>>());
    metric(
        "http_requests_in_flight",
        "gauge",
        "Requests being answered, waiting polls included.",
        &one(&metrics.in_flight),
    );
    metric("records_total", "counter", "Records of machines' logs stored.", &one(&metrics.records));
    metric("votes_total", "counter", "Votes stored.", &one(&metrics.votes));
    metric("refused_logs_total", "counter", "Uploads refused since the log forks or has shrunk.", &one(&metrics.forks));
    metric(
        "awaited_topics",
        "gauge",
        "Machines, teams and votes that a poll waits on.",
        &[(String::new(), hub.bells.topics() as u64)],
    );
    let states = [("idle", idle), ("busy", open.saturating_sub(idle))]
        .map(|(state, count)| (format!("{{state=\"{state}\"}}"), count as u64));
    metric("database_connections", "gauge", "Connections in the pool.", &states);
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], text)
}
