//! The task that moves a session from member to member.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::{ConnectionState, Dialer, Link, Moment, Session, stream};
use crate::wire::{Position, Purpose, Refusal, Resume, Welcome};
use crate::{ConnectError, Error, ServerFailure};

const FIRST_BACKOFF: Duration = Duration::from_millis(20);
/// Well under the shortest session timeout, which is all the time there is once a cluster is back.
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);
/// How long a closing client tries to say so. After that its session is left to expire.
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

pub(super) async fn run(session: Arc<Session>, dialer: Dialer) {
    let mut driver = Driver { session, server_count: dialer.server_count(), dialer, welcome: None };
    let closing = driver.session.closing.clone();
    tokio::select! {
        () = driver.keep_attached() => {}
        () = async { closing.cancelled().await; tokio::time::sleep(CLOSE_PATIENCE).await } => {}
    }
}

struct Driver {
    session: Arc<Session>,
    dialer: Dialer,
    server_count: usize,
    /// The session to resume.
    welcome: Option<Welcome>,
}

impl Driver {
    async fn keep_attached(&mut self) {
        let mut backoff = FIRST_BACKOFF;
        while !self.session.pipeline.lock().is_finished(self.welcome.is_some()) {
            let (session, server_count) = (self.session.clone(), self.server_count);
            let failed = |failure| record_failure(&session, server_count, failure);
            if let Some(link) = self.dialer.dial(&failed).await {
                self.adopt(&link);
                let started = tokio::time::Instant::now();
                let Err(reason) = self.attach_and_serve(&link).await else { return };
                let was_attached = self.detach();
                tracing::debug!(server = %link.server, %reason, "no session on this member");
                if self.dialer.is_listed(&link.server) {
                    failed(ServerFailure { server: link.server.to_string(), reason });
                }
                if was_attached && started.elapsed() > backoff {
                    backoff = FIRST_BACKOFF;
                    continue;
                }
            }
            self.session.pipeline.lock().discard_abandoned();
            tokio::time::sleep(backoff.mul_f64(rand::random_range(0.5..1.0))).await;
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
    }

    /// The older link has served feeds until now.
    fn adopt(&self, link: &Link) {
        self.session.standing.send_modify(|standing| {
            if let Some(older) = standing.link.replace(link.clone()) {
                older.close();
            }
        });
    }

    /// Succeeds when the session has been closed.
    async fn attach_and_serve(&mut self, link: &Link) -> Result<(), ConnectError> {
        let timeout_ms = u32::try_from(self.session.config.session_timeout.as_millis()).unwrap_or(u32::MAX);
        let (opened, greeted) = loop {
            let next_write = self.session.pipeline.lock().answered_writes();
            let resume = self.welcome.map(|Welcome { session, password, .. }| Resume { session, password, next_write });
            let greeted = Moment::now();
            match link.open::<Welcome>(Purpose::Session { timeout_ms, resume }).await? {
                Ok(opened) => break (opened, greeted),
                Err(Refusal::Expired) if resume.is_some() => self.expire(),
                Err(refusal) => return Err(refusal.into()),
            }
            if self.session.pipeline.lock().is_finished(false) {
                return Ok(());
            }
        };
        let welcome = *self.welcome.insert(opened.answer);
        self.session.pipeline.lock().attach();
        self.session.renew(greeted, Duration::from_millis(welcome.timeout_ms.into()));
        self.session
            .state
            .send_replace(ConnectionState::Connected { session: welcome.session, server: link.address() });
        self.session.standing.send_modify(|standing| {
            standing.attached = Some(Position { cluster: welcome.cluster, zxid: welcome.zxid });
            standing.failures.clear();
            standing.exhausted = false;
        });
        self.dialer.was_served();
        let learning = self.dialer.learn(link).then(|()| std::future::pending());
        tokio::select! {
            served = stream::serve(&self.session, link, opened) => served,
            never = learning => never,
        }
    }

    fn expire(&mut self) {
        if let Some(welcome) = self.welcome.take() {
            tracing::warn!(session = %welcome.session, "the Rollcall session expired; opening a new one");
        }
        self.session.promise.send_replace(None);
        self.session.pipeline.lock().end_session(&Error::SessionExpired);
        self.session.state.send_replace(ConnectionState::Expired);
    }

    fn detach(&self) -> bool {
        let was_attached = self.session.standing.send_if_modified(|standing| standing.attached.take().is_some());
        if was_attached {
            self.session.state.send_replace(ConnectionState::Reconnecting);
        }
        was_attached
    }
}

fn record_failure(session: &Session, server_count: usize, failure: ServerFailure) {
    session.standing.send_modify(|standing| {
        standing.failures.retain(|earlier| earlier.server != failure.server);
        standing.failures.push(failure);
        standing.failures.sort_by(|a, b| a.server.cmp(&b.server));
        standing.exhausted = standing.failures.len() >= server_count;
    });
}

/// Also runs when the runtime shuts down, so that no caller on another runtime waits for ever.
impl Drop for Driver {
    fn drop(&mut self) {
        self.session.begin_close();
        self.session.pipeline.lock().shut_down();
        self.session.state.send_replace(ConnectionState::Closed);
        self.session.standing.send_modify(|standing| {
            standing.link.take().inspect(Link::close);
            standing.attached = None;
            standing.closed = true;
        });
    }
}
