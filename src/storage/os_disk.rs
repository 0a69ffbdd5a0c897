//! The real disk.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, IoSlice};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tokio::runtime::Handle;

use super::{Disk, DiskFile, Space, StorageError};

/// A directory of the operating system, locked until this value is dropped.
#[derive(Debug)]
pub struct OsDisk {
    path: PathBuf,
    /// Holds the lock: unlike a lock file, the directory cannot be tidied away under a running server.
    directory: File,
    runtime: Handle,
}

impl OsDisk {
    /// Creates the directory if need be, and locks it. Call this inside a tokio runtime.
    pub fn open(path: &Path) -> Result<OsDisk, StorageError> {
        let created = std::path::absolute(path).and_then(|absolute| create_durably(&absolute));
        created.map_err(|cause| StorageError::Io { action: "create the data directory", path: path.into(), cause })?;
        OsDisk::lock(path, File::try_lock)
    }

    pub(super) fn lock(path: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<OsDisk, StorageError> {
        let failed = |action, cause| StorageError::Io { action, path: path.to_owned(), cause };
        let runtime = Handle::try_current().map_err(|cause| failed("open", io::Error::other(cause)))?;
        let absolute = std::path::absolute(path).map_err(|cause| failed("find the data directory", cause))?;
        let directory = File::open(&absolute).map_err(|cause| failed("open the data directory", cause))?;
        match try_lock(&directory) {
            Ok(()) => Ok(OsDisk { path: absolute, directory, runtime }),
            Err(TryLockError::WouldBlock) => Err(StorageError::Locked { path: absolute }),
            Err(TryLockError::Error(cause)) => Err(failed("lock the data directory", cause)),
        }
    }

    fn open_file(&self, name: &str, create: bool) -> io::Result<File> {
        OpenOptions::new().read(true).write(true).create(create).truncate(create).mode(0o600).open(self.path.join(name))
    }
}

fn create_durably(path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|_| !path.is_dir()) else { return Ok(()) };
    create_durably(parent)?;
    // Recursive mode tolerates another process that creates the same directory.
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    File::open(parent)?.sync_all()
}

impl Disk for OsDisk {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(OsFile(self.open_file(name, true)?)))
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(OsFile(self.open_file(name, false)?)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.directory.sync_all()
    }

    fn space(&self) -> io::Result<Space> {
        let used = fs::read_dir(&self.path)?.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum();
        let system = rustix::fs::fstatvfs(&self.directory)?;
        Ok(Space { used, free: system.f_bavail.saturating_mul(system.f_frsize) })
    }

    fn background(&self, job: Box<dyn FnOnce() + Send>) {
        self.runtime.spawn_blocking(job);
    }
}

pub(super) struct OsFile(pub File);

impl DiskFile for OsFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }

    fn write_at(&self, mut offset: u64, mut parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        // Skips leading empty parts, whose write would look like a lack of progress.
        IoSlice::advance_slices(&mut parts, 0);
        while !parts.is_empty() {
            match rustix::io::pwritev(&self.0, parts, offset).map_err(io::Error::from) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => {
                    IoSlice::advance_slices(&mut parts, written);
                    offset += written as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.0.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[tokio::test]
    async fn creates_private_directories_and_admits_one_user_at_a_time() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("parent/data");
        let first = OsDisk::open(&path).unwrap();
        for created in [&path, &root.path().join("parent")] {
            assert_eq!(fs::metadata(created).unwrap().permissions().mode() & 0o777, 0o700);
        }
        let refusal = OsDisk::open(&path).unwrap_err().to_string();
        assert_eq!(refusal, format!("another process uses the data directory {}", path.display()));
        drop(first);
        assert!(OsDisk::open(&path).is_ok());
    }

    #[tokio::test]
    async fn refuses_a_path_that_is_a_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let refusal = OsDisk::open(file.path()).unwrap_err().to_string();
        assert!(refusal.starts_with(&format!("cannot create the data directory {}", file.path().display())));
    }
}
