//! `git push`: which commits go to which refs of which remote.

use approvald_schema::effect::Hazard::GitPush;
use approvald_schema::effect::{Effect, PushKind};

use super::config::Config;
use super::repository::Git;
use crate::read::args::Args;
use crate::read::holes::{UNKNOWN, is_known};
use crate::read::run::Run;

/// Taken for default branches, besides the one that the remote's `HEAD` names.
pub const DEFAULT_BRANCHES: [&str; 5] = ["main", "master", "trunk", "production", "prod"];

struct Push<'a> {
    git: Git,
    remote: String,
    url: String,
    branch: Option<String>,
    args: &'a Args<'a>,
}

pub fn push(run: &mut Run, args: &Args) {
    args.values("--receive-pack|--exec").into_iter().for_each(|code| run.shell_code(code, &[]));
    if args.has("-n|--dry-run") {
        return;
    }
    let git = Git::here(run);
    let (config, branch) = (git.config(run), git.branch(run));
    let of_branch = |key: &str| config.get(&format!("branch.{}.{key}", branch.as_deref()?));
    let usual =
        of_branch("pushremote").or(config.get("remote.pushdefault")).or(of_branch("remote")).unwrap_or("origin");
    let remote = args.first().or(args.value("--repo")).unwrap_or(usual).to_owned();
    let of_remote = |key: &str| config.get(&format!("remote.{remote}.{key}"));
    let known_url = of_remote("pushurl").or(of_remote("url"));
    let url = known_url.or(of_remote("new")).unwrap_or(&remote);
    let is_local =
        run.locate(url).is_some_and(|path| url.contains('/') && !url.contains(':') && run.shell.disk.is_new(&path));
    if is_local {
        return super::CHANGES.apply(run, args);
    }
    let url = without_credentials(&run.show(url));
    if known_url.is_none() && url.contains(':') {
        run.note_push(PushKind::UnknownRemote);
        run.act(GitPush, format!("pushes to {url}, which is not one of the repository's remotes"));
    }
    let mirrors = args.has("--mirror") || of_remote("mirror") == Some("true");
    let sweeping = [
        (mirrors, PushKind::Mirror, "refs/*", "makes the remote a mirror, overwriting and deleting its branches"),
        (
            args.has("--all|--branches"),
            PushKind::EveryBranch,
            "refs/heads/*",
            "pushes every branch, the default one too",
        ),
        (args.has("--tags|--follow-tags"), PushKind::Tag, "refs/tags/*", "pushes tags, which often starts a release"),
        (
            args.has("--prune"),
            PushKind::Deleting,
            "refs/heads/*",
            "deletes the remote's branches that do not exist here",
        ),
    ];
    let mut specs: Vec<String> = args.from(1).iter().flat_map(|spec| run.shell.holes.alternatives(spec)).collect();
    if specs.is_empty() && !mirrors && !args.has("--all|--branches|--tags") {
        specs = implied_specs(&config, &remote, of_branch("merge"));
    }
    let push = Push { git, remote, url, branch: branch.clone(), args };
    for (_, kind, reference, what) in sweeping.into_iter().filter(|(given, ..)| *given) {
        run.note_push(kind);
        run.act(GitPush, what);
        push.record(run, reference, None);
    }
    let mut is_tag = false;
    for spec in &specs {
        if spec != "tag" {
            push.send(run, &if is_tag { format!("refs/tags/{spec}") } else { spec.clone() });
        }
        is_tag = spec == "tag";
    }
}

/// What a push sends when it names nothing.
fn implied_specs(config: &Config, remote: &str, upstream: Option<&str>) -> Vec<String> {
    let configured: Vec<String> = config.all(&format!("remote.{remote}.push")).map(str::to_owned).collect();
    match (config.get("push.default"), upstream) {
        _ if !configured.is_empty() => configured,
        (Some("upstream" | "tracking"), Some(upstream)) => vec![format!("HEAD:{upstream}")],
        (Some("matching"), _) => vec!["refs/heads/*".to_owned()],
        _ => vec!["HEAD".to_owned()],
    }
}

impl Push<'_> {
    fn send(&self, run: &mut Run, spec: &str) {
        let forced = spec.starts_with('+') || self.args.has("-f|--force|--force-with-lease");
        let spec = spec.trim_start_matches('+');
        let (source, target) = spec.split_once(':').unwrap_or((spec, spec));
        let deletes = source.is_empty() || self.args.has("-d|--delete");
        let (source, target) = (self.full_name(run, source), self.full_name(run, target));
        let name = run.show(target.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/"));
        let (remote, is_open) = (
            without_credentials(&run.show(&self.remote)),
            target.contains('*') || target.len() <= "refs/heads/".len() + UNKNOWN.len() && !is_known(&target),
        );
        let head = self.git.file(run, &format!("refs/remotes/{}/HEAD", self.remote));
        let is_default = DEFAULT_BRANCHES.contains(&name.as_str())
            || head.is_some_and(|head| {
                head.trim().strip_prefix(&format!("ref: refs/remotes/{}/", self.remote)) == Some(&name)
            });
        // Where there is no repository, and the command makes none, the push can only fail.
        let may_run = self.git.repo.is_some() || self.git.cwd.is_none();
        let what = match () {
            () if deletes => Some(format!("deletes {name} from {remote}")),
            () if forced => {
                Some(format!("force-pushes {name} to {remote}, which can overwrite other people's commits"))
            }
            () if target.starts_with("refs/tags/") => {
                Some(format!("pushes the tag {name} to {remote}, which often starts a release"))
            }
            () if is_default => Some(format!("pushes straight to {name}, a default branch of {remote}")),
            () if is_open && may_run => {
                Some(format!("pushes to {remote}, and to which branch cannot be told beforehand"))
            }
            () => None,
        };
        let kinds = [
            (forced, PushKind::Forced),
            (deletes, PushKind::Deleting),
            (target.starts_with("refs/tags/"), PushKind::Tag),
            (is_open, PushKind::EveryBranch),
        ];
        kinds.into_iter().filter(|(applies, _)| *applies).for_each(|(_, kind)| run.note_push(kind));
        what.into_iter().for_each(|what| run.act(GitPush, what));
        let commit = self.git.resolve(run, &source).filter(|id| !deletes && is_known(id));
        self.record(run, &target, commit);
    }

    fn record(&self, run: &mut Run, reference: &str, commit: Option<String>) {
        match run.world.elsewhere {
            Some(_) => run.opaque(),
            None => {
                let (worktree, url, reference) = (self.git.root.clone(), self.url.clone(), run.show(reference));
                run.push(Effect::Push { worktree, url, reference, commit });
            }
        }
    }

    fn full_name(&self, run: &Run, name: &str) -> String {
        let exists = |kind: &str| self.git.resolve(run, &format!("refs/{kind}/{name}")).is_some();
        let is_version =
            name.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit()) && name.contains('.');
        match name {
            "HEAD" | "@" => format!("refs/heads/{}", self.branch.as_deref().unwrap_or(UNKNOWN)),
            _ if name.starts_with("refs/") => name.to_owned(),
            _ if name.starts_with("heads/") || name.starts_with("tags/") => format!("refs/{name}"),
            _ if !exists("heads") && (exists("tags") || is_version) => format!("refs/tags/{name}"),
            _ => format!("refs/heads/{name}"),
        }
    }
}

fn without_credentials(url: &str) -> String {
    match url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.split_once('@')?))) {
        Some((scheme, (user, rest))) if scheme.starts_with("http") && !user.contains('/') => {
            format!("{scheme}://{rest}")
        }
        _ => url.to_owned(),
    }
}
