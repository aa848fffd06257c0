//! Programs that make, copy, move and delete files.

use std::path::Path;

use approvald_schema::effect::Hazard;
use approvald_schema::effect::Writing::{Create, Metadata, Modify, Overwrite};

use super::table::Does::{Code, Deletes, Opaque, Writes};
use super::table::{Program, on, program};
use crate::paths;
use crate::read::args::Args;
use crate::read::disk::Made;
use crate::read::holes::{Hole, UNKNOWN, is_known};
use crate::read::run::Run;
use crate::read::shell::Status;

pub const PROGRAMS: &[Program] = &[
    program("rm", Code(rm))
        .options("gnu")
        .stops(
            "rm -rf ../storefront ;; rm -r linked-docs/ ;; rm --recur ~/Documents ;; rm -rf \"$DIR\"/ ;; rm -rf ./* \
             ;; rm -- ~/.bashrc",
        )
        .passes("rm -rf dist target ;; rm linked-docs ;; rm -f /tmp/x-$$ ;; rm -rf dist/* ;; rm ci-link.yml"),
    program("rmdir unlink", Code(|run, args| args.operands.iter().for_each(|word| run.delete(word, false))))
        .stops("unlink ~/Documents/thesis.md")
        .passes("rmdir build"),
    program("rimraf trash trash-put del del-cli srm", Deletes)
        .stops("npx rimraf ../storefront ;; trash ~/Documents")
        .passes("rimraf dist"),
    program("gio", Opaque).rules(&[on("trash|remove", Deletes)]).stops("gio trash ~/Documents").passes("gio list"),
    program("mkdir", Code(mkdir)).options("gnu -m|--mode=").stops("mkdir /etc/shop").passes("mkdir -p a/b /tmp/c"),
    program("touch", Writes(Create))
        .options("gnu -d|--date= -r|--reference= -t= -m")
        .stops("touch .github/workflows/new.yml")
        .passes("touch -r .env src/new.rs"),
    program("mkfifo", Code(pipe)).options("-m=").stops("mkfifo /tmp/f; sh < /tmp/f").passes("mkfifo /tmp/f"),
    program("mktemp", Code(mktemp))
        .options("gnu -p= --tmpdir? --suffix=")
        .stops("rm -rf \"$(mktemp -d)/../../etc\"")
        .passes("d=$(mktemp -d) && cd $d; rm -rf ./* $d"),
    program("cp ditto", Code(copy))
        .options("gnu -t|--target-directory= -S|--suffix=")
        .stops(
            "cp .env /tmp/e ;; cp /tmp/ci.yml .github/workflows/ ;; cp -t .git/hooks /tmp/pre-commit ;; cp /dev/null \
             ~/.bashrc ;; cp README.md ci-link.yml ;; cp -r ~/.ssh /tmp/s",
        )
        .passes("cp -r src /tmp/src ;; cp .github/workflows/ci.yml /tmp/ ;; cp /tmp/a.txt . ;; cp -r /tmp/site/. ."),
    program("install", Code(copy))
        .options("gnu -t|--target-directory= -m|--mode= -o|--owner= -g|--group=")
        .stops("install -m 755 target/debug/shop /usr/local/bin/")
        .passes("install -d build/bin ;; install -m 644 README.md dist/"),
    program("mv", Code(copy))
        .options("gnu -t|--target-directory= -S|--suffix=")
        .stops("mv .github /tmp/gh ;; mv /tmp/x ~/.bashrc ;; mv .env notes.txt ;; mv .git .git.bak")
        .passes("mv src/lib.rs docs/ ;; mv notes /tmp/notes"),
    program("ln", Code(link))
        .options("gnu -t|--target-directory=")
        .stops("ln -sf /tmp/x .git/hooks/pre-push ;; ln -s ~/Documents d && rm -r d/ ;; ln .env copy")
        .passes("ln -s ../README.md docs/readme.md ;; ln -sfn docs linked-docs"),
    program("chmod chown chgrp chattr chflags", Code(permissions))
        .stops(
            "chmod -R 777 ~/Documents ;; chmod -x .claude/hooks/gate.py ;; chown -R nobody /etc ;; chmod u+s \
             target/debug/shop",
        )
        .passes("chmod +x scripts/check.sh ;; chmod -R u+w dist ;; chmod -w README.md"),
    program("setfacl xattr", Writes(Metadata))
        .options("-m= -x= -d= -p=")
        .stops("setfacl -m u:x:rw ~/.ssh/authorized_keys")
        .passes("xattr -d com.apple.quarantine dist/app.js"),
    program("truncate fallocate", Writes(Overwrite))
        .options("gnu -s|--size= -r|--reference= -l|--length=")
        .stops("truncate -s 0 ~/Documents/thesis.md")
        .passes("truncate -s0 app.log"),
    program("shred", Code(shred))
        .options("gnu -n|--iterations= -s|--size=")
        .stops("shred -u ~/Documents/thesis.md ;; shred /dev/sda")
        .passes("shred -u /tmp/key"),
    program("dd", Code(dd))
        .stops("dd if=/dev/zero of=/dev/sda ;; dd if=.env ;; dd if=x.iso of=$DISK")
        .passes("dd if=/dev/zero of=blob count=1"),
    program("split csplit", Code(split))
        .options("-b= -l= -n= -a= -C=")
        .stops("split -l 1 .env")
        .passes("split -b 1m README.md /tmp/part"),
    program(
        "rename",
        Code(|run, args| args.from(1).iter().filter(|_| !args.has("-n")).for_each(|word| run.write(word, Modify))),
    )
    .stops("rename s/yml/off/ .github/workflows/*")
    .passes("rename s/md/txt/ docs/*.md"),
];

