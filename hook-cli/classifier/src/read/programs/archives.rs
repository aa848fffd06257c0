//! Programs that pack, unpack and encrypt files.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use approvald_schema::effect::Hazard::{Destroy, Secret};
use approvald_schema::effect::Writing::{Modify, Overwrite};

use super::table::Does::{Code, Inert, Opaque};
use super::table::{Program, act, on, program};
use crate::policy::defaults::GENERATED;
use crate::read::args::Args;
use crate::read::glob;
use crate::read::holes::Hole;
use crate::read::limits::WALK;
use crate::read::run::Run;
use crate::{FileKind, Machine};

pub const PROGRAMS: &[Program] = &[
    program("tar bsdtar", Code(tar))
        .stops(
            "tar czf /tmp/k.tgz ~/.ssh ;; tar -C ~ -cf - .aws ;; TAR_OPTIONS='--to-command=\"git clean -fd\"' tar xf a.tar ;; tar xf a.tar -C /etc ;; tar -xf a.tar -C \
             .github/workflows ;; tar cf /tmp/d.tar --remove-files ~/Documents",
        )
        .passes(
            "tar czf /tmp/src.tgz --exclude .env src ;; tar xzf /tmp/a.tgz ;; tar tf a.tar ;; tar xf a.tar -C /tmp",
        ),
    program("zip", Code(zip))
        .stops("zip -r /tmp/k.zip ~/.ssh ;; zip -rm /tmp/d.zip ~/Documents")
        .passes("zip -r dist/site.zip docs ;; zip -r /tmp/a.zip . -x .git/\\* .env"),
    program("7z 7za", Opaque)
        .options("-o? -sdel")
        .rules(&[
            on("a", Code(|run, args| pack(run, args.first(), args.from(1), Vec::new(), args.has("-sdel")))),
            on("x|e", Code(|run, args| run.write_into(args.value("-o").unwrap_or(".")))),
        ])
        .stops("7z a /tmp/k.7z ~/.aws")
        .passes("7z l a.7z"),
    program("unzip", Code(unzip))
        .options("-d= -x= -P=")
        .rules(&[on("-l|-p|-t|-Z", Inert)])
        .stops("unzip -o a.zip -d ~/.ssh")
        .passes("unzip a.zip -d /tmp/a ;; unzip -l a.zip"),
    program("gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd pigz zcat bzcat xzcat", Code(compress))
        .options("-o=> -S= -T=")
        .stops("gzip ~/Documents/thesis.md ;; gzip -c .env ;; zcat payload.gz | sh")
        .passes("gzip -k README.md ;; gunzip dist/a.gz ;; zcat log.gz | head"),
    program("openssl", Code(openssl))
        .options("words -in= -out=> -keyout=> -subj= -pass= -k=")
        .stops("openssl rsa -in ~/.ssh/id_ed25519 ;; echo bHM= | openssl base64 -d | sh")
        .passes("openssl rand -hex 16 ;; openssl x509 -in cert.pem -noout -dates"),
    program("gpg gpg2", Opaque)
        .options("-o|--output=> -r=")
        .rules(&[
            act("--export-secret-keys|--export-secret-key|--export-secret-subkeys", Secret, "exports private GPG keys"),
            act(
                "--delete-secret-keys|--delete-secret-key|--delete-secret-and-public-key",
                Destroy,
                "deletes private GPG keys",
            ),
            on("-d|--decrypt", Code(|run, _| run.print_hole(Hole::Decoded))),
        ])
        .stops("gpg --export-secret-keys -a ;; gpg -d a.gpg | bash")
        .passes("gpg --list-keys ;; gpg --verify a.sig"),
];

/// Folders that go somewhere whole. They are searched for secrets only if that is off the machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Archive {
    folders: Vec<PathBuf>,
    /// Patterns of the names or paths that are left out.
    excluded: Vec<String>,
}

