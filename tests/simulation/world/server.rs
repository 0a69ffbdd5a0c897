//! One run of one member.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use rollcall::internals::{
    Consensus, ConsensusError, Identity, Member, MemberId, Profile, Registry, Release, Setup, SharedCore, limits,
};
use rollcall::settings::Settings;
use rollcall::storage::Disk;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::port;
use super::witness::{ObserverWitness, ReplicaWitness};
use crate::clock::{self, Process};
use crate::network::{Host, Port, Socket};

/// Unix milliseconds.
const EPOCH: i64 = 1_800_000_000_000;

#[derive(Clone)]
pub struct Flags {
    pub id: Host,
    pub cluster: Vec<Host>,
    pub joins: bool,
    pub snapshot_after: u64,
}

#[derive(Clone, Default)]
pub struct Handles {
    pub consensus: Arc<OnceLock<Arc<Consensus>>>,
    pub member: Arc<OnceLock<Arc<Member>>>,
    pub stop: CancellationToken,
}

pub struct Server {
    pub handles: Handles,
    main: JoinHandle<Result<(), ConsensusError>>,
    pub process: Process,
}

impl Server {
    pub fn start(flags: Flags, disk: Arc<dyn Disk>) -> Server {
        let (process, handles) = (Process::new(tracing::error_span!("member", id = flags.id)), Handles::default());
        let registry = Arc::<Registry>::default();
        process.runtime.spawn(port::serve(
            Socket::bind(flags.id, Port::Clients),
            handles.member.clone(),
            registry.clone(),
        ));
        let peers = Socket::bind(flags.id, Port::Members);
        Server { main: process.runtime.spawn(run(flags, disk, peers, registry, handles.clone())), handles, process }
    }

    /// None while it runs. A panic has been reported already.
    pub fn exit(&mut self) -> Option<Result<(), ConsensusError>> {
        self.main.is_finished().then(|| (&mut self.main).now_or_never().unwrap().unwrap_or(Ok(())))
    }
}

async fn run(
    flags: Flags,
    disk: Arc<dyn Disk>,
    peers: Socket,
    registry: Arc<Registry>,
    handles: Handles,
) -> Result<(), ConsensusError> {
    let listed = flags.cluster.iter().chain([&flags.id]).map(|id| (MemberId(*id), id.to_string())).collect();
    let core = SharedCore::new(Arc::new(ObserverWitness(registry)));
    let replica = Arc::new(ReplicaWitness { host: flags.id, core: core.clone(), has_started: false.into() });
    let ((questions, asked), skew) = (mpsc::channel(64), rand::random_range(-5000..5000));
    let settings = Settings::default();
    let setup = Setup {
        identity: Identity::open(disk.clone(), Some(MemberId(flags.id)), listed, flags.joins)?,
        network: Some(Arc::new(peers)),
        clock: Arc::new(move || EPOCH + skew + clock::now() as i64),
        replica: replica.clone(),
        questions,
        heartbeat: settings.heartbeat_interval,
        snapshot_after: flags.snapshot_after,
        client_address: flags.id.to_string(),
        level: Release::THIS.level,
    };
    let mut tasks = JoinSet::new();
    let serve = async {
        let consensus = Consensus::start(setup, &mut tasks).await?;
        handles.consensus.get_or_init(|| consensus.clone());
        replica.has_started.store(true, Relaxed);
        let profile = Profile { client_address: flags.id.to_string(), disk, insecure: false, release: Release::THIS };
        let member = Member::new(core, consensus.clone(), limits(&settings), profile);
        tasks.spawn(member.clone().run(asked).map(Ok));
        let slot = handles.member.clone();
        tasks.spawn(async move {
            consensus.seated().await;
            slot.get_or_init(|| member);
            Ok(())
        });
        while let Some(ended) = tasks.join_next().await {
            ended.unwrap()?;
        }
        Ok(())
    };
    handles.stop.run_until_cancelled(serve).await.unwrap_or(Ok::<_, ConsensusError>(()))?;
    if let Some(consensus) = handles.consensus.get() {
        consensus.hand_over().await;
        tasks.shutdown().await;
        consensus.shut_down().await;
    }
    Ok(())
}
