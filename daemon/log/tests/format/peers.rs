//! Other people's implementations must accept what we write.

use std::fs::{self, File};
use std::process::Command;

use approvald_log::{Checkpoint, Receipt, ssh};
use approvald_schema::Digest;
use approvald_schema::approver::{Approver, Proof};
use approvald_schema::record::Body;
use approvald_schema::statement::{Decision, Signed};
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signer, SigningKey};
use signed_note::{Note, StandardVerifier, VerifierList};
use ssh_key::{Algorithm, HashAlg, LineEnding, PrivateKey, PublicKey, Signature, SshSig};
use tlog_tiles::{Hash, check_record, record_hash};

use crate::judge::{Known, sound, unsound};
use crate::story::{Story, approver};

#[test]
fn ssh_keygen_accepts_our_approvals_and_we_accept_its_signatures() {
    for kind in ["ed25519", "ecdsa", "rsa -b 2048"] {
        let mut story = Story::new();
        let dir = story.dir.path().to_owned();
        let keygen = |args: &str| {
            let mut command = Command::new("ssh-keygen");
            command.current_dir(&dir).args(args.split(' ')).stdin(File::open(dir.join("statement")).unwrap());
            let output = command.output().unwrap_or_else(|error| panic!("this test needs ssh-keygen: {error}"));
            output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
        };
        let put = |name: &str, text: &str| fs::write(dir.join(name), text).unwrap();
        put("statement", "");
        keygen(&format!("-q -N  -f key -t {kind}")).unwrap();
        let key = PrivateKey::from_openssh(fs::read(dir.join("key")).unwrap()).unwrap();
        story.decide(Decision::Enrol { approver: approver("other", &key) });

        let signed = ssh::sign(&key, story.draft(Vec::new())).unwrap();
        let Proof::Ssh { signature } = &signed.proof else { panic!() };
        put("allowed", &format!("other {}", fs::read_to_string(dir.join("key.pub")).unwrap()));
        put("signature", signature);
        for (statement, accepted) in [(signed.statement.clone(), true), (format!("{} ", signed.statement), false)] {
            put("statement", &statement);
            assert_eq!(keygen("-Y verify -f allowed -I other -n approvald -s signature").is_some(), accepted, "{kind}");
        }
        story.add(Body::Decision(signed.clone()));

        let statement = story.draft(Vec::new());
        put("statement", &statement);
        let proof = Proof::Ssh { signature: keygen("-Y sign -f key -n approvald").unwrap() };
        story.add(Body::Decision(Signed { statement, proof, ..signed }));
        sound(&story.entries(), Known::default());
    }
}

#[test]
fn a_hardware_keys_signature_counts_only_if_the_key_was_touched() {
    const KIND: &[u8] = b"sk-ssh-ed25519@openssh.com";
    let strings = |fields: &[&[u8]]| -> Vec<u8> {
        fields.iter().flat_map(|field| [&(field.len() as u32).to_be_bytes()[..], field].concat()).collect()
    };
    let device = SigningKey::from_bytes(&[7; 32]);
    let public = PublicKey::from_bytes(&strings(&[KIND, device.verifying_key().as_bytes(), b"ssh:"])).unwrap();
    let sign = |statement: &str, flags: u8| {
        let trailer = [flags, 0, 0, 0, 9];
        let message = [&Digest::of("ssh:").0[..], &trailer, &Digest::of(ssh::message(statement).unwrap()).0].concat();
        let signature =
            Signature::new(Algorithm::SkEd25519, [&device.sign(&message).to_bytes()[..], &trailer].concat());
        let signature = SshSig::new(public.key_data().clone(), ssh::NAMESPACE, HashAlg::Sha512, signature.unwrap());
        signature.unwrap().to_pem(LineEnding::LF).unwrap()
    };
    let (mut story, key) = (Story::new(), ssh::approver_key(&public).unwrap());
    story.decide(Decision::Enrol { approver: Approver { name: "device".to_owned(), key: key.clone() } });
    let statement = story.draft(Vec::new());
    let proof = Proof::Ssh { signature: sign(&statement, 1) };
    story.add(Body::Decision(Signed { statement: statement.clone(), approver: key.id(), proof }));
    sound(&story.entries(), Known::default());

    let untouched = sign(&statement, 0);
    let forged = story.forged(|records| records.last_mut().unwrap()["body"]["proof"]["signature"] = untouched.into());
    unsound(&forged, Known::default(), "without being touched");
}

#[test]
fn checkpoints_and_proofs_are_accepted_at_every_small_size() {
    let mut story = Story::new();
    let Body::Start { mut key, .. } = story.log.get(0).unwrap().record.body else { panic!() };
    let name = format!("approvald/{}", story.log.id());
    for size in 2..=70 {
        let public = [&[1], &*key].concat();
        let line = format!("{name}+{:08x}+{}", signed_note::key_id(&name, &public), BASE64_STANDARD.encode(&public));
        let verifiers = VerifierList::new(vec![Box::new(StandardVerifier::new(&line).unwrap())]);
        let note = Note::from_bytes(story.checkpoint().as_bytes()).unwrap();
        assert_eq!(note.verify(&verifiers).unwrap().0.len(), 1);
        let theirs = tlog_tiles::Checkpoint::from_bytes(note.text()).unwrap();
        assert_eq!((theirs.origin(), theirs.size()), (name.as_str(), size));

        for seq in 0..size {
            let leaf = record_hash(&story.log.get(seq).unwrap().hash.0);
            let mut proof: Vec<Hash> = story.log.prove(seq, size).unwrap().iter().map(|hash| Hash(hash.0)).collect();
            check_record(&proof, size, *theirs.hash(), seq, leaf).unwrap();
            proof[0].0[0] ^= 1;
            assert!(check_record(&proof, size, *theirs.hash(), seq, leaf).is_err());
        }
        // Making a receipt checks it, so this puts the same proofs to our own verifier.
        Receipt::new(&story.log, &story.path("keys"), &(0..size).collect(), |_| false).unwrap();
        if size == 33 {
            story.rotate();
            let Body::Rotate { key: next } = story.log.get(size).unwrap().record.body else { panic!() };
            key = next;
        } else {
            story.add(Body::Passes { count: size });
        }
    }
}

#[test]
fn a_checkpoint_may_be_cosigned_or_saved_carelessly_but_not_altered() {
    let story = Story::told();
    let note = story.checkpoint();
    let extends = |note: &str| Checkpoint::parse(note).and_then(|checkpoint| story.log.extends(&checkpoint));
    let cosigned = format!("{note}— witness.example {}\n", BASE64_STANDARD.encode([7; 76]));
    for saved in [cosigned, note.replace('\n', "\r\n"), format!("\u{feff}{}", note.trim())] {
        extends(&saved).unwrap();
    }
    for (at, c) in note.char_indices().filter(|(_, c)| *c != '\n') {
        let mut altered = note.clone();
        altered.replace_range(at..at + c.len_utf8(), if c == '1' { "2" } else { "1" });
        assert!(extends(&altered).unwrap_err().is_unsound(), "{altered}");
    }
}