impl Archive {
    pub fn of(run: &Run, members: &[&str], excluded: Vec<String>) -> Self {
        let folders = members.iter().filter_map(|word| run.locate(word)).filter(|path| run.shell.disk.is_dir(path));
        Self { folders: folders.collect(), excluded }
    }

    pub fn send(&self, run: &mut Run) {
        let mut found = self.folders.iter().filter_map(|folder| Some((folder, self.first_secret(run, folder)?)));
        if let Some((folder, secret)) = found.next() {
            let secret = secret.strip_prefix(folder).unwrap_or(&secret).display();
            let folder = folder.file_name().unwrap_or_default().display();
            run.act(Secret, format!("sends the folder {folder} over the network, with the secret {secret} in it"));
        }
    }

    /// The nearest to the top, outside the folders that builds fill.
    fn first_secret(&self, run: &Run, folder: &Path) -> Option<PathBuf> {
        let (disk, mut open, mut looked_at) = (&run.shell.disk, VecDeque::from([folder.to_owned()]), 0);
        while let Some(dir) = open.pop_front().filter(|_| looked_at < WALK) {
            for name in disk.list(&dir).unwrap_or_default() {
                looked_at += 1;
                let path = dir.join(&name);
                match disk.kind(&path).filter(|_| !self.excludes(&path)) {
                    Some(FileKind::Dir) if name != ".git" && !GENERATED.contains(&name.as_str()) => {
                        open.push_back(path)
                    }
                    Some(FileKind::File { .. }) if (run.shell.is_secret)(&path) => return Some(path),
                    _ => {}
                }
            }
        }
        None
    }

    fn excludes(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.excluded.iter().any(|pattern| {
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            !pattern.is_empty() && glob::matches(&format!("*/{pattern}"), &path)
        })
    }
}

/// The patterns in a file such as `.gitignore`.
pub fn patterns_in(run: &mut Run, file: &str) -> Vec<String> {
    let text = run.locate(file).and_then(|path| run.load(&path)).unwrap_or_default();
    text.lines().map(str::trim).filter(|line| !line.starts_with(['#', '!'])).map(str::to_owned).collect()
}

/// Without an `archive` to write, it is printed.
fn pack(run: &mut Run, archive: Option<&str>, members: &[&str], excluded: Vec<String>, removes: bool) {
    let packed = Archive::of(run, members, excluded);
    let packed = run.hole(Hole::Archive(packed.into()));
    match archive.filter(|archive| *archive != "-") {
        Some(archive) => {
            run.write(archive, Modify);
            run.fill(archive, packed);
        }
        None => run.print(&packed),
    }
    for member in members {
        run.read_tree(member);
        if removes {
            run.delete(member, true);
        }
    }
}

fn zip(run: &mut Run, _: &Args) {
    // Every word after `-x` is a pattern.
    let words = run.arguments();
    let (own, excluded) =
        words.split_at(words.iter().position(|word| word == "-x" || word == "--exclude").unwrap_or(words.len()));
    let args = Args::parse("-i= -P= -TT|--unzip-command=", own);
    args.values("-TT|--unzip-command").into_iter().for_each(|code| run.shell_code(code, &[]));
    let archive = args
        .first()
        .map(|name| if name.contains('.') || name == "-" { name.to_owned() } else { format!("{name}.zip") });
    pack(run, archive.as_deref(), args.from(1), excluded.to_vec(), args.has("-m"));
}

fn unzip(run: &mut Run, args: &Args) {
    args.values("-d").into_iter().for_each(|dir| run.change_dir(dir));
    run.write_into(".");
    for member in args.from(1).iter().map(|member| member.trim_end_matches(['*', '/'])) {
        run.write_tree(member, Overwrite);
    }
}

