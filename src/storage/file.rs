//! Disk operations whose errors name the file.

use std::io::{self, IoSlice};
use std::path::PathBuf;

use parking_lot::Mutex;

use super::{Disk, DiskFile, StorageError};

pub struct NamedFile {
    path: Mutex<PathBuf>,
    handle: Box<dyn DiskFile>,
}

impl NamedFile {
    pub fn create(disk: &dyn Disk, name: &str) -> Result<Self, StorageError> {
        let handle = disk.create(name).map_err(|cause| failed(disk, "create", name, cause))?;
        Ok(Self { path: Mutex::new(disk.path().join(name)), handle })
    }

    pub fn open(disk: &dyn Disk, name: &str) -> Result<Self, StorageError> {
        let handle = disk.open(name).map_err(|cause| failed(disk, "open", name, cause))?;
        Ok(Self { path: Mutex::new(disk.path().join(name)), handle })
    }

    pub fn open_if_present(disk: &dyn Disk, name: &str) -> Result<Option<Self>, StorageError> {
        match Self::open(disk, name) {
            Err(StorageError::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.path.lock().clone()
    }

    pub fn name(&self) -> String {
        self.path.lock().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn size(&self) -> Result<u64, StorageError> {
        self.handle.size().map_err(|cause| self.failed("measure", cause))
    }

    pub fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>, StorageError> {
        let mut buffer = vec![0; length];
        self.read_into(offset, &mut buffer)?;
        Ok(buffer)
    }

    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> Result<(), StorageError> {
        self.handle.read_at(offset, buffer).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => self.damaged("it ends too early"),
            _ => self.failed("read", cause),
        })
    }

    pub fn append(&self, parts: &mut [IoSlice<'_>]) -> Result<(), StorageError> {
        self.write_at(self.size()?, parts)
    }

    pub fn write_at(&self, offset: u64, parts: &mut [IoSlice<'_>]) -> Result<(), StorageError> {
        self.handle.write_at(offset, parts).map_err(|cause| self.failed("write", cause))
    }

    pub fn truncate(&self, size: u64) -> Result<(), StorageError> {
        self.handle.truncate(size).map_err(|cause| self.failed("truncate", cause))
    }

    pub fn sync(&self) -> Result<(), StorageError> {
        self.handle.sync().map_err(|cause| self.failed("sync", cause))
    }

    pub fn rename_durably(&self, disk: &dyn Disk, name: &str) -> Result<(), StorageError> {
        disk.rename(&self.name(), name).map_err(|cause| self.failed("rename", cause))?;
        *self.path.lock() = disk.path().join(name);
        sync_directory(disk)
    }

    pub fn failed(&self, action: &'static str, cause: io::Error) -> StorageError {
        StorageError::Io { action, path: self.path(), cause }
    }

    pub fn damaged(&self, problem: impl Into<String>) -> StorageError {
        StorageError::Damaged { path: self.path(), problem: problem.into() }
    }
}

pub fn list(disk: &dyn Disk) -> Result<Vec<String>, StorageError> {
    disk.list().map_err(|cause| failed(disk, "list", "", cause))
}

pub fn sync_directory(disk: &dyn Disk) -> Result<(), StorageError> {
    disk.sync_directory().map_err(|cause| failed(disk, "sync", "", cause))
}

/// Removes a file that nothing needs. A failure only wastes space, and the next start tries again.
pub fn discard(disk: &dyn Disk, name: &str) {
    match disk.remove(name) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            tracing::warn!("{}", failed(disk, "remove", name, cause));
        }
        _ => {}
    }
}

pub fn missing(disk: &dyn Disk, name: &str) -> StorageError {
    StorageError::Damaged { path: disk.path().to_owned(), problem: format!("the file {name} is missing") }
}

fn failed(disk: &dyn Disk, action: &'static str, name: &str, cause: io::Error) -> StorageError {
    StorageError::Io { action, path: disk.path().join(name), cause }
}
