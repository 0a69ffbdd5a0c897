//! Who the members are. It is Raft's own membership, and so is in the log and in every snapshot.

use std::collections::{BTreeMap, BTreeSet};

use openraft::type_config::alias::StoredMembershipOf;
use rollcall_sdk::Duty;
use serde::{Deserialize, Serialize};

use super::types::{LogId, LogIndex, MemberId, NodeId, Seat, Types};
use crate::state::Level;

pub(super) type Seats = BTreeMap<NodeId, Seat>;

/// The members as of one log entry. It is empty on a member that has no log yet.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Membership(pub(super) StoredMembershipOf<Types>);

impl Membership {
    /// Without a log id, so any membership from a log counts as later.
    pub(super) fn of_founders(seats: &Seats) -> Self {
        Membership(StoredMembershipOf::<Types>::new(None, seats.clone().into()))
    }

    /// By rising id.
    pub fn members(&self) -> impl Iterator<Item = (MemberId, &Seat, Duty)> {
        self.0.nodes().filter_map(|(node, seat)| Some((node.member, seat, self.duty(*node)?)))
    }

    /// The highest level of command that every member can apply. No change is accepted that would lower it.
    pub fn level(&self) -> Level {
        self.0.nodes().map(|(_, seat)| seat.level).min().unwrap_or_default()
    }

    pub(super) fn log_id(&self) -> Option<LogId> {
        *self.0.log_id()
    }

    pub(super) fn index(&self) -> Option<LogIndex> {
        self.log_id().map(|id| LogIndex(id.index))
    }

    pub(super) fn node(&self, member: MemberId) -> Option<NodeId> {
        self.0.nodes().map(|(node, _)| *node).find(|node| node.member == member)
    }

    pub(super) fn seat(&self, node: NodeId) -> Option<&Seat> {
        self.0.get_node(&node)
    }

    pub(super) fn seats(&self) -> Seats {
        self.0.nodes().map(|(node, seat)| (*node, seat.clone())).collect()
    }

    pub(super) fn voters(&self) -> BTreeSet<NodeId> {
        self.0.voter_ids().collect()
    }

    pub(super) fn duty(&self, node: NodeId) -> Option<Duty> {
        Some(match self.seat(node)?.observes {
            _ if self.0.voter_ids().any(|voter| voter == node) => Duty::Voter,
            true => Duty::Observer,
            false => Duty::Joining,
        })
    }
}
