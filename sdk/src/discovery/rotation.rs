//! Smooth weighted round robin. At each turn every provider is credited its weight, and the one with most credit is
//! chosen and pays for all.
//!
//! A look at every provider plans many turns. Credits stay with the providers, so the next list goes on from them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::listing::{Listing, Now, effective_weights};

/// A plan has one turn for this many providers, so it is soon made again with their latest weights.
const PROVIDERS_PER_TURN: usize = 8;

pub(super) struct Rotation {
    providers: Vec<Arc<Listing>>,
    plan: Mutex<Plan>,
}

/// The credits already include its turns.
#[derive(Default)]
struct Plan {
    /// Of each provider; zero for one that is passed over.
    weights: Vec<i64>,
    /// Indices of providers, the next last.
    turns: Vec<usize>,
}

impl Rotation {
    pub fn new<'a>(listings: impl Iterator<Item = &'a Arc<Listing>>) -> Self {
        Rotation { providers: listings.cloned().collect(), plan: Mutex::default() }
    }

    pub fn next(&self, now: &Now) -> Option<&Arc<Listing>> {
        let mut plan = self.plan.lock();
        let usable = std::iter::from_fn(|| plan.turns.pop()).find(|index| !self.providers[*index].is_set_aside(now));
        let index = usable.or_else(|| {
            *plan = self.plan(now);
            self.book(&plan, 1);
            plan.turns.pop()
        });
        self.providers.get(index?)
    }

    fn plan(&self, now: &Now) -> Plan {
        let weights = effective_weights(self.providers.iter(), now);
        // Those of one weight gain alike, so only the first of each can have the turn.
        let mut by_weight = BTreeMap::<_, BinaryHeap<_>>::new();
        for (index, weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0) {
            by_weight.entry(*weight).or_default().push((self.providers[index].credit.load(Relaxed), Reverse(index)));
        }
        let total: i64 = weights.iter().sum();
        let turns = (1..=weights.len().div_ceil(PROVIDERS_PER_TURN) as i64).filter_map(|turn| {
            let (_, equals) = by_weight.iter_mut().max_by_key(|(weight, equals)| {
                equals.peek().map(|(credit, index)| (credit + *weight * turn, *index))
            })?;
            let mut first = equals.peek_mut()?;
            first.0 -= total;
            Some(first.1.0)
        });
        let mut turns: Vec<_> = turns.collect();
        turns.reverse();
        Plan { weights, turns }
    }

    /// Adds the plan's remaining turns to the credits, or with a `sign` of -1 takes them back.
    fn book(&self, Plan { weights, turns }: &Plan, sign: i64) {
        let total: i64 = weights.iter().sum();
        for (listing, weight) in self.providers.iter().zip(weights) {
            listing.credit.fetch_add(sign * weight * turns.len() as i64, Relaxed);
        }
        for index in turns {
            self.providers[*index].credit.fetch_sub(sign * total, Relaxed);
        }
    }
}

impl Drop for Rotation {
    fn drop(&mut self) {
        self.book(&self.plan.lock(), -1);
    }
}
