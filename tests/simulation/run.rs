//! One seed, in a process of its own. The libraries keep random numbers in statics, which cannot be seeded twice.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use clap::ValueEnum;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;

use crate::oracle::{self, Check, Report};
use crate::plant::{self, Plant};
use crate::{clock, network, world};

/// In real time. Simulated time stands still while a task spins.
const LONGEST_RUN: Duration = Duration::from_secs(120);

pub struct Run {
    pub seed: u64,
    pub plant: Option<Plant>,
}

impl Run {
    pub fn asked_for() -> Option<Run> {
        let seed = std::env::var("SEED").ok()?.parse().expect("SEED is a number");
        let named = |name| {
            Plant::value_variants().iter().copied().find(|plant| format!("{plant:?}") == name).expect("a known PLANT")
        };
        Some(Run { seed, plant: std::env::var("PLANT").ok().map(named) })
    }

    pub fn in_own_process(&self) -> Report {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env("SEED", self.seed.to_string()).envs(self.plant.map(|plant| ("PLANT", format!("{plant:?}"))));
        let output = command.env_remove("RUST_LOG").output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
            let evidence = format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
            Report { violations: [(Check::NoMemberFails, evidence)].into(), ..Report::default() }
        })
    }

    /// Prints the report.
    pub fn here(self) {
        // This seeds all that asks the system for randomness: hash tables, `select!`, election timers and `rand`.
        mad_turmoil::rand::set_rng(StdRng::seed_from_u64(self.seed));
        ahash::random_state::set_random_source(Counter::default()).unwrap();
        let time: fn(&mut Writer) -> _ = |writer| write!(writer, "{:6}", clock::now());
        let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "off".into());
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_ansi(false)
            .with_timer(time)
            .with_writer(std::io::stderr)
            .init();
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            oracle::fail(Check::NoMemberFails, panic);
        }));
        std::thread::spawn(|| {
            std::thread::sleep(LONGEST_RUN);
            eprintln!("stuck at {} ms", clock::now());
            std::process::exit(2);
        });
        plant::choose(self.plant);
        world::run();
        let report = Report { traffic: network::digest(), ..oracle::report() };
        println!("{}", serde_json::to_string(&report).unwrap());
        std::process::exit(i32::from(!report.violations.is_empty()));
    }
}

/// By default ahash mixes in an address, which differs from process to process.
#[derive(Default)]
struct Counter(AtomicUsize);

impl ahash::random_state::RandomSource for Counter {
    fn gen_hasher_seed(&self) -> usize {
        self.0.fetch_add(1, Relaxed)
    }
}
