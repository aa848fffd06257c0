//! Runs a program at a pseudo-terminal, and talks to it as a person would.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus};

use rustix::pty::OpenptFlags;
use rustix::termios::LocalModes;

use crate::sandbox::{eventually, text};

pub struct Terminal {
    child: Child,
    master: File,
    /// Output that no expectation has passed yet.
    unread: Vec<u8>,
}

impl Terminal {
    pub fn run(mut command: Command) -> Self {
        let master = rustix::pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        rustix::pty::unlockpt(&master).unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        let name = rustix::pty::ptsname(&master, []).unwrap();
        let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let side = || rustix::fs::open(&name, flags, rustix::fs::Mode::empty()).unwrap();
        let child = command.env("TERM", "xterm").stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        Self { child, master: master.into(), unread: Vec::new() }
    }

    /// Waits for `words`, and returns the output up to their end.
    #[track_caller]
    pub fn expect(&mut self, words: &str) -> String {
        eventually(&format!("the terminal shows {words:?}"), || {
            _ = self.master.read_to_end(&mut self.unread);
            let at = self.unread.windows(words.len()).position(|window| window == words.as_bytes())?;
            Some(text(self.unread.drain(..at + words.len()).as_slice()))
        })
    }

    pub fn type_in(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn answer(&mut self, prompt: &str, line: &str) {
        self.expect(prompt);
        self.type_in(&format!("{line}\n"));
    }

    /// The echo must be off by the time that the prompt shows.
    #[track_caller]
    pub fn answer_secret(&mut self, prompt: &str, line: &str) {
        self.expect(prompt);
        assert!(!rustix::termios::tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ECHO));
        self.type_in(&format!("{line}\n"));
    }

    /// All that is still unread once the program has exited.
    pub fn output(mut self) -> String {
        self.wait();
        _ = self.master.read_to_end(&mut self.unread);
        text(&self.unread)
    }

    pub fn finish(mut self) -> ExitStatus {
        self.wait()
    }

    fn wait(&mut self) -> ExitStatus {
        eventually("the program exits", || {
            _ = self.master.read_to_end(&mut self.unread);
            self.child.try_wait().unwrap()
        })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the terminal last showed:\n{}", text(&self.unread));
        }
    }
}
