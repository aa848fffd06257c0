//! A tool's arguments by name, in memory that does not grow with their number.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

/// With more arguments than this, each is looked for in the text.
const KEPT: usize = 64;

/// Has none if the arguments are no object.
pub struct Fields<'a> {
    json: &'a str,
    kept: Vec<(String, &'a RawValue)>,
}

impl<'a> Fields<'a> {
    pub fn of(json: &'a str) -> Self {
        let mut kept = Vec::new();
        each(json, |name, value| {
            if kept.len() <= KEPT {
                kept.push((name, value));
            }
        });
        Self { json, kept }
    }

    /// Of two with one name, the later counts.
    pub fn get(&self, wanted: &str) -> Option<&'a RawValue> {
        if self.kept.len() <= KEPT {
            return self.kept.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| *value);
        }
        let mut found = None;
        each(self.json, |name, value| found = (name == wanted).then_some(value).or(found));
        found
    }
}

fn each<'a>(json: &'a str, visit: impl FnMut(String, &'a RawValue)) {
    _ = serde_json::Deserializer::from_str(json).deserialize_map(Each(visit));
}

struct Each<F>(F);

impl<'de, F: FnMut(String, &'de RawValue)> Visitor<'de> for Each<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((name, value)) = map.next_entry()? {
            (self.0)(name, value);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_later_of_two_counts_among_any_number() {
        for others in [0, KEPT - 2, KEPT - 1, 3 * KEPT] {
            let others: String = (0..others).map(|number| format!("\"k{number}\": 0, ")).collect();
            let json = format!("{{\"command\": 1, {others}\"comman\\u0064\": 2}}");
            let fields = Fields::of(&json);
            assert_eq!(["command", "other"].map(|name| fields.get(name).map(RawValue::get)), [Some("2"), None]);
        }
    }
}
