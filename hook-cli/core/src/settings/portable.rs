//! The registration that is the same on every machine. It names two links in the user's home, which `setup` points at
//! that machine's hook and home.

use std::path::{Path, PathBuf};

pub const PROGRAM: &str = "~/.local/state/approvald/approvald-hook";
pub const HOME: &str = "~/.local/state/approvald/home";

/// The shell line with these further options.
pub fn line<S: AsRef<str>>(options: &[S]) -> String {
    let options = shlex::try_join(options.iter().map(AsRef::as_ref)).unwrap_or_default();
    format!("{PROGRAM} --home {HOME} {options}")
}

/// What a shell makes of either link's name. Any other path stays as it is.
pub fn expand(path: &str) -> PathBuf {
    let in_home = path.strip_prefix("~/").filter(|_| [PROGRAM, HOME].contains(&path));
    in_home.zip(std::env::home_dir()).map_or_else(|| Path::new(path).to_owned(), |(rest, home)| home.join(rest))
}
