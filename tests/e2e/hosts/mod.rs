//! The hook under each host.
