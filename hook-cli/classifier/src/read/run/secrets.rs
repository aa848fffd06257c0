//! Where credentials go.
//!
//! A dotenv file that is piped on, or a token that a tool prints into a substitution, is not shown yet. It travels as
//! a [`Credential`], and counts as read the moment it gets anywhere but to a filter, into a variable, or to a program
//! that says it [keeps](Run::keep_secrets_in) it. So a program that knows nothing of this module gives it away.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use approvald_schema::effect::{Effect, Hazard};

use super::{Run, is_dotenv};
use crate::read::args::is_any;
use crate::read::dotenv;
use crate::read::holes::{Hole, UNKNOWN, is_known};
use crate::{Machine, Repo, paths};

/// Programs that do nothing with their input but print what they make of it.
const FILTERS: &str = "cat|head|tail|sort|uniq|grep|egrep|rg|cut|tr|sed|awk|echo|printf|printenv|jq|base64|paste";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Credential {
    /// The part that took it out.
    part: usize,
    pub source: Source,
    /// Still the lines of its file, each a name and a value.
    pub is_lines: bool,
    /// What it was picked out by, which may name its service.
    pub picked_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Dotenv(PathBuf),
    Tool {
        /// Completes "This command …".
        what: &'static str,
        /// The hosts of the service that it is for.
        hosts: &'static str,
    },
}

impl Credential {
    /// What is computed from it.
    pub fn reshaped(&self) -> Self {
        Self { is_lines: false, ..self.clone() }
    }

    /// The lines of it that a search finds.
    pub fn picked(&self, pattern: &str) -> Self {
        Self { picked_by: Some(pattern.to_owned()), ..self.clone() }
    }
}

impl Run<'_, '_> {
    /// What the file holds, if it is one of the project's dotenv files, which does not count as read yet.
    pub fn take_dotenv(&mut self, word: &str) -> Option<String> {
        let path = self.project_dotenv(word).filter(|_| !self.shell.traces)?;
        let credential = Credential { part: self.part, source: Source::Dotenv(path), is_lines: true, picked_by: None };
        Some(self.shell.holes.make(Hole::Credential(credential.into()), format!("$(cat {})", self.show(word))))
    }

    /// A secret dotenv file in the worktree that the call starts in, as it is on disk.
    fn project_dotenv(&self, word: &str) -> Option<PathBuf> {
        let disk = &self.shell.disk;
        let path = Some(word).filter(|word| is_dotenv(Path::new(word))).and_then(|word| self.locate(word))?;
        let start = paths::resolve(disk, &self.shell.start_dir);
        let project = Repo::holding(disk, &start).map_or(start, |repo| repo.root);
        let is_ours = path.starts_with(&project) && !disk.home().starts_with(&project);
        (is_ours && is_dotenv(&path) && !disk.made.contains_key(&path) && (self.shell.is_secret)(&path)).then_some(path)
    }

    /// Prints a token for the service at `hosts`.
    pub fn print_token(&mut self, what: &'static str, hosts: &'static str) {
        if self.world.output.is_none() || self.world.elsewhere.is_some() || self.shell.traces {
            return self.act(Hazard::Secret, what);
        }
        let source = Source::Tool { what, hosts };
        let credential = Credential { part: self.part, source, is_lines: false, picked_by: None };
        self.print_hole(Hole::Credential(credential.into()));
    }

    pub fn credentials(&self, text: &str) -> Vec<Rc<Credential>> {
        let credential = |hole: &Hole| if let Hole::Credential(it) = hole { Some(Rc::clone(it)) } else { None };
        self.shell.holes.reached(text).into_iter().filter_map(credential).collect()
    }

    /// The dotenv file whose lines are all of `text`.
    pub fn dotenv_lines(&self, text: &str) -> Option<(Rc<Credential>, PathBuf)> {
        let Some(Hole::Credential(credential)) = self.shell.holes.sole(text) else { return None };
        let Source::Dotenv(path) = &credential.source else { return None };
        credential.is_lines.then(|| (Rc::clone(credential), path.clone()))
    }

    /// Sets the variables of a dotenv file, if `text` is its lines.
    pub fn load_dotenv_lines(&mut self, text: &str) -> bool {
        let Some((_, path)) = self.dotenv_lines(text) else { return false };
        self.shell.dotenvs.push(path);
        true
    }

    /// `source .env`. The shell is handed the file as any program would be.
    pub(super) fn load_dotenv(&mut self, path: PathBuf) {
        // A project's own scripts load its settings all day.
        if self.shell.script_depth > 0 {
            return;
        }
        if self.shell.traces {
            self.push(Effect::Read { path: path.clone(), tree: false });
        }
        self.push(Effect::Run { program: self.show(self.spelt), paths: vec![path.clone()] });
        if (self.shell.is_secret)(&path) {
            self.shell.dotenvs.push(path);
        }
    }

