//! The client of both ZooKeeper and Rollcall's ZooKeeper port.

use bytes::{Buf, Bytes};

use super::Session;
use super::zookeeper_connection::Connection;
use crate::provider::{Mark, Provider, Service, View};
use crate::support::{Fields, eventually};

const SYNC: i32 = 9;
const CLOSE: i32 = -11;
const PERSISTENT: i32 = 0;
const EPHEMERAL: i32 = 1;
const NODE_EXISTS: i32 = -110;

pub struct ZkSession {
    address: String,
    connection: Connection,
}

impl ZkSession {
    async fn ok(&self, request: Fields) -> Bytes {
        let reply = self.connection.call(request).await.expect("the connection was lost");
        assert!(reply.error == 0, "a request failed with error {}", reply.error);
        reply.body
    }

    async fn watch(&self, directory: &str) -> View {
        names(&self.ok(Fields::children(directory, true)).await).map(Mark::of_node).collect()
    }
}

fn names(mut list: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..list.get_i32()).map(move |_| {
        let length = list.get_u32() as usize;
        list.split_off(..length).expect("a list is cut short")
    })
}

impl Session for ZkSession {
    type Registration = ();
    /// The directory.
    type Feed = String;

    async fn open(address: &str) -> Option<ZkSession> {
        Some(ZkSession { address: address.into(), connection: Connection::open(address, 0, &[0; 16]).await? })
    }

    async fn close(&self) {
        self.ok(Fields::op(CLOSE)).await;
    }

    async fn register(&self, provider: &Provider) {
        self.ok(Fields::create(&provider.path, b"", EPHEMERAL)).await;
    }

    async fn unregister(&self, provider: &Provider, (): ()) {
        self.ok(Fields::delete(&provider.path)).await;
    }

    async fn create(&self, path: &str, data: &'static [u8]) {
        self.ok(Fields::create(path, data, PERSISTENT)).await;
    }

    /// ZooKeeper hangs up during an election. This tries again every 10 ms, where Java's client waits up to a second.
    async fn create_despite_election(&mut self, path: &str) {
        let mut is_repeat = false;
        loop {
            if let Some(reply) = self.connection.call(Fields::create(path, b"", PERSISTENT)).await {
                let error = reply.error;
                return assert!(error == 0 || (is_repeat && error == NODE_EXISTS), "a write failed with error {error}");
            }
            let resume =
                async || Connection::open(&self.address, self.connection.session, &self.connection.password).await;
            self.connection = eventually("the session to resume", resume).await;
            is_repeat = true;
        }
    }

    async fn sync(&self) {
        self.ok(Fields::op(SYNC).text("/")).await;
    }

    async fn get(&self, path: &str) -> Bytes {
        let mut body = self.ok(Fields::get(path, false)).await;
        let length = body.get_u32() as usize;
        body.slice(..length)
    }

    async fn list(&self, directory: &str) -> usize {
        names(&self.ok(Fields::children(directory, false)).await).count()
    }

    async fn subscribe(&self, service: &Service) -> (String, View) {
        (service.directory.clone(), self.watch(&service.directory).await)
    }

    async fn update(&self, directory: &mut String, view: &mut View) {
        self.connection.events.notified().await;
        *view = self.watch(directory).await;
    }
}
