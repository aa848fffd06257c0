//! `setup --managed`, under a scratch root.

use std::path::Path;

use approvald_core::settings::Places;
use approvald_schema::event::Host;

use super::machine::{ALL_HOSTS, Machine};

pub fn managed_file(machine: &Machine, host: Host) -> std::path::PathBuf {
    Places::new(Path::new("/"), &machine.root, |_| None).target(host, true).unwrap().path
}

#[test]
fn the_hook_moves_to_the_administrators_files_and_uninstall_restores_them() {
    let machine = Machine::new();
    let requirements = "# ours\nallowed_approval_policies = [\"on-request\"]\n\n[[hooks.Stop]]\n\n[[hooks.Stop.hooks]]\n\
                        type = \"command\"\ncommand = \"report.sh\" # audit\n";
    machine.write(managed_file(&machine, Host::Codex), requirements);
    let before = machine.snapshot();
    machine.setup(&[ALL_HOSTS]).succeeds();
    machine.setup(&["--managed"]).succeeds().says("every account").says("OpenCode has no managed hooks");

    let after = machine.snapshot();
    let holders = after.iter().filter(|(_, (_, content))| content.contains("approvald-hook"));
    let (managed, own): (Vec<_>, Vec<_>) = holders.partition(|(path, _)| path.starts_with(&machine.root));
    assert_eq!((managed.len(), own.len()), (5, 1));
    assert!(managed.iter().all(|(_, (mode, _))| mode & 0o004 != 0), "every account must be able to read them");
    let codex = machine.read(managed_file(&machine, Host::Codex));
    assert!(
        codex.contains("hooks = true") && codex.contains("[[hooks.PreToolUse.hooks]]") && codex.contains("# audit"),
        "{codex}"
    );
    machine.is_sound(&[]);

    machine.call(&["setup"]).succeeds();
    assert_eq!(machine.snapshot(), after, "a plain setup keeps what is managed");
    machine.call(&["uninstall"]).succeeds();
    assert_eq!(machine.snapshot(), before);
}

#[test]
fn a_managed_hook_survives_the_switches_of_a_project_but_for_geminis_list() {
    let mut machine = Machine::new();
    machine.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    machine.write(".codex/config.toml", "[features]\nhooks = false\n");
    machine.write(".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#);
    machine.put(".bashrc", "alias claude='claude --bare'\n");
    machine.variables.push(("CLAUDE_CODE_SIMPLE", "1".into()));
    machine.setup(&["--managed", "--host=claude,codex,gemini,copilot"]).succeeds();
    machine.is_sound(&[]);

    machine.stop_daemon();
    machine.write(".gemini/settings.json", r#"{"hooksConfig": {"disabled": ["approvald"]}}"#);
    machine.finds(&["--host=gemini"], "fail gemini/switches", "hooksConfig.disabled");
    machine.write(managed_file(&machine, Host::Claude).with_file_name("zz.json"), r#"{"disableAllHooks": true}"#);
    machine.finds(&["--host=claude"], "fail claude/switches", "zz.json");
    let requirements = managed_file(&machine, Host::Codex);
    machine.write(&requirements, machine.read(&requirements).replace("hooks = true", ""));
    machine.finds(&["--host=codex"], "fail codex/switches", "features.hooks");
    machine.variables.push(("GEMINI_CLI_SYSTEM_SETTINGS_PATH", machine.home.join("other.json").display().to_string()));
    machine.finds(&["--host=gemini"], "fail gemini/switches", "GEMINI_CLI_SYSTEM_SETTINGS_PATH");
}
