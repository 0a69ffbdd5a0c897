//! A set of providers, split into those that the routes let an ordinary call go to and the others.

use std::sync::Arc;

use ahash::AHashMap;

use super::census::Census;
use super::changes::Change;
use super::listing::Listing;
use super::tree::Tree;
use crate::Cause;
use crate::dubbo::ServiceUrl;
use crate::dubbo::rules::{Grade, Route};
use crate::wire::EntryId;

#[derive(Clone, Default)]
pub(super) struct Split {
    pub routed: Tree,
    pub others: Tree,
}

/// Routes decide by grades, so a change costs no look at other providers unless it changes which grades get calls.
#[derive(Default)]
pub(super) struct Pool {
    pub split: Split,
    seats: AHashMap<EntryId, Seat>,
    free_places: Vec<usize>,
    grades: AHashMap<Grade, usize>,
    admitted: Vec<Grade>,
    /// Whether the grades that are present, or their meaning, may have changed.
    is_unsettled: bool,
    log: Vec<(ServiceUrl, Change)>,
    census: Census<ServiceUrl>,
}

struct Seat {
    place: usize,
    listing: Arc<Listing>,
    grade: Grade,
    is_routed: bool,
}

impl Pool {
    pub fn len(&self) -> usize {
        self.seats.len()
    }

    pub fn get(&self, id: EntryId) -> Option<&Arc<Listing>> {
        self.seats.get(&id).map(|seat| &seat.listing)
    }

    pub fn insert(&mut self, id: EntryId, listing: Arc<Listing>, route: &Route) {
        let (place, grade) = (self.free_places.pop().unwrap_or(self.len()), route.grade(&listing.url));
        let count = self.grades.entry(grade.clone()).or_default();
        *count += 1;
        self.is_unsettled |= *count == 1;
        let seat = Seat { place, listing, is_routed: self.admitted.contains(&grade), grade };
        seat.enter(&mut self.split, &mut self.log);
        self.seats.insert(id, seat);
    }

    pub fn remove(&mut self, id: EntryId, cause: Cause) -> Option<Arc<Listing>> {
        let seat = self.seats.remove(&id)?;
        seat.leave(&mut self.split, &mut self.log, cause);
        self.free_places.push(seat.place);
        let count = self.grades.get_mut(&seat.grade)?;
        *count -= 1;
        if *count == 0 {
            self.grades.remove(&seat.grade);
            self.is_unsettled = true;
        }
        Some(seat.listing)
    }

    pub fn regrade(&mut self, route: &Route) {
        self.grades.clear();
        for seat in self.seats.values_mut() {
            seat.grade = route.grade(&seat.listing.url);
            *self.grades.entry(seat.grade.clone()).or_default() += 1;
        }
        self.is_unsettled = true;
    }

    /// Ends a round of changes, and returns how the routed providers have changed in it.
    pub fn settle(&mut self, route: &Route) -> Vec<(ServiceUrl, Change)> {
        if std::mem::take(&mut self.is_unsettled) {
            self.admitted = route.admitted(&self.grades.keys().cloned().collect::<Vec<_>>());
            for seat in self.seats.values_mut().filter(|seat| seat.is_routed != self.admitted.contains(&seat.grade)) {
                seat.leave(&mut self.split, &mut self.log, Cause::Rule);
                seat.is_routed = !seat.is_routed;
                seat.enter(&mut self.split, &mut self.log);
            }
        }
        self.census.net(std::mem::take(&mut self.log))
    }
}

impl Seat {
    fn enter(&self, split: &mut Split, log: &mut Vec<(ServiceUrl, Change)>) {
        self.tree(split).set(self.place, Some(self.listing.clone()));
        log.extend(self.is_routed.then(|| (self.listing.url.clone(), Change::Added)));
    }

    fn leave(&self, split: &mut Split, log: &mut Vec<(ServiceUrl, Change)>, cause: Cause) {
        self.tree(split).set(self.place, None);
        log.extend(self.is_routed.then(|| (self.listing.url.clone(), Change::Removed(cause))));
    }

    fn tree<'a>(&self, split: &'a mut Split) -> &'a mut Tree {
        if self.is_routed { &mut split.routed } else { &mut split.others }
    }
}
