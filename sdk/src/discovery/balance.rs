//! Choosing a provider for a call.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rand::seq::IndexedRandom;

use super::listing::{Listing, Now, effective_weights};
use super::tree::Tree;

/// How [`Subscription::pick`](super::Subscription::pick) chooses. Each passes over providers that are set aside,
/// and over those of weight 0, unless there are no others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Balance {
    /// At random, in proportion to the weights.
    #[default]
    Random,
    /// In a smooth rotation by weight: 5, 1 and 1 give A A B A C A A. Each pick takes a lock.
    RoundRobin,
    /// The one with the fewest calls in flight; at random among equals. While nearly all have a call in
    /// flight, a pick looks at every provider.
    LeastActive,
    /// Of two random choices, the one with fewer calls in flight. Nearly as even as `LeastActive`, at any size.
    TwoChoices,
}

type Weighted<'a> = (&'a Arc<Listing>, i64);

impl Balance {
    pub(super) fn choose<'a>(self, providers: &'a Tree, now: &Now) -> Option<&'a Arc<Listing>> {
        let active = |listing: &Arc<Listing>| listing.active.load(Relaxed);
        match self {
            Balance::Random => random(providers, now),
            Balance::TwoChoices => {
                Some(std::cmp::min_by_key(random(providers, now)?, random(providers, now)?, |one| active(one)))
            }
            // No provider has fewer calls than an idle one, and the first that is drawn is a fair choice among those.
            Balance::LeastActive => {
                let idle = draws(providers, providers.len().div_ceil(4), now).find(|one| active(one) == 0);
                idle.or_else(|| least_active(providers, now))
            }
            Balance::RoundRobin => providers.rotation().next(now),
        }
    }
}

fn least_active<'a>(providers: &'a Tree, now: &Now) -> Option<&'a Arc<Listing>> {
    // Counts are read once, since other threads change them meanwhile.
    let counted = Vec::from_iter(candidates(providers, now).into_iter().map(|one| (one.0.active.load(Relaxed), one)));
    let least = counted.iter().map(|(count, _)| *count).min()?;
    draw(&Vec::from_iter(counted.into_iter().filter(|(count, _)| *count == least).map(|(_, one)| one)))
}

/// It nearly always succeeds long before it would cost as much as a look at every provider.
fn random<'a>(providers: &'a Tree, now: &Now) -> Option<&'a Arc<Listing>> {
    draws(providers, providers.len(), now).next().or_else(|| draw(&candidates(providers, now)))
}

/// The list draws by full weight. Turning down a share of those draws makes up for warm-up and for providers that
/// are set aside.
fn draws<'a>(providers: &'a Tree, attempts: usize, now: &Now) -> impl Iterator<Item = &'a Arc<Listing>> {
    std::iter::from_fn(|| providers.draw()).take(attempts).filter(|listing| {
        let weight = listing.weight(now);
        !listing.is_set_aside(now) && (weight == listing.full_weight || rand::random_ratio(weight, listing.full_weight))
    })
}

fn draw<'a>(candidates: &[Weighted<'a>]) -> Option<&'a Arc<Listing>> {
    candidates.choose_weighted(&mut rand::rng(), |(_, weight)| *weight).ok().map(|(listing, _)| *listing)
}

/// The providers that may be chosen, with weights above 0. It is empty only if the list is.
fn candidates<'a>(providers: &'a Tree, now: &Now) -> Vec<Weighted<'a>> {
    let listings = providers.listings();
    listings.clone().zip(effective_weights(listings, now)).filter(|(_, weight)| *weight > 0).collect()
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
        (0..picks).map(|_| balance.choose(list, &Now::at(NOW)).unwrap().url.host()).collect()
    }

    fn set_aside(listing: &Arc<Listing>) {
        (0..3).for_each(|_| listing.record(false, &Now::at(NOW)));
    }

    #[test]
    fn the_rotation_is_smooth() {
        assert_eq!(hosts(Balance::RoundRobin, &list(&["weight=5", "weight=1", "weight=1"]), 14), "aabacaaaabacaa");
    }

    #[test]
    fn a_long_rotation_is_as_smooth_and_survives_changes() {
        let weights: Vec<i64> = (0..200).map(|place| 1 + place % 3).collect();
        let mut list = Tree::default();
        for (place, weight) in weights.iter().enumerate() {
            list.set(place, Some(Listing::new(format!("http://h:{}/s?weight={weight}", place + 1).parse().unwrap())));
        }
        let mut credits = vec![0; weights.len()];
        for turn in 0..2000 {
            credits.iter_mut().zip(&weights).for_each(|(credit, weight)| *credit += weight);
            let due = (0..weights.len()).min_by_key(|place| -credits[*place]).unwrap();
            credits[due] -= weights.iter().sum::<i64>();
            let port = Balance::RoundRobin.choose(&list, &Now::at(NOW)).unwrap().url.port();
            assert_eq!(port, Some(due as u16 + 1), "turn {turn}");
            if turn % 37 == 0 {
                list.set(weights.len(), None);
            }
        }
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
            assert!(balance.choose(&list(&[]), &Now::at(NOW)).is_none());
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
