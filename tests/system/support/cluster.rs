use std::path::PathBuf;
use std::process::Command;

use rollcall_sdk::{
    Client, ClusterChange, Config, ConnectionState, MemberReport, MemberRole, Registry, change_cluster, cluster_status,
};
use rustix::process::Signal;
use tempfile::TempDir;

use super::{PATIENCE, Port, Process, eventually, rollcall, within};

/// One member: its ports and disk, and its process while it runs.
pub struct Node {
    pub process: Option<Process>,
    pub port: Port,
    pub peer_port: Port,
    pub zk_port: Port,
    pub http_port: Port,
    pub arguments: Vec<String>,
    home: TempDir,
}

impl Node {
    fn plan(arguments: &[&str]) -> Node {
        Node {
            process: None,
            port: Port::reserve(),
            peer_port: Port::reserve(),
            zk_port: Port::reserve(),
            http_port: Port::reserve(),
            arguments: arguments.iter().map(ToString::to_string).collect(),
            home: TempDir::new().unwrap(),
        }
    }

    /// Gives it an id, and a `--cluster` that lists only itself.
    pub fn list_itself(&mut self, id: usize) {
        self.arguments.extend([format!("--id={id}"), format!("--cluster={id}={}", self.peer_port.address())]);
    }

    pub fn data_dir(&self) -> PathBuf {
        self.home.path().join("data")
    }

    pub fn command(&self) -> Command {
        let mut command = rollcall(["serve", "--listen", &self.port.address()]);
        command.env("ROLLCALL_ZK_LISTEN", self.zk_port.address()).env("ROLLCALL_HTTP_LISTEN", self.http_port.address());
        command.arg("--data-dir").arg(self.data_dir()).args(&self.arguments);
        command
    }

    pub fn start(&mut self) -> &mut Process {
        assert!(self.process.is_none(), "it is running");
        self.process.insert(Process::spawn(self.command()))
    }

