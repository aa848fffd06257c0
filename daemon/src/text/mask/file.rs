//! Files that are secret as a whole, where whatever is not plainly a setting's name is hidden.

use super::{DOTS, is_random, leading};

/// A secret file's text with every value hidden. The names of its settings stay.
pub fn mask_secret_file(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    // What ends the value that an earlier line began.
    let mut closer: Option<&str> = None;
    for line in text.split_inclusive('\n') {
        let content = line.trim_start_matches('\u{feff}').trim();
        let indent = line.len() - line.trim_start_matches('\u{feff}').trim_start().len();
        let (kept, value) = content.split_at(if closer.is_some() && !is_armour(content) { 0 } else { kept(content) });
        closer = match closer {
            Some(end) => Some(end).filter(|end| !content.contains(end)),
            None if content.starts_with("-----BEGIN") => Some("-----END"),
            None if content.starts_with(['#', ';']) => None,
            None => ["\"\"\"", "'''", "\"", "'"]
                .into_iter()
                .find(|quote| value.starts_with(quote))
                .filter(|quote| !value[quote.len()..].contains(quote)),
        };
        shown.push_str(&line[..indent]);
        shown.push_str(kept);
        if value.chars().all(|c| "{}[],\"'|".contains(c)) && value.len() <= 3 {
            shown.push_str(value);
        } else if value.contains("$(") || value.matches('`').count() >= 2 {
            // Such files get sourced, so the approver must learn that there is something to reveal.
            shown.extend(["$(", DOTS, ")"]);
        } else {
            shown.push_str(DOTS);
        }
        shown.push_str(&line[indent + content.len()..]);
    }
    shown
}

fn is_armour(line: &str) -> bool {
    let label = line.strip_prefix("-----").and_then(|rest| rest.strip_suffix("-----"));
    label.is_some_and(|label| label.chars().all(|c| c == ' ' || c.is_ascii_uppercase()))
}

/// How much of the start of a trimmed line is no value.
fn kept(line: &str) -> usize {
    let section = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    if is_armour(line) || section.is_some_and(|section| section.split(' ').all(is_name)) {
        return line.len();
    }
    let marks = leading(line, |c| "#;-{ ".contains(c));
    let rest = &line[marks.len()..];
    let value = after_name(rest.strip_prefix("export ").unwrap_or(rest));
    value.map_or(if marks.ends_with(' ') { marks.len() } else { 0 }, |value| line.len() - value.len())
}

fn after_name(setting: &str) -> Option<&str> {
    let (name, rest) = match setting.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        // npm puts the registry before the name.
        None if setting.starts_with("//") => setting.split_once("/:").map(|(_, rest)| split_name(rest))?,
        None => split_name(setting),
    };
    let rest = rest.trim_start();
    let is_mapping = |value: &&str| setting.starts_with('"') || value.is_empty() || value.starts_with([' ', '\t']);
    // Base64 ends in `=` too.
    let is_assignment = |value: &&str| !value.starts_with('=') && (!value.is_empty() || !is_mixed_case(name));
    let value = rest.strip_prefix('=').filter(is_assignment).or_else(|| rest.strip_prefix(':').filter(is_mapping))?;
    is_name(name).then(|| value.trim_start())
}

fn split_name(setting: &str) -> (&str, &str) {
    setting.split_at(leading(setting, in_name).len())
}

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

fn is_name(name: &str) -> bool {
    (1..=80).contains(&name.len()) && name.chars().all(in_name) && !is_random(name)
}

fn is_mixed_case(name: &str) -> bool {
    name.contains(|c: char| c.is_ascii_lowercase()) && name.contains(|c: char| c.is_ascii_uppercase())
}
