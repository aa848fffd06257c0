//! `schema/json` is generated. `UPDATE_SCHEMAS=1 cargo test -p approvald-schema --test json` writes it again.

use std::fs;
use std::path::Path;

use approvald_schema::config::{Class, Policy};
use approvald_schema::{assessment, call, grant, hunk, json, record, statement, wire};
use schemars::{JsonSchema, schema_for};

/// What crosses the socket: a query one way, and the answers that are not plain lists or text the other.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is wanted")]
enum Wire {
    Query(Box<wire::Query>),
    Reply(wire::Answer<wire::Reply>),
    Decided(wire::Answer<Vec<wire::Decided>>),
    Status(Box<wire::Answer<wire::Status>>),
    Pending(wire::Answer<wire::Pending>),
    Grants(wire::Answer<Vec<wire::LiveGrant>>),
}

#[test]
fn the_committed_schemas_are_current() {
    let schemas = [
        ("config", json::config()),
        ("project", json::project()),
        ("team", json::team()),
        ("team-statement", schema_for!(approvald_schema::team::TeamStatement)),
        ("call", schema_for!(call::Call)),
        ("assessment", schema_for!(assessment::Assessment)),
        ("hunk", schema_for!(hunk::Hunk)),
        ("grant", schema_for!(grant::Grant)),
        ("record", schema_for!(record::Record)),
        ("statement", schema_for!(statement::Statement)),
        ("wire", schema_for!(Wire)),
    ];
    for (name, schema) in schemas {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("json/{name}.schema.json"));
        let current = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(&path, &current).unwrap();
        }
        assert!(
            fs::read_to_string(&path).is_ok_and(|committed| committed == current),
            "{} is out of date; run `UPDATE_SCHEMAS=1 cargo test -p approvald-schema --test json`",
            path.display()
        );
    }
}

#[test]
fn the_hand_kept_lists_agree_with_the_types() {
    let project = json::project().to_value();
    let keys: Vec<&String> = project["properties"].as_object().unwrap().keys().collect();
    assert_eq!(keys, Policy::KEYS);
    assert_eq!(project["$defs"]["Class"]["enum"], serde_json::json!(Class::ALL));
}

#[test]
fn an_editor_is_told_of_an_unknown_key_in_either_file() {
    let config = json::config().to_value();
    assert_eq!(config["additionalProperties"], false);
    assert!(config["properties"]["wait"].is_object() && config["properties"]["rules"].is_object());
    assert_eq!(json::project().to_value()["additionalProperties"], false);
}
