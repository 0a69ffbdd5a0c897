//! Durable storage of opaque bytes in one flat directory: a log, snapshots and small documents.

mod disk;
mod document;
mod error;
mod file;
mod format;
mod log;
#[cfg(test)]
mod memory_disk;
mod names;
mod os_disk;
mod read_only_disk;
mod room;
mod seed;
mod snapshot;

pub use disk::{Disk, DiskFile, Space, unblock};
pub use document::{read_document, write_document};
pub use error::StorageError;
pub use format::FORMAT_VERSION;
pub use log::{Done, Log};
pub use names::{holds_history, holds_log};
pub use os_disk::OsDisk;
pub use read_only_disk::ReadOnlyDisk;
pub use room::{check_room, is_full};
pub use seed::{discard_seed, read_seed, write_seed};
pub use snapshot::{IncomingSnapshot, SnapshotFile, Snapshots};
