//! The real state, storage, consensus, service and registry on a simulated clock, network and disk.
//! `docs/simulation.md` says how to run it.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

mod client;
mod clock;
#[allow(dead_code, reason = "the storage tests use the rest")]
#[path = "../../src/storage/memory_disk.rs"]
mod memory_disk;
mod network;
mod oracle;
mod plant;
mod run;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clap::ValueEnum;
use libtest_mimic::{Arguments, Failed, Trial};
use parking_lot::Mutex;
use rollcall::storage::{Disk, DiskFile, Space};

use oracle::Tally;
use plant::Plant;
use run::Run;

const QUICK_SEEDS: Range<u64> = 0..24;
/// A planted fault must show within this many seeds.
const PLANT_SEEDS: u64 = 200;

fn main() {
    if let Some(run) = Run::asked_for() {
        return run.here();
    }
    let mut trials = vec![
        Trial::test("no_seed_breaks_a_promise", no_seed_breaks_a_promise),
        Trial::test("a_seed_repeats_exactly", a_seed_repeats_exactly),
    ];
    trials.extend(
        Plant::value_variants()
            .iter()
            .map(|&plant| Trial::test(format!("planted::{plant:?}"), move || is_caught(plant))),
    );
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn no_seed_breaks_a_promise() -> Result<(), Failed> {
    let seeds = std::env::var("SEEDS").map_or(QUICK_SEEDS, |text| {
        let (first, end) = text.split_once("..").expect("SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (next, failed, totals) = (AtomicU64::new(seeds.start), Mutex::new(Vec::new()), Mutex::new(BTreeMap::new()));
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Relaxed)).filter(|seed| seeds.contains(seed)) {
            let report = Run { seed, plant: None }.in_own_process();
            for (check, evidence) in &report.violations {
                eprintln!("SEED={seed} fails {check:?}: {evidence}");
            }
            failed.lock().extend((!report.violations.is_empty()).then_some(seed));
            report.tallies.into_iter().for_each(|(tally, count)| *totals.lock().entry(tally).or_insert(0) += count);
        }
    };
    let workers = std::thread::available_parallelism()?.get();
    std::thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));
    let (failed, totals) = (failed.into_inner(), totals.into_inner());
    println!("seeds {seeds:?}: {totals:?}");
    if !failed.is_empty() {
        return Err(format!("these seeds fail: {failed:?}").into());
    }
    match Tally::value_variants().iter().find(|tally| !totals.contains_key(*tally)) {
        Some(tally) => Err(format!("these seeds never came to {tally:?}").into()),
        None => Ok(()),
    }
}

fn a_seed_repeats_exactly() -> Result<(), Failed> {
    let [first, again, other] = [1, 1, 2].map(|seed| Run { seed, plant: None }.in_own_process().traffic);
    assert_eq!(first, again);
    assert_ne!(first, other);
    Ok(())
}

fn is_caught(plant: Plant) -> Result<(), Failed> {
    let shows = |seed: &u64| {
        Run { seed: *seed, plant: Some(plant) }.in_own_process().violations.contains_key(&plant.caught_by())
    };
    let seed = (0..PLANT_SEEDS).find(shows).ok_or(format!("no seed fails {:?}", plant.caught_by()))?;
    println!("{plant:?} fails {:?} at seed {seed}", plant.caught_by());
    Ok(())
}
