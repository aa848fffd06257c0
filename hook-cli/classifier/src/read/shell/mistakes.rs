//! A command with a syntax error, which the shell will turn down without anybody being asked.

use approvald_schema::effect::Effect;

use super::{Shell, Status, World};
use crate::read::syntax;

/// Words after which a command starts.
const KEYWORDS: [&str; 9] = ["if", "then", "elif", "else", "while", "until", "do", "{", "!"];

impl Shell<'_> {
    /// Reads `source`, which does not parse, if the machine's own shells agree that it is mistaken.
    pub(super) fn mistaken(&mut self, source: &str, world: &World) -> Option<Vec<World>> {
        // Either can change how the later lines are parsed.
        let changes_syntax = source.contains("alias") || source.contains("shopt");
        if !self.parts.is_empty() || changes_syntax || self.budget.is_spent() || !self.live.shells_reject(source) {
            return None;
        }
        // The shell runs the whole commands on the lines before the mistake.
        let ends = source.rmatch_indices('\n').map(|(at, _)| at);
        let mut starts =
            ends.filter_map(|end| Some((syntax::parse(&source[..end], self.depth, &mut self.budget).ok()?, end)));
        let (worlds, rest) = match starts.next() {
            Some((lines, end)) => (self.evaluate(&lines, world.clone()), &source[end..]),
            None => (vec![world.clone()], source),
        };
        self.read_fragments(rest, worlds.first().unwrap_or(world).clone());
        let part = self.open_part(rest.trim(), &[""; 0]);
        self.parts[part].effects.push(Effect::Run { program: "bash".to_owned(), paths: Vec::new() });
        Some(worlds)
    }

    /// Should some shell make sense of the rest after all, what it plainly says has been judged.
    fn read_fragments(&mut self, text: &str, mut world: World) {
        let bare = text.replace(['"', '\''], "");
        for fragment in bare.split(['\n', ';', '&', '(', ')', '`']) {
            let words: Vec<&str> = fragment.split_whitespace().skip_while(|word| KEYWORDS.contains(word)).collect();
            let command = words.join(" ");
            if let Ok(node) =
                syntax::parse(command.trim_matches(['|', '$', '<', '>', ' ']), self.depth, &mut self.budget)
            {
                self.script_depth += 1;
                world = self.evaluate(&node, world.clone()).pop().unwrap_or(world).with(Status::Ok);
                self.script_depth -= 1;
            }
        }
    }
}
