//! How members address each other. Each stream starts with the version and a [`Greeting`], and every frame that
//! comes back is a `Result` whose error is a [`PeerRefusal`].

use std::io;

use bytes::Bytes;
use openraft::raft::{TransferLeaderRequest, VoteRequest};
use rollcall_sdk::ConnectError;
use rollcall_sdk::model::ClusterId;
use serde::{Deserialize, Serialize};

use super::changes::Attempt;
use super::identity::{Addresses, Roster};
use super::types::{LogId, NodeId, Seat, Types, Vote};
use super::{MemberId, Membership};

pub(super) const PEER_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Greeting {
    /// None before the sender has a cluster.
    pub cluster: Option<ClusterId>,
    pub from: NodeId,
    /// The last membership in the sender's log.
    pub membership: Option<LogId>,
    /// None if the sender expects nobody in particular.
    pub to: Option<NodeId>,
    pub purpose: Purpose,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Purpose {
    /// Answered with an [`Introduction`], even to a stranger.
    Introduce,
    /// Append requests follow.
    Append,
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    TransferLeader(TransferLeaderRequest<Types>),
    /// The snapshot file follows in pieces, the last of which is empty.
    Snapshot(Vote),
    /// Batches follow, and are not answered.
    Propose,
    Ask(Bytes),
    /// The sender's addresses and level, for the leader to record.
    Restate(Seat),
    /// The leader takes the next step of an operator's change.
    Change(Attempt),
    /// Answered with how far the log reaches, for a member that doubts its own.
    Reach,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Introduction {
    pub node: NodeId,
    pub seat: Seat,
    /// Its `--cluster`.
    pub listed: Addresses,
    /// None before it has a cluster.
    pub roster: Option<Roster>,
    /// It founds no cluster, and waits to be added to one.
    pub is_joining: bool,
    /// It runs, and has applied a membership that includes it.
    pub is_seated: bool,
    /// It has had a seat in this run or an earlier one, even if it is still loading.
    pub was_seated: bool,
    /// The last membership that it has applied.
    pub applied: Membership,
    /// The checksum of the backup that it was restored from.
    pub seed: Option<Vec<u8>>,
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum PeerRefusal {
    #[error("it speaks version {0} of the members' protocol, not {PEER_VERSION}")]
    Version(u32),
    #[error("it is still starting")]
    Starting,
    #[error("it belongs to cluster {0}")]
    OtherCluster(ClusterId),
    #[error("it is member {0}")]
    OtherMember(MemberId),
    #[error("its disk is not the one on record; if it was wiped, remove the member and add it again")]
    OtherDisk,
    #[error("it does not count this one as a member")]
    NotAMember,
    #[error("it has lost the end of its log, and cannot judge a candidate yet")]
    InDoubt,
    #[error("it failed: {0}")]
    Failed(String),
}

#[derive(Debug, thiserror::Error)]
pub enum PeerError {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Refused(#[from] PeerRefusal),
}

impl PeerError {
    pub(super) fn failed(reason: impl ToString) -> Self {
        PeerRefusal::Failed(reason.to_string()).into()
    }
}
