//! From a data directory to a running member.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use openraft::SnapshotPolicy;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::identity::Roster;
use super::inbound::{self, Running};
use super::log_store::{self, LogStore};
use super::machine::Machine;
use super::outbound::Outbound;
use super::peers::Peers;
use super::types::Raft;
use super::{
    Consensus, ConsensusError, Identity, Network, Question, Replica, WallClock, compaction, failover, founding,
};
use crate::storage::{self, Log};

const RECHECK_PAUSE: Duration = Duration::from_millis(500);

pub struct Setup {
    pub identity: Identity,
    /// None in a cluster of one.
    pub network: Option<Arc<dyn Network>>,
    pub clock: WallClock,
    pub replica: Arc<dyn Replica>,
    pub questions: mpsc::Sender<Question>,
    pub heartbeat: Duration,
    pub snapshot_after: u64,
}

impl Consensus {
    /// Returns once the stored state is loaded, and for a new cluster once all its members have met. Its tasks go
    /// into `tasks`; one that ends with an error means that the member must stop.
    pub async fn start(
        setup: Setup,
        tasks: &mut JoinSet<Result<(), ConsensusError>>,
    ) -> Result<Arc<Consensus>, ConsensusError> {
        let Setup { mut identity, network, clock, replica, questions, heartbeat, snapshot_after } = setup;
        let disk = identity.disk.clone();
        let peers = Arc::new(Peers::new(&identity, network.clone()));
        let running = Arc::new(OnceLock::new());
        if let Some(network) = network {
            let serving = inbound::serve(network, peers.clone(), running.clone());
            tasks.spawn(async move {
                serving.await;
                Ok(())
            });
        }
        let (roster, mut among_own) = match identity.record.roster.clone() {
            Some(roster) => (roster, founding::is_among_own(&identity, &peers).await?),
            None => {
                let roster = founding::found(&identity, &peers).await?;
                identity.update(|record| record.roster = Some(roster.clone())).await?;
                (peers.roster.get_or_init(|| roster).clone(), true)
            }
        };

        let (source, seats) = (disk.clone(), roster.seats.clone());
        let open = move || {
            super::seed::plant(&source, &seats)?;
            Ok::<_, ConsensusError>((Log::open(source.clone())?, Machine::open(source, replica, snapshot_after)?))
        };
        let (log, machine) = storage::unblock(&disk, open).await.map_err(ConsensusError::stopped)??;
        let (term, applied) = (machine.term.subscribe(), machine.applied.subscribe());
        let (snapshots, snapshot_due) = (machine.snapshots.clone(), machine.snapshot_due.clone());
        let outbound = Outbound { peers: peers.clone(), disk: disk.clone() };
        let raft = Raft::new(identity.member().0, config(heartbeat)?, outbound, LogStore(log.clone()), machine).await;
        let raft = raft.map_err(ConsensusError::stopped)?;
        seat_members(&raft, &mut identity, &roster).await?;

        let consensus =
            Arc::new(Consensus { raft: raft.clone(), peers: peers.clone(), log, clock, term, applied, heartbeat });
        running.get_or_init(|| Running { consensus: consensus.clone(), disk, snapshots, questions });
        let watched = consensus.clone();
        tasks.spawn(async move {
            // These two end only when Raft has, and `failure` says why.
            let chores = async {
                tokio::join!(
                    compaction::run(raft.clone(), snapshot_due),
                    failover::watch_leader(raft, watched.peers.clone(), heartbeat),
                )
            };
            tokio::select! {
                failure = watched.failure() => Err(failure),
                () = log_store::keep_commit_mark(watched.log.clone()) => Ok(()),
                _ = chores => Err(watched.failure().await),
            }
        });
        tasks.spawn(async move {
            while !among_own {
                tokio::time::sleep(RECHECK_PAUSE).await;
                among_own = founding::is_among_own(&identity, &peers).await?;
            }
            Ok(())
        });
        Ok(consensus)
    }
}

/// Writes the founding membership into an empty log, or checks that the log is this cluster's.
async fn seat_members(raft: &Raft, identity: &mut Identity, roster: &Roster) -> Result<(), ConsensusError> {
    let seats: BTreeMap<_, _> = roster.seats.iter().map(|(id, seat)| (id.0, seat.clone())).collect();
    if !raft.is_initialized().await.map_err(ConsensusError::stopped)? && !identity.record.has_log {
        raft.initialize(seats.clone()).await.map_err(ConsensusError::stopped)?;
    }
    let stored = raft.with_raft_state(|state| state.membership_state.effective().clone()).await;
    if !stored.map_err(ConsensusError::stopped)?.nodes().eq(&seats) {
        let directory = identity.disk.path().into();
        return Err(ConsensusError::Incomplete {
            directory,
            problem: "its log and its identity are not of one cluster",
        });
    }
    if !identity.record.has_log {
        identity.update(|record| record.has_log = true).await?;
    }
    Ok(())
}

fn config(heartbeat: Duration) -> Result<Arc<openraft::Config>, ConsensusError> {
    let beat = heartbeat.as_millis() as u64;
    let config = openraft::Config {
        heartbeat_interval: beat,
        election_timeout_min: beat * 3,
        election_timeout_max: beat * 6,
        enable_pre_vote: Some(true),
        // A leader that can be heard but cannot hear must fall silent, or nobody would ever replace it.
        quorum_loss_probe_interval: Some(beat * 14),
        backoff: Some("10ms 20ms ...200ms".into()),
        install_snapshot_timeout: 3_600_000,
        // `compaction` decides on both.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        // A follower may have dropped a damaged last record, and that must not stop its leader.
        allow_log_reversion: Some(true),
        ..Default::default()
    };
    Ok(Arc::new(config.validate().map_err(ConsensusError::stopped)?))
}