    pub fn start_with_ulimit(&mut self, flags: &str) {
        let (serve, mut limited) = (self.command(), Command::new("sh"));
        limited.args(["-c", &format!(r#"ulimit {flags} && exec "$@""#), "sh"]);
        limited.arg(serve.get_program()).args(serve.get_args());
        limited.envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
        self.process = Some(Process::spawn(limited));
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// SIGTERM. Returns the process, which has ended well.
    pub async fn stop(&mut self) -> Process {
        let mut process = self.process.take().unwrap();
        process.signal(Signal::TERM);
        assert!(process.exit().await.success());
        process
    }

    pub fn wipe(&mut self) {
        self.kill();
        std::fs::remove_dir_all(self.data_dir()).unwrap();
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().unwrap()
    }
}

/// Real server processes on loopback. `nodes[i]` has the id `i + 1`.
pub struct Cluster {
    pub nodes: Vec<Node>,
    /// Adds what every client needs, such as certificates.
    pub configure: Box<dyn Fn(Config) -> Config + Send + Sync>,
}

impl Cluster {
    /// Members that have not been started.
    pub fn plan(size: usize, arguments: &[&str]) -> Cluster {
        let mut nodes: Vec<_> = (0..size).map(|_| Node::plan(arguments)).collect();
        if size > 1 {
            let list: Vec<_> =
                nodes.iter().zip(1..).map(|(node, id)| format!("{id}={}", node.peer_port.address())).collect();
            for (node, id) in nodes.iter_mut().zip(1..) {
                node.arguments.extend([format!("--id={id}"), format!("--cluster={}", list.join(","))]);
            }
        }
        Cluster { nodes, configure: Box::new(|config| config) }
    }

    /// One more server, not started, that waits to be added. Returns its index.
    pub fn plan_joiner(&mut self, arguments: &[&str]) -> usize {
        let mut node = Node::plan(&[arguments, &["--join"]].concat());
        node.list_itself(self.nodes.len() + 1);
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The change that makes this server a member.
    pub fn addition(&self, index: usize, observer: bool) -> ClusterChange {
        ClusterChange::Add { id: index as u64 + 1, address: self.nodes[index].peer_port.address(), observer }
    }

    pub async fn change(&self, change: ClusterChange) -> rollcall_sdk::Result<bool> {
        within("a change of the cluster", change_cluster(self.config(), change, drop)).await
    }

    /// Starts one more member, adds it, and waits until it serves. Returns its index.
    pub async fn grow(&mut self, observer: bool, arguments: &[&str]) -> usize {
        let index = self.plan_joiner(arguments);
        self.nodes[index].start().says("waiting to be added").await;
        assert!(self.change(self.addition(index, observer)).await.unwrap());
        self.until_serving(index).await;
        index
    }

    pub async fn until_serving(&self, index: usize) {
        eventually("a member to serve", async || self.report(index).await.filter(|report| report.serving)).await;
    }

    pub async fn start(size: usize) -> Cluster {
        Cluster::start_with(size, &[]).await
    }

    pub async fn start_with(size: usize, arguments: &[&str]) -> Cluster {
        let mut cluster = Cluster::plan(size, arguments);
        cluster.start_all().await;
        cluster
    }

    /// Starts every member that is not running, and waits until all serve.
    pub async fn start_all(&mut self) {
        for node in self.nodes.iter_mut().filter(|node| node.process.is_none()) {
            node.start();
        }
        for index in 0..self.nodes.len() {
            self.until_serving(index).await;
        }
    }

    pub fn kill_all(&mut self) {
        self.nodes.iter().flat_map(|node| &node.process).for_each(|process| process.signal(Signal::KILL));
        self.nodes.iter_mut().for_each(Node::kill);
    }

    /// What a member says of itself; none if it does not answer.
    pub async fn report(&self, index: usize) -> Option<MemberReport> {
        let members = cluster_status(self.config_for(index)).await.ok()?.members;
        members.into_iter().find(|member| member.id == index as u64 + 1)?.report
    }

    /// The index of the member that leads and serves.
    pub async fn leader(&self) -> usize {
        eventually("a leader", async || {
            let members = cluster_status(self.config()).await.ok()?.members;
            let leads = |report: &MemberReport| report.role == MemberRole::Leader && report.serving;
            members.iter().find(|member| member.report.as_ref().is_some_and(leads)).map(|leader| leader.id as usize - 1)
        })
        .await
    }

    /// The indexes of all members but one.
    pub fn others(&self, index: usize) -> Vec<usize> {
        (0..self.nodes.len()).filter(|other| *other != index).collect()
    }

    /// The index of the member that holds the client's session.
    pub async fn member_of(&self, client: &Client) -> usize {
        eventually("a connection", async || match client.state() {
            ConnectionState::Connected { server, .. } => {
                self.nodes.iter().position(|node| node.port.number == server.port())
            }
            _ => None,
        })
        .await
    }

    pub fn servers(&self) -> String {
        self.nodes.iter().map(|node| node.port.address()).collect::<Vec<_>>().join(",")
    }

    pub fn config(&self) -> Config {
        (self.configure)(Config::new(self.servers()).connect_timeout(PATIENCE))
    }

    /// For a client that uses only one member.
    pub fn config_for(&self, index: usize) -> Config {
        (self.configure)(Config::new(self.nodes[index].port.address()).keep_to_list().connect_timeout(PATIENCE))
    }

    pub async fn client(&self) -> Client {
        Client::connect(self.config()).await.unwrap()
    }

    pub async fn client_of(&self, index: usize) -> Client {
        Client::connect(self.config_for(index)).await.unwrap()
    }

    /// A client that knows every member, and is connected to this one.
    pub async fn client_starting_on(&self, index: usize) -> Client {
        eventually("a client to choose the member", async || {
            let client = self.client().await;
            (self.member_of(&client).await == index).then_some(client)
        })
        .await
    }

    pub async fn registry(&self) -> Registry {
        self.client().await.into()
    }
}

pub fn resident_mebibytes(node: &Node) -> u64 {
    let listed = std::process::Command::new("ps").args(["-o", "rss=", "-p", &node.process().id().to_string()]).output();
    String::from_utf8(listed.unwrap().stdout).unwrap().trim().parse::<u64>().unwrap() >> 10
}
