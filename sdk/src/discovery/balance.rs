//! Choosing a provider for a call.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rand::seq::IndexedRandom;

use super::listing::{Listing, Now};
use super::tree::Tree;

/// How [`Subscription::pick`](super::Subscription::pick) chooses. Each passes over providers that are set aside,
/// and over those of weight 0, unless there are no others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Balance {
    /// At random, in proportion to the weights.
    #[default]
    Random,
    /// In a smooth rotation by weight: 5, 1 and 1 give A A B A C A A. Each pick looks at every provider, under a lock.
    RoundRobin,
    /// The one with the fewest calls in flight; at random among equals. Each pick looks at every provider.
    LeastActive,
    /// Of two random choices, the one with fewer calls in flight. Nearly as even as `LeastActive`, at any size.
    TwoChoices,
}

pub(super) struct Balancer {
    balance: Balance,
    rotation: Mutex<()>,
}

type Weighted<'a> = (&'a Arc<Listing>, u64);

impl Balancer {
    pub fn new(balance: Balance) -> Self {
        Balancer { balance, rotation: Mutex::default() }
    }

    pub fn choose<'a>(&self, providers: &'a Tree, now: &Now) -> Option<&'a Arc<Listing>> {
        let active = |listing: &Arc<Listing>| listing.active.load(Relaxed);
        match self.balance {
            Balance::Random => random(providers, now),
            Balance::TwoChoices => {
                Some(std::cmp::min_by_key(random(providers, now)?, random(providers, now)?, |one| active(one)))
            }
            Balance::LeastActive => {
                // Counts are read once, since other threads change them meanwhile.
                let counted: Vec<_> = candidates(providers, now).into_iter().map(|one| (active(one.0), one)).collect();
                let least = counted.iter().map(|(count, _)| *count).min()?;
                draw(&counted.into_iter().filter(|(count, _)| *count == least).map(|(_, one)| one).collect::<Vec<_>>())
            }
            Balance::RoundRobin => {
                let (candidates, _turn) = (candidates(providers, now), self.rotation.lock());
                let credit = |(listing, weight): &&Weighted| {
                    Reverse(listing.credit.fetch_add(*weight as i64, Relaxed) + *weight as i64)
                };
                let (chosen, _) = candidates.iter().min_by_key(credit)?;
                chosen.credit.fetch_sub(candidates.iter().map(|(_, weight)| *weight as i64).sum(), Relaxed);
                Some(chosen)
            }
        }
    }
}

/// The list draws by full weight. Turning down a share of those draws makes up for warm-up and for providers that
/// are set aside, and nearly always succeeds long before it would cost as much as a look at every provider.
fn random<'a>(providers: &'a Tree, now: &Now) -> Option<&'a Arc<Listing>> {
    let accepts = |listing: &&Arc<Listing>| {
        let weight = listing.weight(now);
        !listing.is_set_aside(now) && (weight == listing.full_weight || rand::random_ratio(weight, listing.full_weight))
    };
    let mut draws = std::iter::from_fn(|| providers.draw()).take(providers.len());
    draws.find(accepts).or_else(|| draw(&candidates(providers, now)))
}

fn draw<'a>(candidates: &[Weighted<'a>]) -> Option<&'a Arc<Listing>> {
    candidates.choose_weighted(&mut rand::rng(), |(_, weight)| *weight).ok().map(|(listing, _)| *listing)
}

/// The providers that may be chosen, with weights above 0. It is empty only if the list is.
fn candidates<'a>(providers: &'a Tree, now: &Now) -> Vec<Weighted<'a>> {
    let mut candidates: Vec<_> = providers.listings().map(|listing| (listing, listing.weight(now).into())).collect();
    let mut prefer = |is_wanted: &dyn Fn(&Weighted) -> bool| {
        let wanted: Vec<_> = candidates.iter().copied().filter(is_wanted).collect();
        if !wanted.is_empty() {
            candidates = wanted;
        }
    };
    prefer(&|(listing, _)| !listing.is_set_aside(now));
    prefer(&|(_, weight)| *weight > 0);
    candidates.iter_mut().for_each(|(_, weight)| *weight = (*weight).max(1));
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: [Balance; 4] = [Balance::Random, Balance::RoundRobin, Balance::LeastActive, Balance::TwoChoices];
    const NOW: i64 = 60_000;

    /// The hosts are `a`, `b` and so on.
    fn list(params: &[&str]) -> Tree {
        let mut list = Tree::default();
        for (place, (params, host)) in params.iter().zip('a'..).enumerate() {
            list.set(place, Some(Listing::new(format!("http://{host}:1/s?{params}").parse().unwrap())));
        }
        list
    }

    fn hosts(balance: Balance, list: &Tree, picks: usize) -> String {
        let balancer = Balancer::new(balance);
        (0..picks).map(|_| balancer.choose(list, &Now::at(NOW)).unwrap().url.host()).collect()
    }

    fn set_aside(listing: &Arc<Listing>) {
        (0..3).for_each(|_| listing.record(false, &Now::at(NOW)));
    }

    #[test]
    fn the_rotation_is_smooth() {
        assert_eq!(hosts(Balance::RoundRobin, &list(&["weight=5", "weight=1", "weight=1"]), 14), "aabacaaaabacaa");
    }

    #[test]
    fn all_follow_weights_and_warm_up() {
        for balance in ALL {
            // The first has a tenth of its weight, so a quarter of the picks.
            let picked = hosts(balance, &list(&["timestamp=0", "weight=30", "weight=0"]), 40_000);
            assert!((9000..11_000).contains(&picked.matches('a').count()), "{balance:?}");
            assert!(!picked.contains('c'), "{balance:?}");
        }
    }

    #[test]
    fn all_pass_over_providers_that_are_set_aside_until_none_is_left() {
        for balance in ALL {
            assert!(Balancer::new(balance).choose(&list(&[]), &Now::at(NOW)).is_none());
            let list = list(&["weight=1000", "weight=1", "weight=0"]);
            for (failing, expected) in list.listings().zip(["b", "c"]) {
                set_aside(failing);
                assert_eq!(hosts(balance, &list, 100), expected.repeat(100), "{balance:?}");
            }
            list.listings().for_each(set_aside);
            assert!(hosts(balance, &list, 100).contains('a'), "{balance:?}");
        }
    }

    #[test]
    fn two_of_them_avoid_a_busy_provider() {
        let list = list(&["", ""]);
        list.listings().next().unwrap().active.store(1, Relaxed);
        assert_eq!(hosts(Balance::LeastActive, &list, 100), "b".repeat(100));
        // It is chosen only when both draws are it.
        assert!((9000..11_000).contains(&hosts(Balance::TwoChoices, &list, 40_000).matches('a').count()));
    }
}
