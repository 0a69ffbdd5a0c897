//! The verbs as commands of their own.

use futures_util::future::try_join_all;
use rollcall_sdk::{Acl, Permissions};
use rustix::process::Signal;
use serde_json::json;

use super::{assert_fails, feed};
use crate::cli::{HOSTILE, assert_harmless, client, command, json, output, plant};
use crate::support::{Cluster, Port, Process, until_gone};

#[tokio::test]
async fn each_failure_has_its_own_exit_code() {
    let cluster = Cluster::start(1).await;
    let tree = cluster.client().await;
    tree.create("/a/c").parents().await.unwrap();
    tree.create("/a/b").acl([Acl::anyone(Permissions::WRITE)]).await.unwrap();
    for (words, code, text) in [
        ("get /none", 3, "Node does not exist: /none"),
        ("stat /none", 3, "Node does not exist: /none"),
        ("deleteall /none", 3, "Node does not exist: /none"),
        ("create /a", 4, "Node already exists: /a"),
        ("delete /a", 5, "Node not empty: /a"),
        ("set -v 3 /a x", 6, "another version"),
        ("set /a x 3", 6, "another version"),
        ("delete /a/b 3", 6, "another version"),
        ("get /a/b", 7, "Insufficient permission: /a/b"),
        ("get a", 2, "a path starts with"),
        ("deleteall /a/", 2, "a path starts with"),
        ("set /a", 2, "requires DATA"),
        ("deleteall /a", 7, "Insufficient permission: /a/b"),
        ("create /c two words", 2, "quote data that has spaces"),
        ("create -e -c /c", 2, "cannot be used with"),
        ("addauth digest a:b", 2, "--digest"),
        ("removewatches /a", 2, "rollcall shell"),
        ("set /a -f /no/such/file", 1, "cannot read /no/such/file"),
        ("set /a -f /dev/zero", 2, "at most 1048576 bytes"),
        ("deleteall /", 1, "built-in"),
    ] {
        assert_fails(Process::spawn(client(&cluster, words)), code, text).await;
    }
    assert_eq!(output(client(&cluster, "ls /a")).await, "[b, c]\n");
    let vacant = Port::reserve();
    assert_fails(Process::spawn(command(&format!("ls / --servers {}", vacant.address()))), 8, "rollcall serve").await;
}

#[tokio::test]
async fn data_goes_in_and_out_byte_for_byte() {
    let cluster = Cluster::start(1).await;
    let bytes: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    assert_eq!(feed(client(&cluster, "create /blob -f -"), &bytes).await.stdout(), "Created /blob\n");
    assert!(feed(client(&cluster, "get /blob"), "").await.stdout_bytes() == bytes);

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, b"\xff\x00").unwrap();
    output(client(&cluster, &format!("set /blob --file {}", file.path().display()))).await;
    let got = json(client(&cluster, "get -s /blob --json")).await;
    assert_eq!(
        [&got["data"], &got["data_base64"], &got["stat"]["dataVersion"]],
        [&json!(null), &json!("/wA="), &json!(1)]
    );

    let hostile = "a\x1b[2J\u{9b}\u{202e}";
    output(client(&cluster, &format!("set /blob {hostile}"))).await;
    assert_harmless(&output(client(&cluster, "get /blob --json")).await);
    assert_eq!(json(client(&cluster, "get /blob --json")).await["data"], hostile);
}

