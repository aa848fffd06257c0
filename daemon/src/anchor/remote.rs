//! Checkpoints on a git remote. Each log has its own branch, which only moves forward.

use anyhow::Context;
use approvald_core::Home;
use approvald_log::{Checkpoint, Reader};
use approvald_schema::Time;

use super::{Trouble, local};
use crate::git::{Git, text};

const FILE: &str = "checkpoint";

/// A remote's refusal of forced pushes and deletions holds only below `refs/heads/`.
const BRANCHES: &str = "refs/heads/approvald/anchors";

/// Where the first release anchored. These are still read, and follow the branch for those who fetch them.
const OLD_REFS: &str = "refs/approvald/anchors";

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
        let [branch, old_ref] = [BRANCHES, OLD_REFS].map(|below| format!("{below}/{}", log.id()));
        // As patterns, they may match nothing.
        let [of_branch, of_old_ref] = [&branch, &old_ref].map(|name| format!("+{name}*:{name}*"));
        self.git.remote(&["fetch", "--quiet", "--no-tags", "--prune", "--", self.url, &of_branch, &of_old_ref])?;
        let (tip, old_tip) = (self.git.resolve(&branch)?, self.git.resolve(&old_ref)?);
        // Anyone who can push can put anything in the old ref, and that must not stop the branch.
        let old = old_tip.and_then(|tip| Some((self.checkpoint_in(&tip).ok()?, tip)));
        if let Some((anchor, _)) = &old {
            self.demand(&log, anchor)?;
        }
        let Some(tip) = tip else { return self.publish(&log, old.map(|(_, tip)| tip).as_deref(), &branch, &old_ref) };
        let anchor = self.checkpoint_in(&tip).with_context(|| format!("{branch} holds no checkpoint"))?;
        self.demand(&log, &anchor)?;
        if anchor.head.size == log.size()? { Ok(()) } else { self.publish(&log, Some(&tip), &branch, &old_ref) }
    }

    fn checkpoint_in(&self, commit: &str) -> anyhow::Result<Checkpoint> {
        Ok(Checkpoint::parse(&text(&self.git.blob(&format!("{commit}:{FILE}"))?))?)
    }

    /// Fails unless the log extends the anchor.
    fn demand(&self, log: &Reader, anchor: &Checkpoint) -> Result<(), Trouble> {
        let extends = log.extends(anchor);
        if extends.as_ref().is_err_and(approvald_log::Error::is_unsound) {
            local::hold_to(self.home, anchor).unwrap_or_else(|error| tracing::warn!("{error:#}"));
        }
        Ok(extends?)
    }

    fn publish(&self, log: &Reader, parent: Option<&str>, branch: &str, old_ref: &str) -> Result<(), Trouble> {
        let note = log.checkpoint(&self.home.keys()).context("cannot sign")?.to_string();
        let commit = self.git.commit_file(FILE, note.as_bytes(), parent, Time::now())?;
        let [to_branch, to_old_ref] = [branch, old_ref].map(|name| format!("{commit}:{name}"));
        let to_both = self.git.remote(&["push", "--quiet", "--", self.url, &to_branch, &to_old_ref]);
        Ok(to_both.or_else(|_| self.git.remote(&["push", "--quiet", "--", self.url, &to_branch]))?)
    }
}
