use std::fmt;

use bytes::Bytes;
use openraft::type_config::alias;
use serde::{Deserialize, Serialize};

use super::machine::Machine;
use crate::state::Level;

openraft::declare_raft_types!(pub Types: D = Stamped, R = (), NodeId = NodeId, Node = Seat);

pub type Raft = openraft::Raft<Types, Machine>;
pub type Entry = alias::EntryOf<Types>;
pub type LogId = alias::LogIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;
pub type SnapshotMeta = alias::SnapshotMetaOf<Types>;
pub type Snapshot = alias::SnapshotOf<Types, crate::storage::SnapshotFile>;
type LeaderId = alias::CommittedLeaderIdOf<Types>;

/// A member's `--id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MemberId(pub u64);

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Random, and made with the data directory, so that a wiped member is not taken for its former self.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DiskId(pub u64);

/// Who a member is to Raft. With the disk in it, a member that returns under its old id is another node, and does not
/// take the old memberships in the log for its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId {
    pub member: MemberId,
    pub disk: DiskId,
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.member.fmt(f)
    }
}

#[cfg(test)]
impl From<u64> for NodeId {
    fn from(number: u64) -> Self {
        NodeId { member: MemberId(number), disk: DiskId(number) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LogIndex(pub u64);

/// What the membership records of one member.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    /// Where other members reach it; none for a server that runs alone.
    pub address: Option<String>,
    pub client_address: String,
    pub level: Level,
    /// Tells an observer from a member that is still joining. The operator sets it, and the member all the rest.
    pub observes: bool,
}

impl Seat {
    pub(super) fn in_place_of(&self, recorded: &Seat) -> Seat {
        Seat { observes: recorded.observes, ..self.clone() }
    }
}

/// One leader's time in office. Later terms are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    pub number: u64,
    pub leader: NodeId,
}

impl Term {
    pub(super) fn from_raft(leader: &LeaderId) -> Self {
        Term { number: leader.term, leader: leader.node_id }
    }

    pub(super) fn to_raft(self) -> LeaderId {
        LeaderId { term: self.number, node_id: self.leader }
    }
}

/// A log entry's payload: one batch, and the leader's time when it arrived.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stamped {
    pub time: i64,
    pub batch: Bytes,
}

impl fmt::Display for Stamped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at {}", self.batch.len(), self.time)
    }
}

/// Batches hold secrets, so they stay out of logs.
impl fmt::Debug for Stamped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
