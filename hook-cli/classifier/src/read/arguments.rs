//! Walks a tool's JSON arguments without building them, which would take many times their size.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// No key that matters is longer.
const KEY_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plain<'a> {
    Text(&'a str),
    True,
    Other,
}

/// Hands over each plain value at any depth, under its nearest key in lower case and without underscores.
pub fn each(json: &str, visit: &mut dyn FnMut(&str, Plain<'_>)) -> serde_json::Result<()> {
    Walk { key: "", visit }.deserialize(&mut serde_json::Deserializer::from_str(json))
}

struct Walk<'a> {
    key: &'a str,
    visit: &'a mut dyn FnMut(&str, Plain<'_>),
}

impl Walk<'_> {
    fn meet<E>(self, value: Plain<'_>) -> Result<(), E> {
        (self.visit)(self.key, value);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let key = if key.len() <= KEY_BYTES { key.to_lowercase().replace('_', "") } else { String::new() };
            map.next_value_seed(Walk { key: &key, visit: &mut *self.visit })?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Walk { key: self.key, visit: &mut *self.visit })?.is_some() {}
        Ok(())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.meet(Plain::Text(text))
    }

    fn visit_bool<E: Error>(self, is_true: bool) -> Result<(), E> {
        self.meet(if is_true { Plain::True } else { Plain::Other })
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<(), E> {
        self.meet(Plain::Other)
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<(), E> {
        self.meet(Plain::Other)
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<(), E> {
        self.meet(Plain::Other)
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.meet(Plain::Other)
    }
}
