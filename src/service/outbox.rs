//! What waits to be written to one connection, and the limits that keep a slow client's cost bounded.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use rollcall_sdk::model::{Event, Path, Zxid};
use rollcall_sdk::wire::{self, Answer};
use tokio::sync::Notify;

use super::{Finding, GREATEST_ALLOWANCE};
use crate::state::Children;

/// A connection is dropped when this much of events and pongs is waiting. One session's end can be 100,000 events.
const MAX_UNASKED_BYTES: usize = 64 << 20;
/// When this many events and pongs wait on the whole member, any connection with more than a few is dropped.
const MAX_BACKLOG: usize = 8_000_000;
const FEW_UNASKED: usize = 1024;

/// How many events and pongs wait in all of a member's outboxes.
pub(super) type Backlog = Arc<AtomicUsize>;

pub enum Output {
    /// The answer to the oldest unanswered request.
    Reply(Zxid, Answer<Children>),
    /// The same, for a query.
    Found(Zxid, Finding),
    /// With the zxid of its change, unless the event makes up for one that was missed.
    Event(Option<Zxid>, Event),
    Pong,
}

impl Output {
    /// A reply shares what it shows with the tree, but keeps it in memory after the tree has changed.
    fn held_bytes(&self) -> usize {
        let of = |answer: &Answer<Children>| match answer {
            Answer::Data(Some(data), _) => data.len(),
            Answer::Children(children, _) => children.len() * size_of::<Path>(),
            Answer::Acl(entries, _) => entries.iter().map(|entry| size_of_val(entry) + entry.id.len()).sum(),
            _ => 0,
        };
        match self {
            Output::Reply(_, answer) => of(answer),
            Output::Found(_, Finding::Several(answers)) => answers.iter().map(|one| size_of_val(one) + of(one)).sum(),
            Output::Found(_, Finding::Subtree(..) | Finding::Ephemerals(..)) => GREATEST_ALLOWANCE / 4,
            Output::Event(..) | Output::Pong => 0,
        }
    }
}

#[derive(Default)]
struct Queue {
    outputs: Vec<Output>,
    /// The size of each request whose reply has not been taken yet.
    request_sizes: VecDeque<usize>,
    request_bytes: usize,
    reply_bytes: usize,
    unasked: usize,
    unasked_bytes: usize,
    /// Those that the port is still writing count towards the backlog too.
    unasked_taken: usize,
    backlog: Backlog,
    closed: bool,
    /// The oldest change among the events that wait, and among those that the port is still writing.
    oldest_queued: Option<Zxid>,
    oldest_taken: Option<Zxid>,
}

impl Queue {
    fn take_outputs(&mut self) -> Vec<Output> {
        self.backlog.fetch_sub(std::mem::replace(&mut self.unasked_taken, self.unasked), Relaxed);
        (self.reply_bytes, self.unasked, self.unasked_bytes) = (0, 0, 0);
        std::mem::take(&mut self.outputs)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.backlog.fetch_sub(self.unasked + self.unasked_taken, Relaxed);
    }
}

pub(super) struct Outbox {
    /// Reading the connection pauses when its unanswered requests, and the replies that wait, add up to this much.
    pub allowance: usize,
    queue: Mutex<Queue>,
    filled: Notify,
    drained: Notify,
    closed: tokio_util::sync::CancellationToken,
}

impl Outbox {
    pub fn new(allowance: usize, backlog: Backlog) -> Self {
        let (queue, filled, drained, closed) = Default::default();
        let outbox = Outbox { allowance, queue, filled, drained, closed };
        outbox.queue.lock().backlog = backlog;
        outbox
    }

    pub fn push(&self, output: Output) {
        let mut queue = self.queue.lock();
        if queue.closed {
            return;
        }
        let mut is_overrun = false;
        if matches!(output, Output::Reply(..) | Output::Found(..)) {
            queue.reply_bytes += output.held_bytes();
        } else {
            let path_bytes = if let Output::Event(_, event) = &output { event.path.len() } else { 0 };
            queue.unasked_bytes += size_of::<Output>() + path_bytes;
            queue.unasked += 1;
            let is_crowded = queue.backlog.fetch_add(1, Relaxed) >= MAX_BACKLOG;
            is_overrun = queue.unasked_bytes > MAX_UNASKED_BYTES || (is_crowded && queue.unasked > FEW_UNASKED);
        }
        if is_overrun {
            queue.take_outputs();
            drop(queue);
            tracing::warn!("dropping a connection that does not read its events");
            return self.close();
        }
        if queue.outputs.is_empty() {
            self.filled.notify_one();
        }
        if let Output::Event(zxid, _) = output {
            queue.oldest_queued.get_or_insert(zxid.unwrap_or_default());
        }
        queue.outputs.push(output);
    }

