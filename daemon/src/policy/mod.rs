//! The policy in force, and what the hook is told of it.
