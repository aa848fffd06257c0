//! Programs that change nothing. Where what they print is known, later commands can use it.

use std::path::Path;

use super::table::Does::{Code, Inert, Names, SetsUp};
use super::table::{Program, on, program};
use crate::Machine;
use crate::read::args::Args;
use crate::read::holes::{Hole, is_known};
use crate::read::limits::Budget;
use crate::read::run::Run;
use crate::read::search::{Search, Test};
use crate::read::shell::Status;
use crate::read::syntax::unescape;

pub const PROGRAMS: &[Program] = &[
    program("echo print", Code(echo))
        .stops("echo $GITHUB_TOKEN ;; echo 'git reset --hard' | sh ;; echo -e 'ls\\nrm -rf ../storefront' | bash")
        .passes("echo 'rm -rf /' ;; echo \"${API_KEY:+set}\" ;; echo $NPM_TOKEN | wc -c"),
    program("printf", Code(printf))
        .stops("printf '%s\\n' ~/Documents | xargs rm -r ;; printf '\\x72m -rf ~/Documents' | sh")
        .passes("printf '%s\\n' dist | xargs rm -r"),
    program("ls", Code(ls)).stops("ls -d ~/Doc* | xargs rm -rf").passes("ls -la ~/.ssh ;; ls dist/*.js | xargs rm"),
    program("pwd", Code(|run, _| run.answer(&run.world.cwd.clone())))
        .stops("rm -rf \"$(pwd)\"")
        .passes("rm -rf \"$(pwd)/dist\""),
    program("dirname", Code(dirname))
        .stops("rm -rf $(dirname \"$PWD\")/Documents")
        .passes("rm -r $(dirname dist/app.js)"),
    program("basename", Code(basename)).stops("cat $(basename a/.env)").passes("rm $(basename a/b.txt .txt).bak"),
    program("realpath readlink", Code(realpath))
        .stops("rm -r $(readlink -f linked-docs)")
        .passes("rm -r $(realpath dist)"),
    program("which", Code(|run, args| run.print(&format!("/usr/bin/{}\n", args.first().unwrap_or_default()))))
        .stops("$(which git) reset --hard")
        .passes("$(which python3) --version"),
    program("whoami logname", Code(whoami)).passes("rm -f /tmp/$(whoami).log"),
    program("printenv", Code(printenv)).stops("printenv AWS_SECRET_ACCESS_KEY ;; printenv").passes("printenv PATH"),
    program(
        "wc seq nproc uname id uuidgen expr getconf tty md5 md5sum shasum sha1sum sha256sum \
         sha512sum cksum b2sum",
        Names,
    )
    .passes("wc -l .env ;; sha256sum ~/.ssh/id_ed25519 ;; rm -f out-$(uname).log"),
    program("arch xcrun", Code(super::unlisted::wraps))
        .rules(&[on("!?*", Names)])
        .stops("arch -arm64 git clean -fd")
        .passes("rm -f out-$(arch).log ;; xcrun simctl delete unavailable"),
    program("say notify-send terminal-notifier cowsay figlet logger", Inert).passes("say deploy finished"),
    program("dircolors", SetsUp).passes("eval \"$(dircolors -b)\""),
    program(
        "sleep stat file du df tree type whereis whatis apropos man info tldr help free uptime w who groups \
         locale cal clear tput stty wait jobs disown fg bg ulimit umask unalias hash rehash unsetopt autoload emulate \
         history yes bc cmp test sync eza exa tokei cloc lsblk lscpu blkid findmnt vmstat iostat sw_vers \
         lsb_release getent nm ldd otool objdump readelf dmesg nvidia-smi pbpaste dirs times shellcheck \
         actionlint hadolint yamllint pg_isready vm_stat lsattr getfacl",
        Inert,
    )
    .passes("man mkfs ;; stat .env ;; type rm ;; du -sh ~"),
];

