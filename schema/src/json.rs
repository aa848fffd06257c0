//! JSON Schemas, generated from the types. `schema/json` holds a copy of each.

use schemars::{JsonSchema, Schema, schema_for};
use serde_json::Value;

use crate::config::{Config, Policy};

/// approvald's config.toml.
#[derive(JsonSchema)]
#[schemars(title = "config.toml", deny_unknown_fields)]
#[expect(dead_code, reason = "the file is read in two halves, and only its schema needs them joined")]
struct ConfigFile {
    #[serde(flatten)]
    config: Config,
    #[serde(flatten)]
    policy: Policy,
}

/// Of the user's `config.toml`.
pub fn config() -> Schema {
    let mut schema = for_toml(schema_for!(ConfigFile));
    schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().for_each(|keys| {
        keys.retain(|key, _| !["approvers", "team"].contains(&key.as_str()));
    });
    schema
}

/// Of a project's `.approvald.toml`.
pub fn project() -> Schema {
    let mut schema = for_toml(schema_for!(Policy));
    schema.insert("title".to_owned(), ".approvald.toml".into());
    schema
}

/// Of a team's `team.toml`.
pub fn team() -> Schema {
    let mut schema = for_toml(schema_for!(crate::team::Roster));
    schema.insert("title".to_owned(), "team.toml".into());
    schema
}

/// TOML has no null, so a default with one in it would mislead an editor.
fn for_toml(mut schema: Schema) -> Schema {
    fn has_null(value: &Value) -> bool {
        value.is_null() || value.as_object().is_some_and(|table| table.values().any(has_null))
    }
    let drop_default = |schema: &mut Schema| {
        if schema.get("default").is_some_and(has_null) {
            schema.remove("default");
        }
    };
    schemars::transform::Transform::transform(&mut schemars::transform::RecursiveTransform(drop_default), &mut schema);
    schema
}
