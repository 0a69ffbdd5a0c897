//! Keeps this client's provider and consumer nodes in the tree, from one session to the next.

use std::iter::once;
use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use futures_util::FutureExt;
use futures_util::future::{Shared, join_all};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::announcement::{Announcement, Groundwork};
use crate::model::{Create, Failure, NodeError, NodeKind, Operation, Path, Zxid};
use crate::session::{Reply, Session};
use crate::tree::Pending;
use crate::wire::{Answer, Request};
use crate::{ConnectionState, Error, Result};

/// How long to wait before trying again to create a node that the tree refused.
pub(super) const RETRY_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Presence {
    session: Arc<Session>,
    /// A claim may be dropped on any thread.
    runtime: Handle,
    /// Writes are submitted under this lock, so that they reach the tree in the order of the table's changes.
    nodes: Mutex<AHashMap<Path, Node>>,
    groundwork: Groundwork,
}

struct Node {
    kind: NodeKind,
    /// A second node, which is created and deleted in the same transactions.
    announcement: Option<Arc<Announcement>>,
    holders: usize,
    /// The latest create, and the generation of the session that it was meant for.
    placement: Option<(u64, Shared<Pending<Zxid>>)>,
}

/// What a node is waiting for.
enum Stage {
    Groundwork(Shared<Pending<()>>),
    Placement(Shared<Pending<Zxid>>),
}

/// Keeps a node in the tree until it is dropped.
pub(super) struct Claim {
    presence: Arc<Presence>,
    path: Path,
    released: bool,
}

impl Presence {
    pub fn start(session: &Arc<Session>) -> Arc<Self> {
        let (nodes, groundwork) = Default::default();
        let presence = Arc::new(Presence { session: session.clone(), runtime: Handle::current(), nodes, groundwork });
        tokio::spawn(presence.clone().keep());
        presence
    }

    pub fn claim(self: &Arc<Self>, path: Path, kind: NodeKind) -> Claim {
        self.claim_announced(path, kind, None)
    }

    pub fn claim_announced(
        self: &Arc<Self>,
        path: Path,
        kind: NodeKind,
        announcement: Option<Arc<Announcement>>,
    ) -> Claim {
        let node = Node { kind, announcement, holders: 0, placement: None };
        self.nodes.lock().entry(path.clone()).or_insert(node).holders += 1;
        Claim { presence: self.clone(), path, released: false }
    }

    /// Places every node again whenever the session has changed.
    async fn keep(self: Arc<Self>) {
        let mut state = self.session.state();
        let mut generation = 0;
        while state
            .wait_for(|now| *now == ConnectionState::Closed || self.session.generation() != generation)
            .await
            .is_ok()
        {
            generation = self.session.generation();
            loop {
                let paths: Vec<_> = self.nodes.lock().keys().cloned().collect();
                match join_all(paths.iter().map(|path| self.place(path))).await.into_iter().find_map(Result::err) {
                    _ if *self.session.state().borrow() == ConnectionState::Closed => return,
                    None => break,
                    Some(Error::SessionExpired) => {}
                    Some(error) => {
                        tracing::warn!(%error, "cannot register again; will retry");
                        tokio::time::sleep(RETRY_PAUSE).await;
                    }
                }
            }
        }
    }

    /// Waits until this session has the node. None if it is no longer claimed.
    async fn place(&self, path: &Path) -> Result<Option<Zxid>> {
        loop {
            let stage = self.nodes.lock().get_mut(path).map(|node| self.advance(path, node));
            match stage {
                Some(Stage::Groundwork(work)) => work.await?,
                Some(Stage::Placement(placement)) => return placement.await.map(Some),
                None => return Ok(None),
            }
        }
    }

    /// Creates the node, unless this session has it or is creating it. A node of the same name, left by an earlier
    /// run whose session has yet to expire, is taken over in the same transaction, so consumers see no gap.
    fn advance(&self, path: &Path, node: &mut Node) -> Stage {
        let generation = self.session.generation();
        if let Some((meant_for, placement)) = &node.placement
            && *meant_for == generation
            && !matches!(placement.peek(), Some(Err(_)))
        {
            return Stage::Placement(placement.clone());
        }
        let announcement = node.announcement.as_deref();
        if let Some(work) = announcement.and_then(|announcement| self.groundwork.missing(&self.session, announcement)) {
            return Stage::Groundwork(work);
        }
        let create = Operation::Create(Create { kind: node.kind, parents: true, replace: true, ..Create::new(path) });
        let placement = self.write(once(create).chain(announcement.map(Announcement::create)).collect()).shared();
        Stage::Placement(node.placement.insert((generation, placement)).1.clone())
    }

