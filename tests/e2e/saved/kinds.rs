//! Each way in which work can hide from a glance at the command. The commands are really run, on the test's own files.

use std::process::Stdio;

use super::*;

const WORK: &str = "an afternoon's work\n";

/// `setup` leaves `$work` in a file. The command, approved if it asks, must destroy that, and a restore of the newest
/// entry must bring it back, so that `cat path` prints it.
#[track_caller]
fn survives(setup: &str, commands: &[&str], path: &str) {
    let sandbox = Sandbox::start();
    let bash = |script: &str| {
        let mut bash = sandbox.command("bash");
        String::from_utf8(bash.args(["-c", script]).stderr(Stdio::null()).output().unwrap().stdout).unwrap()
    };
    for command in commands {
        bash(&format!("work() {{ mkdir -p \"$(dirname \"$1\")\"; echo \"{}\" > \"$1\"; }}\n{setup}", WORK.trim_end()));
        assert_eq!(bash(&format!("cat {path}")), WORK, "the setup for {command} failed");
        let mut pre = sandbox.pre_bash(command);
        if sandbox.send(&pre).decision == "deny" {
            sandbox.approve();
            pre = sandbox.pre_bash(command);
            sandbox.send(&pre).allows();
        }
        bash(command);
        sandbox.post(&pre);
        assert_ne!(bash(&format!("cat {path}")), WORK, "{command} destroyed nothing");
        assert_eq!(sandbox.saved().first().map(|entry| entry["command"].clone()), Some(json!(command)));
        restore_newest(&sandbox, &[]);
        assert_eq!(bash(&format!("cat {path}")), WORK, "{command}");
    }
}

#[test]
fn a_folder_that_is_merely_named_like_build_output_is_saved() {
    survives("work src/coverage/a.go", &["rm -r src/coverage", "rm -r src"], "src/coverage/a.go");
    let modified = "mkdir build; echo 1 > build/a.go; git add build; git commit -qm build; work build/a.go";
    survives(modified, &["echo x > build/a.go", "rm -rf build"], "build/a.go");
    survives("echo out/ >> .git/info/exclude; work out/results.csv", &["rm -rf out"], "out/results.csv");
}

#[test]
fn a_large_ignored_folder_is_saved() {
    let setup = "echo data/ >> .git/info/exclude; work data/shop.db; work data/__pycache__/job.pyc
                 head -c 5000000 /dev/zero > data/blob; (cd data; touch $(seq 201))";
    survives(setup, &["rm -rf data", "git clean -fX -- data/__pycache__/job.pyc"], "data/shop.db");
}

#[test]
fn past_the_limit_an_ignored_folder_asks_but_moving_it_or_deleting_packages_does_not() {
    let sandbox = lived_in("[saved]\nmax_call_mib = 1");
    sandbox.sh("echo data/ >> .git/info/exclude");
    ["data", "node_modules", "target"].iter().for_each(|dir| sandbox.write(format!("{dir}/big"), vec![0; 2 << 20]));
    for command in ["rm -rf node_modules target", "mv data data.old", "tar xf a.tar", "rmdir data"] {
        assert_eq!(sandbox.send(&sandbox.pre_bash(command)).passes().text, "");
    }
    for command in ["rm -rf data", "mv data old && rm -r old"] {
        sandbox.send(&sandbox.pre_bash(command)).denies("it is too large");
    }
}

#[test]
fn edits_in_a_submodule_are_saved() {
    let setup = "git clone -q . ../origin; git -c protocol.file.allow=always submodule add ~/origin sub
                 git commit -qm sub; work sub/README.md";
    let commands = [
        "git submodule update --force",
        "git submodule foreach git reset --hard",
        "git reset --hard --recurse-submodules",
        "git submodule deinit -f sub",
    ];
    survives(setup, &commands, "sub/README.md");
}

#[test]
fn resolved_conflicts_are_saved() {
    let setup = |start: &str| {
        format!(
            "git switch -qc other; echo a > README.md; git commit -qam a; git switch -q main; echo b > README.md
             git commit -qam b; git {start} other; work README.md; git add README.md"
        )
    };
    survives(&setup("merge"), &["git merge --abort"], "README.md");
    survives(&setup("rebase"), &["git rebase --abort"], "README.md");
    survives(&setup("rebase"), &["git rebase --skip"], "README.md");
    survives(&setup("cherry-pick"), &["git cherry-pick --abort"], "README.md");
}

