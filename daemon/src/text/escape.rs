//! Spells out the characters that could move, hide or reorder text.

use std::fmt::Write;

/// One line: control characters, invisible characters and direction marks become escapes such as `\u{202e}`.
pub fn escape(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push(c),
            _ if c.is_control() || is_invisible(c) => _ = write!(shown, "{}", c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    shown
}

/// Unicode's default-ignorable code points, its line separators, and the spaces that look like a plain one.
fn is_invisible(c: char) -> bool {
    (c.is_whitespace() && c != ' ')
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}'..='\u{1160}' | '\u{17b4}'..='\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
            | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn what_could_mislead_is_spelled_out() {
        assert_eq!(escape("a\x1b[2Kb\rc\nd\u{9b}"), r"a\u{1b}[2Kb\rc\nd\u{9b}");
        assert_eq!(escape("\u{202e}x\u{2066}\u{200b}\u{a0}\u{e0041}"), r"\u{202e}x\u{2066}\u{200b}\u{a0}\u{e0041}");
    }

    #[test]
    fn ordinary_text_is_kept() {
        assert_eq!(escape("naïve 日本語\tשלום \\n"), "naïve 日本語\tשלום \\n");
    }
}
