//! The tree guard, saved work and roles.
