//! A leader's answer to disks that neither fail nor finish. Heartbeats need no disk, so Raft notices nothing.

use std::sync::Arc;

use openraft::async_runtime::WatchReceiver;

use super::types::LogId;
use super::{Consensus, ConsensusError, failover};

/// In heartbeats: how long nothing may be applied before the leader stops vouching for sessions. One that has to move
/// needs a commit, and would otherwise be expired for the cluster's fault.
const STUCK_AFTER: u32 = 20;
/// In heartbeats: how long the leader's own disk may sync nothing before another is given the lead.
const HAND_OVER_AFTER: u32 = 40;

/// Counts looks and not time, so that a pause of the whole process is not blamed on the disk.
#[derive(Default)]
struct Standstill {
    at: Option<LogId>,
    looks: u32,
}

impl Standstill {
    /// For how many looks `reached` has stayed where it is, short of `goal`.
    fn look(&mut self, reached: Option<LogId>, goal: Option<u64>) -> u32 {
        let stands = std::mem::replace(&mut self.at, reached) == reached && reached.map(|id| id.index) < goal;
        self.looks = if stands { self.looks.saturating_add(1) } else { 0 };
        self.looks
    }
}

pub(super) async fn watch(consensus: Arc<Consensus>) -> Result<(), ConsensusError> {
    let Consensus { raft, heartbeat, peers, .. } = &*consensus;
    let (mut applying, mut syncing) = (Standstill::default(), Standstill::default());
    loop {
        tokio::time::sleep(*heartbeat).await;
        let (applied, synced, goal) = {
            let metrics = raft.metrics();
            let metrics = metrics.borrow_watched();
            // None unless this member leads.
            let synced = metrics.replication.as_ref().and_then(|matched| matched.get(&peers.own).copied());
            (metrics.last_applied, synced.flatten(), synced.and(metrics.last_log_index))
        };
        let is_stuck = applying.look(applied, goal) >= STUCK_AFTER;
        if consensus.is_stuck.send_if_modified(|was| std::mem::replace(was, is_stuck) != is_stuck) && is_stuck {
            tracing::warn!("no write has been committed for {:?}; session clocks stop", *heartbeat * STUCK_AFTER);
        }
        if syncing.look(synced, goal) < HAND_OVER_AFTER {
            continue;
        }
        // Where all disks are as slow, an election would only add to the delay.
        let own_lag = goal.unwrap_or_default().saturating_sub(synced.map_or(0, |id| id.index));
        let successors = failover::successors(raft, *heartbeat);
        // A member that lags can be waiting for this very disk, and another leader could feed it.
        let others_can_commit = !is_stuck || successors.len() > peers.membership().voters().len() / 2;
        if let Some(successor) = successors.first()
            && successor.entries_behind < own_lag
            && others_can_commit
        {
            tracing::warn!("this member's disk has synced nothing for {:?}", *heartbeat * HAND_OVER_AFTER);
            failover::transfer(raft, consensus.term(), *heartbeat, successor.node).await;
            syncing = Standstill::default();
        }
    }
}
