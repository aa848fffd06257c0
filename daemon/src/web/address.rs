//! The names by which the inbox may be reached, and which of them can carry a passkey.

use std::net::SocketAddr;

use anyhow::{Context, bail, ensure};
use url::{Host, Url};

/// The origin of the listener itself. A passkey's site cannot be an IP address, so loopback goes by `localhost`.
pub fn direct(bound: SocketAddr, tls: bool) -> anyhow::Result<Url> {
    let scheme = if tls { "https" } else { "http" };
    let named = bound.ip().is_unspecified() || ["127.0.0.1", "::1"].contains(&bound.ip().to_string().as_str());
    let authority = if named { format!("localhost:{}", bound.port()) } else { bound.to_string() };
    Ok(Url::parse(&format!("{scheme}://{authority}"))?)
}

/// Reads `public_url`.
pub fn public(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url =
        url.with_context(|| format!("public_url {text:?} is not an address such as https://box.example.ts.net"))?;
    ensure!(
        url.as_str() == format!("{}/", origin(&url)),
        "public_url {text:?} has more than a host name and a port; the inbox must be at the root of {}",
        origin(&url)
    );
    Ok(url)
}

/// As a browser writes it in an `Origin` header.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Whether a `Host` header names this address. The port is left out of it, since proxies differ in what they pass
/// on, and a rebound DNS name differs in its host.
pub fn is_host(url: &Url, header: &str) -> bool {
    let Ok(asked) = header.parse::<axum::http::uri::Authority>() else { return false };
    let loopback = url.host_str() == Some("localhost") && ["127.0.0.1", "[::1]"].contains(&asked.host());
    !header.contains('@') && (loopback || url.host_str().is_some_and(|host| host.eq_ignore_ascii_case(asked.host())))
}

/// Says why not, if browsers make no passkeys at this origin.
pub fn carries_passkeys(origin: &str) -> anyhow::Result<()> {
    let url = Url::parse(origin)?;
    match url.host() {
        Some(Host::Domain(name)) if url.scheme() == "https" || name.rsplit('.').next() == Some("localhost") => Ok(()),
        Some(Host::Domain(_)) => bail!("{origin} cannot carry passkeys, which need HTTPS"),
        _ => bail!("{origin} cannot carry passkeys, which need a host name and not an IP address"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_goes_by_its_name() {
        let named = |bound: &str, tls| origin(&direct(bound.parse().unwrap(), tls).unwrap());
        assert_eq!(named("127.0.0.1:7457", false), "http://localhost:7457");
        assert_eq!(named("[::1]:80", false), "http://localhost");
        assert_eq!(named("0.0.0.0:7457", true), "https://localhost:7457");
        assert_eq!(named("192.0.2.7:7457", false), "http://192.0.2.7:7457");
    }

    #[test]
    fn a_public_url_is_read_as_a_browser_reads_it() {
        for text in ["https://box.example.com", " https://Box.Example.com:443/ "] {
            assert_eq!(origin(&public(text).unwrap()), "https://box.example.com");
        }
        for text in ["box.example.com", "box.example.com:443", "ftp://box.example.com"] {
            assert!(public(text).unwrap_err().to_string().contains("is not an address such as"), "{text}");
        }
        for text in ["https://box.example.com/inbox", "https://me@box.example.com", "https://box.example.com?a"] {
            assert!(public(text).unwrap_err().to_string().contains("at the root of https://box.example.com"), "{text}");
        }
    }

    #[test]
    fn only_our_own_names_are_hosts() {
        let url = Url::parse("http://localhost:7457").unwrap();
        for header in ["localhost:7457", "LOCALHOST", "127.0.0.1:7457", "[::1]:7457"] {
            assert!(is_host(&url, header), "{header}");
        }
        for header in ["", "evil.example", "localhost.evil.example:7457", "evil.example@localhost", "localhost/x"] {
            assert!(!is_host(&url, header), "{header}");
        }
    }

    #[test]
    fn passkeys_need_https_and_a_name() {
        let why = |origin| carries_passkeys(origin).err().map(|error| error.to_string()).unwrap_or_default();
        assert_eq!([why("http://localhost:7457"), why("https://box.example.ts.net")], ["", ""]);
        assert!(why("http://box.local:7457").contains("need HTTPS"));
        assert!(why("https://192.0.2.7").contains("not an IP address"));
    }
}
