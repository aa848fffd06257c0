//! Runs git so that neither the caller's environment nor the repository's hooks choose what runs, and so that a
//! filter or a dead mount cannot hold the caller for ever.

use std::ffi::OsStr;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Output, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Signal};

use crate::Home;

/// How long git may take, unless [`Git::within`] says otherwise.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// How much of what git complains of is kept.
const MAX_COMPLAINT: usize = 16 << 10;

/// A project can set the hook's `PATH`, so git is looked for only where setup found it, and then here.
const SEARCH: &str = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin:/run/current-system/sw/bin";

/// The link to the git that setup found.
static RECORDED: OnceLock<PathBuf> = OnceLock::new();

static HAS_RUN: AtomicBool = AtomicBool::new(false);

/// Whether this process has started a [`Git`].
pub fn has_run() -> bool {
    HAS_RUN.load(Ordering::Relaxed)
}

/// Has this process run the git that is recorded in `home`. Call it once, at the start.
pub fn use_recorded(home: &Home) {
    RECORDED.get_or_init(|| home.git());
}

/// The git that is run. The record is read each time, so a running daemon follows a new setup.
pub fn program() -> PathBuf {
    let recorded = RECORDED.get().and_then(|link| std::fs::read_link(link).ok());
    let usual = std::env::split_paths(SEARCH).map(|dir| dir.join("git"));
    // Given a bare name and another `PATH`, std would fork, which copies the caller's page tables.
    recorded.into_iter().chain(usual).find(|program| program.is_file()).unwrap_or_else(|| "git".into())
}

/// The bare command, which has no time limit: prefer [`Git`].
///
/// `user_home` is where git finds the user's own configuration, such as their ignore rules.
pub fn command(user_home: &Path, dir: &Path) -> Command {
    command_of(&program(), user_home, dir)
}

fn command_of(program: &Path, user_home: &Path, dir: &Path) -> Command {
    // Filters such as git-lfs are as a rule installed beside git.
    let beside = program.parent().filter(|folder| folder.is_absolute()).map(Path::to_owned);
    let path = std::env::join_paths(beside.into_iter().chain(std::env::split_paths(SEARCH)));
    let mut git = Command::new(program);
    git.env_clear().env("PATH", path.unwrap_or_else(|_| SEARCH.into())).env("HOME", user_home).env("LC_ALL", "C");
    git.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0").env("GIT_NO_LAZY_FETCH", "1");
    git.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "--no-replace-objects", "-C"]).arg(dir);
    git.stdin(Stdio::null());
    git
}

/// Git gave no answer. That says nothing about the repository.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot run git ({0}); is it installed?")]
    NotStarted(io::Error),
    #[error("git did not answer within {} seconds in {}", .patience.as_secs(), .dir.display())]
    TimedOut { dir: PathBuf, patience: Duration },
    /// It was killed, or its exit code is none that the question allows.
    #[error("git failed in {} ({status}): {complaint}", .dir.display())]
    Failed { dir: PathBuf, status: ExitStatus, complaint: String },
    #[error("git's answer could not be taken: {0}")]
    Io(#[from] io::Error),
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        let timed_out = matches!(failure, Failure::TimedOut { .. });
        Self::new(if timed_out { io::ErrorKind::TimedOut } else { io::ErrorKind::Other }, failure)
    }
}

/// One run of git. When its time is up, it is killed with all that it started.
#[must_use]
pub struct Git<'a> {
    command: Command,
    dir: &'a Path,
    input: &'a [u8],
    patience: Duration,
}

impl<'a> Git<'a> {
    /// `user_home` is where git finds the user's own configuration.
    pub fn new(user_home: &Path, dir: &'a Path) -> Self {
        Self::of(&program(), user_home, dir)
    }

    /// With another git than the recorded one.
    pub fn of(program: &Path, user_home: &Path, dir: &'a Path) -> Self {
        Self { command: command_of(program, user_home, dir), dir, input: b"", patience: PATIENCE }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.command.envs(variables);
        self
    }

    pub fn input(self, input: &'a [u8]) -> Self {
        Self { input, ..self }
    }

