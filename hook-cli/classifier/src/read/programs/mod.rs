//! What programs do, as tables by family. [`table`] gives the form of an entry.

mod agents;
mod archives;
mod cloud;
mod containers;
mod databases;
mod files;
mod find;
mod forges;
mod git;
mod hook_managers;
mod interpreters;
mod logins;
mod migrations;
mod network;
mod packages;
mod printing;
mod processes;
mod recipes;
mod settings;
mod system;
mod table;
mod terminals;
mod text;
mod unlisted;
mod wrappers;

pub use archives::Archive;
pub use git::DEFAULT_BRANCHES;
pub use network::request;
pub use printing::format_text;
pub use processes::ProcessSearch;
use table::Program;
pub use unlisted::guess;

/// The most used come first.
const FAMILIES: &[&[Program]] = &[
    git::PROGRAMS,
    text::PROGRAMS,
    printing::PROGRAMS,
    files::PROGRAMS,
    find::PROGRAMS,
    forges::PROGRAMS,
    packages::PROGRAMS,
    interpreters::PROGRAMS,
    network::PROGRAMS,
    wrappers::PROGRAMS,
    archives::PROGRAMS,
    containers::PROGRAMS,
    databases::PROGRAMS,
    processes::PROGRAMS,
    terminals::PROGRAMS,
    system::PROGRAMS,
    cloud::PROGRAMS,
    agents::PROGRAMS,
    hook_managers::PROGRAMS,
];

pub fn find(name: &str) -> Option<&'static Program> {
    let listed = |name: &str| {
        let mut all = FAMILIES.iter().copied().flatten();
        all.find(|program| program.names.contains(name) && program.names.split(' ').any(|known| known == name))
    };
    // Homebrew puts a `g` before GNU's tools.
    let gnu = name
        .strip_prefix('g')
        .filter(|name| matches!(*name, "rm" | "mv" | "cp" | "sed" | "find" | "tar" | "xargs" | "timeout"));
    listed(gnu.unwrap_or(name))
}

/// The name under which the table would list `word`: `python` for `/usr/bin/python3.12`, `vercel` for `vercel@latest`.
pub fn plain_name(word: &str) -> String {
    let name = word.rsplit('/').next().unwrap_or(word).trim_start_matches('=').to_ascii_lowercase();
    let name = name.split('@').next().unwrap_or_default().trim_end_matches(".exe");
    let unversioned = name.trim_end_matches(|next: char| next.is_ascii_digit() || next == '.');
    match name.split_once('.') {
        _ if matches!(unversioned, "python" | "pypy" | "pip" | "ruby" | "perl" | "php" | "lua") => unversioned,
        Some((family @ ("mkfs" | "fsck"), _)) => family,
        _ if name.starts_with("newfs_") => "newfs",
        _ => name,
    }
    .to_owned()
}

/// The commands by which one entry of the table shows what it means.
#[derive(Clone, Debug)]
pub struct Examples {
    pub names: &'static str,
    /// The default policy asks about these, or refuses them.
    pub stops: Vec<&'static str>,
    pub passes: Vec<&'static str>,
}

pub fn examples() -> impl Iterator<Item = Examples> {
    let split = |list: &'static str| list.split(" ;; ").filter(|command| !command.is_empty()).collect();
    let programs = FAMILIES.iter().copied().flatten().chain([&unlisted::VERBS]);
    programs.map(move |it| Examples { names: it.names, stops: split(it.stops), passes: split(it.passes) })
}

/// Whether a script of this name is one that the table knows as a program.
fn is_framework_script(word: &str) -> bool {
    matches!(plain_name(word).as_str(), "manage.py" | "setup.py" | "artisan" | "ace" | "console" | "rails" | "rake")
}
