//! The members that a client has heard of, beyond its own list.

use std::net::SocketAddr;
use std::time::Duration;

use parking_lot::Mutex;
use rand::seq::SliceRandom;

use super::Link;
use crate::model::ClusterId;
use crate::wire::{Advertised, Purpose};
use crate::{ConnectError, net};

/// How long the learnt members have to themselves when load is spread. It is all that a move loses if they are out
/// of reach, and too little for those at a distant site.
const LEAD_TO_SPREAD: Duration = Duration::from_millis(50);
/// The same, when every listed server has been reached in vain.
const LEAD_TO_ESCAPE: Duration = Duration::from_millis(400);

#[derive(Clone, Default)]
pub(super) struct Learnt {
    cluster: ClusterId,
    pub servers: Vec<String>,
    /// They were named by a member on loopback, so their own loopback may be this machine's.
    is_local: bool,
}

impl Learnt {
    fn from(Advertised { cluster, mut addresses }: Advertised, teacher: SocketAddr, listed: &[String]) -> Self {
        addresses.retain(|address| !listed.contains(address));
        Learnt { cluster, servers: addresses, is_local: net::is_loopback(teacher) }
    }

    pub fn may_dial(&self, address: SocketAddr) -> bool {
        !address.ip().to_canonical().is_unspecified() && (self.is_local || !net::is_loopback(address))
    }

    /// From behind NAT or a forwarded port, an advertised address may be that of another cluster altogether.
    pub async fn verify(&self, link: Link) -> Result<Link, ConnectError> {
        let theirs = link.open::<Advertised>(Purpose::Members).await??.answer.cluster;
        if theirs == self.cluster { Ok(link) } else { Err(ConnectError::lost("it belongs to another cluster")) }
    }
}

#[derive(Default)]
pub(super) struct Learning {
    learnt: Mutex<Learnt>,
    /// Connections since the last one on which a session was granted.
    pub links_in_vain: usize,
    /// The learnt members had a lead, and were not reached.
    pub has_wasted_lead: bool,
}

impl Learning {
    /// Takes the member's first list, and with `keep_on` its later ones too.
    pub async fn listen(&self, link: &Link, listed: &[String], keep_on: bool) -> Option<()> {
        let mut opened = link.open(Purpose::Members).await.ok()?.ok()?;
        let mut advertised = opened.answer;
        loop {
            *self.learnt.lock() = Learnt::from(advertised, link.address(), listed);
            keep_on.then_some(())?;
            advertised = opened.reader.next().await.ok()?;
        }
    }

    /// In random order, but with the one last used at the end.
    pub fn candidates(&self, last_used: Option<&str>) -> Learnt {
        let mut learnt = self.learnt.lock().clone();
        learnt.servers.shuffle(&mut rand::rng());
        learnt.servers.sort_by_key(|server| Some(server.as_str()) == last_used);
        learnt
    }

    /// For how long the learnt members are tried before the listed ones; none if the listed ones go first.
    pub fn lead(&self, listed: usize, learnt: usize) -> Option<Duration> {
        match self.links_in_vain {
            0 => (!self.has_wasted_lead && rand::random_range(0..listed + learnt) < learnt).then_some(LEAD_TO_SPREAD),
            in_vain => (in_vain % (listed + 1) == listed).then_some(LEAD_TO_ESCAPE),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_believed_only_from_loopback_and_an_unspecified_address_never() {
        let [remote, local, nowhere] = ["192.0.2.1:1", "127.0.0.1:1", "0.0.0.0:1"].map(|text| text.parse().unwrap());
        for (teacher, expected) in [(remote, [true, false, false]), (local, [true, true, false])] {
            let learnt = Learnt::from(Advertised { cluster: ClusterId(1), addresses: Vec::new() }, teacher, &[]);
            assert_eq!([remote, local, nowhere].map(|address| learnt.may_dial(address)), expected);
        }
    }
}
