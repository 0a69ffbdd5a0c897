//! A subscription's list at one moment.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use parking_lot::RwLock;

use super::listing::{Listing, Now};
use super::pool::Split;
use super::tree::Tree;
use crate::dubbo::ServiceUrl;
use crate::dubbo::rules::{Call, Route, Rules};
use crate::model::Zxid;

/// Tags may come from outside, so the routes that are kept for them must be bounded.
const MAX_ROUTED_CALLS: usize = 256;

/// The providers of a service at one moment, as the rules leave them. While its subscription lives, a provider in it
/// that drains waits for it, so do not keep it for long.
#[derive(Default)]
pub struct Providers {
    pub(super) live: Split,
    pub(super) reserve: Split,
    pub(super) rules: Arc<Rules>,
    pub(super) stale: bool,
    pub(super) zxid: Zxid,
    /// The live and the reserve providers for each kind of call, worked out at its first pick.
    pub(super) by_call: RwLock<AHashMap<Call, Arc<[Tree; 2]>>>,
}

/// A provider, and whether it is a last resort.
pub(super) type Choice<'a> = (&'a Arc<Listing>, bool);

impl Providers {
    /// How many providers there are.
    pub fn len(&self) -> usize {
        self.shown().len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the registry is out of reach, so that this is only the last list known.
    pub fn is_stale(&self) -> bool {
        self.stale
    }

    /// Whether no provider is registered, and these are only kept for a while because most vanished at once.
    pub fn is_last_resort(&self) -> bool {
        self.live.routed.is_empty() && !self.reserve.routed.is_empty()
    }

    /// The transaction up to which the list is known to be right.
    pub fn zxid(&self) -> Zxid {
        self.zxid
    }

    /// The providers that a call with no method or tag may go to, in no particular order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &ServiceUrl> {
        self.shown().listings().map(|listing| &listing.url)
    }

    /// Those that any call may go to.
    #[cfg(feature = "tonic")]
    pub(crate) fn everyone(&self) -> impl Iterator<Item = &ServiceUrl> {
        let trees = [&self.live, &self.reserve].into_iter().flat_map(|split| [&split.routed, &split.others]);
        trees.flat_map(Tree::listings).map(|listing| &listing.url)
    }

    fn shown(&self) -> &Tree {
        if self.is_last_resort() { &self.reserve.routed } else { &self.live.routed }
    }

    pub(super) fn ordinary(&self) -> [&Tree; 2] {
        [&self.live.routed, &self.reserve.routed]
    }

    pub(super) fn routed_for(&self, consumer: &ServiceUrl, call: &Call) -> Arc<[Tree; 2]> {
        if let Some(known) = self.by_call.read().get(call) {
            return known.clone();
        }
        let route = self.rules.route(consumer, call);
        let trees = Arc::new([&self.live, &self.reserve].map(|split| routed(split, &route)));
        let mut by_call = self.by_call.write();
        if by_call.len() == MAX_ROUTED_CALLS {
            by_call.clear();
        }
        by_call.entry(call.clone()).or_insert(trees).clone()
    }
}

/// Turns to the reserve only if no live provider is usable.
pub(super) fn choose<'a>(
    [live, reserve]: [&'a Tree; 2],
    choose_in: impl Fn(&'a Tree, &Now) -> Option<&'a Arc<Listing>>,
) -> Option<Choice<'a>> {
    let now = Now::default();
    let first = choose_in(live, &now).map(|listing| (listing, false));
    if reserve.is_empty() || first.is_some_and(|(listing, _)| !listing.is_set_aside(&now)) {
        return first;
    }
    let second = choose_in(reserve, &now).map(|listing| (listing, true));
    second.filter(|(listing, _)| !listing.is_set_aside(&now)).or(first).or(second)
}

fn routed(split: &Split, route: &Route) -> Tree {
    let listings = split.routed.listings().chain(split.others.listings());
    let graded: Vec<_> = listings.map(|listing| (route.grade(&listing.url), listing)).collect();
    let present: AHashSet<_> = graded.iter().map(|(grade, _)| grade.clone()).collect();
    let admitted = route.admitted(&present.into_iter().collect::<Vec<_>>());
    let mut tree = Tree::default();
    for (place, (_, listing)) in graded.into_iter().filter(|(grade, _)| admitted.contains(grade)).enumerate() {
        tree.set(place, Some(listing.clone()));
    }
    tree
}

impl std::fmt::Debug for Providers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
