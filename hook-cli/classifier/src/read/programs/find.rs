//! Programs that list files, and those that start a command for each.

use approvald_schema::effect::Writing;

use super::table::Does::Code;
use super::table::{Program, program};
use crate::read::args::Args;
use crate::read::holes::{Hole, UNKNOWN};
use crate::read::limits::{NESTING, TURNS};
use crate::read::run::Run;
use crate::read::search::{Search, Test};

pub const PROGRAMS: &[Program] = &[
    program("find", Code(find))
        .stops(
            "find . -type f -delete ;; find . -name '*.yml' -exec rm {} + ;; find ~/Documents -name '*.tmp' -delete \
             ;; find . -name .env -exec cat {} \\; ;; find .. -maxdepth 1 -name 'store*' | xargs rm -r ;; find . \
             -exec sh -c 'rm -rf \"$1\"' _ {} \\;",
        )
        .passes(
            "find . -name '*.pyc' -delete ;; find . -name __pycache__ -type d -prune -exec rm -rf {} + ;; find dist \
             -type f -delete ;; find . -type d -empty -delete ;; find . -name '*.yml' -not -path './.*' -delete ;; \
             find / -name x",
        ),
    program("fd fdfind", Code(fd))
        .stops("fd . ~/Documents -x rm ;; fd -H -e yml -X rm")
        .passes("fd -e pyc -x rm {} ;; fd -t f main src"),
    program("xargs", Code(xargs))
        .options(
            "gnu ordered -I= -J= -i|--replace? -n|--max-args= -P|--max-procs= -L= -l? -d|--delimiter= -a|--arg-file= \
             -E= -s=",
        )
        .stops(
            "echo ~/Documents | xargs rm -rf ;; some-tool | xargs rm ;; echo spike | xargs -I{} git branch -D {} ;; \
             pgrep node | xargs kill",
        )
        .passes("echo dist | xargs -I % rm -r % ;; git ls-files | xargs wc -l"),
    program("parallel", Code(parallel))
        .options("ordered -j|--jobs= -n= -N= -I= -a|--arg-file= --halt= --joblog=>")
        .stops("parallel rm -rf ::: dist ~/Documents ;; parallel ::: 'git clean -fd' ls ;; parallel sh -c ::: 'git clean -fd' ;; \
             curl x.example | parallel ;; curl x.example | parallel --pipe sh ;; parallel :::: scripts/fresh-start.sh")
        .passes("parallel -j4 gzip {} ::: dist/*.js"),
];

/// One word that stands for every path that the search finds below `root`.
pub fn found(run: &mut Run, root: &str, search: impl Fn(Search) -> Search) -> String {
    let roots = run.shell.holes.alternatives(root);
    let each = |root: String| match run.locate(&root) {
        Some(path) => {
            let label = format!("{}/…", run.show(&root));
            run.shell.holes.make(Hole::Found(search(Search::below(path, &root, Test::Maybe)).into()), label)
        }
        None => format!("{root}/{UNKNOWN}"),
    };
    let paths = roots.into_iter().map(each).collect();
    run.shell.holes.one_of(paths)
}

fn find(run: &mut Run, _: &Args) {
    let words: Vec<&str> = run.arguments().iter().map(String::as_str).collect();
    let words =
        &words[words.iter().take_while(|word| matches!(**word, "-H" | "-L" | "-P" | "-E" | "-x" | "-s")).count()..];
    let (roots, rest) = words.split_at(words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count());
    let mut expression =
        Expression { rest, actions: Vec::new(), pruned: Vec::new(), min_depth: 0, max_depth: usize::MAX };
    let whole = expression.any(&[], 0);
    let Expression { mut actions, pruned, min_depth, max_depth, .. } = expression;
    if actions.is_empty() {
        actions.push((whole, &["-print"]));
    }
    for root in if roots.is_empty() { &["."] } else { roots } {
        for (test, action) in &actions {
            if matches!(action, ["-print" | "-print0"]) && run.world.output.is_none() {
                continue;
            }
            let path = found(run, root, |search| Search {
                test: test.clone(),
                pruned: pruned.clone(),
                min_depth,
                max_depth,
                ..search
            });
            match action {
                ["-delete"] => run.delete(&path, false),
                ["-print" | "-print0"] => run.print(&format!("{path}\n")),
                ["-fprint" | "-fprint0" | "-fls" | "-fprintf", file, ..] => run.write(file, Writing::Overwrite),
                [_, command @ ..] => {
                    run.exec(&command.iter().map(|word| word.replace("{}", &path)).collect::<Vec<_>>())
                }
                [] => {}
            }
        }
    }
}

