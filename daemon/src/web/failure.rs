//! An error as the page gets it: a status, and a sentence to show.

use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};

use crate::text::escape;

#[derive(Debug)]
pub struct Failure(StatusCode, String);

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self(status, message.into())
    }

    pub fn unpaired() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "this device is not paired")
    }

    pub fn too_many() -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, "too many requests; wait a moment and try again")
    }
}

/// The daemon could not do as it was asked, and says why. Only a paired or invited device may be told that.
impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(StatusCode::CONFLICT, escape(&format!("{:#}", error.into())))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let retry = (self.0 == StatusCode::TOO_MANY_REQUESTS).then_some([(RETRY_AFTER, "1")]);
        (self.0, retry, self.1).into_response()
    }
}
