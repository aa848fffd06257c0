//! What a program starts in its turn: another program, a piece of code, a local script.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use approvald_schema::Digest;
use approvald_schema::effect::{Effect, Hazard};

use super::Run;
use crate::read::disk::Made;
use crate::read::holes::{Hole, UNKNOWN, brief, disarmed, fill, is_known};
use crate::read::limits::{SCRIPT_BYTES, SCRIPT_DEPTH};
use crate::read::shell::{Elsewhere, Shell, Status, World};
use crate::read::{code, programs};
use crate::{FileKind, Machine};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Shell,
    Python,
    JavaScript,
    /// Also R, Lua and Julia, whose plainest calls look alike.
    Ruby,
    /// Also PHP.
    Perl,
    Other,
}

impl Language {
    /// By its first line.
    pub fn of_script(source: &str) -> Self {
        let Some(line) = source.strip_prefix("#!").and_then(|source| source.lines().next()) else { return Self::Shell };
        let mut names = line.split_whitespace().filter(|word| !word.starts_with('-')).map(programs::plain_name);
        match names.find(|name| name != "env").unwrap_or_default().as_str() {
            "sh" | "bash" | "zsh" | "dash" | "ksh" => Self::Shell,
            "python" | "uv" => Self::Python,
            "node" | "bun" | "deno" | "tsx" => Self::JavaScript,
            "ruby" => Self::Ruby,
            "perl" | "php" => Self::Perl,
            _ => Self::Other,
        }
    }

    /// Whether backticks run a command, and a call needs no brackets.
    pub fn is_shell_like(self) -> bool {
        matches!(self, Self::Ruby | Self::Perl)
    }
}

impl Run<'_, '_> {
    /// Starts another program.
    pub fn exec<S: AsRef<str>>(&mut self, words: &[S]) {
        let words: Vec<String> = words.iter().map(|word| word.as_ref().to_owned()).collect();
        if !words.is_empty() && self.shell.budget.step() {
            self.inside(self.world.clone(), |shell, world| {
                let part = shell.open_part(&words.join(" "), &words);
                shell.dispatch(part, &words, false, world)
            });
        }
    }

    /// Has a new shell run `text`. `arguments` start with `$0`.
    pub fn shell_code(&mut self, text: &str, arguments: &[&str]) {
        if let Some(source) = self.code(text) {
            let arguments = if arguments.is_empty() { &["sh"] } else { arguments };
            let world = self.world.child(arguments.iter().map(|&word| word.to_owned()).collect());
            self.inside(world, |shell, world| shell.program(&source, world));
        }
    }

    /// Runs `text`, which the command line itself supplies.
    pub fn inline(&mut self, language: Language, text: &str, arguments: &[&str]) {
        if language == Language::Shell {
            return self.shell_code(text, arguments);
        }
        self.opaque();
        let source = self.filled(text);
        if !self.is_foreign(opening(&source)) {
            code::judge(self, language, &source, arguments);
        }
    }

    fn inside(&mut self, mut world: World, read: impl FnOnce(&mut Shell, World) -> Vec<World>) {
        world.output = self.world.output.as_ref().map(|_| String::new());
        self.has_started_another = true;
        let outer = self.shell.within.clone();
        if self.shell.script_depth == 0 {
            let place = self.world.elsewhere.as_ref().map(|place| place.name.clone());
            self.shell.within = Some(place.unwrap_or_else(|| self.show(&self.name)));
        }
        let worlds = self.shell.nested(|shell| read(shell, world)).unwrap_or_default();
        self.shell.within = outer;
        let outputs = worlds.into_iter().filter_map(|world| world.output).collect();
        let printed = self.shell.holes.one_of(outputs);
        self.print(&printed);
    }

