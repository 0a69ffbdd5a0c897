use std::cell::Cell;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rollcall_sdk::recipes::TreeCache;
use rollcall_sdk::{Acl, Happening, HistoryQuery, Notice, Permissions, cluster_status};

use super::*;

#[tokio::test]
async fn a_backup_taken_under_load_restores_to_the_same_persistent_tree() {
    let (old, (_home, file)) = (Cluster::start(3).await, scratch());
    let (registry, writer) = (old.registry().await, old.client_of(old.leader().await).await);
    let _provider = provide_stock(&registry, 1).await;
    registry.disable(STOCK, &stock_url(1).address()).await.unwrap();
    writer.create("/fixed/ttl").ttl(Duration::from_secs(3600)).data("t").parents().await.unwrap();
    writer.set("/fixed", "changed").await.unwrap();
    writer.set_acl("/fixed", [Acl::anyone(Permissions::READ)]).await.unwrap();
    writer.create("/load").await.unwrap();

    let (acknowledged, done) = (Cell::new(0), Cell::new(false));
    let load = async || {
        while !done.get() {
            let pair = writer.multi().then(writer.create("/load/n").sequential()).then(writer.set("/load", ""));
            acknowledged.set(pair.await.unwrap()[1].stat.mzxid.0.max(acknowledged.get()));
        }
    };
    let take = async {
        until("some load", || acknowledged.get() > 0).await;
        let follower = old.nodes[old.others(old.leader().await)[0]].port.address();
        let before = acknowledged.get();
        output(with(with(command("backup --servers"), follower), &file)).await;
        let zxid = zxid_in(&json(inspect(&file)).await);
        until("writes after the backup", || acknowledged.get() > zxid).await;
        done.set(true);
        assert!(zxid >= before, "it lacks an acknowledged write");
        zxid
    };
    let (zxid, ..) = tokio::join!(take, load(), load());

    let mut new = Cluster::plan(3, &[]);
    seed(&new, &file).await;
    let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64 * 1000;
    new.start_all().await;
    let mut expected = tree_of(&writer).await;
    expected.retain(|path, (stat, _)| stat.ephemeral_owner.is_none() && stat.czxid.0 <= zxid && path != "/load");
    let count = expected.keys().filter(|path| path.starts_with("/load/")).count();
    for member in 0..3 {
        let mut restored = tree_of(&new.client_of(member).await).await;
        assert_eq!(restored.remove("/load").unwrap().0.version as usize, count, "a multi was split");
        assert!(restored.values().map(|(_, line)| line).eq(expected.values().map(|(_, line)| line)));
    }

    let successor = new.registry().await;
    let next = successor.client().create("/load/n").sequential().await.unwrap();
    assert_eq!(next.path.as_str(), format!("/load/n{count:010}"));
    assert!(next.stat.czxid.0 > started.max(acknowledged.get()));
    let id = async |cluster: &Cluster| cluster_status(cluster.config()).await.unwrap().cluster;
    assert_ne!(id(&new).await, id(&old).await);
    let mut history = successor.history(HistoryQuery::default()).await.unwrap();
    assert_eq!(history.pop().unwrap().happening, Happening::Restored);
    assert_eq!(history, registry.history(HistoryQuery::default()).await.unwrap());

    // The seed is a snapshot now, and no log starts before it.
    new.kill_all();
    let facts = json(inspect(&new.nodes[0].data_dir())).await;
    assert!(facts["snapshot"] == 1 && facts["log_first"] == 2, "{facts}");
    new.start_all().await;
    assert_eq!(new.client().await.children("/load").await.unwrap().0.len(), count + 1);
}

#[tokio::test]
async fn a_member_that_joins_a_restored_cluster_gets_the_backup_and_not_its_own() {
    let (source, (home, file)) = (Cluster::start(1).await, scratch());
    let (client, other) = (source.client().await, home.path().join("other"));
    client.create("/setting").data("saved").await.unwrap();
    output(backup(&source, &file)).await;
    client.set("/setting", "other").await.unwrap();
    output(backup(&source, &other)).await;

    let mut cluster = Cluster::plan(1, &[]);
    cluster.nodes[0].list_itself(1);
    seed(&cluster, &file).await;
    cluster.start_all().await;
    let (empty, seeded) = (cluster.grow(false, &[]).await, cluster.plan_joiner(&[]));
    output(restore(&other, &cluster.nodes[seeded].data_dir())).await;
    cluster.nodes[seeded].start().says("waiting to be added").await;
    assert!(cluster.change(cluster.addition(seeded, false)).await.unwrap());
    for member in [empty, seeded] {
        assert_eq!(cluster.client_of(member).await.get("/setting").await.unwrap().0, "saved");
    }
}

