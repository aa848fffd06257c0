//! Git. What a command would lose or publish depends on the repository, which is read from its files where possible.

mod config;
mod hooks;
mod push;
mod refs;
mod repository;
mod submodules;
mod uncommitted;
mod worktree;

use approvald_schema::effect::Hazard::{GitDrop, GitHistory, GitPush, GitRebase, GitStash, GitWrite, Secret, System};
use approvald_schema::effect::Writing;

use super::table::Does::{self, Act, Code, Filters, Inert, Names, Opaque, Wraps};
use super::table::{Program, act, on, program};
use super::{files, find, text};
use crate::read::args::Args;
use crate::read::holes::{Hole, is_known};
use crate::read::run::Run;
use crate::read::search::{Search, Test};
pub use push::DEFAULT_BRANCHES;
pub use repository::Git;

pub const PROGRAMS: &[Program] = &[
    program("git", Code(git))
        .options("ordered -C=/ -c= --git-dir= --work-tree= --namespace= --config-env=")
        .stops(
            "git reset --hard ;; git -C src checkout . ;; git restore src ;; git checkout -f spike ;; \
             git clean -fdx ;; git stash drop ;; git stash clear ;; git branch -D spike ;; \
             git branch -f spike main ;; git tag -d v1.0 ;; git update-ref -d refs/heads/spike ;; \
             git push origin HEAD:main ;; git push origin +feature/work ;; git push --tags ;; \
             git push origin v1.0 ;; git push --mirror ;; git checkout main && git push ;; \
             git push https://other.example/x.git feature/work ;; git config core.hooksPath /tmp/h ;; \
             git remote set-url origin https://other.example/x ;; git -c alias.x='!rm -rf ~/Documents' x ;; \
             git worktree remove --force .claude/worktrees/agent-1 ;; git rebase -i HEAD~2 ;; \
             git rebase -x 'git push -f' main ;; git show HEAD:.env ;; \
             git checkout spike -- .github/workflows/ci.yml ;; git rm -r .github ;; \
             git submodule foreach git clean -fd ;; git credential fill ;; git gc --prune=now ;; git gc --prune=0 ;; git gc --prune=1.hour.ago ;; \
             git grep -O'git clean -fd' total ;; \
             git add -f .env ;; git checkout-index -fa",
        )
        .passes(
            "git status ;; git log --grep 'reset --hard' ;; git checkout main ;; git restore --staged . ;; \
             git restore docs ;; git clean -nd ;; git clean -fd docs ;; git branch -D merged ;; \
             git branch -d spike ;; git stash pop ;; git push ;; git push -n --force ;; git push origin HEAD ;; \
             git commit --amend --no-edit ;; git config user.name Dev ;; git config branch.x.remote origin ;; \
             git -c core.pager=cat log ;; git rebase main ;; git tag v2 ;; git gc ;; git gc --prune=2.weeks.ago ;; git branch -D gone ;; git tag -d v9 ;; \
             git reset --hard --help ;; git push --force origin main -h ;; \
             git worktree remove --force .claude/worktrees/agent-2 ;; \
             git -C .claude/worktrees/agent-2 reset --hard ;; git rm --cached .env ;; \
             git switch -c x && git push -u origin HEAD ;; git remote add upstream https://other.example/x ;; \
             git reset HEAD~1",
        ),
    program("hg svn jj dvc gt", Opaque)
        .rules(&[
            act("purge|strip|destroy|gc", GitDrop, "throws away uncommitted work or history"),
            act("revert|update -a|--all|-R|-C|--clean", GitDrop, "throws away uncommitted work"),
            act("?push|submit -f|--force|--deleted", GitPush, "overwrites or deletes branches of a remote"),
        ])
        .stops("hg revert --all ;; svn revert -R . ;; hg push -f")
        .passes("hg status ;; jj log"),
    program("bfg", Act(GitHistory, "rewrites the repository's whole history")).stops("bfg --delete-files id_rsa"),
];

