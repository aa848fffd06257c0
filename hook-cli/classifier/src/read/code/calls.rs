//! The library calls of Python, JavaScript, Ruby, Perl and PHP that touch files, start programs or make paths.

use approvald_schema::effect::Hazard;
use approvald_schema::effect::Writing::{Append, Create, Metadata, Modify, Overwrite};

use super::sql;
use super::values::{Call, Reader, Value, unknown};
use crate::read::holes::{Hole, UNKNOWN, is_hole};
use crate::read::run::{Language, Run};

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
        (_, "split") => return first.split_whitespace().map(str::to_owned).collect(),
        (_, "glob" | "rglob" | "iterdir") => return matches(reader.run, name, &texts),
        (_, "urlopen" | "fetch") | ("requests" | "httpx" | "axios", _) => {
            texts.iter().take(2).for_each(|text| reader.run.send(text));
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
                files(reader.run, call, owner, name, &texts);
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

fn files(run: &mut Run, call: &Call, owner: &str, name: &str, texts: &[String]) {
    let is_method = call.name.starts_with('.');
    let is_library = !is_method
        && matches!(
            owner,
            "" | "os"
                | "shutil"
                | "fs"
                | "fs.promises"
                | "fs/promises"
                | "fsp"
                | "fse"
                | "Deno"
                | "Bun"
                | "File"
                | "FileUtils"
                | "Dir"
                | "IO"
        );
    let path = |index: usize| {
        texts.get(index).map(String::as_str).filter(|path| !path.starts_with(UNKNOWN) && !path.contains('\n'))
    };
    let is_library = is_library || name.ends_with("Sync");
    let name = name.trim_end_matches("Sync");
    // Perl's `open(my $file, '>', $path)`.
    if let ("open", [_, mode, path] | [_, mode @ path]) = (name, texts)
        && mode.starts_with('>')
    {
        return run.write(path.trim_start_matches(['>', ' ']), if mode.starts_with(">>") { Append } else { Overwrite });
    }
    let is_mode = |text: &&String| text.len() <= 3 && text.chars().all(|letter| "rwaxbt+".contains(letter));
    let Some(first) = path(0) else {
        if name == "rmtree" && run.shell.script_depth == 0 && run.shell.within.is_none() {
            run.act(Hazard::Unresolved, "deletes a folder, and which one cannot be told beforehand");
        }
        return;
    };
    match (name, path(1)) {
        ("open" | "fopen", _) if is_library || is_method => {
            match texts[1..].iter().find(is_mode).map_or("r", String::as_str) {
                mode if mode.contains(['w', 'x']) => run.write(first, Overwrite),
                mode if mode.contains('a') => run.write(first, Append),
                mode if mode.contains('+') => run.write(first, Modify),
                _ => _ = run.read(first),
            }
        }
        (
            "read_text" | "read_bytes" | "readFile" | "readTextFile" | "createReadStream" | "file_get_contents"
            | "dotenv_values",
            _,
        ) => _ = run.read(first),
        ("read" | "readlines", _) if is_library => _ = run.read(first),
        (
            "write_text" | "write_bytes" | "writeFile" | "writeTextFile" | "createWriteStream" | "file_put_contents"
            | "outputFile",
            _,
        ) => run.write(first, Overwrite),
        ("write" | "truncate", _) if is_library && !owner.is_empty() => run.write(first, Overwrite),
        ("appendFile", _) => run.write(first, Append),
        ("unlink", _) if call.arguments[0].len() > 1 => {
            call.arguments[0].iter().for_each(|path| run.delete(path, false))
        }
        ("rmtree" | "rm_rf" | "rm_r" | "remove_tree" | "rimraf" | "emptyDir", _) => run.delete(first, true),
        ("unlink" | "rmdir", _) => run.delete(first, call.mentions.iter().any(|name| name == "recursive")),
        ("remove" | "rm" | "rm_f" | "delete" | "removedirs", _) if is_library => run.delete(first, owner != "os"),
        ("mkdir" | "makedirs" | "mkdir_p" | "touch", _) if !run.exists(first) => run.write(first, Create),
        ("chmod" | "chown", _) => run.write(first, Metadata),
        ("rename" | "move" | "mv", Some(second)) if is_library || is_method => run.exec(&["mv", "--", first, second]),
        ("replace", Some(second)) if owner == "os" => run.exec(&["mv", "--", first, second]),
        ("copy" | "copy2" | "copyfile" | "copyFile" | "copytree" | "cp" | "cp_r", Some(second)) if is_library => {
            run.exec(&["cp", "-r", "--", first, second])
        }
        ("symlink", Some(second)) => run.replace(second, false),
        ("chdir", _) => run.change_dir(first),
        _ => {}
    }
}
