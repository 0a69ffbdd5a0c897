//! The shell in a real terminal.

use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::cli::plant;
use crate::support::{Cluster, Terminal, eventually, terminal_command, until, within};

async fn start_shell(cluster: &Cluster, home: &TempDir) -> Terminal {
    let shell = Terminal::start(terminal_command(cluster).env("HOME", home.path()).arg("shell"));
    shell.resize(60, 120);
    is_typing(&shell, "").await;
    shell
}

/// Waits until the last row is the prompt and this text.
async fn is_typing(shell: &Terminal, text: &str) {
    let expected = format!("rollcall> {text}");
    let last_row = || shell.rows().into_iter().rfind(|row| !row.is_empty());
    until(&format!("the line {expected:?}"), || last_row().as_deref() == Some(expected.trim_end())).await;
}

async fn enter(shell: &Terminal, line: &str) {
    shell.press(line);
    is_typing(shell, line).await;
    shell.press("\r");
    is_typing(shell, "").await;
}

async fn ends_well(shell: &mut Terminal) {
    assert!(eventually("the shell to end", async || shell.child.try_wait().unwrap()).await.success());
}

#[tokio::test]
async fn an_event_appears_above_the_line_that_is_being_typed() {
    let (cluster, home) = (Cluster::start(1).await, TempDir::new().unwrap());
    let (tree, shell) = (cluster.client().await, start_shell(&cluster, &home).await);
    enter(&shell, "get /news").await;
    shell.shows("Node does not exist: /news").await;
    enter(&shell, "addWatch /").await;
    shell.press("get /ne");
    is_typing(&shell, "get /ne").await;

    tree.create("/news").data("one\x1b[2J\r\ntwo").await.unwrap();
    shell.shows("WatchedEvent state:SyncConnected type:NodeCreated path:/news").await;
    is_typing(&shell, "get /ne").await;
    shell.press("ws\r");
    shell.shows("two").await;
    assert!(shell.rows().join("\n").contains("path:/news\nrollcall> get /news\none"));
    shell.shows("[2J").await;
    Terminal::start(terminal_command(&cluster).args(["get", "/news"])).shows("[2J").await;

    is_typing(&shell, "").await;
    shell.press("create /typed\rcreate /ahead\r");
    shell.shows("Created /ahead").await;
    is_typing(&shell, "").await;
    shell.press("\x1b[200~create /pasted\ncreate /pasted/too\x1b[201~\r");
    shell.shows("Created /pasted/too").await;
}

#[tokio::test]
async fn tab_completes_verbs_paths_and_providers() {
    let (cluster, home) = (Cluster::start(1).await, TempDir::new().unwrap());
    let (tree, shell) = (cluster.client().await, start_shell(&cluster, &home).await);
    plant(&tree, "tri://10.0.0.7:80/Stock?token=hunter2").await;
    plant(&tree, "tri://10.0.0.8:80/Stock").await;
    tree.create("/two words").data("found").await.unwrap();
    // It would reverse the rest of the line, so it is not offered.
    tree.create("/tw\u{202e}isted").await.unwrap();

    shell.press("sta\t/d\t/\t/p\t/\t");
    is_typing(&shell, "stat /dubbo/Stock/providers/tri://10.0.0.").await;
    shell.press("\t");
    shell.shows("tri://10.0.0.8:80/Stock").await;
    shell.press("7\t");
    is_typing(&shell, "stat /dubbo/Stock/providers/tri://10.0.0.7:80/Stock?token=***").await;
    shell.press("\r");
    shell.shows("numChildren = 0").await;
    is_typing(&shell, "").await;
    shell.press("get /tw\t\r");
    shell.shows("found").await;
}

#[tokio::test]
async fn history_lasts_and_holds_no_password() {
    let (cluster, home) = (Cluster::start(1).await, TempDir::new().unwrap());
    let mut first = start_shell(&cluster, &home).await;
    for line in [
        "ls /",
        "addauth digest ann:hunter2",
        "adauth digest ann:hunter2",
        "addauth ann:hunter2",
        "setAcl /a world:anyone:r,auth:ann:hunter2:cdrwa",
        "create /a/b --acl=digest:ann:hunter2:r",
        "stat /a/tri://h:1/S?token=hunter2",
        "stat /a/tri%3A%2F%2Fann%3Ahunter2%40h%3A1%2FS",
        "sync /",
    ] {
        enter(&first, line).await;
    }
    first.press("\x04");
    ends_well(&mut first).await;
    let file = home.path().join(".rollcall_history");
    assert!(!std::fs::read_to_string(&file).unwrap().contains("hunter2"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let second = start_shell(&cluster, &home).await;
    second.press("\x1b[A\x1b[A");
    is_typing(&second, "ls /").await;
    second.press("\x03");
    is_typing(&second, "").await;
    enter(&second, "history").await;
    second.shows("1 - sync /").await;
}

#[tokio::test]
async fn every_way_out_restores_the_terminal_and_closes_the_session() {
    let (cluster, home) = (Cluster::start(1).await, TempDir::new().unwrap());
    for way_out in [Ok("quit\r"), Ok("\x04"), Err(Signal::TERM), Err(Signal::HUP)] {
        let mut shell = start_shell(&cluster, &home).await;
        match way_out {
            Ok(keys) => shell.press(keys),
            Err(signal) => kill_process(Pid::from_child(&shell.child), signal).unwrap(),
        }
        ends_well(&mut shell).await;
        assert_eq!(shell.is_normal(), [true; 3], "{way_out:?}");
        assert_eq!(cluster.report(0).await.unwrap().sessions, 0, "{way_out:?}");
    }
}

#[tokio::test]
async fn ctrl_c_cancels_a_verb_that_waits() {
    let (cluster, home) = (Cluster::start(1).await, TempDir::new().unwrap());
    let pipe = home.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let shell = start_shell(&cluster, &home).await;
    shell.press(&format!("create /a -f {}\r", pipe.display()));
    // Opening it waits for the verb to have opened the other end.
    let _writer = within("the verb", tokio::task::spawn_blocking(|| std::fs::File::create(pipe))).await;
    shell.press("\x03");
    shell.shows("interrupted").await;
    is_typing(&shell, "").await;
    enter(&shell, "ls /").await;
    shell.shows("[zookeeper]").await;
}
