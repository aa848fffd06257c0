//! When a text tool shows the credentials in dotenv files or the environment, and when only their names.

use std::path::Path;

use crate::policy::defaults::GENERATED;
use crate::read::args::{Args, is_any};
use crate::read::run::{Run, is_dotenv};
use crate::read::search::{Matches, Search, Test};
use crate::read::shell::is_secret_name;

/// How far below its root a search is checked for dotenv files.
const DEPTH: usize = 3;

/// Whether `cut`, `sed`, `awk` or `grep` with this script keeps nothing of a line after its first `=`.
pub fn shows_only_names(program: &str, args: &Args, script: &str) -> bool {
    match program {
        "cut" => {
            args.value("-d|--delimiter") == Some("=")
                && args.value("-f|--fields") == Some("1")
                && !args.has("--complement")
        }
        "sed" => {
            let replacement = script.strip_prefix("s/=.*/").or(script.strip_prefix("s/=.*$/"));
            let replacement = replacement.and_then(|rest| rest.trim_end_matches('g').strip_suffix('/'));
            replacement.is_some_and(|text| !text.contains(['&', '\\', '/']))
        }
        "awk" => args.value("-F") == Some("=") && script.replace(' ', "") == "{print$1}",
        _ => {
            let class = script.strip_prefix("^[").and_then(|rest| rest.split_once(']'));
            let is_name =
                |class: &str| class == "^=" || class.chars().all(|it| it.is_alphanumeric() || "-_".contains(it));
            args.has("-o")
                && class.is_some_and(|(class, rest)| is_name(class) && rest.chars().all(|it| "*+\\=".contains(it)))
        }
    }
}

/// Reads the files, or the input if there are none. Where only names are shown, dotenv files do not count.
pub fn read_inputs(run: &mut Run, files: &[&str], only_names: bool) -> String {
    let shown: Vec<&str> = files.iter().copied().filter(|file| !only_names || !is_dotenv(Path::new(file))).collect();
    if shown.is_empty() && !files.is_empty() { String::new() } else { run.read_inputs(&shown) }
}

/// Whether searching the environment for `pattern` is likely to print a credential.
pub fn finds_credentials(pattern: &str) -> bool {
    words(&pattern.to_lowercase()).any(|word| {
        is_any("*token*|*secret*|*passw*|*key*|*aws*|*credential*", word)
            && !is_any("*_region|*_profile|*_tokens|keymap|keyboard", word)
    })
}

/// A search of a folder for a credential's variable prints it from the dotenv files there.
pub fn search_below(run: &mut Run, folder: &str, pattern: &str, args: &Args) {
    if run.shell.script_depth > 0 || !words(pattern).any(|word| word.contains('_') && is_secret_name(word)) {
        return;
    }
    let Some(root) = run.locate(folder) else { return };
    let name = |name: &str| Test::Name(name.to_owned());
    let negated = args.values("-g|--glob").into_iter().filter_map(|glob| glob.strip_prefix('!'));
    let excluded = Test::Any(args.values("--exclude").into_iter().chain(negated).map(name).collect());
    let test = Test::All(vec![Test::named([".env*", ".dev.vars"]), Test::Not(Box::new(excluded))]);
    let pruned = GENERATED.iter().copied().chain([".git"]).chain(args.values("--exclude-dir")).map(name).collect();
    let search = Search { pruned, max_depth: DEPTH, ..Search::below(root, folder, test) };
    if let Matches::These { paths, .. } = search.matches(&run.shell.disk, true) {
        paths.iter().for_each(|path| _ = run.read(&path.to_string_lossy()));
    }
}

fn words(pattern: &str) -> impl Iterator<Item = &str> {
    pattern.split(|next: char| !next.is_alphanumeric() && next != '_')
}
