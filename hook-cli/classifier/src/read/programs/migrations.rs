//! Whether a tool that changes a database's schema is pointed at one beyond this machine.

use approvald_schema::effect::Hazard::Publish;

use super::network::{host_of, is_local};
use crate::read::args::{Args, is_any};
use crate::read::dotenv;
use crate::read::holes::is_known;
use crate::read::run::Run;

const ADDRESS_NAMES: &str = "*DATABASE_UR[LI]|*DB_UR[LI]|DIRECT_URL|POSTGRES*_URL|MYSQL_URL|MONGO*_UR[LI]|*_DBSTRING|\
                             FLYWAY_URL|DB_HOST|DATABASE_HOST|PGHOST|POSTGRES_HOST|MYSQL_HOST";
const STAGE_NAMES: &str = "RAILS_ENV|RACK_ENV|NODE_ENV|APP_ENV|MIX_ENV|DJANGO_SETTINGS_MODULE";
const LIVE_STAGES: &str = "prod|production|staging|*.prod|*.production";

/// Applies migrations, which is routine unless the command names a database elsewhere.
pub fn migrate(run: &mut Run, args: &Args) {
    run.opaque();
    if let Some(database) = named_remote(run, args) {
        run.act(Publish, format!("changes the schema of {database}"));
    }
}

/// Makes the database match the schema with no migration to review, so the project's own settings count too.
pub fn push_schema(run: &mut Run, args: &Args) {
    migrate(run, args);
    let is_remote = |name: &str, value: &str| is_any(ADDRESS_NAMES, name) && is_remote(value);
    let is_overridden = run.world.variables.keys().any(|name| is_any(ADDRESS_NAMES, name));
    let mut files = run.shell.dotenvs.iter().cloned().chain(run.locate(".env")).filter(|_| !is_overridden);
    if files.any(|file| dotenv::sets(run.shell.disk.real, &file, is_remote)) {
        run.act(Publish, "changes the schema of the remote database that the project's dotenv file names");
    }
}

fn named_remote(run: &Run, args: &Args) -> Option<String> {
    let set = |names: &'static str| {
        let named = run.world.variables.keys().filter(move |name| is_any(names, name));
        named.filter_map(|name| run.world.get(name))
    };
    let in_words = run.arguments().iter().filter(|word| word.contains("://"));
    let in_words = in_words.map(|word| {
        if word.starts_with('-') { word.split_once('=').map_or(word.as_str(), |pair| pair.1) } else { word }
    });
    for address in set(ADDRESS_NAMES).chain(in_words) {
        if is_remote(address) {
            return Some(format!("the database at {}", run.show(host_of(address))));
        } else if !is_known(address) && is_any("*PROD*|*STAG*", &run.show(address)) {
            return Some(format!("the database in {}", run.show(host_of(address))));
        }
    }
    let mut stages = set(STAGE_NAMES).chain(args.values("-e|--env|--environment"));
    stages.find(|stage| is_any(LIVE_STAGES, stage)).map(|stage| format!("the database of {}", run.show(stage)))
}

/// A name with no dot is a container's, or this machine's.
fn is_remote(address: &str) -> bool {
    let host = host_of(address);
    let is_file = is_any("file:*|sqlite*", address);
    !is_file && host.contains('.') && !is_local(address) && !is_any("host.docker.internal|*.test|127.*", host)
}
