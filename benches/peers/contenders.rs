//! How to run each contender's servers, and which client talks to them.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rollcall_sdk::Registry;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::clients::{EtcdConnection, EtcdSession, Session, ZkSession};
use crate::ensemble::{self, Ensemble};
use crate::support::{Cluster, Port};

pub const MEMBERS: usize = 3;

/// The ports and disks of three members.
pub trait Contender {
    type Session: Session;
    const WARM_UP: Duration = Duration::from_secs(5);

    /// Installs the server if it is missing, and returns its version.
    fn install() -> String {
        env!("CARGO_PKG_VERSION").into()
    }

    fn plan() -> Self;

    fn command(&self, member: usize) -> Command;

    /// Where clients connect.
    fn address(&self, member: usize) -> String;

    /// None if the member does not serve.
    async fn leads(&self, member: usize) -> Option<bool> {
        leads_by_srvr(&self.address(member)).await
    }

    /// An operator's upkeep, between rows and untimed.
    async fn tidy(&self) {}
}

async fn leads_by_srvr(address: &str) -> Option<bool> {
    let (mut socket, mut answer) = (TcpStream::connect(address).await.ok()?, String::new());
    socket.write_all(b"srvr").await.ok()?;
    socket.read_to_string(&mut answer).await.ok()?;
    answer.lines().find_map(|line| line.strip_prefix("Mode: ")).map(|mode| mode == "leader")
}

pub struct ZkPort(Cluster);

impl Contender for ZkPort {
    type Session = ZkSession;

    fn plan() -> ZkPort {
        ZkPort(Cluster::plan(MEMBERS, &[]))
    }

    fn command(&self, member: usize) -> Command {
        self.0.nodes[member].command()
    }

    fn address(&self, member: usize) -> String {
        self.0.nodes[member].zk_port.address()
    }
}

/// The same servers, through their other port.
pub struct Native(ZkPort);

impl Contender for Native {
    type Session = Registry;

    fn plan() -> Native {
        Native(ZkPort::plan())
    }

    fn command(&self, member: usize) -> Command {
        self.0.command(member)
    }

    fn address(&self, member: usize) -> String {
        self.0.0.nodes[member].port.address()
    }

    async fn leads(&self, member: usize) -> Option<bool> {
        self.0.leads(member).await
    }
}

pub struct ZooKeeper(Ensemble);

impl Contender for ZooKeeper {
    type Session = ZkSession;
    const WARM_UP: Duration = Duration::from_secs(40);

    fn install() -> String {
        ensemble::classpath()
            .split_once("/org/apache/zookeeper/zookeeper/")
            .unwrap()
            .1
            .split('/')
            .next()
            .unwrap()
            .into()
    }

    fn plan() -> ZooKeeper {
        ZooKeeper(Ensemble::plan())
    }

    fn command(&self, member: usize) -> Command {
        self.0.command(member)
    }

    fn address(&self, member: usize) -> String {
        self.0.address(member)
    }
}

pub struct Etcd {
    home: TempDir,
    /// For clients and for members.
    ports: [[Port; 2]; MEMBERS],
}

impl Etcd {
    fn version() -> &'static str {
        let mut words = include_str!("etcd-server/go.mod").split_whitespace();
        words.find(|word| *word == "go.etcd.io/etcd/server/v3").and(words.next()).unwrap().trim_start_matches('v')
    }

    fn program() -> String {
        format!("{}/target/peers/etcd-{}", env!("CARGO_MANIFEST_DIR"), Etcd::version())
    }
}

impl Contender for Etcd {
    type Session = EtcdSession;

    fn install() -> String {
        if !Path::new(&Etcd::program()).exists() {
            let mut go = Command::new("go");
            go.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/etcd-server"));
            let building = go.args(["build", "-buildvcs=false", "-o", &Etcd::program()]).status();
            assert!(building.expect("building etcd needs go").success(), "go could not build etcd");
        }
        Etcd::version().into()
    }

    fn plan() -> Etcd {
        Etcd { home: TempDir::new().unwrap(), ports: [(); _].map(|()| [(); _].map(|()| Port::reserve())) }
    }

    fn command(&self, member: usize) -> Command {
        let url = |port: &Port| format!("http://{}", port.address());
        let members: Vec<_> =
            self.ports.iter().zip(0..).map(|([_, port], id)| format!("m{id}={}", url(port))).collect();
        let ([clients, peers], name) = (self.ports[member].each_ref().map(url), format!("m{member}"));
        let mut etcd = Command::new(Etcd::program());
        etcd.args(["--name", &name, "--initial-cluster", &members.join(",")]);
        etcd.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
        etcd.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
        // At the default level it would spend time on logging each slow request.
        etcd.args(["--quota-backend-bytes", &(8u64 << 30).to_string(), "--log-level", "error"]);
        etcd.arg("--data-dir").arg(self.home.path().join(name));
        etcd
    }

    fn address(&self, member: usize) -> String {
        self.ports[member][0].address()
    }

    async fn leads(&self, member: usize) -> Option<bool> {
        EtcdConnection::open(&self.address(member)).await?.leads().await
    }

    async fn tidy(&self) {
        EtcdConnection::open(&self.address(0)).await.expect("a member is down").compact().await;
    }
}
