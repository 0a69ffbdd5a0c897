//! A member's own place in its cluster: it takes its seat, keeps that up to date, and stops when it has none.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use openraft::async_runtime::WatchReceiver;
use openraft::{Instant as _, ServerState};
use rollcall_sdk::Duty;

use super::greeting::Purpose;
use super::peers::Peers;
use super::types::{NodeId, Seat};
use super::{Consensus, ConsensusError, Identity, Membership, claims, founding, log_store};

/// In heartbeats: how often a member looks at its standing, and the silence after which it asks the others.
const INTERVAL: u32 = 4;
const SILENCE: u32 = 6;

/// Ends only with a reason for the member to stop.
pub(super) async fn keep(
    consensus: &Consensus,
    mut identity: Identity,
    mut among_own: bool,
    on_trial: bool,
) -> Result<(), ConsensusError> {
    let peers = &*consensus.peers;
    if identity.record.seated_at.is_none() {
        take_seat(consensus, &mut identity).await?;
    }
    peers.is_seated.send_replace(true);
    let watch = async {
        loop {
            tokio::time::sleep(consensus.heartbeat * INTERVAL).await;
            judge(&identity, peers, &peers.applied.borrow())?;
            // A leader sends nothing more to a member that it removes, so silence is the only sign.
            if !among_own || !is_in_touch(consensus) {
                among_own = ask_around(&identity, peers, Asking::Everyone).await?;
            }
        }
    };
    tokio::select! {
        stopped = watch => stopped,
        () = keep_seat_current(consensus) => Ok(()),
        Some(claimant) = claims::heed(peers, on_trial) => {
            identity.update(|record| record.claimed_by = Some(claimant)).await?;
            claims::check(&identity)
        }
    }
}

/// Waits until a member that is being added has all of the log up to its own admission. It goes by the leader's
/// membership, since the log may also hold an earlier admission that was undone.
async fn take_seat(consensus: &Consensus, identity: &mut Identity) -> Result<(), ConsensusError> {
    let peers = &consensus.peers;
    let (mut applied, mut calls) = (peers.applied.subscribe(), peers.called_under.subscribe());
    let index = loop {
        let (membership, called_under) = (applied.borrow_and_update().clone(), *calls.borrow_and_update());
        if membership.seat(peers.own).is_some() && called_under.is_some() && membership.log_id() >= called_under {
            break membership.index();
        }
        let changed = tokio::select! {
            changed = applied.changed() => changed,
            changed = calls.changed() => changed,
        };
        changed.map_err(ConsensusError::stopped)?;
    };
    consensus.applied(index.unwrap_or_default()).await;
    log_store::durably(|done| consensus.log.flush(done)).await.map_err(ConsensusError::Disk)?;
    identity.update(|record| record.seated_at = index).await?;
    tracing::info!("joined cluster {}", peers.cluster());
    Ok(())
}

fn is_in_touch(consensus: &Consensus) -> bool {
    let metrics = consensus.raft.metrics();
    let metrics = metrics.borrow_watched();
    let contact = match metrics.state {
        ServerState::Leader if metrics.membership_config.voter_ids().eq([metrics.id]) => return true,
        ServerState::Leader => metrics.last_quorum_acked,
        _ => metrics.last_leader_contact,
    };
    contact.is_some_and(|contact| contact.elapsed() < consensus.heartbeat * SILENCE)
}

async fn keep_seat_current(consensus: &Consensus) {
    let peers = &*consensus.peers;
    loop {
        let membership = peers.membership();
        let is_recorded = membership.seat(peers.own).is_some_and(|seat| *seat == peers.seat.in_place_of(seat));
        if !is_recorded || !is_in_touch(consensus) {
            // A member that has moved hears from no leader, so it tells every voter, even those beyond its own log.
            let latest = peers.latest_membership();
            join_all(latest.voters().into_iter().map(|voter| restate(consensus, &latest, voter, &peers.seat))).await;
        }
        // Raft lets a voter win an election while its demotion is uncommitted.
        if consensus.followers().is_some() && peers.applied.borrow().duty(peers.own) == Some(Duty::Observer) {
            drop(consensus.pass_lead(&membership, None).await);
        }
        tokio::time::sleep(consensus.heartbeat * INTERVAL).await;
    }
}

