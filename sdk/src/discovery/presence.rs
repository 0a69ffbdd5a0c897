//! Keeps this client's provider and consumer nodes in the tree, from one session to the next.

use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use futures_util::FutureExt;
use futures_util::future::{Shared, join_all};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::model::{Create, NodeError, NodeKind, Operation, Path, Zxid};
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
}

struct Node {
    kind: NodeKind,
    holders: usize,
    /// The latest create, and the generation of the session that it was meant for.
    placement: Option<(u64, Shared<Pending<Zxid>>)>,
}

/// Keeps a node in the tree until it is dropped.
pub(super) struct Claim {
    presence: Arc<Presence>,
    path: Path,
    released: bool,
}

impl Presence {
    pub fn start(session: &Arc<Session>) -> Arc<Self> {
        let presence =
            Arc::new(Presence { session: session.clone(), runtime: Handle::current(), nodes: Mutex::default() });
        tokio::spawn(presence.clone().keep());
        presence
    }

    pub fn claim(self: &Arc<Self>, path: Path, kind: NodeKind) -> Claim {
        self.nodes.lock().entry(path.clone()).or_insert(Node { kind, holders: 0, placement: None }).holders += 1;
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
                let placements: Vec<_> =
                    self.nodes.lock().iter_mut().map(|(path, node)| self.place(path, node)).collect();
                match join_all(placements).await.into_iter().find_map(Result::err) {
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

    /// Creates the node, unless this session has it or is creating it. A node of the same name, left by an earlier
    /// run whose session has yet to expire, is taken over in the same transaction, so consumers see no gap.
    fn place(&self, path: &Path, node: &mut Node) -> Shared<Pending<Zxid>> {
        let generation = self.session.generation();
        if let Some((meant_for, placement)) = &node.placement
            && *meant_for == generation
            && !matches!(placement.peek(), Some(Err(_)))
        {
            return placement.clone();
        }
        let create = Create { kind: node.kind, parents: true, replace: true, ..Create::new(path) };
        let placement = self.write(Operation::Create(create)).shared();
        node.placement.insert((generation, placement)).1.clone()
    }

    fn write(&self, operation: Operation) -> Pending<Zxid> {
        let path = operation.path().clone();
        let submitted = self.session.submit_for_certain(&Request::Write(vec![operation]));
        Box::pin(async move {
            match submitted.reply().await? {
                Reply { zxid, answer: Answer::Written(Ok(_)) } => Ok(zxid),
                // The directory stands for the node, whose name may hold a password.
                Reply { answer: Answer::Written(Err(failure)), .. } => {
                    Err(Error::Node { error: failure.error, path: path.parent().unwrap_or("/").into(), step: 0 })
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
        if nodes.remove(path)?.kind == NodeKind::Ephemeral {
            // A successor may have taken the node over.
            return Some(self.write(Operation::Delete { path: path.clone(), version: None, owned: true }));
        }
        let delete = Operation::Delete { path: path.clone(), version: None, owned: false };
        let removal = self.runtime.spawn(self.clone().outlast_expiry(self.write(delete.clone()), delete));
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
            removal = self.write(delete.clone());
        }
    }
}

impl Claim {
    /// Waits until the node is in the tree for the current session, and returns a zxid that includes it.
    pub async fn placed(&self) -> Result<Zxid> {
        loop {
            let placement =
                self.presence.nodes.lock().get_mut(&self.path).map(|node| self.presence.place(&self.path, node));
            match placement.ok_or(Error::Closed)?.await {
                Err(Error::SessionExpired) => {}
                result => return result,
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
                Ok(_) | Err(Error::SessionExpired) => Ok(()),
                Err(Error::Node { error: NodeError::NoNode | NodeError::NotOwner, .. }) => Ok(()),
                Err(error) => Err(error),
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
