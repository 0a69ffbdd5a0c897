//! What can go wrong in storage.

use std::io;
use std::path::PathBuf;

use super::FORMAT_VERSION;

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("another process uses the data directory {path}")]
    Locked { path: PathBuf },
    #[error("{path} has storage format {found}, but this version of Rollcall reads only format {FORMAT_VERSION}")]
    UnsupportedVersion { path: PathBuf, found: u32 },
    #[error("{path} is not empty: it holds {file}; restore into a new directory, or move this one away")]
    NotEmpty { path: PathBuf, file: String },
    #[error(
        "{path} is damaged: {problem}; never edit it: replace this member if the others have a quorum, or else \
         make a new cluster from a backup with `rollcall restore`"
    )]
    Damaged { path: PathBuf, problem: String },
    #[error("the snapshot received as {path} is damaged: {problem}; fetch it again, or use another copy")]
    BadSnapshotReceived { path: PathBuf, problem: String },
}

impl StorageError {
    /// For damage that the member can mend by itself.
    pub fn without_advice(&self) -> String {
        match self {
            StorageError::Damaged { path, problem } => format!("{} is damaged: {problem}", path.display()),
            other => other.to_string(),
        }
    }
}

impl From<StorageError> for io::Error {
    fn from(error: StorageError) -> Self {
        let kind = match &error {
            StorageError::Io { cause, .. } => cause.kind(),
            StorageError::Locked { .. } => io::ErrorKind::ResourceBusy,
            StorageError::NotEmpty { .. } => io::ErrorKind::DirectoryNotEmpty,
            StorageError::UnsupportedVersion { .. }
            | StorageError::Damaged { .. }
            | StorageError::BadSnapshotReceived { .. } => io::ErrorKind::InvalidData,
        };
        io::Error::new(kind, error)
    }
}
