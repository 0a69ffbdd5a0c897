//! The `shop` example, with a registry of its own and with one that is running.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cli::{command, json};
use crate::support::{Cluster, Port, Process, until};

static SHOP: LazyLock<PathBuf> = LazyLock::new(|| example("shop"));

/// `cargo test` builds examples only when no filter is given, so the one on disk may be missing or old.
pub fn example(name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--example", name, "--message-format", "json-render-diagnostics"]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release")).current_dir(env!("CARGO_MANIFEST_DIR"));
    // Build scripts that watch these would take them for a change, and rebuild their crates.
    let is_for_tests =
        |name: &str| ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|start| name.starts_with(start));
    for (name, _) in std::env::vars().filter(|(name, _)| is_for_tests(name)) {
        cargo.env_remove(name);
    }
    let built = cargo.output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let mut messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>();
    messages.find_map(|message| message.unwrap()["executable"].as_str().map(PathBuf::from)).unwrap()
}

fn start_shop(servers: &str, temporary: &Path) -> Process {
    let mut shop = Command::new(&*SHOP);
    shop.env_clear().env("ROLLCALL_SERVERS", servers).env("TMPDIR", temporary);
    Process::spawn(shop)
}

/// Checks the listings and the traffic up to a restart, and then presses Ctrl-C.
async fn visit(shop: &mut Process, servers: &str) {
    shop.says("The shop is open").await;
    let services = json(command(&format!("services --json --servers {servers}"))).await;
    let names: Vec<_> = services.as_array().unwrap().iter().map(|service| &service["service"]).collect();
    assert_eq!(json!(names), json!(["shop.Catalog", "shop.Payments", "shop.Stock", "shop.Storefront"]));

    let monitor = Process::spawn(command(&format!("monitor --servers {servers}")));
    monitor.says("left: unregistered").await;
    monitor.says("arrived").await;
    let summaries =
        || shop.stdout().lines().filter(|line| line.contains("orders")).map(String::from).collect::<Vec<_>>();
    until("two summaries", || summaries().len() >= 2).await;
    for summary in summaries() {
        let (answered, rest) = summary.split_once(" orders answered, ").unwrap();
        assert!(answered.parse::<u32>().unwrap() > 0 && rest.starts_with("0 failed"), "{summary}");
        assert!(["Catalog", "Payments", "Stock", "Storefront"].iter().all(|name| rest.contains(name)), "{summary}");
    }

    shop.signal(Signal::INT);
    assert_eq!((shop.exit().await.code(), shop.stderr()), (Some(0), String::new()));
}

#[tokio::test]
async fn the_shop_starts_its_own_registry_and_leaves_nothing_behind() {
    let (port, temporary) = (Port::reserve(), TempDir::new().unwrap());
    let mut shop = start_shop(&port.address(), temporary.path());
    shop.says(&format!("runs its own on {}", port.address())).await;
    assert_eq!(temporary.path().read_dir().unwrap().count(), 1);
    visit(&mut shop, &port.address()).await;
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn the_shop_uses_a_running_registry_and_leaves_it_empty() {
    let (cluster, temporary) = (Cluster::start(1).await, TempDir::new().unwrap());
    let mut shop = start_shop(&cluster.servers(), temporary.path());
    shop.says("Using the running registry").await;
    visit(&mut shop, &cluster.servers()).await;
    assert_eq!(json(command(&format!("services --json --servers {}", cluster.servers()))).await, json!([]));
}

#[tokio::test]
async fn the_shop_starts_no_registry_beyond_loopback() {
    // This address is not loopback, and yet cannot lead to another machine.
    let (port, temporary) = (Port::reserve(), TempDir::new().unwrap());
    let mut shop = start_shop(&format!("0.0.0.0:{}", port.number), temporary.path());
    let failure = shop.failure().await;
    assert!(failure.starts_with(&format!("shop: cannot connect to 0.0.0.0:{}", port.number)), "{failure}");
    assert_eq!((shop.stderr().lines().count(), shop.stdout()), (1, String::new()));
}
