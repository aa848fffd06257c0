//! Where each host keeps its settings.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use approvald_schema::event::Host;

use super::{Document, HOOK_PROGRAM, Syntax};

/// The settings files that a project can hold, from its root. Copilot also loads every `.github/hooks/*.json`.
pub const PROJECT_FILES: [&str; 8] = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".cursor/hooks.json",
];

/// The format of a settings file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Claude,
    CodexHooks,
    /// `config.toml`, `requirements.toml` and the like.
    CodexConfig,
    Gemini,
    GeminiTrust,
    CopilotHooks,
    CopilotSettings,
    /// approvald's own plugin.
    OpenCodePlugin,
    OpenCodeConfig,
    Cursor,
}

impl Kind {
    /// Known by the file's name and its folder's.
    pub fn of(path: &Path) -> Option<Self> {
        let lower = path.to_str()?.to_ascii_lowercase();
        let mut names = lower.rsplit('/').map(|name| name.trim_start_matches('.'));
        let (file, dir, above) = (names.next()?, names.next().unwrap_or(""), names.next().unwrap_or(""));
        let json = file.ends_with(".json");
        Some(match (above, dir, file) {
            (_, "claude", "settings.json" | "settings.local.json") | (_, _, "managed-settings.json") => Self::Claude,
            (_, "managed-settings.d", _) if json => Self::Claude,
            (_, "codex", "hooks.json") => Self::CodexHooks,
            (_, "codex", "config.toml" | "requirements.toml" | "managed_config.toml") => Self::CodexConfig,
            (_, "gemini" | "gemini-cli" | "geminicli", "settings.json" | "system-defaults.json") => Self::Gemini,
            (_, "gemini", "trustedfolders.json") => Self::GeminiTrust,
            ("copilot" | "github", "hooks", _) | ("github-copilot", "policy.d", _) if json => Self::CopilotHooks,
            (_, "copilot", "settings.json" | "settings.local.json" | "config.json") => Self::CopilotSettings,
            ("opencode", "plugins", "approvald.js") => Self::OpenCodePlugin,
            (_, _, "opencode.json" | "opencode.jsonc") => Self::OpenCodeConfig,
            (_, "cursor", "hooks.json") => Self::Cursor,
            _ => return None,
        })
    }

    /// For a file under another name, such as the target of a symlinked dotfile: known by the hook that it holds.
    pub(super) fn of_content(bytes: &[u8]) -> Option<Self> {
        let holds = |word: &str| memchr::memmem::find(bytes, word.as_bytes()).is_some();
        let parse = |kind: Self| Document::parse(kind, bytes).ok();
        if holds("trusted_hash") {
            return parse(Self::CodexConfig).map(|document| document.kind);
        }
        if !holds(HOOK_PROGRAM) {
            return None;
        }
        Some(Self::of_target(parse(Self::Gemini)?.entries().first()?.host()?, false))
    }

    /// Of the file that setup registers the hook in.
    pub(super) fn of_target(host: Host, managed: bool) -> Self {
        match host {
            Host::Claude => Self::Claude,
            Host::Codex if managed => Self::CodexConfig,
            Host::Codex => Self::CodexHooks,
            Host::Gemini => Self::Gemini,
            Host::Copilot => Self::CopilotHooks,
            Host::OpenCode => Self::OpenCodePlugin,
            Host::Cursor => Self::Cursor,
        }
    }

    pub fn host(self) -> Host {
        match self {
            Self::Claude => Host::Claude,
            Self::CodexHooks | Self::CodexConfig => Host::Codex,
            Self::Gemini | Self::GeminiTrust => Host::Gemini,
            Self::CopilotHooks | Self::CopilotSettings => Host::Copilot,
            Self::OpenCodePlugin | Self::OpenCodeConfig => Host::OpenCode,
            Self::Cursor => Host::Cursor,
        }
    }

    pub fn syntax(self) -> Syntax {
        match self {
            Self::Claude | Self::CodexHooks | Self::CopilotHooks | Self::Cursor => Syntax::Json,
            Self::Gemini | Self::GeminiTrust => Syntax::JsonWithComments,
            Self::CopilotSettings | Self::OpenCodeConfig => Syntax::Jsonc,
            Self::CodexConfig => Syntax::Toml,
            Self::OpenCodePlugin => Syntax::Script,
        }
    }
}

/// Who owns a settings file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Managed,
    User,
    Project,
}

/// One file that a host reads, whether it exists or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layer {
    pub path: PathBuf,
    pub kind: Kind,
    pub scope: Scope,
}

/// The folders of every host on one machine, for one person.
#[derive(Clone, Debug)]
pub struct Places {
    user: Vec<(Host, PathBuf)>,
    root: PathBuf,
    macos: bool,
}

impl Places {
    /// `variable` looks up the environment variables by which a person moves a host's folder.
    pub fn new(user_home: &Path, root: &Path, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let moved = |name: &str| variable(name).map(PathBuf::from).filter(|dir| dir.is_absolute());
        let or = |name: &str, usual: &str| moved(name).unwrap_or_else(|| user_home.join(usual));
        let dir = |host: Host| match host {
            Host::Claude => or("CLAUDE_CONFIG_DIR", ".claude"),
            // Codex resolves a moved folder but not the usual one, and its trust is keyed by the result.
            Host::Codex => {
                moved("CODEX_HOME").map_or_else(|| user_home.join(".codex"), |dir| dir.canonicalize().unwrap_or(dir))
            }
            Host::Gemini => or("GEMINI_CLI_HOME", "").join(".gemini"),
            Host::Copilot => or("COPILOT_HOME", ".copilot"),
            Host::OpenCode => or("XDG_CONFIG_HOME", ".config").join("opencode"),
            Host::Cursor => user_home.join(".cursor"),
        };
        let user = Host::ALL.into_iter().map(|host| (host, dir(host))).collect();
        Self { user, root: root.to_owned(), macos: cfg!(target_os = "macos") }
    }

