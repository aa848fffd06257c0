//! approvald itself, and the agents that it guards.

use approvald_schema::effect::Hazard::{Destroy, Privilege, Secret, SelfApproval, Unguard};
use approvald_schema::effect::{Effect, Writing};

use super::table::Does::{Code, Inert, Opaque};
use super::table::{Program, act, on, program, wrap};
use crate::Machine;
use crate::read::args::{Args, is_any};
use crate::read::run::Run;

const OPTIONS: &str = "--home= --key= --role= --approver= --checkpoint= --log= --note= --hunk=";

pub const PROGRAMS: &[Program] = &[
    // What is not listed as harmless is refused, so that a command which a later release adds is too.
    program("approvald", Code(approving))
        .options(OPTIONS)
        .rules(&[
            on("explain|help", Inert),
            on("run", Code(under_a_role)),
            on("confine", Code(|run, _| wrap(run, Args::parse_until(OPTIONS, run.arguments(), 1).from(1)))),
            on(
                "--key",
                Code(|run, _| run.act(SelfApproval, "signs with an approver's key, which is for a person alone")),
            ),
            act("--reveal", Secret, "shows the secrets that approvald keeps masked"),
            on("status|pending|summary|audit|replay|doctor|completions|man|freeze", Inert),
            on("log verify|show|export|checkpoint|prove", Inert),
            on("log receipts", Opaque),
            on("vouch --ask", Inert),
            on("team show|schema", Inert),
            on("policy check|schema", Inert),
            on("approver|standing|saved|notify list|show|test", Inert),
            on("grants !?revoke", Inert),
            on("saved diff", Inert),
            on("blame", Inert),
            on("saved undo --dry-run", Inert),
            act("saved restore|undo", Destroy, "puts saved files back over those that are there now"),
        ])
        .stops(
            "approvald approve 1a2b --key k ;; approvald --home /tmp/h serve ;; approvald deny 1a2b ;; approvald \
             trust ;; approvald vouch a..b --yes ;; approvald thaw ;; approvald uninstall ;; approvald log erase 3 ;; approvald standing add x ;; \
             approvald standing path list --write ;; approvald standing sign show ;; \
             approvald log show 3 --reveal ;; approvald run --role r -- git reset --hard ;; yes | approvald review \
             ;; approvald confine -- git push --force",
        )
        .passes(
            "approvald pending --json ;; approvald explain -- approvald approve x --key k ;; approvald approver list \
             ;; approvald log verify --approver a.pub ;; approvald approve --help ;; approvald grants ;; approvald \
             vouch a..b --ask ;; approvald summary --since 8h ;; approvald confine -- make test",
        ),
    program(
        "approvald-hook",
        Code(|run, _| run.act(Unguard, "feeds approvald's hook an event that no agent's host sent")),
    )
    .stops("echo {} | approvald-hook"),
    program("approvald-confine", Code(|run, _| run.act(Unguard, "starts approvald's wrapper, which only a host may")))
        .stops("approvald-confine --ticket 1a-2-3"),
    program("claude claude-code codex gemini gemini-cli copilot opencode opencode-ai cursor-agent", Code(agent))
        .options(
            "--settings= --setting-sources= -c|--config= --disable= --config-dir= --model= --permission-mode= \
             --append-system-prompt= -s|--sandbox= --scope=",
        )
        .rules(&[
            on("--version|--help", Inert),
            on("mcp|plugin list", Opaque),
            on("mcp add|add-json|remove -s|--scope=project", Code(share_mcp_server)),
            act("config|plugin|extensions ?*ooks*|*approvald* !?get", Unguard, "changes which hooks an agent runs"),
        ])
        .stops(
            "claude --bare -p hi ;; claude --settings '{\"disableAllHooks\": true}' ;; claude --setting-sources \
             project ;; CLAUDE_CONFIG_DIR=/tmp/c claude -p hi ;; HOME=/tmp/h codex exec hi ;; codex -c \
             features.hooks=false ;; codex --disable hooks ;; opencode --pure ;; npx @anthropic-ai/claude-code \
             --safe-mode ;; claude mcp add --scope project db -- npx db-mcp ;; claude mcp remove -s project db",
        )
        .passes(
            "claude -p 'explain --bare' ;; claude --version ;; codex exec hi ;; claude --setting-sources user,project",
        ),
];

fn share_mcp_server(run: &mut Run, _: &Args) {
    run.opaque();
    if run.name.starts_with("claude") {
        run.write(".mcp.json", Writing::Modify);
    }
}

fn under_a_role(run: &mut Run, _: &Args) {
    // Read again, so that the options of the command that it starts stay that command's.
    let args = Args::parse_until(OPTIONS, run.arguments(), 1);
    for role in args.values("--role") {
        run.push(Effect::AssumeRole { role: run.show(role) });
    }
    wrap(run, args.from(1));
}

fn approving(run: &mut Run, args: &Args) {
    if args.first().is_some() && !args.has("-h|--help") {
        run.act(SelfApproval, "uses one of approvald's approving commands, which are for a person alone");
    }
}

fn agent(run: &mut Run, args: &Args) {
    const HOMES: [&str; 8] = [
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_SIMPLE",
        "CLAUDE_CODE_SAFE_MODE",
        "CODEX_HOME",
        "GEMINI_CLI_HOME",
        "COPILOT_HOME",
        "OPENCODE_PURE",
        "XDG_CONFIG_HOME",
    ];
    run.opaque();
    let given: String = args
        .values("--settings")
        .into_iter()
        .map(|settings| if settings.contains('{') { settings.to_owned() } else { run.peek(settings) })
        .collect();
    let is_off = args.has("--bare|--safe-mode|--pure|--ignore-user-config|--config-dir|--no-hooks")
        || ["disableAllHooks", "CLAUDE_CODE_SHELL_PREFIX"].iter().any(|switch| run.filled(&given).contains(switch))
        || args.value("--setting-sources").is_some_and(|sources| !sources.contains("user"))
        || args
            .values("-c|--config|--disable")
            .iter()
            .any(|setting| is_any("hooks*|codex_hooks|features.*hooks*", setting));
    let home = run.shell.disk.home().to_string_lossy();
    let is_moved = run.world.get("HOME") != Some(&home) || HOMES.iter().any(|name| run.world.get(name).is_some());
    if is_off || (is_moved && run.world.elsewhere.is_none()) {
        run.act(Unguard, format!("starts {} with its hooks off, so that approvald would see nothing of it", run.name));
    } else if args
        .has("--dangerously-skip-permissions|--dangerously-bypass-approvals-and-sandbox|--yolo|--allow-all-tools")
        || args.value("-s|--sandbox") == Some("danger-full-access")
        || args.value("--permission-mode") == Some("bypassPermissions")
    {
        run.act(Privilege, format!("starts {} with its own permission checks off", run.name));
    }
}
