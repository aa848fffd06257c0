//! A whole folder in memory, git's own files included.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Debug, PartialEq, Eq)]
pub enum Item {
    Folder,
    /// Git goes by the time to tell whether a file has changed.
    File {
        bytes: Vec<u8>,
        mode: u32,
        modified: SystemTime,
        links: u64,
    },
    Link {
        target: Vec<u8>,
    },
}

impl Item {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Folder => &[],
            Self::File { bytes, .. } | Self::Link { target: bytes } => bytes,
        }
    }

    fn read(path: &Path) -> Self {
        let found = fs::symlink_metadata(path).unwrap();
        if found.is_dir() {
            Self::Folder
        } else if found.is_symlink() {
            Self::Link { target: fs::read_link(path).unwrap().into_os_string().into_encoded_bytes() }
        } else {
            let (mode, modified, links) = (found.mode(), found.modified().unwrap(), found.nlink());
            Self::File { bytes: fs::read(path).unwrap(), mode, modified, links }
        }
    }

    fn write(&self, path: &Path) {
        match self {
            Self::Folder => fs::create_dir(path).unwrap(),
            Self::Link { target } => symlink(OsStr::from_bytes(target), path).unwrap(),
            Self::File { bytes, mode, modified, .. } => {
                let mut file = File::create_new(path).unwrap();
                file.write_all(bytes).unwrap();
                file.set_modified(*modified).unwrap();
                file.set_permissions(Permissions::from_mode(*mode)).unwrap();
            }
        }
    }
}

/// By the bytes of the absolute path, which puts a folder before what it holds.
pub struct Snapshot(BTreeMap<Vec<u8>, Item>);

impl Snapshot {
    pub fn take(top: &Path) -> Self {
        let (mut items, mut open) = (BTreeMap::new(), Vec::<PathBuf>::from_iter(top.exists().then(|| top.into())));
        while let Some(path) = open.pop() {
            let item = Item::read(&path);
            if item == Item::Folder {
                open.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            }
            items.insert(path.into_os_string().into_encoded_bytes(), item);
        }
        Self(items)
    }

    pub fn items(&self) -> impl DoubleEndedIterator<Item = (&Path, &Item)> {
        self.0.iter().map(|(path, item)| (Path::new(OsStr::from_bytes(path)), item))
    }

    pub fn get(&self, path: &Path) -> Option<&Item> {
        self.0.get(path.as_os_str().as_bytes())
    }

    /// Turns the folder, which holds `now`, into this again.
    pub fn put_back(&self, now: &Self) {
        for (path, item) in now.items().rev().filter(|(path, item)| self.get(path) != Some(item)) {
            if *item == Item::Folder { fs::remove_dir(path).unwrap() } else { fs::remove_file(path).unwrap() }
        }
        self.items().filter(|(path, item)| now.get(path) != Some(item)).for_each(|(path, item)| item.write(path));
    }
}
