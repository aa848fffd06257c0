//! `approvald explain`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use approvald_classifier::policy::CommandPattern;
use approvald_core::saved;
use approvald_core::situation::{Situation, SituationBuilder};
use approvald_schema::assessment::{Assessment, Reason, Verdict};
use approvald_schema::call::{Action, Call};
use console::{StyledObject, style};
use serde_json::json;

use crate::card::AWAITS_TRUST;
use crate::cli::{Cli, print_json, say};
use crate::text::escape;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Judge it under this role. May be repeated
    #[arg(long = "role", value_name = "NAME")]
    roles: Vec<String>,
    /// Judge it as if an agent had been started in this folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// COMMAND is the name of an MCP tool
    #[arg(long)]
    mcp: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The command, best as one quoted argument
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        // Otherwise `explain 'git push -f' --json` would judge a program with that odd name, and pass it.
        if let [first, next, ..] = self.command.as_slice() {
            let advice = "put options before the command, and quote all of the command or none of it";
            ensure!(!first.contains(char::is_whitespace), "`{next}` follows a quoted command; {advice}");
        }
        let cwd = self.cwd.canonicalize().with_context(|| format!("cannot use the folder {}", self.cwd.display()))?;
        ensure!(cwd.is_dir(), "{} is a file; give --cwd a folder", cwd.display());
        let mut builder = SituationBuilder::at(&cli.home, &cwd).under_runs(Some(std::process::id()));
        builder.run_roles.extend(self.roles.iter().cloned());
        let situation = Situation::new(&cli.home, builder);
        let defined = situation.defined_roles();
        for role in &self.roles {
            let others = if defined.is_empty() { "no roles".to_owned() } else { defined.join(", ") };
            ensure!(defined.contains(role), "the policy has no [roles.{role}]; it has: {others}");
        }
        let text = joined(self.command);
        let mut call = Call::shell(text.clone(), cwd);
        if self.mcp {
            call.action = Action::Mcp { name: text, input: "{}".to_owned() };
        }
        let mut assessment = situation.assess(&call);
        if assessment.verdict() != Verdict::Refuse
            && let Err(cause) = saved::fits(&situation, &assessment)
        {
            cause.add_to(&mut assessment);
        }
        let passes = |situation: Situation| situation.assess(&call).enforced() == Verdict::Pass;
        let awaits_trust = assessment.enforced() != Verdict::Pass && situation.once_trusted().is_some_and(passes);
        if self.json {
            let Assessment { parts, reasons, observing } = &assessment;
            return print_json(&json!({
                "verdict": assessment.verdict(), "level": assessment.level(), "observing": observing,
                "workspace": situation.workspace().to_string_lossy(), "roles": situation.roles(),
                "parts": parts, "reasons": reasons, "awaits_trust": awaits_trust,
            }));
        }
        say!("{}", render(&assessment))?;
        if awaits_trust {
            say!("\nNote: {AWAITS_TRUST}.")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Of several arguments, one with a space in it was quoted, and is quoted again.
fn joined(mut words: Vec<String>) -> String {
    if words.len() > 1 {
        let spaced = words.iter_mut().filter(|word| word.is_empty() || word.contains(char::is_whitespace));
        spaced.for_each(|word| *word = CommandPattern::exactly(std::slice::from_ref(word)));
    }
    words.join(" ")
}

fn render(assessment: &Assessment) -> String {
    let verdict = assessment.verdict();
    let mut lines = vec![format!("{} ({} risk)", coloured(verdict, verdict.name()).bold(), assessment.level().name())];
    if assessment.enforced() != verdict {
        lines.push("In observe mode the call is recorded and runs.".to_owned());
    }
    let about = |part: Option<usize>| {
        let mut reasons: Vec<&Reason> = assessment.reasons.iter().filter(|reason| reason.part == part).collect();
        reasons.sort_by_key(|reason| std::cmp::Reverse((reason.verdict, reason.level)));
        reasons.into_iter().map(line).collect::<Vec<_>>()
    };
    lines.extend(about(None));
    for (index, part) in assessment.parts.iter().enumerate() {
        let within = part.within.as_ref().map(|within| format!("  (in {})", escape(within))).unwrap_or_default();
        lines.push(format!("\n{:>2}  {}{}", index + 1, style(escape(&part.text)).bold(), style(within).dim()));
        let reasons = about(Some(index));
        lines.extend(reasons.is_empty().then(|| format!("    {}", style("no effect on files or services").dim())));
        lines.extend(reasons);
    }
    lines.join("\n")
}

fn line(reason: &Reason) -> String {
    let (verdict, source) = (reason.verdict, format!("[{}]", escape(&reason.source)));
    let verdict = coloured(verdict, &format!("{:<6}", verdict.name()));
    format!("    {verdict} {:<8} {}  {}", reason.level.name(), escape(&reason.what), style(source).dim())
}

fn coloured(verdict: Verdict, text: &str) -> StyledObject<String> {
    let text = style(text.to_owned());
    match verdict {
        Verdict::Pass => text.green(),
        Verdict::Ask => text.yellow(),
        Verdict::Refuse => text.red(),
    }
}
