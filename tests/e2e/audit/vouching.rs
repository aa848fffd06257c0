//! `approvald vouch`.

use super::{NAME, TEST, ci};
use crate::sandbox::{CI, Sandbox};

impl Sandbox {
    /// Commits the workflow on the branch `bot` as a forge would, long ago and unseen by the daemon.
    fn bot_commits(&self, content: &str, subject: &str) {
        self.write(self.home.join("content"), content);
        self.sh(&format!(
            "export GIT_INDEX_FILE=~/index GIT_COMMITTER_DATE='2020-01-01T00:00:00Z'
             parent=$(git rev-parse -q --verify bot || git rev-parse base) && git read-tree $parent
             git update-index --cacheinfo 100644,$(git hash-object -w ~/content),{CI}
             git update-ref refs/heads/bot $(git commit-tree -p $parent -m '{subject}' $(git write-tree))"
        ));
    }
}

#[test]
fn a_bots_commits_pass_a_strict_audit_once_they_are_vouched_for() {
    let sandbox = Sandbox::tagged();
    sandbox.bot_commits(&ci(&[NAME]), "rename");
    sandbox.bot_commits(&ci(&[NAME, TEST]), "bump");
    sandbox.audits(&["base..bot"], &["rename: unaccounted", "bump: unaccounted"]);

    let said = sandbox.signed(&["vouch", "base..bot", "--yes"]);
    assert!(
        said.contains("+ name: checks") && said.contains("bump (commit ") && said.contains("An audit now accepts"),
        "{said}"
    );
    sandbox.passes_a_strict_audit("base..bot");
    sandbox.passes_a_strict_audit("bot^!");
    assert!(sandbox.signed(&["vouch", "base..bot", "--yes"]).contains("Nothing to vouch for"));
    sandbox.ok(&["log", "verify"]);

    // A receipt carries it to a machine that has no log.
    sandbox.ok(&["log", "receipts", "base..bot"]);
    let mut audit = sandbox.command(crate::sandbox::APPROVALD);
    let output = audit.args(["audit", "base..bot", "--strict", "--approver", &sandbox.public_key()]).output().unwrap();
    assert!(output.status.success(), "{output:?}");

    assert!(sandbox.records("grant").is_empty());
    sandbox.send(&sandbox.pre_write(CI, &ci(&[NAME]))).denies("parked");
}

#[test]
fn a_vouch_counts_once_and_follows_a_rebase() {
    let sandbox = Sandbox::tagged();
    sandbox.bot_commits(&ci(&[NAME]), "first");
    sandbox.sh("git tag first bot");
    sandbox.signed(&["vouch", "base..bot", "--yes"]);
    sandbox.bot_commits(&ci(&[]), "revert");
    sandbox
        .sh("git tag reverted bot && git update-ref refs/heads/again $(git commit-tree -p bot -m again first^{tree})");
    sandbox.audits(&["reverted..again"], &["again: unaccounted"]);
    sandbox.audits(&["base..again"], &["first: approved", "revert: unaccounted", "again: unaccounted"]);

    sandbox.sh("git update-ref refs/heads/rebased $(git commit-tree -p base -m rebased first^{tree})");
    sandbox.passes_a_strict_audit("base..rebased");
}

#[test]
fn only_what_nobody_signed_for_is_shown() {
    let sandbox = Sandbox::tagged();
    sandbox.write_approved(CI, &ci(&[NAME]));
    sandbox.commit_ci(&ci(&[NAME, TEST]), "two edits");
    assert_eq!(sandbox.strict_audit("base..HEAD").status.code(), Some(1));
    let said = sandbox.signed(&["vouch", "base..HEAD", "--yes"]);
    assert!(said.contains("nextest") && !said.contains("+ name: checks"), "{said}");
    sandbox.passes_a_strict_audit("base..HEAD");
}

#[test]
fn it_can_be_left_as_a_card_and_answered_hunk_by_hunk() {
    let mut sandbox = Sandbox::tagged();
    sandbox.bot_commits(&ci(&[NAME]), "rename");
    sandbox.bot_commits(&ci(&[NAME, TEST]), "bump");
    sandbox.exits(1, &["vouch", "base..bot"], "waits in the inbox");
    sandbox.exits(1, &["vouch", "base..bot", "--ask"], "waits in the inbox");
    sandbox.restart();
    let card = sandbox.request();
    assert_eq!(card["topic"], "vouch");
    sandbox.signed(&["approve", card["id"].as_str().unwrap(), "--hunk", card["hunks"][0]["id"].as_str().unwrap()]);
    sandbox.audits(&["base..bot"], &["rename: approved", "bump: unaccounted"]);

    sandbox.exits(1, &["vouch", "base..bot", "--ask"], "nextest");
    assert!(sandbox.signed(&["deny", sandbox.request()["id"].as_str().unwrap()]).contains("Nobody vouches"));
    sandbox.audits(&["base..bot"], &["rename: approved", "bump: unaccounted"]);
    sandbox.exits(2, &["vouch", "bot..base", "--yes"], "holds no commits");
}
