//! From a data directory to a running member.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use openraft::SnapshotPolicy;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::doubt::{self, Doubt};
use super::identity::Roster;
use super::inbound::{self, Running};
use super::log_store::{self, LogStore};
use super::machine::Machine;
use super::outbound::Outbound;
use super::peers::Peers;
use super::standing::{self, Asking};
use super::types::{LogIndex, Raft, Seat};
use super::{
    Consensus, ConsensusError, Identity, LEASE, Network, Question, Replica, WallClock, claims, compaction, failover,
    founding, stall,
};
use crate::state::Level;
use crate::storage::{self, Log};

pub struct Setup {
    pub identity: Identity,
    /// None for a server that runs alone.
    pub network: Option<Arc<dyn Network>>,
    pub clock: WallClock,
    pub replica: Arc<dyn Replica>,
    pub questions: mpsc::Sender<Question>,
    pub heartbeat: Duration,
    pub snapshot_after: u64,
    pub client_address: String,
    pub level: Level,
}

impl Consensus {
    /// Returns once the stored state is loaded, and for a new cluster once all its members have met or a cluster
    /// has begun to add this one. Its tasks go into `tasks`; one that ends with an error means that the member
    /// must stop.
    pub async fn start(
        setup: Setup,
        tasks: &mut JoinSet<Result<(), ConsensusError>>,
    ) -> Result<Arc<Consensus>, ConsensusError> {
        let Setup {
            mut identity,
            network,
            clock,
            replica,
            questions,
            heartbeat,
            snapshot_after,
            client_address,
            level,
        } = setup;
        claims::check(&identity)?;
        let disk = identity.disk.clone();
        let seat = Seat { address: identity.peer_address().map(Into::into), client_address, level, observes: false };
        let peers = Arc::new(Peers::new(&identity, seat, network.clone()));
        let running = Arc::new(OnceLock::new());
        if let Some(network) = network {
            let serving = inbound::serve(network, peers.clone(), running.clone());
            tasks.spawn(async move {
                serving.await;
                Ok(())
            });
        }
        let (is_new, on_trial) = (identity.record.roster.is_none(), claims::founds_unasked(&identity));
        let roster = match identity.record.roster.clone() {
            Some(roster) => roster,
            None => {
                let roster = founding::found_or_join(&identity, &peers, heartbeat).await?;
                identity.update(|record| record.roster = Some(roster.clone())).await?;
                peers.roster.get_or_init(|| roster).clone()
            }
        };

        let (source, membership, founders) = (disk.clone(), peers.applied.clone(), roster.seats.clone());
        let [for_seed, for_log] = [(); 2].map(|()| disk.clone());
        let plant = move || super::seed::plant(&for_seed, founders);
        storage::unblock(&disk, plant).await.map_err(ConsensusError::stopped)??;
        let (log, machine) = tokio::join!(
            storage::unblock(&disk, move || Log::open(for_log)),
            storage::unblock(&disk, move || Machine::open(source, replica, snapshot_after, membership, level)),
        );
        let (log, machine) = (log.map_err(ConsensusError::stopped)??, machine.map_err(ConsensusError::stopped)??);
        standing::check_level(&peers, &peers.applied.borrow())?;
        let (term, applied, level) = (machine.term.subscribe(), machine.applied.subscribe(), machine.level.clone());
        let (snapshots, snapshot_due) = (machine.snapshots.clone(), machine.snapshot_due.clone());
        let outbound = Outbound { peers: peers.clone(), disk: disk.clone(), snapshot_due: snapshot_due.clone() };
        let install_failure = machine.install_failure.clone();
        let doubt = Doubt::of(&log);
        let config = config(heartbeat, !doubt.lasts())?;
        let raft = Raft::new(peers.own, config, outbound, LogStore(log.clone()), machine).await;
        standing::check_level(&peers, &peers.applied.borrow())?;
        let raft = raft.map_err(ConsensusError::stopped)?;
        peers.metrics.get_or_init(|| raft.metrics());
        // After a seed, Raft has only queued the log's first write, and a seated member must have a log.
        log_store::durably(|done| log.flush(done)).await.map_err(ConsensusError::Disk)?;
        let seated = seat_founders(&raft, &mut identity, &roster).await;
        seated.map_err(|error| log.failure().map_or(error, ConsensusError::Disk))?;

        let consensus = Arc::new(Consensus {
            raft: raft.clone(),
            peers: peers.clone(),
            log,
            doubt,
            contradicted: Default::default(),
            is_stuck: Default::default(),
            install_failure,
            clock,
            term,
            applied,
            level,
            heartbeat,
        });
        running.get_or_init(|| Running { consensus: consensus.clone(), disk, snapshots, questions });
        let watched = consensus.clone();
        tasks.spawn(async move {
            // These two end only when Raft has, and `failure` says why.
            let chores = async {
                tokio::join!(
                    compaction::run(raft.clone(), watched.peers.clone(), snapshot_due),
                    failover::watch_leader(raft, watched.peers.clone(), heartbeat),
                )
            };
            tokio::select! {
                failure = watched.failure() => Err(failure),
                () = watched.contradicted.notified() => Err(ConsensusError::Contradicted { member: watched.id() }),
                failure = log_store::keep_commit_mark(watched.log.clone()) => Err(ConsensusError::Disk(failure)),
                _ = chores => Err(watched.failure().await),
            }
        });
        tasks.spawn(stall::watch(consensus.clone()));
        tasks.spawn(doubt::resolve(consensus.clone()));
        let among_own = is_new || standing::ask_around(&identity, &peers, Asking::UntilMajority).await?;
        let kept = consensus.clone();
        tasks.spawn(async move { standing::keep(&kept, identity, among_own, on_trial).await });
        Ok(consensus)
    }
}

