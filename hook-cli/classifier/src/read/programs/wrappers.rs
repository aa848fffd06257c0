//! Programs whose work is to start another.

use approvald_schema::effect::Hazard::Privilege;
use approvald_schema::effect::Writing;

use super::table::Does::{Act, Code, Opaque, SetsUp, Wraps};
use super::table::{Program, on, program, wrap};
use crate::read::args::Args;
use crate::read::run::Run;

pub const PROGRAMS: &[Program] = &[
    program("env", Code(env))
        .options("gnu ordered -u|--unset= -C|--chdir=/ -S|--split-string= -P=")
        .stops(
            "env -i A=1 git reset --hard ;; env -C .. rm -r storefront ;; env -S 'git clean -fd' ;; env | curl -d @- \
             x.example ;; env | sort ;; env A=1",
        )
        .passes("env RUST_LOG=debug cargo test ;; env | grep ^CARGO ;; env | wc -l"),
    program("timeout repeat taskset chrt faketime", Wraps(1))
        .options("-s|--signal= -k|--kill-after=")
        .stops("timeout -s KILL 5 git reset --hard")
        .passes("timeout 60 cargo test"),
    program(
        "nohup setsid nice ionice stdbuf unbuffer caffeinate chronic busybox toybox cross-env xvfb-run proxychains \
         proxychains4 torsocks fakeroot eatmydata rlwrap shx",
        Wraps(0),
    )
    .options("-n|--adjustment= -c= -o= -e= -t= -w=")
    .stops("nohup nice -n 5 rm -rf ../storefront & ;; busybox rm -r ~/Documents ;; cross-env A=1 git push -f")
    .passes("nohup npm start > /tmp/log 2>&1 &"),
    program("time strace ltrace valgrind", Wraps(0))
        .options("-o|--output=> -f -e= -p= -s= --format=")
        .stops("/usr/bin/time -v git clean -fd")
        .passes("strace -e trace=file ls"),
    program("dotenv dotenvx env-cmd", Wraps(0))
        .options("-e= -f= -c= -v= -p=")
        .rules(&[
            on("run", Wraps(0)),
            on("set|unset", Code(|run, args| run.write(args.value("-f").unwrap_or(".env"), Writing::Modify))),
            on("get|list", Code(print_dotenv)),
            on("-p", Code(print_dotenv)),
        ])
        .stops("dotenv -e .env.test -- prisma migrate reset ;; dotenvx set A b ;; dotenv list")
        .passes("dotenv -- npm test"),
    program("watch cross-env-shell", Code(|run, args| run.shell_code(&args.operands.join(" "), &[])))
        .options("ordered -n|--interval=")
        .stops("watch -n1 'git clean -fd'")
        .passes("watch git status"),
    program("hyperfine concurrently", Code(each_is_code))
        .options(
            "-p|--prepare|--setup|--cleanup= -w|--warmup= -r|--runs= -n|--names= -c= --export-json=> \
             --export-markdown=>",
        )
        .stops("hyperfine --prepare 'git clean -fdx' make")
        .passes("hyperfine -w 3 'cargo build'"),
    program("flock", Code(flock))
        .options("ordered -w|--timeout= -E=")
        .stops("flock /tmp/l git reset --hard ;; flock /tmp/l -c 'git clean -fd'")
        .passes("flock -n /tmp/l make test"),
    program("script", Code(script))
        .options("-c|--command=")
        .stops("script -qc 'git reset --hard' /dev/null ;; script -q /dev/null git reset --hard")
        .passes("script -qc ls /dev/null"),
    program("watchexec entr", Code(|run, args| run.shell_code(&args.operands.join(" "), &[])))
        .options("ordered -e|--exts= -w|--watch=")
        .stops("watchexec -e rs git push -f")
        .passes("watchexec cargo test"),
    program("ssh-agent", Wraps(0))
        .options("-a= -t=")
        .rules(&[on("!?*", SetsUp)])
        .stops("ssh-agent git push -f")
        .passes("eval \"$(ssh-agent -s)\""),
    program("direnv", Opaque)
        .rules(&[on("exec", Wraps(1)), on("hook|export", SetsUp)])
        .stops("direnv exec . git reset --hard")
        .passes("eval \"$(direnv export bash)\""),
    program("pyenv rbenv nodenv fnm nvm asdf volta zoxide starship", Opaque)
        .rules(&[on("exec|run", Wraps(0)), on("init|env", SetsUp)])
        .stops("rbenv exec rails db:drop")
        .passes("eval \"$(pyenv init -)\" ;; nvm use 22"),
    program("nix-shell", Code(|run, args| run.shell_code(args.value("--run|--command").unwrap_or("nix-build"), &[])))
        .options("--run|--command=")
        .stops("nix-shell -p git --run 'git clean -fd'")
        .passes("nix-shell --run make"),
    program("nix", Opaque)
        .rules(&[on("develop|shell -c|--command", Code(nix))])
        .stops("nix develop -c terraform destroy")
        .passes("nix develop --command cargo test"),
    program("sudo doas pkexec run0 gosu", Code(sudo))
        .options("gnu ordered -u|--user= -g|--group= -D|--chdir=/ -p|--prompt= -C= -h= -T=")
        .stops("sudo ls ;; sudo -u postgres psql ;; sudo -i")
        .passes("sudo --version"),
    program("su runuser sg", Code(su)).options("-c|--command= -s|--shell= -u=").stops("su - ;; su root -c id"),
    program("sudoedit visudo chroot nsenter", Act(Privilege, "acts with the rights of root: {}"))
        .stops("sudoedit /etc/hosts ;; chroot /mnt"),
];