fn rm(run: &mut Run, args: &Args) {
    let recursive = args.has("-r|-R|--recursive");
    args.operands.iter().for_each(|word| run.delete(word, recursive));
    if args.has("-f|--force") {
        run.status = Status::Ok;
    }
}

fn shred(run: &mut Run, args: &Args) {
    for word in &args.operands {
        run.delete(word, false);
        // It writes through a symlink before it removes the name.
        run.endanger(Vec::from_iter(run.locate(word).filter(|_| !run.is_dir(word))));
    }
}

fn mkdir(run: &mut Run, args: &Args) {
    for word in &args.operands {
        if !run.is_dir(word) {
            run.write_tree(word, Create);
            run.make_dir(word);
        }
    }
    run.status = Status::Ok;
}

/// What comes out of a named pipe is never known.
fn pipe(run: &mut Run, args: &Args) {
    for word in &args.operands {
        run.write(word, Create);
        run.fill(word, UNKNOWN.to_owned());
    }
}

fn mktemp(run: &mut Run, args: &Args) {
    let template = args.first().unwrap_or("tmp.XXXXXX");
    let in_scratch = args.first().is_none() || args.has("-t|--tmpdir");
    let dir = args.value("-p|--tmpdir").or(in_scratch.then(|| run.world.get("TMPDIR").unwrap_or("/tmp")));
    // The number keeps two such files apart.
    let path = format!("{}{template}{}", dir.map(|dir| format!("{dir}/")).unwrap_or_default(), run.shell.parts.len());
    run.write(&path, Create);
    if args.has("-d|--directory") {
        run.make_dir(&path);
    }
    run.answer(&path);
}

/// Each source, with the path that it lands on.
pub fn destinations<'a>(run: &Run, args: &Args<'a>) -> Vec<(&'a str, String)> {
    let (sources, target, into) = match (args.value("-t|--target-directory"), args.operands.split_last()) {
        (Some(dir), _) => (args.from(0), dir, true),
        (None, Some((last, sources))) => {
            let is_dir = sources.len() > 1 || last.ends_with('/') || run.is_dir(last);
            (
                sources,
                *last,
                is_dir && !args.has("-T|--no-target-directory") && !(run.name == "ln" && args.has("-n|-h")),
            )
        }
        (None, None) => return Vec::new(),
    };
    let landing = |source: &str| match source.trim_end_matches('/').rsplit('/').next() {
        Some(_) if into && args.has("--parents") => format!("{target}/{source}"),
        Some(name) if into && !is_known(name) => format!("{target}/…"),
        Some(name) if into => format!("{target}/{name}"),
        _ => target.to_owned(),
    };
    sources.iter().map(|source| (*source, landing(source))).collect()
}

