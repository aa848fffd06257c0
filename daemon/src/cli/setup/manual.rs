//! Completions and man pages, made from the same source as `--help`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

use crate::cli::Arguments;

pub const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  approvald completions bash > ~/.local/share/bash-completion/completions/approvald
  approvald completions fish > ~/.config/fish/completions/approvald.fish";

pub const MAN_EXAMPLES: &str = "\
Examples:
  approvald man ~/.local/share/man/man1";

#[derive(Debug, clap::Args)]
pub struct Completions {
    /// The shell that will load them
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        // The generator panics if it cannot write, as on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "approvald", &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Debug, clap::Args)]
pub struct Man {
    /// The folder, which is created if need be
    dir: PathBuf,
}

impl Man {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        std::fs::create_dir_all(&self.dir)
            .and_then(|()| clap_mangen::generate_to(Arguments::command(), &self.dir))
            .with_context(|| format!("cannot write into {}; choose a folder of your own", self.dir.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}
