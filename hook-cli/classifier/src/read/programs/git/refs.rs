//! Git commands that make commits, and that move or drop the names which keep commits alive.

use approvald_schema::effect::Effect;
use approvald_schema::effect::Hazard::{self, GitAmend, GitDrop, GitHistory, GitRebase, GitWrite};

use super::repository::Git;
use super::{CHANGES, worktree};
use crate::read::args::Args;
use crate::read::holes::{Hole, is_known};
use crate::read::run::Run;

pub const RESUMES_REBASE: &str = "goes on with a rebase, or gives it up";

pub fn commit(run: &mut Run, args: &Args) {
    if args.has("--dry-run") {
        return;
    }
    if args.has("--amend") {
        run.act(GitAmend, "replaces the last commit");
        rewrites_head(run);
    }
    run.act(GitWrite, "makes a commit");
    records_commit(run);
}

pub fn merge(run: &mut Run, args: &Args) {
    CHANGES.apply(run, args);
    if args.has("--abort|--skip") {
        worktree::abandon(run, None);
    }
    if !args.has("--abort|--quit|--no-commit|--ff-only|--squash") {
        records_commit(run);
    }
}

fn records_commit(run: &mut Run) {
    let git = Git::here(run);
    if let Some(branch) = git.branch(run) {
        git.moves(run, &format!("refs/heads/{branch}"));
    }
    if git.cwd.is_some() {
        run.push(Effect::Commit { worktree: git.root });
    }
}

pub fn rewrites_head(run: &mut Run) {
    let git = Git::here(run);
    let reference = git.branch(run).map_or("HEAD".to_owned(), |branch| format!("refs/heads/{branch}"));
    rewrites(run, &git, &reference);
}

fn rewrites(run: &mut Run, git: &Git, reference: &str) {
    if git.repo.is_some() && !git.is_new_worktree(run) {
        run.push(Effect::Rewrite { worktree: git.root.clone(), reference: run.show(reference) });
    }
    if reference != "HEAD" {
        git.moves(run, reference);
    }
}

/// A repository that the command itself makes has no history to lose.
pub fn loses_history(run: &mut Run, hazard: Hazard, what: &str) {
    let is_new = Git::here(run).is_new(run);
    run.act(if is_new { GitWrite } else { hazard }, what);
}

pub fn filter(run: &mut Run, _: &Args) {
    loses_history(run, GitHistory, "rewrites the repository's whole history");
}

pub fn erase_reflog(run: &mut Run, _: &Args) {
    loses_history(run, GitDrop, "erases the reflog, by which lost commits are found");
}

pub fn rebase(run: &mut Run, args: &Args) {
    if args.has("-i|--interactive|--root|--edit-todo") {
        loses_history(run, GitHistory, "rewrites commits in an interactive rebase");
    } else {
        run.act(GitRebase, "rebases the branch");
    }
    rewrites_head(run);
    args.values("-x|--exec").into_iter().for_each(|code| run.shell_code(code, &[]));
}

pub fn abandon_rebase(run: &mut Run, args: &Args) {
    run.act(GitRebase, RESUMES_REBASE);
    worktree::abandon(run, args.has("--abort").then_some("ORIG_HEAD"));
}

/// The branch is deleted or pointed elsewhere, whatever it holds.
pub fn abandon_branch(run: &mut Run, name: &str, verb: &str) {
    let git = Git::here(run);
    let reference = format!("refs/heads/{name}");
    let exclude = format!("--exclude={name}");
    let is_missing = git.repo.is_some() && is_known(name) && git.resolve(run, &reference).is_none();
    // `@{-1}` and its kin stand for another branch's name.
    if is_missing && !name.contains('@') && name != "-" {
        return run.act(GitWrite, format!("{verb} the branch {name}, which does not exist"));
    }
    let is_made_here = git.is_new(run) || git.has_just_made(run, &reference);
    let only_here =
        || git.ask(run, &["rev-list", "--count", &reference, "--not", &exclude, "--branches", "--remotes", "--tags"]);
    match if is_made_here { Some(0) } else { only_here().and_then(|count| count.trim().parse::<usize>().ok()) } {
        Some(0) => run.act(GitWrite, format!("{verb} the branch {name}, whose commits are all on other branches")),
        Some(1) => run.act(GitDrop, format!("{verb} the branch {name}, which has a commit that is on no other branch")),
        Some(count) => {
            run.act(GitDrop, format!("{verb} the branch {name}, which has {count} commits that are on no other branch"))
        }
        None => run.act(GitDrop, format!("{verb} the branch {}, whether or not it was merged", run.show(name))),
    }
    rewrites(run, &git, &reference);
}

/// The branch is made, or pointed elsewhere if it exists and `force` allows.
pub fn set_branch(run: &mut Run, name: &str, force: bool) {
    let (git, reference) = (Git::here(run), format!("refs/heads/{name}"));
    if force && git.resolve(run, &reference).is_some() {
        abandon_branch(run, name, "resets");
    }
    git.moves(run, &reference);
}

