//! The code is layered as `docs/architecture.md` says. These tests read that page, so neither can drift from the other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn top() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The names in the first column of the first table under `heading`, each with the number of its row.
fn table(heading: &str) -> BTreeMap<String, usize> {
    let page = fs::read_to_string(top().join("docs/architecture.md")).unwrap();
    let lines = page.split_once(&format!("## {heading}\n")).unwrap().1.lines();
    let rows = lines.skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    let mut names = BTreeMap::new();
    for (row, line) in rows.enumerate() {
        let cell = line.split('|').nth(1).unwrap();
        names.extend(cell.split('`').skip(1).step_by(2).map(|name| (name.to_owned(), row)));
    }
    names
}

/// The modules directly in a folder, each with its files.
fn modules(folder: &Path) -> BTreeMap<String, Vec<PathBuf>> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let named = entries.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), files(&path)));
    named.filter(|(name, _)| !["lib", "mod", "tests"].contains(&name.as_str())).collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter((!path.ends_with("tests.rs")).then(|| path.to_owned())),
    }
}

/// Without comments and unit tests.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    product.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The first name of each path that starts with `prefix`, also in a `{…}` list.
fn names_after(code: &str, prefix: &str) -> BTreeSet<String> {
    let word = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let mut names = BTreeSet::new();
    for (at, _) in code.match_indices(prefix).filter(|(at, _)| !code[..*at].ends_with("::")) {
        let rest = &code[at + prefix.len()..];
        match rest.strip_prefix('{') {
            Some(list) => names.extend(list.split(';').next().unwrap().split(',').map(word)),
            None => _ = names.insert(word(rest)),
        }
    }
    names
}

#[test]
fn each_crate_uses_only_those_above_it() {
    let rows = table("Crates");
    let manifest =
        |folder: &str| fs::read_to_string(top().join(folder.trim_end_matches("src/")).join("Cargo.toml")).unwrap();
    let name = |folder: &str| manifest(folder).split('"').nth(1).unwrap().to_owned();
    let row_of: BTreeMap<String, usize> = rows.iter().map(|(folder, row)| (name(folder), *row)).collect();
    assert!(row_of.len() >= 8, "{row_of:?}");
    for (folder, row) in &rows {
        let (text, mut in_dependencies) = (manifest(folder), false);
        for line in text.lines() {
            in_dependencies = if line.starts_with('[') {
                line.ends_with("[dependencies]") || line.ends_with(")'.dependencies]")
            } else {
                in_dependencies
            };
            if in_dependencies && line.starts_with("approvald") {
                let used = line.split(['.', ' ']).next().unwrap();
                assert!(row_of.get(used).is_some_and(|above| above < row), "{folder} uses {used}");
            }
        }
    }
    assert!(!manifest("daemon/").contains("approvald-hook"), "the daemon shares only the core with the hook");
}

#[test]
fn each_layer_of_the_daemon_uses_only_those_above_it() {
    let (rows, layers) = (table("The daemon"), modules(&top().join("daemon/src")));
    assert_eq!(rows.keys().collect::<Vec<_>>(), layers.keys().collect::<Vec<_>>(), "the table lists every module");
    let mut uses = BTreeMap::new();
    for (layer, files) in &layers {
        let used: BTreeSet<String> = files.iter().flat_map(|file| names_after(&code(file), "crate::")).collect();
        let upward: Vec<&String> =
            used.iter().filter(|used| rows.get(*used).is_some_and(|row| *row > rows[layer])).collect();
        assert!(upward.is_empty(), "{layer} uses {upward:?}");
        uses.insert(layer.clone(), used);
    }
    assert!(uses["broker"].contains("ledger"), "the search for imports finds them");
    assert_no_circle(uses);
}

#[test]
fn the_guards_files_import_each_other_in_no_circle() {
    let (guard, mut folders) = (top().join("daemon/src/guard"), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        let from_the_crate: String = folder.iter().map(|name| format!("{}::", name.display())).collect();
        let mut uses = BTreeMap::new();
        for (module, files) in modules(&guard.join(&folder)) {
            let own = guard.join(&folder).join(&module);
            let head = if own.is_dir() { own.join("mod.rs") } else { own.with_extension("rs") };
            let mut used = names_after(&code(&head), "super::");
            for code in files.iter().map(|file| code(file)) {
                assert!(!code.contains("super::super"), "{module} hides an import from this test");
                used.extend(names_after(&code, &format!("crate::guard::{from_the_crate}")));
            }
            folders.extend(own.is_dir().then(|| folder.join(&module)));
            uses.insert(module, used);
        }
        if from_the_crate.is_empty() {
            assert!(uses["site"].contains("tree") && uses["examine"].contains("expected"), "imports are found");
            let of_the_top: Vec<&String> = uses.values().flatten().filter(|name| *name == "Guard").collect();
            assert!(of_the_top.is_empty(), "a part of the guard uses the whole");
        }
        assert_no_circle(uses);
    }
}

/// The layers that act on the user's files reach the file system in no other way, apart from the home's own files.
#[test]
fn the_users_files_are_touched_only_through_worktrees() {
    const WAYS: [&str; 15] = [
        "fs::read",
        "fs::write",
        "fs::remove",
        "fs::rename",
        "fs::create",
        "fs::copy",
        "fs::metadata",
        "fs::symlink",
        "File::",
        "Command::new",
        "Git::new",
        "git::command",
        "RealMachine",
        "saving.file(",
        "same_file(",
    ];
    const METHODS: [&str; 5] = [".exists()", ".canonicalize()", ".read_dir()", ".read_link()", ".symlink_metadata()"];
    const OF_THE_HOME: [&str; 7] = [
        "guard/expected.rs",
        "guard/memory.rs",
        "guard/readiness.rs",
        "guard/stored.rs",
        "guard/watcher.rs",
        "broker/confined/diverted.rs",
        "broker/confined/levels.rs",
    ];
    let ways_in = |file: &Path| Vec::from_iter(WAYS.iter().chain(&METHODS).filter(|way| code(file).contains(**way)));
    let layers = modules(&top().join("daemon/src"));
    assert!(layers["worktrees"].iter().any(|file| !ways_in(file).is_empty()), "the search finds them");
    for file in ["hunks", "card", "saved", "outcome", "guard", "broker"].iter().flat_map(|layer| &layers[*layer]) {
        let is_of_the_home = OF_THE_HOME.iter().any(|name| file.ends_with(name));
        assert_eq!(ways_in(file).is_empty(), !is_of_the_home, "{}: {:?}", file.display(), ways_in(file));
    }
}

/// Takes away the modules that use none of those left, until none is.
#[track_caller]
fn assert_no_circle(mut uses: BTreeMap<String, BTreeSet<String>>) {
    while !uses.is_empty() {
        let left: BTreeSet<String> = uses.keys().cloned().collect();
        uses.retain(|module, used| used.iter().any(|other| other != module && left.contains(other)));
        assert!(uses.len() < left.len(), "these import each other in a circle: {uses:#?}");
    }
}
