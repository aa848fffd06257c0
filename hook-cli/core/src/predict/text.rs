//! The steps that all the hosts' edit tools have in common.

use super::Inexact;

pub const BOM: char = '\u{feff}';

pub fn existing(file: Option<&[u8]>) -> Result<&[u8], Inexact> {
    file.ok_or_else(|| Inexact("The file does not exist. Check its path, or create it by writing it whole.".to_owned()))
}

pub fn utf8(bytes: &[u8]) -> Result<&str, Inexact> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(not_text)
}

pub fn not_text() -> Inexact {
    Inexact("The file is not UTF-8 text. Change it with a shell command.".to_owned())
}

/// Whether the lines end in CRLF. What hosts make of a mixture follows no known rule.
pub fn is_crlf(text: &str) -> Result<bool, Inexact> {
    match text.matches("\r\n").count() {
        0 => Ok(false),
        crlf if crlf == text.matches('\n').count() => Ok(true),
        _ => Err(Inexact::rewrite("The file mixes CRLF and LF line ends")),
    }
}

pub fn to_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

pub fn to_crlf(text: &str) -> String {
    to_lf(text).replace('\n', "\r\n")
}

/// Fails unless `old` occurs as it stands, and only once unless `all`. Every host tries that before looser matches.
pub fn expect_match(text: &str, old: &str, all: bool) -> Result<(), Inexact> {
    match text.matches(old).take(2).count() {
        0 => Err(Inexact(
            "The text to replace is not in the file exactly as given. Read the file again, and copy the text with its \
             own whitespace and quotes."
                .to_owned(),
        )),
        2 if !all => Err(Inexact(
            "The text to replace occurs more than once. Add lines around it until it is unique.".to_owned(),
        )),
        _ => Ok(()),
    }
}