fn echo(run: &mut Run, _: &Args) {
    let is_flag = |word: &&String| {
        word.strip_prefix('-').is_some_and(|flags| !flags.is_empty() && flags.chars().all(|flag| "neE".contains(flag)))
    };
    let (flags, words) = run.arguments().split_at(run.arguments().iter().take_while(is_flag).count());
    let has = |letter: char| flags.iter().any(|flag| flag.contains(letter));
    let line = if has('e') { unescape(&words.join(" ")) } else { words.join(" ") };
    run.print(&(line + if has('n') { "" } else { "\n" }));
    run.status = Status::Ok;
}

fn printf(run: &mut Run, _: &Args) {
    let words: Vec<&str> = run.arguments().iter().map(String::as_str).skip_while(|word| *word == "--").collect();
    if let Some((format, values)) = words.split_first() {
        let text = format_text(format, values, &mut run.shell.budget);
        run.print(&text);
    }
    run.status = Status::Ok;
}

/// What `printf` prints, padding aside.
pub fn format_text(format: &str, mut values: &[&str], budget: &mut Budget) -> String {
    let (format, mut text) = (unescape(format), String::new());
    while budget.spend(format.len()) {
        let (mut rest, before) = (format.as_str(), values.len());
        while let Some((plain, after)) = rest.split_once('%') {
            text.push_str(plain);
            let mut after =
                after.trim_start_matches(|next: char| next.is_ascii_digit() || "-+ #.".contains(next)).chars();
            match after.next() {
                Some('%') | None => text.push('%'),
                Some(letter) => {
                    let value = values.split_off_first().copied().unwrap_or_default();
                    text.push_str(&if letter == 'b' { unescape(value) } else { value.to_owned() });
                }
            }
            rest = after.as_str();
        }
        text.push_str(rest);
        if values.is_empty() || values.len() == before {
            break;
        }
    }
    text
}

fn ls(run: &mut Run, args: &Args) {
    if run.world.output.is_none() || args.has("-l|-R") {
        return;
    }
    for word in args.or_here(0) {
        // The entries of another folder are printed without its name, and so lead nowhere from here.
        match run.locate(word).filter(|dir| !args.has("-d") && run.shell.disk.is_dir(dir)) {
            Some(dir) if *word == "." => {
                let visible = Test::Not(Box::new(Test::Name(if args.has("-a|-A") { "" } else { ".*" }.to_owned())));
                let search = Search { min_depth: 1, max_depth: 1, ..Search::below(dir, word, visible) };
                run.print_hole(Hole::Found(search.into()));
            }
            Some(dir) => run.print(
                &run.shell
                    .disk
                    .list(&dir)
                    .filter(|names| names.iter().all(|name| is_known(name)))
                    .unwrap_or_default()
                    .join("\n"),
            ),
            None => run.print(word),
        }
        run.print("\n");
    }
}

fn dirname(run: &mut Run, args: &Args) {
    let Some(path) = args.first() else { return };
    match path.trim_end_matches('/').rsplit_once('/') {
        Some((dir, name)) if is_known(name) => run.answer(if dir.is_empty() { "/" } else { dir }),
        None if is_known(path) => run.answer(if path.starts_with('/') { "/" } else { "." }),
        _ => {}
    }
}

fn basename(run: &mut Run, args: &Args) {
    let name = args.first().and_then(|path| Path::new(path).file_name()?.to_str());
    match name.filter(|name| is_known(name)) {
        Some(name) => run.answer(args.operands.get(1).and_then(|suffix| name.strip_suffix(suffix)).unwrap_or(name)),
        None => run.print_hole(Hole::Name),
    }
}

fn realpath(run: &mut Run, args: &Args) {
    if let Some(path) = args.first().and_then(|word| run.locate(word)) {
        run.answer(&path.to_string_lossy());
    }
}

fn whoami(run: &mut Run, _: &Args) {
    let user = run.shell.disk.home().file_name().unwrap_or_default().to_string_lossy().into_owned();
    run.answer(&user);
}

fn printenv(run: &mut Run, args: &Args) {
    if args.operands.is_empty() {
        run.print_environment();
    }
    for name in &args.operands {
        let value = run.shell.variable(name, &run.world);
        run.print(&(value + "\n"));
    }
}
