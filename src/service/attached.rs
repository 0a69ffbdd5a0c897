//! A port's handle on one connection's session.

use std::sync::Arc;
use std::time::Duration;

use rollcall_sdk::wire::Refusal;
use rollcall_sdk::wire::Request::{Acknowledge, Close, Ping, Read, Sync, Write};
use tokio::sync::oneshot;

use super::connection::{Grant, Joining, Waiting, WindowExceeded};
use super::core::Core;
use super::outbox::{Outbox, Output};
use super::{Member, Numbering, Request, allowance_among};
use crate::state::{Action, Attachment, Command};

/// How long a connection that is over may take to write what is left for it.
const LINGER: Duration = Duration::from_secs(1);
/// A connection with no more than this unanswered never waits for others' writes to be proposed.
const LIGHT_BYTES: usize = 16 << 10;
/// An operation may take a dozen bytes to ask for, but far more to carry out and to answer.
const OPERATION_BYTES: usize = 96;

/// Dropping it ends the connection and its watches, but not the session.
pub struct Attached {
    seat: Seat,
    pub grant: Grant,
}

struct Seat {
    member: Arc<Member>,
    attachment: Attachment,
    outbox: Arc<Outbox>,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.member.core.lock().disconnect(self.attachment);
    }
}

impl Attached {
    pub(super) async fn join(
        member: Arc<Member>,
        attachment: Attachment,
        command: Command,
        size: usize,
        numbering: Numbering,
    ) -> Result<Self, Refusal> {
        let (granted, grant) = oneshot::channel();
        let outbox = {
            let mut core = member.core.lock();
            let allowance = allowance_among(core.connections.len() + core.joining.len());
            let outbox = Arc::new(Outbox::new(allowance, core.backlog.clone()));
            core.joining.insert(attachment, Joining { outbox: outbox.clone(), numbering, granted });
            core.proposals.push(command, size);
            outbox
        };
        let seat = Seat { member, attachment, outbox };
        seat.member.core.proposable.notify_one();
        Ok(Attached { grant: grant.await.map_err(|_| Refusal::Unavailable)?, seat })
    }

    /// Takes the connection's next request, which was `size` bytes long. It waits while too much is unanswered.
    pub async fn submit(&self, request: Request, size: usize) {
        let Seat { member, attachment, outbox } = &self.seat;
        let operations = match &request {
            Request::Common(Write(operations)) | Request::Govern(_, operations) => Some(operations.len()),
            _ => None,
        };
        let size = size + operations.unwrap_or(0) * OPERATION_BYTES;
        if !matches!(request, Request::Common(Ping | Acknowledge(_)))
            && outbox.make_room(size).await > LIGHT_BYTES
            && operations.is_some()
        {
            self.await_turn_to_propose().await;
        }
        // Later requests are held back meanwhile, so that no later write can overtake a read.
        if matches!(request, Request::Common(Sync)) && member.catch_up().await.is_err() {
            return member.core.lock().disconnect(*attachment);
        }

        let mut core = member.core.lock();
        let Core { state, connections, watches, proposals, liveness, .. } = &mut *core;
        let Some(connection) = connections.get_mut(attachment) else { return };
        liveness.hear(*attachment, connection.session, matches!(request, Request::Common(Ping)));
        connection.told_through = outbox.events_sent_through(state.zxid());
        let mut wait = |waiting| {
            connection.enqueue(waiting);
            Ok(None)
        };
        let proposal = match request {
            Request::Common(Read(read)) => wait(Waiting::Read(read)),
            Request::Query(query) => wait(Waiting::Query(query)),
            Request::Common(Sync) | Request::Turn => wait(Waiting::Turn),
            Request::Common(Write(operations)) => connection.write(Action::Transact(operations), state),
            Request::Common(Close) => connection.write(Action::Close, state),
            Request::Authenticate(identities) => connection.write(Action::Authenticate(identities), state),
            Request::Govern(order, operations) => connection.write(Action::Govern(order.into(), operations), state),
            Request::Common(Ping) => return member.core.pinged.notify_one(),
            Request::Common(Acknowledge(writes)) => return connection.acknowledge(writes),
        };
        match proposal {
            Ok(None) => connection.answer_what_is_ready(state, watches),
            Ok(Some(command)) => {
                proposals.push(member.within_level(command), size);
                member.core.proposable.notify_one();
            }
            Err(WindowExceeded) => core.disconnect(*attachment),
        }
    }

    async fn await_turn_to_propose(&self) {
        let core = &self.seat.member.core;
        let _turn = core.turnstile.lock().await;
        let fullness = || core.lock().proposals.fullness();
        while let Some(shortened) = fullness() {
            shortened.notified().await;
        }
    }

    /// How much each of the connection's buffers may hold.
    pub fn allowance(&self) -> usize {
        self.seat.outbox.allowance
    }

    /// Counts as hearing from the client, whose pings are not read while it has a backlog of replies.
    pub fn is_taking_replies(&self) {
        self.seat.member.core.lock().liveness.hear(self.seat.attachment, self.grant.session, false);
    }

    /// What to write next, in order; none once the connection is over.
    pub async fn outputs(&self) -> Option<Vec<Output>> {
        self.seat.outbox.take().await
    }

    /// Returns when the port should give up on writing: the connection has been over for a while.
    pub async fn abandoned(&self) {
        self.seat.outbox.until_closed().await;
        tokio::time::sleep(LINGER).await;
    }
}
