use std::sync::OnceLock;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use super::ephemeral::Ephemeral;
use crate::session::Promise;
use crate::{Client, Path, Result, Zxid};

/// A timer stands still while the machine sleeps, so the clock is read this often.
const LONGEST_NAP: Duration = Duration::from_millis(250);

/// Why a [`Guard`] can no longer be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Loss {
    /// The warning that comes in time: [`Guard::remaining`] says how long there is to stop.
    #[error("the cluster has not confirmed the session, which may soon expire")]
    Unconfirmed,
    /// The session expired, or the client was closed.
    #[error("the session has ended")]
    SessionEnded,
    /// Somebody else deleted the node.
    #[error("its node was deleted")]
    Deleted,
}

/// A lock or a leadership. Dropping it releases, on any thread.
#[must_use = "dropping a guard releases it"]
pub struct Guard {
    // Dropped before the node, so that a release notifies only the successor.
    ended: Shared<BoxFuture<'static, Loss>>,
    node: Ephemeral,
    loss: OnceLock<Loss>,
    client: Client,
}

impl Guard {
    /// Queues the watch at once.
    pub(super) fn watch(client: &Client, node: Ephemeral) -> impl Future<Output = Result<Guard>> + use<> {
        // An ephemeral node has no children, so this watch fires only at its deletion, whoever sets its data.
        let (watched, client) = (client.children(&node.path).watch().into_future(), client.clone());
        async move {
            let (_, watch) = watched.await?;
            let ended = watch.map(|fired| fired.map_or(Loss::SessionEnded, |_| Loss::Deleted));
            Ok(Guard { ended: ended.boxed().shared(), node, loss: OnceLock::new(), client })
        }
    }

    /// The fencing token: the zxid that created the node. It is higher than that of every earlier holder whom this
    /// one excludes, so a resource that remembers the highest can refuse a holder who has been overtaken.
    pub fn token(&self) -> Zxid {
        self.node.czxid
    }

    /// The holder's node.
    pub fn path(&self) -> &Path {
        &self.node.path
    }

    /// Whether it is safe to go on. This reads the clock, so it is right even just after the process was frozen.
    /// Once false, it stays false.
    pub fn is_held(&self) -> bool {
        self.loss().is_none()
    }

    /// Returns when [`is_held`](Self::is_held) turns false: at the latest, a sixth of the session timeout before the
    /// session can have expired. Stop the work then, and drop the guard.
    pub async fn lost(&self) -> Loss {
        let mut promises = self.client.session().promises();
        loop {
            let calm = promises.borrow_and_update().map(|promise| promise.until_doubt());
            if let Some(loss) = self.loss() {
                return loss;
            }
            tokio::select! {
                _ = self.ended() => {}
                _ = promises.changed() => {}
                () = tokio::time::sleep(calm.unwrap_or_default().min(LONGEST_NAP)) => {}
            }
        }
    }

    /// How long it is until the session can have expired; zero if the node is known to be gone.
    pub fn remaining(&self) -> Duration {
        self.promise().map(|promise| promise.remaining()).unwrap_or_default()
    }

    /// Releases, and waits until the cluster has recorded that.
    pub async fn release(self) -> Result<()> {
        drop(self.ended);
        self.node.delete().await
    }

    /// Returns when the node is known to be gone.
    pub(super) fn ended(&self) -> impl Future<Output = Loss> + use<> {
        self.ended.clone()
    }

    fn loss(&self) -> Option<Loss> {
        let loss = match self.promise() {
            Ok(promise) if !promise.is_in_doubt() => return self.loss.get().copied(),
            Ok(_) => Loss::Unconfirmed,
            Err(loss) => loss,
        };
        Some(*self.loss.get_or_init(|| loss))
    }

    fn promise(&self) -> Result<Promise, Loss> {
        let latest = *self.client.session().promises().borrow();
        let promise = latest.filter(|promise| promise.generation == self.node.generation).ok_or(Loss::SessionEnded)?;
        // A task that has used up its turn would be told that nothing has arrived.
        tokio::task::coop::unconstrained(self.ended()).now_or_never().map_or(Ok(promise), Err)
    }
}

impl std::fmt::Debug for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Guard").field("path", self.path()).field("token", &self.token()).finish()
    }
}
