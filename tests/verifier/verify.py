"""A second verifier of approvald's exports, which follows docs/log-format.md and shares no code with the first.

usage: verify.py [--checkpoint FILE] [--approver KEY.pub] EXPORT...

For each export it prints 0 (sound), 1 (not sound) or 2 (cannot be checked) and a reason. It exits with the highest.
"""

import argparse
import base64
import hashlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cbor2
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

Json = dict[str, Any]

KINDS = {
    *("start", "rotate", "first_approver", "request", "decision", "close", "grant", "reserve", "release", "spend"),
    *("judgement", "change", "unwatched", "policy", "freeze", "passes", "erase", "progress", "confinement"),
}
ANSWERS = {"approve", "deny", "keep", "restore"}


class UnsoundError(Exception):
    pass


class UnknownError(Exception):
    pass


def need(holds: object, what: str) -> None:
    if not holds:
        raise UnsoundError(what)


def sha(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def unbase(text: str) -> bytes:
    raw = base64.b64decode(text, validate=True)
    need(base64.b64encode(raw).decode() == text, "base64 is not in its standard form")
    return raw


def unhex(text: str) -> bytes:
    raw = bytes.fromhex(text)
    need(len(raw) == 32 and raw.hex() == text, "a digest is malformed")
    return raw


def root(leaves: list[bytes]) -> bytes:
    if len(leaves) == 1:
        return sha(b"\0", leaves[0])
    left = 1 << (len(leaves) - 1).bit_length() - 1
    return sha(b"\1", root(leaves[:left]), root(leaves[left:]))


def ssh_strings(blob: bytes) -> list[bytes]:
    strings = []
    while blob:
        end = 4 + int.from_bytes(blob[:4], "big")
        need(len(blob) >= end, "an SSH string is cut short")
        strings.append(blob[4:end])
        blob = blob[end:]
    return strings


def check_ssh(key: str, statement: bytes, armoured: str) -> None:
    first, *middle, last = armoured.strip().splitlines()
    need((first, last) == ("-----BEGIN SSH SIGNATURE-----", "-----END SSH SIGNATURE-----"), "bad armour")
    blob = unbase("".join(middle))
    need(blob[:10] == b"SSHSIG\0\0\0\1", "not an SSHSIG")
    signer, namespace, reserved, digest, wrapped = ssh_strings(blob[10:])
    need(signer == unbase(key.split()[1]) and namespace == b"approvald", "another key or namespace")
    need(digest in (b"sha256", b"sha512"), "an unknown hash")
    fields = (namespace, reserved, digest, hashlib.new(digest.decode(), statement).digest())
    message = b"SSHSIG" + b"".join(len(field).to_bytes(4, "big") + field for field in fields)
    public: object
    if key.startswith("sk-"):
        # A hardware key signs a message of its own, and gives its flags and counter after the signature.
        kind, *point, application = ssh_strings(signer)
        (scheme, signature), trailer = ssh_strings(wrapped[:-5]), wrapped[-5:]
        need(scheme == kind, "a signature of another kind than its key")
        need(trailer[0] & 1 == 1, "the hardware key was not touched")
        message = sha(application) + trailer + sha(message)
        if kind == b"sk-ssh-ed25519@openssh.com":
            scheme, public = b"ssh-ed25519", ed25519.Ed25519PublicKey.from_public_bytes(point[0])
        else:
            need(kind == b"sk-ecdsa-sha2-nistp256@openssh.com", "an unknown kind of hardware key")
            scheme = b"ecdsa-sha2-nistp256"
            public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point[1])
    else:
        scheme, signature = ssh_strings(wrapped)
        public = serialization.load_ssh_public_key(key.encode())
    if isinstance(public, ed25519.Ed25519PublicKey) and scheme == b"ssh-ed25519":
        public.verify(signature, message)
    elif isinstance(public, ec.EllipticCurvePublicKey) and scheme == b"ecdsa-sha2-nistp256":
        r, s = (int.from_bytes(number, "big") for number in ssh_strings(signature))
        public.verify(utils.encode_dss_signature(r, s), message, ec.ECDSA(hashes.SHA256()))
    elif isinstance(public, rsa.RSAPublicKey):
        algorithm = {b"rsa-sha2-256": hashes.SHA256(), b"rsa-sha2-512": hashes.SHA512()}[scheme]
        public.verify(signature, message, padding.PKCS1v15(), algorithm)
    else:
        raise UnsoundError("an unknown kind of SSH signature")


