//! Commands that a project keeps under a name: `package.json` scripts, and make and just recipes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use approvald_schema::effect::Hazard::{Destroy, Publish};
use serde::Deserialize;

use super::table::DRY_RUN;
use crate::Machine;
use crate::read::args::{Args, is_any};
use crate::read::holes::{Hole, UNKNOWN, disarmed};
use crate::read::limits::{SCRIPT_BYTES, TURNS};
use crate::read::run::{Language, Run, opening};

/// How many times over a make variable may stand for others.
const VARIABLE_DEPTH: usize = 8;

/// A task runs, and all that is known for certain is its name.
pub fn unread(run: &mut Run, task: Option<&str>) {
    run.opaque();
    let task = task.unwrap_or_default();
    if run.arguments().iter().any(|word| word == "--help" || is_any(DRY_RUN, word)) {
        return;
    }
    let only_looks =
        || is_any("*check*|*dry*|*test*|*lint*|*plan*|*diff*|*status*|*log*|*build*|*local*|*verify*", task);
    if is_any("deploy|deploy:*|deploy-*|publish|release?publish", task) && !only_looks() {
        run.act(Publish, format!("runs the project's task {task}"));
    } else if is_any("destroy|db?drop|db?reset|db?wipe|reset?db|drop?db", task) {
        run.act(Destroy, format!("runs the project's task {task}"));
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Package {
    name: String,
    scripts: BTreeMap<String, serde_json::Value>,
}

/// The first of `names` in the current folder or one above it.
pub fn nearest(run: &Run, names: &[&str]) -> Option<PathBuf> {
    let cwd = run.locate(".")?;
    let mut candidates = cwd.ancestors().flat_map(|dir| names.iter().map(|name| dir.join(name)));
    candidates.find(|path| run.shell.disk.kind(path).is_some())
}

/// The members of a workspace that a filter picks, in the folders where members usually are.
fn members(run: &mut Run, filter: Option<&str>) -> Vec<PathBuf> {
    let manifests = ["*", "packages/*", "apps/*"].map(|dir| run.shell.glob(&format!("{dir}/package.json"), &run.world));
    let is_picked = |manifest: &PathBuf| {
        let package = run
            .shell
            .disk
            .read(manifest, SCRIPT_BYTES)
            .and_then(|bytes| serde_json::from_slice::<Package>(&bytes).ok());
        let dir = manifest.parent().unwrap_or(manifest);
        filter.is_none_or(|filter| {
            dir.ends_with(filter.trim_start_matches("./"))
                || package.is_some_and(|it| is_any(filter, &it.name) || it.name.ends_with(&format!("/{filter}")))
        })
    };
    manifests.concat().iter().take(TURNS).filter_map(|manifest| run.locate(manifest)).filter(is_picked).collect()
}

pub fn package_script(run: &mut Run, args: &Args) {
    let Some((name, rest)) = args.operands.split_first() else { return run.opaque() };
    let filter = args.value("-F|--filter|--workspace");
    let manifests = match filter.is_some() || args.has("-r|--recursive|--workspaces") {
        true => members(run, filter),
        false => nearest(run, &["package.json"]).into_iter().collect(),
    };
    let mut is_script = false;
    for manifest in manifests {
        let package: Package =
            run.load(&manifest).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        is_script |= package.scripts.contains_key(*name);
        for (step, given) in [(format!("pre{name}"), &[][..]), ((*name).to_owned(), rest), (format!("post{name}"), &[])]
        {
            let Some(code) = package.scripts.get(&step).and_then(|code| code.as_str()).filter(|_| is_script) else {
                continue;
            };
            let code = format!("{} \"$@\"", disarmed(code.trim_end_matches([';', ' '])));
            let code = if given.is_empty() { code.trim_end_matches("\"$@\"") } else { &code };
            in_folder_of(run, &manifest, &format!("the script {step} in package.json"), |run| {
                run.shell_code(code, &[&["sh"], given].concat())
            });
        }
    }
    unread(run, Some(name));
    if !is_script && run.name != "npm" && super::find(&super::plain_name(name)).is_some() {
        let words = run.arguments();
        run.exec(&words[words.iter().position(|word| word == name).unwrap_or(0)..]);
    }
}

fn in_folder_of(run: &mut Run, file: &Path, name: &str, read: impl FnOnce(&mut Run)) {
    run.follow(name, |run| {
        run.change_dir(&file.parent().unwrap_or(file).to_string_lossy());
        read(run);
    });
}

#[derive(Default)]
struct Recipe {
    parameters: Vec<String>,
    needs: Vec<String>,
    lines: Vec<String>,
}

/// A makefile or a justfile, which look alike as far as they are read here.
#[derive(Default)]
struct Book {
    variables: BTreeMap<String, String>,
    recipes: BTreeMap<String, Recipe>,
    first: Option<String>,
}

impl Book {
    fn parse(text: &str, is_make: bool) -> Self {
        let (mut book, mut current) = (Self::default(), Vec::<String>::new());
        for line in text.replace("\\\n", " ").lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
            let plain = line.split(" #").next().unwrap_or(line);
            let assigns = plain
                .split_once('=')
                .filter(|(name, _)| !name.trim_end_matches(':').contains(':') && (is_make || name.ends_with(':')));
            if line.starts_with('\t') || (!is_make && line.starts_with(' ')) {
                current
                    .iter()
                    .for_each(|name| book.recipes.entry(name.clone()).or_default().lines.push(line.trim().to_owned()));
            } else if let Some((target, value)) = assigns {
                let name = target
                    .trim_end_matches([':', '?', '+', ' ', '\t'])
                    .split_whitespace()
                    .next_back()
                    .unwrap_or_default();
                let kept = book.variables.get(name).filter(|_| target.ends_with('+')).map(|old| format!("{old} "));
                book.variables.insert(name.to_owned(), kept.unwrap_or_default() + value.trim());
            } else if let Some((head, tail)) = plain.split_once(':') {
                let (needs, inline) = tail.trim_start_matches(':').split_once(';').unwrap_or((tail, ""));
                let mut names: Vec<String> =
                    head.trim_start_matches('@').split_whitespace().take(TURNS).map(str::to_owned).collect();
                let parameters = if is_make { Vec::new() } else { names.split_off(names.len().min(1)) };
                for name in &names {
                    let recipe = book.recipes.entry(name.clone()).or_default();
                    recipe.needs.extend(needs.split_whitespace().map(|need| need.trim_matches(['(', ')']).to_owned()));
                    recipe.lines.extend((!inline.is_empty()).then(|| inline.trim().to_owned()));
                    recipe.parameters.clone_from(&parameters);
                }
                book.first =
                    book.first.or(names.iter().find(|name| !name.starts_with('.') && !name.contains('%')).cloned());
                current = names;
            }
        }
        book
    }

    /// The goals and all that they need, with what is needed first.
    fn in_order(&self, goals: &[&str], expand: &mut dyn FnMut(&str) -> String) -> Vec<(String, &Recipe)> {
        let mut open: Vec<String> = if goals.is_empty() {
            self.first.iter().cloned().collect()
        } else {
            goals.iter().map(|&goal| goal.to_owned()).collect()
        };
        let (mut seen, mut order) = (BTreeSet::new(), Vec::new());
        while let Some(name) = open.pop() {
            if let Some(recipe) = self.recipes.get(&name).filter(|_| seen.insert(name.clone())) {
                open.extend(expand(&recipe.needs.join(" ")).split_whitespace().map(str::to_owned));
                order.push((name, recipe));
            }
        }
        order.reverse();
        order
    }

    fn expand_make(&self, run: &mut Run, text: &str, target: &str, depth: usize) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$').filter(|_| run.shell.budget.spend(64)) {
            let mut level = 0;
            let end = after.char_indices().find(|(_, next)| {
                level += i32::from("({".contains(*next)) - i32::from(")}".contains(*next));
                level <= 0
            });
            let end = end.map_or(after.len(), |(at, last)| at + last.len_utf8());
            let name = after[..end].trim_matches(['(', ')', '{', '}']);
            let value = match (name, self.variables.get(name)) {
                (_, Some(value)) if depth < VARIABLE_DEPTH => self.expand_make(run, value, target, depth + 1),
                ("$", _) => "$".to_owned(),
                ("@", _) => target.to_owned(),
                ("MAKE", _) => "make".to_owned(),
                ("RM", _) => "rm -f".to_owned(),
                ("CURDIR" | "PWD" | "shell pwd", _) => run.world.cwd.clone(),
                // Functions over lists of files give names within the project.
                _ if name.contains([' ', ':']) && !name.starts_with("shell") => {
                    run.shell.holes.make(Hole::Name, "$(…)")
                }
                _ => run
                    .world
                    .get(name)
                    .map(str::to_owned)
                    .unwrap_or_else(|| run.shell.holes.make(Hole::Unknown, format!("$({name})"))),
            };
            run.shell.budget.spend(value.len());
            expanded.extend([before, &value]);
            rest = &after[end..];
        }
        expanded + rest
    }
}

