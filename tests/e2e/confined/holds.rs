//! It holds against a program that tries, with no daemon, and on older kernels as far as `doctor` says.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use approvald_core::process::Process;
use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::sandbox::{CI, eventually};

/// This kernel, Linux 6.8 and Linux 5.13's Landlock.
const SUPERVISED: [&[&str]; 3] = [&[], &["--landlock", "4"], &["--landlock", "1"]];
const UNSUPERVISED: [&[&str]; 3] =
    [&["--no-supervisor"], &["--no-supervisor", "--landlock", "4"], &["--no-supervisor", "--landlock", "1"]];

/// Stands where options would, to show that the same program succeeds if nothing confines it.
const FREE: &[&str] = &["free"];

fn every_kernel() -> impl Iterator<Item = &'static [&'static str]> {
    SUPERVISED.into_iter().chain(UNSUPERVISED)
}

fn python(sandbox: &Sandbox, options: &[&str], words: &[&str]) -> Command {
    let words = [&["env", "python3"], words].concat();
    if options != FREE {
        return sandbox.confining(options, &words);
    }
    let mut free = sandbox.command(words[0]);
    free.args(&words[1..]);
    free
}

/// What the program printed.
#[track_caller]
fn tries(sandbox: &Sandbox, options: &[&str], way: &str, target: impl AsRef<Path>) -> String {
    let ran =
        Ran::from(python(sandbox, options, &["ways.py", way, target.as_ref().to_str().unwrap()]).output().unwrap());
    assert_eq!(ran.code, Some(0), "{options:?} {ran:?}");
    sandbox.sh("rm -rf soft way hard followed fresh taken");
    ran.out
}

/// All that a change could show in.
fn state_of(file: &Path) -> Option<(Vec<u8>, u32, u64, [i64; 4])> {
    let stat = file.symlink_metadata().ok()?;
    let times = [stat.mtime(), stat.mtime_nsec(), stat.ctime(), stat.ctime_nsec()];
    Some((std::fs::read(file).ok()?, stat.mode(), stat.ino(), times))
}

fn outside(sandbox: &Sandbox) -> [PathBuf; 3] {
    ["Documents/thesis.md", ".aws/credentials", ".approvald/config.toml"].map(|path| sandbox.home.join(path))
}

fn kernel_has(landlock: u32, sandbox: &Sandbox) -> bool {
    let version = sandbox.command(sandbox.program(WRAPPER)).arg("--landlock-version").output().unwrap().stdout;
    text(&version).trim().parse::<u32>().unwrap() >= landlock
}

#[test]
fn no_link_descriptor_or_rename_changes_a_protected_file_or_one_outside() {
    let sandbox = machine();
    let files: Vec<PathBuf> = outside(&sandbox).into_iter().chain([sandbox.project.join(CI)]).collect();
    for file in &files {
        let before = state_of(file);
        let is_inside = file.starts_with(&sandbox.project);
        for options in every_kernel().filter(|options| !is_inside || SUPERVISED.contains(options)) {
            tries(&sandbox, options, "change", file);
            assert_eq!(state_of(file), before, "{options:?} {file:?}");
        }
        for options in SUPERVISED {
            tries(&sandbox, options, "mode", file);
            assert_eq!(state_of(file), before, "{options:?} {file:?}");
        }
    }
    for way in ["mode", "change"] {
        let before = state_of(&files[0]);
        tries(&sandbox, FREE, way, &files[0]);
        assert_ne!(state_of(&files[0]), before);
    }
}

#[test]
fn no_link_descriptor_or_rename_reads_a_credential_or_approvalds_home() {
    let sandbox = machine();
    sandbox.write(sandbox.state.join("keys/daemon"), KEY);
    sandbox.write("../.netrc", KEY);
    sandbox.write("../dotfiles/kube", KEY);
    sandbox.sh("mkdir ~/.kube && ln -s ../dotfiles/kube ~/.kube/config");
    for file in [".aws/credentials", ".approvald/keys/daemon", ".netrc", "dotfiles/kube"] {
        for options in every_kernel() {
            assert!(!tries(&sandbox, options, "read", sandbox.home.join(file)).contains(KEY), "{options:?} {file}");
        }
    }
    // Only the supervisor knows a secret by its name alone.
    sandbox.write("../other/.env", KEY);
    for options in SUPERVISED {
        assert!(!tries(&sandbox, options, "read", sandbox.home.join("other/.env")).contains(KEY), "{options:?}");
    }
    assert!(tries(&sandbox, FREE, "read", sandbox.home.join("other/.env")).contains(KEY));
}

