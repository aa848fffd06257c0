//! What every request must pass, and what every answer carries.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, HOST, ORIGIN};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use url::Url;

use super::failure::Failure;
use super::{Inbox, address};

const MAX_BODY: usize = 1 << 20;
const BODY_PATIENCE: Duration = Duration::from_secs(15);

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// The origin of the page that made a request. Every POST has one.
#[derive(Clone)]
pub struct Origin(pub Url);

pub async fn gate(State(inbox): State<Arc<Inbox>>, request: Request, next: Next) -> Response {
    guard(&inbox.origins(), request, next).await
}

/// `origins` are those at which the pages are served.
pub async fn guard(origins: &[Url], request: Request, next: Next) -> Response {
    let mut response = match admit(origins, request).await {
        Ok(request) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

async fn admit(origins: &[Url], request: Request) -> Result<Request, Failure> {
    let (mut parts, body) = request.into_parts();
    let header = |name: &str| parts.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    if !header(HOST.as_str()).is_some_and(|host| origins.iter().any(|url| address::is_host(url, host))) {
        let message =
            "the inbox does not go by this name; if it should, set public_url in config.toml, or a hub's --public-url";
        return Err(Failure::new(StatusCode::FORBIDDEN, message));
    }

    // A page on another port of localhost is the same site to a cookie, so SameSite does not keep it out.
    let claimed = header(ORIGIN.as_str());
    let origin = origins.iter().find(|url| Some(address::origin(url).as_str()) == claimed);
    let only_reads = matches!(parts.method, Method::GET | Method::HEAD);
    let from_elsewhere = header("sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
    let foreign = (origin.is_none() && (claimed.is_some() || !only_reads)) || from_elsewhere;
    if foreign && parts.uri.path().starts_with("/api/") {
        let message = "this request comes from another origin; if it is your proxy's, set public_url in config.toml";
        return Err(Failure::new(StatusCode::FORBIDDEN, message));
    }
    if let Some(origin) = origin {
        parts.extensions.insert(Origin(origin.clone()));
    }

    let too_large = || Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "the request is larger than 1 MiB");
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    let body = tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, MAX_BODY)).await;
    let body = body.map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive"))?;
    Ok(Request::from_parts(parts, Body::from(body.map_err(|_| too_large())?)))
}
