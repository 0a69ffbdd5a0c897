//! Connections and streams that behave as QUIC's do: a stream keeps its order, but one may overtake another; a lost
//! packet is a delay; and each end gives up by itself on a connection that has gone silent.

mod pipe;
mod socket;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, MutexGuard};
use rollcall::internals::Stream;
use tokio::sync::mpsc;

pub use socket::Socket;

use crate::clock::{self, Time};

/// Members go by their ids, and clients by numbers above those.
pub type Host = u64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Port {
    Members,
    Clients,
}

impl Port {
    fn idle_timeout(self) -> Time {
        if self == Port::Members { 2000 } else { 45_000 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Running,
    Frozen,
    /// The host still says that the port is closed.
    Exited,
    Off,
}

/// What is wrong with the way from one host to another.
#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    Cut,
    Slow { longest_delay: Time, loss: f64 },
}

struct End {
    host: Host,
    heard_at: Time,
    is_lost: bool,
}

struct Connection {
    port: Port,
    /// The dialler's first.
    ends: [End; 2],
    /// Those that each end writes.
    pipes: [Vec<pipe::Shared>; 2],
}

impl Connection {
    fn lose(&mut self, end: usize) {
        if !std::mem::replace(&mut self.ends[end].is_lost, true) {
            self.pipes[end].iter().for_each(|pipe| pipe.lock().lose_writer());
            self.pipes[1 - end].iter().for_each(|pipe| pipe.lock().lose_reader());
        }
    }
}

#[derive(Default)]
pub struct Network {
    pub troubles: BTreeMap<(Host, Host), Trouble>,
    /// Clients are always running.
    presence: BTreeMap<Host, Presence>,
    listeners: BTreeMap<(Host, Port), mpsc::UnboundedSender<Stream>>,
    connections: Vec<Connection>,
    traffic: crc32fast::Hasher,
}

pub fn get() -> MutexGuard<'static, Network> {
    static NETWORK: LazyLock<Mutex<Network>> = LazyLock::new(Mutex::default);
    NETWORK.lock()
}

/// Of every byte that has arrived, and when.
pub fn digest() -> u32 {
    get().traffic.clone().finalize()
}

impl Network {
    pub fn set_presence(&mut self, host: Host, presence: Presence) {
        self.presence.insert(host, presence);
        if matches!(presence, Presence::Exited | Presence::Off) {
            self.lose_connections(host);
        }
    }

    /// The other ends find out only later.
    pub fn lose_connections(&mut self, host: Host) {
        for connection in &mut self.connections {
            connection.ends.iter().position(|end| end.host == host).into_iter().for_each(|end| connection.lose(end));
        }
    }

    fn presence(&self, host: Host) -> Presence {
        self.presence.get(&host).copied().unwrap_or(Presence::Running)
    }

    /// What `from` can find out about `to`.
    fn probe(&self, from: Host, to: Host) -> Presence {
        let is_cut = |way| matches!(self.troubles.get(&way), Some(Trouble::Cut));
        if is_cut((from, to)) || is_cut((to, from)) { Presence::Off } else { self.presence(to) }
    }

    /// One step of time.
    pub fn carry(&mut self) {
        let mut connections = std::mem::take(&mut self.connections);
        for connection in &mut connections {
            (0..2).for_each(|writer| self.carry_from(connection, writer));
        }
        connections.retain(|connection| connection.ends.iter().any(|end| !end.is_lost));
        self.connections = connections;
    }

    fn carry_from(&mut self, connection: &mut Connection, writer: usize) {
        let (reader, now) = (1 - writer, clock::now());
        let (from, to) = (connection.ends[writer].host, connection.ends[reader].host);
        let trouble = self.troubles.get(&(from, to)).copied();
        if connection.ends[reader].is_lost {
            return;
        }
        let mut is_reset = false;
        if !matches!(trouble, Some(Trouble::Cut)) {
            let delay = || match trouble {
                Some(Trouble::Slow { loss, .. }) if rand::random_bool(loss) => rand::random_range(50..600),
                Some(Trouble::Slow { longest_delay, .. }) => rand::random_range(0..=longest_delay),
                _ => rand::random_range(0..4),
            };
            connection.pipes[writer].retain(|pipe| {
                pipe.lock().carry(delay, |bytes| {
                    [&now.to_le_bytes(), bytes].iter().for_each(|part| self.traffic.update(part))
                });
                Arc::strong_count(pipe) > 1
            });
            if [from, to].map(|host| self.presence(host)) == [Presence::Running; 2] {
                match connection.ends[writer].is_lost {
                    true => is_reset = self.probe(to, from) == Presence::Running && rand::random_bool(0.05),
                    false => connection.ends[reader].heard_at = now,
                }
            }
        }
        if is_reset || now - connection.ends[reader].heard_at > connection.port.idle_timeout() {
            connection.lose(reader);
        }
    }

    fn connect(&mut self, from: Host, to: Host, port: Port) {
        let ends = [from, to].map(|host| End { host, heard_at: clock::now(), is_lost: false });
        self.connections.push(Connection { port, ends, pipes: Default::default() });
    }

    /// None if there is no connection, as far as `from` knows.
    fn open(&mut self, from: Host, to: Host, port: Port) -> Option<Stream> {
        let connection = self.connections.iter_mut().find(|Connection { ends: [near, far], port: its, .. }| {
            (near.host, far.host, *its, near.is_lost) == (from, to, port, false)
        })?;
        let (out, back) = (pipe::Shared::default(), pipe::Shared::default());
        connection.pipes[0].push(out.clone());
        if !connection.ends[1].is_lost {
            let theirs = Stream::new(pipe::Reader(out.clone()), pipe::Writer(back.clone()));
            drop(self.listeners[&(to, port)].send(theirs));
        }
        connection.pipes[1].push(back.clone());
        Some(Stream::new(pipe::Reader(back), pipe::Writer(out)))
    }
}
