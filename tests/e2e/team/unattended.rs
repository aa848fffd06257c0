//! Containers and CI jobs, run from the manual's own examples, and the GitHub Action's step.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use super::{Crew, TWO_FOR_WORKFLOWS, call, says};
use crate::sandbox::{APPROVALD, HOOK, Sandbox, eventually, text};

/// A machine with the programs on its `PATH`, and nothing else of approvald's.
struct Container(Sandbox);

impl Container {
    /// `state` is where the example has the home, below the user's.
    fn new(state: &str) -> Self {
        let mut sandbox = Sandbox::idle(Fixture::clean());
        sandbox.state = sandbox.home.join(state);
        sandbox.write(sandbox.state.join("config.toml"), "listen = \"127.0.0.1:0\"\n");
        Self(sandbox)
    }

    fn shell(&self, line: &str, token: &str) -> Command {
        let (programs, path) = (Path::new(APPROVALD).parent().unwrap(), std::env::var("PATH").unwrap());
        let mut shell = self.0.command("sh");
        shell.args(["-c", line]).env("PATH", format!("{}/bin:{}:{path}", self.0.home.display(), programs.display()));
        shell.env("APPROVALD_TOKEN", token).env("RUNNER_TEMP", &self.0.home).env("GITHUB_RUN_ID", "41");
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        shell
    }

