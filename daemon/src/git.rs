//! Git's plumbing, for audits, receipts and anchors.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::Duration;

use anyhow::{bail, ensure};
pub use approvald_core::git::text;
use approvald_core::git::{self, Failure};
use approvald_schema::Time;

/// An audit may walk a long history.
const LOCAL_PATIENCE: Duration = Duration::from_secs(600);

const REMOTE_PATIENCE: Duration = Duration::from_secs(60);

/// What reaching a remote needs of the environment.
const REMOTE_VARIABLES: [&str; 6] =
    ["SSH_AUTH_SOCK", "GIT_SSH_COMMAND", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"];

#[derive(Clone, Debug)]
pub struct Git {
    user_home: PathBuf,
    dir: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl Git {
    pub fn new(user_home: &Path, dir: &Path) -> Self {
        Self { user_home: user_home.into(), dir: dir.into(), variables: Vec::new() }
    }

    pub fn with(mut self, variable: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((variable, value.into()));
        self
    }

    /// At the top of the worktree, if there is one.
    pub fn top(self) -> anyhow::Result<Self> {
        Ok(Self { dir: self.dir.join(self.text(&["rev-parse", "--show-cdup"])?), ..self })
    }

    fn command(&self, args: &[&str]) -> git::Git<'_> {
        git::Git::new(&self.user_home, &self.dir)
            .args(["--literal-pathspecs", "-c", "user.name=approvald", "-c", "user.email=approvald@localhost"])
            .args(args)
            .envs(self.variables.iter().cloned())
            .within(LOCAL_PATIENCE)
    }

    /// Whatever its exit code.
    pub fn attempt(&self, args: &[&str], input: &[u8]) -> anyhow::Result<Output> {
        Ok(self.command(args).input(input).output()?)
    }

    /// The output of a command that must succeed.
    pub fn feed(&self, args: &[&str], input: &[u8]) -> anyhow::Result<Vec<u8>> {
        let Output { status, stdout, stderr } = self.attempt(args, input)?;
        let name = args.first().unwrap_or(&"");
        ensure!(status.success(), "git {name} failed in {}: {}", self.dir.display(), text(&stderr));
        Ok(stdout)
    }

    /// Without its last line end.
    pub fn text(&self, args: &[&str]) -> anyhow::Result<String> {
        self.feed(args, b"").map(|output| text(&output))
    }

    /// `name` is an id, or `COMMIT:PATH`.
    pub fn blob(&self, name: &str) -> anyhow::Result<Vec<u8>> {
        self.feed(&["cat-file", "blob", name], b"")
    }

    /// The id of an object, if there is one by this name.
    pub fn resolve(&self, name: &str) -> anyhow::Result<Option<String>> {
        let output = self.attempt(&["rev-parse", "--quiet", "--verify", "--end-of-options", name], b"")?;
        Ok(output.status.success().then(|| text(&output.stdout)))
    }

    /// Makes a commit whose tree is one file, and returns its id.
    pub fn commit_file(&self, name: &str, content: &[u8], parent: Option<&str>, time: Time) -> anyhow::Result<String> {
        let blob = text(&self.feed(&["hash-object", "-w", "--stdin"], content)?);
        let tree = text(&self.feed(&["mktree"], format!("100644 blob {blob}\t{name}\n").as_bytes())?);
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", name, &tree];
        args.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        let date = format!("@{} +0000", time.0 / 1000);
        self.clone().with("GIT_AUTHOR_DATE", &date).with("GIT_COMMITTER_DATE", &date).text(&args)
    }

    /// Runs a command that talks to a remote, which may never answer.
    pub fn remote(&self, args: &[&str]) -> anyhow::Result<()> {
        let variables = REMOTE_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        match self.command(args).envs(variables).within(REMOTE_PATIENCE).bytes() {
            Ok(_) => Ok(()),
            Err(Failure::TimedOut { .. }) => {
                bail!("the remote did not answer within {} seconds", REMOTE_PATIENCE.as_secs())
            }
            Err(Failure::Failed { complaint, .. }) => bail!("{}", complaint.lines().next().unwrap_or("git failed")),
            Err(failure) => Err(failure.into()),
        }
    }
}