/// Git's subcommands, as programs of their own.
const SUBCOMMANDS: &[Program] = &[
    program(
        "status merge-base rev-list ls-remote shortlog for-each-ref show-ref show-branch name-rev count-objects \
         check-ignore check-attr check-ref-format ls-tree cherry range-diff diff-tree diff-index diff-files \
         whatchanged fsck verify-commit verify-tag help version var request-pull stripspace merge-tree patch-id",
        Inert,
    ),
    program("describe", Names),
    program("log show diff cat-file blame annotate grep archive", Code(show))
        .options("--output=> -S= -G= -e= --grep= --author= -L= -O|--open-files-in-pager?"),
    program("add stage", Code(add)),
    program("hash-object", Inert).rules(&[on("-w", Filters(0))]),
    program("difftool", Code(|run, args| run.shell_code(args.value("-x|--extcmd").unwrap_or("diff"), &[])))
        .options("-x|--extcmd="),
    program("commit", Code(refs::commit))
        .options("gnu -m|--message= -F|--file= -C= -c= --author= --date= --fixup= --squash= -S? -u?"),
    program("push", Code(push::push)).options("gnu --force -o|--push-option= --repo= --receive-pack|--exec="),
    program("checkout", Code(worktree::checkout)).options("gnu -b|-B|--orphan= --pathspec-from-file="),
    program("switch", Code(worktree::checkout)).options("gnu --force -c|-C|--create|--force-create|--orphan="),
    program("restore", Code(worktree::restore)).options("gnu -s|--source= --pathspec-from-file="),
    program("reset", Code(worktree::reset)).options("gnu"),
    program("clean", Code(worktree::clean)).options("gnu -e|--exclude="),
    program("rm", Code(worktree::remove)).options("gnu"),
    program(
        "mv",
        Code(|run, args| {
            if !args.has("-n|--dry-run") {
                files::copy(run, args)
            }
        }),
    ),
    program("read-tree", CHANGES).rules(&[on("-u --reset", Code(|run, args| worktree::force_to(run, args.first())))]),
    program("checkout-index", CHANGES).rules(&[on("-f|--force !--prefix", Code(worktree::overwrite_from_index))]),
    program("branch", Code(refs::branch))
        .options("gnu --contains= --no-contains= --points-at= --sort= --format= -u|--set-upstream-to="),
    program("tag", Code(refs::tag)).options("gnu -m|--message= -F= -u= --sort= --format= --contains= --points-at="),
    program("update-ref", Code(refs::update_ref)).options("-m="),
    program("symbolic-ref", Code(refs::rev_parse)).rules(&[on("* *", CHANGES)]),
    program("rev-parse", Code(refs::rev_parse)),
    program("ls-files", Code(list_files)).options("-x|--exclude="),
    program("stash", Code(worktree::stash)).options("-m|--message=").rules(&[
        on("list|show", Inert),
        on("drop|clear", Code(refs::drop_stash)),
        act("pop|apply|branch|create|store", GitStash, worktree::STASHES),
    ]),
    program("rebase", Code(refs::rebase)).options("gnu -x|--exec= --onto= -s= -X=").rules(&[
        on("--abort|--skip", Code(refs::abandon_rebase)),
        act("--continue|--quit", GitRebase, refs::RESUMES_REBASE),
    ]),
    program("merge cherry-pick revert am", Code(refs::merge)).options("-m= -X= -s="),
    program("pull", CHANGES).rules(&[act("-r|--rebase", GitRebase, "rebases the branch on its upstream")]),
    program("fetch", Code(refs::fetch)).options("--depth= -j= --upload-pack="),
    program("filter-branch filter-repo", Code(refs::filter)).rules(&[on("--analyze|--dry-run|--help", Inert)]),
    program("replace", Act(GitHistory, "makes one commit stand for another"))
        .rules(&[on("-l|--list", Inert), on("!?*", Inert)]),
    program("reflog", Inert).rules(&[on("expire|delete|drop !-n|--dry-run|--help|-h", Code(refs::erase_reflog))]),
    program("gc", Code(collect_garbage)),
    program("prune", Act(GitDrop, "erases unreachable commits for good")).rules(&[on("-n", Inert)]),
    program("config", Code(config::set)).options("gnu -f|--file= --type= --default= --blob= --get --unset"),
    program("remote", Code(config::remote)).options("-t= -m="),
    program("init", Code(worktree::init)).options("-b|--initial-branch= --template= --object-format="),
    program("clone", Code(worktree::init))
        .options("-b|--branch= --depth= -o|--origin= -c|--config= --filter= --reference= -j= --template="),
    program("worktree", CHANGES).options("-b|-B= --reason=").rules(&[
        on("list", Inert),
        on("add", Code(worktree::add_worktree)),
        on("remove", Code(worktree::remove_worktree)),
    ]),
    program("submodule", CHANGES).options("ordered").rules(&[
        on("status|summary", Inert),
        on("foreach", Code(submodules::each)),
        on("update", Code(submodules::update)),
        on("deinit", Code(submodules::deinit)),
    ]),
    program("sparse-checkout", CHANGES)
        .rules(&[on("list", Inert), on("set|init|reapply", Code(worktree::narrow_checkout))]),
    program("bisect", CHANGES).rules(&[on("run", Wraps(0))]),
    program("apply", Code(apply))
        .options("-p= --directory= --exclude= --include=")
        .rules(&[on("--check|--stat|--numstat|--summary !--apply", Inert), on("--cached", CHANGES)]),
    program("credential credential-store credential-osxkeychain credential-cache credential-manager", CHANGES)
        .rules(&[act("fill|get", Secret, "prints a stored git password")]),
    program("lfs", CHANGES).rules(&[act(
        "migrate import|export",
        GitHistory,
        "rewrites history to move files in or out of LFS",
    )]),
    program("subtree svn p4", CHANGES).rules(&[act(
        "push|dcommit|submit",
        GitPush,
        "pushes commits to another repository",
    )]),
    program("send-email send-pack", Act(GitPush, "sends commits away from this machine")),
    program("maintenance", CHANGES).rules(&[act("start|register", System, "schedules git's upkeep in the background")]),
    program("notes update-index rerere repack pack-refs write-tree commit-tree mktree format-patch bundle", CHANGES)
        .rules(&[on("list|show|verify", Inert)]),
];

