//! Gives a settings file a new meaning and keeps its order, comments, indentation and line ends.

use anyhow::{Context, ensure};
use approvald_core::settings::{Document, Syntax};
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{ArrayOfTables, DocumentMut, Item, RawString, Table, TableLike};

/// `text` is what `old` was parsed from. A byte order mark is dropped, since some hosts cannot read past one.
pub fn rewrite(text: &str, old: &Document, new: &Value) -> anyhow::Result<String> {
    let text = text.trim_start_matches('\u{feff}');
    let written = match old.kind.syntax() {
        Syntax::Toml => {
            let mut document: DocumentMut = text.parse()?;
            table(document.as_table_mut(), &old.value, new)?;
            let written = document.to_string();
            if text.contains("\r\n") { written.replace("\r\n", "\n").replace('\n', "\r\n") } else { written }
        }
        _ if text.trim().is_empty() => format!("{new:#}\n"),
        syntax => {
            let root = CstRootNode::parse(text, &syntax.json_options())?;
            object(&root.object_value_or_set(), &old.value, new);
            root.to_string()
        }
    };
    let meaning = Document::parse(old.kind, written.as_bytes());
    ensure!(meaning.is_ok_and(|document| document.value == *new), "its layout cannot be kept while it is edited");
    Ok(written)
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn object(node: &CstObject, old: &Value, new: &Value) {
    let named = |key: &str| {
        let mut properties = node.properties();
        properties.retain(|property| property.decoded_name().is_some_and(|name| name == key));
        properties
    };
    for (key, value) in members(new).filter(|(key, value)| old.get(key) != Some(value)) {
        // Of two properties with one name, hosts read the last.
        match named(key).pop() {
            Some(property) if property.value().is_some_and(|inner| within(&inner, &old[key], value)) => {}
            Some(property) => property.set_value(input(value)),
            None => _ = node.append(key, input(value)),
        }
    }
    let gone = members(old).filter(|(key, _)| new.get(key).is_none());
    gone.flat_map(|(key, _)| named(key)).for_each(|property| property.remove());
}

/// Edits inside `node`, if it is the same kind of container as `new`.
fn within(node: &CstNode, old: &Value, new: &Value) -> bool {
    match (node.as_object(), node.as_array(), old, new) {
        (Some(node), _, _, Value::Object(_)) => object(&node, old, new),
        (_, Some(node), Value::Array(old), Value::Array(new)) => array(&node, old, new),
        _ => return false,
    }
    true
}

fn array(node: &CstArray, old: &[Value], new: &[Value]) {
    let elements = node.elements();
    let mut surplus = old.len().saturating_sub(new.len());
    let mut wanted = new.iter().enumerate().peekable();
    for (element, was) in elements.into_iter().zip(old) {
        if wanted.next_if(|(_, value)| *value == was).is_some() {
            continue;
        }
        match wanted.next_if(|_| surplus == 0) {
            Some((_, value)) if within(&element, was, value) => {}
            Some((at, value)) => {
                node.insert(at, input(value));
                element.remove();
            }
            None => {
                surplus = surplus.saturating_sub(1);
                element.remove();
            }
        }
    }
    wanted.for_each(|(_, value)| _ = node.append(input(value)));
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(value) => CstInputValue::Number(value.to_string()),
        Value::String(value) => CstInputValue::String(value.clone()),
        Value::Array(values) => CstInputValue::Array(values.iter().map(input).collect()),
        Value::Object(_) => {
            CstInputValue::Object(members(value).map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

fn table(node: &mut dyn TableLike, old: &Value, new: &Value) -> anyhow::Result<()> {
    members(old).filter(|(key, _)| new.get(key).is_none()).for_each(|(key, _)| _ = node.remove(key));
    for (key, value) in members(new).filter(|(key, value)| old.get(key) != Some(value)) {
        if let Some(inner) = node.get_mut(key).and_then(Item::as_table_like_mut).filter(|_| value.is_object()) {
            let had_values = !inner.get_values().is_empty();
            table(inner, &old[key], value)?;
            // A header that only held what is now gone goes with it.
            let bare = had_values && inner.get_values().is_empty() && !inner.is_empty();
            if let Some(section) = node.get_mut(key).and_then(Item::as_table_mut).filter(|_| bare) {
                let comment = |decor: Option<&RawString>| {
                    decor.and_then(RawString::as_str).is_some_and(|text| text.contains('#'))
                };
                section.set_implicit(!comment(section.decor().prefix()) && !comment(section.decor().suffix()));
            }
            continue;
        }
        let mut fresh = item(value)?;
        if let (Some(kept), Some(tables)) =
            (node.get(key).and_then(Item::as_array_of_tables), fresh.as_array_of_tables_mut())
        {
            // A table remembers its place in the file, so those that are kept must stay in their order.
            let mut rest: Vec<(&Value, &Table)> = old[key].as_array().into_iter().flatten().zip(kept).collect();
            for (table, value) in tables.iter_mut().zip(value.as_array().into_iter().flatten()) {
                let same = rest.iter().position(|(was, _)| *was == value);
                if let Some((_, kept)) = same.and_then(|at| rest.drain(..=at).next_back()) {
                    table.clone_from(kept);
                }
            }
        }
        node.insert(key, fresh);
    }
    Ok(())
}

fn item(value: &Value) -> anyhow::Result<Item> {
    let section = |value: &Value| {
        let mut section = Table::new();
        section.set_implicit(members(value).next().is_some());
        table(&mut section, &Value::Null, value).map(|()| section)
    };
    Ok(match value {
        Value::Object(_) => Item::Table(section(value)?),
        Value::Array(values) if !values.is_empty() && values.iter().all(Value::is_object) => {
            Item::ArrayOfTables(values.iter().map(section).collect::<Result<ArrayOfTables, _>>()?)
        }
        _ => Item::Value(value.to_string().parse().ok().context("a value has no spelling in TOML")?),
    })
}

#[cfg(test)]
mod tests {
    use approvald_core::settings::Kind;
    use serde_json::json;

    use super::*;

    fn edit(kind: Kind, text: &str, change: impl Fn(&mut Value)) -> String {
        let old = Document::parse(kind, text.as_bytes()).unwrap();
        let mut new = old.value.clone();
        change(&mut new);
        rewrite(text, &old, &new).unwrap()
    }

    #[test]
    fn adding_and_removing_a_key_gives_back_the_same_bytes() {
        for (kind, text) in [
            (Kind::Claude, "{\n\t\"z\": 1.50,\n\t\"a\": [\"\\u00e9\",  2]\n}"),
            (Kind::Claude, "{\r\n    \"z\": 1\r\n}\r\n"),
            (Kind::Gemini, "// mine\n{\n  /* why */\n  \"ui\": {} // dark\n}\n"),
            (Kind::CodexConfig, "# mine\r\nmodel = 'x' # why\r\nwhen = 2026-01-01\r\n\r\n[tui]\r\na = 1\r\n"),
        ] {
            let added = edit(kind, text, |value| value["hooks"] = json!({"Stop": [{"hooks": [{"timeout": 3}]}]}));
            assert_eq!(added.contains('\r'), !added.replace("\r\n", "").contains('\n'), "{added:?}");
            assert_eq!(edit(kind, &added, |value| _ = value.as_object_mut().unwrap().remove("hooks")), text);
        }
    }

    #[test]
    fn any_list_can_become_any_other() {
        let mut random = fastrand::Rng::with_seed(7);
        let pool = [json!({"a": 1}), json!({"a": [2, "x"]}), json!({"b": {"c": true}}), json!({})];
        for _ in 0..300 {
            let mut list = || Value::from_iter((0..random.usize(..5)).map(|_| pool[random.usize(..4)].clone()));
            let (first, second) = (list(), list());
            for kind in [Kind::Claude, Kind::CodexConfig] {
                let text = edit(kind, &edit(kind, "", |value| value["l"] = first.clone()), |value| {
                    value["l"] = second.clone()
                });
                assert_eq!(Document::parse(kind, text.as_bytes()).unwrap().value["l"], second);
            }
        }
    }

    #[test]
    fn inline_dotted_and_repeated_keys_are_edited_where_the_host_reads_them() {
        let set = |value: &mut Value| value["features"]["tty"] = json!(false);
        assert!(edit(Kind::CodexConfig, "features = { apps = true }\n", set).starts_with("features = { apps = true"));
        assert_eq!(
            edit(Kind::CodexConfig, "features.apps = true\n", set),
            "features.apps = true\nfeatures.tty = false\n"
        );
        assert!(edit(Kind::Claude, r#"{"features": 1, "features": {}}"#, set).contains("\"features\": 1"));
    }
}
