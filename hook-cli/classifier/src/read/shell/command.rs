//! One simple command: its assignments, its words, and what its name stands for.

use std::rc::Rc;

use approvald_schema::effect::Hazard;

use super::{Shell, Status, World};
use crate::read::holes::{UNKNOWN, is_known};
use crate::read::run::Run;
use crate::read::syntax::{Assignment, Simple};

impl Shell<'_> {
    pub(super) fn simple(&mut self, simple: &Simple, mut world: World) -> Vec<World> {
        if !self.budget.step() {
            return Vec::new();
        }
        let after = self.after.take();
        let words = self.fields(&simple.words, &mut world);
        let saved = |it: &Assignment| (it.name.clone(), world.variables.get(&it.name).cloned());
        let saved: Vec<_> = simple.assignments.iter().filter(|_| !words.is_empty()).map(saved).collect();
        for assignment in &simple.assignments {
            self.assign(assignment, !words.is_empty(), &mut world);
        }
        if let Some((name, flags)) = words.split_first().filter(|_| !simple.declarations.is_empty()) {
            for assignment in &simple.declarations {
                self.declare(name, flags, &assignment.name, &mut world);
                self.assign(assignment, false, &mut world);
            }
        }
        self.after = after;
        let part = self.open_part(&simple.text, &words);
        let bare = words.is_empty() && simple.assignments.is_empty();
        let mut worlds = self.redirected(part, &simple.redirects, world, |this, mut world| {
            // `$(<file)` prints the file.
            if let Some(stdin) = this.stdin.clone().filter(|_| bare) {
                world = this.print(part, &stdin, world);
            }
            this.dispatch(part, &words, true, world)
        });
        for world in &mut worlds {
            for (name, variable) in saved.iter().rev() {
                let variables = Rc::make_mut(&mut world.variables);
                match variable {
                    Some(variable) => variables.insert(name.clone(), variable.clone()),
                    None => variables.remove(name),
                };
            }
        }
        worlds
    }

    /// Runs the function, builtin or program that `words` name.
    pub fn dispatch(&mut self, part: usize, words: &[String], functions: bool, world: World) -> Vec<World> {
        let Some(name) = words.first() else { return vec![world.with(Status::Ok)] };
        self.note_setting(part, words, &world);
        if let Some(body) = world.functions.get(name).filter(|_| functions).cloned() {
            return self.call(words, &body, world.clone()).unwrap_or_else(|| {
                let mut run = Run::new(self, part, words, world.clone());
                run.act(Hazard::Catastrophe, "starts copies of itself until the machine stalls (a fork bomb)");
                vec![world]
            });
        }
        if let Some(worlds) = self.builtin(part, words, &world) {
            return worlds;
        }
        let (printed, status) = Run::new(self, part, words, world.clone()).start();
        vec![self.print(part, &printed, world.with(status))]
    }

    /// Adds to what is being captured. What nothing captures is shown to the agent.
    pub(super) fn print(&mut self, part: usize, text: &str, mut world: World) -> World {
        match &mut world.output {
            Some(output) if self.budget.spend(output.len() + text.len()) => output.push_str(text),
            Some(_) => {}
            None if self.script_depth == 0 => Run::new(self, part, &[], world.clone()).reveal(text),
            None if !is_known(text) => Run::new(self, part, &[], world.clone()).expose_all(text),
            None => {}
        }
        world
    }

    fn assign(&mut self, assignment: &Assignment, exported: bool, world: &mut World) {
        for subscript in &assignment.subscripts {
            self.text(subscript, world);
        }
        let mut values = match assignment.array {
            true => self.fields(&assignment.values, world),
            false => assignment.values.iter().map(|value| self.text(value, world)).collect(),
        };
        let name = assignment.name.as_str();
        if assignment.append || !assignment.subscripts.is_empty() {
            let unknown = || if assignment.array { Vec::new() } else { vec![UNKNOWN.to_owned()] };
            let old = world.variables.get(name).map_or_else(unknown, |variable| variable.values.to_vec());
            values = match (assignment.array, assignment.subscripts.is_empty()) {
                (true, true) => [old, values].concat(),
                (false, true) => vec![[old, values].concat().concat()],
                (_, false) => vec![self.holes.one_of([old, values].concat())],
            };
        }
        self.budget.spend(values.iter().map(|value| value.len() + 32).sum());
        match values.first() {
            Some(value) if exported => world.export(name, value),
            _ => world.set_all(name, values),
        }
    }
}
