//! Programs that no table lists. Their words may still say that they start a known program, deploy or destroy.

use approvald_schema::effect::Hazard::{Destroy, Publish};

use super::table::Does::Opaque;
use super::table::{Program, act, on, program};
use crate::read::args::{Args, is_any};
use crate::read::run::Run;

/// How many words are looked at for the start of a command.
const LEADING: usize = 12;

/// Programs whose names are seldom any other word.
const DISTINCT: &str = "git|gh|npm|npx|pnpm|yarn|docker|kubectl|helm|terraform|tofu|pulumi|aws|gcloud|psql|mysql|\
                        dropdb|redis-cli|rails|rake|prisma|artisan|manage.py|alembic|sudo|ssh";

/// After one of these, words name what is looked at or made.
const HARMLESS: &str = "help|explain|test|check|lint|build|show|get|describe|list|ls|view|log|logs|status|search|\
                        find|init|new|add|install|create|generate|gen|scan|format|fmt|validate";

/// A few verbs mean the same in all programs.
pub const VERBS: Program = program("", Opaque)
    .rules(&[
        act(
            "init-db|initdb|init_db|db-init|db:init|setup-db|create-db --force|--drop|--reset|--recreate",
            Destroy,
            WIPES,
        ),
        act("db|database init|create|setup --force|--drop|--reset|--recreate", Destroy, WIPES),
        on(HARMLESS, Opaque),
        act("deploy|publish|unpublish", Publish, DEPLOYS),
        act("* deploy|publish", Publish, DEPLOYS),
        act("destroy|delete|purge|wipe|nuke|db:drop|db:reset|*sql?drop|*schema*:drop", Destroy, DESTROYS),
        act("* destroy|delete|purge|wipe|nuke !?cache", Destroy, DESTROYS),
        act("db|database drop|reset|recreate", Destroy, WIPES),
        act("reset?db|resetdb|drop?db|dropdb|db?reset|db?drop|recreate?db|wipe?db", Destroy, WIPES),
    ])
    .stops(
        "shipit deploy ;; shipit bundle deploy ;; orm db drop ;; cloudy service delete a ;; jail --quiet git reset \
         --hard ;; vaulted run -- dropdb shop ;; jail rm -rf ../storefront ;; rerun --exec 'git clean -fd' ;; \
         shopctl init-db --force ;; shopctl reset-db",
    )
    .passes(
        "shipit status ;; shipit deploy --dry-run ;; shipit logs deploy ;; guard explain git reset --hard ;; mkdir \
         deploy; linter deploy ;; tester -k delete ;; tester a.rb -e delete ;; python -m shop.cli delete 1 ;; \
         notify 'git reset --hard' ;; jail $TASK ;; shopctl init-db",
    );

const DEPLOYS: &str = "looks like a deployment or release by a tool that is not known";
const WIPES: &str = "looks like the wiping of a database";
const DESTROYS: &str = "looks like the destruction of something, by a tool that is not known";

pub fn guess(run: &mut Run) {
    let words = run.arguments();
    if let Some(subcommand) = run.name.strip_prefix("git-").map(str::to_owned) {
        return run.exec(&[&["git".to_owned(), subcommand], words].concat());
    }
    let is_folder = |word: &String| matches!(word.as_str(), "deploy" | "publish") && run.exists(word);
    // After a file or an option comes the option's value, as in `tester spec/cart.rb -e delete`.
    let is_value = matches!(words, [file, option, ..] if file.contains(['/', '.']) && option.starts_with('-'));
    let has_no_verb = is_value || words.first().is_some_and(|first| first.starts_with('-'));
    // A dotted module is the project's own, like a program that is given by its path.
    let is_own = run.name.contains('.') && !run.name.ends_with(".sh");
    if has_no_verb || is_own || words.iter().take(2).any(is_folder) {
        run.opaque();
    } else {
        VERBS.apply(run);
    }
    wrapped(run);
}

/// For a listed program that may do anything, and may start another.
pub fn wraps(run: &mut Run, _: &Args) {
    run.opaque();
    wrapped(run);
}

/// Follows the command that the words seem to end with.
fn wrapped(run: &mut Run) {
    let (words, name) = (run.arguments(), run.name.clone());
    let mut before = "";
    for (at, word) in words.iter().enumerate().take(LEADING).take_while(|(_, word)| !is_any(HARMLESS, word)) {
        let starts_command = |first: &str, second: &str| match first {
            "rm" => is_any("-r*|-f*|-R*", second),
            "sh" | "bash" | "zsh" => is_any("-c|-?c", second),
            _ => is_any(DISTINCT, first) || (before == "--" && super::find(first).is_some()),
        };
        if words.get(at + 1).is_some_and(|next| starts_command(word, next)) {
            return run.follow(&name, |run| run.exec(&words[at..]));
        }
        let is_code = is_any("-c|-x|--exec|--cmd|--command|--run|exec", before);
        if is_code && word.split_once(' ').is_some_and(|(first, rest)| starts_command(first, rest)) {
            return run.follow(&name, |run| run.shell_code(word, &[]));
        }
        before = word;
    }
}
