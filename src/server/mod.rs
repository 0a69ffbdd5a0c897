//! Puts the layers together into one running member.

mod error;
mod full_disk;
mod listeners;
mod sockets;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::sync::mpsc;
use tokio::task::JoinSet;

pub use error::ServerError;
pub(crate) use sockets::Reservation;

use crate::consensus::{Consensus, ConsensusError, Identity, MemberId, Network, QuicNetwork, Setup};
use crate::ports::{self, Backend, Capacity};
use crate::registry::Registry;
use crate::service::{Limits, Member, Profile, SharedCore};
use crate::settings::Settings;
use crate::state::Release;
use crate::storage::OsDisk;
use listeners::Listeners;

/// How long a member goes without word from a leader before it sheds its sessions, unless elections take longer.
const PATIENCE: Duration = Duration::from_secs(2);
const LONG_ROUND: Duration = Duration::from_millis(400);
/// How long a stopping member waits for its goodbyes to be sent.
const FAREWELL: Duration = Duration::from_millis(200);

/// One member, with its data directory locked and its ports bound.
///
/// ```no_run
/// # async fn example() -> Result<(), rollcall::ServerError> {
/// let server = rollcall::Server::bind(rollcall::settings::Settings::default()).await?;
/// println!("listening on {}", server.client_address());
/// server.run(std::future::pending()).await
/// # }
/// ```
pub struct Server {
    settings: Settings,
    identity: Identity,
    listeners: Listeners,
    backend: Arc<Backend>,
    release: Release,
    reserved: Vec<SocketAddr>,
}

impl Server {
    pub async fn bind(settings: Settings) -> Result<Server, ServerError> {
        Server::bind_reserved(settings, &[]).await
    }

    /// `reserved` are the addresses of the caller's [`Reservation`]s.
    pub(crate) async fn bind_reserved(settings: Settings, reserved: &[SocketAddr]) -> Result<Server, ServerError> {
        let listed =
            settings.cluster.iter().flat_map(|list| &list.0).map(|(id, at)| (MemberId(*id), at.clone())).collect();
        let disk = Arc::new(OsDisk::open(&settings.data_dir).map_err(ConsensusError::from)?);
        let identity = Identity::open(disk, settings.id.map(MemberId), listed, settings.join)?;
        let listeners = Listeners::bind(&settings, &identity, reserved).await?;
        let backend = Arc::new(Backend {
            member: OnceLock::new(),
            registry: Arc::<Registry>::default(),
            drain_settle_time: settings.drain_settle_time,
            is_secured: settings.tls_ca.is_some(),
            rations: Default::default(),
        });
        Ok(Server { settings, identity, listeners, backend, release: Release::THIS, reserved: reserved.into() })
    }

    /// Weak, because a member keeps its data directory locked.
    pub(crate) fn backend(&self) -> Weak<Backend> {
        Arc::downgrade(&self.backend)
    }

    pub fn id(&self) -> u64 {
        self.identity.member().0
    }

    /// The UDP address for clients, with the port that was chosen if 0 was asked for.
    pub fn client_address(&self) -> SocketAddr {
        self.listeners.client_address
    }

    /// The TCP address for ZooKeeper clients, unless that port is off.
    pub fn zookeeper_address(&self) -> Option<SocketAddr> {
        self.listeners.zookeeper.as_ref().map(|(address, _)| *address)
    }

    /// The TCP address for HTTP, unless that port is off.
    pub fn http_address(&self) -> Option<SocketAddr> {
        self.listeners.http.as_ref().map(|(address, _)| *address)
    }

    /// The UDP address for other members; none for a server that runs alone.
    pub fn peer_address(&self) -> Option<&str> {
        self.identity.peer_address()
    }