def check_passkey(approver: Json, statement: bytes, proof: Json) -> None:
    data, client_data, signature = (unbase(proof[name]) for name in ("authenticator_data", "client_data", "signature"))
    client = json.loads(client_data)
    need(client["type"] == "webauthn.get", "not an assertion")
    need(client["challenge"] == base64.urlsafe_b64encode(sha(statement)).decode().rstrip("="), "another challenge")
    need(client["origin"] == approver["origin"] and not client.get("crossOrigin"), "another origin")
    need(len(data) >= 37 and data[:32] == sha(approver["rp_id"].encode()), "another RP id")
    need(data[32] & 5 == 5, "the user was not present and verified")
    key, message = cbor2.loads(unbase(approver["key"])), data + sha(client_data)
    if approver["algorithm"] == -7:
        point = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), b"\4" + key[-2] + key[-3])
        point.verify(signature, message, ec.ECDSA(hashes.SHA256()))
    elif approver["algorithm"] == -8:
        ed25519.Ed25519PublicKey.from_public_bytes(key[-2]).verify(signature, message)
    else:
        need(approver["algorithm"] == -257, "an unknown algorithm")
        numbers = rsa.RSAPublicNumbers(int.from_bytes(key[-2], "big"), int.from_bytes(key[-1], "big"))
        numbers.public_key().verify(signature, message, padding.PKCS1v15(), hashes.SHA256())


def approver_id(approver: Json) -> str:
    if approver["type"] == "ssh":
        return sha(b"ssh\n", approver["key"].encode()).hex()
    if approver["type"] == "passkey":
        return sha(b"passkey\n", unbase(approver["key"])).hex()
    return sha(f"telegram\n{approver['user']} {approver['chat']}".encode()).hex()


def hunks_of(body: Json) -> set[str]:
    return {hunk for file in body.get("files") or [] for hunk in file["hunks"]}


def units_of(body: Json) -> list[str]:
    return list(body.get("hunks") or ["whole"])


@dataclass
class Grant:
    until: int
    unspent: set[str]
    reserved: set[str]
    approver: str
    revoked: bool = False


