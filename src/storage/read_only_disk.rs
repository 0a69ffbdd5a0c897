//! A view of the real disk that cannot change it.

use std::fs::File;
use std::io::{self, IoSlice};
use std::path::Path;

use super::os_disk::OsFile;
use super::{Disk, DiskFile, OsDisk, Space, StorageError};

/// Files are opened on it as at a start, but their tidying has no effect, and any other write fails.
pub struct ReadOnlyDisk(OsDisk);

impl ReadOnlyDisk {
    /// Fails if a server holds the directory, and keeps servers out. Call this inside a tokio runtime.
    pub fn open(path: &Path) -> Result<ReadOnlyDisk, StorageError> {
        OsDisk::lock(path, File::try_lock_shared).map(ReadOnlyDisk)
    }
}

fn refuse<T>() -> io::Result<T> {
    Err(io::ErrorKind::ReadOnlyFilesystem.into())
}

impl Disk for ReadOnlyDisk {
    fn path(&self) -> &Path {
        self.0.path()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.0.list()
    }

    fn create(&self, _name: &str) -> io::Result<Box<dyn DiskFile>> {
        refuse()
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(ReadOnlyFile(OsFile(File::open(self.path().join(name))?))))
    }

    fn rename(&self, _from: &str, _to: &str) -> io::Result<()> {
        refuse()
    }

    fn remove(&self, _name: &str) -> io::Result<()> {
        Ok(())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn space(&self) -> io::Result<Space> {
        self.0.space()
    }

    fn background(&self, job: Box<dyn FnOnce() + Send>) {
        self.0.background(job);
    }
}

struct ReadOnlyFile(OsFile);

impl DiskFile for ReadOnlyFile {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_at(offset, buffer)
    }

    fn write_at(&self, _offset: u64, _parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        refuse()
    }

    fn truncate(&self, _size: u64) -> io::Result<()> {
        refuse()
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}
