//! Runs an attached session's stream: requests out, replies in, pings, and the watch for a dead member.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use quinn::{RecvStream, SendStream};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::link::Opened;
use super::{Link, Session};
use crate::wire::{FrameReader, SessionMessage, Welcome};
use crate::{ConnectError, net};

/// How long an answer may be awaited in silence before the member's port is probed.
const SUSPICION: Duration = Duration::from_millis(100);

/// Succeeds when the session has been closed.
pub(super) async fn serve(session: &Session, link: &Link, opened: Opened<Welcome>) -> Result<(), ConnectError> {
    let timeout = Duration::from_millis(opened.answer.timeout_ms.into());
    let stream = SessionStream { session, sent: Notify::new() };
    tokio::select! {
        biased;
        ended = stream.receive(opened.reader, timeout) => ended.map_err(|error| link.explain(error)),
        Err(error) = stream.send(opened.sender) => Err(link.explain(error)),
        never = stream.ping_every(timeout / 3) => match never {},
        reason = stream.until_silent(link, timeout / 3) => Err(reason),
    }
}

struct SessionStream<'a> {
    session: &'a Session,
    sent: Notify,
}

impl SessionStream<'_> {
    async fn receive(&self, mut reader: FrameReader<RecvStream>, timeout: Duration) -> io::Result<()> {
        loop {
            let message: SessionMessage = reader.next().await?;
            let mut pipeline = self.session.pipeline.lock();
            let answered_ping = pipeline.receive(message)?;
            if pipeline.is_finished(true) {
                return Ok(());
            }
            if pipeline.has_unsent() {
                self.session.sendable.notify_one();
            }
            drop(pipeline);
            if let Some(sent) = answered_ping {
                self.session.renew(sent, timeout);
            }
        }
    }

    async fn send(&self, mut sender: SendStream) -> io::Result<Infallible> {
        loop {
            let frames = self.session.pipeline.lock().take_frames();
            if frames.is_empty() {
                self.session.sendable.notified().await;
            } else {
                self.sent.notify_one();
                sender.write_chunk(frames.into()).await?;
            }
        }
    }

    async fn ping_every(&self, interval: Duration) -> Infallible {
        loop {
            sleep(interval).await;
            self.session.pipeline.lock().ping();
            self.session.sendable.notify_one();
        }
    }

    /// Returns once an answer has been awaited in silence for `patience`, or the member's process is known to be gone.
    /// With a ping every third of the timeout, and a third of patience, the client moves on after two thirds. A member
    /// that is alive but cannot renew the session ends the stream itself.
    async fn until_silent(&self, link: &Link, patience: Duration) -> ConnectError {
        let address = link.address();
        loop {
            while !self.session.pipeline.lock().awaits_answer() {
                self.sent.notified().await;
            }
            let (received, since) = (link.signs_of_life(), Instant::now());
            sleep(SUSPICION).await;
            while link.signs_of_life() == received {
                if since.elapsed() >= patience {
                    return ConnectError::Silent(address.port());
                }
                let next_look = sleep(SUSPICION);
                if net::port_is_closed(address, SUSPICION).await {
                    return ConnectError::PortClosed(address.port());
                }
                next_look.await;
            }
        }
    }
}
