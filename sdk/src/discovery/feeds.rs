//! Runs a client's feeds over whichever connection the session has, and judges whether each is fresh.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use parking_lot::Mutex;
use quinn::{RecvStream, SendStream};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::mirror::{News, Patch};
use crate::dubbo::Category;
use crate::model::{ClusterId, NodeError, Zxid};
use crate::session::{Link, Session};
use crate::wire::{
    self, ConsumerId, Delta, Departure, EntryId, FeedId, FeedMessage, FeedRequest, FrameReader, Position, Purpose,
    Renewed, Topic,
};
use crate::{ConnectError, Error, Result};

const REOPEN_PAUSE: Duration = Duration::from_millis(200);
/// Before a feed for which the member had no room is asked for again.
const REFUSAL_PAUSE: Duration = Duration::from_secs(2);
/// The member asks again long before this.
const INQUIRY_LIFETIME: Duration = Duration::from_secs(1);
/// Updates are acknowledged late and together, and by each client at another moment, so that they spread no slower.
const ACKNOWLEDGE_AFTER_MS: std::ops::Range<u64> = 750..1250;

/// Where a feed's contents go.
pub(super) trait Sink: Send + Sync {
    fn apply(&self, news: &News);
    /// Tokens that are all cancelled once a provider that has left is no longer in use.
    fn last_uses(&self, _provider: EntryId) -> Vec<CancellationToken> {
        Vec::new()
    }
    fn end(&self);
}

/// How far a feed has come, for the call that started it.
#[derive(Clone, Default)]
struct Progress {
    has_list: bool,
    fresh: bool,
    error: Option<Error>,
}

struct Feed {
    topic: Topic,
    consumer: Option<ConsumerId>,
    sink: Arc<dyn Sink>,
    position: Option<Position>,
    /// Where it must be to count as fresh; none while there is no session.
    required: Option<Position>,
    /// The current stream has brought an update, and no denial since.
    flowing: bool,
    progress: watch::Sender<Progress>,
}

impl Feed {
    fn subscription(&self, id: FeedId, session: &Session) -> impl Iterator<Item = FeedRequest> + use<> {
        let (root, topic) = (session.config.root.clone(), self.topic.clone());
        let subscribe = FeedRequest::Subscribe { feed: id, root, topic, since: self.position, consumer: self.consumer };
        let reach = self.required.map(|required| FeedRequest::Reach { feed: id, zxid: required.zxid });
        std::iter::once(subscribe).chain(reach)
    }

    /// Fails the call that started it, or else makes it stale.
    fn stall(&mut self, error: Error) {
        self.progress.send_modify(|progress| progress.error = Some(error));
        self.flowing = false;
        self.deliver(Renewed::Nothing, &[]);
    }

    fn is_fresh(&self) -> bool {
        let reached = |(at, required): (Position, Position)| at.cluster == required.cluster && at.zxid >= required.zxid;
        self.flowing && self.position.zip(self.required).is_some_and(reached)
    }

    fn deliver(&self, renewed: Renewed, patches: &[Patch]) {
        let Some(position) = self.position else { return };
        let fresh = self.is_fresh();
        self.sink.apply(&News { position, renewed, patches, stale: !fresh });
        self.progress.send_if_modified(|progress| {
            let before = (progress.has_list, progress.fresh);
            (progress.has_list, progress.fresh) = (true, fresh);
            before != (true, fresh)
        });
    }
}

#[derive(Default)]
struct Table {
    next_id: u64,
    feeds: AHashMap<FeedId, Feed>,
    /// Frames for the current stream; none while there is no stream.
    outgoing: Option<Vec<u8>>,
    /// What consumers have applied from the current stream, and not said yet.
    applied: AHashMap<FeedId, Zxid>,
}

pub(super) struct Feeds {
    session: Arc<Session>,
    table: Mutex<Table>,
    /// Wakes the task when there is a first feed, or something to send.
    wanted: Notify,
    has_applied: Notify,
}

/// One feed. Dropping it unsubscribes.
pub(super) struct FeedHandle {
    pub control: FeedControl,
    progress: watch::Receiver<Progress>,
}

#[derive(Clone)]
pub(super) struct FeedControl {
    feeds: Arc<Feeds>,
    id: FeedId,
}

impl Feeds {
    pub fn start(session: &Arc<Session>) -> Arc<Self> {
        let (table, wanted, has_applied) = Default::default();
        let feeds = Arc::new(Feeds { session: session.clone(), table, wanted, has_applied });
        tokio::spawn(feeds.clone().follow_links());
        feeds
    }

