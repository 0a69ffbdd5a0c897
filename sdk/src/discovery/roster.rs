//! Works out a subscription's list from its feed: matching, rules, and protection against mass expiry.

use std::sync::{Arc, Weak};

use ahash::{AHashMap, AHashSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Providers;
use super::changes::Change;
use super::listing::Listing;
use super::mirror::{Mirror, News, Patch, read_url};
use super::pool::Pool;
use super::protection::Protection;
use super::rulebook::Rulebook;
use crate::Cause;
use crate::dubbo::rules::{Call, Route};
use crate::dubbo::{self, Category, ServiceUrl};
use crate::wire::{EntryId, List, Position};

const REGISTERED: [List; 2] = [List::Side(Category::Providers), List::Instances];

pub(super) struct Roster {
    consumer: ServiceUrl,
    pub position: Option<Position>,
    /// As they are registered, in each of the [`REGISTERED`] lists.
    registered: [Mirror<ServiceUrl>; 2],
    rulebook: Rulebook,
    route: Route,
    live: Pool,
    reserve: Pool,
    protection: Protection,
    /// Why the latest last resorts left the registry.
    lost_by: Cause,
    /// Providers that have left a pool, but that older lists or picks may still hold.
    retired: Vec<(EntryId, Weak<Listing>)>,
}

impl Roster {
    pub fn new(consumer: ServiceUrl, protection: Protection) -> Self {
        let (registered, rulebook, live, reserve): (_, Rulebook, _, _) = Default::default();
        let route = rulebook.rules.route(&consumer, &Call::default());
        Roster {
            consumer,
            position: None,
            registered,
            rulebook,
            route,
            live,
            reserve,
            protection,
            lost_by: Cause::Unknown,
            retired: Vec::new(),
        }
    }

    /// Returns whether any provider has expired.
    pub fn apply(&mut self, news: &News, now: Instant) -> bool {
        let is_new_cluster =
            self.position.replace(news.position).is_some_and(|old| old.cluster != news.position.cluster);
        let emptied = List::ALL.map(Patch::emptying);
        let patch_of = |list| {
            let patch = news.patches.iter().find(|patch| patch.list == list);
            patch.or_else(|| emptied.iter().find(|patch| patch.list == list && news.renewed.covers(list)))
        };
        let rule_patches = [List::Rules, List::ApplicationRules].into_iter().filter_map(patch_of);
        let have_rules_changed = rule_patches.fold(false, |changed, patch| self.rulebook.apply(patch) | changed);
        if have_rules_changed {
            self.obey_new_rules();
        }

        let patches = REGISTERED.map(patch_of);
        let (mut expired, mut withdrawn) = (Vec::new(), 0);
        for (index, patch) in patches.iter().enumerate().filter_map(|(index, patch)| Some((index, (*patch)?))) {
            for (id, url, cause) in self.registered[index].depart(patch) {
                let was_listed = self.unlist(id, cause, false);
                match cause {
                    Cause::SessionExpired if was_listed => expired.push((id, url)),
                    Cause::Unknown if was_listed && is_new_cluster => expired.push((id, url)),
                    _ => withdrawn += usize::from(was_listed),
                }
            }
            // It came back and left on purpose, all between two updates.
            for (id, cause) in patch.removed.iter().filter(|(_, cause)| *cause != Cause::SessionExpired) {
                self.release(*id, *cause);
            }
        }
        let mut arrivals = Vec::new();
        for (mirror, patch) in
            self.registered.iter_mut().zip(patches).filter_map(|(mirror, patch)| Some((mirror, patch?)))
        {
            mirror.arrive(patch, |id, name| {
                // A rule may yet enable one that is disabled.
                let url = read_url(name)?;
                let is_wanted = dubbo::matches(&self.consumer, &url) || !url.is_enabled();
                arrivals.push((id, url.clone(), is_wanted));
                Ok(is_wanted.then_some(url))
            });
        }
        arrivals.iter().filter(|(.., is_wanted)| *is_wanted).for_each(|(id, url, _)| self.list(*id, url, false));
        let has_expiries = !expired.is_empty();
        for (id, url) in self.protection.expire(expired, self.live.len() + withdrawn, now) {
            self.lost_by = if is_new_cluster { Cause::Unknown } else { Cause::SessionExpired };
            self.list(id, &url, true);
        }
        // Whatever its version, it has taken the address over.
        for (_, url, _) in arrivals {
            for id in self.protection.forget_address_of(&url) {
                self.unlist(id, self.lost_by, true);
            }
        }
        has_expiries
    }

    pub fn next_lapse(&self) -> Option<Instant> {
        self.protection.next_lapse()
    }

    pub fn lapse(&mut self, now: Instant) {
        for id in self.protection.lapse(now) {
            self.unlist(id, self.lost_by, true);
        }
    }

    /// Gives up a last resort that is known to have left on purpose. Returns whether it was one.
    pub fn release(&mut self, id: EntryId, cause: Cause) -> bool {
        self.protection.forget(id).is_some() && self.unlist(id, cause, true)
    }

    pub fn forget_unused(&mut self) {
        self.retired.retain(|(_, listing)| listing.strong_count() > 0);
    }

    /// Tokens that are all cancelled once a provider that has left is no longer in use. The id may be an address's.
    pub fn last_uses(&self, provider: EntryId) -> Vec<CancellationToken> {
        let in_use = self.retired.iter().filter_map(|(id, listing)| Some((*id, listing.upgrade()?)));
        let meant = in_use.filter(|(id, listing)| *id == provider || listing.address_hash() == provider);
        meant.map(|(_, listing)| listing.last_use()).collect()
    }

    /// The list as it now is, and how what it shows differs from the `last` one.
    pub fn publish(&mut self, last: &Providers, stale: bool) -> (Providers, Vec<(ServiceUrl, Change)>) {
        let (of_live, of_reserve) = (self.live.settle(&self.route), self.reserve.settle(&self.route));
        let providers = Providers {
            live: self.live.split.clone(),
            reserve: self.reserve.split.clone(),
            rules: self.rulebook.rules.clone(),
            stale,
            zxid: self.position.map(|position| position.zxid).unwrap_or_default(),
            by_call: Default::default(),
        };
        let changes = match (last.is_last_resort(), providers.is_last_resort()) {
            (false, false) => of_live,
            (true, true) => of_reserve,
            _ => difference(last, &providers, of_live.into_iter().chain(of_reserve), self.lost_by),
        };
        (providers, changes)
    }

    pub fn faults(&self) -> Vec<String> {
        self.registered
            .iter()
            .flat_map(|mirror| mirror.faults.values())
            .chain(self.rulebook.faults())
            .cloned()
            .collect()
    }

    /// What brings an empty roster to this one, last resorts apart.
    pub fn entries(&self) -> impl FnOnce() -> Vec<(List, Vec<(EntryId, String)>)> + use<> {
        let (registered, rules) =
            (self.registered.each_ref().map(|mirror| mirror.kept.clone()), self.rulebook.entries());
        // Encoding is left to a thread that holds no lock.
        move || {
            let names = registered.map(|urls| urls.into_iter().map(|(id, url)| (id, url.node_name())).collect());
            REGISTERED.into_iter().zip(names).chain(rules).collect()
        }
    }

    fn obey_new_rules(&mut self) {
        self.route = self.rulebook.rules.route(&self.consumer, &Call::default());
        let live = self.registered.iter().flat_map(|mirror| &mirror.kept).map(|(id, url)| (*id, url.clone(), false));
        let all: Vec<_> = live.chain(self.protection.kept().map(|(id, url)| (id, url.clone(), true))).collect();
        for (id, url, in_reserve) in all {
            let pool = if in_reserve { &self.reserve } else { &self.live };
            if pool.get(id).map(|listing| &listing.url) != self.configured(&url).as_ref() {
                self.unlist(id, Cause::Rule, in_reserve);
                self.list(id, &url, in_reserve);
            }
        }
        self.live.regrade(&self.route);
        self.reserve.regrade(&self.route);
    }

    /// None if this consumer may not call it.
    fn configured(&self, registered: &ServiceUrl) -> Option<ServiceUrl> {
        let url = self.rulebook.rules.configure(&self.consumer, registered);
        // It was matched when it arrived, unless it is disabled.
        ((url == *registered && url.is_enabled()) || dubbo::matches(&self.consumer, &url)).then_some(url)
    }

    fn list(&mut self, id: EntryId, registered: &ServiceUrl, in_reserve: bool) {
        let Some(url) = self.configured(registered) else { return };
        // The same name can be in both lists for a moment.
        self.unlist(id, Cause::Replaced, in_reserve);
        if in_reserve { &mut self.reserve } else { &mut self.live }.insert(id, Listing::new(url), &self.route);
    }

    fn unlist(&mut self, id: EntryId, cause: Cause, in_reserve: bool) -> bool {
        let listing = if in_reserve { &mut self.reserve } else { &mut self.live }.remove(id, cause);
        listing.map(|listing| self.retired.push((id, Arc::downgrade(&listing)))).is_some()
    }
}

/// `log` gives the causes, but for last resorts that merely give way to a live provider.
fn difference(
    old: &Providers,
    new: &Providers,
    log: impl Iterator<Item = (ServiceUrl, Change)>,
    lost_by: Cause,
) -> Vec<(ServiceUrl, Change)> {
    let causes: AHashMap<_, _> = log.filter(|(_, change)| matches!(change, Change::Removed(_))).collect();
    let (old, new): (AHashSet<_>, AHashSet<_>) = (old.iter().collect(), new.iter().collect());
    let removal = |url: &ServiceUrl| causes.get(url).copied().unwrap_or(Change::Removed(lost_by));
    let removed = old.difference(&new).map(|url| ((*url).clone(), removal(url)));
    removed.chain(new.difference(&old).map(|url| ((*url).clone(), Change::Added))).collect()
}

#[cfg(test)]
mod tests;
