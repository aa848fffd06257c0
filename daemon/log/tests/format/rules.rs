//! Logs that the daemon's key really signed, and that break a rule.

use approvald_log::{Roster, ssh};
use approvald_schema::approver::{Approver, ApproverKey, Proof};
use approvald_schema::grant::{Grant, Share};
use approvald_schema::record::Body;
use approvald_schema::request::{Close, Closing, Topic};
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};

use crate::judge::{Known, sound, unsound};
use crate::story::{Story, approver, grant_for, ssh_key};
use crate::tale::{tap, telegram};

/// The last record that `tell` adds must be the first bad one.
#[track_caller]
fn breaks(saying: &str, tell: impl FnOnce(&mut Story)) {
    let mut story = Story::new();
    tell(&mut story);
    let entries = story.entries();
    unsound(&entries, Known::default(), &format!("record {} {saying}", entries.len() - 1));
}

#[test]
fn a_grant_is_exactly_what_was_approved() {
    type Change = fn(&mut Grant, Digest);
    let changes: [(&str, Change); 7] = [
        ("grants other hunks", |grant, denied| grant.hunks.push(denied)),
        ("grants other hunks", |grant, _| grant.hunks.clear()),
        ("grants until another time", |grant, _| grant.until.0 += 1),
        ("grants for another worktree", |grant, _| grant.worktree.push('2')),
        ("grants for another worktree or role", |grant, _| grant.roles.clear()),
        ("grants what was not approved", |grant, _| grant.decision -= 1),
        ("grants what was not approved", |grant, denied| grant.request = denied),
    ];
    for (saying, change) in changes {
        breaks(saying, |story| {
            let mut asked = story.ask(Topic::Edit, &["a", "bb"]);
            let denied = asked.hunks.pop().unwrap();
            let approval = asked.approval();
            let mut grant = grant_for(&approval, story.decide(approval.clone()));
            change(&mut grant, denied);
            story.add(Body::Grant(grant));
        });
    }
    breaks("grants other hunks", |story| {
        let mut asked = story.ask(Topic::Edit, &["a"]);
        asked.hunks.push(Digest::of("never shown"));
        story.grant(&asked);
    });
}

#[test]
fn only_an_open_request_that_was_approved_is_granted_and_only_once() {
    let firsts: [fn(&mut Story, &crate::story::Asked); 3] = [
        |story, asked| drop(story.grant(asked)),
        |story, asked| _ = story.decide(Decision::Deny { request: asked.id, note: None, parts: Vec::new() }),
        |story, asked| drop(story.add(Body::Close(Close { request: asked.id, why: Closing::Stale }))),
    ];
    for first in firsts {
        breaks("grants what was not approved", |story| {
            let asked = story.ask(Topic::Command, &[]);
            first(story, &asked);
            story.grant(&asked);
        });
    }
    breaks("grants what was not approved", |story| {
        let asked = story.ask(Topic::Breach, &["a"]);
        story.grant(&asked);
    });
    breaks("grants what was not approved, or was granted before", |story| {
        let approval = story.ask(Topic::Command, &[]).approval();
        let grant = grant_for(&approval, story.decide(approval.clone()));
        story.add(Body::Grant(grant.clone()));
        story.add(Body::Grant(grant));
    });
}

