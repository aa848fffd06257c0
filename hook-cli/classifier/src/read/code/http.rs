//! Requests that code makes through an HTTP library.

use approvald_schema::effect::Hazard;

use super::tokens::Token;
use super::values::{Call, Reader};
use crate::read::holes::{Hole, UNKNOWN, is_known};
use crate::read::programs::request;

const LIBRARIES: &str =
    "requests|httpx|aiohttp|axios|got|ky|superagent|urllib3|HTTParty|RestClient|Faraday|HTTP*Connection";

pub fn is_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// Judges the call if it asks a server to delete something. `texts` are its arguments.
pub fn deletion(reader: &mut Reader, call: &Call, name: &str, texts: &[String]) {
    if reader.run.shell.script_depth > 0 {
        return;
    }
    let is_delete = |text: &str| text.eq_ignore_ascii_case("delete");
    let by_option = || {
        call.mentions.iter().any(|name| name == "method")
            && reader.tokens.iter().any(|token| matches!(token, Token::Text(text) if is_delete(text)))
    };
    let deletes = match name {
        "delete" => true,
        "request" | "Request" | "fetch" | "axios" | "urlopen" => {
            texts.iter().any(|text| is_delete(text)) || by_option()
        }
        _ => false,
    };
    let Some(url) = deletes.then(|| address(reader, call, name, texts)).flatten() else { return };
    request(reader.run, "DELETE", &url, "");
    // Code that makes records on a server here and removes them again is trying that server out.
    let is_in_bulk = !is_known(&url) && reader.mentions("for|while|forEach|map|each") && !makes_records(reader);
    if is_in_bulk && reader.run.shell.holes.taint(&url) != Some(Hole::Fetched) {
        reader.run.act(Hazard::Destroy, "asks a server to delete records one after another");
    }
}

/// Where the request goes. `None` if nothing says that the call is a request at all.
fn address(reader: &Reader, call: &Call, name: &str, texts: &[String]) -> Option<String> {
    if let Some(url) = texts.iter().find(|text| is_url(text)) {
        return Some(url.clone());
    }
    let is_library = ["requests.", "httpx.", "axios."].iter().any(|owner| call.name.starts_with(owner));
    let is_request = is_library || matches!(name, "fetch" | "axios" | "Request");
    let path = texts.iter().find(|text| text.contains('/')).map(String::as_str).or(is_request.then_some(UNKNOWN))?;
    if !is_request && !reader.mentions(LIBRARIES) {
        return None;
    }
    // A client may have been given its server beforehand.
    let base = reader.tokens.iter().find_map(|token| match token {
        Token::Text(text) if is_url(text) || text.starts_with("localhost") || text.starts_with("127.") => Some(text),
        _ => None,
    });
    let base = base.map(|base| base.replace(super::tokens::SLOT, ""));
    Some(format!("{}/{}", base.as_deref().unwrap_or(UNKNOWN), path.trim_start_matches('/')))
}

fn makes_records(reader: &Reader) -> bool {
    reader.mentions("post") || reader.tokens.contains(&Token::Text("POST".to_owned()))
}