    /// What this program starts from now on runs on another machine, or in a container.
    pub fn go_elsewhere(&mut self, name: String, disposable: bool, mounts: Vec<(PathBuf, PathBuf)>) {
        let home = self.shell.holes.make(Hole::Unknown, "~");
        let elsewhere = Some(Rc::new(Elsewhere { name, disposable, mounts }));
        self.world = World { cwd: home.clone(), elsewhere, output: self.world.output.take(), ..World::default() };
        self.world.export("HOME", home);
    }

    /// Shell code that is about to be run, with what is known of it filled in. `None` if nothing is.
    pub fn code(&mut self, text: &str) -> Option<String> {
        if self.load_dotenv_lines(text) {
            return None;
        }
        let source = self.filled(text);
        // A fetched value further on is judged where it stands: as an argument it is data, as a command it is code.
        let is_fetched = self.shell.holes.taint(&source) == Some(Hole::Fetched);
        if self.is_foreign(if is_fetched { opening(&source) } else { &source }) {
            return None;
        }
        match self.shell.holes.sole(&source) {
            Some(Hole::OneOf(_)) => return Some(self.shell.holes.alternatives(&source).join("\n")),
            Some(Hole::Setup | Hole::Content(_)) => self.opaque(),
            Some(_) => {
                self.unreadable(format!("runs code that is not known beforehand: {}", brief(&self.show(&source))))
            }
            None => return Some(source),
        }
        None
    }

    /// Whether code that is about to be run was downloaded or decoded, which is reported.
    pub fn is_foreign(&mut self, source: &str) -> bool {
        match self.shell.holes.taint(source) {
            Some(Hole::Fetched) => self.act(Hazard::RemoteCode, "runs code straight from the network"),
            Some(Hole::Decoded) => self.act(Hazard::RemoteCode, "runs code that was encoded, and so cannot be read"),
            _ => return false,
        }
        true
    }

    /// `text` with the content of the files that it stands for, where they can be read.
    pub fn filled(&mut self, text: &str) -> String {
        let files = self.shell.holes.within(text).filter_map(|(at, hole)| match hole {
            Hole::Content(path) => Some((at, path.clone())),
            _ => None,
        });
        let mut text = text.to_owned();
        for (at, path) in files.take(16).collect::<Vec<_>>().into_iter().rev() {
            if let Some(content) = self.load_from_disk(&path) {
                text = fill(&text, at, &content);
            }
        }
        text
    }

    /// The text of a local file that decides what the command does.
    pub fn load(&mut self, path: &Path) -> Option<String> {
        match self.shell.disk.made.get(path).cloned() {
            Some(Made::File(content)) => Some(self.filled(&content)),
            _ => self.load_from_disk(path),
        }
    }

