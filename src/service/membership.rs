//! Who the members are, for the layers above.

use futures_util::{Stream, stream};
use rollcall_sdk::wire::Advertised;
use rollcall_sdk::{ClusterChange, Duty};

use super::Member;
use crate::consensus::{Changing, MemberId};

impl Member {
    /// Every member's address for other members, and its duty; none for a server that runs alone.
    pub fn peers(&self) -> Vec<(MemberId, String, Duty)> {
        let membership = self.consensus.membership();
        membership.members().filter_map(|(id, seat, duty)| Some((id, seat.address.clone()?, duty))).collect()
    }

    /// All that may have clients, whether or not they vote.
    pub fn members(&self) -> Vec<MemberId> {
        self.consensus.membership().members().map(|(id, ..)| id).collect()
    }

    pub fn is_alone(&self) -> bool {
        self.members().len() == 1
    }

    /// Where clients reach the members: now, and after each change of membership.
    pub fn advertised(&self) -> impl Stream<Item = Advertised> + use<> {
        let (cluster, mut memberships) = (self.cluster(), self.consensus.applied_membership());
        memberships.mark_changed();
        stream::unfold(memberships, move |mut memberships| async move {
            memberships.changed().await.ok()?;
            let membership = memberships.borrow_and_update().clone();
            let settled = membership.members().filter(|(.., duty)| *duty != Duty::Joining);
            let addresses = settled.map(|(_, seat, _)| seat.client_address.clone()).collect();
            Some((Advertised { cluster, addresses }, memberships))
        })
    }

    /// Whether the caller may ask for it is for the port to say.
    pub fn change_cluster(&self, change: ClusterChange) -> Changing<'_> {
        self.consensus.change(change)
    }
}
