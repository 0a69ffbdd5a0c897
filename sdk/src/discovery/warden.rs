//! Claims and releases a provider's node as its health check passes and fails.

use std::future::{pending, ready};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::Shared;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use super::Registry;
use super::announcement::Announcement;
use super::health::{Health, HealthCheck, Verdict};
use super::presence::{Claim, RETRY_PAUSE};
use crate::model::{NodeKind, Path};
use crate::tree::Pending;
use crate::{Error, Result};

/// Dropping it ends the checks and releases the node.
pub(super) struct Warden {
    stop: oneshot::Sender<()>,
    /// It hands the ward back when stopped.
    task: JoinHandle<Ward>,
}

struct Ward {
    path: Path,
    kind: NodeKind,
    announcement: Option<Arc<Announcement>>,
    claim: Option<Claim>,
    /// Kept because a drain must not start before it has been recorded.
    removal: Shared<Pending<()>>,
    health: watch::Sender<Health>,
    /// Keeps the session open until the last removal has been submitted.
    registry: Registry,
}

impl Warden {
    pub fn start(
        registry: Registry,
        path: Path,
        kind: NodeKind,
        announcement: Option<Arc<Announcement>>,
        check: HealthCheck,
    ) -> (Self, watch::Receiver<Health>) {
        let (health, observed) = watch::channel(Health::Starting);
        let (stop, stopped) = oneshot::channel();
        let removal = ready(Ok(())).boxed().shared();
        let mut ward = Ward { path, kind, announcement, claim: None, removal, health, registry };
        let task = tokio::spawn(async move {
            // Side by side, so that checks go on while the registry is out of reach.
            let (publisher, verdicts) = watch::channel(None);
            tokio::select! {
                biased;
                _ = stopped => {}
                () = check.run(publisher) => {}
                () = ward.follow(verdicts) => {}
            }
            ward
        });
        (Warden { stop, task }, observed)
    }

    /// As dropping it, but waits until the node is gone.
    pub async fn release(self) -> Result<()> {
        drop(self.stop);
        self.task.await.map_err(|_| Error::Closed)?.withdraw().await
    }
}

impl Ward {
    async fn follow(&mut self, mut verdicts: watch::Receiver<Option<Verdict>>) {
        loop {
            let verdict = verdicts.borrow_and_update().clone();
            let obey = async {
                match verdict {
                    Some(Ok(())) => self.list().await,
                    Some(Err(reason)) => self.unlist(reason).await,
                    None => {}
                }
                pending().await
            };
            tokio::select! {
                () = obey => {}
                changed = verdicts.changed() => if changed.is_err() { return },
            }
        }
    }

    async fn list(&mut self) {
        let claim = self.claim.get_or_insert_with(|| {
            self.registry.presence.claim_announced(self.path.clone(), self.kind, self.announcement.clone())
        });
        while let Err(error) = claim.placed().await {
            let refused = Health::Refused(error.to_string());
            self.health.send_if_modified(|health| std::mem::replace(health, refused.clone()) != refused);
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        self.health.send_replace(Health::Passing);
    }

    async fn unlist(&mut self, reason: String) {
        let removal = self.withdraw();
        self.health.send_replace(Health::Failing(reason));
        if let Err(error) = removal.await {
            tracing::warn!(%error, "cannot withdraw a provider whose check fails");
        }
    }

    fn withdraw(&mut self) -> Shared<Pending<()>> {
        if let Some(claim) = self.claim.take() {
            self.removal = claim.release().shared();
        }
        self.removal.clone()
    }
}
