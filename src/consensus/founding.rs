//! How members find out, with no step by the operator, that they are one cluster, or that they are not.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use super::identity::{Identity, Roster};
use super::peers::{Introduction, PeerError, Peers, Purpose};
use super::types::Seat;
use super::{ConsensusError, MemberId};

const RETRY_PAUSE: Duration = Duration::from_millis(50);
const FIRST_REPORT: Duration = Duration::from_secs(1);
const REPORT_INTERVAL: Duration = Duration::from_secs(10);
const INTRODUCTION_TIMEOUT: Duration = Duration::from_secs(3);

/// Asks every other member who it is, and yields the answers as they come.
fn introductions(
    peers: &Peers,
) -> FuturesUnordered<impl Future<Output = (MemberId, &str, Result<Introduction, PeerError>)>> {
    let ask = |(member, address)| async move {
        let answer = tokio::time::timeout(INTRODUCTION_TIMEOUT, peers.call(member, Purpose::Introduce)).await;
        (member, address, answer.unwrap_or_else(|elapsed| Err(PeerError::failed(elapsed))))
    };
    peers.others().map(ask).collect()
}

/// Waits for every listed member. A majority would not do: two wiped disks could then found a second cluster.
pub(super) async fn found(identity: &Identity, peers: &Peers) -> Result<Roster, ConsensusError> {
    let (own, disk) = (identity.member(), identity.record.disk);
    let mut next_report = Instant::now() + FIRST_REPORT;
    loop {
        let mut seats = BTreeMap::from([(own, Seat { address: identity.peer_address().map(Into::into), disk })]);
        let mut missing = Vec::new();
        let mut answers = introductions(peers);
        while let Some((member, address, answer)) = answers.next().await {
            let disagreement =
                |difference| ConsensusError::Disagreement { member, address: address.into(), difference };
            match answer {
                Err(error) => missing.push(format!("member {member} at {address}: {error}")),
                Ok(Introduction { roster: Some(roster), .. }) if roster.records(own, disk) => return Ok(roster),
                Ok(Introduction { roster: Some(Roster { cluster, .. }), .. }) => {
                    return Err(ConsensusError::UnrecordedDisk {
                        directory: identity.disk.path().into(),
                        cluster,
                        member: own,
                    });
                }
                Ok(other) if other.member != member => {
                    return Err(disagreement(format!("it has --id {}", other.member)));
                }
                Ok(other) if other.addresses != identity.addresses => {
                    let list: Vec<_> = other.addresses.iter().map(|(id, address)| format!("{id}={address}")).collect();
                    return Err(disagreement(format!("it has --cluster {}", list.join(","))));
                }
                Ok(other) if other.seed != identity.seed => {
                    let difference = super::seed::difference(identity.seed.as_deref(), other.seed.as_deref());
                    return Err(ConsensusError::OtherSeed { member, difference });
                }
                Ok(other) => drop(seats.insert(member, Seat { address: Some(address.into()), disk: other.disk })),
            }
        }
        if missing.is_empty() {
            return Ok(Roster::new(seats));
        }
        if Instant::now() >= next_report {
            missing.sort();
            tracing::info!("a new cluster needs all its members; waiting for {}", missing.join("; "));
            next_report = Instant::now() + REPORT_INTERVAL;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

/// Asks the others once which cluster they are. True if a majority is this one, and false if too few answered. It
/// fails if strangers leave no room for a majority, for then this member's directory is the odd one out.
pub(super) async fn is_among_own(identity: &Identity, peers: &Peers) -> Result<bool, ConsensusError> {
    let size = peers.members().count();
    let (mut own, mut strangers) = (1, 0);
    let mut answers = introductions(peers);
    while own <= size / 2 {
        let Some((_, _, answer)) = answers.next().await else { return Ok(false) };
        match answer.ok().and_then(|introduction| introduction.roster) {
            Some(roster) if roster.cluster == peers.cluster() => own += 1,
            Some(Roster { cluster: theirs, .. }) => {
                strangers += 1;
                if size - strangers <= size / 2 {
                    return Err(ConsensusError::OtherCluster {
                        directory: identity.disk.path().into(),
                        own: peers.cluster(),
                        theirs,
                    });
                }
            }
            None => {}
        }
    }
    Ok(true)
}
