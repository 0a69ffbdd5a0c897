//! Raft's view of the state: it feeds committed batches to the replica, and takes and installs snapshots.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias;
use openraft::{EntryPayload, RaftSnapshotBuilder, StoredMembership};
use parking_lot::Mutex;
use rollcall_sdk::wire::{self, to_bytes};
use tokio::sync::{Notify, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Membership;
use super::types::{LogId, LogIndex, Snapshot, SnapshotMeta, Term, Types};
use crate::state::{Level, State};
use crate::storage::{self, Disk, SnapshotFile, Snapshots, StorageError};

/// What replaying an entry costs beyond its bytes, so that a log of tiny entries is compacted too.
const ENTRY_OVERHEAD: u64 = 256;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

/// Why a snapshot could not be installed. Raft stops on it, and keeps only its words.
pub(super) type InstallFailure = Arc<Mutex<Option<io::Error>>>;

/// The holder of this member's copy of the state.
pub trait Replica: Send + Sync + 'static {
    /// Applies one committed batch. It fails only if the batch cannot be decoded.
    fn apply(&self, time: i64, batch: &[u8]) -> io::Result<()>;
    fn capture(&self) -> State;
    /// Jumps to a snapshot's state, skipping the changes in between.
    fn replace(&self, state: State);
}

pub struct Machine {
    replica: Arc<dyn Replica>,
    disk: Arc<dyn Disk>,
    pub(super) snapshots: Snapshots,
    /// The last entry applied, and the membership as of then.
    meta: SnapshotMeta,
    pub(super) term: watch::Sender<Option<Term>>,
    pub(super) applied: watch::Sender<Option<LogIndex>>,
    membership: watch::Sender<Membership>,
    own_level: Level,
    /// The membership's level, where every write can read it.
    pub(super) level: Arc<AtomicU32>,
    snapshot_after: u64,
    bytes_since_snapshot: u64,
    pub(super) snapshot_due: Arc<Notify>,
    pub(super) install_failure: InstallFailure,
    /// Raft does not end the building of a snapshot when it stops.
    alive: DropGuard,
}

impl Machine {
    /// Loads the current snapshot, if there is one that this release may read. It blocks.
    pub(super) fn open(
        disk: Arc<dyn Disk>,
        replica: Arc<dyn Replica>,
        snapshot_after: u64,
        membership: watch::Sender<Membership>,
        own_level: Level,
    ) -> Result<Self, StorageError> {
        let mut machine = Machine {
            replica,
            snapshots: Snapshots::open(disk.clone())?,
            disk,
            meta: SnapshotMeta::default(),
            term: watch::Sender::new(None),
            applied: watch::Sender::new(None),
            membership,
            own_level,
            level: Arc::default(),
            snapshot_after,
            bytes_since_snapshot: 0,
            snapshot_due: Arc::default(),
            install_failure: Arc::default(),
            alive: CancellationToken::new().drop_guard(),
        };
        if let Some(file) = machine.snapshots.current() {
            if wire::decode(file.meta()).is_ok_and(|meta: SnapshotMeta| machine.publish(&meta.last_membership).is_err())
            {
                return Ok(machine);
            }
            let (meta, state) =
                file.read_contents(|input| Ok((wire::decode(file.meta())?, State::read_image(input)?)))?;
            machine.jump(meta, state);
        }
        Ok(machine)
    }

    /// It fails if what follows this membership may be beyond this release.
    fn publish(&self, stored: &alias::StoredMembershipOf<Types>) -> io::Result<()> {
        let membership = Membership(stored.clone());
        let level = membership.level();
        self.level.store(level.0, Relaxed);
        self.membership.send_replace(membership);
        if level > self.own_level { Err(io::Error::other("this release is too old")) } else { Ok(()) }
    }

    fn jump(&mut self, meta: SnapshotMeta, state: State) {
        self.replica.replace(state);
        (self.meta, self.bytes_since_snapshot) = (meta, 0);
        self.announce();
    }