    /// The program neither shows nor passes on the credentials in `text`, which is its input or in its words.
    pub fn keep_secrets_in(&mut self, text: &str) {
        self.kept_secrets += self.credentials(text).len();
    }

    /// Once the program is read: the credentials that it got are given away, unless it is known what became of them.
    pub(super) fn account_for_secrets(&mut self) {
        let stdin = self.shell.stdin.clone();
        let given = self.words.iter().map(String::as_str).chain(stdin.as_deref()).filter(|text| !is_known(text));
        let given: Vec<Rc<Credential>> = given.flat_map(|text| self.credentials(text)).collect();
        if self.shell.traces && self.shell.script_depth == 0 {
            self.reveal(&self.words.concat());
        }
        if given.len() <= self.kept_secrets {
            return;
        }
        let only_prints = self.shell.parts[self.part].effects.iter().all(|it| matches!(it, Effect::Read { .. }))
            && self.world.elsewhere.is_none();
        let is_filter = is_any(FILTERS, &self.name) && !self.words.iter().any(|word| word.contains("/dev/"));
        let printed = self.credentials(self.printed.as_deref().unwrap_or_default());
        for credential in given {
            let is_printed = printed.iter().any(|it| (it.part, &it.source) == (credential.part, &credential.source));
            if !only_prints || !(self.has_started_another || (is_filter && is_printed)) {
                self.expose(&credential, Some(&self.show(&self.name)));
            }
        }
    }

    /// The credentials in `text` get somewhere that they cannot be followed to.
    pub fn expose_all(&mut self, text: &str) {
        self.credentials(text).iter().for_each(|credential| self.expose(credential, None));
    }

    fn expose(&mut self, credential: &Credential, receiver: Option<&str>) {
        let effect = match (&credential.source, receiver) {
            (Source::Dotenv(path), _) => Effect::Read { path: path.clone(), tree: false },
            (Source::Tool { what, .. }, None) => Effect::Act { hazard: Hazard::Secret, what: (*what).to_owned() },
            (Source::Tool { what, .. }, Some(receiver)) => {
                Effect::Act { hazard: Hazard::Secret, what: format!("{what}, and hands it to {receiver}") }
            }
        };
        let effects = &mut self.shell.parts[credential.part].effects;
        if !effects.contains(&effect) {
            effects.push(effect);
        }
    }

    /// `text` leaves the machine.
    pub fn send(&mut self, text: &str) {
        if self.shell.holes.has(text, &Hole::Environment) {
            self.act(Hazard::Secret, "sends the environment's variables, credentials and all, over the network");
        } else if let Some(name) = self.secret_variables(text).first() {
            self.act(Hazard::Secret, format!("sends the credential in {name} over the network"));
        }
        self.expose_all(text);
        self.send_archives(text);
    }

    /// The archives in `text` leave the machine.
    pub fn send_archives(&mut self, text: &str) {
        let archive = |hole: &Hole| if let Hole::Archive(it) = hole { Some(Rc::clone(it)) } else { None };
        let archives: Vec<_> = self.shell.holes.reached(text).into_iter().filter_map(archive).collect();
        archives.iter().for_each(|archive| archive.send(self));
    }

    /// `text` goes into a file, where a later call finds it with nothing to say what it is.
    pub fn store(&mut self, text: &str) {
        if self.shell.holes.has(text, &Hole::Environment) && self.shell.script_depth == 0 {
            self.act(Hazard::Secret, "stores every variable of the environment in a file, credentials and all");
        }
        self.expose_all(text);
    }

    /// `text` is shown to the agent.
    pub fn reveal(&mut self, text: &str) {
        if self.shell.holes.has(text, &Hole::Environment) {
            self.act(Hazard::Secret, "prints every variable of the environment, credentials and all");
        } else if let Some(name) = self.secret_variables(text).first() {
            self.act(Hazard::Secret, format!("prints the credential in {name}"));
        }
        self.expose_all(text);
    }

    /// The variables in `text` that hold credentials, as a person sees them.
    pub fn secret_variables(&self, text: &str) -> Vec<String> {
        let secrets = self.shell.holes.within(text).filter(|(_, hole)| **hole == Hole::Secret);
        secrets.filter_map(|(at, _)| Some(self.show(text[at..].get(..UNKNOWN.len())?))).collect()
    }

    /// Prints the list of all variables. A new container's are no secret.
    pub fn print_environment(&mut self) {
        let is_new = self.world.elsewhere.as_ref().is_some_and(|place| place.disposable);
        self.print_hole(if is_new { Hole::Unknown } else { Hole::Environment });
    }

    /// Whether searching the environment for `pattern` shows a credential that this command has put there.
    pub fn finds_loaded_credential(&self, pattern: &str) -> bool {
        let holds_one = |values: &[String]| values.iter().any(|value| !self.credentials(value).is_empty());
        self.world.variables.values().any(|variable| holds_one(&variable.values))
            || self.shell.dotenvs.iter().any(|file| dotenv::finds_credential(self.shell.disk.real, file, pattern))
    }
}
