//! A member's host: its disk, and whatever becomes of its process.

use std::sync::Arc;

use rollcall::internals::{Consensus, ConsensusError, Member};
use rollcall::storage::Disk;

use super::server::{Flags, Server};
use crate::clock::{self, Time};
use crate::memory_disk::{MemoryDisk, Random};
use crate::network::{self, Presence};
use crate::oracle::{self, Check, Tally};
use crate::plant::Plant;

/// With the fault planted, how long the disk takes to make good what it has said.
const FALSE_SYNC_LAG: Time = 100;
const ONLY_SEGMENT: &str = "log-00000000000000000001";
const DOUBT: &str = "log-doubt";

pub struct Machine {
    pub flags: Flags,
    disk: Arc<MemoryDisk>,
    pub server: Option<Server>,
    /// It is not to be started again on this disk.
    pub is_retired: bool,
    pub has_served: bool,
    down_until: Time,
    frozen_until: Option<Time>,
    stalled_until: Time,
    /// Its disk has been told to fail, so it may stop.
    is_excused: bool,
    /// What its disk held a little before a power cut that is yet to come.
    falsely_synced: Option<(Time, Arc<MemoryDisk>)>,
}

impl Machine {
    pub fn new(flags: Flags) -> Self {
        network::get().set_presence(flags.id, Presence::Exited);
        Machine {
            flags,
            disk: MemoryDisk::new(),
            server: None,
            is_retired: false,
            has_served: false,
            down_until: clock::now() + rand::random_range(0..200),
            frozen_until: None,
            stalled_until: 0,
            is_excused: false,
            falsely_synced: None,
        }
    }

    pub fn member(&self) -> Option<&Arc<Member>> {
        self.server.as_ref()?.handles.member.get()
    }

    pub fn consensus(&self) -> Option<&Arc<Consensus>> {
        self.server.as_ref()?.handles.consensus.get()
    }

    pub fn step(&mut self) {
        let (now, id) = (clock::now(), self.flags.id);
        if let Some((_, disk)) = self.falsely_synced.take_if(|(due, _)| *due <= now) {
            self.end(Presence::Off, self.down_until);
            self.disk = disk;
        }
        if self.server.is_none() && !self.is_retired && now >= self.down_until {
            self.server = Some(Server::start(self.flags.clone(), self.disk.clone()));
            network::get().set_presence(id, Presence::Running);
        }
        let Some(server) = self.server.as_mut().filter(|_| self.frozen_until <= Some(now)) else { return };
        if self.frozen_until.take().is_some() {
            network::get().set_presence(id, Presence::Running);
            server.process.jump_ahead();
        }
        server.process.catch_up();
        self.has_served |= server.handles.member.get().is_some_and(|member| member.is_serving());
        if now >= self.stalled_until {
            let _inside = server.process.runtime.enter();
            while rand::random_bool(0.8) && self.disk.run_job_at(rand::random_range(0..3)) {}
        }
        match server.exit() {
            None => return,
            Some(Ok(())) => {}
            Some(Err(ConsensusError::Removed { .. })) => self.is_retired = true,
            Some(Err(error)) if self.is_excused => tracing::info!("member {id} stops: {error}"),
            Some(Err(error)) => {
                oracle::fail(Check::NoMemberFails, format_args!("member {id} stopped: {error}"));
                self.is_retired = true;
            }
        }
        // What a failed write has left in the page cache may or may not reach the disk.
        if self.is_excused && rand::random() { self.cut_power(now + 100) } else { self.kill(now + 100) }
    }

    fn end(&mut self, presence: Presence, until: Time) {
        network::get().set_presence(self.flags.id, presence);
        if self.server.take().is_some() {
            Tally::Crash.count();
        }
        self.disk.kill_process();
        (self.down_until, self.frozen_until, self.is_excused) = (self.down_until.max(until), None, false);
    }

    /// Leaves the disk in the middle of its work.
    fn interrupt_disk(&mut self) {
        let Some(server) = &self.server else { return };
        let _inside = server.process.runtime.enter();
        self.disk.fail_among_next(rand::random_range(0..4)..u64::MAX);
        self.disk.run_jobs();
    }

    pub fn kill(&mut self, until: Time) {
        self.interrupt_disk();
        self.end(Presence::Exited, until);
    }

    pub fn cut_power(&mut self, until: Time) {
        let random = &mut Random(rand::random());
        if Plant::AcknowledgeBeforeSync.is_on() && self.member().is_some() {
            self.down_until = until;
            return self.falsely_synced = Some((clock::now() + FALSE_SYNC_LAG, self.disk.after_power_cut(random)));
        }
        self.interrupt_disk();
        self.end(Presence::Off, until);
        self.disk = self.disk.crash(random);
    }

    pub fn stop(&mut self, until: Time) {
        self.down_until = self.down_until.max(until);
        self.server.as_ref().inspect(|server| server.handles.stop.cancel());
    }

    pub fn freeze(&mut self, until: Time) {
        if self.server.is_some() {
            network::get().set_presence(self.flags.id, Presence::Frozen);
            self.frozen_until = Some(until);
        }
    }

    pub fn stall_disk(&mut self, until: Time) {
        self.stalled_until = until;
    }

    pub fn fail_disk(&mut self) {
        self.disk.fail_after(rand::random_range(0..20));
        self.is_excused = true;
    }

    /// Spoils the last record of the log, which may have been acknowledged.
    pub fn damage_log(&mut self, until: Time) {
        self.end(Presence::Off, until);
        let mut log = self.disk.contents(ONLY_SEGMENT);
        *log.iter_mut().rfind(|byte| **byte != 0).unwrap() ^= 0x55;
        self.disk = self.disk.with_file(ONLY_SEGMENT, log);
        Tally::DamagedLog.count();
    }

    pub fn is_in_doubt(&self) -> bool {
        self.disk.open(DOUBT).is_ok()
    }

    /// What the manual says to do when it waits for a member that is gone for good.
    pub fn overrule_doubt(&mut self) {
        self.end(Presence::Exited, 0);
        self.disk.remove(DOUBT).unwrap();
    }

    /// Starts it on an empty disk, to be added.
    pub fn wipe(&mut self) {
        self.end(Presence::Off, 0);
        *self = Machine::new(Flags { joins: true, cluster: Vec::new(), ..self.flags.clone() });
    }
}
