//! What of a request's sealed content may leave the machine for the team's hub, and what stands in for the rest.

use approvald_log::{Reader, Sealer};
use approvald_schema::effect::Effect;
use approvald_schema::hunk::{Change, Hunk};
use approvald_schema::request::{Request, Shown};
use approvald_schema::team::Masked;
use approvald_schema::{Bytes, Digest};
use serde_json::Value;

use crate::text::mask;

/// A stand-in for each piece that holds a secret. The other pieces are fit to send as they are.
pub(super) fn stand_ins(log: &Reader, request: &Request, sealer: &mut Sealer) -> anyhow::Result<Vec<Masked>> {
    let mut masked = Vec::new();
    let mut note = |original: Digest, shown: Digest| masked.push(Masked { original, shown });
    let mut changes_a_secret = false;
    for sealed in request.files.iter().flat_map(|file| &file.hunks) {
        let Some((hunk, secret)) = log.unseal(sealed)? else { continue };
        changes_a_secret |= secret;
        let shown = Hunk { path: hunk.path.clone(), change: masked_change(hunk.change.clone(), secret) };
        if secret || shown != hunk {
            note(sealed.digest, sealer.seal(&shown, false)?.digest);
        }
    }
    if let Some((original, secret)) = log.unseal(&request.shown)? {
        // Masking goes by shape and name, so it cannot be relied on for a command that spells out a secret file.
        let writes = || original.parts.iter().flat_map(|part| &part.effects).any(fills_a_file);
        let shown = masked_shown(&original, changes_a_secret || original.holds_secret_file || secret && writes())?;
        if secret || shown != original {
            note(request.shown.digest, sealer.seal(&shown, false)?.digest);
        }
    }
    Ok(masked)
}

fn fills_a_file(effect: &Effect) -> bool {
    matches!(effect, Effect::Write { path, .. } if !path.starts_with("/dev"))
}

fn masked_change(mut change: Change, secret_file: bool) -> Change {
    // `None` if the bytes can be shown as they are.
    let hidden = |bytes: &[u8], which: &str| {
        let text = String::from_utf8_lossy(bytes);
        let shown = match text.lines().count() {
            count @ 1.. if secret_file => format!("({which} lines of a secret file, withheld: {count})\n"),
            _ => mask(&text),
        };
        (shown != text).then(|| Bytes(shown.into_bytes()))
    };
    match &mut change {
        Change::Lines(lines) if secret_file => {
            (lines.before, lines.after) = Default::default();
            lines.removed = hidden(&lines.removed, "old").unwrap_or_default();
            lines.added = hidden(&lines.added, "new").unwrap_or_default();
        }
        Change::Lines(lines) => {
            // A secret can run on from the context, as a private key's lines do, so each side is masked whole.
            let [old, new] =
                [&lines.removed, &lines.added].map(|middle| [&*lines.before, middle, &lines.after].concat());
            let shown = [hidden(&old, "old"), hidden(&new, "new")];
            if shown.iter().any(Option::is_some) {
                let [shown_old, shown_new] = shown;
                lines.line = lines.line.saturating_sub(memchr::memchr_iter(b'\n', &lines.before).count());
                (lines.before, lines.after) = Default::default();
                (lines.removed, lines.added) = (shown_old.unwrap_or(Bytes(old)), shown_new.unwrap_or(Bytes(new)));
                if lines.removed == lines.added {
                    lines.added.0.extend(b"(a masked value changes)\n");
                }
            }
        }
        Change::Create { content, .. } | Change::Delete { content, .. } => {
            hidden(content, "all").into_iter().for_each(|shown| *content = shown);
        }
        Change::Rename { .. } | Change::Mode { .. } => {}
    }
    change
}

fn masked_shown(shown: &Shown, withholds_command: bool) -> anyhow::Result<Shown> {
    let mut shown = shown.clone();
    if withholds_command && !shown.command.is_empty() {
        (shown.command, shown.description) = ("(withheld, since it may spell out a secret file)".to_owned(), None);
        shown.parts.clear();
    }
    // One word can be a secret only by the word before it, as after `--password`. The text has them together.
    for part in shown.parts.iter_mut().filter(|part| mask(&part.words.join(" ")) != part.words.join(" ")) {
        part.words.truncate(1);
    }
    let mut value = serde_json::to_value(shown)?;
    mask_strings(&mut value);
    Ok(serde_json::from_value(value)?)
}

fn mask_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.parse::<Digest>().is_err() => *text = mask(text),
        Value::Array(items) => items.iter_mut().for_each(mask_strings),
        Value::Object(fields) => fields.values_mut().for_each(mask_strings),
        _ => {}
    }
}
