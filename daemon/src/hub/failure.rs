//! An error as a client gets it: a status, and a sentence to show.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};

#[derive(Debug)]
pub struct Failure(pub StatusCode, pub String);

pub type Answer<T> = Result<Json<T>, Failure>;

impl Failure {
    pub fn forbidden(why: impl Into<String>) -> Self {
        Self(StatusCode::FORBIDDEN, why.into())
    }

    pub fn conflict(why: impl Into<String>) -> Self {
        Self(StatusCode::CONFLICT, why.into())
    }

    pub fn not_found(why: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, why.into())
    }

    pub fn too_many() -> Self {
        Self(StatusCode::TOO_MANY_REQUESTS, "too many requests; wait a moment and try again".to_owned())
    }

    /// The cause is for the hub's own log.
    fn unavailable(cause: impl Into<anyhow::Error>) -> Self {
        tracing::warn!("the database failed: {:#}", cause.into());
        Self(StatusCode::SERVICE_UNAVAILABLE, "the hub cannot use its database".to_owned())
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::unavailable(error)
    }
}

impl From<deadpool_postgres::PoolError> for Failure {
    fn from(error: deadpool_postgres::PoolError) -> Self {
        Self::unavailable(error)
    }
}

/// A stored value that cannot be read. A client's JSON is read in [`super::limits`].
impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::unavailable(error)
    }
}

impl From<approvald_log::Error> for Failure {
    fn from(error: approvald_log::Error) -> Self {
        Self::conflict(error.to_string())
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::conflict(crate::text::escape(&format!("{error:#}")))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let is_brief = matches!(self.0, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        (self.0, is_brief.then_some([(RETRY_AFTER, "1")]), self.1).into_response()
    }
}
