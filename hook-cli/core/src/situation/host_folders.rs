//! The folders that a person has opened to Claude Code with `permissions.additionalDirectories`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use approvald_classifier::paths::resolve;
use approvald_classifier::{Machine, Repo};
use approvald_schema::event::Host;

use super::{Situation, pin};
use crate::settings::{self, Document, Installed, Kind, Layer, Places, Scope};

/// Of a history with more merges than this from the remotes, a project's settings are not taken for the person's.
const MAX_BOUNDARIES: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct HostFolder {
    folder: PathBuf,
    /// As the settings spell it.
    entry: String,
    layer: Layer,
    is_persons: OnceLock<bool>,
}

impl Situation {
    /// The settings are read only when a call reaches outside the workspace.
    pub(super) fn host_folder_of(&self, path: &Path) -> Option<PathBuf> {
        let mut holding =
            self.host_folders.get_or_init(|| self.listed()).iter().filter(|it| path.starts_with(&it.folder));
        let is_persons = |it: &HostFolder| it.layer.scope != Scope::Project || !self.came_from_a_remote(it);
        holding.find(|it| *it.is_persons.get_or_init(|| is_persons(it))).map(|it| it.folder.clone())
    }

    fn listed(&self) -> Vec<HostFolder> {
        if self.host.is_some_and(|host| host != Host::Claude) {
            return Vec::new();
        }
        let mut found = Vec::new();
        for layer in self.layers().into_iter().filter(|layer| !self.is_unsettled(&layer.path)) {
            let bytes = settings::read(&layer.path).ok().flatten().unwrap_or_default();
            for entry in entries(&bytes) {
                let folder = match entry.strip_prefix('~') {
                    Some(rest) => self.machine.home().join(rest.trim_start_matches('/')),
                    None => self.workspace.join(&entry),
                };
                let folder = resolve(&self.machine, &folder);
                if pin::can_be_workspace(&self.machine, &folder) {
                    found.push(HostFolder { folder, entry, layer: layer.clone(), is_persons: OnceLock::new() });
                }
            }
        }
        found
    }

    fn layers(&self) -> Vec<Layer> {
        let installed = Installed::read(&self.home).ok().flatten();
        let root = installed.as_ref().map_or(Path::new("/"), |installed| &installed.root);
        let places = Places::new(self.machine.home(), root, |_| None);
        let mut layers = places.layers(Host::Claude, std::slice::from_ref(&self.workspace));
        let moved = installed.iter().flat_map(|installed| &installed.hosts).filter(|one| one.host == Host::Claude);
        layers.extend(moved.map(|one| one.layer()).filter(|layer| !layers.contains(layer)).collect::<Vec<_>>());
        layers
    }

    /// Whether the file has a change that may be an agent's, and that nobody has kept.
    fn is_unsettled(&self, file: &Path) -> bool {
        let file = resolve(&self.machine, file);
        self.rulebook.holds.iter().any(|hold| hold.paths.contains(&file))
    }

    /// What came with a clone or a pull may be anybody's. So may anything, if git cannot tell.
    fn came_from_a_remote(&self, listed: &HostFolder) -> bool {
        let Some(repo) = Repo::at(&self.machine, &self.workspace) else { return false };
        let git = |args: &[&str]| self.machine.git(&repo.root, args);
        let Some(local) = git(&["rev-list", "--boundary", "--ignore-missing", "HEAD", "--not", "--remotes"]) else {
            return true;
        };
        let local = String::from_utf8_lossy(&local);
        let shared: Vec<&str> = match local.is_empty() {
            true => vec!["HEAD"],
            false => local.lines().filter_map(|line| line.strip_prefix('-')).collect(),
        };
        let file = listed.layer.path.strip_prefix(&repo.root).unwrap_or(&listed.layer.path);
        let is_linked = resolve(&self.machine, &listed.layer.path) != listed.layer.path;
        let lists_it = |commit: &&str| match is_linked {
            // The link, or the folder that holds it, may be what came.
            true => git(&["cat-file", "-e", &format!("{commit}:.claude")]).is_some(),
            false => git(&["cat-file", "blob", &format!("{commit}:{}", file.display())])
                .is_some_and(|bytes| entries(&bytes).contains(&listed.entry)),
        };
        shared.len() > MAX_BOUNDARIES || shared.iter().any(lists_it)
    }
}

fn entries(settings: &[u8]) -> Vec<String> {
    let Ok(document) = Document::parse(Kind::Claude, settings) else { return Vec::new() };
    let listed = document.value["permissions"]["additionalDirectories"].as_array().into_iter().flatten();
    listed.filter_map(|entry| Some(entry.as_str()?.to_owned())).collect()
}
