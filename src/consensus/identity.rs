//! Who a data directory is: which member, of which cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use rollcall_sdk::model::ClusterId;
use rollcall_sdk::wire::to_bytes;
use serde::{Deserialize, Serialize};

use super::types::{DiskId, Seat};
use super::{ConsensusError, MemberId};
use crate::storage::{self, Disk};

pub(super) const DOCUMENT: &str = "identity";

/// Each member's address for other members.
pub type Addresses = BTreeMap<MemberId, String>;

/// The members that founded a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Roster {
    pub cluster: ClusterId,
    pub seats: BTreeMap<MemberId, Seat>,
}

impl Roster {
    /// The id depends on the disks alone, so founders who have met the same disks agree on it without a vote.
    pub fn new(seats: BTreeMap<MemberId, Seat>) -> Self {
        let disks: Vec<_> = seats.iter().map(|(id, seat)| (id, seat.disk)).collect();
        let hash = ring::digest::digest(&ring::digest::SHA256, &to_bytes(&disks));
        Roster { cluster: ClusterId(hash.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes)), seats }
    }

    pub fn records(&self, member: MemberId, disk: DiskId) -> bool {
        self.seats.get(&member).is_some_and(|seat| seat.disk == disk)
    }

    fn addresses(&self) -> Addresses {
        self.seats.iter().filter_map(|(id, seat)| Some((*id, seat.address.clone()?))).collect()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub member: MemberId,
    pub disk: DiskId,
    secret: [u8; 32],
    /// None until the cluster is founded.
    pub roster: Option<Roster>,
    /// The log has been written to, so a directory without one has lost it.
    pub has_log: bool,
}

pub struct Identity {
    pub disk: Arc<dyn Disk>,
    pub(super) record: Record,
    /// Empty in a cluster of one.
    pub(super) addresses: Addresses,
    /// The checksum of the backup from which it is to found its cluster.
    pub(super) seed: Option<Vec<u8>>,
}

impl Identity {
    /// Reads the directory's identity, or makes one, and checks it against the operator's `--id` and `--cluster`.
    /// Who the members are is as stored. A list may give them new addresses: it is their disks that identify them.
    pub fn open(
        disk: Arc<dyn Disk>,
        member: Option<MemberId>,
        listed: Option<Addresses>,
    ) -> Result<Self, ConsensusError> {
        let directory = disk.path().to_owned();
        let stored: Option<Record> = storage::read_document(&*disk, DOCUMENT)?;
        match (&stored, storage::holds_history(&*disk)?) {
            (None | Some(Record { roster: None, .. }), true) => {
                return Err(ConsensusError::Incomplete { directory, problem: "it has a log but no identity" });
            }
            (Some(Record { has_log: true, .. }), false) => {
                return Err(ConsensusError::Incomplete { directory, problem: "its log is missing" });
            }
            _ => {}
        }
        let record = match (stored, member) {
            (Some(Record { member: stored, .. }), Some(given)) if stored != given => {
                return Err(ConsensusError::OtherMember { directory, stored, given });
            }
            (Some(record), _) => record,
            (None, _) => {
                let (member, id) = (member.unwrap_or(MemberId(1)), DiskId(rand::random()));
                let record = Record { member, disk: id, secret: rand::random(), roster: None, has_log: false };
                storage::write_document(&*disk, DOCUMENT, &record)?;
                record
            }
        };
        let addresses = match (record.roster.as_ref().map(Roster::addresses), listed) {
            (Some(stored), Some(listed)) if !stored.keys().eq(listed.keys()) => {
                return Err(ConsensusError::OtherMembers {
                    directory,
                    stored: describe(&stored),
                    given: describe(&listed),
                });
            }
            (stored, listed) => listed.or(stored).unwrap_or_default(),
        };
        let seed = storage::read_seed(&disk)?.map(|seed| seed.meta().into());
        Ok(Identity { disk, record, addresses, seed })
    }

    pub fn member(&self) -> MemberId {
        self.record.member
    }

    /// Where this member listens for other members; none in a cluster of one.
    pub fn peer_address(&self) -> Option<&str> {
        self.addresses.get(&self.record.member).map(String::as_str)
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

fn describe(members: &Addresses) -> String {
    let ids: Vec<_> = members.keys().map(ToString::to_string).collect();
    if ids.is_empty() { "a server that ran alone".into() } else { format!("members {}", ids.join(", ")) }
}
