//! Works out every change to the hosts' settings before any is made.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use approvald_core::confinement::WRAPPER_PROGRAM;
use approvald_core::settings::{self, Added, Document, Entry, HOOK_PROGRAM, InstalledHost, Kind, Layer, Scope, codex};
use approvald_core::{Home, hosts};
use approvald_schema::event::Host;
use serde_json::{Value, json};

use super::change::Change;
use super::hook::Hook;
use super::rewrite::rewrite;

/// With terminal sessions on, Codex can type into one through `write_stdin`, which no hook sees.
pub const CODEX_TTY: &str = "features.unified_exec_tty";

/// Has Claude Code start each shell call through the wrapper.
pub const CLAUDE_WRAPPER: &str = "env.CLAUDE_CODE_SHELL_PREFIX";

#[derive(Default)]
pub struct Plan {
    drafts: Vec<Draft>,
    /// Files that are approvald's alone.
    whole: Vec<Change>,
    /// Files whose hook named a home that is not on this machine.
    pub inherited: Vec<PathBuf>,
}

struct Draft {
    layer: Layer,
    bytes: Option<Vec<u8>>,
    old: Document,
    new: Document,
    /// Remove the file if nothing is left in it.
    disposable: bool,
}

impl Plan {
    /// Registers the hook in `layer`, in place of any earlier one. `earlier` is that file's record, if it has one.
    pub fn install(
        &mut self,
        hook: &Hook,
        layer: &Layer,
        earlier: Option<&InstalledHost>,
    ) -> anyhow::Result<InstalledHost> {
        let (host, managed) = (layer.kind.host(), layer.scope == Scope::Managed);
        let (hook, events) = (&hook.in_layer(layer), hosts::events(host));
        let mut record = InstalledHost {
            host,
            file: layer.path.clone(),
            managed,
            events: events.iter().map(|event| event.name.to_owned()).collect(),
            created: earlier.map(|earlier| earlier.created.clone()).unwrap_or_default(),
            added: Vec::new(),
        };
        let homes: Vec<PathBuf> = if host == Host::OpenCode {
            hosts::opencode_home(&text_in(layer)).into_iter().collect()
        } else {
            self.draft(layer)?.old.entries().iter().filter_map(Entry::home).map(Path::to_owned).collect()
        };
        if let Some(other) = homes.iter().find(|dir| is_another_home(dir, &hook.home)) {
            let (path, other) = (layer.path.display(), other.display());
            bail!(
                "{path} has the hook of another home. Nothing was changed. Run `approvald --home {other} uninstall`, \
                 and then this again"
            );
        }
        let is_foreign = |dir: &PathBuf| !settings::same_file(dir, hook.home.dir()) && !hook.portable;
        self.inherited.extend(homes.iter().any(is_foreign).then(|| layer.path.clone()));
        if host == Host::OpenCode {
            self.replace(layer, Some(hook.opencode_plugin().into_bytes()))?;
            return Ok(record);
        }
        let wanted = events.iter().map(|event| Ok((event.name, hook.registration(host, event)?)));
        let wanted: Vec<(&str, Value)> = wanted.collect::<anyhow::Result<_>>()?;
        self.register(layer, &wanted, |_| true)?;

        let config = codex_config(layer);
        let hook_dir = hook.program.parent().unwrap_or(Path::new("/"));
        let defaults = match (host, managed) {
            (Host::Codex, false) => vec![(&config, CODEX_TTY, json!(false))],
            (Host::Codex, true) => vec![
                (layer, "features.hooks", json!(true)),
                (layer, CODEX_TTY, json!(false)),
                (layer, "hooks.managed_dir", json!(hook_dir)),
            ],
            (Host::Gemini, true) => vec![(layer, "hooksConfig.enabled", json!(true))],
            (Host::Copilot | Host::Cursor, _) => vec![(layer, "version", json!(1))],
            (Host::Claude, _) => {
                self.wrapper_setting(hook, layer)?.map(|link| (layer, CLAUDE_WRAPPER, link)).into_iter().collect()
            }
            _ => Vec::new(),
        };
        for (layer, key, value) in defaults {
            let slot = self.draft(layer)?.slot(&key.split('.').collect::<Vec<_>>())?;
            let added = Added { file: layer.path.clone(), key: key.to_owned(), value };
            let ours = |old: &Added| (&old.file, &old.key, &old.value) == (&added.file, &added.key, slot);
            if slot.is_null() || earlier.is_some_and(|earlier| earlier.added.iter().any(ours)) {
                slot.clone_from(&added.value);
                record.added.push(added);
            }
        }
        let fresh = self.drafts.iter().filter(|draft| draft.layer.kind.host() == host && draft.bytes.is_none());
        record.created.extend(fresh.map(|draft| draft.layer.path.clone()));
        record.created.sort();
        record.created.dedup();
        Ok(record)
    }

