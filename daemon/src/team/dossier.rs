//! A card from another machine. An answer binds the hashes of both records and the machine's log, and all that the card
//! shows follows from those, so a hub that alters any of it gets a signature that no machine accepts.

use anyhow::{Context, bail, ensure};
use approvald_log::team::{Enrolment, Team};
use approvald_schema::Digest;
use approvald_schema::record::Body;
use approvald_schema::sealed::{Content, Sealed};
use approvald_schema::team::Quorum;
use serde::de::DeserializeOwned;

use super::protocol::Dossier;
use crate::card::{Asked, Card, CardHunk, Elsewhere, TeamView};
use crate::text::escape;

impl Dossier {
    /// `hub` is the address of the hub's inbox.
    pub fn card(&self, team: &Team, hub: &str) -> anyhow::Result<Card> {
        let id = self.listed.report.id;
        self.checked(team, hub)
            .with_context(|| format!("what the hub shows as request {} cannot be believed", id.short()))
    }

    fn checked(&self, team: &Team, hub: &str) -> anyhow::Result<Card> {
        let (asked, polled, report) = (self.request.read()?, self.quorum.read()?, &self.listed.report);
        let (Body::Request(request), Body::Quorum(quorum)) = (asked.record.body, polled.record.body) else {
            bail!("its records are of other kinds");
        };
        ensure!(asked.hash == report.id && quorum.request == report.id, "its records are another request's");
        let Enrolment { log, name, owner, .. } = Enrolment::verify(team.latest(), &self.enrolment)?;

        let contents: Vec<(Digest, &Content)> = self
            .request
            .content
            .iter()
            .chain(&self.quorum.content)
            .map(|content| (content.digest(), content))
            .collect();
        let mut hunks = Vec::new();
        for sealed in request.files.iter().flat_map(|file| &file.hunks) {
            hunks.push(CardHunk { id: sealed.digest, hunk: unseal(sealed, &quorum, &contents)?, secret: false });
        }
        let (link, withheld) = (format!("{hub}/#{}", report.id), !quorum.masked.is_empty());
        let team = TeamView {
            tally: report.tally.escaped(),
            elsewhere: Some(Elsewhere { machine: escape(&name), owner: escape(&owner), link, withheld }),
            asked: Asked { log, roster: quorum.roster.context("its machine has left the team")?, quorum: polled.hash },
        };
        let shown = unseal(&request.shown, &quorum, &contents)?;
        let (time, delivery) = (asked.record.time, report.delivery);
        Ok(Card {
            id: report.id,
            time,
            delivery,
            request,
            shown,
            secret: withheld,
            hunks,
            failure: None,
            resume: None,
            awaits_trust: false,
            team: Some(team),
        })
    }
}

/// The content itself, or what the `quorum` record says stands in for it.
fn unseal<T: DeserializeOwned>(
    sealed: &Sealed<T>,
    quorum: &Quorum,
    contents: &[(Digest, &Content)],
) -> anyhow::Result<T> {
    let wanted = quorum
        .masked
        .iter()
        .find(|masked| masked.original == sealed.digest)
        .map_or(sealed.digest, |masked| masked.shown);
    let (_, content) =
        contents.iter().find(|(digest, _)| *digest == wanted).context("some of its content is missing")?;
    Ok(serde_json::from_str(&content.text)?)
}
