//! Checkpoints in a git ref on a remote. Each log has its own ref, which only moves forward.

use anyhow::Context;
use approvald_core::Home;
use approvald_log::{Checkpoint, Reader};
use approvald_schema::Time;

use super::{Trouble, local};
use crate::git::{Git, text};

const FILE: &str = "checkpoint";

pub(super) struct Remote<'a> {
    home: &'a Home,
    url: &'a str,
    /// A bare repository in the home, for fetching to and pushing from.
    git: Git,
}

impl<'a> Remote<'a> {
    pub fn open(home: &'a Home, user_home: &std::path::Path, url: &'a str) -> Result<Self, Trouble> {
        let git = Git::new(user_home, home.dir()).with("GIT_DIR", home.dir().join("anchors.git"));
        // Each time, since this also completes one that a crash left half made.
        git.text(&["init", "--quiet", "--bare", "--template="])?;
        Ok(Self { home, url, git })
    }

    /// Publishes the log's head, if the log extends what is there.
    pub fn advance(&self) -> Result<(), Trouble> {
        let log = Reader::open(&self.home.database())?;
        let name = format!("refs/approvald/anchors/{}", log.id());
        // As a pattern, it may match nothing.
        self.git.remote(&["fetch", "--quiet", "--no-tags", "--prune", "--", self.url, &format!("+{name}*:{name}*")])?;
        let parent = self.git.resolve(&name)?;
        if let Some(parent) = &parent {
            let note = text(&self.git.blob(&format!("{parent}:{FILE}"))?);
            let anchor = Checkpoint::parse(&note).with_context(|| format!("{name} holds no checkpoint"))?;
            if let Err(error) = log.extends(&anchor) {
                if error.is_unsound() {
                    local::hold_to(self.home, &anchor).unwrap_or_else(|error| tracing::warn!("{error:#}"));
                }
                return Err(error.into());
            }
            if anchor.head.size == log.size()? {
                return Ok(());
            }
        }
        let note = log.checkpoint(&self.home.keys()).context("cannot sign")?.to_string();
        let commit = self.git.commit_file(FILE, note.as_bytes(), parent.as_deref(), Time::now())?;
        Ok(self.git.remote(&["push", "--quiet", "--", self.url, &format!("{commit}:{name}")])?)
    }
}