    /// The value to give [`CLAUDE_WRAPPER`]. Where it is no longer wanted, it is taken out.
    fn wrapper_setting(&mut self, hook: &Hook, layer: &Layer) -> anyhow::Result<Option<Value>> {
        let (draft, link) = (self.draft(layer)?, hook.claude_prefix());
        // It may name the wrapper in a home that has moved, or on another machine.
        let prefix = draft.new.get(CLAUDE_WRAPPER).and_then(Value::as_str);
        if prefix.is_some_and(|prefix| Path::new(prefix).ends_with(WRAPPER_PROGRAM)) {
            match hook.confines && link.is_some() {
                // Emptied in its place, it is added again whether or not the record knew of it.
                true => *draft.slot(&CLAUDE_WRAPPER.split('.').collect::<Vec<_>>())? = Value::Null,
                false => _ = take(&mut draft.new.value, &CLAUDE_WRAPPER.split('.').collect::<Vec<_>>()),
            }
        }
        Ok(link.filter(|_| hook.confines))
    }

    /// Takes this home's hook out of `layer`, with whatever else `record` says that setup added.
    pub fn remove(&mut self, home: &Home, layer: &Layer, record: Option<&InstalledHost>) -> anyhow::Result<()> {
        let text = text_in(layer);
        if record.is_none() && !text.contains(HOOK_PROGRAM) {
            return Ok(());
        }
        if layer.kind == Kind::OpenCodePlugin {
            let ours =
                hosts::opencode_home(&text).map_or(record.is_some(), |dir| settings::same_file(&dir, home.dir()));
            return if ours { self.replace(layer, None) } else { Ok(()) };
        }
        self.register(layer, &[], |entry| entry.home().is_some_and(|dir| settings::same_file(dir, home.dir())))?;
        if layer.kind == Kind::Claude {
            let draft = self.draft(layer)?;
            let link = approvald_core::confinement::wrapper_link(home);
            if draft.new.shell_prefix().and_then(Value::as_str).is_some_and(|prefix| link == Path::new(prefix)) {
                take(&mut draft.new.value, &CLAUDE_WRAPPER.split('.').collect::<Vec<_>>());
            }
        }
        let Some(record) = record else { return Ok(()) };
        for Added { file, key, value } in &record.added {
            let draft = self.draft(&if *file == layer.path { layer.clone() } else { codex_config(layer) })?;
            // Hooks that the person has since added to the file need its version.
            if draft.new.get(key) == Some(value) && (key != "version" || draft.new.handlers().is_empty()) {
                take(&mut draft.new.value, &key.split('.').collect::<Vec<_>>());
            }
        }
        self.drafts.iter_mut().for_each(|draft| draft.disposable |= record.created.contains(&draft.layer.path));
        Ok(())
    }

