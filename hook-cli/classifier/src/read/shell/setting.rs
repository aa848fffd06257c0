//! Notes the folder, environment and input that a part runs with.

use std::rc::Rc;

use approvald_schema::Digest;
use approvald_schema::effect::Setting;

use super::{Shell, World};
use crate::Machine;
use crate::read::holes::is_known;

impl Shell<'_> {
    pub fn note_setting(&mut self, part: usize, words: &[String], world: &World) {
        let variables = self.variables_set(world);
        let input = self.stdin.clone().map(|text| self.digest_of_input(text));
        let is_certain = words.iter().chain(&variables).chain([&world.cwd]).all(|text| is_known(text))
            && input.is_none_or(|(_, is_known)| is_known);
        let environment = (!variables.is_empty()).then(|| Digest::of(self.holes.show(&variables.join("\0"))));
        let folder = self.holes.show(&world.cwd);

        let setting = &mut self.parts[part].setting;
        setting.folders.insert(folder.into());
        setting.environment = environment;
        setting.input = input.map(|(digest, _)| digest);
        setting.uncertain |= !is_certain;
    }

    /// Each as `NAME=value`. A name in capitals counts unexported too, since the agent's shell may have exported it.
    fn variables_set(&mut self, world: &World) -> Vec<String> {
        let mut set = Vec::new();
        for (name, variable) in world.variables.iter() {
            let is_given = match name.as_str() {
                "PWD" | "OLDPWD" => true,
                "HOME" => world.get(name) == self.disk.home().to_str(),
                _ => false,
            };
            if !is_given && (variable.exported || !name.contains(char::is_lowercase)) {
                set.push(format!("{name}={}", variable.values.join("\0")));
            }
        }
        // A small share, since hashing is cheap beside parsing.
        self.budget.spend(set.iter().map(String::len).sum::<usize>() / 8);
        set
    }

    /// With whether all of it is known. A loop hands one input to many parts, so the last is remembered.
    fn digest_of_input(&mut self, text: Rc<str>) -> (Digest, bool) {
        match &self.last_input {
            Some((last, found)) if Rc::ptr_eq(last, &text) => *found,
            _ => {
                let found = (Digest::of(self.holes.show(&text)), is_known(&text));
                self.last_input = Some((text, found));
                found
            }
        }
    }
}

/// Makes `kept` stand for a repeat of its part too.
pub fn absorb(kept: &mut Setting, repeat: Setting) {
    kept.uncertain |= repeat.uncertain || (kept.environment, kept.input) != (repeat.environment, repeat.input);
    kept.folders.extend(repeat.folders);
}
