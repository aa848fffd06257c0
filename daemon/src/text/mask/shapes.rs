//! Credentials that are known by their own form.

use std::ops::Range;

use super::{is_base64, is_inert, is_random, leading, runs};

/// The prefixes that issuers give their tokens, and the least length of what follows. The prefix stays in view.
#[rustfmt::skip]
const PREFIXES: &[(&str, usize)] = &[
    ("ghp_", 20), ("gho_", 20), ("ghu_", 20), ("ghs_", 20), ("ghr_", 20), ("github_pat_", 20),
    ("glpat-", 20), ("glrt-", 20), ("gldt-", 20), ("glptt-", 20), ("glsa_", 20),
    ("sk-ant-", 16), ("sk-proj-", 16), ("sk-", 20), ("gsk_", 30), ("xai-", 30), ("hf_", 30), ("r8_", 30),
    ("sk_live_", 10), ("sk_test_", 10), ("rk_live_", 10), ("rk_test_", 10), ("whsec_", 20),
    ("xoxb-", 10), ("xoxp-", 10), ("xoxa-", 10), ("xoxr-", 10), ("xoxs-", 10), ("xapp-", 10),
    ("AKIA", 16), ("ASIA", 16), ("AIza", 30), ("GOCSPX-", 20), ("ya29.", 20),
    ("npm_", 30), ("pypi-", 40), ("rubygems_", 40), ("dckr_pat_", 20), ("dop_v1_", 40), ("doo_v1_", 40),
    ("shpat_", 30), ("shpss_", 30), ("SG.", 40), ("hvs.", 20), ("dp.pt.", 30), ("lin_api_", 30), ("sbp_", 30),
    ("sntrys_", 30), ("ntn_", 30), ("tskey-", 20), ("tk_", 29), ("AGE-SECRET-KEY-", 40),
];

/// Addresses whose last segment is the credential.
const WEBHOOKS: [&str; 2] = ["://hooks.slack.com/services/", "://discord.com/api/webhooks/"];

fn in_token(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

pub fn tokens(text: &str) -> Vec<Range<usize>> {
    let mut hidden = Vec::new();
    for (start, word) in runs(text, in_token) {
        let word = word.trim_end_matches('.');
        hidden.extend(kept(&text[..start], word).map(|kept| start + kept..start + word.len()));
    }
    hidden
}

/// How much of `word` stays in view, if it is a token.
fn kept(before: &str, word: &str) -> Option<usize> {
    // Names such as `npm_config_fetch_retry_maxtimeout` are in one case and have no long piece.
    let is_generated = |rest: &str| {
        rest.split(['_', '-', '.']).any(|piece| piece.len() >= 16)
            || rest.contains(|c: char| c.is_ascii_uppercase()) && rest.contains(|c: char| c.is_ascii_lowercase())
            || rest.bytes().filter(u8::is_ascii_digit).count() >= 8
    };
    let issued = PREFIXES.iter().find(|(prefix, least)| {
        word.strip_prefix(prefix).is_some_and(|rest| rest.len() >= *least && is_generated(rest))
    });
    if let Some((prefix, _)) = issued {
        return Some(prefix.len());
    }
    if word.len() < 24 {
        return None;
    }
    if word.starts_with("eyJ") && word.split('.').count() >= 3 {
        return Some("eyJ".len());
    }
    let is_bot_token = word.starts_with("AA")
        && word.len() >= 34
        && before.strip_suffix(':').is_some_and(|id| id.ends_with(|c: char| c.is_ascii_digit()));
    let nearby = &before[before.ceil_char_boundary(before.len().saturating_sub(64))..];
    let address = nearby.rsplit(char::is_whitespace).next().unwrap_or_default();
    let is_webhook = address.ends_with('/') && WEBHOOKS.iter().any(|hook| address.contains(hook));
    (is_bot_token || is_webhook).then_some(0)
}

/// The password of `scheme://user:password@host`, or a token in place of the user. The search ends where a URL's
/// authority does, so no host is ever hidden.
pub fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, mark)| {
        let start = at + mark.len();
        let authority = leading(&text[start..], |c| is_inert(c) && !"/?#".contains(c));
        let (login, _) = authority.rsplit_once('@')?;
        let password = login.split_once(':').map(|(_, password)| password).or(is_random(login).then_some(login))?;
        let start = start + login.len() - password.len();
        (!password.is_empty() && !password.starts_with("%s")).then_some(start..start + password.len())
    })
}

/// The base64 of private key blocks, on lines of its own or in a string with `\n` in it. A hunk may begin in the
/// middle of a block, so outside any block a line of just the width of PEM or OpenSSH counts too.
pub fn private_keys(text: &str) -> Vec<Range<usize>> {
    let mut hidden: Vec<Range<usize>> = Vec::new();
    let mut is_private = None;
    for (mut start, mut run) in runs(text, |c| c.is_ascii_alphanumeric() || "+/=".contains(c)) {
        if text[..start].ends_with('\\') && run.starts_with('n') {
            (start, run) = (start + 1, &run[1..]);
        }
        let (before, after) = (&text[..start], &text[start + run.len()..]);
        if before.ends_with("-----") && matches!(run, "BEGIN" | "END") {
            let label = leading(after, |c| c == ' ' || c.is_ascii_alphanumeric());
            is_private = (run == "BEGIN").then(|| label.contains("PRIVATE KEY"));
            continue;
        }
        let is_key = match is_private {
            Some(true) => {
                let ends_block = || after.trim_start().trim_start_matches("\\n").starts_with("-----END");
                is_base64(run) || run.contains(|c: char| c.is_ascii_uppercase() || c == '=') && ends_block()
            }
            Some(false) => false,
            None => {
                let is_line = || {
                    before.trim_end_matches(' ').chars().next_back().is_none_or(|c| c == '\n')
                        && after.chars().next().is_none_or(|c| matches!(c, '\r' | '\n'))
                };
                matches!(run.len(), 64 | 70) && is_base64(run) && is_line()
            }
        };
        if is_key {
            hidden.push(start..start + run.len());
        }
    }
    hidden
}