#[tokio::test]
async fn a_provider_is_shown_decoded_and_can_be_named_so() {
    let cluster = Cluster::start(1).await;
    let tree = cluster.client().await;
    plant(&tree, HOSTILE).await;
    plant(&tree, "tri://10.0.0.7:80/Stock?token=hunter2&methods=a,b").await;
    assert_harmless(&output(client(&cluster, "ls -R /")).await);

    let (directory, shown) = ("/dubbo/Stock/providers", "tri://10.0.0.7:80/Stock?methods=a,b&token=***");
    assert_eq!(output(client(&cluster, &format!("ls {directory}"))).await, format!("{shown}\n"));
    let name = tree.children(directory).await.unwrap().0.remove(0);
    let listed = json(client(&cluster, &format!("ls {directory} --json"))).await;
    assert_eq!(listed, json!([{ "name": name, "path": format!("{directory}/{name}"), "url": shown }]));

    plant(&tree, "tri://10.0.0.7:80/Stock?token=other&methods=a,b").await;
    let delete = || client(&cluster, &format!("delete {directory}/{shown}"));
    assert_fails(Process::spawn(delete()), 2, "2 nodes are shown as that URL").await;
    output(client(&cluster, &format!("delete {directory}/{name}"))).await;
    output(delete()).await;
    output(client(&cluster, &format!("create {directory}/tri://h:1/Stock?a=b+c"))).await;
    assert_eq!(tree.children(directory).await.unwrap().0, ["tri%3A%2F%2Fh%3A1%2FStock%3Fa%3Db%2Bc"]);
}

#[tokio::test]
async fn a_command_stays_for_its_watch_or_its_ephemeral_node() {
    let cluster = Cluster::start(1).await;
    let tree = cluster.client().await;
    let mut all = Process::spawn(client(&cluster, "addWatch / --json"));
    let mut creation = Process::spawn(client(&cluster, "stat -w /live"));
    all.says("watching").await;
    creation.says("does not exist yet").await;

    let mut holder = Process::spawn(client(&cluster, "create -e /live here"));
    assert!(creation.exit().await.success());
    assert!(creation.stdout().ends_with("WatchedEvent state:SyncConnected type:NodeCreated path:/live\n"));
    let mut reader = Process::spawn(client(&cluster, "get /live true"));
    reader.says("here").await;

    holder.says("until interrupted").await;
    holder.signal(Signal::TERM);
    assert!(holder.exit().await.success() && reader.exit().await.success());
    until_gone(&tree, "/live").await;
    assert!(reader.stdout() == "here" && reader.stderr().contains("NodeDeleted"));
    all.says(r#"{"event":"NodeDeleted","name":"live","path":"/live","url":null}"#).await;
    all.signal(Signal::INT);
    assert!(all.exit().await.success());
}

#[tokio::test]
async fn wide_and_deep_trees_are_listed_and_deleted() {
    const DEPTH: usize = 3000;
    let cluster = Cluster::start(1).await;
    let tree = cluster.client().await;
    let fill = |group| {
        let nodes = (0..1000).map(|number| tree.create(format!("/big/{group}/{number}")).parents());
        nodes.fold(tree.multi(), |multi, create| multi.then(create)).into_future()
    };
    try_join_all((0..100).map(fill)).await.unwrap();
    let chain = (1..=DEPTH).map(|depth| tree.create(format!("/big{}", "/d".repeat(depth))).into_future());
    try_join_all(chain.collect::<Vec<_>>()).await.unwrap();

    let count = 1 + 100 + 100_000 + DEPTH;
    let listing = output(client(&cluster, "ls -R /big")).await;
    assert_eq!(listing.lines().collect::<std::collections::HashSet<_>>().len(), count);
    assert_eq!(json(client(&cluster, "deleteall /big --json")).await["deleted"], count);
    assert_eq!(tree.children("/").await.unwrap().0, ["zookeeper"]);
}

#[tokio::test]
async fn bash_completes_commands_and_options() {
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(output(command(&format!("completions {shell}"))).await.contains("deleteall"));
    }
    let completions = output(command("completions bash")).await;
    let attempts = r#"
        try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _rollcall rollcall "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"; }
        try rollcall deletea; try rollcall create --eph; try rollcall serve --data"#;
    let mut bash = std::process::Command::new("bash");
    bash.arg("--norc");
    assert_eq!(feed(bash, completions + attempts).await.stdout(), "deleteall\n--ephemeral\n--data-dir\n");
}
