//! One thing that a part does, before it has a verdict.

use std::path::{Path, PathBuf};

use approvald_schema::assessment::{FileUse, Ground, Level, Verdict};
use approvald_schema::config::Class;
use approvald_schema::standing::Access;

pub const OWN_FILES: &str = "the guard's own files";
pub const HOLD: &str = "unsettled change";

pub struct Concern {
    pub level: Level,
    pub what: String,
    pub basis: Basis,
    pub cover: Cover,
    /// The one file that it reads or edits, if an allowance may cover that.
    pub file: Option<FileUse>,
    /// The rule on a path that lets it pass where it would ask.
    pub allowed_by: Option<String>,
}

pub enum Basis {
    /// The profile decides. `by` is the pattern that put it in the class.
    Class {
        class: Class,
        by: Option<String>,
    },
    Fixed {
        verdict: Verdict,
        source: String,
        ground: Ground,
    },
}

/// What can turn its asking into passing.
pub enum Cover {
    /// An elevation, or any allow that matches the part.
    Any,
    /// An elevation, or an allow if the program itself changes this path, and no redirection does.
    Argument(PathBuf),
    /// An elevation, or an allow whose pattern spells this path.
    Spelled(PathBuf),
    Never,
}

impl Concern {
    pub fn of(class: Class, what: impl Into<String>) -> Self {
        use Class::*;
        let level = match class {
            ReadWorkspace | ReadScratch | ReadExternal | ReadSensitive | WriteScratch => Level::Low,
            WriteWorkspace | Run | GitWrite | GitRebase | GitStash | GitAmend | RemoteWrite => Level::Medium,
            _ => Level::High,
        };
        let basis = Basis::Class { class, by: None };
        Self { level, what: what.into(), basis, cover: Cover::Any, file: None, allowed_by: None }
    }

    pub fn fixed(verdict: Verdict, level: Level, what: impl Into<String>, source: impl Into<String>) -> Self {
        Self {
            level,
            what: what.into(),
            basis: Basis::Fixed { verdict, source: source.into(), ground: Ground::Firm },
            cover: Cover::Never,
            file: None,
            allowed_by: None,
        }
    }

    pub fn always_asks(what: impl Into<String>, source: impl Into<String>) -> Self {
        Self::fixed(Verdict::Ask, Level::High, what, source)
    }

    pub fn critical(what: impl Into<String>) -> Self {
        Self::fixed(Verdict::Refuse, Level::Critical, what, "critical")
    }

    pub fn by(mut self, pattern: String) -> Self {
        if let Basis::Class { by, .. } = &mut self.basis {
            *by = Some(pattern);
        }
        self
    }

    pub fn on(mut self, given: Ground) -> Self {
        if let Basis::Fixed { ground, .. } = &mut self.basis {
            *ground = given;
        }
        self
    }

    pub fn using(self, path: &Path, access: Access) -> Self {
        Self { file: path.to_str().map(|path| FileUse { path: path.to_owned(), access }), ..self }
    }

    pub fn level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    pub fn allowed_by(self, allowed_by: Option<String>) -> Self {
        Self { allowed_by, ..self }
    }

    pub fn cover(self, cover: Cover) -> Self {
        Self { cover, ..self }
    }
}
