//! The notifiers and the second opinion.
