//! setup, uninstall, doctor and installing.