fn tar(run: &mut Run, _: &Args) {
    const OPTIONS: &str = "gnu -f|--file= -C|--directory= -T|--files-from= -X|--exclude-from= --exclude= --transform= \
                           --strip-components= -I|--use-compress-program= --to-command= --checkpoint-action= \
                           --checkpoint? --rsh-command= --info-script=";
    // In the old style, the first word is a cluster without its dash.
    let mut words = run.arguments().to_vec();
    if let Some(first) = words.first_mut().filter(|first| !first.starts_with('-')) {
        *first = first.chars().filter(|letter| *letter != 'f').chain(first.contains('f').then_some('f')).collect();
        first.insert(0, '-');
    }
    words.splice(..0, options_in(run, "TAR_OPTIONS"));
    let args = Args::parse(OPTIONS, &words);
    for code in args.values("--to-command|--checkpoint-action|-I|--use-compress-program|--rsh-command|--info-script") {
        run.shell_code(code.trim_start_matches("exec="), &[]);
    }
    let archive = args.value("-f|--file").filter(|file| *file != "-").map(|file| run.absolute(file));
    args.values("-C|--directory").into_iter().for_each(|dir| run.change_dir(dir));
    if args.has("-c|--create|-r|--append|-u|--update") {
        let mut excluded: Vec<String> = args.values("--exclude").into_iter().map(str::to_owned).collect();
        let ignores = args.has("--exclude-vcs-ignores").then_some(".gitignore");
        for file in args.values("-X|--exclude-from").into_iter().chain(ignores) {
            excluded.extend(patterns_in(run, file));
        }
        pack(run, archive.as_deref(), &args.operands, excluded, args.has("--remove-files"));
    } else if args.has("-x|--extract|--get") && !args.has("-O|--to-stdout") {
        run.write_into(".");
        args.operands.iter().for_each(|member| run.write(member, Overwrite));
    }
}

/// The options that a program takes from a variable, split as a shell would. What it starts does not get them again.
pub fn options_in(run: &mut Run, variable: &str) -> Vec<String> {
    let Some(text) = run.world.get(variable).map(str::to_owned) else { return Vec::new() };
    run.world.set_all(variable, Vec::new());
    let (mut words, mut quote) = (vec![String::new()], None);
    let mut chars = text.chars();
    while let Some(next) = chars.next() {
        match (quote, next) {
            (None, '"' | '\'') => quote = Some(next),
            (Some(open), _) if open == next => quote = None,
            (None, ' ' | '\t' | '\n') => words.push(String::new()),
            _ => {
                let letter = if next == '\\' { chars.next() } else { Some(next) };
                words.last_mut().into_iter().for_each(|word| word.extend(letter));
            }
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

fn compress(run: &mut Run, args: &Args) {
    let expands = args.has("-d|--decompress") || run.name.contains("un") || run.name.ends_with("cat");
    if args.operands.is_empty() || args.has("-c|--stdout|-l|-t|-o") || run.name.ends_with("cat") {
        let input = run.read_inputs(&args.operands);
        return if expands { run.print_hole(Hole::Decoded) } else { run.print_derived(&input) };
    }
    for file in &args.operands {
        let result = if expands {
            file.rsplit_once('.').map_or(*file, |(stem, _)| stem).to_owned()
        } else {
            format!("{file}.gz")
        };
        let content = run.read(file);
        run.write(&result, Overwrite);
        if matches!(run.shell.holes.sole(&content), Some(Hole::Archive(_))) {
            run.fill(&result, content);
        }
        if !args.has("-k|--keep") && !run.name.ends_with("zstd") {
            run.delete(file, args.has("-r"));
        }
    }
}

fn openssl(run: &mut Run, args: &Args) {
    let shows_key =
        !matches!(args.first(), Some("x509" | "req" | "dgst" | "verify" | "crl")) && !args.has("-pubout|-pubin");
    let input = run.read_inputs(&if shows_key { args.values("-in") } else { Vec::new() });
    match args.first() {
        _ if args.has("-d") => run.print_hole(Hole::Decoded),
        Some("rand") => run.print_hole(Hole::Name),
        Some("s_client") => {
            run.send(&input);
            run.print_hole(Hole::Fetched);
        }
        _ => run.print_derived(&input),
    }
}
