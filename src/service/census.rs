//! Counts what each address holds of something scarce, so that no one address can take it all.
//!
//! A whole fleet may come from one address, through NAT or a balancer, so there is no small limit for each. Instead
//! the last eighth is kept for addresses that hold little.

use std::net::IpAddr;
use std::sync::Arc;

use ahash::AHashMap;
use parking_lot::Mutex;

/// An address that holds fewer places than this may draw on the last eighth.
const FEW_PLACES: usize = 64;

#[derive(Clone, Default)]
pub struct Census(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    total: usize,
    by_address: AHashMap<IpAddr, usize>,
}

/// Counts until it is dropped.
pub struct Place {
    census: Census,
    address: IpAddr,
    count: usize,
}

impl Census {
    pub fn has_room(&self, capacity: usize, address: IpAddr) -> bool {
        let counts = self.0.lock();
        let holds_few = counts.by_address.get(&address.to_canonical()).is_none_or(|held| *held < FEW_PLACES);
        counts.total < if holds_few { capacity } else { capacity - capacity / 8 }
    }

    /// Whether or not there is room.
    pub fn enter(&self, address: IpAddr) -> Place {
        self.enter_as(1, address)
    }

    fn enter_as(&self, count: usize, address: IpAddr) -> Place {
        let (mut counts, address) = (self.0.lock(), address.to_canonical());
        counts.total += count;
        *counts.by_address.entry(address).or_default() += count;
        Place { census: self.clone(), address, count }
    }

    pub fn admit(&self, capacity: usize, address: IpAddr) -> Option<Place> {
        self.admit_as(1, capacity, address)
    }

    /// For something that takes `count` places, if there is room for the first.
    pub fn admit_as(&self, count: usize, capacity: usize, address: IpAddr) -> Option<Place> {
        self.has_room(capacity, address).then(|| self.enter_as(count, address))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut counts = self.census.0.lock();
        counts.total -= self.count;
        if *counts.by_address.entry(self.address).and_modify(|held| *held -= self.count).or_default() == 0 {
            counts.by_address.remove(&self.address);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_leaves_room_for_others() {
        let census = Census::default();
        let fill = |host| std::iter::from_fn(|| census.admit(800, [127, 0, 0, host].into())).collect::<Vec<_>>();
        let held = [1, 2, 3, 4].map(fill);
        assert_eq!(held.each_ref().map(Vec::len), [700, FEW_PLACES, 100 - FEW_PLACES, 0]);
        drop(held);
        assert!(census.0.lock().by_address.is_empty());
        assert_eq!(fill(4).len(), 700);
    }
}
