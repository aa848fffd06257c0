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
    *("team_version", "team_join", "quorum", "vote"),
}
ANSWERS = {"approve", "deny", "keep", "restore"}
CHANGES = {"breach", "unattributed"}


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


def check_proof(approver: Json, signed: Json) -> None:
    proof, text = signed["proof"], signed["statement"].encode()
    need(proof["type"] == approver["type"], "the wrong type of proof")
    if proof["type"] == "ssh":
        check_ssh(approver["key"], text, proof["signature"])
    elif proof["type"] == "passkey":
        check_passkey(approver, text, proof)
    else:
        need((proof["user"], proof["chat"]) == (approver["user"], approver["chat"]), "another user or chat")


def ssh_approver(line: str) -> Json:
    return {"type": "ssh", "key": " ".join(line.removeprefix("\ufeff").split()[:2])}


class Roster:
    """One version of a team's roster."""

    def __init__(self, text: str, team: str | None) -> None:
        version = json.loads(text)
        if version["approvald_team"] != 1:
            raise UnknownError("an unknown format of roster")
        self.digest = sha(text.encode()).hex()
        self.team = team or self.digest
        self.number: int = version["number"]
        self.prev: str = version["prev"]
        self.says: Json = version["roster"]
        self.revoked = set(self.says.get("revoked") or [])
        self.keys: dict[str, tuple[str, Json]] = {}
        for person, lines in self.says["people"].items():
            need(lines, "a person has no key")
            for key in map(ssh_approver, lines):
                need(self.keys.setdefault(approver_id(key), (person, key))[0] == person, "a key is two people's")
        for group, people in (self.says.get("groups") or {}).items():
            need(group not in self.says["people"] and set(people) <= set(self.says["people"]), "a bad group")
        entries = self.says.get("approvals") or []
        need(all(entry["require"] and (entry.get("paths") or entry.get("classes")) for entry in entries), "a bad entry")
        for threshold in [self.says["admins"], *(each for entry in entries for each in entry["require"])]:
            need(1 <= threshold["count"] <= len(self.members(threshold["of"])), "a threshold cannot be met")

    def members(self, name: str) -> set[str]:
        return set((self.says.get("groups") or {}).get(name, [name])) & set(self.says["people"])

    def speaker(self, signature: Json) -> str | None:
        root = (signature.get("via") or signature)["approver"]
        if root not in self.keys or self.revoked & {root, signature["approver"]}:
            return None
        return self.keys[root][0]

    def proved(self, key: Json, signed: Json) -> Json:
        need(approver_id(key) == signed["approver"], "another key signed")
        check_proof(key, signed)
        statement: Json = json.loads(signed["statement"])
        if statement["approvald_statement"] != 2:
            raise UnknownError("an unknown format of statement")
        need(statement["team"] == self.team, "a statement for another team")
        return statement

    def verify(self, signature: Json, act: str) -> tuple[str, Json, int]:
        """Returns whose word it is, its statement, and the time by which it must be taken in."""
        need(self.speaker(signature), "the key is not in the roster")
        via = signature.get("via")
        person, key = self.keys[(via or signature)["approver"]]
        deadlines = []
        if via:
            enrolment = self.proved(key, via)
            if act == "answer":
                need(enrolment["act"]["type"] == "passkey" == enrolment["act"]["approver"]["type"], "not a passkey")
                key = enrolment["act"]["approver"]
            else:
                need(
                    (act, enrolment["act"]["type"], enrolment["act"]["may"]) == ("machine", "token", "join"), "no token"
                )
                key = ssh_approver(enrolment["act"]["key"])
                deadlines.append(enrolment["until"])
        statement = self.proved(key, signature)
        need(statement["act"]["type"] == act, "a statement of another act")
        return person, statement, min([statement["until"], *deadlines])

    def admins_behind(self, signed: Json) -> int:
        signers = set()
        for signature in signed["signatures"]:
            person, statement, _ = self.verify(signature, "publish")
            need(statement["act"]["version"] == sha(signed["version"].encode()).hex(), "another version was signed")
            need(person in self.members(self.says["admins"]["of"]), "a signer is no admin")
            signers.add(person)
        return len(signers)

    def needs(self, rules: list[int], owner: str) -> list[Json]:
        if not rules:
            return [{"count": 1, "of": owner, "people": sorted(self.members(owner))}]
        found: list[Json] = []
        for rule in rules:
            need(rule >= 0, "no such entry")
            entry = self.says["approvals"][rule]
            for threshold in entry["require"]:
                people = self.members(threshold["of"]) - (set() if entry.get("self") else {owner})
                if (wanted := {**threshold, "people": sorted(people)}) not in found:
                    found.append(wanted)
        return found