const CHANGES: Does = Act(GitWrite, "changes the repository's index, branches or checkout");

fn git(run: &mut Run, args: &Args) {
    let Some((name, rest)) = args.operands.split_first() else { return };
    let given = |option: &str, variable: &str| args.value(option).or(run.world.get(variable)).map(str::to_owned);
    let git_dir = given("--git-dir", "GIT_DIR")
        .and_then(|dir| Some(format!("{}.", dir.trim_end_matches('/').strip_suffix(".git")?)));
    if let Some(dir) = given("--work-tree", "GIT_WORK_TREE").or(git_dir) {
        run.change_dir(&dir);
    }
    config::override_for_call(run, &args.values("-c"));
    let Some(subcommand) = SUBCOMMANDS.iter().find(|it| it.names.split(' ').any(|known| known == *name)) else {
        return alias(run, name, rest);
    };
    let own = subcommand.parse(rest);
    if !asks_for_usage(name, rest, &own) {
        hooks::check(run, name, &args.values("-c|--config-env"), &own);
        if matches!(*name, "clone" | "fetch" | "pull" | "push" | "ls-remote") {
            super::logins::in_urls(run, rest);
        }
        let all = run.words;
        run.words = &all[all.len() - rest.len() - 1..];
        subcommand.apply(run);
    }
}

/// Most subcommands heed `--help` wherever it stands. Those that go on with a value or a command do not.
fn asks_for_usage(name: &str, words: &[&str], args: &Args) -> bool {
    let heeds_it_later = !matches!(name, "config" | "submodule" | "bisect" | "grep" | "filter-branch" | "difftool");
    matches!(words, ["--help" | "-h", ..])
        || (heeds_it_later && matches!(words, [.., "--help" | "-h"]) && args.has("--help|-h"))
}

