//! The replicated state machine: the tree, its sessions, and the registry's history.
//!
//! It has no I/O, clock or randomness; time and secrets arrive in commands. Every member applies the same commands
//! in the same order, so no command may panic or depend on the order of a hash table.

mod access;
mod backup;
mod children;
mod command;
mod confinement;
mod governance;
mod history;
mod image;
mod level;
mod node;
mod session;
mod tokens;
mod transaction;
mod tree;
mod undo;

use std::sync::Arc;

use rollcall_sdk::Cause;
use rollcall_sdk::dubbo::rules;
use rollcall_sdk::model::{Failure, NodeError, Path, SessionId, Zxid};
use rollcall_sdk::wire::{Happening, Measure, Order, Target, Token, TokenHash};

pub use access::{AccessList, Caller, Identity, MAX_IDENTITIES, parse_network};
pub use children::Children;
pub use command::{Action, Attachment, Change, ChangeKind, Command, Effect, Holder};
pub use confinement::BRIDGES;
pub use governance::{Ordered, address_of};
pub use history::{Actor, History, Label, Record, Shelf};
pub use level::{Level, Release};
pub use node::Node;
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
    /// Of all sessions.
    kept_outcomes: usize,
    history: History,
    /// Saves an allocation for each record.
    spare_label: String,
    governed: imbl::OrdMap<Target, Ordered>,
    expiry_paused_until: Option<i64>,
    tokens: imbl::OrdMap<TokenHash, Token>,
    /// It comes from a backup, and has had no command since.
    is_seed: bool,
}

impl State {
    /// Zero until the first command.
    pub fn zxid(&self) -> Zxid {
        self.zxid
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions.get(&id).map(Arc::as_ref)
    }

    /// As it is now, for a slow look with no lock held.
    pub fn shared_session(&self, id: SessionId) -> Option<Arc<Session>> {
        self.sessions.get(&id).cloned()
    }

    pub fn sessions(&self) -> impl ExactSizeIterator<Item = (SessionId, &Session)> {
        self.sessions.iter().map(|(id, session)| (*id, session.as_ref()))
    }

