//! The numbered SQL that creates and upgrades approvald's database.

/// In order. A database's `user_version` is the number of these that it has had. A released one never changes.
pub const MIGRATIONS: &[&str] = &[include_str!("0001_log.sql"), include_str!("0002_indexes.sql")];

/// The same for a hub's PostgreSQL database, whose table `migrations` lists those that it has had.
pub const HUB_MIGRATIONS: &[&str] = &[include_str!("hub/0001_hub.sql")];
