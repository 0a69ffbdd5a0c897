use std::io;
use std::path::PathBuf;

use rollcall_sdk::model::ClusterId;

use super::MemberId;
use crate::state::Level;
use crate::storage::{self, StorageError};

/// Why a member cannot start, or cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum ConsensusError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("the data directory {} belongs to member {stored}, not to member {given}", directory.display())]
    OtherMember { directory: PathBuf, stored: MemberId, given: MemberId },
    #[error(
        "the data directory {} belongs to cluster {own}, but the other members are cluster {theirs}",
        directory.display()
    )]
    OtherCluster { directory: PathBuf, own: ClusterId, theirs: ClusterId },
    #[error(
        "cluster {cluster} knows member {member} by another disk: {} is new or was wiped, and a member that has \
         forgotten its votes cannot take part; to rejoin, run `rollcall cluster remove {member}`, start this server \
         again with --join, and run `rollcall cluster add {member} {address}{flag}`",
        directory.display()
    )]
    UnrecordedDisk { directory: PathBuf, cluster: ClusterId, member: MemberId, address: String, flag: &'static str },
    #[error(
        "cluster {cluster} knows member {member} by another disk, and this server has founded a second cluster in {}; \
         to rejoin, run `rollcall cluster remove {member}`, empty that directory, start this server with --join, and \
         run `rollcall cluster add {member} {address}`",
        directory.display()
    )]
    Claimed { directory: PathBuf, cluster: ClusterId, member: MemberId, address: String },
    #[error(
        "member {member} was removed from cluster {cluster}; to rejoin, empty {}, start this server with --join, and \
         run `rollcall cluster add {member} {address}`",
        directory.display()
    )]
    Removed { directory: PathBuf, cluster: ClusterId, member: MemberId, address: String },
    #[error(
        "the leader has lost writes that this member has applied; to rejoin, run `rollcall cluster remove {member}`, \
         empty the data directory, start this server with --join, and add it again"
    )]
    Contradicted { member: MemberId },
    #[error("this release applies commands up to level {own}, and the cluster is at level {needed}; run a later one")]
    TooOld { own: Level, needed: Level },
    #[error("the data directory {} is incomplete or mixed up: {problem}; restore all of it from one copy", directory.display())]
    Incomplete { directory: PathBuf, problem: &'static str },
    #[error(
        "member {member} at {address} was started differently ({difference}); give every member the same --cluster and its own --id"
    )]
    Disagreement { member: MemberId, address: String, difference: String },
    #[error(
        "cannot found a cluster with member {member}: {difference}; restore the same backup into an empty data \
         directory for every member"
    )]
    OtherSeed { member: MemberId, difference: &'static str },
    #[error("the data directory {} is of a later release; use that release to read it", directory.display())]
    NewerData { directory: PathBuf },
    #[error("{0}")]
    Disk(io::Error),
    #[error("consensus has stopped: {0}")]
    Stopped(String),
}

impl ConsensusError {
    /// Whether the member can be started again as soon as there is space.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Disk(cause) | Self::Storage(StorageError::Io { cause, .. }) if storage::is_full(cause))
    }

    pub(super) fn stopped(reason: impl ToString) -> Self {
        ConsensusError::Stopped(reason.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
