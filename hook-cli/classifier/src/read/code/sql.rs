//! SQL that is handed to a client.

use approvald_schema::effect::Hazard::{Destroy, Privilege};

use crate::read::args::is_any;
use crate::read::holes::brief;
use crate::read::run::{Run, opening};

/// What may follow `DROP` or `ON DELETE` in a change to a table that loses nothing.
const KEEP_DATA: &str = "DEFAULT|NOT|IDENTITY|EXPRESSION|CASCADE|RESTRICT|SET|NO";

pub fn judge(run: &mut Run, text: &str) {
    let text = run.filled(text);
    if run.is_foreign(opening(&text)) {
        return;
    }
    // psql runs the strings that such a query gives.
    let text = if text.contains("\\gexec") { text.replace('\'', ";") } else { text };
    for statement in statements(&text) {
        let upper = statement.to_uppercase();
        let words: Vec<&str> =
            upper.split(|next: char| !next.is_alphanumeric() && next != '_').filter(|word| !word.is_empty()).collect();
        let has = |word: &str| words.contains(&word);
        let has_pair = |first: &str, seconds: &str| words.windows(2).any(|it| it[0] == first && is_any(seconds, it[1]));
        let is_outer = |at: usize| upper[..at].matches('(').count() == upper[..at].matches(')').count();
        let is_narrowed = upper.match_indices("WHERE").take(16).any(|(at, _)| is_outer(at))
            && has("WHERE")
            && !matches!(words.as_slice(), [.., "WHERE", "TRUE" | "1"] | [.., "WHERE", "1", "1"]);
        let (hazard, what) = match words.as_slice() {
            ["EXPLAIN", rest @ ..] if !rest.contains(&"ANALYZE") => continue,
            ["DROP", "TEMP" | "TEMPORARY", ..] => continue,
            ["DROP", ..] => (Destroy, "drops part of a database"),
            ["TRUNCATE", ..] => (Destroy, "empties a table"),
            ["ALTER", "TABLE", ..]
                if words.windows(2).any(|it| matches!(it[0], "DROP" | "DELETE") && !is_any(KEEP_DATA, it[1])) =>
            {
                (Destroy, "drops part of a table")
            }
            ["CREATE", "OR", "REPLACE", "TABLE", ..] | ["INSERT", "OVERWRITE", ..] => (Destroy, "replaces a table"),
            ["MATCH", ..] if has("DELETE") => (Destroy, "deletes from a graph"),
            ["SELECT", ..] if has("PG_TERMINATE_BACKEND") => (Destroy, "ends a database's connections"),
            ["DELETE", ..] if !is_narrowed => (Destroy, "deletes every row of a table"),
            ["DELETE", "FROM", _, "WHERE", "ID", ..] if words.len() <= 6 && !upper.contains(['<', '>', '!']) => {
                continue;
            }
            ["DELETE", ..] => (Destroy, "deletes rows from a database"),
            ["WITH" | "DO" | "EXPLAIN" | "BEGIN" | "IF" | "USE" | "SET" | "GO", ..]
                if has_pair("DELETE", "FROM")
                    || has_pair("DROP", "TABLE|DATABASE|SCHEMA")
                    || has_pair("TRUNCATE", "TABLE") =>
            {
                (Destroy, "deletes from a database")
            }
            ["UPDATE", ..] if has("SET") && !is_narrowed => (Destroy, "overwrites every row of a table"),
            ["GRANT" | "REVOKE", ..] | ["ALTER", "USER" | "ROLE" | "SYSTEM", ..] => {
                (Privilege, "changes a database's accounts or settings")
            }
            ["SHUTDOWN"] => (Destroy, "stops a database server"),
            _ => continue,
        };
        let shown = brief(&run.show(&statement.split_whitespace().collect::<Vec<_>>().join(" ")));
        run.act(hazard, format!("{what}: {shown}"));
    }
}

/// Whether the text may change an SQLite file.
pub fn writes(text: &str) -> bool {
    const VERBS: &str = "insert|replace|update|delete|create|drop|alter|vacuum";
    let changes = |statement: &String| {
        let mut words = statement.split_whitespace();
        words.next().is_some_and(|first| is_any(VERBS, first) || (first == "with" && words.any(|it| is_any(VERBS, it))))
    };
    let text = text.to_lowercase();
    text.lines().any(|line| is_any(".import*|.read*|.restore*", line.trim())) || statements(&text).iter().any(changes)
}

/// Without comments, the insides of strings, and the client's own commands.
fn statements(text: &str) -> Vec<String> {
    let (mut done, mut open, mut rest) = (Vec::new(), String::new(), text);
    while let Some(next) = rest.chars().next() {
        let after = &rest[next.len_utf8()..];
        let past = |end: &str| after.split_once(end).map_or("", |pair| pair.1);
        rest = match next {
            '-' if after.starts_with('-') => past("\n"),
            '\\' | '.' | '#' if open.trim().is_empty() => past("\n"),
            '/' if after.starts_with('*') => past("*/"),
            '\'' => past("'"),
            // The body of a function runs later, if ever.
            '$' if after.starts_with('$')
                && open.trim_start().get(..6).is_some_and(|it| it.eq_ignore_ascii_case("create")) =>
            {
                after[1..].split_once("$$").map_or(after, |pair| pair.1)
            }
            // A name, or in MySQL a string. Either way it is one word.
            '"' | '`' if after.contains(next) => {
                let (name, after) = after.split_once(next).unwrap_or_default();
                open.extend([next.to_string(), name.replace([' ', ';'], "_"), next.to_string()]);
                after
            }
            ';' => {
                done.push(std::mem::take(&mut open));
                after
            }
            _ => {
                open.push(next);
                rest = after;
                continue;
            }
        };
        open.push_str(if next == '\'' { "'…'" } else { " " });
    }
    done.push(open);
    done
}
