//! A queue's items are its children, and a taker claims one by creating an ephemeral child under it.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::backoff::Backoff;
use super::ephemeral::Ephemeral;
use super::names;
use super::place::{Place, if_present, unless, unless_expired};
use crate::model::{Create, Operation};
use crate::tree::PersistentWatch;
use crate::{Client, Error, Event, EventKind, NodeError, Notice, Path, Result};

const ITEM: &str = "item-";
const CLAIM: &str = "taken";

/// A durable first-in, first-out queue that delivers each item at least once.
///
/// The first take lists the items, and from then on the handle follows them by events. Keep it, and share it by
/// cloning: takers on one handle do not race each other.
#[derive(Clone, Debug)]
pub struct Queue {
    place: Place,
    view: Arc<Mutex<Option<View>>>,
    /// Without it, every idle handle would spend a write on every item.
    backoff: Arc<parking_lot::Mutex<Backoff>>,
}

/// An item that is hidden from other takers. It returns to its place in the queue if this is dropped, or if the
/// session ends.
#[derive(Debug)]
#[must_use = "dropping an item puts it back"]
pub struct Item {
    claim: Ephemeral,
    path: Path,
    data: Bytes,
    _keeps_session: Client,
}

impl Queue {
    /// The queue whose items are the children of `path`.
    pub fn new(client: &Client, path: impl Into<Path>) -> Self {
        Queue { place: Place::new(client, path), view: Arc::default(), backoff: Arc::default() }
    }

    /// Adds an item of up to 1 MiB at the back, and returns its node. If cancelled, it may still add it.
    pub async fn push(&self, data: impl Into<Bytes>) -> Result<Path> {
        self.place.check()?;
        Ok(self.place.client.create(self.place.child(ITEM)).data(data).sequential().parents().await?.path)
    }

    /// Waits for the oldest item that nobody has taken.
    pub async fn take(&self) -> Result<Item> {
        self.place.check()?;
        loop {
            if let Some(Some(item)) = unless_expired(self.claim().await)? {
                return Ok(item);
            }
        }
    }

    /// None if another taker was quicker.
    async fn claim(&self) -> Result<Option<Item>> {
        let client = &self.place.client;
        let (path, claim, backoff) = {
            let mut slot = self.view.lock().await;
            let view = match &mut *slot {
                Some(view) => view,
                None => slot.insert(View::new(client.watch(&self.place.path).recursive().await?)),
            };
            let backoff = *self.backoff.lock();
            // With no await from the choice to the write, an event brings the item back whenever it is free again.
            let (path, generation) = view.choose(&self.place, backoff).await?;
            let claim = Ephemeral::create(client, generation, None, Create::new(path.join(CLAIM)));
            (path, claim, backoff)
        };
        let began = Instant::now();
        let claim = match unless(NodeError::NodeExists, if_present(claim.await)) {
            Ok(claim) => claim.flatten(),
            Err(error) => {
                // No event will come for this item. A taker that waits holds the view, and keeps it.
                drop(self.view.try_lock().map(|mut view| view.take()));
                return Err(error);
            }
        };
        *self.backoff.lock() = if claim.is_some() { Backoff::default() } else { backoff.widened(began.elapsed()) };
        let Some(claim) = claim else { return Ok(None) };
        let read = if_present(client.get(&path).await)?;
        Ok(read.map(|(data, _)| Item { claim, path, data, _keeps_session: client.clone() }))
    }
}

impl Item {
    /// What was pushed.
    pub fn data(&self) -> &Bytes {
        &self.data
    }

    /// Its node, which is the same at every delivery.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes it from the queue. If this fails, the item may be delivered again.
    pub async fn done(self) -> Result<()> {
        self.claim.delete_and(Operation::Delete { path: self.path, version: None, owned: false }).await
    }

    /// Puts it back, and waits until the cluster has recorded that.
    pub async fn release(self) -> Result<()> {
        self.claim.delete().await
    }
}

/// The items that may be free.
#[derive(Debug)]
struct View {
    watch: PersistentWatch,
    must_list: bool,
    free: Numbers,
}

impl View {
    fn new(watch: PersistentWatch) -> Self {
        View { watch, must_list: true, free: Numbers::default() }
    }

    /// Takes the oldest item out of the view, and gives the session in which to claim it. Safe to cancel.
    async fn choose(&mut self, place: &Place, backoff: Backoff) -> Result<(Path, u64)> {
        let mut has_paused = false;
        loop {
            let generation = place.client.session().assured().await?;
            while let Some(notice) = tokio::task::coop::unconstrained(self.watch.next()).now_or_never() {
                self.apply(place, notice)?;
            }
            if self.must_list {
                self.free = Numbers::default();
                let listed = place.names().await?;
                listed.iter().filter_map(|name| item_number(name)).for_each(|number| self.free.set(number, true));
                self.must_list = false;
            } else if let Some(number) = self.free.oldest() {
                if backoff.has_lost() && !std::mem::replace(&mut has_paused, true) {
                    backoff.pause().await;
                    continue;
                }
                // A listing includes the items that are held, and each of those must not cost a write and a pause.
                let path = place.child(ITEM).numbered(number);
                let is_held = backoff.has_lost() && place.client.exists(path.join(CLAIM)).await?.is_some();
                self.free.set(number, false);
                if !is_held {
                    return Ok((path, generation));
                }
            } else {
                has_paused = false;
                let notice = self.watch.next().await;
                self.apply(place, notice)?;
            }
        }
    }

    fn apply(&mut self, place: &Place, notice: Option<Notice>) -> Result<()> {
        let Notice::Event(Event { kind, path }) = notice.ok_or(Error::Closed)? else {
            self.must_list = true;
            return Ok(());
        };
        let (item, is_free) = match (kind, path.split_last()) {
            (EventKind::DataChanged, _) => return Ok(()),
            (_, Some((item, CLAIM))) => (item.into(), kind == EventKind::Deleted),
            _ => (path, kind == EventKind::Created),
        };
        if let Some(number) = item_number(item.name()).filter(|_| item.parent() == Some(&place.path)) {
            self.free.set(number, is_free);
        }
        Ok(())
    }
}

fn item_number(name: &str) -> Option<i32> {
    names::number(name, &[ITEM]).filter(|_| name.starts_with(ITEM))
}

/// Sequence numbers in their order, which is kept across a wrap by widening each to lie near the oldest.
#[derive(Debug, Default)]
struct Numbers(BTreeSet<i64>);

impl Numbers {
    fn set(&mut self, number: i32, is_present: bool) {
        let near = self.0.first().copied().unwrap_or(number.into());
        let wide = near + i64::from(number.wrapping_sub(near as i32));
        if is_present {
            self.0.insert(wide);
        } else {
            self.0.remove(&wide);
        }
    }

    fn oldest(&self) -> Option<i32> {
        self.0.first().map(|wide| *wide as i32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_keep_their_order_across_a_wrap() {
        let mut numbers = Numbers::default();
        [i32::MIN + 1, i32::MAX, i32::MIN + 2, i32::MIN, i32::MAX - 1]
            .into_iter()
            .for_each(|one| numbers.set(one, true));
        numbers.set(i32::MIN + 1, false);
        let popped: Vec<_> = std::iter::from_fn(|| numbers.oldest().inspect(|one| numbers.set(*one, false))).collect();
        assert_eq!(popped, [i32::MAX - 1, i32::MAX, i32::MIN, i32::MIN + 2]);
    }
}
