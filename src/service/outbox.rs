//! What waits to be written to one connection, and the limits that keep a slow client's cost bounded.

use std::collections::VecDeque;

use parking_lot::Mutex;
use rollcall_sdk::model::{Event, Zxid};
use rollcall_sdk::wire::{self, Answer};
use tokio::sync::Notify;

use super::Finding;
use crate::state::Children;

/// Reading a connection pauses when its unanswered requests add up to this much.
const MAX_REQUEST_BYTES: usize = 4 << 20;
/// A connection is dropped when this much of events and pongs is waiting. One session's end can be 100,000 events.
const MAX_UNASKED_BYTES: usize = 64 << 20;

pub enum Output {
    /// The answer to the oldest unanswered request.
    Reply(Zxid, Answer<Children>),
    /// The same, for a query.
    Found(Zxid, Finding),
    /// With the zxid of its change, unless the event makes up for one that was missed.
    Event(Option<Zxid>, Event),
    Pong,
}

#[derive(Default)]
struct Queue {
    outputs: Vec<Output>,
    /// The size of each request whose reply has not been taken yet.
    request_sizes: VecDeque<usize>,
    request_bytes: usize,
    unasked_bytes: usize,
    closed: bool,
    /// The oldest change among the events that wait, and among those that the port is still writing.
    oldest_queued: Option<Zxid>,
    oldest_taken: Option<Zxid>,
}

#[derive(Default)]
pub(super) struct Outbox {
    queue: Mutex<Queue>,
    filled: Notify,
    drained: Notify,
    closed: tokio_util::sync::CancellationToken,
}

impl Outbox {
    pub fn push(&self, output: Output) {
        let mut queue = self.queue.lock();
        queue.unasked_bytes += match &output {
            Output::Reply(..) | Output::Found(..) => 0,
            Output::Event(_, event) => size_of::<Output>() + event.path.len(),
            Output::Pong => size_of::<Output>(),
        };
        if queue.closed {
            return;
        }
        if queue.unasked_bytes > MAX_UNASKED_BYTES {
            queue.outputs = Vec::new();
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

    /// Waits until there is room for the reply to a request of this size.
    pub async fn make_room(&self, size: usize) {
        loop {
            {
                let mut queue = self.queue.lock();
                if queue.request_sizes.len() < wire::WINDOW && queue.request_bytes < MAX_REQUEST_BYTES {
                    queue.request_sizes.push_back(size);
                    queue.request_bytes += size;
                    return;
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
                let outputs = std::mem::take(&mut queue.outputs);
                queue.oldest_taken = queue.oldest_queued.take();
                if !outputs.is_empty() {
                    for _ in outputs.iter().filter(|output| matches!(output, Output::Reply(..) | Output::Found(..))) {
                        queue.request_bytes -= queue.request_sizes.pop_front().unwrap_or(0);
                    }
                    queue.unasked_bytes = 0;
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
