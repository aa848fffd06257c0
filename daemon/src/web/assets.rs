//! The page's files, which are part of the binary.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

macro_rules! files {
    ($($media:literal: $($name:literal),+;)+) => {
        &[$($(($name, $media, include_bytes!(concat!("../../web/", $name)))),+),+]
    };
}

const FILES: &[(&str, &str, &[u8])] = files! {
    "text/html; charset=utf-8": "index.html";
    "application/manifest+json": "manifest.webmanifest";
    "image/svg+xml": "icon.svg";
    "image/png": "icon-192.png", "icon-512.png";
    "text/css; charset=utf-8": "css/base.css", "css/card.css", "css/lists.css", "css/shell.css";
    "text/javascript; charset=utf-8":
        "sw.js", "js/access.js", "js/api.js", "js/card.js", "js/diff.js", "js/dom.js", "js/door.js", "js/facts.js",
        "js/agent.js", "js/batch.js", "js/extras.js", "js/filters.js", "js/labels.js", "js/pairing.js", "js/pile.js",
        "js/away.js", "js/unsigned.js", "js/refusal.js", "js/signing.js", "js/taps.js",
        "js/history.js", "js/inbox.js", "js/keys.js", "js/live.js", "js/main.js", "js/overview.js", "js/passkey.js",
        "js/push.js", "js/rows.js", "js/saved.js", "js/shell.js", "js/team.js", "js/words.js";
};

pub async fn serve(method: Method, uri: Uri) -> Response {
    let wanted = if uri.path() == "/" { "index.html" } else { uri.path().trim_start_matches('/') };
    match FILES.iter().find(|(name, ..)| *name == wanted) {
        Some(&(_, media, bytes)) if matches!(method, Method::GET | Method::HEAD) => {
            ([(CONTENT_TYPE, media), (CACHE_CONTROL, "no-cache")], bytes).into_response()
        }
        Some(_) => StatusCode::METHOD_NOT_ALLOWED.into_response(),
        None => (StatusCode::NOT_FOUND, "there is no such page").into_response(),
    }
}
