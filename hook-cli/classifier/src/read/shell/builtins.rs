//! The commands that change the shell itself. Those that only print are in the table of programs.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use approvald_schema::effect::Hazard;

use super::world::Variable;
use super::{Shell, Status, World};
use crate::paths;
use crate::read::args::{Args, is_any};
use crate::read::holes::{Hole, UNKNOWN, is_known};
use crate::read::limits::WORLDS;
use crate::read::programs::format_text;
use crate::read::run::Run;
use crate::read::syntax::{self, is_name};

impl Shell<'_> {
    /// `None` if `words` name no such builtin.
    pub(super) fn builtin(&mut self, part: usize, words: &[String], outer: &World) -> Option<Vec<World>> {
        let (name, rest) = words.split_first()?;
        let mut world = outer.clone().with(Status::Ok);
        let operands = || rest.iter().filter(|word| !word.starts_with('-'));
        match name.as_str() {
            "cd" | "chdir" | "pushd" | "popd" => return Some(self.change_dir(name, rest, world)),
            "command" | "builtin" | "exec" | "noglob" | "nocorrect" => {
                let args = Args::parse("ordered -a=", rest);
                if !args.has("-v|-V") && !args.operands.is_empty() {
                    let inner = &rest[rest.len() - args.operands.len()..];
                    let part = self.open_part(&inner.join(" "), inner);
                    return self.nested(|this| this.dispatch(part, inner, false, world));
                }
                if let Some(stdin) = self.stdin.clone().filter(|_| name == "exec") {
                    // It is the input of all that follows.
                    Run::new(self, part, words, world.clone()).expose_all(&stdin);
                }
                let found = args.operands.iter().map(|name| format!("/usr/bin/{name}\n")).collect::<String>();
                world = self.print(part, &found, world).with(Status::Either);
            }
            "eval" => {
                let code = Run::new(self, part, words, world.clone()).code(&rest.join(" "));
                return Some(code.map_or_else(|| vec![outer.clone()], |code| self.source(&code, world)));
            }
            "source" | "." => return Some(Run::new(self, part, words, world).include()),
            "trap" => {
                let args = Args::parse("ordered", rest);
                if let [code, _, ..] = args.operands.as_slice()
                    && *code != "-"
                {
                    Rc::make_mut(&mut world.traps).push((*code).to_owned());
                }
            }
            "alias" => {
                for (alias, code) in rest.iter().filter_map(|word| word.split_once('=')) {
                    if let Ok(body) = syntax::parse(&format!("{code} \"$@\""), self.depth, &mut self.budget) {
                        Rc::make_mut(&mut world.functions).insert(alias.to_owned(), Rc::new(body));
                    }
                }
            }
            "export" | "local" | "declare" | "typeset" | "readonly" => {
                for operand in operands() {
                    let mut run = Run::new(self, part, words, world.clone());
                    if !operand.contains('=') && !run.load_dotenv_lines(operand) {
                        run.expose_all(operand);
                    }
                    if rest.iter().any(|word| word == "-p") {
                        let value = self.variable(operand, &world);
                        world = self.print(part, &value, world);
                    }
                    let (variable, value) =
                        operand.split_once('=').map_or((operand.as_str(), None), |(a, b)| (a, Some(b)));
                    if is_name(variable) {
                        self.declare(name, rest, variable, &mut world);
                        value.into_iter().for_each(|value| world.set(variable, value));
                    }
                }
                if rest.iter().all(|word| is_any("-p|-x|-px|-xp", word))
                    && is_any("export|declare|typeset", name)
                    && !self.parts[part].text.contains('=')
                {
                    let listing = self.holes.make(Hole::Environment, "$(env)");
                    world = self.print(part, &listing, world);
                }
            }
            "unset" if rest.iter().any(|word| word == "-f") => {
                operands().for_each(|name| _ = Rc::make_mut(&mut world.functions).remove(name));
            }
            "unset" => operands().for_each(|name| world.set_all(name, Vec::new())),
            "set" if rest.is_empty() => {
                let listing = self.holes.make(Hole::Environment, "$(set)");
                world = self.print(part, &listing, world);
            }
            "set" => {
                let traces = |word: &String| word == "xtrace" || (word.starts_with('-') && word.contains('x'));
                self.traces |= self.script_depth == 0 && rest.iter().take_while(|word| *word != "--").any(traces);
                set(rest, &mut world);
            }
            "shopt" | "setopt" => {
                world.globs_hidden |=
                    operands().any(|option| matches!(&*option.to_lowercase().replace('_', ""), "dotglob" | "globdots"));
            }
            "shift" => {
                let count: usize = rest.first().and_then(|count| count.parse().ok()).unwrap_or(1);
                let kept = world.arguments.iter().enumerate().filter(|(index, word)| {
                    *index == 0 || *index > count || (*index + 1 == world.arguments.len() && !is_known(word))
                });
                world.arguments = kept.map(|(_, word)| word.clone()).collect();
            }
            "read" | "mapfile" | "readarray" => self.read_into(rest, name == "read", &mut world),
            "getopts" => {
                [rest.get(1).map_or("", String::as_str), "OPTARG", "OPTIND"]
                    .iter()
                    .for_each(|name| world.set(name, UNKNOWN));
                let given = world.arguments.iter().skip(1).any(|word| word.starts_with('-') || !is_known(word));
                world.status = if given { Status::Either } else { Status::Failed };
            }
            "let" => {
                self.arithmetic(&rest.join(" "), &mut world);
                world.status = Status::Either;
            }
            "printf" if rest.len() > 2 && rest[0] == "-v" => {
                let values: Vec<&str> = rest[3..].iter().map(String::as_str).collect();
                world.set(&rest[1], format_text(&rest[2], &values, &mut self.budget));
            }
            "test" | "[" => {
                let words = rest.strip_suffix(&["]".to_owned()]).unwrap_or(rest);
                world.status = Status::of(test(words).filter(|_| self.script_depth > 0));
            }
            "true" | ":" => {}
            "false" => world.status = Status::Failed,
            "exit" | "logout" => world.status = Status::Exit,
            "return" => world.status = Status::Return,
            "break" => world.status = Status::Break,
            "continue" => world.status = Status::Continue,
            "hash" | "enable" if rest.iter().any(|word| word == "-p" || word == "-f") => {
                Run::new(self, part, words, world.clone())
                    .act(Hazard::Unreadable, "changes what a command's name stands for");
            }
            _ => return None,
        }
        Some(vec![world])
    }

    /// Applies what `export`, `local` or `declare` with these `flags` does to `name`, its value aside.
    pub(super) fn declare(&mut self, builtin: &str, flags: &[String], name: &str, world: &mut World) {
        let has = |letter: char| flags.iter().any(|flag| flag.starts_with('-') && flag.contains(letter));
        if !self.calls.is_empty() && matches!(builtin, "local" | "declare" | "typeset") && !has('g') {
            Rc::make_mut(&mut world.shadowed).push((name.to_owned(), world.variables.get(name).cloned()));
        }
        if has('n') && builtin != "export" && self.script_depth == 0 {
            self.unreadable(name, "makes one variable stand for another".to_owned());
        }
        if builtin == "export" || has('x') {
            let inherited = || Variable { values: Rc::new([UNKNOWN.to_owned()]), exported: true };
            Rc::make_mut(&mut world.variables).entry(name.to_owned()).or_insert_with(inherited).exported = true;
        }
    }

    fn read_into(&mut self, words: &[String], by_field: bool, world: &mut World) {
        let args = Args::parse(if by_field { "-a= -d= -n= -N= -p= -t= -u= -i=" } else { "-d= -n= -O= -s= -u=" }, words);
        let other = args.value("-u").and_then(|number| number.parse().ok()).map(|number| self.input(number).into());
        let stdin = other.or(self.stdin.clone()).unwrap_or_else(|| UNKNOWN.into());
        let input = Run::new(self, self.parts.len() - 1, &[], world.clone()).filled(&stdin);
        let lines: Vec<&str> = input.split(['\n', '\0']).filter(|line| !line.is_empty()).collect();
        let names = [args.operands.as_slice(), &args.values("-a")].concat();
        for name in if names.is_empty() { &["REPLY"][..] } else { &names } {
            let values = match names.len() > 1 || args.has("-a") {
                true => vec![self.holes.derived(&input, format!("${name}"))],
                false => lines.iter().map(|line| line.trim().to_owned()).collect(),
            };
            if by_field { world.set(name, self.holes.one_of(values)) } else { world.set_all(name, values) }
        }
        world.status = Status::Either;
    }

    /// A folder that is not there yet may or may not be by then, so both outcomes are followed.
    fn change_dir(&mut self, builtin: &str, words: &[String], world: World) -> Vec<World> {
        let args = Args::parse("", words);
        let mut moved = world.clone();
        let target = match (builtin, args.first()) {
            ("popd", _) => Rc::make_mut(&mut moved.pushed_dirs).pop(),
            (_, Some("-")) => world.get("OLDPWD").map(str::to_owned),
            ("pushd", None) => world.pushed_dirs.last().cloned(),
            (_, None) => world.get("HOME").map(str::to_owned),
            (_, Some(dir)) => Some(dir.to_owned()),
        };
        if builtin == "pushd" {
            Rc::make_mut(&mut moved.pushed_dirs).push(world.cwd.clone());
        }
        moved.set("OLDPWD", &world.cwd);
        let target = target.unwrap_or_else(|| UNKNOWN.to_owned());
        let target = Run::new(self, self.parts.len() - 1, &[], world.clone()).absolute(&target);
        let targets =
            self.holes.alternatives_within(&target, WORLDS).filter(|all| all.len() <= WORLDS).unwrap_or(vec![target]);
        let (mut worlds, mut may_fail) = (Vec::new(), false);
        for target in targets {
            // Each folder on the way is looked up by its whole path.
            if !self.budget.spend(target.len() * target.matches('/').count()) {
                break;
            }
            let is_plain = self.holes.within(&target).all(|(_, hole)| *hole == Hole::Name);
            let mut dir = if is_plain { normalised(&target) } else { PathBuf::from(&target) };
            if is_plain && world.elsewhere.is_none() {
                let resolved = paths::resolve(&self.disk, Path::new(&self.holes.show(&dir.to_string_lossy())));
                may_fail |= !self.disk.is_dir(&resolved) && !self.disk.is_new(&resolved);
                dir = if args.has("-P") { paths::resolve(&self.disk, Path::new(&target)) } else { dir };
            }
            worlds.push(World { cwd: dir.to_string_lossy().into_owned(), ..moved.clone() });
            may_fail |= !is_plain;
        }
        worlds.extend(may_fail.then(|| world.with(Status::Failed)));
        worlds
    }
}

