use std::io;
use std::path::{Path, PathBuf};

use super::file::FORMAT_VERSION;
use crate::consensus::ConsensusError;
use crate::storage::StorageError;

/// Why a backup cannot be written or read, or a directory not be examined.
#[derive(Debug, thiserror::Error)]
pub enum BackupFault {
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{0} is not a Rollcall backup")]
    NotABackup(PathBuf),
    #[error(
        "{path} has backup format {found}, but this version of Rollcall reads only format {FORMAT_VERSION}; \
         use the release that wrote it"
    )]
    UnsupportedVersion { path: PathBuf, found: u32 },
    #[error("the backup {path} is damaged: {problem}; use another copy, or take a new backup")]
    Damaged { path: PathBuf, problem: String },
    #[error("{0} exists; choose another name, or replace it with --overwrite")]
    Exists(PathBuf),
    #[error("{0} is not a regular file; name one, or - for standard output")]
    NotAFile(PathBuf),
    #[error("a backup is not for a terminal; name a file, or use a pipe")]
    Terminal,
    #[error("interrupted; the backup is not complete")]
    Interrupted,
    #[error("a server holds {0}; stop it first, or ask it with `rollcall cluster status` or `rollcall backup FILE`")]
    InUse(PathBuf),
    #[error("{0} holds no data of a cluster")]
    NoData(PathBuf),
    #[error(
        "the last record of {0} is torn or damaged; start the server, which cuts it off and gets it again from \
         the leader, if there is one"
    )]
    Torn(PathBuf),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Consensus(#[from] ConsensusError),
}

impl BackupFault {
    pub(super) fn io(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| BackupFault::Io { action, path: path.into(), cause }
    }
}
