//! How members address each other. Each stream starts with the version and a [`Greeting`], and every frame that
//! comes back is a `Result` whose error is a [`PeerRefusal`].

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use openraft::raft::{TransferLeaderRequest, VoteRequest};
use rollcall_sdk::model::ClusterId;
use rollcall_sdk::{ConnectError, wire};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use super::MemberId;
use super::identity::{Addresses, Identity, Roster};
use super::network::{Network, Stream};
use super::types::{DiskId, Types, Vote};

pub(super) const PEER_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Greeting {
    /// None before the sender has founded its cluster.
    pub cluster: Option<ClusterId>,
    pub from: MemberId,
    pub disk: DiskId,
    pub to: MemberId,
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
}

#[derive(Serialize, Deserialize)]
pub(super) struct Introduction {
    pub member: MemberId,
    pub disk: DiskId,
    pub addresses: Addresses,
    pub roster: Option<Roster>,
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
    #[error("it knows this member by another disk")]
    UnrecordedDisk,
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

pub(super) struct Peers {
    /// None in a cluster of one.
    network: Option<Arc<dyn Network>>,
    member: MemberId,
    disk: DiskId,
    addresses: Addresses,
    seed: Option<Vec<u8>>,
    /// Set once it is on disk.
    pub roster: OnceLock<Roster>,
}

impl Peers {
    pub fn new(identity: &Identity, network: Option<Arc<dyn Network>>) -> Self {
        let record = &identity.record;
        let roster = record.roster.clone().map_or_else(OnceLock::new, OnceLock::from);
        let seed = identity.seed.clone();
        Peers { network, member: record.member, disk: record.disk, addresses: identity.addresses.clone(), seed, roster }
    }

    pub fn own_id(&self) -> MemberId {
        self.member
    }

    pub fn cluster(&self) -> ClusterId {
        self.roster.get().map(|roster| roster.cluster).unwrap_or_default()
    }

    pub fn members(&self) -> impl Iterator<Item = (MemberId, Option<&str>)> {
        let alone = self.addresses.is_empty().then_some((self.member, None));
        self.addresses.iter().map(|(id, address)| (*id, Some(address.as_str()))).chain(alone)
    }

    pub fn others(&self) -> impl Iterator<Item = (MemberId, &str)> {
        self.members().filter_map(|(id, address)| Some((id, address?)).filter(|_| id != self.member))
    }

    pub fn introduction(&self) -> Introduction {
        let Peers { member, disk, .. } = *self;
        let seed = self.seed.clone();
        Introduction { member, disk, addresses: self.addresses.clone(), roster: self.roster.get().cloned(), seed }
    }

    /// Whether the greeting is meant for this member, and comes from a recorded disk of this cluster.
    pub fn admit(&self, greeting: &Greeting) -> Result<(), PeerRefusal> {
        match self.roster.get() {
            None => Err(PeerRefusal::Starting),
            Some(roster) if greeting.cluster != Some(roster.cluster) => Err(PeerRefusal::OtherCluster(roster.cluster)),
            Some(roster) if !roster.records(greeting.from, greeting.disk) => Err(PeerRefusal::UnrecordedDisk),
            Some(_) if greeting.to != self.member => Err(PeerRefusal::OtherMember(self.member)),
            Some(_) => Ok(()),
        }
    }

    fn route(&self, member: MemberId) -> Option<(&dyn Network, &str)> {
        Some((self.network.as_deref()?, self.addresses.get(&member)?))
    }

    pub async fn open(&self, to: MemberId, purpose: Purpose) -> Result<Stream, PeerError> {
        let (network, address) = self.route(to).ok_or_else(|| PeerError::failed("it has no address"))?;
        let mut stream = network.open(address).await?;
        let cluster = self.roster.get().map(|roster| roster.cluster);
        let mut greeting = wire::frame(&PEER_VERSION);
        wire::encode_frame(&mut greeting, &Greeting { cluster, from: self.member, disk: self.disk, to, purpose });
        stream.writer.write_all(&greeting).await?;
        Ok(stream)
    }

    /// A request with one answer.
    pub async fn call<T: DeserializeOwned>(&self, to: MemberId, purpose: Purpose) -> Result<T, PeerError> {
        let mut stream = self.open(to, purpose).await?;
        stream.writer.shutdown().await?;
        Ok(stream.reader.next::<Result<T, PeerRefusal>>().await??)
    }

    pub async fn is_gone(&self, member: MemberId, patience: Duration) -> bool {
        let Some((network, address)) = self.route(member) else { return false };
        network.is_gone(address, patience).await
    }
}