#[tokio::test]
async fn running_clients_recover_unaided() {
    let (mut cluster, (_home, file)) = (Cluster::start(3).await, scratch());
    let (providing, consuming) = (cluster.registry().await, cluster.registry().await);
    let (_early, subscription) = (provide_stock(&providing, 1).await, consume_stock(&consuming).await);
    let client = cluster.client().await;
    client.create("/setting").data("saved").await.unwrap();
    output(backup(&cluster, &file)).await;

    client.set("/setting", "lost").await.unwrap();
    let (_late, gone) = (provide_stock(&providing, 2).await, provide_stock(&providing, 3).await);
    let cache = TreeCache::start(&client, "/setting").await.unwrap();
    let mut watch = client.watch("/setting").await.unwrap();
    until_fresh_with(&subscription, &[1, 2, 3]).await;
    cluster.nodes.iter_mut().for_each(Node::wipe);
    drop(gone);
    seed(&cluster, &file).await;
    cluster.start_all().await;

    until_fresh_with(&subscription, &[1, 2]).await;
    until("the cache to go back", || cache.get("/setting").is_some_and(|node| node.data == "saved")).await;
    let other = cluster.client().await;
    eventually("the consumer's node", async || other.children(STOCK_CONSUMERS).await.unwrap().0.pop()).await;
    assert_eq!(within("a gap", watch.next()).await, Some(Notice::Gap));
    other.set("/setting", "new").await.unwrap();
    while within("an event", watch.next()).await.unwrap() == Notice::Gap {}
}

#[tokio::test]
async fn a_truncated_altered_or_newer_backup_is_refused_before_anything_is_touched() {
    let (cluster, (home, file)) = (Cluster::start(1).await, scratch());
    output(backup(&cluster, &file)).await;
    let (sound, directory) = (std::fs::read(&file).unwrap(), home.path().join("data"));
    let altered = |at: usize| [&sound[..at], &[sound[at] ^ 3], &sound[at + 1..]].concat();
    let cut = [10, 12, 40, sound.len() - 32, sound.len() - 1].map(|length| sound[..length].to_vec());
    let damaged = cut.into_iter().chain([12, sound.len() / 2, sound.len() - 1].map(altered));
    let cases = damaged.chain([[&sound[..], b"\n"].concat()]).map(|bytes| (bytes, "is damaged"));
    let strangers = [(Vec::new(), "not a Rollcall backup"), (altered(0), "not a Rollcall backup")];
    for (bytes, reason) in cases.chain(strangers).chain([(altered(8), "has backup format 2")]) {
        std::fs::write(&file, bytes).unwrap();
        assert_fails(restore(&file, &directory), &[file.to_str().unwrap(), reason]).await;
        assert_fails(inspect(&file), &[file.to_str().unwrap(), reason]).await;
        assert!(!directory.exists());
    }
}

#[tokio::test]
async fn a_directory_that_is_in_use_or_holds_data_is_refused() {
    let (mut cluster, (home, file)) = (Cluster::start(1).await, scratch());
    output(backup(&cluster, &file)).await;
    let (used, restored) = (cluster.nodes[0].data_dir(), TempDir::new().unwrap());
    assert_fails(restore(&file, &used), &["another process uses"]).await;
    cluster.kill_all();
    output(restore(&file, restored.path())).await;
    for directory in [&used, restored.path(), home.path()] {
        let before = files_in(directory);
        assert_fails(restore(&file, directory), &[directory.to_str().unwrap(), "is not empty"]).await;
        assert!(files_in(directory) == before);
    }

    let volume = TempDir::new().unwrap();
    std::fs::create_dir(volume.path().join("lost+found")).unwrap();
    output(restore(&file, volume.path())).await;
    let (seed, backup) = (json(inspect(volume.path())).await, json(inspect(&file)).await);
    assert!(seed["kind"] == "restored" && seed["checksum"] == backup["checksum"], "{seed} {backup}");
}

#[tokio::test]
async fn members_with_different_seeds_found_no_cluster() {
    let (source, (home, file)) = (Cluster::start(1).await, scratch());
    let other = home.path().join("other");
    output(backup(&source, &file)).await;
    source.client().await.create("/later").await.unwrap();
    output(backup(&source, &other)).await;
    for (second, difference) in [(Some(&other), "another backup"), (None, "restored from a backup, and")] {
        let mut cluster = Cluster::plan(2, &[]);
        output(restore(&file, &cluster.nodes[0].data_dir())).await;
        if let Some(second) = second {
            output(restore(second, &cluster.nodes[1].data_dir())).await;
        }
        let [one, two] = &mut cluster.nodes[..] else { panic!() };
        // Whichever asks first stops, and the other may never get an answer.
        let (one, two) = (one.start(), two.start());
        let message = tokio::select! { message = one.failure() => message, message = two.failure() => message };
        assert!(message.contains(difference) && message.contains("restore the same backup"), "{message}");
        cluster.nodes.iter_mut().for_each(Node::kill);
        assert_eq!(json(inspect(&cluster.nodes[0].data_dir())).await["kind"], "restored");
    }
}
