//! The order of one connection's requests.
//!
//! A write is proposed at once, and answered when this member applies it. A read waits in line behind the writes
//! before it, and runs right after the last of them is applied, which is before any later one can be.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rollcall_sdk::model::{Password, Path, SessionId, WatchTable, Zxid};
use rollcall_sdk::wire::{self, Answer, Read};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::listed::Listed;
use super::outbox::{Outbox, Output};
use super::reads::Reader;
use super::{Numbering, Query};
use crate::state::{Action, Attachment, Caller, Command, Session, State};

/// What a client learns when it has its session.
#[derive(Clone, Copy)]
pub struct Grant {
    pub session: SessionId,
    pub password: Password,
    pub timeout_ms: u32,
    pub zxid: Zxid,
}

/// A connection that waits for its `Open` or `Resume` to be applied.
pub(super) struct Joining {
    pub outbox: Arc<Outbox>,
    pub numbering: Numbering,
    pub granted: oneshot::Sender<Grant>,
}

impl Joining {
    pub fn complete(self, id: SessionId, session: &Session, zxid: Zxid) -> Option<Connection> {
        let next_write = self.numbering.first_write(session)?;
        let timeout_ms = session.holder.timeout_ms;
        self.granted.send(Grant { session: id, password: session.password, timeout_ms, zxid }).ok()?;
        Some(Connection {
            session: id,
            attachment: session.holder.attachment,
            caller: session.holder.caller.clone(),
            outbox: self.outbox,
            timeout: Duration::from_millis(timeout_ms.into()),
            confirmed_at: Instant::now(),
            listed: Listed::default(),
            max_watch_bytes: session.holder.max_tree_size,
            told_through: Zxid(0),
            line: VecDeque::new(),
            numbering: self.numbering,
            next_write,
            answered_writes: next_write,
            acknowledged_writes: next_write,
        })
    }
}

pub(super) enum Waiting {
    Write,
    /// A write that changes who the caller is.
    Authenticate,
    Read(Read),
    Query(Query),
    Turn,
}

pub(super) struct Connection {
    pub session: SessionId,
    attachment: Attachment,
    pub caller: Caller,
    pub outbox: Arc<Outbox>,
    pub timeout: Duration,
    /// The leader has renewed the session at or after this moment.
    pub confirmed_at: Instant,
    listed: Listed,
    /// Of all this member's connections.
    max_watch_bytes: usize,
    /// The client has spoken since the events up to here were written. Writing alone proves nothing of a dead path.
    pub told_through: Zxid,
    line: VecDeque<Waiting>,
    numbering: Numbering,
    next_write: u64,
    answered_writes: u64,
    acknowledged_writes: u64,
}

/// The client has more writes unacknowledged than the protocol allows.
pub(super) struct WindowExceeded;

/// What a client that follows a list by watches has learnt of a change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Awareness {
    Unaware,
    Told,
    HasRead,
}

impl Connection {
    pub fn awareness(&self, directories: &[Path], change: Zxid) -> Awareness {
        if self.told_through < change {
            Awareness::Unaware
        } else if directories.iter().any(|directory| self.listed.read_at(directory) >= Some(change)) {
            Awareness::HasRead
        } else {
            Awareness::Told
        }
    }

    /// Gives a write its number and its place in line. Returns the command to propose, unless the write was
    /// already applied through an earlier connection.
    pub fn write(&mut self, action: Action, state: &State) -> Result<Option<Command>, WindowExceeded> {
        let number = self.next_write;
        match self.numbering {
            Numbering::Member => self.acknowledged_writes = self.answered_writes,
            Numbering::Client(_) if number - self.acknowledged_writes >= wire::WINDOW as u64 => {
                return Err(WindowExceeded);
            }
            Numbering::Client(_) => {}
        }
        self.next_write += 1;
        self.enqueue(if matches!(action, Action::Authenticate(_)) { Waiting::Authenticate } else { Waiting::Write });
        let Connection { session, attachment, acknowledged_writes: acknowledged, .. } = *self;
        let is_new = state.session(session).is_some_and(|session| number >= session.next_write());
        Ok(is_new.then_some(Command::Write { session, attachment, number, acknowledged, action }))
    }

    pub fn follows(&self, directory: &Path, watches: &WatchTable<Attachment>) -> bool {
        self.listed.read_at(directory).is_some()
            || (!watches.is_empty() && watches.follows_children(self.attachment, directory))
    }

    pub fn enqueue(&mut self, waiting: Waiting) {
        self.line.push_back(waiting);
    }

    pub fn acknowledge(&mut self, writes: u64) {
        self.acknowledged_writes = writes.clamp(self.acknowledged_writes, self.answered_writes);
    }

    /// Answers requests from the head of the line, up to the first write that has not been applied.
    pub fn answer_what_is_ready(&mut self, state: &State, watches: &mut WatchTable<Attachment>) {
        while let Some(waiting) = self.line.front() {
            let reply = |answer| Output::Reply(state.zxid(), answer);
            let mut reader = Reader {
                state,
                watches,
                watcher: self.attachment,
                caller: &self.caller,
                outbox: &self.outbox,
                listed: &mut self.listed,
                max_watch_bytes: self.max_watch_bytes,
            };
            let output = match waiting {
                Waiting::Write | Waiting::Authenticate => {
                    let Some(session) = state.session(self.session) else { return };
                    let Some(outcome) = session.outcome(self.answered_writes) else { return };
                    self.answered_writes += 1;
                    if matches!(waiting, Waiting::Authenticate) {
                        self.caller = session.holder.caller.clone();
                    }
                    reply(Answer::Written(outcome.clone()))
                }
                Waiting::Read(read) => reply(reader.answer(read)),
                Waiting::Query(query) => reader.query(query, self.session),
                Waiting::Turn => reply(Answer::Done),
            };
            self.line.pop_front();
            self.outbox.push(output);
        }
    }
}
