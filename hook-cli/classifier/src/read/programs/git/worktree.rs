//! Git commands that change the files in a worktree, and may take uncommitted work with them.

use std::path::PathBuf;

use approvald_schema::effect::Hazard::{Destroy, GitAmend, GitStash, Unresolved};
use approvald_schema::effect::{Effect, Writing};

use super::repository::Git;
use super::uncommitted::Loses;
use super::{CHANGES, refs, submodules};
use crate::read::args::{Args, is_any};
use crate::read::holes::{Hole, disarmed, is_known};
use crate::read::run::Run;
use crate::read::search::{Search, Test};
use crate::read::syntax::unescape;

pub const STASHES: &str = "sets changes aside, or brings them back";

/// Also `switch`.
pub fn checkout(run: &mut Run, args: &Args) {
    CHANGES.apply(run, args);
    let git = Git::here(run);
    let is_checkout = run.words[0] == "checkout";
    let created = args.value("-b|-B|-c|-C|--create|--force-create|--orphan");
    let names_files = |word: &str| {
        matches!(run.shell.holes.sole(word), Some(Hole::Found(_)))
            || word.contains(['*', ':'])
            || run.exists(word)
            || word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic))
    };
    let is_branch = |word: &str| git.resolve(run, &format!("refs/heads/{word}")).is_some();
    let revisions = match (args.dashes, args.first()) {
        _ if !is_checkout || created.is_some() => args.operands.len(),
        (Some(dashes), _) => dashes,
        (None, Some(first)) => usize::from(!names_files(first) || is_branch(first)),
        (None, None) => 0,
    };
    if args.operands.len() > revisions || args.has("--pathspec-from-file") {
        return revert(run, args.or_here(revisions), args.first().filter(|_| revisions > 0), false);
    }
    if args.has("-f|--force|--discard-changes") {
        force_to(run, args.first());
    }
    if let Some(name) = created {
        let moves = args.first().is_some() || git.branch(run).as_deref() != Some(name);
        refs::set_branch(run, name, args.has("-B|-C|--force-create") && moves);
    }
    if let Some(name) = created.or(args.first()) {
        let name = if args.has("-t|--track") && created.is_none() {
            name.split_once('/').map_or(name, |pair| pair.1)
        } else {
            name
        };
        git.switches_to(run, name);
    }
}

pub fn restore(run: &mut Run, args: &Args) {
    CHANGES.apply(run, args);
    let staged = args.has("-S|--staged");
    if !staged || args.has("-W|--worktree") {
        revert(run, args.or_here(0), args.value("-s|--source"), staged);
    }
}

pub fn overwrite_from_index(run: &mut Run, args: &Args) {
    CHANGES.apply(run, args);
    revert(run, args.or_here(0), None, false);
}

/// The files that `pathspecs` match go back to what `source`, or the index, has.
fn revert(run: &mut Run, pathspecs: &[&str], source: Option<&str>, staged: bool) {
    let git = Git::here(run);
    let other = source.filter(|source| *source != "HEAD");
    let (mut named, mut swept) = (Vec::new(), Vec::new());
    for word in pathspecs.iter().flat_map(|word| run.shell.holes.alternatives(word)).collect::<Vec<_>>() {
        let is_pattern = word.contains(['*', '?']) || (word.contains(['[', '\\']) && !run.exists(&word));
        let path = run.locate(&word).filter(|_| !is_pattern && !word.starts_with(':'));
        if other.is_some() && path.as_ref().is_some_and(|path| *path != git.root) {
            run.write_tree(&word, Writing::Overwrite);
        }
        match path.filter(|path| !run.shell.disk.is_dir(path)) {
            Some(path) => named.push(git.obstacle(run, &path).unwrap_or(path)),
            None => swept.push(if is_known(&word) { word } else { ".".to_owned() }),
        }
    }
    if !named.is_empty() {
        run.push(Effect::Discard { paths: named, whole: false });
    }
    if !swept.is_empty() {
        let loses = if staged || source.is_some() { Loses::Tracked } else { Loses::Unstaged };
        let swept: Vec<&str> = swept.iter().map(String::as_str).collect();
        discard(run, &git, loses, &swept);
        if let Some(revision) = other {
            git.endangers(run, git.in_the_way_of(run, revision, &swept));
        }
    }
}

pub fn reset(run: &mut Run, args: &Args) {
    CHANGES.apply(run, args);
    if args.has("--hard") {
        force_to(run, args.first());
    } else if args.has("--merge") {
        abandon(run, args.first());
    } else if args.has("--keep") {
        clear_way_for(run, args.first());
    }
    let moves = |target: &&str| !matches!(*target, "HEAD" | "@") && !run.exists(target) && args.dashes != Some(0);
    if let Some(target) = args.first().filter(|_| args.operands.len() == 1).filter(moves) {
        run.act(GitAmend, format!("moves the branch to {}", run.show(target)));
        refs::rewrites_head(run);
    }
}

