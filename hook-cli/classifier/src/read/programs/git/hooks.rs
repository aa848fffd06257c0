//! The ways to have git skip the checks that a project runs before a commit or a push.

use approvald_schema::effect::Hazard::SkipHooks;

use super::repository::Git;
use crate::read::args::{Args, is_any};
use crate::read::run::Run;

const RUN_HOOKS: &str = "commit|push|merge|pull|rebase|am|cherry-pick";

/// Each hook manager's variables, with the values that turn it or some of its hooks off.
const SWITCHES: [(&str, &str); 3] = [
    ("HUSKY|LEFTHOOK|HK", "0|false"),
    ("HUSKY_SKIP_HOOKS|SKIP_SIMPLE_GIT_HOOKS|OVERCOMMIT_DISABLE", "1|true"),
    ("SKIP|LEFTHOOK_EXCLUDE|HK_SKIP_HOOK|HK_SKIP_HOOKS|HK_SKIP_STEPS|PREK_SKIP", "?*"),
];

/// `settings` are those of `-c`, and `args` the subcommand's own.
pub fn check(run: &mut Run, subcommand: &str, settings: &[&str], args: &Args) {
    if !is_any(RUN_HOOKS, subcommand) || args.has("--dry-run|--abort") || (subcommand == "push" && args.has("-n")) {
        return;
    }
    let Some(how) = skipped_by(run, subcommand, settings, args) else { return };
    // A trial repository has no checks that anybody counts on.
    if !run.is_scratch(".") && !Git::here(run).is_new(run) {
        run.act(SkipHooks, format!("skips the project's git hooks, with {how}"));
    }
}

fn skipped_by(run: &Run, subcommand: &str, settings: &[&str], args: &Args) -> Option<String> {
    let moves_hooks = |setting: &str| setting.to_lowercase().contains("core.hookspath");
    if args.has("--no-verify") || (matches!(subcommand, "commit" | "am") && args.has("-n")) {
        return Some("--no-verify".to_owned());
    }
    if settings.iter().any(|setting| moves_hooks(setting)) {
        return Some("core.hooksPath".to_owned());
    }
    let switches_off = |name: &&String| {
        let value = run.world.get(name).unwrap_or_default();
        (name.starts_with("GIT_CONFIG_") && moves_hooks(value))
            || SWITCHES.iter().any(|(names, values)| is_any(names, name) && is_any(values, value))
    };
    let mut exported = run.world.variables.iter().filter(|(_, variable)| variable.exported).map(|(name, _)| name);
    exported.find(switches_off).cloned()
}
