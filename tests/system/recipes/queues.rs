use futures_util::future::join_all;
use rollcall_sdk::recipes::Queue;
use rollcall_sdk::{Acl, Error, NodeError, Permissions};

use super::{assert_waits, expire, until_children};
use crate::support::*;

#[tokio::test]
async fn items_come_in_order_from_one_listing() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let queue = Queue::new(&client, "/queues/jobs");
    let push = async |numbers: std::ops::Range<u32>| {
        for number in numbers {
            queue.push(number.to_string()).await.unwrap();
        }
    };
    push(0..100).await;
    client.create("/queues/jobs/notes/item-0000000000").parents().await.unwrap();
    for number in 0..200 {
        let item = queue.take().await.unwrap();
        assert_eq!(*item.data(), number.to_string());
        item.done().await.unwrap();
        if number == 50 {
            push(100..200).await;
        }
    }
    assert_waits(&client, &mut Box::pin(queue.take())).await;
    assert_eq!(client.traffic().names, 101);
    assert_eq!(client.children("/queues/jobs").await.unwrap().0, ["notes"]);
}

#[tokio::test]
async fn a_taken_item_is_hidden_until_it_is_dropped_and_then_keeps_its_place() {
    let cluster = Cluster::start(1).await;
    let (client, other) = (cluster.client().await, cluster.client().await);
    let (queue, others) = (Queue::new(&client, "/queue"), Queue::new(&other, "/queue"));
    let mut waiting = Box::pin(queue.take());
    assert_waits(&client, &mut waiting).await;
    join_all(["a", "b", "c"].map(async |data| others.push(data).await.unwrap())).await;
    let (a, b) = (within("an item", waiting).await.unwrap(), others.take().await.unwrap());
    assert_eq!([a.data(), b.data()], ["a", "b"]);

    b.release().await.unwrap();
    let (b, c) = (others.take().await.unwrap(), others.take().await.unwrap());
    assert_eq!([b.data(), c.data()], ["b", "c"]);
    let mut waiting = Box::pin(others.take());
    assert_waits(&other, &mut waiting).await;
    drop(a);
    assert_eq!(within("the dropped item", waiting).await.unwrap().data(), "a");
}

#[tokio::test]
async fn a_taker_from_an_expired_session_cannot_touch_the_next_delivery() {
    let cluster = Cluster::start_brief(1).await;
    let (routes, witness) = (Routes::to(&cluster).await, cluster.client().await);
    let client = routes.brief_client().await;
    let queue = Queue::new(&client, "/queue");
    let path = queue.push("a").await.unwrap();
    let old = queue.take().await.unwrap();
    expire(&routes, &client, &witness, until_children(&witness, &path, 0)).await;
    let again = within("the item's return", queue.take()).await.unwrap();
    assert!(matches!(old.done().await, Err(Error::SessionExpired)));
    again.done().await.unwrap();
    until_gone(&witness, &path).await;
}

#[tokio::test]
async fn an_item_that_could_not_be_claimed_is_not_skipped() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let queue = Queue::new(&client, "/queue");
    let path = queue.push("a").await.unwrap();
    client.set_acl(&path, [Acl::anyone(Permissions::READ | Permissions::ADMIN)]).await.unwrap();
    assert_eq!(refusal(queue.take()).await, NodeError::NoAuth);
    client.set_acl(&path, [Acl::anyone(Permissions::ALL)]).await.unwrap();
    assert_eq!(within("the item", queue.take()).await.unwrap().data(), "a");
}

#[tokio::test]
async fn idle_takers_do_not_all_race_for_every_item() {
    let (takers, items) = (32, 100);
    let cluster = Cluster::start(1).await;
    let (producer, clients) = (cluster.client().await, join_all((0..takers).map(|_| cluster.client())).await);
    let (finish, mut finished) = tokio::sync::mpsc::unbounded_channel();
    for client in &clients {
        let (queue, finish) = (Queue::new(client, "/queue"), finish.clone());
        tokio::spawn(async move {
            while let Ok(item) = queue.take().await {
                finish.send(item.done().await).unwrap();
            }
        });
    }
    for _ in 0..items {
        Queue::new(&producer, "/queue").push("").await.unwrap();
        within("the item to be done", finished.recv()).await.unwrap().unwrap();
    }
    let refused = clients.iter().map(|client| client.traffic().writes).sum::<u64>() - 2 * items;
    assert!(refused < takers * items / 3, "{refused} claims were refused");
}

#[tokio::test]
async fn a_new_handle_pays_one_refused_write_for_all_the_items_that_are_held() {
    let cluster = Cluster::start(1).await;
    let (client, newcomer) = (cluster.client().await, cluster.client().await);
    let queue = Queue::new(&client, "/queue");
    join_all((0..=200).map(async |number| queue.push(number.to_string()).await.unwrap())).await;
    let _held = join_all((0..200).map(async |_| queue.take().await.unwrap())).await;
    let last = within("the free item", Queue::new(&newcomer, "/queue").take()).await.unwrap();
    assert_eq!((&last.data()[..], newcomer.traffic().writes), (&b"200"[..], 2));
}