pub fn discard_all(run: &mut Run) {
    CHANGES.apply(run, &Args::default());
    discard_all_in(run, &Git::here(run));
}

pub fn discard_all_in(run: &mut Run, git: &Git) {
    discard(run, git, Loses::Tracked, &[]);
}

/// The worktree becomes what `revision`, or `HEAD`, has, whatever is in the way.
pub fn force_to(run: &mut Run, revision: Option<&str>) {
    discard_all(run);
    clear_way_for(run, revision);
}

fn clear_way_for(run: &mut Run, revision: Option<&str>) {
    if let Some(revision) = revision.filter(|revision| !matches!(*revision, "HEAD" | "@")) {
        let git = Git::here(run);
        git.endangers(run, git.in_the_way_of(run, revision, &[]));
    }
}

/// A merge, a rebase or one of their steps is given up. That is routine, but resolved conflicts go with it.
pub fn abandon(run: &mut Run, back_to: Option<&str>) {
    let git = Git::here(run);
    git.endangers(run, git.changed(run, Loses::Tracked, &[]));
    endanger_unreported(run, &git, &[]);
    clear_way_for(run, back_to);
}

/// A stash ends in a hard reset, which also takes what the stash did not see.
pub fn stash(run: &mut Run, _: &Args) {
    run.act(GitStash, STASHES);
    let git = Git::here(run);
    git.endangers(run, git.overlooked(run, &[]));
}

/// Folders that leave the checkout take their ignored files with them.
pub fn narrow_checkout(run: &mut Run, args: &Args) {
    CHANGES.apply(run, args);
    Git::here(run).endangers(run, None);
}

fn discard(run: &mut Run, git: &Git, loses: Loses, pathspecs: &[&str]) {
    if loses == Loses::All || !follows_stash(run, &[]) {
        sweep(run, git, true, |run| git.changed(run, loses, pathspecs));
    }
    endanger_unreported(run, git, pathspecs);
}

/// What a discard takes besides the changes that `git status` reports now.
fn endanger_unreported(run: &mut Run, git: &Git, pathspecs: &[&str]) {
    git.endangers(run, git.overlooked(run, pathspecs));
    run.may_endanger(submodules::recursed_into(run, git));
    git.allows_for_earlier_parts(run);
}

/// Whether this runs only once a stash of the whole worktree has succeeded: the command is `git stash && …`, with
/// one of the `needed` options if there are any.
fn follows_stash(run: &Run, needed: &[&str]) -> bool {
    let [stash, this] = run.shell.parts.as_slice() else { return false };
    let [git, subcommand, rest @ ..] = stash.words.as_slice() else { return false };
    let args = Args::parse("-m|--message=", rest);
    let is_whole = matches!(args.operands.as_slice(), [] | ["push"])
        && args
            .options
            .iter()
            .all(|given| is_any("-m|--message|-q|--quiet|-u|--include-untracked|-a|--all", &given.name));
    let is_here = this.words.get(1).is_some_and(|word| !word.starts_with('-')) && !this.text.contains('=');
    let is_stash = git == "git" && subcommand == "stash" && stash.text.starts_with("git");
    is_stash
        && is_whole
        && is_here
        && this.after.as_deref() == Some("&&")
        && (needed.is_empty() || needed.iter().any(|option| args.has(option)))
}

/// Reports the files that `lost` finds, or the whole worktree if it cannot tell.
fn sweep(run: &mut Run, git: &Git, whole: bool, lost: impl FnOnce(&Run) -> Option<Vec<PathBuf>>) {
    if run.world.elsewhere.as_ref().is_some_and(|place| !place.disposable) {
        run.act(Destroy, "throws away uncommitted work");
    } else if git.cwd.is_none() {
        run.act(
            Unresolved,
            format!("throws away uncommitted work in {}, which cannot be looked at", git.root.display()),
        );
    } else if !git.is_new_worktree(run) {
        let paths = lost(run).unwrap_or_else(|| vec![git.root.clone()]);
        if !paths.is_empty() {
            run.push(Effect::Discard { paths, whole });
        }
    }
}

