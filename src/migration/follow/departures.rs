//! Decides when a mirror goes whose original is gone.
//!
//! ZooKeeper does not say why a node went. Providers that vanish together, or just after an outage, have more
//! likely lost their sessions than died, and will be back.

use std::time::Duration;

use ahash::{AHashMap, AHashSet};
use rollcall_sdk::dubbo::{self, Category};
use rollcall_sdk::model::{Operation, Path};
use tokio::time::Instant;

use super::mirrors::Mirrors;
use crate::migration::node::Side;
use crate::migration::{Error, Reporter};
use crate::state::address_of;

/// Outlasts the gap in which Dubbo replaces its own node, and lets sessions that expire together be seen together.
const LINGER: Duration = Duration::from_secs(1);

/// A mirror that has just been read, after a sync, to have no original.
pub struct Orphan {
    /// Where the mirror is.
    pub side: Side,
    pub removal: Operation,
    /// The other side has been wiped or restored since the original was last seen.
    pub is_stranded: bool,
}

pub enum Fate {
    Goes,
    Waits,
    Stranded,
}

/// For which sides' providers a missing node is no proof just now.
pub struct Holds {
    length: Duration,
    since: [Option<Instant>; 2],
    was_lost: [bool; 2],
}

impl Holds {
    pub fn new(length: Duration) -> Self {
        Holds { length, since: [None; 2], was_lost: [false; 2] }
    }

    pub fn note_outage(&mut self, error: &Error) {
        self.was_lost[if let Error::Lost(side, _) = error { *side } else { Side::Rollcall }] = true;
    }

    /// An outage's hold counts from its end, when the sessions' clocks start again.
    pub fn resume(&mut self) {
        for side in Side::BOTH {
            if std::mem::take(&mut self.was_lost[side]) {
                self.since[side] = Some(Instant::now());
            }
        }
    }

    fn covers(&self, side: Side) -> bool {
        self.since[side].is_some_and(|since| since.elapsed() < self.length)
    }
}

pub struct Departures<'a> {
    holds: &'a mut Holds,
    /// When each mirror was first seen without its original.
    orphaned: AHashMap<Path, Instant>,
    /// The addresses of the providers that have lately vanished from each side.
    vanished: [AHashMap<String, Instant>; 2],
    /// An earlier run may have been holding the mirrors that were orphans by then.
    first_sweep: Option<Instant>,
}

impl<'a> Departures<'a> {
    pub fn new(holds: &'a mut Holds) -> Self {
        Departures { holds, orphaned: AHashMap::new(), vanished: Default::default(), first_sweep: None }
    }

    pub fn note_first_sweep(&mut self) {
        self.first_sweep = Some(Instant::now());
    }

    fn holds_inherited(&self, path: &Path) -> bool {
        let is_inherited = |since: &Instant| self.first_sweep.is_none_or(|swept| *since <= swept);
        self.orphaned.get(path).is_some_and(|since| is_inherited(since) && since.elapsed() < self.holds.length)
    }

    pub fn note(&mut self, path: &Path, is_orphan: bool) {
        if !is_orphan {
            self.orphaned.remove(path);
        }
    }

    pub fn judge(&mut self, orphans: &[Orphan], mirrors: &Mirrors, reporter: &impl Reporter) -> Vec<Fate> {
        if orphans.is_empty() {
            return Vec::new();
        }
        for orphan in orphans {
            let path = orphan.removal.path();
            if !self.orphaned.contains_key(path) {
                self.orphaned.insert(path.clone(), Instant::now());
                let address = provider_address(path).filter(|_| !orphan.is_stranded);
                self.vanished[orphan.side.other()].extend(address.map(|address| (address, Instant::now())));
            }
        }
        let live = Side::BOTH.map(|side| mirrors.originals(side).filter_map(provider_address).collect::<AHashSet<_>>());
        for side in Side::BOTH {
            let (vanished, length) = (&mut self.vanished[side], self.holds.length);
            vanished
                .retain(|address, since| since.elapsed() < length && !live.iter().any(|live| live.contains(address)));
            if vanished.len() > live[side].len().max(1) {
                let (count, length) = (std::mem::take(vanished).len(), humantime::format_duration(length));
                reporter.news(&format!(
                    "{count} providers have vanished from {side} together; their mirrors stay for {length}"
                ));
                self.holds.since[side] = Some(Instant::now());
            }
        }
        let directories: AHashSet<_> = orphans.iter().map(|orphan| orphan.removal.path().parent()).collect();
        let originals = Side::BOTH.into_iter().flat_map(|side| mirrors.originals(side));
        let seats: AHashSet<_> =
            originals.filter(|path| directories.contains(&path.parent())).filter_map(seat).collect();
        let fate = |orphan: &Orphan| match orphan.removal.path() {
            path if self.orphaned.get(path).is_none_or(|since| since.elapsed() < LINGER) => Fate::Waits,
            // It has moved or restarted, and is listed under its new name.
            path if seat(path).is_some_and(|seat| seats.contains(&seat)) => Fate::Goes,
            _ if orphan.is_stranded => Fate::Stranded,
            path if self.holds.covers(orphan.side.other()) || self.holds_inherited(path) => Fate::Waits,
            _ => Fate::Goes,
        };
        orphans.iter().map(fate).collect()
    }
}

fn provider_address(path: &Path) -> Option<String> {
    let is_consumer = matches!(dubbo::parse_directory(path.parent()?), Some((_, Category::Consumers)));
    address_of(path).filter(|_| !is_consumer)
}

/// What a registration keeps when its process restarts: its directory, address, group and version.
fn seat(path: &Path) -> Option<(&str, String, [Option<String>; 2])> {
    let url = dubbo::ServiceUrl::from_node_name(path.name()).ok();
    let key = ["group", "version"].map(|key| Some(url.as_ref()?.param(key)?.to_owned()));
    Some((path.parent()?, address_of(path)?, key))
}