    /// The exit code and all the output.
    fn run(&self, line: &str, token: &str) -> (i32, String) {
        let output = self.shell(line, token).output().unwrap();
        (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
    }

    /// SIGKILL for the daemon that `team run` started.
    fn stop(&self) {
        let Ok(status) = serde_json::from_slice::<Value>(&self.0.run(&["status", "--json"]).stdout) else { return };
        if let Some(pid) = status["pid"].as_u64() {
            self.0.sh(&format!("kill -KILL {pid}"));
            eventually("the daemon is gone", || {
                approvald_core::process::Process::find(pid as u32).is_none().then_some(())
            });
        }
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
fn a_ci_job_joins_with_a_token_is_answered_from_a_laptop_and_its_log_outlives_it() {
    let (crew, job) = (Crew::start(TWO_FOR_WORKFLOWS), Container::new("approvald"));
    let example = include_str!("../../../docs/examples/agent-job.yml");
    let line = example.lines().find_map(|line| line.trim().strip_prefix("run: ")).unwrap();
    // A stand-in for the agent, which hands the hook one call as JSON.
    job.0.write("../event.json", job.0.pre_bash("npm publish").to_string());
    let agent = format!(
        "#!/bin/sh\n[ -z \"$APPROVALD_TOKEN\" ] && grep -q approvald-hook ~/.claude/settings.json || exit 9\n\
         '{HOOK}' --host claude --home ~/approvald <~/event.json\nexit 7\n"
    );
    job.0.write("../bin/claude", agent);
    std::fs::set_permissions(job.0.home.join("bin/claude"), std::fs::Permissions::from_mode(0o755)).unwrap();

    let running = job.shell(line, &crew.dev.signed(&["team", "invite"])).spawn().unwrap();
    let card = crew.dev.request();
    assert_eq!((&card["team"]["machine"], &card["team"]["owner"]), (&json!("ci-41"), &json!("dev")));
    says(&job.0.fails(&["approver", "add", &format!("{}.pub", crew.lead.key.display())]), "no approver of its own");
    for route in ["requests", "machines"] {
        let url = format!("{}/v1/teams/{}/{route}", crew.hubs[0].url, crew.id);
        assert_eq!(call(&url, &job.0.authorization(), None).unwrap().0, 403);
    }
    crew.dev.approve();
    let output = running.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(7), "{output:?}");
    says(&text(&output.stdout), "\"permissionDecision\":\"allow\"");
    job.0.verifies();

    let status = job.0.json(&["status", "--json"]);
    assert_eq!((&status["approvers"], &status["problems"]), (&json!(0), &json!([])));
    drop(job);
    let kept = crew
        .postgres
        .sql(&format!("SELECT entry FROM entries WHERE log = '{}' ORDER BY seq", status["log"].as_str().unwrap()));
    says(&kept, "spend");
    crew.lead.write("../kept.jsonl", kept);
    crew.lead.ok(&["log", "verify", "../kept.jsonl"]);
}

#[test]
fn a_devcontainer_joins_once_and_a_token_that_is_expired_revoked_or_cut_short_joins_nothing() {
    let home =
        if cfg!(target_os = "macos") { "Library/Application Support/approvald" } else { ".local/share/approvald" };
    let (crew, container) = (Crew::start(TWO_FOR_WORKFLOWS), Container::new(home));
    let example: Value = serde_json::from_str(include_str!("../../../docs/examples/devcontainer.json")).unwrap();
    let line = example["postStartCommand"].as_str().unwrap();
    let invite = |options: &[&str]| {
        crew.dev.run(&[&["team", "invite", "--key", crew.dev.key.to_str().unwrap()], options].concat())
    };
    let (token, revoked) = (text(&invite(&[]).stdout), invite(&[]));
    crew.publish(&format!(
        "revoked = [{:?}]\n{}",
        super::first_id(&text(&revoked.stderr)),
        crew.roster(TWO_FOR_WORKFLOWS)
    ));
    for (token, saying) in [
        (String::new(), "set APPROVALD_TOKEN"),
        (token[..200].to_owned(), "not a whole token"),
        (text(&invite(&["--for", "1ms"]).stdout), "the token expired"),
        (text(&invite(&["--audit"]).stdout), "is for something else"),
        (text(&revoked.stdout), "knows no team with this id in which"),
    ] {
        let (code, said) = container.run(line, &token);
        assert!(code == 2 && said.contains(saying) && !container.0.state.join("approvald.db").exists(), "{said}");
    }

    let (code, said) = container.run(line, &token);
    assert!(code == 0 && said.contains("Joined team"), "{said}");
    container.stop();
    let (code, said) = container.run(line, "");
    assert!(code == 0 && !said.contains("Joined team"), "{said}");
    let doctor = container.run("approvald doctor", "");
    assert_eq!(doctor.0, 0, "{}", doctor.1);

    // Its owner is whoever made the token, so their yes counts no more here than on their laptop.
    let held = container.0.hold(&container.0.pre_edit(crate::sandbox::CI, "name: ci", "name: checks"));
    let id = crew.lead.request()["id"].as_str().unwrap().to_owned();
    says(&crew.dev.refused(&["approve", &id]), "does not count");
    crew.both_approve(&id);
    crate::sandbox::Heard::from(held).allows();
    says(&container.0.ok(&["team", "leave"]), "nothing can be approved here any more");
}

#[test]
fn the_actions_step_checks_its_archive_and_audits_with_evidence_from_the_hub() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.name_in_project();
    crew.both_approve(&crew.park_edit());
    crew.make_edit();
    let checkout = crew.checkout();
    let runner = &checkout.fixture;
    runner.write("../approvald-0/bin/approvald", format!("#!/bin/sh\nexec '{APPROVALD}' \"$@\"\n"));
    let digest = runner.sh(
        "cd && chmod +x approvald-0/bin/approvald && tar -czf a.tar.gz approvald-0 && openssl dgst -sha256 -r a.tar.gz",
    );
    let step = |changed: (&str, &str)| {
        let mut step = runner.command(concat!(env!("CARGO_MANIFEST_DIR"), "/.github/actions/audit/audit"));
        step.current_dir(runner.home.join("clone")).env("RUNNER_TEMP", &runner.home);
        step.env("ARCHIVE", format!("file://{}/a.tar.gz", runner.home.display())).env("SHA256", &digest[..64]);
        step.envs([("RANGE", ""), ("BASE", "base"), ("TIP", "HEAD"), ("FORK", ""), ("STRICT", "true")]);
        let output = step
            .envs([("HUB", crew.hubs[0].url.as_str()), ("APPROVALD_TOKEN", &checkout.token), changed])
            .output()
            .unwrap();
        (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
    };
    for (changed, code, saying) in [
        (("FORK", ""), 0, "::notice file=.github/workflows/ci.yml,line=1,title=approved::"),
        (("SHA256", "0"), 2, "::error::the archive's SHA-256 is"),
        (("BASE", ""), 2, "give one as range"),
        (("APPROVALD_TOKEN", ""), 1, "::error::the roster of team"),
    ] {
        let (exit, said) = step(changed);
        assert!(exit == code && said.contains(saying), "{changed:?}: {exit} {said}");
    }
    crew.dev.ok(&["log", "receipts", "base..HEAD"]);
    assert_eq!(step(("APPROVALD_TOKEN", "")).0, 0);
}
