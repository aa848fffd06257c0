//! One file's chunks of an `apply_patch` text, under Codex, Copilot and OpenCode. Only exact matches count.

use std::borrow::Borrow;

use approvald_schema::event::Host;

use super::Inexact;
use super::text::{BOM, existing, is_crlf, to_crlf, to_lf, utf8};
use crate::hosts::END_OF_FILE;

/// Each chunk may cost a search of the whole file. This bounds the bytes searched for one patch.
const MOST_SEARCHED: usize = 256 << 20;

#[derive(Default)]
struct Chunk<'a> {
    /// The line after `@@`, which the chunk follows.
    anchor: Option<&'a str>,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    at_end: bool,
}

pub fn apply(host: Host, before: Option<&[u8]>, chunks: &str) -> Result<Vec<u8>, Inexact> {
    let text = utf8(existing(before)?)?;
    let crlf = is_crlf(text)?;
    let text = to_lf(text);
    if (crlf && host == Host::OpenCode) || text.contains('\r') {
        return Err(Inexact::rewrite("A patch would not keep the file's carriage returns"));
    }
    let (bom, text) = text.split_at(if text.starts_with(BOM) { BOM.len_utf8() } else { 0 });
    let lines: Vec<&str> = text.split_terminator('\n').collect();
    let chunks = parse(host, chunks)?;
    if chunks.len().saturating_mul(text.len()) > MOST_SEARCHED {
        return Err(reword("It has too many chunks for a file of this size, so split it"));
    }
    let (mut result, mut done) = (Vec::new(), 0);
    for chunk in &chunks {
        let start = if chunk.old.is_empty() { appended(&lines, &chunks)? } else { place(host, &lines, chunk, done)? };
        if !bom.is_empty() && (start == 0 || chunk.anchor.is_some()) {
            return Err(Inexact::rewrite("The patch may depend on the first line, which has a byte order mark"));
        }
        result.extend(&lines[done..start]);
        result.extend(&chunk.new);
        done = start + chunk.old.len();
    }
    result.extend(&lines[done..]);
    let ends_line = match host {
        Host::Codex => !result.is_empty(),
        Host::Copilot if !text.ends_with('\n') => false,
        _ => result.last().is_some_and(|last: &&str| !last.is_empty()),
    };
    let text = [bom, &result.join("\n"), if ends_line { "\n" } else { "" }].concat();
    Ok(if crlf { to_crlf(&text).into() } else { text.into() })
}

fn parse(host: Host, text: &str) -> Result<Vec<Chunk<'_>>, Inexact> {
    let malformed = || reword("Open each chunk with `@@`, and start each of its lines with a space, `-` or `+`");
    // OpenCode skips the lines that the others read leniently.
    let lenient = host != Host::OpenCode;
    let mut chunks = Vec::from_iter((lenient && !text.is_empty() && !text.starts_with("@@")).then(Chunk::default));
    for line in text.split_terminator('\n') {
        if line == "@@" || line.starts_with("@@ ") {
            chunks.push(Chunk { anchor: line.get(3..), ..Chunk::default() });
            continue;
        }
        let chunk = chunks.last_mut().filter(|chunk| !chunk.at_end && !line.contains(BOM)).ok_or_else(malformed)?;
        match line.split_at_checked(1).or((lenient && line.is_empty()).then_some((" ", ""))) {
            Some((" ", kept)) => [&mut chunk.old, &mut chunk.new].into_iter().for_each(|lines| lines.push(kept)),
            Some(("-", removed)) => chunk.old.push(removed),
            Some(("+", added)) => chunk.new.push(added),
            _ if line == END_OF_FILE => chunk.at_end = true,
            _ => return Err(malformed()),
        }
    }
    let is_idle = |chunk: &Chunk| chunk.old == chunk.new || chunk.anchor.is_some_and(|line| line.trim().is_empty());
    if chunks.iter().any(is_idle) {
        return Err(reword("Give each chunk one `@@` line and at least one changed line"));
    }
    Ok(chunks)
}

/// Hosts agree on where a chunk without context goes only in the plainest case.
fn appended(lines: &[&str], chunks: &[Chunk]) -> Result<usize, Inexact> {
    match chunks {
        [Chunk { anchor: None, .. }] if lines.last() != Some(&"") => Ok(lines.len()),
        _ => Err(reword("Give each chunk a line of context")),
    }
}

/// The index of the chunk's first line, at or after `from`.
fn place(host: Host, lines: &[&str], chunk: &Chunk, from: usize) -> Result<usize, Inexact> {
    let unmatched = || reword("Read the file again, and copy the context, `@@` and removed lines exactly");
    let (earliest, past) = match chunk.anchor {
        Some(anchor) => anchored(&lines[from..], anchor).ok_or_else(unmatched)?,
        None => (0, 0),
    };
    let (rest, searched) = (&lines[from + earliest..], !chunk.at_end || host == Host::OpenCode);
    let offset = if searched { find(rest, &chunk.old) } else { rest.strip_suffix(&*chunk.old).map(<[&str]>::len) };
    let offset = offset.filter(|offset| earliest + offset >= past).ok_or_else(unmatched)?;
    // Copilot takes the first loose match even where an exact one follows.
    let blurred = |lines: &[&str]| lines.iter().map(|line| blur(line)).collect::<Vec<_>>();
    if host == Host::Copilot
        && searched
        && find(&blurred(&rest[..offset + chunk.old.len()]), &blurred(&chunk.old)) != Some(offset)
    {
        return Err(reword("Earlier lines resemble those of a chunk, so give it more context"));
    }
    Ok(from + earliest + offset)
}

/// The first line that any host could take for the anchor, and the line after the last such.
fn anchored(lines: &[&str], anchor: &str) -> Option<(usize, usize)> {
    let trims: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    let first = |anchor: &str| trims.iter().find_map(|trim| lines.iter().position(|line| trim(line) == trim(anchor)));
    let last = first(anchor)?.max(first(anchor.trim())?);
    let blurred = blur(anchor);
    Some((lines.iter().position(|line| blur(line) == blurred)?, last + 1))
}

/// Lines that a host may take for the same blur to the same.
fn blur(line: &str) -> String {
    let kept = |c: &char| c.is_alphanumeric() || (c.is_ascii_punctuation() && !"\"'-.".contains(*c));
    line.chars().filter(kept).collect()
}

/// Searches text and not windows of lines, so that the time is linear even in a file of equal lines.
fn find<S: Borrow<str>>(lines: &[S], wanted: &[S]) -> Option<usize> {
    let framed = |lines: &[S]| format!("\n{}\n", lines.join("\n"));
    let text = framed(lines);
    text.find(&framed(wanted)).filter(|_| !lines.is_empty()).map(|offset| text[..offset].matches('\n').count())
}

fn reword(advice: &str) -> Inexact {
    Inexact(format!("It is not certain where this patch would apply. {advice}."))
}
