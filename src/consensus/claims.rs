//! A cluster that calls on this member's id, but knows it by another disk, claims this server. Nothing else tells a
//! wiped founder that lists only itself of the cluster that has grown from it.

use std::time::Duration;

use rollcall_sdk::model::ClusterId;
use tokio::time::{Instant, sleep, timeout};

use super::peers::Peers;
use super::{ConsensusError, Identity};

/// A caller gives up a dead connection or handshake after 2 s, and then dials again.
const REDIAL: Duration = Duration::from_secs(3);
/// In heartbeats: more than an election, or than the pause of a leader that has lost its quorum.
const CALL_INTERVAL: u32 = 20;
/// A claim cannot be checked, so it stops only a cluster that is too young to hold much.
const TRIAL: Duration = Duration::from_secs(600);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// Whether it is about to found a cluster with nobody to ask. One that was restored is meant to found another.
pub(super) fn founds_unasked(identity: &Identity) -> bool {
    let is_alone = identity.peer_address().is_some() && identity.listed.keys().all(|id| *id == identity.member());
    is_alone && identity.record.roster.is_none() && !identity.joins && identity.seed.is_none()
}

/// The first cluster to claim this server.
pub(super) async fn first(peers: &Peers) -> Option<ClusterId> {
    *peers.claim.subscribe().wait_for(Option::is_some).await.ok()?
}

/// Listens for as long as a running cluster may take to call.
pub(super) async fn listen(peers: &Peers, heartbeat: Duration) -> Option<ClusterId> {
    let window = REDIAL + heartbeat * CALL_INTERVAL;
    tracing::info!("founding a cluster in {window:?}, unless one calls on member {}", peers.own.member);
    timeout(window, first(peers)).await.ok()?
}

/// Ends with the claimant if this member is `on_trial` and still alone. Other claims are only reported.
pub(super) async fn heed(peers: &Peers, on_trial: bool) -> Option<ClusterId> {
    let (founded, mut claims) = (Instant::now(), peers.claim.subscribe());
    loop {
        claims.changed().await.ok()?;
        let theirs = (*claims.borrow_and_update())?;
        if on_trial && founded.elapsed() < TRIAL && peers.membership().members().count() == 1 {
            return Some(theirs);
        }
        let (member, own) = (peers.own.member, peers.cluster());
        tracing::warn!(
            "cluster {theirs} seeks its member {member} at this address, but this server is of cluster {own}; if it \
             was wiped, its clients are in the wrong cluster: stop it, empty its directory, and start it with --join"
        );
        sleep(WARNING_INTERVAL).await;
        claims.mark_unchanged();
    }
}

/// Fails at every start once a claim has stopped this member, so that no supervisor brings it back.
pub(super) fn check(identity: &Identity) -> Result<(), ConsensusError> {
    let Some(cluster) = identity.record.claimed_by else { return Ok(()) };
    Err(ConsensusError::Claimed {
        directory: identity.disk.path().into(),
        cluster,
        member: identity.member(),
        address: identity.peer_address().unwrap_or_default().into(),
    })
}
