use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rollcall_sdk::wire::{self, Read, Request};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use crate::clients::{Dialer, Link};
use crate::support::{Fields, ZkClient};
use crate::{cluster, memory};

const CONNECTIONS: usize = 1200;
const NODE_BYTES: usize = 1_000_000;
/// A member that takes nothing for this long has stopped reading.
const STALL: Duration = Duration::from_secs(1);

/// Half of them stop short of the end of a large request. The others ask for large replies, and read none.
#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs a second loopback address")]
async fn a_client_with_a_thousand_stuck_connections_costs_bounded_memory_and_holds_up_no_other() {
    let (_turn, cluster) = cluster(&[]).await;
    let (honest, data) = (cluster.client_of(0).await, Bytes::from(vec![7; NODE_BYTES]));
    honest.create("/large").data(data.clone()).await.unwrap();
    let (dialer, before) = (Dialer::from([127, 0, 0, 2].into(), &cluster), memory(&cluster));
    let links: Vec<_> =
        stream::iter(0..CONNECTIONS).map(|number| dialer.attach(number % 2, None)).buffered(16).collect().await;

    let unfinished = [&(NODE_BYTES as u32).to_be_bytes(), &data[1..]].concat();
    let native_reads = wire::frame(&Request::Read(Read::Get { path: "/large".into(), watch: false })).repeat(50_000);
    let zookeeper_reads = Fields::get("/large", false).framed().repeat(100);
    let mut links: Vec<_> = links.into_iter().map(|(_, link)| link).collect();
    let floods = links.iter_mut().enumerate().map(async |(number, link)| {
        let (mut writer, reads): (&mut (dyn AsyncWrite + Unpin), _) = match link {
            Link::Native(writer, _) => (writer, &native_reads),
            Link::ZooKeeper(client) => (&mut client.wire, &zookeeper_reads),
        };
        let mut rest = &(if number / 2 % 2 == 0 { &unfinished } else { reads })[..];
        while !rest.is_empty() && timeout(STALL, (&mut writer).write_buf(&mut rest)).await.map(Result::unwrap).is_ok() {
        }
    });
    futures_util::future::join_all(floods).await;

    honest.set("/large", data.clone()).await.unwrap();
    assert_eq!(honest.get("/large").await.unwrap().0, data);
    let mut zookeeper = ZkClient::to(&cluster.nodes[0]).await;
    zookeeper.ok(Fields::create("/another", &data, 0)).await;
    assert!(zookeeper.ok(Fields::get("/another", false)).await.body.len() > NODE_BYTES);

    let grown = memory(&cluster) - before;
    println!("memory grew by {grown} MiB");
    // With no limits, each would cost a megabyte or more.
    assert!(grown < CONNECTIONS as u64 * 2 / 3, "memory grew by {grown} MiB");
    assert!(crate::gauges(&cluster, "connections").await[0] > CONNECTIONS as u64, "they must still be connected");
}
