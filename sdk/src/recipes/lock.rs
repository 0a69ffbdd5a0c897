use bytes::Bytes;

use super::Guard;
use super::line::{self, Role};
use super::place::Place;
use crate::{Client, Path, Result};

/// A fair mutex, which excludes Curator's `InterProcessMutex` on the same path. It is not reentrant: every call
/// contends, even on one client.
#[derive(Clone, Debug)]
pub struct Lock(Place);

impl Lock {
    /// The lock whose contenders are the children of `path`.
    pub fn new(client: &Client, path: impl Into<Path>) -> Self {
        Lock(Place::new(client, path))
    }

    /// Waits for the lock, through moves and expiries. Bound the wait with [`tokio::time::timeout`].
    pub async fn lock(&self) -> Result<Guard> {
        line::acquire(&self.0, Role::Lock, Bytes::new()).await
    }

    /// Takes the lock unless somebody holds it or waits for it.
    pub async fn try_lock(&self) -> Result<Option<Guard>> {
        line::try_acquire(&self.0, Role::Lock).await
    }
}

/// A fair lock for many readers or one writer, with the nodes of Curator's `InterProcessReadWriteLock`. A reader
/// waits behind a writer that came earlier, so writers do not starve.
///
/// A writer's token is above those of all earlier holders. A reader's is above those of all earlier writers, and
/// says nothing about other readers.
#[derive(Clone, Debug)]
pub struct ReadWriteLock(Place);

impl ReadWriteLock {
    /// The lock whose contenders are the children of `path`.
    pub fn new(client: &Client, path: impl Into<Path>) -> Self {
        ReadWriteLock(Place::new(client, path))
    }

    /// Waits until every earlier writer has gone.
    pub async fn read(&self) -> Result<Guard> {
        line::acquire(&self.0, Role::Reader, Bytes::new()).await
    }

    /// Waits until every earlier reader and writer has gone.
    pub async fn write(&self) -> Result<Guard> {
        line::acquire(&self.0, Role::Writer, Bytes::new()).await
    }

    /// As [`read`](Self::read), or none if it would have to wait.
    pub async fn try_read(&self) -> Result<Option<Guard>> {
        line::try_acquire(&self.0, Role::Reader).await
    }

    /// As [`write`](Self::write), or none if it would have to wait.
    pub async fn try_write(&self) -> Result<Option<Guard>> {
        line::try_acquire(&self.0, Role::Writer).await
    }
}
