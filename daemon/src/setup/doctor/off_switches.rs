//! Whatever could keep a host from running a hook that is installed, or from showing it a call.

use std::path::Path;

use approvald_core::settings::{self, Document, Kind, Layer, Scope, Switch};
use approvald_schema::event::Host;
use serde_json::Value;

use super::{Patient, Report, SETUP, State};
use crate::setup::plan::CODEX_TTY;

/// Gemini CLI reads the file that this names in place of the administrator's.
const GEMINI_SYSTEM: &str = "GEMINI_CLI_SYSTEM_SETTINGS_PATH";

const SHELL_FILES: [&str; 8] = [
    ".bashrc",
    ".bash_aliases",
    ".bash_profile",
    ".profile",
    ".zshrc",
    ".zprofile",
    ".zshenv",
    ".config/fish/config.fish",
];

pub fn check(report: &mut Report, patient: &Patient, host: Host, managed: bool) {
    let mut loaded: Vec<(Layer, Document)> = Vec::new();
    let here = patient.here().display();
    report.ok_unless("switches", format!("none in the settings or variables that apply in {here}"), |report| {
        let layers = patient.places.layers(host, &patient.projects).into_iter();
        for layer in layers.filter(|layer| layer.kind != Kind::OpenCodePlugin) {
            match Document::load(layer.kind, &layer.path) {
                Ok(document) => loaded.push((layer, document)),
                Err(error) => {
                    let detail = format!("{} cannot be read: {error}", layer.path.display());
                    report.note(State::Unchecked, "switches", detail, "correct it");
                }
            }
        }
        // Codex and Gemini let a lower file switch a managed hook off, unless a managed file says the opposite.
        let pin =
            |pointer: &str| setting(&loaded, pointer).any(|(layer, on)| layer.scope == Scope::Managed && on == true);
        let pinned = managed
            && (!matches!(host, Host::Codex | Host::Gemini) || pin("features.hooks") || pin("hooksConfig.enabled"));
        for (layer, document) in &loaded {
            let above = layer.scope == Scope::Managed;
            let stops = |switch: &Switch| switch.stops(host, if above { managed } else { pinned }, above);
            for Switch { setting, .. } in document.switches().into_iter().filter(stops) {
                let fix = if above {
                    "have an administrator remove it, or run `approvald setup --managed`"
                } else {
                    "remove that setting"
                };
                report.fail(
                    "switches",
                    format!("{} sets {setting}, so the hook does not run", layer.path.display()),
                    fix,
                );
            }
        }
        let variables = Switch::in_environment(|name| std::env::var(name).ok());
        for Switch { setting, .. } in variables.into_iter().filter(|switch| switch.stops(host, managed, false)) {
            report.fail("switches", format!("{setting} is in the environment, so the hook does not run"), "unset it");
        }
        let target = patient.places.target(host, true).filter(|_| managed && host == Host::Gemini);
        let moved = std::env::var_os(GEMINI_SYSTEM).filter(|path| !path.is_empty());
        if target.zip(moved).is_some_and(|(target, moved)| !settings::same_file(&target.path, moved.as_ref())) {
            report.fail(
                "switches",
                format!("`{GEMINI_SYSTEM}` names another file, so the hook does not run"),
                "unset it",
            );
        }
    });
    flags(report, patient, host, managed);
    match host {
        Host::Codex => codex_terminal(report, &loaded),
        Host::Gemini => {
            gemini_trust(report, patient, &loaded);
            gemini_repairs(report, &loaded);
        }
        Host::OpenCode => opencode_plugins(report, patient),
        Host::Cursor => {
            let detail = "Cursor is supported from its reference alone, and only its shell calls are judged";
            report.note(
                State::Unchecked,
                "contract",
                detail,
                "ask Cursor's agent to run `sudo true`, and see that it is held",
            );
        }
        Host::Claude | Host::Copilot => {}
    }
}

/// The files that set the dotted `key`, with their values.
fn setting<'a>(loaded: &'a [(Layer, Document)], key: &'a str) -> impl Iterator<Item = (&'a Layer, &'a Value)> {
    loaded.iter().filter_map(move |(layer, document)| Some((layer, document.get(key)?)))
}

/// A flag is chosen at each start. All that can be seen of one is an alias.
fn flags(report: &mut Report, patient: &Patient, host: Host, managed: bool) {
    let (flags, way_out): (&[&str], _) = match host {
        Host::Claude if !managed => {
            (&["--bare", "--safe-mode", "--setting-sources"], "`approvald setup --managed` survives them")
        }
        Host::Codex if !managed => {
            (&["--disable hooks", "features.hooks=false"], "`approvald setup --managed` survives them")
        }
        Host::OpenCode => (&["--pure"], "start OpenCode without it"),
        _ => return,
    };
    let before = report.checks.len();
    for path in SHELL_FILES.map(|name| patient.user_home.join(name)) {
        let bytes = settings::read(&path).ok().flatten().unwrap_or_default();
        for (index, line) in String::from_utf8_lossy(&bytes).lines().enumerate() {
            let after_program = line.split_once(host.name()).filter(|_| !line.trim_start().starts_with('#'));
            if let Some(flag) = after_program.and_then(|(_, rest)| flags.iter().find(|flag| rest.contains(**flag))) {
                let detail =
                    format!("{}:{} starts {host} with `{flag}`, which skips the hook", path.display(), index + 1);
                report.fail("flags", detail, format!("remove the flag; {way_out}"));
            }
        }
    }
    if report.checks.len() == before {
        let detail = format!("whether {host} is started with `{}`, which would skip the hook", flags.join("` or `"));
        report.note(State::Unchecked, "flags", detail, way_out);
    }
}

