//! Keeps a stream of changes true to its list when several nodes come to the same item, as two URLs do that differ
//! only in a weight which a rule overrides.

use std::hash::Hash;

use ahash::AHashMap;

use super::changes::Change;

pub(super) struct Census<T>(AHashMap<T, usize>);

impl<T> Default for Census<T> {
    fn default() -> Self {
        Census(AHashMap::new())
    }
}

impl<T: Hash + Eq + Clone> Census<T> {
    /// Leaves only each item's first arrival and last departure.
    pub fn net(&mut self, mut changes: Vec<(T, Change)>) -> Vec<(T, Change)> {
        changes.retain(|(item, change)| {
            let count = self.0.entry(item.clone()).or_default();
            let before = *count;
            let after = if matches!(change, Change::Added) { before + 1 } else { before.saturating_sub(1) };
            *count = after;
            if after == 0 {
                self.0.remove(item);
            }
            (before == 0) != (after == 0)
        });
        changes
    }
}
