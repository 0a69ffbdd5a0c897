//! What one subscription knows of one provider: its calls, its health, and when nothing can call it any more.

use std::cell::OnceCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::dubbo::ServiceUrl;
use crate::wire::EntryId;

const DEFAULT_WARM_UP_MS: i64 = 600_000;
const FAILURES_TO_SET_ASIDE: u32 = 3;
/// Longer than the default session timeout, so that a crashed provider has expired before it is tried again.
const SET_ASIDE_MS: i64 = 10_000;

/// Unix milliseconds, read at most once and only if needed, since a clock costs as much as the rest of a pick.
#[derive(Default)]
pub(super) struct Now(OnceCell<i64>);

impl Now {
    pub fn millis(&self) -> i64 {
        *self.0.get_or_init(|| SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
    }

    #[cfg(test)]
    pub fn at(millis: i64) -> Self {
        Now(millis.into())
    }
}

/// Every list that has the provider, and every pick of it, holds this.
pub(super) struct Listing {
    pub url: ServiceUrl,
    pub full_weight: u32,
    /// Its start time and its warm-up period, if it names a start time.
    warm_up: Option<(i64, i64)>,
    is_warm: AtomicBool,
    /// Picks that are held.
    pub active: AtomicU32,
    /// Its counter in the smooth rotation.
    pub credit: AtomicI64,
    failures_in_a_row: AtomicU32,
    failed_at: AtomicI64,
    last_use: OnceLock<DropGuard>,
    address_hash: OnceLock<EntryId>,
}

impl Listing {
    pub fn new(url: ServiceUrl) -> Arc<Self> {
        let number = |key| url.param(key)?.parse::<i64>().ok();
        let warm_up = number("timestamp").map(|started| (started, number("warmup").unwrap_or(DEFAULT_WARM_UP_MS)));
        let (is_warm, active, credit, failures_in_a_row, failed_at, last_use) = Default::default();
        let (full_weight, address_hash) = (url.weight(), OnceLock::new());
        Arc::new(Listing {
            url,
            full_weight,
            warm_up,
            is_warm,
            active,
            credit,
            failures_in_a_row,
            failed_at,
            last_use,
            address_hash,
        })
    }

    pub fn address_hash(&self) -> EntryId {
        *self.address_hash.get_or_init(|| EntryId::of(&self.url.address()))
    }

    /// Its weight, which by Dubbo's formula rises from 1 over its warm-up period.
    pub fn weight(&self, now: &Now) -> u32 {
        let warming = self.warm_up.filter(|_| self.full_weight > 0 && !self.is_warm.load(Relaxed));
        let Some((started, period)) = warming else { return self.full_weight };
        let uptime = now.millis().saturating_sub(started);
        if uptime >= period {
            self.is_warm.store(true, Relaxed);
            return self.full_weight;
        }
        ((uptime as f32 / (period as f32 / self.full_weight as f32)) as u32).clamp(1, self.full_weight)
    }

    pub fn is_set_aside(&self, now: &Now) -> bool {
        self.failures_in_a_row.load(Relaxed) >= FAILURES_TO_SET_ASIDE
            && (0..SET_ASIDE_MS).contains(&(now.millis() - self.failed_at.load(Relaxed)))
    }

    /// Only a success clears the count, so a provider that fails again after its time aside goes straight back.
    pub fn record(&self, succeeded: bool, now: &Now) {
        if !succeeded {
            self.failed_at.store(now.millis(), Relaxed);
            self.failures_in_a_row.update(Relaxed, Relaxed, |count| count.saturating_add(1));
        } else if self.failures_in_a_row.load(Relaxed) > 0 {
            self.failures_in_a_row.store(0, Relaxed);
        }
    }

    /// For a provider that has left the list. The token is cancelled when the last holder lets go.
    pub fn last_use(&self) -> CancellationToken {
        self.last_use.get_or_init(|| CancellationToken::new().drop_guard()).token().clone()
    }
}

/// Zero for those that are set aside and those of weight 0, unless there are no others.
pub(super) fn effective_weights<'a>(listings: impl Iterator<Item = &'a Arc<Listing>>, now: &Now) -> Vec<i64> {
    let facts: Vec<_> = listings.map(|listing| (!listing.is_set_aside(now), listing.weight(now))).collect();
    let rank = |&(is_usable, weight): &(bool, u32)| (is_usable, weight > 0);
    let best = facts.iter().map(rank).max();
    facts.iter().map(|one| if Some(rank(one)) == best { one.1.max(1).into() } else { 0 }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(params: &str) -> Arc<Listing> {
        Listing::new(format!("http://host:1/s?{params}").parse().unwrap())
    }

    #[test]
    fn weight_rises_over_the_warm_up_period() {
        for (params, now, expected) in [
            ("timestamp=1000", 61_000, 10),
            ("timestamp=1000", 1001, 1),
            ("timestamp=1000", 0, 1),
            ("timestamp=1000", 601_000, 100),
            ("timestamp=1000&warmup=100&weight=50", 1050, 25),
            ("timestamp=1000&warmup=0", 1000, 100),
            ("timestamp=1000&weight=0", 61_000, 0),
            ("timestamp=-9223372036854775808", 0, 100),
            ("timestamp=soon", 0, 100),
        ] {
            assert_eq!(listing(params).weight(&Now::at(now)), expected, "{params} at {now}");
        }
    }

    #[test]
    fn failures_in_a_row_set_it_aside_for_a_while() {
        let provider = listing("");
        let is_aside = |now| provider.is_set_aside(&Now::at(now));
        for succeeded in [false, false, true, false, false] {
            provider.record(succeeded, &Now::at(0));
            assert!(!is_aside(0));
        }
        provider.record(false, &Now::at(0));
        assert_eq!([is_aside(9999), is_aside(10_000)], [true, false]);
        provider.record(false, &Now::at(10_000));
        assert!(is_aside(10_001));
        provider.record(true, &Now::at(10_001));
        assert!(!is_aside(10_001));
    }
}