fn codex_terminal(report: &mut Report, loaded: &[(Layer, Document)]) {
    const GAP: &str = "Codex can type commands into a terminal session (`write_stdin`), which no hook sees";
    let closes = |scope: Scope| setting(loaded, CODEX_TTY).any(|(layer, tty)| layer.scope == scope && tty == false);
    let opens = setting(loaded, CODEX_TTY).find(|(_, tty)| **tty == true).filter(|_| !closes(Scope::Managed));
    match opens {
        Some((layer, _)) => {
            report.note(
                State::Warn,
                "write_stdin",
                GAP,
                format!("set `{CODEX_TTY}` to false in {}", layer.path.display()),
            );
        }
        None if closes(Scope::Managed) || closes(Scope::User) => report.ok("write_stdin", "terminal sessions are off"),
        None => report.note(State::Warn, "write_stdin", GAP, SETUP),
    }
}

/// In a folder that it does not trust, Gemini loads no hook at all.
fn gemini_trust(report: &mut Report, patient: &Patient, loaded: &[(Layer, Document)]) {
    const FIX: &str = "trust the folder with /permissions in Gemini CLI";
    let Some(cwd) = patient.projects.first() else { return };
    let mut feature =
        setting(loaded, "security.folderTrust.enabled").filter(|(layer, _)| layer.scope != Scope::Project);
    let variable = std::env::var("GEMINI_CLI_TRUST_WORKSPACE").ok();
    let rules = loaded.iter().filter(|(layer, _)| layer.kind == Kind::GeminiTrust);
    let rules = rules.filter_map(|(_, document)| document.value.as_object()).flatten();
    let covers = |(dir, level): &(&String, &Value)| {
        let dir = Path::new(dir);
        let dir = if **level == "TRUST_PARENT" { dir.parent().unwrap_or(dir) } else { dir };
        cwd.ancestors().any(|above| settings::same_file(above, dir))
    };
    let rule = rules.filter(covers).max_by_key(|(dir, _)| dir.len()).map(|(_, level)| level != "DO_NOT_TRUST");
    let trusted = match variable.as_deref() {
        Some("false") => Some(false),
        Some("true") => Some(true),
        _ if feature.next().is_some_and(|(_, enabled)| enabled == false) => Some(true),
        _ => rule,
    };
    let cwd = cwd.display();
    match trusted {
        Some(true) => report.ok("trusted", format!("Gemini CLI trusts {cwd}")),
        Some(false) => report.fail("trusted", format!("Gemini CLI distrusts {cwd}, and loads no hook there"), FIX),
        None => {
            report.note(State::Warn, "trusted", format!("Gemini CLI loads no hook in {cwd} until it trusts it"), FIX)
        }
    }
}

/// Gemini can have a model rewrite an edit that fails to match, and writes the result without asking the hook again.
fn gemini_repairs(report: &mut Report, loaded: &[(Layer, Document)]) {
    const KEY: &str = "tools.disableLLMCorrection";
    let rank = |layer: &Layer| match layer.scope {
        Scope::Managed if layer.path.ends_with("system-defaults.json") => 0,
        Scope::User => 1,
        Scope::Project => 2,
        Scope::Managed => 3,
    };
    match setting(loaded, KEY).max_by_key(|(layer, _)| rank(layer)).filter(|(_, disabled)| **disabled != true) {
        Some((layer, _)) => report.note(
            State::Warn,
            "repairs",
            "a model can rewrite an edit after the hook has judged it",
            format!("remove `{KEY}` from {}", layer.path.display()),
        ),
        None => report.ok("repairs", "no model rewrites an edit after the hook has judged it"),
    }
}

/// A plugin that runs after approvald's can change a call that has already been judged.
fn opencode_plugins(report: &mut Report, patient: &Patient) {
    let user = patient.places.user_dir(Host::OpenCode);
    let ours = patient.places.target(Host::OpenCode, false).map(|layer| layer.path);
    let dirs = patient.projects.iter().flat_map(|project| [project.clone(), project.join(".opencode")]);
    let mut others = Vec::new();
    for dir in [user.to_owned()].into_iter().chain(dirs) {
        let own_folder = dir == user || dir.ends_with(".opencode");
        let files = ["plugin", "plugins"].into_iter().filter(|_| own_folder).flat_map(|name| dir.join(name).read_dir());
        others.extend(files.flatten().flatten().map(|file| file.path()).filter(|path| Some(path) != ours.as_ref()));
        others.extend(["opencode.json", "opencode.jsonc"].map(|name| dir.join(name)).into_iter().filter(|path| {
            let config = Document::load(Kind::OpenCodeConfig, path);
            config.is_ok_and(|config| config.value["plugin"].as_array().is_some_and(|plugins| !plugins.is_empty()))
        }));
    }
    report.ok_unless("plugins", "no other plugin could change a call after it is judged", |report| {
        for path in others {
            let detail = format!("a plugin from {} could change a call after it is judged", path.display());
            report.note(State::Warn, "plugins", detail, "make sure that it leaves `output.args` alone");
        }
    });
}
