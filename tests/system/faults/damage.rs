//! Damage before the end of the log, and in snapshots.

use std::os::unix::fs::FileExt;

use super::*;

const CONTENTS: &str = "what the node holds";

/// Changes the first letter of the text, in place.
fn spoil(text: &str, file: &Path) {
    edit(file).write_all_at(b"?", position_of(text, file).unwrap()).unwrap();
}

/// Writes until the member has a snapshot beyond those it has now, and returns that.
async fn next_snapshot(cluster: &Cluster, member: usize) -> PathBuf {
    let (client, node) = (cluster.client_of(member).await, &cluster.nodes[member]);
    let last = files(node, "snapshot-").pop();
    eventually("a snapshot", async || {
        client.set("/", vec![1; 16 << 10]).await.unwrap();
        files(node, "snapshot-").pop().filter(|newest| Some(newest) > last.as_ref())
    })
    .await
}

#[tokio::test]
async fn other_damage_is_refused_with_the_file_and_the_way_to_recover_and_nothing_is_cut_away() {
    let mut cluster = Cluster::start_with(3, &["--snapshot-after=64KiB"]).await;
    cluster.client().await.create("/kept").data(CONTENTS).await.unwrap();
    next_snapshot(&cluster, 0).await;
    cluster.nodes[0].stop().await;
    let node = &mut cluster.nodes[0];
    let everything = |node: &Node| files(node, "").iter().map(|file| std::fs::read(file).unwrap()).collect::<Vec<_>>();
    for prefix in ["log-0", "snapshot-"] {
        let file = files(node, prefix).pop().unwrap();
        let sound = std::fs::read(&file).unwrap();
        spoil(CONTENTS, &file);
        let damaged = std::fs::read(&file).unwrap();
        let before = everything(node);
        let line = node.start().failure().await;
        for part in [&format!("{} is damaged", file.display()), "replace this member", "rollcall restore"] {
            assert!(line.contains(part), "{line}");
        }
        assert!(!node.process().stderr().contains("; serving"));
        assert!(std::fs::read(&file).unwrap() == damaged);
        // The log is checked first, so by the snapshot's turn drafts may have been tidied away.
        assert!(prefix != "log-0" || everything(node) == before);
        node.kill();
        std::fs::write(&file, sound).unwrap();
    }
    cluster.start_all().await;
    assert_on_every_member(&cluster, "/kept").await;
}

#[tokio::test]
async fn a_snapshot_that_is_damaged_under_a_leader_is_replaced_and_not_passed_on() {
    let mut cluster = Cluster::plan(1, &["--snapshot-after=64KiB"]);
    cluster.nodes[0].list_itself(1);
    cluster.start_all().await;
    cluster.client().await.create("/kept").data(CONTENTS).await.unwrap();
    // These trim the log, so a newcomer needs a snapshot.
    for _ in 0..3 {
        next_snapshot(&cluster, 0).await;
    }
    cluster.nodes[0].stop().await;
    cluster.nodes[0].arguments.remove(0);
    cluster.start_all().await;
    let snapshot = files(&cluster.nodes[0], "snapshot-").pop().unwrap();
    spoil(CONTENTS, &snapshot);

    let newcomer = cluster.grow(true, &[]).await;
    cluster.nodes[0].process().says(&format!("{} is damaged", snapshot.display())).await;
    cluster.nodes[newcomer].process().says("caught up from the leader's snapshot").await;
    cluster.kill_all();
    cluster.start_all().await;
    for member in [0, newcomer] {
        assert_eq!(cluster.client_of(member).await.get("/kept").await.unwrap().0, CONTENTS);
    }
}
