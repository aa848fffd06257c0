//! What a setting's name says of its value.

/// How sure a name makes it that its value is a credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    /// Only if the value looks generated: `TOKEN_PROD`, `STRIPE_KEY`.
    Perhaps,
    Token,
    /// Even a plain word is likely to be one.
    Password,
}

const KINDS_OF_KEY: [&str; 12] = [
    "access",
    "account",
    "admin",
    "api",
    "app",
    "auth",
    "encryption",
    "license",
    "master",
    "private",
    "secret",
    "signing",
];

pub fn secrecy(name: &str) -> Option<Secrecy> {
    if !(3..=80).contains(&name.len()) {
        return None;
    }
    let words = words(name);
    let words: Vec<&str> = words.split_whitespace().collect();
    match words[..] {
        // Switches, such as `--no-password` and `use_token`.
        ["no" | "ask" | "use" | "with" | "has" | "is" | "show", _, ..] => None,
        [.., kind, "key"] if KINDS_OF_KEY.contains(&kind) => Some(Secrecy::Token),
        [.., last] if of_word(last).is_some() => of_word(last),
        [.., "id" | "sha" | "hash" | "name" | "file" | "path" | "url" | "arn"] | [.., "public" | "cache", "key"] => {
            None
        }
        [_, .., "key"] | ["bearer" | "sig"] => Some(Secrecy::Perhaps),
        _ => words.iter().any(|word| of_word(word).is_some()).then_some(Secrecy::Perhaps),
    }
}

fn of_word(word: &str) -> Option<Secrecy> {
    let ends = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    if ends(&["password", "passwd", "passphrase"]) || matches!(word, "pass" | "pwd" | "sshpass") {
        Some(Secrecy::Password)
    } else if ends(&["token", "secret", "apikey", "secretkey", "accesskey", "authkey", "authorization"]) {
        Some(Secrecy::Token)
    } else {
        matches!(word, "auth" | "pat" | "credential" | "credentials" | "cookie").then_some(Secrecy::Perhaps)
    }
}

/// `name` in lower case with spaces between its words, however it joined them.
fn words(name: &str) -> String {
    let mut words = String::with_capacity(name.len() + 4);
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_ascii_uppercase() {
            words.push(' ');
        }
        words.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        after_lower = c.is_ascii_lowercase();
    }
    words
}
