//! The log as callers see it, unflushed writes included, with its recent entries in memory.

use bytes::Bytes;

use super::ledger::{Ledger, Operation, Summary};

/// Charged for every entry, so that tiny ones cannot pile up without bound.
const ENTRY_OVERHEAD_BYTES: usize = 64;

pub struct Cache {
    ledger: Ledger<Bytes>,
    capacity: usize,
    held_bytes: usize,
    /// Counts unflushed entries even after they are removed, which errs towards keeping too much.
    unflushed_bytes: usize,
}

impl Cache {
    pub fn new(summary: Summary, capacity: usize) -> Self {
        Self { ledger: Ledger::new(summary), capacity, held_bytes: 0, unflushed_bytes: 0 }
    }

    pub fn summary(&self) -> &Summary {
        self.ledger.summary()
    }

    pub fn get(&self, index: u64) -> Option<&Bytes> {
        self.ledger.get(index)
    }

    pub fn apply(&mut self, operation: Operation<Bytes>) {
        if let Operation::Append(_, entry) = &operation {
            self.held_bytes += weight(entry);
            self.unflushed_bytes += weight(entry);
        }
        self.ledger.apply(operation, |entry| self.held_bytes -= weight(&entry));
    }

    /// Notes that these operations are on disk, and evicts what no longer fits.
    pub fn flushed(&mut self, operations: &[Operation<Bytes>]) {
        for operation in operations {
            if let Operation::Append(_, entry) = operation {
                self.unflushed_bytes -= weight(entry);
            }
        }
        // Unflushed entries are the newest, so keeping their weight keeps them all.
        while let Some(oldest) = self.ledger.oldest_held().map(weight)
            && self.held_bytes - oldest >= self.unflushed_bytes + self.capacity
        {
            self.held_bytes -= oldest;
            self.ledger.release_oldest();
        }
    }
}

fn weight(entry: &Bytes) -> usize {
    entry.len() + ENTRY_OVERHEAD_BYTES
}