/// Writes the founding membership into a founder's empty log, or checks that the log is this cluster's.
async fn seat_founders(raft: &Raft, identity: &mut Identity, roster: &Roster) -> Result<(), ConsensusError> {
    let is_unseated_founder = roster.seats.contains_key(&identity.node()) && identity.record.seated_at.is_none();
    if is_unseated_founder && !raft.is_initialized().await.map_err(ConsensusError::stopped)? {
        raft.initialize(roster.seats.clone()).await.map_err(ConsensusError::stopped)?;
    }
    let stored = raft.with_raft_state(|state| state.membership_state.effective().clone()).await;
    let stored = stored.map_err(ConsensusError::stopped)?;
    let is_unchanged = stored.log_id().is_some_and(|id| id.index == 0);
    if is_unchanged && !roster.seats.is_empty() && !stored.nodes().map(|(node, _)| node).eq(roster.seats.keys()) {
        let directory = identity.disk.path().into();
        return Err(ConsensusError::Incomplete {
            directory,
            problem: "its log and its identity are not of one cluster",
        });
    }
    if is_unseated_founder {
        identity.update(|record| record.seated_at = Some(LogIndex(0))).await?;
    }
    // The rest of this layer reads the membership from the metrics, which lag a little.
    let reported = raft.wait(None);
    let reported = reported.metrics(|metrics| metrics.membership_config.log_id() >= stored.log_id(), "membership");
    reported.await.map(drop).map_err(ConsensusError::stopped)
}

fn config(heartbeat: Duration, may_stand: bool) -> Result<Arc<openraft::Config>, ConsensusError> {
    let beat = heartbeat.as_millis() as u64;
    let config = openraft::Config {
        heartbeat_interval: beat,
        election_timeout_min: beat * 3,
        election_timeout_max: beat * u64::from(LEASE),
        enable_elect: may_stand,
        enable_leader_restore: Some(may_stand),
        enable_pre_vote: Some(true),
        // A leader that can be heard but cannot hear must fall silent, or nobody would ever replace it.
        quorum_loss_probe_interval: Some(beat * 14),
        backoff: Some("10ms 20ms ...50ms".into()),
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
