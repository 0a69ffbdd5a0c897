//! The state, and everything that must move in step with it. One lock covers it all, so that reading a node,
//! setting its watch and queueing the reply are one step with respect to applying a command.

use std::io;
use std::sync::Arc;

use ahash::AHashMap;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use rollcall_sdk::model::{Event, EventKind, Path, Permissions, SessionId, WatchTable};
use rollcall_sdk::{Cause, wire};
use tokio::sync::Notify;

use super::clocks::SessionClocks;
use super::connection::{Connection, Joining};
use super::liveness::Liveness;
use super::outbox::{Backlog, Output};
use super::proposals::{Batch, Proposals};
use super::{Census, Member, Place};
use crate::consensus::Replica;
use crate::state::{AccessList, Attachment, Change, ChangeKind, Effect, State};

/// Derives something from the state. It is called with the lock held.
pub trait Observer: Send + Sync {
    /// One command has made these changes.
    fn changed(&self, state: &State, changes: &[Change]);
    /// A batch of commands is done.
    fn advanced(&self);
    /// The state has jumped to a snapshot's.
    fn replaced(&self, state: &State);
    /// Answers the observer of some member. This one is called with no lock held.
    fn answer<'a>(&'a self, member: &'a Member, question: Bytes) -> BoxFuture<'a, Bytes>;
}

#[derive(Default)]
pub(super) struct Core {
    pub state: State,
    pub joining: AHashMap<Attachment, Joining>,
    pub connections: AHashMap<Attachment, Connection>,
    pub watches: WatchTable<Attachment>,
    pub proposals: Proposals,
    pub liveness: Liveness,
    pub backlog: Backlog,
    /// Every session in the cluster, by the address of its last connection.
    pub census: Census,
    places: AHashMap<SessionId, Place>,
    /// Only while this member leads.
    pub clocks: Option<SessionClocks>,
}

pub struct SharedCore {
    core: Mutex<Core>,
    pub(super) observer: Arc<dyn Observer>,
    pub(super) proposable: Notify,
    /// Heavy writers pass it in the order in which they come, each when the queue of proposals has room.
    pub(super) turnstile: tokio::sync::Mutex<()>,
    pub(super) pinged: Notify,
    pub(super) confirmation_wanted: Notify,
}

impl SharedCore {
    pub fn new(observer: Arc<dyn Observer>) -> Arc<Self> {
        let (proposable, turnstile, pinged, confirmation_wanted) = Default::default();
        Arc::new(SharedCore { core: Mutex::default(), observer, proposable, turnstile, pinged, confirmation_wanted })
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Core> {
        self.core.lock()
    }
}

impl Replica for SharedCore {
    fn apply(&self, time: i64, batch: &[u8]) -> io::Result<()> {
        let batch: Batch = wire::decode(batch)?;
        let mut core = self.lock();
        let mut changes = Vec::new();
        for command in batch.commands {
            let effect = core.state.apply(time, command, &mut changes);
            // An event goes before any reply that shows its change.
            core.fire_watches(&changes);
            self.observer.changed(&core.state, &changes);
            changes.clear();
            if let Some(effect) = effect {
                core.take_effect(effect);
            }
        }
        self.observer.advanced();
        if batch.id.is_some_and(|id| core.proposals.applied(id)) {
            self.proposable.notify_one();
        }
        Ok(())
    }

    fn capture(&self) -> State {
        self.lock().state.clone()
    }

    /// Connections would miss the events of the skipped changes, so their clients must come again.
    fn replace(&self, state: State) {
        let mut core = self.lock();
        core.shed();
        (core.state, core.clocks) = (state, None);
        let places =
            core.state.sessions().map(|(id, session)| (id, core.census.enter(session.holder.caller.address())));
        core.places = places.collect();
        self.observer.replaced(&core.state);
    }
}

impl Core {
    fn fire_watches(&mut self, changes: &[Change]) {
        for change in changes {
            if self.watches.is_empty() {
                return;
            }
            let kind = match change.kind {
                ChangeKind::Created => EventKind::Created,
                ChangeKind::Deleted(_) => EventKind::Deleted,
                ChangeKind::DataSet => EventKind::DataChanged,
                ChangeKind::AclSet => continue,
            };
            self.fire(kind, &change.path, &change.acl);
            if let Some((parent, acl)) = change.path.parent().zip(change.parent_acl.as_ref()) {
                self.fire(EventKind::ChildrenChanged, parent, acl);
            }
        }
    }

