//! One start of one program, and the words in which the table of programs describes what it does.

mod endanger;
mod files;
mod nested;
mod secrets;

use std::path::{Path, PathBuf};

use approvald_schema::effect::{Effect, Hazard, PushKind};

pub use nested::{Language, is_dotenv, opening};
pub use secrets::{Credential, Source};

use super::args::is_any;
use super::holes::{Hole, brief, is_known};
use super::programs;
use super::shell::{Shell, Status, World};
use crate::{Machine, paths};

/// How many of an unknown program's arguments are looked up on disk.
const HANDED_PATHS: usize = 64;

/// By custom these print shell code that sets a tool up, as in `eval "$(opam env)"`.
const SETUP_VERBS: &str = "env|*-env|shellenv|init|hook|activate|completion|completions";

/// Variables that stand for a program by custom, each with one that it might be.
const CUSTOMARY: [(&str, &str); 8] = [
    ("$EDITOR", "editor"),
    ("$VISUAL", "editor"),
    ("$PAGER", "less"),
    ("$PYTHON", "python"),
    ("$CC", "cc"),
    ("$CXX", "cc"),
    ("$MAKE", "make"),
    ("$CARGO", "cargo"),
];

pub struct Run<'r, 'm> {
    pub shell: &'r mut Shell<'m>,
    /// A copy, which a program may change for what it starts.
    pub world: World,
    /// The program, then its arguments.
    pub words: &'r [String],
    /// The program as the table knows it: `python` for `/usr/bin/python3.12`.
    pub name: String,
    pub status: Status,
    /// The program as the command spelt it.
    spelt: &'r str,
    part: usize,
    printed: Option<String>,
    /// How many of the credentials in its words and input it is known to keep to itself.
    kept_secrets: usize,
    /// It has handed its words and input on to a command that is a part of its own.
    has_started_another: bool,
}

impl<'r, 'm> Run<'r, 'm> {
    pub fn new(shell: &'r mut Shell<'m>, part: usize, words: &'r [String], world: World) -> Self {
        let name = words.first().map(|word| programs::plain_name(word)).unwrap_or_default();
        Self {
            shell,
            world,
            words,
            name,
            status: Status::Either,
            spelt: words.first().map_or("", String::as_str),
            part,
            printed: None,
            kept_secrets: 0,
            has_started_another: false,
        }
    }

    /// Records the program's effects. Returns what it prints, and how it ends.
    pub fn start(mut self) -> (String, Status) {
        let words = self.words;
        let Some(program) = words.first() else { return Default::default() };
        if !is_known(&self.name) {
            self.unknown_name(program);
        } else if let Some(known) = programs::find(&self.name) {
            let is_installed =
                ["/bin/", "/sbin/", "/usr/", "/opt/", "/nix/"].iter().any(|dir| program.starts_with(dir));
            let is_shim = program.contains("node_modules/") || matches!(self.name.as_str(), "gradlew" | "mvnw");
            if program.contains('/') && !is_installed && !is_shim {
                self.script(program, None, self.arguments());
            }
            if ["PATH", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES"].iter().any(|name| self.world.get(name).is_some()) {
                self.opaque_with(&[""; 0]);
            }
            known.apply(&mut self);
        } else if program.contains('/') {
            self.script(program, None, self.arguments());
            // A copy of a known program, or a link to one, is that program.
            let content = self.peek(program);
            if let Some(Hole::Content(original)) = self.shell.holes.sole(&content) {
                self.name = programs::plain_name(&original.to_string_lossy());
                programs::find(&self.name).into_iter().for_each(|known| known.apply(&mut self));
            }
        } else {
            programs::guess(&mut self);
        }
        self.account_for_secrets();
        let printed = self.printed.take().unwrap_or_else(|| {
            let outlasts = |hole: &Hole| matches!(hole, Hole::Fetched | Hole::Decoded | Hole::Archive(_));
            let taint = self.shell.holes.taint(&self.stdin()).filter(outlasts);
            let is_setup = self.world.output.is_some() && words.get(1).is_some_and(|verb| is_any(SETUP_VERBS, verb));
            self.hole(taint.unwrap_or(if is_setup { Hole::Setup } else { Hole::Unknown }))
        });
        (printed, self.status)
    }