    pub fn user_dir(&self, host: Host) -> &Path {
        self.user.iter().find(|(other, _)| *other == host).map_or(&self.root, |(_, dir)| dir)
    }

    fn managed_dir(&self, host: Host) -> PathBuf {
        self.root.join(managed_dir(host, self.macos))
    }

    /// The file that setup registers the hook in. OpenCode has no managed one.
    pub fn target(&self, host: Host, managed: bool) -> Option<Layer> {
        let name = match (host, managed) {
            (Host::Claude, false) | (Host::Gemini, _) => "settings.json",
            (Host::Claude, true) => "managed-settings.d/approvald.json",
            (Host::Codex, false) | (Host::Cursor, _) => "hooks.json",
            (Host::Codex, true) => "requirements.toml",
            (Host::Copilot, false) => "hooks/approvald.json",
            (Host::Copilot, true) => "policy.d/approvald.json",
            (Host::OpenCode, false) => "plugins/approvald.js",
            (Host::OpenCode, true) => return None,
        };
        let (dir, scope) =
            if managed { (self.managed_dir(host), Scope::Managed) } else { (self.user_dir(host).into(), Scope::User) };
        Some(Layer { path: dir.join(name), kind: Kind::of_target(host, managed), scope })
    }

    /// The files that can hold the hook or switch it off, for a host started in one of the folders `projects`.
    pub fn layers(&self, host: Host, projects: &[PathBuf]) -> Vec<Layer> {
        let (managed, user): (&[_], &[_]) = match host {
            Host::Claude => (&[("managed-settings.json", Kind::Claude)], &[]),
            Host::Codex => (
                &[("managed_config.toml", Kind::CodexConfig), ("config.toml", Kind::CodexConfig)],
                &[("config.toml", Kind::CodexConfig)],
            ),
            Host::Gemini => (&[("system-defaults.json", Kind::Gemini)], &[("trustedFolders.json", Kind::GeminiTrust)]),
            Host::Copilot => (&[], &[("settings.json", Kind::CopilotSettings), ("config.json", Kind::CopilotSettings)]),
            Host::OpenCode | Host::Cursor => (&[], &[]),
        };
        let (managed_dir, user_dir) = (self.managed_dir(host), self.user_dir(host));
        let mut layers: Vec<Layer> = [true, false].into_iter().filter_map(|scope| self.target(host, scope)).collect();
        let mut add = |path: PathBuf, kind: Kind, scope: Scope| {
            if layers.iter().all(|layer| layer.path != path) {
                layers.push(Layer { path, kind, scope });
            }
        };
        managed.iter().for_each(|(name, kind)| add(managed_dir.join(name), *kind, Scope::Managed));
        user.iter().for_each(|(name, kind)| add(user_dir.join(name), *kind, Scope::User));
        if host == Host::Claude {
            let drop_ins = std::fs::read_dir(managed_dir.join("managed-settings.d")).into_iter().flatten().flatten();
            let drop_ins = drop_ins.map(|entry| entry.path()).filter(|path| Kind::of(path).is_some());
            drop_ins.for_each(|path| add(path, Kind::Claude, Scope::Managed));
        }
        for path in projects.iter().flat_map(|project| PROJECT_FILES.map(|name| project.join(name))) {
            // Copilot reads a project's Claude Code settings as well as its own.
            let read = |kind: &Kind| kind.host() == host || (host, *kind) == (Host::Copilot, Kind::Claude);
            if let Some(kind) = Kind::of(&path).filter(read) {
                add(path, kind, Scope::Project);
            }
        }
        layers
    }
}

fn managed_dir(host: Host, macos: bool) -> &'static str {
    match (host, macos) {
        (Host::Claude, false) => "etc/claude-code",
        (Host::Claude, true) => "Library/Application Support/ClaudeCode",
        (Host::Codex, _) => "etc/codex",
        (Host::Gemini, false) => "etc/gemini-cli",
        (Host::Gemini, true) => "Library/Application Support/GeminiCli",
        (Host::Copilot, _) => "etc/github-copilot",
        (Host::OpenCode, _) => "etc/opencode",
        (Host::Cursor, false) => "etc/cursor",
        (Host::Cursor, true) => "Library/Application Support/Cursor",
    }
}

/// Whether `path` is one of Claude Code's administrator-owned files.
pub(super) fn is_managed(path: &Path) -> bool {
    path.iter().rev().take(2).any(|name| name == "managed-settings.json" || name == "managed-settings.d")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layer_is_known_by_its_name_on_both_systems() {
        for macos in [false, true] {
            let places = Places { macos, ..Places::new(Path::new("/home/dev"), Path::new("/"), |_| None) };
            for layer in Host::ALL.into_iter().flat_map(|host| places.layers(host, &["/home/dev/shop".into()])) {
                assert_eq!(Kind::of(&layer.path), Some(layer.kind), "{}", layer.path.display());
            }
            let claude = places.target(Host::Claude, true).unwrap().path;
            assert_eq!(claude.starts_with("/Library/Application Support/ClaudeCode"), macos);
        }
    }

    #[test]
    fn a_moved_folder_is_followed_unless_it_is_relative() {
        let variable = |name: &str| Some(if name == "CODEX_HOME" { "/srv/cx" } else { "here" }.into());
        let places = Places::new(Path::new("/home/dev"), Path::new("/"), variable);
        assert_eq!(places.target(Host::Codex, false).unwrap().path, Path::new("/srv/cx/hooks.json"));
        assert_eq!(places.user_dir(Host::Gemini), Path::new("/home/dev/.gemini"));
    }
}
