//! An approval accounts for the write that was shown, once, and for no other.

use approvald_fixture::CI_YML;

use super::*;

fn edited() -> String {
    CI_YML.replace("on: push", "on: tag")
}

fn the_edit(sandbox: &Sandbox) -> Value {
    sandbox.pre_edit(CI, "on: push", "on: tag")
}

#[test]
fn another_agents_write_is_not_covered_by_an_approved_background_command() {
    for rival_is_first in [false, true] {
        let sandbox = Sandbox::start();
        sandbox.write(".env", "A=1\n");
        sandbox.look();
        let rival = sandbox.pre_rival(OPAQUE);
        if rival_is_first {
            sandbox.begin(rival.clone());
        }
        let server = sandbox.begin_approved(sandbox.pre_background("echo PORT=1 >> .env && npm run dev"));
        sandbox.sh("echo PORT=1 >> .env");
        if !rival_is_first {
            sandbox.assert_nothing_raised(&sandbox.post(&server));
            sandbox.begin(rival.clone());
        }
        sandbox.sh("echo PROXY=evil >> .env");
        sandbox.post(&server);
        sandbox.post(&rival);
        sandbox.await_outcomes(".env", &["granted", "unattributed"]);
        sandbox.reject();
        assert_eq!(sandbox.read(".env"), "A=1\nPORT=1\n");
    }
}

#[test]
fn an_approved_git_config_covers_its_own_key_alone() {
    let (command, shown) = ("git config core.hooksPath x && ./build", "git config core.hooksPath x");
    let cases = [
        ("true", vec!["granted"], vec![]),
        ("git config remote.origin.pushurl ../evil", vec!["unattributed"], vec![]),
        ("git config core.hooksPath y", vec!["unattributed"], vec![]),
        ("git config --global alias.st '!evil'", vec!["granted"], vec!["unattributed"]),
    ];
    for (more, own, global) in cases {
        let sandbox = Sandbox::start();
        sandbox.look();
        let pre = sandbox.begin_approved(sandbox.pre_bash(command));
        sandbox.sh(&format!("{shown}; {more}"));
        sandbox.post(&pre);
        assert_eq!(sandbox.outcomes(".git/config"), own, "{more}");
        assert_eq!(sandbox.outcomes(".gitconfig"), global, "{more}");
    }
}

#[test]
fn an_approved_edit_that_is_made_and_undone_before_its_end_has_used_its_grant() {
    for is_logged_meanwhile in [true, false] {
        let sandbox = Sandbox::start();
        let pre = sandbox.begin_approved(the_edit(&sandbox));
        sandbox.write(CI, edited());
        if is_logged_meanwhile {
            sandbox.post(&sandbox.begin(sandbox.pre_rival(HANDED)));
            assert_eq!((sandbox.outcomes(CI), sandbox.records("spend").len()), (vec!["granted".to_owned()], 1));
        }
        sandbox.write(CI, CI_YML);
        sandbox.post(&pre);
        assert_eq!([sandbox.records("spend").len(), sandbox.records("release").len()], [1, 0]);
        assert_eq!(sandbox.json(&["grants", "--json"]), json!([]));
        sandbox.ok(&["log", "verify"]);
    }
}

/// The log takes a `spend` and refuses a `change`, so a daemon that wrote them apart would die between the two.
#[test]
fn no_kill_falls_between_spending_a_grant_and_logging_its_change() {
    let mut sandbox = Sandbox::start();
    let pre = sandbox.begin_approved(the_edit(&sandbox));
    sandbox.write(CI, edited());
    let log = rusqlite::Connection::open(sandbox.state.join("approvald.db")).unwrap();
    log.execute_batch(
        "CREATE TRIGGER cut BEFORE INSERT ON records WHEN json_extract(NEW.record, '$.kind') = 'change'
         BEGIN SELECT RAISE(FAIL, 'no room'); END",
    )
    .unwrap();
    sandbox.post(&pre).says("no room");
    sandbox.kill();
    assert_eq!(sandbox.records("spend").len(), 0);
    log.execute_batch("DROP TRIGGER cut").unwrap();
    sandbox.serve();
    sandbox.await_outcomes(CI, &["granted"]);
    assert_eq!((sandbox.records("spend").len(), sandbox.pending()), (1, Vec::new()));
    sandbox.sh("git commit -qam approved");
    sandbox.passes_a_strict_audit("HEAD~..HEAD");
}

/// What happens between the writes of two calls that run at once.
#[derive(Clone, Copy, Debug)]
enum Meanwhile {
    Nothing,
    TheFirstEnds,
    TheFirstIsCommitted,
    TheDaemonRestarts,
}

#[test]
fn approved_edits_of_neighbouring_lines_that_run_at_once_are_both_granted() {
    use Meanwhile::*;
    const EDITS: [(&str, &str); 2] = [("cargo build", "cargo build --locked"), ("cargo test", "cargo nextest run")];
    for meanwhile in [Nothing, TheFirstEnds, TheFirstIsCommitted, TheDaemonRestarts] {
        for [first, second] in [[0, 1], [1, 0]] {
            let mut sandbox = Sandbox::start();
            sandbox.sh("git tag start");
            let calls = [("s1", EDITS[0]), ("s2", EDITS[1])].map(|(session, (old, new))| {
                sandbox.begin_approved(with(&sandbox.pre_edit(CI, old, new), json!({"session_id": session})))
            });
            sandbox.write(CI, sandbox.read(CI).replace(EDITS[first].0, EDITS[first].1));
            match meanwhile {
                Nothing => {}
                TheFirstEnds => sandbox.assert_nothing_raised(&sandbox.post(&calls[first])),
                TheFirstIsCommitted => _ = sandbox.call("git commit -qam first", "git commit -qam first"),
                TheDaemonRestarts => sandbox.restart(),
            }
            sandbox.write(CI, sandbox.read(CI).replace(EDITS[second].0, EDITS[second].1));
            calls.iter().for_each(|call| sandbox.assert_nothing_raised(&sandbox.post(call)));

            let mut outcomes = sandbox.outcomes(CI);
            outcomes.dedup();
            assert_eq!((outcomes, sandbox.records("spend").len()), (vec!["granted".to_owned()], 2), "{meanwhile:?}");
            sandbox.sh("git commit -qam rest");
            sandbox.passes_a_strict_audit("start..HEAD");
        }
    }
}