    pub fn within(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// The output of a command that must succeed.
    pub fn bytes(self) -> Result<Vec<u8>, Failure> {
        self.stream(read_all)
    }

    /// Like [`Self::bytes`], without the last line end.
    pub fn text(self) -> Result<String, Failure> {
        self.bytes().map(|bytes| text(&bytes))
    }

    /// For a command whose exit code 1 means "no", such as `rev-parse --verify --quiet`. That alone gives `None`.
    pub fn ask(self) -> Result<Option<Vec<u8>>, Failure> {
        let dir = self.dir;
        let Output { status, stdout, stderr } = self.output()?;
        match status.code() {
            Some(0) => Ok(Some(stdout)),
            Some(1) => Ok(None),
            _ => Err(Failure::Failed { dir: dir.into(), status, complaint: text(&stderr) }),
        }
    }

    /// For a caller that reads the exit code itself.
    pub fn output(self) -> Result<Output, Failure> {
        let dir = self.dir;
        let (stdout, status, stderr) = self.run(read_all)?;
        match status.code() {
            Some(_) => Ok(Output { status, stdout, stderr }),
            None => Err(Failure::Failed { dir: dir.into(), status, complaint: text(&stderr) }),
        }
    }

    /// Hands `take` the output, as it comes, of a command that must succeed. If `take` stops early, git fails.
    pub fn stream<T>(self, take: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T, Failure> {
        let dir = self.dir;
        match self.run(take)? {
            (taken, status, _) if status.success() => Ok(taken),
            (_, status, stderr) => Err(Failure::Failed { dir: dir.into(), status, complaint: text(&stderr) }),
        }
    }

    fn run<T>(
        mut self,
        take: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<(T, ExitStatus, Vec<u8>), Failure> {
        HAS_RUN.store(true, Ordering::Relaxed);
        if !self.input.is_empty() {
            let mut file = tempfile::tempfile()?;
            file.write_all(self.input)?;
            file.rewind()?;
            self.command.stdin(file);
        }
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = self.command.spawn().map_err(Failure::NotStarted)?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let mut git =
            Started { child, stdout, stderr, complaint: Vec::new(), deadline: Instant::now() + self.patience };
        match take(&mut git).and_then(|taken| Ok((taken, git.wait()?))) {
            Ok((taken, status)) => Ok((taken, status, std::mem::take(&mut git.complaint))),
            Err(_) if Instant::now() >= git.deadline => {
                Err(Failure::TimedOut { dir: self.dir.into(), patience: self.patience })
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// What git printed, without its last line end.
pub fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}

fn read_all(output: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    output.read_to_end(&mut bytes).map(|_| bytes)
}

/// A running git. Reading from it gives its output, and fails at the deadline.
struct Started {
    child: Child,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    complaint: Vec<u8>,
    deadline: Instant,
}

impl Started {
    fn time_left(&self) -> io::Result<Duration> {
        self.deadline.checked_duration_since(Instant::now()).ok_or_else(|| io::ErrorKind::TimedOut.into())
    }

    /// Waits until git says something, takes in any complaint, and tells whether there is output to read.
    fn listen(&mut self, longest: Duration) -> io::Result<bool> {
        let mut pipes: Vec<PollFd<'_>> = self.stdout.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        pipes.extend(self.stderr.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        match rustix::event::poll(&mut pipes, Some(&Timespec::try_from(longest).map_err(io::Error::other)?)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
        let is_ready = |pipe: Option<&PollFd<'_>>| pipe.is_some_and(|pipe| !pipe.revents().is_empty());
        let (has_output, complains) = (self.stdout.is_some() && is_ready(pipes.first()), is_ready(pipes.last()));
        if let Some(stderr) = self.stderr.as_mut().filter(|_| complains) {
            let mut said = [0; MAX_COMPLAINT];
            match stderr.read(&mut said)? {
                0 => self.stderr = None,
                count => self.complaint.extend(&said[..count.min(MAX_COMPLAINT - self.complaint.len())]),
            }
        }
        Ok(has_output)
    }

    /// The end of the complaints is no sign to wait for, since an ssh that git started may keep that pipe open.
    fn wait(&mut self) -> io::Result<ExitStatus> {
        self.stdout = None;
        let mut pause = Duration::from_micros(20);
        loop {
            if let Some(status) = self.child.try_wait()? {
                self.listen(Duration::ZERO)?;
                return Ok(status);
            }
            self.listen(pause.min(self.time_left()?))?;
            pause = (pause * 2).min(Duration::from_millis(20));
        }
    }
}

impl Read for Started {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.listen(self.time_left()?)? {}
        self.stdout.as_mut().map_or(Ok(0), |stdout| stdout.read(buffer))
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        // Until git has been waited for, no other group can have its number.
        if matches!(self.child.try_wait(), Ok(None)) {
            _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            _ = self.child.wait();
        }
    }
}

#[cfg(test)]
mod tests {
    use approvald_fixture::Fixture;

    use super::*;

    #[test]
    fn a_no_is_an_answer_and_a_failure_is_not() {
        let fixture = Fixture::clean();
        let resolve = |dir, name| Git::new(&fixture.home, dir).args(["rev-parse", "--verify", "--quiet", name]).ask();
        assert_eq!(resolve(&fixture.project, "HEAD").unwrap(), Some(fixture.sh("git rev-parse HEAD").into_bytes()));
        assert_eq!(resolve(&fixture.project, "nothing").unwrap(), None);
        let failure = resolve(&fixture.home.join("gone"), "HEAD").unwrap_err();
        assert!(matches!(&failure, Failure::Failed { complaint, .. } if complaint.contains("gone")), "{failure}");
    }

    #[test]
    fn much_input_output_and_complaining_do_not_block_each_other() {
        let (fixture, input) = (Fixture::clean(), vec![b'a'; 1 << 20]);
        let git = Git::new(&fixture.home, &fixture.project).args(["-c", "alias.both=!tee /dev/stderr", "both"]);
        let output = git.input(&input).output().unwrap();
        assert_eq!((output.stdout.len(), output.stderr.len()), (input.len(), MAX_COMPLAINT));
    }

    #[test]
    fn a_git_that_hangs_is_ended_with_what_it_started() {
        let fixture = Fixture::clean();
        fixture.sh("mkfifo held");
        let held = fixture.project.join("held");
        // Reading the pipe ends only when the `sleep` that holds it has died.
        let reader = std::thread::spawn(|| std::fs::read(held));
        let git = Git::new(&fixture.home, &fixture.project).args(["-c", "alias.hang=!sleep 600 > held", "hang"]);
        assert!(matches!(git.within(Duration::from_secs(2)).bytes(), Err(Failure::TimedOut { .. })));
        fixture.sh(": <> held");
        reader.join().unwrap().unwrap();
    }
}
