//! Ephemeral nodes that cannot be orphaned. All of the recipes' safety under cancellation is here.

use std::sync::Arc;

use super::place::{Place, if_present, unless};
use crate::model::{Create, NodeKind, Operation, Outcome};
use crate::session::Session;
use crate::{Client, Error, NodeError, Path, Result, Zxid, tree};

/// A node of one session. Dropping it deletes the node, from any thread.
pub(super) struct Ephemeral {
    session: Arc<Session>,
    /// A later session of the same client may own another node at this path, so writes are tied to this one.
    pub generation: u64,
    pub path: Path,
    pub number: Option<i32>,
    pub czxid: Zxid,
    is_ours: bool,
}

impl Ephemeral {
    /// Queues the write at once, with `parent` in the same transaction. A task takes the answer, so that the node has
    /// an owner to delete it even if this future is dropped.
    ///
    /// The generation comes from `Session::assured`, which keeps abandoned writes from piling up in an outage.
    pub fn create(
        client: &Client,
        generation: u64,
        parent: Option<Create>,
        node: Create,
    ) -> impl Future<Output = Result<Ephemeral>> + use<> {
        let (session, path) = (client.session().clone(), node.path.clone());
        let creates = parent.into_iter().chain([Create { kind: NodeKind::Ephemeral, ..node }]);
        let written = tree::write(&session, Some(generation), creates.map(Operation::Create).collect());
        let owner = client.session().spawn(async move {
            let Outcome { stat, sequence } = written.await?.pop().ok_or(Error::Protocol)?;
            let path = sequence.map(|number| path.numbered(number)).unwrap_or(path);
            Ok(Ephemeral { session, generation, path, number: sequence, czxid: stat.czxid, is_ours: true })
        });
        async { owner.await.unwrap_or(Err(Error::Closed)) }
    }

    /// Creates a child of `place`. A missing directory is made as a container with this data, in the same
    /// transaction, because a container that never had a child is never reaped.
    pub async fn create_in(place: &Place, directory_data: &'static str, node: Create) -> Result<Ephemeral> {
        place.check()?;
        let data = Some(directory_data.into());
        let directory = Create { data, kind: NodeKind::Container, parents: true, ..Create::new(&place.path) };
        loop {
            let generation = place.client.session().assured().await?;
            let create = |parent| Ephemeral::create(&place.client, generation, parent, node.clone());
            if let Some(created) = if_present(create(None).await)? {
                return Ok(created);
            }
            if let Some(created) = unless(NodeError::NodeExists, create(Some(directory.clone())).await)? {
                return Ok(created);
            }
        }
    }

    /// Deletes the node, and waits for that. It is no failure if the node has gone already.
    pub async fn delete(mut self) -> Result<()> {
        self.is_ours = false;
        match self.submit_deletion(None).await {
            Err(Error::SessionExpired | Error::Node { error: NodeError::NoNode | NodeError::NotOwner, .. }) => Ok(()),
            other => other.map(drop),
        }
    }

    /// Deletes the node and does `also`, or fails and deletes only the node.
    pub async fn delete_and(self, also: Operation) -> Result<()> {
        self.submit_deletion(Some(also)).await?;
        self.disown();
        Ok(())
    }

    /// For a node that is known to be gone.
    pub fn disown(mut self) {
        self.is_ours = false;
    }

    fn submit_deletion(&self, also: Option<Operation>) -> impl Future<Output = Result<Vec<Outcome>>> + use<> {
        let delete = Operation::Delete { path: self.path.clone(), version: None, owned: true };
        tree::write(&self.session, Some(self.generation), [delete].into_iter().chain(also).collect())
    }
}

impl Drop for Ephemeral {
    fn drop(&mut self) {
        if self.is_ours {
            drop(self.submit_deletion(None));
        }
    }
}

impl std::fmt::Debug for Ephemeral {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}
