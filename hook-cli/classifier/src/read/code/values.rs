//! The strings that names and simple expressions stand for.

use std::collections::BTreeMap;

use super::calls;
use super::tokens::{SLOT, Token};
use crate::read::args::is_any;
use crate::read::holes::{Hole, UNKNOWN};
use crate::read::limits::{NESTING, TURNS};
use crate::read::run::{Language, Run};

/// One string, or the items of a list.
pub type Value = Vec<String>;

pub struct Call {
    /// With its dots, as in `shutil.rmtree`. A method of a value starts with a dot.
    pub name: String,
    /// The value whose method it is, then the arguments. Named ones are among them.
    pub arguments: Vec<Value>,
    /// Every name that the arguments mention, such as `recursive` and `shell`.
    pub mentions: Vec<String>,
}

pub struct Reader<'a, 'r, 'm> {
    pub run: &'a mut Run<'r, 'm>,
    pub language: Language,
    /// The code has opened a database in memory or in a scratch folder, so its SQL harms nothing.
    pub has_toy_database: bool,
    /// The `cwd` among the arguments of the call being read.
    pub folder: Option<String>,
    pub tokens: &'a [Token<'a>],
    rest: &'a [Token<'a>],
    arguments: &'a [&'a str],
    names: BTreeMap<String, Value>,
    /// What imported names are short for.
    imports: BTreeMap<&'a str, String>,
    depth: usize,
}

