//! An immutable list in which a change, and a weighted pick, cost the logarithm of its length.

use std::sync::{Arc, OnceLock};

use super::listing::Listing;
use super::ring::{LastPoints, Ring};
use super::rotation::Rotation;

/// Small, because a change copies one branch on each level, and touches every child of those.
const FAN_OUT_BITS: u32 = 3;
const FAN_OUT: usize = 1 << FAN_OUT_BITS;

#[derive(Clone, Default)]
pub(super) struct Tree {
    root: Slot,
    /// How many levels of branches there are above the providers.
    height: u32,
    /// Shared by all clones until one changes.
    aids: Arc<Aids>,
    /// Shared by all clones.
    last_points: Arc<LastPoints>,
}

/// Each is built when it is first needed.
#[derive(Default)]
struct Aids {
    ring: OnceLock<Ring>,
    rotation: OnceLock<Rotation>,
}

#[derive(Clone, Default)]
struct Slot {
    /// Totals of the providers at or under this slot.
    count: usize,
    weight: u64,
    content: Content,
}

#[derive(Clone, Default)]
enum Content {
    #[default]
    Empty,
    Provider(Arc<Listing>),
    Branch(Arc<[Slot; FAN_OUT]>),
}

impl Tree {
    pub fn len(&self) -> usize {
        self.root.count
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn listings(&self) -> impl ExactSizeIterator<Item = &Arc<Listing>> + Clone {
        let mut listings = Vec::with_capacity(self.len());
        self.root.collect(&mut listings);
        listings.into_iter()
    }

    pub fn ring(&self) -> &Ring {
        self.aids.ring.get_or_init(|| Ring::new(self.listings(), &self.last_points))
    }

    pub fn rotation(&self) -> &Rotation {
        self.aids.rotation.get_or_init(|| Rotation::new(self.listings()))
    }

    /// A random provider, in proportion to the full weights. One of weight 0 is drawn only if all are.
    pub fn draw(&self) -> Option<&Arc<Listing>> {
        let share = if self.root.weight > 0 { |slot: &Slot| slot.weight } else { |slot: &Slot| slot.count as u64 };
        let mut point = (!self.is_empty()).then(|| rand::random_range(0..share(&self.root)))?;
        let mut slot = &self.root;
        loop {
            slot = match &slot.content {
                Content::Empty => return None,
                Content::Provider(listing) => return Some(listing),
                Content::Branch(children) => children
                    .iter()
                    .find(|child| point.checked_sub(share(child)).inspect(|rest| point = *rest).is_none())?,
            };
        }
    }

    /// Fills or empties one numbered place. Lists cloned earlier are not affected.
    pub fn set(&mut self, place: usize, listing: Option<Arc<Listing>>) {
        match Arc::get_mut(&mut self.aids) {
            Some(unshared) => *unshared = Aids::default(),
            None => self.aids = Arc::default(),
        }
        while place >> (self.height * FAN_OUT_BITS) > 0 {
            let mut children: [Slot; FAN_OUT] = Default::default();
            children[0] = self.root.clone();
            self.root.content = Content::Branch(Arc::new(children));
            self.height += 1;
        }
        self.root.set(self.height, place, listing);
    }
}

impl Slot {
    fn set(&mut self, height: u32, place: usize, listing: Option<Arc<Listing>>) {
        let Some(below) = height.checked_sub(1) else {
            let provider = |listing: Arc<Listing>| Slot {
                count: 1,
                weight: listing.full_weight.into(),
                content: Content::Provider(listing),
            };
            *self = listing.map(provider).unwrap_or_default();
            return;
        };
        let mut branch = match std::mem::take(&mut self.content) {
            Content::Branch(children) => children,
            _ => Arc::default(),
        };
        let children = Arc::make_mut(&mut branch);
        children[(place >> (below * FAN_OUT_BITS)) % FAN_OUT].set(below, place, listing);
        self.count = children.iter().map(|child| child.count).sum();
        self.weight = children.iter().map(|child| child.weight).sum();
        if self.count > 0 {
            self.content = Content::Branch(branch);
        }
    }

    fn collect<'a>(&'a self, listings: &mut Vec<&'a Arc<Listing>>) {
        match &self.content {
            Content::Empty => {}
            Content::Provider(listing) => listings.push(listing),
            Content::Branch(children) => children.iter().for_each(|child| child.collect(listings)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use rand::{RngExt, SeedableRng};

    use super::*;

    fn url(port: usize, weight: u32) -> Arc<Listing> {
        Listing::new(format!("http://host:{}/s?weight={weight}", port + 1).parse().unwrap())
    }

    fn picked_ports(list: &Tree, picks: usize) -> BTreeMap<u16, usize> {
        let mut counts = BTreeMap::new();
        (0..picks).for_each(|_| *counts.entry(list.draw().unwrap().url.port().unwrap()).or_default() += 1);
        counts
    }

    #[test]
    fn changes_match_a_model_and_leave_older_lists_alone() {
        let mut random = rand::rngs::StdRng::seed_from_u64(1);
        let (mut list, mut model) = (Tree::default(), BTreeSet::new());
        for _ in 0..2000 {
            let (before, model_before) = (list.clone(), model.clone());
            let (place, present) = (random.random_range(0..600), random.random());
            list.set(place, Some(url(place, 1)).filter(|_| present));
            let _ = if present { model.insert(place) } else { model.remove(&place) };
            for (list, model) in [(&list, &model), (&before, &model_before)] {
                assert!(list.listings().map(|one| usize::from(one.url.port().unwrap()) - 1).eq(model.iter().copied()));
                assert_eq!(list.len(), model.len());
            }
        }
    }

    #[test]
    fn picks_follow_the_weights() {
        let mut list = Tree::default();
        assert!(list.draw().is_none());
        list.set(5, Some(url(5, 0)));
        list.set(70, Some(url(70, 0)));
        assert_eq!(picked_ports(&list, 1000).into_keys().collect::<Vec<_>>(), [6, 71]);

        list.set(0, Some(url(0, 100)));
        list.set(600, Some(url(600, 300)));
        let counts = picked_ports(&list, 40_000);
        assert_eq!(counts.keys().collect::<Vec<_>>(), [&1, &601]);
        // More than eleven standard deviations either way.
        assert!((9000..11_000).contains(&counts[&1]), "{counts:?}");
    }
}
