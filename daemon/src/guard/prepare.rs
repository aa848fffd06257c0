//! Gets a site's tree ready for a window, without keeping its call waiting for a large workspace.

use anyhow::Result;
use approvald_schema::effect::Hazard;

use super::services::Services;
use super::tree::Tree;
use super::window::Window;

/// How many names the first call in a workspace waits for. The rest are scanned while it runs.
pub const FIRST_LOOK: usize = 1200;

/// Makes sure that the site guards its part of all that the window answers for.
pub fn prepare(services: &Services, tree: &mut Tree, window: &Window) -> Result<()> {
    if tree.territory.is_home() {
        guard_home(services, tree, window)?;
    } else {
        window.ground.areas.iter().try_for_each(|area| tree.guard(&area.top, &area.patterns, area.whole))?;
    }
    tree.advance(FIRST_LOOK)?;
    window.assessment.paths().try_for_each(|path| tree.advance_to(path))?;
    for path in &window.ground.named {
        // What lies in none of the window's repositories falls to the home.
        let owner = services.territories.owner(path).filter(|owner| window.sites.contains(owner));
        if owner.map_or(tree.territory.is_home(), |owner| owner == tree.territory.site) {
            let top = tree.top_of(path).to_owned();
            tree.guard_path(path, &top)?;
        }
    }
    if let Some(shown) = &window.approval.shown {
        let deleted = shown.deletes().flat_map(|top| tree.known_below(top));
        deleted.for_each(|(path, known)| shown.note_deleted(path, known.version.digest));
    }
    if window.has_hazard(Hazard::GitStash) && !tree.territory.is_home() {
        for area in window.ground.areas.iter().filter(|area| tree.territory.owns(&area.top)) {
            let stashes = services.worktrees.stashes(&area.top)?;
            window.stashes.lock().extend(stashes);
        }
    }
    Ok(())
}

fn guard_home(services: &Services, tree: &mut Tree, window: &Window) -> Result<()> {
    for area in &window.ground.areas {
        services.territories.wish_patterns(&area.top, &area.patterns);
    }
    if !window.situation.has_workspace() {
        let home = services.worktrees.user_home();
        services.territories.wish_patterns(home, &window.situation.guarded_patterns(home));
    }
    tree.grant_wishes()?;
    tree.note_home_used()
}
