//! The tree guard: accounts for every change to a guarded file.
