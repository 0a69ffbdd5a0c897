//! A client of etcd, in which a session is a lease and a directory is a prefix.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, FuturesUnordered};
use futures_util::{StreamExt, future};
use prost::Message;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Streaming};
use tonic_prost::ProstCodec;

use super::Session;
use super::etcd_messages::*;
use crate::provider::{Mark, Provider, Service, View};

/// Longer than any row, which spares etcd the keep-alives.
const LEASE_SECONDS: i64 = 3600;
const NO_LEASE: i64 = 0;
const REPEAT_AFTER: Duration = Duration::from_millis(20);

pub struct EtcdConnection(Channel);

impl EtcdConnection {
    pub async fn open(address: &str) -> Option<EtcdConnection> {
        Endpoint::from_shared(format!("http://{address}")).unwrap().connect().await.ok().map(EtcdConnection)
    }

    async fn ready(&self) -> tonic::Result<Grpc<Channel>> {
        let mut grpc = Grpc::new(self.0.clone());
        grpc.ready().await.map_err(|error| tonic::Status::from_error(error.into()))?;
        Ok(grpc)
    }

    async fn call<Q, A>(&self, method: &'static str, request: impl Fn() -> Q) -> tonic::Result<A>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        loop {
            let method = PathAndQuery::from_static(method);
            match self.ready().await?.unary(Request::new(request()), method, ProstCodec::default()).await {
                // A member that has fallen behind asks its clients to wait.
                Err(status) if status.code() == Code::ResourceExhausted && status.message().contains("too many") => {
                    tokio::time::sleep(REPEAT_AFTER).await;
                }
                answer => return answer.map(tonic::Response::into_inner),
            }
        }
    }

    /// None while it knows no leader.
    pub async fn leads(&self) -> Option<bool> {
        let status: Status = self.call("/etcdserverpb.Maintenance/Status", || ()).await.ok()?;
        (status.leader != 0).then_some(status.leader == status.header?.member_id)
    }

    /// Drops all history, and waits until that is done.
    pub async fn compact(&self) {
        let revision = self.latest_revision().await;
        self.call::<_, ()>("/etcdserverpb.KV/Compact", || Compact { revision, physical: true }).await.unwrap();
    }

    async fn latest_revision(&self) -> i64 {
        self.range(|| Range { key: bytes("/"), ..Range::default() }).await.header.unwrap().revision
    }

    async fn range(&self, request: impl Fn() -> Range) -> Found {
        self.call("/etcdserverpb.KV/Range", request).await.unwrap()
    }

    async fn keys(&self, directory: &str) -> Found {
        let (key, end) = bounds(directory);
        self.range(|| Range { key: key.clone(), end: end.clone(), serializable: true, keys_only: true }).await
    }

    async fn put(&self, key: &str, value: &'static [u8], lease: i64) -> tonic::Result<()> {
        self.call("/etcdserverpb.KV/Put", || Put { key: bytes(key), value: value.into(), lease }).await
    }
}

fn bytes(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

/// `0` follows `/`.
fn bounds(directory: &str) -> (Bytes, Bytes) {
    (format!("{directory}/").into(), format!("{directory}0").into())
}

pub struct EtcdSession {
    connection: EtcdConnection,
    lease: i64,
}

impl Session for EtcdSession {
    type Registration = ();
    type Feed = Streaming<Watched>;

    async fn open(address: &str) -> Option<EtcdSession> {
        let connection = EtcdConnection::open(address).await?;
        let grant = connection.call("/etcdserverpb.Lease/LeaseGrant", || Grant { seconds: LEASE_SECONDS });
        let Granted { lease } = grant.await.ok()?;
        Some(EtcdSession { connection, lease })
    }

    async fn close(&self) {
        let revoke = || Revoke { lease: self.lease };
        self.connection.call::<_, ()>("/etcdserverpb.Lease/LeaseRevoke", revoke).await.unwrap();
    }

    async fn register(&self, provider: &Provider) {
        self.connection.put(&provider.path, b"", self.lease).await.unwrap();
    }

    async fn unregister(&self, provider: &Provider, (): ()) {
        let delete = || Delete { key: bytes(&provider.path) };
        let Deleted { count } = self.connection.call("/etcdserverpb.KV/DeleteRange", delete).await.unwrap();
        assert!(count == 1, "a registered key was missing");
    }

    async fn create(&self, path: &str, data: &'static [u8]) {
        self.connection.put(path, data, NO_LEASE).await.unwrap();
    }

    /// A write that went to the lost leader fails only after 7 s, so this repeats it meanwhile.
    async fn create_despite_election(&mut self, path: &str) {
        let mut attempts = FuturesUnordered::new();
        loop {
            attempts.push(self.connection.put(path, b"", NO_LEASE));
            let mut successes = (&mut attempts).filter(|outcome| future::ready(outcome.is_ok()));
            tokio::select! {
                Some(_) = successes.next() => return,
                () = tokio::time::sleep(REPEAT_AFTER) => {}
            }
        }
    }

    async fn sync(&self) {
        self.connection.latest_revision().await;
    }

    async fn get(&self, path: &str) -> Bytes {
        let mut found =
            self.connection.range(|| Range { key: bytes(path), serializable: true, ..Range::default() }).await;
        found.pairs.pop().expect("a key is missing").value
    }

    async fn list(&self, directory: &str) -> usize {
        self.connection.keys(directory).await.pairs.len()
    }

    async fn subscribe(&self, service: &Service) -> (Self::Feed, View) {
        let (found, (key, end)) = (self.connection.keys(&service.directory).await, bounds(&service.directory));
        let create = Some(CreateWatch { key, end, from_revision: found.header.unwrap().revision + 1 });
        let requests = Request::new(stream::iter([Watch { create }]).chain(stream::pending()));
        let (mut grpc, method) = (self.connection.ready().await.unwrap(), "/etcdserverpb.Watch/Watch");
        let watching = grpc.streaming(requests, PathAndQuery::from_static(method), ProstCodec::default());
        let mut feed = watching.await.unwrap().into_inner();
        assert!(next(&mut feed).await.created, "a watch was not confirmed");
        (feed, found.pairs.iter().map(|pair| Mark::of_node(&pair.key)).collect())
    }

    async fn update(&self, feed: &mut Self::Feed, view: &mut View) {
        for event in next(feed).await.events {
            let mark = Mark::of_node(&event.pair.unwrap().key);
            if event.is_deletion { view.remove(mark) } else { view.add(mark) }
        }
    }
}

async fn next(feed: &mut Streaming<Watched>) -> Watched {
    feed.message().await.unwrap().filter(|news| !news.canceled).expect("a watch ended")
}