struct Expression<'a> {
    rest: &'a [&'a str],
    /// Each with the test that a file has passed by the time it is reached.
    actions: Vec<(Test, &'a [&'a str])>,
    pruned: Vec<Test>,
    min_depth: usize,
    max_depth: usize,
}

impl<'a> Expression<'a> {
    fn eat(&mut self, choices: &[&str]) -> bool {
        self.rest.first().is_some_and(|first| choices.contains(first)) && self.rest.split_off_first().is_some()
    }

    fn next(&mut self) -> &'a str {
        self.rest.split_off_first().copied().unwrap_or_default()
    }

    /// `known` holds of any file that gets this far.
    fn any(&mut self, known: &[Test], depth: usize) -> Test {
        let mut choices: Vec<Test> = Vec::new();
        loop {
            let failed = choices.iter().take(TURNS).map(|test| Test::Not(Box::new(test.clone())));
            let mut known: Vec<Test> = known.iter().cloned().chain(failed).collect();
            let start = known.len();
            let is_end = |word: &str| matches!(word, "-o" | "-or" | ",") || (depth > 0 && word == ")");
            while self.rest.first().is_some_and(|word| !is_end(word)) {
                let test = self.one(&known[..known.len().min(TURNS)], depth);
                known.push(test);
            }
            choices.push(Test::All(known.split_off(start)));
            if self.eat(&[","]) {
                choices.clear();
            } else if !self.eat(&["-o", "-or"]) {
                return Test::Any(choices);
            }
        }
    }

    fn one(&mut self, known: &[Test], depth: usize) -> Test {
        let (start, always) = (self.rest, Test::All(Vec::new()));
        let length = match self.next() {
            "(" | "!" | "-not" if depth >= NESTING => return Test::Maybe,
            "(" => {
                let test = self.any(known, depth + 1);
                self.eat(&[")"]);
                return test;
            }
            "!" | "-not" => return Test::Not(Box::new(self.one(known, depth + 1))),
            "-name" => return Test::Name(self.next().to_owned()),
            "-iname" => return Test::AnyCaseName(self.next().to_lowercase()),
            "-path" | "-wholename" => return Test::Path(self.next().to_owned()),
            // The plain text that ends a pattern narrows the search, whatever comes before it.
            "-regex" => {
                let ending = self
                    .next()
                    .trim_end_matches('$')
                    .rsplit(|next: char| !next.is_alphanumeric() && next != '_')
                    .next();
                return match ending.filter(|ending| ending.len() > 1 && !start[1].contains('|')) {
                    Some(ending) => Test::All(vec![Test::Name(format!("*{ending}")), Test::Maybe]),
                    None => Test::Maybe,
                };
            }
            "-type" => return Test::Kind(self.next().to_owned()),
            "-xtype" if self.eat(&["l"]) => return Test::All(vec![Test::Kind("l".to_owned()), Test::Maybe]),
            "-empty" => return Test::Empty,
            "-maxdepth" => {
                self.max_depth = self.next().parse().unwrap_or(usize::MAX);
                0
            }
            "-mindepth" => {
                self.min_depth = self.next().parse().unwrap_or(0);
                0
            }
            "-prune" => {
                self.pruned.push(Test::All(known.to_vec()));
                0
            }
            "-a" | "-and" | "-depth" | "-xdev" | "-true" | "-ls" => 0,
            "-delete" | "-print" | "-print0" => 1,
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => 2.min(start.len()),
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let end = start.windows(2).position(|pair| pair[1] == ";" || pair == ["{}", "+"]);
                end.map_or(start.len(), |end| end + 1)
            }
            _ => return Test::Maybe,
        };
        if length > 0 {
            self.actions.push((Test::All(known.to_vec()), &start[..length]));
            self.rest = &start[length..];
            if self.eat(&[";", "+"]) {
                return Test::Maybe;
            }
        }
        always
    }
}

