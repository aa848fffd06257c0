//! From words as written to the words that a program is given.

use std::path::Path;

use super::braces::{self, Atom};
use super::{Shell, World};
use crate::Machine;
use crate::read::glob;
use crate::read::holes::{Hole, UNKNOWN, brief, is_known};
use crate::read::syntax::{Piece, Word, is_name};

/// Words under construction, each as plain text and as a pattern in which what was quoted is escaped.
#[derive(Default)]
struct Fields {
    done: Vec<(String, String)>,
    open: Option<(String, String)>,
}

impl Fields {
    fn push(&mut self, text: &str, quoted: bool) {
        let (plain, pattern) = self.open.get_or_insert_default();
        plain.push_str(text);
        if quoted { pattern.push_str(&glob::escape(text)) } else { pattern.push_str(text) }
    }

    fn end(&mut self) {
        self.done.extend(self.open.take());
    }

    /// The values of an expansion. They are split at `separators` unless there are none.
    fn push_values(&mut self, values: &[String], quoted: bool, separators: &str) {
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                self.end();
            }
            if quoted {
                self.push(value, true);
                continue;
            }
            for (index, field) in value.split(|next| separators.contains(next)).enumerate() {
                if index > 0 {
                    self.end();
                }
                if !field.is_empty() {
                    self.push(field, false);
                }
            }
        }
    }
}

