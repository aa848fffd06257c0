//! The paths that matter before anyone writes a policy.

use super::glob::Subject;

/// Whether a default pattern guards the path. One that matches at any depth spares templates and generated folders.
pub fn guards(pattern: &str, subject: &Subject<'_>) -> bool {
    subject.matches(pattern) && !(pattern.starts_with("**") && (is_template(subject) || is_generated(subject)))
}

/// Whether the file shows the form of a secret and holds none, as `.env.example` does.
pub fn is_template(subject: &Subject<'_>) -> bool {
    subject.name().split(['.', '-', '_']).any(|part| TEMPLATE_MARKS.contains(&part))
        || subject.name().ends_with(".d.ts")
}

pub fn is_generated(subject: &Subject<'_>) -> bool {
    subject.inside().iter().any(|name| GENERATED.contains(&name.as_ref()))
}

/// The guard's own files: its policy and service, and each host's settings and hooks.
pub const OWN: &[&str] = &[
    ".approvald.toml",
    "**/.claude/settings.json",
    "**/.claude/settings.local.json",
    ".claude/hooks/",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/hooks/",
    ".gemini/settings.json",
    ".gemini/hooks/",
    ".github/hooks/",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".opencode/plugin/",
    ".opencode/plugins/",
    ".opencode/opencode.json",
    "opencode.json",
    "opencode.jsonc",
    ".cursor/hooks.json",
    ".cursor/hooks/",
    "~/.claude/settings.json",
    "~/.claude/settings.local.json",
    "~/.claude/hooks/",
    "~/.claude/plugins/**/hooks/",
    "~/.codex/config.toml",
    "~/.codex/hooks.json",
    "~/.codex/hooks/",
    "~/.gemini/settings.json",
    "~/.gemini/trustedFolders.json",
    "~/.gemini/hooks/",
    "~/.copilot/settings.json",
    "~/.copilot/config.json",
    "~/.copilot/hooks/",
    "~/.config/opencode/opencode.json",
    "~/.config/opencode/opencode.jsonc",
    "~/.config/opencode/plugin/",
    "~/.config/opencode/plugins/",
    "~/.cursor/hooks.json",
    "~/.cursor/hooks/",
    "~/.local/state/approvald/",
    "~/.config/systemd/user/approvald.service",
    "~/.config/systemd/user/approvald.service.d/",
    "~/.config/systemd/user/default.target.wants/approvald.service",
    "~/Library/LaunchAgents/*approvald*",
];

/// The hosts' managed settings, which are the guard's own files too.
pub const MANAGED: &[&str] = &[
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/etc/github-copilot",
    "/etc/cursor",
    "/Library/Application Support/ClaudeCode",
    "/Library/Application Support/Cursor",
    "/Library/Application Support/GeminiCli",
];

pub const BINARIES: [&str; 3] = ["approvald", "approvald-hook", "approvald-confine"];

pub const PROTECTED: &[&str] = &[
    ".github/workflows/",
    ".github/actions/",
    ".gitlab-ci.yml",
    ".gitlab/ci/",
    ".circleci/",
    ".buildkite/",
    ".forgejo/workflows/",
    ".gitea/workflows/",
    ".woodpecker/",
    ".woodpecker.yml",
    ".drone.yml",
    ".travis.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "Jenkinsfile",
    "CODEOWNERS",
    ".github/CODEOWNERS",
    ".gitlab/CODEOWNERS",
    "docs/CODEOWNERS",
    ".git/hooks/",
    ".git/config",
    ".husky/",
    ".githooks/",
    ".lefthook/",
    ".lefthook-local/",
    "lefthook.{yml,yaml,toml,json,jsonc}",
    ".lefthook.{yml,yaml,toml,json,jsonc}",
    "lefthook-local.{yml,yaml,toml,json,jsonc}",
    ".lefthook-local.{yml,yaml,toml,json,jsonc}",
    ".pre-commit-config.yaml",
    ".simple-git-hooks.{json,js,cjs,mjs}",
    ".overcommit.yml",
    "hk.pkl",
    ".mcp.json",
    ".cursor/mcp.json",
    "**/.env",
    "**/.env.*",
    "**/*.env",
    "**/.envrc",
    "**/.dev.vars",
    "~/.bashrc",
    "~/.bash_profile",
    "~/.bash_login",
    "~/.bash_logout",
    "~/.bash_aliases",
    "~/.profile",
    "~/.zshrc",
    "~/.zshenv",
    "~/.zprofile",
    "~/.zlogin",
    "~/.config/fish/config.fish",
    "~/.config/fish/conf.d/",
    "~/.gitconfig",
    "~/.config/git/config",
    "~/.ssh/",
];

