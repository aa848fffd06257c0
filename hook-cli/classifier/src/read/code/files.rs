//! The library calls that read, write and delete files.

use std::path::Path;

use approvald_schema::effect::Hazard;
use approvald_schema::effect::Writing::{Append, Create, Metadata, Modify, Overwrite};

use super::calls::from_home;
use super::tokens::Token;
use super::values::{Call, Reader};
use crate::read::args::is_any;
use crate::read::holes::UNKNOWN;
use crate::read::limits::TURNS;
use crate::read::run::{Run, is_dotenv};

/// Names as common as `remove` and `open` count only when they belong to one of these, or to nothing.
const LIBRARIES: &str = "|os|io|codecs|shutil|fs|*promises|fs-extra|fsp|fse|Deno|Bun|File|FileUtils|Dir|IO";
const DELETERS: &str = "remove|rm|rm_f|delete|removedirs";
const TREE_DELETERS: &str = "rmtree|rm_rf|rm_r|remove_tree|remove_dir|remove_entry*|rimraf|emptyDir|send2trash";

/// `texts` are the call's arguments, each as one string.
pub fn judge(reader: &mut Reader, call: &Call, owner: &str, name: &str, texts: &[String]) {
    let (method, is_recursive) = (name.trim_end_matches("Sync"), call.mentions.iter().any(|name| name == "recursive"));
    let deletes_trees = is_any(TREE_DELETERS, method) || (owner, method) == ("rimraf", "sync");
    let is_method = call.name.starts_with('.');
    let is_library = (!is_method && is_any(LIBRARIES, &owner.replace('/', "."))) || name.ends_with("Sync");
    if deletes_trees || method == "unlink" || (is_library && is_any(DELETERS, method)) {
        let is_tree = deletes_trees || is_recursive;
        let may_be_tree = is_tree || (method != "unlink" && owner != "os");
        // A bare `remove` may be the code's own function.
        let is_certain = is_tree || !owner.is_empty() || !matches!(name, "remove" | "delete");
        let count = if owner.is_empty() && !is_method { TURNS } else { 1 };
        let paths = call.arguments.iter().take(count).flatten().filter(|path| !path.starts_with(UNKNOWN));
        paths.for_each(|path| reader.run.delete(&from_home(reader.run, path), may_be_tree));
        if is_certain && texts.first().is_some_and(|first| first.starts_with(UNKNOWN)) {
            delete_unknown(reader, is_tree);
        }
        return;
    }
    let run = &mut *reader.run;
    let texts: &[String] = &texts.iter().map(|text| from_home(run, text)).collect::<Vec<_>>();
    let path = |index: usize| {
        texts.get(index).map(String::as_str).filter(|path| !path.starts_with(UNKNOWN) && !path.contains('\n'))
    };
    // Perl's `open(my $file, '>', $path)`.
    if let ("open", [_, mode, path] | [_, mode @ path]) = (method, texts)
        && mode.starts_with('>')
    {
        return run.write(path.trim_start_matches(['>', ' ']), if mode.starts_with(">>") { Append } else { Overwrite });
    }
    // A project's own programs load its settings all day.
    let read = |run: &mut Run, path: &str| {
        _ = (run.shell.script_depth == 0 || !is_dotenv(Path::new(path))).then(|| run.read(path))
    };
    let is_mode = |text: &&String| text.len() <= 3 && text.chars().all(|letter| "rwaxbt+".contains(letter));
    let Some(first) = path(0).or((method == "dotenv_values").then_some(".env")) else { return };
    match (method, path(1)) {
        ("open" | "fopen", _) if is_library || is_method => {
            match texts[1..].iter().find(is_mode).map_or("r", String::as_str) {
                mode if mode.contains(['w', 'x']) => run.write(first, Overwrite),
                mode if mode.contains('a') => run.write(first, Append),
                mode if mode.contains('+') => run.write(first, Modify),
                _ if call.mentions.iter().any(|name| is_any("O_WRONLY|O_RDWR", name)) => run.write(first, Modify),
                _ => read(run, first),
            }
        }
        (
            "read_text" | "read_bytes" | "readFile" | "readTextFile" | "createReadStream" | "file_get_contents"
            | "dotenv_values",
            _,
        ) => read(run, first),
        ("read" | "readlines", _) if is_library => read(run, first),
        (
            "write_text" | "write_bytes" | "writeFile" | "writeTextFile" | "createWriteStream" | "file_put_contents"
            | "outputFile",
            _,
        ) => run.write(first, Overwrite),
        ("write" | "truncate", _) if is_library && !owner.is_empty() => run.write(first, Overwrite),
        ("input" | "FileInput", _) if call.mentions.iter().any(|name| name == "inplace") => run.write(first, Modify),
        ("appendFile", _) => run.write(first, Append),
        ("rmdir", _) => run.delete(first, is_recursive),
        ("urlretrieve", Some(second)) => run.write(second, Overwrite),
        ("set_key" | "unset_key", _) => run.write(first, Modify),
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

/// What code deletes under an unknown name is most often its own doing: a temporary file, or a single file nearby.
fn delete_unknown(reader: &mut Reader, is_tree: bool) {
    if reader.run.shell.script_depth > 0 || !reader.run.shell.budget.spend(reader.tokens.len()) {
        return;
    }
    let run = &*reader.run;
    let is_far = |text: &str| is_any("~*|../*|/*/*", text) && !text.starts_with(&run.world.cwd);
    let leads_out = |token: &Token| matches!(token, Token::Text(text) if is_far(text) && !run.is_scratch(text));
    let may_be_far = reader.tokens.iter().any(leads_out) || reader.mentions("home|homedir|HOME");
    if (is_tree || may_be_far) && !reader.mentions("*temp*|*Temp*|*tmp*") {
        reader.run.act(Hazard::Unresolved, "deletes files, and which ones cannot be told beforehand");
    }
}