    /// What [`Self::install`] has put into each file for `record`, without the person's own settings.
    pub fn excerpts(&self, record: &InstalledHost) -> anyhow::Result<Vec<(PathBuf, String)>> {
        let whole = self.whole.iter().filter_map(|change| Some((change.path.clone(), change.after.as_deref()?)));
        let mut excerpts: Vec<_> =
            whole.map(|(path, bytes)| (path, String::from_utf8_lossy(bytes).into_owned())).collect();
        let entries: Vec<Entry> = self.drafts.iter().flat_map(|draft| draft.new.entries()).collect();
        for Draft { layer, new, .. } in &self.drafts {
            let mut ours = json!({});
            for Added { key, value, .. } in record.added.iter().filter(|added| added.file == layer.path) {
                *key.split('.').fold(&mut ours, |table, key| &mut table[key]) = value.clone();
            }
            for Entry { event, position, .. } in new.entries() {
                ours["hooks"][&event] = json!([new.value["hooks"][&event][position.0]]);
            }
            for key in entries.iter().map(|entry| codex::trust_key(&record.file, &entry.event, entry.position)) {
                if let Some(trust) = new.value["hooks"]["state"].get(&key) {
                    ours["hooks"]["state"][&key] = trust.clone();
                }
            }
            excerpts.push((layer.path.clone(), rewrite("", &Document::parse(layer.kind, b"")?, &ours)?));
        }
        Ok(excerpts)
    }

    /// Only the files that differ.
    pub fn changes(self) -> anyhow::Result<Vec<Change>> {
        let mut changes = self.whole;
        for Draft { layer, bytes, old, new, disposable } in self.drafts {
            let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
            if old.value == new.value && (new.entries().is_empty() || !text.starts_with('\u{feff}')) {
                continue;
            }
            let written = rewrite(&text, &old, &new.value).map_err(|error| unusable(&layer, &error))?;
            let nothing_left = written.trim_matches(|c: char| c.is_whitespace() || c == '{' || c == '}').is_empty();
            let after = (!(disposable && nothing_left && !layer.path.is_symlink())).then(|| written.into_bytes());
            changes.push(Change { path: layer.path, before: bytes, after, managed: layer.scope == Scope::Managed });
        }
        changes.retain(|change| change.before != change.after);
        Ok(changes)
    }

    fn replace(&mut self, layer: &Layer, after: Option<Vec<u8>>) -> anyhow::Result<()> {
        let before = settings::read(&layer.path).map_err(|error| unusable(layer, &error))?;
        self.whole.push(Change { path: layer.path.clone(), before, after, managed: false });
        Ok(())
    }

    fn draft(&mut self, layer: &Layer) -> anyhow::Result<&mut Draft> {
        if self.drafts.iter().all(|draft| draft.layer.path != layer.path) {
            let bytes = settings::read(&layer.path).map_err(|error| unusable(layer, &error))?;
            let old = Document::parse(layer.kind, bytes.as_deref().unwrap_or_default());
            let old = old.map_err(|error| unusable(layer, &error))?;
            self.drafts.push(Draft { layer: layer.clone(), bytes, new: old.clone(), old, disposable: false });
        }
        self.drafts.iter_mut().find(|draft| draft.layer.path == layer.path).context("a settings file went missing")
    }

    /// Makes `wanted` the only registrations among those that `replaced` picks.
    fn register(
        &mut self,
        layer: &Layer,
        wanted: &[(&str, Value)],
        replaced: impl Fn(&Entry) -> bool,
    ) -> anyhow::Result<()> {
        let draft = self.draft(layer)?;
        let before = draft.new.clone();
        let mut stale: Vec<Entry> = before.entries().into_iter().filter(replaced).collect();
        for (event, registration) in wanted {
            let groups = draft.slot(&["hooks", event])?;
            if groups.is_null() {
                *groups = json!([]);
            }
            let groups =
                groups.as_array_mut().ok_or_else(|| unusable(layer, &format!("`hooks.{event}` is not a list")))?;
            // A registration keeps its place, so that a second run changes nothing.
            let alone =
                |entry: &Entry| groups[entry.position.0]["hooks"].as_array().is_none_or(|group| group.len() == 1);
            match stale.iter().position(|entry| entry.event == *event && alone(entry)) {
                Some(at) => groups[stale.remove(at).position.0] = registration.clone(),
                None => groups.push(registration.clone()),
            }
        }
        stale.iter().rev().for_each(|entry| unregister(&mut draft.new.value, entry));
        if layer.kind == Kind::CodexHooks {
            let after = draft.new.clone();
            self.draft(&codex_config(layer))?.follow_trust(&layer.path, &before, &after, !wanted.is_empty())?;
        }
        Ok(())
    }
}

