//! Damaged disks and long outages. Faults that need root are in `tests/deploy/faults.sh`.

mod damage;
mod lost_end;
mod outages;

use std::path::{Path, PathBuf};

use crate::support::*;

/// The files of the data directory whose names start so, in order.
fn files(node: &Node, prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(node.data_dir()).unwrap().map(Result::unwrap);
    let mut paths: Vec<_> =
        entries.filter(|entry| entry.file_name().to_str().unwrap().starts_with(prefix)).map(|it| it.path()).collect();
    paths.sort();
    paths
}

fn newest_segment(node: &Node) -> PathBuf {
    files(node, "log-0").pop().unwrap()
}

fn position_of(text: &str, file: &Path) -> Option<u64> {
    std::fs::read(file).unwrap().windows(text.len()).position(|window| window == text.as_bytes()).map(|at| at as u64)
}

fn edit(file: &Path) -> std::fs::File {
    std::fs::File::options().write(true).open(file).unwrap()
}

async fn assert_on_every_member(cluster: &Cluster, path: &str) {
    for member in 0..cluster.nodes.len() {
        let client = cluster.client_of(member).await;
        assert!(client.exists(path).await.unwrap().is_some(), "member {} has lost {path}", member + 1);
    }
}
