//! Judges an MCP tool by the verbs in its name.

use approvald_schema::config::Class;

use super::concern::Concern;

const READS: &[&str] = &[
    "get", "list", "read", "search", "find", "fetch", "show", "view", "describe", "check", "count", "lookup",
    "inspect", "status", "diff", "preview", "resolve", "explain", "validate",
];

const WRITES: &[&str] =
    &["create", "add", "update", "edit", "write", "set", "comment", "open", "submit", "request", "put", "post"];

const DESTROYS: &[&str] = &[
    "delete",
    "del",
    "remove",
    "rm",
    "drop",
    "destroy",
    "truncate",
    "purge",
    "wipe",
    "erase",
    "terminate",
    "kill",
    "revoke",
    "reset",
    "prune",
    "flush",
    "flushall",
    "flushdb",
    "uninstall",
    "deprovision",
    "shutdown",
    "rollback",
    "refund",
    "transfer",
];

const PUBLISHES: &[&str] = &["merge", "deploy", "redeploy", "publish", "unpublish", "promote"];

/// Removing, dropping or resetting one of these loses nothing.
const SLIGHT: &[&str] =
    &["label", "reaction", "assignee", "reviewer", "browser", "dependency", "simulator", "breakpoint"];

/// A name that ends in one of these reports on a deployment or a merge, and makes none.
const REPORTS: &[&str] = &["status", "logs", "log", "diffs", "diff", "base", "history", "list", "info", "details"];

/// Where `apply` changes live infrastructure.
const INFRASTRUCTURE: &[&str] = &["kubectl", "kubernetes", "k8s", "helm", "terraform"];

/// The first verb decides, and so does each after an "and": `get_merge_request` only reads.
pub fn concern(name: &str) -> Concern {
    let tool = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")).map_or(name, |(_, tool)| tool);
    // Without a mark between the server's name and the tool's, a reading verb may be the server's.
    let ambiguous = tool == name;
    let words = words(tool);
    let class_of = |word: &String| {
        let lists = [(READS, Class::ReadExternal), (WRITES, Class::RemoteWrite), (DESTROYS, Class::Destroy)];
        let mut lists = lists.into_iter().chain([(PUBLISHES, Class::Publish)]);
        lists.find(|(verbs, _)| verbs.contains(&word.as_str())).map(|(_, class)| class)
    };
    let clauses = words.split(|word| ["and", "or", "then"].contains(&word.as_str()));
    let verbs = clauses.filter_map(|clause| clause.iter().find_map(class_of));
    let blunt = words.iter().any(|word| ["delete", "destroy", "purge", "wipe"].contains(&word.as_str()));
    let class = verbs.max().unwrap_or(Class::Run);
    let class = if blunt && (ambiguous || class != Class::ReadExternal) { Class::Destroy } else { class };
    let has = |choices: &[&str]| words.iter().any(|word| choices.contains(&word.as_str()));
    let ends = |choices: &[&str]| words.last().is_some_and(|last| choices.contains(&last.as_str()));
    let is_secret = ends(&["secret", "password", "credentials"]) || (has(&["secret"]) && ends(&["value"]));
    let class = match class {
        Class::ReadExternal if is_secret && has(&["get", "read", "show"]) => Class::ReadSecret,
        Class::Publish if ends(REPORTS) && !has(&["and"]) => Class::ReadExternal,
        Class::Run if has(&["apply"]) && INFRASTRUCTURE.iter().any(|it| name.contains(it)) => Class::Publish,
        Class::Destroy if !blunt && has(SLIGHT) => Class::RemoteWrite,
        Class::RemoteWrite if has(&["create"]) && ends(&["release"]) => Class::Publish,
        Class::RemoteWrite if has(&["create"]) && ends(&["refund"]) => Class::Destroy,
        class => class,
    };
    let says = match class {
        Class::Destroy => ", whose name says that it destroys something",
        Class::Publish => ", whose name says that it merges, publishes or deploys",
        Class::ReadSecret => ", whose name says that it reads a secret",
        _ => "",
    };
    Concern::of(class, format!("calls the MCP tool {name}{says}"))
}

/// Splits snake, kebab and camel case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (c, before) in name.chars().zip(std::iter::once(' ').chain(name.chars())) {
        spaced.extend((c.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.push(c.to_ascii_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect()
}
