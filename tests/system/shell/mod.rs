//! zkCli's verbs: as commands, in scripts and on a terminal.

mod commands;
mod identities;
mod scripts;
mod terminal;

use std::io::{Seek, Write};
use std::process::Command;

use crate::cli::client;
use crate::support::{Cluster, Process};

/// Runs to its end with this on standard input.
async fn feed(command: Command, input: impl AsRef<[u8]>) -> Process {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).unwrap();
    file.rewind().unwrap();
    let mut process = Process::spawn_reading(command, file);
    process.exit().await;
    process
}

/// The output of a script that succeeds.
async fn script(cluster: &Cluster, lines: &str) -> String {
    let mut process = feed(client(cluster, "shell"), lines).await;
    assert!(process.exit().await.success());
    process.stdout()
}

/// Checks its exit code, and that it has made one complaint, which holds this text.
async fn assert_fails(mut process: Process, code: i32, text: &str) {
    assert_eq!(process.exit().await.code(), Some(code), "{text}");
    let complaint = process.stderr();
    assert!(complaint.contains(text) && complaint.lines().count() == 1, "{complaint}");
}
