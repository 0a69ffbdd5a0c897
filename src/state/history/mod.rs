//! The latest arrivals, departures and rule changes. It is part of the state, so it is the same on every member.

pub(super) mod label;
mod run;

use std::net::IpAddr;
use std::sync::Arc;

use ahash::AHashMap;
use imbl::Vector;
use rollcall_sdk::wire::Happening;
use serde::{Deserialize, Serialize};

pub use label::{Label, Shelf};
use run::Run;

use super::{AccessList, Map};

const MAX_RECORDS: usize = 100_000;
/// Of the records that are pushed out, each shelf keeps this many, so that a churning service cannot erase others.
const REMNANTS_PER_SHELF: usize = 20;
/// Of the latest records, and again of the remnants. Only absurd names, or over 20,000 services, come to this.
const MAX_BYTES: usize = 64 << 20;
/// Old records go together, since most of a busy shelf's then need not be shelved at all.
const TRIM_INTERVAL: u64 = 8192;
/// A run that a clone of the state shares is copied at the next write.
const RECORDS_PER_RUN: usize = 128;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Record<'a> {
    pub number: u64,
    /// Unix milliseconds.
    pub time: i64,
    pub label: Label<'a>,
    pub happening: Happening,
    pub actor: &'a Actor,
    /// That of its directory at the time, which may be gone or be someone else's by now.
    pub acl: &'a AccessList,
}

/// A record as it is read from a snapshot.
pub(super) type Stored = (u64, i64, String, Happening, Actor, AccessList);

/// Who did something. Nobody did, if it has neither part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub address: Option<IpAddr>,
    pub name: Option<Arc<str>>,
}

impl Record<'_> {
    fn bytes(&self) -> usize {
        // Not its size in memory, which could differ between members.
        96 + self.label.0.len() + self.acl.bytes() + self.actor.name.as_ref().map_or(0, |name| name.len())
    }
}

#[derive(Clone, Default)]
pub struct History {
    /// The latest records are those of the full runs, but for the first `pushed_out`, and then those of the open one.
    full: Vector<Arc<Run>>,
    open: Arc<Run>,
    pushed_out: usize,
    latest_bytes: usize,
    remnants: Remnants,
}

#[derive(Clone, Default)]
struct Remnants {
    shelves: Map<Box<str>, Arc<Run>>,
    bytes: usize,
}

impl History {
    /// The number of the newest record; zero if there is none.
    pub fn last_number(&self) -> u64 {
        self.open.last().map_or(0, |record| record.number)
    }

    /// Newest first.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        // Sorting the remnants is put off, since most readers stop long before them.
        self.latest().rev().chain(std::iter::once(()).flat_map(|()| self.remnants.sorted().into_iter().rev()))
    }

    /// The cluster itself has an empty label.
    pub(super) fn add(&mut self, time: i64, label: &str, happening: Happening, actor: &Actor, acl: &AccessList) {
        self.push(Record { number: self.last_number() + 1, time, label: Label(label), happening, actor, acl });
    }

    /// The remnants and the latest records, each oldest first.
    pub(super) fn parts(&self) -> (Vec<Record<'_>>, Vec<Record<'_>>) {
        (self.remnants.sorted(), self.latest().collect())
    }

    pub(super) fn from_parts((remnants, latest): (Vec<Stored>, Vec<Stored>)) -> History {
        fn record(&(number, time, ref label, happening, ref actor, ref acl): &Stored) -> Record<'_> {
            Record { number, time, label: Label(label), happening, actor, acl }
        }
        let mut history = History::default();
        remnants.iter().for_each(|stored| history.remnants.shelve(record(stored)));
        latest.iter().for_each(|stored| history.push(record(stored)));
        history
    }

    fn latest(&self) -> impl DoubleEndedIterator<Item = Record<'_>> {
        let runs: Vec<_> = self.full.iter().chain([&self.open]).collect();
        runs.into_iter().enumerate().flat_map(|(index, run)| run.records(if index == 0 { self.pushed_out } else { 0 }))
    }

    fn push(&mut self, record: Record) {
        if self.open.len() == RECORDS_PER_RUN {
            let next = Arc::new(self.open.successor());
            self.full.push_back(std::mem::replace(&mut self.open, next));
        }
        self.latest_bytes += record.bytes();
        Arc::make_mut(&mut self.open).push(record);
        // By its number, so that a member which has read a snapshot trims when the others do.
        if record.number.is_multiple_of(TRIM_INTERVAL) || self.latest_bytes > MAX_BYTES {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let length = self.full.len() * RECORDS_PER_RUN + self.open.len() - self.pushed_out;
        let records = self.full.iter().chain([&self.open]).flat_map(|run| run.records(0)).skip(self.pushed_out);
        let mut oldest = Vec::new();
        for record in records {
            if length - oldest.len() <= MAX_RECORDS && self.latest_bytes <= MAX_BYTES {
                break;
            }
            self.latest_bytes -= record.bytes();
            oldest.push(record);
        }
        self.pushed_out += oldest.len();
        self.remnants.shelve_all(oldest);
        while self.pushed_out >= RECORDS_PER_RUN && self.full.pop_front().is_some() {
            self.pushed_out -= RECORDS_PER_RUN;
        }
    }
}

