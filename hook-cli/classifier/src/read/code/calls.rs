//! The library calls of Python, JavaScript, Ruby, Perl and PHP that make paths, start programs or reach out.

use super::http::{self, is_url};
use super::values::{Call, Reader, Value, unknown};
use super::{files, sql};
use crate::read::args::is_any;
use crate::read::holes::{Hole, UNKNOWN, is_hole, is_known};
use crate::read::run::{Language, Run};

/// The call's effects are recorded. Returns its result.
pub fn call(reader: &mut Reader, call: &Call) -> Value {
    let (owner, name) = call.name.rsplit_once('.').unwrap_or(("", &call.name));
    let texts: Vec<String> = call.arguments.iter().map(|value| value.concat()).collect();
    let first = texts.first().map_or(UNKNOWN, String::as_str);
    let is_method = call.name.starts_with('.');
    http::deletion(reader, call, name, &texts);
    let result = match (owner.rsplit('.').next().unwrap_or_default(), name) {
        ("stdin", "read") => reader.run.stdin(),
        ("", "then") if call.mentions.iter().any(|name| name == "eval") && reader.run.is_foreign(first) => {
            return unknown();
        }
        (_, "home" | "homedir") => reader.run.world.get("HOME").unwrap_or(UNKNOWN).to_owned(),
        (_, "cwd" | "getcwd") => reader.run.world.cwd.clone(),
        (_, "mkdtemp" | "mkdtempSync" | "tmpdir" | "gettempdir" | "mktmpdir") => "/tmp/tmp.XXXXXX".to_owned(),
        (_, "expanduser" | "expand_path") => from_home(reader.run, if first == "~" { "~/" } else { first }),
        (_, "getenv") | ("environ", "get") => return field(reader.run, &format!("env.{first}"), &unknown()),
        ("path" | "File", "join" | "resolve") | (_, "Path" | "Pathname" | "joinpath") | ("Pathname", "new") => {
            join(&texts)
        }
        ("", "join") if !is_method => join(&texts),
        (
            _,
            "str" | "abspath" | "realpath" | "resolve" | "absolute" | "toString" | "strip" | "decode" | "read" | "text",
        ) if owner != "File" => first.to_owned(),
        ("os", "walk") => first.to_owned(),
        (_, "dict" | "dumps" | "stringify") if reader.run.shell.holes.has(first, &Hole::Environment) => {
            first.to_owned()
        }
        ("" | "console" | "pprint", "print" | "log" | "puts" | "pprint" | "dir" | "table")
            if reader.run.shell.script_depth == 0 =>
        {
            reader.run.reveal(&texts.concat());
            return unknown();
        }
        (_, "split") => return first.split_whitespace().map(str::to_owned).collect(),
        (_, "glob" | "rglob" | "iterdir") => return matches(reader.run, name, &texts),
        (_, "urlopen" | "fetch") | ("requests" | "httpx" | "axios", _) => {
            // A credential among the later arguments is most often in a header, where it belongs.
            let is_sent = |index: usize, text: &str| index == 0 || reader.run.shell.holes.has(text, &Hole::Environment);
            let sent: String = texts
                .iter()
                .enumerate()
                .filter(|(index, text)| is_sent(*index, text))
                .map(|pair| pair.1.as_str())
                .collect();
            reader.run.send(&sent);
            return reader.hole(Hole::Fetched);
        }
        (_, "b64decode" | "atob" | "base64_decode" | "decode64" | "fromhex" | "decompress") => {
            return reader.hole(Hole::Decoded);
        }
        // R's, which takes a URL as readily as a file.
        ("", "source") if is_url(first) => {
            let fetched = reader.run.hole(Hole::Fetched);
            reader.run.is_foreign(&fetched);
            return unknown();
        }
        (_, "get" | "open" | "file_get_contents") if is_url(first) => return reader.hole(Hole::Fetched),
        ("Buffer", "from") if texts.len() > 1 => return reader.hole(Hole::Decoded),
        ("", "exec" | "eval" | "Function") if !is_method && (name != "exec" || reader.language == Language::Python) => {
            let language = reader.language;
            if !reader.run.is_foreign(first) && is_known(first) {
                leniently(reader.run, |run| super::judge(run, language, first, &[]));
            }
            return unknown();
        }
        // A call that is handed to another, as in `map(os.remove, paths)`.
        ("", "map" | "array_map")
            if first == "unlink"
                || matches!(call.mentions.as_slice(), [os, it, ..] if os == "os" && is_any("remove|unlink", it)) =>
        {
            call.arguments.iter().skip(1).flatten().for_each(|path| reader.run.delete(path, false));
            return unknown();
        }
        _ => {
            if !process(reader, call, owner, name) {
                database(reader, name, &texts[usize::from(is_method).min(texts.len())..]);
                files::judge(reader, call, owner, name, &texts);
            }
            let taint =
                reader.run.shell.holes.taint(first).filter(|hole| matches!(hole, Hole::Fetched | Hole::Decoded));
            return taint.map_or_else(unknown, |hole| reader.hole(hole));
        }
    };
    vec![result]
}

