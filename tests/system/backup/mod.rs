//! `rollcall backup`, `restore` and `inspect`.

mod fixtures;
mod inspecting;
mod restoring;
mod taking;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use rollcall_sdk::{Backup, Client, Stat};
use serde_json::Value;
use tempfile::TempDir;

use crate::cli::{client, command, json, output};
use crate::support::*;

fn with(mut command: Command, argument: impl AsRef<OsStr>) -> Command {
    command.arg(argument);
    command
}

fn backup(cluster: &Cluster, file: &Path) -> Command {
    with(client(cluster, "backup"), file)
}

fn restore(file: &Path, directory: &Path) -> Command {
    with(with(command("restore --data-dir"), directory), file)
}

fn inspect(path: &Path) -> Command {
    with(command("inspect --json"), path)
}

/// A file's place in a directory of its own.
fn scratch() -> (TempDir, PathBuf) {
    let home = TempDir::new().unwrap();
    let file = home.path().join("backup");
    (home, file)
}

/// Restores the file for every member, with nothing to warn of.
async fn seed(cluster: &Cluster, file: &Path) {
    for node in &cluster.nodes {
        output(restore(file, &node.data_dir())).await;
    }
}

async fn download(mut backup: Backup, file: &Path) {
    let mut bytes = Vec::new();
    while let Some(piece) = backup.next_piece().await.unwrap() {
        bytes.extend_from_slice(&piece);
    }
    std::fs::write(file, bytes).unwrap();
}

async fn assert_fails(command: Command, parts: &[&str]) {
    let message = Process::spawn(command).failure().await;
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

async fn assert_warns(command: Command, warning: &str) {
    let mut process = Process::spawn(command);
    assert!(process.exit().await.success());
    assert!(process.stderr().contains(warning));
}

fn zxid_in(facts: &Value) -> u64 {
    u64::from_str_radix(&facts["zxid"].as_str().unwrap()[2..], 16).unwrap()
}

fn files_in(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

/// Sets a node until a snapshot holds all earlier writes, and the log has been trimmed.
async fn compact(client: &Client, path: &str, directory: &Path) {
    let mut snapshots = BTreeSet::new();
    eventually("some snapshots", async || {
        client.set(path, "").await.unwrap();
        let names = directory.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        snapshots.extend(names.filter(|name| name.starts_with("snapshot-")));
        (snapshots.len() > 3).then_some(())
    })
    .await;
}

/// Every node, with a line of all that does not depend on its children.
async fn tree_of(client: &Client) -> BTreeMap<String, (Stat, String)> {
    client.sync().await.unwrap();
    let (mut tree, mut unvisited) = (BTreeMap::new(), vec!["/".to_owned()]);
    while let Some(path) = unvisited.pop() {
        let (read, acl, children) = (client.get(&path).into_future(), client.acl(&path), client.children(&path));
        let ((data, stat), (acl, _), (children, _)) = tokio::try_join!(read, acl, children.into_future()).unwrap();
        unvisited.extend(children.iter().map(|name| format!("{}/{name}", path.trim_end_matches('/'))));
        let Stat { czxid, mzxid, ctime, mtime, version, aversion, .. } = stat;
        let (data, acl) = (data.escape_ascii(), serde_json::to_string(&acl).unwrap());
        let line = format!("{path} \"{data}\" {czxid} {mzxid} {ctime} {mtime} {version} {aversion} {acl}");
        tree.insert(path, (stat, line));
    }
    tree
}