    /// With `since`, the sink already holds the list at that position.
    pub fn add(
        self: &Arc<Self>,
        topic: Topic,
        since: Option<Position>,
        consumer: Option<ConsumerId>,
        sink: Arc<dyn Sink>,
    ) -> Result<FeedHandle> {
        let mut table = self.table.lock();
        if table.feeds.len() >= wire::MAX_FEEDS {
            return Err(Error::TooManySubscriptions);
        }
        table.next_id += 1;
        let id = FeedId(table.next_id);
        let (progress, receiver) = watch::channel(Progress { has_list: since.is_some(), ..Progress::default() });
        let feed = Feed { topic, consumer, sink, position: since, required: None, flowing: false, progress };
        feed.subscription(id, &self.session).for_each(|request| self.request(&mut table, &request));
        table.feeds.insert(id, feed);
        Ok(FeedHandle { control: FeedControl { feeds: self.clone(), id }, progress: receiver })
    }

    fn request(&self, table: &mut Table, request: &FeedRequest) {
        if let Some(outgoing) = &mut table.outgoing {
            wire::encode_frame(outgoing, request);
        }
        self.wanted.notify_one();
    }

    async fn follow_links(self: Arc<Self>) {
        let mut standing = self.session.standing();
        while let Ok(now) = standing.wait_for(|now| now.link.is_some() || now.closed).await.map(|now| now.link.clone())
        {
            let Some(link) = now else { break };
            tokio::select! {
                _ = standing.wait_for(|now| !now.link.as_ref().is_some_and(|current| current.is(&link))) => {}
                never = self.use_link(&link) => match never {},
            }
            self.interrupt();
        }
        self.table.lock().feeds.values().for_each(|feed| feed.sink.end());
    }

    async fn use_link(self: &Arc<Self>, link: &Link) -> Infallible {
        loop {
            while self.table.lock().feeds.is_empty() {
                self.wanted.notified().await;
            }
            let Err(reason) = self.run_stream(link).await;
            tracing::debug!(server = %link.server, %reason, "feeds interrupted");
            self.interrupt();
            tokio::time::sleep(REOPEN_PAUSE).await;
        }
    }

    fn interrupt(&self) {
        let mut table = self.table.lock();
        table.outgoing = None;
        table.applied.clear();
        for feed in table.feeds.values_mut().filter(|feed| feed.flowing) {
            feed.flowing = false;
            feed.deliver(Renewed::Nothing, &[]);
        }
    }

    async fn run_stream(self: &Arc<Self>, link: &Link) -> Result<Infallible, ConnectError> {
        let opened = link.open::<ClusterId>(Purpose::Feeds).await??;
        self.resubscribe();
        let Err(error) = tokio::select! {
            ended = self.receive(opened.answer, opened.reader) => ended,
            ended = self.send(opened.sender) => ended,
            never = self.acknowledge() => match never {},
        };
        Err(link.explain(error))
    }

    fn resubscribe(&self) {
        let mut table = self.table.lock();
        let mut frames = Vec::new();
        for (&id, feed) in &table.feeds {
            feed.subscription(id, &self.session).for_each(|request| wire::encode_frame(&mut frames, &request));
        }
        table.outgoing = Some(frames);
    }

    async fn send(&self, mut sender: SendStream) -> io::Result<Infallible> {
        loop {
            let frames = self.table.lock().outgoing.as_mut().map(std::mem::take).unwrap_or_default();
            sender.write_all(&frames).await?;
            self.wanted.notified().await;
        }
    }

    async fn acknowledge(&self) -> Infallible {
        loop {
            while self.table.lock().applied.is_empty() {
                self.has_applied.notified().await;
            }
            tokio::time::sleep(Duration::from_millis(rand::random_range(ACKNOWLEDGE_AFTER_MS))).await;
            let mut table = self.table.lock();
            for (feed, zxid) in std::mem::take(&mut table.applied) {
                self.request(&mut table, &FeedRequest::Applied { feed, zxid });
            }
        }
    }

    async fn confirm(self: Arc<Self>, feed: FeedId, departure: Departure) {
        let Some(last_uses) = self.table.lock().feeds.get(&feed).map(|feed| feed.sink.last_uses(departure.provider))
        else {
            return;
        };
        for last_use in last_uses {
            last_use.cancelled().await;
        }
        self.request(&mut self.table.lock(), &FeedRequest::Confirm { feed, departure });
    }

    async fn subscribe_again(self: Arc<Self>, id: FeedId) {
        tokio::time::sleep(REFUSAL_PAUSE).await;
        let mut table = self.table.lock();
        let requests = table.feeds.get(&id).map(|feed| feed.subscription(id, &self.session));
        requests.into_iter().flatten().for_each(|request| self.request(&mut table, &request));
    }

