//! Signing through ssh-agent, with a hardware key, and with a passphrase that is typed early.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Output, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use sha2::{Digest, Sha256};

use crate::pty::Terminal;
use crate::sandbox::{Sandbox, eventually, text};

/// OpenSSH's own agent, on a socket in the scratch home.
struct Agent(Child, PathBuf);

impl Agent {
    fn start(sandbox: &Sandbox) -> Self {
        let socket = sandbox.home.join("agent.sock");
        let child = sandbox.command("ssh-agent").arg("-Da").arg(&socket).stdout(Stdio::null()).spawn().unwrap();
        eventually("ssh-agent listens", || std::os::unix::net::UnixStream::connect(&socket).ok());
        Self(child, socket)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Parks a command, and approves it with `key`. Returns the output, and what then becomes of the command.
fn approve_with(sandbox: &Sandbox, key: &str, socket: &Path) -> (Output, String) {
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    let mut approve = sandbox.approvald(&["approve", sandbox.request()["id"].as_str().unwrap(), "--key", key]);
    let output = approve.env("SSH_AUTH_SOCK", socket).output().unwrap();
    let retry = sandbox.pre_bash("cargo publish");
    let decision = sandbox.send(&retry).decision;
    sandbox.post(&retry);
    (output, decision)
}

#[track_caller]
fn assert_signs(sandbox: &Sandbox, key: &str, socket: &Path) {
    let (output, decision) = approve_with(sandbox, key, socket);
    assert_eq!(decision, "allow", "{key}: {}", text(&output.stderr));
}

#[track_caller]
fn assert_does_not_sign(sandbox: &Sandbox, key: &str, socket: &Path, saying: &str) {
    let (output, decision) = approve_with(sandbox, key, socket);
    assert!(!output.status.success() && decision == "deny");
    assert!(text(&output.stderr).contains(saying), "{}", text(&output.stderr));
}

#[test]
fn a_public_key_signs_through_ssh_agent() {
    let sandbox = Sandbox::start();
    let agent = Agent::start(&sandbox);
    for kind in ["ed25519", "ecdsa", "rsa"] {
        sandbox.sh(&format!("ssh-keygen -q -t {kind} -N '' -f ~/{kind}"));
        let public = format!("{}/{kind}.pub", sandbox.home.display());
        sandbox.signed(&["approver", "add", &public]);
        assert_does_not_sign(&sandbox, &public, &agent.1, "ssh-agent does not hold");
        sandbox.sh(&format!("SSH_AUTH_SOCK=~/agent.sock ssh-add -q ~/{kind} && rm ~/{kind}"));
        assert_does_not_sign(&sandbox, &public, Path::new(""), "SSH_AUTH_SOCK is not set");
        assert_signs(&sandbox, &public, &agent.1);
    }
    sandbox.ok(&["log", "verify"]);
}

fn strings(fields: &[&[u8]]) -> Vec<u8> {
    fields.iter().flat_map(|field| [&(field.len() as u32).to_be_bytes()[..], field].concat()).collect()
}

const SK_ECDSA: &[u8] = b"sk-ecdsa-sha2-nistp256@openssh.com";

fn device_key() -> (SigningKey, Vec<u8>) {
    let key = SigningKey::from_slice(&[7; 32]).unwrap();
    let blob = strings(&[SK_ECDSA, b"nistp256", &key.verifying_key().to_sec1_bytes(), b"ssh:"]);
    (key, blob)
}

/// An ssh-agent with a hardware key whose signatures have these flags.
fn serve_device(socket: &Path, flags: u8) {
    let (listener, (key, blob)) = (UnixListener::bind(socket).unwrap(), device_key());
    let answer = move |request: &[u8]| {
        if request[0] == 11 {
            return [&[12, 0, 0, 0, 1][..], &strings(&[&blob, b"device"])].concat();
        }
        let (message, trailer) = (&request[1 + 4 + blob.len() + 4..request.len() - 4], [flags, 0, 0, 0, 9]);
        let signature: Signature =
            key.sign(&[&Sha256::digest("ssh:")[..], &trailer, &Sha256::digest(message)].concat());
        let number = |bytes: &[u8]| {
            let digits = &bytes[bytes.iter().take_while(|byte| **byte == 0).count()..];
            [if digits[0] > 127 { &[0][..] } else { &[] }, digits].concat()
        };
        let (r, s) = signature.split_bytes();
        let signature = [strings(&[SK_ECDSA, &strings(&[&number(&r), &number(&s)])]), trailer.to_vec()].concat();
        [&[14][..], &strings(&[&signature])].concat()
    };
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut length = [0; 4];
            while client.read_exact(&mut length).is_ok() {
                let mut request = vec![0; u32::from_be_bytes(length) as usize];
                client.read_exact(&mut request).unwrap();
                client.write_all(&strings(&[&answer(&request)])).unwrap();
            }
        }
    });
}

#[test]
fn a_hardware_key_approves_only_when_it_is_touched() {
    let (sandbox, (key, blob)) = (Sandbox::start(), device_key());
    let [handle, public] = ["device", "device.pub"].map(|name| format!("{}/{name}", sandbox.home.display()));
    sandbox.write(&public, format!("{} {} device\n", text(SK_ECDSA), BASE64_STANDARD.encode(&blob)));
    sandbox.signed(&["approver", "add", &public]);
    let [touched, untouched] = ["touched.sock", "untouched.sock"].map(|name| sandbox.home.join(name));
    serve_device(&touched, 1);
    serve_device(&untouched, 0);
    assert_does_not_sign(&sandbox, &public, &untouched, "without being touched");
    assert_signs(&sandbox, &public, &touched);

    // The private file holds a handle. OpenSSH's ssh-keygen finds the key in the agent, as there is no device.
    let point = key.verifying_key().to_sec1_bytes();
    let mut secret =
        [&[0; 8][..], &strings(&[SK_ECDSA, b"nistp256", &point, b"ssh:"]), &[1], &strings(&[b"id", b"", b""])].concat();
    secret.extend((1_u8..).take((8 - secret.len() % 8) % 8));
    let file =
        [b"openssh-key-v1\0", &strings(&[b"none", b"none", b""])[..], &[0, 0, 0, 1], &strings(&[&blob, &secret])]
            .concat();
    let lines: Vec<String> = BASE64_STANDARD.encode(file).as_bytes().chunks(70).map(text).collect();
    sandbox.write(
        &handle,
        format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----\n", lines.join("\n")),
    );
    std::fs::set_permissions(&handle, PermissionsExt::from_mode(0o600)).unwrap();
    assert_signs(&sandbox, &handle, &touched);
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn a_passphrase_is_taken_however_early_it_is_typed() {
    let sandbox = Sandbox::start();
    sandbox.sh("ssh-keygen -q -p -a 1 -P '' -N sesame -f ~/.ssh/approver");
    for waits_for_the_prompt in [true, false] {
        sandbox.ok(&["freeze"]);
        let mut terminal = Terminal::run(sandbox.approvald(&["thaw", "--key", sandbox.key.to_str().unwrap()]));
        if waits_for_the_prompt {
            terminal.answer_secret("Passphrase for", "sesame");
        } else {
            terminal.type_in("sesame\n");
        }
        let shown = terminal.output();
        assert!(!waits_for_the_prompt || !shown.contains("sesame"), "{shown}");
        sandbox.send(&sandbox.pre_bash("ls")).passes();
    }
}
