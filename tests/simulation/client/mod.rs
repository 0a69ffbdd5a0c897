//! Clients that speak the native protocol, and keep to its rules as the SDK or a ZooKeeper client would.

mod consumer;
mod watches;
mod work;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rand::seq::IndexedRandom;
use rollcall::internals::Stream;
use rollcall_sdk::model::{SessionId, Zxid};
use rollcall_sdk::wire::{self, Refusal, Request, Resume, SessionMessage, Welcome};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

pub use consumer::Consumer;

use crate::clock::{self, Time};
use crate::network::{Host, Port, Socket};
use crate::oracle::{Tally, require, sessions};
use watches::Watches;
use work::{Call, Work};

const MAX_UNANSWERED: usize = 8;

#[derive(Serialize, Deserialize)]
pub enum Hello {
    Session { timeout: Time, resume: Option<Resume>, numbers_writes: bool },
    Feeds,
}

#[derive(Clone, Copy, Debug)]
pub struct Habits {
    /// If not, it is as a ZooKeeper client: it never sends a write twice.
    pub numbers_writes: bool,
    /// It is never cut off, and is quick to try another member. Its session must never expire.
    pub is_reachable: bool,
    pub timeout: Time,
    pub longest_pause: Time,
}

impl Habits {
    /// Both between pings, and for an answer.
    fn patience(self) -> Time {
        if self.is_reachable { self.timeout / 8 } else { self.timeout / 3 }
    }
}

/// What the world sees of a client, and tells it.
#[derive(Default)]
pub struct Status {
    /// Its session, while that is attached and has no request unanswered.
    pub idle_in: Mutex<Option<SessionId>>,
    pub must_rest: AtomicBool,
}

/// What belongs to one session.
#[derive(Default)]
struct Session {
    welcome: Option<Welcome>,
    unanswered: VecDeque<Call>,
    answered_writes: u64,
    zxid: Zxid,
    work: Work,
    watches: Watches,
}

pub struct Client {
    habits: Habits,
    status: Arc<Status>,
    socket: Socket,
    session: Session,
}

/// The members in a new order each time round.
pub fn tour(members: &[Host]) -> impl Iterator<Item = Host> {
    std::iter::repeat_with(|| members.sample(&mut rand::rng(), members.len()).copied().collect::<Vec<_>>()).flatten()
}

impl Client {
    pub async fn run(host: Host, habits: Habits, members: Vec<Host>, status: Arc<Status>) {
        let mut client =
            Client { habits, status, socket: Socket::bind(host, Port::Clients), session: Session::default() };
        for member in tour(&members) {
            let ended = client.visit(member).await;
            tracing::debug!("client {host} leaves member {member}: {ended:?}");
            *client.status.idle_in.lock() = None;
            client.socket.drop_connections();
            clock::sleep(rand::random_range(5..50)).await;
        }
    }

    async fn visit(&mut self, member: Host) -> io::Result<()> {
        let (Habits { timeout: asked, numbers_writes, .. }, greeted) = (self.habits, clock::now());
        let Session { welcome, answered_writes: next_write, .. } = self.session;
        let resume = welcome.map(|Welcome { session, password, .. }| Resume { session, password, next_write });
        let patience = Duration::from_millis(self.habits.patience());
        let mut stream = timeout(patience / 3, self.socket.open_to(member)).await?.map_err(io::Error::other)?;
        wire::send(&mut stream.writer, &Hello::Session { timeout: asked, resume, numbers_writes }).await?;
        let welcome = match timeout(patience * 2, stream.reader.next::<Result<Welcome, Refusal>>()).await?? {
            Ok(welcome) => welcome,
            Err(refusal) => {
                if refusal == Refusal::Expired {
                    self.end_session();
                }
                return Err(io::Error::other(refusal));
            }
        };
        tracing::debug!("session {} is on member {member}", welcome.session);
        self.session.welcome = Some(welcome);
        self.note_promise(greeted);
        self.see(welcome.zxid);
        self.send_again(&mut stream).await?;
        self.converse(stream, welcome.session).await
    }

