use std::path::PathBuf;

use rollcall_sdk::model::ClusterId;

use super::MemberId;
use crate::storage::StorageError;

/// Why a member cannot start, or cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum ConsensusError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("the data directory {} belongs to member {stored}, not to member {given}", directory.display())]
    OtherMember { directory: PathBuf, stored: MemberId, given: MemberId },
    #[error(
        "the data directory {} belongs to {stored}, but --cluster lists {given}; use another --data-dir for a new cluster",
        directory.display()
    )]
    OtherMembers { directory: PathBuf, stored: String, given: String },
    #[error(
        "the data directory {} belongs to cluster {own}, but the other members are cluster {theirs}",
        directory.display()
    )]
    OtherCluster { directory: PathBuf, own: ClusterId, theirs: ClusterId },
    #[error(
        "cluster {cluster} knows member {member} by another disk: {} is new or was wiped, and a member that has \
         forgotten its votes cannot take part; start it on its original data directory",
        directory.display()
    )]
    UnrecordedDisk { directory: PathBuf, cluster: ClusterId, member: MemberId },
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
    #[error("consensus has stopped: {0}")]
    Stopped(String),
}

impl ConsensusError {
    pub(super) fn stopped(reason: impl ToString) -> Self {
        ConsensusError::Stopped(reason.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
