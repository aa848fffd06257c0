//! What everyday programs keep, and reach, outside the workspace.

use std::path::{Path, PathBuf};

use approvald_classifier::Machine;
use approvald_classifier::paths::resolve;
use approvald_classifier::policy::defaults;

use super::{Change, within};

/// Caches and state, from the home.
const KEPT: &[&str] = &[
    ".cache",
    ".local/state",
    ".cargo/registry",
    ".cargo/git",
    ".rustup/tmp",
    ".npm",
    ".node-gyp",
    ".pnpm-store",
    ".local/share/pnpm/store",
    ".yarn/berry",
    ".bun/install/cache",
    ".config/configstore",
    ".local/share/virtualenv",
    ".local/share/virtualenvs",
    ".local/share/uv/python",
    ".local/share/uv/credentials",
    "go/pkg",
    ".config/go/telemetry",
    ".m2/repository",
    ".m2/wrapper",
    ".gradle/caches",
    ".gradle/daemon",
    ".gradle/native",
    ".gradle/wrapper",
    ".gradle/notifications",
    ".gradle/workers",
    ".gradle/.tmp",
    ".ivy2",
    ".nuget/packages",
    ".local/share/NuGet",
    ".gem/specs",
    ".bundle/cache",
    ".composer/cache",
    ".ccache",
    ".pki",
    ".local/share/pki",
];

/// Files beside a tool's settings or programs: the variable that names the folder, its usual place, and how their
/// names start. They are Cargo's locks and its record of what was used, and pnpm's test for hard links.
const BESIDE: [(&str, &str, &str); 3] = [
    ("CARGO_HOME", ".cargo", ".package-cache"),
    ("CARGO_HOME", ".cargo", ".global-cache"),
    ("PNPM_HOME", ".local/share/pnpm", "_tmp_"),
];

/// Variables that move a cache, and what lies below each.
const MOVED: &[(&str, &str)] = &[
    ("TMPDIR", ""),
    ("XDG_CACHE_HOME", ""),
    ("XDG_STATE_HOME", ""),
    ("CARGO_HOME", "registry"),
    ("CARGO_HOME", "git"),
    ("CARGO_TARGET_DIR", ""),
    ("npm_config_cache", ""),
    ("NPM_CONFIG_CACHE", ""),
    ("PNPM_HOME", "store"),
    ("PIP_CACHE_DIR", ""),
    ("UV_CACHE_DIR", ""),
    ("GOPATH", "pkg"),
    ("GOMODCACHE", ""),
    ("GOCACHE", ""),
    ("GRADLE_USER_HOME", "caches"),
    ("CCACHE_DIR", ""),
];

/// What a shell or an editor of the person's runs later, from the home. The folders on `PATH` are among it too.
const RUN_LATER: &[&str] =
    &[".claude/shell-snapshots", ".claude/session-env", ".cache/zsh", ".cache/nvim", ".cache/oh-my-zsh"];

/// Programs write there if they can, and do as well if they cannot.
const IN_PASSING: &[&str] = &[
    ".bash_history",
    ".zsh_history",
    ".python_history",
    ".node_repl_history",
    ".sqlite_history",
    ".psql_history",
    ".lesshst",
    ".viminfo",
    ".wget-hsts",
    ".config/chromium",
    ".config/google-chrome",
    ".config/google-chrome-for-testing",
    ".config/pulse",
    ".local/share/applications",
];

/// Sockets that do no more than a port on localhost would: name lookup, logs and databases.
pub const SERVICES: &[&str] = &[
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/systemd/journal",
    "/run/avahi-daemon",
    "/var/lib/sss/pipes/nss",
    "/dev/log",
    "/run/postgresql",
    "/run/mysqld",
    "/run/redis",
];

const INSTALLED: [&str; 5] = ["/usr", "/opt", "/nix", "/snap", "/home/linuxbrew"];

pub struct Tools {
    kept: Vec<PathBuf>,
    /// How the paths of [`BESIDE`] start.
    beside: Vec<PathBuf>,
    run_later: Vec<PathBuf>,
    /// The folders of the toolchains on `PATH`.
    installed: Vec<PathBuf>,
}

