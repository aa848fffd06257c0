//! Follows a command along every path that it can take, without running anything.

mod braces;
mod builtins;
mod command;
mod control;
mod expand;
mod mistakes;
mod parameters;
mod redirect;
mod setting;
mod world;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use approvald_schema::Digest;
use approvald_schema::effect::{Effect, Hazard, Part};

pub use parameters::is_secret_name;
pub use world::{Elsewhere, Status, World};

use super::disk::Disk;
use super::holes::{Holes, UNKNOWN, disarmed};
use super::limits::{Budget, GIT_STARTS, NESTING};
use super::syntax;
use crate::{Live, Machine};

/// The reading of one call.
pub struct Shell<'m> {
    pub disk: Disk<'m>,
    pub is_secret: &'m dyn Fn(&Path) -> bool,
    pub live: &'m dyn Live,
    /// The folder that the call starts in.
    pub start_dir: PathBuf,
    pub holes: Holes,
    pub budget: Budget,
    pub parts: Vec<Part>,
    /// What the next command would read from its standard input, if the command line supplies it.
    pub stdin: Option<Rc<str>>,
    /// What the command has opened for reading on other descriptors.
    descriptors: BTreeMap<i32, String>,
    /// The secret dotenv files whose variables the command has set.
    pub dotenvs: Vec<PathBuf>,
    /// The shell prints each command as it runs it.
    pub traces: bool,
    /// The command starts something in the background.
    pub has_background: bool,
    /// The command has asked a server on this machine to make something.
    pub has_posted: bool,
    /// The script, recipe or wrapper being read.
    pub within: Option<String>,
    /// How many local scripts and recipes deep the reading is. In those, tests of known values are decided, so that
    /// only the branch that the arguments choose counts, and what cannot be read is merely an unknown program.
    pub script_depth: usize,
    /// What the command has set in git's configuration, each as `key=value`.
    pub git_settings: Vec<String>,
    git_starts: Cell<usize>,
    /// The last standard input that a part had, with its digest and whether all of it is known.
    last_input: Option<(Rc<str>, (Digest, bool))>,
    /// The operator before the next command.
    after: Option<&'static str>,
    depth: usize,
    /// How many pipelines and background jobs enclose the current command.
    forks: usize,
    /// The functions being run, each with the value that `forks` had when it was called.
    calls: Vec<(String, usize)>,
}

impl<'m> Shell<'m> {
    pub fn new(
        machine: &'m dyn Machine,
        is_secret: &'m dyn Fn(&Path) -> bool,
        live: &'m dyn Live,
        start_dir: &Path,
    ) -> Self {
        Self {
            disk: Disk::new(machine),
            is_secret,
            live,
            start_dir: start_dir.to_owned(),
            holes: Holes::default(),
            budget: Budget::default(),
            parts: Vec::new(),
            stdin: None,
            descriptors: BTreeMap::new(),
            dotenvs: Vec::new(),
            traces: false,
            has_background: false,
            has_posted: false,
            within: None,
            script_depth: 0,
            git_settings: Vec::new(),
            git_starts: Cell::new(0),
            last_input: None,
            after: None,
            depth: 0,
            forks: 0,
            calls: Vec::new(),
        }
    }

    /// The hook's own environment may be the project's doing, so nothing is taken from it.
    pub fn start(&self, cwd: &Path) -> World {
        let home = self.disk.home();
        let cwd = disarmed(&cwd.to_string_lossy()).into_owned();
        let mut world = World { cwd, arguments: Rc::new(["bash".to_owned()]), ..World::default() };
        world.export("HOME", home.to_string_lossy());
        world
    }

    /// Reads `source` as a whole program: its traps run when it ends.
    pub fn program(&mut self, source: &str, world: World) -> Vec<World> {
        let worlds = self.source(source, world);
        self.leave(worlds)
    }

    /// Reads `source` in the current shell.
    pub fn source(&mut self, source: &str, world: World) -> Vec<World> {
        match syntax::parse(source, self.depth, &mut self.budget) {
            Ok(node) => self.evaluate(&node, world),
            Err(why) => self.mistaken(source, &world).unwrap_or_else(|| {
                self.unreadable(source, why);
                vec![world.with(Status::Either)]
            }),
        }
    }

    /// Runs `read` one level further in, unless that is past a limit.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= 2 * NESTING {
            self.budget.exhaust();
        }
        if self.budget.is_spent() {
            return None;
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        Some(result)
    }

    /// What reading from the descriptor gives.
    pub fn input(&self, descriptor: i32) -> String {
        match descriptor {
            0 => self.stdin.as_deref().unwrap_or_default().to_owned(),
            _ => self.descriptors.get(&descriptor).map_or(UNKNOWN, String::as_str).to_owned(),
        }
    }

    /// Counts one more start of git, and says whether it is within the limit.
    pub fn may_start_git(&self) -> bool {
        self.git_starts.replace(self.git_starts.get() + 1) < GIT_STARTS
    }

    pub fn unreadable(&mut self, text: &str, what: String) {
        let part = self.open_part(text, &[""; 0]);
        self.parts[part].effects.push(match &self.within {
            Some(script) if self.script_depth > 0 => Effect::Run { program: script.clone(), paths: Vec::new() },
            _ => Effect::Act { hazard: Hazard::Unreadable, what },
        });
    }

    /// Starts a part, and returns its index.
    pub fn open_part<S: AsRef<str>>(&mut self, text: &str, words: &[S]) -> usize {
        let words: Vec<String> = words.iter().map(|word| self.holes.show(word.as_ref())).collect();
        self.budget.spend(text.len() + words.iter().map(|word| word.len() + 32).sum::<usize>());
        let (after, within) = (self.after.take().map(str::to_owned), self.within.clone());
        self.parts.push(Part { text: self.holes.show(text), words, after, within, ..Part::default() });
        self.parts.len() - 1
    }

    /// The parts, without the repeats that loops and forks leave.
    pub fn finish(mut self, text: &str) -> Vec<Part> {
        if self.budget.is_spent() {
            (self.within, self.after) = (None, None);
            self.unreadable(text, "is too long or intricate to follow to its end".to_owned());
        }
        let mut kept: Vec<Part> = Vec::with_capacity(self.parts.len());
        let repeats = repeats(&self.parts);
        let mut places: Vec<usize> = Vec::with_capacity(repeats.len());
        for (part, repeat_of) in self.parts.into_iter().zip(repeats) {
            let place = repeat_of.map_or(kept.len(), |earlier| places[earlier]);
            places.push(place);
            match kept.get_mut(place) {
                Some(first) => {
                    first.push_kinds.extend(part.push_kinds);
                    setting::absorb(&mut first.setting, part.setting);
                }
                None => kept.push(part),
            }
        }
        kept
    }
}

/// For each part, the index of the earlier one that it repeats, if it does.
fn repeats(parts: &[Part]) -> Vec<Option<usize>> {
    let mut last_seen: BTreeMap<(&str, &[String]), usize> = BTreeMap::new();
    let mut found = Vec::with_capacity(parts.len());
    for (index, part) in parts.iter().enumerate() {
        let earlier = last_seen.insert((&part.text, &part.words), index);
        found.push(earlier.filter(|at| parts[*at].effects == part.effects && parts[*at].within == part.within));
    }
    found
}