    fn announce(&self) {
        let Some(last) = self.meta.last_log_id else { return };
        self.applied.send_replace(Some(LogIndex(last.index)));
        // The founding entry has term 0, and no leader.
        let term = Some(Term::from_raft(&last.leader_id)).filter(|term| term.number > 0);
        self.term.send_if_modified(|known| std::mem::replace(known, term) != term);
    }

    /// A large state waits for as much log as its own size, so that snapshots never cost more than the writes.
    fn is_snapshot_due(&self) -> bool {
        self.bytes_since_snapshot >= self.snapshot_after
            && self.snapshots.current().is_none_or(|last| self.bytes_since_snapshot >= last.size())
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = SnapshotFile;
    type SnapshotBuilder = Capture;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, alias::StoredMembershipOf<Types>)> {
        Ok((self.meta.last_log_id, self.meta.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.next().await.transpose()? {
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(stamped) => {
                    self.replica.apply(stamped.time, &stamped.batch)?;
                    self.bytes_since_snapshot += stamped.batch.len() as u64 + ENTRY_OVERHEAD;
                }
                EntryPayload::Membership(members) => {
                    self.meta.last_membership = StoredMembership::new(Some(entry.log_id), members);
                    self.publish(&self.meta.last_membership)?;
                }
            }
            self.meta.last_log_id = Some(entry.log_id);
            if let Some(responder) = responder {
                responder.send(());
            }
            // A member that is catching up must still answer heartbeats.
            tokio::task::consume_budget().await;
        }
        self.announce();
        if self.is_snapshot_due() {
            self.bytes_since_snapshot = 0;
            self.snapshot_due.notify_one();
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Capture {
        let (disk, snapshots) = (self.disk.clone(), self.snapshots.clone());
        let stopped = self.alive.token().clone();
        Capture { disk, snapshots, meta: self.meta.clone(), state: self.replica.capture(), stopped }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, file: SnapshotFile) -> io::Result<()> {
        self.publish(&meta.last_membership)?;
        let (snapshots, index) = (self.snapshots.clone(), index_of(meta));
        let install = move || {
            let state = file.read_contents(State::read_image)?;
            snapshots.publish(index, &file).map(|()| state)
        };
        let state = storage::unblock(&self.disk, install).await?.map_err(|failure| {
            let words = io::Error::other(failure.to_string());
            *self.install_failure.lock() = Some(failure.into());
            words
        })?;
        tracing::info!(index, nodes = state.tree().len(), "caught up from the leader's snapshot");
        self.jump(meta.clone(), state);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        self.snapshots
            .current()
            .map(|file| Ok(Snapshot { meta: wire::decode(file.meta())?, snapshot: file }))
            .transpose()
    }
}

/// The state at one exact index. It is written out while the replica goes on.
pub struct Capture {
    disk: Arc<dyn Disk>,
    snapshots: Snapshots,
    meta: SnapshotMeta,
    state: State,
    stopped: CancellationToken,
}

impl RaftSnapshotBuilder<Types> for Capture {
    type SnapshotData = SnapshotFile;

    /// Raft would stop on a failure, and the log still has everything, so it tries until it succeeds.
    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let mut pause = FIRST_RETRY;
        loop {
            // Moved, so that the nodes that only this copy still holds are freed on the other thread.
            let (snapshots, meta, state) = (self.snapshots.clone(), self.meta.clone(), std::mem::take(&mut self.state));
            let build = move || {
                let written = snapshots.write(&to_bytes(&meta), |output| state.write_image(output));
                let published = written.and_then(|file| snapshots.publish(index_of(&meta), &file).map(|()| file));
                published.map_err(|failure| Box::new((failure, state)))
            };
            let failure;
            (failure, self.state) = match storage::unblock(&self.disk, build).await? {
                Ok(file) => return Ok(Snapshot { meta: self.meta.clone(), snapshot: file }),
                Err(failed) => *failed,
            };
            tracing::error!("cannot take a snapshot, so the log grows; trying again in {pause:?}: {failure}");
            self.stopped.run_until_cancelled(tokio::time::sleep(pause)).await.ok_or(failure)?;
            pause = SLOWEST_RETRY.min(pause * 2);
        }
    }
}

fn index_of(meta: &SnapshotMeta) -> u64 {
    meta.last_log_id.map_or(0, |last| last.index)
}