    /// A watcher who may not read the node is not told, though its one-shot watch is used up.
    fn fire(&mut self, kind: EventKind, path: &str, acl: &AccessList) {
        let mut shared_path = None;
        for attachment in self.watches.fire(kind, path) {
            let Some(connection) = self.connections.get(&attachment) else { continue };
            if connection.caller.may(Permissions::READ, acl) {
                let path = shared_path.get_or_insert_with(|| Path::from(path)).clone();
                connection.outbox.push(Output::Event(Some(self.state.zxid()), Event { kind, path }));
            }
        }
    }

    fn take_effect(&mut self, effect: Effect) {
        match effect {
            Effect::Attached { session: id, attachment, fenced } => {
                if let Some(older) = fenced {
                    self.disconnect(older);
                }
                let Some(session) = self.state.session(id) else { return };
                self.places.insert(id, self.census.enter(session.holder.caller.address()));
                if let Some(clocks) = &mut self.clocks {
                    clocks.start(id, session);
                }
                if let Some(joining) = self.joining.remove(&attachment) {
                    self.connections
                        .extend(joining.complete(id, session, self.state.zxid()).map(|joined| (attachment, joined)));
                }
            }
            Effect::ResumeLost { attachment } => self.disconnect(attachment),
            Effect::Wrote { attachment } => {
                if let Some(connection) = self.connections.get_mut(&attachment) {
                    connection.answer_what_is_ready(&self.state, &mut self.watches);
                }
            }
            Effect::Ended { session, attachment, cause } => {
                self.places.remove(&session);
                if let Some(clocks) = &mut self.clocks {
                    clocks.stop(session);
                }
                // The spare session of a repeated `Open` has the attachment of the real one.
                let Some(connection) = self.connections.get(&attachment).filter(|held| held.session == session) else {
                    return;
                };
                if cause == Cause::SessionClosed {
                    connection.outbox.push(Output::Reply(self.state.zxid(), wire::Answer::Done));
                }
                self.disconnect(attachment);
            }
        }
    }

    /// Ends a connection. Its session lives on.
    pub fn disconnect(&mut self, attachment: Attachment) {
        self.joining.remove(&attachment);
        if let Some(connection) = self.connections.remove(&attachment) {
            connection.outbox.close();
            self.watches.remove_watcher(attachment);
        }
    }

    /// Ends every connection, so that the clients move. Writes of theirs that were proposed may still be applied,
    /// until their sessions have been resumed.
    pub fn shed(&mut self) {
        self.joining.clear();
        self.connections.drain().for_each(|(_, connection)| connection.outbox.close());
        self.watches = WatchTable::default();
        self.proposals.abandon();
        self.liveness.abandon();
    }
}

#[cfg(test)]
mod tests {
    use rollcall_sdk::model::Password;

    use super::super::Numbering;
    use super::*;
    use crate::state::{Caller, Command, Holder};

    #[test]
    fn the_expiry_of_a_repeated_open_leaves_the_connection_alone() {
        let (mut core, attachment) = (Core::default(), Attachment(7));
        let (granted, mut grant) = tokio::sync::oneshot::channel();
        core.joining.insert(attachment, Joining { outbox: Arc::default(), numbering: Numbering::Member, granted });
        let apply = |core: &mut Core, command| {
            let effect = core.state.apply(1, command, &mut Vec::new()).unwrap();
            core.take_effect(effect);
        };
        let address = [127, 0, 0, 1].into();
        let holder = Holder { attachment, timeout_ms: 1, caller: Caller::new(address, []), max_tree_size: 0 };
        (0..2).for_each(|_| apply(&mut core, Command::Open { password: Password([0; 16]), holder: holder.clone() }));

        assert!(!core.census.has_room(2, address), "both sessions count");

        let spare = SessionId(core.state.zxid().0);
        apply(&mut core, Command::Expire { session: spare, attachment });
        assert!(core.connections.contains_key(&attachment));
        apply(&mut core, Command::Expire { session: grant.try_recv().unwrap().session, attachment });
        assert!(core.connections.is_empty() && core.census.has_room(1, address));
    }
}
