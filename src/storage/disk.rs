//! All that storage asks of the outside world, so that a simulator can stand in for it.

use std::io::{self, IoSlice};
use std::path::Path;
use std::sync::Arc;

/// A flat directory. Creations, renames and removals are durable only after [`Disk::sync_directory`].
pub trait Disk: Send + Sync + 'static {
    /// Where the directory is, for messages.
    fn path(&self) -> &Path;
    fn list(&self) -> io::Result<Vec<String>>;
    /// Creates a file, or empties the one that has this name.
    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    /// Atomically replaces any file named `to`.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync_directory(&self) -> io::Result<()>;
    fn space(&self) -> io::Result<Space>;
    /// Runs blocking work off the caller's thread. Jobs may run in any order, and at the same time.
    fn background(&self, job: Box<dyn FnOnce() + Send>);
}

/// In bytes.
#[derive(Clone, Copy, Default)]
pub struct Space {
    /// By the files in the directory.
    pub used: u64,
    pub free: u64,
}

/// An open file, which stays usable after it is renamed or removed. Changes are durable only after [`DiskFile::sync`].
pub trait DiskFile: Send + Sync + 'static {
    fn size(&self) -> io::Result<u64>;
    /// Fills the whole buffer, or fails.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    /// Writes all the parts, at or before the end of the file, and may use up the slices in doing so.
    fn write_at(&self, offset: u64, parts: &mut [IoSlice<'_>]) -> io::Result<()>;
    fn truncate(&self, size: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// Awaits a blocking job. Fails only if the job panics or the runtime shuts down first.
pub async fn unblock<T: Send + 'static>(
    disk: &Arc<dyn Disk>,
    job: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    disk.background(Box::new(move || drop(sender.send(job()))));
    receiver.await.map_err(|_| io::Error::other("the background job was abandoned"))
}