    async fn receive(
        self: &Arc<Self>,
        cluster: ClusterId,
        mut reader: FrameReader<RecvStream>,
    ) -> io::Result<Infallible> {
        let (mut confirmations, mut retries) = (JoinSet::new(), JoinSet::new());
        loop {
            match reader.next().await? {
                FeedMessage::Inquire { feed, departure } => {
                    while confirmations.try_join_next().is_some() {}
                    confirmations.spawn(timeout(INQUIRY_LIFETIME, self.clone().confirm(feed, departure)));
                }
                FeedMessage::Update { feed: id, zxid, renewed, deltas } => {
                    let mut frames = Vec::new();
                    for _ in 0..deltas {
                        frames.push(reader.next_bytes().await?);
                    }
                    let frames = frames.iter().map(|frame| wire::unpack(frame)).collect::<io::Result<Vec<_>>>()?;
                    let patches = frames.iter().map(|frame| wire::decode::<Delta>(frame).map(Patch::from));
                    let patches = patches.collect::<io::Result<Vec<_>>>()?;
                    let Table { feeds, applied, .. } = &mut *self.table.lock();
                    if let Some(feed) = feeds.get_mut(&id) {
                        (feed.position, feed.flowing) = (Some(Position { cluster, zxid }), true);
                        feed.deliver(renewed, &patches);
                        if feed.consumer.is_some() && applied.insert(id, zxid).is_none() {
                            self.has_applied.notify_one();
                        }
                    }
                }
                FeedMessage::Denied { feed } => {
                    if let Some(feed) = self.table.lock().feeds.get_mut(&feed)
                        && let Topic::Providers { service, .. } = &feed.topic
                    {
                        let path = self.session.config.root.directory(service, Category::Providers).into();
                        let error = Error::Node { error: NodeError::NoAuth, path, step: 0 };
                        tracing::warn!(%error, "a subscription is stale until it may read its directory");
                        feed.stall(error);
                    }
                }
                FeedMessage::Full { feed: id } => {
                    while retries.try_join_next().is_some() {}
                    if let Some(feed) = self.table.lock().feeds.get_mut(&id) {
                        if feed.progress.borrow().error.is_none() {
                            tracing::warn!(error = %Error::MemberFull, "a subscription is stale until there is room");
                        }
                        feed.stall(Error::MemberFull);
                        retries.spawn(self.clone().subscribe_again(id));
                    }
                }
            }
        }
    }
}

impl FeedControl {
    /// Keeps the feed's freshness in step with the session. After each attachment it is fresh once it has reached
    /// both that point and the zxid that `prepare` returns.
    pub async fn follow_session<F: Future<Output = Result<Zxid>>>(&self, prepare: impl Fn() -> F) {
        let mut standing = self.feeds.session.standing();
        while let Ok(now) = standing.wait_for(|now| now.attached.is_some() || now.closed).await.map(|now| now.attached)
        {
            let Some(attached) = now else { return };
            let require = async {
                loop {
                    match prepare().await {
                        Ok(zxid) => break self.require(Some(Position { zxid: zxid.max(attached.zxid), ..attached })),
                        Err(error) => self.fail(error),
                    }
                    tokio::time::sleep(super::presence::RETRY_PAUSE).await;
                }
                std::future::pending::<Infallible>().await
            };
            tokio::select! {
                _ = standing.wait_for(|now| now.attached != Some(attached)) => {}
                never = require => match never {},
            }
            // Not in the branch above, which runs with the channel still locked.
            self.require(None);
        }
    }

    fn require(&self, required: Option<Position>) {
        let mut table = self.feeds.table.lock();
        let Some(feed) = table.feeds.get_mut(&self.id) else { return };
        feed.required = required;
        feed.deliver(Renewed::Nothing, &[]);
        if let Some(Position { zxid, .. }) = required.filter(|_| !feed.is_fresh()) {
            self.feeds.request(&mut table, &FeedRequest::Reach { feed: self.id, zxid });
        }
    }

    fn fail(&self, error: Error) {
        if let Some(feed) = self.feeds.table.lock().feeds.get(&self.id) {
            feed.progress.send_modify(|progress| progress.error = Some(error));
        }
    }
}

impl FeedHandle {
    /// Waits for a fresh list, or, while there is no session, for any list.
    pub async fn first_list(&mut self) -> Result<()> {
        let session = &self.control.feeds.session;
        let mut standing = session.standing();
        let deadline = tokio::time::Instant::now() + session.config.connect_timeout;
        loop {
            let progress = self.progress.borrow_and_update().clone();
            let now = standing.borrow_and_update().clone();
            let detached = now.attached.is_none();
            match progress {
                Progress { error: Some(error), .. } => return Err(error),
                _ if now.closed => return Err(Error::Closed),
                Progress { fresh, has_list, .. } if fresh || (has_list && detached) => return Ok(()),
                _ => {}
            }
            tokio::select! {
                _ = self.progress.changed() => {}
                _ = standing.changed() => {}
                () = tokio::time::sleep_until(deadline), if detached => return Err(now.error()),
            }
        }
    }
}

impl Drop for FeedHandle {
    fn drop(&mut self) {
        let FeedControl { feeds, id } = &self.control;
        let mut table = feeds.table.lock();
        if let Some(feed) = table.feeds.remove(id) {
            feed.sink.end();
        }
        feeds.request(&mut table, &FeedRequest::Unsubscribe { feed: *id });
    }
}
