//! A subtree that is kept in memory.

mod follower;
mod snapshot;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::place::Place;
use crate::{Client, Path, Result};
use follower::Follower;
pub use snapshot::{CachedNode, Change, Snapshot};

/// The changes that one reader has not taken, merged by path.
type Inbox = Mutex<BTreeMap<Path, Change>>;

/// A node and all under it, kept current in the background. Clones share it.
///
/// It keeps what it has while the client is disconnected, and catches up afterwards, in a new session too. Nodes
/// that the client may not read are left out.
#[derive(Clone, Debug)]
pub struct TreeCache {
    snapshots: watch::Receiver<Snapshot>,
    /// Locked only while the snapshot is, so that a new reader misses nothing and hears nothing twice.
    inboxes: Arc<Mutex<Vec<Weak<Inbox>>>>,
    _task: Arc<AbortOnDropHandle<()>>,
}

impl TreeCache {
    /// Returns once the subtree has been read. It need not exist.
    pub async fn start(client: &Client, path: impl Into<Path>) -> Result<TreeCache> {
        TreeCache::follow(Place::new(client, path), true).await
    }

    pub(super) async fn follow(place: Place, is_recursive: bool) -> Result<TreeCache> {
        let session = place.client.session().clone();
        let mut follower = Follower::start(place, is_recursive).await?;
        let mut first = Snapshot::default();
        first.apply(follower.next().await?);
        let (sender, snapshots) = watch::channel(first);
        let inboxes = Arc::<Mutex<Vec<Weak<Inbox>>>>::default();
        let readers = inboxes.clone();
        let task = session.spawn(async move {
            while let Ok(update) = follower.next().await {
                sender.send_if_modified(|snapshot| {
                    let changes = snapshot.apply(update);
                    readers.lock().retain(|inbox| inbox.upgrade().map(|inbox| merge(&inbox, &changes)).is_some());
                    !changes.is_empty()
                });
            }
        });
        Ok(TreeCache { snapshots, inboxes, _task: Arc::new(AbortOnDropHandle::new(task)) })
    }

    /// The subtree now. Holding a snapshot across a change costs one copy of the index.
    pub fn snapshot(&self) -> Snapshot {
        self.snapshots.borrow().clone()
    }

    /// One node, by its whole path.
    pub fn get(&self, path: &str) -> Option<CachedNode> {
        self.snapshots.borrow().get(path).cloned()
    }

    /// The changes from now on, starting with every present node as new.
    pub fn changes(&self) -> TreeChanges {
        let snapshot = self.snapshots.borrow();
        let as_new = |(path, node): (&Path, &CachedNode)| {
            (path.clone(), Change { path: path.clone(), before: None, after: Some(node.clone()) })
        };
        let inbox = Arc::new(Mutex::new(snapshot.iter().map(as_new).collect()));
        self.inboxes.lock().push(Arc::downgrade(&inbox));
        TreeChanges { cache: self.clone(), inbox }
    }

    /// As `snapshot`, and `next_snapshot` waits for a later one.
    pub(super) fn current(&mut self) -> Snapshot {
        self.snapshots.borrow_and_update().clone()
    }

    /// None once the client is closed.
    pub(super) async fn next_snapshot(&mut self) -> Option<Snapshot> {
        self.snapshots.changed().await.ok()?;
        Some(self.current())
    }
}

fn merge(inbox: &Inbox, changes: &[Change]) {
    let mut unread = inbox.lock();
    for change in changes {
        let before = unread.remove(&change.path).map_or_else(|| change.before.clone(), |earlier| earlier.before);
        if before != change.after {
            unread.insert(change.path.clone(), Change { before, ..change.clone() });
        }
    }
}

/// A cache's changes, from [`TreeCache::changes`].
#[derive(Debug)]
pub struct TreeChanges {
    cache: TreeCache,
    inbox: Arc<Inbox>,
}

impl TreeChanges {
    /// All that has changed since the last call, by path, with each node's changes merged into one. None once the
    /// client is closed. Safe to cancel.
    pub async fn next(&mut self) -> Option<Vec<Change>> {
        loop {
            let unread = std::mem::take(&mut *self.inbox.lock());
            if !unread.is_empty() {
                return Some(unread.into_values().collect());
            }
            self.cache.snapshots.changed().await.ok()?;
        }
    }
}
