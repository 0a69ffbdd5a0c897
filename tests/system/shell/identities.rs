//! Adding an identity to a running session.

use rollcall_sdk::{Acl, Client, Error, EventKind, NodeError, Permissions};

use super::script;
use crate::support::{Cluster, PATIENCE, refusal, session_of, within};

#[tokio::test]
async fn the_session_keeps_its_nodes_and_watches_and_takes_the_identity_along() {
    let mut cluster = Cluster::start(3).await;
    let ann = Client::connect(cluster.config().digest("ann", "se:cret")).await.unwrap();
    ann.create("/vault").data("gold").acl([Acl::creator(Permissions::ALL)]).await.unwrap();
    let client = Client::connect(cluster.config().session_timeout(PATIENCE)).await.unwrap();
    let session = session_of(&client).await;
    client.create("/mine").ephemeral().await.unwrap();
    let (_, watch) = client.get("/mine").watch().await.unwrap();
    assert_eq!(refusal(client.get("/vault")).await, NodeError::NoAuth);

    assert!(matches!(client.add_digest("ann", &"x".repeat(600)).await, Err(Error::Config(_))));
    // A repeat does not count against the limit.
    for _ in 0..20 {
        within("the identity", client.add_digest("ann", "se:cret")).await.unwrap();
    }
    assert_eq!(client.get("/vault").await.unwrap().0, "gold");

    let member = cluster.member_of(&client).await;
    cluster.nodes[member].kill();
    within("a write after the move", client.set("/vault", "silver")).await.unwrap();
    assert_eq!(client.set("/mine", "x").await.unwrap().ephemeral_owner, Some(session));
    assert_eq!(within("the watch", watch).await.unwrap().kind, EventKind::DataChanged);
}

#[tokio::test]
async fn addauth_works_as_in_zkcli() {
    let cluster = Cluster::start(1).await;
    let lines = "create /vault gold digest:alice:aYXlLOpEooaV1cRAvUL1fp9Qt7E=:cdrwa\ncreate -e /mine a\nget -w /mine\n\
                 addauth digest alice:secret\nget /vault\nset /mine b\nsetAcl /vault auth::r\ngetAcl /vault";
    let expected = "Created /vault\nCreated /mine\na\ngold\n\
                    WatchedEvent state:SyncConnected type:NodeDataChanged path:/mine\n'digest,'alice:x\n: r\n";
    assert_eq!(script(&cluster, lines).await, expected);
}
