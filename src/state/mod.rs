//! The replicated state machine: the tree and its sessions.
//!
//! It has no I/O, clock or randomness; time and secrets arrive in commands. Every member applies the same commands
//! in the same order, so no command may panic or depend on the order of a hash table.

mod access;
mod command;
mod image;
mod node;
mod session;
mod transaction;
mod tree;

use std::sync::Arc;

use rollcall_sdk::Cause;
use rollcall_sdk::model::{Path, SessionId, Zxid};

pub use access::{AccessList, Caller, Identity, MAX_IDENTITIES, parse_network};
pub use command::{Action, Attachment, Change, ChangeKind, Command, Effect, Holder};
pub use node::{Children, Node};
pub use session::Session;
use transaction::Transaction;
pub use tree::Tree;

type Map<K, V> = imbl::GenericHashMap<K, V, ahash::RandomState, imbl::shared_ptr::DefaultSharedPtr>;

/// A clone costs nothing and shares all that neither copy changes, which is how snapshots are taken.
#[derive(Clone, Default)]
pub struct State {
    zxid: Zxid,
    /// Unix milliseconds. It never decreases.
    time: i64,
    tree: Tree,
    sessions: Map<SessionId, Arc<Session>>,
}

impl State {
    /// Zero until the first command.
    pub fn zxid(&self) -> Zxid {
        self.zxid
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions.get(&id).map(Arc::as_ref)
    }

    pub fn sessions(&self) -> impl ExactSizeIterator<Item = (SessionId, &Session)> {
        self.sessions.iter().map(|(id, session)| (*id, session.as_ref()))
    }

    /// Applies a command that the leader stamped with `time`, and appends what it did to the tree to `changes`.
    /// Returns none for a command that is a repeat, has been overtaken, or no longer applies.
    pub fn apply(&mut self, time: i64, command: Command, changes: &mut Vec<Change>) -> Option<Effect> {
        self.time = self.time.max(time);
        if self.zxid == Zxid(0) {
            // Starting from the clock keeps zxids rising from a wiped cluster to its successor.
            self.zxid = Zxid(self.time.unsigned_abs().saturating_mul(1000));
        }
        self.zxid.0 += 1;
        match command {
            Command::Open { password, holder } => {
                let (session, attachment) = (SessionId(self.zxid.0), holder.attachment);
                self.sessions.insert(session, Arc::new(Session::new(password, holder)));
                Some(Effect::Attached { session, attachment, fenced: None })
            }
            Command::Resume { session, seen, holder } => {
                let attachment = holder.attachment;
                let Some(held) = self.held_session(session, seen) else {
                    let is_repeat = self.session(session).is_some_and(|now| now.holder.attachment == attachment);
                    return (!is_repeat).then_some(Effect::ResumeLost { attachment });
                };
                held.holder = holder;
                Some(Effect::Attached { session, attachment, fenced: Some(seen) })
            }
            Command::Write { session, attachment, number, acknowledged, action } => {
                let held = self.held_session(session, attachment).filter(|held| held.next_write() == number)?;
                held.forget_outcomes_before(acknowledged);
                self.perform(session, action, changes)
            }
            Command::Expire { session, attachment } => {
                self.held_session(session, attachment)?;
                self.end_session(session, Cause::SessionExpired, changes)
            }
            Command::Reap { path } => {
                self.tree.get(&path)?.reap_time().filter(|due| *due <= self.time)?;
                self.remove(&path, Cause::Deleted, changes);
                None
            }
        }
    }

    fn held_session(&mut self, id: SessionId, attachment: Attachment) -> Option<&mut Session> {
        self.sessions.get_mut(&id).filter(|session| session.holder.attachment == attachment).map(Arc::make_mut)
    }

    fn perform(&mut self, id: SessionId, action: Action, changes: &mut Vec<Change>) -> Option<Effect> {
        let first_change = changes.len();
        let session = Arc::make_mut(self.sessions.get_mut(&id)?);
        let result = match action {
            Action::Close => return self.end_session(id, Cause::SessionClosed, changes),
            Action::Authenticate(identities) => {
                identities.into_iter().for_each(|identity| session.holder.caller.add(identity));
                Ok(Vec::new())
            }
            Action::Transact(operations) => {
                let (zxid, time, caller) = (self.zxid, self.time, &session.holder.caller);
                Transaction {
                    tree: &mut self.tree,
                    zxid,
                    time,
                    session: id,
                    caller,
                    changes,
                    savepoint: None,
                    acl_bytes: 0,
                }
                .run(operations)
            }
        };
        session.record(result);
        let attachment = session.holder.attachment;
        for change in &changes[first_change..] {
            if let Some(owner) = change.owner.and_then(|owner| self.sessions.get_mut(&owner)) {
                Arc::make_mut(owner).track(change);
            }
        }
        Some(Effect::Wrote { attachment })
    }

    fn end_session(&mut self, id: SessionId, cause: Cause, changes: &mut Vec<Change>) -> Option<Effect> {
        let session = self.sessions.remove(&id)?;
        for path in session.ephemerals() {
            self.remove(path, cause, changes);
        }
        Some(Effect::Ended { session: id, attachment: session.holder.attachment, cause })
    }

    fn remove(&mut self, path: &Path, cause: Cause, changes: &mut Vec<Change>) {
        changes.extend(self.tree.remove(path, self.zxid, self.time, cause));
    }
}

#[cfg(test)]
pub(crate) mod tests;