impl<'a, 'r, 'm> Reader<'a, 'r, 'm> {
    pub fn new(run: &'a mut Run<'r, 'm>, language: Language, tokens: &'a [Token], arguments: &'a [&'a str]) -> Self {
        let folder = arguments.first().and_then(|script| script.rsplit_once('/')).map_or(".", |pair| pair.0);
        Self {
            tokens,
            folder: None,
            run,
            language,
            has_toy_database: false,
            rest: tokens,
            arguments,
            names: BTreeMap::from([("__dirname".to_owned(), vec![folder.to_owned()])]),
            imports: BTreeMap::new(),
            depth: 0,
        }
    }

    pub fn read(mut self) {
        while !self.rest.is_empty() {
            self.statement();
        }
    }

    /// Whether some name in the code matches `choices`.
    pub fn mentions(&self, choices: &str) -> bool {
        self.tokens.iter().any(|token| matches!(token, Token::Name(name) if is_any(choices, name)))
    }

    /// Moves on by at least one token.
    fn statement(&mut self) -> Value {
        let before = self.rest.len();
        let value = match self.rest {
            [Token::Name(_), Token::Sign('='), Token::Sign('=' | '>' | '~'), ..] => self.expression(),
            [Token::Name(name), Token::Sign('='), Token::Name("require"), _, Token::Text(module), _, rest @ ..]
                if is_any("fs|fs/promises|child_process", module.trim_start_matches("node:"))
                    && rest.first() != Some(&Token::Sign('.')) =>
            {
                self.rest = rest;
                self.imports.insert(name, module.trim_start_matches("node:").to_owned());
                unknown()
            }
            [Token::Name(name), Token::Sign('='), rest @ ..] => self.bind(name, rest, false),
            [Token::Name("from" | "import"), Token::Name(_), ..] if self.language == Language::Python => self.import(),
            [Token::Name("for"), Token::Name(name), Token::Name("in"), rest @ ..]
            | [
                Token::Name("for"),
                Token::Name(name),
                Token::Sign(','),
                _,
                Token::Sign(','),
                _,
                Token::Name("in"),
                rest @ ..,
            ]
            | [Token::Name("const" | "let"), Token::Name(name), Token::Name("of"), rest @ ..] => {
                self.bind(name, rest, true)
            }
            [Token::Name("for"), Token::Name(name), Token::Sign(','), _, Token::Name("in"), rest @ ..] => {
                self.rest = rest;
                let firsts = self.expression().into_iter().step_by(2).collect();
                self.names.insert((*name).to_owned(), vec![self.run.shell.holes.one_of(firsts)]);
                unknown()
            }
            [Token::Name("def" | "function"), Token::Name(name), Token::Sign('('), rest @ ..] => {
                self.define(name, rest)
            }
            [Token::Name("for" | "foreach"), Token::Name("my"), Token::Name(name), rest @ ..] => {
                self.bind(name, rest, true)
            }
            _ => self.expression(),
        };
        if self.rest.len() == before {
            self.rest.split_off_first();
        }
        value
    }

    /// Each parameter of a function stands for the strings that the code's calls of it spell out.
    fn define(&mut self, function: &str, after_bracket: &'a [Token]) -> Value {
        self.rest = after_bracket;
        // In a local script, which calls are made depends on how it is run.
        if self.run.shell.script_depth > 0 || !self.run.shell.budget.spend(self.tokens.len()) {
            return unknown();
        }
        let is_call = |at: &usize| {
            let rest = &self.tokens[*at..];
            matches!(rest, [Token::Name(name), Token::Sign('('), ..] if *name == function)
                && rest.len() != after_bracket.len() + 2
        };
        let calls: Vec<_> =
            (0..self.tokens.len()).filter(is_call).take(TURNS).map(|at| items(&self.tokens[at + 2..])).collect();
        for (index, parameter) in items(after_bracket).into_iter().enumerate() {
            let [Token::Name(name), ..] = parameter else { continue };
            let given = calls.iter().map(|items| match items.get(index) {
                Some([Token::Text(text)]) if !text.contains(SLOT) && text.len() < 1024 => text.clone(),
                _ => UNKNOWN.to_owned(),
            });
            let given: Value = given.collect();
            if given.iter().any(|value| value != UNKNOWN) {
                self.names.insert((*name).to_owned(), vec![self.run.shell.holes.one_of(given)]);
            }
        }
        unknown()
    }

    /// Python's `import a as b` and `from a import b as c`.
    fn import(&mut self) -> Value {
        let end = self.rest.iter().position(|token| matches!(token, Token::Sign('\n' | ';')));
        let (line, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        let keyword = line.iter().position(|token| *token == Token::Name("import")).unwrap_or(0);
        let module =
            if let [.., Token::Name(module)] = &line[..keyword] { format!("{module}.") } else { String::new() };
        for item in line[keyword + 1..].split(|token| *token == Token::Sign(',')) {
            if let [.., Token::Name(name), Token::Name("as"), Token::Name(short)] | [Token::Name(name @ short)] = item {
                self.imports.insert(short, format!("{module}{name}"));
            }
        }
        unknown()
    }

    fn bind(&mut self, name: &str, rest: &'a [Token], each: bool) -> Value {
        self.rest = rest;
        let value = self.expression();
        let value = if each { vec![self.run.shell.holes.one_of(value)] } else { value };
        self.names.insert(name.to_owned(), value.clone());
        value
    }

    fn eat(&mut self, sign: char) -> bool {
        self.rest.first() == Some(&Token::Sign(sign)) && self.rest.split_off_first().is_some()
    }

    /// Terms joined by `+`, or by `/` as Python's paths are.
    fn expression(&mut self) -> Value {
        if self.depth >= NESTING || !self.run.shell.budget.spend(16) {
            return unknown();
        }
        self.depth += 1;
        let mut value = self.term();
        while let Some(sign) = ['+', '/', '%'].into_iter().find(|sign| self.eat(*sign)) {
            let right = self.term();
            value = match sign {
                '/' => vec![calls::join(&[value.concat(), right.concat()])],
                '%' => vec![value.concat().replacen("%s", &right.concat(), 1)],
                _ if value.len() > 1 || right.len() > 1 => [value, right].concat(),
                _ => vec![value.concat() + &right.concat()],
            };
            if !self.run.shell.budget.spend(value.iter().map(|item| item.len() + 16).sum()) {
                break;
            }
        }
        self.depth -= 1;
        value
    }

    fn term(&mut self) -> Value {
        let (mut path, mut value) = (String::new(), unknown());
        match self.rest.first() {
            Some(Token::Name("await" | "new")) => {
                self.rest.split_off_first();
                return self.expression();
            }
            Some(Token::Name("my")) if self.language == Language::Perl => {
                self.rest.split_off_first();
                return self.statement();
            }
            Some(Token::Name(name)) => match self.names.get(*name) {
                Some(known) if known != &value => value.clone_from(known),
                _ => path = self.imports.get(name).map_or(*name, String::as_str).to_owned(),
            },
            Some(Token::Text(text)) => value = vec![self.interpolated(text)],
            Some(Token::Command(code)) => {
                let code = self.interpolated(code);
                calls::shell(self.run, &code);
            }
            Some(Token::Sign('(' | '[')) => {}
            _ => return value,
        }
        self.run.shell.budget.spend(value.iter().map(String::len).sum());
        match self.rest.split_off_first() {
            Some(Token::Sign('(')) => value = self.list(')').0.concat(),
            Some(Token::Sign('[')) => value = self.list(']').0.concat(),
            _ => {}
        }
        self.suffixes(path, value)
    }

    /// Fields, calls and indexes. `path` is the dotted name so far, if the value is not known otherwise.
    fn suffixes(&mut self, mut path: String, mut value: Value) -> Value {
        loop {
            if let Some(name) = item_name(self.rest) {
                let item = self.run.shell.holes.one_of(value.clone());
                self.names.insert(name.to_owned(), vec![item]);
            }
            match self.rest {
                [Token::Sign('{'), Token::Name(key), Token::Sign('}'), rest @ ..] if path == "$ENV" => {
                    (path, self.rest) = (format!("ENV.{key}"), rest);
                }
                [Token::Sign('['), Token::Text(pattern), Token::Sign(']'), rest @ ..] if path == "Dir" => {
                    self.rest = rest;
                    let pattern = self.interpolated(pattern);
                    (path, value) = (String::new(), calls::matches(self.run, "glob", &[pattern]));
                }
                [Token::Sign('.'), Token::Name(field), rest @ ..]
                | [Token::Sign(':'), Token::Sign(':'), Token::Name(field), rest @ ..] => {
                    self.rest = rest;
                    path.extend([".", field]);
                }
                [Token::Sign('['), Token::Name(index), Token::Sign(']'), rest @ ..] if path.ends_with(".argv") => {
                    self.rest = rest;
                    let given = index.parse::<usize>().ok().and_then(|index| self.arguments.get(index));
                    (path, value) = (String::new(), given.map_or_else(unknown, |word| vec![(*word).to_owned()]));
                }
                [Token::Sign('['), Token::Text(key), Token::Sign(']'), rest @ ..] => {
                    self.rest = rest;
                    path.extend([".", key]);
                }
                [Token::Sign('('), ..] if !path.is_empty() => {
                    self.rest.split_off_first();
                    let (mut arguments, mentions) = self.list(')');
                    if path.starts_with('.') {
                        arguments.insert(0, value);
                    }
                    // `require('fs').rmSync` is `fs.rmSync`.
                    if matches!(path.as_str(), "require" | "import" | "__import__") {
                        (path, value) = (arguments.concat().concat().replace("node:", ""), unknown());
                    } else {
                        value = calls::call(self, &Call { name: std::mem::take(&mut path), arguments, mentions });
                    }
                }
                // Ruby and Perl call without brackets, and so does a tagged template.
                [next @ (Token::Text(_) | Token::Name(_)), ..] if self.is_bare_call(&path, next) => {
                    let mut arguments = vec![self.expression()];
                    while self.eat(',') {
                        arguments.push(self.expression());
                    }
                    return calls::call(self, &Call { name: path, arguments, mentions: Vec::new() });
                }
                _ if path.is_empty() => return value,
                _ => return calls::field(self.run, &path, &value),
            }
        }
    }

    /// Whether `next` starts the arguments of `path`. A name does so only after the calls that matter here.
    fn is_bare_call(&self, path: &str, next: &Token) -> bool {
        match next {
            Token::Name("if" | "unless" | "or" | "and" | "do") => false,
            Token::Name(_) => {
                self.language.is_shell_like()
                    && is_any("unlink|rmtree|remove_tree|FileUtils.*|File.*|open|system|exec|eval", path)
            }
            _ => !path.is_empty() && self.language != Language::Python,
        }
    }

    /// The values up to `close`, and the names among them.
    fn list(&mut self, close: char) -> (Vec<Value>, Vec<String>) {
        let (start, mut values) = (self.rest, Vec::new());
        // A comprehension names its variable after using it.
        let mut line = start.iter().take(32).take_while(|token| !matches!(token, Token::Sign('\n' | '[' | ';')));
        if let Some(at) = line.position(|token| *token == Token::Name("for")).filter(|_| close == ']') {
            self.rest = &start[at..];
            self.statement();
            self.rest = start;
        }
        let mut is_first = true;
        while !self.rest.is_empty() && !self.eat(close) {
            if self.eat(',') {
                is_first = true;
            } else if let [Token::Name("cwd"), Token::Sign('=' | ':'), rest @ ..] = self.rest {
                self.rest = rest;
                self.folder = Some(self.expression().concat());
            } else if !self.eat('\n') {
                // A named argument binds nothing outside its call.
                if let [Token::Name(_), Token::Sign('='), rest @ ..] = self.rest
                    && self.language == Language::Python
                {
                    self.rest = rest;
                }
                let value = self.statement();
                match (std::mem::take(&mut is_first), values.last_mut()) {
                    (false, Some(last)) => *last = unknown(),
                    _ => values.push(value),
                }
            }
        }
        let inside = start[..start.len() - self.rest.len()].iter().take(64);
        (
            values,
            inside
                .filter_map(|token| if let Token::Name(name) = token { Some((*name).to_owned()) } else { None })
                .collect(),
        )
    }

    fn interpolated(&mut self, text: &str) -> String {
        let mut filled = String::new();
        for (index, piece) in text.split(SLOT).enumerate() {
            let value = match self.names.get(piece) {
                _ if index % 2 == 0 => piece.to_owned(),
                Some(value) => value.concat(),
                None => calls::field(self.run, piece.trim_end_matches("()"), &unknown()).concat(),
            };
            if self.run.shell.budget.spend(value.len()) {
                filled.push_str(&value);
            }
        }
        filled
    }

    pub fn hole(&mut self, hole: Hole) -> Value {
        vec![self.run.hole(hole)]
    }
}

/// The first items of a list in brackets, up to the first that holds a bracket.
fn items<'a>(tokens: &'a [Token<'a>]) -> Vec<&'a [Token<'a>]> {
    let length =
        tokens.iter().take(32).take_while(|token| !matches!(token, Token::Sign('(' | ')' | '[' | '{'))).count();
    tokens[..length].split(|token| *token == Token::Sign(',')).collect()
}

/// The name that `.forEach(name => …)` or `.each { |name| … }` gives to each item.
fn item_name<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    let [Token::Sign('.'), Token::Name("each" | "forEach" | "map"), rest @ ..] = tokens else { return None };
    rest.iter().take(4).find_map(|token| match token {
        Token::Name(name) if !matches!(*name, "do" | "async" | "function") => Some(*name),
        _ => None,
    })
}

pub fn unknown() -> Value {
    vec![UNKNOWN.to_owned()]
}
