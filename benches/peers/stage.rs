//! A contender's running cluster.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rustix::process::Signal;

use crate::clients::Session;
use crate::contenders::{Contender, MEMBERS};
use crate::provider::Service;
use crate::results::Cpu;
use crate::support::{Process, eventually};
use crate::usage;

/// More would overflow ZooKeeper's queue of connections to accept.
pub const CONNECTING_AT_ONCE: usize = 16;
/// A question to a member that is starting may never be answered.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

pub struct Stage<C> {
    processes: [Option<Process>; MEMBERS],
    /// Dropped after the processes, which use its disks.
    pub contender: C,
    services: Cell<usize>,
}

/// Runs the futures side by side in this task.
pub async fn all<F: Future>(futures: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    // Once tokio's budget for the task ran out, each of the rest would be polled in vain.
    tokio::task::unconstrained(join_all(futures)).await
}

impl<C: Contender> Stage<C> {
    pub async fn start() -> Stage<C> {
        let mut stage = Stage { processes: Default::default(), contender: C::plan(), services: Cell::new(0) };
        stage.start_missing();
        stage.leader().await;
        stage.create("/dubbo", b"").await;
        stage
    }

    pub fn start_missing(&mut self) {
        for (member, process) in self.processes.iter_mut().enumerate() {
            process.get_or_insert_with(|| Process::spawn(self.contender.command(member)));
        }
    }

    pub fn signal(&self, member: usize, signal: Signal) {
        self.processes[member].as_ref().unwrap().signal(signal);
    }

    /// SIGKILL.
    pub fn kill(&mut self, member: usize) {
        self.processes[member] = None;
    }

    /// Waits until the member serves.
    pub async fn leads(&self, member: usize) -> bool {
        let ask = async || tokio::time::timeout(ASK_AGAIN_AFTER, self.contender.leads(member)).await.ok()?;
        eventually("a member to serve", ask).await
    }

    /// Waits until all serve.
    pub async fn leader(&self) -> usize {
        eventually("one leader", async || {
            let leading = all((0..MEMBERS).map(|member| self.leads(member))).await;
            let mut leaders = (0..MEMBERS).filter(|member| leading[*member]);
            leaders.next().filter(|_| leaders.next().is_none())
        })
        .await
    }

    /// Numbers past the last member wrap around.
    pub async fn session(&self, member: usize) -> C::Session {
        let address = self.contender.address(member % MEMBERS);
        eventually("a session", async || C::Session::open(&address).await).await
    }

    pub async fn sessions(&self, members: impl Iterator<Item = usize>) -> Vec<C::Session> {
        stream::iter(members).map(|member| self.session(member)).buffered(CONNECTING_AT_ONCE).collect().await
    }

    pub async fn close(&self, sessions: &[C::Session]) {
        all(sessions.iter().map(Session::close)).await;
    }

    pub async fn create(&self, path: &str, data: &'static [u8]) {
        let session = self.session(0).await;
        session.create(path, data).await;
        session.close().await;
    }

    /// Services that nothing has used yet, with their directories.
    pub async fn new_services(&self, count: usize) -> Vec<Service> {
        let (first, session) = (self.services.replace(self.services.get() + count), self.session(0).await);
        let make = async |number| {
            let name = format!("com.acme.Service{number}");
            let directory = format!("/dubbo/{name}/providers");
            session.create(&format!("/dubbo/{name}"), b"").await;
            session.create(&directory, b"").await;
            Service { name, directory }
        };
        let services = all((first..first + count).map(make)).await;
        session.close().await;
        services
    }

    pub async fn new_service(&self) -> Service {
        self.new_services(1).await.remove(0)
    }

    /// Checks that every member has this many children in the services' directories together.
    pub async fn expect_children(&self, services: &[Service], expected: usize) {
        for member in 0..MEMBERS {
            let (session, mut found) = (self.session(member).await, 0);
            session.sync().await;
            for service in services {
                found += session.list(&service.directory).await;
            }
            assert!(found == expected, "a member lists {found} nodes in place of {expected}");
            session.close().await;
        }
    }

    fn process_ids(&self) -> impl Iterator<Item = u32> {
        self.processes.iter().flatten().map(Process::id)
    }

    /// So far.
    pub fn cpu(&self) -> Cpu {
        Cpu { servers: self.process_ids().map(usage::cpu_seconds).sum(), load: usage::cpu_seconds(std::process::id()) }
    }

    pub fn resident_bytes(&self) -> Vec<f64> {
        self.process_ids().map(usage::resident_bytes).collect()
    }

    pub fn show_last_words(&self) {
        for errors in self.processes.iter().flatten().map(Process::stderr) {
            let lines: Vec<_> = errors.lines().collect();
            lines[lines.len().saturating_sub(5)..].iter().for_each(|line| eprintln!("  a member said: {line}"));
        }
    }
}