pub fn branch(run: &mut Run, args: &Args) {
    let force = args.has("-f|--force|-D|-M|-C");
    if args.has("--show-current") {
        return print_branch(run);
    } else if args.has("-d|-D|--delete") {
        if force && !args.has("-r|--remotes") {
            let names: Vec<String> = args.operands.iter().flat_map(|name| run.shell.holes.alternatives(name)).collect();
            names.iter().for_each(|name| abandon_branch(run, name, "deletes"));
        }
    } else if args.has("-m|-M|--move|-c|-C|--copy") {
        let (git, new) = (Git::here(run), args.operands.last().copied().unwrap_or_default());
        set_branch(run, new, force && git.branch(run).as_deref() != Some(new));
        if args.operands.len() == 1 && args.has("-m|-M|--move") {
            git.switches_to(run, new);
        }
    } else if !args.has("-u|--set-upstream-to|--unset-upstream") {
        match args.first() {
            Some(name) if !args.has("-l|--list|-a|--all|-r|--remotes|--merged|--no-merged|--contains|-v") => {
                set_branch(run, name, force)
            }
            _ => return,
        }
    }
    run.act(GitWrite, "changes the repository's branches");
}

pub fn tag(run: &mut Run, args: &Args) {
    let git = Git::here(run);
    let Some(name) = args.first().filter(|_| !args.has("-l|--list|-n|-v|--verify|--merged|--no-merged")) else {
        return;
    };
    let reference = format!("refs/tags/{name}");
    let is_own = |name: &&str| git.has_just_made(run, &format!("refs/tags/{name}"));
    let is_missing =
        |name: &&str| git.repo.is_some() && is_known(name) && git.resolve(run, &format!("refs/tags/{name}")).is_none();
    // A tag that is missing now may be fetched by an earlier part.
    let fetches = run.shell.parts.iter().any(|part| part.words.iter().any(|word| word == "fetch" || word == "pull"));
    let deletes_nothing = args.has("-d|--delete") && !fetches && args.operands.iter().all(is_missing);
    if git.is_new(run) || deletes_nothing || args.operands.iter().all(is_own) {
        CHANGES.apply(run, args);
    } else if args.has("-d|--delete") {
        run.act(GitDrop, format!("deletes the tag {}", run.listing(&args.operands)));
        args.operands.iter().for_each(|name| rewrites(run, &git, &format!("refs/tags/{name}")));
    } else if args.has("-f|--force") && git.resolve(run, &reference).is_some() {
        run.act(GitDrop, format!("moves the tag {} to another commit", run.show(name)));
        rewrites(run, &git, &reference);
    } else {
        run.act(GitWrite, "makes a tag");
    }
    git.moves(run, &reference);
}

pub fn update_ref(run: &mut Run, args: &Args) {
    let git = Git::here(run);
    match args.first().map(|reference| (reference, reference.strip_prefix("refs/heads/"))) {
        Some((_, Some(branch))) if args.has("-d") => abandon_branch(run, branch, "deletes"),
        Some((_, Some(branch))) => set_branch(run, branch, true),
        Some((reference, _)) if reference.starts_with("refs/remotes/") => {}
        Some((reference, _)) if args.has("-d") || git.resolve(run, reference).is_some() => {
            run.act(GitDrop, format!("deletes or moves {}", run.show(reference)));
            rewrites(run, &git, reference);
        }
        Some(_) => {}
        None => run.act(GitDrop, "moves or deletes the refs that its input names"),
    }
    CHANGES.apply(run, args);
}

pub fn drop_stash(run: &mut Run, _: &Args) {
    let git = Git::here(run);
    let all = run.arguments().iter().any(|word| word == "clear");
    let what = if all { "deletes every stash" } else { "deletes a stash, and the work set aside in it" };
    loses_history(run, GitDrop, what);
    rewrites(run, &git, "refs/stash");
    git.allows_for_earlier_parts(run);
}

pub fn fetch(run: &mut Run, args: &Args) {
    args.values("--upload-pack").into_iter().for_each(|code| run.shell_code(code, &[]));
    if args.has("-P|--prune-tags") {
        run.act(GitDrop, "deletes the tags that the remote does not have");
    }
    for spec in args.from(1) {
        if let Some((_, target)) = spec.split_once(':').filter(|(_, target)| !target.starts_with("refs/remotes/")) {
            set_branch(run, target.trim_start_matches("refs/heads/"), spec.starts_with('+') || args.has("-f|--force"));
            CHANGES.apply(run, args);
        }
    }
}

/// Also `symbolic-ref`. Scripts find their way about with these.
pub fn rev_parse(run: &mut Run, args: &Args) {
    if run.world.output.is_none() {
        return;
    }
    let git = Git::here(run);
    let names_branch = args.has("--abbrev-ref") || (run.words[0] == "symbolic-ref" && args.has("--short"));
    match &git.repo {
        Some(repo) if args.has("--show-toplevel") => run.answer(&repo.root.to_string_lossy()),
        Some(repo) if args.has("--git-dir|--absolute-git-dir") => run.answer(&repo.git_dir.to_string_lossy()),
        Some(repo) if args.has("--git-common-dir") => run.answer(&repo.common_dir.to_string_lossy()),
        Some(repo) if args.has("--git-path") => {
            run.answer(&repo.common_dir.join(args.first().unwrap_or_default()).to_string_lossy())
        }
        _ if names_branch && args.first() == Some("HEAD") => print_branch(run),
        _ if args.options.is_empty() || args.has("--short") => run.print_hole(Hole::Name),
        _ => {}
    }
}

fn print_branch(run: &mut Run) {
    if let Some(branch) = Git::here(run).branch(run) {
        run.answer(&crate::read::holes::disarmed(&branch));
    }
}
