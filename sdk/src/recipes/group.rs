use std::collections::BTreeMap;

use bytes::Bytes;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::ephemeral::Ephemeral;
use super::place::{Place, refusal, unless, unless_expired};
use super::{Snapshot, TreeCache};
use crate::model::Create;
use crate::{Client, Error, NodeError, Path, Result};

/// Each member's data, by its id.
pub type Members = BTreeMap<String, Bytes>;

/// A set of live members. Each is an ephemeral child that is named by its id.
#[derive(Clone, Debug)]
pub struct Group(Place);

/// Keeps a member in its group: its node is made again after an expiry or a deletion. Dropping it leaves.
#[derive(Debug)]
#[must_use = "dropping a membership leaves the group"]
pub struct Membership {
    /// Dropping it tells the keeper to leave.
    stay: oneshot::Sender<()>,
    keeper: JoinHandle<Result<()>>,
}

/// A group's members as they change, from [`Group::observe`].
#[derive(Clone, Debug)]
pub struct Roster {
    path: Path,
    cache: TreeCache,
}

impl Group {
    /// The group whose members are the children of `path`.
    pub fn new(client: &Client, path: impl Into<Path>) -> Self {
        Group(Place::new(client, path))
    }

    /// Joins under an id, which is one segment of a path. It takes the id over from any member that has it, as a
    /// restarted process must; that member returns only when this one has left.
    pub async fn join(&self, id: &str, data: impl Into<Bytes>) -> Result<Membership> {
        let create = Create { data: Some(data.into()), ..Create::new(self.0.child(id)) };
        if id.is_empty() || id.contains('/') {
            return Err(refusal(NodeError::InvalidPath, &create.path));
        }
        let mut node = Some(Ephemeral::create_in(&self.0, "", Create { replace: true, ..create.clone() }).await?);
        let (place, (stay, left)) = (self.0.clone(), oneshot::channel());
        let keeper = self.0.client.session().spawn(async move {
            let keep = async {
                loop {
                    if let Err(error) = unless_expired(restore(&place, &create, &mut node).await) {
                        return error;
                    }
                }
            };
            tokio::select! {
                _ = left => {}
                error = keep => {
                    if !matches!(error, Error::Closed) {
                        tracing::warn!(%error, "cannot stay in the group");
                    }
                    return Err(error);
                }
            }
            let Some(node) = node else { return Ok(()) };
            // Another member of this session may have taken the id over a moment ago.
            if place.client.exists(&node.path).await?.is_some_and(|stat| stat.czxid == node.czxid) {
                return node.delete().await;
            }
            node.disown();
            Ok(())
        });
        Ok(Membership { stay, keeper })
    }

    /// Follows the members, without joining.
    pub async fn observe(&self) -> Result<Roster> {
        Ok(Roster { path: self.0.path.clone(), cache: TreeCache::follow(self.0.clone(), true).await? })
    }
}

/// Creates the member's node if there is none, and otherwise waits for that to change.
async fn restore(place: &Place, create: &Create, node: &mut Option<Ephemeral>) -> Result<()> {
    let (stat, changed) = place.client.exists(&create.path).watch().await?;
    if let Some(gone) = node.take_if(|node| stat.is_none_or(|stat| stat.czxid != node.czxid)) {
        gone.disown();
    }
    match stat {
        Some(_) => drop(changed.await?),
        None => *node = unless(NodeError::NodeExists, Ephemeral::create_in(place, "", create.clone()).await)?,
    }
    Ok(())
}

impl Membership {
    /// Leaves, and waits until the cluster has recorded that. It also reports why a member could not stay.
    pub async fn leave(self) -> Result<()> {
        drop(self.stay);
        unless_expired(self.keeper.await.unwrap_or(Err(Error::Closed))).map(drop)
    }
}

impl Roster {
    /// The members now.
    pub fn members(&self) -> Members {
        self.members_in(&self.cache.snapshot())
    }

    /// Waits for a change, and gives the members then. None once the client is closed. Safe to cancel.
    pub async fn next(&mut self) -> Option<Members> {
        let snapshot = self.cache.next_snapshot().await?;
        Some(self.members_in(&snapshot))
    }

    fn members_in(&self, snapshot: &Snapshot) -> Members {
        snapshot.children(&self.path).map(|(id, node)| (id.to_owned(), node.data.clone())).collect()
    }
}