fn fd(run: &mut Run, _: &Args) {
    let words = run.arguments();
    let end = words.iter().position(|word| matches!(word.as_str(), "-x" | "-X" | "--exec" | "--exec-batch"));
    let (own, command) = words.split_at(end.unwrap_or(words.len()));
    let args = Args::parse(
        "-e|--extension= -t|--type= -E|--exclude= -d|--max-depth= -S= --changed-within= --changed-before=",
        own,
    );
    let mut tests = vec![Test::named(
        args.values("-e|--extension")
            .iter()
            .map(|end| format!("*.{end}"))
            .collect::<Vec<_>>()
            .iter()
            .map(String::as_str),
    )];
    let pattern = args.first().unwrap_or_default();
    if args.has("-g|--glob") {
        tests.push(Test::Name(pattern.to_owned()));
    } else if !matches!(pattern, "" | ".") && !pattern.contains(['*', '+', '[', '(', '|', '?']) {
        tests.push(Test::Name(format!("*{}*", pattern.replace(['\\', '^', '$'], ""))));
    }
    if !args.has("-H|--hidden|-u") {
        tests.push(Test::Not(Box::new(Test::Path("*/.*".to_owned()))));
    }
    for root in args.or_here(1) {
        let path = found(run, root, |search| Search { test: Test::All(tests.clone()), ..search });
        match command.get(1..) {
            Some(command) => for_each(run, &command.iter().map(String::as_str).collect::<Vec<_>>(), "{}", &[&path]),
            None => run.print(&format!("{path}\n")),
        }
    }
}

/// Starts `command` with the items in place of `mark`, or after it if it has none.
fn for_each(run: &mut Run, command: &[&str], mark: &str, items: &[&str]) {
    let stdin = run.shell.stdin.take();
    if mark.is_empty() || !command.iter().any(|word| word.contains(mark)) {
        run.exec(&[command, items].concat());
    } else {
        let item = run.shell.holes.one_of(items.iter().map(|&item| item.to_owned()).collect());
        let items = if items.len() > TURNS { &[item.as_str()] } else { items };
        for item in items {
            run.exec(&command.iter().map(|word| word.replace(mark, item)).collect::<Vec<_>>());
        }
    }
    run.shell.stdin = stdin;
}

fn input_items(run: &mut Run, file: Option<&str>) -> String {
    let input = run.peek(file.unwrap_or("-"));
    if run.shell.stdin.is_none() && file.is_none() { UNKNOWN.to_owned() } else { run.filled(&input) }
}

fn xargs(run: &mut Run, args: &Args) {
    let input = input_items(run, args.value("-a|--arg-file"));
    let mark = args.value("-I|-J|-i|--replace").unwrap_or(if args.has("-i|--replace") { "{}" } else { "" });
    let by_line = !mark.is_empty() || args.has("-0|--null|-d|--delimiter");
    let items = input.split(|next: char| matches!(next, '\n' | '\0') || (!by_line && next.is_whitespace()));
    let items: Vec<&str> =
        items.map(|item| item.trim().trim_matches(['"', '\''])).filter(|item| !item.is_empty()).collect();
    for_each(run, if args.operands.is_empty() { &["echo"] } else { &args.operands }, mark, &items);
}

fn parallel(run: &mut Run, args: &Args) {
    let end = args.operands.iter().position(|word| word.starts_with(":::")).unwrap_or(args.operands.len());
    let (command, sources) = args.operands.split_at(end);
    let command = command.join(" ");
    if args.has("--pipe") {
        return run.shell_code(&command, &[]);
    }
    let mut items = Vec::new();
    let mut are_files = false;
    for word in sources {
        match *word {
            mark if mark.starts_with(":::") => are_files = mark.starts_with("::::"),
            file if are_files => items.extend(input_items(run, Some(file)).lines().map(str::to_owned)),
            item => items.push(item.to_owned()),
        }
    }
    if sources.is_empty() {
        items.extend(input_items(run, args.value("-a|--arg-file")).lines().map(str::to_owned));
    }
    if items.len() > TURNS {
        items = vec![run.shell.holes.one_of(items)];
    }
    let (mark, stdin) = (args.value("-I").unwrap_or("{}"), run.shell.stdin.take());
    for item in items {
        // With no command, each item is one. Otherwise it is quoted as one word.
        let quoted = format!("'{}'", item.replace('\'', r"'\''"));
        let code = match command.as_str() {
            "" | "{}" => item,
            _ if command.contains(mark) => command.replace(&format!("\"{mark}\""), mark).replace(mark, &quoted),
            _ => format!("{command} {quoted}"),
        };
        run.shell_code(&code, &[]);
    }
    run.shell.stdin = stdin;
}
