//! Follows a home folder that has moved, or was copied from another machine.

use std::path::Path;

use approvald_core::Home;
use approvald_core::settings::{Installed, Places, Service};
use approvald_core::situation::StateFile;
use approvald_schema::state::Shared;

use super::service::Manager;

/// Points each record whose folder is no longer there at the host's present one.
pub fn follow(installed: &mut Installed, home: &Home, user_home: &Path, places: &Places) {
    let is_left_behind = |file: &Path| !file.starts_with(user_home) && !file.parent().is_some_and(Path::exists);
    for record in installed.hosts.iter_mut().filter(|record| !record.managed && is_left_behind(&record.file)) {
        let Some(now) = places.target(record.host, false) else { continue };
        let files = record.created.iter_mut().chain(record.added.iter_mut().map(|added| &mut added.file));
        files.for_each(|file| *file = now.path.with_file_name(file.file_name().unwrap_or_default()));
        record.file = now.path;
    }
    installed.service = match &installed.service {
        Service::Systemd { unit } if is_left_behind(unit) => Manager::Systemd.service(home, user_home),
        Service::Launchd { plist } if is_left_behind(plist) => Manager::Launchd.service(home, user_home),
        service => service.clone(),
    };
}

/// Whether the daemon last ran while the home lay elsewhere. If it still runs, it guards the old places.
pub fn has_daemon_from_before(home: &Home) -> bool {
    let known = StateFile::shared(home).read::<Shared>().ok().flatten().and_then(|shared| shared.home);
    known.is_some_and(|known| home.dir().canonicalize().is_ok_and(|now| now != known))
}
