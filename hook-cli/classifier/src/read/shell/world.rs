//! What a shell knows at one point on one path through a command.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::read::holes::{Holes, UNKNOWN};
use crate::read::limits::WORLDS;
use crate::read::syntax::Node;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Ok,
    Failed,
    Either,
    Break,
    Continue,
    Return,
    Exit,
}

impl Status {
    pub fn of(holds: Option<bool>) -> Self {
        holds.map_or(Self::Either, |holds| if holds { Self::Ok } else { Self::Failed })
    }

    pub fn is_running(self) -> bool {
        matches!(self, Self::Ok | Self::Failed | Self::Either)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variable {
    /// One for a scalar, and none if it is unset.
    pub values: Rc<[String]>,
    pub exported: bool,
}

/// Somewhere other than this machine's own file system.
#[derive(Clone, Debug, PartialEq)]
pub struct Elsewhere {
    /// As a person would name it: "app.example.com", "the container db".
    pub name: String,
    /// A new container, whose own files and processes matter to nobody.
    pub disposable: bool,
    /// Folders there that are folders here.
    pub mounts: Vec<(PathBuf, PathBuf)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct World {
    pub status: Status,
    /// Absolute, or starting with a hole. Symlinks are not resolved, as in `$PWD`.
    pub cwd: String,
    /// What has been printed, while something captures it.
    pub output: Option<String>,
    pub variables: Rc<BTreeMap<String, Variable>>,
    pub functions: Rc<BTreeMap<String, Rc<Node>>>,
    /// `$0`, `$1` and so on.
    pub arguments: Rc<[String]>,
    /// What `local` hides, to bring back when the function returns.
    pub shadowed: Rc<Vec<(String, Option<Variable>)>>,
    pub pushed_dirs: Rc<Vec<String>>,
    pub traps: Rc<Vec<String>>,
    pub exits_on_error: bool,
    pub globs_hidden: bool,
    pub elsewhere: Option<Rc<Elsewhere>>,
}

impl World {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.values.first().map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.set_all(name, vec![value.into()]);
    }

    pub fn set_all(&mut self, name: &str, values: Vec<String>) {
        Rc::make_mut(&mut self.variables).entry(name.to_owned()).or_default().values = values.into();
    }

    pub fn export(&mut self, name: &str, value: impl Into<String>) {
        let variable = Variable { values: Rc::new([value.into()]), exported: true };
        Rc::make_mut(&mut self.variables).insert(name.to_owned(), variable);
    }

    pub fn with(mut self, status: Status) -> Self {
        self.status = status;
        self
    }

    /// What a new shell starts with.
    pub fn child(&self, arguments: Vec<String>) -> Self {
        let exported = self.variables.iter().filter(|(_, variable)| variable.exported);
        Self {
            cwd: self.cwd.clone(),
            variables: Rc::new(exported.map(|(name, variable)| (name.clone(), variable.clone())).collect()),
            functions: Rc::clone(&self.functions),
            arguments: arguments.into(),
            elsewhere: self.elsewhere.clone(),
            ..Self::default()
        }
    }

    /// One world that covers both. Where they differ, a value is one of the two.
    fn join(&mut self, other: &Self, holes: &mut Holes) {
        if self.status != other.status {
            self.status = Status::Either;
        }
        self.cwd = holes.one_of(vec![self.cwd.clone(), other.cwd.clone()]);
        if self.output != other.output {
            self.output = Some(holes.one_of([&self.output, &other.output].into_iter().flatten().cloned().collect()));
        }
        if self.arguments != other.arguments {
            self.arguments = Rc::new([self.arguments.first().cloned().unwrap_or_default(), UNKNOWN.to_owned()]);
        }
        let names = self.variables.keys().chain(other.variables.keys());
        let differing: Vec<String> =
            names.filter(|name| self.variables.get(*name) != other.variables.get(*name)).cloned().collect();
        for name in differing {
            let values =
                |world: &Self| world.variables.get(&name).map_or(vec![UNKNOWN.into()], |it| it.values.to_vec());
            let value = holes.one_of([values(self), values(other)].concat());
            self.set(&name, value);
        }
        for (name, body) in other.functions.iter() {
            if !self.functions.contains_key(name) {
                Rc::make_mut(&mut self.functions).insert(name.clone(), Rc::clone(body));
            }
        }
        let traps: Vec<String> = other.traps.iter().filter(|trap| !self.traps.contains(trap)).cloned().collect();
        Rc::make_mut(&mut self.traps).extend(traps);
        self.exits_on_error &= other.exits_on_error;
        self.globs_hidden |= other.globs_hidden;
    }
}

/// Drops repeats, and joins worlds while there are too many.
pub fn settle(worlds: Vec<World>, holes: &mut Holes) -> Vec<World> {
    if worlds.len() < 2 {
        return worlds;
    }
    let mut kept: Vec<World> = Vec::new();
    for mut world in worlds {
        let status = world.status;
        let is_alike = |other: &World| other.status == status || (other.status.is_running() && status.is_running());
        let twin = kept.iter().position(|other| {
            world.status = other.status;
            is_alike(other) && *other == world
        });
        world.status = status;
        let crowded = kept.iter().filter(|other| is_alike(other)).count() >= WORLDS;
        match (twin, kept.iter().rposition(is_alike)) {
            (Some(twin), _) if kept[twin].status != status => kept[twin].status = Status::Either,
            (Some(_), _) => {}
            (None, Some(last)) if crowded => kept[last].join(&world, holes),
            (None, _) => kept.push(world),
        }
    }
    kept
}
