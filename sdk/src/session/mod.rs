//! Keeps one session alive across connections. The tree client and service discovery both stand on it.

mod credentials;
mod dial;
mod driver;
mod learning;
mod link;
mod pipeline;
mod promise;
mod stream;
mod watches;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinHandle;

pub(crate) use dial::Dialer;
pub(crate) use link::Link;
pub(crate) use pipeline::Reply;
pub use pipeline::Traffic;
pub(crate) use promise::Promise;
pub use watches::Notice;
pub(crate) use watches::{WatchId, WatchRequest};

use crate::model::SessionId;
use crate::wire::{Position, Request};
use crate::{Config, Error, Result, ServerFailure};
use credentials::Credentials;
use pipeline::{Call, Pipeline};
use promise::Moment;

/// Where a client stands with the registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConnectionState {
    /// It has no session yet.
    Connecting,
    /// A member holds its session.
    Connected {
        /// Differs from the last one after an expiry.
        session: SessionId,
        /// The member's address.
        server: SocketAddr,
    },
    /// It is looking for a member. Its session may still be alive; calls wait.
    Reconnecting,
    /// Its session expired, and it is opening a new one.
    Expired,
    /// It has been closed.
    Closed,
}

/// What the driver tells the rest of the SDK.
#[derive(Clone, Default)]
pub(crate) struct Standing {
    /// The latest connection. It serves feeds even if its member cannot hold a session.
    pub link: Option<Link>,
    /// Where the member stood when it took the session; none while no member holds it.
    pub attached: Option<Position>,
    /// The latest failure of each server since the session was last attached.
    pub failures: Vec<ServerFailure>,
    /// Whether every server has failed.
    pub exhausted: bool,
    pub closed: bool,
}

pub(crate) struct Session {
    pipeline: Mutex<Pipeline>,
    /// Wakes the driver when the pipeline may have something to send.
    sendable: Notify,
    closing: tokio_util::sync::CancellationToken,
    state: watch::Sender<ConnectionState>,
    standing: watch::Sender<Standing>,
    credentials: Credentials,
    /// None between sessions, and from the moment that the client begins to close.
    promise: watch::Sender<Option<Promise>>,
    runtime: tokio::runtime::Handle,
    pub config: Config,
}

/// Closes the session when the last handle that the application holds is dropped.
pub(crate) struct SessionOwner(pub Arc<Session>);

impl Drop for SessionOwner {
    fn drop(&mut self) {
        self.0.begin_close();
    }
}

/// A request on its way.
pub(crate) struct Submitted {
    reply: oneshot::Receiver<Result<Reply>>,
}

impl Submitted {
    pub async fn reply(self) -> Result<Reply> {
        self.reply.await.unwrap_or(Err(Error::Closed))
    }
}

impl Session {
    /// Starts connecting in the background.
    pub fn start(config: Config) -> Result<SessionOwner> {
        let dialer = Dialer::new(&config)?;
        let session = Arc::new(Session {
            pipeline: Mutex::default(),
            sendable: Notify::new(),
            closing: Default::default(),
            state: watch::Sender::new(ConnectionState::Connecting),
            standing: watch::Sender::default(),
            credentials: dialer.credentials.clone(),
            promise: watch::Sender::default(),
            runtime: tokio::runtime::Handle::current(),
            config,
        });
        tokio::spawn(driver::run(session.clone(), dialer));
        Ok(SessionOwner(session))
    }

    /// Waits until `enough` holds. Fails at the connect timeout, or as soon as no server can ever be used.
    pub async fn wait_for(&self, enough: impl Fn(&Standing) -> bool) -> Result<()> {
        let hopeless =
            |now: &Standing| now.exhausted && now.failures.iter().all(|failure| failure.reason.is_permanent());
        let mut standing = self.standing();
        let settled = standing.wait_for(|now| enough(now) || hopeless(now) || now.closed);
        drop(tokio::time::timeout(self.config.connect_timeout, settled).await);
        let now = standing.borrow();
        if enough(&now) && !hopeless(&now) { Ok(()) } else { Err(now.error()) }
    }

