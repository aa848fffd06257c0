//! A notification on this machine's desktop. Text reaches the programs as arguments, never as a script.

use std::collections::HashMap;
use std::io::{self, Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use approvald_schema::config::Detail;
use parking_lot::Mutex;

use super::courier::{Ring, Route};
use super::desk::Desk;
use super::failure::Failure;
use super::http::PATIENCE;
use super::notice::{Notice, clip};
use crate::card::Card;
use crate::text::escape;

const SERVICE: &str = "org.freedesktop.Notifications";

/// Holds the ids that the desktop gave. They are not stored, since after a new login they name others' notifications.
#[derive(Default)]
pub struct Desktop(Mutex<HashMap<String, u32>>);

impl Route for Desktop {
    fn ring(&self, _: &Desk, cards: &[Card], rung: &mut Vec<Ring>) -> Result<(), Failure> {
        let notice = Notice::of(cards, Detail::Headline);
        if let Some(id) = show(&notice)? {
            self.0.lock().insert(notice.tag, id);
        }
        rung.push(Ring::of(cards));
        Ok(())
    }

    fn withdraw(&self, _: &Desk, ring: &Ring) -> Result<(), Failure> {
        let Some(id) = self.0.lock().remove(&ring.tag()) else { return Ok(()) };
        let mut close = Command::new("gdbus");
        close.args(["call", "--session", "--dest", SERVICE, "--object-path", "/org/freedesktop/Notifications"]);
        // It fails for a notification that has gone by itself.
        _ = run(close.args(["--method", &format!("{SERVICE}.CloseNotification"), &id.to_string()]));
        Ok(())
    }

    fn test(&self, _: &Desk, _: Duration) -> Result<String, Failure> {
        show(&Notice::test()).map(|_| "handed to the desktop".to_owned())
    }
}

/// The notification's id, where the desktop tells it.
fn show(notice: &Notice) -> Result<Option<u32>, Failure> {
    if cfg!(target_os = "macos") {
        return run(&mut osascript(notice)).map(|_| None);
    }
    // libnotify has had `--print-id` only since 0.7.10.
    let printed = run(&mut notify_send(notice, &["--print-id"])).or_else(|_| run(&mut notify_send(notice, &[])))?;
    Ok(printed.trim().parse().ok())
}

fn osascript(Notice { title, body, .. }: &Notice) -> Command {
    let mut command = Command::new("osascript");
    let display = "display notification (item 2 of argv) with title (item 1 of argv)";
    command.args(["-e", "on run argv", "-e", display, "-e", "end run", "--", title, body]);
    command
}

fn notify_send(Notice { title, body, .. }: &Notice, flags: &[&str]) -> Command {
    // notify-send expands backslash escapes in the body, and the desktop then reads it as markup.
    let body = body.replace('\\', r"\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut command = Command::new("notify-send");
    command.arg("--app-name=approvald").args(flags).args(["--", title, &body]);
    command
}

/// All that the program printed.
fn run(command: &mut Command) -> Result<String, Failure> {
    let program = command.get_program().display().to_string();
    let mut attempt = || -> io::Result<String> {
        // A file, since a process that the program leaves behind would hold a pipe open.
        let mut output = tempfile::tempfile()?;
        let mut child = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?;
        let deadline = Instant::now() + PATIENCE;
        while child.try_wait()?.is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        child.kill()?;
        let (status, mut printed) = (child.wait()?, Vec::new());
        output.rewind()?;
        output.take(4096).read_to_end(&mut printed)?;
        let printed = String::from_utf8_lossy(&printed).trim().to_owned();
        if status.success() { Ok(printed) } else { Err(io::Error::other(format!("{status}: {printed}"))) }
    };
    attempt().map_err(|error| {
        Failure::new(match error.kind() {
            io::ErrorKind::NotFound => format!("{program} is not installed; libnotify's package has it"),
            _ => format!("{program} failed ({})", clip(&escape(&error.to_string()), 200)),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_no_part_of_the_applescript() {
        let body = r#"x" & (do shell script "reboot") & ""#;
        let command = osascript(&Notice { body: body.to_owned(), ..Notice::test() });
        let arguments: Vec<_> = command.get_args().map(|argument| argument.to_str().unwrap()).collect();
        let (script, data) = arguments.split_at(arguments.iter().position(|argument| *argument == "--").unwrap());
        assert!(!script.concat().contains("reboot"));
        assert_eq!(data[2], body);
    }
}
