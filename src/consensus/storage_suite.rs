//! openraft's own tests of a log and a state machine, run on a real disk.

use std::io;
use std::sync::Arc;

use futures_util::Stream;
use openraft::StorageError;
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::type_config::alias::StoredMembershipOf;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::log_store::LogStore;
use super::machine::{Capture, Machine, Replica};
use super::types::{LogId, Snapshot, SnapshotMeta, Types};
use crate::state::{Level, State};
use crate::storage::{Disk, Log, OsDisk, SnapshotFile};

/// The suite's entries carry no batches.
impl Replica for Mutex<State> {
    fn apply(&self, _: i64, _: &[u8]) -> io::Result<()> {
        Err(io::Error::other("unexpected batch"))
    }

    fn capture(&self) -> State {
        self.lock().clone()
    }

    fn replace(&self, state: State) {
        *self.lock() = state;
    }
}

/// The suite hands one store's snapshot straight to another. This copies it over first, as the network does.
struct Receiving(Machine);

impl RaftStateMachine<Types> for Receiving {
    type SnapshotData = SnapshotFile;
    type SnapshotBuilder = Capture;

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, file: SnapshotFile) -> io::Result<()> {
        let mut incoming = self.0.snapshots.receive()?;
        incoming.write(&file.read_raw(0, file.size() as usize)?)?;
        self.0.install_snapshot(meta, incoming.finish()?).await
    }

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        self.0.applied_state().await
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        self.0.apply(entries).await
    }

    async fn get_snapshot_builder(&mut self) -> Capture {
        self.0.get_snapshot_builder().await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        self.0.get_current_snapshot().await
    }
}

struct OnRealDisk;

impl StoreBuilder<Types, LogStore, Receiving, TempDir> for OnRealDisk {
    async fn build(&self) -> Result<(TempDir, LogStore, Receiving), StorageError<Types>> {
        let directory = TempDir::new().unwrap();
        let disk: Arc<dyn Disk> = Arc::new(OsDisk::open(directory.path()).unwrap());
        let replica = Arc::new(Mutex::new(State::default()));
        let machine = Machine::open(disk.clone(), replica, u64::MAX, Default::default(), Level(1)).unwrap();
        Ok((directory, LogStore(Log::open(disk).unwrap()), Receiving(machine)))
    }
}

#[tokio::test]
async fn the_log_and_the_machine_pass() {
    Suite::test_all(OnRealDisk).await.unwrap();
}
