use std::collections::BTreeMap;
use std::process::Command;

use rollcall_sdk::NodeError;
use rollcall_sdk::recipes::{Configuration, Snapshot};

use crate::shop::example;
use crate::support::*;

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Limits {
    connections: u32,
}

#[tokio::test]
async fn the_last_good_value_stays_and_what_is_wrong_is_reported() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let start = || Configuration::<Limits>::json(&client, "/limits");
    assert_eq!(refusal(start()).await, NodeError::NoNode);
    client.create("/limits").data("{}").await.unwrap();
    assert!(start().await.unwrap_err().to_string().starts_with("\"/limits\": missing field `connections`"));
    client.set("/limits", "\u{feff}{\r\n\"connections\": 1} \r\n").await.unwrap();
    let mut limits = start().await.unwrap();

    for (bad, reason) in [(&br#"{"connections": -1}"#[..], "expected u32"), (b"\xff", "invalid utf-8")] {
        client.set("/limits", bad).await.unwrap();
        let problem = within("a problem", limits.next()).await.unwrap().unwrap_err().to_string();
        assert!(problem.contains(reason) && limits.problem().is_some(), "{problem}");
    }
    client.delete("/limits").await.unwrap();
    assert_eq!(refusal(async { limits.next().await.unwrap() }).await, NodeError::NoNode);
    assert_eq!(*limits.get(), Limits { connections: 1 });

    client.create("/limits").data(r#"{"connections": 2}"#).await.unwrap();
    assert_eq!(within("a value", limits.next()).await.unwrap().unwrap().connections, 2);
    assert!(limits.problem().is_none() && limits.clone().get().connections == 2);
}

#[tokio::test]
async fn a_parser_of_the_users_takes_one_nodes_text_or_a_whole_subtree() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let parse = |tree: &Snapshot| -> serde_json::Result<BTreeMap<String, u32>> {
        tree.children("/quotas").map(|(name, node)| Ok((name.into(), serde_json::from_slice(&node.data)?))).collect()
    };
    let mut quotas = Configuration::of_subtree(&client, "/quotas", parse).await.unwrap();
    assert!(quotas.get().is_empty());
    let (ann, bob) = (client.create("/quotas/ann").data("1").parents(), client.create("/quotas/bob").data("2\r\n"));
    client.multi().then(ann).then(bob).await.unwrap();
    assert_eq!(*quotas.next().await.unwrap().unwrap(), [("ann".into(), 1), ("bob".into(), 2)].into());
    assert_eq!(*Configuration::parsed(&client, "/quotas/bob", str::parse::<u8>).await.unwrap().get(), 2);
}

#[tokio::test]
async fn the_example_follows_good_values_and_names_bad_ones() {
    let mut command = Command::new(example("configuration"));
    let cluster = Cluster::start(1).await;
    command.env_clear().env("ROLLCALL_SERVERS", cluster.servers());
    let (process, client) = (Process::spawn(command), cluster.client().await);
    process.says("up to 10 connections").await;
    client.set("/examples/configuration", "{").await.unwrap();
    process.says("Keeping the last good value").await;
    client.set("/examples/configuration", r#"{"greeting": "Hi", "connections": 3}"#).await.unwrap();
    process.says("\"Hi\", on up to 3 connections").await;
}
