//! What policy makes of calls, and how a policy comes to be in force.

mod allowances;
mod commands;
mod files;
mod freezes;
mod host_folders;
mod manual;
mod offers;
mod own_work;
mod path_rules;
mod paths;
mod properties;
mod replay;
mod rules;
mod standing;
mod trust;
mod workspace;

use std::path::Path;
use std::sync::Arc;

use approvald_core::Home;
use approvald_core::situation::{Situation, SituationBuilder, file};
use approvald_fixture::Fixture;
use approvald_schema::assessment::Verdict;
use approvald_schema::call::Call;
use approvald_schema::state::{InForce, Pin, Project, Shared};

use crate::sandbox::{Heard, Sandbox};

const PROJECT_FILE: &str = ".approvald.toml";

fn versions(texts: &[&str]) -> InForce {
    let versions = texts.iter().map(|text| file::parse_project(text.as_bytes(), None).unwrap()).collect();
    InForce { seen: None, versions, good: true }
}

/// An agent in `workspace`, under a trusted project file.
fn facts_in(fixture: &Fixture, workspace: &Path, policy: &str) -> SituationBuilder {
    let shared = Arc::new(Shared { user_home: fixture.home.clone(), ..Shared::default() });
    let project = Project { policy: Some(versions(&[policy])), standing: Vec::new() };
    SituationBuilder::new(shared, project, Pin { workspace: workspace.to_owned(), created: Vec::new() })
}

fn builder(fixture: &Fixture, policy: &str) -> SituationBuilder {
    facts_in(fixture, &fixture.project, policy)
}

fn situation(fixture: &Fixture, builder: SituationBuilder) -> Situation {
    Situation::new(&Home::new(fixture.home.join(".approvald")), builder)
}

fn under(fixture: &Fixture, policy: &str) -> Situation {
    situation(fixture, builder(fixture, policy))
}

/// Each line is a verdict and a command, which is judged and never run.
#[track_caller]
fn expect(situation: &Situation, table: &str) {
    let mut wrong = Vec::new();
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (expected, command) = line.split_once(' ').unwrap();
        let assessment = situation.assess(&Call::shell(command.trim(), situation.workspace()));
        if assessment.verdict().name() != expected {
            wrong.push(format!("{line}\n    got {:?}: {:?}", assessment.verdict(), assessment.deciding()));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

fn verdict(situation: &Situation, command: &str) -> Verdict {
    situation.assess(&Call::shell(command, situation.workspace())).verdict()
}

impl Sandbox {
    pub(crate) fn tries(&self, command: &str) -> Heard {
        let event = self.pre_bash(command);
        let heard = self.send(&event);
        self.post(&event);
        heard
    }

    pub(crate) fn tries_in(&self, session: &str, command: &str) -> Heard {
        let event = crate::sandbox::with(&self.pre_bash(command), serde_json::json!({"session_id": session}));
        let heard = self.send(&event);
        self.post(&event);
        heard
    }

    fn configure(&self, keys: &str) {
        self.write(self.state.join("config.toml"), format!("listen = \"127.0.0.1:0\"\nwait = \"0s\"\n{keys}\n"));
    }

    fn policy_problems(&self) -> String {
        self.json(&["status", "--json"])["problems"].to_string()
    }
}
