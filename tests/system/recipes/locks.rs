//! Who gets a lock, and at what cost.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use rollcall_sdk::recipes::{Lock, ReadWriteLock};
use rollcall_sdk::{Client, NodeError};

use super::{assert_waits, expire, until_children};
use crate::support::*;

#[tokio::test]
async fn among_a_thousand_waiters_a_release_sends_one_notification_and_few_list_the_line_again() {
    let cluster = Cluster::start(1).await;
    let connect = async |_| Client::connect(cluster.config().session_timeout(Duration::from_secs(40))).await.unwrap();
    let (holder, clients) = (cluster.client().await, join_all((0..100).map(connect)).await);
    let first = Lock::new(&holder, "/lock").lock().await.unwrap();
    let (grants, mut granted) = tokio::sync::mpsc::unbounded_channel();
    for client in clients.iter().cycle().take(1000) {
        let (lock, grants) = (Lock::new(client, "/lock"), grants.clone());
        tokio::spawn(async move { grants.send(lock.lock().await.unwrap()).unwrap() });
    }
    until_children(&holder, "/lock", 1001).await;
    let received = async || {
        let everybody = || clients.iter().chain([&holder]);
        for _ in 0..4 {
            join_all(everybody().map(async |client| client.sync().await.unwrap())).await;
        }
        everybody().map(Client::traffic).fold((0, 0), |sum, one| (sum.0 + one.events, sum.1 + one.names))
    };
    let (events, names) = received().await;
    assert_eq!((events, granted.len()), (0, 0));

    let mut token = first.token();
    drop(first);
    until("the successor", || !granted.is_empty()).await;
    assert_eq!((received().await.0, granted.len()), (1, 1));

    for _ in 0..1000 {
        let guard = within("the next holder", granted.recv()).await.unwrap();
        assert!(granted.is_empty() && guard.token() > token);
        token = guard.token();
    }
    until_children(&holder, "/lock", 0).await;
    let (events, names_since) = received().await;
    assert_eq!(events, 1000);
    // A listing at each hand-over would come to half a million.
    assert!(names_since - names < 20_000, "{} names were listed", names_since - names);
}

#[tokio::test]
async fn a_waiter_that_gives_up_lets_nobody_past_the_holder() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let lock = Lock::new(&client, "/lock");
    let mut holder = lock.lock().await.unwrap();
    let mut line = std::collections::VecDeque::new();
    for _ in 0..50 {
        line.push_back(Box::pin(lock.lock()));
        assert_waits(&client, line.back_mut().unwrap()).await;
    }
    // Far enough for a holder to have left its note, with a long line still behind it.
    for waiter in line.drain(..20) {
        drop(holder);
        holder = within("a turn", waiter).await.unwrap();
    }
    let mut last = line.pop_back().unwrap();
    while let Some(quitter) = line.pop_back() {
        drop(quitter);
        assert_waits(&client, &mut last).await;
    }
    assert!(client.get("/lock").await.unwrap().0.ends_with(holder.path().name().as_bytes()));
    drop(holder);
    assert!(within("the last turn", last).await.unwrap().is_held());
}

#[tokio::test]
async fn a_directory_of_somebody_elses_keeps_its_data_and_its_children() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    client.create("/lock").data("mine").await.unwrap();
    for name in ["README", "lock-", "lock-7", "latch-0000000000"] {
        client.create(format!("/lock/{name}")).await.unwrap();
    }
    let (lock, tokens) = (Lock::new(&client, "/lock"), Arc::new(Mutex::new(Vec::new())));
    let take_turn = async |_| {
        let guard = lock.lock().await.unwrap();
        assert!(lock.try_lock().await.unwrap().is_none());
        tokens.lock().push(guard.token());
        guard.release().await.unwrap();
    };
    within("every turn", join_all((0..40).map(take_turn))).await;
    assert!(tokens.lock().is_sorted());
    let (data, stat) = client.get("/lock").await.unwrap();
    assert_eq!((&data[..], stat.version, stat.num_children), (&b"mine"[..], 0, 4));
    assert!(lock.try_lock().await.unwrap().is_some());
}

