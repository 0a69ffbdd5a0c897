//! Backup files, and the tools that work on a data directory with no server. `docs/backup.md` is the manual.

mod destination;
mod directory;
mod error;
mod file;

pub use destination::Destination;
pub use directory::{Directory, Stopped, restore};
pub use error::BackupFault;
pub use file::{BackupFile, Capture};
