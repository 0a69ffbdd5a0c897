//! Tells an outage from a scale-down: when most providers expire at once, it is more likely that they have lost the
//! registry than that they have died.

use std::time::Duration;

use ahash::AHashMap;
use tokio::time::Instant;

use crate::dubbo::ServiceUrl;
use crate::wire::EntryId;

/// The providers that have expired of late.
pub(super) struct Protection {
    /// Expiries that are this close together count as one.
    window: Duration,
    keep_for: Duration,
    expired: AHashMap<EntryId, Expired>,
    by_address: AHashMap<String, Vec<EntryId>>,
}

struct Expired {
    url: ServiceUrl,
    at: Instant,
    /// Set once it is a last resort.
    kept_until: Option<Instant>,
}

impl Protection {
    pub fn new(window: Duration, keep_for: Duration) -> Self {
        Protection { window, keep_for, expired: AHashMap::new(), by_address: AHashMap::new() }
    }

    /// Notes some expiries, after which `others` providers have not expired. Returns those that are now to be kept.
    pub fn expire(
        &mut self,
        providers: Vec<(EntryId, ServiceUrl)>,
        others: usize,
        now: Instant,
    ) -> Vec<(EntryId, ServiceUrl)> {
        if providers.is_empty() || self.keep_for.is_zero() {
            return Vec::new();
        }
        for (id, url) in providers {
            self.by_address.entry(url.address()).or_default().push(id);
            self.expired.insert(id, Expired { url, at: now, kept_until: None });
        }
        let recent: Vec<_> = self.expired.iter_mut().filter(|(_, one)| now - one.at <= self.window).collect();
        let is_most = recent.len() > others;
        let keep = |(id, one): (&EntryId, &mut Expired)| {
            one.kept_until = now.checked_add(self.keep_for).or(Some(now));
            (*id, one.url.clone())
        };
        recent.into_iter().filter(|(_, one)| is_most && one.kept_until.is_none()).map(keep).collect()
    }

    /// Those that are kept, as they were registered.
    pub fn kept(&self) -> impl Iterator<Item = (EntryId, &ServiceUrl)> {
        self.expired.iter().filter(|(_, one)| one.kept_until.is_some()).map(|(id, one)| (*id, &one.url))
    }

    /// When there is next something to forget.
    pub fn next_lapse(&self) -> Option<Instant> {
        self.expired.values().map(|one| self.end_of(one)).min()
    }

    /// These and the next two return the ids that they have forgotten.
    pub fn lapse(&mut self, now: Instant) -> Vec<EntryId> {
        let due: Vec<_> = self.expired.iter().filter(|(_, one)| self.end_of(one) <= now).map(|(id, _)| *id).collect();
        due.into_iter().filter_map(|id| self.forget(id)).collect()
    }

    /// For when the registry has news of a provider, which outdates all that was guessed about its address.
    pub fn forget_address_of(&mut self, url: &ServiceUrl) -> Vec<EntryId> {
        let ids = (!self.expired.is_empty()).then(|| self.by_address.get(&url.address()).cloned()).flatten();
        ids.into_iter().flatten().filter_map(|id| self.forget(id)).collect()
    }

    pub fn forget(&mut self, id: EntryId) -> Option<EntryId> {
        let address = self.expired.remove(&id)?.url.address();
        let there = self.by_address.get_mut(&address)?;
        there.retain(|other| *other != id);
        if there.is_empty() {
            self.by_address.remove(&address);
        }
        Some(id)
    }

    fn end_of(&self, one: &Expired) -> Instant {
        one.kept_until.unwrap_or(one.at + self.window)
    }
}