@dataclass
class Ballot:
    person: str
    signature: Json
    hunks: list[str]
    until: int


def is_met(needs: list[Json], ballots: list[Ballot], hunk: str | None) -> bool:
    signers = {ballot.person for ballot in ballots if hunk is None or hunk in ballot.hunks}
    return bool(needs) and all(len(signers & set(each["people"])) >= each["count"] for each in needs)


@dataclass
class Poll:
    id: str
    quorum: Json
    ballots: list[Ballot]


@dataclass
class Grant:
    until: int
    unspent: set[str]
    reserved: set[str]
    approver: str
    request: str
    hunks: set[str]
    ballots: list[Ballot]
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
        self.answered_changes: dict[str, Json] = {}  # Kept or restored, and not yet carried out.
        self.roster: Roster | None = None
        self.joined: Json | None = None  # The signature by which the machine is in its team.
        self.owner = ""
        self.polls: dict[str, Poll] = {}
        self.counted: dict[str, list[Ballot]] = {}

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
        sealed |= {masked["shown"] for masked in body.get("masked") or []}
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
            need(
                self.first is None and self.joined is None and body["type"] != "telegram",
                "not a possible first approver",
            )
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
        else:
            self.follow_change(kind, body)
            self.take_team(kind, body, record_id, time)

    def follow_change(self, kind: str, body: Json) -> None:
        if kind == "change":
            for request in body.get("under") or []:
                self.answered_changes.pop(request, None)
                if request in self.open and self.open[request]["topic"] in CHANGES:
                    del self.open[request]
        elif kind == "progress" and body["step"] == "failed":
            request = body["request"]
            if request in self.answered_changes:
                self.open[request] = self.answered_changes.pop(request)
            if request in self.open and request in self.polls:
                self.polls[request].ballots = []

    def take_team(self, kind: str, body: Json, record_id: str, time: int) -> None:
        if kind == "team_version":
            self.next_version(body)
        elif kind == "team_join":
            need(self.joined is None, "the machine is in a team")
            need(
                not self.approvers or body["approver"] in self.approvers, "none of its approvers signed for the machine"
            )
            self.owner, self.joined = self.team_statement(body, "machine", time)[0], body
            need(self.is_member(), "the machine is revoked")
        elif kind == "quorum":
            self.set_quorum(body, record_id)
        elif kind == "vote":
            self.vote(body, time)

    def is_member(self) -> bool:
        if not self.roster or not self.joined:
            return False
        return self.roster.speaker(self.joined) == self.owner and self.hashes[0].hex() not in self.roster.revoked

    def next_version(self, signed: Json) -> None:
        first, last = Roster(signed["version"], None), self.roster
        if last is None or (first.number == 1 and not self.joined and first.team != last.team):
            need(first.number == 1 and first.admins_behind(signed), "not a team's first version")
            self.roster = first
            return
        roster = self.roster = Roster(signed["version"], last.team)
        need((roster.number, roster.prev) == (last.number + 1, last.digest), "not the next version")
        need(last.admins_behind(signed) >= last.says["admins"]["count"], "too few admins signed")
        for grant in self.grants.values() if self.joined else []:
            grant.revoked |= not self.is_member() or (not grant.ballots and grant.approver in roster.revoked)
            grant.revoked |= any(roster.speaker(ballot.signature) != ballot.person for ballot in grant.ballots)

    def team_statement(self, signature: Json, act: str, time: int) -> tuple[str, Json]:
        if self.roster is None:
            raise UnsoundError("there is no roster")
        person, statement, until = self.roster.verify(signature, act)
        need(statement["act"]["log"] == self.hashes[0].hex(), "a statement for another log")
        need(time <= until + 60_000, "a statement has expired")
        need(statement["nonce"] not in self.nonces, "a statement is repeated")
        self.nonces.add(statement["nonce"])
        return person, statement

    def set_quorum(self, quorum: Json, quorum_id: str) -> None:
        if self.roster and self.joined:
            need(quorum["roster"] == self.roster.digest, "a quorum under another roster")
            need(quorum["needs"] == self.roster.needs(quorum["rules"], self.owner), "not what the roster asks for")
        else:
            need(not (quorum.get("roster") or quorum["rules"] or quorum["needs"]), "a quorum with no team")
        if quorum["request"] in self.open:
            self.polls[quorum["request"]] = Poll(quorum_id, quorum, [])
        for grant in self.grants.values():
            if grant.request == quorum["request"] and quorum["rules"]:
                grant.revoked |= not all(is_met(quorum["needs"], grant.ballots, hunk) for hunk in [None, *grant.hunks])

    def vote(self, vote: Json, time: int) -> None:
        need(self.is_member(), "the machine is in no team")
        person, statement = self.team_statement(vote["signature"], "answer", time)
        act, decision = statement["act"], statement["act"]["decision"]
        request, poll = self.open[decision["request"]], self.polls[decision["request"]]
        need(person == vote["person"], "the vote is another person's")
        need(
            self.roster and (act["roster"], act["quorum"]) == (self.roster.digest, poll.id), "another roster or quorum"
        )
        need(decision["decision"] in ANSWERS, "a vote must answer a request")
        need((decision["decision"] in ("keep", "restore")) == (request["topic"] in CHANGES), "the wrong kind of answer")
        if decision["decision"] in ("approve", "keep"):
            needs = poll.quorum["needs"]
            need(any(person in each["people"] for each in needs), "this person's yes does not count")
            need(all(it.person != person or it.until < time for it in poll.ballots), "a person's second yes")
            poll.ballots = [ballot for ballot in poll.ballots if ballot.person != person]
            poll.ballots.append(Ballot(person, vote["signature"], decision["hunks"], statement["until"]))
            standing = [ballot for ballot in poll.ballots if time <= ballot.until]
            agreed = [hunk for hunk in hunks_of(request) if is_met(needs, standing, hunk)]
            if not agreed and (hunks_of(request) or not is_met(needs, standing, None)):
                return
            self.counted[decision["request"]] = standing
            until = min([decision.get("until", 0), *(ballot.until for ballot in standing)])
            decision = {**decision, "hunks": agreed, "until": until}
        self.answer(decision, vote["signature"]["approver"])

    def answer(self, decision: Json, approver: str) -> None:
        request = self.open.pop(decision["request"], None)
        if request and request["topic"] in CHANGES:
            self.answered_changes[decision["request"]] = request
        elif request and decision["decision"] == "approve" and request["topic"] != "vouch":
            self.approved[decision["request"]] = (len(self.hashes), decision, request, approver)

    def statement(self, body: Json) -> Json:
        need(body["approver"] in self.approvers, "the approver is not enrolled")
        check_proof(self.approvers[body["approver"]], body)
        statement: Json = json.loads(body["statement"])
        if body["proof"]["type"] == "telegram":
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
            poll = self.polls.get(decision["request"])
            if what in ("deny", "restore") or not (poll and poll.quorum["rules"]):
                self.answer(decision, approver)
        elif what == "enrol":
            self.approvers[approver_id(decision["approver"])] = decision["approver"]
        elif what == "revoke":
            self.approvers.pop(decision["id"], None)
            if self.roster and self.roster.team == decision["id"]:
                self.joined = None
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
        ballots = self.counted.pop(grant["request"], [])
        self.grants[grant_id] = Grant(
            grant["until"], set(units_of(grant)), set(), approver, grant["request"], hunks, ballots
        )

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