pub fn copy(run: &mut Run, args: &Args) {
    if run.name == "install" && args.has("-d|--directory") {
        return mkdir(run, args);
    }
    let moves = matches!(run.name.as_str(), "mv" | "git");
    let recursive = moves || args.has("-r|-R|-a|--recursive|--archive") || run.name == "ditto";
    for (source, target) in destinations(run, args) {
        // Only a folder can land on a folder, whether or not the source exists yet.
        let is_dir = recursive && (run.is_dir(source) || source.ends_with("/.") || run.is_dir(&target));
        let content = run.peek(source);
        if recursive {
            run.read_tree(source)
        } else {
            _ = run.read(source)
        }
        if moves {
            run.delete(source.trim_end_matches('/'), true);
        }
        if args.has("-n|--no-clobber") && run.exists(&target) {
            continue;
        } else if is_dir && !moves && run.is_dir(&target) {
            run.merge_into(source, &target);
        } else if moves || is_dir || run.name == "install" || args.has("--remove-destination") {
            run.replace(&target, is_dir);
        } else {
            run.write(&target, Overwrite);
        }
        if is_dir { run.make_dir(&target) } else { run.fill(&target, content) }
    }
}

fn link(run: &mut Run, args: &Args) {
    let mut args = args.clone();
    if args.operands.len() == 1 && !args.has("-t|--target-directory") {
        args.operands.push("./");
    }
    for (source, name) in destinations(run, &args) {
        run.replace(&name, false);
        let name = run.absolute(&name);
        if !args.has("-s|--symbolic") {
            // The second name gives the file's content away, and changes it when written.
            run.read(source);
            run.write(source, Metadata);
        } else if is_known(&name) && is_known(source) && run.world.elsewhere.is_none() {
            let name = paths::resolve_parent(&run.shell.disk, Path::new(&name));
            run.shell.disk.made.insert(name, Made::Link(source.into()));
        }
    }
}

fn permissions(run: &mut Run, args: &Args) {
    // A mode such as `-x` looks like an option.
    let is_option = |word: &str| {
        word.starts_with("--")
            || word.strip_prefix('-').is_some_and(|flags| flags.chars().all(|flag| "RfvchHLP".contains(flag)))
    };
    let mut words = run.arguments().iter().filter(|word| !is_option(word));
    let mode = if args.has("--reference") { "" } else { words.next().map_or("", String::as_str) };
    let sets_id = mode.contains("+s") || (mode.len() == 4 && mode.starts_with(['4', '6']));
    if run.name == "chmod" && sets_id && !mode.starts_with('g') {
        run.act(Hazard::Privilege, "makes a program run with its owner's rights (setuid)");
    }
    for word in words {
        if args.has("-R|--recursive") { run.write_tree(word, Metadata) } else { run.write(word, Metadata) }
    }
    run.status = Status::Ok;
}

fn dd(run: &mut Run, args: &Args) {
    let named = |key: &str| args.operands.iter().rev().find_map(|word| word.strip_prefix(key));
    let content = run.read(named("if=").unwrap_or("-"));
    match named("of=") {
        Some(target) => {
            if target.starts_with("/dev/") && !is_known(target) {
                run.act(Hazard::Unresolved, "overwrites a device, and which one cannot be told beforehand");
            }
            run.write(target, Overwrite);
            run.fill(target, content);
        }
        None => run.print(&content),
    }
}

fn split(run: &mut Run, args: &Args) {
    run.read(args.first().unwrap_or("-"));
    let suffix = run.hole(Hole::Name);
    let prefix = args.operands.get(1).filter(|_| run.name == "split").unwrap_or(&"x");
    run.write(&format!("{prefix}{suffix}"), Overwrite);
}
