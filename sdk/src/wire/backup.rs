//! A backup's stream: a `Result` of a [`BackupSummary`], and then the file in pieces, the last of which is empty.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::{ClusterId, Path, Zxid};

/// What a backup says of itself. It is also stored in the file, so its form is a format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackupSummary {
    /// The cluster that it is a copy of.
    pub cluster: ClusterId,
    /// The `--id` of the member that had the data.
    pub member: u64,
    /// How sure it is to be current.
    pub source: BackupSource,
    /// When it was taken.
    pub taken: SystemTime,
    /// The last transaction in it.
    pub zxid: Zxid,
    /// How many nodes it holds. None is ephemeral.
    pub nodes: u64,
    /// The release that wrote it.
    pub version: String,
}

/// Where a backup came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackupSource {
    /// A member in touch with a quorum. It has every write that was acknowledged before it was asked for.
    Quorum,
    /// A member without a quorum. Acknowledged writes may be missing.
    Stale,
    /// A stopped member's data directory. Acknowledged writes may be missing.
    Directory,
}

/// Why a member gives no backup.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum BackupError {
    /// The server is secured, and the client is not an operator.
    #[error("a backup holds what ACLs protect, so it needs an operator's certificate")]
    NotOperator,
    /// The first node whose data or password hashes the ACLs hide from the client.
    #[error(
        "the ACL of {0:?} hides it, or its password hashes, from this client, and a backup is never partial; \
         name a user who may read and administer it with --digest"
    )]
    Hidden(Path),
    /// The member cannot tell whether it is current.
    #[error("the member has no quorum, so it may lack acknowledged writes; --allow-stale takes what it has")]
    NoQuorum,
    /// The member is sending as many backups as it may.
    #[error("the member is busy with other backups; try again later")]
    Busy,
}
