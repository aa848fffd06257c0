//! The machine as the command has left it so far.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::holes::is_known;
use crate::{FileKind, Machine};

#[derive(Clone, Debug)]
pub enum Made {
    Dir,
    /// With its content, which may have holes.
    File(String),
    Link(PathBuf),
}

pub struct Disk<'m> {
    pub real: &'m dyn Machine,
    /// By resolved path.
    pub made: BTreeMap<PathBuf, Made>,
    /// The paths of a command share most of their folders, and each look costs a system call.
    links: RefCell<BTreeMap<OsString, Option<PathBuf>>>,
}

impl<'m> Disk<'m> {
    pub fn new(real: &'m dyn Machine) -> Self {
        Self { real, made: BTreeMap::new(), links: RefCell::default() }
    }

    /// Whether the resolved `path` is a folder.
    pub fn is_dir(&self, path: &Path) -> bool {
        self.kind(path) == Some(FileKind::Dir)
    }

    pub fn make_dir(&mut self, path: &Path) {
        let missing: Vec<&Path> = path.ancestors().take_while(|dir| self.kind(dir).is_none()).collect();
        self.made.extend(missing.into_iter().map(|dir| (dir.to_owned(), Made::Dir)));
    }

    /// Whether the command itself made `path` or a folder above it.
    pub fn is_new(&self, path: &Path) -> bool {
        !self.made.is_empty() && path.ancestors().any(|dir| matches!(self.made.get(dir), Some(Made::Dir)))
    }
}

impl Machine for Disk<'_> {
    fn home(&self) -> &Path {
        self.real.home()
    }

    fn kind(&self, path: &Path) -> Option<FileKind> {
        match self.made.get(path) {
            Some(Made::Dir) => Some(FileKind::Dir),
            Some(Made::File(content)) => Some(FileKind::File { len: content.len() as u64 }),
            Some(Made::Link(_)) => Some(FileKind::Symlink),
            None => self.real.kind(path),
        }
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        match self.made.get(path) {
            Some(Made::Link(target)) => Some(target.clone()),
            _ => self.links.borrow_mut().entry(path.into()).or_insert_with(|| self.real.read_link(path)).clone(),
        }
    }

    fn read(&self, path: &Path, limit: u64) -> Option<Vec<u8>> {
        match self.made.get(path) {
            Some(Made::File(content)) => is_known(content).then(|| content.clone().into_bytes()),
            _ => self.real.read(path, limit),
        }
    }

    fn list(&self, dir: &Path) -> Option<Vec<String>> {
        let mut names = self.real.list(dir).or_else(|| self.made.contains_key(dir).then(Vec::new))?;
        let below = self.made.range(dir.to_owned()..).map(|(path, _)| path).take_while(|path| path.starts_with(dir));
        let children = below.filter(|path| path.parent() == Some(dir));
        names.extend(children.filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned())));
        names.sort();
        names.dedup();
        Some(names)
    }

    fn git(&self, dir: &Path, args: &[&str]) -> Option<Vec<u8>> {
        self.real.git(dir, args)
    }

    fn folds_case(&self, dir: &Path) -> bool {
        self.real.folds_case(dir)
    }
}
