//! The tools of Gemini, Copilot, OpenCode and Cursor that write a file or replace text in one. Each falls back on looser
//! matches, which are not predicted.

use super::Inexact;
use super::text::{BOM, existing, expect_match, is_crlf, to_crlf, to_lf, utf8};

pub fn gemini_write(before: Option<&[u8]>, content: &str) -> Result<Vec<u8>, Inexact> {
    let crlf = memchr::memmem::find(before.unwrap_or_default(), b"\r\n").is_some();
    Ok(if crlf { to_crlf(content).into() } else { content.into() })
}

pub fn gemini_replace(before: Option<&[u8]>, old: &str, new: &str, all: bool) -> Result<Vec<u8>, Inexact> {
    if before.is_none() && old.is_empty() {
        return Ok(new.into());
    }
    let edit = Replacement::new(before, old, new, all)?;
    let mut text = edit.applied();
    // The file keeps its final line end, or its lack of one.
    match (edit.text.ends_with('\n'), text.ends_with('\n')) {
        (true, false) => text.push('\n'),
        (false, true) => drop(text.pop()),
        _ => {}
    }
    Ok(edit.encode(text))
}

pub fn copilot_write(before: Option<&[u8]>, content: &str) -> Result<Vec<u8>, Inexact> {
    match before {
        Some(_) => Err(Inexact("The file exists, so it cannot be created. Edit it instead.".to_owned())),
        None if content == "\n" => Err(Inexact("A lone line end may be dropped. Leave the file empty.".to_owned())),
        None => Ok(content.into()),
    }
}

pub fn copilot_replace(before: Option<&[u8]>, old: &str, new: &str) -> Result<Vec<u8>, Inexact> {
    let edit = Replacement::new(before, old, new, false)?;
    if edit.crlf && old != to_crlf(old) {
        return Err(Inexact("The file has CRLF line ends. Replace one line at a time.".to_owned()));
    }
    if new.is_empty() && !edit.old.ends_with('\n') && edit.text.contains(&format!("{}\n", edit.old)) {
        return Err(Inexact(
            "It is not certain whether this deletion takes the line end with it. Put the line end in the old text."
                .to_owned(),
        ));
    }
    Ok(edit.encode(edit.applied()))
}

/// Also for a file that a patch adds, which unlike a written one loses the byte order mark that was there.
pub fn opencode_write(before: Option<&[u8]>, content: &str) -> Result<Vec<u8>, Inexact> {
    if before.is_some_and(|bytes| bytes.starts_with(BOM.to_string().as_bytes())) && !content.starts_with(BOM) {
        return Err(Inexact("The file has a byte order mark. Edit it instead of writing it whole.".to_owned()));
    }
    Ok(content.into())
}

pub fn opencode_replace(before: Option<&[u8]>, old: &str, new: &str, all: bool) -> Result<Vec<u8>, Inexact> {
    if before.is_none() && old.is_empty() {
        return Ok(new.into());
    }
    let edit = Replacement::new(before, old, new, all)?;
    if all && ["$$", "$&", "$`", "$'"].iter().any(|pattern| new.contains(pattern)) {
        return Err(Inexact("OpenCode expands `$` when it replaces all matches. Replace one at a time.".to_owned()));
    }
    if !all && edit.text.find(&edit.old) != edit.text.rfind(&edit.old) {
        return Err(Inexact("The text to replace overlaps itself in the file. Add lines around it.".to_owned()));
    }
    Ok(edit.encode(edit.applied()))
}

/// An editor may keep a file's own line ends and byte order mark, so the content must agree with them.
pub fn cursor_write(before: Option<&[u8]>, content: &str) -> Result<Vec<u8>, Inexact> {
    let form = |text: &str| Ok::<_, Inexact>((is_crlf(text)?, text.starts_with(BOM)));
    let old = before.map(utf8).transpose()?.filter(|old| !old.is_empty());
    if old.is_some_and(|old| !matches!((form(old), form(content)), (Ok(old), Ok(new)) if old == new)) {
        let why = "The content has other line ends than the file, or differs in its byte order mark.";
        return Err(Inexact(format!("{why} Change the file with a shell command.")));
    }
    Ok(content.into())
}

/// Text that is known to match exactly, all with LF line ends.
struct Replacement {
    text: String,
    old: String,
    new: String,
    crlf: bool,
}

impl Replacement {
    fn new(before: Option<&[u8]>, old: &str, new: &str, all: bool) -> Result<Self, Inexact> {
        let text = utf8(existing(before)?)?;
        let edit = Self { crlf: is_crlf(text)?, text: to_lf(text), old: to_lf(old), new: to_lf(new) };
        if old.is_empty() {
            return Err(Inexact::rewrite("The text to replace is empty"));
        }
        if edit.text.contains('\r') || [&edit.old, &edit.new].iter().any(|text| text.contains(['\r', BOM])) {
            return Err(Inexact::rewrite("The text has a stray carriage return or byte order mark"));
        }
        // It may stand for a lone surrogate, which the host would match with half of another character.
        if old.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Inexact::rewrite("The text to replace has a broken character"));
        }
        expect_match(&edit.text, &edit.old, all)?;
        Ok(edit)
    }

    fn applied(&self) -> String {
        self.text.replace(&self.old, &self.new)
    }

    fn encode(&self, text: String) -> Vec<u8> {
        if self.crlf { to_crlf(&text).into() } else { text.into() }
    }
}