    /// Applies a command that the leader stamped with `time`, and appends what it did to the tree to `changes`.
    /// Returns none for a command that is a repeat, has been overtaken, or no longer applies.
    pub fn apply(&mut self, time: i64, command: Command, changes: &mut Vec<Change>) -> Option<Effect> {
        self.time = self.time.max(time);
        if self.zxid == Zxid(0) || self.is_seed {
            // Starting from the clock keeps zxids rising from a wiped or lost cluster to its successor.
            self.zxid = self.zxid.max(Zxid(self.time.unsigned_abs().saturating_mul(1000)));
        }
        if std::mem::take(&mut self.is_seed) {
            self.history.add(self.time, "", Happening::Restored, &Actor::default(), &Default::default());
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
                let Some(held) = held_session(&mut self.sessions, session, seen) else {
                    let is_repeat = self.session(session).is_some_and(|now| now.holder.attachment == attachment);
                    return (!is_repeat).then_some(Effect::ResumeLost { attachment });
                };
                held.holder = holder;
                Some(Effect::Attached { session, attachment, fenced: Some(seen) })
            }
            Command::Write { session, attachment, number, acknowledged, action } => {
                self.perform(session, attachment, (number, acknowledged), action, changes)
            }
            Command::Expire { session, attachment } => {
                held_session(&mut self.sessions, session, attachment)?;
                self.end_session(session, Cause::SessionExpired, changes)
            }
            Command::Reap { path } => {
                self.tree.get(&path)?.reap_time().filter(|due| *due <= self.time)?;
                self.remove(&path, Cause::Deleted, &Actor::default(), changes);
                None
            }
            Command::ResumeExpiry => {
                self.expiry_paused_until.filter(|until| *until <= self.time)?;
                self.pause_expiry(0, Actor::default());
                None
            }
        }
    }

    fn perform(
        &mut self,
        id: SessionId,
        attachment: Attachment,
        (number, acknowledged): (u64, u64),
        action: Action,
        changes: &mut Vec<Change>,
    ) -> Option<Effect> {
        let first_change = changes.len();
        let session = held_session(&mut self.sessions, id, attachment).filter(|it| it.next_write() == number)?;
        self.kept_outcomes -= session.forget_outcomes_before(acknowledged);
        let (operations, order) = match action {
            Action::Close => return self.end_session(id, Cause::SessionClosed, changes),
            Action::TooNew => {
                session.record(Err(Failure { step: 0, error: NodeError::TooNew }));
                return Some(Effect::Wrote { attachment });
            }
            Action::Transact(operations) => (operations, None),
            Action::Govern(order, operations) => (operations, Some(*order)),
            Action::Authenticate(identities) => {
                identities.into_iter().for_each(|identity| session.holder.caller.add(identity));
                (Vec::new(), None)
            }
        };
        let is_drain = matches!(order, Some(Order::Govern(_, Measure::Drain)));
        let transaction = Transaction {
            tree: &mut self.tree,
            zxid: self.zxid,
            time: self.time,
            session: id,
            caller: &session.holder.caller,
            room: session.room(operations.len(), order.is_some(), self.kept_outcomes),
            deletion: if is_drain { Cause::Drained } else { Cause::Deleted },
            changes,
            undo: Default::default(),
            acl_bytes: 0,
        };
        let result = transaction.run(operations);
        let made = &changes[first_change..];
        let order = order.filter(|_| result.is_ok());
        // Most writes are a session's own comings and goings, for which a name is not worth its memory.
        let is_own_affair = order.is_none() && made.iter().all(|change| change.owner == Some(id));
        let actor = session.holder.caller.actor(!is_own_affair);
        let returned: Vec<_> =
            made.iter().filter(|change| session.is_drained(change)).map(|change| change.path.clone()).collect();
        self.kept_outcomes += session.record(result);
        made.iter().filter(|change| change.owner == Some(id)).for_each(|change| session.track(change));
        let others = made.iter().filter(|change| change.owner != Some(id));
        others.for_each(|change| self.track(change));
        match order {
            None => self.chronicle(made, &actor),
            Some(Order::Govern(target, measure)) => self.note_measure(target, measure, made, &actor),
            Some(Order::PauseExpiry(millis)) => self.pause_expiry(millis, actor),
            Some(Order::IssueToken(token, hash)) => self.issue_token(token, hash, actor),
            Some(Order::RevokeToken(name)) => self.revoke_token(&name, actor),
        }
        // A drained provider may register again without knowing, as Dubbo 3 does whenever it reconnects.
        for path in returned {
            if self.tree.get(&path).is_some_and(|node| node.owner() == Some(id)) {
                self.remove(&path, Cause::Drained, &Actor::default(), changes);
                changes.last().inspect(|removal| self.track(removal));
            }
        }
        Some(Effect::Wrote { attachment })
    }

    fn track(&mut self, change: &Change) {
        if let Some(owner) = change.owner.and_then(|owner| self.sessions.get_mut(&owner)) {
            Arc::make_mut(owner).track(change);
        }
    }

    fn end_session(&mut self, id: SessionId, cause: Cause, changes: &mut Vec<Change>) -> Option<Effect> {
        let session = self.sessions.remove(&id)?;
        self.kept_outcomes -= session.kept_outcomes;
        let actor = session.holder.caller.actor(false);
        for path in session.ephemerals() {
            self.remove(path, cause, &actor, changes);
        }
        Some(Effect::Ended { session: id, attachment: session.holder.attachment, cause })
    }

    fn remove(&mut self, path: &Path, cause: Cause, actor: &Actor, changes: &mut Vec<Change>) {
        let removal = self.tree.remove(path, self.zxid, self.time, cause);
        self.chronicle(removal.as_slice(), actor);
        changes.extend(removal);
    }

    /// Puts into the history those of the changes that concern the registry.
    fn chronicle(&mut self, changes: &[Change], actor: &Actor) {
        for change @ Change { kind, path, owner, .. } in changes {
            let happening = match (*kind, rules::is_rule(path)) {
                (ChangeKind::Created | ChangeKind::DataSet, true) => Happening::Written,
                (ChangeKind::Deleted(_), true) => Happening::Erased,
                (ChangeKind::Created, false) => Happening::Arrived,
                (ChangeKind::Deleted(cause), false) => Happening::Left(cause),
                _ => continue,
            };
            if let Some(label) = history::label::of_node(path, owner.is_some(), &mut self.spare_label) {
                self.history.add(self.time, &label, happening, actor, &self.acl_above(change));
                self.spare_label = label;
            }
        }
    }

    /// That of the directory in which the change was made.
    fn acl_above(&self, change: &Change) -> AccessList {
        let present = || Some(self.tree.get(change.path.parent()?)?.acl().clone());
        change.parent_acl.clone().or_else(present).unwrap_or_else(|| change.acl.clone())
    }
}

/// None if the session has ended, or has moved on from this attachment.
fn held_session(
    sessions: &mut Map<SessionId, Arc<Session>>,
    id: SessionId,
    attachment: Attachment,
) -> Option<&mut Session> {
    sessions.get_mut(&id).filter(|session| session.holder.attachment == attachment).map(Arc::make_mut)
}

#[cfg(test)]
pub(crate) mod tests;
