//! What is saved before a call, and when the call asks instead.

use super::*;

#[test]
fn what_a_command_deletes_reverts_or_overwrites_is_saved_with_the_daemon_down() {
    let mut sandbox = lived_in("");
    sandbox.kill();
    let cases = [
        ("rm notes/ideas.md", "notes/ideas.md"),
        ("rm -r notes", "notes/ideas.md"),
        ("git checkout -- src/main.rs", "src/main.rs"),
        ("git restore src/main.rs", "src/main.rs"),
        ("echo x > src/main.rs", "src/main.rs"),
        ("cp README.md notes/ideas.md", "notes/ideas.md"),
    ];
    for (command, path) in cases {
        let work = format!("{command} would lose this\n");
        sandbox.write(path, &work);
        sandbox.send(&sandbox.pre_bash(command)).passes();
        std::fs::remove_file(sandbox.project.join(path)).unwrap();
        assert!(sandbox.ok(&["saved", "list"]).contains(command));
        assert_eq!(restore_newest(&sandbox, &[]), format!("Restored {path}\n"));
        assert_eq!(sandbox.read(path), work);
    }
}

#[test]
fn a_grant_for_one_file_of_a_patch_does_not_cover_the_loss_of_another() {
    let sandbox = lived_in("");
    let patch = |more: &str| {
        let body = format!("*** Begin Patch\n*** Add File: .github/workflows/new.yml\n+on: push\n{more}*** End Patch");
        let event = sandbox.pre("apply_patch", json!({"command": body}));
        Heard::from(sandbox.hold_as("codex", &event))
    };
    patch("").denies("parked");
    sandbox.approve();
    sandbox.write(sandbox.state.join("saved"), "in the way");
    patch("*** Delete File: notes/ideas.md\n").denies("parked");
    assert_eq!(sandbox.request()["hunks"].as_array().unwrap().len(), 2);
    assert_eq!(sandbox.json(&["grants", "--json"])[0]["unspent"], 1);
}

#[test]
fn build_output_and_scratch_files_are_not_saved() {
    let sandbox = lived_in("");
    sandbox.send(&sandbox.pre_bash("rm -rf target node_modules dist src/__pycache__ docs")).passes();
    assert_eq!(sandbox.ok(&["saved", "list"]), "Nothing is saved.\n");
}

#[test]
fn an_approved_discard_is_saved_as_the_files_are_when_it_runs() {
    let sandbox = lived_in("");
    sandbox.send(&sandbox.pre_bash("git reset --hard")).denies("parked");
    sandbox.approve();
    sandbox.write("src/main.rs", "written while it waited\n");
    sandbox.send(&sandbox.pre_bash("git reset --hard")).allows();
    assert_eq!(sandbox.saved_copy("src/main.rs"), "written while it waited\n");
}

#[test]
fn a_deleted_branch_comes_back_even_after_git_has_pruned_it() {
    let sandbox = lived_in("");
    let tip = sandbox.sh("git rev-parse spike");
    approved(&sandbox, "git branch -D spike");
    sandbox.sh("git update-ref -d refs/heads/spike && git reflog expire --expire=now HEAD && git gc -q --prune=now");
    sandbox.sh(&format!("! git cat-file -e {tip}"));
    assert!(restore_newest(&sandbox, &[]).contains(&format!("now the branch saved/{}", &tip[..12])));
    assert_eq!(sandbox.sh(&format!("git show saved/{}:spike.txt", &tip[..12])), "idea\n");
}

#[test]
fn the_tip_is_noted_before_a_rewrite() {
    let sandbox = lived_in("");
    sandbox.send(&sandbox.pre_bash("git commit --amend -m better")).passes();
    assert_eq!(sandbox.saved()[0]["tips"][0]["object"], sandbox.sh("git rev-parse HEAD").trim());
}

#[test]
fn a_loss_that_cannot_be_saved_asks_and_says_why() {
    let mut sandbox = lived_in("[saved]\nmax_call_mib = 1");
    sandbox.write("notes/big", vec![0; 2 << 20]);
    sandbox
        .send(&sandbox.pre_bash("rm -r notes"))
        .denies("cannot be saved first: it is too large, at over 1 MiB")
        .says("parked");
    let verdict = |command| sandbox.json(&["explain", "--json", command])["verdict"].clone();
    assert_eq!(["rm -r notes", "rm notes/ideas.md"].map(verdict), ["ask", "pass"]);
    sandbox.kill();
    sandbox.write(sandbox.state.join("saved"), "in the way");
    sandbox.send(&sandbox.pre_bash("rm notes/ideas.md")).denies("cannot be saved first");
}

#[test]
fn a_saved_secret_is_masked_and_an_agent_cannot_simply_reveal_it() {
    let sandbox = lived_in("");
    approved(&sandbox, "rm .env");
    let id = sandbox.saved()[0]["id"].as_str().unwrap().to_owned();
    let shown = sandbox.ok(&["saved", "show", &id, ".env"]);
    assert!(shown.contains("API_KEY") && !shown.contains("not-a-real-key"), "{shown}");
    assert_eq!(sandbox.saved_copy(".env"), "API_KEY=not-a-real-key\n");
    assert_eq!(sandbox.send(&sandbox.pre_bash(&format!("approvald saved show {id} .env --reveal"))).decision, "deny");
}
