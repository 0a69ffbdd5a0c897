//! Founding a cluster from a backup.

use std::io;
use std::sync::Arc;

use openraft::StoredMembership;
use rollcall_sdk::wire::to_bytes;

use super::Term;
use super::membership::Seats;
use super::types::{LogId, SnapshotMeta};
use crate::storage::{self, Disk, Snapshots, StorageError};

/// Above the founding entry of a cluster that has no seed, so that no log can pass for this snapshot.
const SEED_INDEX: u64 = 1;

/// Makes a seed the cluster's first snapshot. No log then reaches back to the start, so a member that joins later
/// cannot miss it. Every founder writes the same snapshot, and may do so again after a crash. It blocks.
pub(super) fn plant(disk: &Arc<dyn Disk>, seats: Seats) -> Result<(), StorageError> {
    let Some(seed) = storage::read_seed(disk)? else { return Ok(()) };
    // A member that joins knows of no founders, and takes its cluster's state instead.
    if let Some(&leader) = seats.keys().next()
        && !storage::holds_history(&**disk)?
    {
        let founding = Some(LogId::new(Term { number: 0, leader }.to_raft(), SEED_INDEX));
        let meta =
            SnapshotMeta { last_log_id: founding, last_membership: StoredMembership::new(founding, seats.into()) };
        let snapshots = Snapshots::open(disk.clone())?;
        let write =
            |input: &mut dyn io::Read| Ok(snapshots.write(&to_bytes(&meta), |to| io::copy(input, to).map(drop)));
        snapshots.publish(SEED_INDEX, &seed.read_contents(write)??)?;
    }
    storage::discard_seed(&**disk);
    Ok(())
}

/// How another founder's seed differs from this one's, in words.
pub(super) fn difference(own: Option<&[u8]>, other: Option<&[u8]>) -> &'static str {
    match (own, other) {
        (None, _) => "it was restored from a backup, and this member was not",
        (_, None) => "this member was restored from a backup, and it was not",
        _ => "it was restored from another backup",
    }
}
