//! The daemon's Ed25519 keys. Each has a file named after it, so that no crash during a rotation loses the one
//! that the log names.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use approvald_schema::{Bytes, Digest};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

use crate::{Error, random};

/// Makes a signing key in the folder `keys`, and returns its public half for a `rotate` record.
pub fn new_key(keys: &Path) -> Result<Bytes, Error> {
    let seed = random()?;
    let public = Bytes(SigningKey::from_bytes(&seed.0).verifying_key().to_bytes().into());
    let path = file(keys, &public);
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(keys)?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        writeln!(file, "{seed}")?;
        file.sync_all()?;
        File::open(keys)?.sync_all()
    };
    write().map_err(Error::file(&path))?;
    Ok(public)
}

fn file(keys: &Path, public: &[u8]) -> PathBuf {
    keys.join(format!("log-{}.key", Digest::of(public).short()))
}

pub(crate) struct Secret(SigningKey);

impl Secret {
    pub fn load(keys: &Path, public: &Public) -> Result<Self, Error> {
        let path = file(keys, public.bytes());
        let lost = |how| Error::rejected(format!("the log's signing key {} {how}", path.display()));
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(lost("is missing")),
            read => read.map_err(Error::file(&path))?,
        };
        let seed = String::from_utf8_lossy(&text).trim().parse::<Digest>();
        let key = seed.ok().map(|seed| Self(SigningKey::from_bytes(&seed.0)));
        key.filter(|key| key.public() == *public).ok_or_else(|| lost("is damaged"))
    }

    pub fn public(&self) -> Public {
        Public(self.0.verifying_key())
    }

    pub fn sign(&self, message: &[u8]) -> Bytes {
        Bytes(self.0.sign(message).to_bytes().into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Public(VerifyingKey);

impl Public {
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let key = VerifyingKey::try_from(bytes).ok().filter(|key| !key.is_weak());
        key.map(Self).ok_or_else(|| Error::rejected("its key is not an Ed25519 public key"))
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature).is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }

    pub fn check_record(&self, log: Digest, seq: u64, hash: Digest, signature: &[u8]) -> Result<(), Error> {
        if self.signed(&record_message(log, hash), signature) {
            return Ok(());
        }
        Err(Error::record(seq, "is not what the daemon's key signed"))
    }

    /// Deletes the private half.
    pub fn retire(&self, keys: &Path) -> Result<(), Error> {
        let path = file(keys, self.bytes());
        fs::remove_file(&path).map_err(Error::file(&path))
    }
}

pub(crate) fn record_message(log: Digest, hash: Digest) -> Vec<u8> {
    [b"approvald record v1\n".as_slice(), &log.0, &hash.0].concat()
}