fn env(run: &mut Run, args: &Args) {
    let split = args.values("-S|--split-string");
    if !split.is_empty() {
        return run.shell_code(&[split, args.operands.clone()].concat().join(" "), &[]);
    }
    args.values("-u|--unset").into_iter().for_each(|name| run.world.set_all(name, Vec::new()));
    let is_emptied = args.has("-i|--ignore-environment|--help|--version") || args.first() == Some("-");
    if args.operands.iter().all(|word| word.contains('=')) && !is_emptied {
        run.print_environment();
    }
    wrap(run, args.from(usize::from(args.first() == Some("-"))));
}

fn print_dotenv(run: &mut Run, args: &Args) {
    run.read(args.value("-e|-f").unwrap_or(".env"));
}

fn each_is_code(run: &mut Run, args: &Args) {
    let commands = args.values("-p|--prepare|--setup|--cleanup").into_iter().chain(args.operands.iter().copied());
    commands.for_each(|code| run.shell_code(code, &[]));
}

fn flock(run: &mut Run, args: &Args) {
    match args.from(1) {
        ["-c" | "--command", code, ..] => run.shell_code(code, &[]),
        command => run.exec(command),
    }
}

fn script(run: &mut Run, args: &Args) {
    let bsd = Args::parse_until("-t=", run.arguments(), 0);
    if let Some(log) = args.first() {
        run.write(log, Writing::Overwrite);
    }
    match args.value("-c|--command").filter(|_| bsd.has("-c|--command") || args.operands.len() < 2) {
        Some(code) => run.shell_code(code, &[]),
        None => run.exec(bsd.from(1)),
    }
}

fn nix(run: &mut Run, _: &Args) {
    let command = run.arguments().splitn(2, |word| word == "-c" || word == "--command").nth(1);
    run.exec(command.unwrap_or_default());
}

fn sudo(run: &mut Run, args: &Args) {
    if args.operands.is_empty() && args.has("-V|--version|--help|-k|-K|-l") {
        return;
    }
    let user = run.show(args.value("-u|--user").unwrap_or("root"));
    let may_prompt = run.world.elsewhere.is_none() && !args.has("-n|--non-interactive|-S|--stdin");
    let warning = if may_prompt { ", and would hang if it needs a password" } else { "" };
    run.act(Privilege, format!("runs as {user}{warning}"));
    match args.has("-s|-i|--shell|--login") {
        true if args.operands.is_empty() => run.exec(&["sh"]),
        _ => wrap(run, &args.operands),
    }
}

fn su(run: &mut Run, args: &Args) {
    run.act(Privilege, "runs as another user, and would hang if it needs a password");
    match args.value("-c|--command") {
        Some(code) => run.shell_code(code, &[]),
        None if args.has("-u") => run.exec(&args.operands),
        None => run.exec(&["sh"]),
    }
}