#[test]
fn files_that_git_is_told_not_to_look_at_are_saved() {
    let setup = |mark: &str| format!("git update-index {mark} docs/faq.md; work docs/faq.md");
    let commands = ["rm -r docs", "git checkout -- docs/faq.md", "git reset --hard"];
    survives(&setup("--assume-unchanged"), &commands, "docs/faq.md");
    survives(&setup("--skip-worktree"), &["rm -r docs"], "docs/faq.md");
}

#[test]
fn what_a_copy_or_an_archive_lands_on_is_saved() {
    let setup = "mkdir -p a/deep; echo new > a/deep/f; tar cf a.tar -C a .; work b/deep/f";
    survives(setup, &["cp -r a/. b/", "tar xf a.tar -C b"], "b/deep/f");
}

#[test]
fn a_name_that_is_not_utf8_is_saved() {
    let commands =
        ["rm notes/*/*.md", "rm notes/caf?/?.md", "find notes -name '*.md' -delete", "git clean -fd notes/*"];
    survives("work notes/$'caf\\xe9/\\xff.md'", &commands, "notes/$'caf\\xe9/\\xff.md'");
}

#[test]
fn a_file_that_is_rewritten_in_place_is_saved() {
    let commands = ["sed -i d docs/a.md", "perl -pi -e s/work// docs/a.md", "grep -rl noon docs | xargs sed -i d"];
    survives("work docs/a.md", &commands, "docs/a.md");
}

#[test]
fn what_an_earlier_part_exposes_is_saved() {
    let commands = ["git reset -q && git checkout .", "git reset -q && git stash -q && git stash drop"];
    survives("work README.md; git add README.md", &commands, "README.md");
}

#[test]
fn an_editing_tool_and_a_database_write_save_nothing() {
    let sandbox = lived_in("");
    sandbox.write("shop.db", "rows");
    sandbox.send(&sandbox.pre_edit("src/main.rs", "work", "play")).passes();
    sandbox.send(&sandbox.pre_bash("sqlite3 shop.db 'insert into t values (1)'")).passes();
    assert!(!sandbox.state.join("saved/entries").exists());
}

#[test]
fn what_a_clean_takes_after_a_reset_or_by_an_odd_name_is_saved() {
    let emptied = "mkdir -p deep; echo 1 > deep/a; git add deep; git commit -qm deep; git rm -q deep/a; work deep/b";
    survives(emptied, &["git reset -q --hard && git clean -f"], "deep/b");
    let odd = "caf$'\\xe9'/'[id].go'";
    survives(&format!("work {odd}"), &[&format!("git clean -fd {odd}")], odd);
}

#[test]
fn a_symlink_that_a_file_takes_the_place_of_is_saved() {
    survives(
        "work notes/a; ln -sf notes/a link",
        &["install -m 644 README.md link", "sed -i s/work/play/ link"],
        "link",
    );
}

#[test]
fn a_file_is_saved_beside_a_folder_whose_name_reads_the_same() {
    for (file, folder) in [("$'\\xfe'.txt", "$'\\xff'.txt"), ("$'\\xff'.txt", "$'\\xfe'.txt")] {
        let rewrite = "find . -name '?.txt' -exec sed -i s/work/play/ {} \\;";
        survives(&format!("mkdir {folder}; work {file}"), &[rewrite], file);
        survives(&format!("mkdir {folder}; work {file}"), &[&format!("cp README.md {file}")], file);
    }
}

#[test]
fn a_folder_is_saved_beside_a_file_whose_name_reads_the_same() {
    for (file, folder) in [("$'\\xfe'.txt", "$'\\xff'.txt"), ("$'\\xff'.txt", "$'\\xfe'.txt")] {
        let inside = format!("{folder}/inside.txt");
        survives(&format!("touch {file}; work {inside}"), &[&format!("rm -rf {folder}")], &inside);
    }
}
