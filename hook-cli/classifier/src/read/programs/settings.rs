//! When a text tool shows the credentials in dotenv files or the environment, and when only their names.

use std::path::Path;

use crate::policy::defaults::GENERATED;
use crate::read::args::{Args, is_any};
use crate::read::dotenv;
use crate::read::holes::{Hole, is_known};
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
            let Some(delimiter) = script.strip_prefix('s').and_then(|rest| rest.chars().next()) else { return false };
            let pieces: Vec<&str> = script.split(delimiter).collect();
            let ["s", pattern, replacement, "" | "g" | "p"] = pieces.as_slice() else { return false };
            let keeps_nothing = !replacement.contains(['&', '\\']);
            let keeps_first_group = !replacement.replace("\\1", "").contains(['&', '\\']);
            match pattern.replace('\\', "").trim_start_matches('^').trim_end_matches('$') {
                "=.*" | "=.+" | "=..*" | "=(.*)" | "=(.+)" => keeps_nothing,
                "(=).*" | "(=).+" | "([^=]*)=.*" | "([^=]+)=.*" | "([^=]*=).*" | "([^=]+=).*" => keeps_first_group,
                _ => false,
            }
        }
        "awk" => {
            // Text that is printed beside the name hides nothing.
            let code: String = script.split('"').step_by(2).collect::<String>().replace([' ', ',', ';'], "");
            let action = code.rsplit_once('/').map_or(code.as_str(), |(_, action)| action).trim_start_matches("NF");
            args.value("-F") == Some("=") && action == "{print$1}" && code.matches('{').count() == 1
        }
        _ => {
            let class = script.replacen("^\\w", "^[a]", 1);
            let class = class.strip_prefix("^[").and_then(|rest| rest.split_once(']'));
            let is_name =
                |class: &str| class == "^=" || class.chars().all(|it| it.is_alphanumeric() || "-_".contains(it));
            args.has("-o")
                && class.is_some_and(|(class, rest)| is_name(class) && rest.chars().all(|it| "*+\\=".contains(it)))
        }
    }
}

/// What the files hold, or the input if there are none. A project's dotenv file counts as read only once it is shown.
pub fn read_inputs(run: &mut Run, files: &[&str]) -> String {
    if files.is_empty() {
        return run.stdin();
    }
    files.iter().map(|file| run.take_dotenv(file).unwrap_or_else(|| run.read(file))).collect()
}

/// Like [`read_inputs`], for a program that keeps only the names of variables. Returns the input that is no list of them.
pub fn read_names(run: &mut Run, files: &[&str]) -> String {
    let others: Vec<&str> = files.iter().copied().filter(|file| !is_dotenv(Path::new(file))).collect();
    if !files.is_empty() {
        return others.iter().map(|file| run.read(file)).collect();
    }
    let input = run.stdin();
    if run.credentials(&input).iter().all(|credential| credential.is_lines) {
        run.keep_secrets_in(&input);
    }
    if run.shell.holes.has(&input, &Hole::Environment) || !run.credentials(&input).is_empty() {
        String::new()
    } else {
        input
    }
}

/// The lines of `input` that `pattern` finds, as far as it matters what they may give away. `None` for any other input
/// than a dotenv file, the environment or a list of processes.
pub fn found_lines(run: &mut Run, input: &str, pattern: &str) -> Option<String> {
    let label = run.show(input.trim_end());
    if let Some((credential, file)) = run.dotenv_lines(input) {
        let is_plain = dotenv::finds_only_settings(run.shell.disk.real, &file, pattern);
        if is_plain && run.stdin() == input {
            run.keep_secrets_in(input);
        }
        let hole = if is_plain { Hole::Unknown } else { Hole::Credential(credential.picked(pattern).into()) };
        return Some(run.shell.holes.make(hole, label));
    }
    if let Some(Hole::Processes(search)) = run.shell.holes.sole(input) {
        let hole = Hole::Processes(search.narrowed(run, pattern).into());
        return Some(run.hole(hole));
    }
    if !run.shell.holes.has(input, &Hole::Environment) {
        return None;
    }
    let finds_all = !words(pattern).any(|word| word.len() > 1) && is_known(pattern);
    let hole = match finds_credentials(pattern) || run.finds_loaded_credential(pattern) {
        _ if finds_all => Hole::Environment,
        true => Hole::Secret,
        false => Hole::Unknown,
    };
    Some(run.shell.holes.make(hole, "the environment"))
}

/// The pattern by which a `sed` or `awk` script picks the only lines that it prints, as `/^PORT=/p` does.
pub fn picking_pattern<'a>(program: &str, args: &Args, script: &'a str) -> Option<&'a str> {
    let (pattern, rest) = script.trim().trim_start_matches('s').strip_prefix('/')?.split_once('/')?;
    let prints_no_other = match program {
        "sed" => args.has("-n|--quiet") && rest.ends_with('p') && !rest.contains([';', ',', '!', '{', '\n']),
        _ => rest.trim().is_empty() || (rest.trim().starts_with("{") && rest.find('}') == Some(rest.len() - 1)),
    };
    (prints_no_other && !rest.contains("getline")).then_some(pattern)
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
