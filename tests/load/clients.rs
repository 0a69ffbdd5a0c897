//! Bare clients of both protocols. They are cheap, and can vanish without closing their sessions.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use quinn::{ClientConfig, Endpoint, RecvStream, SendStream, TransportConfig};
use rollcall_sdk::model::{Create, NodeKind, Operation, Password, SessionId};
use rollcall_sdk::wire::{self, Answer, FrameReader, Hello, Purpose, Read, Refusal, Request, SessionMessage};
use rollcall_sdk::{Config, Registry, net};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::support::{Cluster, Fields, PATIENCE, ZkClient, eventually};

pub type Key = (SessionId, Password);

/// Small, so that what a client leaves unread stays with the member.
const BUFFER_BYTES: u32 = 64 << 10;

pub struct Dialer {
    source: IpAddr,
    /// A single socket could not keep up with thousands of handshakes.
    endpoints: [Endpoint; 32],
    config: ClientConfig,
    /// Each member's native and ZooKeeper address.
    members: Vec<(String, String)>,
}

pub enum Link {
    Native(SendStream, FrameReader<RecvStream>),
    ZooKeeper(ZkClient),
}

impl Dialer {
    pub fn new(cluster: &Cluster) -> Self {
        Dialer::from(Ipv4Addr::LOCALHOST.into(), cluster)
    }

    pub fn from(source: IpAddr, cluster: &Cluster) -> Self {
        let (mut config, mut transport) =
            (net::client_config(wire::ALPN, None, None).unwrap(), TransportConfig::default());
        transport.receive_window(BUFFER_BYTES.into()).send_window(BUFFER_BYTES.into());
        config.transport_config(Arc::new(transport));
        Dialer {
            source,
            endpoints: std::array::from_fn(|_| {
                net::endpoint((source, 0).into(), net::endpoint_config(), None).unwrap()
            }),
            config,
            members: cluster.nodes.iter().map(|node| (node.port.address(), node.zk_port.address())).collect(),
        }
    }

    /// The number chooses the member and the protocol. It tries until it has an answer, which must not be "expired".
    pub async fn attach(&self, number: usize, resume: Option<Key>) -> (Key, Link) {
        let (native, zookeeper) = &self.members[number / 2 % self.members.len()];
        let mut backoff = Duration::from_millis(100);
        loop {
            let attached = match number % 2 {
                0 => self.attach_natively(native, resume).await,
                _ => attach_to_zookeeper(self.source, zookeeper, resume).await,
            };
            match attached {
                Some(attached) => return attached,
                None => tokio::time::sleep(backoff.mul_f64(rand::random_range(0.5..1.0))).await,
            }
            backoff = (backoff * 4).min(Duration::from_secs(4));
        }
    }

    async fn attach_natively(&self, address: &str, resume: Option<Key>) -> Option<(Key, Link)> {
        let endpoint = &self.endpoints[rand::random_range(0..self.endpoints.len())];
        let connection = net::connect(endpoint, self.config.clone(), address.parse().unwrap(), "localhost");
        let connection = connection.await.ok()?;
        let resume = resume.map(|(session, password)| wire::Resume { session, password, next_write: 0 });
        let purpose = Purpose::Session { timeout_ms: PATIENCE.as_millis() as u32, resume };
        let (mut writer, reader) = connection.open_bi().await.ok()?;
        let hello = Hello { credentials: Vec::new(), purpose };
        writer.write_all(&[wire::frame(&wire::VERSION), wire::frame(&hello)].concat()).await.ok()?;
        let mut reader = FrameReader::new(reader, wire::MAX_REPLY_BYTES);
        let answer: Result<wire::Welcome, _> = reader.next().await.ok()?;
        let welcome = answer.inspect_err(|refusal: &Refusal| assert_eq!(*refusal, Refusal::Unavailable)).ok()?;
        Some(((welcome.session, welcome.password), Link::Native(writer, reader)))
    }