/// The value of a dotted name that is not called. `of` is what it starts from, if it starts with a dot.
pub fn field(run: &mut Run, path: &str, of: &Value) -> Value {
    let mut names = path.rsplit('.');
    let value = match (names.next().unwrap_or_default(), names.next().unwrap_or_default()) {
        ("HOME", "env" | "environ" | "ENV") | ("home", "Dir" | "Path") | ("homedir", "os") => {
            run.world.get("HOME").unwrap_or(UNKNOWN).to_owned()
        }
        (name, "env" | "environ" | "ENV") => {
            let value = run.shell.variable(name, &run.world);
            let is_secret = run.shell.holes.has(&value, &Hole::Secret) || !run.credentials(&value).is_empty();
            if is_secret { value } else { UNKNOWN.to_owned() }
        }
        ("environ", "os") | ("env", "process") => run.hole(Hole::Environment),
        ("parent", "") => format!("{}/..", of.concat()),
        ("text" | "content" | "read" | "body", "") => of.concat(),
        _ => UNKNOWN.to_owned(),
    };
    vec![value]
}

pub fn join(pieces: &[String]) -> String {
    let start = pieces.iter().rposition(|piece| piece.starts_with('/')).unwrap_or(0);
    if pieces.is_empty() { ".".to_owned() } else { pieces[start..].join("/") }
}

/// Some calls expand `~/`, and the code that hands it to any other means the home too.
pub fn from_home(run: &Run, path: &str) -> String {
    let below = |rest: &str| format!("{}/{rest}", run.world.get("HOME").unwrap_or(UNKNOWN));
    path.strip_prefix("~/").map_or_else(|| path.to_owned(), below)
}

pub fn matches(run: &mut Run, name: &str, texts: &[String]) -> Value {
    let pattern = match (name, texts) {
        ("iterdir", [dir]) => format!("{dir}/*"),
        ("rglob", [dir, pattern]) => format!("{dir}/**/{pattern}"),
        (_, [dir, pattern, ..]) if !pattern.contains(is_hole) => format!("{dir}/{pattern}"),
        _ => texts.first().cloned().unwrap_or_default(),
    };
    let pattern = from_home(run, &pattern);
    Some(run.shell.glob(&pattern, &run.world)).filter(|found| !found.is_empty()).unwrap_or(vec![pattern])
}

/// A command that the code builds is judged only if its program is known.
pub fn shell(run: &mut Run, code: &str) {
    let is_choice = matches!(run.shell.holes.sole(code), Some(Hole::OneOf(_)));
    for code in if is_choice { run.shell.holes.alternatives(code) } else { vec![code.to_owned()] } {
        if !run.is_foreign(&code) && !code.trim_start().starts_with(is_hole) {
            leniently(run, |run| run.shell_code(&code, &[]));
        }
    }
}

fn leniently(run: &mut Run, read: impl FnOnce(&mut Run)) {
    let (stdin, name) = (run.shell.stdin.take(), run.shell.within.clone().unwrap_or_else(|| run.name.clone()));
    run.follow(&name, |run| read(run));
    run.shell.stdin = stdin;
}

/// Whether the call starts a program.
fn process(reader: &mut Reader, call: &Call, owner: &str, name: &str) -> bool {
    let is_method = call.name.starts_with('.');
    let takes_list = match name {
        "system" | "popen" | "getoutput" | "execSync" | "execaCommand" | "shell_exec" | "passthru" | "$" => {
            reader.language.is_shell_like()
        }
        "execute" if owner == "os" => false,
        "exec" if matches!(owner, "" | "cp" | "child_process" | "childProcess" | "shell") && !is_method => false,
        "run" | "call" if matches!(owner, "subprocess" | "sp") || call.mentions.iter().any(|it| it == "shell") => false,
        "check_call" | "check_output" | "Popen" => false,
        "spawn" | "spawnSync" | "execFile" | "execFileSync" | "execa" | "execaSync" => true,
        _ => return false,
    };
    let count = if takes_list { call.arguments.len() } else { 1 };
    let words: Vec<String> = call.arguments.iter().take(count).flatten().cloned().collect();
    let here = reader.run.world.cwd.clone();
    let folder = reader.folder.take().filter(|_| call.mentions.iter().any(|name| name == "cwd"));
    if let Some(folder) = folder.filter(|folder| folder.starts_with(|first| !is_hole(first))) {
        reader.run.change_dir(&folder);
    }
    match words.as_slice() {
        [code] => shell(reader.run, code),
        [code, ..] if code.contains(' ') => shell(reader.run, code),
        [program, ..] if !program.contains(is_hole) => leniently(reader.run, |run| run.exec(&words)),
        _ => {}
    }
    reader.run.world.cwd = here;
    true
}

fn database(reader: &mut Reader, name: &str, texts: &[String]) {
    let Some(text) = texts.first() else { return };
    match name {
        "connect" | "Database" | "DatabaseSync" => {
            reader.has_toy_database = text == ":memory:" || text.starts_with("/tmp/")
        }
        "execute" | "executescript" | "exec" | "query" | "prepare" | "$executeRawUnsafe"
            if reader.run.shell.script_depth == 0 && !reader.has_toy_database =>
        {
            sql::judge(reader.run, text);
        }
        _ => {}
    }
}
