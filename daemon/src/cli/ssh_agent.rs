//! The two requests of ssh-agent's protocol that signing needs.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, anyhow, bail, ensure};
use ssh_key::encoding::{Decode, Decoder};
use ssh_key::{Algorithm, PublicKey, Signature};

const LIST_KEYS: u8 = 11;
const KEYS: u8 = 12;
const SIGN: u8 = 13;
const SIGNATURE: u8 = 14;

/// Without this flag an RSA key signs with SHA-1.
const RSA_SHA2_512: u32 = 4;

/// OpenSSH's own limit on a message.
const MAX_REPLY: u32 = 256 << 10;

pub fn holds(key: &PublicKey) -> anyhow::Result<bool> {
    let reply = request(&[LIST_KEYS], KEYS)?.context("ssh-agent does not list its keys")?;
    let blob = key.to_bytes()?;
    Ok(reply.windows(blob.len()).any(|listed| listed == blob))
}

/// Waits for as long as the agent asks for a confirmation or a touch.
pub fn sign(key: &PublicKey, message: &[u8]) -> anyhow::Result<Signature> {
    let flags = if matches!(key.algorithm(), Algorithm::Rsa { .. }) { RSA_SHA2_512 } else { 0 };
    let body = [&[SIGN][..], &framed(&key.to_bytes()?)?, &framed(message)?, &flags.to_be_bytes()].concat();
    let Some(reply) = request(&body, SIGNATURE)? else {
        bail!("ssh-agent refused to sign, so nothing was decided; confirm or touch the key when it asks");
    };
    let signature = reply.get(4..).context("ssh-agent's signature is cut short")?;
    Signature::decode(&mut Decoder::from_bytes(signature)?)
        .map_err(|error| anyhow!("ssh-agent's signature cannot be read ({error})"))
}

/// What follows the reply's first byte, if that is `wanted`.
fn request(body: &[u8], wanted: u8) -> anyhow::Result<Option<Vec<u8>>> {
    let socket = std::env::var_os("SSH_AUTH_SOCK").filter(|socket| !socket.is_empty());
    let socket = socket.context("no ssh-agent is running here, since SSH_AUTH_SOCK is not set")?;
    let mut agent =
        UnixStream::connect(&socket).with_context(|| format!("cannot reach ssh-agent at {}", socket.display()))?;
    let mut length = [0; 4];
    let request = framed(body)?;
    agent.write_all(&request).and_then(|()| agent.read_exact(&mut length)).context("ssh-agent gave no answer")?;
    let length = u32::from_be_bytes(length);
    ensure!(length <= MAX_REPLY, "what listens at {} does not answer as ssh-agent does", socket.display());
    let mut reply = vec![0; length as usize];
    agent.read_exact(&mut reply).context("ssh-agent's answer is cut short")?;
    Ok(reply.strip_prefix(&[wanted]).map(<[u8]>::to_vec))
}

fn framed(bytes: &[u8]) -> anyhow::Result<Vec<u8>> {
    Ok([&u32::try_from(bytes.len())?.to_be_bytes(), bytes].concat())
}
