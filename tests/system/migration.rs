//! `rollcall import`. A second Rollcall stands in for ZooKeeper; the interoperability tests use the real one.

use std::time::{Duration, Instant};

use rollcall::security::Role;
use rollcall_sdk::dubbo::mirror::{self, Era};
use rollcall_sdk::dubbo::{Category, Root};
use rollcall_sdk::model::{Operation, Past};
use rollcall_sdk::{Acl, Client, NodeError, Permissions, Provider, Registry};
use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

const RULE: &str = "/dubbo/config/dubbo/a.B::.condition-router";
const MAPPING: &str = "/dubbo/mapping/a.B";

struct Both {
    zookeeper: Cluster,
    rollcall: Cluster,
    theirs: Client,
    ours: Client,
}

impl Both {
    async fn start() -> Both {
        let (zookeeper, rollcall) = tokio::join!(Cluster::start(1), Cluster::start(1));
        Both { theirs: zookeeper.client().await, ours: rollcall.client().await, zookeeper, rollcall }
    }

    fn spawn(&self, arguments: &[&str]) -> Process {
        let source = self.zookeeper.nodes[0].zk_port.address();
        let mut command = rollcall(["--servers", &self.rollcall.servers(), "import", &source]);
        command.args(arguments);
        Process::spawn(command)
    }

    /// Gives all that it printed.
    async fn import(&self, arguments: &[&str], code: i32) -> String {
        let mut process = self.spawn(arguments);
        assert_eq!(process.exit().await.code(), Some(code));
        process.stdout() + &process.stderr()
    }

    async fn follow(&self, arguments: &[&str]) -> Process {
        let bridge = self.spawn(&[&["--follow"], arguments].concat());
        bridge.says("following").await;
        bridge
    }

    /// Waits until the bridge has had time to remove any mirror whose original is gone by now.
    async fn outwait_linger(&self) {
        let beats = async || self.ours.get("/rollcall-bridge/dubbo").await.unwrap().1.version;
        let before = beats().await;
        eventually("two beats", async || (beats().await >= before + 2).then_some(())).await;
    }
}

async fn stop(mut bridge: Process) {
    bridge.signal(Signal::TERM);
    assert!(bridge.exit().await.success());
}

async fn put(client: &Client, path: &str, data: &'static str) {
    if client.set(path, data).await.is_err() {
        client.create(path).data(data).parents().await.unwrap();
    }
}

async fn holds(client: &Client, path: &str, data: &str) -> bool {
    client.get(path).await.is_ok_and(|(found, _)| found == data)
}

async fn until_holds(client: &Client, path: &str, data: &str) {
    eventually(&format!("{data} in {path}"), async || holds(client, path, data).await.then_some(())).await;
}

async fn is_mirror(client: &Client, path: &str) -> bool {
    client.get(path).await.is_ok_and(|(data, stat)| mirror::is_mirror(&data) && stat.ephemeral_owner.is_none())
}

async fn until_mirrored(client: &Client, path: &str) {
    eventually(&format!("a mirror at {path}"), async || is_mirror(client, path).await.then_some(())).await;
}

async fn provide(client: &Client, number: usize) -> Provider {
    provide_stock(&client.clone().into(), number).await
}

