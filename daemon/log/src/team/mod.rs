//! A team's roster, whose word a signature is under it, and a machine's place in it. All of it is pure, so the daemon,
//! the verifier, the audit and the hub judge alike.

mod check;
mod edition;
mod membership;

use std::sync::Arc;

use approvald_schema::statement::Signed;
use approvald_schema::team::{STATEMENT_FORMAT, SignedVersion, TeamStatement};
use approvald_schema::{Digest, Time};

pub use self::check::{Flaw, Key, check};
pub use self::edition::{Edition, Means, Word};
pub(crate) use self::membership::check_place;
pub use self::membership::{Enrolment, Membership};
use crate::Error;
use crate::error::require;

/// The versions of a roster from the first on, each signed by the admins of the one before.
#[derive(Clone, Debug)]
pub struct Team {
    earlier: Vec<Arc<Edition>>,
    latest: Arc<Edition>,
}

impl Team {
    /// The first version vouches for nothing but itself, so compare [`Self::id`] with one that is known.
    pub fn found(first: &SignedVersion) -> Result<Self, Error> {
        let mut edition = Edition::read(first, None)?;
        require(edition.number == 1, "a team must start with version 1 of its roster")?;
        let (admins, since) = edition.admins_behind(first)?;
        require(!admins.is_empty(), "none of its admins has signed the team's first version")?;
        edition.since = since;
        Ok(Self { earlier: Vec::new(), latest: Arc::new(edition) })
    }

    pub fn of(id: Digest, versions: &[SignedVersion]) -> Result<Self, Error> {
        let (first, later) = versions.split_first().ok_or_else(|| Error::rejected("the roster has no version"))?;
        let mut team = Self::found(first)?;
        require(team.id() == id, "the roster is another team's")?;
        later.iter().try_for_each(|next| team.advance(next))?;
        Ok(team)
    }

    /// An error leaves it as it was.
    pub fn advance(&mut self, next: &SignedVersion) -> Result<(), Error> {
        let (mut edition, lacking) = self.consider(next)?;
        if lacking > 0 {
            let (number, admins) = (edition.number, &self.latest.roster.admins.of);
            return Err(Error::rejected(format!(
                "version {number} of the roster lacks the signature of {lacking} of {admins}"
            )));
        }
        edition.since = edition.since.max(self.latest.since);
        self.earlier.push(std::mem::replace(&mut self.latest, Arc::new(edition)));
        Ok(())
    }

    /// What would be the next version, and how many more admins must sign it.
    pub fn consider(&self, next: &SignedVersion) -> Result<(Edition, usize), Error> {
        let mut edition = Edition::read(next, Some(self.id()))?;
        if (edition.number, edition.prev) != (self.latest.number + 1, self.latest.digest) {
            let (number, latest) = (edition.number, self.latest.number);
            return Err(Error::rejected(format!("version {number} of the roster does not follow version {latest}")));
        }
        let (admins, since) = self.latest.admins_behind(next)?;
        edition.since = since;
        Ok((edition, self.latest.roster.admins.count.saturating_sub(admins.len())))
    }

    pub fn id(&self) -> Digest {
        self.latest.team
    }

    pub fn latest(&self) -> &Edition {
        &self.latest
    }

    /// Oldest first.
    pub fn editions(&self) -> impl DoubleEndedIterator<Item = &Edition> {
        self.earlier.iter().chain([&self.latest]).map(Arc::as_ref)
    }

    /// The version in force then. Before the team was founded, its first.
    pub fn at(&self, time: Time) -> &Edition {
        self.editions().rfind(|edition| edition.number == 1 || edition.since <= time).unwrap_or(&self.latest)
    }
}

/// The statement, with its proof unchecked.
pub fn read_statement(signed: &Signed) -> Result<TeamStatement, Error> {
    crate::roster::read_format(signed, STATEMENT_FORMAT)
}
