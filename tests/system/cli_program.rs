//! `register` with a health check, and with a program to run.

use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use rollcall_sdk::{Acl, Permissions, Pick, Subscription};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process};
use tokio::net::TcpListener;

use crate::cli::{client, command};
use crate::support::*;

const URL: &str = "tri://10.0.0.7:1/a.B";
/// It also ends with its parent, so that a failing test leaves nothing behind.
const SERVER: &str = "trap 'echo TERM; exit 7' TERM; trap 'echo INT; exit 8' INT
                      trap 'echo HUP; exit 9' HUP; trap 'echo QUIT; exit 10' QUIT; ulimit -c 0; echo up
                      while kill -0 $PPID; do sleep 1; done";

/// In a process group of its own, as a terminal's foreground job is.
fn register(cluster: &Cluster, words: &str, script: &str) -> Process {
    let mut register = client(cluster, &format!("register {words}"));
    register.args(["--", "sh", "-c", script]).process_group(0);
    Process::spawn(register)
}

/// A running program, and a consumer in the middle of a call to it.
async fn in_a_call(cluster: &Cluster, words: &str) -> (Process, Subscription, Pick) {
    let register = register(cluster, words, SERVER);
    let list = cluster.registry().await.subscribe("a.B").application("till").await.unwrap();
    let call = eventually("a pick", async || list.pick()).await;
    register.says("Registered").await;
    until("the program", || register.stdout() == "up\n").await;
    (register, list, call)
}

#[tokio::test]
async fn ctrl_c_reaches_the_program_only_after_the_drain() {
    let cluster = Cluster::start(1).await;
    let (mut register, list, call) = in_a_call(&cluster, URL).await;
    kill_process_group(Pid::from_raw(register.id() as i32).unwrap(), Signal::INT).unwrap();
    until_fresh_with(&list, &[]).await;
    assert_eq!(register.stdout(), "up\n");
    drop(call);
    assert_eq!((register.exit().await.code(), register.stdout()), (Some(8), "up\nINT\n".into()));
    assert!(register.stderr().contains("Drained: 1 consumer confirmed"));
}

#[tokio::test]
async fn a_hang_up_or_a_quit_is_passed_on_after_the_drain_too() {
    for (signal, name, code) in [(Signal::HUP, "HUP", 9), (Signal::QUIT, "QUIT", 10)] {
        let cluster = Cluster::start(1).await;
        let (mut register, list, call) = in_a_call(&cluster, URL).await;
        register.signal(signal);
        until_fresh_with(&list, &[]).await;
        assert_eq!(register.stdout(), "up\n");
        drop(call);
        assert_eq!((register.exit().await.code(), register.stdout()), (Some(code), format!("up\n{name}\n")));
        assert!(register.stderr().contains("Drained: 1 consumer confirmed"));
    }
}

#[tokio::test]
async fn the_deadline_names_stragglers() {
    let cluster = Cluster::start(1).await;
    let (mut register, _list, _call) = in_a_call(&cluster, &format!("{URL} --drain-deadline 1s")).await;
    register.signal(Signal::TERM);
    assert_eq!(register.exit().await.code(), Some(7));
    assert!(register.stderr().contains("Straggler, may still call: till at 127.0.0.1"));
}

#[tokio::test]
async fn a_second_signal_skips_the_wait() {
    let cluster = Cluster::start(1).await;
    let (mut register, list, _call) = in_a_call(&cluster, &format!("{URL} --drain-deadline 1h")).await;
    register.signal(Signal::TERM);
    until_fresh_with(&list, &[]).await;
    register.signal(Signal::TERM);
    assert_eq!(register.exit().await.code(), Some(7));
}

#[tokio::test]
async fn a_registry_that_dies_during_the_drain_does_not_keep_the_program_running() {
    let mut cluster = Cluster::start(1).await;
    let (mut register, list, _call) = in_a_call(&cluster, &format!("{URL} --drain-deadline 1h")).await;
    register.signal(Signal::TERM);
    until_fresh_with(&list, &[]).await;
    cluster.kill_all();
    assert_eq!(register.exit().await.code(), Some(7));
    assert!(register.stderr().contains("out of reach"));
}