    fn end_session(&mut self) {
        let Session { welcome, unanswered, .. } = std::mem::take(&mut self.session);
        welcome.inspect(|welcome| sessions::ended(welcome.session));
        unanswered.iter().filter(|call| call.is_write()).for_each(|_| Tally::WriteInDoubt.count());
    }

    fn note_promise(&self, asked_at: Time) {
        let Welcome { session, timeout_ms, .. } = self.session.welcome.unwrap();
        sessions::promised(session, asked_at + Time::from(timeout_ms), self.habits.is_reachable);
    }

    fn see(&mut self, zxid: Zxid) {
        require!(SessionOrder, zxid >= self.session.zxid, "a session went back from {} to {zxid}", self.session.zxid);
        self.session.zxid = zxid;
    }

    async fn send_again(&mut self, stream: &mut Stream) -> io::Result<()> {
        let Session { unanswered, watches, work, .. } = &mut self.session;
        let mut calls = std::mem::take(unanswered);
        calls.retain(|call| !matches!(call, Call::Restore(_)));
        let tally = if self.habits.numbers_writes { Tally::WriteSentAgain } else { Tally::WriteInDoubt };
        calls.iter().filter(|call| call.is_write()).for_each(|_| tally.count());
        if !self.habits.numbers_writes {
            calls.retain(|call| matches!(call, Call::Prepare(_) | Call::Unlock | Call::Close));
            work.lose_answers();
        }
        work.moved();
        *unanswered = watches.restore().into_iter().map(Call::Restore).chain(calls).collect();
        for call in unanswered.iter() {
            wire::send(&mut stream.writer, &call.request()).await?;
        }
        Ok(())
    }

    async fn converse(&mut self, mut stream: Stream, id: SessionId) -> io::Result<()> {
        let (mut pings, mut next_call, patience) = (VecDeque::new(), clock::now(), self.habits.patience());
        let mut next_ping = clock::now() + patience;
        loop {
            *self.status.idle_in.lock() = self.session.unanswered.is_empty().then_some(id);
            let next = next_call.min(next_ping).saturating_sub(clock::now()).max(1);
            if let Ok(message) = timeout(Duration::from_millis(next), stream.reader.next()).await {
                match message? {
                    SessionMessage::Pong => self.note_promise(pings.pop_front().unwrap()),
                    SessionMessage::Event(event) => self.session.watches.receive(event),
                    SessionMessage::Reply(zxid, answer) => {
                        self.see(zxid);
                        let Session { unanswered, answered_writes, work, watches, .. } = &mut self.session;
                        let call = unanswered.pop_front().unwrap();
                        *answered_writes += u64::from(call.is_write());
                        watches.replied(&call, zxid);
                        if matches!(call, Call::Close) {
                            self.end_session();
                            return Ok(());
                        }
                        work.answered(id, call, answer);
                    }
                }
            }
            if clock::now() >= next_ping {
                if !pings.is_empty() {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                pings.push_back(clock::now());
                next_ping = clock::now() + patience;
                wire::send(&mut stream.writer, &Request::Ping).await?;
            }
            if clock::now() >= next_call {
                next_call = clock::now() + rand::random_range(1..=self.habits.longest_pause);
                self.call(&mut stream, id).await?;
            }
        }
    }

    async fn call(&mut self, stream: &mut Stream, id: SessionId) -> io::Result<()> {
        let Session { unanswered, answered_writes, work, .. } = &mut self.session;
        if self.status.must_rest.load(Relaxed) || unanswered.len() >= MAX_UNANSWERED {
            return Ok(());
        }
        let calls = work.next(id);
        let acknowledgement = self.habits.numbers_writes.then_some(Request::Acknowledge(*answered_writes));
        let requests: Vec<_> = acknowledgement.into_iter().chain(calls.iter().map(Call::request)).collect();
        unanswered.extend(calls);
        for request in requests {
            wire::send(&mut stream.writer, &request).await?;
        }
        Ok(())
    }
}
