//! The smallest change that a person can approve.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Bytes;

/// A file's type and permission bits, as in `st_mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Mode(pub u32);

impl Mode {
    pub const FILE: Self = Self(0o100_644);
    pub const EXECUTABLE: Self = Self(0o100_755);
    pub const SYMLINK: Self = Self(0o120_000);

    /// The nearest of the three modes that git records, which is all that is known of a file before it is created.
    pub fn git(self) -> Self {
        match self.0 {
            mode if mode & 0o170_000 == Self::SYMLINK.0 => Self::SYMLINK,
            mode if mode & 0o100 != 0 => Self::EXECUTABLE,
            _ => Self::FILE,
        }
    }
}

/// What is at a path. A symlink's bytes are its target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileData {
    pub bytes: Vec<u8>,
    pub mode: Mode,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hunk {
    /// Absolute, with symlinks resolved.
    pub path: String,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Change {
    Lines(Lines),
    Create {
        content: Bytes,
        mode: Mode,
    },
    Delete {
        content: Bytes,
        mode: Mode,
    },
    /// Moves the file, with whichever of its other hunks are applied, to an absolute path where nothing is.
    Rename {
        to: String,
    },
    Mode {
        from: Mode,
        to: Mode,
    },
}

/// Whole lines replaced. `before`, `removed` and `after`, joined, are the anchor: it occurs once in the base file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lines {
    /// The number in the base file of the first line after `before`. For display; only the anchor places a hunk.
    pub line: usize,
    pub before: Bytes,
    pub removed: Bytes,
    pub added: Bytes,
    pub after: Bytes,
}

impl Lines {
    /// Where `removed` lies in `file`, if the anchor matches whole lines there exactly once.
    pub fn locate(&self, file: &[u8]) -> Option<std::ops::Range<usize>> {
        let start = find_once(file, &[&*self.before, &self.removed, &self.after].concat())? + self.before.len();
        Some(start..start + self.removed.len())
    }

    /// With at most this many lines of context above and below.
    pub fn narrowed(&self, above: usize, below: usize) -> Self {
        let lines = |bytes| <[u8]>::split_inclusive(bytes, |byte| *byte == b'\n').collect::<Vec<_>>();
        let (before, after) = (lines(&self.before), lines(&self.after));
        Self {
            before: Bytes(before[before.len().saturating_sub(above)..].concat()),
            after: Bytes(after[..below.min(after.len())].concat()),
            ..self.clone()
        }
    }
}

/// The offset of `anchor` in `file`, if it covers whole lines at exactly one place. Matches may overlap.
pub fn find_once(file: &[u8], anchor: &[u8]) -> Option<usize> {
    if anchor.is_empty() {
        return file.is_empty().then_some(0);
    }
    if !anchor.ends_with(b"\n") {
        let head = file.strip_suffix(anchor)?;
        return (head.is_empty() || head.ends_with(b"\n")).then_some(head.len());
    }
    let needle = [b"\n", anchor].concat();
    let finder = memchr::memmem::Finder::new(&needle);
    let next = |from: usize| Some(from + finder.find(file.get(from..)?)? + 1);
    let first = if file.starts_with(anchor) { 0 } else { next(0)? };
    next(first).is_none().then_some(first)
}

/// `file` with all of `changes` made, unless one does not fit or two overlap. A rename changes nothing here.
pub fn apply<'a>(file: Option<&FileData>, changes: impl IntoIterator<Item = &'a Change>) -> Option<Option<FileData>> {
    let mut result = file.cloned();
    let mut edits = Vec::new();
    for change in changes {
        match (change, file) {
            (Change::Lines(lines), Some(file)) => edits.push((lines.locate(&file.bytes)?, &lines.added)),
            (Change::Create { content, mode }, None) if result.is_none() => {
                result = Some(FileData { bytes: content.to_vec(), mode: *mode });
            }
            (Change::Delete { content, mode }, Some(file))
                if file.bytes == **content && file.mode.git() == mode.git() =>
            {
                result = None;
            }
            (Change::Mode { from, to }, Some(file)) if file.mode == *from => result.as_mut()?.mode = *to,
            (Change::Rename { .. }, Some(_)) => {}
            _ => return None,
        }
    }
    if let Some(file) = file.filter(|_| !edits.is_empty()) {
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut bytes, mut done) = (Vec::new(), 0);
        for (range, added) in edits {
            bytes.extend_from_slice(file.bytes.get(done..range.start)?);
            bytes.extend_from_slice(added);
            done = range.end;
        }
        bytes.extend_from_slice(file.bytes.get(done..)?);
        result.as_mut()?.bytes = bytes;
    }
    Some(result)
}
