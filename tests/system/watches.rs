//! One-shot, persistent and recursive watches.

use futures_util::FutureExt;
use rollcall_sdk::EventKind::{self, *};
use rollcall_sdk::tree::{OneShotWatch, PersistentWatch};
use rollcall_sdk::{Acl, Client, Error, Event, NodeError, Notice, Permissions};

use crate::support::*;

fn event(kind: EventKind, path: &str) -> Event {
    Event { kind, path: path.into() }
}

/// What the watch has received by now. An event comes before any reply that shows its change, so nothing need wait.
fn fired(watch: &mut OneShotWatch) -> Option<Event> {
    tokio::task::unconstrained(watch).now_or_never().map(Result::unwrap)
}

fn received(watch: &mut PersistentWatch) -> Vec<Notice> {
    std::iter::from_fn(|| tokio::task::unconstrained(watch.next()).now_or_never().flatten()).collect()
}

fn notices<const N: usize>(events: [(EventKind, &str); N]) -> [Notice; N] {
    events.map(|(kind, path)| Notice::Event(event(kind, path)))
}

#[tokio::test]
async fn a_one_shot_watch_fires_for_what_was_read_and_before_the_writes_reply() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    assert_eq!(refusal(client.get("/a").watch()).await, NodeError::NoNode);
    let (_, mut absence) = client.exists("/a").watch().await.unwrap();
    client.create("/a").await.unwrap();
    assert_eq!(fired(&mut absence), Some(event(Created, "/a")));

    let (_, mut children) = client.children("/a").watch().await.unwrap();
    let (_, mut data) = client.get("/a").watch().await.unwrap();
    client.set("/a", "x").await.unwrap();
    assert_eq!([fired(&mut data), fired(&mut children)], [Some(event(DataChanged, "/a")), None]);

    let (_, mut presence) = client.exists("/a").watch().await.unwrap();
    client.create("/a/b").await.unwrap();
    client.delete("/a/b").await.unwrap();
    assert_eq!([fired(&mut children), fired(&mut presence)], [Some(event(ChildrenChanged, "/a")), None]);

    let (_, mut children) = client.children("/a").watch().await.unwrap();
    client.delete("/a").await.unwrap();
    assert_eq!([fired(&mut children), fired(&mut presence)], [(); 2].map(|()| Some(event(Deleted, "/a"))));
}

#[tokio::test]
async fn lasting_watches_report_another_members_writes_once_and_in_order() {
    let cluster = Cluster::start(3).await;
    let (watcher, writer) = (cluster.client_of(0).await, cluster.client_of(1).await);
    let (mut node, mut subtree) = (watcher.watch("/a").await.unwrap(), watcher.watch("/a").recursive().await.unwrap());
    writer.create("/a/b/c").parents().ephemeral().await.unwrap();
    writer.create("/ab").await.unwrap();
    writer.set_acl("/a", [Acl::anyone(Permissions::ALL)]).await.unwrap();
    assert_eq!(refusal(writer.multi().then(writer.set("/a", "undone")).check("/a", 9)).await, NodeError::BadVersion);
    writer.multi().then(writer.set("/a/b", "x")).then(writer.set("/a", "x")).await.unwrap();
    writer.close().await;
    for path in ["/a/b", "/a"] {
        watcher.delete(path).await.unwrap();
    }
    watcher.create("/a").await.unwrap();

    let own = [Created, ChildrenChanged, DataChanged, ChildrenChanged, Deleted, Created];
    assert_eq!(received(&mut node), notices(own.map(|kind| (kind, "/a"))));
    let growth = notices(["/a", "/a/b", "/a/b/c"].map(|path| (Created, path)));
    let edits = notices(["/a/b", "/a"].map(|path| (DataChanged, path)));
    let decay = notices([(Deleted, "/a/b/c"), (Deleted, "/a/b"), (Deleted, "/a"), (Created, "/a")]);
    assert_eq!(received(&mut subtree), [&growth[..], &edits, &decay].concat());
}

#[tokio::test]
async fn an_event_comes_before_the_first_read_that_shows_its_change() {
    let cluster = Cluster::start(3).await;
    let (watcher, writer) = (cluster.client_of(0).await, cluster.client_of(1).await);
    for version in 0..30 {
        let (_, mut watch) = watcher.exists("/").watch().await.unwrap();
        let write = writer.set("/", "x").into_future();
        within("the change", async { while watcher.get("/").await.unwrap().1.version == version {} }).await;
        assert_eq!(fired(&mut watch), Some(event(DataChanged, "/")));
        write.await.unwrap();
    }
}

