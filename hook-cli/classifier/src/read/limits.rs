//! Bounds on the work of reading one call. Past any of them the call is unreadable, and asks.

use std::time::Duration;

/// Bytes in a command.
pub const COMMAND_BYTES: usize = 1 << 20;
/// Bytes in a local script, package file or makefile. A longer one is run unread, like any unknown program.
pub const SCRIPT_BYTES: u64 = 256 << 10;
/// Levels of substitutions, groups, wrappers and function calls inside one another.
pub const NESTING: usize = 48;
/// Brackets that are open at once, those in quotes and here-documents included.
pub const BRACKETS: usize = 1_000;
/// Steps of the parser on one piece of source: about one for each word, and three more for each command.
pub const TOKENS: usize = 50_000;
/// The wait for the parser, on source with many brackets.
pub const PARSE_TIME: Duration = Duration::from_secs(10);
/// Scripts and recipes that are followed into one another.
pub const SCRIPT_DEPTH: usize = 3;
/// Simple commands evaluated, counting each turn of a loop and each path through a chain.
pub const STEPS: usize = 20_000;
/// Bytes parsed, expanded and recorded in all.
pub const WORK_BYTES: usize = 32 << 20;
/// Words that one word expands to by braces. A glob with more matches stands for an unknown path.
pub const FIELDS: usize = 20_000;
/// Variables, and functions, that one shell holds.
pub const NAMES: usize = 1_000;

// Past the bounds below, reading goes on with less precision.

/// Paths through a command that are kept apart. More are joined, and what differs between them becomes unknown.
pub const WORLDS: usize = 12;
/// Turns of a `for` loop that are followed one by one. A longer list is followed once, for all its words together.
pub const TURNS: usize = 64;
/// Folder entries looked at to see what a `find` or `**` matches.
pub const WALK: usize = 20_000;
/// Times that git is asked what a command would lose. After that, the worst is assumed.
pub const GIT_STARTS: usize = 16;

/// What is left of [`STEPS`] and [`WORK_BYTES`].
#[derive(Debug)]
pub struct Budget {
    steps: usize,
    bytes: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { steps: STEPS, bytes: WORK_BYTES }
    }
}

impl Budget {
    /// Whether there was a step left to take.
    pub fn step(&mut self) -> bool {
        self.steps = self.steps.saturating_sub(1);
        !self.is_spent()
    }

    /// Whether there were that many bytes left.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_sub(bytes);
        !self.is_spent()
    }

    pub fn exhaust(&mut self) {
        self.steps = 0;
    }

    pub fn is_spent(&self) -> bool {
        self.steps == 0 || self.bytes == 0
    }
}
