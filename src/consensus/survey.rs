//! Reads a stopped member's data directory as a start would, with no Raft.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use openraft::RaftLogReader;
use openraft::storage::{RaftLogStorage, RaftStateMachine};
use rollcall_sdk::model::ClusterId;
use tokio::sync::watch;

use super::identity::Record;
use super::log_store::LogStore;
use super::machine::Machine;
use super::{ConsensusError, MemberId, Replica};
use crate::state::Release;
use crate::storage::{Disk, Log, StorageError};

pub struct Survey {
    pub member: MemberId,
    /// None until the cluster is founded.
    pub cluster: Option<ClusterId>,
    /// Each with its address for other members.
    pub members: Vec<(MemberId, Option<String>)>,
    pub snapshot: Option<u64>,
    /// None if the log has no entry.
    pub log: Option<RangeInclusive<u64>>,
    /// The last entry that the member knew to be committed.
    pub committed: Option<u64>,
    /// Of the last entry.
    pub term: Option<u64>,
    /// The segment whose last record was left out.
    pub torn: Option<PathBuf>,
}

/// Checks every file, and gives `replica` the snapshot and the whole log: an entry beyond the commit mark may have
/// been acknowledged all the same. None if no server has used the directory. It blocks.
pub async fn survey(disk: Arc<dyn Disk>, replica: Arc<dyn Replica>) -> Result<Option<Survey>, ConsensusError> {
    let Some(record) = Record::read(&*disk)? else { return Ok(None) };
    let damaged = |problem: String| StorageError::Damaged { path: disk.path().into(), problem };
    let unreadable = |error: std::io::Error| damaged(format!("its log cannot be replayed ({error})"));
    let log = Log::examine(disk.clone())?;
    let mut store = LogStore(log.clone());
    let (membership, level) = (watch::Sender::default(), Release::THIS.level);
    let mut machine = Machine::open(disk.clone(), replica, u64::MAX, membership.clone(), level)?;
    // The machine stops short of what this release cannot apply, which is no damage.
    let check_level = || match membership.borrow().level() > level {
        true => Err(ConsensusError::NewerData { directory: disk.path().into() }),
        false => Ok(()),
    };
    check_level()?;
    let snapshot = machine.applied_state().await.map_err(unreadable)?.0.map(|id| id.index);
    let purged = store.get_log_state().await.map_err(unreadable)?.last_purged_log_id.map(|id| id.index);
    if snapshot < purged {
        return Err(damaged("the snapshot that its log continues is missing".into()).into());
    }

    let after = |index: Option<u64>| index.map_or(0, |index| index + 1);
    let mut next = after(snapshot);
    loop {
        let entries = store.limited_get_log_entries(next, u64::MAX).await.map_err(unreadable)?;
        let Some(last) = entries.last() else { break };
        next = last.log_id.index + 1;
        let entries = futures_util::stream::iter(entries.into_iter().map(|entry| Ok((entry, None))));
        let applied = machine.apply(entries).await;
        check_level()?;
        applied.map_err(unreadable)?;
    }

    let (last, membership) = machine.applied_state().await.map_err(unreadable)?;
    Ok(Some(Survey {
        member: record.member,
        cluster: record.roster.map(|roster| roster.cluster),
        members: membership.nodes().map(|(id, seat)| (id.member, seat.address.clone())).collect(),
        snapshot,
        log: log.last_index().map(|last| after(purged)..=last),
        committed: store.read_committed().await.map_err(unreadable)?.map(|id| id.index).max(snapshot),
        term: last.map(|id| id.leader_id.term),
        torn: log.newest_segment().filter(|_| log.dropped_tail()),
    }))
}