    /// A second operation is for the announcement.
    fn write(&self, operations: Vec<Operation>) -> Pending<Zxid> {
        let paths = [0, 1].map(|step| operations.get(step).map(|operation| operation.path().clone()));
        let submitted = self.session.submit_for_certain(&Request::Write(operations));
        Box::pin(async move {
            match submitted.reply().await? {
                Reply { zxid, answer: Answer::Written(Ok(_)) } => Ok(zxid),
                Reply { answer: Answer::Written(Err(Failure { step, error })), .. } => {
                    // The directory stands for the node, whose name may hold a password.
                    let node = paths.get(step).and_then(Option::as_ref).ok_or(Error::Protocol)?;
                    let path = node.parent().unwrap_or("/").into();
                    Err(if step == 0 {
                        Error::Node { error, path, step }
                    } else {
                        Error::ApplicationLevel { error, path }
                    })
                }
                _ => Err(Error::Protocol),
            }
        })
    }

    /// Removes the node if this was its last holder. The removal goes ahead whether or not it is awaited.
    fn release(self: &Arc<Self>, path: &Path) -> Option<Pending<Zxid>> {
        let mut nodes = self.nodes.lock();
        let node = nodes.get_mut(path)?;
        node.holders -= 1;
        if node.holders > 0 {
            return None;
        }
        let Node { kind, announcement, .. } = nodes.remove(path)?;
        // A successor may have taken an ephemeral node over.
        let owned = kind == NodeKind::Ephemeral;
        let delete = |path: &Path| Operation::Delete { path: path.clone(), version: None, owned };
        let removal = match announcement {
            None if owned => return Some(self.write(vec![delete(path)])),
            None => self.runtime.spawn(self.clone().outlast_expiry(self.write(vec![delete(path)]), delete(path))),
            Some(announcement) => {
                let deletes = [delete(path), delete(&announcement.path)];
                self.runtime.spawn(self.clone().remove_the_other(self.write(deletes.to_vec()), deletes))
            }
        };
        Some(Box::pin(async { removal.await.unwrap_or(Err(Error::Closed)) }))
    }

    /// A persistent node does not go with its session, so its removal is repeated, unless it is wanted again.
    async fn outlast_expiry(self: Arc<Self>, mut removal: Pending<Zxid>, delete: Operation) -> Result<Zxid> {
        loop {
            let result = removal.await;
            let nodes = self.nodes.lock();
            if !matches!(result, Err(Error::SessionExpired)) || nodes.contains_key(delete.path()) {
                return result;
            }
            removal = self.write(vec![delete.clone()]);
        }
    }

    /// If a node and its announcement cannot go together, the one that can goes alone, unless it is wanted again.
    async fn remove_the_other(self: Arc<Self>, removal: Pending<Zxid>, deletes: [Operation; 2]) -> Result<Zxid> {
        let (result, [node, announcement]) = (removal.await, deletes);
        let path = node.path().clone();
        let (error, other) = match result {
            Err(error @ Error::Node { .. }) => (error, announcement),
            Err(error @ Error::ApplicationLevel { .. }) => (error, node),
            result => return result,
        };
        let second_removal = {
            let nodes = self.nodes.lock();
            (!nodes.contains_key(&path)).then(|| self.write(vec![other]))
        };
        let Some(second_removal) = second_removal else { return Err(error) };
        let result = second_removal.await;
        if means_gone(&error) { result } else { Err(error) }
    }
}

/// Whether a removal failed only because this session no longer has the node.
fn means_gone(error: &Error) -> bool {
    matches!(error, Error::SessionExpired)
        || matches!(error.node_error(), Some(NodeError::NoNode | NodeError::NotOwner))
}

impl Claim {
    /// Waits until the node is in the tree for the current session, and returns a zxid that includes it.
    pub async fn placed(&self) -> Result<Zxid> {
        loop {
            match self.presence.place(&self.path).await {
                Err(Error::SessionExpired) => {}
                result => return result?.ok_or(Error::Closed),
            }
        }
    }

    /// As dropping it, but the result can be awaited until the node is gone.
    pub fn release(mut self) -> Pending<()> {
        self.released = true;
        let removal = self.presence.release(&self.path);
        Box::pin(async move {
            let Some(removal) = removal else { return Ok(()) };
            match removal.await {
                Err(error) if !means_gone(&error) => Err(error),
                _ => Ok(()),
            }
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.released {
            self.presence.release(&self.path);
        }
    }
}
