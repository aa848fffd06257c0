//! A settings file, parsed as strictly as its host parses it.

use std::io::{self, Read};
use std::path::Path;

use jsonc_parser::ParseOptions;
use rustix::fs::{Mode, OFlags};
use serde_json::{Map, Value};

use super::{Kind, codex};

/// No host's settings come near this.
const MAX_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    JsonWithComments,
    /// With comments and trailing commas.
    Jsonc,
    Toml,
    Script,
}

impl Syntax {
    pub fn json_options(self) -> ParseOptions {
        ParseOptions {
            allow_comments: self != Self::Json,
            allow_trailing_commas: self == Self::Jsonc,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("{0}")]
    Io(io::Error),
    #[error("it is not UTF-8 text")]
    Encoding,
    #[error("{0}")]
    Syntax(String),
}

/// The file's bytes, or `None` if it does not exist. A pipe or device in its place is an error, not a wait.
pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let file = match rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()) {
        Err(rustix::io::Errno::NOENT) => return Ok(None),
        file => std::fs::File::from(file?),
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(io::Error::other(format!("it is not a regular file of at most {} MiB", MAX_BYTES >> 20)));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

#[derive(Clone, Debug)]
pub struct Document {
    pub kind: Kind,
    /// Always an object.
    pub value: Value,
    /// A fault of the text that the value does not show, and for which the host drops the file.
    pub(super) fault: Option<String>,
}

impl Document {
    pub(super) fn empty(kind: Kind) -> Self {
        Self { kind, value: Value::Object(Map::new()), fault: None }
    }

    /// The value at a key such as `features.hooks`.
    pub fn get(&self, dotted: &str) -> Option<&Value> {
        dotted.split('.').try_fold(&self.value, |value, name| value.get(name))
    }

    /// A missing file is an empty one.
    pub fn load(kind: Kind, path: &Path) -> Result<Self, Unreadable> {
        Self::parse(kind, &read(path).map_err(Unreadable::Io)?.unwrap_or_default())
    }

    pub fn parse(kind: Kind, bytes: &[u8]) -> Result<Self, Unreadable> {
        let text = str::from_utf8(bytes).map_err(|_| Unreadable::Encoding)?;
        let (text, marked) = text.strip_prefix('\u{feff}').map_or((text, false), |rest| (rest, true));
        let value: Option<Value> = match kind.syntax() {
            Syntax::Script => return Err(Unreadable::Syntax("it is a program".to_owned())),
            Syntax::Toml => Some(toml::from_str(text).map_err(|error| toml_error(text, &error))?),
            _ if text.trim().is_empty() => None,
            Syntax::Json => Some(serde_json::from_str(text).map_err(|error| Unreadable::Syntax(error.to_string()))?),
            syntax => jsonc_parser::parse_to_serde_value(text, &syntax.json_options())
                .map_err(|error| Unreadable::Syntax(error.to_string()))?,
        };
        let fault = match kind {
            Kind::Claude | Kind::CodexConfig => None,
            _ if marked => Some("a byte order mark comes first".to_owned()),
            Kind::CodexHooks => codex::fault(text),
            _ => None,
        };
        match value {
            None => Ok(Self::empty(kind)),
            Some(value) if value.is_object() => Ok(Self { kind, value, fault }),
            Some(_) => Err(Unreadable::Syntax("it is not a JSON object".to_owned())),
        }
    }
}

fn toml_error(text: &str, error: &toml::de::Error) -> Unreadable {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    Unreadable::Syntax(format!("{} at line {}", error.message().trim_end(), before.matches('\n').count() + 1))
}