async fn restate(consensus: &Consensus, membership: &Membership, voter: NodeId, seat: &Seat) {
    let told = async {
        if voter == consensus.peers.own {
            consensus.record_seat(voter, seat.clone()).await;
        } else {
            drop(consensus.peers.call::<()>(&membership.peer(voter), Purpose::Restate(seat.clone())).await);
        }
    };
    drop(tokio::time::timeout(consensus.patience(), told).await);
}

/// Fails if a membership that is known to be committed leaves no place for this member.
fn judge(identity: &Identity, peers: &Peers, committed: &Membership) -> Result<(), ConsensusError> {
    check_level(peers, committed)?;
    // A leader that calls under a later membership has added this member again.
    let is_current =
        committed.index() > identity.record.seated_at && committed.log_id() >= *peers.called_under.borrow();
    if is_current && committed.seat(peers.own).is_none() {
        return Err(ConsensusError::Removed {
            directory: identity.disk.path().into(),
            cluster: peers.cluster(),
            member: peers.own.member,
            address: peers.seat.address.clone().unwrap_or_default(),
        });
    }
    Ok(())
}

pub(super) fn check_level(peers: &Peers, committed: &Membership) -> Result<(), ConsensusError> {
    let (own, needed) = (peers.seat.level, committed.level());
    if own < needed { Err(ConsensusError::TooOld { own, needed }) } else { Ok(()) }
}

#[derive(PartialEq)]
pub(super) enum Asking {
    UntilMajority,
    Everyone,
}

/// Asks the others once what they know. True if a majority is this cluster, and false if too few answered. It fails
/// if this member was removed, or if a majority are strangers: its directory is then the odd one out.
pub(super) async fn ask_around(identity: &Identity, peers: &Peers, asking: Asking) -> Result<bool, ConsensusError> {
    if identity.record.seated_at.is_none() {
        founding::say_how_to_add(peers);
        return Ok(false);
    }
    let (membership, latest) = (peers.membership(), peers.latest_membership());
    let known = membership.members().chain(latest.members());
    let recorded = known.filter_map(|(id, seat, _)| Some((id, seat.address.as_ref()?)));
    let places: BTreeSet<_> = recorded.chain(peers.listed.iter().map(|(id, address)| (*id, address))).collect();
    let is_alone = membership.members().count() == 1;
    let jury: BTreeSet<_> = match is_alone {
        true => peers.listed.keys().copied().chain([peers.own.member]).collect(),
        false => membership.voters().iter().map(|voter| voter.member).collect(),
    };
    let is_majority = |count: usize| count > jury.len() / 2;
    let (mut own, mut strangers, mut theirs) = (BTreeSet::from([peers.own.member]), BTreeSet::new(), None);
    let others = places.into_iter().filter(|(id, _)| *id != peers.own.member);
    let mut answers: FuturesUnordered<_> = others
        .map(|(id, address)| peers.introduce_to(address, latest.node(id)).map(move |answer| (id, answer)))
        .collect();
    while !(asking == Asking::UntilMajority && is_majority(own.intersection(&jury).count()))
        && let Some((id, answer)) = answers.next().await
    {
        let Ok(other) = answer else { continue };
        match other.roster {
            Some(roster) if roster.cluster == peers.cluster() => {
                judge(identity, peers, &other.applied)?;
                peers.hear_of(other.applied);
                own.insert(id);
            }
            Some(roster) => {
                strangers.insert(id);
                theirs = Some(roster.cluster);
            }
            None => {}
        }
    }
    // Half is not enough: of two voters, this one may have the only good copy.
    let is_odd_one_out = is_majority(strangers.difference(&own).filter(|id| jury.contains(id)).count());
    match theirs.filter(|_| is_odd_one_out) {
        Some(theirs) => {
            Err(ConsensusError::OtherCluster { directory: identity.disk.path().into(), own: peers.cluster(), theirs })
        }
        None => Ok(is_alone || is_majority(own.intersection(&jury).count())),
    }
}