#[tokio::test]
async fn an_import_can_be_repeated_and_overwrites_only_when_asked() {
    let both @ Both { theirs, ours, .. } = &Both::start().await;
    put(theirs, "/a/b/c", "one").await;
    put(theirs, "/a/beside", "").await;
    theirs.set_acl("/a/b", [Acl::anyone(Permissions::READ)]).await.unwrap();
    assert!(both.import(&["/a/b/"], 0).await.contains("Copied 3 nodes"));
    let (acl, stat) = ours.acl("/a/b").await.unwrap();
    assert_eq!((acl, stat.aversion), (vec![Acl::anyone(Permissions::READ)], 1));
    assert!(both.import(&["--diff"], 1).await.starts_with("/a/beside: only on ZooKeeper\n1 difference\n"));

    put(theirs, "/a/b/c", "two").await;
    for _ in 0..5 {
        ours.create("/a/n").sequential().ephemeral().await.unwrap();
    }
    let counted = ours.get("/a").await.unwrap().1.cversion;
    assert!(both.import(&[], 1).await.contains("/a/b/c: Rollcall has it with other data"));
    assert!(holds(ours, "/a/b/c", "one").await && holds(ours, "/a/beside", "").await);
    assert!(both.import(&["--overwrite"], 0).await.contains("1 overwritten"));
    assert!(holds(ours, "/a/b/c", "two").await);
    assert_eq!(ours.get("/a").await.unwrap().1.cversion, counted + 1, "a counter never goes back");
    both.import(&["--diff"], 0).await;

    theirs.delete(theirs.create("/a/beside/n").await.unwrap().path).await.unwrap();
    assert!(both.import(&["--diff"], 1).await.contains("/a/beside: Rollcall's sequence counter is behind"));
    both.import(&[], 0).await;
    assert_eq!(ours.create("/a/beside/n").sequential().await.unwrap().path.name(), "n0000000001");
}

#[tokio::test]
async fn overwriting_fills_a_locked_directory_and_misses_no_data() {
    let both @ Both { theirs, ours, .. } = &Both::start().await;
    for (client, data) in [(theirs, "new"), (ours, "old")] {
        put(client, "/locked", data).await;
        put(client, "/services/other", data).await;
    }
    put(theirs, "/locked/child", "").await;
    theirs.create("/marked").data(mirror::mark(b"{}", Era(1))).await.unwrap();
    theirs.set_acl("/locked", [Acl::anyone(Permissions::READ)]).await.unwrap();
    assert!(both.import(&["--diff"], 1).await.contains("/services/other: the data differs"));
    both.import(&["--overwrite"], 0).await;
    assert!(holds(ours, "/locked/child", "").await && holds(ours, "/services/other", "new").await);
    assert!(ours.exists("/marked").await.unwrap().is_some(), "only a registration can be a mirror");
    assert_eq!(ours.acl("/locked").await.unwrap().0, [Acl::anyone(Permissions::READ)]);
    both.import(&["--diff"], 0).await;
}

#[tokio::test]
async fn nodes_that_come_and_go_or_are_large_do_not_disturb_an_import() {
    let both @ Both { theirs, ours, .. } = &Both::start().await;
    for number in 0..20 {
        theirs.create(format!("/large/{number}")).data(vec![number; 1_000_000]).parents().await.unwrap();
    }
    let churn = async {
        loop {
            theirs.create("/large/brief/child").data("x").parents().await.unwrap();
            theirs.multi().then(theirs.delete("/large/brief/child")).then(theirs.delete("/large/brief")).await.unwrap();
        }
    };
    tokio::select! {
        _ = both.import(&[], 0) => {}
        () = churn => {}
    }
    for number in 0..20 {
        assert!(ours.get(format!("/large/{number}")).await.unwrap().0 == vec![number; 1_000_000]);
    }
}

#[tokio::test]
async fn mistakes_are_named_and_secrets_are_not_shown() {
    let mut both = Both::start().await;
    let registry = Registry::from(both.theirs.clone());
    let _provider = registry.register("x://ann:hunter2@10.0.0.7:1/a.B?token=hunter2".parse().unwrap()).await.unwrap();
    let listed = both.import(&["--diff"], 1).await;
    assert!(listed.contains("registered only on ZooKeeper") && !listed.contains("hunter2"), "{listed}");
    assert!(both.import(&["/nowhere"], 1).await.contains("ZooKeeper has no node /nowhere"));
    for wrong in [&["relative"][..], &["/zookeeper"], &["--force"], &["--diff", "--follow"], &["/a", "--follow"]] {
        both.import(wrong, 2).await;
    }
    let refusal = Process::spawn(rollcall(["import", "zookeeper://ann:hunter2@127.0.0.1:1"])).failure().await;
    assert!(refusal.contains("--digest") && !refusal.contains("hunter2"), "{refusal}");
    both.zookeeper.kill_all();
    assert!(both.import(&["--follow"], 8).await.contains("cannot reach ZooKeeper"));
}

