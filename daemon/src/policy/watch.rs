//! Takes in `config.toml` when it is saved, with no agent at work to bring the change to light.

use std::sync::{Weak, mpsc};
use std::time::Duration;

use approvald_core::Home;
use notify::event::EventKindMask;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::Policies;

/// An editor may empty the file and then fill it. Only what it holds after this much quiet is read.
const SETTLE: Duration = Duration::from_millis(50);

/// Watches until the watcher is dropped. The folder is watched because an editor replaces the file.
pub fn start(home: &Home, policies: Weak<Policies>) -> anyhow::Result<RecommendedWatcher> {
    let (sender, saves) = mpsc::channel();
    let name = home.config().file_name().map(ToOwned::to_owned);
    let handler = move |event: notify::Result<notify::Event>| {
        let concerns = |event: notify::Event| {
            let named = event.paths.iter().any(|path| path.file_name() == name.as_deref());
            event.need_rescan() || named
        };
        if event.map_or(true, concerns) {
            _ = sender.send(());
        }
    };
    // The log lies in this folder too, and each page written to it would wake the watcher. Linux can report the
    // closing of a written file instead.
    let kinds = match cfg!(target_os = "linux") {
        true => (EventKindMask::CORE - EventKindMask::MODIFY_DATA) | EventKindMask::ACCESS_CLOSE,
        false => EventKindMask::CORE,
    };
    let mut watcher = RecommendedWatcher::new(handler, notify::Config::default().with_event_kinds(kinds))?;
    watcher.watch(home.dir(), RecursiveMode::NonRecursive)?;
    std::thread::Builder::new().name("policy".to_owned()).spawn(move || {
        while saves.recv().is_ok() {
            while saves.recv_timeout(SETTLE).is_ok() {}
            policies.upgrade().inspect(|policies| _ = policies.shared());
        }
    })?;
    Ok(watcher)
}
