//! Who is answered, with what, and within which limits.

use std::net::{TcpListener, TcpStream};
use std::path::Path;

use approvald_fixture::Fixture;
use serde_json::json;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::phone::{Phone, parked_edit};
use crate::sandbox::{CI, Sandbox, eventually};
use crate::steady::{Port, reconfigure};

#[test]
fn an_unpaired_visitor_learns_nothing() {
    let (sandbox, empty) = (Sandbox::start(), Sandbox::start());
    let id = parked_edit(&sandbox, "one")["request"].as_str().unwrap().to_owned();
    let mut stranger = Phone::stranger(&sandbox);
    stranger.cookie = format!("approvald-{}={id}", stranger.port);
    let reads = ["device", "events", "records/2", "records/999", "overview", "history", "soundness", "access", "push"];
    let reads =
        reads.map(str::to_owned).into_iter().chain([format!("requests/{id}"), format!("requests/{id}/receipt")]);
    let reads = reads.chain(["state", "agents/label?session=s1"].map(str::to_owned));
    let writes = ["draft", "decide", "deny", "freeze", "push", "sign-out"].map(|it| stranger.post(it, json!({})));
    for reply in reads.map(|route| stranger.get(&route)).chain(writes) {
        assert_eq!((reply.status, reply.body.as_str()), (401, "this device is not paired"));
    }
    assert_eq!(stranger.send("GET", "/", "", "").body, Phone::stranger(&empty).send("GET", "/", "", "").body);
    for path in ["/../config.toml", "/js/../../approvald.db", "/%2e%2e/keys", "/js/types.d.ts"] {
        stranger.send("GET", path, "", "").is(404, "no such page");
    }
}

#[test]
fn a_foreign_host_or_origin_is_refused_even_with_a_cookie() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    let mut rebound = phone.clone();
    rebound.host = format!("rebound.test:{}", phone.port);
    rebound.get("history").is(403, "does not go by this name");
    rebound.send("GET", "/", "", "").is(403, "does not go by this name");

    for origin in ["https://other.test", "http://localhost:1", "null", "", &format!("{}.other.test", phone.origin)] {
        let mut foreign = phone.clone();
        foreign.origin = origin.to_owned();
        foreign.post("freeze", json!({})).is(403, "another origin");
    }
    for header in ["Origin: https://other.test", "Sec-Fetch-Site: same-site", "Sec-Fetch-Site: cross-site"] {
        let reply = phone.send("GET", "/api/history", &format!("{header}\r\n"), "");
        reply.is(403, "another origin");
        assert!(!reply.head.contains("access-control"));
    }
    assert_eq!(sandbox.json(&["status", "--json"])["frozen"], false);
    // A link in a notification is a visit from another site.
    phone.send("GET", "/", "Sec-Fetch-Site: cross-site\r\n", "").is(200, "<title>approvald");
}

#[test]
fn every_file_is_served_and_every_answer_has_the_strict_policy() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("daemon/web");
    let files = sandbox.sh(&format!("cd '{}' && find . -type f ! -name '*.d.ts'", dir.display()));
    let mut replies = vec![phone.get("history"), phone.get("nothing"), Phone::stranger(&sandbox).get("device")];
    assert!(replies.iter().all(|reply| reply.header("cache-control") == Some("no-store")));
    for file in files.lines() {
        let reply = phone.send("GET", &file[1..], "", "");
        assert!(reply.body == crate::sandbox::text(&std::fs::read(dir.join(file)).unwrap()), "{file} is not served");
        replies.push(reply);
    }
    for reply in replies {
        let policy = reply.header("content-security-policy").unwrap();
        assert!(
            policy.starts_with("default-src 'none'; script-src 'self';") && policy.contains("frame-ancestors 'none'")
        );
        assert!(!policy.contains("unsafe") && !policy.contains('*') && !policy.contains(':'));
        assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
    }
}

#[test]
fn sizes_are_limited() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    let origin = format!("Origin: {}\r\n", phone.origin);
    phone.send("POST", "/api/pair", &format!("{origin}Content-Length: 2000000000\r\n"), "").is(413, "1 MiB");
    let chunked = format!("{origin}Transfer-Encoding: chunked\r\n");
    phone.send("POST", "/api/pair", &chunked, &format!("100001\r\n{}", "x".repeat(0x10_0001))).is(413, "1 MiB");
    assert_eq!(phone.send("GET", "/", &format!("X-Filler: {}\r\n", "x".repeat(300_000)), "").status, 431);
    let request = parked_edit(&sandbox, "one")["request"].clone();
    phone.post("deny", json!({"requests": [request], "note": "x".repeat(5000)})).is(409, "note is longer");
    phone.post("freeze", json!({"session": "x".repeat(5000)})).is(409, "no live agent");
}

