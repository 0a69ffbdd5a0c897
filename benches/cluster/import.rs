//! `rollcall import` of 100,000 nodes from ZooKeeper.

use std::time::Instant;

use tokio::io::AsyncWriteExt;

use crate::support::*;
use crate::zookeeper::{connect, with_zookeeper};

const DIRECTORIES: usize = 100;
const CHILDREN: usize = 999;

pub async fn run() {
    with_zookeeper(async |servers| {
        let mut writer = connect(servers, 1).await.remove(0);
        for directory in 0..DIRECTORIES {
            writer.ok(Fields::create(&format!("/d{directory}"), b"", 0)).await;
            for child in 0..CHILDREN {
                let create = Fields::create(&format!("/d{directory}/n{child}"), &[7; 100], 0);
                writer.wire.write_all(&create.framed()).await.unwrap();
            }
            writer.wire.flush().await.unwrap();
            for _ in 0..CHILDREN {
                assert_eq!(writer.receive().await.unwrap().error, 0);
            }
        }
        let cluster = Cluster::start(3).await;
        for (name, flag, expected) in [
            ("import", None, "Copied 100000 nodes"),
            ("import again", None, "Copied 0 nodes"),
            ("diff", Some("--diff"), "0 differences"),
        ] {
            let (mut command, started) = (rollcall(["--servers", &cluster.servers(), "import"]), Instant::now());
            command.arg(servers.join(",")).args(flag);
            let mut process = Process::spawn(command);
            assert!(process.exit().await.success() && process.stdout().starts_with(expected));
            println!("  {name}: {:.1?}", started.elapsed());
        }
    })
    .await;
}
