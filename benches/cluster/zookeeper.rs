//! ZooKeeper, as a source to import from.

#[path = "../common/ensemble.rs"]
mod ensemble;

use ensemble::Ensemble;
use tokio::io::BufStream;
use tokio::net::TcpStream;

use crate::support::{Process, ZkClient, eventually};

/// Starts three ZooKeeper servers, and gives `work` their addresses.
pub async fn with_zookeeper(work: impl AsyncFnOnce(&[String])) {
    let ensemble = Ensemble::plan();
    let _processes = [0, 1, 2].map(|member| Process::spawn(ensemble.command(member)));
    work(&[0, 1, 2].map(|member| ensemble.address(member))).await;
}

pub async fn connect(servers: &[String], count: usize) -> Vec<ZkClient> {
    let mut clients = Vec::new();
    for server in servers.iter().cycle().take(count) {
        let attempt = async || {
            let socket = TcpStream::connect(server).await.ok()?;
            socket.set_nodelay(true).unwrap();
            ZkClient::having_seen(0, BufStream::new(socket), 0, &[0; 16]).await
        };
        clients.push(eventually("a session", attempt).await);
    }
    clients
}
