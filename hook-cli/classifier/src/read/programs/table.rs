//! The form of an entry in the table of programs, and how one is applied.
//!
//! A rule's pattern is a list of terms, separated by spaces. Within a term, `|` separates choices and `*` matches
//! any text.
//!
//! | Term | Holds if |
//! |---|---|
//! | `delete` | the next operand is this |
//! | `..` | any operands are skipped |
//! | `?prod` | some operand is this |
//! | `--force` | the option is given |
//! | `--method=DELETE` | the option has this value |
//! | `!TERM` | the option, or the `?` term, does not hold |

use approvald_schema::effect::{Hazard, Writing};

use crate::read::args::{Args, Role, is_any};
use crate::read::holes::Hole;
use crate::read::run::Run;
use crate::read::shell::Status;
use crate::read::syntax::is_name;

/// How many operands a pattern looks at.
const LEADING: usize = 32;

/// The options by which programs say what they would do, and do nothing.
pub const DRY_RUN: &str = "--dry-run|--dryrun|--dryRun|--dry_run|-dry-run|--what-if|--whatif|--pretend|--noop|--no-act";

/// What a program does. The operands are those after the ones that the rule matched.
#[derive(Clone, Copy)]
pub enum Does {
    /// Changes no local file and shows no file's content.
    Inert,
    /// Like `Inert`, and prints one name or number.
    Names,
    /// Like `Inert`, and prints something from the network.
    Fetches,
    /// Prints shell code that sets the tool up.
    SetsUp,
    /// May change anything, like an unknown program.
    Opaque,
    /// Prints something made from the files that the operands name, this many aside, or from its input.
    Filters(usize),
    /// Changes the files that the operands name, and others like them in any folders named.
    Formats,
    Writes(Writing),
    Deletes,
    /// Starts the command that follows this many operands.
    Wraps(usize),
    /// `{}` in the wording stands for the operands.
    Act(Hazard, &'static str),
    /// Prints a token: the wording if that is shown, and the hosts of the service that the token is for.
    Token(&'static str, &'static str),
    Code(fn(&mut Run, &Args)),
}

pub struct Rule {
    pattern: &'static str,
    does: Does,
}

pub const fn on(pattern: &'static str, does: Does) -> Rule {
    Rule { pattern, does }
}

/// A dry run or a call for help is exempt from such a rule.
pub const fn act(pattern: &'static str, hazard: Hazard, what: &'static str) -> Rule {
    on(pattern, Does::Act(hazard, what))
}

/// Lists are single strings, since each pointer in the table costs the hook a relocation at every start.
pub struct Program {
    /// Separated by spaces.
    pub names: &'static str,
    options: &'static str,
    /// The first that matches decides.
    rules: &'static [Rule],
    otherwise: Does,
    /// Commands that the default policy must hold back, separated by ` ;; `.
    pub stops: &'static str,
    /// Their look-alikes, which it must let through.
    pub passes: &'static str,
}

pub const fn program(names: &'static str, otherwise: Does) -> Program {
    Program { names, options: "", rules: &[], otherwise, stops: "", passes: "" }
}

impl Program {
    /// See [`crate::read::args`] for the form.
    pub const fn options(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    pub const fn rules(self, rules: &'static [Rule]) -> Self {
        Self { rules, ..self }
    }

    pub const fn stops(self, stops: &'static str) -> Self {
        Self { stops, ..self }
    }

    pub const fn passes(self, passes: &'static str) -> Self {
        Self { passes, ..self }
    }

    pub fn parse<'a, S: AsRef<str>>(&self, words: &'a [S]) -> Args<'a> {
        Args::parse(self.options, words)
    }

    pub fn apply(&self, run: &mut Run) {
        let words = run.arguments();
        let mut args = self.parse(words);
        let first_match =
            |doubtful| self.rules.iter().find_map(|rule| Some((rule.does, rule.matches(&args, doubtful)?)));
        let matched = first_match(&[]).or_else(|| first_match(&args.doubtful));
        let is_open = |word: &str| {
            matches!(run.shell.holes.sole(word), Some(Hole::Unknown | Hole::OneOf(_) | Hole::Fetched | Hole::Decoded))
        };
        let has_subcommands = self.rules.len() > 3 && !self.names.is_empty();
        if matched.is_none() && has_subcommands && args.doubtful.is_empty() && args.first().is_some_and(is_open) {
            run.unreadable(format!("runs a command of {} that is not known beforehand", run.name));
        }
        let (mut does, used) = matched.unwrap_or((self.otherwise, 0));
        match does {
            Does::Wraps(skip) => args = Args::parse_until(self.options, words, used + skip),
            Does::Act(..) | Does::Token(..) if asks_for_help(&args) => does = Does::Inert,
            Does::Act(hazard, _) if hazard != Hazard::Catastrophe && args.has(DRY_RUN) => {
                does = Does::Opaque;
            }
            _ => {}
        }
        for role in [Role::Folder, Role::Input, Role::Output] {
            for value in args.options.iter().filter(|given| given.role == Some(role)).filter_map(|given| given.value) {
                match role {
                    Role::Folder => run.change_dir(value),
                    Role::Input => run.read_tree(value),
                    _ => run.write(value, Writing::Overwrite),
                }
            }
        }
        args.skip(used);
        does.apply(run, &args);
    }
}

