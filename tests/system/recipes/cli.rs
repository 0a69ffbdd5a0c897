//! `rollcall lock`

use rollcall_sdk::recipes::Lock;
use rustix::process::Signal;

use super::until_children;
use crate::cli::command;
use crate::support::*;

/// Ends with its parent, so that a failing test leaves nothing behind.
const LINGER: &str = "echo up; while kill -0 $PPID; do sleep 0.1; done";

fn lock(servers: &str, words: &str, script: &str) -> Process {
    let mut lock = command(&format!("lock --servers {servers} {words}"));
    lock.args(["--", "sh", "-c", script]);
    Process::spawn(lock)
}

#[tokio::test]
async fn the_command_waits_its_turn_gets_a_token_and_gives_its_exit_code() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let guard = Lock::new(&client, "/lock").lock().await.unwrap();
    let mut waiter = lock(&cluster.servers(), "/lock", "echo $ROLLCALL_FENCING_TOKEN; exit 7");
    until_children(&client, "/lock", 2).await;
    let name = client.children("/lock").await.unwrap().0.into_iter().find(|name| name != guard.path().name());
    let token = client.exists(format!("/lock/{}", name.unwrap())).await.unwrap().unwrap().czxid;
    assert_eq!(waiter.stdout(), "");
    drop(guard);
    assert_eq!((waiter.exit().await.code(), waiter.stdout()), (Some(7), format!("{}\n", token.0)));
    assert_eq!((waiter.stderr(), client.children("/lock").await.unwrap().0.len()), (String::new(), 0));
    assert!(lock(&cluster.servers(), "/lock --wait 0", "true").exit().await.success());
}

#[tokio::test]
async fn a_wait_ends_at_its_limit_or_at_a_signal_and_leaves_the_line() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let _guard = Lock::new(&client, "/lock").lock().await.unwrap();
    for limit in ["0", "200ms"] {
        let mut waiter = lock(&cluster.servers(), &format!("/lock --wait {limit}"), "echo ran");
        assert_eq!((waiter.exit().await.code(), waiter.stdout()), (Some(75), String::new()));
        assert_eq!(waiter.stderr(), "rollcall: gave up waiting for the lock /lock\n");
    }
    until_children(&client, "/lock", 1).await;
    let mut waiter = lock(&cluster.servers(), "/lock", "echo ran");
    until_children(&client, "/lock", 2).await;
    waiter.signal(Signal::INT);
    assert_eq!((waiter.exit().await.code(), waiter.stdout()), (Some(130), String::new()));
    assert_eq!(client.children("/lock").await.unwrap().0.len(), 1);
}

#[tokio::test]
async fn signals_are_passed_on_and_ctrl_z_is_ignored() {
    let cluster = Cluster::start(1).await;
    let mut holder = lock(&cluster.servers(), "/lock", &format!("trap 'echo hup' HUP; trap 'exit 9' TERM; {LINGER}"));
    holder.says("up").await;
    holder.signal(Signal::TSTP);
    holder.signal(Signal::HUP);
    holder.says("hup").await;
    assert!(Lock::new(&cluster.client().await, "/lock").try_lock().await.unwrap().is_none());
    holder.signal(Signal::TERM);
    assert_eq!(holder.exit().await.code(), Some(9));
}

#[tokio::test]
async fn a_command_that_ignores_sigterm_is_gone_before_a_cut_off_lock_passes_on() {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.servers()).await;
    let script = format!("trap 'echo term' TERM; echo $$; {LINGER}");
    let mut holder = lock(&relay.address, "/lock --session-timeout 9s --keep-to-list", &script);
    holder.says("up").await;
    let pid = holder.stdout().lines().next().unwrap().to_owned();
    relay.cut();
    let mut next = lock(&cluster.servers(), "/lock", &format!("! kill -0 {pid}"));
    assert_eq!((next.exit().await.code(), holder.exit().await.code()), (Some(0), Some(76)));
    assert!(holder.stdout().ends_with("term\n"));
    assert!(holder.stderr().contains("the lock /lock may be lost: the cluster has not confirmed"));
}

#[tokio::test]
async fn a_killed_holders_lock_passes_on() {
    let cluster = Cluster::start_brief(1).await;
    let holder = lock(&cluster.servers(), "/lock --session-timeout 2s", LINGER);
    holder.says("up").await;
    drop(holder);
    assert!(lock(&cluster.servers(), "/lock", "true").exit().await.success());
}

#[tokio::test]
async fn mistakes_are_named() {
    let cluster = Cluster::start(1).await;
    for (words, code, reason) in [
        ("lock backup -- true", 2, "a path starts with `/`"),
        ("lock /backup", 2, "<COMMAND>"),
        ("lock /backup --wait 5 -- true", 2, "--wait"),
        ("lock /backup -- /no/such/program", 1, "cannot run /no/such/program"),
    ] {
        let mut process = Process::spawn(command(&format!("--servers {} {words}", cluster.servers())));
        assert_eq!(process.exit().await.code(), Some(code), "{words}");
        assert!(process.stderr().contains(reason), "{}", process.stderr());
    }
    assert_eq!(cluster.client().await.children("/backup").await.unwrap().0.len(), 0);
}