#[tokio::test]
async fn providers_are_mirrored_both_ways_and_outlast_the_bridge() {
    let both @ Both { theirs, ours, .. } = &Both::start().await;
    let (first, _second) = (provide(theirs, 1).await, provide(ours, 2).await);
    let (bridge, standby) = (both.follow(&[]).await, both.spawn(&["--follow"]));
    standby.says("standing by").await;
    assert!(is_mirror(ours, &stock_node(1)).await && is_mirror(theirs, &stock_node(2)).await);
    both.import(&["--diff"], 0).await;
    assert!(both.import(&["--cleanup"], 1).await.contains("a bridge is running"));

    stop(bridge).await;
    let _third = provide(theirs, 3).await;
    until_mirrored(ours, &stock_node(3)).await;
    stop(standby).await;
    drop(first);
    until_gone(theirs, &stock_node(1)).await;
    assert!(both.import(&["--diff"], 1).await.contains("a mirror on Rollcall has no original"));
    let _moved = provide(ours, 3).await;
    let bridge = both.follow(&["--hold", "1h"]).await;
    both.outwait_linger().await;
    assert!(is_mirror(ours, &stock_node(1)).await, "an earlier run may have been holding it");
    let child = ours.create(format!("{}/child", stock_node(1)));
    assert_eq!(refusal(child).await, NodeError::NoChildrenForEphemerals);
    stop(bridge).await;
    let bridge = both.follow(&["--hold", "1s"]).await;
    until_gone(ours, &stock_node(1)).await;
    assert!(ours.get(stock_node(3)).await.unwrap().1.ephemeral_owner.is_some());
    stop(bridge).await;

    let consumer = consume_stock(&theirs.clone().into()).await;
    until_fresh_with(&consumer, &[2, 3]).await;
    assert!(both.import(&["--cleanup"], 1).await.contains("consumers on ZooKeeper know this live provider"));
    assert!(is_mirror(theirs, &stock_node(2)).await);
    assert!(both.import(&["--cleanup", "--force"], 0).await.contains("Removed 1 mirror"));
    until_fresh_with(&consumer, &[3]).await;
    for client in [theirs, ours] {
        assert_eq!(client.children("/").await.unwrap().0, ["dubbo", "zookeeper"]);
    }
}

#[tokio::test]
async fn the_bridge_keeps_out_of_the_way_of_a_provider_that_replaces_its_mirror() {
    let both @ Both { theirs, ours, .. } = &Both::start().await;
    let (_provider, path) = (provide(theirs, 1).await, &stock_node(1));
    let _bridge = both.follow(&[]).await;
    both.outwait_linger().await;
    let (deleted, version) = (Instant::now(), ours.get(path).await.unwrap().1.version);
    ours.delete(path).await.unwrap();
    until_mirrored(ours, path).await;
    assert!(deleted.elapsed() >= Duration::from_secs(2), "the name was not left free for Dubbo's create");

    let _moved = provide(ours, 1).await;
    assert_eq!(refusal(ours.delete(path).version(version)).await, NodeError::BadVersion);
}

