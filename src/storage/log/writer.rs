//! Group commit: turns whatever has queued into one record and one sync, until the queue is empty.

use std::io;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;

use super::ledger::Operation;
use super::mark::{End, Mark, Marker};
use super::record::{Encoder, Slot};
use super::segment::Segment;
use super::{Done, Shared, State};
use crate::storage::{StorageError, file};

#[derive(Default)]
pub struct Batch {
    pub operations: Vec<Operation<Bytes>>,
    pub waiters: Vec<Done>,
    pub moves_mark: bool,
}

/// The first failed write or sync. After one, the kernel may have dropped the data, and a retry could falsely succeed.
#[derive(Clone)]
pub struct Failure(Arc<io::Error>);

impl Failure {
    pub fn to_error(&self) -> io::Error {
        io::Error::new(self.0.kind(), self.0.clone())
    }
}

/// The right to write. It rests in the log's state while there is no work, and is lost with a failure.
pub struct Writer {
    segment: Option<Segment>,
    marker: Marker,
    encoder: Encoder,
    /// Swapped with the queue, so that both keep their allocations.
    batch: Batch,
    located: Vec<Operation<Slot>>,
}

impl Writer {
    pub fn new(segment: Option<Segment>) -> Box<Self> {
        let (marker, encoder, batch, located) = Default::default();
        Box::new(Self { segment, marker, encoder, batch, located })
    }

    /// The end of the log, if the mark is short of it.
    pub fn unmarked_end(&self) -> Option<End> {
        self.segment.as_ref().map(|segment| segment.next.into()).filter(|end| !self.marker.is_at(*end))
    }

    pub fn run(mut self: Box<Self>, shared: &Shared) {
        loop {
            let mut state = shared.state.lock();
            if state.queue.waiters.is_empty() {
                state.idle_writer = Some(self);
                return;
            }
            self.take_queue(&mut state);
            drop(state);
            if let Err(error) = self.store_batch(shared) {
                return self.fail(shared, error);
            }
            self.batch.waiters.drain(..).for_each(|done| done(Ok(())));
            self.batch.operations.clear();
        }
    }

    fn take_queue(&mut self, state: &mut State) {
        mem::swap(&mut self.batch, &mut state.queue);
        self.batch.operations.extend(state.unsaved_committed.take().map(Operation::Committed));
    }

    fn store_batch(&mut self, shared: &Shared) -> Result<(), StorageError> {
        if !self.batch.operations.is_empty() {
            self.write_batch(shared)?;
            self.index_batch(shared);
        }
        if mem::take(&mut self.batch.moves_mark)
            && let Some(end) = self.unmarked_end()
        {
            let vote = shared.state.lock().stored.slots.summary().vote.clone();
            self.marker.write(&*shared.disk, &Mark { end, vote })?;
        }
        Ok(())
    }

    fn write_batch(&mut self, shared: &Shared) -> Result<(), StorageError> {
        let segment = match &mut self.segment {
            Some(segment) if segment.next.offset < shared.limits.segment_bytes => segment,
            full => {
                let summary = shared.state.lock().stored.slots.summary().clone();
                let segment = Segment::create(&*shared.disk, full.as_ref().map(|full| full.next), summary)?;
                shared.state.lock().stored.files.insert(segment.next.segment, segment.file.clone());
                full.insert(segment)
            }
        };
        let parts = self.encoder.encode(segment.next, &self.batch.operations, &mut self.located);
        segment.write(parts, shared.limits.runway_bytes)
    }

    fn index_batch(&mut self, shared: &Shared) {
        let mut state = shared.state.lock();
        let earlier_purge = state.stored.slots.summary().purged.clone();
        self.located.drain(..).for_each(|operation| state.stored.slots.apply(operation, drop));
        state.cache.flushed(&self.batch.operations);
        let purge = state.stored.slots.summary().purged.clone();
        let Some((index, marker)) = purge.filter(|purge| Some(purge) != earlier_purge.as_ref()) else { return };
        let (unneeded, disk) = (state.stored.take_unneeded(), shared.disk.clone());
        if unneeded.is_empty() {
            return;
        }
        // The last record may be dropped as damaged, so it must not be the only one to say why segments are missing.
        state.enqueue(Operation::PurgeThrough(index, marker));
        state.queue.waiters.push(Box::new(move |repeated| {
            let owner = disk.clone();
            let remove = move || unneeded.into_iter().for_each(|segment| file::discard(&*owner, &segment.name()));
            if repeated.is_ok() {
                disk.background(Box::new(remove));
            }
        }));
    }

    fn fail(self, shared: &Shared, error: StorageError) {
        tracing::error!("the log accepts no more writes: {error}");
        let failure = Failure(Arc::new(error.into()));
        let mut state = shared.state.lock();
        state.failure = Some(failure.clone());
        let queued = mem::take(&mut state.queue);
        drop(state);
        self.batch.waiters.into_iter().chain(queued.waiters).for_each(|done| done(Err(failure.to_error())));
    }
}