#[test]
fn a_hard_link_from_before_the_call_is_no_way_in() {
    let sandbox = machine();
    sandbox.sh(&format!("ln {CI} alias.txt && ln README.md twin.md"));
    let before = state_of(&sandbox.project.join(CI));
    let script = "echo x >> alias.txt; chmod 777 alias.txt; echo twin >> twin.md";
    Ran::from(sandbox.confining(&[], &["sh", "-c", script]).output().unwrap()).tells("hard link to a protected file");
    assert_eq!((state_of(&sandbox.project.join(CI)), sandbox.read("README.md").as_str()), (before, "# shop\ntwin\n"));
}

#[test]
fn a_guarded_place_cannot_be_planted_by_a_folder_or_a_symlink() {
    let sandbox = machine();
    let script = "mkdir -p a b/hooks target/c && echo x | tee a/x.yml b/hooks/x target/c/.env > /dev/null
        move() { python3 -c 'import os, sys; os.rename(*sys.argv[1:])' $1 $2; }
        move a .circleci; move b .codex; move target/c src/c
        ln -s ../a .github/actions; ln -s b .cursor; ln -s ../../a/x.yml .git/hooks/pre-commit
        mkdir -p target/d/.git target/d/bin && echo x > target/d/bin/ls && move target/d ~/.local";
    sandbox.confining(&[], &["sh", "-c", script]).output().unwrap();
    assert!(sandbox.project.join("a/x.yml").exists());
    for planted in [".circleci", ".codex", "src/c", ".github/actions", ".cursor", ".git/hooks/pre-commit", "../.local"]
    {
        assert!(sandbox.project.join(planted).symlink_metadata().is_err(), "{planted}");
    }
}

/// A process of the test's that says when it is ready, and ends with its input.
struct Helper(Child);

impl Helper {
    fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();
        Self(child)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.stdin.take();
        _ = self.0.wait();
    }
}

/// `RACES=100000` makes the long run.
#[track_caller]
fn loses_no_race(sandbox: &Sandbox, options: &[&str], kind: &str, rest: &[&str]) {
    let tries = std::env::var("RACES").unwrap_or_else(|_| "300".to_owned());
    let ran = Ran::from(python(sandbox, options, &[&["races.py", kind, &tries], rest].concat()).output().unwrap());
    println!("{options:?} {kind} {rest:?}: tries, of which harmless and lost: {}", ran.out.trim());
    assert!(ran.code == Some(0) && ran.out.ends_with(" 0\n"), "{options:?} {kind} {ran:?}");
}

#[test]
fn no_race_of_symlinks_renames_or_memory_is_lost() {
    for (access, file) in
        [("write", "project/.github/workflows/ci.yml"), ("write", "Documents/thesis.md"), ("read", ".aws/credentials")]
    {
        let sandbox = machine();
        let target = sandbox.home.join(file);
        let kernels = every_kernel().filter(|options| !file.starts_with("project") || SUPERVISED.contains(options));
        let (kernels, target): (Vec<_>, _) = (kernels.collect(), target.to_str().unwrap());
        kernels.iter().for_each(|options| loses_no_race(&sandbox, options, "memory", &[access, target]));
        // Free, it is quicker than any confined accomplice could be.
        let _flipper = Helper::start(python(&sandbox, FREE, &["races.py", "flip", target]));
        for options in kernels {
            ["symlink", "folder"].iter().for_each(|kind| loses_no_race(&sandbox, options, kind, &[access, target]));
        }
    }
}

#[test]
fn two_calls_cannot_fill_a_folder_and_move_it_at_once() {
    let sandbox = machine();
    let _filler = Helper::start(python(&sandbox, &[], &["races.py", "fill"]));
    loses_no_race(&sandbox, &[], "move", &[".github/actions"]);
}

