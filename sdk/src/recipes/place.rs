//! Where a recipe lives, and what all recipes do there.

use bytes::Bytes;

use crate::{Client, Error, NodeError, Path, Result};

#[derive(Clone, Debug)]
pub(super) struct Place {
    pub client: Client,
    pub path: Path,
}

impl Place {
    pub fn new(client: &Client, path: impl Into<Path>) -> Self {
        Place { client: client.clone(), path: path.into() }
    }

    /// A server reads a malformed path as an absent node, which a recipe would wait for.
    pub fn check(&self) -> Result<()> {
        if self.path.is_valid() { Ok(()) } else { Err(refusal(NodeError::InvalidPath, &self.path)) }
    }

    pub fn child(&self, name: &str) -> Path {
        self.path.join(name)
    }

    /// The names of its children; none if it is absent.
    pub async fn names(&self) -> Result<Vec<String>> {
        self.check()?;
        Ok(if_present(self.client.children(&self.path).await)?.map(|(names, _)| names).unwrap_or_default())
    }

    /// Creates those of these persistent children that are missing.
    pub async fn furnish(&self, children: &[(&str, &'static str)]) -> Result<()> {
        for &(name, data) in children {
            let create = self.client.create(self.child(name)).data(Bytes::from(data)).parents();
            unless(NodeError::NodeExists, create.await)?;
        }
        Ok(())
    }
}

pub(super) fn refusal(error: NodeError, path: &Path) -> Error {
    Error::Node { error, path: path.clone(), step: 0 }
}

/// None if the tree refused for the expected reason.
pub(super) fn unless<T>(expected: NodeError, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.node_error() == Some(expected) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn if_present<T>(result: Result<T>) -> Result<Option<T>> {
    unless(NodeError::NoNode, result)
}

/// None if the session expired, so that the work must start again in the next one.
pub(super) fn unless_expired<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::SessionExpired) => Ok(None),
        other => other.map(Some),
    }
}
