//! The commands by which a sed script reaches beyond its input: `w`, `r` and `e`.

use approvald_schema::effect::Writing;

use crate::read::run::Run;

pub fn judge(run: &mut Run, mut script: &str) {
    loop {
        script = script.trim_start_matches(|next: char| {
            next.is_ascii_digit() || next.is_whitespace() || ";{}!,$~+I".contains(next)
        });
        let mut chars = script.chars();
        let Some(command) = chars.next() else { return };
        let (line, later) = chars.as_str().split_once('\n').unwrap_or((chars.as_str(), ""));
        script = match command {
            '/' => past(chars.as_str(), '/'),
            '\\' => chars.next().map_or("", |delimiter| past(chars.as_str(), delimiter)),
            's' | 'y' => {
                let Some(delimiter) = chars.next() else { return };
                let flags = past(past(chars.as_str(), delimiter), delimiter);
                let after = flags.trim_start_matches(|flag: char| flag.is_ascii_digit() || "gpiImMe".contains(flag));
                if flags[..flags.len() - after.len()].contains('e')
                    && after.chars().next().is_none_or(|next| ";\n}".contains(next))
                {
                    run.unreadable("has sed run its own output as commands".to_owned());
                }
                after
            }
            'w' | 'W' | 'r' | 'R' | 'e' => {
                match command {
                    'e' => run.shell_code(line, &[]),
                    'r' | 'R' => _ = run.read(line.trim()),
                    _ => run.write(line.trim(), Writing::Overwrite),
                }
                later
            }
            // Their text runs on while lines end in a backslash.
            'a' | 'i' | 'c' => past(chars.as_str(), '\n'),
            '#' => later,
            'b' | 't' | 'T' | ':' => chars.as_str().split_once([';', '\n']).map_or("", |pair| pair.1),
            'p' | 'P' | 'd' | 'D' | 'n' | 'N' | 'g' | 'G' | 'h' | 'H' | 'x' | 'l' | 'q' | 'Q' | 'z' | '=' => {
                chars.as_str()
            }
            // sed refuses the whole script.
            _ => return,
        };
    }
}

/// What follows the next `delimiter` that no backslash escapes.
fn past(text: &str, delimiter: char) -> &str {
    let mut chars = text.chars();
    while let Some(next) = chars.next() {
        if next == delimiter {
            break;
        } else if next == '\\' {
            chars.next();
        }
    }
    chars.as_str()
}