/// Without `.` and `..`, as `cd` drops them: by spelling alone.
fn normalised(path: &str) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in Path::new(path).components() {
        if component == Component::ParentDir { _ = normal.pop() } else { normal.push(component) }
    }
    normal
}

fn set(words: &[String], world: &mut World) {
    let mut rest = words.iter();
    while let Some(word) = rest.next() {
        if word == "--" || !word.starts_with(['-', '+']) {
            let first = Some(word).filter(|word| *word != "--");
            world.arguments = world.arguments.iter().take(1).chain(first).chain(rest).cloned().collect();
            return;
        }
        let named = word.ends_with('o') && rest.next().is_some_and(|option| option == "errexit");
        if named || word.contains('e') {
            world.exits_on_error = word.starts_with('-');
        }
    }
}

/// The result of `test` with these words, where they alone settle it.
pub(super) fn test(words: &[String]) -> Option<bool> {
    let words: Vec<&str> = words.iter().map(|word| is_known(word).then_some(word.as_str())).collect::<Option<_>>()?;
    match words.as_slice() {
        ["-z", text] => Some(text.is_empty()),
        ["-n", text] | [text] => Some(!text.is_empty()),
        [left, "=" | "==", right] => Some(left == right),
        [left, "!=", right] => Some(left != right),
        [left, operator, right] => {
            let order = left.parse::<i64>().ok()?.cmp(&right.parse().ok()?);
            let holds = [order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()];
            ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"]
                .iter()
                .position(|name| name == operator)
                .map(|index| holds[index])
        }
        _ => None,
    }
}
