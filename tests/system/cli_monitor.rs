//! The full-screen monitor, in a real terminal.

use std::io::Read;

use futures_util::future::try_join_all;
use rustix::process::{Pid, Signal, kill_process};

use crate::cli::{HOSTILE, STOCK, plant};
use crate::support::{Cluster, Terminal, dubbo_url, eventually, spawn_in_terminal, terminal_command, until};

async fn start_monitor(cluster: &Cluster, service: Option<&str>) -> Terminal {
    let monitor = Terminal::start(terminal_command(cluster).arg("monitor").args(service));
    monitor.shows("q quit").await;
    monitor
}

#[tokio::test]
async fn the_monitor_follows_the_registry_and_the_keys() {
    let mut cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let monitor = start_monitor(&cluster, None).await;
    monitor.shows("No services yet").await;

    let _cart = registry.provider("com.acme.Cart", "10.0.0.5:80").await.unwrap();
    let stock = registry.provider(STOCK, "10.0.0.7:80").application("stock").weight(25).await.unwrap();
    let _consumer = registry.subscribe(STOCK).application("cart").await.unwrap();
    monitor.shows("LIVE 2 services, 2 providers, 1 consumer").await;
    monitor.shows("> com.acme.Cart 1 0 0").await;
    monitor.press("\x1b[B");
    monitor.shows("> com.acme.Stock 1 0 1").await;
    monitor.shows("10.0.0.7:80 stock - - http 25 enabled").await;
    monitor.press("\t\t");
    monitor.shows("> 127.0.0.1 cart").await;

    stock.unregister().await.unwrap();
    monitor.shows("- com.acme.Stock provider 10.0.0.7:80 left: unregistered").await;
    monitor.shows("0 providers of com.acme.Stock").await;
    plant(registry.client(), HOSTILE).await;
    monitor.shows("]0;title").await;

    for (rows, columns) in [(40, 120), (10, 30), (24, 80)] {
        monitor.resize(rows, columns);
        until("the keys on the last row", || monitor.rows()[usize::from(rows) - 1].starts_with("q quit")).await;
    }

    cluster.nodes[0].stop().await;
    monitor.shows("STALE: no quorum in reach 3 services").await;
    cluster.start_all().await;
    monitor.shows("LIVE 3 services").await;
}

#[tokio::test]
async fn a_long_list_scrolls_and_one_service_can_be_shown_alone() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let services = (0..300).map(|number| format!("s{number:03}")).chain(std::iter::repeat_n("z".into(), 100));
    let urls = services.zip(100..).map(|(service, number)| dubbo_url(&service, number));
    let _providers = try_join_all(urls.map(|url| registry.register(url))).await.unwrap();

    let all = start_monitor(&cluster, None).await;
    all.shows("301 services, 400 providers").await;
    all.press("\x1b[6~");
    all.shows("> s006").await;
    all.press("G");
    all.shows("100 providers of z").await;

    let one = start_monitor(&cluster, Some("z")).await;
    one.shows("1 service, 100 providers").await;
    one.press("Gk");
    one.shows("> 10.0.1.242:20880").await;
}

#[tokio::test]
async fn every_way_out_restores_the_terminal_and_closes_the_session() {
    let cluster = Cluster::start(1).await;
    let keys = ["q", "\x03", "\x1b"].map(Ok);
    for way_out in keys.into_iter().chain([Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT].map(Err)) {
        let mut monitor = start_monitor(&cluster, None).await;
        assert_eq!(monitor.is_normal(), [false; 3]);
        match way_out {
            Ok(key) => monitor.press(key),
            Err(signal) => kill_process(Pid::from_child(&monitor.child), signal).unwrap(),
        }
        let status = eventually("the monitor to end", async || monitor.child.try_wait().unwrap()).await;
        assert!(status.success(), "{way_out:?}");
        until("the terminal to be restored", || monitor.is_normal() == [true; 3]).await;
        assert_eq!(cluster.report(0).await.unwrap().sessions, 0, "{way_out:?}");
    }
}

#[tokio::test]
async fn closing_the_terminal_ends_the_monitor_and_its_session() {
    let cluster = Cluster::start(1).await;
    let (mut child, mut pty) = spawn_in_terminal(terminal_command(&cluster).arg("monitor"));
    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains("q quit") {
        let mut byte = [0];
        pty.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    drop(pty);
    eventually("the monitor to end", async || child.try_wait().unwrap()).await;
    assert_eq!(cluster.report(0).await.unwrap().sessions, 0);
}

#[tokio::test]
async fn it_says_that_a_server_is_insecure() {
    let cluster = Cluster::start_with(1, &["--insecure"]).await;
    start_monitor(&cluster, None).await.shows("LIVE INSECURE").await;
}