impl Draft {
    /// The value at `keys`, which is null if the file had none.
    fn slot(&mut self, keys: &[&str]) -> anyhow::Result<&mut Value> {
        let mut value = &mut self.new.value;
        for (depth, key) in keys.iter().enumerate() {
            if !value.is_null() && !value.is_object() {
                return Err(unusable(
                    &self.layer,
                    &format!("`{}` is not a table of settings", keys[..depth].join(".")),
                ));
            }
            value = &mut value[*key];
        }
        Ok(value)
    }

    /// Codex keys its trust by position, so the person's own hooks take theirs along when they move.
    fn follow_trust(
        &mut self,
        hooks: &Path,
        before: &Document,
        after: &Document,
        trust_ours: bool,
    ) -> anyhow::Result<()> {
        let old_state = self.new.value["hooks"]["state"].clone();
        let (mut unclaimed, mut state) = (before.handlers(), Vec::new());
        for (event, position, _, handler) in after.handlers() {
            let same = unclaimed.iter().position(|(was, _, _, other)| *was == event && *other == handler);
            let kept = same.and_then(|at| old_state.get(codex::trust_key(hooks, event, unclaimed.remove(at).1)));
            state.extend(kept.map(|kept| (codex::trust_key(hooks, event, position), kept.clone())));
        }
        for entry in after.entries().into_iter().filter(|_| trust_ours) {
            let trusted = json!({"trusted_hash": codex::trust_hash(&entry)});
            state.push((codex::trust_key(hooks, &entry.event, entry.position), trusted));
        }
        for (event, position, ..) in before.handlers() {
            let key = codex::trust_key(hooks, event, position);
            if state.iter().all(|(kept, _)| *kept != key) {
                take(&mut self.new.value, &["hooks", "state", &key]);
            }
        }
        for (key, value) in state {
            *self.slot(&["hooks", "state", &key])? = value;
        }
        Ok(())
    }
}

/// A home without a log has moved, or is another machine's.
pub fn is_another_home(dir: &Path, ours: &Home) -> bool {
    !settings::same_file(dir, ours.dir()) && Home::new(dir).database().exists()
}

/// Empty if the file cannot be read.
pub fn text_in(layer: &Layer) -> String {
    String::from_utf8_lossy(&settings::read(&layer.path).ok().flatten().unwrap_or_default()).into_owned()
}

fn unusable(layer: &Layer, why: &dyn std::fmt::Display) -> anyhow::Error {
    anyhow!(
        "cannot edit {}: {why}. Nothing was changed. Correct the file, or name the other hosts with --host",
        layer.path.display()
    )
}

pub fn codex_config(hooks: &Layer) -> Layer {
    Layer { path: hooks.path.with_file_name("config.toml"), kind: Kind::CodexConfig, scope: hooks.scope }
}

fn unregister(settings: &mut Value, entry: &Entry) {
    let Some(groups) = settings["hooks"][&entry.event].as_array_mut() else { return };
    let (group, index) = entry.position;
    match index.zip(groups[group].get_mut("hooks").and_then(Value::as_array_mut).filter(|members| members.len() > 1)) {
        Some((index, members)) => _ = members.remove(index),
        None => _ = groups.remove(group),
    }
    if groups.is_empty() {
        take(settings, &["hooks", &entry.event]);
    }
}

/// Removes the value at `keys`, and each table above it that this leaves empty.
fn take(value: &mut Value, keys: &[&str]) -> bool {
    let (Some((key, rest)), Some(table)) = (keys.split_first(), value.as_object_mut()) else { return false };
    let goes = table.get_mut(*key).is_some_and(|inner| rest.is_empty() || take(inner, rest));
    goes && table.shift_remove(*key).is_some() && table.is_empty()
}