#[tokio::test]
async fn a_mirrored_instance_counts_once_is_marked_and_cannot_be_drained() {
    let both = Both::start().await;
    let root: Root = "staging".parse().unwrap();
    let connect = async |cluster: &Cluster| Registry::connect(cluster.config().root(root.clone())).await.unwrap();
    let (theirs, ours) = (connect(&both.zookeeper).await, connect(&both.rollcall).await);
    let instance = |host: &str| {
        let metadata = json!({"dubbo.metadata.revision": "r", "dubbo.endpoints": r#"[{"port":1,"protocol":"tri"}]"#});
        let data = json!({"name": "app", "address": host, "payload": {"metadata": metadata}}).to_string();
        both.theirs.create(format!("/staging/app/{host}:1")).data(data).ephemeral()
    };
    put(&both.theirs, "/staging/mapping/a.B", "app").await;
    put(&both.theirs, "/staging/app", "").await;
    let _provider = theirs.register("tri://10.0.0.7:1/a.B".parse().unwrap()).await.unwrap();
    instance("10.0.0.7").await.unwrap();
    instance("10.0.0.8").await.unwrap();
    let _consumer = theirs.subscribe("a.B").await.unwrap();
    let _native = ours.register("tri://10.0.0.9:1/a.B".parse().unwrap()).await.unwrap();
    let _bridge = both.follow(&["--root", "staging"]).await;

    let service = Http::to(&both.rollcall.nodes[0]).api("services/a.B?root=staging").await;
    let marks =
        |provider: &serde_json::Value| json!([provider["address"], provider["mirrored"], provider["persistent"]]);
    let providers: Vec<_> = service["providers"].as_array().unwrap().iter().map(marks).collect();
    let expected = json!([["10.0.0.7:1", true, false], ["10.0.0.8:1", true, false], ["10.0.0.9:1", false, false]]);
    assert_eq!((json!(providers), &service["consumers"][0]["mirrored"]), (expected, &json!(true)));
    let overview = Http::to(&both.rollcall.nodes[0]).api("overview?root=staging").await;
    assert!(!overview.to_string().contains("persistent"), "{overview}");

    for address in ["10.0.0.7:1", "10.0.0.8:1"] {
        assert!(ours.drain("a.B", address, PATIENCE).await.unwrap_err().to_string().contains("disable it instead"));
    }
    let report = ours.drain("a.B", "10.0.0.9:1", Duration::from_secs(1)).await.unwrap();
    let beyond = report.stragglers.iter().filter(|straggler| straggler.address.ends_with("on ZooKeeper"));
    assert_eq!(beyond.count(), 1, "{report:?}");
    let listed = async || both.theirs.children(root.directory("a.B", Category::Providers)).await.unwrap().0.len();
    eventually("the drained provider's mirror to go", async || (listed().await == 1).then_some(())).await;
}

#[tokio::test]
async fn rules_follow_the_side_that_was_edited_and_conflicts_lose_nothing() {
    let both @ Both { theirs, ours, .. } = &Both::start().await;
    put(theirs, MAPPING, "a,b").await;
    put(ours, MAPPING, "c,a").await;
    put(theirs, RULE, "first").await;
    let bridge = both.follow(&[]).await;
    assert!(holds(theirs, MAPPING, "a,b,c").await && holds(ours, MAPPING, "a,b,c").await);
    assert!(holds(ours, RULE, "first").await);
    put(ours, RULE, "second").await;
    until_holds(theirs, RULE, "second").await;
    both.outwait_linger().await;
    stop(bridge).await;

    ours.delete(RULE).await.unwrap();
    stop(both.follow(&[]).await).await;
    assert_eq!(theirs.exists(RULE).await.unwrap(), None);

    put(ours, RULE, "third").await;
    stop(both.follow(&[]).await).await;
    put(theirs, RULE, "theirs").await;
    put(ours, RULE, "ours").await;
    let bridge = both.follow(&[]).await;
    bridge.says("conflict").await;
    assert!(holds(theirs, RULE, "theirs").await && holds(ours, RULE, "ours").await);
    assert!(both.import(&["--diff"], 1).await.contains("the data differs"));
    ours.delete(RULE).await.unwrap();
    until_holds(ours, RULE, "theirs").await;
}

#[tokio::test]
async fn mirrors_stay_when_their_originals_vanish_together() {
    let both @ Both { ours, .. } = &Both::start().await;
    let session = both.zookeeper.client().await;
    let _providers = [provide(&session, 1).await, provide(&session, 2).await];
    let bridge = both.follow(&["--hold", "1h"]).await;
    session.close().await;
    bridge.says("2 providers have vanished from ZooKeeper together").await;
    both.outwait_linger().await;
    assert!(is_mirror(ours, &stock_node(1)).await && is_mirror(ours, &stock_node(2)).await);
    stop(bridge).await;

    let _bridge = both.follow(&["--hold", "1s"]).await;
    until_gone(ours, &stock_node(1)).await;
}

#[tokio::test]
async fn a_mirror_stays_when_its_original_goes_just_after_an_outage() {
    let mut both = Both::start().await;
    let provider = provide(&both.theirs, 1).await;
    let bridge = both.follow(&["--hold", "1h"]).await;
    both.zookeeper.kill_all();
    bridge.says("cannot reach ZooKeeper").await;
    both.zookeeper.start_all().await;
    drop(provider);
    until_gone(&both.theirs, &stock_node(1)).await;
    let _later = provide(&both.theirs, 2).await;
    until_mirrored(&both.ours, &stock_node(2)).await;
    both.outwait_linger().await;
    assert!(is_mirror(&both.ours, &stock_node(1)).await);
}

#[tokio::test]
async fn a_side_that_is_restored_or_wiped_takes_nothing_from_the_other() {
    let mut both = Both::start().await;
    put(&both.theirs, "/dubbo", "").await;
    stop(both.follow(&[]).await).await;
    let (data, backup) = (both.zookeeper.nodes[0].data_dir(), tempfile::tempdir().unwrap());
    let copy = |from: &std::path::Path, to: &std::path::Path| {
        assert!(std::process::Command::new("cp").arg("-R").arg(from.join(".")).arg(to).status().unwrap().success());
    };
    both.zookeeper.kill_all();
    copy(&data, backup.path());
    both.zookeeper.start_all().await;

    let bridge = both.follow(&["--hold", "1ms"]).await;
    put(&both.ours, RULE, "kept").await;
    for (number, restores) in [(1, true), (2, false)] {
        let session = both.zookeeper.client().await;
        let _provider = provide(&session, number).await;
        until_mirrored(&both.ours, &stock_node(number)).await;
        both.outwait_linger().await;
        both.zookeeper.nodes[0].wipe();
        session.close().await;
        if restores {
            copy(backup.path(), &data);
        }
        both.zookeeper.start_all().await;
        until("the mirror to be kept", || bridge.stderr().matches("its mirror stays").count() > number * 2 - 2).await;
        until_holds(&both.zookeeper.client().await, RULE, "kept").await;
        assert!(is_mirror(&both.ours, &stock_node(number)).await);
    }
    assert_eq!(bridge.stderr().matches("ZooKeeper has been wiped or restored").count(), 2);
}

#[tokio::test]
async fn a_client_of_a_secured_server_replaces_its_mirror_but_cannot_import() {
    let authority = Authority::new();
    let cluster = authority.cluster(1).await;
    let (operator, client) = (authority.client(&cluster, Role::Operator, "ann").await, cluster.client().await);
    let instance = "/services/stock/10.0.0.1:20880";
    for path in [&stock_node(1), instance] {
        operator.create(path).data(mirror::mark(b"{}", Era(1))).parents().await.unwrap();
        assert_eq!(refusal(client.set(path, "{}")).await, NodeError::OperatorsOnly);
    }
    let _provider = provide(&client, 1).await;
    client.delete(instance).await.unwrap();
    assert_eq!(refusal(client.create("/rollcall-bridge")).await, NodeError::OperatorsOnly);

    let backdate = Operation::Backdate { path: "/dubbo".into(), past: Past { version: 7, ..Past::default() } };
    assert_eq!(refusal(client.multi().then(backdate.clone())).await, NodeError::OperatorsOnly);
    assert_eq!(operator.multi().then(backdate).await.unwrap()[0].stat.version, 7);
}
