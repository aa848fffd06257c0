//! systemd and launchd, as far as stand-ins can show them.

use super::machine::Machine;

/// Runs the unit's own `ExecStart`. Ending the daemon is left to setup's signal.
const SYSTEMCTL: &str = r#"
echo "$*" >> ~/calls
case $2 in
enable)
    touch ~/enabled
    sh -c "exec $(sed -n 's/^ExecStart=//p' ~/.config/systemd/user/"$4".service | sed 's/\$\$/\\$/g')" >/dev/null 2>&1 &
    ;;
disable) rm ~/enabled ;;
is-active | is-enabled) test -e ~/enabled ;;
esac"#;

/// Refuses twice, as launchd does while it unloads. Then it reads the agent with a real property list parser.
const LAUNCHCTL: &str = r#"
echo "$*" >> ~/calls
case $1 in
bootstrap)
    [ "$(grep -c ^bootstrap ~/calls)" -gt 2 ] || { echo 'Bootstrap failed: 5: Input/output error' >&2; exit 5; }
    touch ~/loaded
    PATH=$REAL_PATH python3 -c 'import os, plistlib, sys
agent = plistlib.load(open(sys.argv[1], "rb"))
assert agent["KeepAlive"] and agent["RunAtLoad"] and sys.argv[1].endswith(agent["Label"] + ".plist")
os.execv(agent["ProgramArguments"][0], agent["ProgramArguments"])' "$3" >/dev/null 2>&1 &
    ;;
bootout) rm ~/loaded ;;
print) test -e ~/loaded ;;
esac"#;

fn files_in(machine: &Machine, dir: &str) -> usize {
    machine.home.join(dir).read_dir().unwrap().count()
}

#[test]
fn a_systemd_unit_runs_the_daemon_and_lingering_is_mentioned() {
    let machine = Machine::new();
    machine.stand_in("systemctl", SYSTEMCTL);
    machine.stand_in("loginctl", "echo no");
    let chosen: &[&str] = if cfg!(target_os = "macos") { &["--service", "systemd"] } else { &[] };
    machine.setup(chosen).succeeds().says(".service").says("loginctl enable-linger");
    assert!(machine.get("calls").contains("--user daemon-reload\n--user enable --now approvald-"));
    machine.finds(&[], "warn approvald/service", "log out");

    machine.stand_in("loginctl", "echo yes");
    assert!(!machine.setup(&[]).succeeds().says("already running").text.contains("linger"));
    assert!(machine.findings(&[]).iter().all(|line| !line.contains("/service")));
    machine.sh("rm ~/enabled");
    machine.finds(&[], "fail approvald/service", "stopped or disabled");
    machine.setup(&[]).succeeds().says("started");

    machine.call(&["uninstall"]).succeeds();
    assert_eq!((machine.pid(), files_in(&machine, ".config/systemd/user")), (None, 0));
    assert!(!machine.home.join("enabled").exists());
}

#[test]
fn a_launchd_agent_takes_over_from_a_detached_daemon() {
    let mut machine = Machine::set_up(&[]);
    machine.finds(&[], "warn approvald/service", "after a reboot");
    let detached = machine.pid();
    machine.stand_in("launchctl", LAUNCHCTL);
    machine.variables.push(("REAL_PATH", std::env::var("PATH").unwrap()));
    machine.setup(&["--service", "launchd"]).succeeds().says("LaunchAgents");
    assert!(machine.pid().is_some() && machine.pid() != detached);
    assert!(machine.findings(&[]).iter().all(|line| !line.contains("/service")));

    machine.call(&["uninstall"]).succeeds();
    assert_eq!((machine.pid(), files_in(&machine, "Library/LaunchAgents")), (None, 0));
    assert!(!machine.home.join("loaded").exists());
}

#[test]
fn a_manager_that_fails_is_quoted_and_no_hook_is_installed() {
    let machine = Machine::new();
    machine.stand_in("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    machine.setup(&["--service", "systemd"]).exits(2).says("Failed to connect to bus").says("--service detached");
    assert!(!machine.home.join(".claude").exists() && !machine.home.join(".config").exists());
    if cfg!(target_os = "linux") {
        machine.setup(&[]).succeeds().says("in the background");
    }
}

#[test]
fn a_daemon_that_cannot_start_is_quoted() {
    let machine = Machine::new();
    machine.write(machine.state.join("approvald.db"), "not a database, and long enough to be taken for a header");
    machine.setup(&[]).exits(2).says("stopped at once").says("database");
}