impl Remnants {
    fn sorted(&self) -> Vec<Record<'_>> {
        let mut records: Vec<_> = self.shelves.values().flat_map(|shelf| shelf.records(0)).collect();
        records.sort_unstable_by_key(|record| record.number);
        records
    }

    /// They come oldest first.
    fn shelve_all(&mut self, mut records: Vec<Record>) {
        let mut counts = AHashMap::<_, usize>::new();
        records.reverse();
        records.retain(|record| {
            let count = counts.entry(record.label.shelf_key()).or_default();
            *count += 1;
            *count <= REMNANTS_PER_SHELF
        });
        records.into_iter().rev().for_each(|record| self.shelve(record));
    }

    fn shelve(&mut self, record: Record) {
        let key = record.label.shelf_key();
        let shelf = match self.shelves.get_mut(key) {
            Some(known) => known,
            None => self.shelves.entry(key.into()).or_default(),
        };
        let shelf = Arc::make_mut(shelf);
        if shelf.len() == REMNANTS_PER_SHELF {
            self.bytes -= shelf.get(0).map_or(0, |oldest| oldest.bytes());
            shelf.pop();
        }
        self.bytes += record.bytes();
        shelf.push(record);
        // Not just once: a member that read a snapshot which is over the limit would forget more than the others.
        while self.bytes > MAX_BYTES {
            self.forget_quietest_shelves();
        }
    }

    fn forget_quietest_shelves(&mut self) {
        let mut shelves: Vec<_> =
            self.shelves.iter().map(|(key, shelf)| (shelf.last().map(|last| last.number), key.clone())).collect();
        shelves.sort_unstable();
        for (_, key) in &shelves[..shelves.len().div_ceil(8)] {
            let forgotten = self.shelves.remove(key).unwrap_or_default();
            self.bytes -= forgotten.records(0).map(|record| record.bytes()).sum::<usize>();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrive(history: &mut History, service: &str, count: usize) {
        let label =
            label::of_node(&format!("/dubbo/{service}/providers/tri%3A%2F%2Fh%3A1").into(), true, &mut String::new())
                .unwrap();
        (0..count).for_each(|_| history.add(0, &label, Happening::Arrived, &Actor::default(), &AccessList::default()));
    }

    fn restore(history: &History) -> History {
        let stored = |records: Vec<Record>| {
            let own =
                |it: Record| (it.number, it.time, it.label.0.into(), it.happening, it.actor.clone(), it.acl.clone());
            records.into_iter().map(own).collect()
        };
        let (remnants, latest) = history.parts();
        History::from_parts((stored(remnants), stored(latest)))
    }

    #[test]
    fn every_record_keeps_its_own_label() {
        let mut history = History::default();
        let label = |number: u64| format!("/{}/{}", number % 7, number.to_string().repeat(number as usize % 5));
        for number in 1..=13 * TRIM_INTERVAL {
            history.add(0, &label(number), Happening::Arrived, &Actor::default(), &AccessList::default());
        }
        assert_eq!(history.records().filter(|record| record.label.0 == label(record.number)).count(), 100_140);
    }

    fn numbers(history: &History) -> Vec<u64> {
        history.records().map(|record| record.number).collect()
    }

    #[test]
    fn a_churning_service_leaves_others_their_last_twenty() {
        let mut history = History::default();
        arrive(&mut history, "quiet", 30);
        arrive(&mut history, "busy", 150_000);
        // The last trim left 100,000, at record 147,456.
        let expected: Vec<_> = (11..=30).chain(47_437..=150_030).rev().collect();
        assert_eq!(numbers(&history), expected);

        let mut restored = restore(&history);
        assert_eq!((numbers(&restored), restored.remnants.bytes), (expected, history.remnants.bytes));
        [&mut history, &mut restored].into_iter().for_each(|history| arrive(history, "busy", 10_000));
        assert_eq!(numbers(&restored), numbers(&history));
    }

    #[test]
    fn a_snapshot_holds_the_same_records_when_the_quietest_shelves_are_small() {
        let mut history = History::default();
        (0..100).for_each(|service| arrive(&mut history, &format!("small{service}"), 1));
        let actor = Actor { address: None, name: Some("n".repeat(1 << 20).into()) };
        for service in 0..130 {
            let label =
                label::of_node(&format!("/dubbo/large{service}/providers/x").into(), true, &mut String::new()).unwrap();
            history.add(0, &label, Happening::Arrived, &actor, &AccessList::default());
            assert_eq!(numbers(&restore(&history)), numbers(&history));
        }
        assert!(numbers(&history).len() < 130);
    }

    #[test]
    fn endless_new_services_with_long_names_take_bounded_memory() {
        let mut history = History::default();
        (0..60_000).for_each(|number| arrive(&mut history, &format!("{number:03000}"), 1));
        let kept: usize = history.records().map(|record| record.bytes()).sum();
        assert!(kept <= 2 * MAX_BYTES && kept == history.latest_bytes + history.remnants.bytes, "{kept}");
        assert!(numbers(&history).windows(2).all(|pair| pair[0] == pair[1] + 1), "the oldest go first");
    }
}
