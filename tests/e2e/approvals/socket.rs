//! Reaching the socket approves nothing, and no client can upset the daemon.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use approvald_fixture::Fixture;
use approvald_schema::approver::ApproverKey;
use approvald_schema::statement::Statement;
use approvald_schema::wire;
use serde_json::{Value, json};

use super::{id, one_edit};
use crate::sandbox::{Sandbox, text, with};

fn frame(body: &[u8]) -> Vec<u8> {
    [&wire::header(body.len()).unwrap()[..], body].concat()
}

/// The first answer, if there is one.
fn exchange(sandbox: &Sandbox, bytes: &[u8]) -> Value {
    let mut stream = UnixStream::connect(sandbox.state.join("approvald.sock")).unwrap();
    stream.write_all(bytes).unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let mut header = [0; 8];
    if stream.read_exact(&mut header).is_err() {
        return Value::Null;
    }
    serde_json::from_reader(stream.take(wire::frame_len(header).unwrap() as u64)).unwrap()
}

fn query(sandbox: &Sandbox, query: Value) -> Value {
    exchange(sandbox, &frame(query.to_string().as_bytes()))
}

#[test]
fn the_home_is_private_and_has_one_daemon() {
    let sandbox = Sandbox::start();
    let mode = |name| sandbox.state.join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(""), mode("approvald.sock"), mode("approvald.db")], [0o700, 0o600, 0o600]);
    assert!(sandbox.fails(&["serve"]).contains("already running"));
    sandbox.ok(&["status"]);
}

#[test]
fn a_home_too_long_for_a_socket_address_works() {
    let mut sandbox = Sandbox::idle(Fixture::clean());
    sandbox.state = sandbox.home.join("deep/".repeat(30));
    sandbox.write(sandbox.state.join("config.toml"), "wait = \"0s\"\nlisten = \"127.0.0.1:0\"\n");
    sandbox.serve();
    sandbox.send(&one_edit(&sandbox)).denies("parked");
}

#[test]
fn another_version_an_oversized_frame_and_an_unknown_query_are_named() {
    let sandbox = Sandbox::start();
    let error = |bytes: &[u8]| exchange(&sandbox, bytes)["Err"].as_str().unwrap().to_owned();
    assert!(error(&[0, 0, 0, 9, 0, 0, 0, 0]).contains("speaks protocol 9"));
    assert!(error(&[0, 0, 0, 1, 255, 255, 255, 255]).contains("over the limit"));
    assert!(error(&frame(b"\"approve\"")).contains("does not know this query"));
}

#[test]
fn a_key_that_is_not_enrolled_can_do_nothing() {
    let sandbox = Sandbox::start();
    let own = sandbox.keygen("agents-own");
    sandbox.send(&one_edit(&sandbox)).denies("parked");
    sandbox.fails(&["approve", id(&sandbox.request()), "--key", &own]);
    sandbox.fails(&["approver", "add", &format!("{own}.pub")]);
    sandbox.fails(&["approver", "add", &format!("{own}.pub"), "--key", &own]);
    let public = sandbox.read(format!("{own}.pub"));
    let first = json!({"enrol_first": {"name": "me", "type": "ssh", "key": public.rsplit_once(' ').unwrap().0}});
    assert!(query(&sandbox, first)["Err"].as_str().unwrap().contains("already enrolled"));
    sandbox.send(&one_edit(&sandbox)).denies("parked");
    assert_eq!(sandbox.records("decision").len(), 0);
}

#[test]
fn a_key_file_of_the_wrong_kind_gets_the_advice_that_fits() {
    let sandbox = Sandbox::start();
    sandbox.sh("ssh-keygen -q -t ecdsa -m PEM -N '' -f ../old");
    let add = |key: &str| sandbox.fails(&["approver", "add", "../old.pub", "--key", key]);
    assert!(add("../old").contains("ssh-keygen -p"));
    assert!(add("../old.pub").contains("without `.pub`"));
}

#[test]
fn a_signed_approval_cannot_be_replayed_or_turned_to_another_request() {
    let sandbox = Sandbox::start();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    let first = sandbox.request();
    sandbox.approve();
    sandbox.send(&sandbox.pre_bash("cargo publish")).allows();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");

    let mut signed = sandbox.records("decision").remove(0);
    assert!(query(&sandbox, json!({"decide": signed}))["Err"].is_string());
    signed["statement"] = signed["statement"].as_str().unwrap().replace(id(&first), id(&sandbox.request())).into();
    assert!(query(&sandbox, json!({"decide": signed}))["Err"].is_string());
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
}