#[tokio::test]
async fn watches_move_with_their_session_and_make_up_for_the_gap() {
    let cluster = Cluster::start(3).await;
    let routes = Routes::to(&cluster).await;
    let (watcher, writer) = (routes.client().await, cluster.client_of(1).await);
    for path in ["/set", "/deleted", "/parent", "/quiet"] {
        watcher.create(path).await.unwrap();
    }
    let mut missed = vec![(watcher.children("/parent").watch().await.unwrap().1, event(ChildrenChanged, "/parent"))];
    for (path, kind) in [("/set", DataChanged), ("/deleted", Deleted), ("/created", Created)] {
        missed.push((watcher.exists(path).watch().await.unwrap().1, event(kind, path)));
    }
    let (_, mut quiet) = watcher.get("/quiet").watch().await.unwrap();
    let mut lasting = [watcher.watch("/quiet").await.unwrap(), watcher.watch("/").recursive().await.unwrap()];

    routes.cut();
    let changes = writer.multi().then(writer.set("/set", "x")).then(writer.delete("/deleted"));
    changes.then(writer.create("/created")).then(writer.create("/parent/child")).await.unwrap();
    routes.only(2);
    within("the move", watcher.sync()).await.unwrap();
    for (mut watch, expected) in missed {
        assert_eq!(fired(&mut watch), Some(expected));
    }
    assert_eq!(fired(&mut quiet), None);

    watcher.set("/quiet", "x").await.unwrap();
    assert_eq!(fired(&mut quiet), Some(event(DataChanged, "/quiet")));
    for watch in &mut lasting {
        assert_eq!(received(watch), [Notice::Gap, Notice::Event(event(DataChanged, "/quiet"))]);
    }
}

#[tokio::test]
async fn dropping_a_watch_spares_others_on_the_same_node() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let pair = async || (client.get("/").watch().await.unwrap().1, client.watch("/").await.unwrap());
    // The first pair is the only one, so it is removed from the server, and the second must set it again.
    drop(pair().await);
    let (mut one_shot, mut lasting) = pair().await;
    drop((pair().await, client.children("/").watch().await.unwrap(), client.watch("/").recursive().await.unwrap()));
    client.set("/", "x").await.unwrap();
    assert_eq!(fired(&mut one_shot), Some(event(DataChanged, "/")));
    assert_eq!(received(&mut lasting), notices([(DataChanged, "/")]));
}

#[tokio::test]
async fn a_watcher_hears_nothing_of_nodes_that_it_may_not_read() {
    let cluster = Cluster::start(1).await;
    let owner = Client::connect(cluster.config().digest("ann", "secret")).await.unwrap();
    let stranger = cluster.client().await;
    let mut watch = stranger.watch("/").recursive().await.unwrap();
    owner.create("/private").acl([Acl::creator(Permissions::ALL)]).await.unwrap();
    owner.set("/private", "x").await.unwrap();
    owner.delete("/private").await.unwrap();
    stranger.create("/public").await.unwrap();
    assert_eq!(received(&mut watch), notices([(Created, "/public")]));
}

#[tokio::test]
async fn an_expiry_fails_one_shot_watches_and_lasting_ones_go_on_until_the_close() {
    let cluster = Cluster::start_brief(1).await;
    let routes = Routes::to(&cluster).await;
    let client = routes.brief_client().await;
    client.create("/held").ephemeral().await.unwrap();
    let (one_shot, mut lasting) = (client.get("/").watch().await.unwrap().1, client.watch("/a").await.unwrap());
    routes.cut();
    until_gone(&cluster.client().await, "/held").await;
    routes.only(0);
    assert!(matches!(within("the expiry", one_shot).await, Err(Error::SessionExpired)));

    let (_, one_shot) = client.get("/").watch().await.unwrap();
    client.create("/a").await.unwrap();
    assert_eq!(received(&mut lasting), [Notice::Gap, Notice::Event(event(Created, "/a"))]);
    client.close().await;
    assert!(matches!(within("the one-shot watch to end", one_shot).await, Err(Error::Closed)));
    assert_eq!(within("the lasting watch to end", lasting.next()).await, None);
}