    fn load_from_disk(&mut self, path: &Path) -> Option<String> {
        if is_dotenv(path) || (self.shell.is_secret)(path) {
            self.push(Effect::Read { path: path.to_owned(), tree: false });
            return None;
        }
        let bytes = self.shell.disk.real.read(path, SCRIPT_BYTES).filter(|bytes| !bytes.contains(&0))?;
        self.shell.budget.spend(bytes.len());
        self.push(Effect::Script { path: path.to_owned(), digest: Digest::of(&bytes) });
        Some(disarmed(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}')).replace("\r\n", "\n"))
    }

    /// Runs `read` as the inside of a local script or recipe, unless those are already too deep.
    pub fn follow(&mut self, name: &str, read: impl FnOnce(&mut Self)) {
        if self.shell.script_depth < SCRIPT_DEPTH {
            let within = self.shell.within.replace(self.show(name));
            let (world, printed) = (self.world.clone(), self.printed.take());
            self.world.output = None;
            self.shell.script_depth += 1;
            read(self);
            self.shell.script_depth -= 1;
            (self.shell.within, self.world, self.printed) = (within, world, printed);
        }
    }

    /// Runs the file that `word` names, in `language` or else in the one that its first line asks for.
    pub fn script<S: AsRef<str>>(&mut self, word: &str, language: Option<Language>, arguments: &[S]) {
        let arguments: Vec<&str> = std::iter::once(word).chain(arguments.iter().map(AsRef::as_ref)).collect();
        let content = self.peek(word);
        if let Some(language) = language.filter(|_| is_stream(self, word)) {
            return self.inline(language, &content, &arguments);
        }
        self.opaque_with(&arguments[1..]);
        let source = self.filled(&content);
        if self.is_foreign(&source) || self.shell.holes.sole(&source).is_some() {
            return;
        }
        let is_new = self.shell.holes.sole(&content).is_none();
        let read = |run: &mut Self| match language.unwrap_or_else(|| Language::of_script(&source)) {
            Language::Shell => run.shell_code(&source, &arguments),
            language => code::judge(run, language, &source, &arguments),
        };
        // What the command itself has just written is held to the standard of the command line.
        if is_new { self.named(word, read) } else { self.follow(word, read) }
    }

    fn named(&mut self, word: &str, read: impl FnOnce(&mut Self)) {
        let name = self.show(word);
        let name = std::mem::replace(&mut self.name, name);
        read(self);
        self.name = name;
    }

    /// `source FILE`: the file runs in the current shell.
    pub fn include(mut self) -> Vec<World> {
        let world = self.world.clone();
        let unchanged = || vec![world.clone().with(Status::Either)];
        let Some((file, given)) = self.arguments().split_first() else { return unchanged() };
        let content = self.peek(file);
        let path = self.locate(file).filter(|_| !is_stream(&self, file));
        if let Some(Hole::Content(original)) = self.shell.holes.sole(&content)
            && is_dotenv(original)
        {
            self.load_dotenv(original.clone());
            return unchanged();
        }
        let is_on_disk = matches!(self.shell.holes.sole(&content), Some(Hole::Content(_)));
        // Start-up files and version managers are the person's own, and long.
        let is_personal = path.as_ref().is_some_and(|path| {
            let in_home =
                path.strip_prefix(self.shell.disk.home()).is_ok_and(|rest| rest.to_string_lossy().starts_with('.'));
            is_on_disk && (in_home || path.starts_with("/etc") || path.ends_with("bin/activate"))
        });
        let is_missing =
            path.as_ref().is_some_and(|path| !matches!(self.shell.disk.kind(path), Some(FileKind::File { .. })));
        if is_personal || is_missing || (content == UNKNOWN && !is_known(&self.absolute(file))) {
            self.opaque();
            return unchanged();
        }
        let Some(source) = self.code(&content) else { return unchanged() };
        let mut inner = world.clone();
        inner.set("BASH_SOURCE", file);
        if !given.is_empty() {
            inner.arguments = world.arguments.iter().take(1).chain(given).cloned().collect();
        }
        let mut worlds = unchanged();
        let mut read = |run: &mut Self| worlds = run.shell.source(&source, inner.clone());
        if is_on_disk {
            self.follow(file, read)
        } else {
            read(&mut self)
        }
        for inner in &mut worlds {
            inner.arguments = Rc::clone(&world.arguments);
            inner.status = if inner.status == Status::Return { Status::Either } else { inner.status };
        }
        worlds
    }
}

/// The first character. Code that starts with a hole is all from there, and a later hole is data in it.
pub fn opening(source: &str) -> &str {
    let source = source.trim_start();
    &source[..source.ceil_char_boundary(1)]
}

fn is_stream(run: &Run, word: &str) -> bool {
    word == "-" || descriptor(word).is_some() || matches!(run.shell.holes.sole(word), Some(Hole::Pipe(_)))
}

/// The number of the descriptor that a path such as `/dev/fd/3` stands for.
pub fn descriptor(word: &str) -> Option<i32> {
    let in_proc = || Some(word.strip_prefix("/proc/")?.split_once("/fd/")?.1);
    if word == "/dev/stdin" { Some(0) } else { word.strip_prefix("/dev/fd/").or_else(in_proc)?.parse().ok() }
}

pub fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".env") || name.ends_with(".env") || name.starts_with(".dev.vars")
}
