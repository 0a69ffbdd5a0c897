use rollcall_sdk::cluster_status;
use serde_json::json;

use super::*;

/// A change in these makes a file of another kind or format.
const PREAMBLE_BYTES: usize = 12;

#[tokio::test]
async fn a_directory_is_described_once_its_server_has_stopped() {
    let mut cluster = Cluster::start(3).await;
    let client = cluster.client_of(1).await;
    client.create("/a/b").ephemeral().parents().await.unwrap();
    let status = cluster_status(cluster.config_for(1)).await.unwrap();
    let directory = cluster.nodes[1].data_dir();
    assert_fails(inspect(&directory), &["a server holds", directory.to_str().unwrap()]).await;
    // A member may apply an entry before its own disk has it, so only a clean stop is sure to leave it there.
    cluster.nodes[1].stop().await;

    let facts = json(inspect(&directory)).await;
    let members = status.members.iter().map(|member| json!({"id": member.id, "peer_address": member.peer_address}));
    assert_eq!((&facts["member"], &facts["members"]), (&json!(2), &members.collect()));
    assert_eq!(facts["cluster"], status.cluster.to_string());
    assert!(facts["snapshot"].is_null() && facts["log_first"] == 0 && facts["nodes"] == 6, "{facts}");
    assert!(facts["sessions"].as_u64() >= Some(1) && facts["log_last"].as_u64() >= Some(3), "{facts}");
    assert!(zxid_in(&facts) >= status.members[1].report.as_ref().unwrap().zxid.0);
    let text = output(with(command("inspect"), &directory)).await;
    assert!(text.contains(&format!("members    1={},2=", cluster.nodes[0].peer_port.address())), "{text}");
}

#[tokio::test]
async fn damage_is_named_and_nothing_is_repaired() {
    let mut cluster = Cluster::start_with(1, &["--snapshot-after=1KiB"]).await;
    let (client, directory) = (cluster.client().await, cluster.nodes[0].data_dir());
    client.create("/n").await.unwrap();
    compact(&client, "/n", &directory).await;
    // A start tidies up after a snapshot that the stop cut short.
    cluster.nodes[0].stop().await;
    cluster.nodes[0].arguments.clear();
    cluster.start_all().await;
    cluster.nodes[0].stop().await;
    let (home, file) = scratch();
    let from_directory = || with(with(command("backup --data-dir"), &directory), &file);
    // A server would remove this.
    let litter = directory.join(format!("draft-snapshot-{:020}", 1));
    std::fs::write(&litter, "litter").unwrap();
    let sound = files_in(&directory);
    assert_eq!(json(inspect(&directory)).await["nodes"], 5);
    assert!(files_in(&directory) == sound);

    let is_needed = |path: &&PathBuf| !path.to_str().unwrap().contains("draft-") && !path.ends_with("log-mark");
    let needed: Vec<_> = sound.keys().filter(is_needed).collect();
    assert_eq!(needed.len(), 4, "an identity, a segment, the head and a snapshot");
    for &path in &needed {
        let mut bytes = sound[path].clone();
        let middle = bytes.iter().rposition(|byte| *byte != 0).unwrap() / 2;
        bytes[middle.max(PREAMBLE_BYTES)] ^= 1;
        std::fs::write(path, bytes).unwrap();
        let damaged = files_in(&directory);
        for command in [inspect(&directory), from_directory()] {
            assert_fails(command, &[path.to_str().unwrap(), "is damaged", "rollcall restore"]).await;
        }
        assert!(files_in(&directory) == damaged);
        std::fs::remove_file(path).unwrap();
        assert_fails(inspect(&directory), &[directory.to_str().unwrap()]).await;
        assert!(!path.exists() && files_in(home.path()).is_empty());
        std::fs::write(path, &sound[path]).unwrap();
    }

    let segment = needed[1];
    let torn = &sound[segment][..sound[segment].iter().rposition(|byte| *byte != 0).unwrap()];
    std::fs::write(segment, torn).unwrap();
    assert_fails(inspect(&directory), &[segment.to_str().unwrap(), "last record", "start the server"]).await;
    assert_warns(from_directory(), "leaving out the torn").await;
    assert!(std::fs::read(segment).unwrap() == torn);

    needed[1..3].iter().for_each(|log| std::fs::remove_file(log).unwrap());
    for command in [inspect(&directory), cluster.nodes[0].command()] {
        assert_fails(command, &["its log is missing"]).await;
    }
}

#[tokio::test]
async fn what_is_not_there_is_not_made() {
    let (home, absent) = scratch();
    assert_fails(inspect(&absent), &["cannot open", absent.to_str().unwrap()]).await;
    assert_fails(inspect(home.path()), &["holds no data"]).await;
    let from_nothing = with(with(command("backup --data-dir"), &absent), home.path().join("file"));
    assert_fails(from_nothing, &["cannot open the data directory"]).await;
    assert_eq!(files_in(home.path()).len(), 0);
}
