use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{CreateBuilder, DeleteBuilder, Multi, Pending, ReadBuilder, UpdateBuilder, WatchBuilder};
use crate::model::{Acl, Create, Operation, Outcome, Path, Stat, WatchKind};
use crate::session::{Session, SessionOwner, Traffic, WatchId};
use crate::wire::{Answer, Read, Request};
use crate::{Config, ConnectionState, Error, Result};

/// A session with the registry's tree. Clones share it, and dropping the last one closes it.
///
/// The session moves to another member when its own fails, with its watches, and every write takes effect exactly
/// once. Requests wait while there is no connection; bound them with [`tokio::time::timeout`]. A write whose future
/// is dropped may still take effect. If the session expires, waiting calls fail with [`Error::SessionExpired`] and
/// the client opens a new one.
///
/// Requests take effect in the order in which they were made, with one exception: a read that is sent again after a
/// move may see this client's later writes, if they were already under way.
///
/// ```no_run
/// # async fn example() -> rollcall_sdk::Result<()> {
/// let client = rollcall_sdk::Client::connect("127.0.0.1:7181").await?;
/// client.create("/app/limit").data("10").parents().await?;
///
/// let ((data, stat), watch) = client.get("/app/limit").watch().await?;
/// assert_eq!(data, "10");
/// client.set("/app/limit", "20").version(stat.version).await?;
/// println!("{:?}", watch.await?);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    owner: Arc<SessionOwner>,
    extensions: Arc<Mutex<Vec<Box<dyn Any + Send>>>>,
}

impl Client {
    /// Opens a session, trying the servers in random order until the connect timeout.
    pub async fn connect(config: impl Into<Config>) -> Result<Client> {
        let client = Client::start(config.into())?;
        client.session().wait_for(|standing| standing.attached.is_some()).await?;
        Ok(client)
    }

    pub(crate) fn start(config: Config) -> Result<Client> {
        Ok(Client { owner: Arc::new(Session::start(config)?), extensions: Arc::default() })
    }

    /// The one `T` that a layer above keeps for this client and its clones. It must not hold a `Client`.
    pub(crate) fn extension<T: Any + Clone + Send>(&self, make: impl FnOnce(&Arc<Session>) -> T) -> T {
        let mut extensions = self.extensions.lock();
        extensions.iter().find_map(|extension| extension.downcast_ref().cloned()).unwrap_or_else(|| {
            let made = make(self.session());
            extensions.push(Box::new(made.clone()));
            made
        })
    }

    pub(crate) fn session(&self) -> &Arc<Session> {
        &self.owner.0
    }

    /// The connection's state now.
    pub fn state(&self) -> ConnectionState {
        *self.states().borrow()
    }

    /// The connection's state as it changes. A slow reader sees only the latest; a new session id shows an expiry.
    pub fn states(&self) -> watch::Receiver<ConnectionState> {
        self.session().state()
    }

    /// Counts of what the client has received, which show what a piece of code costs the cluster.
    pub fn traffic(&self) -> Traffic {
        self.session().traffic()
    }

