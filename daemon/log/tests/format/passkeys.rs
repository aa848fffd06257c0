//! WebAuthn. `data/passkeys.json` was made with Python's `cryptography` and `cbor2`.

use approvald_log::passkey::{ALGORITHMS, Ceremony};
use approvald_schema::approver::{Approver, ApproverKey, Proof};
use approvald_schema::record::Body;
use approvald_schema::statement::{Decision, Signed};
use approvald_schema::{Bytes, Digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::judge::{Known, mutate, sound, unsound};
use crate::story::Story;

const SITE: Ceremony = Ceremony { challenge: b"challenge", rp_id: "inbox.example", origin: "https://inbox.example" };

pub struct Phone {
    key: SigningKey,
    client: Value,
    rp_id: &'static str,
    flags: u8,
    high_s: bool,
}

impl Phone {
    pub fn new() -> Self {
        let client = json!({"type": "webauthn.get", "origin": SITE.origin});
        Self { key: SigningKey::from_slice(&[3; 32]).unwrap(), client, rp_id: SITE.rp_id, flags: 5, high_s: false }
    }

    pub fn approver(&self) -> Approver {
        let point = self.key.verifying_key().to_sec1_point(false);
        let (x, y) = point.as_bytes()[1..].split_at(32);
        let key = Bytes([b"\xa5\x01\x02\x03\x26\x20\x01\x21\x58\x20", x, b"\x22\x58\x20", y].concat());
        let (rp_id, origin) = (SITE.rp_id.into(), SITE.origin.into());
        let key = ApproverKey::Passkey { credential: Bytes(vec![1]), algorithm: -7, key, rp_id, origin };
        Approver { name: "phone".into(), key }
    }

    pub fn sign(&self, statement: String) -> Signed {
        let mut client = self.client.clone();
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Digest::of(&statement).0);
        client.as_object_mut().unwrap().entry("challenge").or_insert(json!(challenge));
        let client_data = Bytes(client.to_string().into());
        let data = Bytes([&Digest::of(self.rp_id).0[..], &[self.flags, 0, 0, 0, 0]].concat());
        let signature: Signature = self.key.sign(&[&data[..], &Digest::of(&*client_data).0].concat());
        let (r, s) = signature.normalize_s().split_scalars();
        let signature = Signature::from_scalars(r, if self.high_s { -s } else { s }).unwrap().to_der();
        let proof = Proof::Passkey { authenticator_data: data, client_data, signature: signature.as_bytes().into() };
        Signed { statement, approver: Self::new().approver().key.id(), proof }
    }
}

#[test]
fn an_assertion_passes_each_check_or_is_rejected() {
    type Change = fn(&mut Phone);
    let cases: [(&str, Change); 10] = [
        ("", |_| {}),
        ("", |phone| phone.high_s = true),
        ("another type", |phone| phone.client["type"] = json!("webauthn.create")),
        ("another challenge", |phone| phone.client["challenge"] = json!("AAAA")),
        ("another origin", |phone| phone.client["origin"] = json!("https://inbox.example.org")),
        ("another origin", |phone| phone.client["crossOrigin"] = json!(true)),
        ("another site", |phone| phone.rp_id = "example"),
        ("nobody present", |phone| phone.flags = 4),
        ("did not verify its user", |phone| phone.flags = 1),
        ("did not sign", |phone| phone.key = SigningKey::from_slice(&[4; 32]).unwrap()),
    ];
    for (saying, change) in cases {
        let (mut story, mut phone) = (Story::new(), Phone::new());
        story.decide(Decision::Enrol { approver: phone.approver() });
        change(&mut phone);
        story.add(Body::Decision(phone.sign(story.draft(Vec::new()))));
        match saying {
            "" => sound(&story.entries(), Known::default()),
            _ => unsound(&story.entries(), Known::default(), saying),
        }
    }
}

#[derive(Deserialize)]
struct Vector {
    attestation_object: Bytes,
    registration: Bytes,
    key: Bytes,
    /// The authenticator data, the client data and the signature.
    assertion: [Bytes; 3],
}

fn vectors() -> Vec<Vector> {
    serde_json::from_str(include_str!("../data/passkeys.json")).unwrap()
}

#[test]
fn each_algorithm_registers_and_asserts() {
    assert_eq!(vectors().len(), ALGORITHMS.len());
    for (vector, algorithm) in vectors().into_iter().zip(ALGORITHMS) {
        let (credential, rp_id, origin) = (b"credential"[..].into(), SITE.rp_id.into(), SITE.origin.into());
        let expected = ApproverKey::Passkey { credential, algorithm, key: vector.key.clone(), rp_id, origin };
        assert_eq!(SITE.register(&vector.attestation_object, &vector.registration).unwrap(), expected);
        let [data, client, signature] = &vector.assertion;
        SITE.verify(&vector.key, data, client, signature).unwrap();
        assert!(SITE.register(&vector.attestation_object, client).is_err());
        assert!(
            Ceremony { challenge: b"other", ..SITE }
                .register(&vector.attestation_object, &vector.registration)
                .is_err()
        );
    }
}

#[test]
fn mangled_webauthn_data_never_panics_and_never_asserts() {
    let mut rng = fastrand::Rng::with_seed(7);
    for vector in vectors() {
        let registered = (0..1000)
            .filter(|_| SITE.register(&mutate(&mut rng, &vector.attestation_object), &vector.registration).is_ok());
        assert!(registered.count() < 1000);
        for _ in 0..150 {
            let (mut parts, which) = (vector.assertion.clone(), rng.usize(..3));
            parts[which] = Bytes(mutate(&mut rng, &parts[which]));
            let [data, client, signature] = &parts;
            assert_eq!(SITE.verify(&vector.key, data, client, signature).is_ok(), parts == vector.assertion);
        }
    }
    for hostile in
        [vec![0x81; 100_000], vec![0x5b, 0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff], vec![0xbf], Vec::new()]
    {
        assert!(SITE.register(&hostile, &vectors()[0].registration).unwrap_err().to_string().contains("malformed"));
    }
}
