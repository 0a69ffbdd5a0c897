//! The calls since the last batch. Each thread counts in a shard, so that threads seldom meet.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use ahash::AHashMap;
use parking_lot::Mutex;

use super::{Ledger, MethodId};
use crate::ServiceUrl;
use crate::wire::{Callee, Calls, EntryId};

const SHARDS: usize = 32;
/// A shard with this many cells stops telling further providers apart.
const MAX_CELLS: usize = 7000;

pub(super) type Batch = AHashMap<Callee, Calls>;

/// A ledger's place in memory, which its cell keeps from being used again; a provider's address; a method.
type CellKey = (usize, Option<EntryId>, MethodId);

struct Cell {
    ledger: Arc<Ledger>,
    provider: Option<ServiceUrl>,
    calls: Calls,
}

/// Aligned so that no two share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<AHashMap<CellKey, Cell>>);

#[derive(Default)]
pub(super) struct Shards([Shard; SHARDS]);

impl Shards {
    pub fn record(
        &self,
        ledger: &Arc<Ledger>,
        (address, url): (EntryId, &ServiceUrl),
        method: MethodId,
        succeeded: bool,
        latency: Duration,
    ) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);

        let mut cells = self.0[SHARD.with(|shard| *shard)].0.lock();
        let mut key = (Arc::as_ptr(ledger).addr(), Some(address), method);
        if cells.len() >= MAX_CELLS && !cells.contains_key(&key) {
            key.1 = None;
        }
        let new = || Cell { ledger: ledger.clone(), provider: key.1.map(|_| url.clone()), calls: Calls::default() };
        cells.entry(key).or_insert_with(new).calls.record(succeeded, latency);
    }

    /// The shards keep their capacity, so that recording does not allocate again.
    pub fn take(&self) -> Batch {
        let mut batch = Batch::new();
        for shard in &self.0 {
            let cells: Vec<_> = shard.0.lock().drain().collect();
            for ((.., method), Cell { ledger, provider, calls }) in cells {
                batch.entry(ledger.callee(provider.map(|url| url.address()), method)).or_default().add(&calls);
            }
        }
        batch
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Category;

    fn record(shards: &Shards, ledger: &Arc<Ledger>, port: usize, method: &str) {
        let url: ServiceUrl = format!("http://host:{port}/s").parse().unwrap();
        shards.record(ledger, (EntryId::of(&url.address()), &url), ledger.method(method), true, Duration::ZERO);
    }

    fn counts(batch: &Batch, is_meant: impl Fn(&Callee) -> bool) -> Vec<u64> {
        batch.iter().filter(|(callee, _)| is_meant(callee)).map(|(_, calls)| calls.count()).collect()
    }

    #[test]
    fn every_call_of_every_thread_is_in_exactly_one_batch() {
        let (shards, ledger) = (Shards::default(), Arc::new(Ledger::new("s", Category::Consumers)));
        let take = || counts(&shards.take(), |_| true).iter().sum::<u64>();
        let meanwhile: u64 = std::thread::scope(|scope| {
            for _ in 0..SHARDS + 8 {
                scope.spawn(|| (0..500).for_each(|_| record(&shards, &ledger, 1, "get")));
            }
            (0..100).map(|_| take()).sum()
        });
        assert_eq!((meanwhile + take(), take()), (500 * (SHARDS as u64 + 8), 0));
    }

    #[test]
    fn calls_past_the_limits_lose_their_detail_but_still_count() {
        let (shards, ledger) = (Shards::default(), Arc::new(Ledger::new("s", Category::Consumers)));
        record(&shards, &ledger, 1, &"é".repeat(65));
        (0..100).chain([0]).for_each(|number| record(&shards, &ledger, 1, &format!("m{number}")));
        let batch = shards.take();
        let of_method = |name| counts(&batch, |callee| callee.method.as_deref() == Some(name));
        assert_eq!((batch.len(), of_method("m0"), of_method("(other)")), (65, vec![2], vec![37]));

        (1..=MAX_CELLS + 10).for_each(|port| record(&shards, &ledger, port, ""));
        let batch = shards.take();
        assert_eq!((batch.len(), counts(&batch, |callee| callee.address.is_none())), (MAX_CELLS + 1, vec![10]));
    }
}
