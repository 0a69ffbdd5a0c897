//! The commands that print a list and exit, and what the other tests of the command line share.

use std::process::Command;

use rollcall_sdk::{Acl, Category, Client, Permissions, Registry, ServiceUrl, dubbo};
use serde_json::{Value, json};

use crate::support::{Cluster, Process, eventually, rollcall};

pub const STOCK: &str = "com.acme.Stock";

/// `rollcall` with these words, split at spaces, and no logs among its messages.
pub fn command(words: &str) -> Command {
    let mut command = rollcall(words.split(' '));
    command.env_remove("ROLLCALL_LOG");
    command
}

pub fn client(cluster: &Cluster, words: &str) -> Command {
    command(&format!("{words} --servers {}", cluster.servers()))
}

/// The standard output of a command that succeeds and has no complaint.
pub async fn output(command: Command) -> String {
    let mut process = Process::spawn(command);
    assert!(process.exit().await.success());
    assert_eq!(process.stderr(), "");
    process.stdout()
}

pub async fn json(command: Command) -> Value {
    serde_json::from_str(&output(command).await).unwrap()
}

/// Stores a URL as another client might, with none of the SDK's checks.
pub async fn plant(client: &Client, url: &str) {
    let url = ServiceUrl::from_node_name(url).unwrap();
    client.create(dubbo::Root::default().node_path(&url, Category::Providers)).parents().await.unwrap();
}

/// A provider whose every field tries to command the terminal, and which has secrets.
pub const HOSTILE: &str = "tri://ops:hunter2@h\x1b[2J:1/evil\x1b]0;title\x07?application=a\r\nb&group=\u{9b}31m\
                           &token=hunter2&version=\u{202e}1";

pub fn assert_harmless(text: &str) {
    assert!(!text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{text:?}");
    assert!(!text.contains("hunter2"), "{text}");
}

#[tokio::test]
async fn listings_show_every_group_and_version_in_tables_and_json() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let disabled = "tri://10.0.0.8:50051/com.acme.Stock?enabled=false&version=2.0.0";
    plant(registry.client(), disabled).await;
    let _eu = registry.provider(STOCK, "10.0.0.7:80").application("stock").group("eu").weight(25).await.unwrap();
    let _consumer = registry.subscribe(STOCK).application("cart").version("2.0.0").await.unwrap();

    assert_eq!(
        output(client(&cluster, "services")).await,
        "SERVICE         PROVIDERS  DISABLED  CONSUMERS  GROUPS  VERSIONS\n\
         com.acme.Stock  2          1         1          eu      2.0.0\n"
    );
    assert_eq!(
        output(client(&cluster, "providers com.acme.Stock")).await,
        "ADDRESS         APPLICATION  GROUP  VERSION  PROTOCOL  WEIGHT  STATE\n\
         10.0.0.7:80     stock        eu     -        http      25      enabled\n\
         10.0.0.8:50051  -            -      2.0.0    tri       100     disabled\n"
    );
    assert_eq!(
        output(client(&cluster, "consumers com.acme.Stock")).await,
        "ADDRESS    APPLICATION  GROUP  VERSION\n127.0.0.1  cart         -      2.0.0\n"
    );
    assert_eq!(
        json(client(&cluster, "services --json")).await,
        json!([{
            "service": STOCK, "providers": 2, "disabled": 1, "consumers": 1, "groups": ["eu"], "versions": ["2.0.0"],
        }])
    );
    assert_eq!(
        json(client(&cluster, "providers com.acme.Stock --json")).await[1],
        json!({
            "service": STOCK, "category": "providers", "address": "10.0.0.8:50051", "protocol": "tri",
            "application": null, "group": null, "version": "2.0.0", "weight": 100, "enabled": false, "url": disabled,
        })
    );
    let consumers = json(client(&cluster, "consumers com.acme.Stock --json")).await;
    assert_eq!((consumers.as_array().unwrap().len(), &consumers[0]["application"]), (1, &json!("cart")));
    assert_eq!(cluster.report(0).await.unwrap().sessions, 1, "each command closed its session");
}

#[tokio::test]
async fn an_empty_list_says_what_to_try() {
    let cluster = Cluster::start(1).await;
    assert!(output(client(&cluster, "services")).await.starts_with("No services yet. Add one with: rollcall register"));
    assert_eq!(
        output(client(&cluster, "providers a.B")).await,
        "a.B has no providers. `rollcall services` lists the names in use.\n"
    );
    for words in ["services --json", "providers a.B --json", "consumers a.B --json"] {
        assert_eq!(output(client(&cluster, words)).await, "[]\n");
    }
}

