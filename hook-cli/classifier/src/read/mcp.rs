//! An MCP tool is an unknown program, but for arguments that are plainly SQL, code, a local path or a push.

use std::path::Path;

use approvald_schema::Digest;
use approvald_schema::effect::{Effect, Hazard, Part, Writing};

use super::args::is_any;
use super::arguments::{self, Plain};
use super::code::{self, sql};
use super::holes::disarmed;
use super::limits::COMMAND_BYTES;
use super::programs::{Archive, DEFAULT_BRANCHES};
use super::run::{Language, Run};
use super::shell::Shell;

/// With one of these among the arguments, a relative path is in some other store than this machine's.
const REMOTE: &str = "owner|repo|repository|projectid|bucket*|host";

/// The arguments in which a tool that uploads is given its files.
const UPLOADED: &str =
    "*path|*paths|*file|*files|filename|attachment*|source|src|image*|document*|media|*dir|*directory|folder";

/// Whether a tool's name, in lower case, says that it may take a local file away.
pub fn is_upload(tool: &str) -> bool {
    !tool.contains("download")
        && ["upload", "attach", "send", "share", "artifact", "publish"].iter().any(|verb| tool.contains(verb))
}

fn upload(run: &mut Run, value: &str) {
    let path = code::from_home(run, value.trim_start_matches("file://"));
    if !path.contains('\n') {
        run.read_tree(&path);
        Archive::of(run, &[&path], Vec::new()).send(run);
    }
}

pub fn parts(name: &str, input: &str, cwd: &Path, mut shell: Shell) -> Vec<Part> {
    let (words, world) = ([name.to_owned()], shell.start(cwd));
    let part = shell.open_part(name, &words);
    shell.note_setting(part, &words, &world);
    shell.parts[part].setting.input = Some(Digest::of(input));
    let mut run = Run::new(&mut shell, part, &words, world);
    run.push(Effect::Run { program: name.to_owned(), paths: Vec::new() });
    let tool = name.rsplit("__").next().unwrap_or(name).to_lowercase();
    let does = |verbs: &[&str]| verbs.iter().any(|verb| tool.contains(verb));
    let (is_on_files, mut is_remote) = (does(&["file", "director"]), false);
    if is_on_files {
        _ = arguments::each(input, &mut |key, _| is_remote = is_remote || is_any(REMOTE, key));
    }
    let uploads = is_upload(&tool);
    let pushes = does(&["push", "update_file", "create_commit"]);
    let walked = arguments::each(input, &mut |key, value| {
        if key == "force" && value == Plain::True && pushes {
            run.act(Hazard::GitPush, "force-pushes, which can overwrite other people's commits");
        }
        let Plain::Text(value) = value else { return };
        if value.len() > COMMAND_BYTES || run.shell.budget.is_spent() {
            return;
        }
        let value = disarmed(value);
        let is_local = (value.starts_with('/') || !is_remote) && is_on_files;
        match key {
            "sql" | "statement" | "statements" | "sqlstatements" => sql::judge(&mut run, &value),
            "query" if does(&["sql", "query", "migration"]) => sql::judge(&mut run, &value),
            "command" | "cmd" | "clicommand"
                if does(&["command", "shell", "bash", "terminal", "process", "call", "exec"]) =>
            {
                run.shell_code(&value, &[])
            }
            "code" if is_any("execute*code|execute*cell|*python*", &tool) => run.inline(Language::Python, &value, &[]),
            "branch" if pushes && DEFAULT_BRANCHES.contains(&&*value) => {
                run.act(Hazard::GitPush, format!("pushes straight to {value}, a default branch"));
            }
            key if uploads && is_any(UPLOADED, key) => upload(&mut run, &value),
            "url" | "uri" if value.starts_with("file://") => _ = run.read(&value["file://".len()..]),
            "source" | "destination" | "path" | "paths" | "filepath" | "relativepath" | "pathinproject" if is_local => {
                let path = code::from_home(&run, &value);
                match key {
                    "source" if does(&["move", "rename"]) => run.delete(&path, true),
                    "destination" => run.write(&path, Writing::Overwrite),
                    _ if does(&["delete", "remove"]) => run.delete(&path, true),
                    _ if does(&["write", "edit", "append", "replace", "create"]) => run.write(&path, Writing::Modify),
                    _ if does(&["read", "copy"]) => _ = run.read(&path),
                    _ => {}
                }
            }
            _ => {}
        }
    });
    if walked.is_err() && !input.is_empty() {
        run.act(Hazard::Unreadable, "has arguments that cannot be read, or are nested too deeply");
    }
    shell.finish(name)
}