    /// Serves until `stop` completes, and then hands over leadership and sends its clients elsewhere. While its disk is
    /// full it serves nothing, and waits for space.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<(), ServerError> {
        let (listen, zk_listen, http_listen) = (self.client_address(), self.zookeeper_address(), self.http_address());
        let settings = Settings { listen, zk_listen, http_listen, ..self.settings.clone() };
        let (release, reserved) = (self.release, self.reserved.clone());
        let (mut stop, mut was_full) = (std::pin::pin!(stop), false);
        loop {
            match self.run_once(stop.as_mut(), was_full).await {
                Err(ServerError::Consensus(error)) if error.is_disk_full() => {
                    tracing::error!("{error}; this member serves nothing until there is space");
                }
                result => return result,
            }
            was_full = true;
            self = tokio::select! {
                server = full_disk::bind_again(settings.clone(), &reserved) => Server { release, ..server? },
                () = stop.as_mut() => return Ok(()),
            };
        }
    }

    async fn run_once(self, stop: impl Future<Output = ()>, was_full: bool) -> Result<(), ServerError> {
        let Server { settings, identity, mut listeners, backend, release, .. } = self;
        let mut tasks = JoinSet::new();
        spawn(&mut tasks, ports::quic::serve(listeners.clients.clone(), listeners.tls.clone(), backend.clone())?);
        spawn(&mut tasks, listeners.tls.clone().keep_reloading());
        let capacity = Capacity::of_this_process();
        if let Some((address, listener)) = listeners.zookeeper.take() {
            spawn(
                &mut tasks,
                ports::zookeeper::serve(
                    listener,
                    address,
                    capacity.zookeeper,
                    &settings,
                    &listeners.tls,
                    backend.clone(),
                )?,
            );
        }
        if let Some((_, listener)) = listeners.http.take() {
            spawn(&mut tasks, ports::http::serve(listener, capacity.http, &settings, &listeners.tls, backend.clone())?);
        }

        let mut running = None;
        let serve = async {
            // The ports are open meanwhile, so that probes find the process alive and not ready.
            if was_full {
                full_disk::wait_for_room(&identity.disk).await?;
            }
            running = Some(start_member(&settings, identity, &listeners, &backend, release, &mut tasks).await?);
            while let Some(ended) = tasks.join_next().await {
                ended.map_err(|failure| ServerError::Bug(failure.to_string()))??;
            }
            Ok(())
        };
        let result = tokio::select! {
            result = serve => result,
            () = stop => Ok(()),
        };

        if let Some(consensus) = running.as_ref().filter(|_| result.is_ok()) {
            consensus.hand_over().await;
        }
        listeners.close();
        tasks.shutdown().await;
        if let Some(consensus) = running {
            consensus.shut_down().await;
        }
        drop(tokio::time::timeout(FAREWELL, listeners.until_quiet()).await);
        result
    }
}

type Tasks = JoinSet<Result<(), ConsensusError>>;

fn spawn(tasks: &mut Tasks, task: impl Future<Output = ()> + Send + 'static) {
    tasks.spawn(async move {
        task.await;
        Ok(())
    });
}

async fn start_member(
    settings: &Settings,
    identity: Identity,
    listeners: &Listeners,
    backend: &Arc<Backend>,
    release: Release,
    tasks: &mut Tasks,
) -> Result<Arc<Consensus>, ServerError> {
    let core = SharedCore::new(backend.registry.clone());
    let (questions, asked) = mpsc::channel(64);
    let network =
        listeners.peers.clone().map(|endpoint| QuicNetwork::start(endpoint, listeners.tls.clone())).transpose()?;
    let client_address = advertised(settings, &identity, listeners.client_address);
    let disk = identity.disk.clone();
    let setup = Setup {
        identity,
        network: network.map(|network| Arc::new(network) as Arc<dyn Network>),
        clock: Arc::new(|| SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)),
        replica: core.clone(),
        questions,
        heartbeat: settings.heartbeat_interval,
        snapshot_after: settings.snapshot_after,
        client_address: client_address.clone(),
        level: release.level,
    };
    let consensus = Consensus::start(setup, tasks).await?;
    let member = Member::new(
        core,
        consensus.clone(),
        limits(settings),
        Profile { client_address, disk, insecure: settings.insecure, release },
    );
    spawn(tasks, member.clone().run(asked));
    spawn(tasks, backend.registry.clone().let_rules_lapse(member.clone(), settings.rule_lapse_time));
    spawn(tasks, backend.registry.clone().share_calls(member.clone()));
    // Until then a newcomer would show its clients an old or empty registry.
    let (backend, newcomer) = (backend.clone(), consensus.clone());
    spawn(tasks, async move {
        newcomer.seated().await;
        backend.member.get_or_init(|| member);
    });
    Ok(consensus)
}

pub fn limits(settings: &Settings) -> Limits {
    Limits {
        min_session_timeout: settings.min_session_timeout,
        max_session_timeout: settings.max_session_timeout,
        max_tree_size: settings.max_tree_size.try_into().unwrap_or(usize::MAX),
        patience: PATIENCE.max(settings.heartbeat_interval * 30),
        long_round: LONG_ROUND.max(settings.heartbeat_interval * 8),
    }
}

/// Where clients reach this member. One that listens everywhere goes by the name that other members know it by.
fn advertised(settings: &Settings, identity: &Identity, bound: SocketAddr) -> String {
    let known_as = identity.peer_address().map(rollcall_sdk::net::host_of).filter(|_| bound.ip().is_unspecified());
    match settings.advertise.as_deref().or(known_as) {
        Some(host) => crate::host::with_port(host, bound.port()),
        None => bound.to_string(),
    }
}
