//! JavaScript's strings can hold half of a surrogate pair, as when a model cuts an emoji in two.

/// The length of `\uXXXX`.
const ESCAPE: usize = 6;

/// Turns each lone surrogate in JSON text into U+FFFD, which is what a host puts into a file or a command for it.
pub fn mend_surrogates(json: &mut [u8]) {
    let unit_at = |json: &[u8], at: usize| {
        let digits = json.get(at..at + ESCAPE)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (escapes, mut from) = (memchr::memmem::Finder::new(br"\u"), 0);
    while let Some(at) = escapes.find(&json[from..]).map(|found| from + found) {
        let escaped = json[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        from = at + 2;
        match (unit_at(json, at).filter(|_| !escaped), unit_at(json, at + ESCAPE)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => from = at + 2 * ESCAPE,
            (Some(0xd800..=0xdfff), _) => json[at..at + ESCAPE].copy_from_slice(br"\ufffd"),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::mend_surrogates;

    #[test]
    fn only_a_lone_surrogate_changes() {
        for (json, text) in [
            (r#""a\ud83d""#, "a\u{fffd}"),
            (r#""\uDE00\uD83D\n""#, "\u{fffd}\u{fffd}\n"),
            (r#""\ud83d\ud83d\ude00\ude00\u00e9""#, "\u{fffd}😀\u{fffd}é"),
            (r#""\\ud83d\\\ud83d\\ude00""#, "\\ud83d\\\u{fffd}\\ude00"),
            (r#""\\u""#, r"\u"),
        ] {
            let mut bytes = json.as_bytes().to_vec();
            mend_surrogates(&mut bytes);
            assert_eq!(serde_json::from_slice::<String>(&bytes).unwrap(), text);
        }
    }
}