#[tokio::test]
async fn tokens_rise_although_the_directory_was_reaped() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let lock = Lock::new(&client, "/locks/one");
    let token = lock.lock().await.unwrap().token();
    until_gone(&client, "/locks/one").await;
    let guard = lock.lock().await.unwrap();
    assert!(guard.path().ends_with("-lock-0000000000") && guard.token() > token, "{guard:?}");
}

#[tokio::test]
async fn a_path_that_cannot_hold_a_lock_is_refused() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    client.create("/brief").ephemeral().await.unwrap();
    for path in ["", "lock", "/lock/", "/a//b"] {
        assert_eq!(refusal(Lock::new(&client, path).lock()).await, NodeError::InvalidPath, "{path:?}");
    }
    assert_eq!(refusal(Lock::new(&client, "/brief/lock").lock()).await, NodeError::NoChildrenForEphemerals);
}

#[tokio::test]
async fn a_waiter_whose_session_expires_joins_the_line_again() {
    let cluster = Cluster::start_brief(1).await;
    let (routes, holder) = (Routes::to(&cluster).await, cluster.client().await);
    let client = routes.brief_client().await;
    let (guard, lock) = (Lock::new(&holder, "/lock").lock().await.unwrap(), Lock::new(&client, "/lock"));
    let waiter = tokio::spawn(async move { lock.lock().await });
    until_children(&holder, "/lock", 2).await;
    expire(&routes, &client, &holder, until_children(&holder, "/lock", 1)).await;
    until_children(&holder, "/lock", 2).await;
    assert!(!waiter.is_finished());
    let token = guard.token();
    drop(guard);
    assert!(within("its turn", waiter).await.unwrap().unwrap().token() > token);
}

#[tokio::test]
async fn readers_share_and_wait_only_for_earlier_writers() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let lock = ReadWriteLock::new(&client, "/lock");
    let (first, second) = (lock.read().await.unwrap(), lock.try_read().await.unwrap().unwrap());
    assert!(lock.try_write().await.unwrap().is_none());
    let (mut writer, mut late_writer) = (Box::pin(lock.write()), Box::pin(lock.write()));
    let mut late_readers = Box::pin(join_all([lock.read(), lock.read()]));
    assert_waits(&client, &mut writer).await;
    assert_waits(&client, &mut late_readers).await;
    assert_waits(&client, &mut late_writer).await;

    let read_token = second.token();
    drop(second);
    assert_waits(&client, &mut writer).await;
    drop(first);
    let writer = within("the writer", writer).await.unwrap();
    assert_waits(&client, &mut late_readers).await;

    let write_token = writer.token();
    drop(writer);
    let readers: Vec<_> = within("both readers", late_readers).await.into_iter().map(Result::unwrap).collect();
    assert!(read_token < write_token && readers.iter().all(|reader| reader.token() > write_token));
    assert_waits(&client, &mut late_writer).await;
    drop(readers);
    assert!(within("the last writer", late_writer).await.unwrap().is_held());
}

#[tokio::test]
async fn a_writer_waits_for_one_that_turned_into_a_reader_as_curators_can() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let written = client.create("/lock/java-__WRIT__").sequential().parents().await.unwrap().path;
    let lock = ReadWriteLock::new(&client, "/lock");
    let mut writer = Box::pin(lock.write());
    assert_waits(&client, &mut writer).await;
    let read = client.create(written.replace("WRIT", "READ")).await.unwrap().path;
    client.delete(written).await.unwrap();
    assert_waits(&client, &mut writer).await;
    client.delete(read).await.unwrap();
    assert!(within("the writer", writer).await.unwrap().is_held());
}
