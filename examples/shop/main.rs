//! A small shop whose services find each other through Rollcall and call each other over HTTP.
//!
//! Run it with `cargo run --release --example shop`, and watch it with `rollcall monitor`. `instance.rs` is the part
//! to copy: it registers a provider, subscribes to other services, and calls them.

mod instance;
mod local_registry;
mod tally;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use rollcall_sdk::{Config, Registry};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{interval, sleep};

use instance::{Instance, Role, Upstream};
use tally::Tally;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const STOCK: Role = Role { service: "shop.Stock", methods: &["count", "reserve"], calls: &[] };
const PAYMENTS: Role = Role { service: "shop.Payments", methods: &["authorize", "charge"], calls: &[] };
const CATALOG: Role = Role { service: "shop.Catalog", methods: &["describe", "price", "search"], calls: &[STOCK] };
const STOREFRONT: Role = Role { service: "shop.Storefront", methods: &["order"], calls: &[CATALOG, PAYMENTS] };

/// Each service comes after those that it calls, and has one provider for each weight.
const SHOP: [(Role, &[u16]); 4] =
    [(STOCK, &[100, 100, 200]), (PAYMENTS, &[100, 300]), (CATALOG, &[50, 100, 150]), (STOREFRONT, &[100, 200])];
const ORDER_INTERVAL: Duration = Duration::from_millis(20);
const SUMMARY_INTERVAL: Duration = Duration::from_secs(3);
const RESTART_INTERVAL: Duration = Duration::from_secs(4);
const DOWNTIME: Duration = Duration::from_secs(1);

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("shop: {error}");
    ExitCode::FAILURE
}

async fn run() -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let config = Config::from_env()?;
    let _local_registry = local_registry::start_unless_one_answers(&config).await?;

    let shopper = Registry::connect(config.clone()).await?;
    let mut instances = Vec::new();
    let result = tokio::select! {
        result = trade(&config, &shopper, &mut instances) => result,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };

    tokio::join!(shopper.close(), join_all(instances.into_iter().map(Instance::stop)));
    say("The shop is closed.");
    result
}

/// Opens the shop, and keeps it busy for ever.
async fn trade(config: &Config, shopper: &Registry, instances: &mut Vec<Instance>) -> Result<()> {
    for (role, weights) in SHOP {
        instances.extend(try_join_all(weights.iter().map(|&weight| Instance::start(config, role, weight))).await?);
    }
    let storefront = Upstream::find(shopper, "shopper", STOREFRONT).await?;
    say("The shop is open. Watch it with `rollcall monitor`; Ctrl-C closes it.");
    tokio::join!(keep_ordering(&storefront), keep_restarting(config, instances));
    Ok(())
}

async fn keep_ordering(storefront: &Upstream) {
    let (mut orders, mut summaries) = (interval(ORDER_INTERVAL), interval(SUMMARY_INTERVAL));
    summaries.reset();
    let mut tally = Tally::default();
    loop {
        tokio::select! {
            _ = orders.tick() => tally.record(storefront.call().await),
            _ = summaries.tick() => say(std::mem::take(&mut tally)),
        }
    }
}

/// Replaces one provider after another, as a rolling deployment does. No order should fail because of it.
async fn keep_restarting(config: &Config, instances: &mut Vec<Instance>) {
    loop {
        sleep(RESTART_INTERVAL).await;
        let old = instances.swap_remove(rand::random_range(..instances.len()));
        let (role, weight) = (old.role, old.weight);
        say(format!("Restarting the provider of {} at {}", role.service, old.address));
        old.stop().await;
        sleep(DOWNTIME).await;
        // The others go on serving from their last lists for as long as the registry is away.
        instances.push(loop {
            match Instance::start(config, role, weight).await {
                Ok(new) => break new,
                Err(error) => say(format!("It cannot start yet: {error}")),
            }
            sleep(DOWNTIME).await;
        });
    }
}

/// `println!` would panic once a pipe is closed.
fn say(news: impl std::fmt::Display) {
    let _ = writeln!(io::stdout(), "{news}");
}
