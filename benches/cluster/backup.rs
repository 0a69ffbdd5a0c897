use std::time::Instant;

use tempfile::TempDir;

use crate::support::{Cluster, rollcall};

const NODES_PER_MULTI: usize = 1000;

/// Times the commands on a tree with this many persistent nodes of 100 bytes.
pub async fn run(count: usize) {
    let mut cluster = Cluster::start(3).await;
    let client = cluster.client().await;
    for group in 0..count / NODES_PER_MULTI {
        let create = |number| client.create(format!("/{group}/{number}")).data(vec![7; 100]);
        let multi = client.multi().then(client.create(format!("/{group}")));
        (1..NODES_PER_MULTI).fold(multi, |multi, number| multi.then(create(number))).await.unwrap();
    }
    client.close().await;

    let (home, mut copy) = (TempDir::new().unwrap(), Cluster::plan(1, &[]));
    let time = |what: &str, arguments: &[&str]| {
        let started = Instant::now();
        let output = rollcall(arguments).current_dir(home.path()).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && text.contains(&format!(" {}", count + 4)), "{output:?}");
        println!("  {what}: {:.2?}", started.elapsed());
    };
    let (old, new) = (cluster.nodes[0].data_dir(), copy.nodes[0].data_dir());
    time("backup", &["backup", "live", "--servers", &cluster.nodes[0].port.address()]);
    cluster.nodes[0].stop().await;
    cluster.kill_all();
    time("inspect of the backup", &["inspect", "live"]);
    time("inspect of a directory", &["inspect", old.to_str().unwrap()]);
    time("backup of a directory", &["backup", "offline", "--data-dir", old.to_str().unwrap()]);
    time("restore", &["restore", "live", "--data-dir", new.to_str().unwrap()]);
    let started = Instant::now();
    copy.start_all().await;
    assert_eq!(copy.report(0).await.unwrap().nodes as usize, count + 4);
    println!("  first start: {:.2?}", started.elapsed());
}
