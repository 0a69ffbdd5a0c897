mod behaviour;
mod damage;
mod lost_end;
mod model;
mod mutated;

use std::sync::{Arc, mpsc};

use bytes::Bytes;

use super::{Done, LIMITS, Limits, Log};
use crate::storage::memory_disk::MemoryDisk;

/// Every flush starts a segment, and nothing flushed is cached.
const TINY: Limits = Limits { segment_bytes: 1, cache_bytes: 0, runway_bytes: 0 };

type Outcome = mpsc::Receiver<std::io::Result<()>>;

fn track(write: impl FnOnce(Done)) -> Outcome {
    let (sender, receiver) = mpsc::channel();
    write(Box::new(move |outcome| drop(sender.send(outcome))));
    receiver
}

fn entry(index: u64) -> Bytes {
    format!("entry {index}").into()
}

fn entries(indexes: impl IntoIterator<Item = u64>) -> Vec<Bytes> {
    indexes.into_iter().map(entry).collect()
}

/// A log on a disk in memory.
struct Fixture {
    disk: Arc<MemoryDisk>,
    log: Log,
}

impl Fixture {
    /// Without a runway, so that a segment's size shows where its records end.
    fn new() -> Self {
        Self::open(MemoryDisk::new(), Limits { runway_bytes: 0, ..LIMITS })
    }

    fn open(disk: Arc<MemoryDisk>, limits: Limits) -> Self {
        Self { log: Log::open_with(disk.clone(), limits).unwrap(), disk }
    }

    /// Entries 1, 2 and 3, in the segments with those numbers.
    fn three_segments() -> Self {
        let fixture = Self::open(MemoryDisk::new(), TINY);
        (1..=3).for_each(|index| fixture.append_durably([index]));
        fixture
    }

    fn append(&self, indexes: impl IntoIterator<Item = u64>) -> Outcome {
        track(|done| self.log.append(indexes.into_iter().map(|index| (index, entry(index))).collect(), done))
    }

    fn append_durably(&self, indexes: impl IntoIterator<Item = u64>) {
        self.complete(self.append(indexes)).unwrap();
    }

    fn complete(&self, outcome: Outcome) -> std::io::Result<()> {
        self.disk.run_jobs();
        outcome.try_recv().unwrap()
    }

    fn read_all(&self) -> Vec<Bytes> {
        self.disk.block_on(self.log.read(0..u64::MAX, usize::MAX)).unwrap()
    }
}
