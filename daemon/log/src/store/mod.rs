//! The log in its database.

mod index;
mod reader;
mod writer;

pub use reader::Reader;
pub use writer::Log;
