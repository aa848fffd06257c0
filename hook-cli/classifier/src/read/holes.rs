//! Values that are not known before the command runs.
//!
//! Every value is a string, in which an unknown stretch is one private-use character that indexes this table. So
//! what is known about it, such as that it came from the network, travels by itself through variables, pipes,
//! files and nested programs.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use super::limits::FIELDS;
use super::programs::{Archive, ProcessSearch};
use super::run::Credential;
use super::search::Search;

const FIRST: u32 = 0x10_0000;
const COUNT: usize = 0xFFFE;

/// Stands for anything, and has no origin.
pub const UNKNOWN: &str = "\u{100000}";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hole {
    Unknown,
    /// Never empty and holds no slash: a number, a date.
    Name,
    /// Shell code that a tool prints to set itself up, such as `brew shellenv`.
    Setup,
    Fetched,
    Decoded,
    /// A credential that the command has taken out, and has not shown so far.
    Credential(Rc<Credential>),
    /// The value of a variable that is named like a credential.
    Secret,
    /// The list of all variables.
    Environment,
    /// Folders, packed.
    Archive(Rc<Archive>),
    /// The ids of the processes that a search finds.
    Processes(Rc<ProcessSearch>),
    /// What a file on disk holds. It is read only if something runs it or takes names from it.
    Content(PathBuf),
    /// The name of a pipe that carries this text.
    Pipe(String),
    OneOf(Vec<String>),
    /// Any path that the search finds.
    Found(Rc<Search>),
}

#[derive(Default)]
pub struct Holes {
    /// Each with the label that a person sees in its place.
    table: Vec<Rc<(Hole, String)>>,
    index: BTreeMap<Rc<(Hole, String)>, char>,
}

impl Holes {
    pub fn make(&mut self, hole: Hole, label: impl Into<String>) -> String {
        let entry = Rc::new((hole, label.into()));
        if let Some(known) = self.index.get(&entry) {
            return known.to_string();
        }
        let number = u32::try_from(self.table.len() + 1).ok().filter(|_| self.table.len() + 1 < COUNT);
        let Some(mark) = number.and_then(|number| char::from_u32(FIRST + number)) else { return UNKNOWN.to_owned() };
        self.table.push(Rc::clone(&entry));
        self.index.insert(entry, mark);
        mark.to_string()
    }

    /// One value that may be any of `values`.
    pub fn one_of(&mut self, mut values: Vec<String>) -> String {
        values.sort();
        values.dedup();
        match values.as_slice() {
            [] | [_] => values.pop().unwrap_or_default(),
            [first, ..] => {
                let label = format!("{{{},…}}", brief(&self.show(first)));
                self.make(Hole::OneOf(values), label)
            }
        }
    }

    fn entry(&self, mark: char) -> Option<&(Hole, String)> {
        self.table.get(usize::try_from(u32::from(mark).checked_sub(FIRST + 1)?).ok()?).map(Rc::as_ref)
    }

    pub fn get(&self, mark: char) -> &Hole {
        self.entry(mark).map_or(&Hole::Unknown, |entry| &entry.0)
    }

