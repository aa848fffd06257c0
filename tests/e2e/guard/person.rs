//! The guard does not undo a person's work, and loses none of what it does put back.

use std::fs::File;
use std::io::Write;

use approvald_fixture::CI_YML;

use super::*;

const SERVER: &str = "node --env-file=.env server.js";

fn with_secret(policy: &str) -> Sandbox {
    let sandbox = configured(policy);
    sandbox.write(".env", "A=1\n");
    sandbox.write("server.js", "console.log('up')\n");
    sandbox.look();
    sandbox
}

#[test]
fn a_secret_handed_to_a_program_is_no_evidence_that_it_wrote_it() {
    for (policy, stays) in [("", true), (ON_BREACH[1], false)] {
        let sandbox = with_secret(policy);
        sandbox.call(SERVER, "echo KEY=mine >> .env").says(if stays { "left in place" } else { "restored" });
        assert_eq!(sandbox.read(".env").contains("mine"), stays);
    }
}

#[test]
fn nor_is_any_file_that_is_handed_to_a_background_command() {
    for (command, file) in [(SERVER, ".env"), (HANDED, CI)] {
        let sandbox = with_secret("");
        sandbox.post(&sandbox.begin(sandbox.pre_background(command)));
        sandbox.sh(&format!("echo '# mine' >> {file}"));
        sandbox.await_outcomes(file, &["unattributed"]);
        assert!(sandbox.read(file).ends_with("# mine\n"));
    }
}

#[test]
fn a_slow_writer_is_left_to_finish() {
    let sandbox = with_secret("");
    sandbox.post(&sandbox.begin(sandbox.pre_background(SERVER)));
    let mut writer = File::create(sandbox.project.join(".env")).unwrap();
    sandbox.await_outcomes(".env", &["unattributed"]);
    writer.write_all(b"TOKEN=x\n").unwrap();
    sandbox.await_outcomes(".env", &["unattributed"; 2]);
    sandbox.approve();
    assert_eq!(sandbox.read(".env"), "TOKEN=x\n");
}

#[test]
fn bytes_that_reach_a_displaced_file_late_are_saved_and_are_what_approving_writes() {
    for restarts in [false, true] {
        let mut sandbox = with_secret(ON_BREACH[1]);
        let pre = sandbox.begin(sandbox.pre_bash(SERVER));
        let mut writer = File::create(sandbox.project.join(".env")).unwrap();
        sandbox.post(&pre).says(".env: changed, restored");
        let early = sandbox.request();
        if restarts {
            sandbox.kill();
            sandbox.serve();
        }
        writer.write_all(b"TOKEN=x\n").unwrap();
        assert!(sandbox.tries_to("approve", &early).contains("still writing"));
        assert_eq!(sandbox.read(".env"), "A=1\n");
        drop(writer);
        eventually("all of it is asked about", || (sandbox.request()["id"] != early["id"]).then_some(()));
        assert_eq!(sandbox.saved_copy(".env"), "TOKEN=x\n");
        sandbox.approve();
        assert_eq!(sandbox.read(".env"), "TOKEN=x\n");
    }
}

#[test]
fn the_draft_of_an_atomic_save_is_not_judged_when_another_call_ends() {
    for policy in ON_BREACH {
        let sandbox = configured(policy);
        for (round, draft) in ["ci.yml.tmp.123.456", "a name of the tool's own"].into_iter().enumerate() {
            let (draft, content) = (format!(".github/workflows/{draft}"), format!("{CI_YML}# {round}\n"));
            let rival = sandbox.begin(sandbox.pre_rival(OPAQUE));
            let edit = sandbox.begin_approved(sandbox.pre_write(CI, &content));
            sandbox.write(&draft, &content);
            sandbox.assert_nothing_raised(&sandbox.post(&rival));
            sandbox.post(&sandbox.begin(sandbox.pre_rival(OPAQUE)));
            std::fs::rename(sandbox.project.join(draft), sandbox.project.join(CI)).unwrap();
            sandbox.assert_nothing_raised(&sandbox.post(&edit));
        }
        assert_eq!((sandbox.outcomes(CI), sandbox.records("change").len()), (vec!["granted".to_owned(); 2], 2));
    }
}

#[test]
fn a_draft_that_is_never_renamed_is_judged_after_all() {
    let sandbox = configured(ON_BREACH[1]);
    sandbox.call(OPAQUE, "echo x > .github/workflows/ci.yml.tmp.123.456");
    sandbox.await_outcomes("ci.yml.tmp.123.456", &["breach", "restored"]);
}

#[test]
fn an_approved_move_of_a_folder_takes_its_secrets_along() {
    for policy in ON_BREACH {
        for command in ["cp -r services apps && rm -rf services", "mv services apps"] {
            let sandbox = configured(policy);
            sandbox.write("services/web/.env.local", "KEY=mine\n");
            sandbox.look();
            let pre = sandbox.begin_approved(sandbox.pre_bash(command));
            sandbox.sh(command);
            sandbox.assert_nothing_raised(&sandbox.post(&pre));
            assert_eq!(sandbox.sh("cat apps/web/.env.local; ls -d services || true"), "KEY=mine\n", "{command}");
        }
    }
}

#[test]
fn a_project_that_is_renamed_during_a_call_is_not_made_again() {
    for policy in ON_BREACH {
        let sandbox = with_secret(policy);
        let (pre, renamed) = (sandbox.begin(sandbox.pre_bash(HANDED)), sandbox.home.join("renamed"));
        std::fs::rename(&sandbox.project, &renamed).unwrap();
        let mut hook = sandbox.command(crate::sandbox::HOOK);
        let post = with(&pre, json!({"hook_event_name": "PostToolUse", "tool_response": {}}));
        std::fs::write(sandbox.home.join("post"), post.to_string()).unwrap();
        hook.current_dir(&renamed).arg("--home").arg(&sandbox.state);
        let said = text(&hook.stdin(File::open(sandbox.home.join("post")).unwrap()).output().unwrap().stdout);
        assert!(said.contains("moved or removed"), "{said}");
        assert!(!sandbox.project.exists());

        // Moving it away and back hides no change.
        std::fs::write(renamed.join(CI), "changed while away\n").unwrap();
        std::fs::rename(&renamed, &sandbox.project).unwrap();
        sandbox.look();
        assert_eq!(sandbox.outcomes(CI), ["unchecked", "unattributed"]);
        assert_eq!((sandbox.request()["hunks"].as_array().unwrap().len(), sandbox.read(".env")), (1, "A=1\n".into()));
    }
}
