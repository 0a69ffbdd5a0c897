use std::time::Duration;

use bytes::Bytes;

use super::{Client, Pending};
use crate::Error;
use crate::model::{Acl, Create, NodeKind, Operation, Outcome, Path, Stat};

fn write_one<T: Send + 'static>(
    client: &Client,
    operation: Operation,
    finish: impl FnOnce(Outcome) -> T + Send + 'static,
) -> Pending<T> {
    let written = client.write(vec![operation]);
    Box::pin(async move { written.await?.pop().map(finish).ok_or(Error::Protocol) })
}

/// A node that was created.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Created {
    /// Its path, with its number if it is sequential.
    pub path: Path,
    /// Its metadata.
    pub stat: Stat,
}

/// A create, from [`Client::create`]. Await it, or add it to a [`Multi`](super::Multi).
#[must_use = "a request does nothing until it is awaited"]
pub struct CreateBuilder<'a> {
    pub(super) client: &'a Client,
    pub(super) create: Create,
}

impl CreateBuilder<'_> {
    /// The node's data, up to 1 MiB.
    pub fn data(mut self, data: impl Into<Bytes>) -> Self {
        self.create.data = Some(data.into());
        self
    }

    /// Who may do what with the node.
    pub fn acl(mut self, acl: impl Into<Vec<Acl>>) -> Self {
        self.create.acl = Some(acl.into());
        self
    }

    /// The node goes when this session ends.
    pub fn ephemeral(self) -> Self {
        self.kind(NodeKind::Ephemeral)
    }

    /// The node goes five seconds after its last child.
    pub fn container(self) -> Self {
        self.kind(NodeKind::Container)
    }

    /// The node goes once it has no children and its data has not been set for this long.
    pub fn ttl(self, ttl: Duration) -> Self {
        self.kind(NodeKind::Ttl(ttl.as_millis().try_into().unwrap_or(u64::MAX)))
    }

    /// Appends a ten-digit number that rises with each child of the parent.
    pub fn sequential(mut self) -> Self {
        self.create.sequential = true;
        self
    }

    /// Creates missing ancestors in the same transaction, as persistent nodes with the same ACL.
    pub fn parents(mut self) -> Self {
        self.create.parents = true;
        self
    }

    /// Deletes a childless node that already has this path, in the same transaction.
    pub fn replace(mut self) -> Self {
        self.create.replace = true;
        self
    }

    fn kind(mut self, kind: NodeKind) -> Self {
        self.create.kind = kind;
        self
    }
}

impl From<CreateBuilder<'_>> for Operation {
    fn from(builder: CreateBuilder<'_>) -> Self {
        Operation::Create(builder.create)
    }
}

impl IntoFuture for CreateBuilder<'_> {
    type Output = crate::Result<Created>;
    type IntoFuture = Pending<Created>;

    fn into_future(self) -> Self::IntoFuture {
        let path = self.create.path.clone();
        write_one(self.client, self.into(), move |Outcome { stat, sequence }| Created {
            path: sequence.map(|number| path.numbered(number)).unwrap_or(path),
            stat,
        })
    }
}

/// A delete, from [`Client::delete`]. Await it, or add it to a [`Multi`](super::Multi).
#[must_use = "a request does nothing until it is awaited"]
pub struct DeleteBuilder<'a> {
    pub(super) client: &'a Client,
    pub(super) path: Path,
    pub(super) version: Option<i32>,
    pub(super) owned: bool,
}

impl DeleteBuilder<'_> {
    /// Only if the node's data has this version.
    pub fn version(mut self, version: i32) -> Self {
        self.version = Some(version);
        self
    }

    /// Only if it is an ephemeral node of this session.
    pub fn if_owned(mut self) -> Self {
        self.owned = true;
        self
    }
}

impl From<DeleteBuilder<'_>> for Operation {
    fn from(DeleteBuilder { path, version, owned, .. }: DeleteBuilder<'_>) -> Self {
        Operation::Delete { path, version, owned }
    }
}

impl IntoFuture for DeleteBuilder<'_> {
    type Output = crate::Result<()>;
    type IntoFuture = Pending<()>;

    fn into_future(self) -> Self::IntoFuture {
        write_one(self.client, self.into(), drop)
    }
}

/// A change of data or ACL, from [`Client::set`] or [`Client::set_acl`]. Await it for the node's new metadata, or
/// add it to a [`Multi`](super::Multi).
#[must_use = "a request does nothing until it is awaited"]
pub struct UpdateBuilder<'a> {
    pub(super) client: &'a Client,
    pub(super) operation: Operation,
}

impl UpdateBuilder<'_> {
    /// Only if what is being replaced has this version: [`Stat::version`] or [`Stat::aversion`].
    pub fn version(mut self, expected: i32) -> Self {
        if let Operation::Set { version, .. } | Operation::SetAcl { version, .. } = &mut self.operation {
            *version = Some(expected);
        }
        self
    }
}

impl From<UpdateBuilder<'_>> for Operation {
    fn from(builder: UpdateBuilder<'_>) -> Self {
        builder.operation
    }
}

impl IntoFuture for UpdateBuilder<'_> {
    type Output = crate::Result<Stat>;
    type IntoFuture = Pending<Stat>;

    fn into_future(self) -> Self::IntoFuture {
        write_one(self.client, self.operation, |outcome| outcome.stat)
    }
}
