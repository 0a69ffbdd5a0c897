//! The line of contenders behind locks and elections. Each watches only the nearest one that it must yield to.
//!
//! When that one goes, it may have been a holder or may have given up, and only a new listing would tell. So that a
//! long line is not listed at every hand-over, a contender who reaches its front notes its own name in the
//! directory's data. Its successor then knows that nobody is left before that name.

use bytes::Bytes;

use super::Guard;
use super::ephemeral::Ephemeral;
use super::names::{self, CANDIDATE, LOCK, READER, WRITER};
use super::place::{Place, if_present, refusal, unless_expired};
use crate::model::{Create, Operation};
use crate::{Error, EventKind, NodeError, Result, tree};

/// How the data of a directory that we made begins. That of any other directory is left alone.
const NOTE: &str = "front of the line: ";
/// With fewer ahead, a listing is cheaper than a note.
const LONG: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Lock,
    Reader,
    Writer,
    Candidate,
}

impl Role {
    fn marker(self) -> &'static str {
        match self {
            Role::Lock => LOCK,
            Role::Reader => READER,
            Role::Writer => WRITER,
            Role::Candidate => CANDIDATE,
        }
    }

    fn yields_to(self) -> &'static [&'static str] {
        match self {
            Role::Lock => &[LOCK],
            Role::Reader => &[WRITER],
            Role::Writer => &[READER, WRITER],
            Role::Candidate => &[CANDIDATE],
        }
    }
}

/// Waits for its turn. If it loses its node meanwhile, it joins again at the back.
pub(super) async fn acquire(place: &Place, role: Role, data: Bytes) -> Result<Guard> {
    loop {
        let attempt = async { Contender::join(place, role, data.clone()).await?.wait().await };
        if let Some(guard) = unless_interrupted(attempt.await)? {
            return Ok(guard);
        }
    }
}

/// None if somebody is ahead.
pub(super) async fn try_acquire(place: &Place, role: Role) -> Result<Option<Guard>> {
    loop {
        let attempt = async {
            let contender = Contender::join(place, role, Bytes::new()).await?;
            if contender.ahead.is_empty() {
                contender.wait().await.map(Some)
            } else {
                contender.guard.release().await.map(|()| None)
            }
        };
        if let Some(outcome) = unless_interrupted(attempt.await)? {
            return Ok(outcome);
        }
    }
}

fn unless_interrupted<T>(result: Result<T>) -> Result<Option<T>> {
    Ok(unless_expired(if_present(result))?.flatten())
}

struct Contender<'a> {
    place: &'a Place,
    role: Role,
    guard: Guard,
    number: i32,
    generation: u64,
    /// Those that it yields to, oldest first. Some may have gone.
    ahead: Vec<String>,
}

impl<'a> Contender<'a> {
    async fn join(place: &'a Place, role: Role, data: Bytes) -> Result<Self> {
        let path = place.child(&names::unique(role.marker()));
        let create = Create { data: Some(data), sequential: true, ..Create::new(path) };
        let node = Ephemeral::create_in(place, NOTE, create).await?;
        let (number, generation) = (node.number.ok_or(Error::Protocol)?, node.generation);
        let (guard, listed) = (Guard::watch(&place.client, node), place.client.children(&place.path).into_future());
        let guard = guard.await?;
        let ahead = names::before(number, listed.await?.0, role.yields_to());
        Ok(Contender { place, role, guard, number, generation, ahead })
    }

    async fn wait(mut self) -> Result<Guard> {
        let (ended, evicted) = (self.guard.ended(), refusal(NodeError::NoNode, self.guard.path()));
        let note_version = tokio::select! {
            biased;
            _ = ended => return Err(evicted),
            advanced = self.advance() => advanced?,
        };
        // A process that was frozen may only now be reading of a turn that has long passed.
        self.place.client.session().assured().await?;
        if !self.guard.is_held() {
            return Err(evicted);
        }
        if note_version.is_some() && self.role != Role::Reader {
            let data = Some([NOTE, self.guard.path().name()].concat().into());
            let note = Operation::Set { path: self.place.path.clone(), data, version: note_version };
            drop(tree::write(self.place.client.session(), Some(self.generation), vec![note]));
        }
        Ok(self.guard)
    }

    /// Waits until nobody is ahead. Returns the directory's version if a note should be left there.
    async fn advance(&mut self) -> Result<Option<i32>> {
        let Place { client, path } = self.place;
        let mut note_version = None;
        while let Some(nearest) = self.ahead.pop() {
            while let Some((_, changed)) = if_present(client.children(path.join(&nearest)).watch().await)? {
                if changed.await?.kind == EventKind::Deleted {
                    break;
                }
            }
            // Only a writer can find a newcomer ahead: a Curator writer that turns into a reader keeps its number.
            if self.ahead.is_empty() && self.role != Role::Writer {
                break;
            }
            if self.ahead.len() >= LONG {
                let (data, stat) = client.get(path).await?;
                let front = data.strip_prefix(NOTE.as_bytes());
                note_version = front.map(|_| stat.version);
                if front == Some(nearest.as_bytes()) {
                    break;
                }
            }
            self.ahead = names::before(self.number, client.children(path).await?.0, self.role.yields_to());
        }
        Ok(note_version)
    }
}
