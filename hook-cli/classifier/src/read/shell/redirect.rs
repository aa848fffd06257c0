//! Redirections: what they read and write, and where a command's input and output go.

use approvald_schema::effect::{Effect, Writing};

use super::{Shell, World};
use crate::read::holes::Hole;
use crate::read::run::Run;
use crate::read::syntax::{Piece, Redirect, Redirection};

impl Shell<'_> {
    /// Runs `body` with the redirections in place. Their effects belong to `part`.
    pub(super) fn redirected(
        &mut self,
        part: usize,
        redirects: &[Redirect],
        mut world: World,
        body: impl FnOnce(&mut Self, World) -> Vec<World>,
    ) -> Vec<World> {
        if redirects.is_empty() {
            return body(self, world);
        }
        let (mut stdin, mut sinks, mut reader) = (self.stdin.clone(), Vec::new(), None);
        // The output goes to another descriptor, past whatever captures it.
        let mut escapes = false;
        for Redirect { fd, kind, target } in redirects {
            if let (1, [Piece::Process { body, input: false }]) = (*fd, target.as_slice()) {
                reader = Some(body);
                continue;
            }
            let targets = match kind {
                Redirection::Here => vec![self.text(target, &mut world)],
                _ => self.fields(std::slice::from_ref(target), &mut world),
            };
            let mut run = Run::new(self, part, &[], world.clone());
            for target in targets {
                let is_descriptor = target.chars().all(|next| next.is_ascii_digit() || next == '-');
                escapes |= *fd == 1 && (is_descriptor || is_terminal(&target));
                let how = match kind {
                    Redirection::Duplicate if is_descriptor && *fd == 0 => {
                        stdin = target.parse().ok().map(|number| run.shell.input(number).into());
                        continue;
                    }
                    Redirection::Duplicate if is_descriptor => continue,
                    Redirection::Here | Redirection::Read => {
                        let text = match kind {
                            Redirection::Here => target,
                            _ => run.take_dotenv(&target).unwrap_or_else(|| run.read(&target)),
                        };
                        if *fd == 0 {
                            stdin = Some(text.into());
                        } else {
                            run.expose_all(&text);
                            run.shell.descriptors.insert(*fd, text);
                        }
                        continue;
                    }
                    Redirection::Overwrite | Redirection::Duplicate => Writing::Overwrite,
                    Redirection::Append => Writing::Append,
                    Redirection::ReadWrite => {
                        let text = run.read(&target);
                        run.shell.descriptors.insert(*fd, text);
                        Writing::Modify
                    }
                };
                if is_socket(&target) {
                    stdin = stdin.or_else(|| Some(run.shell.holes.make(Hole::Fetched, &target).into()));
                }
                if *fd == 1 && !is_terminal(&target) {
                    let kept = if how == Writing::Append { run.peek(&target) } else { String::new() };
                    sinks.push((target.clone(), kept));
                }
                run.write(&target, how);
            }
        }
        self.note_redirected(part);
        let diverted = !sinks.is_empty() || reader.is_some();
        let outer = world.clone();
        if diverted {
            world.output = Some(String::new());
        }
        let outer_stdin = std::mem::replace(&mut self.stdin, stdin);
        let mut worlds = body(self, world);
        for printed in worlds.iter().filter(|_| escapes).filter_map(|world| world.output.as_ref()) {
            Run::new(self, part, &[], outer.clone()).expose_all(printed);
        }
        if diverted {
            let mut outputs: Vec<String> = worlds
                .iter_mut()
                .filter_map(|world| std::mem::replace(&mut world.output, outer.output.clone()))
                .collect();
            outputs.dedup();
            let printed = outputs.concat();
            let mut run = Run::new(self, part, &[], outer.clone());
            for (target, kept) in sinks {
                if is_socket(&target) {
                    run.send(&printed);
                } else if target != "/dev/null" {
                    run.store(&printed);
                }
                run.fill(&target, kept + &printed);
            }
            if let Some(reader) = reader {
                self.stdin = Some(printed.into());
                self.evaluate(reader, outer);
            }
        }
        self.stdin = outer_stdin;
        worlds
    }

    /// The part's program has not started yet, so whatever the part writes so far, the shell does.
    fn note_redirected(&mut self, part: usize) {
        let part = &mut self.parts[part];
        for effect in &part.effects {
            if let Effect::Write { path, .. } = effect {
                part.setting.redirected.push(path.clone());
            }
        }
    }
}

fn is_terminal(target: &str) -> bool {
    matches!(target, "/dev/stdout" | "/dev/stderr" | "/dev/tty")
}

fn is_socket(target: &str) -> bool {
    target.starts_with("/dev/tcp/") || target.starts_with("/dev/udp/")
}
