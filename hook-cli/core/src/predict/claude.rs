//! Claude Code's Edit and Write.

use super::Inexact;
use super::text::{BOM, existing, expect_match, is_crlf, not_text, to_crlf, to_lf, utf8};

/// The client tells a file's line ends from its start alone. Within this many bytes it is sure to see one.
const SAMPLE: usize = 1024;

pub fn write(before: Option<&[u8]>, content: &str) -> Result<Vec<u8>, Inexact> {
    let file = Decoded::from(before.unwrap_or_default())?;
    if file.bom && content.is_empty() {
        return Err(Inexact("The file has a byte order mark. Empty it with a shell command.".to_owned()));
    }
    Ok(file.encode(content.strip_prefix(BOM).filter(|_| file.bom).unwrap_or(content)))
}

pub fn replace(before: Option<&[u8]>, old: &str, new: &str, all: bool) -> Result<Vec<u8>, Inexact> {
    if old.is_empty() {
        let blank = before.unwrap_or_default().iter().all(|byte| b" \t\n".contains(byte));
        return if blank { Ok(new.into()) } else { Err(Inexact::rewrite("The text to replace is empty")) };
    }
    let file = Decoded::from(existing(before)?)?;
    let crlf = is_crlf(&file.text)?;
    if crlf && file.text.find('\n').is_some_and(|end| end > SAMPLE) {
        return Err(Inexact::rewrite("The file has CRLF line ends and a very long first line"));
    }
    let text = to_lf(&file.text);
    expect_match(&text, old, all)?;
    // A deletion takes the end of its line with it.
    let line = format!("{old}\n");
    let old = if new.is_empty() && !old.ends_with('\n') && text.contains(&line) { &line } else { old };
    let text = text.replacen(old, new, if all { usize::MAX } else { 1 });
    if file.bom && text.starts_with(BOM) {
        return Err(Inexact::rewrite("The file would start with two byte order marks"));
    }
    Ok(file.encode(&if crlf { to_crlf(&text) } else { text }))
}

struct Decoded {
    /// Without its byte order mark.
    text: String,
    bom: bool,
    utf16: bool,
}

impl Decoded {
    fn from(bytes: &[u8]) -> Result<Self, Inexact> {
        if let Some(rest) = bytes.strip_prefix(b"\xff\xfe") {
            let (pairs, []) = rest.as_chunks() else { return Err(not_text()) };
            let units: Vec<u16> = pairs.iter().copied().map(u16::from_le_bytes).collect();
            return Ok(Self { text: String::from_utf16(&units).map_err(|_| not_text())?, bom: true, utf16: true });
        }
        let text = utf8(bytes)?;
        Ok(Self { text: text.strip_prefix(BOM).unwrap_or(text).to_owned(), bom: text.starts_with(BOM), utf16: false })
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        let text = if self.bom { format!("{BOM}{text}") } else { text.to_owned() };
        if self.utf16 { text.encode_utf16().flat_map(u16::to_le_bytes).collect() } else { text.into_bytes() }
    }
}
