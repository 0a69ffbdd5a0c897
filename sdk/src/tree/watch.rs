use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::{Stream, StreamExt};
use tokio::sync::mpsc;

use super::{Client, Pending};
use crate::model::{Event, Path, WatchKind};
use crate::session::{WatchId, WatchRequest};
use crate::wire::{Read, Request};
use crate::{Error, Notice, Result};

/// How many notices a persistent watch holds for a slow reader before it reports a gap.
const BACKLOG: usize = 65_536;

/// The receiving end of a watch. Dropping it removes the watch.
#[derive(Debug)]
pub(super) struct Subscriber {
    client: Client,
    pub id: WatchId,
    notices: mpsc::Receiver<Result<Notice>>,
}

impl Subscriber {
    pub fn new(client: &Client, path: &Path, kind: WatchKind, capacity: usize) -> Self {
        let (sender, notices) = mpsc::channel(capacity);
        let id = client.session().expect_watch(WatchRequest { path: path.clone(), kind, notices: sender });
        Subscriber { client: client.clone(), id, notices }
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.client.session().forget_watch(self.id);
    }
}

/// Resolves at the next change to what a read returned, even one that happens while the client is reconnecting.
/// It fails if the session ends first. Dropping it removes the watch.
#[derive(Debug)]
#[must_use = "dropping a watch removes it"]
pub struct OneShotWatch(pub(super) Subscriber);

impl Future for OneShotWatch {
    type Output = Result<Event>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.notices.poll_recv(context).map(|notice| match notice {
            Some(Ok(Notice::Event(event))) => Ok(event),
            Some(Err(error)) => Err(error),
            Some(Ok(Notice::Gap)) | None => Err(Error::Closed),
        })
    }
}

/// A persistent watch to be set, from [`Client::watch`].
#[must_use = "a request does nothing until it is awaited"]
pub struct WatchBuilder<'a> {
    pub(super) client: &'a Client,
    pub(super) path: Path,
    pub(super) recursive: bool,
}

impl WatchBuilder<'_> {
    /// Reports creations, deletions and data changes of all descendants too, in place of changes of children.
    pub fn recursive(mut self) -> Self {
        self.recursive = true;
        self
    }
}

impl IntoFuture for WatchBuilder<'_> {
    type Output = Result<PersistentWatch>;
    type IntoFuture = Pending<PersistentWatch>;

    fn into_future(self) -> Self::IntoFuture {
        let WatchBuilder { client, path, recursive } = self;
        let kind = if recursive { WatchKind::Recursive } else { WatchKind::Persistent };
        let subscriber = Subscriber::new(client, &path, kind, BACKLOG);
        let request = Request::Read(Read::AddWatch { path: path.clone(), recursive });
        let added = client.ask(request, path, Some(subscriber.id), super::client::done);
        Box::pin(async move { added.await.map(|()| PersistentWatch(subscriber)) })
    }
}

/// A stream of a node's changes that outlives connections and sessions. It ends when the client is closed.
///
/// ```no_run
/// # async fn example(client: rollcall_sdk::Client) -> rollcall_sdk::Result<()> {
/// use rollcall_sdk::Notice;
///
/// let mut watch = client.watch("/config").recursive().await?;
/// while let Some(notice) = watch.next().await {
///     match notice {
///         Notice::Event(event) => println!("{:?} {}", event.kind, event.path),
///         Notice::Gap => println!("read everything again"),
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping a watch removes it"]
pub struct PersistentWatch(Subscriber);

impl PersistentWatch {
    /// The next notice. Safe to cancel.
    pub async fn next(&mut self) -> Option<Notice> {
        StreamExt::next(self).await
    }
}

impl Stream for PersistentWatch {
    type Item = Notice;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Notice>> {
        self.0.notices.poll_recv(context).map(|notice| notice?.ok())
    }
}
