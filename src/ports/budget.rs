//! Bytes that connections wait for in turn, and of which one address can hold only a part.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Weak};

use ahash::AHashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// It takes this many addresses to use a budget up.
const PARTS: usize = 4;

pub(super) struct Budget {
    bytes: usize,
    whole: Arc<Semaphore>,
    parts: Mutex<AHashMap<IpAddr, Weak<Semaphore>>>,
}

/// Held until it is dropped.
pub(super) struct Ration {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Ration {
    /// A client queues for its own part first, so that few of its requests can be in the way of others'.
    pub async fn take(own: (Arc<Semaphore>, usize), shared: (Arc<Semaphore>, usize)) -> io::Result<Ration> {
        let take = async |(semaphore, count): (Arc<Semaphore>, usize)| {
            semaphore.acquire_many_owned(count as u32).await.map_err(io::Error::other)
        };
        Ok(Ration { _permits: [take(own).await?, take(shared).await?] })
    }
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Budget { bytes, whole: Arc::new(Semaphore::new(bytes)), parts: Mutex::default() }
    }

    /// Whoever wants more than there is waits until it can have all.
    pub async fn take(&self, bytes: usize, client: IpAddr) -> io::Result<Ration> {
        let own = (self.part_of(client), bytes.min(self.bytes / PARTS));
        Ration::take(own, (self.whole.clone(), bytes.min(self.bytes))).await
    }

    fn part_of(&self, client: IpAddr) -> Arc<Semaphore> {
        let mut parts = self.parts.lock();
        if parts.len() == parts.capacity() {
            parts.retain(|_, part| part.strong_count() > 0);
        }
        let known = parts.entry(client.to_canonical()).or_default();
        let part = known.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(self.bytes / PARTS)));
        *known = Arc::downgrade(&part);
        part
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn an_address_gets_only_its_part_and_is_forgotten_once_it_holds_nothing() {
        let budget = Budget::new(400);
        let take = |host| budget.take(10, [127, 0, 0, host].into()).now_or_never().map(Result::unwrap);
        let held = [1, 2, 3, 4, 5].map(|host| std::iter::from_fn(|| take(host)).collect::<Vec<_>>());
        assert_eq!(held.each_ref().map(Vec::len), [10, 10, 10, 10, 0]);
        drop(held);
        assert!((0..=u8::MAX).all(|host| take(host).is_some()));
        assert!(budget.parts.lock().len() < 32);
    }
}
