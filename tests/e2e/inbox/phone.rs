//! A device without a browser: plain HTTP to the sandbox's own daemon, and a passkey in software.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Stdio};

use approvald_schema::{Bytes, Digest};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ciborium::cbor;
use hmac::{Hmac, KeyInit, Mac};
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use serde_json::{Value, json};

use crate::sandbox::{CI, Sandbox, text};

pub const VERIFIED: u8 = 0x05;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn is(&self, status: u16, saying: &str) {
        assert!(self.status == status && self.body.contains(saying), "expected {status} {saying:?}: {self:?}");
    }
}

#[derive(Clone)]
pub struct Phone {
    pub port: u16,
    pub host: String,
    pub origin: String,
    pub cookie: String,
    key: SigningKey,
}

impl Phone {
    pub fn stranger(sandbox: &Sandbox) -> Self {
        Self::at(sandbox.json(&["status", "--json"])["url"].as_str().unwrap().to_owned())
    }

    pub fn at(origin: String) -> Self {
        let port = origin.strip_prefix("http://localhost:").unwrap().parse().unwrap();
        let key = SigningKey::from_slice(&approvald_log::random().unwrap().0).unwrap();
        Self { port, host: format!("localhost:{port}"), origin, cookie: String::new(), key }
    }

    pub fn paired(sandbox: &Sandbox) -> Self {
        let (mut phone, link) = (Self::stranger(sandbox), Link::new(sandbox, &[]));
        phone.keep_cookie(&phone.post("pair", phone.application(&link, "Phone")));
        assert_eq!(link.finish().0, 0);
        phone
    }

    #[track_caller]
    pub fn keep_cookie(&mut self, reply: &Reply) {
        reply.json();
        self.cookie = reply.header("set-cookie").unwrap().split(';').next().unwrap().to_owned();
    }

    /// `more` is further header lines.
    pub fn open(&self, method: &str, path: &str, more: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let Self { host, cookie, .. } = self;
        let head =
            format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\nCookie: {cookie}\r\nConnection: close\r\n{more}");
        // A server that refuses a request unread resets the connection after its answer.
        _ = stream.write_all(format!("{head}\r\n{body}").as_bytes());
        stream
    }

