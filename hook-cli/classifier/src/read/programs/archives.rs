//! Programs that pack, unpack and encrypt files.

use approvald_schema::effect::Hazard::{Destroy, Secret};
use approvald_schema::effect::Writing::{Modify, Overwrite};

use super::table::Does::{Code, Inert, Opaque};
use super::table::{Program, act, on, program};
use crate::read::args::Args;
use crate::read::holes::Hole;
use crate::read::run::Run;

pub const PROGRAMS: &[Program] = &[
    program("tar bsdtar", Code(tar))
        .stops(
            "tar czf /tmp/k.tgz ~/.ssh ;; tar -C ~ -cf - .aws ;; tar xf a.tar -C /etc ;; tar -xf a.tar -C \
             .github/workflows ;; tar cf /tmp/d.tar --remove-files ~/Documents",
        )
        .passes(
            "tar czf /tmp/src.tgz --exclude .env src ;; tar xzf /tmp/a.tgz ;; tar tf a.tar ;; tar xf a.tar -C /tmp",
        ),
    program("zip", Code(|run, args| pack(run, args.first(), args.from(1), args.has("-m"))))
        .options("-x= -i= -P=")
        .stops("zip -r /tmp/k.zip ~/.ssh ;; zip -rm /tmp/d.zip ~/Documents")
        .passes("zip -r dist/site.zip docs"),
    program("7z 7za", Opaque)
        .options("-o? -sdel")
        .rules(&[
            on("a", Code(|run, args| pack(run, args.first(), args.from(1), args.has("-sdel")))),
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

fn pack(run: &mut Run, archive: Option<&str>, members: &[&str], removes: bool) {
    archive.into_iter().for_each(|archive| run.write(archive, Modify));
    for member in members {
        run.read_tree(member);
        if removes {
            run.delete(member, true);
        }
    }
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
                           --checkpoint?";
    // In the old style, the first word is a cluster without its dash.
    let mut words = run.arguments().to_vec();
    if let Some(first) = words.first_mut().filter(|first| !first.starts_with('-')) {
        *first = first.chars().filter(|letter| *letter != 'f').chain(first.contains('f').then_some('f')).collect();
        first.insert(0, '-');
    }
    let args = Args::parse(OPTIONS, &words);
    for code in args.values("--to-command|--checkpoint-action|-I|--use-compress-program") {
        run.shell_code(code.trim_start_matches("exec="), &[]);
    }
    let archive = args.value("-f|--file").filter(|file| *file != "-").map(|file| run.absolute(file));
    args.values("-C|--directory").into_iter().for_each(|dir| run.change_dir(dir));
    if args.has("-c|--create|-r|--append|-u|--update") {
        pack(run, archive.as_deref(), &args.operands, args.has("--remove-files"));
    } else if args.has("-x|--extract|--get") && !args.has("-O|--to-stdout") {
        run.write_into(".");
        args.operands.iter().for_each(|member| run.write(member, Overwrite));
    }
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
        run.read(file);
        run.write(&result, Overwrite);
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
