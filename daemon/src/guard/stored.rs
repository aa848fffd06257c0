//! Where each site's database lies, and how they are taken up at a start.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use approvald_core::Home;
use approvald_schema::Time;

use super::accounted::Accounted;
use super::disputes::Dispute;
use super::memory::{self, Fact, Memory};
use super::plan::Plan;
use super::services::Services;
use super::snapshot::Version;
use super::tree::{Known, SiteId, Territories, Used, git_dirs};

pub fn database(home: &Home, site: SiteId) -> io::Result<PathBuf> {
    Ok(match site {
        SiteId::Home => memory::folder(home)?.join("tree.db"),
        SiteId::Repository(id) => sites_folder(home)?.join(format!("{id}.db")),
    })
}

fn sites_folder(home: &Home) -> io::Result<PathBuf> {
    memory::make_private(memory::folder(home)?.join("sites"))
}

/// Opens every site's database, and gives each site its claims back.
pub fn load(services: &Services) -> Result<BTreeMap<SiteId, Memory>> {
    let mut home = Memory::open(&database(&services.home, SiteId::Home)?)?;
    split(services, &mut home)?;
    let (mut sites, mut tops) = (BTreeMap::from([(SiteId::Home, home)]), Vec::new());
    for entry in fs::read_dir(sites_folder(&services.home)?)? {
        let path = entry?.path();
        let id = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".db")?.parse().ok());
        let Some(site) = id.map(SiteId::Repository) else { continue };
        let memory = Memory::open(&path)?;
        for (top, _) in memory.all::<Used>()? {
            services.territories.reclaim(&top, site);
            tops.push(top);
        }
        sites.insert(site, memory);
    }
    for top in tops {
        services.territories.claim(&top, &git_dirs(&services.worktrees, &top));
    }
    Ok(sites)
}

/// The first release kept everything in the home's database. Nothing leaves that before its copy is on the disk, so
/// after a crash this is simply done again.
fn split(services: &Services, old: &mut Memory) -> Result<()> {
    let (home, territories) = (services.worktrees.user_home(), Territories::default());
    let mut tops: Vec<PathBuf> = old.all::<Used>()?.into_iter().map(|(top, _)| top).filter(|top| top != home).collect();
    if tops.is_empty() {
        return Ok(());
    }
    tops.sort();
    for top in &tops {
        territories.claim(top, &git_dirs(&services.worktrees, top));
    }
    let mut split = Split { home: &services.home, old, territories, sites: BTreeMap::new() };
    split.hand_over(|top, _: &Used| (Some(top.into()), Vec::new()))?;
    split.hand_over(|path, known: &Known| (Some(path.into()), vec![known.version]))?;
    split
        .hand_over(|_, dispute: &Dispute| (dispute.paths().last().map(Path::to_owned), dispute.versions().collect()))?;
    split.hand_over(|_, plan: &Plan| {
        let versions = plan.steps.iter().flat_map(|step| [step.from, step.to, step.base]).flatten();
        (plan.paths().last().map(Path::to_owned), versions.collect())
    })?;
    let accounted = old.all::<Accounted>()?;
    for memory in split.sites.values() {
        accounted.iter().try_for_each(|(key, fact)| memory.put(key, fact))?;
        memory.flush()?;
    }
    old.put(home, &Used(Time::now()))?;
    old.flush()
}

struct Split<'a> {
    home: &'a Home,
    old: &'a Memory,
    territories: Territories,
    sites: BTreeMap<SiteId, Memory>,
}

impl Split<'_> {
    /// `about` gives the path that decides whose a fact is, and the content that goes with it.
    fn hand_over<T: Fact>(&mut self, about: impl Fn(&Path, &T) -> (Option<PathBuf>, Vec<Version>)) -> Result<()> {
        for (key, fact) in self.old.all::<T>()? {
            let (path, versions) = about(&key, &fact);
            let Some(site) = path.and_then(|path| self.territories.owner(&path)) else { continue };
            let memory = match self.sites.entry(site) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Memory::open(&database(self.home, site)?)?),
            };
            for version in versions {
                self.old.recall(Some(version))?.iter().try_for_each(|snapshot| memory.keep(snapshot))?;
            }
            memory.put(&key, &fact)?;
            self.old.forget::<T>(&key)?;
        }
        Ok(())
    }
}