#[test]
fn nothing_is_spent_twice_or_without_a_usable_grant() {
    let gone = "uses what was never granted, or is spent already";
    let spend = |story: &mut Story, share: &Share| drop(story.add(Body::Spend(share.clone())));
    let revoke = |story: &mut Story, share: &Share| _ = story.decide(Decision::Revoke { id: share.grant });
    let release = |story: &mut Story, share: &Share| drop(story.add(Body::Release(share.clone())));
    let stray = |story: &mut Story, share: &Share| {
        story.add(Body::Spend(Share { hunks: vec![Digest::of("other")], ..share.clone() }));
    };
    type Step = fn(&mut Story, &Share);
    let cases: [(&str, &[Step]); 7] = [
        (gone, &[spend, spend]),
        (gone, &[spend, Story::reserve]),
        (gone, &[stray]),
        ("reserves what is reserved already", &[Story::reserve, Story::reserve]),
        ("releases what is not reserved", &[Story::reserve, release, release]),
        ("uses a grant that was revoked", &[revoke, spend]),
        ("uses a grant that was revoked", &[revoke, Story::reserve]),
    ];
    for ((saying, steps), contents) in cases.iter().flat_map(|case| [(case, &[][..]), (case, &["a"])]) {
        breaks(saying, |story| {
            let asked = story.ask(if contents.is_empty() { Topic::Command } else { Topic::Edit }, contents);
            let share = story.grant(&asked);
            steps.iter().for_each(|step| step(story, &share));
        });
    }
    breaks("uses a grant that had expired", |story| {
        let approval =
            Decision::Approve { request: story.ask(Topic::Command, &[]).id, hunks: Vec::new(), until: Time(1) };
        let grant = grant_for(&approval, story.decide(approval.clone()));
        let grant = story.add(Body::Grant(grant)).hash;
        spend(story, &Share { grant, hunks: Vec::new() });
    });

    // A call that was allowed before the revocation may still finish, and hunks are spent one by one.
    let mut story = Story::new();
    let asked = story.ask(Topic::Edit, &["a", "bb"]);
    let Share { grant, hunks } = story.grant(&asked);
    let [first, second] = [0, 1].map(|index| Share { grant, hunks: vec![hunks[index]] });
    spend(&mut story, &first);
    let steps: [Step; 3] = [Story::reserve, revoke, spend];
    steps.iter().for_each(|step| step(&mut story, &second));
    sound(&story.entries(), Known::default());
}

#[test]
fn revoking_an_approver_revokes_their_grants() {
    breaks("uses a grant that was revoked", |story| {
        let asked = story.ask(Topic::Command, &[]);
        let share = story.grant(&asked);
        story.decide(Decision::Enrol { approver: approver("second", &ssh_key(2)) });
        story.decide(Decision::Revoke { id: approver("first", &story.owner).key.id() });
        story.add(Body::Spend(share));
    });
}

#[test]
fn only_enrolled_approvers_decide_and_one_with_a_key_always_remains() {
    breaks("is not acceptable: there is an approver already", |story| {
        story.add(Body::FirstApprover(approver("thief", &ssh_key(9))));
    });
    breaks("is not acceptable: the approver \"owner\" has been revoked", |story| {
        story.decide(Decision::Enrol { approver: approver("spare", &ssh_key(2)) });
        story.decide(Decision::Revoke { id: approver("", &story.owner).key.id() });
        story.decide(Decision::Thaw { session: None });
    });
    breaks("is not acceptable: the last approver who holds a key", |story| {
        story.decide(Decision::Enrol { approver: telegram() });
        story.decide(Decision::Revoke { id: approver("", &story.owner).key.id() });
    });
    breaks("is not acceptable: a Telegram tap can only answer requests", |story| {
        story.decide(Decision::Enrol { approver: telegram() });
        story.add(Body::Decision(tap(story.draft(vec![Decision::Enrol { approver: approver("thief", &ssh_key(9)) }]))));
    });
    breaks("is not acceptable: the tap came from another", |story| {
        story.decide(Decision::Enrol { approver: telegram() });
        let mut signed = tap(story.draft(Vec::new()));
        signed.proof = Proof::Telegram { user: 70, chat: 8, message: 9 };
        story.add(Body::Decision(signed));
    });
    breaks("is not acceptable: the proof is not of the kind", |story| {
        let mut signed = tap(story.draft(Vec::new()));
        signed.approver = approver("", &story.owner).key.id();
        story.add(Body::Decision(signed));
    });
    breaks("is not acceptable: the approver's key did not sign", |story| {
        let mut signed = ssh::sign(&story.owner, story.draft(Vec::new())).unwrap();
        let for_git = story.owner.sign("git", ssh_key::HashAlg::Sha512, signed.statement.as_bytes()).unwrap();
        signed.proof = Proof::Ssh { signature: for_git.to_pem(ssh_key::LineEnding::LF).unwrap() };
        story.add(Body::Decision(signed));
    });
}

#[test]
fn the_first_approver_needs_a_real_key_in_its_one_spelling() {
    let ApproverKey::Ssh { key } = approver("", &ssh_key(1)).key else { panic!() };
    let keys =
        [telegram().key, ApproverKey::Ssh { key: format!("{key} comment") }, ApproverKey::Ssh { key: "x".into() }];
    for key in keys {
        let mut roster = Roster::default();
        assert!(roster.apply(&Body::FirstApprover(Approver { name: "owner".into(), key })).is_err());
        assert!(roster.approvers().is_empty());
    }
}
