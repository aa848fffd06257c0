//! Git's plumbing, for audits, receipts and anchors.

use std::ffi::OsString;
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use approvald_schema::Time;
use rustix::process::{Pid, Signal};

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

    fn command(&self, args: &[&str]) -> Command {
        let mut git = approvald_core::git::command(&self.user_home, &self.dir);
        git.args(["--literal-pathspecs", "-c", "user.name=approvald", "-c", "user.email=approvald@localhost"])
            .args(args);
        git.envs(self.variables.iter().cloned());
        git
    }

    /// Whatever its exit code.
    pub fn attempt(&self, args: &[&str], input: &[u8]) -> anyhow::Result<Output> {
        let mut git = self.command(args);
        if !input.is_empty() {
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind()?;
            git.stdin(file);
        }
        git.output().context("cannot run git; is it installed?")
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
        let mut errors = tempfile::tempfile()?;
        let mut git = self.command(args);
        git.envs(REMOTE_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        git.stdout(Stdio::null()).stderr(errors.try_clone()?).process_group(0);
        let (mut git, deadline) =
            (git.spawn().context("cannot run git; is it installed?")?, Instant::now() + REMOTE_PATIENCE);
        while git.try_wait()?.is_none() {
            if Instant::now() > deadline {
                _ = rustix::process::kill_process_group(Pid::from_child(&git), Signal::KILL);
                git.wait()?;
                bail!("the remote did not answer within {} seconds", REMOTE_PATIENCE.as_secs());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        let mut said = Vec::new();
        errors.rewind()?;
        errors.read_to_end(&mut said)?;
        ensure!(git.wait()?.success(), "{}", text(&said).lines().next().unwrap_or("git failed"));
        Ok(())
    }
}

pub fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}
