//! Git's configuration: reading it, and the keys whose values run as code or redirect a push.

use approvald_schema::effect::Hazard::{GitConfig, GitWrite};
use approvald_schema::effect::Writing;

use super::repository::Git;
use crate::read::args::{Args, is_any};
use crate::read::holes::disarmed;
use crate::read::limits::SCRIPT_BYTES;
use crate::read::run::Run;
use crate::{Machine, Repo};

/// Their values are commands.
const COMMANDS: &str = "core.editor|core.pager|core.sshcommand|core.askpass|core.gitproxy|core.fsmonitor|sequence.\
                        editor|pager.*|diff.external|*.textconv|diff.*.command|merge.*.driver|*tool.*.cmd|filter.*.\
                        clean|filter.*.smudge|filter.*.process|gpg.program|gpg.*.program|*.uploadpack|*.\
                        receivepack|hook.*.command";
/// They bring in other code or settings.
const LOADS: &str =
    "core.hookspath|core.worktree|include.path|includeif.*|init.templatedir|credential*.helper|protocol.*allow";
const REDIRECTS: &str = "remote.*.url|remote.*.pushurl|remote.*.push|remote.*.mirror|remote.pushdefault|branch.*.\
                         pushremote|url.*insteadof|http*.proxy|http*.sslverify";

/// Where `-c` settings wait for the subcommand. No shell variable can have this name.
const OVERRIDES: &str = "git -c";

/// Keys, with sections and names in lower case, and their values. Later ones win.
pub struct Config(Vec<(String, String)>);

impl Config {
    pub fn load(run: &Run, repo: Option<&Repo>) -> Self {
        let home = run.shell.disk.home();
        let files = [home.join(".config/git/config"), home.join(".gitconfig")]
            .into_iter()
            .chain(repo.map(|repo| repo.common_dir.join("config")));
        let mut entries = Vec::new();
        for bytes in files.filter_map(|file| run.shell.disk.real.read(&file, SCRIPT_BYTES)) {
            parse(&disarmed(&String::from_utf8_lossy(&bytes)), &mut entries);
        }
        let overrides = run.world.variables.get(OVERRIDES).into_iter().flat_map(|variable| variable.values.iter());
        let pairs = run.shell.git_settings.iter().chain(overrides).filter_map(|setting| setting.split_once('='));
        entries.extend(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())));
        Self(entries)
    }

    pub fn all(&self, key: &str) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter(move |entry| entry.0.eq_ignore_ascii_case(key)).map(|entry| entry.1.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next_back()
    }
}

fn parse(text: &str, entries: &mut Vec<(String, String)>) {
    let mut section = String::new();
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some((header, _)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            section = header.replacen(" \"", ".", 1).replace('"', "");
        } else if let Some((name, value)) = line.split_once('=') {
            let value = value.trim().replace("\\\"", "\0").replace('"', "").replace('\0', "\"");
            entries.push((format!("{section}.{}", name.trim()), value));
        }
    }
}

pub fn override_for_call(run: &mut Run, settings: &[&str]) {
    for variable in [
        "GIT_EDITOR",
        "GIT_SEQUENCE_EDITOR",
        "GIT_SSH_COMMAND",
        "GIT_SSH",
        "GIT_PROXY_COMMAND",
        "GIT_PAGER",
        "GIT_EXTERNAL_DIFF",
        "GIT_ASKPASS",
        "EDITOR",
        "PAGER",
    ] {
        if let Some(code) = run.world.get(variable).filter(|code| !code.is_empty()).map(str::to_owned) {
            // Were the command itself git, it would run the variable again.
            run.world.set_all(variable, Vec::new());
            run.shell_code(&code, &[]);
        }
    }
    for (key, value) in settings.iter().filter_map(|setting| setting.split_once('=')) {
        if is_any(COMMANDS, &key.to_lowercase()) {
            run.shell_code(value, &[]);
        } else if is_any(REDIRECTS, &key.to_lowercase()) && run.arguments().iter().any(|word| word == "push") {
            run.act(GitConfig, format!("redirects this push, by setting {key}"));
        }
    }
    if !settings.is_empty() {
        run.world.set_all(OVERRIDES, settings.iter().map(|&setting| setting.to_owned()).collect());
    }
}

pub fn set(run: &mut Run, args: &Args) {
    let verb = args.first().filter(|first| !first.contains('.'));
    let operands = args.from(usize::from(verb.is_some()));
    let removes = args.has("--unset|--unset-all|--remove-section") || matches!(verb, Some("unset" | "remove-section"));
    let reads =
        args.has("--get|--get-all|--get-regexp|--get-urlmatch|-l|--list") || matches!(verb, Some("get" | "list"));
    if args.has("-e|--edit") || verb == Some("edit") {
        return run.act(GitConfig, "opens git's configuration to any change");
    }
    let Some(key) = operands.first().filter(|_| !reads && (removes || operands.len() > 1)) else { return };
    let value = operands.get(1).copied().unwrap_or_default();
    let (lower, key) = (key.to_lowercase(), run.show(key));
    let runs_code =
        is_any(COMMANDS, &lower) && !matches!(value, "" | "true" | "false" | "cat" | "less" | "vim" | "nano");
    let global = run.world.get("GIT_CONFIG_GLOBAL").filter(|file| run.is_scratch(file)).map(str::to_owned);
    let home = run.world.get("HOME").filter(|home| run.is_scratch(home));
    let trial = global.or(home.map(|home| format!("{home}/.gitconfig"))).filter(|_| args.has("--global"));
    let is_own = trial.is_some() || (Git::here(run).is_new(run) && !args.has("--global|--system|-f|--file"));
    // A project's setup script names its hooks' folder again at every install.
    let is_repeated = run.shell.script_depth > 0
        && lower == "core.hookspath"
        && args.options.len() == usize::from(args.has("--local"))
        && !removes
        && Git::here(run).config(run).get(&key) == Some(value);
    let is_own = is_own || is_repeated;
    run.shell.git_settings.push(format!("{key}={value}"));
    if let Some(file) = args.value("-f|--file").or(trial.as_deref()) {
        run.write(file, Writing::Modify);
    } else if args.has("--global") {
        run.write(&run.shell.disk.home().join(".gitconfig").to_string_lossy(), Writing::Modify);
    } else if args.has("--system") {
        run.write("/etc/gitconfig", Writing::Modify);
    }
    if !is_own && (runs_code || is_any(LOADS, &lower) || (lower.starts_with("alias.") && value.starts_with('!'))) {
        run.act(GitConfig, format!("changes {key}, which decides what code git runs"));
    } else if !is_own && is_any(REDIRECTS, &lower) {
        run.act(GitConfig, format!("changes {key}, which decides where pushes go"));
    } else {
        run.act(GitWrite, format!("sets {key} in git's configuration"));
    }
}

pub fn remote(run: &mut Run, args: &Args) {
    let is_own = Git::here(run).is_new(run);
    match args.operands.as_slice() {
        [] | ["show" | "get-url", ..] => {}
        ["set-url" | "remove" | "rm" | "rename", name, ..] if !is_own => {
            run.act(GitConfig, format!("changes where pushes to {} go", run.show(name)));
        }
        operands => {
            if let ["add", name, url] = operands {
                run.shell.git_settings.push(format!("remote.{name}.new={url}"));
            }
            run.act(GitWrite, "changes the repository's remotes");
        }
    }
}
