//! A client for each protocol.

mod etcd;
mod etcd_messages;
mod native;
mod zookeeper;
mod zookeeper_connection;

use std::time::Duration;

use bytes::Bytes;
pub use etcd::{EtcdConnection, EtcdSession};
pub use zookeeper::ZkSession;

use crate::provider::{Provider, Service, View};
use crate::tap::Tap;

/// The longest that ZooKeeper grants.
const SESSION_TIMEOUT: Duration = Duration::from_secs(40);

/// A session on a connection of its own, to one member. It takes many requests at once, and panics if one fails.
pub trait Session: Sized {
    type Registration;
    type Feed;

    /// None if the member does not serve yet.
    async fn open(address: &str) -> Option<Self>;

    /// A way to the member that counts what it sends.
    async fn tap(address: String) -> Tap {
        Tap::tcp(address).await
    }

    /// Its providers leave with it.
    async fn close(&self);

    /// One write, of a node or key that lasts as long as the session.
    async fn register(&self, provider: &Provider) -> Self::Registration;

    /// One write.
    async fn unregister(&self, provider: &Provider, registration: Self::Registration);

    /// One write, of a node or key that stays.
    async fn create(&self, path: &str, data: &'static [u8]);

    /// As `create`, and it gets through an election as soon as the protocol allows.
    async fn create_despite_election(&mut self, path: &str);

    /// Waits until the member has every write that was acknowledged before.
    async fn sync(&self);

    /// A local read.
    async fn get(&self, path: &str) -> Bytes;

    /// A local read of the children's names. Returns how many came.
    async fn list(&self, directory: &str) -> usize;

    /// Starts to follow a service's providers, and returns the present ones.
    async fn subscribe(&self, service: &Service) -> (Self::Feed, View);

    /// Waits for news, and applies it.
    async fn update(&self, feed: &mut Self::Feed, view: &mut View);
}
