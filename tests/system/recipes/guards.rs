//! What a holder is told, and what a cancelled contender leaves behind.

use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use rollcall_sdk::Client;
use rollcall_sdk::recipes::{Lock, Loss};

use super::{assert_waits, until_children};
use crate::support::*;

#[tokio::test]
async fn a_holder_that_is_cut_off_is_warned_before_anybody_else_gets_the_lock() {
    let cluster = Cluster::start(1).await;
    let (routes, rival) = (Routes::to(&cluster).await, cluster.client().await);
    let (client, rival) = (routes.client().await, Lock::new(&rival, "/lock"));
    let guard = Lock::new(&client, "/lock").lock().await.unwrap();
    routes.cut();
    let mut next = Box::pin(rival.lock());
    tokio::select! {
        biased;
        _ = &mut next => panic!("there was no warning"),
        loss = guard.lost() => assert_eq!(loss, Loss::Unconfirmed),
    }
    let next = within("the rival's turn", next).await.unwrap();
    assert!(!guard.is_held() && guard.remaining().is_zero() && next.token() > guard.token());
}

#[tokio::test]
async fn a_frozen_holder_knows_at_once_when_it_wakes() {
    let cluster = Cluster::start_brief(1).await;
    let config = cluster.config().session_timeout(BRIEF);
    // Nothing drives this runtime after it has the lock, so no timer fires and no packet is read.
    let frozen = tokio::task::spawn_blocking(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let guard = runtime.block_on(async { Lock::new(&Client::connect(config).await?, "/lock").lock().await });
        (runtime, guard.unwrap())
    });
    let (runtime, guard) = frozen.await.unwrap();
    let _next = within("the rival's turn", Lock::new(&cluster.client().await, "/lock").lock()).await.unwrap();
    let verdict = (guard.is_held(), guard.lost().now_or_never());
    runtime.shutdown_background();
    assert_eq!(verdict, (false, Some(Loss::Unconfirmed)));
}

#[tokio::test]
async fn a_lock_outlives_its_first_promise_and_a_move_from_a_silent_member() {
    let cluster = Cluster::start(3).await;
    let (routes, timeout) = (Routes::to(&cluster).await, Duration::from_secs(9));
    let client = Client::connect(routes.config().session_timeout(timeout)).await.unwrap();
    let guard = Lock::new(&client, "/lock").lock().await.unwrap();
    let on_first_member = client.state();
    routes.only(1);
    // Only time can show that a promise was renewed.
    assert!(tokio::time::timeout(timeout, guard.lost()).await.is_err());
    assert!(guard.is_held() && client.state() != on_first_member);
    assert!(Lock::new(&cluster.client().await, "/lock").try_lock().await.unwrap().is_none());
}

#[tokio::test]
async fn pongs_keep_a_lock_for_longer_than_the_session_timeout() {
    let cluster = Cluster::start(1).await;
    let timeout = Duration::from_secs(4);
    let client = Client::connect(cluster.config().session_timeout(timeout)).await.unwrap();
    let guard = Lock::new(&client, "/lock").lock().await.unwrap();
    assert!(tokio::time::timeout(timeout, guard.lost()).await.is_err());
    assert!(guard.remaining() > Duration::ZERO && guard.remaining() < timeout);
}

#[tokio::test]
async fn a_member_with_a_lower_limit_does_not_cut_short_the_time_that_was_promised() {
    let mut cluster = Cluster::start(1).await;
    let client = Client::connect(cluster.config().session_timeout(Duration::from_secs(40))).await.unwrap();
    let guard = Lock::new(&client, "/lock").lock().await.unwrap();
    cluster.kill_all();
    cluster.nodes[0].arguments.push("--max-session-timeout=5s".into());
    cluster.start_all().await;
    // Had this member's welcome been lost, the client would still count on the 40 s.
    client.sync().await.unwrap();
    assert!(guard.remaining() > Duration::from_secs(5), "{:?}", guard.remaining());
}

#[tokio::test]
async fn a_deletion_or_a_close_loses_the_lock_and_a_change_of_data_does_not() {
    let cluster = Cluster::start(1).await;
    let (client, operator) = (cluster.client().await, cluster.client().await);
    let lock = Lock::new(&client, "/lock");
    let guard = lock.lock().await.unwrap();
    operator.set(guard.path(), "__REVOKE__").await.unwrap();
    assert_waits(&client, &mut Box::pin(guard.lost())).await;
    operator.delete(guard.path()).await.unwrap();
    client.sync().await.unwrap();
    assert_eq!((guard.is_held(), guard.lost().await, guard.remaining()), (false, Loss::Deleted, Duration::ZERO));
    guard.release().await.unwrap();

    let guard = lock.lock().await.unwrap();
    assert!(client.close().now_or_never().is_none());
    assert_eq!(guard.lost().now_or_never(), Some(Loss::SessionEnded));
    assert!(matches!(lock.lock().await, Err(rollcall_sdk::Error::Closed)));
}

#[tokio::test]
async fn a_guard_that_is_dropped_on_a_plain_thread_releases() {
    let cluster = Cluster::start(1).await;
    let lock = Lock::new(&cluster.client().await, "/lock");
    let guard = lock.lock().await.unwrap();
    std::thread::spawn(move || drop(guard)).join().unwrap();
    assert!(lock.try_lock().await.unwrap().is_some());
}

#[tokio::test]
async fn a_contender_that_is_cancelled_at_any_await_leaves_no_node() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    for polls in 1.. {
        let path = format!("/lock{polls}");
        let lock = Lock::new(&client, &path);
        let (mut attempt, mut left) = (Box::pin(lock.lock()), polls);
        let got_it = std::future::poll_fn(move |context| {
            left -= 1;
            match attempt.as_mut().poll(context) {
                Poll::Pending if left > 0 => Poll::Pending,
                polled => Poll::Ready(polled.is_ready()),
            }
        });
        let got_it = got_it.await;
        within("the lock to be free", lock.lock()).await.unwrap().release().await.unwrap();
        until_children(&client, &path, 0).await;
        if got_it {
            return assert!(polls > 3);
        }
    }
}

#[tokio::test]
async fn a_contender_that_is_cancelled_before_its_answer_leaves_no_node_after_a_move() {
    let cluster = Cluster::start(3).await;
    let (routes, witness) = (Routes::to(&cluster).await, cluster.client().await);
    let client = routes.client().await;
    let (session, lock) = (session_of(&client).await, Lock::new(&client, "/lock"));
    witness.create("/lock").await.unwrap();
    routes.0[0].drop_replies();
    let mut attempt = Box::pin(async move { lock.lock().await });
    tokio::select! {
        _ = &mut attempt => panic!("an answer got through"),
        () = until_children(&witness, "/lock", 1) => {}
    }
    std::thread::spawn(move || drop(attempt)).join().unwrap();
    routes.only(1);
    until_children(&witness, "/lock", 0).await;
    assert_eq!(session_of(&client).await, session);
}
