//! Every failure is one line on standard error, and an exit code that says whose it is.

use std::net::UdpSocket;
use std::process::Command;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tempfile::TempDir;

use crate::cli::{assert_harmless, command};
use crate::support::{Cluster, Port, Process};

async fn assert_fails(command: Command, code: i32, cause: &str) {
    let mut process = Process::spawn(command);
    assert_eq!(process.exit().await.code(), Some(code), "{cause}");
    let line = process.stderr();
    assert!(line.starts_with("rollcall: ") && line.contains(cause), "{line} lacks {cause}");
    assert_eq!((line.lines().count(), process.stdout()), (1, String::new()));
    assert_harmless(&line);
}

#[tokio::test]
async fn a_mistake_in_a_client_command_is_named() {
    let cluster = Cluster::start(1).await;
    for (words, code, cause) in [
        ("servics", 2, "unrecognized subcommand 'servics'; tip:"),
        ("services --jsno", 2, "unexpected argument '--jsno'"),
        ("services --\x1b[2J\n", 2, "unexpected argument"),
        ("cluster", 2, "a command or an argument is missing"),
        ("providers", 2, "not provided: <SERVICE>"),
        ("providers metadata", 2, "\"metadata\" is reserved"),
        ("register 10.0.0.7:20880/a.B", 2, "the URL has no scheme"),
        ("register tri://ops:hunter2@h:99999/a.B", 2, "the port must be a number from 1 to 65535"),
        ("register tri://ops:hunter2@h/a.B", 2, "a provider needs a port"),
        ("register tri://h:1/a.B --session-timeout 5", 2, "expected a number with a unit"),
        ("services --servers 127.0.0.1:0", 2, "with a port from 1 to 65535"),
        ("services --servers=", 2, "a value is required for '--servers"),
        ("services --digest hunter2", 2, "user:password"),
        ("services --tls-cert a.pem", 2, "a certificate and its key go together"),
        ("services --tls-ca missing.pem", 1, "missing.pem"),
        ("--insecure serve", 2, "the options of serve come after it"),
    ] {
        let mut command = command(words);
        command.env("ROLLCALL_SERVERS", cluster.servers());
        assert_fails(command, code, cause).await;
    }
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    let (running, free, home) = (Cluster::start(1).await, Port::reserve(), TempDir::new().unwrap());
    let (taken, locked) = (&running.nodes[0].port, running.nodes[0].data_dir());
    std::fs::write(home.path().join("typo.toml"), "\ndatadir = 'x'").unwrap();
    std::fs::write(home.path().join("broken.toml"), "listen = [").unwrap();
    let serve = |flags: &str| {
        let mut command = command(&format!("serve {flags}"));
        command.current_dir(home.path()).env("ROLLCALL_LISTEN", free.address());
        command
    };
    for (flags, code, cause) in [
        ("--lisen x", 2, "a similar argument exists: '--listen'"),
        ("--config missing.toml", 2, "--config: cannot read missing.toml"),
        ("--config typo.toml", 2, "datadir (typo.toml, line 2): unknown key; did you mean data_dir?"),
        ("--config broken.toml", 2, "broken.toml, line 1: not valid TOML"),
        ("--data-dir typo.toml", 1, "typo.toml"),
        ("--tls-ca a.pem --tls-cert a.pem --tls-key a.key", 1, "a.pem"),
        (&format!("--listen {}", taken.address()), 1, &format!("cannot listen on UDP port {}", taken.number)),
        (&format!("--listen 0.0.0.0:{}", free.number), 1, "certificates are needed: make them with `rollcall cert`"),
    ] {
        assert_fails(serve(flags), code, cause).await;
    }

    let mut second = serve("--data-dir");
    second.arg(&locked);
    assert_fails(second, 1, &format!("another process uses the data directory {}", locked.display())).await;
    let mut bad_log = serve("--id 1");
    bad_log.env("ROLLCALL_LOG", "rollcall=loud");
    assert_fails(bad_log, 2, "ROLLCALL_LOG").await;
}

#[tokio::test]
async fn an_unreachable_server_is_named_with_its_udp_port() {
    let (closed, silent, cache) = (Port::reserve(), Port::reserve(), TempDir::new().unwrap());
    let _deaf = UdpSocket::bind(silent.address()).unwrap();
    let fail = async |words: &str, port: &Port, cause: &str| {
        let mut command = command(&format!("{words} --servers {}", port.address()));
        command.env("ROLLCALL_CACHE_DIR", cache.path());
        assert_fails(command, 8, &format!("{cause} UDP port {}", port.number)).await;
    };
    let started = Instant::now();
    let commands = ["services", "providers a.B", "consumers a.B --json", "monitor", "cluster status"];
    join_all(commands.map(|words| fail(words, &closed, "nothing listens on"))).await;
    assert!(started.elapsed() < Duration::from_secs(5), "{:?}", started.elapsed());

    tokio::join!(
        fail("register tri://h:1/a.B", &closed, "nothing listens on"),
        fail("services", &silent, "no answer on"),
        fail("cluster status", &silent, "no answer on"),
    );
}
