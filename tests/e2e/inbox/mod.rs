//! The inbox and pairing.
