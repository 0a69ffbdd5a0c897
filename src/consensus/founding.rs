//! How a new data directory comes by its cluster: it founds one with the other listed members, or is added to one.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rollcall_sdk::Duty;
use tokio::time::Instant;

use super::ConsensusError;
use super::greeting::Introduction;
use super::identity::{Identity, Roster};
use super::membership::Seats;
use super::peers::Peers;

const RETRY_PAUSE: Duration = Duration::from_millis(50);
const FIRST_REPORT: Duration = Duration::from_secs(1);
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

pub(super) async fn found_or_join(identity: &Identity, peers: &Peers) -> Result<Roster, ConsensusError> {
    if !identity.joins
        && let Some(roster) = found(identity, peers).await?
    {
        return Ok(roster);
    }
    peers.is_joining.store(true, Relaxed);
    say_how_to_add(peers);
    let invitation = *peers.invitation.subscribe().wait_for(Option::is_some).await.map_err(ConsensusError::stopped)?;
    Ok(Roster { cluster: invitation.unwrap_or_default(), seats: Seats::new() })
}

pub(super) fn say_how_to_add(peers: &Peers) {
    let address = peers.seat.address.as_deref().unwrap_or_default();
    tracing::info!("waiting to be added, by `rollcall cluster add {} {address}`", peers.own.member);
}

/// Waits for every listed member. A majority would not do: two wiped disks could then found a second cluster.
/// None if one of them has a cluster that was founded without this disk.
async fn found(identity: &Identity, peers: &Peers) -> Result<Option<Roster>, ConsensusError> {
    let mut next_report = Instant::now() + FIRST_REPORT;
    loop {
        let was_invited = peers.invitation.borrow().is_some();
        let mut seats = Seats::from([(peers.own, peers.seat.clone())]);
        let (mut missing, mut disagreement) = (Vec::new(), None);
        let others = peers.listed.iter().filter(|(member, _)| **member != peers.own.member);
        let mut answers: FuturesUnordered<_> =
            others.map(|(member, address)| async move { (*member, address, peers.introduce(address).await) }).collect();
        while let Some((member, address, answer)) = answers.next().await {
            let mut disagree = |difference| {
                disagreement = Some(ConsensusError::Disagreement { member, address: address.clone(), difference });
            };
            match answer {
                Err(error) => missing.push(format!("member {member} at {address}: {error}")),
                Ok(Introduction { roster: Some(roster), .. }) if roster.seats.contains_key(&peers.own) => {
                    return Ok(Some(roster));
                }
                Ok(other) if other.roster.is_some() => return refuse_if_wiped(identity, &other).map(|()| None),
                Ok(other) if other.is_joining => {
                    missing.push(format!("member {member} at {address}: it waits to join a cluster"));
                }
                Ok(other) if other.node.member != member => disagree(format!("it has --id {}", other.node.member)),
                Ok(other) if other.listed != peers.listed => {
                    let list: Vec<_> = other.listed.iter().map(|(id, address)| format!("{id}={address}")).collect();
                    disagree(format!("it has --cluster {}", list.join(",")));
                }
                Ok(other) if other.seed != identity.seed => {
                    let difference = super::seed::difference(identity.seed.as_deref(), other.seed.as_deref());
                    disagreement = Some(ConsensusError::OtherSeed { member, difference });
                }
                Ok(other) => drop(seats.insert(other.node, other.seat)),
            }
        }
        // Only now, since those who join a cluster need not have the same list.
        match disagreement {
            _ if was_invited => return Ok(None),
            Some(disagreement) => return Err(disagreement),
            None if missing.is_empty() => return Ok(Some(Roster::new(seats))),
            None => {}
        }
        if Instant::now() >= next_report {
            missing.sort();
            tracing::info!("a new cluster needs all its members; waiting for {}", missing.join("; "));
            next_report = Instant::now() + REPORT_INTERVAL;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

/// Fails if the other's cluster has this member's id on another disk.
fn refuse_if_wiped(identity: &Identity, other: &Introduction) -> Result<(), ConsensusError> {
    let Some(roster) = &other.roster else { return Ok(()) };
    let member = identity.member();
    let recorded = match other.applied.log_id() {
        Some(_) => other.applied.node(member).filter(|node| other.applied.duty(*node) != Some(Duty::Joining)),
        None => roster.seats.keys().copied().find(|node| node.member == member),
    };
    let Some(recorded) = recorded.filter(|node| *node != identity.node()) else { return Ok(()) };
    Err(ConsensusError::UnrecordedDisk {
        directory: identity.disk.path().into(),
        cluster: roster.cluster,
        member,
        address: identity.peer_address().unwrap_or_default().into(),
        flag: if other.applied.duty(recorded) == Some(Duty::Observer) { " --observer" } else { "" },
    })
}