pub fn asks_for_help(args: &Args) -> bool {
    let is_alone = args.options.len() == 1 && args.options.iter().all(|given| given.role.is_none());
    args.has("--help|-help")
        || args.first() == Some("help")
        || (is_alone && args.has("-h") && args.doubtful.is_empty())
        || (args.options.len() == 1 && args.operands.is_empty() && args.given("--version").any(|it| it.value.is_none()))
}

impl Does {
    pub fn apply(self, run: &mut Run, args: &Args) {
        match self {
            Self::Inert => {}
            Self::Names => {
                run.keep_secrets_in(&run.stdin());
                run.print_hole(Hole::Name);
            }
            Self::Token(what, hosts) => run.print_token(what, hosts),
            Self::Fetches => run.print_hole(Hole::Fetched),
            Self::SetsUp => run.print_hole(Hole::Setup),
            Self::Opaque => run.opaque(),
            Self::Filters(skip) => {
                let input = run.read_inputs(args.from(skip));
                run.print_derived(&input);
            }
            Self::Formats => {
                run.opaque();
                let is_file = |run: &Run, word: &str| run.exists(word) && !run.is_dir(word);
                let files: Vec<&&str> = args.operands.iter().filter(|word| is_file(run, word)).collect();
                files.into_iter().for_each(|word| run.write(word, Writing::Modify));
            }
            Self::Writes(how) => {
                args.operands.iter().for_each(|word| run.write(word, how));
                run.status = Status::Ok;
            }
            Self::Deletes => args.operands.iter().for_each(|word| run.delete(word, true)),
            Self::Wraps(skip) => wrap(run, args.from(skip)),
            Self::Act(hazard, what) => {
                let what = what.replace("{}", &run.listing(&args.operands));
                run.act(hazard, what.trim_end_matches([' ', ':']));
            }
            Self::Code(code) => code(run, args),
        }
    }
}

/// Starts `words`, which may begin with variables to set.
pub fn wrap(run: &mut Run, mut words: &[&str]) {
    while let Some((first, rest)) = words.split_first() {
        match first.split_once('=') {
            Some((name, value)) if is_name(name) => run.world.export(name, value),
            _ if *first == "--" || run.load_dotenv_lines(first) => {}
            _ => break,
        }
        words = rest;
    }
    run.exec(words);
}

impl Rule {
    /// How many operands the pattern takes up, if it matches.
    fn matches(&self, args: &Args, doubtful: &[usize]) -> Option<usize> {
        let is_condition = |term: &&str| term.starts_with(['-', '!', '?']);
        let holds = |term: &str| match (term.strip_prefix('?'), term.split_once('=')) {
            (Some(choices), _) => args.operands.iter().any(|operand| is_any(choices, operand)),
            (None, Some((names, choices))) => args.values(names).iter().any(|value| is_any(choices, value)),
            (None, None) => args.has(term),
        };
        let terms: Vec<&str> = self.pattern.split(' ').filter(|term| !is_condition(term)).collect();
        let used = leading(&terms, &args.operands, doubtful, 0)?;
        let mut conditions = self.pattern.split(' ').filter(is_condition);
        conditions.all(|term| term.strip_prefix('!').map_or_else(|| holds(term), |term| !holds(term))).then_some(used)
    }
}

/// The index after the operands that `terms` match, starting at `at`. Doubtful operands may be skipped.
fn leading(terms: &[&str], operands: &[&str], doubtful: &[usize], at: usize) -> Option<usize> {
    let Some((term, rest)) = terms.split_first() else { return Some(at) };
    let operand = operands.get(at).filter(|_| at < LEADING)?;
    let here = match *term {
        ".." => leading(rest, operands, doubtful, at),
        choices => is_any(choices, operand).then(|| leading(rest, operands, doubtful, at + 1)).flatten(),
    };
    here.or_else(|| {
        (*term == ".." || doubtful.contains(&at)).then(|| leading(terms, operands, doubtful, at + 1)).flatten()
    })
}
