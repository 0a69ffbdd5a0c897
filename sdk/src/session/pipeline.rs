//! The order of a session's requests, with no I/O.
//!
//! A request stays here until it is answered, and is sent again on each new connection. Writes are numbered by
//! their order alone, so the server recognises a repeat and answers it with the first outcome.

use std::collections::VecDeque;
use std::io;

use tokio::sync::oneshot;

use super::Moment;
use super::watches::{WatchId, Watches};
use crate::model::Zxid;
use crate::wire::{self, Answer, Read, Request, SessionMessage};
use crate::{Error, Result};

/// Lets pings in between the requests of a long backlog.
const SEND_BYTES: usize = 256 << 10;

pub(crate) struct Reply {
    pub zxid: Zxid,
    pub answer: Answer,
}

/// What a client has received since it was made, over all its sessions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Answers to writes, refused ones included.
    pub writes: u64,
    /// Watch notifications.
    pub events: u64,
    /// Names in lists of children.
    pub names: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CallKind {
    Read,
    Write,
    Close,
    /// Belongs to one connection, and is made anew for the next.
    Restore,
}

pub(super) struct Call {
    frame: Vec<u8>,
    kind: CallKind,
    caller: Option<oneshot::Sender<Result<Reply>>>,
    watch: Option<WatchId>,
    /// It stays even if its caller leaves. Once sent, a write has its number, and must be sent until it is answered.
    certain: bool,
}

impl Call {
    pub fn new(request: &Request, caller: Option<oneshot::Sender<Result<Reply>>>, watch: Option<WatchId>) -> Self {
        let kind = match request {
            Request::Write(_) => CallKind::Write,
            Request::Close => CallKind::Close,
            Request::Read(Read::RestoreWatches { .. }) => CallKind::Restore,
            _ => CallKind::Read,
        };
        Call { frame: wire::frame(request), kind, caller, watch, certain: false }
    }

    pub fn certain(self) -> Self {
        Call { certain: true, ..self }
    }

