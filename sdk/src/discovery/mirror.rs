use ahash::{AHashMap, AHashSet};

use crate::Cause;
use crate::dubbo::ServiceUrl;
use crate::wire::{Delta, EntryId};

/// A client's copy of one directory, with a `T` for each entry that it keeps.
pub(super) struct Mirror<T>(pub AHashMap<EntryId, T>);

impl<T> Default for Mirror<T> {
    fn default() -> Self {
        Mirror(AHashMap::new())
    }
}

impl<T> Mirror<T> {
    /// Takes out the entries that the delta removes, or that a complete one leaves out.
    pub fn depart(&mut self, delta: &Delta) -> Vec<(EntryId, T, Cause)> {
        let mut departed: Vec<_> =
            delta.removed.iter().filter_map(|(id, cause)| Some((*id, self.0.remove(id)?, *cause))).collect();
        if delta.complete && !self.0.is_empty() {
            let present: AHashSet<_> = delta.added.iter().map(|name| EntryId::of(name)).collect();
            departed
                .extend(self.0.extract_if(|id, _| !present.contains(id)).map(|(id, kept)| (id, kept, Cause::Unknown)));
        }
        departed
    }

    /// Offers each new entry to `admit`. A broken name is skipped, and does not cost the list its other entries.
    pub fn arrive(&mut self, delta: &Delta, mut admit: impl FnMut(ServiceUrl) -> Option<T>) {
        for name in &delta.added {
            let id = EntryId::of(name);
            if !self.0.contains_key(&id) {
                match ServiceUrl::from_node_name(name) {
                    Ok(url) => self.0.extend(admit(url).map(|kept| (id, kept))),
                    Err(error) => tracing::warn!(service = ?delta.service, %error, "skipping a malformed entry"),
                }
            }
        }
    }
}
