//! Ways for a test to do a thing that come out the same however fast or busy the machine is.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use approvald_core::Home;
use approvald_core::client::Connection;
use approvald_schema::event::Host;
use approvald_schema::wire::{Need, Query, Reply, Report, Ruling};
use serde_json::Value;
use tokio::net::TcpSocket;

use crate::sandbox::Sandbox;

/// A loopback port that the kernel gives to nobody else, while a server that names it can still listen there.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

/// Puts a routine event to the daemon as the hook does, but waits for the reply however long it takes.
#[track_caller]
pub fn announce(sandbox: &Sandbox, event: &Value) {
    let (query, payload) = (Query::Event(Report { host: Host::Claude, need: Need::Moment }), event.to_string());
    let deadline = Instant::now() + Duration::from_secs(60);
    let mut sent = Connection::send(&Home::new(&sandbox.state), &query, Some(payload.as_bytes()), deadline).unwrap();
    assert_eq!(sent.answer::<Reply>(Some(deadline)).unwrap().ruling, Ruling::Pass);
}

/// Replaces `config.toml` in one step, so that the daemon never reads it empty.
pub fn reconfigure(sandbox: &Sandbox, config: &str) {
    let staged = sandbox.home.join("config.staged");
    sandbox.write(&staged, config);
    std::fs::rename(staged, sandbox.state.join("config.toml")).unwrap();
}

/// Writes a program by a process of its own. A file that this one writes stays busy while another test's child
/// holds a copy of the descriptor, and cannot be run.
pub fn script(sandbox: &Sandbox, path: &Path, body: &str) {
    let mut write = sandbox.command("sh");
    let steps = r#"mkdir -p "${0%/*}" && rm -f "$0" && printf '#!/bin/sh\nPATH=/usr/bin:/bin\n%s\n' "$1" >"$0" && chmod 755 "$0""#;
    assert!(write.args(["-c", steps]).arg(path).arg(body).status().unwrap().success());
}