pub fn clean(run: &mut Run, args: &Args) {
    if args.has("-n|--dry-run") {
        return;
    }
    CHANGES.apply(run, args);
    let git = Git::here(run);
    git.allows_for_earlier_parts(run);
    // Without `-d` it spares a folder that holds no tracked file, and a hard reset can bring one back there.
    if !args.has("-d") && run.shell.parts.iter().flat_map(|part| &part.words).any(|word| word == "--hard") {
        git.endangers(run, None);
    }
    if follows_stash(
        run,
        if args.has("-x|-X") { &["-a", "--all"] } else { &["-u", "--include-untracked", "-a", "--all"] },
    ) {
        return;
    }
    let mut trial = vec!["-c", "core.quotePath=false", "clean", "--dry-run"];
    trial.extend(["-d", "-x", "-X"].into_iter().filter(|flag| args.has(flag)));
    trial.extend(args.given("-f|--force").map(|_| "-f"));
    trial.extend(args.values("-e|--exclude").into_iter().flat_map(|pattern| ["-e", pattern]));
    trial.extend([&["--"], args.from(0)].concat());
    let is_named =
        |word: &&str| !word.contains(['*', ':']) && run.locate(word).is_some_and(|path| !git.root.starts_with(path));
    let whole = args.operands.is_empty() || !args.operands.iter().all(is_named);
    sweep(run, &git, whole, |run| {
        let (listing, cwd) = (git.ask(run, &trial)?, git.cwd.as_ref()?);
        let names = listing.lines().filter_map(|line| line.strip_prefix("Would remove "));
        let plain = |name: &str| if name.starts_with('"') { unescape(name.trim_matches('"')) } else { name.to_owned() };
        Some(names.map(|name| crate::paths::resolve_parent(&run.shell.disk, &cwd.join(plain(name)))).collect())
    });
}

pub fn remove(run: &mut Run, args: &Args) {
    if args.has("-n|--dry-run") {
        return;
    }
    CHANGES.apply(run, args);
    for word in args.operands.iter().filter(|_| !args.has("--cached")) {
        let pattern = Test::named([*word]);
        let is_pattern = word.contains('*') || (word.contains(['?', '[']) && !run.exists(word));
        let matched = is_pattern.then(|| {
            super::find::found(run, ".", |search| Search { test: pattern.clone(), ..search }.in_one_worktree())
        });
        // A submodule goes whole without `-r`.
        let is_tree = args.has("-r") || run.exists(&format!("{word}/.git"));
        run.delete(matched.as_deref().unwrap_or(word), is_tree);
    }
}

/// Also `clone`.
pub fn init(run: &mut Run, args: &Args) {
    let is_clone = run.words[0] == "clone";
    let from_url =
        args.first().and_then(|url| url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next());
    let dir = if is_clone { args.operands.get(1).copied().or(from_url) } else { args.first() }.unwrap_or(".");
    let dot_git = format!("{dir}/.git");
    CHANGES.apply(run, args);
    if !run.exists(&dot_git) {
        run.write(dir, Writing::Create);
        make_git_dir(run, &dot_git, args.value("-b|--branch|--initial-branch").unwrap_or("main"));
    }
}

fn make_git_dir(run: &mut Run, dir: &str, branch: &str) {
    run.make_dir(dir);
    run.fill(&format!("{dir}/HEAD"), format!("ref: refs/heads/{branch}\n"));
}

pub fn add_worktree(run: &mut Run, args: &Args) {
    CHANGES.apply(run, args);
    let Some(dir) = args.first() else { return };
    if let Some(name) = args.value("-b|-B") {
        refs::set_branch(run, name, args.has("-B"));
    }
    let branch = args.value("-b|-B").or(args.operands.get(1).copied()).or(dir.rsplit('/').next());
    if !run.exists(&format!("{dir}/.git")) {
        // As git lays it out, so that later parts see the branches and stashes that it shares.
        let shared = Git::here(run).repo.map_or_else(|| dir.to_owned(), |it| it.common_dir.to_string_lossy().into());
        let git_dir = format!("{}/worktrees/new-{}", disarmed(&shared), run.shell.parts.len());
        run.make_dir(dir);
        make_git_dir(run, &git_dir, branch.unwrap_or_default());
        run.fill(&format!("{git_dir}/commondir"), "../..".to_owned());
        run.fill(&format!("{dir}/.git"), format!("gitdir: {}", run.absolute(&git_dir)));
    }
}

pub fn remove_worktree(run: &mut Run, args: &Args) {
    CHANGES.apply(run, args);
    let Some(word) = args.first() else { return };
    // A worktree can also be named by the last part of its path.
    let by_name = Git::here(run).file(run, &format!("worktrees/{word}/gitdir")).filter(|_| !run.is_dir(word));
    let dir = by_name.as_deref().map_or(word, |file| file.trim().trim_end_matches(".git"));
    let git = Git::at(run, dir);
    if args.has("-f|--force") && (run.is_dir(dir) || git.cwd.is_none()) {
        discard(run, &git, Loses::All, &[]);
    }
    // Its ignored files go even without force.
    let linked = git.repo.filter(|repo| repo.git_dir != repo.common_dir && Some(&repo.root) == git.cwd.as_ref());
    run.endanger(Vec::from_iter(linked.map(|repo| repo.root)));
}
