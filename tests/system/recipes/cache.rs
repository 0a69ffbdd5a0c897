use rollcall_sdk::recipes::{CachedNode, TreeCache, TreeChanges};
use rollcall_sdk::{Acl, Client, NodeError, Permissions};

use super::expire;
use crate::support::*;

/// The next changes, each as `path before>after`.
async fn next(changes: &mut TreeChanges) -> Vec<String> {
    let text = |node: Option<CachedNode>| node.map_or("-".into(), |node| String::from_utf8(node.data.into()).unwrap());
    let changes = within("changes", changes.next()).await.unwrap().into_iter();
    changes.map(|change| format!("{} {}>{}", change.path, text(change.before), text(change.after))).collect()
}

async fn create(client: &Client, path: &str, data: &'static str) {
    client.create(path).data(data).parents().await.unwrap();
}

#[tokio::test]
async fn a_cache_reports_each_change_and_merges_those_not_yet_read() {
    let cluster = Cluster::start(1).await;
    let (client, writer) = (cluster.client().await, cluster.client().await);
    let cache = TreeCache::start(&client, "/app").await.unwrap();
    let (mut changes, mut slow) = (cache.changes(), cache.changes());
    create(&writer, "/app2", "not ours").await;
    create(&writer, "/app/a/b", "1").await;
    assert_eq!(next(&mut changes).await, ["/app ->", "/app/a ->", "/app/a/b ->1"]);
    writer.set("/app/a/b", "2").await.unwrap();
    assert_eq!(next(&mut changes).await, ["/app/a/b 1>2"]);
    let before = cache.snapshot();
    writer.multi().then(writer.delete("/app/a/b")).then(writer.create("/app/c").data("3")).await.unwrap();
    assert_eq!(next(&mut changes).await, ["/app/a/b 2>-", "/app/c ->3"]);

    assert_eq!(before.children("/app").map(|(name, _)| name).collect::<Vec<_>>(), ["a"]);
    assert_eq!((before.get("/app/a/b").unwrap().version, cache.get("/app/a/b")), (1, None));
    for reader in [&mut slow, &mut cache.changes()] {
        assert_eq!(next(reader).await, ["/app ->", "/app/a ->", "/app/c ->3"]);
    }
    client.close().await;
    assert_eq!(within("the end", changes.next()).await, None);
}

#[tokio::test]
async fn a_cache_catches_up_in_one_step_after_a_move_and_after_an_expiry() {
    let cluster = Cluster::start_brief(3).await;
    let (routes, writer) = (Routes::to(&cluster).await, cluster.client().await);
    let client = routes.brief_client().await;
    for path in ["/app/same", "/app/set", "/app/deep/gone"] {
        create(&client, path, "1").await;
    }
    let mut changes = TreeCache::start(&client, "/app").await.unwrap().changes();
    assert_eq!(next(&mut changes).await.len(), 5);

    routes.cut();
    writer.set("/app/set", "2").await.unwrap();
    writer.delete("/app/deep/gone").await.unwrap();
    routes.only(1);
    assert_eq!(next(&mut changes).await, ["/app/deep/gone 1>-", "/app/set 1>2"]);

    expire(&routes, &client, &writer, create(&writer, "/app/deep/er/new", "3")).await;
    assert_eq!(next(&mut changes).await, ["/app/deep/er ->", "/app/deep/er/new ->3"]);
    writer.set("/app/set", "4").await.unwrap();
    assert_eq!(next(&mut changes).await, ["/app/set 2>4"]);
}

#[tokio::test]
async fn an_unreadable_node_is_left_out_and_an_unreadable_root_is_an_error() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    create(&client, "/app/open", "1").await;
    client.create("/app/secret").acl([Acl::anyone(Permissions::WRITE)]).await.unwrap();
    let cache = TreeCache::start(&client, "/app").await.unwrap();
    assert_eq!(next(&mut cache.changes()).await, ["/app ->", "/app/open ->1"]);
    assert_eq!(refusal(TreeCache::start(&client, "/app/secret")).await, NodeError::NoAuth);
    assert_eq!(refusal(TreeCache::start(&client, "/app/")).await, NodeError::InvalidPath);
}
