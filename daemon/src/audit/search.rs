//! Looks for logged hunks that lead from a file's old content to its new content.

use std::collections::HashMap;

use approvald_schema::hunk::{Change, FileData, Lines, Mode};

use super::evidence::Item;
use super::fit::{self, Side, lines, side_of};
use super::history::{Blob, Versions, data};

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

impl Versions {
    /// `items` are in the order in which they were logged. What a person signed is preferred to the daemon's word.
    pub fn best(&self, items: &[(usize, &Item)]) -> Route {
        let signed: Vec<_> = items.iter().copied().filter(|(_, item)| item.account.signed).collect();
        let route = self.among(&signed);
        if self.arrives(&route) || signed.len() == items.len() { route } else { self.among(items) }
    }

    pub fn arrives(&self, route: &Route) -> bool {
        route.reached.as_ref() == data(&self.new)
    }

    fn among(&self, items: &[(usize, &Item)]) -> Route {
        self.by_blobs(items).or_else(|| self.by_undoing(items)).unwrap_or_else(|| self.by_hunks(items))
    }

    fn start(&self) -> Route {
        Route { uses: Vec::new(), reached: data(&self.old).cloned(), blind: false }
    }

    /// A chain of whole changes, each from the blob at which the last one ended. The hunks are what a person saw, so
    /// as long as they are known they must bear the ids out.
    fn by_blobs(&self, items: &[(usize, &Item)]) -> Option<Route> {
        let id = |blob: &Option<Blob>| blob.as_ref().map(|blob| blob.id.clone());
        let mut routes = HashMap::from([(id(&self.old), self.start())]);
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
        let mut route = routes.remove(&id(&self.new))?;
        // A blob id says nothing of the mode.
        let same_mode = match (data(&self.old), data(&self.new)) {
            (Some(old), Some(new)) => old.mode == new.mode,
            (_, new) => new.is_none_or(|new| new.mode != Mode::SYMLINK),
        };
        if route.blind && same_mode {
            route.reached = data(&self.new).cloned();
        }
        self.arrives(&route).then_some(route)
    }

    /// Takes changes back from the new content, newest first, until both sides of the conflict are there again. The
    /// hunks of a resolution were cut from a file with markers, whose labels and style are not known.
    fn by_undoing(&self, items: &[(usize, &Item)]) -> Option<Route> {
        let sides =
            |file: &FileData| Some((side_of(&file.bytes, Side::Ours)?, side_of(&file.bytes, Side::Theirs)?, file.mode));
        let conflict = sides(self.conflict.as_ref()?)?;
        let undo = |route: &Route, item: &Item| {
            let undoing = item.hunks.iter().map(|hunk| match hunk.change.clone().filter(|_| !hunk.used)? {
                Change::Lines(lines) => {
                    Some(Change::Lines(Lines { removed: lines.added, added: lines.removed, ..lines }))
                }
                _ => None,
            });
            self.apply(route, &undoing.collect::<Option<Vec<_>>>()?.iter().collect::<Vec<_>>())?
        };
        let end = Route { reached: data(&self.new).cloned(), ..self.start() };
        let mut lasts = items.iter().enumerate().rev().filter(|(_, (_, item))| undo(&end, item).is_some());
        lasts.find_map(|(last, _)| {
            let mut route = end.clone();
            for &(index, item) in items[..=last].iter().rev() {
                let Some(earlier) = undo(&route, item) else { continue };
                route.uses.splice(..0, (0..item.hunks.len()).map(|hunk| (index, hunk)));
                if sides(&earlier).as_ref() == Some(&conflict) {
                    return Some(Route { uses: route.uses, ..end.clone() });
                }
                route.reached = Some(earlier);
            }
            None
        })
    }

    /// Goes through the changes for as long as that brings it nearer to the new content, since they need not have been
    /// made in the order in which they were asked for.
    fn by_hunks(&self, items: &[(usize, &Item)]) -> Route {
        let start = self.start();
        let mut beam = vec![(self.distance(&start), start)];
        loop {
            let nearest = beam[0].0;
            self.try_each(items, &mut beam);
            if beam[0].0 == 0 || beam[0].0 == nearest {
                break;
            }
        }
        let nearest = beam.swap_remove(0).1;
        if self.arrives(&nearest) { nearest } else { self.in_order(items, nearest) }
    }

    /// Tries each change whole and then hunk by hunk. `beam` keeps the nearest results, each with its distance.
    fn try_each(&self, items: &[(usize, &Item)], beam: &mut Vec<(usize, Route)>) {
        for &(index, item) in items {
            let open = unused(index, item);
            for step in (open.len() > 1).then_some(&open[..]).into_iter().chain(open.chunks(1)) {
                if beam[0].0 == 0 {
                    return;
                }
                let next = beam.iter().filter_map(|(_, route)| self.extend(route, step));
                let next = next.filter(|next| beam.iter().all(|(_, known)| known.reached != next.reached));
                let next: Vec<_> = next.map(|route| (self.distance(&route), route)).collect();
                beam.extend(next);
                beam.sort_by_key(|(distance, route)| (*distance, route.uses.len()));
                beam.truncate(BEAM);
            }
        }
    }

    /// Makes each change whole, after the one at whose blob it began. Edits that are squashed and rebased may lead
    /// away from the new content before they reach it, and a search for what is nearest loses them.
    fn in_order(&self, items: &[(usize, &Item)], mut nearest: Route) -> Route {
        let (start, mut last, mut ends) = (self.start(), self.start(), HashMap::new());
        for &(index, item) in items {
            let step = unused(index, item);
            let froms = ends.get(&item.facts.before).map_or_else(|| vec![&start, &last], |from| vec![from]);
            let routes = froms.into_iter().filter_map(|from| self.extend(from, &step));
            let Some(route) = routes.min_by_key(|route| self.distance(route)) else { continue };
            if self.distance(&route) < self.distance(&nearest) {
                nearest = route.clone();
            }
            ends.insert(&item.facts.after, route.clone());
            last = route;
        }
        nearest
    }

    /// `route` with all of `step` made, if there is any, it fits, and the route has used none of it.
    fn extend(&self, route: &Route, step: &[(Use, &Change)]) -> Option<Route> {
        let (uses, changes): (Vec<Use>, Vec<&Change>) = step.iter().copied().unzip();
        if uses.is_empty() || uses.iter().any(|hunk| route.uses.contains(hunk)) {
            return None;
        }
        Some(Route { reached: self.apply(route, &changes)?, uses: [&route.uses[..], &uses].concat(), blind: false })
    }

    fn apply(&self, route: &Route, changes: &[&Change]) -> Option<Option<FileData>> {
        let lf = [&self.old, &self.new].into_iter().flatten().all(|blob| !blob.data.bytes.contains(&b'\r'));
        fit::apply(route.reached.as_ref(), changes, lf)
    }

    /// Zero only on arrival. Otherwise it grows with the lines that one file has and the other lacks.
    fn distance(&self, route: &Route) -> usize {
        let (here, there) = (route.reached.as_ref(), data(&self.new));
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

/// The hunks of an item that can still change a file's content or mode.
fn unused(index: usize, item: &Item) -> Vec<(Use, &Change)> {
    let open = item.hunks.iter().enumerate().filter(|(_, hunk)| !hunk.used);
    let open = open.filter_map(|(at, hunk)| Some(((index, at), hunk.change.as_ref()?)));
    open.filter(|(_, change)| !matches!(change, Change::Rename { .. })).collect()
}
