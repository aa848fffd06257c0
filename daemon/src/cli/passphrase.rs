//! Asks for a secret at the terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;

use rustix::termios::{self, LocalModes, OptionalActions};

/// The echo goes off before the question appears, and nothing that was typed is thrown away.
pub fn ask(question: &str) -> io::Result<String> {
    let terminal = match io::stdin().is_terminal() {
        true => File::from(io::stdin().as_fd().try_clone_to_owned()?),
        false => File::open("/dev/tty")?,
    };
    let usual = termios::tcgetattr(&terminal)?;
    let mut silent = usual.clone();
    silent.local_modes.remove(LocalModes::ECHO);
    termios::tcsetattr(&terminal, OptionalActions::Now, &silent)?;
    let line = write!(io::stderr(), "{question}").and_then(|()| read_line(&terminal));
    termios::tcsetattr(&terminal, OptionalActions::Now, &usual)?;
    writeln!(io::stderr())?;
    line
}

/// A byte at a time, so that the keys for the next question stay where they are.
fn read_line(mut terminal: impl Read) -> io::Result<String> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    while terminal.read(&mut byte)? == 1 && byte != *b"\n" {
        line.extend(byte);
    }
    let line = String::from_utf8(line).map_err(|_| io::Error::other("what was typed is not UTF-8"))?;
    Ok(line.trim_end_matches('\r').to_owned())
}