pub fn make(run: &mut Run, args: &Args) {
    if args.has("-n|--dry-run|--just-print|-q|-v|--version|-h|--help") {
        return;
    }
    let (settings, goals): (Vec<&str>, Vec<&str>) =
        args.operands.iter().filter(|word| word.parse::<u32>().is_err()).partition(|word| word.contains('='));
    goals.iter().for_each(|goal| unread(run, Some(goal)));
    run.opaque();
    let file = args
        .value("-f|--file|--makefile")
        .or(["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| run.exists(name)));
    let Some(content) = file.map(|file| run.peek(file)) else { return };
    let text = run.filled(&content);
    run.is_foreign(opening(&text));
    let mut book = Book::parse(&text, true);
    book.variables.extend(
        settings
            .iter()
            .filter_map(|setting| setting.split_once('='))
            .map(|(name, value)| (name.to_owned(), value.to_owned())),
    );
    for (name, recipe) in book.in_order(&goals, &mut |needs| book.expand_make(run, needs, "", 0)) {
        for line in &recipe.lines {
            let code = book.expand_make(run, line, &name, 0);
            run.follow(&format!("make {name}"), |run| {
                run.shell_code(code.trim_start_matches(['@', '-', '+', ' ']), &[])
            });
        }
    }
}

pub fn just(run: &mut Run, args: &Args) {
    if args.has("-n|--dry-run|-l|--list|-s|--show|--summary|--version|--help|--dump") {
        return;
    }
    unread(run, args.first());
    let file = args
        .value("-f|--justfile")
        .map_or_else(|| nearest(run, &["justfile", "Justfile", ".justfile"]), |file| run.locate(file));
    let Some((text, file)) = file.and_then(|file| Some((run.load(&file)?, file))) else { return };
    let book = Book::parse(&text, false);
    for (name, recipe) in book.in_order(&args.operands, &mut str::to_owned) {
        let given = args.operands.iter().skip_while(|word| **word != name).skip(1);
        let parameters = recipe.parameters.iter().zip(given.map(Some).chain(std::iter::repeat(None))).filter_map(
            |(parameter, given)| {
                let (name, default) = parameter
                    .split_once('=')
                    .map_or((parameter.as_str(), None), |(name, default)| (name, Some(default)));
                Some((name.trim_start_matches(['*', '+', '$']), given.copied().or(default)?))
            },
        );
        let values: BTreeMap<&str, &str> =
            book.variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(parameters).collect();
        let filled = |piece: &str| match piece.split_once("}}") {
            Some((name, after)) => {
                let value = values
                    .get(name.trim())
                    .map(|value| value.trim_matches(['"', '\'']))
                    .filter(|value| value.len() < 1024 && !value.contains(['(', '`', '"']));
                [value.unwrap_or(UNKNOWN), after].concat()
            }
            None => piece.to_owned(),
        };
        let lines: Vec<String> = recipe
            .lines
            .iter()
            .map(|line| line.trim_start_matches(['@', '-']).split("{{").map(filled).collect())
            .collect();
        in_folder_of(run, &file, &format!("just {name}"), |run| {
            match lines.first().filter(|first| first.starts_with("#!")) {
                Some(first) => run.inline(Language::of_script(first), &lines.join("\n"), &[]),
                None => lines.iter().for_each(|line| run.shell_code(line, &[])),
            }
        });
    }
}