#[tokio::test]
async fn a_clients_text_stays_text() {
    let cluster = Cluster::start(1).await;
    plant(&cluster.client().await, HOSTILE).await;
    for words in ["services", "providers evil\x1b]0;title\x07"] {
        for format in ["", " --json"] {
            let text = output(client(&cluster, &format!("{words}{format}"))).await;
            assert!(text.contains("�31m") && !text.contains("\\u00"), "{text}");
            assert_harmless(&text);
        }
    }
}

#[tokio::test]
async fn options_go_before_or_after_the_command_and_beat_variables() {
    let cluster = Cluster::start(1).await;
    let owner = Registry::connect(cluster.config().digest("ann", "secret")).await.unwrap();
    let _provider = owner.provider(STOCK, "10.0.0.7:80").await.unwrap();
    let only_ann = Acl::creator(Permissions::ALL);
    owner.client().set_acl(dubbo::Root::default().directory(STOCK, Category::Providers), [only_ann]).await.unwrap();

    let servers = cluster.servers();
    for (words, variables, services) in [
        (format!("--servers {servers} --digest ann:secret services"), [("SERVERS", "a:0"), ("DIGEST", "bob:x")], 1),
        (format!("services --servers={servers} --insecure"), [("INSECURE", "junk"), ("DIGEST", "ann:secret")], 1),
        ("services --digest bob:x".into(), [("SERVERS", &servers), ("DIGEST", "ann:secret")], 0),
    ] {
        let mut command = command(&format!("{words} --json"));
        command.envs(variables.map(|(name, value)| (format!("ROLLCALL_{name}"), value)));
        assert_eq!(json(command).await.as_array().unwrap().len(), services, "{words}");
    }
}

#[tokio::test]
async fn without_a_quorum_lists_are_stale_and_the_status_and_registering_fail() {
    let mut cluster = Cluster::start(3).await;
    plant(&cluster.client_of(0).await, "tri://10.0.0.7:1/a.B").await;
    let members = json(client(&cluster, "cluster status --json")).await;
    let id = rollcall_sdk::cluster_status(cluster.config()).await.unwrap().cluster.to_string();
    for (index, node) in cluster.nodes.iter().enumerate() {
        let shown = ["cluster", "id", "client_address", "peer_address"].map(|field| &members[index][field]);
        assert_eq!(json!(shown), json!([id, index + 1, node.port.address(), node.peer_port.address()]));
    }

    cluster.nodes[1..].iter_mut().for_each(|node| node.kill());
    eventually("the loss of quorum", async || cluster.report(0).await.filter(|report| !report.serving)).await;
    let [mut list, mut status, mut register] = ["providers a.B --json", "cluster status", "register tri://h:1/a.B"]
        .map(|words| Process::spawn(client(&cluster, words)));

    assert!(list.exit().await.success());
    assert_eq!(serde_json::from_str::<Value>(&list.stdout()).unwrap()[0]["address"], "10.0.0.7:1");
    assert_eq!(list.stderr(), "rollcall: stale: out of touch with a quorum, so this is the last known list\n");
    assert!(status.failure().await.starts_with("rollcall: no member is serving: 1 of 3 answered"));
    assert!(status.stdout().starts_with(&format!("Cluster {id}: 0 of 3 serving\n")));
    assert_eq!((status.stdout().matches("unreachable").count(), status.stderr().lines().count()), (2, 1));
    assert!(register.failure().await.contains("it is not in touch with a quorum"));
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let cluster = Cluster::start(1).await;
    for words in ["services", "monitor", "providers a.B --watch --json", "cluster status", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = tokio::process::Command::from(client(&cluster, words));
        let child = command.stdout(writer).stderr(std::process::Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let ended = crate::support::within(words, child.wait_with_output()).await.unwrap();
        assert_eq!((ended.status.code(), String::from_utf8_lossy(&ended.stderr)), (Some(0), "".into()), "{words}");
    }
    assert_eq!(cluster.report(0).await.unwrap().sessions, 0);
}

#[tokio::test]
async fn help_and_the_version_go_to_standard_output() {
    assert_eq!(output(command("--version")).await, format!("rollcall {}\n", env!("CARGO_PKG_VERSION")));
    for (words, present, absent) in [
        ("--help", "--servers <HOST:PORT,...>", "--data-dir"),
        ("serve --help", "ROLLCALL_DATA_DIR", "--servers"),
        ("help serve", "ROLLCALL_DATA_DIR", "--servers"),
        ("cert member --help", "--dir", "--servers"),
        ("register --help", "--session-timeout", "--json"),
    ] {
        let help = output(command(words)).await;
        assert!(help.contains(present) && !help.contains(absent), "{help}");
    }
}

#[test]
fn the_reference_names_every_setting_of_serve() {
    for setting in rollcall::settings::Settings::command().get_arguments() {
        let flag = format!("`--{}", setting.get_long().unwrap());
        assert!(include_str!("../../docs/cli.md").contains(&flag), "docs/cli.md lacks {flag}`");
    }
}
