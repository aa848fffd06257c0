//! A panic in any thread ends the daemon.
//!
//! One that went on without, say, its tree guard would look healthy and check nothing. One that has ended denies gated
//! calls with the cause, and its service manager starts another, which recovers as after a kill.

use approvald_core::Home;

/// `EX_SOFTWARE`.
const EXIT_CODE: i32 = 70;

pub fn exit_on_panic(home: Home) {
    std::panic::set_hook(Box::new(move |panic| {
        if approvald_classifier::read::is_parsing() {
            return tracing::warn!("the shell parser failed, so the call asks");
        }
        let thread = std::thread::current();
        let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
        // Without the message, which may quote a secret, since agents are told this.
        let word = format!("it crashed{place}, in its thread {:?}", thread.name().unwrap_or_default());
        _ = std::fs::write(home.failure(), &word);
        tracing::error!("{word}: {}", crate::text::mask(panic.payload_as_str().unwrap_or_default()));
        std::process::exit(EXIT_CODE);
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The test runs itself as a child process, in which this names the home.
    const CHILD: &str = "APPROVALD_TEST_PANIC_HOME";

    #[test]
    fn a_panic_in_one_thread_ends_the_process_and_leaves_word() {
        if let Some(dir) = std::env::var_os(CHILD) {
            exit_on_panic(Home::new(dir));
            _ = std::thread::Builder::new().name("tree guard".into()).spawn(|| panic!("a bug")).unwrap().join();
            return;
        }
        let home = tempfile::tempdir().unwrap();
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let output = child.arg("a_panic_in_one_thread").env(CHILD, home.path()).output().unwrap();
        assert_eq!(output.status.code(), Some(EXIT_CODE));
        let word = std::fs::read_to_string(Home::new(home.path()).failure()).unwrap();
        assert!(word.starts_with("it crashed at") && word.contains("tree guard"), "{word}");
    }
}
