//! The library calls of Python, JavaScript, Ruby, Perl and PHP that make paths, start programs or reach out.

use super::values::{Call, Reader, Value, unknown};
use super::{files, sql};
use crate::read::holes::{Hole, UNKNOWN, is_hole};
use crate::read::run::{Language, Run};
use crate::read::shell::is_secret_name;

/// The call's effects are recorded. Returns its result.
pub fn call(reader: &mut Reader, call: &Call) -> Value {
    let (owner, name) = call.name.rsplit_once('.').unwrap_or(("", &call.name));
    let texts: Vec<String> = call.arguments.iter().map(|value| value.concat()).collect();
    let first = texts.first().map_or(UNKNOWN, String::as_str);
    let is_method = call.name.starts_with('.');
    let result = match (owner.rsplit('.').next().unwrap_or_default(), name) {
        ("stdin", "read") => reader.run.stdin(),
        ("", "then") if call.mentions.iter().any(|name| name == "eval") && reader.run.is_foreign(first) => {
            return unknown();
        }
        (_, "home" | "homedir") => reader.run.world.get("HOME").unwrap_or(UNKNOWN).to_owned(),
        (_, "cwd" | "getcwd") => reader.run.world.cwd.clone(),
        (_, "mkdtemp" | "mkdtempSync" | "tmpdir" | "gettempdir" | "mktmpdir") => "/tmp/tmp.XXXXXX".to_owned(),
        (_, "expanduser" | "expand_path") => {
            first.replacen('~', reader.run.world.get("HOME").unwrap_or(UNKNOWN), usize::from(first.starts_with('~')))
        }
        (_, "getenv") | ("environ", "get") => return field(reader.run, &format!("env.{first}"), &unknown()),
        ("path" | "File", "join" | "resolve") | (_, "Path" | "joinpath") => join(&texts),
        ("", "join") if !is_method => join(&texts),
        (
            _,
            "str" | "abspath" | "realpath" | "resolve" | "absolute" | "toString" | "strip" | "decode" | "read" | "text",
        ) if owner != "File" => first.to_owned(),
        ("os", "walk") => first.to_owned(),
        ("" | "console", "print" | "log" | "puts") if reader.run.shell.script_depth == 0 => {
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
        ("Buffer", "from") if texts.len() > 1 => return reader.hole(Hole::Decoded),
        ("", "exec" | "eval" | "Function") if !is_method && (name != "exec" || reader.language == Language::Python) => {
            reader.run.is_foreign(first);
            return unknown();
        }
        _ => {
            if !process(reader, call, owner, name) {
                database(reader, name, &texts[usize::from(is_method).min(texts.len())..]);
                files::judge(reader.run, call, owner, name, &texts);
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
        (name, "env" | "environ" | "ENV") if is_secret_name(name) => {
            run.shell.holes.make(Hole::Secret, format!("${name}"))
        }
        ("environ", "os") | ("env", "process") => run.hole(Hole::Environment),
        ("parent", "") => format!("{}/..", of.concat()),
        ("text" | "content", "") => of.concat(),
        _ => UNKNOWN.to_owned(),
    };
    vec![value]
}

pub fn join(pieces: &[String]) -> String {
    let start = pieces.iter().rposition(|piece| piece.starts_with('/')).unwrap_or(0);
    if pieces.is_empty() { ".".to_owned() } else { pieces[start..].join("/") }
}

fn matches(run: &mut Run, name: &str, texts: &[String]) -> Value {
    let pattern = match (name, texts) {
        ("iterdir", [dir]) => format!("{dir}/*"),
        ("rglob", [dir, pattern]) => format!("{dir}/**/{pattern}"),
        (_, [dir, pattern, ..]) if !pattern.contains(is_hole) => format!("{dir}/{pattern}"),
        _ => texts.first().cloned().unwrap_or_default(),
    };
    Some(run.shell.glob(&pattern, &run.world)).filter(|found| !found.is_empty()).unwrap_or(vec![pattern])
}

/// A command that the code builds is judged only if its program is known.
pub fn shell(run: &mut Run, code: &str) {
    if !run.is_foreign(code) && !code.trim_start().starts_with(is_hole) {
        leniently(run, |run| run.shell_code(code, &[]));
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
            reader.language == Language::Scripting
        }
        "exec" if matches!(owner, "" | "cp" | "child_process" | "childProcess" | "shell") && !is_method => false,
        "run" | "call" if matches!(owner, "subprocess" | "sp") => false,
        "check_call" | "check_output" | "Popen" => false,
        "spawn" | "spawnSync" | "execFile" | "execFileSync" | "execa" | "execaSync" => true,
        _ => return false,
    };
    let words: Vec<String> = call.arguments.iter().take(if takes_list { 2 } else { 1 }).flatten().cloned().collect();
    match words.as_slice() {
        [code] => shell(reader.run, code),
        [code, ..] if code.contains(' ') => shell(reader.run, code),
        [program, ..] if !program.contains(is_hole) => leniently(reader.run, |run| run.exec(&words)),
        _ => {}
    }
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
