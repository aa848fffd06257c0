//! `saved restore` and `saved diff`.

use approvald_schema::Digest;

use super::*;
use crate::sandbox::text;

#[test]
fn a_restore_saves_what_it_replaces_and_can_be_undone() {
    let sandbox = lived_in("");
    sandbox.send(&sandbox.pre_bash("rm -r notes src/main.rs")).passes();
    sandbox.sh("echo newer | tee notes/ideas.md > src/main.rs");
    assert!(restore_newest(&sandbox, &["notes"]).contains("To undo this"));
    assert_eq!(sandbox.sh("cat notes/ideas.md src/main.rs"), "only copy\nnewer\n");
    restore_newest(&sandbox, &[]);
    assert_eq!(sandbox.read("notes/ideas.md"), "newer\n");
    assert!(sandbox.fails(&["saved", "show", "zzz"]).contains("see `approvald saved list`"));
}

fn newest(sandbox: &Sandbox) -> String {
    sandbox.saved()[0]["id"].as_str().unwrap().to_owned()
}

/// Runs `approvald` in a folder of the home. Returns its exit code and all that it said.
fn run_in(sandbox: &Sandbox, dir: &str, args: &[&str]) -> (i32, String) {
    let output = sandbox.approvald(args).current_dir(sandbox.home.join(dir)).output().unwrap();
    (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
}

#[test]
fn a_restore_follows_a_renamed_project_and_never_makes_the_old_folder() {
    let mut sandbox = lived_in("");
    run(&sandbox, "rm -r notes");
    let (id, home) = (newest(&sandbox), sandbox.home.clone());
    sandbox.kill();
    let restores = |from: &str, rest: &[&str], into: &str| {
        let said = run_in(&sandbox, from, &[&["saved", "restore", &id], rest].concat());
        assert_eq!(said, (0, "Restored notes/ideas.md\n".to_owned()));
        assert_eq!(sandbox.read(home.join(into).join("notes/ideas.md")), "only copy\n");
        std::fs::remove_dir_all(home.join(into).join("notes")).unwrap();
    };
    std::fs::rename(home.join("project"), home.join("shop")).unwrap();
    restores("Documents", &[], "shop");
    std::fs::rename(home.join("shop"), home.join("Documents/shop")).unwrap();
    restores("Documents/shop/src", &[], "Documents/shop");
    let (code, said) = run_in(&sandbox, "storefront", &["saved", "restore", &id]);
    assert!(code == 2 && said.contains("the project is no longer at") && said.contains("--into"), "{said}");
    restores("storefront", &["--into", "../Documents/shop"], "Documents/shop");
    assert!(!home.join("project").exists());
}

#[test]
fn a_nested_repository_comes_back_whole_and_folders_with_their_modes() {
    let sandbox = lived_in("");
    sandbox.sh("git init -q inner && cd inner && echo a > a && git add a && git commit -qm a && git pack-refs --all");
    sandbox.sh("mkdir -p inner/empty notes/shut && echo x > notes/shut/x && chmod 700 notes inner/empty");
    sandbox.sh("chmod 750 notes/shut");
    let listing = || sandbox.sh("find inner notes -printf '%p %y %m\\n' | sort");
    let before = listing();
    run(&sandbox, "rm -rf inner notes");
    restore_newest(&sandbox, &[]);
    assert_eq!(listing(), before);
    assert_eq!(sandbox.sh("git -C inner log --format=%s && git -C inner status --short"), "a\n");
}

#[test]
fn an_entry_of_the_first_release_is_listed_and_restored() {
    let sandbox = lived_in("");
    let file = |path: &str, content: &str| {
        sandbox.write(sandbox.state.join(format!("saved/blobs/{}", Digest::of(content))), content);
        json!({
            "path": sandbox.project.join(path), "mode": 0o100_640, "size": content.len(), "blob": Digest::of(content),
            "secret": false, "staged": false,
        })
    };
    let files = [file("gone/deep/a.md", "old\n"), file("inner/.git/HEAD", "ref: refs/heads/main\n")];
    let id = Digest::of("an entry");
    let entry = json!({
        "v": 1, "id": id, "time": approvald_schema::Time::now(), "cause": "discard", "worktree": sandbox.project,
        "command": "rm -r gone inner", "files": files, "tips": [],
    });
    sandbox.write(sandbox.state.join(format!("saved/entries/{id}.json")), entry.to_string());
    assert_eq!(sandbox.saved(), [entry]);
    restore_newest(&sandbox, &[]);
    assert_eq!(sandbox.sh("cat gone/deep/a.md; git -C inner rev-parse --git-dir"), "old\n.git\n");
}

#[test]
fn a_file_that_cannot_be_put_back_fails_the_restore_and_stops_no_other() {
    let sandbox = lived_in("");
    run(&sandbox, "rm -r notes src/main.rs");
    sandbox.sh("ln -s docs notes");
    let (code, said) = run_in(&sandbox, "project", &["saved", "restore", &newest(&sandbox)]);
    assert!(code == 2 && said.contains("Restored src/main.rs") && said.contains("is a symlink"), "{said}");
    assert!(!sandbox.project.join("docs/ideas.md").exists());
}

#[test]
fn a_diff_shows_what_a_restore_would_change_as_text_and_masks_secrets() {
    let sandbox = lived_in("");
    sandbox.write("notes/ideas.md", "one\ntwo \u{1b}[2J\nthree\n");
    sandbox.write("notes/photo", [0, 1]);
    approved(&sandbox, "rm -r notes .env src/main.rs");
    sandbox.sh("rm notes/photo .env; printf 'one\\nthree\\nfour\\n' > notes/ideas.md");
    let id = newest(&sandbox);
    let diff = sandbox.ok(&["saved", "diff", &id]);
    for words in
        ["notes/ideas.md: line 2\n    one\n  + two ", "  - four\n", ".env: new file", "notes/photo: it is missing"]
    {
        assert!(diff.contains(words), "{words:?} is not in {diff}");
    }
    assert!(!diff.contains("not-a-real-key") && !diff.contains('\u{1b}') && !diff.contains("main.rs"), "{diff}");
    assert!(sandbox.ok(&["saved", "diff", &id, ".env", "--reveal"]).contains("+ API_KEY=not-a-real-key"));
    assert_eq!(sandbox.ok(&["saved", "diff", &id, "src"]), "No file differs from its saved copy.\n");
    sandbox.send(&sandbox.pre_bash(&format!("approvald saved diff {id}"))).passes();
    sandbox.send(&sandbox.pre_bash(&format!("approvald saved diff {id} --reveal"))).denies("secrets");
}
