//! Whether a roster makes sense. A log that holds one which does not is unsound, so these rules never tighten.

use std::collections::HashMap;

use approvald_schema::team::{Approval, Roster, Threshold};

use crate::ssh;

const MAX_NAME: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    /// The way from the top of the roster to the value at fault.
    pub at: Vec<Key>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    Name(String),
    Index(usize),
}

impl Flaw {
    fn new(message: impl Into<String>) -> Self {
        Self { at: Vec::new(), message: message.into() }
    }

    fn under(mut self, name: &str) -> Self {
        self.at.insert(0, Key::Name(name.to_owned()));
        self
    }
}

pub fn check(roster: &Roster) -> Result<(), Flaw> {
    let mut holders = HashMap::new();
    for (person, keys) in &roster.people {
        let key = |line: &String| {
            let id = ssh::parse_key(line).map_err(|error| Flaw::new(error.to_string()))?.id();
            match holders.insert(id, person) {
                Some(other) if other != person => {
                    Err(Flaw::new(format!("this key is also {other}'s, and would count twice")))
                }
                _ => Ok(()),
            }
        };
        let has_keys = demand(!keys.is_empty(), || format!("{person} has no key; give the line of their `.pub` file"));
        name(person).and(has_keys).and(each(keys, key)).map_err(|flaw| flaw.under(person).under("people"))?;
    }
    for (group, people) in &roster.groups {
        let is_known =
            |person: &String| demand(roster.people.contains_key(person), || format!("`{person}` is not in [people]"));
        let is_distinct =
            demand(!roster.people.contains_key(group), || format!("`{group}` is a person's name already"));
        name(group).and(is_distinct).and(each(people, is_known)).map_err(|flaw| flaw.under(group).under("groups"))?;
    }
    threshold(roster, &roster.admins).map_err(|flaw| flaw.under("admins"))?;
    each(&roster.approvals, |entry| approval(roster, entry)).map_err(|flaw| flaw.under("approvals"))
}

fn name(name: &str) -> Result<(), Flaw> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.@+ '".contains(c)) && name.trim() == name;
    demand(is_plain && (1..=MAX_NAME).contains(&name.chars().count()), || {
        format!("a name has 1 to {MAX_NAME} letters, digits, inner spaces and any of - _ . @ + '")
    })
}

fn approval(roster: &Roster, entry: &Approval) -> Result<(), Flaw> {
    demand(!entry.paths.is_empty() || !entry.classes.is_empty(), || {
        "it matches nothing; give `paths` or `classes`".into()
    })?;
    demand(!entry.require.is_empty(), || "it asks for nobody".into())
        .and_then(|()| each(&entry.require, |required| threshold(roster, required)))
        .map_err(|flaw| flaw.under("require"))
}

fn threshold(roster: &Roster, Threshold { count, of }: &Threshold) -> Result<(), Flaw> {
    let is_known = roster.groups.contains_key(of) || roster.people.contains_key(of);
    demand(is_known, || format!("`{of}` is neither a group nor a person")).map_err(|flaw| flaw.under("of"))?;
    let size = roster.members(of).len();
    demand((1..=size).contains(count), || format!("the count must be at least 1, and `{of}` has only {size}"))
        .map_err(|flaw| flaw.under("count"))
}

fn each<T>(list: &[T], mut check: impl FnMut(&T) -> Result<(), Flaw>) -> Result<(), Flaw> {
    list.iter().enumerate().try_for_each(|(index, item)| {
        check(item).map_err(|mut flaw| {
            flaw.at.insert(0, Key::Index(index));
            flaw
        })
    })
}

fn demand(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw::new(otherwise())) }
}
