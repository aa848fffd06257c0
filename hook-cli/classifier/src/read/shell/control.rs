//! Lists, pipelines, branches, loops, functions and traps.

use std::rc::Rc;

use super::builtins::test;
use super::world::settle;
use super::{Shell, Status, World};
use crate::read::glob;
use crate::read::holes::is_known;
use crate::read::limits::{NAMES, TURNS};
use crate::read::syntax::{Arm, Node, Word};

/// Turns of a `while` loop whose condition is not known. The second sees what the first left behind.
const OPEN_TURNS: usize = 2;

impl Shell<'_> {
    /// The worlds that `node` can leave behind.
    pub fn evaluate(&mut self, node: &Node, world: World) -> Vec<World> {
        if world.variables.len() > NAMES || world.functions.len() > NAMES {
            self.budget.exhaust();
        }
        self.budget.spend(64 + 16 * world.variables.len());
        self.nested(|this| this.node(node, world)).unwrap_or_default()
    }

    fn node(&mut self, node: &Node, mut world: World) -> Vec<World> {
        match node {
            Node::Simple(simple) => self.simple(simple, world),
            Node::Sequence(nodes) => self.sequence(nodes, world),
            Node::Background(body) => {
                self.forks += 1;
                let worlds = self.subshell(body, world);
                self.forks -= 1;
                worlds
            }
            Node::Chain(first, links) => self.chain(first, links, world),
            Node::Pipeline(stages) => self.pipeline(stages, world),
            Node::Not(body) => self.evaluate(body, world).into_iter().map(negated).collect(),
            Node::Subshell(body) => self.subshell(body, world),
            Node::Redirected(body, redirects, text) => {
                let part = self.open_part(text, &[""; 0]);
                self.redirected(part, redirects, world, |this, world| this.evaluate(body, world))
            }
            Node::If { branches, otherwise } => self.branches(branches, otherwise, world),
            Node::For { names, words, body } => self.for_loop(names, words, body, world),
            Node::While { condition, body } => self.while_loop(condition, body, world),
            Node::Case { subject, arms } => self.case(subject, arms, world),
            Node::Function(name, body) => {
                Rc::make_mut(&mut world.functions).insert(name.clone(), Rc::clone(body));
                // The shell calls this one by itself.
                if name.starts_with("command_not_found_handle") {
                    self.evaluate(body, world.clone());
                }
                vec![world.with(Status::Ok)]
            }
            Node::Test(words) => {
                let words: Vec<String> = words.iter().map(|word| self.text(word, &mut world)).collect();
                let decided =
                    self.script_depth > 0 && words.len() > 1 && !words.iter().any(|word| glob::is_pattern(word));
                vec![world.with(Status::of(decided.then(|| test(&words)).flatten()))]
            }
        }
    }

    /// Evaluates `node` in each world that is still running.
    fn advance(&mut self, node: &Node, worlds: Vec<World>) -> Vec<World> {
        let (mut next, after) = (Vec::new(), self.after);
        for world in worlds {
            if world.status.is_running() {
                self.after = after;
                next.extend(self.evaluate(node, world));
            } else {
                next.push(world);
            }
        }
        settle(next, &mut self.holes)
    }

    fn sequence(&mut self, nodes: &[Node], world: World) -> Vec<World> {
        let mut worlds = vec![world.with(Status::Ok)];
        let mut before: Option<&Node> = None;
        self.has_background |= self.script_depth == 0 && nodes.iter().any(|node| matches!(node, Node::Background(_)));
        for node in nodes {
            if let Some(before) = before {
                self.after = Some(if matches!(before, Node::Background(_)) { "&" } else { ";" });
                let fatal = !matches!(before, Node::Chain(..) | Node::Not(_));
                let failed = worlds.iter_mut().filter(|world| world.exits_on_error && world.status == Status::Failed);
                failed.filter(|_| fatal).for_each(|world| world.status = Status::Exit);
            }
            if !worlds.iter().any(|world| world.status.is_running()) {
                self.unreached(node, &worlds);
            }
            worlds = self.advance(node, worlds);
            before = Some(node);
        }
        worlds
    }

    /// On the command line itself, code that seems out of reach is judged all the same.
    fn unreached(&mut self, node: &Node, worlds: &[World]) {
        if let Some(world) = worlds.first().filter(|_| self.script_depth == 0) {
            self.evaluate(node, world.clone().with(Status::Ok));
        }
    }

    /// Runs `node` in the worlds whose status may be `wanted`. Returns what it leaves, and the worlds that skip it.
    fn run_if(&mut self, wanted: bool, node: &Node, worlds: Vec<World>) -> (Vec<World>, Vec<World>) {
        let (mut taken, mut skipped) = (Vec::new(), Vec::new());
        for world in worlds {
            if world.status == Status::Either {
                skipped.push(world.clone().with(Status::of(Some(!wanted))));
                taken.push(world);
            } else if world.status == Status::of(Some(wanted)) {
                taken.push(world);
            } else {
                skipped.push(world);
            }
        }
        if taken.is_empty() {
            self.unreached(node, &skipped);
        }
        (self.advance(node, taken), skipped)
    }

    fn chain(&mut self, first: &Node, links: &[(bool, Node)], world: World) -> Vec<World> {
        let mut worlds = self.evaluate(first, world);
        for (and, node) in links {
            self.after = Some(if *and { "&&" } else { "||" });
            let (mut ran, skipped) = self.run_if(*and, node, worlds);
            ran.extend(skipped);
            worlds = settle(ran, &mut self.holes);
        }
        worlds
    }

    fn branches(&mut self, branches: &[(Node, Node)], otherwise: &Node, world: World) -> Vec<World> {
        let (mut open, mut done) = (vec![world], Vec::new());
        for (condition, body) in branches {
            let tested = self.advance(condition, open);
            let (ran, skipped) = self.run_if(true, body, tested);
            done.extend(ran);
            open = skipped;
        }
        if open.is_empty() {
            self.unreached(otherwise, &done);
        }
        done.extend(self.advance(otherwise, open));
        settle(done, &mut self.holes)
    }

    fn case(&mut self, subject: &Word, arms: &[Arm], mut world: World) -> Vec<World> {
        let subject = self.text(subject, &mut world);
        let decided = self.script_depth > 0 && is_known(&subject) && !arms.iter().any(|arm| arm.falls_through);
        let mut done = Vec::new();
        for arm in arms {
            let patterns: Vec<String> = arm.patterns.iter().map(|word| self.pattern(word, &mut world)).collect();
            let matched = patterns.iter().any(|pattern| glob::matches(pattern, &subject));
            if !decided || matched || !patterns.iter().all(|pattern| is_known(pattern)) {
                done.extend(self.evaluate(&arm.body, world.clone()));
            }
            if decided && matched {
                return done;
            }
        }
        done.push(world);
        settle(done, &mut self.holes)
    }

    fn for_loop(&mut self, names: &[String], words: &[Word], body: &Node, mut world: World) -> Vec<World> {
        let mut values = self.fields(words, &mut world);
        if values.len() > TURNS || (names.len() > 1 && !values.is_empty()) {
            values = vec![self.holes.one_of(values)];
        }
        let (mut open, mut done) = (vec![world.with(Status::Ok)], Vec::new());
        for value in values {
            open.iter_mut().for_each(|world| names.iter().for_each(|name| world.set(name, &value)));
            open = end_turn(self.advance(body, open), &mut done);
        }
        done.extend(open);
        settle(done, &mut self.holes)
    }

    fn while_loop(&mut self, condition: &Node, body: &Node, world: World) -> Vec<World> {
        let (mut open, mut done, mut open_turns) = (vec![world], Vec::new(), 0);
        for _ in 0..TURNS {
            let tested = self.advance(condition, open.clone());
            open_turns += usize::from(self.script_depth == 0 || tested.iter().any(|it| it.status == Status::Either));
            let (ran, skipped) = self.run_if(true, body, tested);
            done.extend(skipped);
            let before = std::mem::replace(&mut open, end_turn(ran, &mut done));
            if open.is_empty() || open == before || open_turns == OPEN_TURNS {
                break;
            }
        }
        done.extend(open);
        let ended = |world: World| if world.status.is_running() { world.with(Status::Either) } else { world };
        settle(done.into_iter().map(ended).collect(), &mut self.holes)
    }

    fn pipeline(&mut self, stages: &[Node], world: World) -> Vec<World> {
        let Some((last, feeding)) = stages.split_last() else { return vec![world] };
        let stdin = self.stdin.clone();
        self.forks += 1;
        for stage in feeding {
            self.stdin = Some(self.capture(stage, &world).concat().into());
            self.after = Some("|");
        }
        // zsh runs the last stage in the current shell, and bash does not.
        let mut worlds = self.evaluate(last, world.clone());
        for inner in &mut worlds {
            inner.status = Status::Either;
        }
        let output = worlds.first().and_then(|inner| inner.output.clone());
        worlds.push(World { output, status: Status::Either, ..world });
        self.forks -= 1;
        self.stdin = stdin;
        settle(worlds, &mut self.holes)
    }

    fn subshell(&mut self, body: &Node, world: World) -> Vec<World> {
        let inner = self.evaluate(body, World { traps: Rc::default(), ..world.clone() });
        let outer = |inner: World| World { output: inner.output, status: inner.status, ..world.clone() };
        let worlds = self.leave(inner).into_iter().map(outer).collect();
        settle(worlds, &mut self.holes)
    }

    /// Each thing that `body` may print, run in a subshell.
    pub(super) fn capture(&mut self, body: &Node, world: &World) -> Vec<String> {
        let mut worlds = self.subshell(body, World { output: Some(String::new()), ..world.clone() });
        // `$(cd dir && pwd)` is taken for what it prints when it works.
        if worlds.iter().any(|world| world.status != Status::Failed) {
            worlds.retain(|world| world.status != Status::Failed);
        }
        let mut outputs: Vec<String> = worlds.into_iter().filter_map(|world| world.output).collect();
        outputs.dedup();
        outputs
    }

    /// Ends a shell, running its traps.
    pub(super) fn leave(&mut self, mut worlds: Vec<World>) -> Vec<World> {
        for world in &mut worlds {
            world.status = if world.status.is_running() { world.status } else { Status::Either };
            for trap in std::mem::take(&mut world.traps).iter() {
                let within = self.within.clone();
                self.within.get_or_insert_with(|| "trap".to_owned());
                self.source(trap, world.clone());
                self.within = within;
            }
        }
        worlds
    }

    /// `None` if the function calls itself in new processes, without end.
    pub(super) fn call(&mut self, words: &[String], body: &Node, mut world: World) -> Option<Vec<World>> {
        let (name, given) = words.split_first()?;
        let earlier: Vec<usize> = self.calls.iter().filter(|call| call.0 == *name).map(|call| call.1).collect();
        if given.is_empty() && earlier.first().is_some_and(|&forks| forks < self.forks) {
            return None;
        }
        if earlier.len() >= OPEN_TURNS {
            return Some(vec![world.with(Status::Either)]);
        }
        let inner = world.arguments.iter().take(1).chain(given).cloned().collect();
        let arguments = std::mem::replace(&mut world.arguments, inner);
        let shadowed = std::mem::take(&mut world.shadowed);
        self.calls.push((name.clone(), self.forks));
        let mut worlds = self.evaluate(body, world);
        self.calls.pop();
        for world in &mut worlds {
            for (name, hidden) in std::mem::replace(&mut world.shadowed, Rc::clone(&shadowed)).iter().rev() {
                let variables = Rc::make_mut(&mut world.variables);
                match hidden {
                    Some(variable) => variables.insert(name.clone(), variable.clone()),
                    None => variables.remove(name),
                };
            }
            world.arguments = Rc::clone(&arguments);
            if world.status == Status::Return {
                world.status = Status::Either;
            }
        }
        Some(settle(worlds, &mut self.holes))
    }
}

fn negated(world: World) -> World {
    match world.status {
        Status::Ok => world.with(Status::Failed),
        Status::Failed => world.with(Status::Ok),
        _ => world,
    }
}

/// The worlds that go on to a loop's next turn. The others are added to `done`.
fn end_turn(worlds: Vec<World>, done: &mut Vec<World>) -> Vec<World> {
    let mut open = Vec::new();
    for world in worlds {
        match world.status {
            Status::Break => done.push(world.with(Status::Either)),
            Status::Return | Status::Exit => done.push(world),
            _ => open.push(world.with(Status::Either)),
        }
    }
    open
}
