//! Looks for logged hunks that lead from a file's old content to its new content.

use std::collections::HashMap;

use approvald_schema::hunk::{Change, FileData, Mode};

use super::evidence::Item;
use super::fit::{self, lines};
use super::history::{Blob, data};

/// How many partial results are followed at once.
const BEAM: usize = 16;

/// A hunk, by its item's index and its own within that.
pub type Use = (usize, usize);

#[derive(Clone)]
pub struct Route {
    pub uses: Vec<Use>,
    /// Where the hunks lead. What still differs from the new content is unaccounted for.
    pub reached: Option<FileData>,
    /// Some content was withheld, so only blob ids join the hunks to the commit.
    pub blind: bool,
}

pub struct Search<'a> {
    pub old: &'a Option<Blob>,
    pub new: &'a Option<Blob>,
}

impl Search<'_> {
    /// `items` are in the order in which they were logged. What a person signed is preferred to the daemon's word.
    pub fn best(&self, items: &[(usize, &Item)]) -> Route {
        let signed: Vec<_> = items.iter().copied().filter(|(_, item)| item.account.signed).collect();
        let route = self.among(&signed);
        if self.arrives(&route) || signed.len() == items.len() { route } else { self.among(items) }
    }

    pub fn arrives(&self, route: &Route) -> bool {
        route.reached.as_ref() == data(self.new)
    }

    fn among(&self, items: &[(usize, &Item)]) -> Route {
        self.by_blobs(items).unwrap_or_else(|| self.by_hunks(items))
    }

    fn start(&self) -> Route {
        Route { uses: Vec::new(), reached: data(self.old).cloned(), blind: false }
    }

    /// A chain of whole changes, each from the blob at which the last one ended. The hunks are what a person saw, so
    /// as long as they are known they must bear the ids out.
    fn by_blobs(&self, items: &[(usize, &Item)]) -> Option<Route> {
        let id = |blob: &Option<Blob>| blob.as_ref().map(|blob| blob.id.clone());
        let mut routes = HashMap::from([(id(self.old), self.start())]);
        for &(index, item) in items.iter().filter(|(_, item)| item.whole && item.hunks.iter().all(|hunk| !hunk.used)) {
            let Some(mut route) = routes.get(&item.facts.before).cloned() else { continue };
            route.uses.extend((0..item.hunks.len()).map(|hunk| (index, hunk)));
            match item.hunks.iter().map(|hunk| hunk.change.as_ref()).collect::<Option<Vec<_>>>() {
                Some(changes) if !route.blind => match self.apply(&route, &changes) {
                    Some(reached) => route.reached = reached,
                    None => continue,
                },
                _ => route.blind = true,
            }
            routes.entry(item.facts.after.clone()).or_insert(route);
        }
        let mut route = routes.remove(&id(self.new))?;
        // A blob id says nothing of the mode.
        let same_mode = match (data(self.old), data(self.new)) {
            (Some(old), Some(new)) => old.mode == new.mode,
            (_, new) => new.is_none_or(|new| new.mode != Mode::SYMLINK),
        };
        if route.blind && same_mode {
            route.reached = data(self.new).cloned();
        }
        self.arrives(&route).then_some(route)
    }

    /// Tries each change whole and then hunk by hunk, and keeps the results that are nearest to the new content.
    fn by_hunks(&self, items: &[(usize, &Item)]) -> Route {
        let start = self.start();
        let mut beam = vec![(self.distance(&start), start)];
        for &(index, item) in items {
            let open = item.hunks.iter().enumerate().filter(|(_, hunk)| !hunk.used);
            let open = open.filter_map(|(at, hunk)| Some(((index, at), hunk.change.as_ref()?)));
            let open: Vec<(Use, &Change)> =
                open.filter(|(_, change)| !matches!(change, Change::Rename { .. })).collect();
            for step in (open.len() > 1).then_some(&open[..]).into_iter().chain(open.chunks(1)) {
                if beam.iter().any(|(distance, _)| *distance == 0) {
                    break;
                }
                let (uses, changes): (Vec<Use>, Vec<&Change>) = step.iter().copied().unzip();
                let fresh = beam.iter().filter(|(_, route)| !uses.iter().any(|hunk| route.uses.contains(hunk)));
                let next = fresh.filter_map(|(_, route)| {
                    let reached = self.apply(route, &changes)?;
                    let known = beam.iter().any(|(_, other)| other.reached == reached);
                    (!known).then(|| Route { uses: [&route.uses[..], &uses].concat(), reached, blind: false })
                });
                let next: Vec<_> = next.map(|route| (self.distance(&route), route)).collect();
                beam.extend(next);
                beam.sort_by_key(|(distance, route)| (*distance, route.uses.len()));
                beam.truncate(BEAM);
            }
        }
        beam.swap_remove(0).1
    }

    fn apply(&self, route: &Route, changes: &[&Change]) -> Option<Option<FileData>> {
        let lf = [self.old, self.new].into_iter().flatten().all(|blob| !blob.data.bytes.contains(&b'\r'));
        fit::apply(route.reached.as_ref(), changes, lf)
    }

    /// Zero only on arrival. Otherwise it grows with the lines that one file has and the other lacks.
    fn distance(&self, route: &Route) -> usize {
        let (here, there) = (route.reached.as_ref(), data(self.new));
        let mut surplus: HashMap<&[u8], isize> = HashMap::new();
        for (file, weight) in [(here, 1), (there, -1)] {
            file.into_iter()
                .flat_map(|file| lines(&file.bytes))
                .for_each(|line| *surplus.entry(line).or_default() += weight);
        }
        let mode = |file: Option<&FileData>| file.map(|file| file.mode);
        let lines: usize = surplus.values().map(|count| count.unsigned_abs()).sum();
        lines + usize::from(mode(here) != mode(there)) + usize::from(here != there)
    }
}