    /// The zxid up to which every event has been written to the connection, when the state is at `now`.
    pub fn events_sent_through(&self, now: Zxid) -> Zxid {
        let queue = self.queue.lock();
        queue.oldest_taken.or(queue.oldest_queued).map_or(now, |oldest| Zxid(oldest.0.saturating_sub(1)))
    }

    /// What has been pushed can still be taken.
    pub fn close(&self) {
        self.queue.lock().closed = true;
        self.filled.notify_one();
        self.closed.cancel();
    }

    pub async fn until_closed(&self) {
        self.closed.cancelled().await;
    }

    /// Waits until there is room for the reply to a request of this size. Returns the size of all that are unanswered.
    pub async fn make_room(&self, size: usize) -> usize {
        loop {
            {
                let mut queue = self.queue.lock();
                if queue.request_sizes.len() < wire::WINDOW && queue.request_bytes + queue.reply_bytes < self.allowance
                {
                    queue.request_sizes.push_back(size);
                    queue.request_bytes += size;
                    return queue.request_bytes;
                }
            }
            self.drained.notified().await;
        }
    }

    /// Waits for outputs, and takes all that there are; none once the connection is over.
    pub async fn take(&self) -> Option<Vec<Output>> {
        loop {
            {
                let mut queue = self.queue.lock();
                let outputs = queue.take_outputs();
                queue.oldest_taken = queue.oldest_queued.take();
                if !outputs.is_empty() {
                    for _ in outputs.iter().filter(|output| matches!(output, Output::Reply(..) | Output::Found(..))) {
                        queue.request_bytes -= queue.request_sizes.pop_front().unwrap_or(0);
                    }
                    self.drained.notify_one();
                    return Some(outputs);
                }
                if queue.closed {
                    return None;
                }
            }
            self.filled.notified().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use rollcall_sdk::model::EventKind;

    use super::*;

    impl Default for Outbox {
        fn default() -> Self {
            Outbox::new(GREATEST_ALLOWANCE, Backlog::default())
        }
    }

    #[test]
    fn requests_wait_until_replies_are_taken() {
        let outbox = Outbox::default();
        assert!((0..wire::WINDOW).all(|_| outbox.make_room(1).now_or_never().is_some()));
        outbox.push(Output::Reply(Zxid(1), Answer::Done));
        assert!(outbox.make_room(1).now_or_never().is_none());
        assert_eq!(outbox.take().now_or_never().flatten().map(|outputs| outputs.len()), Some(1));
        assert!(outbox.make_room(1).now_or_never().is_some());
    }

    #[test]
    fn requests_wait_behind_large_replies() {
        let outbox = Outbox::default();
        let reply = || Output::Reply(Zxid(1), Answer::Data(Some(vec![0; 1 << 20].into()), Default::default()));
        let taken = (0..10).map_while(|_| outbox.make_room(1).now_or_never().map(|_| outbox.push(reply())));
        assert_eq!(taken.count(), GREATEST_ALLOWANCE >> 20);
    }

    #[test]
    fn a_crowded_member_drops_only_those_that_are_far_behind() {
        let backlog = Backlog::new(MAX_BACKLOG.into());
        let is_dropped = |pongs| {
            let outbox = Outbox::new(GREATEST_ALLOWANCE, backlog.clone());
            (0..pongs).for_each(|_| outbox.push(Output::Pong));
            outbox.closed.is_cancelled()
        };
        assert_eq!([FEW_UNASKED, FEW_UNASKED + 1].map(is_dropped), [false, true]);
        assert_eq!(backlog.load(Relaxed), MAX_BACKLOG);
    }

    #[test]
    fn what_the_port_is_still_writing_is_part_of_the_backlog() {
        let backlog = Backlog::default();
        let outbox = Outbox::new(GREATEST_ALLOWANCE, backlog.clone());
        outbox.push(Output::Pong);
        let after_taking = [(); 2].map(|()| (drop(outbox.take().now_or_never()), backlog.load(Relaxed)).1);
        assert_eq!(after_taking, [1, 0]);
    }

    #[test]
    fn an_event_counts_as_sent_only_when_the_port_comes_back_for_more() {
        let outbox = Outbox::default();
        outbox.push(Output::Event(Some(Zxid(5)), Event { kind: EventKind::Created, path: "/a".into() }));
        for sent in [4, 4, 9] {
            assert_eq!(outbox.events_sent_through(Zxid(9)), Zxid(sent));
            outbox.take().now_or_never();
        }
    }

    #[test]
    fn a_client_that_reads_no_events_is_dropped() {
        let outbox = Outbox::default();
        let event = Event { kind: EventKind::Created, path: "x".repeat(1 << 20).into() };
        (0..=MAX_UNASKED_BYTES >> 20).for_each(|_| outbox.push(Output::Event(None, event.clone())));
        assert!(matches!(outbox.take().now_or_never(), Some(None)));
    }
}
