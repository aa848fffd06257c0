//! The command that takes an agent session up again.

use approvald_schema::event::{Agent, Host};

use super::Agents;
use crate::text::escape;

impl Agents {
    /// For a shell, and safe to show. `worktree` stands in if the session's first folder has been forgotten.
    pub fn resume_command(&self, agent: &Agent, worktree: &str) -> Option<String> {
        command(agent, &self.activity.first_folder(&agent.session).unwrap_or_else(|| worktree.to_owned()))
    }
}

/// Hosts look for a session by the folder that it began in. `None` if the words cannot be shown as they are, or if the
/// id would be read as an option.
fn command(Agent { host, session, .. }: &Agent, folder: &str) -> Option<String> {
    let start = match host {
        Host::Claude => "claude --resume ",
        Host::Codex => "codex resume ",
        Host::Gemini => "gemini --resume ",
        Host::Copilot => "copilot --resume=",
        Host::OpenCode => "opencode --session ",
        Host::Cursor => "cursor-agent --resume ",
    };
    let line = format!("cd {} && {start}{}", shlex::try_quote(folder).ok()?, shlex::try_quote(session).ok()?);
    (escape(&line) == line && session.starts_with(char::is_alphanumeric)).then_some(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_host_sent_stays_one_word() {
        let of = |session: &str, folder| {
            command(&Agent { host: Host::Codex, session: session.into(), subagent: None, agent_type: None }, folder)
        };
        assert_eq!(of("a1", "/my shop").unwrap(), "cd '/my shop' && codex resume a1");
        assert_eq!(of("a; touch x", "/shop").unwrap(), "cd /shop && codex resume 'a; touch x'");
        assert_eq!([of("--yolo", "/shop"), of("a\x1b[2J", "/shop"), of("", "/shop")], [None, None, None]);
    }
}
