//! The library calls that read, write and delete files.

use std::path::Path;

use approvald_schema::effect::Hazard;
use approvald_schema::effect::Writing::{Append, Create, Metadata, Modify, Overwrite};

use super::values::Call;
use crate::read::args::is_any;
use crate::read::holes::UNKNOWN;
use crate::read::run::{Run, is_dotenv};

/// Names as common as `remove` and `open` count only when they belong to one of these, or to nothing.
const LIBRARIES: &str = "|os|io|codecs|shutil|fs|*promises|fs-extra|fsp|fse|Deno|Bun|File|FileUtils|Dir|IO";

/// `texts` are the call's arguments, each as one string.
pub fn judge(run: &mut Run, call: &Call, owner: &str, name: &str, texts: &[String]) {
    let is_method = call.name.starts_with('.');
    let is_library = (!is_method && is_any(LIBRARIES, &owner.replace('/', "."))) || name.ends_with("Sync");
    let path = |index: usize| {
        texts.get(index).map(String::as_str).filter(|path| !path.starts_with(UNKNOWN) && !path.contains('\n'))
    };
    let name = name.trim_end_matches("Sync");
    // Perl's `open(my $file, '>', $path)`.
    if let ("open", [_, mode, path] | [_, mode @ path]) = (name, texts)
        && mode.starts_with('>')
    {
        return run.write(path.trim_start_matches(['>', ' ']), if mode.starts_with(">>") { Append } else { Overwrite });
    }
    // A project's own programs load its settings all day.
    let read = |run: &mut Run, path: &str| {
        _ = (run.shell.script_depth == 0 || !is_dotenv(Path::new(path))).then(|| run.read(path))
    };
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