    /// Creates a node: empty, persistent and open to everybody, unless the builder says otherwise.
    pub fn create(&self, path: impl Into<Path>) -> CreateBuilder<'_> {
        CreateBuilder { client: self, create: Create::new(path) }
    }

    /// Deletes a node that has no children.
    pub fn delete(&self, path: impl Into<Path>) -> DeleteBuilder<'_> {
        DeleteBuilder { client: self, path: path.into(), version: None, owned: false }
    }

    /// Replaces a node's data.
    pub fn set(&self, path: impl Into<Path>, data: impl Into<Bytes>) -> UpdateBuilder<'_> {
        let operation = Operation::Set { path: path.into(), data: Some(data.into()), version: None };
        UpdateBuilder { client: self, operation }
    }

    /// Replaces a node's ACL.
    pub fn set_acl(&self, path: impl Into<Path>, acl: impl Into<Vec<Acl>>) -> UpdateBuilder<'_> {
        let operation = Operation::SetAcl { path: path.into(), acl: acl.into(), version: None };
        UpdateBuilder { client: self, operation }
    }

    /// Starts a write of several operations that all succeed or all fail.
    pub fn multi(&self) -> Multi<'_> {
        Multi { client: self, operations: Vec::new() }
    }

    /// A node's metadata, or none if it is absent. A watch is set either way.
    pub fn exists(&self, path: impl Into<Path>) -> ReadBuilder<'_, Option<Stat>> {
        ReadBuilder {
            client: self,
            path: path.into(),
            kind: WatchKind::Data,
            request: |path, watch| Read::Exists { path, watch },
            extract: |answer| if let Answer::Stat(stat) = answer { Some(stat) } else { None },
        }
    }

    /// A node's data and metadata.
    pub fn get(&self, path: impl Into<Path>) -> ReadBuilder<'_, (Bytes, Stat)> {
        ReadBuilder {
            client: self,
            path: path.into(),
            kind: WatchKind::Data,
            request: |path, watch| Read::Get { path, watch },
            extract: |answer| match answer {
                Answer::Data(data, stat) => Some((data.unwrap_or_default(), stat)),
                _ => None,
            },
        }
    }

    /// The names of a node's children, sorted, and its metadata.
    pub fn children(&self, path: impl Into<Path>) -> ReadBuilder<'_, (Vec<String>, Stat)> {
        ReadBuilder {
            client: self,
            path: path.into(),
            kind: WatchKind::Children,
            request: |path, watch| Read::Children { path, watch },
            extract: |answer| if let Answer::Children(names, stat) = answer { Some((names.0, stat)) } else { None },
        }
    }

    /// A node's ACL and metadata.
    pub fn acl(&self, path: impl Into<Path>) -> Pending<(Vec<Acl>, Stat)> {
        let path = path.into();
        let extract = |answer| if let Answer::Acl(acl, stat) = answer { Some((acl, stat)) } else { None };
        self.ask(Request::Read(Read::Acl { path: path.clone() }), path, None, extract)
    }

    /// Watches a node, which need not exist, until the watch is dropped.
    pub fn watch(&self, path: impl Into<Path>) -> WatchBuilder<'_> {
        WatchBuilder { client: self, path: path.into(), recursive: false }
    }

    /// Makes later reads see every write that any client had been told of before. Without it a read sees this
    /// session's own writes, but may be slightly behind those of others.
    pub fn sync(&self) -> Pending<()> {
        self.ask(Request::Sync, "/".into(), None, done)
    }

    /// Adds an identity for `digest` ACLs, as [`Config::digest`] does, to this session and to any later one.
    ///
    /// The client reconnects to do so. Ephemeral nodes and watches stay, and persistent watches report a gap.
    pub async fn add_digest(&self, user: &str, password: &str) -> Result<()> {
        self.session().add_credentials(format!("{user}:{password}"))?;
        self.sync().await
    }

    /// Ends the session, for all clones, after the requests made so far. Its ephemeral nodes go at once. If no
    /// member can be told within two seconds, the session is left to expire.
    pub async fn close(&self) {
        self.session().close().await;
    }

    pub(super) fn ask<T: Send + 'static>(
        &self,
        request: Request,
        path: Path,
        watch: Option<WatchId>,
        extract: fn(Answer) -> Option<T>,
    ) -> Pending<T> {
        let submitted = self.session().submit(&request, watch);
        Box::pin(async move {
            match submitted.reply().await?.answer {
                Answer::Failed(error) => Err(Error::Node { error, path, step: 0 }),
                answer => extract(answer).ok_or(Error::Protocol),
            }
        })
    }

    pub(super) fn write(&self, operations: Vec<Operation>) -> impl Future<Output = Result<Vec<Outcome>>> + use<> {
        write(self.session(), None, operations)
    }
}

/// Queues a write. With a generation, it is sent even if it is dropped, but only in that generation's session.
pub(crate) fn write(
    session: &Session,
    generation: Option<u64>,
    operations: Vec<Operation>,
) -> impl Future<Output = Result<Vec<Outcome>>> + use<> {
    let paths: Vec<Path> = operations.iter().map(|operation| operation.path().clone()).collect();
    let request = Request::Write(operations);
    let submitted = match generation {
        Some(generation) => session.submit_within(generation, &request),
        None => session.submit(&request, None),
    };
    async move {
        match submitted.reply().await?.answer {
            Answer::Written(Ok(outcomes)) if outcomes.len() == paths.len() => Ok(outcomes),
            Answer::Written(Err(failure)) => {
                let path = paths.get(failure.step).ok_or(Error::Protocol)?.clone();
                Err(Error::Node { error: failure.error, path, step: failure.step })
            }
            _ => Err(Error::Protocol),
        }
    }
}

pub(super) fn done(answer: Answer) -> Option<()> {
    matches!(answer, Answer::Done).then_some(())
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Client").field(&self.state()).finish()
    }
}
