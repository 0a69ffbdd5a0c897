use ahash::{AHashMap, AHashSet};

use crate::Cause;
use crate::dubbo::ServiceUrl;
use crate::wire::{Delta, EntryId, List, Position, Renewed};

/// What a feed brings. A change of staleness alone comes with no patches.
pub(super) struct News<'a> {
    pub position: Position,
    pub renewed: Renewed,
    pub patches: &'a [Patch<'a>],
    pub stale: bool,
}

/// A change to one list.
pub(super) struct Patch<'a> {
    pub service: &'a str,
    pub list: List,
    pub complete: bool,
    pub added: Vec<(EntryId, &'a str)>,
    pub removed: Vec<(EntryId, Cause)>,
}

impl<'a> From<Delta<'a>> for Patch<'a> {
    fn from(Delta { service, list, complete, added, removed }: Delta<'a>) -> Self {
        let added = added.into_iter().map(|name| (EntryId::of(name), name)).collect();
        Patch { service, list, complete, added, removed }
    }
}

impl Patch<'_> {
    pub fn emptying(list: List) -> Patch<'static> {
        Patch { service: "", list, complete: true, added: Vec::new(), removed: Vec::new() }
    }
}

/// A client's copy of one list, with a `T` for each entry that it keeps.
pub(super) struct Mirror<T> {
    pub kept: AHashMap<EntryId, T>,
    /// What is wrong with each broken entry.
    pub faults: AHashMap<EntryId, String>,
}

impl<T> Default for Mirror<T> {
    fn default() -> Self {
        Mirror { kept: AHashMap::new(), faults: AHashMap::new() }
    }
}

impl<T> Mirror<T> {
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty() && self.faults.is_empty()
    }

    /// Takes out the entries that the patch removes, or that a complete one leaves out.
    pub fn depart(&mut self, patch: &Patch) -> Vec<(EntryId, T, Cause)> {
        let mut take = |(id, cause): &(EntryId, Cause)| {
            self.faults.remove(id);
            Some((*id, self.kept.remove(id)?, *cause))
        };
        let mut departed: Vec<_> = patch.removed.iter().filter_map(&mut take).collect();
        if patch.complete && !self.is_empty() {
            let present: AHashSet<_> = patch.added.iter().map(|(id, _)| id).collect();
            self.faults.retain(|id, _| present.contains(id));
            let absent = self.kept.extract_if(|id, _| !present.contains(id));
            departed.extend(absent.map(|(id, kept)| (id, kept, Cause::Unknown)));
        }
        departed
    }

    /// Offers each new entry to `admit`. A broken one is skipped, and does not cost the list its other entries.
    pub fn arrive(&mut self, patch: &Patch, mut admit: impl FnMut(EntryId, &str) -> Result<Option<T>, String>) {
        for &(id, name) in &patch.added {
            if !self.kept.contains_key(&id) && !self.faults.contains_key(&id) {
                match admit(id, name) {
                    Ok(kept) => self.kept.extend(kept.map(|kept| (id, kept))),
                    Err(fault) => {
                        tracing::warn!(service = ?patch.service, ?fault, "skipping a broken entry");
                        self.faults.insert(id, fault);
                    }
                }
            }
        }
    }
}

pub(super) fn read_url(name: &str) -> Result<ServiceUrl, String> {
    ServiceUrl::from_node_name(name).map_err(|error| format!("a registration is malformed: {error}"))
}
