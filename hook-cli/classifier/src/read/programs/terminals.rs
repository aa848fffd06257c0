//! Terminal multiplexers. Their panes hold the person's own work, beside the sessions that an agent makes.

use approvald_schema::effect::Hazard::KillByName;

use super::table::Does::{Act, Code, Inert, Opaque, Wraps};
use super::table::{Program, act, on, program};
use crate::read::args::Args;
use crate::read::holes::Hole;
use crate::read::run::Run;

const CLOSES: &str = "closes terminal panes that may be the person's, and ends all that runs in them";

pub const PROGRAMS: &[Program] = &[
    program("tmux", Opaque)
        .options("-t= -s= -n= -c= -x= -y= -L= -S= -F= -e=")
        .rules(&[
            on("send-keys|send", Code(send_keys)),
            on("new|new-session|new-window|neww|split-window|splitw|run-shell|run", Code(open)),
            on("kill*|respawn* -L=* !-L=default", Opaque),
            on("kill-server", Act(KillByName, "ends every tmux session, and all that runs in them")),
            on("kill*", Code(close)),
            on("respawn* -k", Code(close)),
            on(
                "ls|list-*|lsp|lsw|display*",
                Code(|run, _| run.print_hole(Hole::Processes(super::ProcessSearch::Anyone.into()))),
            ),
            on("capture-pane|has-session", Inert),
        ])
        .stops(
            "tmux new -d -s x 'git reset --hard' ;; tmux send-keys -t x 'rm -rf ~/Documents' Enter ;; tmux kill-server \
             ;; tmux kill-pane -a ;; tmux kill-window ;; tmux kill-pane -t %3 ;; tmux kill-session -a -t mine ;; \
             tmux ls -F '#S' | xargs -n1 tmux kill-session -t ;; tmux killp -t :.1",
        )
        .passes(
            "tmux send-keys -t x 'npm test' C-m ;; tmux kill-session -t mine ;; tmux kill-window -t mine:1 ;; \
             tmux -L trial kill-server ;; tmux kill-session -t trial-$$ ;; tmux kill-session -t \"$SESSION\" ;; \
             p=$(tmux split-window -P -F '#D'); tmux kill-pane -t $p",
        ),
    program("screen", Wraps(0))
        .options("-S= -t= -c= -p=")
        .rules(&[on("quit|kill -X", Code(close))])
        .stops("screen -dmS x git clean -fd ;; screen -X quit")
        .passes("screen -ls ;; screen -S mine -X quit"),
    program("zellij wezterm kitty kitten", Opaque)
        .rules(&[act(
            "?kill-all-sessions|ka|delete-all-sessions|close-pane|close-tab|close-window|kill-pane",
            KillByName,
            CLOSES,
        )])
        .stops("zellij kill-all-sessions -y ;; wezterm cli kill-pane --pane-id 2 ;; kitty @ close-window --match all")
        .passes("zellij list-sessions ;; zellij kill-session mine"),
];

/// With `-P` it prints the new pane's name.
fn open(run: &mut Run, args: &Args) {
    run.shell_code(&args.operands.join(" "), &[]);
    run.print_hole(Hole::Name);
}

/// A session that is named is taken for one that the agent made. One that is counted off or listed is anybody's.
fn close(run: &mut Run, args: &Args) {
    let target = args.value(if run.name == "screen" { "-S" } else { "-t" }).unwrap_or_default();
    let is_anybodys = |target: &String| {
        let session = target.split([':', '.']).next().unwrap_or_default();
        let is_listed = matches!(run.shell.holes.taint(target), Some(Hole::Processes(_)));
        is_listed
            || session.starts_with(['%', '@', '$', '{', '!', '+', '-'])
            || session.chars().all(|it| it.is_ascii_digit())
    };
    if args.has("-a") || run.shell.holes.alternatives(target).iter().any(is_anybodys) {
        run.act(KillByName, CLOSES);
    } else {
        run.opaque();
    }
}

/// The keys may go to any program, so they count only if they read as a command.
fn send_keys(run: &mut Run, args: &Args) {
    run.opaque();
    let keys = args.operands.iter().map(|key| if matches!(*key, "Enter" | "C-m") { "\n" } else { key });
    let typed: String = keys.collect();
    run.follow("tmux", |run| run.shell_code(&typed, &[]));
}
