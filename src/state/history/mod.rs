//! The latest arrivals, departures and rule changes. It is part of the state, so it is the same on every member.

mod label;

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;

use imbl::Vector;
use rollcall_sdk::wire::Happening;
use serde::{Deserialize, Serialize};

pub use label::{Label, Shelf};

use super::{AccessList, Map};

const MAX_RECORDS: usize = 100_000;
/// Of the records that are pushed out, each shelf keeps this many, so that a churning service cannot erase others.
const REMNANTS_PER_SHELF: usize = 20;
/// Of the latest records, and again of the remnants. Only absurd names, or over 20,000 services, come to this.
const MAX_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub number: u64,
    /// Unix milliseconds.
    pub time: i64,
    pub label: Label,
    pub happening: Happening,
    pub actor: Actor,
    /// That of its directory at the time, which may be gone or be someone else's by now.
    pub acl: AccessList,
}

/// Who did something. Nobody did, if it has neither part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Actor {
    pub address: Option<IpAddr>,
    pub name: Option<Arc<str>>,
}

impl Record {
    fn bytes(&self) -> usize {
        // Not its size in memory, which could differ between members.
        96 + self.label.len() + self.acl.bytes() + self.actor.name.as_ref().map_or(0, |name| name.len())
    }
}

#[derive(Clone, Default)]
pub struct History {
    latest: Vector<Record>,
    latest_bytes: usize,
    remnants: Map<Box<str>, Arc<VecDeque<Record>>>,
    remnant_bytes: usize,
}

impl History {
    /// The number of the newest record; zero if there is none.
    pub fn last_number(&self) -> u64 {
        self.latest.back().map_or(0, |record| record.number)
    }

    /// Newest first.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        // Sorting the remnants is put off, since most readers stop long before them.
        self.latest.iter().rev().chain(std::iter::once(()).flat_map(|()| self.sorted_remnants().into_iter().rev()))
    }

    pub(super) fn add(&mut self, time: i64, label: Label, happening: Happening, actor: Actor, acl: AccessList) {
        self.push(Record { number: self.last_number() + 1, time, label, happening, actor, acl });
    }

    /// The remnants and the latest records, each oldest first.
    pub(super) fn parts(&self) -> (Vec<&Record>, &Vector<Record>) {
        (self.sorted_remnants(), &self.latest)
    }

    pub(super) fn from_parts(remnants: Vec<Record>, latest: Vec<Record>) -> History {
        let mut history = History::default();
        remnants.into_iter().for_each(|record| history.shelve(record));
        latest.into_iter().for_each(|record| history.push(record));
        history
    }

    fn sorted_remnants(&self) -> Vec<&Record> {
        let mut remnants: Vec<_> = self.remnants.values().flat_map(|shelf| shelf.iter()).collect();
        remnants.sort_unstable_by_key(|record| record.number);
        remnants
    }

    fn push(&mut self, record: Record) {
        self.latest_bytes += record.bytes();
        self.latest.push_back(record);
        while (self.latest.len() > MAX_RECORDS || self.latest_bytes > MAX_BYTES)
            && let Some(oldest) = self.latest.pop_front()
        {
            self.latest_bytes -= oldest.bytes();
            self.shelve(oldest);
        }
    }

    fn shelve(&mut self, record: Record) {
        let shelf = match self.remnants.get_mut(record.label.shelf_key()) {
            Some(known) => known,
            None => self.remnants.entry(record.label.shelf_key().into()).or_default(),
        };
        let shelf = Arc::make_mut(shelf);
        if shelf.len() == REMNANTS_PER_SHELF {
            self.remnant_bytes -= shelf.pop_front().map_or(0, |oldest| oldest.bytes());
        }
        self.remnant_bytes += record.bytes();
        shelf.push_back(record);
        // Not just once: a member that read a snapshot which is over the limit would forget more than the others.
        while self.remnant_bytes > MAX_BYTES {
            self.forget_quietest_shelves();
        }
    }

    fn forget_quietest_shelves(&mut self) {
        let mut shelves: Vec<_> =
            self.remnants.iter().map(|(key, shelf)| (shelf.back().map(|last| last.number), key.clone())).collect();
        shelves.sort_unstable();
        for (_, key) in &shelves[..shelves.len().div_ceil(8)] {
            self.remnant_bytes -=
                self.remnants.remove(key).iter().flat_map(|shelf| shelf.iter()).map(Record::bytes).sum::<usize>();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrive(history: &mut History, service: &str, count: usize) {
        let label = Label::of_node(&format!("/dubbo/{service}/providers/tri%3A%2F%2Fh%3A1").into(), true).unwrap();
        (0..count)
            .for_each(|_| history.add(0, label.clone(), Happening::Arrived, Actor::default(), AccessList::default()));
    }

    fn numbers(history: &History) -> Vec<u64> {
        history.records().map(|record| record.number).collect()
    }

    #[test]
    fn a_churning_service_leaves_others_their_last_twenty() {
        let mut history = History::default();
        arrive(&mut history, "quiet", 30);
        arrive(&mut history, "busy", 150_000);
        let expected: Vec<_> = (11..=30).chain(50_011..=150_030).rev().collect();
        assert_eq!(numbers(&history), expected);

        let (remnants, latest) = history.parts();
        let restored = History::from_parts(remnants.into_iter().cloned().collect(), latest.iter().cloned().collect());
        assert_eq!((numbers(&restored), restored.remnant_bytes), (expected, history.remnant_bytes));
    }

    #[test]
    fn a_snapshot_holds_the_same_records_when_the_quietest_shelves_are_small() {
        let mut history = History::default();
        (0..100).for_each(|service| arrive(&mut history, &format!("small{service}"), 1));
        let actor = Actor { address: None, name: Some("n".repeat(1 << 20).into()) };
        for service in 0..130 {
            let label = Label::of_node(&format!("/dubbo/large{service}/providers/x").into(), true).unwrap();
            history.add(0, label, Happening::Arrived, actor.clone(), AccessList::default());
            let (remnants, latest) = history.parts();
            let restored =
                History::from_parts(remnants.into_iter().cloned().collect(), latest.iter().cloned().collect());
            assert_eq!(numbers(&restored), numbers(&history));
        }
        assert!(numbers(&history).len() < 130);
    }

    #[test]
    fn endless_new_services_with_long_names_take_bounded_memory() {
        let mut history = History::default();
        (0..60_000).for_each(|number| arrive(&mut history, &format!("{number:03000}"), 1));
        let kept: usize = history.records().map(Record::bytes).sum();
        assert!(kept <= 2 * MAX_BYTES && kept == history.latest_bytes + history.remnant_bytes, "{kept}");
        assert!(numbers(&history).windows(2).all(|pair| pair[0] == pair[1] + 1), "the oldest go first");
    }
}
