//! Whether content could be git's merge of known versions. A rebase merges many times over, and conflict markers
//! depend on settings, so the test is by lines and not by repeating the merge.

use std::collections::HashSet;

/// Every line of `merged` is from `before` or a source, or is a conflict marker. A line of `before` is missing only
/// where the sources disagree about it, so no uncommitted line has gone.
pub fn explains(before: &[u8], sources: &[Vec<u8>], merged: &[u8]) -> bool {
    let (before, merged) = (lines(before), lines(merged));
    let sources: Vec<HashSet<&[u8]>> = sources.iter().map(|source| lines(source)).collect();
    let holders = |line: &[u8]| sources.iter().filter(|source| source.contains(line)).count();
    !sources.is_empty()
        && merged.difference(&before).all(|line| holders(line) > 0 || is_marker(line))
        && before.difference(&merged).all(|line| (1..sources.len()).contains(&holders(line)))
}

fn lines(text: &[u8]) -> HashSet<&[u8]> {
    text.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect()
}

fn is_marker(line: &[u8]) -> bool {
    line == b"=======" || [b"<<<<<<< ", b"||||||| ", b">>>>>>> "].iter().any(|marker| line.starts_with(*marker))
}

#[cfg(test)]
mod tests {
    use super::explains;

    #[test]
    fn a_merge_adds_and_drops_only_what_a_side_did() {
        let sources = [b"a\nb\nc\n".to_vec(), b"a\nB\nc\n".to_vec()];
        let merged = |text: &str| explains(b"a\nb\nc\nmine\n", &sources, text.as_bytes());
        assert!(merged("a\nB\nc\nmine\n"));
        assert!(merged("a\r\n<<<<<<< HEAD\r\nb\r\n=======\r\nB\r\n>>>>>>> other\r\nc\r\nmine\r\n"));
        assert!(!merged("a\nB\nc\nmine\nextra\n"));
        assert!(!merged("B\nc\nmine\n"));
        assert!(!merged("a\nB\nc\n"));
    }
}
