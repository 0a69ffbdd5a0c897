//! A reply comes after every event up to its zxid, and before any later one.

use std::collections::BTreeMap;

use rollcall_sdk::model::{Event, WatchKind, Zxid};
use rollcall_sdk::wire::Read;

use super::work::Call;
use crate::oracle::{Tally, replicas, require};

const WATCHED: &str = "/watched";

#[derive(Default)]
pub struct Watches {
    /// Of the last reply.
    zxid: Zxid,
    /// Whether this connection has its recursive watch, and what that has reported since the last reply.
    is_watching: bool,
    events: Vec<Event>,
    /// Registers with a one-shot watch, each with when it was read.
    armed: BTreeMap<&'static str, Zxid>,
}

impl Watches {
    /// The first requests of a connection.
    pub fn restore(&mut self) -> [Read; 2] {
        (self.is_watching, self.events) = Default::default();
        let watches = self.armed.keys().map(|register| ((*register).into(), WatchKind::Data)).collect();
        [Read::RestoreWatches { since: self.zxid, watches }, Read::AddWatch { path: WATCHED.into(), recursive: true }]
    }

    pub fn receive(&mut self, event: Event) {
        Tally::Event.count();
        if event.path.starts_with(WATCHED) {
            return self.events.push(event);
        }
        let is_due = |since| !replicas::events(&event.path, since, replicas::latest()).is_empty();
        require!(Events, self.armed.remove(event.path.as_str()).is_some_and(is_due), "nothing explains {event:?}");
    }

    pub fn replied(&mut self, call: &Call, zxid: Zxid) {
        let (since, events) = (std::mem::replace(&mut self.zxid, zxid), std::mem::take(&mut self.events));
        let due = if self.is_watching { replicas::events(WATCHED, since, zxid) } else { Vec::new() };
        require!(Events, events == due, "a watch reported {events:?}, and not {due:?}");
        for register in self.armed.keys() {
            let missed = replicas::events(register, since, zxid);
            require!(Events, missed.is_empty(), "a one-shot watch missed {missed:?}");
        }
        match *call {
            Call::Restore(Read::AddWatch { .. }) => self.is_watching = true,
            Call::Get { register, watch: true, .. } => drop(self.armed.entry(register).or_insert(zxid)),
            _ => {}
        }
    }
}