    /// Has the session of a client that has vanished expire soon, by giving it the shortest timeout.
    pub async fn hasten_expiry(&self, (session, password): Key) {
        let hello = Fields::default().int(0).long(0).int(1).long(session.0 as i64).text(password.0).framed();
        eventually("an answer", async || {
            let mut socket = TcpStream::connect(&self.members[0].1).await.ok()?;
            socket.write_all(&hello).await.ok()?;
            socket.read_u32().await.ok()
        })
        .await;
    }
}

async fn attach_to_zookeeper(source: IpAddr, address: &str, resume: Option<Key>) -> Option<(Key, Link)> {
    let (session, password) = resume.unwrap_or((SessionId(0), Password([0; 16])));
    let socket = TcpSocket::new_v4().ok()?;
    socket.set_recv_buffer_size(BUFFER_BYTES).and(socket.set_send_buffer_size(BUFFER_BYTES)).unwrap();
    // Binding takes a port of its own, and there are too few of those for crowds.
    if source != Ipv4Addr::LOCALHOST {
        socket.bind((source, 0).into()).unwrap();
    }
    let zk =
        ZkClient::over(socket.connect(address.parse().unwrap()).await.ok()?, session.0 as i64, &password.0).await?;
    assert_ne!(zk.session, 0, "the session has expired");
    Some(((SessionId(zk.session as u64), Password(zk.password[..].try_into().unwrap())), Link::ZooKeeper(zk)))
}

impl Link {
    /// None if the connection is lost.
    pub async fn ping(&mut self) -> Option<()> {
        match self {
            Link::Native(writer, reader) => {
                wire::send(writer, &Request::Ping).await.ok()?;
                reader.next::<SessionMessage>().await.ok().map(drop)
            }
            Link::ZooKeeper(zk) => {
                zk.wire.write_all(&Fields::op(11).framed()).await.ok()?;
                zk.receive().await.map(drop)
            }
        }
    }

    /// Creates ephemeral nodes, with all requests sent at once.
    pub async fn register(&mut self, paths: &[String], data: &Bytes) {
        let native = |path: &String| {
            let create = Create { data: Some(data.clone()), kind: NodeKind::Ephemeral, ..Create::new(path) };
            Request::Write(vec![Operation::Create(create)])
        };
        self.ask_all(paths, native, |path| Fields::create(path, data, 1)).await;
    }

    pub async fn watch(&mut self, paths: &[String]) {
        let native = |path: &String| Request::Read(Read::AddWatch { path: path.into(), recursive: false });
        self.ask_all(paths, native, |path| Fields::op(106).text(path).int(0)).await;
    }

    async fn ask_all(&mut self, paths: &[String], native: impl Fn(&String) -> Request, zk: impl Fn(&String) -> Fields) {
        match self {
            Link::Native(writer, reader) => {
                writer
                    .write_all(&Vec::from_iter(paths.iter().map(|path| wire::frame(&native(path)))).concat())
                    .await
                    .unwrap();
                for _ in paths {
                    let reply: SessionMessage = reader.next().await.unwrap();
                    assert!(
                        matches!(reply, SessionMessage::Reply(_, Answer::Written(Ok(_)) | Answer::Done)),
                        "{reply:?}"
                    );
                }
            }
            Link::ZooKeeper(client) => {
                client
                    .wire
                    .write_all(&Vec::from_iter(paths.iter().map(|path| zk(path).framed())).concat())
                    .await
                    .unwrap();
                for _ in paths {
                    assert_eq!(client.receive().await.unwrap().error, 0);
                }
            }
        }
    }
}

/// One that drops providers at once even if all expire together, and that a slow machine does not expire.
pub async fn consumer(config: Config) -> Registry {
    Registry::connect(config.protection_time(Duration::ZERO).session_timeout(PATIENCE)).await.unwrap()
}