    pub fn send(&self, method: &str, path: &str, more: &str, body: &str) -> Reply {
        let mut answer = Vec::new();
        _ = self.open(method, path, more, body).read_to_end(&mut answer);
        let answer = text(&answer);
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    pub fn get(&self, route: &str) -> Reply {
        self.send("GET", &format!("/api/{route}"), "", "")
    }

    pub fn post(&self, route: &str, body: Value) -> Reply {
        let body = body.to_string();
        let origin = if self.origin.is_empty() { String::new() } else { format!("Origin: {}\r\n", self.origin) };
        let more = format!("{origin}Content-Type: application/json\r\nContent-Length: {}\r\n", body.len());
        self.send("POST", &format!("/api/{route}"), &more, &body)
    }

    fn credential(&self) -> Digest {
        Digest::of(self.key.to_bytes())
    }

    fn client_data(&self, kind: &str, challenge: Digest) -> Vec<u8> {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(challenge.0);
        json!({"type": kind, "challenge": challenge, "origin": self.origin}).to_string().into_bytes()
    }

    pub fn application(&self, link: &Link, name: &str) -> Value {
        let encode = |value: ciborium::Value| {
            let mut bytes = Vec::new();
            ciborium::into_writer(&value, &mut bytes).unwrap();
            bytes
        };
        let point = self.key.verifying_key().to_sec1_point(false);
        let [x, y] = [&point.as_bytes()[1..33], &point.as_bytes()[33..]].map(ciborium::Value::from);
        let key = encode(cbor!({1 => 2, 3 => -7, -1 => 1, -2 => x, -3 => y}).unwrap());
        let data = [&authenticator_data(VERIFIED | 0x40), &[0; 16][..], &[0, 32], &self.credential().0, &key].concat();
        let attestation = encode(cbor!({"fmt" => "none", "authData" => ciborium::Value::Bytes(data)}).unwrap());
        let client_data = self.client_data("webauthn.create", Digest::of(link.token().0));
        let [attestation, client_data] = [attestation, client_data].map(|bytes| BASE64_STANDARD.encode(bytes));
        let mac = Hmac::<sha2::Sha256>::new_from_slice(link.secret.as_bytes()).unwrap();
        let mac = mac.chain_update(format!("approvald pair v1\n{attestation}\n{client_data}\n{name}")).finalize();
        let mac = Bytes(mac.into_bytes().to_vec());
        let applicant = json!({"name": name, "attestation": attestation, "client_data": client_data, "mac": mac});
        json!({"token": link.token(), "applicant": applicant})
    }

    pub fn prove(&self, message: &str, flags: u8) -> Value {
        let (data, client_data) = (authenticator_data(flags), self.client_data("webauthn.get", Digest::of(message)));
        let signature: Signature = self.key.sign(&[&data[..], &Digest::of(&client_data).0].concat());
        let [data, client_data, signature] = [data, client_data, signature.to_der().as_bytes().to_vec()].map(Bytes);
        json!({"type": "passkey", "authenticator_data": data, "client_data": client_data, "signature": signature})
    }

    pub fn draft(&self, decision: Value) -> String {
        self.post("draft", json!({"decisions": [decision]})).json().as_str().unwrap().to_owned()
    }

    /// The body of a request to `decide`.
    pub fn signed(&self, decision: Value) -> Value {
        let statement = self.draft(decision);
        json!({"statement": statement, "proof": self.prove(&statement, VERIFIED)})
    }

    /// The body of a request to `sign-in`.
    pub fn sign_in(&self) -> Value {
        let challenge = self.post("challenge", json!({})).json();
        let proof = self.prove(&format!("approvald sign-in v1\n{}", challenge.as_str().unwrap()), VERIFIED);
        json!({"challenge": challenge, "credential": Bytes(self.credential().0.to_vec()), "proof": proof})
    }
}

fn authenticator_data(flags: u8) -> Vec<u8> {
    [&Digest::of("localhost").0[..], &[flags, 0, 0, 0, 0]].concat()
}

/// A running `approvald pair`.
pub struct Link {
    pub secret: String,
    /// What it printed up to the link.
    pub before: String,
    pub child: Child,
    output: BufReader<ChildStdout>,
}

impl Link {
    pub fn new(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::of(sandbox, &[&["pair"], args].concat())
    }

    pub fn of(sandbox: &Sandbox, command: &[&str]) -> Self {
        let mut pair = sandbox.approvald(&[command, &["--key", sandbox.key.to_str().unwrap()]].concat());
        let mut child =
            pair.env("PATH", sandbox.home.join("bin")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut before) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        while !before.contains("#pair=") && output.read_line(&mut before).unwrap() > 0 {}
        let secret = before.split_once("#pair=").unwrap_or_default().1.trim().to_owned();
        let link = Self { secret, before, child, output };
        assert!(!link.secret.is_empty(), "pair printed no link: {}", link.before);
        link
    }

    pub fn token(&self) -> Digest {
        Digest::of(format!("approvald pair token v1\n{}", self.secret))
    }

    /// Its exit code, and what it printed after the link.
    pub fn finish(mut self) -> (i32, String) {
        let mut said = String::new();
        self.output.read_to_string(&mut said).unwrap();
        (self.child.wait().unwrap().code().unwrap(), said)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Parks an edit, and returns the decision that would approve it.
pub fn parked_edit(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.send(&sandbox.pre_edit(CI, "name: ci", &format!("name: {name}"))).denies("parked");
    let request = sandbox.pending().pop().unwrap();
    let until = approvald_schema::Time::now().0 + 3_600_000;
    json!({"decision": "approve", "request": request["id"], "hunks": [request["hunks"][0]["id"]], "until": until})
}
