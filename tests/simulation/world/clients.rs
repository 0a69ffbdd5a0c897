//! All the clients, which share one process.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rand::seq::{IndexedRandom, IteratorRandom};
use rollcall_sdk::model::SessionId;
use tokio::task::JoinHandle;

use crate::client::{Client, Consumer, Habits, Status};
use crate::clock::Process;
use crate::network::{self, Host};

const WITH_SESSIONS: std::ops::Range<Host> = 100..106;
const CONSUMERS: std::ops::Range<Host> = 200..202;

pub struct Clients {
    pub process: Process,
    members: Vec<Host>,
    running: BTreeMap<Host, (Habits, Arc<Status>, JoinHandle<()>)>,
    consumers: Vec<Arc<Mutex<Consumer>>>,
}

impl Clients {
    pub fn start(members: Vec<Host>) -> Self {
        let process = Process::new(tracing::error_span!("clients"));
        let mut clients = Clients { process, members, running: BTreeMap::new(), consumers: Vec::new() };
        for host in WITH_SESSIONS {
            let is_reachable = host < WITH_SESSIONS.start + 2;
            let (timeout, longest_pause) =
                (if is_reachable { 6000 } else { 4000 }, *[40, 100, 200, 400, 8000].choose(&mut rand::rng()).unwrap());
            clients.spawn(host, Habits { numbers_writes: host % 2 == 0, is_reachable, timeout, longest_pause });
        }
        for host in CONSUMERS {
            let consumer = Arc::<Mutex<Consumer>>::default();
            clients.process.runtime.spawn(Consumer::run(consumer.clone(), host, clients.members.clone()));
            clients.consumers.push(consumer);
        }
        clients
    }

    fn spawn(&mut self, host: Host, habits: Habits) {
        let status = Arc::<Status>::default();
        let task = self.process.runtime.spawn(Client::run(host, habits, self.members.clone(), status.clone()));
        self.running.insert(host, (habits, status, task));
    }

    pub fn choose_unreliable(&self) -> Host {
        let unreliable = self.running.iter().filter(|(_, (habits, ..))| !habits.is_reachable);
        *unreliable.choose(&mut rand::rng()).unwrap().0
    }

    /// Its session is left to expire.
    pub fn restart(&mut self, host: Host) {
        let (habits, _, task) = self.running.remove(&host).unwrap();
        task.abort();
        network::get().lose_connections(host);
        self.spawn(host, habits);
    }

    pub fn rest(&self) {
        self.running.values().for_each(|(_, status, _)| status.must_rest.store(true, Relaxed));
    }

    /// None unless every client is attached, and has all its answers.
    pub fn idle_sessions(&self) -> Option<BTreeSet<SessionId>> {
        self.running.values().map(|(_, status, _)| *status.idle_in.lock()).collect()
    }

    pub fn lists_are_current(&self) -> bool {
        self.consumers.iter().all(|consumer| consumer.lock().is_current())
    }
}
