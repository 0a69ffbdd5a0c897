//! Who a data directory is: which member, of which cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use rollcall_sdk::model::ClusterId;
use rollcall_sdk::wire::to_bytes;
use serde::{Deserialize, Serialize};

use super::membership::Seats;
use super::types::{DiskId, LogIndex, NodeId};
use super::{ConsensusError, MemberId};
use crate::storage::{self, Disk};

const DOCUMENT: &str = "identity";

/// Each member's address for other members.
pub type Addresses = BTreeMap<MemberId, String>;

/// A cluster, and the members that founded it. One that joined later knows of none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Roster {
    pub cluster: ClusterId,
    pub seats: Seats,
}

impl Roster {
    /// The id depends on the disks alone, so founders who have met the same disks agree on it without a vote.
    pub fn new(seats: Seats) -> Self {
        let disks: Vec<_> = seats.keys().collect();
        let hash = ring::digest::digest(&ring::digest::SHA256, &to_bytes(&disks));
        Roster { cluster: ClusterId(hash.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes)), seats }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub member: MemberId,
    pub disk: DiskId,
    secret: [u8; 32],
    /// Its last address for other members.
    address: Option<String>,
    /// None until it has founded a cluster, or been called on by one.
    pub roster: Option<Roster>,
    /// The entry that made it a member, once that is in its log. A directory without a log has then lost it.
    pub seated_at: Option<LogIndex>,
}

impl Record {
    /// None in a directory that no server has used.
    pub fn read(disk: &dyn Disk) -> Result<Option<Record>, ConsensusError> {
        let directory = disk.path().to_owned();
        let stored: Option<Record> = storage::read_document(disk, DOCUMENT)?;
        match (&stored, storage::holds_history(disk)?) {
            (None | Some(Record { roster: None, .. }), true) => {
                return Err(ConsensusError::Incomplete { directory, problem: "it has a log but no identity" });
            }
            // A snapshot is not enough: the votes are in the log.
            (Some(Record { seated_at: Some(_), .. }), _) if !storage::holds_log(disk)? => {
                return Err(ConsensusError::Incomplete { directory, problem: "its log is missing" });
            }
            _ => {}
        }
        Ok(stored)
    }
}

pub struct Identity {
    pub disk: Arc<dyn Disk>,
    pub(super) record: Record,
    /// The operator's `--cluster`; empty if there is none.
    pub(super) listed: Addresses,
    /// It must not found a cluster.
    pub(super) joins: bool,
    /// The checksum of the backup from which it is to found its cluster.
    pub(super) seed: Option<Vec<u8>>,
}

impl Identity {
    /// Reads the directory's identity, or makes one, and checks it against the operator's `--id`.
    /// Who the members are is as stored. A list may give them new addresses: it is their disks that identify them.
    pub fn open(
        disk: Arc<dyn Disk>,
        member: Option<MemberId>,
        listed: Addresses,
        joins: bool,
    ) -> Result<Self, ConsensusError> {
        let directory = disk.path().to_owned();
        let stored = Record::read(&*disk)?;
        let is_new = stored.is_none();
        let mut record = match (stored, member) {
            (Some(Record { member: stored, .. }), Some(given)) if stored != given => {
                return Err(ConsensusError::OtherMember { directory, stored, given });
            }
            (Some(record), _) => record,
            (None, _) => {
                let (member, id) = (member.unwrap_or(MemberId(1)), DiskId(rand::random()));
                Record { member, disk: id, secret: rand::random(), address: None, roster: None, seated_at: None }
            }
        };
        // Only a cluster can have come to rely on an earlier address.
        let earlier = record.address.clone().filter(|_| record.roster.is_some());
        let address = listed.get(&record.member).cloned().or(earlier);
        if is_new || address != record.address {
            record.address = address;
            storage::write_document(&*disk, DOCUMENT, &record)?;
        }
        let seed = storage::read_seed(&disk)?.map(|seed| seed.meta().into());
        Ok(Identity { disk, record, listed, joins, seed })
    }

    pub fn member(&self) -> MemberId {
        self.record.member
    }

    pub(super) fn node(&self) -> NodeId {
        NodeId { member: self.record.member, disk: self.record.disk }
    }

    /// Where this member listens for other members; none for a server that runs alone.
    pub fn peer_address(&self) -> Option<&str> {
        self.record.address.as_deref()
    }

    /// Random bytes that never leave this member, for keys that must survive a restart.
    pub fn secret(&self) -> &[u8] {
        &self.record.secret
    }

    pub(super) async fn update(&mut self, edit: impl FnOnce(&mut Record)) -> Result<(), ConsensusError> {
        edit(&mut self.record);
        let (disk, record) = (self.disk.clone(), self.record.clone());
        let written = storage::unblock(&self.disk, move || storage::write_document(&*disk, DOCUMENT, &record)).await;
        Ok(written.map_err(ConsensusError::stopped)??)
    }
}
