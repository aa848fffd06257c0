//! The regular expressions that people type into `grep` and `pkill`, as shell patterns. The hook has no regex engine.

use super::glob;
use super::holes::is_known;

const MAX_BYTES: usize = 512;

/// Patterns that between them match every line in which `regex` finds something, and perhaps more. `None` if it is
/// too intricate to say.
pub fn as_globs(regex: &str) -> Option<Vec<String>> {
    if regex.len() > MAX_BYTES || !is_known(regex) || regex.contains('\n') {
        return None;
    }
    let regex = regex.replace("\\|", "|").replace("\\(", "(").replace("\\)", ")");
    alternatives(&regex)?.iter().map(|alternative| as_glob(alternative)).collect()
}

/// Whether one of the patterns matches, in either case.
pub fn any_matches(globs: &[String], text: &str) -> bool {
    let text = text.to_lowercase();
    globs.iter().any(|pattern| glob::matches(&pattern.to_lowercase(), &text))
}

/// `a|b`, or one group of choices as in `^(a|b)=`.
fn alternatives(regex: &str) -> Option<Vec<String>> {
    let Some((before, rest)) = regex.split_once('(') else {
        return Some(regex.split('|').map(str::to_owned).collect());
    };
    let (choices, after) = rest.split_once(')')?;
    let is_simple = !rest.contains('(')
        && !before.contains('|')
        && !after.contains('|')
        && !after.trim_start_matches('\\').starts_with(['*', '?', '+']);
    is_simple.then(|| choices.split('|').map(|choice| format!("{before}{choice}{after}")).collect())
}

fn as_glob(regex: &str) -> Option<String> {
    let (start, regex) = regex.strip_prefix('^').map_or(("*", regex), |rest| ("", rest));
    let (end, regex) = regex.strip_suffix('$').map_or(("*", regex), |rest| ("", rest));
    let (mut atoms, mut chars) = (Vec::<String>::new(), regex.chars());
    while let Some(next) = chars.next() {
        let atom = match next {
            '.' => "?".to_owned(),
            '*' | '+' | '?' => atoms.pop().map(|_| "*".to_owned())?,
            '[' => {
                let (class, rest) = chars.as_str().split_once(']').filter(|(class, _)| !class.contains('['))?;
                chars = rest.chars();
                if class.len() == 1 && class != "^" { glob::escape(class) } else { "?".to_owned() }
            }
            '\\' => match chars.next()? {
                'b' | '<' | '>' => continue,
                '+' | '?' => atoms.pop().map(|_| "*".to_owned())?,
                's' | 'w' | 'd' => "?".to_owned(),
                sign if sign.is_alphanumeric() || sign == '{' => return None,
                sign => glob::escape(&sign.to_string()),
            },
            '{' | ']' | ')' | '^' | '$' => return None,
            _ => next.to_string(),
        };
        atoms.push(atom);
    }
    Some([start, &atoms.concat(), end].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_the_expression_finds_is_matched() {
        for (regex, line, expected) in [
            ("^PORT=", "PORT=1", true),
            ("^PORT=", "SUPPORT=1", false),
            ("^(PORT|HOST)=", "HOST=a", true),
            ("^DB_\\(PORT\\|HOST\\)", "DB_PASSWORD=a", false),
            ("node.*server\\.js$", "node src/server.js", true),
            ("[v]ite", "node /a/vite --host", true),
            ("ab?c", "ac", true),
            ("a|", "anything", true),
        ] {
            assert_eq!(any_matches(&as_globs(regex).unwrap(), line), expected, "{regex} on {line}");
        }
        for regex in ["(a|b)?c", "a{0}", "((a))", "[[:alpha:]]", "\\x41", "(a)|b"] {
            assert_eq!(as_globs(regex), None, "{regex}");
        }
    }
}