#[tokio::test]
async fn a_program_that_exits_is_unregistered_and_its_status_is_kept() {
    let cluster = Cluster::start(1).await;
    let (list, home) = (cluster.registry().await.subscribe("a.B").await.unwrap(), tempfile::tempdir().unwrap());
    for (number, (ending, code)) in [("exit 3", 3), ("kill -9 $$", 137)].into_iter().enumerate() {
        let cue = home.path().join(number.to_string());
        let script = format!("while kill -0 $PPID && [ ! -e '{}' ]; do sleep 1; done; {ending}", cue.display());
        // A persistent node would not go with the session.
        let mut register = register(&cluster, &format!("{URL}?dynamic=false"), &script);
        let _call = eventually("a pick", async || list.pick()).await;
        std::fs::write(cue, "").unwrap();
        assert_eq!(register.exit().await.code(), Some(code));
        until_fresh_with(&list, &[]).await;
    }
}

#[tokio::test]
async fn it_is_listed_only_while_its_check_passes() {
    let (cluster, port, status) = (Cluster::start(1).await, Port::reserve(), Arc::new(AtomicU16::new(204)));
    let list = cluster.registry().await.subscribe("a.B").await.unwrap();
    let checked = |host: u8, check: String| {
        let words = format!("register tri://10.0.0.{host}:1/a.B --check {check} --check-interval 20ms");
        Process::spawn(client(&cluster, &words))
    };
    let http = checked(1, format!("http://{}/health?deep", port.address()));
    let tcp = checked(2, format!("tcp://{}", port.address()));
    tokio::join!(http.says("the check fails: cannot connect"), tcp.says("the check fails: cannot connect"));
    assert!(addresses(&list).is_empty());

    let answer = status.clone();
    let health = axum::routing::get(async move || StatusCode::from_u16(answer.load(SeqCst)).unwrap());
    let listener = TcpListener::bind(port.address()).await.unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/health", health)).into_future());
    until("both", || addresses(&list).len() == 2).await;
    status.store(503, SeqCst);
    http.says("the answer was 503").await;
    until("the TCP one alone", || addresses(&list) == ["10.0.0.2:1"]).await;
    status.store(200, SeqCst);
    until("both again", || addresses(&list).len() == 2).await;
}

#[tokio::test]
async fn a_failure_of_rollcall_ends_the_program() {
    let cluster = Cluster::start(1).await;
    let mut register = client(&cluster, "register tri://10.0.0.7/a.B");
    register.args(["--", "sleep", "50"]);
    let started = Instant::now();
    // The pipes close only when the program, which shares them, has gone too.
    let output = tokio::process::Command::from(register).output().await.unwrap();
    assert!(started.elapsed() < Duration::from_secs(40));
    assert!(String::from_utf8_lossy(&output.stderr).contains("a provider needs a port"));
}

#[tokio::test]
async fn a_program_that_ignores_sigterm_is_killed_when_rollcall_fails() {
    let cluster = Cluster::start(1).await;
    cluster.client().await.create("/dubbo").acl([Acl::anyone(Permissions::READ)]).await.unwrap();
    let relay = Relay::to(cluster.nodes[0].port.address()).await;
    relay.delay_replies(200);
    // It would outlive its parent. A run in which the refusal comes before the trap is set says nothing.
    let script = "trap 'echo TERM' TERM; echo $$; for second in $(seq 120); do sleep 1; done";
    let output = eventually("a run with the trap set", async || {
        let mut register = command(&format!("register {URL} --keep-to-list --servers {}", relay.address));
        register.args(["--", "sh", "-c", script]);
        let mut register = Process::spawn(register);
        assert!(register.failure().await.contains("/dubbo"), "{}", register.stderr());
        Some(register.stdout()).filter(|output| !output.is_empty())
    })
    .await;
    let id = output.strip_suffix("\nTERM\n").unwrap().parse().unwrap();
    assert_eq!(test_kill_process(Pid::from_raw(id).unwrap()), Err(rustix::io::Errno::SRCH));
}

#[tokio::test]
async fn bad_checks_and_programs_give_one_line() {
    let cluster = Cluster::start(1).await;
    let check = |url| command(&format!("register {URL} --servers {} --check {url}", cluster.servers()));
    for (command, code, complaint) in [
        (check("https://127.0.0.1/"), 2, "the scheme must be http or tcp"),
        (check("tcp://127.0.0.1"), 2, "it needs a port"),
        (check("http://127.0.0.1:99999/"), 2, "cannot use the URL of --check"),
        (check("http://ops:hunter2@127.0.0.1/"), 2, "cannot hold a user or password"),
        (check("http://"), 2, "malformed"),
        (command(&format!("register {URL} --servers {} -- /no/such", cluster.servers())), 1, "cannot run /no/such: "),
    ] {
        let mut process = Process::spawn(command);
        assert_eq!((process.exit().await.code(), process.stderr().lines().count()), (Some(code), 1));
        assert!(process.stderr().contains(complaint) && !process.stderr().contains("hunter2"));
    }
}
