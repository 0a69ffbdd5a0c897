//! The shell, with its lines on standard input.

use std::io::Write;

use rollcall_sdk::{Client, Permissions};

use super::{assert_fails, feed, script};
use crate::cli::{client, command};
use crate::support::{Cluster, Process, eventually};

#[tokio::test]
async fn the_verbs_answer_as_zkcli_does() {
    let cluster = Cluster::start(1).await;
    let lines = "create /app one\ncreate -s /app/job-\ncreate -e /app/live\ncreate -c /app/box\n\
                 create -t 3600000 /app/lease\ncreate /app/box/x '' world:anyone:rad\nls /app\nls -R /app\n\
                 set -v 0 /app two\nset /app three 1\nset /app four -1\nget /app\ngetAcl /app/box/x\nsync /app\n\
                 delete /app/job-0000000000 0\nsetAcl -R -v 0 /app/box ip:127.0.0.1:rd\nquit\ndeleteall /app\n";
    let expected = "Created /app\nCreated /app/job-0000000000\nCreated /app/live\nCreated /app/box\n\
                    Created /app/lease\nCreated /app/box/x\n[box, job-0000000000, lease, live]\n\
                    /app\n/app/box\n/app/job-0000000000\n/app/lease\n/app/live\n/app/box/x\n\
                    four\n'world,'anyone\n: dra\nSync is OK\n";
    assert_eq!(script(&cluster, lines).await, expected);

    let tree = cluster.client().await;
    assert_eq!(tree.children("/app").await.unwrap().0, ["box", "lease"]);
    assert_eq!(tree.acl("/app/box/x").await.unwrap().0[0].permissions, Permissions::READ | Permissions::DELETE);
    let stat = script(&cluster, "stat /app").await;
    assert!(stat.starts_with(&format!("cZxid = {}\nctime = 2", tree.exists("/app").await.unwrap().unwrap().czxid)));
    assert!(stat.ends_with("dataVersion = 3\naclVersion = 0\nephemeralOwner = 0x0\ndataLength = 4\nnumChildren = 2\n"));
    assert_eq!(script(&cluster, "get -s /app").await, format!("four\n{stat}"));
    assert_eq!(script(&cluster, "ls -s /app").await, format!("[box, lease]\n{stat}"));
    assert!(script(&cluster, "help\nhelp create").await.contains("--ephemeral"));
    assert_eq!(script(&cluster, "create -s /app/lease/").await, "Created /app/lease/0000000000\n");
    script(&cluster, "deleteall /app").await;
    assert_eq!(tree.exists("/app").await.unwrap(), None);
}

#[tokio::test]
async fn data_arrives_as_it_was_meant() {
    let cluster = Cluster::start(1).await;
    let tree = cluster.client().await;
    let cases = [
        (r#"{"a":"b"}"#, r#"{"a":"b"}"#),
        (r#"'{"a": "b c"}'"#, r#"{"a": "b c"}"#),
        (r#""{\"a\": \"it's\"}""#, r#"{"a": "it's"}"#),
        ("''", ""),
        ("-5", "-5"),
        ("-Xmx2g", "-Xmx2g"),
        ("--debug", "--debug"),
        ("-- -s", "-s"),
        ("#ff0000", "#ff0000"),
        ("'a # b'", "a # b"),
    ];
    let lines = cases.iter().enumerate().map(|(n, (typed, _))| {
        format!("create /c{n} {typed} \r\n\r\n  # it's a comment\r\ncreate /s{n} old\r\nset /s{n} {typed}\r\n")
    });
    script(&cluster, &format!("\u{feff}{}", lines.collect::<String>())).await;
    for (n, (_, meant)) in cases.iter().enumerate() {
        assert_eq!(tree.get(format!("/c{n}")).await.unwrap().0, meant);
        assert_eq!(tree.get(format!("/s{n}")).await.unwrap().0, meant);
    }
}

#[tokio::test]
async fn a_script_stops_at_its_first_failure_and_names_the_line() {
    let cluster = Cluster::start(1).await;
    let endless = vec![b'a'; 5 << 20];
    for (line, code, text) in [
        (&b"get /none"[..], 3, "Node does not exist: /none"),
        (b"gett /", 2, "unrecognized subcommand 'gett'"),
        (b"create /a 'open", 2, "a quote is not closed"),
        (b"create /a \xff", 2, "the script is not UTF-8"),
        (b"# old Mac\rcreate /a", 2, "a line ends in CR alone"),
        (b"setAcl /mine auth:ann:secret:cdrwx", 2, "invalid value '***'"),
        (b"create /a -f -", 2, "standard input carries"),
        (b"addauth ann:secret", 2, "write addauth digest USER:PASSWORD"),
        (b"removewatches /", 1, "there is no such watch"),
        (&endless, 2, "a line has at most"),
    ] {
        let lines = [b"# first\n\ncreate -e /mine\n", line, b"\ncreate /after\n"].concat();
        assert_fails(feed(client(&cluster, "shell"), lines).await, code, &format!("line 4: {text}")).await;
    }
    assert_eq!(script(&cluster, "ls /").await, "[zookeeper]\n");
}

#[tokio::test]
async fn watches_report_once_or_until_they_are_removed() {
    let cluster = Cluster::start(1).await;
    let lines = "create /a\nget -w /a\nget /a true\nset /a 1\nset /a 2\nget /a false\nset /a 3\n\
                 ls /a true\nstat -w /a --json\nremovewatches /a -d\nset /a 4\ncreate /a/b\n\
                 addWatch -m PERSISTENT /a\nset /a/b 1\nset /a 5\nremovewatches /a -a\nset /a 6\n\
                 addWatch /a\nset /a/b 2\nremovewatches /a\nls -R -w /a\nremovewatches /a -c\ndeleteall /a";
    let printed = script(&cluster, lines).await;
    let events: Vec<_> =
        printed.lines().filter_map(|line| line.strip_prefix("WatchedEvent state:SyncConnected ")).collect();
    let expected = [
        "type:NodeDataChanged path:/a",
        "type:NodeChildrenChanged path:/a",
        "type:NodeDataChanged path:/a",
        "type:NodeDataChanged path:/a/b",
        "type:NodeDeleted path:/a/b",
    ];
    assert_eq!(events, expected);
}

#[tokio::test]
async fn a_script_fails_when_its_session_expires_or_its_cluster_goes() {
    let mut cluster = rollcall::embedded::Cluster::start(1).await.unwrap();
    let tree = Client::connect(cluster.config()).await.unwrap();
    let servers = cluster.servers();
    let start = async |path: &str| {
        let (input, mut lines) = std::io::pipe().unwrap();
        let shell = Process::spawn_reading(command(&format!("shell --servers {servers}")), input);
        writeln!(lines, "create -e {path}").unwrap();
        shell.says("Created").await;
        (shell, lines, eventually("its node", async || tree.exists(path).await.unwrap()?.ephemeral_owner).await)
    };
    let (shell, _lines, session) = start("/first").await;
    cluster.expire(session).await.unwrap();
    assert_fails(shell, 1, "line 2: the session expired").await;

    let (shell, mut lines, _) = start("/second").await;
    cluster.kill(0).unwrap();
    writeln!(lines, "ls /").unwrap();
    assert_fails(shell, 8, "line 2: no member has held the session").await;
}
