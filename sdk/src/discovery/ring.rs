//! Dubbo's consistent-hash ring, so that Rust and Java consumers send a key to the same provider.

use std::sync::Arc;

use md5::{Digest, Md5};
use parking_lot::Mutex;

use super::listing::{Listing, Now};
use crate::dubbo::ServiceUrl;

/// Dubbo's default `hash.nodes` is 160, at four points a digest.
const DIGESTS_PER_PROVIDER: usize = 40;

pub(super) struct Ring {
    providers: Vec<Arc<Listing>>,
    layout: Arc<Layout>,
}

/// It holds no listing, so keeping it holds up no drain.
#[derive(Default)]
struct Layout {
    /// Sorted, so that every consumer settles a collision alike.
    urls: Vec<ServiceUrl>,
    /// Sorted, each with its provider's index.
    points: Vec<(u32, u32)>,
}

/// Those of the ring that was built last, from which the next takes all that it can.
#[derive(Default)]
pub(super) struct LastPoints(Mutex<Arc<Layout>>);

impl Layout {
    fn followed_by(&self, urls: Vec<ServiceUrl>) -> Layout {
        let (mut new_indices, mut added) = (vec![None; self.urls.len()], Vec::new());
        let mut known = self.urls.iter().zip(&mut new_indices).peekable();
        for (url, index) in urls.iter().zip(0..) {
            while known.next_if(|(old, _)| *old < url).is_some() {}
            if let Some((_, new_index)) = known.next_if(|(old, _)| *old == url) {
                *new_index = Some(index);
            } else {
                let address = url.address();
                let own = (0..DIGESTS_PER_PROVIDER).flat_map(|number| hashes(format!("{address}{number}").as_bytes()));
                added.extend(own.map(|point| (point, index)));
            }
        }
        added.sort_unstable();
        let (mut points, mut added) =
            (Vec::with_capacity(urls.len() * DIGESTS_PER_PROVIDER * 4), added.into_iter().peekable());
        for kept in self.points.iter().filter_map(|&(point, old)| Some((point, new_indices[old as usize]?))) {
            while let Some(earlier) = added.next_if(|new| *new < kept) {
                points.push(earlier);
            }
            points.push(kept);
        }
        points.extend(added);
        Layout { urls, points }
    }
}

impl Ring {
    pub fn new<'a>(listings: impl Iterator<Item = &'a Arc<Listing>>, last: &LastPoints) -> Self {
        let mut providers: Vec<_> = listings.cloned().collect();
        providers.sort_by(|a, b| a.url.cmp(&b.url));
        let mut last = last.0.lock();
        *last = Arc::new(last.followed_by(providers.iter().map(|listing| listing.url.clone()).collect()));
        Ring { providers, layout: last.clone() }
    }

    /// The key's owner, or while that is set aside, the one that would own the key without it.
    pub fn owner(&self, key: &[u8], now: &Now) -> Option<&Arc<Listing>> {
        let [hash, ..] = hashes(key);
        let points = &self.layout.points;
        let (before, from) = points.split_at(points.partition_point(|(point, _)| *point < hash));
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

    fn ring(providers: &[Arc<Listing>]) -> Ring {
        Ring::new(providers.iter(), &LastPoints::default())
    }

    #[test]
    fn a_ring_that_follows_another_is_as_one_built_afresh() {
        // Those at one address collide at every point.
        let url = |number| format!("dubbo://10.0.0.{}:1/s?n={number}", number / 2).parse().unwrap();
        let (all, last) = ((0..12).map(|number| Listing::new(url(number))).collect::<Vec<_>>(), LastPoints::default());
        for step in [1, 2, 3, 5, 1, 12, 4] {
            let some: Vec<_> = all.iter().rev().step_by(step).cloned().collect();
            assert_eq!(Ring::new(some.iter(), &last).layout.points, ring(&some).layout.points);
        }
    }

    fn owners(ring: &Ring) -> String {
        let owner = |key: u32| ring.owner(format!("key-{key}").as_bytes(), &Now::at(0)).unwrap().url.host();
        (0..24).map(|key| &owner(key)["10.0.0.".len()..]).collect()
    }

    #[test]
    fn it_is_dubbos_ring() {
        assert_eq!(hashes(b"10.0.0.7:208800"), [2297659870, 1798071476, 3395858645, 2034179890]);
        // What Dubbo 3.3's own ConsistentHashLoadBalance selects for these keys.
        assert_eq!(owners(&ring(&providers())), "887887999787889878898978");
        assert!(ring(&[]).owner(b"key", &Now::at(0)).is_none());
    }

    #[test]
    fn only_the_keys_of_a_provider_that_is_set_aside_move() {
        let providers = providers();
        let whole = ring(&providers);
        let (before, fail) =
            (owners(&whole), |listing: &Arc<Listing>| (0..3).for_each(|_| listing.record(false, &Now::at(0))));
        fail(&providers[0]);
        assert_eq!(owners(&whole), owners(&ring(&providers[1..])));
        providers.iter().for_each(fail);
        assert_eq!(owners(&whole), before);
    }
}
