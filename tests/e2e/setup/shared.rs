//! Settings that several machines share or that cannot be written, and a home folder that moves.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use super::machine::{ALL_HOSTS, Machine};

const CLAUDE: &str = ".claude/settings.json";
const SHARED: [&str; 6] = [
    CLAUDE,
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".copilot/hooks/approvald.json",
    ".cursor/hooks.json",
    ".config/opencode/plugins/approvald.js",
];

/// What `--print` gives for one file.
fn printed(machine: &Machine, args: &[&str], file: &str) -> String {
    let text = machine.setup(&[&["--print"], args].concat()).succeeds().text.clone();
    let (_, excerpt) = text.split_once(&format!("{}\n", machine.home.join(file).display())).unwrap();
    excerpt.split("\n# ").next().unwrap().to_owned()
}

fn copy_settings(from: &Machine, to: &Machine) {
    SHARED.iter().for_each(|file| to.put(file, from.get(file)));
}

#[test]
fn print_shows_only_what_setup_then_writes_and_changes_nothing() {
    let machine = Machine::new();
    machine.put(".gemini/settings.json", r#"{"token": "mine"}"#);
    let before = machine.snapshot();
    let excerpts = SHARED.map(|file| printed(&machine, &[ALL_HOSTS], file));
    let trust = printed(&machine, &[ALL_HOSTS], ".codex/config.toml");
    assert_eq!((machine.snapshot(), machine.pid(), fs::read_dir(&machine.state).unwrap().count()), (before, None, 1));
    assert!(!excerpts.concat().contains("\"mine\""));

    fs::remove_file(machine.home.join(".gemini/settings.json")).unwrap();
    machine.setup(&[ALL_HOSTS]).succeeds();
    for (file, excerpt) in SHARED.iter().zip(&excerpts).take(5) {
        assert_eq!(serde_json::from_str::<Value>(excerpt).unwrap(), machine.settings(file), "{file}");
    }
    assert_eq!(excerpts[5].trim(), machine.get(SHARED[5]).trim());
    assert!(
        trust.contains("trusted_hash") && trust.lines().all(|line| machine.get(".codex/config.toml").contains(line))
    );
}

#[test]
fn portable_settings_guard_two_machines_unchanged() {
    let (first, mut second) = (Machine::set_up(&[ALL_HOSTS, "--portable"]), Machine::new());
    assert!(SHARED.iter().all(|file| !first.get(file).contains(first.home.to_str().unwrap())));
    second.install_programs("elsewhere");
    copy_settings(&first, &second);
    second.setup(&[]).succeeds().says("each installed hook denied a canary");
    assert_eq!(SHARED.map(|file| second.get(file)), SHARED.map(|file| first.get(file)));
    first.is_sound(&[]);
    second.is_sound(&[]);
    second.send(&second.pre_bash("ln -sf /bin/true ~/.local/state/approvald/approvald-hook")).denies("parked");
    assert_eq!(second.pending().len(), 1);

    second.call(&["uninstall"]).succeeds();
    assert_eq!(fs::read_dir(second.home.join(".local/state/approvald")).unwrap().count(), 0);
    assert!(!second.get(CLAUDE).contains("approvald"));
}

#[test]
fn another_machines_paths_are_replaced() {
    let (first, second) = (Machine::set_up(&[ALL_HOSTS]), Machine::new());
    copy_settings(&first, &second);
    let theirs = first.home.display().to_string();
    drop(first);
    second.setup(&[]).succeeds().says("If machines share it, use --portable");
    assert!(SHARED.iter().all(|file| !second.get(file).contains(&theirs)));
    second.is_sound(&[]);
}

#[test]
fn read_only_settings_get_advice_that_works_and_keep_no_other_host_from_being_set_up() {
    let machine = Machine::new();
    let generate = |content: &str| {
        machine.sh("mkdir -p ~/store ~/.claude && chmod -R u+w ~/store");
        machine.put("store/claude.json", content);
        machine.sh("chmod -R a-w ~/store");
    };
    generate("{}");
    symlink(machine.home.join("store/claude.json"), machine.home.join(CLAUDE)).unwrap();
    let said = machine.setup(&["--host=claude,gemini"]);
    said.exits(1).says("is read-only").says("`approvald setup --print --portable --host claude`");
    assert_eq!(machine.get(CLAUDE), "{}");
    assert!(machine.get(".gemini/settings.json").contains("approvald-hook"));

    generate(&printed(&machine, &["--portable", "--host=claude"], CLAUDE));
    machine.setup(&[]).succeeds().says("hook already in");
    machine.is_sound(&[]);
    machine.call(&["uninstall"]).exits(2).says("Take the hook out where that file is made");
    machine.sh("chmod -R u+w ~/store");
}

#[test]
fn after_the_home_folder_moves_one_setup_guards_it_again() {
    let mut machine = Machine::set_up(&["--host=claude,codex,opencode"]);
    let (old, new) = (machine.home.clone(), machine.home.with_file_name("moved"));
    fs::rename(&old, &new).unwrap();
    let sandbox = &mut machine.sandbox;
    for path in [&mut sandbox.fixture.home, &mut sandbox.fixture.project, &mut sandbox.state, &mut sandbox.key] {
        *path = new.join(path.strip_prefix(&old).unwrap()).components().collect();
    }
    machine.setup(&[]).succeeds().says("each installed hook denied a canary");
    machine.is_sound(&[]);
    assert!(!old.join(".claude").exists() && !machine.get(CLAUDE).contains(&format!("{}/", old.display())));
    machine.send(&machine.pre_bash("echo x >> ~/.bashrc")).denies("parked");
    assert!(machine.request()["reasons"].to_string().contains("protected `~/.bashrc`"));
}