    fn unknown_name(&mut self, program: &str) {
        let shown = self.show(program);
        let choices = self.shell.holes.alternatives(program);
        let with = |run: &mut Self, program: &str| {
            let words = program.split_whitespace().chain(run.words[1..].iter().map(String::as_str));
            run.exec(&words.collect::<Vec<_>>());
        };
        if let Some((_, usual)) = CUSTOMARY.iter().find(|(variable, _)| *variable == shown) {
            with(self, usual);
        } else if choices.len() > 1 {
            choices.iter().for_each(|choice| with(self, choice));
        } else if self.shell.holes.within(program).all(|(_, hole)| matches!(hole, Hole::Name | Hole::Found(_))) {
            self.opaque();
        } else if let Some(code) = self.code(program) {
            if code == program {
                self.unreadable(format!("runs a program whose name is not known: {}", brief(&shown)))
            } else {
                with(self, &code)
            }
        }
    }

    pub fn arguments(&self) -> &'r [String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// Empty if the command line supplies none.
    pub fn stdin(&self) -> String {
        self.shell.stdin.as_deref().unwrap_or_default().to_owned()
    }

    pub fn show(&self, text: &str) -> String {
        self.shell.holes.show(text)
    }

    /// A few words for a person to read.
    pub fn listing<S: AsRef<str>>(&self, words: &[S]) -> String {
        brief(&words.iter().take(8).map(|word| self.show(word.as_ref())).collect::<Vec<_>>().join(" "))
    }

    /// An unknown value that this program prints.
    pub fn hole(&mut self, hole: Hole) -> String {
        let label = format!("$({})", self.show(&self.name));
        self.shell.holes.make(hole, label)
    }

    pub fn print(&mut self, text: &str) {
        self.printed.get_or_insert_default().push_str(text);
    }

    pub fn print_hole(&mut self, hole: Hole) {
        let text = self.hole(hole);
        self.print(&text);
    }

    /// Prints one line, and succeeds.
    pub fn answer(&mut self, line: &str) {
        self.print(&format!("{line}\n"));
        self.status = Status::Ok;
    }

    /// Prints something computed from `input`.
    pub fn print_derived(&mut self, input: &str) {
        self.print_hole(self.shell.holes.taint(input).unwrap_or(Hole::Unknown));
    }

    pub fn push(&mut self, effect: Effect) {
        let effects = &mut self.shell.parts[self.part].effects;
        if !effects.iter().rev().take(8).any(|earlier| *earlier == effect) && self.shell.budget.spend(128) {
            effects.push(effect);
        }
    }

    pub fn note_push(&mut self, kind: PushKind) {
        self.shell.parts[self.part].push_kinds.insert(kind);
    }

    /// `what` completes "This command …".
    pub fn act(&mut self, hazard: Hazard, what: impl Into<String>) {
        use Hazard::{
            Catastrophe, Destroy, GitConfig, KillByName, Privilege, RemoteCode, System, Unreadable, Unresolved,
        };
        let what = what.into();
        let is_confined = matches!(
            hazard,
            Catastrophe | GitConfig | KillByName | Privilege | RemoteCode | System | Unreadable | Unresolved
        );
        match self.world.elsewhere.as_deref() {
            None => self.push(Effect::Act { hazard, what }),
            Some(place) if place.disposable && place.mounts.is_empty() && is_confined => {}
            Some(place) if place.disposable && matches!(hazard, KillByName | Privilege | System) => {}
            Some(place) => {
                // Only a person can tell what another machine is worth, so nothing there is refused outright.
                let hazard = if hazard == Catastrophe { Destroy } else { hazard };
                self.push(Effect::Act { hazard, what: format!("{what}, on {}", place.name) });
            }
        }
    }

    pub fn unreadable(&mut self, what: String) {
        if self.shell.script_depth == 0 { self.act(Hazard::Unreadable, what) } else { self.opaque() }
    }

    /// The program may do anything, above all to the files that it is handed.
    pub fn opaque(&mut self) {
        self.opaque_with(self.arguments());
    }

    pub fn opaque_with<S: AsRef<str>>(&mut self, arguments: &[S]) {
        let mut paths: Vec<PathBuf> = Vec::new();
        for argument in arguments.iter().take(HANDED_PATHS).filter(|_| self.world.elsewhere.is_none()) {
            let argument = argument.as_ref();
            let named =
                if argument.starts_with('-') { argument.split_once('=').map_or("", |pair| pair.1) } else { argument };
            let absolute = self.absolute(named);
            if let Some(Hole::Found(search)) = self.shell.holes.sole(named) {
                paths.push(search.root.clone());
            } else if !named.is_empty() && named.len() < 1024 && self.shell.disk.kind(Path::new(&absolute)).is_some() {
                paths.push(paths::resolve(&self.shell.disk, Path::new(&absolute)));
            }
        }
        let program = self.show(self.spelt);
        self.push(Effect::Run { program, paths });
    }
}