    pub fn state(&self) -> watch::Receiver<ConnectionState> {
        self.state.subscribe()
    }

    pub fn standing(&self) -> watch::Receiver<Standing> {
        self.standing.subscribe()
    }

    pub fn promises(&self) -> watch::Receiver<Option<Promise>> {
        self.promise.subscribe()
    }

    /// Waits until the session is sure to last a while, and returns its generation.
    pub async fn assured(&self) -> Result<u64> {
        let mut promises = self.promises();
        let settled = promises.wait_for(|now| self.closing.is_cancelled() || now.is_some_and(|now| !now.is_in_doubt()));
        settled.await.ok().and_then(|now| *now).map(|now| now.generation).ok_or(Error::Closed)
    }

    /// The cluster has answered a hello or a ping that was sent at `since`.
    fn renew(&self, since: Moment, timeout: Duration) {
        let promise = Promise { generation: self.generation(), since, timeout };
        self.promise.send_modify(|latest| *latest = Some(promise).filter(|_| !self.closing.is_cancelled()));
    }

    /// Runs a task beside the driver, whichever thread asks.
    pub fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.runtime.spawn(task)
    }

    pub fn traffic(&self) -> Traffic {
        self.pipeline.lock().traffic
    }

    /// How many sessions have expired. A request submitted now belongs to this generation or a later one.
    pub fn generation(&self) -> u64 {
        self.pipeline.lock().generation()
    }

    /// Queues a request behind all earlier ones. It may be discarded if it is dropped before it has been sent.
    pub fn submit(&self, request: &Request, watch: Option<WatchId>) -> Submitted {
        let (sender, reply) = oneshot::channel();
        self.enqueue(Call::new(request, Some(sender), watch));
        Submitted { reply }
    }

    /// As `submit`, but the request is sent even if it is dropped.
    pub fn submit_for_certain(&self, request: &Request) -> Submitted {
        let (sender, reply) = oneshot::channel();
        self.enqueue(Call::new(request, Some(sender), None).certain());
        Submitted { reply }
    }

    /// As `submit_for_certain`, but the request fails unless the session is still of this generation.
    pub fn submit_within(&self, generation: u64, request: &Request) -> Submitted {
        let (sender, reply) = oneshot::channel();
        let call = Call::new(request, Some(sender), None).certain();
        self.pipeline.lock().push_within(generation, call);
        self.sendable.notify_one();
        Submitted { reply }
    }

    fn enqueue(&self, call: Call) {
        self.pipeline.lock().push(call);
        self.sendable.notify_one();
    }

    /// Announces a watch that a request is about to set.
    pub fn expect_watch(&self, request: WatchRequest) -> WatchId {
        self.pipeline.lock().watches.expect(request)
    }

    pub fn forget_watch(&self, id: WatchId) {
        self.pipeline.lock().forget_watch(id);
        self.sendable.notify_one();
    }

    /// Identities travel in the hello, so the connection is closed, and the driver resumes the session with them.
    pub fn add_credentials(&self, credentials: String) -> Result<()> {
        if self.credentials.add(&[credentials])? {
            self.standing.borrow().link.as_ref().inspect(|link| link.close());
        }
        Ok(())
    }

    fn begin_close(&self) {
        // Guards must know before anybody else can have their locks.
        self.closing.cancel();
        self.promise.send_replace(None);
        self.pipeline.lock().close();
        self.sendable.notify_one();
    }

    pub async fn close(&self) {
        self.begin_close();
        drop(self.standing().wait_for(|now| now.closed).await);
    }
}

impl Standing {
    /// Why there is no session.
    pub fn error(&self) -> Error {
        if self.closed { Error::Closed } else { Error::Connect(self.failures.clone()) }
    }
}
