use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use rollcall_sdk::Config;
use tempfile::TempDir;

use super::Error;
use super::running::{Plan, Running};
use crate::server::Reservation;
use crate::settings::Settings;

/// A child that the test's process is spawning holds copies of all its files for a moment, a stopped member's too.
const RESTART_GRACE: Duration = Duration::from_secs(3);

/// One member of a [`Cluster`](super::Cluster). Its addresses and directory stay its own while it is stopped.
pub struct Member {
    /// First, so that the server has gone when its directory is removed.
    pub(super) running: Option<Running>,
    pub(super) settings: Settings,
    pub(super) peer_address: SocketAddr,
    ports: [Reservation; 4],
    _home: TempDir,
}

impl Member {
    pub(super) fn reserve() -> Result<Member, Error> {
        let home = TempDir::with_prefix("rollcall-")?;
        let ports = [Reservation::udp()?, Reservation::udp()?, Reservation::tcp()?, Reservation::tcp()?];
        let [listen, peer_address, zookeeper, http] = ports.each_ref().map(|port| port.address);
        let (data_dir, zk_listen, http_listen) = (home.path().into(), Some(zookeeper), Some(http));
        let settings = Settings { data_dir, listen, zk_listen, http_listen, ..Settings::default() };
        Ok(Member { running: None, settings, peer_address, ports, _home: home })
    }

    pub(super) async fn start(&mut self) -> Result<(), Error> {
        self.start_within(Duration::ZERO).await
    }

    pub(super) async fn restart(&mut self) -> Result<(), Error> {
        self.stop().await?;
        self.start_within(RESTART_GRACE).await
    }

    async fn start_within(&mut self, grace: Duration) -> Result<(), Error> {
        let reserved = self.ports.iter().map(|port| port.address).collect();
        let running = Running::start(Plan { settings: self.settings.clone(), reserved, grace }).await?;
        self.settings = self.running.insert(running).settings().clone();
        Ok(())
    }

    pub(super) async fn stop(&mut self) -> Result<(), Error> {
        let Some(running) = self.running.take() else { return Ok(()) };
        running.stop().await
    }

    /// For a client that uses only this member.
    pub fn config(&self) -> Config {
        Config::new(self.client_address().to_string()).keep_to_list()
    }

    /// The UDP address for the SDK and the command line.
    pub fn client_address(&self) -> SocketAddr {
        self.settings.listen
    }

    /// The TCP address for ZooKeeper clients, unless the settings turned it off.
    pub fn zookeeper_address(&self) -> Option<SocketAddr> {
        self.settings.zk_listen
    }

    /// The TCP address for HTTP, unless the settings turned it off.
    pub fn http_address(&self) -> Option<SocketAddr> {
        self.settings.http_listen
    }

    /// Where its log and snapshots are.
    pub fn data_dir(&self) -> &Path {
        &self.settings.data_dir
    }
}

impl std::fmt::Debug for Member {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let running = self.running.is_some();
        f.debug_struct("Member").field("address", &self.client_address()).field("running", &running).finish()
    }
}
