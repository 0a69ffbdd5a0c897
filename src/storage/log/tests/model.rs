//! Random writes, failures and crashes, compared with a plain model.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Fixture, Limits, Outcome, track};
use crate::storage::memory_disk::{MemoryDisk, Random};

#[derive(Clone, Default)]
struct Model {
    entries: BTreeMap<u64, Bytes>,
    purged: Option<(u64, Bytes)>,
    vote: Option<Bytes>,
    committed: Option<Bytes>,
}

impl Model {
    fn matches(&self, fixture: &Fixture) -> bool {
        let log = &fixture.log;
        log.last_index() == self.entries.keys().next_back().copied()
            && log.purged() == self.purged.clone().map(|(_, marker)| marker)
            && (log.vote(), log.committed()) == (self.vote.clone(), self.committed.clone())
            && fixture.read_all().iter().eq(self.entries.values())
    }

    fn first_unpurged(&self) -> u64 {
        self.purged.as_ref().map_or(0, |(index, _)| index + 1)
    }

    fn next_index(&self) -> u64 {
        self.entries.keys().next_back().map_or(self.first_unpurged(), |last| last + 1)
    }
}

struct Simulation {
    seed: u64,
    random: Random,
    limits: Limits,
    fixture: Fixture,
    model: Model,
    /// The model at the last acknowledgement, and after each later write. A crash may leave any of them.
    survivors: Vec<(Model, Option<Outcome>)>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut random = Random(seed);
        let (cache_bytes, runway_bytes) = (random.below(600) as usize, random.below(2) as usize * 2000);
        let limits = Limits { segment_bytes: random.below(1500), cache_bytes, runway_bytes };
        let fixture = Fixture::open(MemoryDisk::new(), limits);
        Self { seed, random, limits, fixture, model: Model::default(), survivors: vec![(Model::default(), None)] }
    }

    fn step(&mut self) {
        match self.random.below(20) {
            0..=11 => self.write(),
            12..=14 => drop(self.fixture.disk.run_job()),
            15..=16 => self.check_read(),
            17 => self.fixture.disk.fail_after(self.random.below(12)),
            18 => self.restart(),
            _ => self.fixture.disk.run_jobs(),
        }
        if self.collect_outcomes().is_err() || self.fixture.log.failure().is_some() {
            self.restart();
        }
        assert!(self.model.matches(&self.fixture), "seed {}", self.seed);
    }

    fn write(&mut self) {
        let Self { random, model, fixture: Fixture { log, .. }, .. } = self;
        let value = Bytes::from(random.bytes(8));
        let near_end = (model.next_index() + 2).saturating_sub(random.below(12));
        let outcome = match random.below(11) {
            0 => {
                model.entries.retain(|&index, _| index < near_end);
                Some(track(|done| log.truncate_from(near_end, done)))
            }
            1 => {
                if near_end + 1 >= model.first_unpurged() {
                    model.entries.retain(|&index, _| index > near_end);
                    model.purged = Some((near_end, value.clone()));
                }
                Some(track(|done| log.purge_through(near_end, value, done)))
            }
            2 => {
                model.vote = Some(value.clone());
                Some(track(|done| log.save_vote(value, done)))
            }
            3 => {
                model.committed = Some(value.clone());
                log.save_committed(value);
                None
            }
            4 => Some(track(|done| log.flush(done))),
            _ => {
                let first = model.next_index() + if model.entries.is_empty() { random.below(3) } else { 0 };
                let indexes = first..first + random.below(4);
                let batch: Vec<_> = indexes.map(|index| (index, random_entry(random))).collect();
                model.entries.extend(batch.clone());
                Some(track(|done| log.append(batch, done)))
            }
        };
        self.survivors.push((self.model.clone(), outcome));
    }

    fn collect_outcomes(&mut self) -> std::io::Result<()> {
        let (mut acknowledged, mut overall) = (0, Ok(()));
        for (position, (_, outcome)) in self.survivors.iter().enumerate() {
            match outcome.as_ref().and_then(|outcome| outcome.try_recv().ok()) {
                Some(Ok(())) => acknowledged = position,
                Some(failure) => overall = failure,
                None => {}
            }
        }
        self.survivors.drain(..acknowledged);
        overall
    }

    fn check_read(&mut self) {
        let start = self.model.next_index().saturating_sub(self.random.below(15));
        let (range, max_bytes) = (start..start + self.random.below(15), self.random.below(200) as usize);
        let mut expected: Vec<Bytes> = Vec::new();
        for (_, entry) in self.model.entries.range(range.clone()) {
            if expected.is_empty() || expected.iter().map(Bytes::len).sum::<usize>() < max_bytes {
                expected.push(entry.clone());
            }
        }
        let found = self.fixture.disk.block_on(self.fixture.log.read(range, max_bytes)).unwrap();
        assert_eq!(found, expected, "seed {}", self.seed);
    }

    fn restart(&mut self) {
        let mut disk = self.fixture.disk.clone();
        match self.random.below(2) {
            0 => disk.kill_process(),
            _ => disk = disk.crash(&mut self.random),
        }
        self.fixture = Fixture::open(disk, self.limits);
        let survivor = self.survivors.iter().find(|(model, _)| model.matches(&self.fixture));
        self.model = survivor.unwrap_or_else(|| panic!("seed {} lost an acknowledged write", self.seed)).0.clone();
        // What recovery has shown must be as durable as what was acknowledged.
        self.survivors = vec![(self.model.clone(), None)];
    }
}

fn random_entry(random: &mut Random) -> Bytes {
    let length = if random.below(30) == 0 { 4090 + random.below(12) } else { random.below(60) };
    random.bytes(length).into()
}

#[test]
fn all_that_was_acknowledged_survives() {
    for seed in 0..300 {
        let mut simulation = Simulation::new(seed);
        (0..300).for_each(|_| simulation.step());
    }
}