#[test]
fn a_telegram_tap_cannot_be_claimed_over_the_socket() {
    let sandbox = Sandbox::start();
    let log = approvald_log::Reader::open(&sandbox.state.join("approvald.db")).unwrap();
    let statement = |decision: Value| {
        let (head, nonce) = (log.head().unwrap(), approvald_log::random().unwrap());
        let decisions = vec![serde_json::from_value(decision).unwrap()];
        let statement =
            Statement { approvald_statement: 1, log: log.id(), size: head.size, root: head.root, nonce, decisions };
        serde_json::to_string(&statement).unwrap()
    };
    let enrol = statement(
        json!({"decision": "enrol", "approver": {"name": "phone", "type": "telegram", "user": 7, "chat": 7}}),
    );
    let key = ssh_key::PrivateKey::from_openssh(sandbox.read(&sandbox.key)).unwrap();
    assert!(query(&sandbox, json!({"decide": approvald_log::ssh::sign(&key, enrol).unwrap()}))["Ok"].is_array());

    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    let approve =
        statement(json!({"decision": "approve", "request": id(&sandbox.request()), "hunks": [], "until": 1u64 << 45}));
    let approver = ApproverKey::Telegram { user: 7, chat: 7 }.id();
    let tap = json!({"statement": approve, "approver": approver, "proof": {"type": "telegram", "user": 7, "chat": 7, "message": 1}});
    assert!(query(&sandbox, json!({"decide": tap}))["Err"].as_str().unwrap().contains("comes from Telegram"));
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
}

#[test]
fn the_daemon_judges_a_call_itself_whatever_the_client_says() {
    let sandbox = Sandbox::start();
    let routine = frame(br#"{"event": {"host": "claude", "need": "moment"}}"#);
    let answer = exchange(&sandbox, &[routine, frame(one_edit(&sandbox).to_string().as_bytes())].concat());
    assert!(answer["Ok"]["ruling"]["deny"].as_str().unwrap().contains("parked"), "{answer}");
}

#[test]
fn one_agent_cannot_fill_the_inbox() {
    let sandbox = Sandbox::start();
    let release = |number: usize| sandbox.pre_bash(&format!("gh release create v{number}"));
    let report = frame(br#"{"event": {"host": "claude", "need": "moment"}}"#);
    for number in 0..1000 {
        let answer = exchange(&sandbox, &[report.clone(), frame(release(number).to_string().as_bytes())].concat());
        assert!(answer["Ok"]["ruling"]["deny"].as_str().unwrap().contains("parked"), "{answer}");
    }
    sandbox.send(&release(1000)).denies("too many requests");
    sandbox.send(&release(0)).denies("parked");
    sandbox.send(&sandbox.pre_bash("cargo build")).passes();
    sandbox.send(&with(&release(1000), json!({"session_id": "s2"}))).denies("parked");
}

#[test]
fn mangled_messages_and_stalled_clients_leave_the_daemon_answering() {
    let sandbox = Sandbox::start();
    let stall = |_| {
        let mut stream = UnixStream::connect(sandbox.state.join("approvald.sock")).unwrap();
        stream.write_all(&wire::header(wire::MAX_FRAME).unwrap()).unwrap();
        stream
    };
    let _stalled: Vec<UnixStream> = (0..100).map(stall).collect();
    let event = br#"{"event":{"host":"claude","need":{"decision":{"limit_ms":18446744073709551615,"unsaved":null}}}}"#;
    let seeds = [
        [frame(event), frame(one_edit(&sandbox).to_string().as_bytes())].concat(),
        [frame(event), frame(sandbox.pre_bash("git push -f $(cat x)").to_string().as_bytes())].concat(),
        frame(br#"{"pending":{"after":null}}"#),
        frame(br#"{"decide":{"statement":"{}","approver":"00","proof":{"type":"ssh","signature":""}}}"#),
    ];
    let mut rng = fastrand::Rng::with_seed(11);
    for _ in 0..400 {
        let mut bytes = seeds[rng.usize(..seeds.len())].clone();
        // The lengths stay small, or this would only queue behind the stalled clients' large frames.
        let at = rng.usize(..bytes.len());
        if bytes[at] == 0 || rng.bool() {
            bytes.truncate(at)
        } else {
            bytes[at] = rng.u8(..128)
        }
        assert_ne!(exchange(&sandbox, &bytes)["Ok"]["ruling"], "allow");
    }
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    assert!(!sandbox.daemon_log().contains("panicked"));
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn status_fails_when_the_daemon_has_stopped() {
    let mut sandbox = Sandbox::start();
    sandbox.send(&sandbox.pre_bash("cargo build")).passes();
    assert_eq!(sandbox.json(&["status", "--json"])["agents"][0]["agent"]["session"], "s1");
    sandbox.stop();
    let output = sandbox.run(&["status"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stdout).contains("not running"));
    assert_eq!(sandbox.records("passes"), [json!({"count": 1})]);
}
