//! Makes text from an agent safe to show.

mod escape;
mod mask;

pub use escape::escape;
pub use mask::{mask, mask_secret_file};