    /// The holes in `text`, with their offsets.
    pub fn within<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, &'a Hole)> {
        let marks = memchr::memchr_iter(0xF4, text.as_bytes());
        marks.filter_map(|at| Some((at, self.get(text[at..].chars().next()?))))
    }

    /// The holes in `text`, and those in the choices and pipes that they stand for. Each is looked into once.
    pub fn reached<'a>(&'a self, text: &'a str) -> Vec<&'a Hole> {
        let mut found: Vec<&Hole> = self.within(text).map(|(_, hole)| hole).collect();
        let (mut opened, mut next) = (BTreeSet::new(), 0);
        while let Some(&hole) = found.get(next) {
            let inside = match hole {
                Hole::OneOf(values) => values.as_slice(),
                Hole::Pipe(carried) => std::slice::from_ref(carried),
                _ => &[],
            };
            if !inside.is_empty() && opened.insert(std::ptr::from_ref(hole)) {
                found.extend(inside.iter().flat_map(|text| self.within(text)).map(|(_, hole)| hole));
            }
            next += 1;
        }
        found
    }

    pub fn has(&self, text: &str, wanted: &Hole) -> bool {
        self.within(text).any(|(_, hole)| hole == wanted)
    }

    /// The hole that is all of `text`, a final newline aside.
    pub fn sole(&self, text: &str) -> Option<&Hole> {
        let mut chars = text.trim_end().chars();
        chars.next().filter(|&mark| is_hole(mark) && chars.next().is_none()).map(|mark| self.get(mark))
    }

    /// What a value computed from `text` inherits from it.
    pub fn taint(&self, text: &str) -> Option<Hole> {
        let inherited = |(_, hole): (usize, &Hole)| match hole {
            Hole::Fetched | Hole::Decoded | Hole::Secret | Hole::Environment | Hole::Archive(_) => Some(hole.clone()),
            Hole::Credential(credential) => Some(Hole::Credential(credential.reshaped().into())),
            Hole::Processes(_) if self.within(text).all(|(_, other)| other == hole) => Some(hole.clone()),
            Hole::Processes(_) => Some(Hole::Processes(ProcessSearch::Anyone.into())),
            Hole::OneOf(values) => values.iter().flat_map(|value| self.reached(value)).find_map(|hole| match hole {
                Hole::Fetched | Hole::Decoded => Some(hole.clone()),
                Hole::Credential(credential) => Some(Hole::Credential(credential.reshaped().into())),
                Hole::Processes(_) => Some(Hole::Processes(ProcessSearch::Anyone.into())),
                _ => None,
            }),
            _ => None,
        };
        self.within(text).filter_map(inherited).min()
    }

    /// An unknown value computed from `text`.
    pub fn derived(&mut self, text: &str, label: impl Into<String>) -> String {
        self.make(self.taint(text).unwrap_or(Hole::Unknown), label)
    }

    /// Each value that `text` may have, given its choices. Too many come back as one unknown.
    pub fn alternatives(&self, text: &str) -> Vec<String> {
        self.alternatives_within(text, FIELDS).unwrap_or_else(|| vec![UNKNOWN.to_owned()])
    }

    /// Gives up once it is clear that there are many more than `most`.
    pub fn alternatives_within(&self, text: &str, most: usize) -> Option<Vec<String>> {
        let (mut open, mut settled) = (vec![text.to_owned()], Vec::new());
        for _ in 0..2 * most {
            let Some(text) = open.pop() else { return Some(settled) };
            let choice = self.within(&text).find_map(|(at, hole)| match hole {
                Hole::OneOf(values) => Some((at, values)),
                _ => None,
            });
            match choice {
                Some((_, values)) if text.len() > 4096 || open.len() + values.len() > most => break,
                Some((at, values)) => open.extend(values.iter().rev().map(|value| fill(&text, at, value))),
                None => settled.push(text.clone()),
            }
        }
        None
    }

    /// `text` as a person should see it.
    pub fn show(&self, text: &str) -> String {
        if is_known(text) {
            return text.to_owned();
        }
        let mut shown = String::with_capacity(text.len());
        for next in text.chars() {
            match is_hole(next) {
                true => shown.push_str(self.entry(next).map_or("…", |entry| &entry.1)),
                false => shown.push(next),
            }
        }
        shown
    }
}

pub fn is_hole(mark: char) -> bool {
    u32::from(mark) >= FIRST
}

pub fn is_known(text: &str) -> bool {
    memchr::memchr(0xF4, text.as_bytes()).is_none()
}

/// `text` with `value` in place of the hole at offset `at`.
pub fn fill(text: &str, at: usize, value: &str) -> String {
    [&text[..at], value, &text[at + UNKNOWN.len()..]].concat()
}

/// Text from outside must not pass for a hole of its choosing, so any such character in it is plainly unknown.
pub fn disarm(next: char) -> char {
    if is_hole(next) { '\u{100000}' } else { next }
}

pub fn disarmed(text: &str) -> Cow<'_, str> {
    if is_known(text) { text.into() } else { text.chars().map(disarm).collect() }
}

/// The start of `text`, short enough for one line on a phone.
pub fn brief(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}