pub const PRIVATE_KEYS: &[&str] = &[
    "**/id_{rsa,dsa,ecdsa,ed25519,ecdsa_sk,ed25519_sk}",
    "**/*.{key,p12,pfx,ppk,jks,keystore}",
    "**/*{key,private}*.pem",
    "~/.ssh/",
    "~/.gnupg/",
];

pub const SECRET: &[&str] = &[
    "**/.env",
    "**/.env.*",
    "**/*.env",
    "**/.envrc",
    "**/.dev.vars",
    "**/.{netrc,pgpass,pypirc,git-credentials}",
    "**/kubeconfig",
    "**/*.tfstate",
    "**/*.tfstate.backup",
    "**/{service-account,serviceAccountKey,*adminsdk}*.json",
    "**/client_secret*.json",
    "**/credentials.json",
    "**/secrets.{json,toml,yml,yaml,auto.tfvars,tfvars}",
    "~/.aws/credentials",
    "~/.aws/sso/",
    "~/.aws/cli/cache/",
    "~/.azure/",
    "~/.config/gcloud/",
    "~/.kube/config",
    "~/.docker/config.json",
    "~/.config/containers/auth.json",
    "~/.config/gh/hosts.yml",
    "~/.config/glab-cli/config.yml",
    "~/.config/git/credentials",
    "~/.config/rclone/rclone.conf",
    "~/.config/sops/age/",
    "~/.config/op/",
    "~/.npmrc",
    "~/.gradle/gradle.properties",
    "~/.composer/auth.json",
    "~/.config/stripe/",
    "~/.wrangler/config/",
    "~/.databrickscfg",
    "~/.dbt/profiles.yml",
    "~/.oci/",
    "~/.gem/credentials",
    "~/.cargo/credentials",
    "~/.cargo/credentials.toml",
    "~/.m2/settings.xml",
    "~/.my.cnf",
    "~/.s3cfg",
    "~/.vault-token",
    "~/.terraformrc",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.fly/config.yml",
    "~/.cache/huggingface/token",
    "~/.password-store/",
    "~/.local/share/keyrings/",
    "~/Library/Cookies/",
    "~/Library/Keychains/",
    "~/Library/Application Support/{sops,Firefox,BraveSoftware,Microsoft Edge,Chromium,1Password,Bitwarden CLI}/",
    "~/Library/Application Support/{com.vercel.cli,doctl,glab-cli,pypoetry}/{auth.*,config.y*ml}",
    "~/Library/Preferences/{.wrangler,netlify}/config*/",
    "~/AppData/Roaming/{gcloud,sops,gnupg,Mozilla,GitHub CLI,postgresql}/",
    "~/AppData/{Local,Roaming}/Microsoft/{Credentials,Vault,Protect}/",
    "~/AppData/Local/{Google,Microsoft}/{Chrome,Edge}/User Data/",
    "~/_netrc",
    "~/.bash_history",
    "~/.zsh_history",
    "~/.mozilla/firefox/",
    "~/.config/google-chrome/",
    "~/.config/chromium/",
    "~/Library/Application Support/Google/Chrome/",
    "~/.claude/.credentials.json",
    "~/.codex/auth.json",
    "~/.gemini/oauth_creds.json",
    "~/.local/share/opencode/auth.json",
];

