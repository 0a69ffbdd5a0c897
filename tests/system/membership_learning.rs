//! Clients learn where the other members are.

use rollcall::security::{Role, issue};
use rollcall_sdk::{Client, ClusterChange, Config, ConnectionState};

use crate::cli::command;
use crate::support::*;

/// A client whose list has one server, and that has had time to hear of the rest.
async fn client_knowing(cluster: &Cluster, server: &str) -> Client {
    let config = Config::new(server).connect_timeout(PATIENCE).session_timeout(PATIENCE);
    let client = Client::connect((cluster.configure)(config)).await.unwrap();
    for _ in 0..2 {
        client.sync().await.unwrap();
    }
    client
}

#[tokio::test]
async fn the_clients_of_a_removed_member_spread_over_the_others_unless_they_keep_to_their_list() {
    let mut cluster = Cluster::start(2).await;
    let first = cluster.nodes[0].port.address();
    let clients = futures_util::future::join_all((0..24).map(|_| client_knowing(&cluster, &first))).await;
    let sessions = futures_util::future::join_all(clients.iter().map(session_of)).await;
    let confined = cluster.client_of(0).await;
    let _registration = Process::spawn(command(&format!("register {} --servers {first} --keep-to-list", stock_url(1))));
    let witness = cluster.client_of(1).await;
    eventually("a registration", async || witness.exists(stock_node(1)).await.unwrap()).await;

    let observer = cluster.grow(true, &[]).await;
    assert!(cluster.change(ClusterChange::Remove(1)).await.unwrap());
    cluster.nodes[0].process.as_mut().unwrap().exit().await;
    let mut places = std::collections::BTreeSet::new();
    for (client, session) in clients.iter().zip(sessions) {
        within("a move", client.sync()).await.unwrap();
        assert_eq!(session_of(client).await, session);
        places.insert(cluster.member_of(client).await);
    }
    assert_eq!(places, [1, observer].into());
    until_gone(&witness, &stock_node(1)).await;
    assert_eq!(confined.state(), ConnectionState::Reconnecting);
}

#[tokio::test]
async fn an_advertised_address_that_leads_to_another_cluster_is_not_used_and_the_list_is_not_forgotten() {
    let (mut cluster, mut stranger) = (Cluster::start(3).await, Cluster::plan(1, &[]));
    let relay = Relay::to(cluster.nodes[0].port.address()).await;
    let client = client_knowing(&cluster, &relay.address).await;
    let session = session_of(&client).await;
    cluster.nodes[1..].iter_mut().for_each(Node::kill);
    cluster.nodes[0].stop().await;
    std::mem::swap(&mut cluster.nodes[1].port, &mut stranger.nodes[0].port);
    stranger.start_all().await;
    // Meanwhile the client has several rounds of attempts.
    let timer = stranger.client().await;
    timer.create("/timer").ttl(BRIEF).await.unwrap();
    until_gone(&timer, "/timer").await;
    assert_eq!(client.state(), ConnectionState::Reconnecting);

    cluster.start_all().await;
    within("a return", client.sync()).await.unwrap();
    assert_eq!(session_of(&client).await, session);
}

#[tokio::test]
async fn a_learnt_name_must_be_in_the_members_certificate() {
    // Two members serve on this address, and only the third member's certificate has it.
    let host = "127.0.0.2";
    let (authority, mut cluster) = (Authority::new(), Cluster::plan(3, &[]));
    let named = issue(authority.dir.path(), Role::Member, "named", &[host.into()]).unwrap();
    let (plain, shop) = (authority.issue(Role::Member, "plain"), authority.issue(Role::Client, "shop"));
    for (node, (host, files)) in cluster.nodes.iter_mut().zip([("127.0.0.1", &plain), (host, &plain), (host, &named)]) {
        secure(node, &authority.ca, files);
        let mut serve = rollcall(["serve", "--listen", &format!("{host}:{}", node.port.number), "--data-dir"]);
        serve.arg(node.data_dir()).args(&node.arguments);
        node.process = Some(Process::spawn(serve));
    }
    let ca = authority.ca.clone();
    cluster.configure = Box::new(move |config| holding(config.ca(&ca), &shop));

    let first = cluster.nodes[0].port.address();
    let clients = futures_util::future::join_all((0..12).map(|_| client_knowing(&cluster, &first))).await;
    cluster.nodes[0].stop().await;
    for client in &clients {
        within("a move", client.sync()).await.unwrap();
        assert_eq!(cluster.member_of(client).await, 2);
    }
}