    fn finish(self, result: Result<Reply>) {
        if let Some(caller) = self.caller {
            drop(caller.send(result));
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Open,
    Closing,
    Closed,
}

#[derive(Default)]
pub(super) struct Pipeline {
    unsent: VecDeque<Call>,
    unanswered: VecDeque<Call>,
    answered_writes: u64,
    /// How many of those the server has been told of.
    acknowledged_writes: u64,
    ping_due: bool,
    /// When each was sent, oldest first.
    unanswered_pings: VecDeque<Moment>,
    /// Every event up to here has been received.
    zxid: Zxid,
    generation: u64,
    phase: Phase,
    pub watches: Watches,
    pub traffic: Traffic,
}

impl Pipeline {
    pub fn push(&mut self, call: Call) {
        let size = call.frame.len() - size_of::<u32>();
        if self.phase != Phase::Open {
            call.finish(Err(Error::Closed));
        } else if size > wire::MAX_REQUEST_BYTES {
            call.finish(Err(Error::TooLarge(size)));
        } else {
            self.unsent.push_back(call);
        }
    }

    pub fn push_within(&mut self, generation: u64, call: Call) {
        if generation == self.generation || self.phase != Phase::Open {
            self.push(call);
        } else {
            call.finish(Err(Error::SessionExpired));
        }
    }

    pub fn ping(&mut self) {
        self.ping_due = true;
    }

    pub fn forget_watch(&mut self, id: WatchId) {
        if let Some(removal) = self.watches.forget(id) {
            // Abandoned from the start, since a new connection does not have the watch.
            self.push(Call::new(&Request::Read(removal), Some(oneshot::channel().0), None));
        }
    }

    /// The next bytes for the connection. A full window holds requests back.
    pub fn take_frames(&mut self) -> Vec<u8> {
        let mut frames = Vec::new();
        if std::mem::take(&mut self.ping_due) {
            self.unanswered_pings.push_back(Moment::now());
            wire::encode_frame(&mut frames, &Request::Ping);
        }
        while self.unanswered.len() < wire::WINDOW
            && frames.len() < SEND_BYTES
            && let Some(mut call) = self.unsent.pop_front()
        {
            if self.acknowledged_writes < self.answered_writes {
                self.acknowledged_writes = self.answered_writes;
                wire::encode_frame(&mut frames, &Request::Acknowledge(self.answered_writes));
            }
            frames.extend_from_slice(&call.frame);
            call.certain |= call.kind == CallKind::Write;
            self.unanswered.push_back(call);
        }
        frames
    }

    /// For a pong, returns when its ping was sent.
    pub fn receive(&mut self, message: SessionMessage) -> io::Result<Option<Moment>> {
        match message {
            SessionMessage::Pong => return Ok(self.unanswered_pings.pop_front()),
            SessionMessage::Event(event) => {
                self.traffic.events += 1;
                let restoring = self.unanswered.front().is_some_and(|call| call.kind == CallKind::Restore);
                self.watches.deliver(&event, restoring);
            }
            SessionMessage::Reply(zxid, answer) => {
                let call = self.unanswered.pop_front().ok_or_else(|| io::Error::other("a reply to no request"))?;
                match call.kind {
                    CallKind::Write => self.answered_writes += 1,
                    CallKind::Close => self.phase = Phase::Closed,
                    CallKind::Read | CallKind::Restore => {}
                }
                match &answer {
                    Answer::Written(_) => self.traffic.writes += 1,
                    Answer::Children(names, _) => self.traffic.names += names.0.len() as u64,
                    _ => {}
                }
                // Until the last watch is restored, events before this zxid may still be owed.
                if call.kind != CallKind::Restore {
                    self.zxid = zxid;
                }
                if let Some(id) = call.watch {
                    self.watches.settle(id, &answer);
                }
                call.finish(Ok(Reply { zxid, answer }));
            }
        }
        Ok(None)
    }

    /// Prepares for a new connection: watches first, and then everything unanswered, in its old order.
    pub fn attach(&mut self) {
        let restores = self.watches.restore(self.zxid);
        let restores = restores.into_iter().map(|restore| Call::new(&Request::Read(restore), None, None));
        let waiting = self.unanswered.drain(..).chain(self.unsent.drain(..));
        self.unsent = restores.chain(waiting.filter(|call| call.kind != CallKind::Restore)).collect();
        self.acknowledged_writes = self.answered_writes;
        self.ping_due = false;
        self.unanswered_pings.clear();
        self.discard_abandoned();
    }

    /// Keeps callers that time out and try again from filling memory during an outage.
    pub fn discard_abandoned(&mut self) {
        self.unsent.retain(|call| call.certain || !call.caller.as_ref().is_some_and(|caller| caller.is_closed()));
    }

    /// Fails every request, sent or not: its caller may be relying on the session's ephemeral nodes.
    pub fn end_session(&mut self, error: &Error) {
        for call in self.unanswered.drain(..).chain(self.unsent.drain(..)) {
            call.finish(Err(error.clone()));
        }
        self.watches.end_one_shots(error);
        (self.answered_writes, self.acknowledged_writes) = (0, 0);
        self.generation += 1;
    }

    pub fn close(&mut self) {
        if self.phase == Phase::Open {
            self.push(Call::new(&Request::Close, None, None));
            self.phase = Phase::Closing;
        }
    }

    pub fn shut_down(&mut self) {
        self.phase = Phase::Closed;
        self.end_session(&Error::Closed);
        self.watches = Watches::default();
    }

    /// Whether the client is closed and has nothing left to tell a server.
    pub fn is_finished(&self, has_session: bool) -> bool {
        self.phase == Phase::Closed || (self.phase == Phase::Closing && !has_session)
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn awaits_answer(&self) -> bool {
        !self.unanswered_pings.is_empty() || !self.unanswered.is_empty()
    }

    pub fn answered_writes(&self) -> u64 {
        self.answered_writes
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Create, Operation, WatchKind};
    use crate::session::WatchRequest;

    fn write(path: &str) -> Request {
        Request::Write(vec![Operation::Create(Create::new(path))])
    }

    fn answer(pipeline: &mut Pipeline) {
        pipeline.receive(SessionMessage::Reply(Zxid(1), Answer::Written(Ok(vec![])))).unwrap();
    }

    #[test]
    fn a_sent_write_keeps_its_number_even_if_its_caller_gave_up() {
        let mut pipeline = Pipeline::default();
        let abandoned = |path| Call::new(&write(path), Some(oneshot::channel().0), None);
        pipeline.push(abandoned("/answered"));
        pipeline.push(abandoned("/sent"));
        pipeline.take_frames();
        answer(&mut pipeline);
        pipeline.push(abandoned("/never-sent"));
        pipeline.attach();
        assert_eq!(pipeline.answered_writes(), 1);
        assert_eq!(pipeline.take_frames(), wire::frame(&write("/sent")));
    }

    #[test]
    fn a_watch_that_is_given_up_in_an_outage_leaves_nothing_queued() {
        let mut pipeline = Pipeline::default();
        let notices = tokio::sync::mpsc::channel(1).0;
        let id = pipeline.watches.expect(WatchRequest { path: "/a".into(), kind: WatchKind::Data, notices });
        pipeline.forget_watch(id);
        assert!(pipeline.has_unsent());
        pipeline.discard_abandoned();
        assert!(!pipeline.has_unsent());
    }

    #[tokio::test(start_paused = true)]
    async fn a_pong_counts_from_when_its_own_ping_was_sent() {
        let (mut pipeline, step) = (Pipeline::default(), std::time::Duration::from_secs(1000));
        for is_on_old_connection in [true, false, false] {
            pipeline.ping();
            pipeline.take_frames();
            tokio::time::advance(step).await;
            if is_on_old_connection {
                pipeline.attach();
            }
        }
        let ages = [(); 3].map(|()| pipeline.receive(SessionMessage::Pong).unwrap().map(Moment::elapsed));
        assert_eq!(ages, [Some(2 * step), Some(step), None]);
    }

    #[test]
    fn a_full_window_holds_requests_back() {
        let mut pipeline = Pipeline::default();
        for _ in 0..=wire::WINDOW {
            pipeline.push(Call::new(&write("/a"), None, None));
        }
        assert_eq!(pipeline.take_frames(), wire::frame(&write("/a")).repeat(wire::WINDOW));
        assert!(pipeline.take_frames().is_empty());
        answer(&mut pipeline);
        assert_eq!(pipeline.take_frames(), [wire::frame(&Request::Acknowledge(1)), wire::frame(&write("/a"))].concat());
    }
}
