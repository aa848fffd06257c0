//! The private copies to which a call's writes were diverted. They are plain files, so they outlast a killed
//! supervisor and a stopped daemon.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use approvald_schema::Time;
use approvald_schema::confinement::ConfinedCall;
use serde::{Deserialize, Serialize};

use super::{folder, with_folder};
use crate::Home;
use crate::process::Process;

const OWNER_FILE: &str = "call.json";

/// One call's folder of copies.
#[derive(Debug)]
pub struct Copies {
    pub name: String,
    pub call: ConfinedCall,
    /// The names of the roles that the call ran under.
    pub roles: Vec<String>,
    supervisor: Process,
    dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Owner {
    call: ConfinedCall,
    roles: Vec<String>,
    supervisor: Process,
}

/// One diverted path. Where `before` or `after` is missing, there was or is to be no file.
#[derive(Clone, Debug)]
pub struct Copy {
    /// The real file.
    pub path: PathBuf,
    stem: PathBuf,
}

impl Copies {
    /// A new folder, which this process fills.
    pub fn create(home: &Home, call: &ConfinedCall, roles: Vec<String>) -> io::Result<Self> {
        let supervisor = Process::find(std::process::id()).ok_or_else(|| io::Error::other("/proc cannot be read"))?;
        let name = format!("{}-{}", Time::now().0, supervisor.pid);
        let dir = folder(home, "copies").join(&name);
        with_folder(&dir, || DirBuilder::new().mode(0o700).create(&dir))?;
        let owner = Owner { call: call.clone(), roles, supervisor };
        fs::write(dir.join(OWNER_FILE), serde_json::to_vec(&owner)?)?;
        Ok(Self { name, call: owner.call, roles: owner.roles, supervisor: owner.supervisor, dir })
    }

    pub fn open(home: &Home, name: &str) -> io::Result<Self> {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') {
            return Err(io::Error::other("that is not the name of a folder of copies"));
        }
        let dir = folder(home, "copies").join(name);
        let Owner { call, roles, supervisor } = serde_json::from_slice(&fs::read(dir.join(OWNER_FILE))?)?;
        Ok(Self { name: name.to_owned(), call, roles, supervisor, dir })
    }

    /// Those whose supervisor has gone, oldest first.
    pub fn abandoned(home: &Home) -> Vec<Self> {
        let entries = fs::read_dir(folder(home, "copies")).into_iter().flatten().flatten();
        let mut found: Vec<Self> = entries.filter_map(|dir| Self::open(home, dir.file_name().to_str()?).ok()).collect();
        found.retain(|copies| !copies.supervisor.is_alive());
        found.sort_by(|one, other| one.name.cmp(&other.name));
        found
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Adds the `number`th path. It counts once `fill` has given it its `before` and `after`.
    pub fn add(&self, number: usize, path: &Path, fill: impl FnOnce(&Copy) -> io::Result<()>) -> io::Result<Copy> {
        let copy = Copy { path: path.to_owned(), stem: self.dir.join(number.to_string()) };
        let added = fill(&copy).and_then(|()| fs::write(copy.stem.with_extension("path"), path.as_os_str().as_bytes()));
        if added.is_err() {
            _ = (fs::remove_file(copy.before()), fs::remove_file(copy.after()));
        }
        added.map(|()| copy)
    }

    /// In the order of their paths.
    pub fn list(&self) -> io::Result<Vec<Copy>> {
        let mut copies = Vec::new();
        for entry in fs::read_dir(&self.dir)? {
            let file = entry?.path();
            if file.extension().is_some_and(|ending| ending == "path") {
                copies.push(Copy { path: OsString::from_vec(fs::read(&file)?).into(), stem: file.with_extension("") });
            }
        }
        copies.retain(|copy| copy.path.is_absolute());
        copies.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(copies)
    }

    pub fn remove(self) -> io::Result<()> {
        fs::remove_dir_all(self.dir)
    }

    /// Keeps the folder under a name that is no longer collected, and returns it.
    pub fn set_aside(self) -> io::Result<PathBuf> {
        let kept = self.dir.with_extension("kept");
        fs::rename(&self.dir, &kept).map(|()| kept)
    }
}

impl Copy {
    /// What the file held when the call first touched it.
    pub fn before(&self) -> PathBuf {
        self.stem.with_extension("before")
    }

    /// What the call has made of it.
    pub fn after(&self) -> PathBuf {
        self.stem.with_extension("after")
    }

    /// Where the daemon notes which `after` it has already put to a person.
    pub fn reported(&self) -> PathBuf {
        self.stem.with_extension("reported")
    }
}
