//! Tells the plain settings of a dotenv file from its credentials.
//!
//! The file is opened for this, and only a yes or a no leaves this module.

use std::path::Path;

use super::args::is_any;
use super::limits::SCRIPT_BYTES;
use super::regex;
use crate::Machine;

/// Words in the name of a variable that holds a credential.
const CREDENTIAL: &str = "*KEY|*KEYS|*TOKEN|*SECRET*|*PASS|PASSW*|*PASSWORD|PASSPHRASE|PWD|PW|PAT|AUTH|CRED*|DSN|\
                          PRIVATE|SALT|PEPPER|CERT|SIGNATURE|WEBHOOK|COOKIE|CONNECTION|CONN|JWT|SEED|MNEMONIC|PIN";

/// The address of one of these has a password in it.
const STORES: &str = "DATABASE|DB|POSTGRES*|PG|MYSQL|MONGO*|REDIS|AMQP|RABBITMQ|BROKER|SMTP|DIRECT";

/// Words in the name of a plain setting.
const PLAIN: &str = "PORT|HOST|HOSTNAME|ENV|ENVIRONMENT|DEBUG|LOG|LEVEL|MODE|NAME|REGION|TZ|LANG|LOCALE|ENABLE*|\
                     DISABLE*|FEATURE|FLAG|TIMEOUT|DIR|PATH|VERSION|MODEL|PROVIDER|PUBLIC|BASE|DOMAIN|ORIGIN*|LIMIT|\
                     MAX|MIN|SIZE|DRIVER|WORKERS|PROFILE";

/// A run of letters and digits this long is taken for a key.
const RANDOM_CHARS: usize = 16;

/// Whether searching the file for `pattern` shows plain settings and nothing else.
pub fn finds_only_settings(machine: &dyn Machine, file: &Path, pattern: &str) -> bool {
    let (Some(globs), Some(text)) = (regex::as_globs(pattern), text(machine, file)) else { return false };
    globs.iter().all(|glob| {
        let name = glob.trim_matches(|next: char| !next.is_alphanumeric()).to_uppercase();
        let found: Vec<&str> =
            text.lines().filter(|line| regex::any_matches(std::slice::from_ref(glob), line)).collect();
        // A search for a credential is one, whether or not the file has it today.
        let means_setting = name.len() > 1 && !names_credential(&name) && (!found.is_empty() || has_word(&name, PLAIN));
        means_setting && found.into_iter().all(is_plain)
    })
}

/// Whether the variable may hold a credential once the file is loaded.
pub fn may_be_credential(machine: &dyn Machine, file: &Path, name: &str) -> bool {
    let sets_it = |line: &&str| assignment(line).is_some_and(|(variable, _)| variable == name);
    names_credential(name) || text(machine, file).is_none_or(|text| !text.lines().filter(sets_it).all(is_plain))
}

/// Whether searching the environment for `pattern` would show one of the file's credentials.
pub fn finds_credential(machine: &dyn Machine, file: &Path, pattern: &str) -> bool {
    let (Some(globs), Some(text)) = (regex::as_globs(pattern), text(machine, file)) else { return true };
    let mut set = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.trim_start_matches("export "));
    set.any(|line| regex::any_matches(&globs, line) && !is_plain(line))
}

/// Whether the file sets a variable whose name and value pass `test`.
pub fn sets(machine: &dyn Machine, file: &Path, test: impl Fn(&str, &str) -> bool) -> bool {
    text(machine, file).is_some_and(|text| text.lines().filter_map(assignment).any(|(name, value)| test(name, value)))
}

/// Empty if there is no such file.
fn text(machine: &dyn Machine, file: &Path) -> Option<String> {
    match machine.kind(file) {
        Some(_) => String::from_utf8(machine.read(file, SCRIPT_BYTES)?).ok(),
        None => Some(String::new()),
    }
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let is_name = name.trim().chars().all(|next| next.is_ascii_alphanumeric() || next == '_');
    is_name.then(|| (name.trim(), value.trim().trim_matches(['"', '\''])))
}

/// A credential that is commented out is still one, and a line that sets nothing may go on with a long value.
fn is_plain(line: &str) -> bool {
    let bare = line.trim_start_matches(['#', ' ']);
    match assignment(bare) {
        Some((name, value)) => !names_credential(&name.to_uppercase()) && !looks_secret(value) && !looks_secret(name),
        None => (line.starts_with('#') || bare.is_empty()) && !looks_secret(bare),
    }
}

fn names_credential(name: &str) -> bool {
    let is_address = has_word(name, "URL|URI") || !name.contains('_');
    name != "PWD" && (has_word(name, CREDENTIAL) || (is_address && has_word(name, STORES)))
}

fn looks_secret(value: &str) -> bool {
    let is_random = |run: &str| {
        run.len() >= 2 * RANDOM_CHARS || (run.len() >= RANDOM_CHARS && run.contains(|next: char| next.is_ascii_digit()))
    };
    let signs_in = value.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?']));
    signs_in
        || value.to_lowercase().contains("password")
        || value.contains(['$', '{'])
        || value.split(|next: char| !next.is_ascii_alphanumeric()).any(is_random)
}

fn has_word(name: &str, choices: &str) -> bool {
    name.split(|next: char| !next.is_ascii_alphanumeric()).any(|word| is_any(choices, word))
}
