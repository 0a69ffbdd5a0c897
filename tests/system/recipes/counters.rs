use futures_util::future::join_all;
use rollcall_sdk::Error;
use rollcall_sdk::recipes::{Counter, Ids};

use crate::support::*;

#[tokio::test]
async fn racing_increments_take_one_write_each() {
    let cluster = Cluster::start(1).await;
    let clients = join_all((0..8).map(|_| cluster.client())).await;
    let counter = Counter::new(&cluster.client().await, "/a/counter");
    assert_eq!((counter.get().await.unwrap(), counter.add(-100).await.unwrap()), (0, -100));
    let increment = async |client| Counter::new(client, "/a/counter").increment().await.unwrap();
    let mut values = join_all(clients.iter().cycle().take(400).map(&increment)).await;
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(-99..=300));
    assert_eq!(clients.iter().map(|client| client.traffic().writes).sum::<u64>(), 400);
    assert_eq!(counter.add(i64::MAX).await.unwrap(), i64::MIN + 299);
}

#[tokio::test]
async fn what_is_not_a_counter_is_named_and_left_alone() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    client.create("/counter/base").data("camp").parents().await.unwrap();
    let error = Counter::new(&client, "/counter").add(2).await.unwrap_err();
    assert!(matches!(&error, Error::Data { path, .. } if path.as_str() == "/counter/base"), "{error}");
    assert_eq!(client.get("/counter/base").await.unwrap().0, "camp");
}

#[tokio::test]
async fn ids_rise_although_their_node_was_deleted() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let ids = Ids::new(&client, "/ids");
    let first = ids.next().await.unwrap();
    client.multi().then(client.delete("/ids/latest-id")).then(client.delete("/ids")).await.unwrap();
    assert!(ids.next().await.unwrap() > first);
}
