//! Dubbo's consistent-hash ring, so that Rust and Java consumers send a key to the same provider.

use std::sync::Arc;

use md5::{Digest, Md5};

use super::listing::{Listing, Now};

/// Dubbo's default `hash.nodes` is 160, at four points a digest.
const DIGESTS_PER_PROVIDER: usize = 40;

pub(super) struct Ring {
    providers: Vec<Arc<Listing>>,
    /// Sorted, each with its provider's index.
    points: Vec<(u32, u32)>,
}

impl Ring {
    pub fn new<'a>(listings: impl Iterator<Item = &'a Arc<Listing>>) -> Self {
        let mut providers: Vec<_> = listings.cloned().collect();
        // So that every consumer settles a collision alike.
        providers.sort_by(|a, b| a.url.cmp(&b.url));
        let mut points = Vec::with_capacity(providers.len() * DIGESTS_PER_PROVIDER * 4);
        for (listing, index) in providers.iter().zip(0..) {
            let address = listing.url.address();
            let own = (0..DIGESTS_PER_PROVIDER).flat_map(|number| hashes(format!("{address}{number}").as_bytes()));
            points.extend(own.map(|point| (point, index)));
        }
        points.sort_unstable();
        Ring { providers, points }
    }

    /// The key's owner, or while that is set aside, the one that would own the key without it.
    pub fn owner(&self, key: &[u8], now: &Now) -> Option<&Arc<Listing>> {
        let [hash, ..] = hashes(key);
        let (before, from) = self.points.split_at(self.points.partition_point(|(point, _)| *point < hash));
        let mut clockwise = from.iter().chain(before).filter_map(|(_, index)| self.providers.get(*index as usize));
        let first = clockwise.next()?;
        let is_usable = |listing: &&Arc<Listing>| !listing.is_set_aside(now);
        let has_stand_in = !is_usable(&first) && self.providers.iter().any(|listing| is_usable(&listing));
        has_stand_in.then(|| clockwise.find(is_usable)).flatten().or(Some(first))
    }
}

fn hashes(bytes: &[u8]) -> [u32; 4] {
    let digest = u128::from_le_bytes(Md5::digest(bytes).into());
    [0, 32, 64, 96].map(|shift| (digest >> shift) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn providers() -> Vec<Arc<Listing>> {
        (7..10).map(|host| Listing::new(format!("dubbo://10.0.0.{host}:20880/s").parse().unwrap())).collect()
    }

    fn owners(ring: &Ring) -> String {
        let owner = |key: u32| ring.owner(format!("key-{key}").as_bytes(), &Now::at(0)).unwrap().url.host();
        (0..24).map(|key| &owner(key)["10.0.0.".len()..]).collect()
    }

    #[test]
    fn it_is_dubbos_ring() {
        assert_eq!(hashes(b"10.0.0.7:208800"), [2297659870, 1798071476, 3395858645, 2034179890]);
        // What Dubbo 3.3's own ConsistentHashLoadBalance selects for these keys.
        assert_eq!(owners(&Ring::new(providers().iter())), "887887999787889878898978");
        assert!(Ring::new([].iter()).owner(b"key", &Now::at(0)).is_none());
    }

    #[test]
    fn only_the_keys_of_a_provider_that_is_set_aside_move() {
        let providers = providers();
        let ring = Ring::new(providers.iter());
        let (before, fail) =
            (owners(&ring), |listing: &Arc<Listing>| (0..3).for_each(|_| listing.record(false, &Now::at(0))));
        fail(&providers[0]);
        assert_eq!(owners(&ring), owners(&Ring::new(providers[1..].iter())));
        providers.iter().for_each(fail);
        assert_eq!(owners(&ring), before);
    }
}