impl Shell<'_> {
    /// Every expansion, splitting and globbing included.
    pub(super) fn fields(&mut self, words: &[Word], world: &mut World) -> Vec<String> {
        let mut all = Vec::with_capacity(words.len());
        for word in words {
            if let [Piece::Text { text, quoted }] = word.as_slice()
                && (*quoted || !text.contains(['{', '~', '*', '?', '[']))
            {
                all.push(text.clone());
                continue;
            }
            let Some(choices) = braces::expand(braces::atoms(word)) else {
                self.budget.exhaust();
                break;
            };
            for atoms in choices {
                for (plain, pattern) in self.expand(&atoms, true, world) {
                    let found = self.glob(&pattern, world);
                    self.budget.spend(found.iter().map(|path| path.len() + 32).sum());
                    if found.is_empty() { all.push(plain) } else { all.extend(found) }
                }
            }
        }
        all
    }

    /// One word, neither split nor globbed, as in an assignment.
    pub(super) fn text(&mut self, word: &Word, world: &mut World) -> String {
        if let [Piece::Text { text, quoted: true }] = word.as_slice() {
            return if self.budget.spend(text.len()) { text.clone() } else { String::new() };
        }
        let fields = self.expand(&braces::atoms(word), false, world);
        fields.into_iter().map(|(plain, _)| plain).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn pattern(&mut self, word: &Word, world: &mut World) -> String {
        self.expand(&braces::atoms(word), false, world).into_iter().map(|(_, pattern)| pattern).collect()
    }

    fn expand(&mut self, atoms: &[Atom], split: bool, world: &mut World) -> Vec<(String, String)> {
        let mut fields = Fields::default();
        let separators =
            if split { world.get("IFS").filter(|ifs| is_known(ifs)).unwrap_or(" \t\n") } else { "" }.to_owned();
        let mut at = 0;
        while let Some(atom) = atoms.get(at).filter(|_| self.budget.spend(1)) {
            at += 1;
            let (values, quoted) = match atom {
                Atom::Bare(next) => {
                    let may_be_home = |open: &(String, String)| open.0.strip_suffix('=').is_some_and(is_name);
                    if *next == '~'
                        && (at == 1 || fields.open.as_ref().is_some_and(may_be_home))
                        && let Some((length, dir)) = self.tilde(&atoms[at..], world)
                    {
                        at += length;
                        fields.push(&dir, true);
                    } else {
                        fields.push(next.encode_utf8(&mut [0; 4]), false);
                    }
                    continue;
                }
                Atom::Number => (vec![self.holes.make(Hole::Name, "{…}")], true),
                Atom::Piece(piece) => self.nested(|this| this.piece(piece, world)).unwrap_or_default(),
            };
            if self.budget.spend(values.iter().map(String::len).sum()) {
                fields.push_values(&values, quoted, &separators);
            }
        }
        fields.end();
        fields.done
    }

    /// Its values, and whether they are quoted.
    fn piece(&mut self, piece: &Piece, world: &mut World) -> (Vec<String>, bool) {
        match piece {
            Piece::Text { text, quoted } => (vec![text.clone()], *quoted),
            Piece::Parameter { parameter, quoted } => (self.parameter(parameter, world), *quoted),
            Piece::Command { body, quoted } => {
                let outputs = self.capture(body, world);
                let values = outputs.iter().map(|output| output.trim_end_matches('\n').to_owned()).collect();
                (vec![self.holes.one_of(values)], *quoted)
            }
            Piece::Process { body, input } => {
                let stdin = if *input { self.stdin.clone() } else { self.stdin.replace(UNKNOWN.into()) };
                let output = self.capture(body, world).concat();
                self.stdin = stdin;
                (vec![self.holes.make(Hole::Pipe(output), "<(…)")], true)
            }
            Piece::Arithmetic(expression) => {
                let expression = self.text(expression, world);
                (vec![self.arithmetic(&expression, world)], true)
            }
        }
    }

    /// Sums are not worked out. Any variable that one may assign to becomes some number.
    pub(super) fn arithmetic(&mut self, expression: &str, world: &mut World) -> String {
        let names = expression.split(|next: char| !next.is_ascii_alphanumeric() && next != '_');
        let assigns = ["=", "++", "--"].iter().any(|operator| expression.contains(operator));
        for name in names.filter(|name| is_name(name)) {
            // The shell evaluates a variable's text as arithmetic too, and expands any subscript in it.
            if world.get(name).is_some_and(|value| value.contains("[$(") || value.contains("[`")) {
                self.unreadable(expression, "does arithmetic on text that holds a command".to_owned());
            }
            if assigns {
                world.set(name, self.holes.make(Hole::Name, format!("${name}")));
            }
        }
        let label = format!("$(({}))", brief(&self.holes.show(expression)));
        self.holes.make(Hole::Name, label)
    }

    /// The folder that a `~` before `rest` stands for, and how many atoms of `rest` name it.
    fn tilde(&mut self, rest: &[Atom], world: &World) -> Option<(usize, String)> {
        let name = rest.iter().take_while(|atom| !matches!(atom, Atom::Bare('/')));
        let name: String =
            name.map(|atom| if let Atom::Bare(next) = atom { Some(*next) } else { None }).collect::<Option<_>>()?;
        let home = self.disk.home();
        let dir = match name.as_str() {
            "" => world.get("HOME").map_or_else(|| home.to_string_lossy().into_owned(), str::to_owned),
            "+" => world.cwd.clone(),
            "-" => world.get("OLDPWD").unwrap_or(UNKNOWN).to_owned(),
            name if home.ends_with(name) => home.to_string_lossy().into_owned(),
            "root" => "/root".to_owned(),
            name if home.starts_with("/Users") => format!("/Users/{name}"),
            name => format!("/home/{name}"),
        };
        Some((name.chars().count(), dir))
    }

    /// The files that `pattern` matches.
    pub fn glob(&mut self, pattern: &str, world: &World) -> Vec<String> {
        let is_placed = is_known(pattern) && (pattern.starts_with('/') || is_known(&world.cwd));
        if !glob::is_pattern(pattern) || !is_placed || world.elsewhere.is_some() || !self.budget.step() {
            return Vec::new();
        }
        let cwd = Path::new(&world.cwd);
        let mut patterns = vec![pattern.to_owned()];
        let (dir, name) = pattern.rsplit_once('/').unwrap_or((".", pattern));
        if world.globs_hidden && name.starts_with('*') {
            patterns.push(format!("{dir}/.{name}"));
        }
        let found: Option<Vec<_>> = patterns.iter().map(|pattern| glob::expand(&self.disk, cwd, pattern)).collect();
        found.map_or_else(|| vec![self.holes.make(Hole::Unknown, pattern)], |found| found.concat())
    }
}
