//! Sits between a member's layers, and shows the oracle what passes.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use rollcall::internals::{Change, Member, Observer, Registry, Replica, SharedCore, State};

use crate::network::Host;
use crate::oracle::{Tally, replicas};
use crate::plant::{self, Plant};

pub struct ReplicaWitness {
    pub host: Host,
    pub core: Arc<SharedCore>,
    pub has_started: AtomicBool,
}

impl Replica for ReplicaWitness {
    fn apply(&self, time: i64, batch: &[u8]) -> io::Result<()> {
        let tampered = plant::tamper(batch, || self.core.capture());
        let slip = Plant::Divergence.is_on() && self.host == 2 && self.has_started.load(Relaxed) && time % 50 == 0;
        self.core.apply(time + i64::from(slip), tampered.as_deref().unwrap_or(batch))
    }

    fn capture(&self) -> State {
        let state = self.core.capture();
        replicas::compare(&state);
        state
    }

    fn replace(&self, state: State) {
        replicas::compare(&state);
        if self.has_started.load(Relaxed) {
            Tally::SnapshotInstalled.count();
        }
        self.core.replace(state);
    }
}

pub struct ObserverWitness(pub Arc<Registry>);

impl Observer for ObserverWitness {
    fn changed(&self, state: &State, changes: &[Change]) {
        replicas::applied(state, changes);
        self.0.changed(state, changes);
    }

    fn advanced(&self) {
        self.0.advanced();
    }

    fn replaced(&self, state: &State) {
        self.0.replaced(state);
    }

    fn answer<'a>(&'a self, member: &'a Member, question: Bytes) -> BoxFuture<'a, Bytes> {
        self.0.answer(member, question)
    }
}
