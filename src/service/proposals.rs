//! Gathers commands into batches, and sends each to the leader until this member has applied it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rollcall_sdk::wire;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Member;
use crate::consensus::Term;
use crate::state::Command;

/// Whatever queues while these are out forms the next batch, so batches grow with the load and no timer is needed.
const MAX_BATCHES_OUT: usize = 2;
const BATCH_BYTES: usize = 512 << 10;
/// Heavy writers wait while this much is queued, which also bounds how long any other write waits behind theirs.
const MAX_QUEUED_BYTES: usize = 8 << 20;
/// What a command takes beyond its client's request.
const COMMAND_OVERHEAD: usize = 64;
/// A batch counts as lost only after it has had the time to cross a link of 1 MB/s.
const ALLOWANCE_PER_BYTE: Duration = Duration::from_micros(1);
const MOST_DOUBLINGS: u32 = 3;
const CHECK_INTERVAL: Duration = Duration::from_millis(100);
const RECONNECT_PAUSE: Duration = Duration::from_millis(20);

/// One log entry.
#[derive(Serialize, Deserialize)]
pub(super) struct Batch {
    /// None for the leader's own batches, which are never sent again.
    pub id: Option<BatchId>,
    pub commands: Vec<Command>,
}

impl Batch {
    pub fn encode(&self, expected_bytes: usize) -> Bytes {
        let mut bytes = Vec::with_capacity(expected_bytes + COMMAND_OVERHEAD);
        wire::encode(&mut bytes, self);
        bytes.into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct BatchId {
    /// Random for each run of a member.
    origin: u64,
    number: u64,
}

pub(super) struct Proposals {
    queued: VecDeque<(Command, usize)>,
    queued_bytes: usize,
    shortened: Arc<Notify>,
    unapplied: VecDeque<(BatchId, Bytes)>,
    /// How many of `unapplied` the current leader has been sent.
    sent: usize,
    next_id: BatchId,
    /// Since when the oldest unapplied batch has been waited for.
    waiting_since: Instant,
    /// How often it has been given up for lost. Each time the wait doubles, lest repeats choke a slow link or disk.
    losses: u32,
}

impl Default for Proposals {
    fn default() -> Self {
        let (queued, queued_bytes, shortened, unapplied) = Default::default();
        let next_id = BatchId { origin: rand::random(), number: 0 };
        Proposals {
            queued,
            queued_bytes,
            shortened,
            unapplied,
            sent: 0,
            next_id,
            waiting_since: Instant::now(),
            losses: 0,
        }
    }
}

impl Proposals {
    pub fn push(&mut self, command: Command, size: usize) {
        self.queued.push_back((command, size + COMMAND_OVERHEAD));
        self.queued_bytes += size + COMMAND_OVERHEAD;
    }

    /// If the queue is full, what tells one waiter that it has become shorter.
    pub fn fullness(&self) -> Option<Arc<Notify>> {
        (self.queued_bytes >= MAX_QUEUED_BYTES).then(|| self.shortened.clone())
    }

    /// Notes that a batch was applied, and returns whether there is now something to send. A batch counts only
    /// once all before it have: one that overtook a lost batch may have had writes fall away as out of turn.
    pub fn applied(&mut self, id: BatchId) -> bool {
        match self.unapplied.iter().position(|(unapplied, _)| *unapplied == id) {
            None => return false,
            Some(0) => {
                self.unapplied.pop_front();
                (self.sent, self.waiting_since, self.losses) = (self.sent.saturating_sub(1), Instant::now(), 0);
            }
            Some(_) => self.sent = 0,
        }
        !self.queued.is_empty() || self.sent < self.unapplied.len()
    }

    pub fn abandon(&mut self) {
        self.queued.clear();
        self.queued_bytes = 0;
        self.shortened.notify_one();
        self.unapplied.clear();
        self.sent = 0;
    }

    fn next_to_send(&mut self) -> Option<Bytes> {
        if self.sent == self.unapplied.len() && self.sent < MAX_BATCHES_OUT && !self.queued.is_empty() {
            self.seal();
        }
        let (_, batch) = self.unapplied.get(self.sent)?;
        if self.sent == 0 {
            self.waiting_since = Instant::now();
        }
        self.sent += 1;
        Some(batch.clone())
    }

    fn seal(&mut self) {
        let (mut commands, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some((command, size)) = self.queued.pop_front()
        {
            commands.push(command);
            bytes += size;
        }
        self.queued_bytes -= bytes;
        self.shortened.notify_one();
        self.unapplied.push_back((self.next_id, Batch { id: Some(self.next_id), commands }.encode(bytes)));
        self.next_id.number += 1;
    }

    /// Only a batch that was lost without a change of leader comes to this.
    fn give_up_if_overdue(&mut self, long_round: Duration) -> bool {
        let wait = |batch: &Bytes| (long_round + ALLOWANCE_PER_BYTE * batch.len() as u32) * (1 << self.losses);
        let is_overdue = self.unapplied.front().is_some_and(|(_, batch)| self.waiting_since.elapsed() >= wait(batch));
        self.losses = (self.losses + u32::from(is_overdue)).min(MOST_DOUBLINGS);
        is_overdue
    }
}

/// Each new leader is sent all that is unapplied. The state ignores repeats, so clients notice no election.
pub(super) async fn run(member: Arc<Member>) {
    let mut terms = member.consensus.term();
    loop {
        let term = *terms.borrow_and_update();
        let send = async {
            if let Some(term) = term {
                send_to(&member, term).await;
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        };
        tokio::select! {
            () = send => {}
            Ok(()) = terms.changed() => {}
        }
    }
}

/// Returns when the way to the leader has failed, or a batch seems lost.
async fn send_to(member: &Member, term: Term) {
    let Ok(mut proposer) = member.consensus.proposer(term).await else { return };
    member.core.lock().proposals.sent = 0;
    let mut checks = tokio::time::interval(CHECK_INTERVAL);
    checks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let next = member.core.lock().proposals.next_to_send();
        match next {
            Some(batch) => {
                if proposer.propose(batch).await.is_err() {
                    return;
                }
            }
            None => tokio::select! {
                () = member.core.proposable.notified() => {}
                _ = checks.tick() => if member.core.lock().proposals.give_up_if_overdue(member.limits.long_round) {
                    return;
                }
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send_one(proposals: &mut Proposals) -> Option<BatchId> {
        wire::decode::<Batch>(&proposals.next_to_send()?).unwrap().id
    }

    #[test]
    fn a_batch_that_overtakes_a_lost_one_is_sent_again_after_it() {
        let mut proposals = Proposals::default();
        let mut propose = || {
            proposals.push(Command::Reap { path: "/a".into() }, 1);
            send_one(&mut proposals).unwrap()
        };
        let (lost, overtaker) = (propose(), propose());
        assert!(proposals.applied(overtaker));
        assert!([send_one(&mut proposals), send_one(&mut proposals)] == [Some(lost), Some(overtaker)]);
        proposals.applied(lost);
        proposals.applied(overtaker);
        assert!(proposals.unapplied.is_empty() && send_one(&mut proposals).is_none());
    }

    #[test]
    fn a_full_queue_has_room_once_a_batch_has_left_it() {
        let mut proposals = Proposals::default();
        (0..8).for_each(|_| proposals.push(Command::ResumeExpiry, MAX_QUEUED_BYTES / 8));
        let shortened = proposals.fullness().unwrap();
        send_one(&mut proposals).unwrap();
        assert!(
            futures_util::FutureExt::now_or_never(shortened.notified()).is_some() && proposals.fullness().is_none()
        );
    }

    #[tokio::test(start_paused = true)]
    async fn each_resend_waits_twice_as_long() {
        let mut proposals = Proposals::default();
        proposals.push(Command::Reap { path: "/a".into() }, 1);
        for seconds in [1, 2, 4, 8, 8] {
            proposals.sent = 0;
            send_one(&mut proposals).unwrap();
            tokio::time::advance(Duration::from_secs(seconds)).await;
            assert!(!proposals.give_up_if_overdue(Duration::from_secs(1)));
            tokio::time::advance(Duration::from_millis(10)).await;
            assert!(proposals.give_up_if_overdue(Duration::from_secs(1)));
        }
    }
}
