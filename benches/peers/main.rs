//! Runs the same work on three members of Rollcall, of ZooKeeper and of etcd in turn, and prints how they compare:
//! `cargo bench --bench peers [-- --help]`. It needs Linux, and Java, Maven and Go for the peers.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a benchmark fails by panicking")]

mod clients;
mod contenders;
#[path = "../common/ensemble.rs"]
mod ensemble;
mod provider;
mod results;
mod stage;
#[path = "../../tests/system/support/mod.rs"]
mod support;
mod table;
mod tap;
mod targets;
mod usage;
mod work;

use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use contenders::{Contender, Etcd, Native, ZkPort, ZooKeeper};
use futures_util::FutureExt;
use results::{Name, Results, Row};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use stage::Stage;
use work::Scale;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A row that takes longer has failed.
const ROW_LIMIT: Duration = Duration::from_secs(420);

/// Compares Rollcall with ZooKeeper and etcd. Progress goes to standard error, and Markdown to standard output.
/// What is not run is filled in from earlier runs, which are kept under target/peers.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench peers --")]
struct Options {
    /// Run only these rows
    #[arg(long, value_delimiter = ',')]
    rows: Vec<Row>,
    /// Run only these contenders
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Name>,
    /// Only check that the benchmark works, with small sizes and few rounds
    #[arg(long)]
    quick: bool,
    /// Run nothing, and print the tables again
    #[arg(long, conflicts_with_all = ["rows", "contenders"])]
    print: bool,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let options = Options::parse();
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let scale = if options.quick { Scale::Quick } else { Scale::Full };
    let mut results = Results::load(options.quick);
    if !options.print {
        tokio::select! {
            () = run_all(&options, scale, &mut results) => {}
            // Dropping the run ends its servers, frozen ones too, and removes their data.
            _ = tokio::signal::ctrl_c() => return ExitCode::FAILURE,
        }
    }
    table::print(&results);
    if results.new_records().any(|record| record.outcome.is_err()) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn chosen<T: ValueEnum + PartialEq + Copy>(filter: &[T]) -> impl Iterator<Item = T> {
    T::value_variants().iter().copied().filter(|value| filter.is_empty() || filter.contains(value))
}

async fn run_all(options: &Options, scale: Scale, results: &mut Results) {
    for name in chosen(&options.contenders) {
        let rows = chosen(&options.rows).filter(|row| targets::needs(*row, name));
        match name {
            Name::Native => run::<Native>(name, rows, scale, results).await,
            Name::ZkPort => run::<ZkPort>(name, rows, scale, results).await,
            Name::Zookeeper => run::<ZooKeeper>(name, rows, scale, results).await,
            Name::Etcd => run::<Etcd>(name, rows, scale, results).await,
        }
    }
}

async fn run<C: Contender>(name: Name, rows: impl Iterator<Item = Row>, scale: Scale, results: &mut Results) {
    let mut warm: Option<Stage<C>> = None;
    for row in rows {
        eprintln!("{name:?}: {row:?}");
        let (started, mut version) = (Instant::now(), None);
        let attempt = async {
            version = Some(C::install());
            let measuring = work::measure(row, &mut warm, scale);
            tokio::time::timeout(ROW_LIMIT, measuring).await.unwrap_or_else(|_| panic!("not done after {ROW_LIMIT:?}"))
        };
        let outcome = AssertUnwindSafe(attempt).catch_unwind().await.map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            text.unwrap_or("a panic").to_owned()
        });
        if outcome.is_err() {
            warm.take().inspect(Stage::show_last_words);
        }
        eprintln!("  {} after {:.0?}", if outcome.is_ok() { "done" } else { "failed" }, started.elapsed());
        results.record(name, row, version, outcome);
    }
}