class Log:
    def __init__(self) -> None:
        self.hashes: list[bytes] = []
        self.keys: list[bytes] = []  # The key in force after each record.
        self.signature = ""
        self.first: Json | None = None
        self.approvers: dict[str, Json] = {}
        self.nonces: set[str] = set()
        self.open: dict[str, Json] = {}
        self.approved: dict[str, tuple[int, Json, Json, str]] = {}
        self.grants: dict[str, Grant] = {}

    def add(self, entry: Json) -> None:
        need(set(entry) <= {"seq", "record", "signature", "content"}, "an entry has an unknown field")
        seq, digest, record = len(self.hashes), sha(entry["record"].encode()), json.loads(entry["record"])
        if seq == 0 and record["v"] != 1:
            raise UnknownError("an unknown format")
        key = self.keys[-1] if seq else unbase(record["body"]["key"])
        message = b"approvald record v1\n" + (self.hashes[0] if seq else digest) + digest
        ed25519.Ed25519PublicKey.from_public_bytes(key).verify(unbase(entry["signature"]), message)
        if record["v"] != 1 or record["kind"] not in KINDS:
            raise UnknownError("an unknown format or kind")
        kind, body = record["kind"], record["body"]
        need(entry["seq"] == record["seq"] == seq, "out of order")
        need(unhex(record["prev"]) == (self.hashes[-1] if seq else bytes(32)), "the chain is broken")
        need(record["prev_signature"] == self.signature, "the chain of signatures is broken")
        need((kind == "start") == (seq == 0), "a log starts once, at record 0")
        sealed = hunks_of(body) | {body.get("shown"), body.get("call"), body.get("content")}
        for piece in entry.get("content") or []:
            secret = b"\1" if piece["secret"] else b"\0"
            found = sha(b"approvald content v1\n", secret, unhex(piece["salt"]), piece["text"].encode())
            need(found.hex() in sealed, "content is not what was sealed")
        self.take(kind, body, digest.hex(), record["time"])
        self.hashes.append(digest)
        self.keys.append(unbase(body["key"]) if kind == "rotate" else key)
        self.signature = entry["signature"]

    def take(self, kind: str, body: Json, record_id: str, time: int) -> None:
        if kind == "first_approver":
            need(self.first is None and body["type"] != "telegram", "not a possible first approver")
            self.first = self.approvers[approver_id(body)] = body
        elif kind == "request":
            self.open[record_id] = body
        elif kind == "close":
            self.open.pop(body["request"], None)
        elif kind == "decision":
            for decision in self.statement(body)["decisions"]:
                self.decide(decision, body["approver"])
            need(any(each["type"] != "telegram" for each in self.approvers.values()), "no key is left")
        elif kind == "grant":
            self.mint(body, record_id)
        elif kind in ("reserve", "release", "spend"):
            self.use(kind, body["share"] if kind == "reserve" else body, time)

    def statement(self, body: Json) -> Json:
        need(body["approver"] in self.approvers, "the approver is not enrolled")
        approver, proof, text = self.approvers[body["approver"]], body["proof"], body["statement"].encode()
        need(proof["type"] == approver["type"], "the wrong type of proof")
        statement: Json = json.loads(text)
        if proof["type"] == "ssh":
            check_ssh(approver["key"], text, proof["signature"])
        elif proof["type"] == "passkey":
            check_passkey(approver, text, proof)
        else:
            need((proof["user"], proof["chat"]) == (approver["user"], approver["chat"]), "another user or chat")
            need(all(each["decision"] in ANSWERS for each in statement["decisions"]), "a tap only answers requests")
        if statement["approvald_statement"] != 1:
            raise UnknownError("an unknown format of statement")
        size, seq = statement["size"], len(self.hashes)
        need(statement["log"] == self.hashes[0].hex(), "a statement for another log")
        need(1 <= size <= seq and seq - size <= 65536, "a statement for another size")
        need(unhex(statement["root"]) == root(self.hashes[:size]), "a statement for another history")
        need(statement["nonce"] not in self.nonces, "a statement is repeated")
        self.nonces.add(statement["nonce"])
        return statement

    def decide(self, decision: Json, approver: str) -> None:
        what = decision["decision"]
        if what in ANSWERS:
            request = self.open.pop(decision["request"], None)
            if what == "approve" and request and request["topic"] not in ("breach", "unattributed", "vouch"):
                self.approved[decision["request"]] = (len(self.hashes), decision, request, approver)
        elif what == "enrol":
            self.approvers[approver_id(decision["approver"])] = decision["approver"]
        elif what == "revoke":
            self.approvers.pop(decision["id"], None)
            for grant_id, grant in self.grants.items():
                grant.revoked |= decision["id"] in (grant_id, grant.approver)
        elif what not in ("invite", "trust", "thaw", "standing", "put_back", "endorse"):
            raise UnknownError("an unknown type of decision")

    def mint(self, grant: Json, grant_id: str) -> None:
        need(grant["request"] in self.approved, "a grant without an approval")
        seq, approval, request, approver = self.approved.pop(grant["request"])
        hunks, origin = set(grant.get("hunks") or []), request["origin"]
        need(grant["decision"] == seq and grant["until"] == approval["until"], "another decision or expiry")
        need(hunks == set(approval["hunks"]) and hunks <= hunks_of(request), "other hunks")
        need(grant["worktree"] == origin["worktree"], "another worktree")
        need((grant.get("roles") or []) == (origin.get("roles") or []), "other roles")
        self.grants[grant_id] = Grant(grant["until"], set(units_of(grant)), set(), approver)

    def use(self, kind: str, share: Json, time: int) -> None:
        need(share["grant"] in self.grants, "no such grant")
        grant = self.grants[share["grant"]]
        usable = not grant.revoked and time <= grant.until + 60_000
        for unit in units_of(share):
            need(unit in grant.unspent, "not granted, or spent")
            reserved = unit in grant.reserved
            grant.reserved.discard(unit)
            if kind == "reserve":
                need(usable and not reserved, "cannot be reserved")
                grant.reserved.add(unit)
            elif kind == "release":
                need(reserved, "not reserved")
            else:
                need(usable or reserved, "cannot be spent")
                grant.unspent.remove(unit)

    def extends(self, note: str) -> None:
        text, signatures = note.split("\n\n")
        name, size, expected = text.split("\n")[:3]
        need(name == f"approvald/{self.hashes[0].hex()}", "a checkpoint of another log")
        need(1 <= int(size) <= len(self.hashes), "the log is shorter than the checkpoint")
        need(root(self.hashes[: int(size)]) == unbase(expected), "the checkpoint has another history")
        key = self.keys[int(size) - 1]
        blobs = [unbase(line.split(" ")[2]) for line in signatures.splitlines() if line.startswith(f"— {name} ")]
        ours = [blob[4:] for blob in blobs if blob[:4] == sha(name.encode(), b"\n\1", key)[:4]]
        need(ours, "the checkpoint is not signed by the log's key")
        for signature in ours:
            ed25519.Ed25519PublicKey.from_public_bytes(key).verify(signature, f"{text}\n".encode())


def verify(export: Path, checkpoint: Path | None, approver: Path | None) -> tuple[int, str]:
    log = Log()
    try:
        for line in export.read_bytes().split(b"\n"):
            if line.strip():
                log.add(json.loads(line))
        need(log.hashes, "no records")
        if checkpoint:
            log.extends(checkpoint.read_text(encoding="utf-8"))
        if approver:
            pinned = " ".join(approver.read_text(encoding="utf-8").split()[:2])
            need(log.first and log.first.get("key") == pinned, "another first approver")
    except UnknownError as error:
        return 2, f"record {len(log.hashes)}: {error}"
    except (UnsoundError, InvalidSignature, ValueError, LookupError, TypeError, AttributeError) as error:
        return 1, f"record {len(log.hashes)}: {error!r}"
    return 0, f"{len(log.hashes)} records"


def main() -> int:
    parser = argparse.ArgumentParser(description="Verifies exports of approvald's log.")
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--approver", type=Path)
    parser.add_argument("exports", type=Path, nargs="+")
    arguments = parser.parse_args()
    results = [verify(export, arguments.checkpoint, arguments.approver) for export in arguments.exports]
    for code, reason in results:
        print(code, reason)
    return max(code for code, _ in results)


if __name__ == "__main__":
    sys.exit(main())
