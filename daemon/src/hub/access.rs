//! Who is asking. Every query of the database names the team that they have proved to be in.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use approvald_log::Tail;
use approvald_log::team::{Enrolment, Means, Team};
use approvald_schema::team::{Act, Signature, SignedVersion, TokenUse};
use approvald_schema::{Digest, Time};
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;

use super::Hub;
use super::database::{json, number};
use super::failure::Failure;
use crate::team::{AT_ONCE, Credential};

/// The team that a route's path names.
pub struct TeamId(pub Digest);

/// Someone who has shown that they belong to the team, or once did.
pub struct Caller {
    pub team: Arc<Team>,
    pub who: Who,
}

pub enum Who {
    Machine(Box<KnownMachine>),
    Visitor { person: String, means: Means },
}

pub struct KnownMachine {
    pub enrolment: Enrolment,
    pub tail: Tail,
}

impl Caller {
    /// The team's id, as the tables have it.
    pub fn key(&self) -> String {
        self.team.id().to_string()
    }

    /// Anyone but a machine that the roster has removed.
    pub fn member(&self) -> Result<(), Failure> {
        match &self.who {
            Who::Machine(machine) if !machine.enrolment.holds_under(self.team.latest()) => {
                Err(Failure::forbidden("the team's roster has removed this machine"))
            }
            _ => Ok(()),
        }
    }

    pub fn machine(&self) -> Result<&KnownMachine, Failure> {
        let Who::Machine(machine) = &self.who else { return Err(Failure::forbidden("this is for a joined machine")) };
        self.member().map(|()| &**machine)
    }

    /// The person who asks, by their key or from a machine that they signed for themselves.
    pub fn person(&self) -> Result<&str, Failure> {
        self.member()?;
        match &self.who {
            Who::Machine(machine) if !machine.enrolment.by_token => Ok(&machine.enrolment.owner),
            Who::Visitor { person, means: Means::RosterKey | Means::Passkey } => Ok(person),
            _ => Err(Failure::forbidden("a token does not allow this, and nor does a machine that joined with one")),
        }
    }

    /// Those who may read the machines' logs.
    pub fn auditor(&self) -> Result<(), Failure> {
        match self.who {
            Who::Visitor { means: Means::Token { may: TokenUse::Audit, .. }, .. } => Ok(()),
            _ => self.person().map(drop),
        }
    }
}

impl Hub {
    /// `latest` is the number of the team's version, as just read.
    pub(super) async fn team(&self, id: Digest, latest: u64) -> Result<Arc<Team>, Failure> {
        if let Some(known) = self.teams.lock().get(&id).filter(|known| known.latest().number == latest) {
            return Ok(Arc::clone(known));
        }
        let rows = self
            .database
            .rows("SELECT signed FROM versions WHERE team = $1 ORDER BY number", &[&id.to_string()])
            .await?;
        let versions: Vec<SignedVersion> = rows.iter().map(|row| json(row, "signed")).collect::<Result<_, _>>()?;
        // The polls of all of a team's machines wake together, and the first of them has done the work.
        let mut teams = self.teams.lock();
        let is_current =
            |known: &&Arc<Team>| versions.last().is_some_and(|last| last.digest() == known.latest().digest);
        let team = match teams.get(&id).filter(is_current) {
            Some(known) => Arc::clone(known),
            None => Arc::new(Team::of(id, &versions)?),
        };
        teams.insert(id, Arc::clone(&team));
        Ok(team)
    }

    /// `None` if there is no such team.
    pub(super) async fn current_team(&self, id: Digest) -> Result<Option<Arc<Team>>, Failure> {
        match self.database.row("SELECT latest FROM teams WHERE id = $1", &[&id.to_string()]).await? {
            Some(row) => self.team(id, number(&row, "latest")?).await.map(Some),
            None => Ok(None),
        }
    }

    async fn machine(&self, team: Digest, log: Digest, secret: Digest) -> Result<Option<Caller>, Failure> {
        let sql = "SELECT enrolment, tail, has_left, latest FROM machines JOIN teams ON id = team WHERE team = $1 AND log = $2";
        let Some(row) = self.database.row(sql, &[&team.to_string(), &log.to_string()]).await? else { return Ok(None) };
        let enrolment: Enrolment = json(&row, "enrolment")?;
        if enrolment.secret != Digest::of(secret.0) {
            return Ok(None);
        }
        self.limits.admit(log)?;
        if row.try_get("has_left")? {
            return Err(Failure::forbidden("this machine has left its team"));
        }
        let who = Who::Machine(Box::new(KnownMachine { enrolment, tail: json(&row, "tail")? }));
        Ok(Some(Caller { team: self.team(team, number(&row, "latest")?).await?, who }))
    }

    async fn visitor(&self, team: Digest, visit: &Signature) -> Result<Option<Caller>, Failure> {
        let Some(team) = self.current_team(team).await? else { return Ok(None) };
        let Some(word) = team.latest().verify(visit).ok().filter(|word| word.statement.act == Act::Visit) else {
            return Ok(None);
        };
        self.limits.admit(visit.signed.approver)?;
        let now = Time::now();
        if !word.is_in_time(now, Duration::ZERO) || word.statement.until > now.plus(2 * AT_ONCE) {
            return Err(Failure::forbidden(format!(
                "the signature or its token is out of date; the hub's clock says {now}"
            )));
        }
        Ok(Some(Caller { team, who: Who::Visitor { person: word.person, means: word.means } }))
    }

    /// One answer for a team that does not exist and one that the caller is not in.
    fn stranger(&self) -> Failure {
        let why = "it knows no team with this id in which this key, token or machine is a member";
        self.limits.turn_down(Failure(StatusCode::UNAUTHORIZED, why.to_owned()))
    }
}

impl FromRequestParts<Arc<Hub>> for TeamId {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Result<Self, Failure> {
        let named = Path::<HashMap<String, String>>::from_request_parts(parts, hub).await.ok();
        named.and_then(|Path(named)| named.get("team")?.parse().ok()).map(Self).ok_or_else(|| hub.stranger())
    }
}

impl FromRequestParts<Arc<Hub>> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Result<Self, Failure> {
        let TeamId(team) = TeamId::from_request_parts(parts, hub).await?;
        let caller = match parts.headers.get(AUTHORIZATION).and_then(|header| Credential::parse(header.to_str().ok()?))
        {
            Some(Credential::Machine { log, secret }) => hub.machine(team, log, secret).await?,
            Some(Credential::Visitor(visit)) => hub.visitor(team, &visit).await?,
            Some(Credential::None) | None => None,
        };
        caller.ok_or_else(|| hub.stranger())
    }
}