#[test]
fn strangers_are_slowed_and_cannot_starve_a_device_or_a_hook() {
    let sandbox = Sandbox::start();
    let (phone, stranger) = (Phone::paired(&sandbox), Phone::stranger(&sandbox));
    for route in ["challenge", "invitation", "freeze"] {
        let mut replies = (0..2000).map(|_| stranger.post(route, json!({"token": "0".repeat(64)})));
        assert_eq!(replies.find(|reply| reply.status == 429).unwrap().header("retry-after"), Some("1"));
    }
    phone.get("device").json();
    Phone::paired(&sandbox);

    let idle: Vec<_> = (0..150).map(|_| TcpStream::connect(("127.0.0.1", phone.port)).unwrap()).collect();
    sandbox.send(&sandbox.pre_edit(CI, "name: ci", "name: one")).denies("parked");
    drop(idle);
    phone.get("device").json();
}

/// A daemon whose first config.toml is exactly this.
fn configured(sandbox: &mut Sandbox, config: &str) {
    sandbox.sh("mkdir -m 700 ~/.approvald");
    sandbox.write(sandbox.state.join("config.toml"), config);
    sandbox.serve();
}

#[test]
fn a_port_in_use_is_reported_and_taken_once_it_is_free() {
    let port = Port::reserve();
    let (address, squatter) = (port.address(), TcpListener::bind(port.address()).unwrap());
    let mut sandbox = Sandbox::idle(Fixture::clean());
    configured(&mut sandbox, &format!("listen = \"{address}\"\nwait = \"0s\""));
    let status = sandbox.json(&["status", "--json"]);
    assert!(status["url"].is_null() && status["problems"].to_string().contains(&format!("cannot listen on {address}")));
    assert!(sandbox.fails(&["pair"]).contains("cannot listen on"));
    sandbox.send(&sandbox.pre_edit(CI, "name: ci", "name: one")).denies("parked");

    drop(squatter);
    let url =
        eventually("the inbox is served", || sandbox.json(&["status", "--json"])["url"].as_str().map(str::to_owned));
    assert_eq!(url, format!("http://localhost:{}", address.port()));
}

#[test]
fn it_serves_its_own_certificate_and_picks_up_a_renewed_one() {
    let mut sandbox = Sandbox::idle(Fixture::clean());
    configured(&mut sandbox, "listen = \"127.0.0.1:0\"\n[tls]\ncertificate = \"../tls.crt\"\nkey = \"../tls.key\"");
    let status = || sandbox.json(&["status", "--json"]);
    assert!(status()["problems"].to_string().contains("cannot read tls.certificate"));
    let issue = || {
        sandbox.sh("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout ~/tls.key -out ~/tls.crt \
                    -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE");
        let root = Certificate::from_pem(sandbox.read("../tls.crt").as_bytes()).unwrap();
        let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&[root])).build();
        ureq::Agent::config_builder().tls_config(tls).proxy(None).max_idle_connections(0).build().new_agent()
    };
    let trusts_first = issue();
    let url = eventually("the inbox is served", || status()["url"].as_str().map(str::to_owned));
    assert!(url.starts_with("https://localhost:"));
    assert!(trusts_first.get(&url).call().unwrap().body_mut().read_to_string().unwrap().contains("<title>approvald"));
    assert!(trusts_first.get(url.replace("https", "http")).call().is_err());
    assert!(issue().get(&url).call().is_ok() && trusts_first.get(&url).call().is_err());
}

#[test]
fn the_history_is_paged_and_searched_without_a_gap() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    for number in 0..45 {
        sandbox.send(&sandbox.pre_write(&format!(".github/workflows/Nightly-{number}.yml"), "on: push\n"));
    }
    let first = phone.get("history?search=NIGHTLY+asked").json();
    let second = phone.get(&format!("history?search=NIGHTLY+asked&before={}", first["next"])).json();
    let entries = [&first, &second].map(|page| page["entries"].as_array().unwrap().clone()).concat();
    assert_eq!((entries.len(), &second["next"]), (45, &json!(null)));
    for (entry, number) in entries.iter().zip((0..45).rev()) {
        assert!(entry["summary"].as_str().unwrap().contains(&format!("Nightly-{number}.yml")), "{entry}");
    }
    assert_eq!(phone.get("history?search=%25").json()["entries"], json!([]));
}

#[test]
fn a_changed_address_takes_effect_without_a_restart() {
    let sandbox = Sandbox::start();
    let url = || sandbox.json(&["status", "--json"])["url"].clone();
    let reserved = Port::reserve();
    let port = reserved.address().port();
    reconfigure(&sandbox, &format!("listen = \"127.0.0.1:{port}\"\nwait = \"0s\"\n"));
    eventually("the inbox moves", || (url() == format!("http://localhost:{port}")).then_some(()));
    Phone::stranger(&sandbox).get("device").is(401, "not paired");
}

#[test]
fn the_history_says_when_the_log_does_not_verify() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    parked_edit(&sandbox, "one");
    assert_eq!(phone.get("soundness").json()["fault"], json!(null));
    let database = rusqlite::Connection::open(sandbox.state.join("approvald.db")).unwrap();
    database.execute_batch("DROP TRIGGER contents_never_change; UPDATE contents SET text = text || ' '").unwrap();
    let fault = eventually("it is found", || phone.get("soundness").json()["fault"].as_str().map(str::to_owned));
    assert!(fault.contains("content"), "{fault}");
}
