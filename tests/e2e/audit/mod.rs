//! The log's commands, and audit.
