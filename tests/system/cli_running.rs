//! The commands that keep running: `serve`, `register` and `--watch`.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cli::{HOSTILE, STOCK, assert_harmless, client, command, json, output, plant};
use crate::support::{Cluster, Process, until};

async fn stop(process: &mut Process, signal: Signal) {
    process.signal(signal);
    assert_eq!((process.exit().await.code(), process.stderr()), (Some(0), String::new()));
}

async fn serve_in(home: &Path, flags: &str) -> Process {
    let mut serve = command(&format!("serve --listen 127.0.0.1:0 {flags}"));
    serve.current_dir(home);
    let server = Process::spawn(serve);
    server.says("cluster status\n").await;
    server
}

/// The banner's suggestion that holds these words, pasted into a shell in another directory.
fn pasted(server: &Process, words: &str) -> Command {
    let banner = server.stdout();
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().current_dir("/").arg("-c");
    shell.arg(format!("exec {}", banner.lines().find(|line| line.contains(words)).unwrap()));
    shell
}

async fn try_the_suggestions(server: &Process) {
    let register = Process::spawn(pasted(server, " register "));
    register.says("Registered http://127.0.0.1:8080/com.example.Hello").await;
    Process::spawn(pasted(server, " monitor")).says("com.example.Hello  1").await;
    assert!(output(pasted(server, " cluster status")).await.contains("1 of 1 serving"));
}

#[tokio::test]
async fn the_banner_names_the_real_port_and_commands_that_work() {
    let home = TempDir::new().unwrap();
    let mut server = serve_in(home.path(), "--insecure --zk-listen 127.0.0.1:0 --http-listen localhost:0").await;
    let banner = server.stdout();
    let data = home.path().canonicalize().unwrap().join("rollcall-data");
    assert!(banner.contains(&format!("Data       {}\n", data.display())), "{banner}");
    assert!(banner.contains("WARNING: insecure") && !banner.contains("127.0.0.1:0"), "{banner}");
    assert!(banner.contains("ZooKeeper  127.0.0.1:") && banner.contains("Monitor    http://127.0.0.1:"), "{banner}");
    try_the_suggestions(&server).await;
    server.signal(Signal::INT);
    assert!(server.exit().await.success());
}

#[tokio::test]
async fn the_banner_of_a_secured_server_has_the_flags_that_it_needs() {
    let home = TempDir::with_prefix("ann's files").unwrap();
    for words in ["cert ca --dir .", "cert member localhost --dir ."] {
        let mut cert = command(words);
        cert.current_dir(home.path());
        output(cert).await;
    }
    let flags = "--tls-ca ca.pem --tls-cert member-localhost.pem --tls-key member-localhost.key";
    let server = serve_in(home.path(), flags).await;
    assert!(!server.stdout().contains("WARNING"));
    try_the_suggestions(&server).await;
}

#[tokio::test]
async fn a_watch_reports_each_arrival_and_departure_with_its_cause() {
    let cluster = Cluster::start_with(1, &["--min-session-timeout=1s"]).await;
    plant(&cluster.client().await, "tri://10.0.0.1:1/com.acme.Stock").await;
    let mut text = Process::spawn(client(&cluster, "providers com.acme.Stock --watch"));
    let mut objects = Process::spawn(client(&cluster, "providers com.acme.Stock --watch --json"));
    text.says("10.0.0.1:1").await;
    objects.says("fresh").await;
    assert_eq!(json(client(&cluster, "consumers com.acme.Stock --json")).await, json!([]));
    let _unreported = cluster.registry().await.subscribe(STOCK).await.unwrap();

    for (host, signal, timeout) in [(2, Signal::TERM, 6), (3, Signal::INT, 6), (4, Signal::KILL, 2)] {
        let url = format!("tri://10.0.0.{host}:1/com.acme.Stock?token=hunter2&weight=7");
        let mut register = Process::spawn(client(&cluster, &format!("register {url} --session-timeout {timeout}s")));
        register.says(&format!("Registered {}", url.replace("hunter2", "***"))).await;
        text.says(&format!("10.0.0.{host}:1 arrived")).await;
        objects.says(&format!("10.0.0.{host}:1")).await;
        register.signal(signal);
        assert_eq!(register.exit().await.success(), signal != Signal::KILL);
        assert_eq!(register.stdout().ends_with(" Unregistered\n"), signal != Signal::KILL);
    }
    text.says("session expired").await;
    objects.says("session expired").await;
    stop(&mut text, Signal::INT).await;
    stop(&mut objects, Signal::TERM).await;
    assert_eq!(cluster.report(0).await.unwrap().sessions, 1, "only the consumer's is left");

    let lines = text.stdout();
    let (times, changes): (Vec<_>, Vec<_>) = lines.lines().skip(2).map(|line| line.split_once(' ').unwrap()).unzip();
    assert!(times.iter().all(|time| humantime::parse_rfc3339(time).is_ok()));
    assert_eq!(changes.len(), 6);
    assert_eq!(changes[0], "+ com.acme.Stock provider 10.0.0.2:1 arrived (weight 7)");
    assert_eq!(changes[1], "- com.acme.Stock provider 10.0.0.2:1 left: unregistered (weight 7)");
    assert_eq!(changes[5], "- com.acme.Stock provider 10.0.0.4:1 left: session expired (weight 7)");

    assert_harmless(&objects.stdout());
    let essence = |line: &str| {
        let object: Value = serde_json::from_str(line).unwrap();
        json!([object["event"], object["address"], object["cause"]])
    };
    let events: Vec<_> = objects.stdout().lines().map(essence).collect();
    assert_eq!(events[..2], [json!(["listed", "10.0.0.1:1", null]), json!(["fresh", null, null])]);
    assert_eq!(events[6..], [json!(["arrived", "10.0.0.4:1", null]), json!(["left", "10.0.0.4:1", "session expired"])]);
}

#[tokio::test]
async fn register_and_a_piped_monitor_ride_out_an_outage() {
    let mut cluster = Cluster::start(1).await;
    let mut register = Process::spawn(client(&cluster, "register tri://10.0.0.7:1/a.B"));
    register.says("Registered").await;
    let mut monitor = Process::spawn(client(&cluster, "monitor"));
    monitor.says("a.B      1").await;

    cluster.nodes[0].stop().await;
    register.says("Lost the connection").await;
    monitor.says("! stale").await;
    cluster.start_all().await;
    register.says("; still registered").await;
    monitor.says("! fresh").await;
    plant(&cluster.client().await, HOSTILE).await;
    monitor.says("+ evil�]0;title� provider").await;
    assert_harmless(&monitor.stdout());

    cluster.nodes[0].wipe();
    cluster.start_all().await;
    register.says("the session had expired, so registering again").await;
    let providers = cluster.registry().await.subscribe("a.B").await.unwrap();
    until("the provider's return", || providers.pick().is_some()).await;

    cluster.kill_all();
    let started = Instant::now();
    tokio::join!(stop(&mut register, Signal::TERM), stop(&mut monitor, Signal::TERM));
    assert!(started.elapsed() < Duration::from_secs(3), "{:?}", started.elapsed());
    assert!(register.stdout().ends_with("out of reach; the provider leaves when its session expires\n"));
}
