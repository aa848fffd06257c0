//! The setting by which Claude Code starts the wrapper, and the settings that take it away.

use std::path::Path;

use approvald_schema::event::Host;
use serde_json::Value;

use super::{Document, Installed, Kind, same_file};
use crate::Home;
use crate::confinement::{self, CLAUDE_PREFIX};

impl Document {
    /// What this file has Claude Code start each shell call through, if it says.
    pub fn shell_prefix(&self) -> Option<&Value> {
        self.value.get("env")?.get(CLAUDE_PREFIX).filter(|_| self.kind == Kind::Claude)
    }

    /// How this file, at `path`, keeps the wrapper from Claude Code's calls, if it does.
    pub fn unwraps(&self, home: &Home, path: &Path) -> Option<String> {
        let installed = Installed::read(home).ok().flatten().filter(|installed| installed.confines(Host::Claude))?;
        let holds_it = installed.hosts.iter().any(|one| one.host == Host::Claude && same_file(&one.file, path));
        match self.shell_prefix() {
            Some(prefix) if prefix.as_str().map(Path::new) == Some(&confinement::wrapper_link(home)) => None,
            Some(_) => Some(format!("it sets `{CLAUDE_PREFIX}`, so that shell calls are not confined")),
            None => holds_it.then(|| format!("it removes `{CLAUDE_PREFIX}`, so that shell calls are not confined")),
        }
    }
}

/// How the change from `before` to `after` of the file at `path` takes the wrapper away, if it does.
pub fn removes_wrapper(home: &Home, path: &Path, before: Option<&[u8]>, after: Option<&[u8]>) -> Option<String> {
    let kind = Kind::of(path).or_else(|| Kind::of_content(before?)).filter(|kind| *kind == Kind::Claude)?;
    let unwraps = |bytes: Option<&[u8]>| Document::parse(kind, bytes.unwrap_or_default()).ok()?.unwraps(home, path);
    unwraps(after).filter(|_| unwraps(before).is_none())
}