impl Tools {
    pub fn find(machine: &dyn Machine, workspace: Option<&Path>) -> Self {
        let home = machine.home();
        let variable = |name: &str| std::env::var_os(name).map(PathBuf::from).filter(|dir| dir.is_absolute());
        let mut kept: Vec<PathBuf> = KEPT.iter().map(|rest| home.join(rest)).collect();
        // A call could put a symlink there, and so move the cache of the next call to anywhere.
        let is_scratch =
            |dir: &Path| !dir.starts_with(home) && defaults::SCRATCH.iter().any(|top| dir.starts_with(top));
        let is_writable = |dir: &Path| {
            is_scratch(dir) || kept.iter().map(PathBuf::as_path).chain(workspace).any(|top| dir.starts_with(top))
        };
        let moved = MOVED.iter().filter_map(|(name, rest)| Some(variable(name)?.join(rest)));
        let moved: Vec<PathBuf> = moved.filter(|dir| !is_writable(dir)).collect();
        kept.extend(moved);
        let kept = kept.iter().map(|dir| resolve(machine, dir)).filter(|dir| !home.starts_with(dir)).collect();

        let search = std::env::var_os("PATH").unwrap_or_default();
        let search = std::env::split_paths(&search).filter(|dir| dir.is_absolute() && !is_scratch(dir));
        let search: Vec<PathBuf> =
            search.map(|dir| resolve(machine, &dir)).filter(|dir| !home.starts_with(dir)).collect();
        let toolchains =
            search.iter().filter_map(|dir| dir.parent()).filter(|dir| !home.join(".local").starts_with(dir));
        let beside =
            |(name, usual, start)| resolve(machine, &variable(name).unwrap_or_else(|| home.join(usual))).join(start);
        Self {
            kept,
            beside: BESIDE.map(beside).into(),
            installed: toolchains.chain(INSTALLED.map(Path::new)).map(Path::to_owned).collect(),
            run_later: RUN_LATER.iter().map(|rest| home.join(rest)).chain(search).collect(),
        }
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.kept.iter().map(PathBuf::as_path)
    }

    /// A cache's own folder, and those that lead to it, can only be made. A symlink there would move the cache.
    pub fn may_keep(&self, path: &Path, change: Change) -> bool {
        let is_a_way = |dir: &Path| match change {
            Change::MakeFolder => within(dir, path),
            Change::RemoveFolder | Change::Attributes => dir == path,
            _ => false,
        };
        self.folders().any(|dir| (within(path, dir) && path != dir) || is_a_way(dir)) || self.is_beside(path)
    }

    fn is_beside(&self, path: &Path) -> bool {
        let path = path.as_os_str().as_encoded_bytes();
        self.beside.iter().any(|start| path.starts_with(start.as_os_str().as_encoded_bytes()))
    }

    pub fn run_later(&self) -> impl Iterator<Item = &Path> {
        self.run_later.iter().map(PathBuf::as_path)
    }

    pub fn runs_later(&self, path: &Path) -> bool {
        self.run_later().any(|dir| within(path, dir)) && !self.is_beside(path)
    }

    pub fn is_installed(&self, path: &Path) -> bool {
        self.installed.iter().chain(&self.kept).any(|dir| within(path, dir))
    }
}

pub fn is_tried_in_passing(path: &Path, home: &Path) -> bool {
    let in_home = path.strip_prefix(home).ok().and_then(Path::to_str).unwrap_or_default();
    IN_PASSING.iter().any(|start| in_home.starts_with(start)) || path.iter().any(|name| name == "__pycache__")
}

pub fn is_service(socket: &Path) -> bool {
    let is_postgres = socket.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".s.PGSQL."));
    is_postgres || SERVICES.iter().any(|place| within(socket, Path::new(place)))
}

/// A browser tries the desktop's buses at every start, headless or not.
pub fn is_browser(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    ["chrom", "headless_shell", "firefox", "electron", "msedge"].iter().any(|start| name.starts_with(start))
}

/// Devices that tools write to and that the supervisor can open for them: graphics cards and virtual machines.
pub fn is_tool_device(path: &Path) -> bool {
    let name = path.strip_prefix("/dev").ok().and_then(Path::to_str).unwrap_or_default();
    ["dri/render", "nvidia", "kfd", "dxg", "kvm"].iter().any(|start| name.starts_with(start))
}
