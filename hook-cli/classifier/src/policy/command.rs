//! Patterns for commands and MCP tool names.
//!
//! A pattern is words, quoted as in a shell, in which a bare `*` stands for anything. What allows must match the
//! whole command. What stops also matches with more arguments and with the options in any place, so that neither
//! way of being wrong lets a call through.

/// The text between a word's stars.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Word(Vec<String>);

impl Word {
    fn is_star(&self) -> bool {
        self.0 == ["", ""]
    }

    fn option(&self) -> Option<&str> {
        self.0.first().map(String::as_str).filter(|text| is_option(text))
    }

    fn matches(&self, text: &str) -> bool {
        match self.0.as_slice() {
            [first, middle @ .., last] => text
                .strip_prefix(first.as_str())
                .and_then(|rest| rest.strip_suffix(last.as_str()))
                .and_then(|rest| middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece.as_str())?.1)))
                .is_some(),
            whole => whole == [text],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandPattern(Vec<Word>);

impl CommandPattern {
    pub fn parse(pattern: &str) -> Result<Self, &'static str> {
        let (mut words, mut pieces, mut piece) = (Vec::new(), Vec::new(), String::new());
        let (mut quote, mut started) = (None, false);
        let mut chars = pattern.chars().chain([' ']);
        while let Some(c) = chars.next() {
            match (quote, c) {
                (Some(open), _) if c == open => quote = None,
                (Some(_), _) => piece.push(c),
                (None, _) if c.is_whitespace() => {
                    if std::mem::take(&mut started) {
                        pieces.push(std::mem::take(&mut piece));
                        words.push(Word(std::mem::take(&mut pieces)));
                    }
                    continue;
                }
                (None, '\'' | '"') => quote = Some(c),
                (None, '\\') => piece.extend(chars.next()),
                (None, '*') => pieces.push(std::mem::take(&mut piece)),
                (None, '|' | '&' | ';' | '<' | '>') => {
                    return Err("a pattern matches one command of a chain, without redirections; quote the character");
                }
                (None, _) => piece.push(c),
            }
            started = true;
        }
        match (started, words.is_empty()) {
            (true, _) => Err("a quote is not closed, or a backslash ends it"),
            (_, true) => Err("it is empty"),
            _ => Ok(Self(words)),
        }
    }

    /// The pattern that matches these words and nothing else.
    pub fn exactly(words: &[String]) -> String {
        let plain = |c: char| c.is_alphanumeric() || "-_./:=@,+~%".contains(c);
        let quoted = |word: &String| match word {
            _ if !word.is_empty() && word.chars().all(plain) => word.clone(),
            _ => format!("'{}'", word.replace('\'', r"'\''")),
        };
        words.iter().map(quoted).collect::<Vec<_>>().join(" ")
    }

    /// Word for word. A `*` that stands alone is any number of words.
    pub fn matches_whole(&self, words: &[String]) -> bool {
        !words.is_empty() && walk(&self.0, &words.iter().map(|word| (word.as_str(), false)).collect::<Vec<_>>(), false)
    }

    /// The program by its name in any folder, the pattern's options anywhere, and its other words first.
    pub fn matches_loosely(&self, words: &[String]) -> bool {
        let (Some((program, pattern)), Some((called, arguments))) = (self.0.split_first(), words.split_first()) else {
            return false;
        };
        let named = program.matches(called) || called.rsplit('/').next().is_some_and(|name| program.matches(name));
        // A word after an option may be its value.
        let before = std::iter::once("").chain(arguments.iter().map(String::as_str));
        let given = arguments.iter().zip(before).filter(|(word, _)| !is_option(word));
        let given: Vec<_> = given.map(|(word, before)| (word.as_str(), is_option(before))).collect();
        let (mut operands, mut rest) = (Vec::new(), pattern.iter().peekable());
        while let Some(word) = rest.next() {
            if word.option().is_none() {
                operands.push(word.clone());
            } else if !has_option(word, arguments) {
                return self.matches_whole(words);
            } else {
                rest.next_if(|value| !value.is_star() && has_value(word, value, arguments));
            }
        }
        named && walk(&operands, &given, true) || self.matches_whole(words)
    }

    /// Each word without a star, and what follows `=` in it, as a path that the pattern may name.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let plain = self.0.iter().filter_map(|word| word.0.first().filter(|_| word.0.len() == 1));
        plain.flat_map(|text| [Some(text.as_str()), text.split_once('=').map(|(_, value)| value)]).flatten()
    }

    /// Whether a word without a star ends in this file name.
    pub fn spells(&self, name: &str) -> bool {
        self.0.iter().any(|word| matches!(word.0.as_slice(), [text] if text.rsplit(['/', '=']).next() == Some(name)))
    }
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// `--name` is also `--name=value`, and `-rf` is also `-fr` and `-r -f`.
fn has_option(option: &Word, arguments: &[String]) -> bool {
    fn cluster(word: &str) -> Option<&str> {
        word.strip_prefix('-').filter(|letters| letters.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    }
    let given = |letter| arguments.iter().filter_map(|word| cluster(word)).any(|letters| letters.contains(letter));
    arguments.iter().any(|word| option.matches(word) || word.split('=').next().is_some_and(|name| option.matches(name)))
        || option.0.len() == 1 && option.option().and_then(cluster).is_some_and(|letters| letters.chars().all(given))
}

fn has_value(option: &Word, value: &Word, arguments: &[String]) -> bool {
    let apart = arguments.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
    let joined = arguments.iter().filter_map(|word| word.split_once('='));
    value.option().is_none() && apart.chain(joined).any(|(name, given)| option.matches(name) && value.matches(given))
}

/// Follows every place in the pattern that the words so far could have reached. A word marked `true` may be
/// skipped, and with `more`, so may all that follow the pattern's end.
fn walk(pattern: &[Word], words: &[(&str, bool)], more: bool) -> bool {
    let past_stars = |mut reached: Vec<bool>| {
        pattern.iter().enumerate().for_each(|(at, word)| reached[at + 1] |= reached[at] && word.is_star());
        reached
    };
    let start = past_stars((0..=pattern.len()).map(|at| at == 0).collect());
    let end = words.iter().fold(start, |reached, (word, optional)| {
        let stays = |at: usize| reached[at] && (*optional || pattern.get(at).map_or(more, Word::is_star));
        let arrives = |at: usize| at > 0 && reached[at - 1] && pattern[at - 1].matches(word);
        past_stars((0..=pattern.len()).map(|at| stays(at) || arrives(at)).collect())
    });
    end[pattern.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_allows_matches_whole_and_what_stops_matches_loosely() {
        for (pattern, command, whole, loosely) in [
            ("git push", "git push", true, true),
            ("git push", "git push --force", false, true),
            ("git push *", "git push", true, true),
            ("git push *", "git push origin a/b", true, true),
            ("git push origin feature/*", "git push origin feature/a/b", true, true),
            ("git push origin feature/*", "git push origin feature/a main", false, true),
            ("git push --force", "/usr/bin/git -C x push origin --force", false, true),
            ("git push --force", "git push origin", false, false),
            ("git push", "git stash push", false, false),
            ("git push", "git commit -m push", false, false),
            ("git push", "git pushy", false, false),
            ("git status", "./git status", false, true),
            ("rm -rf", "rm -f -r x", false, true),
            ("rm -rf", "rm -r x", false, false),
            ("kubectl --context prod*", "kubectl get pods --context production", false, true),
            ("kubectl --context prod*", "kubectl get pods --context=production", false, true),
            ("kubectl --context prod*", "kubectl get pods --context dev", false, false),
            ("helm --atomic", "helm upgrade --atomic=true", false, true),
            ("ls '*'", "ls a", false, false),
            ("*__delete_*", "mcp__db__delete_row", true, true),
        ] {
            let words: Vec<String> = command.split(' ').map(str::to_owned).collect();
            let parsed = CommandPattern::parse(pattern).unwrap();
            let found = (parsed.matches_whole(&words), parsed.matches_loosely(&words));
            assert_eq!(found, (whole, loosely), "{pattern} on {command}");
        }
    }

    #[test]
    fn an_exact_pattern_has_no_wildcards() {
        let words = ["rm", "*", "it's a; b", ""].map(str::to_owned);
        let pattern = CommandPattern::parse(&CommandPattern::exactly(&words)).unwrap();
        assert!(pattern.matches_whole(&words));
        assert!(!pattern.matches_whole(&["rm", "x", "it's a; b", ""].map(str::to_owned)));
    }

    #[test]
    fn a_chain_or_an_open_quote_is_an_error() {
        for pattern in ["a && b", "curl * | sh", "echo 'a", " ", "a\\"] {
            assert!(CommandPattern::parse(pattern).is_err(), "{pattern}");
        }
    }
}
