use super::watch::Subscriber;
use super::{Client, OneShotWatch, Pending};
use crate::model::{Path, WatchKind};
use crate::wire::{Answer, Read, Request};

/// A read, from [`Client::exists`], [`Client::get`] or [`Client::children`].
#[must_use = "a request does nothing until it is awaited"]
pub struct ReadBuilder<'a, T> {
    pub(super) client: &'a Client,
    pub(super) path: Path,
    pub(super) kind: WatchKind,
    pub(super) request: fn(Path, bool) -> Read,
    pub(super) extract: fn(Answer) -> Option<T>,
}

impl<'a, T: Send + 'static> ReadBuilder<'a, T> {
    /// Also returns a watch for the next change to what was read.
    pub fn watch(self) -> WatchedRead<'a, T> {
        WatchedRead(self)
    }

    fn submit(self, watch: Option<&Subscriber>) -> Pending<T> {
        let request = Request::Read((self.request)(self.path.clone(), watch.is_some()));
        self.client.ask(request, self.path, watch.map(|watch| watch.id), self.extract)
    }
}

impl<T: Send + 'static> IntoFuture for ReadBuilder<'_, T> {
    type Output = crate::Result<T>;
    type IntoFuture = Pending<T>;

    fn into_future(self) -> Self::IntoFuture {
        self.submit(None)
    }
}

/// A read that sets a watch, from [`ReadBuilder::watch`].
#[must_use = "a request does nothing until it is awaited"]
pub struct WatchedRead<'a, T>(ReadBuilder<'a, T>);

impl<T: Send + 'static> IntoFuture for WatchedRead<'_, T> {
    type Output = crate::Result<(T, OneShotWatch)>;
    type IntoFuture = Pending<(T, OneShotWatch)>;

    fn into_future(self) -> Self::IntoFuture {
        let subscriber = Subscriber::new(self.0.client, &self.0.path, self.0.kind, 1);
        let read = self.0.submit(Some(&subscriber));
        Box::pin(async move { Ok((read.await?, OneShotWatch(subscriber))) })
    }
}