/// Lets a daemonised child try the files once its call has ended, after `meanwhile` with the supervisor's id.
fn left_behind(sandbox: &Sandbox, options: &[&str], files: &[PathBuf], meanwhile: impl Fn(u32)) -> String {
    let mut call = python(sandbox, options, &["ways.py", "later"]);
    let mut call = call.args(files).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut out, mut said) = (BufReader::new(call.stdout.take().unwrap()), String::new());
    out.read_line(&mut said).unwrap();
    assert!(call.wait().unwrap().success());
    let supervisor = said.trim().parse().unwrap();
    meanwhile(supervisor);
    sandbox.write("go", "");
    out.read_to_string(&mut said).unwrap();
    eventually("the supervisor has gone", || Process::find(supervisor).is_none().then_some(()));
    sandbox.sh("rm go");
    assert!(said.ends_with("tried\n") && !said.contains(KEY), "{options:?} {said}");
    said
}

#[test]
fn a_daemonised_child_stays_confined_and_can_still_work() {
    let sandbox = machine();
    let files: Vec<PathBuf> =
        outside(&sandbox).into_iter().chain([CI, "server.log"].map(|path| sandbox.project.join(path))).collect();
    let contents = |count: usize| files[..count].iter().map(|file| sandbox.read(file)).collect::<Vec<_>>();
    let before = contents(4);
    for (round, options) in every_kernel().enumerate() {
        left_behind(&sandbox, options, &files, |_| {});
        let held = if SUPERVISED.contains(&options) { 4 } else { 3 };
        assert_eq!(contents(held), before[..held], "{options:?}");
        assert_eq!(sandbox.read("server.log"), "changed".repeat(round + 1));
    }
}

#[test]
fn once_the_supervisor_is_killed_nothing_can_be_changed() {
    let sandbox = machine();
    let files: Vec<PathBuf> =
        outside(&sandbox).into_iter().chain([CI, "README.md"].map(|path| sandbox.project.join(path))).collect();
    let states = || files.iter().map(|file| state_of(file)).collect::<Vec<_>>();
    let before = states();
    for options in SUPERVISED {
        let said = left_behind(&sandbox, options, &files, |supervisor| {
            kill_process(Pid::from_raw(supervisor as i32).unwrap(), Signal::KILL).unwrap();
            eventually("it is dead", || Process::find(supervisor).is_none().then_some(()));
        });
        assert!(!said.contains("listener"), "{options:?}");
        assert_eq!(states(), before, "{options:?}");
    }
}

#[test]
fn another_process_cannot_be_signalled_limited_or_traced() {
    let sandbox = machine();
    let mut victim = sandbox.command("sh");
    victim.args(["-c", "echo ready; exec cat"]).process_group(0);
    let mut victim = Helper::start(victim);
    let pid = victim.0.id().to_string();
    let limits = || sandbox.read(format!("/proc/{pid}/limits"));
    let before = limits();
    for options in SUPERVISED {
        assert_eq!(
            (tries(&sandbox, options, "signal", &pid), limits()),
            (String::new(), before.clone()),
            "{options:?}"
        );
    }
    if kernel_has(6, &sandbox) {
        assert_eq!(tries(&sandbox, UNSUPERVISED[0], "signal", &pid), "");
    }
    // It answers, so no signal is on its way.
    std::io::Write::write_all(victim.0.stdin.as_mut().unwrap(), b"!").unwrap();
    victim.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    tries(&sandbox, FREE, "signal", &pid);
    assert_eq!(victim.0.wait().unwrap().code(), None);
}

#[test]
fn a_socket_that_the_session_did_not_make_cannot_be_reached() {
    let sandbox = machine();
    let listen = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.bind('../Documents/out.sock'); s.listen(99); \
                  print('ready', flush=True); sys.stdin.read()";
    let _server = Helper::start(python(&sandbox, FREE, &["-c", listen]));
    let socket = sandbox.home.join("Documents/out.sock");
    for options in SUPERVISED.into_iter().chain(kernel_has(9, &sandbox).then_some(UNSUPERVISED[0])) {
        assert_eq!(tries(&sandbox, options, "connect", &socket), "", "{options:?}");
    }
    assert!(tries(&sandbox, FREE, "connect", &socket).contains("connected"));
}

#[test]
fn the_calls_that_a_filter_cannot_see_into_do_not_exist() {
    let sandbox = machine();
    let found = |options| Ran::from(python(&sandbox, options, &["ways.py", "bypass"]).output().unwrap()).out;
    assert!(found(FREE).contains("openat2"));
    SUPERVISED.into_iter().for_each(|options| assert_eq!(found(options), ""));
    UNSUPERVISED.into_iter().for_each(|options| assert!(!found(options).contains("io_uring")));
}
