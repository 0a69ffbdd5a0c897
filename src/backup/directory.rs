//! Data directories that no server holds. Every call may block.

use std::path::Path;
use std::sync::Arc;

use rollcall_sdk::{BackupSource, BackupSummary};

use super::{BackupFault, BackupFile, Capture};
use crate::consensus::{self, Replica, Survey};
use crate::registry::Registry;
use crate::service::SharedCore;
use crate::state::State;
use crate::storage::{self, Disk, OsDisk, ReadOnlyDisk, StorageError};

/// What a sound data directory holds.
pub enum Directory {
    Member(Stopped),
    /// It has been restored from the backup with this checksum, and has not founded its cluster yet.
    Restored {
        checksum: Vec<u8>,
        state: State,
    },
}

/// A member, as of the end of its log.
pub struct Stopped {
    pub survey: Survey,
    pub state: State,
}

impl Directory {
    /// Checks every checksum, and changes nothing.
    pub async fn read(path: &Path) -> Result<Directory, BackupFault> {
        let disk: Arc<dyn Disk> = Arc::new(ReadOnlyDisk::open(path).map_err(|error| match error {
            StorageError::Locked { path } => BackupFault::InUse(path),
            other => other.into(),
        })?);
        let replica = SharedCore::new(Arc::<Registry>::default());
        let survey = consensus::survey(disk.clone(), replica.clone()).await?;
        match (survey, storage::read_seed(&disk)?) {
            (None | Some(Survey { term: None, .. }), Some(seed)) => {
                Ok(Directory::Restored { checksum: seed.meta().into(), state: seed.read_contents(State::read_image)? })
            }
            (Some(survey), _) => Ok(Directory::Member(Stopped { survey, state: replica.capture() })),
            (None, None) => Err(BackupFault::NoData(path.into())),
        }
    }
}

impl Stopped {
    /// None if it has never been part of a cluster.
    pub fn capture(self) -> Option<Capture> {
        let cluster = self.survey.cluster.filter(|_| self.survey.term.is_some())?;
        Some(Capture::new(self.state, cluster, self.survey.member, BackupSource::Directory))
    }
}

/// Makes an empty directory the start of a new cluster. It is not touched until all of the backup has been read.
pub fn restore(backup: &BackupFile, directory: &Path) -> Result<BackupSummary, BackupFault> {
    let (summary, state) = backup.read()?;
    let disk: Arc<dyn Disk> = Arc::new(OsDisk::open(directory)?);
    storage::write_seed(&disk, &backup.checksum, |output| state.into_seed().write_image(output))?;
    Ok(summary)
}