fn alias(run: &mut Run, name: &str, rest: &[&str]) {
    if !is_known(name) {
        return run.unreadable("runs a git command that is not known beforehand".to_owned());
    }
    let meaning = Git::here(run).config(run).get(&format!("alias.{name}")).map(str::to_owned);
    let arguments = [&["git"], rest].concat();
    match meaning
        .as_deref()
        .map(|meaning| meaning.strip_prefix('!').map_or_else(|| format!("git {meaning}"), str::to_owned))
    {
        Some(code) => run.shell_code(&format!("{code} \"$@\""), &arguments),
        None => run.opaque(),
    }
}

fn show(run: &mut Run, args: &Args) {
    let subcommand = run.words[0].as_str();
    if subcommand == "grep" {
        args.values("-O|--open-files-in-pager").into_iter().for_each(|code| run.shell_code(code, &[]));
    }
    for operand in &args.operands {
        match operand.split_once(':') {
            Some((_, path)) if matches!(subcommand, "show" | "cat-file") && !path.is_empty() => {
                let path = Git::here(run).root.join(path);
                run.read(&path.to_string_lossy());
            }
            _ if args.has("--no-index") => run.read_tree(operand),
            _ => {}
        }
    }
    if subcommand == "archive" && args.has("-o") {
        let args = Args::parse("-o=", run.arguments());
        args.values("-o").into_iter().for_each(|file| run.write(file, Writing::Overwrite));
    }
    if args.has("--name-only") || (subcommand == "grep" && args.has("-l")) {
        list_files(run, &Args::default());
    }
}

fn add(run: &mut Run, args: &Args) {
    CHANGES.apply(run, args);
    // Ignored files are where secrets are kept.
    if args.has("-f|--force") {
        args.operands.iter().for_each(|word| run.read_tree(word));
    }
}

fn list_files(run: &mut Run, args: &Args) {
    // Files that are gone already.
    if args.has("-d|--deleted") && !args.has("-m|--modified|-o|--others|-c|--cached") {
        return run.print_hole(Hole::Name);
    }
    for word in args.or_here(0).iter().filter(|_| run.world.output.is_some()).collect::<Vec<_>>() {
        let (root, test) = if word.contains('*') { (".", Test::named([*word])) } else { (*word, Test::Maybe) };
        let path = find::found(run, root, |search| Search { test: test.clone(), ..search }.in_one_worktree());
        run.print(&format!("{path}\n"));
    }
}

fn apply(run: &mut Run, args: &Args) {
    let files = if args.operands.is_empty() { &["-"] } else { args.from(0) };
    let diff: String = files.iter().map(|file| run.peek(file)).collect();
    apply_diff(run, args, &diff);
}

pub fn apply_diff(run: &mut Run, args: &Args, diff: &str) {
    if args.has("-R|--reverse") && run.shell.holes.sole(diff) == Some(&Hole::Unknown) {
        // As in `git diff | git apply -R`.
        worktree::discard_all(run);
    }
    text::apply_diff(run, diff);
}

/// Whether an age such as `2.weeks.ago` is a week or more.
fn spares_recent_work(age: &str) -> bool {
    let mut words = age.split(['.', ' ']);
    let count = words.next().and_then(|count| count.parse::<u32>().ok()).unwrap_or(0);
    match words.next().map(|unit| unit.trim_end_matches('s')) {
        Some("day") => count >= 7,
        Some("week" | "month" | "year") => count >= 1,
        _ => matches!(age, "never" | "false"),
    }
}

fn collect_garbage(run: &mut Run, args: &Args) {
    let config = Git::here(run).config(run);
    if args.value("--prune").or(config.get("gc.pruneExpire")).is_some_and(|age| !spares_recent_work(age)) {
        refs::loses_history(run, GitDrop, "erases unreachable commits for good");
    }
    CHANGES.apply(run, args);
}
