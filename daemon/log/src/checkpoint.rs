//! A log's size and root as a C2SP checkpoint: a signed note that others can keep.

use approvald_schema::{Bytes, Digest, Time};
use ed25519_dalek::{Signer, SigningKey};

use crate::key::{Public, Secret};
use crate::{Error, Head};

const ORIGIN: &str = "approvald/";

/// Its signature can be checked only against the log, which holds the key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub log: Digest,
    pub head: Head,
    /// What is signed, with any extension lines.
    text: String,
    /// Each signer's name, and the key's id followed by the signature. Witnesses may have added theirs.
    signatures: Vec<(String, Bytes)>,
}

impl Checkpoint {
    pub(crate) fn sign(log: Digest, head: Head, key: &Secret) -> Self {
        let name = format!("{ORIGIN}{log}");
        let text = format!("{name}\n{}\n{}\n", head.size, String::from(Bytes(head.root.0.into())));
        let signature = [&key_id(&name, &key.public()), &*key.sign(text.as_bytes())].concat();
        Self { log, head, text, signatures: vec![(name, Bytes(signature))] }
    }

    /// Takes a note as an editor or a shell may have saved it: with a byte-order mark, CRLF or no last newline.
    pub fn parse(note: &str) -> Result<Self, Error> {
        let bad = |what: &str| Error::rejected(format!("the checkpoint is malformed: {what}"));
        let note = note.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
        let (text, signatures) = note.split_once("\n\n").ok_or_else(|| bad("it has no signature"))?;
        let mut lines = text.lines();
        let log = lines.next().and_then(|line| line.strip_prefix(ORIGIN)?.parse().ok());
        let size = lines.next().and_then(|line| line.parse().ok()).filter(|size| *size > 0);
        let root = lines.next().and_then(|line| Bytes::try_from(line.to_owned()).ok()?.0.try_into().ok());
        let signatures = signatures.lines().map(|line| {
            let (name, signature) = line.strip_prefix("— ")?.split_once(' ')?;
            Some((name.to_owned(), Bytes::try_from(signature.to_owned()).ok()?))
        });
        Ok(Self {
            log: log.ok_or_else(|| bad("its first line does not name an approvald log"))?,
            head: Head {
                size: size.ok_or_else(|| bad("its second line is not a number of records"))?,
                root: Digest(root.ok_or_else(|| bad("its third line is not a hash"))?),
            },
            text: format!("{text}\n"),
            signatures: signatures.collect::<Option<_>>().ok_or_else(|| bad("a signature line cannot be read"))?,
        })
    }

    /// Adds a witness's [C2SP cosignature](https://c2sp.org/tlog-cosignature), made with the Ed25519 key of this seed.
    pub fn cosign(&mut self, name: &str, seed: &Digest, time: Time) {
        let (key, seconds) = (SigningKey::from_bytes(&seed.0), time.0 / 1000);
        let signature = key.sign(format!("cosignature/v1\ntime {seconds}\n{}", self.text).as_bytes());
        let line = [&witness_key(name, seed).0[..], &seconds.to_be_bytes(), &signature.to_bytes()].concat();
        self.signatures.push((name.to_owned(), Bytes(line)));
    }

    /// The verifier key of [`Self::cosign`], as signed notes spell it.
    pub fn witness(name: &str, seed: &Digest) -> String {
        let (id, key) = witness_key(name, seed);
        format!("{name}+{:08x}+{}", u32::from_be_bytes(id), String::from(key))
    }

    /// `key` is the one that signs the record after the checkpoint's last.
    pub(crate) fn check_signature(&self, key: &Public) -> Result<(), Error> {
        let origin = format!("{ORIGIN}{}", self.log);
        let id = key_id(&origin, key);
        let ours = self.signatures.iter().filter(|(name, _)| *name == origin);
        let mut ours = ours.filter_map(|(_, signature)| signature.strip_prefix(&id)).peekable();
        let signed = ours.peek().is_some() && ours.all(|signature| key.signed(self.text.as_bytes(), signature));
        crate::error::require(signed, "the checkpoint is not signed by this log's key")
    }

    /// Demands that a log of `size` records begins with those of this checkpoint. `start` is asked only if the log
    /// is long enough, for the root of that many records and the key in force after them.
    pub(crate) fn check(
        &self,
        log: Digest,
        size: u64,
        start: impl FnOnce() -> Result<(Digest, Public), Error>,
    ) -> Result<(), Error> {
        let (theirs, anchored) = (self.log.short(), self.head.size);
        if self.log != log {
            return Err(Error::rejected(format!("the checkpoint is of log {theirs}, and this is log {}", log.short())));
        }
        if size < anchored {
            return Err(Error::rejected(format!(
                "the log has {size} records and the checkpoint has {anchored}: its tail was cut, or it is an older copy"
            )));
        }
        let (root, key) = start()?;
        if root != self.head.root {
            return Err(Error::rejected(format!(
                "the first {anchored} records are not those of the checkpoint: the history was rewritten"
            )));
        }
        self.check_signature(&key)
    }
}

impl std::fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.text)?;
        self.signatures.iter().try_for_each(|(name, bytes)| writeln!(f, "— {name} {}", String::from(bytes.clone())))
    }
}

fn key_id(name: &str, key: &Public) -> [u8; 4] {
    let [a, b, c, d, ..] = Digest::of_parts(&[name.as_bytes(), b"\n\x01", key.bytes()]).0;
    [a, b, c, d]
}

/// The key's id, and the key after the byte that marks it as a cosigner's.
fn witness_key(name: &str, seed: &Digest) -> ([u8; 4], Bytes) {
    let key = [&[4], &SigningKey::from_bytes(&seed.0).verifying_key().to_bytes()[..]].concat();
    let [a, b, c, d, ..] = Digest::of_parts(&[name.as_bytes(), b"\n", &key]).0;
    ([a, b, c, d], Bytes(key))
}
