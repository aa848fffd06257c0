//! One sound log with every kind of record, decision and proof.

use approvald_log::{Entry, Sealer, new_key, random, ssh};
use approvald_schema::approver::{Approver, ApproverKey, Proof};
use approvald_schema::assessment::{Level, Verdict};
use approvald_schema::grant::{Reservation, ReservedCall, Share};
use approvald_schema::record::{Accounting, Body, Change, Judgement, PolicyStatus};
use approvald_schema::request::{Close, Closing, Topic};
use approvald_schema::standing::Standing;
use approvald_schema::statement::{Decision, Lost, Signed};
use approvald_schema::{Digest, Time};

use crate::passkeys::Phone;
use crate::story::{Story, approver, files, grant_for, origin, shown, ssh_key};

pub fn telegram() -> Approver {
    Approver { name: "chat".into(), key: ApproverKey::Telegram { user: 7, chat: 8 } }
}

pub fn tap(statement: String) -> Signed {
    Signed { statement, approver: telegram().key.id(), proof: Proof::Telegram { user: 7, chat: 8, message: 9 } }
}

impl Story {
    pub fn entries(&self) -> Vec<Entry> {
        (0..self.log.size().unwrap()).map(|seq| self.log.entry(seq).unwrap()).collect()
    }

    pub fn checkpoint(&self) -> String {
        self.log.checkpoint(&self.path("keys")).unwrap().to_string()
    }

    pub fn reserve(&mut self, share: &Share) {
        let mut sealer = Sealer::default();
        let call = ReservedCall { key: "call".into(), path: "/home/dev/shop/a".into(), before: None };
        let reservation =
            Reservation { share: share.clone(), session: "s1".into(), call: sealer.seal(&call, false).unwrap() };
        self.log.append(Body::Reserve(reservation), sealer.contents).unwrap();
    }

    pub fn rotate(&mut self) {
        self.add(Body::Rotate { key: new_key(&self.path("keys")).unwrap() });
    }

    pub fn told() -> Self {
        let (mut story, phone, spare) = (Self::new(), Phone::new(), ssh_key(2));
        let enrol =
            [approver("spare", &spare), phone.approver(), telegram()].map(|approver| Decision::Enrol { approver });
        story.add(Body::Decision(ssh::sign(&story.owner, story.draft(enrol.into())).unwrap()));
        story.add(Body::Erase { before: Time(1) });

        let edit = story.ask(Topic::Edit, &["on: push\n", "API_KEY=not-a-real-key\n"]);
        let share = story.grant(&edit);
        story.reserve(&share);
        story.add(Body::Release(share.clone()));
        story.reserve(&share);
        story.add(Body::Spend(share.clone()));
        let mut sealer = Sealer::default();
        let files = files(&mut sealer, &["on: push\n"]);
        let change =
            Change { origin: origin(), outcome: Accounting::Granted, files, under: vec![share.grant], note: None };
        story.log.append(Body::Change(change), sealer.contents).unwrap();
        story.rotate();

        let approval = story.ask(Topic::Command, &[]).approval();
        let decision = story.add(Body::Decision(phone.sign(story.draft(vec![approval.clone()])))).record.seq;
        let grant = story.add(Body::Grant(grant_for(&approval, decision))).hash;
        story.add(Body::Spend(Share { grant, hunks: Vec::new() }));

        let request = story.ask(Topic::Prompt, &[]).id;
        story.add(Body::Decision(tap(story.draft(vec![Decision::Deny {
            request,
            note: Some("no".into()),
            parts: vec![0],
        }]))));
        let request = story.ask(Topic::Command, &[]).id;
        story.add(Body::Close(Close { request, why: Closing::Dismissed { device: "phone".into(), note: None } }));

        let mut sealer = Sealer::default();
        let (path, content) =
            ("/home/dev/shop/.approvald.toml", sealer.seal(&"protected = []".to_owned(), false).unwrap());
        let policy = Body::Policy { path: path.into(), content: Some(content), status: PolicyStatus::Untrusted };
        story.log.append(policy, sealer.contents).unwrap();
        story.add(Body::Freeze { session: None });
        let (breach, stray) = (story.ask(Topic::Breach, &["a"]), story.ask(Topic::Unattributed, &["b"]));
        let standing = Standing::Allow { worktree: origin().worktree, pattern: "git push *".into() };
        let rest = vec![
            Decision::Keep { request: breach.id, hunks: breach.hunks },
            Decision::Restore { request: stray.id, note: None },
            Decision::Invite { token: Digest::of("token"), until: Time(1) },
            Decision::Trust { path: path.into(), content },
            Decision::Thaw { session: None },
            Decision::PutBack { lost: Lost::Entry { entry: Digest::of("entry") }, plan: Digest::of("plan") },
            Decision::Standing { id: random().unwrap(), standing },
            Decision::Revoke { id: phone.approver().key.id() },
        ];
        story.add(Body::Decision(ssh::sign(&spare, story.draft(rest)).unwrap()));

        let mut sealer = Sealer::default();
        let shown = sealer.seal(&shown("a refused command"), false).unwrap();
        let refusal =
            Judgement { origin: origin(), verdict: Verdict::Refuse, level: Level::Critical, observed: false, shown };
        story.log.append(Body::Judgement(refusal), sealer.contents).unwrap();
        story.add(Body::Unwatched { worktree: None, from: Time(1), to: Time(2), cause: "the daemon was down".into() });
        story.add(Body::Passes { count: 12 });
        story
    }
}
