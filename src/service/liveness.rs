//! Tells the leader which clients this member has heard from, outside the log.
//!
//! The leader's confirmation is the only thing that answers a ping or a `sync`, and that lets this member keep its
//! sessions. A client that has had a pong therefore knows that its session lasts a full timeout from that ping.

use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use rollcall_sdk::model::SessionId;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::core::Core;
use super::outbox::Output;
use super::{Member, questions};
use crate::state::Attachment;

const REPORT_INTERVAL: Duration = Duration::from_millis(200);
/// Each report costs the leader a round of heartbeats, so pings share them.
const PING_PACE: Duration = Duration::from_millis(20);
const SHED_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Round {
    /// Each connection that was heard, with its session and its unanswered pings.
    heard: AHashMap<Attachment, (SessionId, usize)>,
    waiters: Vec<oneshot::Sender<()>>,
}

#[derive(Default)]
pub(super) struct Liveness {
    /// What the next report will carry.
    next: Round,
    /// What the report that is under way carries. It stays until a report succeeds.
    reported: Round,
    /// When the last successful report began.
    confirmed_at: Option<Instant>,
}

impl Liveness {
    pub fn hear(&mut self, attachment: Attachment, session: SessionId, is_ping: bool) {
        self.next.heard.entry(attachment).or_insert((session, 0)).1 += usize::from(is_ping);
    }

    pub fn await_confirmation(&mut self, waiter: oneshot::Sender<()>) {
        self.next.waiters.push(waiter);
    }

    pub fn waiter_count(&self) -> usize {
        self.next.waiters.len() + self.reported.waiters.len()
    }

    pub fn is_in_touch(&self, patience: Duration) -> bool {
        self.confirmed_at.is_some_and(|confirmed| confirmed.elapsed() < patience)
    }

    pub fn abandon(&mut self) {
        (self.next, self.reported) = Default::default();
    }

    fn begin_report(&mut self) -> Vec<(SessionId, Attachment)> {
        for (attachment, (session, pings)) in self.next.heard.drain() {
            self.reported.heard.entry(attachment).or_insert((session, 0)).1 += pings;
        }
        self.reported.waiters.append(&mut self.next.waiters);
        self.reported.heard.iter().map(|(attachment, (session, _))| (*session, *attachment)).collect()
    }
}

impl Core {
    fn confirm(&mut self, began: Instant, lapsed: Vec<Attachment>) {
        lapsed.into_iter().for_each(|attachment| self.disconnect(attachment));
        self.liveness.confirmed_at = Some(began);
        let Round { heard, waiters } = std::mem::take(&mut self.liveness.reported);
        for (attachment, (_, pings)) in heard {
            if let Some(connection) = self.connections.get_mut(&attachment) {
                connection.confirmed_at = connection.confirmed_at.max(began);
                (0..pings).for_each(|_| connection.outbox.push(Output::Pong));
            }
        }
        for waiter in waiters {
            let _ = waiter.send(());
        }
    }
}

pub(super) async fn report(member: Arc<Member>) {
    let mut terms = member.consensus.term();
    loop {
        let (term, began) = (*terms.borrow_and_update(), Instant::now());
        let heard = member.core.lock().liveness.begin_report();
        let exchange = async {
            let renewal = questions::renew(&member, term?.leader.member, heard).await?;
            // A member that cannot keep up with the log would serve old data, so it counts as out of touch.
            member.consensus.applied(renewal.read_index).await;
            Some(renewal.lapsed)
        };
        let lapsed = tokio::select! {
            done = tokio::time::timeout(member.limits.patience, exchange) => done.ok().flatten(),
            Ok(()) = terms.changed() => continue,
        };
        let confirmed = lapsed.map(|lapsed| member.core.lock().confirm(began, lapsed)).is_some();
        let routine = async {
            sleep(PING_PACE).await;
            if confirmed {
                drop(tokio::time::timeout(REPORT_INTERVAL - PING_PACE, member.core.pinged.notified()).await);
            }
        };
        tokio::select! {
            () = routine => {}
            () = member.core.confirmation_wanted.notified(), if confirmed => {}
            Ok(()) = terms.changed() => {}
        }
    }
}

/// Ends connections whose sessions this member cannot vouch for, while there is time left to move them.
pub(super) async fn shed(member: Arc<Member>) {
    let mut was_in_touch = false;
    loop {
        sleep(SHED_INTERVAL).await;
        let mut core = member.core.lock();
        let in_touch = core.liveness.is_in_touch(member.limits.patience);
        match (std::mem::replace(&mut was_in_touch, in_touch), in_touch) {
            (true, false) => {
                tracing::warn!(sessions = core.connections.len(), "out of touch with a quorum; shedding sessions")
            }
            (false, true) => tracing::info!("in touch with a quorum; serving"),
            _ => {}
        }
        if !in_touch {
            core.shed();
        }
        let now = Instant::now();
        let unconfirmed = core.connections.iter().filter(|(_, held)| now - held.confirmed_at > held.timeout * 2 / 3);
        for attachment in unconfirmed.map(|(attachment, _)| *attachment).collect::<Vec<_>>() {
            core.disconnect(attachment);
        }
    }
}