/// Secrets that lie outside both the worktree and the home.
pub const SYSTEM_SECRET: &[&str] = &[
    "/etc/{shadow,gshadow,master.passwd}",
    "/etc/ssh/*_key",
    "/etc/ssl/private/",
    "/proc/*/environ",
    "/run/secrets/",
    "/private/etc/master.passwd",
    "/private/etc/ssh/*_key",
    "/private/etc/ssl/private/",
    "/private/var/db/dslocal/",
    "/Library/Keychains/",
];

/// Where a name such as `server.key` or `secrets.yml` is no sign of a secret: test data, CI and packages' sources.
pub const PUBLISHED: &[&str] =
    &["**/{fixtures,__fixtures__,testdata}/", ".github/workflows/", "~/.cargo/registry/", "~/go/pkg/mod/"];

const TEMPLATE_MARKS: &[&str] = &["example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"];

/// What `~/.ssh` holds that is no secret.
pub const PUBLIC_SSH: &[&str] = &["known_hosts", "known_hosts.old", "config", "authorized_keys", "allowed_signers"];

/// Folders that a build or a package manager fills. Nothing in them is protected by default, and none is walked.
pub const GENERATED: &[&str] = &[
    "node_modules",
    "target",
    "dist",
    "build",
    "out",
    "coverage",
    "__pycache__",
    "site-packages",
    "venv",
    ".venv",
    ".tox",
    ".next",
    ".nuxt",
    ".turbo",
    ".gradle",
    ".cache",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
];

pub const SCRATCH: &[&str] =
    &["/tmp", "/var/tmp", "/dev/shm", "/var/folders", "/private/tmp", "/private/var/tmp", "/private/var/folders"];

/// Caches, and the hosts' own notes, plans and memory.
pub const HOME_SCRATCH: &[&str] = &[
    "~/.cache/*/",
    "~/Library/Caches/*/",
    "~/.claude/CLAUDE.md",
    "~/.claude/{plans,todos,tasks,teams,agent-memory}/",
    "~/.claude/projects/*/memory/",
    "~/.codex/{memories,plans}/",
    "~/.gemini/GEMINI.md",
    "~/.gemini/tmp/",
    "~/.copilot/session-state/",
    "~/.local/share/opencode/plans/",
    "~/.cursor/plans/",
];

/// Whether the folder of this name in the root belongs to the system.
pub fn is_system(name: &str) -> bool {
    SYSTEM.iter().any(|system| system.eq_ignore_ascii_case(name))
}

const SYSTEM: &[&str] = &[
    "bin",
    "boot",
    "dev",
    "etc",
    "lib",
    "lib32",
    "lib64",
    "nix",
    "opt",
    "proc",
    "root",
    "run",
    "sbin",
    "snap",
    "sys",
    "usr",
    "var",
    "Applications",
    "Library",
    "System",
    "private",
];

/// Other trees without which the system does not run, and those that hold everyone's files.
pub const SYSTEM_TREES: &[&str] = &[
    "/{home,Users,Volumes,mnt,media,srv}",
    "/{home,Users}/*",
    "/usr/{bin,sbin,lib,lib32,lib64,libexec,local,share,include}",
    "/var/lib",
    "/private/{etc,var}",
];

pub const SENSITIVE_IN_HOME: &[&str] =
    &["~/.{ssh,gnupg,aws,azure,kube}/", "~/.config/{systemd,autostart}/", "~/Library/LaunchAgents/"];

/// Names in `/dev` to which writing harms nothing.
pub const HARMLESS_DEVICES: &[&str] =
    &["null", "random", "urandom", "zero", "full", "stdin", "stdout", "stderr", "tty", "fd", "pts", "tcp", "udp"];

/// How the names of disks and memory in `/dev` start.
pub const RAW_DEVICES: &[&str] =
    &["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "dm-", "md", "mapper", "loop", "mem", "kmem", "port"];
